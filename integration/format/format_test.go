package format_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/database"
	"github.com/seckill/seckill/integration/internal/redisd"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/sqlsink"
)

func TestSampleOpensAndCarriesOn(t *testing.T) {
	if *write {
		writeSample(t)
	}
	for _, engine := range database.Engines {
		t.Run(string(engine), func(t *testing.T) {
			server := startServer(t, engine)
			t.Run("dump", func(t *testing.T) { checkSQLDump(t, server) })
			for _, sample := range samples {
				t.Run("format "+string(sample)+" on redis", func(t *testing.T) {
					redis := must(redisd.Start(redisd.Config{}))
					t.Cleanup(redis.Close)
					openSample(t, sample, redis.Addr, engine, server)
				})
				if engine == database.SQLite {
					t.Run("format "+string(sample)+" on miniredis", func(t *testing.T) { openSample(t, sample, miniredis.RunT(t).Addr(), engine, server) })
				}
			}
		})
	}
}

func openSample(t *testing.T, sample sample, redisAddr string, engine database.Engine, server *database.Server) {
	var want contents
	check(json.Unmarshal([]byte(sample.read(contentsFile)), &want))
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	client := connect(t, redisAddr)
	loadRedis(ctx, client, sample.read(redisFile))
	db, dialect := newDatabase(t, server)
	loadSQL(ctx, db, sample.read(sqlFile(engine)))
	sink := must(sqlsink.New(db, dialect))
	check(sink.Migrate(ctx))
	equal(t, "saved orders", ordersOf(ctx, want.Sales, sink.Orders), want.Saved)

	if sample == "2" {
		addWishes(want)
	}
	if sample >= "3" {
		checkSavedSales(ctx, t, sink, want)
	}

	s := start(t, client)
	checkContents(ctx, t, s, want)
	carryOnSelling(ctx, t, s, want)
	if sample != "1" {
		carryOnWithQuotas(ctx, t, s, want)
		carryOnWithLines(ctx, t, s, want)
	}
	if sample >= "3" {
		carryOnWithHats(ctx, t, s, want)
	}

	start(t, client, seckill.WithOrderSink(sink))
	is(t, s.Drain(ctx), seckill.ErrOrdersParked)
	must(s.RetryParked(ctx))
	check(s.Drain(ctx))
	equal(t, "saved orders at the end", ordersOf(ctx, want.Sales, sink.Orders), ordersOf(ctx, want.Sales, s.Orders))
	for _, sale := range want.Sales {
		equal(t, "audit findings", len(must(s.Audit(ctx, sale.ID, sink.Orders(ctx, sale.ID))).Differences), 0)
	}

	surplus := must(s.UserOrders(ctx, paused, "newcomer"))[0]
	surplus.ID++
	if sink.SaveOrders(ctx, []seckill.Order{surplus}) == nil {
		t.Error("the stock guard forgot the sample's orders")
	}
}

// addWishes adds what the sample's users joined with, which the release that wrote it did not list.
func addWishes(want contents) {
	for _, line := range want.Lines {
		for i := range line.Places {
			place := &line.Places[i]
			if place.Quantity = 1; place.UserID == "passed over" {
				place.Quotas, place.Metadata = seckill.NewQuotas(seckill.Quota{Name: "座位 1", Max: 1, Units: 1}), "gift"
			}
		}
	}
}

// checkSavedSales starts on an empty Redis, so that all comes from the database.
func checkSavedSales(ctx context.Context, t *testing.T, sink *sqlsink.Sink, want contents) {
	s := start(t, connect(t, miniredis.RunT(t).Addr()), seckill.WithRecovery(sink))
	for _, sale := range want.Sales {
		var status seckill.SaleStatus
		expect.Eventually(t, "the sale is back", func() bool {
			var err error
			status, err = s.Status(ctx, sale.ID)
			return err == nil
		})
		equal(t, "saved settings", status.Stock, sale.Stock)
		equal(t, "saved pause", status.Paused, sale.ID == paused || sale.ID == raffle) // whose places are lost
		equal(t, "saved seed", status.DrawHash, want.Lines[sale.ID].DrawHash)
	}
	is(t, s.CreateSale(ctx, seckill.Sale{ID: deleted, Stock: 1}), seckill.ErrSaleExists)
	check(s.Close(ctx))
}

func carryOnWithHats(ctx context.Context, t *testing.T, s *seckill.Seckiller, want contents) {
	paid := want.Orders[slices.IndexFunc(want.Orders, by("paid by card"))]
	equal(t, "repeated payment", must(s.Confirm(ctx, paid.ID, seckill.PaidWith("付款 1"))), paid)
	_, err := s.Confirm(ctx, paid.ID, seckill.PaidWith("another"))
	is(t, err, seckill.ErrAlreadyPaid)
	must(s.Buy(ctx, hats, "newcomer", brim))
	_, err = s.Buy(ctx, hats, "latecomer", brim) // the third was written off
	is(t, err, seckill.ErrQuotaExceeded)
}

func checkContents(ctx context.Context, t *testing.T, s *seckill.Seckiller, want contents) {
	// One hold has fallen due since the sample was written.
	must(s.ExpireDue(ctx))
	orders := slices.Clone(want.Orders)
	overdue := &orders[slices.IndexFunc(orders, by("overdue"))]
	overdue.State, overdue.UpdatedAt = seckill.Expired, must(s.Order(ctx, overdue.ID)).UpdatedAt

	equal(t, "orders", ordersOf(ctx, want.Sales, s.Orders), orders)
	equal(t, "parked orders", parkedOrders(ctx, s), want.Parked)
	equal(t, "queued orders", must(s.QueueStats(ctx)).Queued, want.Queued+1)
	equal(t, "sales", len(collect(s.Sales(ctx))), len(want.Sales))
	for _, sale := range want.Sales {
		units := map[seckill.State]int64{}
		for _, order := range orders {
			if order.SaleID == sale.ID {
				equal(t, "order", must(s.Order(ctx, order.ID)), order)
				units[order.State] += int64(order.Quantity)
			}
		}
		pending, confirmed := units[seckill.Pending], units[seckill.Confirmed]
		status, line := must(s.Status(ctx, sale.ID)), want.Lines[sale.ID]
		equal(t, "status", status, seckill.SaleStatus{
			Sale: sale, Paused: sale.ID == paused, Now: status.Now,
			Remaining: sale.Stock - pending - confirmed, Pending: pending, Confirmed: confirmed,
			Waiting: int64(len(line.Places)), DrawHash: line.DrawHash, DrawSeed: line.DrawSeed,
		})
	}
}

func carryOnSelling(ctx context.Context, t *testing.T, s *seckill.Seckiller, want contents) {
	orderOf := func(userID string) seckill.Order { return want.Orders[slices.IndexFunc(want.Orders, by(userID))] }
	refused := func(saleID, userID string, opts ...seckill.BuyOption) error {
		_, err := s.Buy(ctx, saleID, userID, opts...)
		return err
	}
	equal(t, "repeated purchase", must(s.Buy(ctx, tea, keyedUser, keyed...)), orderOf(keyedUser))
	is(t, refused(tea, keyedUser, seckill.Quantity(2)), seckill.ErrLimitExceeded)
	is(t, s.CreateSale(ctx, seckill.Sale{ID: deleted, Stock: 1}), seckill.ErrSaleExists)

	must(s.Confirm(ctx, must(s.Buy(ctx, tea, "newcomer")).ID))
	must(s.Confirm(ctx, orderOf("pending").ID))
	must(s.Cancel(ctx, orderOf("queued").ID))
	must(s.Refund(ctx, orderOf("payment queued").ID))
	must(s.Confirm(ctx, orderOf("expired").ID, seckill.AllowLate()))
	for _, userID := range []string{"crowd0", "crowd3", "crowd5"} {
		must(s.Confirm(ctx, orderOf(userID).ID, seckill.OwnedBy(userID)))
	}

	is(t, refused(paused, "newcomer"), seckill.ErrPaused)
	must(s.UpdateSale(ctx, paused, seckill.SetPaused(false)))
	is(t, refused(paused, "confirmed"), seckill.ErrDuplicateOrder)
	must(s.Buy(ctx, paused, "newcomer"))
	is(t, refused(paused, "latecomer"), seckill.ErrOutOfStock)
}

func carryOnWithQuotas(ctx context.Context, t *testing.T, s *seckill.Seckiller, want contents) {
	orderOf := func(userID string) seckill.Order { return want.Orders[slices.IndexFunc(want.Orders, by(userID))] }
	used := func() map[string]int64 { return must(s.QuotaUsed(ctx, shoes, size.Name, phone.Name)) }
	equal(t, "quotas", used(), map[string]int64{size.Name: 5, phone.Name: 1})
	equal(t, "repeated purchase", must(s.Buy(ctx, shoes, "two pairs", twoPairs...)), orderOf("two pairs"))
	_, err := s.Buy(ctx, shoes, "newcomer", seckill.Within(phone))
	is(t, err, seckill.ErrQuotaExceeded)

	must(s.Confirm(ctx, orderOf("extended").ID)) // long after its first deadline
	must(s.Cancel(ctx, orderOf("extension parked").ID))
	must(s.Refund(ctx, orderOf("two pairs").ID))
	must(s.Confirm(ctx, orderOf("size given back").ID, seckill.AllowLate()))
	equal(t, "quotas at the end", used(), map[string]int64{size.Name: 3, phone.Name: 0})
}

func carryOnWithLines(ctx context.Context, t *testing.T, s *seckill.Seckiller, want contents) {
	for id, line := range want.Lines {
		equal(t, "line", collect(s.Line(ctx, id)), line.Places)
	}
	must(s.Refund(ctx, must(s.Place(ctx, gig, "served")).OrderID))
	must(s.ServeLine(ctx, gig))
	equal(t, "a stored wish", must(s.Order(ctx, must(s.Place(ctx, gig, "passed over")).OrderID)).Metadata, "gift")
	equal(t, "a latecomer's position", must(s.Join(ctx, gig, "newcomer")).Position, 2)

	seed := must(s.UpdateSale(ctx, raffle, seckill.SetWindow(time.Time{}, time.Time{}))).DrawSeed
	must(s.ServeLine(ctx, raffle))
	lot := func(p seckill.Place) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(seed+":"+p.UserID))) }
	first := slices.MinFunc(want.Lines[raffle].Places, func(a, b seckill.Place) int { return strings.Compare(lot(a), lot(b)) })
	equal(t, "the first in the draw is served", must(s.Place(ctx, raffle, first.UserID)).OrderID != 0, true)
}

func by(userID string) func(seckill.Order) bool {
	return func(o seckill.Order) bool { return o.UserID == userID }
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}
