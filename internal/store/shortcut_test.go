package store_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/store"
	"github.com/seckill/seckill/internal/testing/expect"
)

// The shortcuts repeat a few of the rules, for speed. So the same calls are made with them and without.
func TestShortcutsChangeNothingButTheCost(t *testing.T) {
	var switches []string
	for _, condition := range []string{"remaining and remaining >= 0", "block.newcomers > 0", "to and (action < CANCEL"} {
		expect.Equal(t, "scripts with "+condition, strings.Count(strings.Join(scripts.Sources(), ""), condition), 1)
		switches = append(switches, condition, "false and "+condition)
	}
	without := scripts.Edited(strings.NewReplacer(switches...))

	// Before 2022, ticks count up from 1.
	for seed, start := range []time.Time{dawn, dawn.Add(987 * time.Microsecond), dawn.AddDate(-10, 0, 0)} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			got, want := trade(t, scripts, uint64(seed), start), trade(t, without, uint64(seed), start)
			for i := range want {
				if got[i] != want[i] {
					t.Fatalf("outcome %d:\n got %s\nwant %s", i, got[i], want[i])
				}
			}
		})
	}
}

// trade makes random batches of calls, most of them plain, and returns their outcomes and then what is stored.
func trade(t *testing.T, scripts *store.Scripts, seed uint64, start time.Time) (outcomes []string) {
	r, redis := rand.New(rand.NewPCG(seed, 0)), startRedis(t)
	redis.Set(start)
	p := startWith(t, redis, nil, scripts)
	var sales, lines []string
	for i := range 24 {
		soon := start.Add(time.Second).UnixMilli()
		settings := pick(r, []model.Settings{
			{}, {}, {PayWithin: 100}, {PayWithin: 700}, {PayWithin: 5000}, {StartsAt: &soon}, {EndsAt: &soon}, {Paused: true}, {Seed: "seed", Stock: 2},
		})
		settings.ID, settings.Stock, settings.PerUserLimit = fmt.Sprint("7 ", i), cmp.Or(settings.Stock, 4+r.Int64N(30)), 3
		sales = append(sales, createSale(t, p, settings).ID)
		if settings.Seed != "" {
			lines = append(lines, settings.ID)
		}
	}
	var made []model.Order
	for round := range 12 {
		redis.Advance(time.Duration(r.IntN(300)) * time.Millisecond)
		purchases := make([]model.Purchase, 1+r.IntN(80))
		for i := range purchases {
			purchases[i] = model.Purchase{SaleID: pick(r, sales[:1+r.IntN(len(sales))]), UserID: fmt.Sprint(r.IntN(60)), Quantity: 1 + r.IntN(12)/11}
			if r.IntN(12) == 0 {
				purchases[i].Quotas = model.PackQuotas([]model.Quota{{Name: "size", Max: 3}}, purchases[i].Quantity)
			}
		}
		verdicts, _, err := p.Purchase(ctx, purchases)
		expect.Err(t, err, nil)
		for i, verdict := range verdicts {
			outcomes = append(outcomes, fmt.Sprintf("%v: %c", purchases[i], verdict.Code))
			if verdict.Code == store.OK {
				made = append(made, model.Order{ID: verdict.ID, Purchase: purchases[i]})
				outcomes = append(outcomes, fmt.Sprint(verdict.ID, *verdict.Made))
			}
		}
		for _, id := range lines {
			_, err = p.Join(ctx, []model.Purchase{{SaleID: id, UserID: fmt.Sprint("waiter ", round), Quantity: 1}})
			expect.Err(t, err, nil)
			_, _, err = p.Serve(ctx, id)
			expect.Err(t, err, nil)
		}
		for range min(4, len(made)) {
			outcomes = append(outcomes, changeSome(t, p, r, made[r.IntN(len(made)):], redis.Advance(20*time.Millisecond))...)
		}
	}
	expect.Err(t, store.InPages(made, func(orders []model.Order) error {
		refunds := make([]store.Change, len(orders))
		for i, order := range orders {
			refunds[i] = store.Change{ID: order.ID, Action: store.Refund}
		}
		_, err := p.ChangeOrders(ctx, refunds)
		return err
	}), nil)
	for _, id := range sales {
		last, _, err := p.Purchase(ctx, []model.Purchase{{SaleID: id, UserID: "last", Quantity: 1}})
		expect.Err(t, err, nil)
		counts, err := p.ReadQuotas(ctx, []store.QuotaNames{{SaleID: id, Names: []string{"size"}}})
		expect.Err(t, err, nil)
		size, err := counts[0].Of("size")
		expect.Err(t, err, nil)
		sale := readSale(t, p, id)
		users := make([]string, 60)
		for i := range users {
			users[i] = fmt.Sprint(i)
		}
		held, err := p.ReadUnitsHeld(ctx, id, users)
		expect.Err(t, err, nil)
		outcomes = append(outcomes, fmt.Sprint(id, last[0].Code, size, sale.Remaining, sale.Pending, held, readOrders(t, p, id)))
	}
	return outcomes
}

// changeSome gives the whole batch one action, since the shortcut goes first, and some others do not commute.
func changeSome(t *testing.T, p store.Partition, r *rand.Rand, orders []model.Order, now time.Time) (outcomes []string) {
	action := pick(r, []store.Action{store.Confirm, store.Confirm, store.ConfirmLate, store.Extend, store.Cancel, store.CancelOff, store.Refund})
	changes := make([]store.Change, 1+r.IntN(16))
	for i := range changes {
		order := pick(r, orders)
		changes[i] = store.Change{ID: order.ID, Action: action, Owner: pick(r, []string{"", "", order.UserID, "7"})}
		switch action {
		case store.Extend:
			changes[i].Until = now.Add(time.Duration(r.IntN(1500)) * time.Millisecond)
		case store.Confirm, store.ConfirmLate, store.Refund:
			changes[i].PaymentID = pick(r, []string{"", "pay 1", "pay 2"})
		}
	}
	results, err := p.ChangeOrders(ctx, changes)
	expect.Err(t, err, nil)
	for i, result := range results {
		outcomes = append(outcomes, fmt.Sprintf("%v: %c %q", changes[i], result.Code, result.Event))
	}
	return outcomes
}
