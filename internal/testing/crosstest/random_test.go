package crosstest

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/world"
)

var (
	modelSeeds = flag.Int("model.seeds", 4, "how many random sequences to check against the model")
	modelSteps = flag.Int("model.steps", 400, "the length of each")
)

func TestRandomOperationsMatchTheModel(t *testing.T) {
	t.Parallel()
	for seed := range 2 * *modelSeeds {
		t.Run(fmt.Sprintf("seed %d, lines %t", seed/2, seed%2 == 1), func(t *testing.T) {
			r := &randomRun{World: world.New(t), random: rand.New(rand.NewPCG(uint64(seed/2), 0)), lines: seed%2 == 1}
			r.now = r.Redis.Freeze()
			r.open()
			r.createSale()
			defer func() {
				if r.releaseSink != nil {
					r.releaseSink()
				}
				if t.Failed() {
					t.Logf("the last steps:\n%s", strings.Join(r.trace[max(0, len(r.trace)-25):], "\n"))
				}
			}()
			for range *modelSteps {
				r.step()
			}
			r.drainAndCompare()
		})
	}
}

// randomRun applies each operation to the library and to the model.
type randomRun struct {
	*world.World
	random *rand.Rand
	now    time.Time
	s      *world.Instance
	sweep  func()
	sales  []*modelSale
	trace  []string
	lines  bool // every sale has one

	releaseSink func() // if it is stalled
}

func (r *randomRun) open() {
	// A remembered refusal would outlive the steps of the clock.
	r.s = r.Start(seckill.WithRefusalTTL(0))
	r.sweep = r.s.SweepByHand()
}

func pick[T any](r *randomRun, choices ...T) T { return choices[r.random.IntN(len(choices))] }

func (r *randomRun) oneIn(n int) bool { return r.random.IntN(n) == 0 }

func (r *randomRun) note(format string, args ...any) {
	r.trace = append(r.trace, fmt.Sprintf(format, args...))
}

func (r *randomRun) step() {
	recent := r.sales[max(0, len(r.sales)-3):]
	sale := pick(r, recent...)
	roll := r.random.IntN(100)
	if r.lines && r.oneIn(2) {
		r.useLine(sale)
		r.serveLines()
	}
	for _, operation := range []struct {
		percent int
		run     func()
	}{
		{28, func() { r.buy(sale) }},
		{23, func() { r.change(sale) }},
		{5, func() { r.extend(sale) }},
		{10, r.stepClock},
		{8, func() { r.update(sale) }},
		{2, func() { r.setPayWithin(sale) }},
		{7, func() { r.read(sale) }},
		{4, r.expireDue},
		{3, r.drainAndCompare},
		{2, r.stallSink},
		{2, r.createSale},
		{2, func() { r.deleteSale(sale) }},
		{1, func() { r.restore(sale) }},
		{1, r.restart},
		{2, func() { r.loseLatestWrites(sale) }},
	} {
		if roll -= operation.percent; roll < 0 {
			operation.run()
			break
		}
	}
	r.serveLines()
	r.compareTotals(sale)
	r.compareLine(sale)
}

func (r *randomRun) compareTotals(sale *modelSale) {
	got, err := r.s.Status(ctx, sale.ID)
	want, wantedErr := sale.status(r.now)
	expect.Err(r.T, err, wantedErr)
	expect.Equal(r.T, "status", got, want)
	expect.Equal(r.T, "the sum of the units", got.Remaining+got.Pending+got.Confirmed, got.Stock)
	if !sale.deleted {
		used := map[string]int64{}
		for _, name := range quotaNames {
			used[name] = sale.used(name)
		}
		r.s.WantQuotas(sale.ID, used)
	}
}

// wantErr also compares what a QuotaError says.
func (r *randomRun) wantErr(got, want error) {
	var gotFull, wantFull *seckill.QuotaError
	if errors.As(got, &gotFull) && errors.As(want, &wantFull) {
		expect.Equal(r.T, "the full quota", *gotFull, *wantFull)
		return
	}
	expect.Err(r.T, got, want)
}

var quotaNames = []string{"ann", "size 4", "size 42"}

// quotas returns none for half of the purchases.
func (r *randomRun) quotas() (quotas []seckill.Quota) {
	if r.oneIn(2) {
		return nil
	}
	for _, i := range r.random.Perm(len(quotaNames))[:pick(r, 1, 1, 2, 3)] {
		quotas = append(quotas, seckill.Quota{Name: quotaNames[i], Max: pick[int64](r, 1, 2, 3, 3, 6), Units: pick(r, 0, 0, 1, 2)})
	}
	return quotas
}

// filled returns the quotas as an order has them.
func filled(quotas []seckill.Quota, quantity int) seckill.Quotas {
	for i := range quotas {
		quotas[i].Units = cmp.Or(quotas[i].Units, quantity)
	}
	return seckill.NewQuotas(quotas...)
}

func (r *randomRun) user() string { return pick(r, "ann", "an", "bob", "Bob", "茶 {a}:") }

func (r *randomRun) window() (startsAt, endsAt time.Time) {
	if r.oneIn(4) {
		startsAt = r.now.Add(pick(r, -time.Second, 0, time.Second))
	}
	if r.oneIn(4) {
		endsAt = r.now.Add(pick(r, 2*time.Second, 10*time.Second))
	}
	return startsAt, endsAt
}

func (r *randomRun) createSale() {
	sale := seckill.Sale{
		ID: "sale " + strconv.Itoa(len(r.sales)), Stock: pick[int64](r, 2, 6, 15),
		PerUserLimit: pick(r, 1, 3, 6), PayWithin: pick(r, 0, time.Second, 2*time.Second, 5*time.Second),
	}
	sale.StartsAt, sale.EndsAt = r.window()
	sale.Line = r.lines
	if r.lines && r.oneIn(2) {
		sale.StartsAt, sale.EndsAt = r.now.Add(2*time.Second), time.Time{}
	}
	model := &modelSale{limits: map[string]int64{}, owned: map[string]bool{}}
	var own []seckill.Quota
	for _, name := range quotaNames[:r.random.IntN(len(quotaNames))] {
		model.limits[name], model.owned[name] = pick[int64](r, 0, 1, 3, 6), true
		own = append(own, seckill.Quota{Name: name, Max: model.limits[name]})
	}
	sale.Quotas = seckill.NewQuotas(own...)
	model.Sale = sale
	r.note("CreateSale %+v", sale)
	r.s.MustCreate(sale)
	r.sales = append(r.sales, model)
	r.learnSeed(model)
	expect.Err(r.T, r.s.CreateSale(ctx, pick(r, r.sales...).Sale), seckill.ErrSaleExists)
}

func (r *randomRun) buy(sale *modelSale) {
	wanted := seckill.Order{
		UserID: r.user(), Quantity: pick(r, 1, 1, 1, 1, 1, 1, 2, 2, 3, 0),
		IdempotencyKey: pick(r, "", "", "", "k", "k1", "k2"), Metadata: pick(r, "", "k1", "礼物 1"),
	}
	quotas, outOfTurn := r.quotas(), r.oneIn(6)
	opts := []seckill.BuyOption{
		seckill.Within(quotas...), seckill.Quantity(wanted.Quantity), seckill.IdempotencyKey(wanted.IdempotencyKey), seckill.Metadata(wanted.Metadata),
	}
	if outOfTurn {
		opts = append(opts, seckill.OutOfTurn())
	}
	wanted.Quotas = filled(quotas, wanted.Quantity)

	got, err := r.s.Buy(ctx, sale.ID, wanted.UserID, opts...)

	r.note("Buy %q by %q, %d with key %q within %v, out of turn %t: %v, %v",
		sale.ID, wanted.UserID, wanted.Quantity, wanted.IdempotencyKey, wanted.Quotas, outOfTurn, got.ID, err)
	wanted.ID = got.ID // an ID given out twice shows when the sink is compared
	want, wantedErr := sale.buy(wanted, outOfTurn, r.now)
	r.wantErr(err, wantedErr)
	expect.Equal(r.T, "order", got, want)
}

func (r *randomRun) change(sale *modelSale) {
	if len(sale.orders) == 0 {
		return
	}
	order := pick(r, sale.orders[max(0, len(sale.orders)-5):]...)
	wanted, owner := changeOptions{late: r.oneIn(2), noRestock: r.oneIn(5), payment: pick(r, "", "", "p", "p", "p 2")}, order.UserID
	var opts []seckill.ChangeOption
	if wanted.late {
		opts = append(opts, seckill.AllowLate())
	}
	if wanted.noRestock {
		opts = append(opts, seckill.NoRestock())
	}
	if wanted.payment != "" {
		opts = append(opts, seckill.PaidWith(wanted.payment))
	}
	if r.oneIn(5) {
		owner = r.user()
		opts = append(opts, seckill.OwnedBy(owner))
	}
	call := pick(r, []struct {
		name    string
		library world.Change
		model   func(*seckill.Order, changeOptions, time.Time) error
	}{{"Confirm", r.s.Confirm, sale.confirm}, {"Cancel", r.s.Cancel, sale.cancel}, {"Refund", r.s.Refund, sale.refund}}...)

	got, err := call.library(ctx, order.ID, opts...)

	r.note("%s %v, which is %s, as %q, with %+v: %v", call.name, order.ID, order.State, owner, wanted, err)
	if sale.deleted || owner != order.UserID {
		expect.Err(r.T, err, seckill.ErrOrderNotFound)
		return
	}
	r.wantErr(err, call.model(order, wanted, r.now))
	expect.Equal(r.T, "order", got, *order)
}

func (r *randomRun) extend(sale *modelSale) {
	if len(sale.orders) == 0 || sale.deleted {
		return
	}
	order := pick(r, sale.orders[max(0, len(sale.orders)-2):]...)
	until := order.CreatedAt.Add(pick(r, time.Second, 2001*time.Millisecond, 4*time.Second, 7*time.Second))
	got, err := r.s.Extend(ctx, order.ID, until)
	r.note("Extend %v, which is %s, from %v to %v: %v", order.ID, order.State, order.ExpiresAt, until, err)
	expect.Err(r.T, err, sale.extend(order, until, r.now))
	expect.Equal(r.T, "order", got, *order)
}

func (r *randomRun) update(sale *modelSale) {
	next, paused := sale.Sale, sale.paused
	var changes []seckill.SaleChange
	if r.oneIn(2) {
		next.Stock = max(0, sale.held("")+pick[int64](r, -1, 0, 1, 5))
		changes = append(changes, seckill.SetStock(next.Stock))
	}
	if r.oneIn(3) {
		added := pick[int64](r, -2, -1, 1, 4)
		next.Stock += added
		changes = append(changes, seckill.AddStock(added))
	}
	if r.oneIn(4) {
		next.PerUserLimit = pick(r, 1, 3, 6)
		changes = append(changes, seckill.SetPerUserLimit(next.PerUserLimit))
	}
	if r.oneIn(2) {
		next.StartsAt, next.EndsAt = r.window()
		changes = append(changes, seckill.SetWindow(next.StartsAt, next.EndsAt))
	}
	quotas := map[string]int64{}
	if name := pick(r, quotaNames...); r.oneIn(4) {
		quotas[name] = max(0, sale.used(name)+pick[int64](r, -1, 0, 1, 3))
		changes = append(changes, seckill.SetQuota(name, quotas[name]))
	} else if added := pick[int64](r, -1, 1, 2); sale.owned[name] {
		quotas[name] = sale.limits[name] + added
		changes = append(changes, seckill.AddQuota(name, added))
	}
	if len(changes) == 0 || paused {
		paused = r.oneIn(4)
		changes = append(changes, seckill.SetPaused(paused))
	}
	got, err := r.s.UpdateSale(ctx, sale.ID, changes...)
	r.note("UpdateSale %+v, paused %t, quotas %v: %v", next, paused, quotas, err)
	expect.Err(r.T, err, sale.update(next, paused, quotas))
	if want, _ := sale.status(r.now); err == nil {
		expect.Equal(r.T, "the update's result", got, want)
	}
}

func (r *randomRun) setPayWithin(sale *modelSale) {
	next := sale.Sale
	next.PayWithin = pick(r, 0, time.Second, 5*time.Second)
	r.note("SetPayWithin of %q to %v", sale.ID, next.PayWithin)
	expect.Err(r.T, world.ErrOf(r.s.UpdateSale(ctx, sale.ID, seckill.SetPayWithin(next.PayWithin))), sale.update(next, sale.paused, nil))
}

func (r *randomRun) read(sale *modelSale) {
	userID := r.user()
	r.note("read %q and the orders of %q", sale.ID, userID)
	got, err := r.s.UserOrders(ctx, sale.ID, userID)
	if sale.deleted {
		expect.Err(r.T, err, seckill.ErrSaleNotFound)
		return
	}
	expect.Err(r.T, err, nil)
	world.WantSameOrders(r.T, got, sale.ordersWhere(world.OrdersOf(userID)))
	expect.Equal(r.T, "oldest first", slices.IsSortedFunc(got, world.ByID), true)
	r.s.WantOrders(got...)
	world.WantSameOrders(r.T, expect.Collect(r.T, r.s.Orders(ctx, sale.ID)), sale.ordersWhere(world.AnyOrder))
}

func (r *randomRun) stepClock() {
	step := pick(r, time.Millisecond, 999*time.Millisecond, time.Second, time.Second, 2*time.Second, -time.Millisecond, -time.Second)
	if r.lines && r.releaseSink == nil {
		r.drain() // so that the model knows when each winner was told
	}
	r.note("the clock steps by %v", step)
	r.now = r.Redis.Advance(step)
}

func (r *randomRun) expireDue() {
	r.note("ExpireDue")
	for _, sale := range r.sales {
		sale.expireDue(r.now)
	}
	r.sweep()
}

func (r *randomRun) drainAndCompare() {
	r.note("Drain")
	r.drain()
	var all []seckill.Order
	living := 0
	for _, sale := range r.sales {
		all = append(all, sale.ordersWhere(world.AnyOrder)...)
		if !sale.deleted {
			living++
		}
	}
	r.WantSaved(all...)
	expect.Equal(r.T, "queue figures", r.s.MustQueueStats(), seckill.QueueStats{})
	expect.Equal(r.T, "sales listed", len(expect.Collect(r.T, r.s.Sales(ctx))), living)
}

func (r *randomRun) deleteSale(sale *modelSale) {
	r.drain()
	r.note("DeleteSale %q", sale.ID)
	expect.Err(r.T, r.s.DeleteSale(ctx, sale.ID), sale.remove())
	if sale.deleted {
		r.createSale()
	}
}

// restore must change nothing but the pause, since nothing was lost.
func (r *randomRun) restore(sale *modelSale) {
	if sale.deleted {
		return
	}
	r.drain()
	r.note("Restore %q", sale.ID)
	saved := slices.DeleteFunc(r.Sink.Orders(), func(order seckill.Order) bool { return order.SaleID != sale.ID })
	r.s.WantCleanAudit(sale.ID, saved...)
	expect.Equal(r.T, "report", r.s.MustRestore(sale.Sale, saved...), seckill.RestoreReport{})
	sale.paused = true
	r.s.WantCleanAudit(sale.ID, saved...)
}

func (r *randomRun) restart() {
	r.expireDue() // or the new instance might sweep before it can be stopped
	r.serveLines()
	r.drain()
	r.note("Close, and New")
	r.s.Client.Inject(nil) // Close waits for a sweep that is under way
	r.s.MustClose()
	r.open()
}

// loseLatestWrites has Redis forget some steps, which the instance must then hand back.
func (r *randomRun) loseLatestWrites(sale *modelSale) {
	r.expireDue() // or recovery would
	r.serveLines()
	r.drain()
	r.note("a snapshot is taken")
	goBack := r.Redis.Save()
	// A winner who is handed back is told again, under the PayWithin of that moment, so that and deadlines stay as they are.
	for range 12 {
		pick(r, r.buy, r.buy, r.change, r.change, r.update, r.useLine, r.useLine)(sale)
		r.serveLines()
	}
	r.drain()
	r.note("Redis goes back to the snapshot")
	r.s.Client.Inject(nil)
	goBack()
	r.s.MustDrain()
	r.sweep = r.s.SweepByHand()
}
