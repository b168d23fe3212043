package seckill_test

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/world"
)

var idEpoch = time.Date(2022, 1, 1, 0, 0, 0, 0, time.UTC)

func TestIDsUpperBitsAreSecondsSince2022(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})

	for i, year := range []int{2040, 2060, 2089} {
		now := time.Date(year, 6, 18, 20, 0, 0, 999_999_000, time.UTC)
		w.Redis.Set(now)

		order := s.MustBuy("tea", world.User(i))

		expect.Equal(t, "seconds", int64(order.ID>>32), now.Unix()-idEpoch.Unix())
		s.WantOrders(order)
	}
}

// A double cannot tell such IDs apart, and Lua and browsers have only doubles.
func TestNeighbouringIDsAreExact(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 200, PayWithin: time.Hour})
	orders := slices.SortedFunc(slices.Values(s.MustBuyMany("tea", "fan", 200)), world.ByID)
	alike := 0

	for i := 1; i < len(orders); i += 2 {
		if float64(orders[i].ID) == float64(orders[i-1].ID) {
			alike++
			orders[i] = s.Must(s.Cancel(ctx, orders[i].ID, seckill.OwnedBy(orders[i].UserID)))
		}
	}

	expect.Equal(t, "some IDs are alike as doubles", alike > 0, true)
	s.WantOrders(orders...)
	s.MustDrain()
	w.WantSaved(orders...)
}

func TestIDsKeepRisingWhenTheClockStepsBack(t *testing.T) {
	w := world.New(t)
	w.Redis.Freeze()
	instances := []*world.Instance{w.Start(), w.Start()}
	instances[0].MustCreate(seckill.Sale{ID: "tea", Stock: 1000})
	var all []seckill.Order

	for round, step := range []time.Duration{0, 0, -time.Microsecond, -time.Second, time.Second, -24 * time.Hour, 24 * time.Hour} {
		w.Redis.Advance(step)
		orders := instances[round%2].MustBuyMany("tea", "round"+strconv.Itoa(round), 40)
		if round > 0 && slices.MinFunc(orders, world.ByID).ID <= slices.MaxFunc(all, world.ByID).ID {
			t.Fatalf("the IDs fell back after a step of %v", step)
		}
		all = append(all, orders...)
	}

	instances[0].MustDrain()
	w.WantSaved(all...)
}

func TestDeletedSalesIDsAreNotUsedAgain(t *testing.T) {
	w := world.New(t)
	w.Redis.Freeze()
	s := w.Start()
	sale := seckill.Sale{ID: "tea", Stock: 1}
	s.MustCreate(sale)
	partition := w.Redis.Partition("tea")
	first := s.MustBuy("tea", "ann")
	s.MustDrain()
	expect.Err(t, s.DeleteSale(ctx, "tea"), nil)

	second := s.MustBuy(w.CreateNeighbour(s, partition, sale), "ann")

	expect.Equal(t, "the later ID is higher", second.ID > first.ID, true)
}

// Only a loss that nothing recovers, together with a step back, can give an ID out twice.
func TestSinksWordOnAReusedIDIsKept(t *testing.T) {
	w := world.New(t)
	w.Redis.Freeze()
	s := w.Start()
	sale := seckill.Sale{ID: "tea", Stock: 1}
	s.MustCreate(sale)
	first := s.MustBuy("tea", "ann")
	s.MustDrain()
	s.MustClose()
	w.Redis.Wipe()
	s = w.Start()
	s.MustCreate(sale)

	second := s.MustBuy("tea", "bob")

	expect.Equal(t, "the ID", second.ID, first.ID)
	parked := s.DrainToParked()[0]
	expect.Equal(t, "the parked order", parked.Order, second)
	expect.Contains(t, parked.Reason, "belongs to another order")
	w.WantSaved(first)
}

func TestOrderInJSON(t *testing.T) {
	at := time.Date(2026, 11, 11, 0, 0, 0, 5e6, time.UTC)
	order := seckill.Order{
		ID: 1<<59 + 1, SaleID: "tea", UserID: "ann", Quantity: 2, State: seckill.Pending,
		CreatedAt: at, UpdatedAt: at, ExpiresAt: at, IdempotencyKey: "k", Metadata: "m", SaleStock: 9,
	}
	const text = `{"id":"576460752303423489","sale_id":"tea","user_id":"ann","quantity":2,"state":"pending",` +
		`"created_at":"2026-11-11T00:00:00.005Z","updated_at":"2026-11-11T00:00:00.005Z","expires_at":"2026-11-11T00:00:00.005Z",` +
		`"idempotency_key":"k","metadata":"m","sale_stock":9}`

	encoded, err := json.Marshal(order)
	expect.Err(t, err, nil)
	expect.Equal(t, "JSON", string(encoded), text)

	var decoded seckill.Order
	expect.Err(t, json.Unmarshal(encoded, &decoded), nil)
	expect.Equal(t, "the order read back", decoded, order)
}

func TestIDIsReadFromAJSONStringOrNumber(t *testing.T) {
	for _, text := range []string{`"576460752303423489"`, `576460752303423489`} {
		var id seckill.OrderID
		expect.Err(t, json.Unmarshal([]byte(text), &id), nil)
		expect.Equal(t, "ID", id, 1<<59+1)
	}
	for _, text := range []string{`5.764607523034235e17`, `1.5`, `-1`, `""`, `"x"`, `true`, `[1]`} {
		expect.Err(t, json.Unmarshal([]byte(text), new(seckill.OrderID)), seckill.ErrInvalid)
	}
}

var notOrderIDs = []string{"", "0", "007", "+1", "-1", " 1", "1 ", "1.0", "1e3", "0x10", "1_000", "１２", "9223372036854775808", "12\x00", "abc"}

func TestParseOrderIDRefusesOtherText(t *testing.T) {
	for _, text := range notOrderIDs {
		expect.Err(t, world.ErrOf(seckill.ParseOrderID(text)), seckill.ErrInvalid)
	}
}

func FuzzParseOrderID(f *testing.F) {
	for _, text := range append(notOrderIDs, "1", "576460752303423489", "9223372036854775807") {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		id, err := seckill.ParseOrderID(text)
		var unmarshalled seckill.OrderID
		// It also takes "0", so that a zero Order survives JSON.
		expect.Equal(t, "UnmarshalText takes it", unmarshalled.UnmarshalText([]byte(text)) == nil, err == nil || text == "0")
		if err != nil {
			expect.Err(t, err, seckill.ErrInvalid)
			return
		}

		number, err := strconv.ParseInt(text, 10, 64)
		expect.Err(t, err, nil)
		expect.Equal(t, "ID", int64(id), number)
		expect.Equal(t, "UnmarshalText", unmarshalled, id)
		expect.Equal(t, "String", id.String(), text)
		marshalled, err := id.MarshalText()
		expect.Err(t, err, nil)
		expect.Equal(t, "MarshalText", string(marshalled), id.String())
	})
}

func TestPurchaseIsRefusedOnceIDsHaveRunOut(t *testing.T) {
	w := world.New(t)
	s := w.StartSeller(seckill.WithRefusalTTL(0))
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 5})
	first := s.MustBuy("tea", "ann")

	w.Redis.Set(time.Date(2091, 1, 1, 0, 0, 0, 0, time.UTC))
	err := world.ErrOf(s.Buy(ctx, "tea", "bob"))
	world.WantDefiniteFailure(t, err)
	expect.Contains(t, err.Error(), "IDs have run out")

	w.Redis.Set(first.CreatedAt.Add(time.Minute))
	second, third := s.MustBuy("tea", "bob"), s.MustBuy("tea", "cy")
	expect.Equal(t, "IDs rise", first.ID < second.ID && second.ID < third.ID, true)
}

func TestRestoredOrderFromTheFarFutureDoesNotUseUpTheIDs(t *testing.T) {
	s := world.New(t).StartSeller()
	sale := seckill.Sale{ID: "tea", Stock: 5}
	s.MustCreate(sale)
	last := s.MustBuy("tea", "ann")
	last.ID |= math.MaxInt64 &^ (1<<12 - 1) // the highest tick
	last.UserID, last.CreatedAt = "bob", time.Date(2089, 1, 1, 0, 0, 0, 0, time.UTC)
	last.UpdatedAt = last.CreatedAt

	s.MustRestore(sale, last)

	s.WantOrders(last)
	s.MustUpdate("tea", seckill.SetPaused(false))
	expect.Equal(t, "the next ID is of today", s.MustBuy("tea", "cy").ID>>32 < last.ID>>33, true)
}
