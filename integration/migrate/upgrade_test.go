package migrate

import (
	"bufio"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/proxy"
	"github.com/seckill/seckill/integration/internal/redisd"
	"github.com/seckill/seckill/integration/migrate/shop"
	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/internal/testing/expect"
)

func TestEverythingArrives(t *testing.T) {
	t.Parallel()
	for _, partitions := range []int{1, 16} {
		for _, engine := range redisd.Tested(redisd.Engines...) {
			t.Run(fmt.Sprint(engine, " into ", partitions), func(t *testing.T) {
				s := newSite(t, redisd.Config{Engine: engine}).fill()
				seller := s.start(seckill.WithPartitions(partitions))
				s.wantWhole(seller, false)
				carryOn(t, s, seller)
			})
		}
		t.Run(fmt.Sprint("a cluster into ", partitions), func(t *testing.T) {
			s := newCluster(t).fill()
			s.wantWhole(s.start(seckill.WithPartitions(partitions)), false)
			if partitions == 16 {
				s.servers[2].Kill()
				s.start(seckill.WithTimeout(3 * time.Second))
			}
		})
	}
}

func carryOn(t *testing.T, s *site, seller *seckill.Seckiller) {
	ctx := t.Context()
	first := s.want.Events[0]
	again := shop.Must(seller.Buy(ctx, shop.Story, "pending", seckill.Quantity(2), seckill.Within(shop.Size), seckill.IdempotencyKey(first.IdempotencyKey)))
	expect.Equal(t, "a repeated purchase", again.ID, first.ID)
	_, err := seller.Buy(ctx, shop.Story, "paid", seckill.Quantity(2))
	expect.Err(t, err, seckill.ErrLimitExceeded)
	_, err = seller.Buy(ctx, shop.Crowded, "newcomer", seckill.Within(seckill.Quota{Name: "phone7", Max: 1}))
	expect.Err(t, err, seckill.ErrQuotaExceeded)
	shop.Must(seller.Confirm(ctx, first.ID))

	served := func(userID string) seckill.OrderID {
		shop.Must(seller.ServeLine(ctx, shop.Gig))
		return shop.Must(seller.Place(ctx, shop.Gig, userID)).OrderID
	}
	shop.Must(seller.UpdateSale(ctx, shop.Gig, seckill.AddStock(1)))
	expect.Equal(t, "the next is served, past one whose seat is taken", served("next") != 0, true)
	shop.Must(seller.Refund(ctx, served("served")))
	expect.Equal(t, "the wish", shop.Must(seller.Order(ctx, served("wants the seat"))).Metadata, "gift")
	expect.Equal(t, "a latecomer's position", shop.Must(seller.Join(ctx, shop.Gig, "newcomer")).Position, int64(len(s.want.Sales[shop.Gig].Line)-1))
}

func TestLatestCallGivesTheLimit(t *testing.T) {
	s, ctx := filledSite(t, "-crowd", "1", "-waiting", "1"), t.Context()
	s.runHost("add-seat")
	seller := s.start()
	shop.Must(seller.UpdateSale(ctx, shop.Gig, seckill.AddStock(1)))
	shop.Must(seller.ServeLine(ctx, shop.Gig))
	expect.Equal(t, "the first in line has the new seat", shop.Must(seller.Place(ctx, shop.Gig, "wants the seat")).OrderID != 0, true)
}

func TestWithoutTheOptionalCommands(t *testing.T) {
	s := newSite(t, redisd.Config{})
	s.do(append([]string{"ACL", "SETUSER", "seckill"}, strings.Fields(strings.ReplaceAll(lineRules+" +info +wait", "+", "-"))...)...)
	s.runHost("plain")
	expect.Equal(t, "units sold", shop.Must(s.start().Status(t.Context(), shop.Crowded)).Confirmed, 600)
	s.wantOnlyFences()
}

func TestRefusalsLeaveRelease2Selling(t *testing.T) {
	t.Parallel()
	for _, engine := range redisd.Tested(redisd.Engines...) {
		t.Run(string(engine), func(t *testing.T) {
			s := newSite(t, redisd.Config{Engine: engine}).fill("-crowd", "1", "-waiting", "1")
			before := len(s.keys())
			s.wantRefusal(run.Tuning{Operator: true}, "upgrade the application first")
			for _, command := range []string{"xadd", "zrange", "hscan", "unlink", "hset", "xtrim"} {
				s.do("ACL", "SETUSER", "seckill", "-"+command)
				s.wantRefusal(quickly, "denies this user "+command)
				s.do("ACL", "SETUSER", "seckill", "+"+command)
			}
			expect.Equal(t, "keys", len(s.keys()), before)
			s.runHost("buy")
		})
	}
}

func TestInstancesStartTogether(t *testing.T) {
	s := filledSite(t)
	sellers := make([]*seckill.Seckiller, 4)
	var starting sync.WaitGroup
	for i := range sellers {
		starting.Go(func() {
			seller, err := s.tryStart(t.Context(), s.servers[0].Addr, quickly)
			if sellers[i] = seller; err == nil {
				_, err = seller.Status(t.Context(), shop.Crowded) // whoever has done the work
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	if starting.Wait(); !t.Failed() {
		s.wantWhole(sellers[0], true)
	}
}

func TestBesideRelease2(t *testing.T) {
	s := filledSite(t)
	var complaints strings.Builder
	old := s.host("sell")
	old.Stderr = &complaints
	said := bufio.NewScanner(shop.Must(old.StdoutPipe()))
	expect.Err(t, old.Start(), nil)
	acknowledged, selling, ended := map[seckill.OrderID]seckill.Order{}, make(chan struct{}), make(chan error)
	go func() {
		for lines := 0; said.Scan(); lines++ {
			var order seckill.Order
			shop.Check(json.Unmarshal(said.Bytes(), &order))
			if acknowledged[order.ID] = order; lines == 50 {
				close(selling)
			}
		}
		ended <- old.Wait()
	}()

	expect.Receive(t, selling)
	seller := s.start()
	expect.Err(t, expect.Receive(t, ended), nil)
	expect.Contains(t, complaints.String(), "storage format 3, which this release cannot read")
	for id, order := range acknowledged {
		expect.Equal(t, "order", asJSON(shop.Must(seller.Order(t.Context(), id))), asJSON(order))
	}
	orders := expect.Collect(t, seller.Orders(t.Context(), shop.Crowded))
	expect.Equal(t, "orders", len(orders), len(s.want.Sales[shop.Crowded].Orders)+len(acknowledged))
	if s.host("buy").Run() == nil {
		t.Error("release 2 started again")
	}
	s.wantOnlyFences()
}

func TestLaterStartsOnlyAsk(t *testing.T) {
	s := filledSite(t, "-crowd", "1", "-waiting", "1")
	s.start()
	var onOldKeys []proxy.Command
	p := s.proxy(func(c proxy.Command) proxy.Fate {
		if c.Mentions("}:meta") {
			onOldKeys = append(onOldKeys, c)
		}
		return proxy.Pass
	})
	shop.Must(s.tryStart(t.Context(), p.Addr(), run.Tuning{Operator: true}))
	shop.Must(s.tryStart(t.Context(), p.Addr(), quickly))
	p.SetRule(nil)
	expect.Equal(t, "any has more than that key", slices.ContainsFunc(onOldKeys, func(c proxy.Command) bool { return len(c) > 4 }), false)
}
