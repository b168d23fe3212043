package crosstest

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/world"
)

// modelLine is the line of a modelSale: a list that is read from its front, whole, for every unit.
type modelLine struct {
	seed     string
	wasDrawn bool
	wishes   []seckill.Order
	served   []*seckill.Order
}

func sha(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func (m *modelSale) drawn(now time.Time) bool { return m.line.wasDrawn || !now.Before(m.StartsAt) }

func (m *modelSale) ended(now time.Time) bool { return !m.EndsAt.IsZero() && !now.Before(m.EndsAt) }

func (m *modelSale) addLine(status *seckill.SaleStatus) {
	if !m.Line {
		return
	}
	status.Waiting, status.DrawHash = int64(len(m.line.wishes)), sha(m.line.seed)
	if m.drawn(status.Now) {
		status.DrawSeed = m.line.seed
	}
}

func (m *modelSale) place(userID string, now time.Time) (seckill.Place, error) {
	place := seckill.Place{UserID: userID}
	if at := slices.IndexFunc(m.line.wishes, world.OrdersOf(userID)); at >= 0 {
		if m.drawn(now) {
			place.Position = int64(at + 1)
		}
		return place, nil
	}
	for _, order := range slices.Backward(m.line.served) {
		if order.UserID == userID && (order.State == seckill.Pending || order.State == seckill.Confirmed) {
			place.OrderID = order.ID
			return place, nil
		}
	}
	return seckill.Place{}, seckill.ErrNotInLine
}

func (m *modelSale) join(wish seckill.Order, now time.Time) (seckill.Place, error) {
	place, err := m.place(wish.UserID, now)
	switch left := int64(m.PerUserLimit) - m.held(wish.UserID); {
	case err == nil:
		return place, nil
	case m.ended(now):
		return place, seckill.ErrEnded
	case left <= 0:
		return place, seckill.ErrDuplicateOrder
	case left < int64(wish.Quantity):
		return place, seckill.ErrLimitExceeded
	}
	m.line.wishes = append(m.line.wishes, wish)
	if !m.drawn(now) {
		lot := func(o seckill.Order) string { return sha(m.line.seed + ":" + o.UserID)[:12] + o.UserID }
		slices.SortFunc(m.line.wishes, func(a, b seckill.Order) int { return strings.Compare(lot(a), lot(b)) })
	}
	return m.place(wish.UserID, now)
}

// lineComesFirst reports whether a line that is not being served just now could still use a unit.
func (m *modelSale) lineComesFirst(now time.Time) bool {
	return !m.ended(now) && slices.ContainsFunc(m.line.wishes, func(wish seckill.Order) bool { return !m.drawn(now) || m.admit(wish) == nil })
}

// serve returns the new orders, which have neither an ID nor a key yet.
func (m *modelSale) serve(now time.Time) (made []*seckill.Order) {
	m.line.wasDrawn = m.drawn(now)
	m.line.wishes = slices.DeleteFunc(m.line.wishes, func(wish seckill.Order) bool {
		_, err := m.buy(wish, false, now)
		if err == nil {
			made = append(made, m.orders[len(m.orders)-1])
		}
		return err == nil
	})
	m.line.served = append(m.line.served, made...)
	return made
}

// learnSeed reads what only Redis knows before the draw.
func (r *randomRun) learnSeed(sale *modelSale) {
	_, sale.line.seed, _ = strings.Cut(r.Redis.Text("HGET", r.Redis.Partition(sale.ID)+"sales", sale.ID), " line ")
}

// waiter is one of more users than the purchases have, so that a line can form.
func (r *randomRun) waiter() string {
	if r.oneIn(3) {
		return r.user()
	}
	return world.User(r.random.IntN(12))
}

func (r *randomRun) useLine(sale *modelSale) {
	if sale.deleted {
		return
	}
	userID := r.waiter()
	if r.oneIn(6) {
		r.note("Leave %q by %q", sale.ID, userID)
		expect.Err(r.T, r.s.Leave(ctx, sale.ID, userID), nil)
		sale.line.wishes = slices.DeleteFunc(sale.line.wishes, world.OrdersOf(userID))
		return
	}
	wish := seckill.Order{UserID: userID, Quantity: pick(r, 1, 1, 1, 2, 3), Metadata: pick(r, "", "礼物 1")}
	quotas := r.quotas()
	got, err := r.s.Join(ctx, sale.ID, userID, seckill.Within(quotas...), seckill.Quantity(wish.Quantity), seckill.Metadata(wish.Metadata))
	wish.Quotas = filled(quotas, wish.Quantity)
	r.note("Join %q by %q, %d within %v: %+v, %v", sale.ID, userID, wish.Quantity, wish.Quotas, got, err)
	want, wantedErr := sale.join(wish, r.now)
	expect.Err(r.T, err, wantedErr)
	expect.Equal(r.T, "place", got, want)
}

// serveLines follows every step, so it makes no difference whether the patrol has come first.
func (r *randomRun) serveLines() {
	for _, sale := range r.sales {
		if !sale.Line || sale.deleted {
			continue
		}
		if len(sale.line.wishes) > 0 {
			r.s.MustServe(sale.ID)
		}
		for _, order := range sale.serve(r.now) {
			r.note("the line of %q serves %q", sale.ID, order.UserID)
			got := r.s.ServedOrder(sale.ID, order.UserID)
			order.ID, order.IdempotencyKey = got.ID, got.IdempotencyKey
			expect.Equal(r.T, "the order served", got, *order)
		}
	}
}

func (r *randomRun) compareLine(sale *modelSale) {
	if !sale.Line || sale.deleted {
		return
	}
	userID := r.waiter()
	got, err := r.s.Place(ctx, sale.ID, userID)
	want, wantedErr := sale.place(userID, r.now)
	expect.Err(r.T, err, wantedErr)
	expect.Equal(r.T, "place", got, want)

	listed := expect.Collect(r.T, r.s.Line(ctx, sale.ID))
	expect.Equal(r.T, "places listed", len(listed), len(sale.line.wishes))
	for _, got := range listed {
		want, _ := sale.place(got.UserID, r.now)
		expect.Equal(r.T, "a listed place", got, want)
	}
}
