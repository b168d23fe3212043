package seckill_test

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/testenv"
	"github.com/seckill/seckill/internal/testing/world"
)

type used = map[string]int64

func quota(name string, most int64) seckill.BuyOption {
	return seckill.Within(seckill.Quota{Name: name, Max: most})
}

func wantFull(t *testing.T, err error, name string, left int64) {
	t.Helper()
	expect.Err(t, err, seckill.ErrQuotaExceeded)
	expect.Equal(t, "code", seckill.ErrorCode(err), "quota_exceeded")
	var full *seckill.QuotaError
	if !errors.As(err, &full) {
		t.Fatalf("%v is no QuotaError", err)
	}
	expect.Equal(t, "the full quota", *full, seckill.QuotaError{Name: name, Left: left})
}

func TestQuotasAreTakenAllOrNoneAndLast(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "gig", Stock: 7, PerUserLimit: 4})
	floor := func(units int) seckill.Quota { return seckill.Quota{Name: "floor", Max: 3, Units: units} }
	balcony := seckill.Quota{Name: "balcony", Max: 10, Units: 1}

	ann := s.MustBuy("gig", "ann", seckill.Within(floor(2), balcony), quota("venue", 9), seckill.Quantity(3), seckill.Metadata("row A"))
	expect.Equal(t, "quotas", fmt.Sprint(slices.Collect(ann.Quotas.All())), "[{balcony 10 1} {floor 3 2} {venue 9 3}]")
	s.WantOrders(ann)
	s.MustDrain()
	w.WantSaved(ann)

	wantFull(t, world.ErrOf(s.Buy(ctx, "gig", "bob", quota("venue", 2))), "venue", 0) // which lowers its limit
	w.WantUnchanged(func() {
		wantFull(t, world.ErrOf(s.Buy(ctx, "gig", "bob", seckill.Quantity(3), seckill.Within(floor(2), balcony))), "floor", 1)
		wantFull(t, world.ErrOf(s.Buy(ctx, "gig", "bob", quota("closed", 0))), "closed", 0)
		s.WantRefusal(seckill.ErrOutOfStock, "gig", "bob", seckill.Quantity(5), quota("closed", 0))
		s.WantRefusal(seckill.ErrLimitExceeded, "gig", "ann", seckill.Quantity(2), quota("closed", 0))
	})
	s.WantQuotas("gig", used{"balcony": 1, "floor": 2, "venue": 3, "closed": 0})

	s.MustBuy("gig", "bob", seckill.Quantity(2), quota("floor", 4)) // a higher Max restocks it
	s.MustBuy("gig", "cy")
	s.WantQuotas("gig", used{"floor": 4})
	s.WantUnits("gig", world.Units{Remaining: 1, Confirmed: 6})
}

func TestCrowdNeverOverdrawsAQuota(t *testing.T) {
	w := world.New(t)
	instances := []*world.Instance{w.Start(), w.Start()}
	s := instances[0]
	s.MustCreate(seckill.Sale{ID: "shoes", Stock: 1000})

	orders, outcomes := world.Crowd(400, func(i int) (seckill.Order, error) {
		if i%4 == 3 { // in the same batches as the others
			return instances[i%3%2].Buy(ctx, "shoes", world.User(i))
		}
		return instances[i%3%2].Buy(ctx, "shoes", world.User(i), quota(fmt.Sprint("size:", i%4), 20), quota(fmt.Sprint("phone:", i%200), 1))
	})
	world.WantOutcomes(t, outcomes, world.Tally{"ok": 160, "quota_exceeded": 240})
	s.WantQuotas("shoes", used{"size:0": 20, "size:1": 20, "size:2": 20, "size:3": 0})
	s.MustDrain()
	w.WantSaved(orders...)
	s.WantCleanAudit("shoes", orders...)
}

func TestFullBatchesOfTheLongestQuotas(t *testing.T) {
	w := world.New(t)
	w.Redis.Freeze()
	s := w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 300, PayWithin: time.Minute})
	names := func(user int) (names []string) {
		for i := range 16 {
			names = append(names, fmt.Sprintf("%0125d:%02d", user, i))
		}
		return names
	}
	wantEach := func(units int64) {
		_, outcomes := world.Crowd(300, func(i int) (seckill.Order, error) {
			counts, err := s.QuotaUsed(ctx, "tea", names(i)...)
			if err == nil && !slices.Equal(slices.Collect(maps.Values(counts)), slices.Repeat([]int64{units}, 16)) {
				t.Errorf("user %d has %v", i, counts)
			}
			return seckill.Order{}, err
		})
		world.WantOutcomes(t, outcomes, world.Tally{"ok": 300})
	}
	_, outcomes := world.Crowd(300, func(i int) (seckill.Order, error) {
		var opts []seckill.BuyOption
		for _, name := range names(i) {
			opts = append(opts, quota(name, 1))
		}
		return s.Buy(ctx, "tea", world.User(i), opts...)
	})
	world.WantOutcomes(t, outcomes, world.Tally{"ok": 300})
	wantEach(1)
	w.Redis.Advance(time.Minute)
	s.MustExpireDue()
	wantEach(0)
}

func TestQuotasComeBackExactlyOnce(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10, PayWithin: time.Hour})
	orders := w.OrderInEachState(s, "tea", seckill.Within(seckill.Quota{Name: "green", Max: 9, Units: 3}))
	s.WantQuotas("tea", used{"green": 6})

	s.Must(s.Cancel(ctx, orders[seckill.Cancelled].ID))
	s.Must(s.Refund(ctx, orders[seckill.Refunded].ID))
	s.WantQuotas("tea", used{"green": 6})

	// A late payment takes its quotas again.
	late := orders[seckill.Expired]
	for range 2 {
		s.Must(s.Confirm(ctx, late.ID, seckill.AllowLate()))
		s.WantQuotas("tea", used{"green": 9})
	}
	s.MustDrain()
	s.WantCleanAudit("tea", w.Sink.Orders()...)
}

func TestLatePaymentMustFitItsQuotas(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10, PayWithin: time.Hour})
	late := w.OrderInEachState(s, "tea", seckill.Within(seckill.Quota{Name: "green", Max: 9, Units: 3}))[seckill.Expired]
	s.MustBuy("tea", "rival", quota("green", 9))

	got, err := s.Confirm(ctx, late.ID, seckill.AllowLate())

	wantFull(t, err, "green", 2)
	late.State = seckill.Cancelled
	expect.Equal(t, "the refused order", got, late)
	s.WantUnits("tea", world.Units{Remaining: 7, Pending: 2, Confirmed: 1})
	s.WantQuotas("tea", used{"green": 7})
}

func TestChangesOfOrdersWithAndWithoutQuotasShareBatches(t *testing.T) {
	w := world.New(t)
	s := w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 100, PayWithin: time.Hour})
	orders, _ := world.Crowd(100, func(i int) (seckill.Order, error) {
		if i%2 == 0 {
			return s.Buy(ctx, "tea", world.User(i))
		}
		return s.Buy(ctx, "tea", world.User(i), quota("green", 50))
	})
	s.WantQuotas("tea", used{"green": 50})
	_, outcomes := world.Crowd(200, func(i int) (seckill.Order, error) { return s.Cancel(ctx, orders[i/2].ID) })
	world.WantOutcomes(t, outcomes, world.Tally{"ok": 200})
	s.WantQuotas("tea", used{"green": 0})
}

func TestRepeatedKeyMustTakeTheSameQuotas(t *testing.T) {
	w := world.New(t)
	s := w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10, PerUserLimit: 5})
	key := seckill.IdempotencyKey("click")
	first := s.MustBuy("tea", "ann", key, quota("a", 1), quota("b", 1))
	s.MustBuy("tea", "bob", key)

	w.WantUnchanged(func() {
		expect.Equal(t, "a repeat with another Max", s.MustBuy("tea", "ann", key, quota("b", 7), quota("a", 0)), first)
		s.WantRefusal(seckill.ErrKeyConflict, "tea", "ann", key)
		s.WantRefusal(seckill.ErrKeyConflict, "tea", "ann", key, quota("a", 1), quota("c", 1))
		s.WantRefusal(seckill.ErrKeyConflict, "tea", "ann", key, quota("a", 1), seckill.Within(seckill.Quota{Name: "b", Max: 9, Units: 2}))
		s.WantRefusal(seckill.ErrKeyConflict, "tea", "bob", key, quota("a", 9))
	})
}

func TestQuotaNamesAreTextOfTheirOwn(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 100})
	other := w.CreateNeighbour(s, w.Redis.Partition("tea"), seckill.Sale{Stock: 100})
	var orders []seckill.Order
	for _, name := range []string{"ann", "epoch", "pending", "#ann", " 1 2 ", "%d(.-)", `"\`, "\n\x01", "码 🍵", "ý", strings.Repeat("x", 128)} {
		orders = append(orders, s.MustBuy("tea", name, quota(name, 1)))
		s.MustBuy(other, name, quota(name, 1))
		wantFull(t, world.ErrOf(s.Buy(ctx, "tea", "rival", quota(name, 1))), name, 0)
		s.Must(s.Refund(ctx, s.MustBuy(other, "rival", quota(name, 2)).ID))
		s.WantQuotas(other, used{name: 1})
	}
	world.WantSameOrders(t, expect.Collect(t, s.Orders(ctx, "tea")), orders)
	s.WantCleanAudit("tea", orders...)
}

func TestBadQuotasAreInvalid(t *testing.T) {
	w := world.New(t)
	s := w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})
	invalid := func(field string, opts ...seckill.BuyOption) {
		t.Helper()
		world.WantInvalid(t, world.ErrOf(s.Buy(ctx, "tea", "ann", opts...)), field)
	}
	var many []seckill.BuyOption
	for i := range 17 {
		many = append(many, quota(world.User(i), 1))
	}

	w.WantUnchanged(func() {
		for _, name := range append(world.BadTexts(128), "", "a\xfd1 1 b") {
			invalid("Quota.Name", quota(name, 1))
			world.WantInvalid(t, world.ErrOf(s.QuotaUsed(ctx, "tea", "fine", name)), "Quota.Name")
		}
		invalid("Quota.Name", quota("a", 1), quota("b", 1), quota("a", 2))
		invalid("Quota.Max", quota("a", -1))
		invalid("Quota.Max", quota("a", 1e12+1))
		invalid("Quota.Units", seckill.Within(seckill.Quota{Name: "a", Max: 1, Units: -1}))
		invalid("Quantity", seckill.Quantity(0), quota("a", 1))
		invalid("16Quotas", many...)
		world.WantInvalid(t, world.ErrOf(s.QuotaUsed(ctx, "tea", slices.Repeat([]string{"a"}, 257)...)), "257")
		world.WantInvalid(t, world.ErrOf(s.QuotaUsed(ctx, "", "a")), "saleID")
		expect.Err(t, world.ErrOf(s.QuotaUsed(ctx, "unknown", "a")), seckill.ErrSaleNotFound)
		expect.Err(t, world.ErrOf(s.QuotaUsed(ctx, "unknown")), seckill.ErrSaleNotFound)
	})
	s.MustBuy("tea", "ann", append(many[:15], quota("huge", 1e12), seckill.Within())...)
}

func TestOrderWithQuotasSurvivesJSONAndGob(t *testing.T) {
	plain := seckill.Order{ID: 1}
	order := plain
	order.Quotas = seckill.NewQuotas(seckill.Quota{Name: "b", Max: 2, Units: 1}, seckill.Quota{Name: "a", Max: 9, Units: 3})
	expect.Equal(t, "no quotas", seckill.NewQuotas(), seckill.Quotas{})
	expect.Equal(t, "as text", order.Quotas.String(), `["a" 3 of 9, "b" 1 of 2]`)

	for want, ending := range map[seckill.Order]string{
		plain: `Z","sale_stock":0}`,
		order: `Z","quotas":[{"name":"a","max":9,"units":3},{"name":"b","max":2,"units":1}],"sale_stock":0}`,
	} {
		var fromJSON, fromGob seckill.Order
		text, err := json.Marshal(want)
		expect.Err(t, errors.Join(err, json.Unmarshal(text, &fromJSON)), nil)
		expect.Contains(t, string(text), ending)
		expect.Equal(t, "from JSON", fromJSON, want)

		var wire bytes.Buffer
		expect.Err(t, errors.Join(gob.NewEncoder(&wire).Encode(want), gob.NewDecoder(&wire).Decode(&fromGob)), nil)
		expect.Equal(t, "from gob", fromGob, want)
	}
}

func TestAuditFindsWrongQuotaCountsAndRestoreCountsAfresh(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	sale := seckill.Sale{ID: "tea", Stock: 10, PayWithin: time.Hour}
	s.MustCreate(sale)
	orders := w.OrderInEachState(s, "tea", quota("a", 5), quota("b", 5), quota("c", 5))
	s.MustDrain()
	w.Redis.Do("HSET", w.Redis.Partition("tea")+"state", "qtea\x00a", "junk", "qtea\x00b", "0 3 5 5 1 0")
	findings := func() (details []string) {
		for _, d := range s.MustAudit("tea", nil).Differences {
			details = append(details, d.Kind+": "+d.Detail)
		}
		return details
	}

	expect.Equal(t, "findings", strings.Join(findings(), "\n"), `quota: the count of quota "a" is unreadable
quota: quota "b" is counted with 0 units, but its orders hold 2`)
	w.WantUnchanged(func() {
		world.WantDefiniteFailure(t, world.ErrOf(s.Buy(ctx, "tea", "bob", quota("a", 5))))
		expect.Err(t, world.ErrOf(s.QuotaUsed(ctx, "tea", "a")), seckill.ErrSaleDamaged)
	})

	s.MustClose()
	w.Redis.Wipe()
	s = w.Start()
	s.MustRestore(sale, w.Sink.Orders()...)
	s.WantQuotas("tea", used{"a": 2, "b": 2, "c": 2})
	s.WantCleanAudit("tea", w.Sink.Orders()...)

	// A second primary sold the same quota.
	twin := orders[seckill.Confirmed]
	twin.ID, twin.UserID, twin.Quotas = twin.ID+1, "twin", seckill.NewQuotas(seckill.Quota{Name: "a", Max: 5, Units: 4})
	s.MustRestore(sale, twin)
	expect.Equal(t, "findings", strings.Join(findings(), "\n"), `quota: orders hold 6 units of quota "a", and its highest Max is 5`)

	twin.Quotas = seckill.NewQuotas(seckill.Quota{Name: "a\x00", Max: 5})
	world.WantInvalid(t, world.ErrOf(s.Audit(ctx, "tea", world.Stream(twin))), "Quota.Name")
}

func TestDeleteSaleRemovesQuotaCounts(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})
	s.MustBuy("tea", "ann", quota("phone:123", 1))
	s.MustDrain()
	expect.Contains(t, fmt.Sprint(w.Snapshot()), "phone:123")
	expect.Err(t, s.DeleteSale(ctx, "tea"), nil)
	expect.Equal(t, "the name is left", strings.Contains(fmt.Sprint(w.Snapshot()), "phone:123"), false)
	expect.Err(t, world.ErrOf(s.QuotaUsed(ctx, "tea", "phone:123")), seckill.ErrSaleNotFound)
}

// It is not parallel, so that all the memory that is allocated is its own.
func TestHugeArgumentsGetAQuickShortRefusal(t *testing.T) {
	s := world.NewOn(t, testenv.Start).StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1})
	million := slices.Repeat([]seckill.Quota{{Name: "a", Max: 1}}, 1e6)
	names := slices.Repeat([]string{"a"}, 1e6)
	var options []seckill.BuyOption
	var changes []seckill.SaleChange
	for i := range 5000 {
		options, changes = append(options, quota(world.User(i), 1)), append(changes, seckill.SetQuota(world.User(i), 1))
	}
	huge := strings.Repeat("x", 32<<20)
	order := s.MustBuy("tea", "ann")
	audit := func(spoil func(*seckill.Order)) func() error {
		spoilt := order
		spoil(&spoilt)
		return func() error { return world.ErrOf(s.Audit(ctx, "tea", world.Stream(spoilt))) }
	}

	for name, call := range map[string]func() error{
		"a million quotas": func() error { return world.ErrOf(s.Buy(ctx, "tea", "bob", seckill.Within(million...))) },
		"a million quotas of a sale": func() error {
			return s.CreateSale(ctx, seckill.Sale{ID: "rice", Quotas: seckill.NewQuotas(million...)})
		},
		"a million names":             func() error { return world.ErrOf(s.QuotaUsed(ctx, "tea", names...)) },
		"a million sales":             func() error { return world.ErrOf(s.Statuses(ctx, names...)) },
		"5,000 options":               func() error { return world.ErrOf(s.Buy(ctx, "tea", "bob", options...)) },
		"5,000 options of a wish":     func() error { return world.ErrOf(s.Join(ctx, "tea", "bob", options...)) },
		"5,000 changes":               func() error { return world.ErrOf(s.UpdateSale(ctx, "tea", changes...)) },
		"a huge sale ID":              func() error { return world.ErrOf(s.Buy(ctx, huge, "bob")) },
		"a huge user ID":              func() error { return world.ErrOf(s.Buy(ctx, "tea", huge)) },
		"a huge quota name":           func() error { return world.ErrOf(s.Buy(ctx, "tea", "bob", quota(huge, 1))) },
		"a huge name of a sale's own": func() error { return world.ErrOf(s.UpdateSale(ctx, "tea", seckill.AddQuota(huge, 1))) },
		"a huge payment ID":           func() error { return world.ErrOf(s.Confirm(ctx, order.ID, seckill.PaidWith(huge))) },
		"a huge order ID":             func() error { return world.ErrOf(seckill.ParseOrderID(huge)) },
		"a saved order's sale":        audit(func(o *seckill.Order) { o.SaleID = huge }),
		"a saved order's user":        audit(func(o *seckill.Order) { o.UserID = huge }),
		"a saved order's state":       audit(func(o *seckill.Order) { o.State = seckill.State(huge) }),
		"a saved order's metadata":    audit(func(o *seckill.Order) { o.Metadata = huge }),
		"a saved order's payment":     audit(func(o *seckill.Order) { o.PaymentID = huge }),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := call()
		runtime.ReadMemStats(&after)

		// An audit reads the sale first, and miniredis shares this memory.
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 16<<20 {
			t.Errorf("%s took %d MiB", name, allocated>>20)
		}
		if !errors.Is(err, seckill.ErrInvalid) || len(err.Error()) > 500 {
			t.Errorf("%s got %.600v", name, err)
		}
	}
}

func TestOutOfTurnIgnoresOnlyTheWindow(t *testing.T) {
	w := world.New(t)
	now := w.Redis.Freeze()
	s := w.StartSeller(world.RememberForAnHour)
	s.MustCreate(seckill.Sale{ID: "gig", Stock: 22, StartsAt: now.Add(time.Hour), EndsAt: now.Add(2 * time.Hour)})
	early := seckill.OutOfTurn()

	s.WantRefusal(seckill.ErrNotStarted, "gig", "ann")
	s.MustBuy("gig", "ann", early, quota("presale", 1))
	s.WantRefusal(seckill.ErrDuplicateOrder, "gig", "ann", early)
	s.WantRefusal(seckill.ErrQuotaExceeded, "gig", "bob", early, quota("presale", 1))
	_, outcomes := world.Crowd(40, func(i int) (seckill.Order, error) {
		if i%2 == 0 {
			return s.Buy(ctx, "gig", world.User(i), early)
		}
		return s.Buy(ctx, "gig", world.User(i), seckill.IdempotencyKey("reaches Redis"), quota("any", 99))
	})
	world.WantOutcomes(t, outcomes, world.Tally{"ok": 20, "not_started": 20})

	w.Redis.Advance(2 * time.Hour)
	s.MustUpdate("gig", seckill.SetPaused(true))
	s.WantRefusal(seckill.ErrPaused, "gig", "bob", early)
	s.MustUpdate("gig", seckill.SetPaused(false))
	s.WantRefusal(seckill.ErrEnded, "gig", "bob")
	s.MustBuy("gig", "bob", early)
	s.WantRefusal(seckill.ErrOutOfStock, "gig", "cy", early)
	s.WantRefusal(seckill.ErrEnded, "gig", "cy")
}
