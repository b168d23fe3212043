package migrate

import (
	"context"
	"errors"
	"iter"
	"strings"
	"testing"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/migrate/shop"
	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/internal/testing/expect"
)

// harm is something that befell the story's sale before the upgrade.
type harm struct {
	do func(*site)
	// needsRestore means that no source brings it back unasked, and losesSettings that the sale must be created again.
	needsRestore, losesSettings bool
}

func (s *site) setPhase(phase string) {
	settings := shop.Must(s.servers[0].Text("HGET", oldKey(shop.Story, "sales"), shop.Story))
	s.do("HSET", oldKey(shop.Story, "sales"), shop.Story, strings.Replace(settings, "open", phase, 1))
}

var harms = map[string]harm{
	"lost stock": {do: func(s *site) { s.do("DEL", oldKey(shop.Story, "stock:"+shop.Story)) }},
	"lost blocks and queue": {do: func(s *site) {
		s.do("DEL", oldKey(shop.Story, "blocks"), oldKey(shop.Story, "queue"))
	}},
	"lost settings": {losesSettings: true, do: func(s *site) { s.do("HDEL", oldKey(shop.Story, "sales"), shop.Story) }},
	"a rebuild": {do: func(s *site) {
		s.setPhase("restoring")
		s.do("HSET", oldKey(shop.Story, "sales"), "\x00stopped "+shop.Story, "open hurt ")
	}},
	"half a Restore": {needsRestore: true, do: func(s *site) { s.setPhase("restoring") }},
	"an unreadable block": {needsRestore: true, do: func(s *site) {
		s.do("DEL", oldKey(shop.Story, "queue"))
		s.do("HSET", oldKey(shop.Story, "blocks"), model.Hex(int64(model.ID(s.want.Events[0].ID).Tick())), "garbage")
	}},
}

func TestDamagedSaleArrivesStopped(t *testing.T) {
	t.Parallel()
	for name, harm := range harms {
		for _, withSource := range []bool{false, true} {
			t.Run(name+map[bool]string{true: " with a source"}[withSource], func(t *testing.T) {
				s, ctx := filledSite(t, "-crowd", "1", "-waiting", "1"), t.Context()
				want, saved := s.want.Sales[shop.Story], s.allSaved()
				harm.do(s)
				source := gatedSource{saved, make(chan struct{})}
				var opts []seckill.Option
				if withSource {
					opts = append(opts, seckill.WithRecovery(source))
				}
				seller := s.start(opts...)
				s.wantOnlyFences()
				_, err := seller.Buy(ctx, shop.Story, "newcomer")
				expect.Err(t, err, seckill.ErrSaleBusy)
				shop.Must(seller.Buy(ctx, shop.Crowded, "newcomer")) // the others need no source

				close(source.open)
				switch {
				case !withSource || harm.needsRestore:
					shop.Must(seller.Restore(ctx, want.Status.Sale, saved.Orders(ctx, shop.Story)))
					shop.Must(seller.UpdateSale(ctx, shop.Story, seckill.SetPaused(false)))
				case harm.losesSettings:
					expect.Err(t, seller.CreateSale(ctx, want.Status.Sale), seckill.ErrSaleExists)
				}
				expect.Eventually(t, "the sale runs", func() bool {
					_, err := seller.Buy(ctx, shop.Story, "paid", seckill.Quantity(4))
					return errors.Is(err, seckill.ErrLimitExceeded)
				})
				got := shop.Must(seller.Status(ctx, shop.Story))
				got.Now = want.Status.Now
				expect.Equal(t, "status", asJSON(got), asJSON(want.Status))
				expect.Equal(t, "orders", len(expect.Collect(t, seller.Orders(ctx, shop.Story))), len(want.Orders))
			})
		}
	}
}

func TestOffersAndUnreadableEntriesArrive(t *testing.T) {
	s, ctx := filledSite(t, "-crowd", "1", "-waiting", "1"), t.Context()
	offered := s.want.Events[0]
	tick := model.Hex(int64(model.ID(offered.ID).Tick()))
	block := shop.Must(s.servers[0].Text("HGET", oldKey(shop.Story, "blocks"), tick))
	harms["a rebuild"].do(s)
	s.do("HDEL", oldKey(shop.Story, "blocks"), tick)
	s.do("HSET", oldKey(shop.Story, "order:"+shop.Story), "\x00offers", "1", "\x00offers1", block)
	s.do("DEL", oldKey(shop.Story, "queue"))
	s.do("XADD", oldKey(shop.Story, "queue"), "*", "o", "unreadable in the queue")
	s.do("HSET", oldKey(shop.Story, "parked"), "entry:1-1:0", "unreadable when parked")

	var saved records
	seller := s.start(seckill.WithOrderSink(seckill.OrderSinkFunc(saved.SaveOrders)))
	expect.Err(t, seller.Drain(ctx), seckill.ErrOrdersParked)
	expect.Equal(t, "saved orders", asJSON(saved.latest(shop.Story)), asJSON([]seckill.Order{offered}))
	var damaged []string
	for _, parked := range expect.Collect(t, seller.ParkedOrders(ctx)) {
		if parked.Damaged != nil {
			damaged = append(damaged, string(parked.Damaged))
		}
	}
	expect.Equal(t, "what is kept", strings.Join(damaged, ", "), "unreadable in the queue, unreadable when parked")
}

// gatedSource answers once it is open.
type gatedSource struct {
	*records
	open chan struct{}
}

func (g gatedSource) Orders(ctx context.Context, saleID string) iter.Seq2[seckill.Order, error] {
	return func(yield func(seckill.Order, error) bool) {
		select {
		case <-g.open:
			g.records.Orders(ctx, saleID)(yield)
		case <-ctx.Done():
			yield(seckill.Order{}, ctx.Err())
		}
	}
}

func TestRedisGoesBackToBeforeTheUpgrade(t *testing.T) {
	s, ctx := filledSite(t, "-crowd", "1", "-waiting", "1"), t.Context()
	s.do("SAVE")
	var saved records
	seller := s.start(seckill.WithOrderSink(&saved))
	since := shop.Must(seller.Buy(ctx, shop.Crowded, "since"))
	expect.Err(t, seller.Drain(ctx), seckill.ErrOrdersParked)
	expect.Err(t, seller.Close(ctx), nil)

	expect.Err(t, s.servers[0].Restart(), nil)
	seller = s.start(seckill.WithRecovery(&saved))
	expect.Eventually(t, "the later order is back", func() bool {
		_, err := seller.Order(ctx, since.ID)
		return err == nil
	})
	expect.Err(t, seller.Close(ctx), nil)

	expect.Err(t, s.servers[0].Restart(), nil)
	s.wantWhole(s.start(), true)
}

// The running instance cannot vouch for the sales, and the next to start brings their orders again.
func TestRedisGoesBackUnderARunningInstance(t *testing.T) {
	s, ctx := filledSite(t, "-crowd", "1", "-waiting", "1"), t.Context()
	s.do("SAVE")
	running := s.start()
	shop.Must(running.Buy(ctx, shop.Story, "since"))
	expect.Err(t, s.servers[0].Restart(), nil)
	expect.Eventually(t, "the sale is paused", func() bool {
		status, err := running.Status(ctx, shop.Story)
		return err == nil && status.PausedByRecovery
	})

	status := shop.Must(s.start().Status(ctx, shop.Story))
	expect.Equal(t, "units left", status.Remaining, s.want.Sales[shop.Story].Status.Remaining-1)
	s.wantOnlyFences()
}

// downStore is a SaleStore whose database is out of reach.
type downStore struct{}

var errDown = errors.New("the database is down")

func (downStore) SaveSales(context.Context, []seckill.SavedSale) error { return errDown }

func (downStore) Orders(context.Context, string) iter.Seq2[seckill.Order, error] {
	return func(yield func(seckill.Order, error) bool) { yield(seckill.Order{}, errDown) }
}

func (downStore) Sales(context.Context, string) iter.Seq2[seckill.SavedSale, error] {
	return func(yield func(seckill.SavedSale, error) bool) { yield(seckill.SavedSale{}, errDown) }
}

func TestSalesRunWhileTheSourceIsDown(t *testing.T) {
	s := filledSite(t, "-crowd", "1", "-waiting", "1")
	seller := s.start(seckill.WithRecovery(downStore{}))
	expect.Err(t, seller.CreateSale(t.Context(), s.want.Sales[shop.Story].Status.Sale), seckill.ErrSaleExists)
	shop.Must(seller.Buy(t.Context(), shop.Story, "newcomer"))
	s.wantOnlyFences()
}

func TestLaterLossStartsNoMigration(t *testing.T) {
	s, ctx := filledSite(t, "-crowd", "1", "-waiting", "1"), t.Context()
	expect.Err(t, s.start().Close(ctx), nil)
	for _, key := range s.keys() {
		if strings.Contains(key, "}:v3:") {
			s.do("DEL", key)
		}
	}
	seller := shop.Must(s.tryStart(ctx, s.servers[0].Addr, run.Tuning{Operator: true, Hold: quickly.Hold}))
	_, err := seller.Status(ctx, shop.Story)
	expect.Err(t, err, seckill.ErrSaleNotFound)
	s.wantOnlyFences()
}
