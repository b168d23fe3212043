package failover

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/redisd"
	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/store"
)

// refusedAtOnce returns nil if a purchase fails for certain, and without waiting for Redis: a call
// that waited would run into its context's deadline.
func refusedAtOnce(t *testing.T, s *seckill.Seckiller, saleID string) error {
	ctx, cancel := context.WithTimeout(t.Context(), shortTimeout/4)
	defer cancel()
	_, err := s.Buy(ctx, saleID, "refused")
	if seckill.ErrorCode(err) != "timeout" || ctx.Err() != nil {
		return fmt.Errorf("the purchase gave %v", err) //nolint:errorlint // it may be nil
	}
	return nil
}

func TestCallsFailAtOnceWhileRedisIsAway(t *testing.T) {
	t.Parallel()
	kill := func(s *redisd.Server) error { s.Kill(); return nil }
	for name, fault := range map[string]struct{ begin, end func(*redisd.Server) error }{
		"killed": {kill, (*redisd.Server).Restart},
		"frozen": {func(s *redisd.Server) error { return s.Stop() }, func(s *redisd.Server) error { return s.Continue() }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := startGroup(t, redisd.Redis70, 0).Primary
			s := open(t, server.ClientOption(), seckill.WithTimeout(shortTimeout))
			must(t, s.CreateSale(t.Context(), tea))
			must(t, server.Run("SAVE"))

			must(t, fault.begin(server))
			await(t, "the outage to be known", func() error { return refusedAtOnce(t, s, tea.ID) })
			for range 100 {
				must(t, refusedAtOnce(t, s, tea.ID))
			}
			wantError(t, errOf(s.Status(t.Context(), tea.ID)), "timeout", "away")
			wantError(t, errOf(s.UpdateSale(t.Context(), tea.ID, seckill.SetPaused(true))), "timeout", "away")

			must(t, fault.end(server))
			await(t, "a purchase", func() error { return buy(t, s, tea.ID) })
		})
	}
}

func TestCallsFailAtOnceWithAClosedClient(t *testing.T) {
	t.Parallel()
	client := connect(t, startGroup(t, redisd.Redis70, 0).ClientOption())
	s := openOn(t, client, seckill.WithTimeout(shortTimeout))

	client.Close()

	await(t, "the outage to be known", func() error { return refusedAtOnce(t, s, tea.ID) })
	if err := buy(t, s, tea.ID); !errors.Is(err, rueidis.ErrClosing) {
		t.Errorf("%v does not wrap its cause", err)
	}
}

func TestHealthyShardsWorkWhileOneIsDown(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, redisd.Config{Directives: []string{"cluster-require-full-coverage no"}}, 0)
	first := open(t, cluster.ClientOption())
	down := cluster.Shards[0].Primary
	var healthy, lost []string
	for _, id := range createEverywhere(t, first) {
		reply, err := down.Do("KEYS", store.KeyBase("seckill", model.ShardOf(id))+"*")
		must(t, err)
		if keys, _ := reply.AsStrSlice(); len(keys) == 0 {
			healthy = append(healthy, id)
		} else {
			lost = append(lost, id)
		}
	}
	must(t, first.Close(t.Context()))
	must(t, down.Run("SAVE"))
	down.Kill()

	var log logBook
	s := open(t, cluster.ClientOption(), seckill.WithTimeout(shortTimeout), log.option())

	for _, id := range healthy {
		must(t, buy(t, s, id))
	}
	await(t, "the outage to be known", func() error { return refusedAtOnce(t, s, lost[0]) })
	stats, err := s.QueueStats(t.Context())
	if stats.Queued != int64(len(healthy)) {
		t.Errorf("%d orders are queued, want %d", stats.Queued, len(healthy))
	}
	// The first third of the slots has five partitions, from this one to that.
	for _, partition := range []string{"seckill:{giq}", "seckill:{dni}"} {
		wantError(t, err, "timeout", partition)
		if !strings.Contains(log.String(), partition) {
			t.Errorf("the log does not name %s:\n%s", partition, &log)
		}
	}

	must(t, down.Restart())
	for _, id := range lost {
		await(t, "a purchase on the shard that is back", func() error { return buy(t, s, id) })
	}
}

func TestPauseCostsFewConnections(t *testing.T) {
	t.Parallel()
	const instances, allowedEach = 3, 4
	group, cluster := startGroup(t, redisd.Redis70, 0), startCluster(t, redisd.Config{}, 0)
	var all []*seckill.Seckiller
	for range instances {
		all = append(all, open(t, group.ClientOption(), discardOrders), open(t, cluster.ClientOption(), discardOrders))
	}
	servers := []*redisd.Server{group.Primary, cluster.Shards[0].Primary}
	before := map[*redisd.Server]int{}
	for _, server := range servers {
		before[server] = statistic(t, server, "total_connections_received")
	}

	var pausing sync.WaitGroup
	for _, server := range servers {
		pausing.Go(func() { wantError(t, server.Run("CLIENT", "PAUSE", "2500"), "ok", "") })
	}
	pausing.Wait()
	for _, s := range all {
		pausing.Go(func() { _, _ = s.QueueStats(t.Context()) }) // it asks every partition, and may time out
	}
	pausing.Wait()

	total := 0
	for _, server := range servers {
		const ours = 2 // for PAUSE and INFO
		made := statistic(t, server, "total_connections_received") - before[server] - ours
		if made > instances*allowedEach {
			t.Errorf("%d instances made %d connections to %s", instances, made, server.Addr)
		}
		total += made
	}
	if total == 0 {
		t.Error("no instance noticed the pause")
	}
}

// rueidis panics if a context ends just after a dial, and Redis then turns the connection away.
func TestHurriedCallsSurviveARedisWithNoRoomForClients(t *testing.T) {
	t.Parallel()
	server := startGroup(t, redisd.Redis70, 0).Primary
	s := open(t, server.ClientOption(), seckill.WithTimeout(time.Minute))
	must(t, s.CreateSale(t.Context(), tea))
	option := server.ClientOption()
	option.PipelineMultiplex = -1 // one connection, which stays
	admin := connect(t, option)
	do := func(words ...string) error {
		return admin.Do(t.Context(), admin.B().Arbitrary(words...).Build()).Error()
	}
	must(t, do("CONFIG", "SET", "maxclients", "1"))
	must(t, do("CLIENT", "KILL", "TYPE", "normal"))

	for i := range 600 {
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*5*time.Microsecond)
		if _, err := s.UpdateSale(ctx, tea.ID); err == nil {
			t.Fatal("a call reached Redis")
		}
		cancel()
	}

	must(t, do("CONFIG", "SET", "maxclients", "100"))
	if statistic(t, server, "rejected_connections") == 0 {
		t.Error("Redis turned no connection away")
	}
	await(t, "a purchase", func() error { return buy(t, s, tea.ID) })
}

// breakSnapshots makes Redis refuse writes with MISCONF, as a full disk does.
func breakSnapshots(t *testing.T, server *redisd.Server) error {
	snapshot := filepath.Join(server.Dir, "dump.rdb")
	err := errors.Join(os.RemoveAll(snapshot), os.Mkdir(snapshot, 0o700),
		server.Run("CONFIG", "SET", "save", "3600 1"), server.Run("BGSAVE"))
	await(t, "MISCONF", func() error {
		if refusal := server.Run("DEL", "nothing"); !strings.Contains(fmt.Sprint(refusal), "MISCONF") {
			return errors.Join(err, refusal, errors.New("writes are not refused"))
		}
		return nil
	})
	return err
}

func TestOrdersCanBeReadFromARedisThatRefusesWrites(t *testing.T) {
	t.Parallel()
	for _, engine := range redisd.Tested(redisd.Engines...) {
		for refusal, begin := range map[string]func(*testing.T, *redisd.Server) error{
			"MISCONF": breakSnapshots,
			"NOREPLICAS": func(_ *testing.T, server *redisd.Server) error {
				return server.Run("CONFIG", "SET", "min-replicas-to-write", "1")
			},
		} {
			t.Run(string(engine)+" "+refusal, func(t *testing.T) {
				server := startGroup(t, engine, 0).Primary
				first := open(t, server.ClientOption())
				must(t, first.CreateSale(t.Context(), tea))
				order, err := first.Buy(t.Context(), tea.ID, "ann")
				must(t, err)
				must(t, begin(t, server))
				wantError(t, server.Run("DEL", "nothing"), "internal", refusal)

				s := open(t, server.ClientOption())

				var listed []seckill.Order
				for order, err := range s.Orders(t.Context(), tea.ID) {
					must(t, err)
					listed = append(listed, order)
				}
				if len(listed) != 1 || listed[0] != order {
					t.Errorf("listed %+v, want %+v", listed, order)
				}
				must(t, errOf(s.Status(t.Context(), tea.ID)))
				must(t, errOf(s.QueueStats(t.Context())))
				must(t, errOf(s.Audit(t.Context(), tea.ID, nil)))
			})
		}
	}
}
