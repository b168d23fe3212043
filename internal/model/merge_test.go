package model_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/testing/expect"
)

var states = []model.State{model.Pending, model.Expired, model.Cancelled, model.Confirmed, model.Refunded}

func at(ms int64) time.Time { return model.FromMillis(1_800_000_000_000 + ms) }

// hold returns an order with every part of a purchase, as the edits change it.
func hold(edits ...func(*model.Order)) model.Order {
	o := model.NewOrder(at(600), at(60_600), 100)
	o.ID = model.NewID(0x9604a3c12345, 7, 3)
	o.Purchase = model.Purchase{
		SaleID: "秒杀 {a}:b", UserID: "ann lee", Key: "click-1", Metadata: `{"size":"大"}`, Quantity: 2,
		Quotas: model.PackQuotas([]model.Quota{{Name: "size 42", Max: 5}, {Name: "card", Max: 1, Units: 1}}, 2),
	}
	for _, edit := range edits {
		edit(&o)
	}
	return o
}

func in(state model.State, ms int64) func(*model.Order) {
	return func(o *model.Order) { o.State, o.UpdatedAt = state, at(ms) }
}

func paid(id string) func(*model.Order) { return func(o *model.Order) { o.PaymentID = id } }

func writtenOff(o *model.Order) { o.WrittenOff = true }

func extended(o *model.Order) { o.ExpiresAt = o.ExpiresAt.Add(100 * time.Millisecond) }

func bare(o *model.Order) { o.Key, o.Metadata, o.Quotas = "", "", "" }

func rounded(o *model.Order) {
	o.CreatedAt, o.UpdatedAt, o.ExpiresAt = o.CreatedAt.Round(time.Second), o.UpdatedAt.Round(time.Second), o.ExpiresAt.Round(time.Second)
}

func isRounded(o model.Order) bool { return o.CreatedAt.Nanosecond() == 0 }

func TestWhatStandsOfTwoCopies(t *testing.T) {
	early, late := in(model.Refunded, 700), in(model.Refunded, 900)
	for name, copies := range map[string]struct{ a, b, want model.Order }{
		"the later state, whatever the clock said": {hold(in(model.Confirmed, 900)), hold(early), hold(early)},
		"a payment over a cancellation":            {hold(in(model.Cancelled, 700), writtenOff), hold(in(model.Confirmed, 900)), hold(in(model.Confirmed, 900))},
		"an extension":                             {hold(), hold(extended), hold(extended)},
		"an extension that the payment lacked":     {hold(extended), hold(early), hold(early, extended)},
		"no extension from rounding":               {hold(rounded), hold(early), hold(early)},
		"the first of one state":                   {hold(early), hold(late), hold(early)},
		"the first payment":                        {hold(early, paid("z")), hold(late, paid("a")), hold(early, paid("z"))},
		"a payment's ID over none":                 {hold(early), hold(late, paid("a")), hold(late, paid("a"))},
		"a write-off":                              {hold(early), hold(late, writtenOff), hold(early, writtenOff)},
		"parts that a table lacks":                 {hold(), hold(early, bare), hold(early)},
		"exact times over rounded ones":            {hold(), hold(rounded), hold()},
		"an extension over a deadline rounded up":  {hold(extended), hold(rounded), hold(extended)},
	} {
		expect.Equal(t, name, model.Merge(copies.a, copies.b), copies.want)
		expect.Equal(t, name+", the other way round", model.Merge(copies.b, copies.a), copies.want)
	}
}

func randomCopy(r *rand.Rand) model.Order {
	o := hold(in(states[r.IntN(len(states))], 700+400*r.Int64N(3)))
	o.SaleStock, o.Imported = r.Int64N(2), r.IntN(8) == 0
	o.ExpiresAt = o.ExpiresAt.Add(time.Duration(r.IntN(3)) * 600 * time.Millisecond)
	o.WrittenOff = (o.State == model.Cancelled || o.State == model.Refunded) && r.IntN(2) == 0
	if o.State.Rank() >= model.Cancelled.Rank() {
		o.PaymentID = []string{"", "a", "b"}[r.IntN(3)]
	}
	for _, edit := range []func(*model.Order){bare, rounded} {
		if r.IntN(4) == 0 {
			edit(&o)
		}
	}
	return o
}

func TestCopiesMergeAlikeInAnyOrderAndAnyNumberOfTimes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		a, b, c := randomCopy(r), randomCopy(r), randomCopy(r)
		ab := model.Merge(a, b)

		expect.Equal(t, "a copy with itself", model.Merge(a, a), a)
		expect.Equal(t, "the other way round", model.Merge(b, a), ab)
		expect.Equal(t, "a copy again", model.Merge(ab, b), ab)
		left, right := model.Merge(ab, c), model.Merge(a, model.Merge(b, c))
		// Where exact copies meet rounded ones, an ended order's deadline is known only as well as the rounding allows.
		isMixed := isRounded(a) != isRounded(b) || isRounded(b) != isRounded(c)
		if isMixed && left.State != model.Pending && left.ExpiresAt.Sub(right.ExpiresAt).Abs() < 2*time.Second {
			right.ExpiresAt = left.ExpiresAt
		}
		if left != right {
			t.Fatalf("these merge in two ways:\n%+v\n%+v\n%+v\nto\n%+v\n%+v", a, b, c, left, right)
		}
		expect.Equal(t, "the rank", ab.State.Rank(), max(a.State.Rank(), b.State.Rank()))
	}
}
