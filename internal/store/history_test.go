package store_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/store"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/testenv"
)

// They are few, so that calls meet.
var (
	saleIDs    = []string{"plain", "holds", "line"}
	userIDs    = []string{"ann", "bob", "cy", "dee", "ed", "flo", "gus", "秒 \"杀"}
	quotaNames = []string{"own", "given", "given too"}
)

// A history is random calls that two instances make through the live scripts.
type history struct {
	*rand.Rand
	t         *testing.T
	redis     *testenv.Redis
	instances []store.Partition
	settings  []model.Settings // every version
	orders    []model.ID
	log       []string
}

func newHistory(t *testing.T, seed uint64, calls int) *history {
	h := &history{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, redis: startRedis(t)}
	h.instances = []store.Partition{startInstance(t, h.redis), startInstance(t, h.redis)}
	opening := dawn.Add(time.Second).UnixMilli()
	for _, settings := range []model.Settings{
		{ID: "plain", Stock: 20, PerUserLimit: 3, Quotas: map[string]int64{"own": 5}},
		{ID: "holds", Stock: 12, PerUserLimit: 4, PayWithin: 1500, Quotas: map[string]int64{"own": 5}},
		{ID: "line", Stock: 4, PerUserLimit: 2, PayWithin: 2000, Quotas: map[string]int64{"own": 2}, Seed: "seed", StartsAt: &opening},
	} {
		h.settings = append(h.settings, createSale(t, h.instances[0], settings))
	}
	kinds := []func(store.Partition){h.buy, h.buy, h.buy, h.change, h.change, h.change, h.join, h.join, h.leave, h.sweep, h.edit}
	for range calls {
		h.redis.Advance(time.Duration(1+h.IntN(100)) * time.Millisecond)
		pick(h.Rand, kinds)(pick(h.Rand, h.instances))
	}
	if h.IntN(4) == 0 {
		h.store(h.instances[0], pick(h.Rand, saleIDs), func(s *model.Settings) { *s = s.Tombstone() })
	}
	return h
}

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

func (h *history) note(err error, format string, args ...any) {
	h.t.Helper()
	h.log = append(h.log, fmt.Sprint(h.redis.Freeze().Sub(dawn).Milliseconds(), " ")+fmt.Sprintf(format, args...))
	expect.Err(h.t, err, nil)
}

func (h *history) wishes(saleIDs ...string) []model.Purchase {
	// Of two limits that are given in one millisecond, the merge cannot know the later.
	limits := []int64{0, 2 + h.Int64N(3), 6}
	wishes := make([]model.Purchase, 1+h.IntN(3))
	for i := range wishes {
		wish := model.Purchase{SaleID: pick(h.Rand, saleIDs), UserID: pick(h.Rand, userIDs), Quantity: 1 + h.IntN(4)/3, Metadata: pick(h.Rand, []string{"", "gift"})}
		var quotas []model.Quota
		for nth, name := range quotaNames {
			if h.IntN(3) == 0 {
				quotas = append(quotas, model.Quota{Name: name, Max: limits[nth]})
			}
		}
		wish.Quotas = model.PackQuotas(quotas, wish.Quantity)
		wishes[i] = wish
	}
	return wishes
}

func (h *history) buy(p store.Partition) {
	purchases := h.wishes(saleIDs...)
	for i := range purchases {
		purchases[i].Key, purchases[i].OutOfTurn = pick(h.Rand, []string{"", "", "k1", "k2"}), h.IntN(8) == 0
	}
	verdicts, _, err := p.Purchase(ctx, purchases)
	for i, verdict := range verdicts {
		h.note(nil, "buy %#v: %c %d", purchases[i], verdict.Code, verdict.ID)
		if verdict.Code == store.OK {
			h.orders = append(h.orders, verdict.ID)
		}
	}
	expect.Err(h.t, err, nil)
}

func (h *history) change(p store.Partition) {
	if len(h.orders) == 0 {
		return
	}
	actions := []store.Action{store.Confirm, store.ConfirmLate, store.Extend, store.Cancel, store.CancelOff, store.Refund, store.RefundOff}
	changes := make([]store.Change, 1+h.IntN(3))
	for i := range changes {
		c := store.Change{ID: pick(h.Rand, h.orders[max(0, len(h.orders)-12):]), Action: pick(h.Rand, actions)}
		switch c.Action {
		case store.Extend:
			c.Until = h.redis.Freeze().Add(time.Duration(1+h.IntN(3000)) * time.Millisecond)
		case store.Confirm, store.ConfirmLate, store.Refund, store.RefundOff:
			c.PaymentID = pick(h.Rand, []string{"", "pay 1", "pay 2"})
		}
		changes[i] = c
	}
	results, err := p.ChangeOrders(ctx, changes)
	for i, result := range results {
		h.note(nil, "change %d %d %q: %c", changes[i].ID, changes[i].Action, changes[i].PaymentID, result.Code)
	}
	expect.Err(h.t, err, nil)
}

func (h *history) join(p store.Partition) {
	wishes := h.wishes("line")
	answers, err := p.Join(ctx, wishes)
	for i, answer := range answers {
		h.note(nil, "join %#v: %c", wishes[i], answer.Code)
	}
	expect.Err(h.t, err, nil)
}

func (h *history) leave(p store.Partition) {
	user := pick(h.Rand, userIDs)
	_, err := p.LeaveLines(ctx, []model.Purchase{{SaleID: "line", UserID: user}})
	h.note(err, "leave %s", user)
}

func (h *history) sweep(p store.Partition) {
	swept, sweepErr := p.Sweep(ctx, func() bool { return true })
	served, _, err := p.Serve(ctx, "line")
	h.note(errors.Join(sweepErr, err), "expired %d, and served %d in line", swept.Expired, served)
	for _, order := range readOrders(h.t, p, "line") {
		if !slices.Contains(h.orders, order.ID) {
			h.orders = append(h.orders, order.ID)
		}
	}
}

func (h *history) edit(p store.Partition) {
	h.store(p, pick(h.Rand, saleIDs), pick(h.Rand, []func(*model.Settings){
		func(s *model.Settings) { s.Stock += 3 },
		func(s *model.Settings) { s.Quotas["own"] += 2 },
		func(s *model.Settings) { s.Quotas["given too"] += 9 }, // which makes it the sale's own
		func(s *model.Settings) { s.PerUserLimit++ },
		func(s *model.Settings) { s.Paused = !s.Paused && h.IntN(2) == 0 },
	}))
}

func (h *history) store(p store.Partition, saleID string, edit func(*model.Settings)) {
	sale, err := p.EditSale(ctx, saleID, func(old store.Sale) (store.Edit, error) {
		old.Quotas = maps.Clone(old.Quotas)
		edit(&old.Settings)
		return store.Edit{Settings: old.Settings, WhileStopped: old.Deleted}, nil
	})
	h.note(err, "edit %s", sale.Encode())
	h.settings = append(h.settings, sale.Settings)
}

// An event has one of its fields.
type event struct {
	settings []model.Settings
	orders   []model.Order
	limits   []model.Limit
	places   []model.Place
}

// events returns the settings, and all that the instances' journals have.
func (h *history) events() (events []event) {
	for _, settings := range h.settings {
		events = append(events, event{settings: []model.Settings{settings}})
	}
	for _, p := range h.instances {
		for _, entry := range slices.Concat(p.ChangesAfter(0), p.RepeatsAfter(0)) {
			for _, text := range entry.Events() {
				if place, ok := model.DecodePlace(text); ok {
					events = append(events, event{places: []model.Place{place}})
				} else if limit, ok := model.DecodeLimit(text); ok {
					events = append(events, event{limits: []model.Limit{limit}})
				} else {
					orders, err := model.AppendOrders(nil, text)
					expect.Err(h.t, err, nil)
					for _, order := range orders {
						events = append(events, event{orders: []model.Order{order}})
					}
				}
			}
		}
	}
	return events
}
