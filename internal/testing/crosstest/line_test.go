package crosstest

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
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
	wasOver  bool // the sale had ended at the last serving
	wishes   []seckill.Order
	served   []*winner
}

type winner struct {
	*seckill.Order
	halfWindow time.Duration
	toldAt     time.Time // when the sink got the order
}

// heldUntil returns the time before which an order must not expire, whatever its deadline.
func (l *modelLine) heldUntil(order *seckill.Order, now time.Time) time.Time {
	for _, won := range l.served {
		if won.Order == order {
			return cmp.Or(won.toldAt, now).Add(won.halfWindow)
		}
	}
	return time.Time{}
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

func placeOf(wish seckill.Order) seckill.Place {
	return seckill.Place{UserID: wish.UserID, OrderID: wish.ID, Quantity: wish.Quantity, Quotas: wish.Quotas, Metadata: wish.Metadata}
}

func (m *modelSale) place(userID string, now time.Time) (seckill.Place, error) {
	if at := slices.IndexFunc(m.line.wishes, world.OrdersOf(userID)); at >= 0 {
		place := placeOf(m.line.wishes[at])
		if m.drawn(now) {
			place.Position = int64(at + 1)
		}
		return place, nil
	}
	for _, won := range slices.Backward(m.line.served) {
		if won.UserID == userID && (won.State == seckill.Pending || won.State == seckill.Confirmed) {
			return placeOf(*won.Order), nil
		}
	}
	return seckill.Place{}, seckill.ErrNotInLine
}

func (m *modelSale) leave(userID string) {
	m.line.wishes = slices.DeleteFunc(m.line.wishes, world.OrdersOf(userID))
}

func (m *modelSale) endPlaceIfSatisfied(userID string) {
	if m.held(userID) >= int64(m.PerUserLimit) {
		m.leave(userID)
	}
}

func (m *modelSale) join(wish seckill.Order, now time.Time) (seckill.Place, error) {
	m.takeLimits(wish.Quotas)
	place, err := m.place(wish.UserID, now)
	switch left := int64(m.PerUserLimit) - m.held(wish.UserID); {
	case err == nil && taken(wish) != taken(seckill.Order{Quantity: place.Quantity, Quotas: place.Quotas}):
		return seckill.Place{}, seckill.ErrKeyConflict
	case err == nil:
		return place, nil
	case m.ended(now):
		return place, seckill.ErrEnded
	case left <= 0:
		return place, seckill.ErrDuplicateOrder
	case left < int64(wish.Quantity):
		return place, seckill.ErrLimitExceeded
	}
	for quota := range wish.Quotas.All() {
		if !m.knows(quota.Name) && quota.Max < int64(quota.Units) {
			return place, &seckill.QuotaError{Name: quota.Name, Left: quota.Max}
		}
	}
	m.line.wishes = append(m.line.wishes, wish)
	if !m.drawn(now) {
		lot := func(o seckill.Order) string { return sha(m.line.seed + ":" + o.UserID)[:12] + o.UserID }
		slices.SortFunc(m.line.wishes, func(a, b seckill.Order) int { return strings.Compare(lot(a), lot(b)) })
	}
	return m.place(wish.UserID, now)
}

// awaitLine returns the error for a late payment while a line that cannot be served just now could still use a unit.
func (m *modelSale) awaitLine(now time.Time) error {
	switch {
	case m.ended(now) || !slices.ContainsFunc(m.line.wishes, func(wish seckill.Order) bool { return !m.drawn(now) || m.admit(wish) == nil }):
		return nil
	case m.paused:
		return seckill.ErrPaused
	}
	return seckill.ErrSaleBusy
}

// serve makes orders that have neither an ID nor a key yet. The first serving after the end was due before it.
func (m *modelSale) serve(now time.Time) {
	isOver := m.line.wasOver && m.ended(now)
	m.line.wasDrawn, m.line.wasOver = m.drawn(now), m.ended(now)
	if m.paused || now.Before(m.StartsAt) || isOver {
		return
	}
	m.line.wishes = slices.DeleteFunc(m.line.wishes, func(wish seckill.Order) bool {
		if m.admit(wish) != nil {
			return false
		}
		quotas := slices.Collect(wish.Quotas.All())
		for i, quota := range quotas {
			if !m.owned[quota.Name] {
				quotas[i].Max = m.limits[quota.Name]
			}
		}
		wish.Quotas = seckill.NewQuotas(quotas...)
		m.line.served = append(m.line.served, &winner{Order: m.add(wish, now), halfWindow: m.PayWithin / 2})
		return true
	})
}

// learnSeed reads what only Redis knows before the draw.
func (r *randomRun) learnSeed(sale *modelSale) {
	var settings struct{ Seed string }
	expect.Err(r.T, json.Unmarshal([]byte(r.Redis.Text("HGET", r.Redis.Partition(sale.ID)+"state", "t"+sale.ID)), &settings), nil)
	sale.line.seed = settings.Seed
}

// stallSink keeps the line's next winners from being told, until something needs the queue to be empty.
func (r *randomRun) stallSink() {
	r.drain()
	r.note("the sink stalls")
	_, r.releaseSink = r.Sink.Block()
}

func (r *randomRun) drain() {
	if r.releaseSink != nil {
		r.releaseSink()
		r.releaseSink = nil
	}
	r.s.MustDrain()
	for _, sale := range r.sales {
		for _, won := range sale.line.served {
			won.toldAt = cmp.Or(won.toldAt, r.now)
		}
	}
}

// waiter is one of more users than the purchases have, so that a line can form.
func (r *randomRun) waiter() string {
	if r.oneIn(3) {
		return r.user()
	}
	return world.User(r.random.IntN(12))
}

func (r *randomRun) useLine(sale *modelSale) {
	if !sale.Line || sale.deleted {
		return
	}
	userID := r.waiter()
	if r.oneIn(6) {
		r.note("Leave %q by %q", sale.ID, userID)
		expect.Err(r.T, r.s.Leave(ctx, sale.ID, userID), nil)
		sale.leave(userID)
		return
	}
	wish := seckill.Order{UserID: userID, Quantity: pick(r, 1, 1, 1, 2, 3), Metadata: pick(r, "", "礼物 1")}
	quotas := r.quotas()
	got, err := r.s.Join(ctx, sale.ID, userID, seckill.Within(quotas...), seckill.Quantity(wish.Quantity), seckill.Metadata(wish.Metadata))
	wish.Quotas = filled(quotas, wish.Quantity)
	r.note("Join %q by %q, %d within %v: %+v, %v", sale.ID, userID, wish.Quantity, wish.Quotas, got, err)
	want, wantedErr := sale.join(wish, r.now)
	r.wantErr(err, wantedErr)
	expect.Equal(r.T, "place", got, want)
}

// serveLines follows every step, so it makes no difference whether a heartbeat has come first.
func (r *randomRun) serveLines() {
	for _, sale := range r.sales {
		if !sale.Line || sale.deleted {
			continue
		}
		if len(sale.line.wishes) > 0 || !sale.line.wasDrawn && sale.drawn(r.now) {
			r.s.MustServe(sale.ID)
		}
		sale.serve(r.now)
		for _, won := range sale.line.served {
			if won.ID == 0 {
				r.note("the line of %q serves %q", sale.ID, won.UserID)
				got := r.s.ServedOrder(sale.ID, won.UserID)
				won.ID, won.IdempotencyKey = got.ID, got.IdempotencyKey
				expect.Equal(r.T, "the order served", got, *won.Order)
			}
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
