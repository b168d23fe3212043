package failover

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/proxy"
	"github.com/seckill/seckill/integration/internal/redisd"
)

var oneReplica = seckill.WithMinReplicas(1)

func TestNewRefusesToWaitWhereWaitDoesNotWork(t *testing.T) {
	t.Parallel()
	for cause, directive := range map[string]string{
		"unknown command": `rename-command WAIT ""`,
		"NOPERM":          "user default on nopass ~* &* +@all -wait",
	} {
		server, err := redisd.Start(redisd.Config{Directives: []string{directive}})
		must(t, err)
		t.Cleanup(server.Close)
		client := connect(t, server.ClientOption())

		_, err = seckill.New(t.Context(), client, oneReplica)

		wantError(t, err, "internal", "WithMinReplicas needs the WAIT command")
		wantError(t, err, "internal", cause)
		openOn(t, client) // without the option
	}
}

func TestNewRefusesAServerThatFakesWait(t *testing.T) {
	t.Parallel()
	endpoint, option := startEndpoint(t, startGroup(t, redisd.Redis70, 1).Primary)
	open(t, option, oneReplica) // while it is honest
	endpoint.SetRule(func(c proxy.Command) proxy.Fate {
		if c[0] == "WAIT" {
			copy(c, proxy.Command{"EVAL", "return " + c[1], "0"})
		}
		return proxy.Pass
	})

	_, err := seckill.New(t.Context(), connect(t, option), oneReplica)

	wantError(t, err, "internal", "fakes its answers to WAIT")
	open(t, option) // without the option
}

func TestAReplicatedWriteIsOneScriptAndOneWait(t *testing.T) {
	t.Parallel()
	const purchases = 50
	server := startGroup(t, redisd.Redis70, 1).Primary
	s := open(t, server.ClientOption(), oneReplica)
	must(t, s.CreateSale(t.Context(), tea))
	must(t, server.Run("CONFIG", "RESETSTAT"))

	for range purchases {
		must(t, buy(t, s, tea.ID))
	}

	if waits := statistic(t, server, "cmdstat_wait"); waits < purchases || waits > purchases+2 { // a busy machine may need a retry
		t.Errorf("%d purchases took %d WAITs", purchases, waits)
	}
	for _, name := range []string{"cmdstat_discard", "cmdstat_unsubscribe"} {
		if calls := statistic(t, server, name); calls > 0 {
			t.Errorf("%s counts %d calls", name, calls)
		}
	}
}

func TestTheLineWaitsForReplicas(t *testing.T) {
	t.Parallel()
	ctx, group := t.Context(), startGroup(t, redisd.Redis70, 1)
	s := open(t, group.ClientOption(), oneReplica, seckill.WithTimeout(shortTimeout))
	must(t, s.CreateSale(ctx, seckill.Sale{ID: "gig", Stock: 1, Line: true}))
	for _, user := range []string{"ann", "gone", "bob"} {
		must(t, errOf(s.Join(ctx, "gig", user)))
	}
	must(t, s.Leave(ctx, "gig", "gone"))
	must(t, errOf(s.ServeLine(ctx, "gig")))
	ann, err := s.Place(ctx, "gig", "ann")
	must(t, err)

	must(t, group.CutReplication())
	var writes sync.WaitGroup
	writes.Go(func() { wantError(t, errOf(s.Join(ctx, "gig", "cy")), "outcome_unknown", "replica") })
	writes.Go(func() { wantError(t, s.Leave(ctx, "gig", "bob"), "outcome_unknown", "replica") })
	writes.Go(func() { wantError(t, errOf(s.ServeLine(ctx, "gig")), "outcome_unknown", "replica") })
	writes.Wait()
	must(t, group.Replicas[0].Run("REPLICAOF", "NO", "ONE"))

	// The promoted replica has all that was acknowledged, and nothing else.
	promoted := open(t, group.Replicas[0].ClientOption())
	for user, want := range map[string]seckill.Place{"ann": ann, "gone": {}, "bob": {UserID: "bob", Position: 1, Quantity: 1}, "cy": {}} {
		got, err := promoted.Place(ctx, "gig", user)
		if got != want || (err != nil && !errors.Is(err, seckill.ErrNotInLine)) {
			t.Errorf("the place of %s is %+v (%v), want %+v", user, got, err, want)
		}
	}
	if ann.OrderID == 0 {
		t.Error("the first in line was not served")
	}
}

func TestCallsAndCloseReturnWhileTheHostHoldsThePool(t *testing.T) {
	t.Parallel()
	option := startGroup(t, redisd.Redis70, 1).ClientOption()
	seller := open(t, option)
	must(t, seller.CreateSale(t.Context(), tea))
	option.BlockingPoolSize = 1
	client := connect(t, option)
	_, release := client.Dedicate()
	defer release()
	s := openOn(t, client, oneReplica, discardOrders, seckill.WithTimeout(shortTimeout))
	must(t, buy(t, seller, tea.ID)) // so that the worker needs a connection too

	wantError(t, buy(t, s, tea.ID), "timeout", "BlockingPoolSize")
	wantError(t, ready(t, s), "timeout", "BlockingPoolSize")
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	status, err := s.Status(ctx, tea.ID)
	must(t, err)
	must(t, s.Close(ctx))

	if status.Remaining != tea.Stock-1 {
		t.Errorf("%d units remain, though only one purchase succeeded", status.Remaining)
	}
}
