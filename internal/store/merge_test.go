package store_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/store"
	"github.com/seckill/seckill/internal/testing/expect"
)

var histories = flag.Uint64("histories", 4, "how many random histories to merge")

func TestAnyMergeOfAHistoryGivesTheStateThatItMade(t *testing.T) {
	// The first two found a limit that was lost while nothing used its name, and one that only a place had given.
	seeds := []uint64{184, 90}
	for seed := range *histories {
		seeds = append(seeds, seed)
	}
	for _, seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			h := newHistory(t, seed, 100)
			want, events := describe(t, h.instances[0]), h.events()

			backwards, shuffled := slices.Clone(events), slices.Concat(events, events[:len(events)/2])
			slices.Reverse(backwards)
			h.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
			for _, way := range []struct {
				name   string
				shares [][]event // one for each instance
			}{
				{"as remembered", [][]event{events}},
				{"backwards", [][]event{backwards}},
				{"shuffled, repeated and split", slices.Collect(slices.Chunk(shuffled, len(shuffled)/3+1))},
			} {
				got := describe(t, mergeAnew(t, h, way.shares))
				if differences := differ(got, want); differences != "" {
					t.Fatalf("merged %s:\n%s\nThe history was:\n%s", way.name, differences, strings.Join(h.log, "\n"))
				}
			}
		})
	}
}

// The property above would hold of histories in which nothing happens.
func TestHistoriesHaveEveryKindOfEvent(t *testing.T) {
	t.Parallel()
	seen := map[string]bool{}
	for seed := range uint64(3) {
		for _, e := range newHistory(t, seed, 100).events() {
			for _, o := range e.orders {
				seen[string(o.State)] = true
				seen["write-off"] = seen["write-off"] || o.WrittenOff
				seen["payment"] = seen["payment"] || o.PaymentID != ""
				seen["serving"] = seen["serving"] || strings.HasPrefix(o.Key, model.LineKeyPrefix)
				seen["extension"] = seen["extension"] || (o.State == model.Pending && o.ExpiresAt.Sub(o.CreatedAt) > 2*time.Second)
			}
			for _, place := range e.places {
				seen[map[bool]string{true: "ending", false: "place"}[place.Score == model.Ended]] = true
			}
			seen["limit"] = seen["limit"] || e.limits != nil
		}
	}
	for kind := range strings.FieldsSeq("pending expired cancelled confirmed refunded write-off payment serving extension place ending limit") {
		expect.Equal(t, kind, seen[kind], true)
	}
}

// mergeAnew has instances on an empty Redis merge their shares, all at once and in pages of any size.
func mergeAnew(t *testing.T, h *history, shares [][]event) (p store.Partition) {
	redis := startRedis(t)
	redis.Set(h.redis.Freeze())
	var merging sync.WaitGroup
	defer merging.Wait()
	for _, share := range shares {
		p = startInstance(t, redis)
		instance, random := p, rand.New(rand.NewPCG(h.Uint64(), 0))
		merging.Go(func() {
			for len(share) > 0 {
				size := min(1+random.IntN(24), len(share))
				if err := mergePage(instance, share[:size]); err != nil {
					t.Error(err)
				}
				share = share[size:]
			}
		})
	}
	return p
}

func mergePage(p store.Partition, events []event) error {
	var page event
	for _, e := range events {
		page = event{append(page.settings, e.settings...), append(page.orders, e.orders...), append(page.limits, e.limits...), append(page.places, e.places...)}
	}
	_, err := p.MergeSettings(ctx, page.settings, false)
	if err == nil && page.orders != nil {
		var merged store.Merged
		merged, err = p.MergeOrders(ctx, page.orders, store.Merge{Queue: true})
		for _, effect := range merged.Effects {
			err = errors.Join(err, effect.Trouble) // one history has none
		}
	}
	if err == nil && (page.limits != nil || page.places != nil) {
		_, err = p.MergeLine(ctx, page.limits, page.places)
	}
	return err
}

// describe returns a line for each thing that a caller could learn of the sales, or that decides a later call.
func describe(t *testing.T, p store.Partition) (lines []string) {
	t.Helper()
	for _, id := range saleIDs {
		add := func(format string, args ...any) { lines = append(lines, id+": "+fmt.Sprintf(format, args...)) }
		sale := readSale(t, p, id)
		add("code %c, settings %s", sale.Code, sale.Encode())
		if sale.Deleted {
			continue
		}
		add("total %d, written off %d, remaining %d, pending %d, waiting %d", sale.Total, sale.WrittenOff, sale.Remaining, sale.Pending, sale.Waiting)
		for _, order := range readOrders(t, p, id) {
			add("order %d %q", order.ID, model.EncodeEvent(order))
		}

		held, err := p.ReadUnitsHeld(ctx, id, userIDs)
		expect.Err(t, err, nil)
		users := make([]store.SaleUser, len(userIDs))
		for i, user := range userIDs {
			users[i] = store.SaleUser{SaleID: id, UserID: user}
		}
		own, err := p.ReadUserOrders(ctx, users)
		expect.Err(t, err, nil)
		for i, user := range userIDs {
			orders, err := own[i].Decode(user)
			expect.Err(t, err, nil)
			add("user %s holds %d units, and has %d orders", user, held[i], len(orders))
		}

		counts, err := p.ReadQuotas(ctx, []store.QuotaNames{{SaleID: id, Names: quotaNames}})
		expect.Err(t, err, nil)
		for _, name := range quotaNames {
			count, err := counts[0].Of(name)
			expect.Err(t, err, nil)
			if _, isOwn := sale.Quotas[name]; isOwn || count.Uses > 0 { // the next call's Max replaces any other limit
				add("quota %s %+v", name, count)
			}
		}

		if sale.Seed != "" {
			expect.Err(t, p.EachWaiting(ctx, id, func(s store.Standing) error {
				add("position %d %#v", s.Position, s.Wish)
				return nil
			}), nil)
		}
	}
	slices.Sort(lines)
	return lines
}

func differ(got, want []string) (text string) {
	for _, line := range got {
		if !slices.Contains(want, line) {
			text += " got " + line + "\n"
		}
	}
	for _, line := range want {
		if !slices.Contains(got, line) {
			text += "want " + line + "\n"
		}
	}
	if text == "" && len(got) != len(want) {
		return "a line is there twice"
	}
	return text
}

func savedOrder(user string, state model.State) model.Order {
	at := dawn.Add(time.Millisecond)
	return model.Order{
		Purchase: model.Purchase{SaleID: "tea", UserID: user, Quantity: 1}, ID: model.NewID(1<<40, model.ShardOf("tea"), 0),
		State: state, CreatedAt: at, UpdatedAt: at, SaleStock: 5,
	}
}

func TestTwoOrdersWithOneIDBothKeepTheirUnitsUnlessClashesAreRefused(t *testing.T) {
	p := startInstance(t, startRedis(t))
	createSale(t, p, model.Settings{ID: "tea", Stock: 5})
	both := []model.Order{savedOrder("ann", model.Confirmed), savedOrder("bob", model.Confirmed)}

	_, err := p.MergeOrders(ctx, both, store.Merge{RefuseClashes: true})
	expect.Err(t, err, model.ErrInvalid)
	expect.Equal(t, "remaining after the refusal", readSale(t, p, "tea").Remaining, 5)

	merged, err := p.MergeOrders(ctx, both, store.Merge{})
	expect.Err(t, err, nil)
	expect.Contains(t, fmt.Sprint(merged.Effects[1].Trouble), "the ID of another order")
	again, err := p.MergeOrders(ctx, []model.Order{both[1], both[0]}, store.Merge{})
	expect.Err(t, err, nil)
	expect.Equal(t, "effects of a second merge", len(again.Effects), 0)
	expect.Equal(t, "remaining", readSale(t, p, "tea").Remaining, 3)
	expect.Equal(t, "orders", len(readOrders(t, p, "tea")), 2)
}

func TestLaterOfTwoPaymentsIsNamedWhicheverIsMergedFirst(t *testing.T) {
	first, second := savedOrder("ann", model.Confirmed), savedOrder("ann", model.Confirmed)
	first.PaymentID, second.PaymentID, second.UpdatedAt = "z", "a", second.UpdatedAt.Add(time.Second)
	for _, orders := range [][]model.Order{{first, second}, {second, first}} {
		p := startInstance(t, startRedis(t))
		createSale(t, p, model.Settings{ID: "tea", Stock: 5})

		merged, err := p.MergeOrders(ctx, orders, store.Merge{})

		expect.Err(t, err, nil)
		expect.Err(t, merged.Effects[1].Trouble, model.ErrAlreadyPaid)
		expect.Contains(t, merged.Effects[1].Trouble.Error(), `payment "a" must be given back`)
		expect.Equal(t, "the order", readOrders(t, p, "tea")[0], first)
		expect.Equal(t, "remaining", readSale(t, p, "tea").Remaining, 4)
	}
}
