package seckill_test

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/world"
)

// paymentCase is an order in some state, one call, and what must come of it.
type paymentCase struct {
	before  string // see orderThatIs
	call    string
	err     error
	after   seckill.State
	payment string
}

// orderThatIs returns the order of a new sale's only unit.
func orderThatIs(w *world.World, s *world.Instance, saleID, state string) seckill.OrderID {
	s.MustCreate(seckill.Sale{ID: saleID, Stock: 1, PayWithin: time.Minute})
	id := s.MustBuy(saleID, "ann").ID
	for step := range strings.SplitSeq(state, ", ") {
		switch step {
		case "overdue":
			w.Redis.Advance(time.Minute)
		case "expired":
			expireHolds(w, s)
		case "resold":
			s.MustBuy(saleID, "bob")
		case "cancelled":
			s.Must(s.Cancel(ctx, id))
		case "confirmed":
			s.Must(s.Confirm(ctx, id))
		case "paid with p":
			s.Must(s.Confirm(ctx, id, seckill.PaidWith("p")))
		case "refunded":
			s.Must(s.Refund(ctx, id))
		}
	}
	return id
}

// makeCall reads a call such as "Confirm late p".
func makeCall(s *world.Instance, id seckill.OrderID, call string) (seckill.Order, error) {
	words := strings.Fields(call)
	var opts []seckill.ChangeOption
	for _, word := range words[1:] {
		switch word {
		case "late":
			opts = append(opts, seckill.AllowLate())
		case "NoRestock":
			opts = append(opts, seckill.NoRestock())
		default:
			opts = append(opts, seckill.PaidWith(word))
		}
	}
	return map[string]world.Change{"Confirm": s.Confirm, "Cancel": s.Cancel, "Refund": s.Refund}[words[0]](ctx, id, opts...)
}

var paymentCases = []paymentCase{
	{"pending", "Confirm p", nil, seckill.Confirmed, "p"},
	{"overdue", "Confirm late p", nil, seckill.Confirmed, "p"},
	{"expired", "Confirm late p", nil, seckill.Confirmed, "p"},
	{"expired", "Confirm", seckill.ErrOrderState, seckill.Expired, ""},

	{"expired, resold", "Confirm late", seckill.ErrOutOfStock, seckill.Cancelled, ""},
	{"expired, resold", "Confirm late p", seckill.ErrOutOfStock, seckill.Cancelled, ""},
	{"overdue", "Confirm p", seckill.ErrOrderState, seckill.Cancelled, ""},
	{"expired", "Confirm p", seckill.ErrOrderState, seckill.Cancelled, ""},
	{"cancelled", "Confirm late p", seckill.ErrOrderState, seckill.Cancelled, ""},

	{"paid with p", "Confirm p", nil, seckill.Confirmed, "p"},
	{"paid with p", "Confirm", nil, seckill.Confirmed, "p"},
	{"paid with p", "Refund p", nil, seckill.Refunded, "p"},
	{"paid with p, refunded", "Confirm late p", nil, seckill.Refunded, "p"},
	{"paid with p, refunded", "Confirm late", seckill.ErrOrderState, seckill.Refunded, "p"},

	{"paid with p", "Confirm late q", seckill.ErrAlreadyPaid, seckill.Confirmed, "p"},
	{"paid with p", "Refund q", seckill.ErrAlreadyPaid, seckill.Confirmed, "p"},
	{"paid with p, refunded", "Confirm q", seckill.ErrAlreadyPaid, seckill.Refunded, "p"},
	{"paid with p, refunded", "Refund q", seckill.ErrAlreadyPaid, seckill.Refunded, "p"},

	{"pending", "Refund p", nil, seckill.Cancelled, ""},
	{"overdue", "Refund p", nil, seckill.Cancelled, ""},
	{"expired", "Refund p", nil, seckill.Cancelled, ""},
	{"cancelled", "Refund p", nil, seckill.Cancelled, ""},
	{"pending", "Refund", seckill.ErrOrderState, seckill.Pending, ""},

	{"confirmed", "Confirm p", nil, seckill.Confirmed, ""},
	{"confirmed", "Refund p", nil, seckill.Refunded, ""},
	{"confirmed, refunded", "Confirm p", seckill.ErrOrderState, seckill.Refunded, ""},

	{"cancelled", "Cancel NoRestock", seckill.ErrOrderState, seckill.Cancelled, ""},
	{"expired", "Cancel NoRestock", seckill.ErrOrderState, seckill.Expired, ""},
	{"expired", "Refund NoRestock p", seckill.ErrOrderState, seckill.Cancelled, ""},
	{"confirmed, refunded", "Refund NoRestock", seckill.ErrOrderState, seckill.Refunded, ""},
	{"pending", "Cancel NoRestock", nil, seckill.Cancelled, ""},
	{"pending", "Refund NoRestock p", nil, seckill.Cancelled, ""},
	{"paid with p", "Refund NoRestock p", nil, seckill.Refunded, "p"},
}

func TestEachPaymentCallInEachState(t *testing.T) {
	for _, network := range []string{"healthy", "sends twice"} {
		t.Run(network, func(t *testing.T) {
			w := world.New(t)
			w.Redis.Freeze()
			s := w.Start()
			if network == "sends twice" {
				s.Client.SendTwice()
			}
			for _, c := range paymentCases {
				checkPaymentCase(w, s, c)
			}
		})
	}
}

func checkPaymentCase(w *world.World, s *world.Instance, c paymentCase) {
	t, saleID := w.T, c.before+": "+c.call
	id := orderThatIs(w, s, saleID, c.before)
	isWriteOff := c.err == nil && strings.Contains(c.call, "NoRestock")

	order, err := makeCall(s, id, c.call)
	expect.Equal(t, saleID, fmt.Sprintln(seckill.ErrorCode(err), order.State, order.PaymentID, order.WrittenOff),
		fmt.Sprintln(seckill.ErrorCode(c.err), c.after, c.payment, isWriteOff))

	repeated, err := makeCall(s, id, c.call)
	expect.Equal(t, saleID+": the repeat succeeds", err == nil, c.err == nil)
	expect.Equal(t, saleID+": the order after a repeat", repeated, order)
	expect.Equal(t, saleID+": the unit is written off", s.MustStatus(saleID).Stock == 0, isWriteOff)
	s.MustDrain()
	expect.Equal(t, saleID+": the sink has the order", w.Sink.Has(order), true)
	s.WantCleanAudit(saleID, slices.DeleteFunc(w.Sink.Orders(), func(o seckill.Order) bool { return o.SaleID != saleID })...)
}

func TestARefusedLatePaymentStaysRefusedWhenAUnitComesBack(t *testing.T) {
	for want, rival := range map[error]struct {
		user string
		opts []seckill.BuyOption
	}{
		seckill.ErrOutOfStock:     {"bob", []seckill.BuyOption{seckill.Quantity(2)}},
		seckill.ErrDuplicateOrder: {"ann", []seckill.BuyOption{seckill.Quantity(2), quota("spare", 2)}},
		seckill.ErrQuotaExceeded:  {"bob", []seckill.BuyOption{size("42")}},
	} {
		t.Run(seckill.ErrorCode(want), func(t *testing.T) {
			w := world.New(t)
			s := w.Start()
			s.MustCreate(seckill.Sale{ID: "shoe", Stock: 2, PerUserLimit: 2, PayWithin: time.Minute, Quotas: sizes(1, 0)})
			late := s.MustBuy("shoe", "ann", size("42"))
			expireHolds(w, s)
			resold := s.MustBuy("shoe", rival.user, rival.opts...)
			if rival.user == "ann" {
				s.MustUpdate("shoe", seckill.AddStock(1))
			}

			expect.Err(t, world.ErrOf(s.Confirm(ctx, late.ID, seckill.AllowLate())), want)
			s.Must(s.Cancel(ctx, resold.ID))

			expect.Err(t, world.ErrOf(s.Confirm(ctx, late.ID, seckill.AllowLate())), seckill.ErrOrderState)
			s.WantQuotas("shoe", used{"42": 0})
		})
	}
}

func TestALatePaymentIsToldToRetryUntilTheLineCanBeServed(t *testing.T) {
	for _, c := range []struct {
		name  string
		stock int64
		retry error
		final error
	}{
		{"paused, and one unit", 1, seckill.ErrPaused, seckill.ErrOutOfStock},
		{"paused, and enough for both", 2, seckill.ErrPaused, nil},
		{"before the draw, and one unit", 1, seckill.ErrSaleBusy, seckill.ErrOutOfStock},
		{"before the draw, and enough for both", 2, seckill.ErrSaleBusy, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := world.New(t)
			s := w.Start()
			s.MustCreate(seckill.Sale{ID: "gig", Stock: c.stock, PayWithin: time.Minute, StartsAt: w.Redis.Freeze().Add(time.Hour), Line: true})
			late := s.MustBuy("gig", "late", seckill.OutOfTurn())
			s.MustJoin("gig", "ann")
			expireHolds(w, s)
			if errors.Is(c.retry, seckill.ErrPaused) {
				s.MustUpdate("gig", seckill.SetPaused(true), seckill.SetStartsAt(time.Time{}))
			}

			expect.Err(t, world.ErrOf(makeCall(s, late.ID, "Confirm late p")), c.retry)
			expect.Equal(t, "the order", s.Must(s.Order(ctx, late.ID)).State, seckill.Expired)

			s.MustUpdate("gig", seckill.SetPaused(false), seckill.SetStartsAt(time.Time{}))
			expect.Err(t, world.ErrOf(makeCall(s, late.ID, "Confirm late p")), c.final)
			s.ServedOrder("gig", "ann")
		})
	}
}

func TestOneOfManyPaymentsAtOnceIsAccepted(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "gig", Stock: 9, PayWithin: time.Hour})
	id, plain := s.MustBuy("gig", "ann").ID, s.MustBuy("gig", "bob").ID
	orders, outcomes := world.Crowd(60, func(i int) (seckill.Order, error) {
		if i%3 == 0 {
			return s.Confirm(ctx, plain)
		}
		return s.Confirm(ctx, id, seckill.PaidWith(fmt.Sprint("payment ", i/3)))
	})
	world.WantOutcomes(t, outcomes, world.Tally{"ok": 22, "already_paid": 38})
	s.WantOrders(orders...)
	expect.Equal(t, "the payment of an order that shared the batch", s.Must(s.Order(ctx, plain)).PaymentID, "")
}

func TestAPaymentsIDIsTextOfItsOwn(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "gig", Stock: 9, PayWithin: time.Hour})
	for i, payment := range []string{" ", "-", "a b ", "\"\\\n\t\x01%d", "茶 😀 \u2028", strings.Repeat("x", 255)} {
		id := s.MustBuy("gig", world.User(i)).ID
		for _, bad := range append(world.BadTexts(255), "") {
			expect.Err(t, world.ErrOf(s.Confirm(ctx, id, seckill.PaidWith(bad))), seckill.ErrInvalid)
		}
		for range 2 {
			expect.Equal(t, "the payment", s.Must(s.Confirm(ctx, id, seckill.PaidWith(payment))).PaymentID, payment)
		}
		expect.Err(t, world.ErrOf(s.Refund(ctx, id, seckill.PaidWith("x"))), seckill.ErrAlreadyPaid)
	}
	s.MustDrain()
	s.WantOrders(w.Sink.Orders()...)
}

func TestVerdictsOutliveALossOfRedis(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	refused := orderThatIs(w, s, "resold", "expired, resold")
	reversed, paid := orderThatIs(w, s, "reversed", "pending"), orderThatIs(w, s, "paid", "pending")
	goBack := w.Redis.Save()
	expect.Err(t, world.ErrOf(makeCall(s, refused, "Confirm late p")), seckill.ErrOutOfStock)
	s.MustUpdate("resold", seckill.AddStock(1))
	s.Must(makeCall(s, reversed, "Refund p"))
	s.Must(makeCall(s, paid, "Confirm p"))

	goBack()

	for id, want := range map[seckill.OrderID]error{refused: seckill.ErrOrderState, reversed: seckill.ErrOrderState, paid: seckill.ErrAlreadyPaid} {
		var err error
		expect.Eventually(t, "the sale resumes", func() bool {
			_, err = makeCall(s, id, "Confirm late q")
			return !errors.Is(err, seckill.ErrSaleBusy)
		})
		expect.Err(t, err, want)
	}
}

// payment is what a provider and a host know of one.
type payment struct {
	id       string
	order    seckill.OrderID
	reversed bool   // by the provider, which has given the money back
	verdict  string // the host's: "keep" or "return"
}

// paid is the host's webhook. It reports whether the provider may stop sending it.
func (p *payment) paid(s *world.Instance) bool {
	verdict := "return"
	switch _, err := s.Confirm(ctx, p.order, seckill.AllowLate(), seckill.PaidWith(p.id)); seckill.ErrorCode(err) {
	case "ok":
		verdict = "keep"
	case "out_of_stock", "duplicate_order", "limit_exceeded", "quota_exceeded", "order_state", "already_paid":
	default:
		expect.Err(s.T, err, seckill.ErrPaused)
		return false
	}
	p.verdict = cmp.Or(p.verdict, verdict)
	expect.Equal(s.T, "the verdict on "+p.id, verdict, p.verdict)
	return true
}

func (p *payment) reverse(s *world.Instance) bool {
	p.reversed = true
	if _, err := s.Refund(ctx, p.order, seckill.PaidWith(p.id)); !errors.Is(err, seckill.ErrAlreadyPaid) {
		expect.Err(s.T, err, nil)
	}
	return true
}

// wantUnitsOnlyForMoney checks that an order is Confirmed if the host keeps a payment for it, and only then, and
// that it keeps no second one.
func wantUnitsOnlyForMoney(s *world.Instance, payments []*payment) {
	s.T.Helper()
	kept := map[seckill.OrderID][]string{}
	for _, p := range payments {
		if p.verdict == "keep" && !p.reversed {
			kept[p.order] = append(kept[p.order], p.id)
		}
	}
	for _, p := range payments {
		var want []string
		if order := s.Must(s.Order(ctx, p.order)); order.State == seckill.Confirmed {
			want = []string{order.PaymentID}
		}
		expect.Equal(s.T, "the payments kept for the order of "+p.id, fmt.Sprint(kept[p.order]), fmt.Sprint(want))
	}
}

// everyOrderOf returns the distinct permutations of some letters.
func everyOrderOf(letters string) (all []string) {
	if len(letters) == 1 {
		return []string{letters}
	}
	for i := range letters {
		for _, rest := range everyOrderOf(letters[:i] + letters[i+1:]) {
			all = append(all, letters[i:i+1]+rest)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

func TestWebhooksInEveryOrderGetOneVerdict(t *testing.T) {
	// p and q are two payments for one order, and r is p's reversal. e is the deadline, and b a rival who buys.
	for _, events := range []string{"pqre", "pqeb", "preb"} {
		t.Run(events, func(t *testing.T) {
			w := world.New(t)
			w.Redis.Freeze()
			s := w.Start(seckill.WithRefusalTTL(0))
			for _, saleID := range everyOrderOf(events) {
				id := orderThatIs(w, s, saleID, "pending")
				p, q := &payment{id: "p in " + saleID, order: id}, &payment{id: "q in " + saleID, order: id}
				// A unit comes free, and then each event comes again.
				for _, event := range saleID + "+" + saleID {
					switch event {
					case 'p':
						p.paid(s)
					case 'q':
						q.paid(s)
					case 'r':
						p.reverse(s)
					case 'e':
						expireHolds(w, s)
					case 'b':
						if _, err := s.Buy(ctx, saleID, "bob"); !errors.Is(err, seckill.ErrOutOfStock) && !errors.Is(err, seckill.ErrDuplicateOrder) {
							expect.Err(t, err, nil)
						}
					case '+':
						wantUnitsOnlyForMoney(s, []*payment{p, q})
						s.MustUpdate(saleID, seckill.AddStock(1))
					}
				}
				wantUnitsOnlyForMoney(s, []*payment{p, q})
			}
		})
	}
}

func TestRandomWebhooksLeaveNoBuyerWithBothTheUnitAndTheMoney(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := world.New(t)
			w.Redis.Freeze()
			s := w.Start(seckill.WithRefusalTTL(0))
			s.MustCreate(seckill.Sale{ID: "shoe", Stock: 4, PayWithin: time.Minute, Line: true, Quotas: sizes(2, 3)})
			d := &drop{World: w, s: s, random: rand.New(rand.NewPCG(seed, 0))}
			for range 300 {
				d.step()
			}
			s.MustUpdate("shoe", seckill.SetPaused(false))
			for len(d.webhooks) > 0 {
				d.deliver()
			}

			// However many units are free now, no verdict changes.
			s.MustUpdate("shoe", seckill.AddStock(100), seckill.AddQuota("42", 100), seckill.AddQuota("43", 100))
			verdicts := world.Tally{}
			for _, p := range d.payments {
				p.paid(s)
				verdicts[p.verdict]++
			}
			expect.Equal(t, fmt.Sprint("both verdicts are tried in ", verdicts), min(verdicts["keep"], verdicts["return"]) >= 3, true)
			wantUnitsOnlyForMoney(s, d.payments)
			s.MustServe("shoe")
			s.MustDrain()
			s.WantCleanAudit("shoe", w.Sink.Orders()...)
		})
	}
}

// drop is a sale with buyers, a line, and a provider whose webhooks come late, often and in any order.
type drop struct {
	*world.World
	s        *world.Instance
	random   *rand.Rand
	payments []*payment
	webhooks []func(*world.Instance) bool
}

func (d *drop) step() {
	s := d.s
	user, wish := world.User(d.random.IntN(8)), size([]string{"42", "43"}[d.random.IntN(2)])
	switch roll := d.random.IntN(100); {
	case roll < 25:
		if order, err := s.Buy(ctx, "shoe", user, wish); err == nil {
			d.pay(order.ID)
		}
	case roll < 33:
		if place, err := s.Join(ctx, "shoe", user, wish); err == nil && place.OrderID != 0 {
			d.pay(place.OrderID)
		}
	case roll < 48:
		s.MustDrain()
		expireHolds(d.World, s)
	case roll < 51:
		s.MustUpdate("shoe", seckill.SetPaused(d.random.IntN(4) == 0))
	case roll < 61 && len(d.payments) > 0:
		d.webhooks = append(d.webhooks, d.payments[d.random.IntN(len(d.payments))].reverse)
	case len(d.webhooks) > 0:
		d.deliver()
	}
	s.MustServe("shoe") // or the heartbeat's timing would decide the run
}

// pay has a buyer pay once or twice. The provider sends each payment twice, and reverses some.
func (d *drop) pay(order seckill.OrderID) {
	for range 1 + d.random.IntN(2) {
		p := &payment{id: fmt.Sprint("payment ", len(d.payments)), order: order}
		d.payments, d.webhooks = append(d.payments, p), append(d.webhooks, p.paid, p.paid)
		if d.random.IntN(4) == 0 {
			d.webhooks = append(d.webhooks, p.reverse, p.reverse)
		}
	}
}

func (d *drop) deliver() {
	if i := d.random.IntN(len(d.webhooks)); d.webhooks[i](d.s) {
		d.webhooks = slices.Delete(d.webhooks, i, i+1)
	}
}
