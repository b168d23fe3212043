package world

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
)

// Units is where a sale's stock is.
type Units struct{ Remaining, Pending, Confirmed int64 }

// WantUnits checks where the sale's units are, and that they add up to its stock.
func (s *Instance) WantUnits(saleID string, want Units) {
	s.T.Helper()
	status := s.MustStatus(saleID)
	expect.Equal(s.T, "units", Units{status.Remaining, status.Pending, status.Confirmed}, want)
	expect.Equal(s.T, "stock", status.Stock, want.Remaining+want.Pending+want.Confirmed)
}

// WantQuotas checks how many units are held under each of some names.
func (s *Instance) WantQuotas(saleID string, want map[string]int64) {
	s.T.Helper()
	got, err := s.QuotaUsed(ctx, saleID, slices.Collect(maps.Keys(want))...)
	expect.Err(s.T, err, nil)
	expect.Equal(s.T, "quotas used", fmt.Sprint(got), fmt.Sprint(want))
}

// WantOrders checks that Redis has these orders, as they are.
func (s *Instance) WantOrders(want ...seckill.Order) {
	s.T.Helper()
	for _, order := range want {
		expect.Equal(s.T, "the order in Redis", s.Must(s.Order(ctx, order.ID)), order)
	}
}

// WantRefusal checks that a purchase fails with this error, and returns no order.
func (s *Instance) WantRefusal(want error, saleID, userID string, opts ...seckill.BuyOption) {
	s.T.Helper()
	order, err := s.Buy(ctx, saleID, userID, opts...)
	expect.Err(s.T, err, want)
	expect.Equal(s.T, "a refused order", order, seckill.Order{})
}

// WantCleanAudit checks that Redis agrees with itself and with the saved orders.
func (s *Instance) WantCleanAudit(saleID string, saved ...seckill.Order) {
	s.T.Helper()
	want := seckill.AuditReport{InRedis: len(saved), Saved: len(saved)}
	expect.Equal(s.T, "audit", fmt.Sprintf("%+v", s.MustAudit(saleID, Stream(saved...))), fmt.Sprintf("%+v", want))
}

// WantSaved checks that the sink has these orders, as they are, and no others.
func (w *World) WantSaved(want ...seckill.Order) {
	w.T.Helper()
	WantSameOrders(w.T, w.Sink.Orders(), want)
}

// WantHistory checks every state that the sink got, in order.
func (w *World) WantHistory(want ...seckill.Order) {
	w.T.Helper()
	if got := w.Sink.History(); !slices.Equal(got, want) {
		w.T.Fatalf("the sink got\n%+v\nwant\n%+v", got, want)
	}
}

// WantUnchanged fails the test if do changes any data in Redis.
func (w *World) WantUnchanged(do func()) {
	w.T.Helper()
	before := w.Snapshot()
	do()
	after := w.Snapshot()
	keys := maps.Clone(before)
	maps.Copy(keys, after)
	for key := range keys {
		if before[key] != after[key] {
			w.T.Fatalf("key %s changed\nfrom %s\n  to %s", key, before[key], after[key])
		}
	}
}

// WantDefiniteFailure is for errors that have no sentinel, such as Redis's own.
func WantDefiniteFailure(t *testing.T, err error) {
	t.Helper()
	if err == nil || errors.Is(err, seckill.ErrOutcomeUnknown) {
		t.Fatalf("got error %v, want a definite failure", err)
	}
}

// WantInvalid checks that err is ErrInvalid, and names the field.
func WantInvalid(t *testing.T, err error, field string) {
	t.Helper()
	expect.Err(t, err, seckill.ErrInvalid)
	expect.Contains(t, strings.ReplaceAll(err.Error(), " ", ""), field)
}

// WantOutcomes checks how a crowd's calls ended.
func WantOutcomes(t *testing.T, got, want Tally) {
	t.Helper()
	expect.Equal(t, "outcomes", fmt.Sprint(got), fmt.Sprint(want))
}

// WantSameOrders compares two lists of orders, in any order.
func WantSameOrders(t *testing.T, got, want []seckill.Order) {
	t.Helper()
	expect.Equal(t, "number of orders", len(got), len(want))
	want = slices.SortedFunc(slices.Values(want), ByID)
	for i, order := range slices.SortedFunc(slices.Values(got), ByID) {
		expect.Equal(t, "order", order, want[i])
	}
}

// ByID sorts orders by ID.
func ByID(a, b seckill.Order) int { return cmp.Compare(a.ID, b.ID) }
