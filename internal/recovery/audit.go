package recovery

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/store"
)

const maxDifferences = 1000

// Audited is seckill.AuditReport.
type Audited struct {
	InRedis, Saved int
	Changed        bool
	Differences    []Difference
	Omitted        int
}

// Difference is seckill.Difference, which lists the kinds.
type Difference struct {
	Kind    string
	OrderID model.ID
	Detail  string
}

// Audit looks for differences, and changes nothing. A sale that cannot be used is one of them, not an error.
func (j Job) Audit(ctx context.Context) (report Audited, err error) {
	if j.Store, err = j.begin(ctx); err != nil {
		return Audited{}, err
	}
	a := auditor{Job: j, held: map[string]int64{}, quotas: map[string]quotaSum{}}
	if err := a.run(ctx); err != nil {
		return Audited{}, err
	}
	return a.report, nil
}

type auditor struct {
	Job
	report Audited

	delivered, parked stages              // nil if there are no saved orders to compare with
	lacking           map[model.ID]string // the users of saved orders that Redis lacks, which can clash with each other

	// What the orders add up to.
	pending, confirmed int64
	held               map[string]int64 // by user
	quotas             map[string]quotaSum
}

type quotaSum struct {
	held    int64
	highest int64 // Max, among the orders that hold units
}

func (a *auditor) found(kind string, id model.ID, detail string) {
	if len(a.report.Differences) == maxDifferences {
		a.report.Omitted++
		last := maxDifferences - 1
		if kind != "clash" || a.report.Differences[last].Kind == kind {
			return
		}
		a.report.Differences = a.report.Differences[:last]
	}
	a.report.Differences = append(a.report.Differences, Difference{Kind: kind, OrderID: id, Detail: detail})
}

func (a *auditor) run(ctx context.Context) error {
	sale, err := a.Store.ReadSale(ctx, a.SaleID)
	if err != nil {
		return err
	}
	if sale.Deleted {
		a.found("sale", 0, "the sale was deleted")
		return nil
	}
	if sale.Code != store.OK {
		a.found("sale", 0, sale.Code.Err().Error())
	}
	if a.Orders != nil {
		if err := a.compareSaved(ctx, sale); err != nil {
			return err
		}
	}
	if sale.Code == store.OK {
		if err := a.checkRedis(ctx, sale); err != nil {
			return err
		}
	}
	after, err := a.Store.ReadSale(ctx, a.SaleID)
	a.report.Changed = !after.SameAs(sale)
	return err
}

func (a *auditor) compareSaved(ctx context.Context, sale store.Sale) error {
	a.delivered, a.parked, a.lacking = stages{}, stages{}, map[model.ID]string{}
	if err := noteUndelivered(ctx, a.Store, sale, a.delivered, a.parked); err != nil {
		return err
	}
	return a.eachSaved(ctx, func(orders []model.Order) error {
		neighbours, err := a.Store.ReadNeighbours(ctx, orders)
		if err != nil {
			return err
		}
		for i, order := range orders {
			a.compare(order, neighbours[i])
		}
		a.delivered.note(orders)
		a.report.Saved += len(orders)
		return nil
	})
}

func (a *auditor) compare(saved model.Order, block []model.Order) {
	i := slices.IndexFunc(block, func(o model.Order) bool { return o.ID == saved.ID })
	if userID, ok := a.lacking[saved.ID]; ok && i < 0 {
		block = []model.Order{{ID: saved.ID, Purchase: model.Purchase{SaleID: a.SaleID, UserID: userID}}}
	}
	switch clash := store.Clash(saved, block); {
	case clash != "":
		a.found("clash", saved.ID, clash)
	case i < 0:
		a.lacking[saved.ID] = saved.UserID
		a.found("not_in_redis", saved.ID, fmt.Sprintf("saved as %s for user %q", saved.State, saved.UserID))
	default:
		if how := mismatch(saved, block[i]); how != "" {
			a.found("mismatch", saved.ID, how)
		}
	}
}

func mismatch(saved, stored model.Order) string {
	// A sink that follows Supersedes passes over an extension which comes back after its order has ended.
	if saved.State != model.Pending && !saved.ExpiresAt.IsZero() && saved.ExpiresAt.Before(stored.ExpiresAt) {
		saved.ExpiresAt = stored.ExpiresAt
	}
	switch {
	case stored.Purchase != saved.Purchase:
		return "the saved order has another quantity, key, metadata or quotas"
	case saved.Supersedes(stored) && saved.State == stored.State:
		return "saved with a later deadline than Redis's"
	case saved.Supersedes(stored):
		return fmt.Sprintf("saved as %s, but %s in Redis", saved.State, stored.State)
	case !model.SameMillis(saved.CreatedAt, stored.CreatedAt),
		!stored.Supersedes(saved) && (!model.SameMillis(saved.UpdatedAt, stored.UpdatedAt) || !model.SameMillis(saved.ExpiresAt, stored.ExpiresAt)):
		return "the saved order has other times"
	case saved.PaymentID != "" && saved.PaymentID != stored.PaymentID:
		return "the saved order has another payment"
	}
	return ""
}

func (a *auditor) checkRedis(ctx context.Context, sale store.Sale) error {
	err := a.Store.EachBlock(ctx, sale, func(blocks []model.Block) error {
		holds := map[string][]model.ID{} // by block
		before := a.report.InRedis
		for _, block := range blocks {
			for _, order := range block.Orders {
				if a.add(order); order.State == model.Pending {
					holds[block.Name] = append(holds[block.Name], order.ID)
				}
			}
		}
		a.Progress(a.report.InRedis - before)
		notDue, err := a.Store.NotDue(ctx, slices.Sorted(maps.Keys(holds)))
		for _, name := range notDue {
			for _, id := range holds[name] {
				a.found("hold", id, "pending, but not among the deadlines")
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	if a.pending != sale.Pending || a.pending+a.confirmed != sale.Held() {
		a.found("totals", 0, fmt.Sprintf("the sale counts %d units pending and %d confirmed, but its orders hold %d and %d",
			sale.Pending, sale.Held()-sale.Pending, a.pending, a.confirmed))
	}
	if held := a.pending + a.confirmed; held > sale.Total {
		a.found("totals", 0, fmt.Sprintf("oversold: orders hold %d units of a stock of %d", held, sale.Total))
	}
	if err := a.checkBuyers(ctx, sale.MostPerUser()); err != nil {
		return err
	}
	return a.checkQuotas(ctx, sale)
}

// add copies the names that it keeps, each of which would otherwise keep its whole page in memory.
func (a *auditor) add(order model.Order) {
	a.report.InRedis++
	a.held[strings.Clone(order.UserID)] += model.UnitsHeld(order)
	if order.State == model.Pending {
		a.pending += int64(order.Quantity)
	} else {
		a.confirmed += model.UnitsHeld(order)
	}
	for quota := range order.Quotas.All() {
		sum := a.quotas[quota.Name]
		if order.State.HoldsUnits() {
			sum = quotaSum{held: sum.held + int64(quota.Units), highest: max(sum.highest, quota.Max)}
		}
		a.quotas[strings.Clone(quota.Name)] = sum
	}

	switch {
	case a.delivered == nil || a.delivered.covers(order):
	case a.parked.covers(order):
		a.found("parked", order.ID, fmt.Sprintf("%s in Redis, and refused by the sink", order.State))
	default:
		a.found("not_saved", order.ID, fmt.Sprintf("%s in Redis, but neither saved so nor queued", order.State))
	}
}

func (a *auditor) checkBuyers(ctx context.Context, limit int64) error {
	return store.InPages(slices.Sorted(maps.Keys(a.held)), func(userIDs []string) error {
		counts, err := a.Store.ReadUnitsHeld(ctx, a.SaleID, userIDs)
		for i, counted := range counts {
			switch userID, held := userIDs[i], a.held[userIDs[i]]; {
			case counted < 0:
				a.found("buyer", 0, fmt.Sprintf("the entry of user %q is missing or unreadable", userID))
			case counted != held:
				a.found("buyer", 0, fmt.Sprintf("user %q is counted with %d units, but their orders hold %d", userID, counted, held))
			case held > limit:
				a.found("buyer", 0, fmt.Sprintf("user %q holds %d units, and the limit is %d", userID, held, limit))
			}
		}
		return err
	})
}

// checkQuotas can tell that a quota is overdrawn although a call's Max may change: the last order to take its units did so
// within its own, or within the limit that stands.
func (a *auditor) checkQuotas(ctx context.Context, sale store.Sale) error {
	for name := range sale.OwnQuotas {
		a.quotas[name] = quotaSum{held: a.quotas[name].held}
	}
	return store.InPages(slices.Sorted(maps.Keys(a.quotas)), func(names []string) error {
		counts, err := a.Store.ReadQuotas(ctx, []store.QuotaNames{{SaleID: a.SaleID, Names: names}})
		if err != nil {
			return err
		}
		for _, name := range names {
			switch count, err := counts[0].Of(name); {
			case err != nil:
				a.found("quota", 0, fmt.Sprintf("the count of quota %q is unreadable", name))
			case count.Used != a.quotas[name].held:
				a.found("quota", 0, fmt.Sprintf("quota %q is counted with %d units, but its orders hold %d", name, count.Used, a.quotas[name].held))
			case count.Used > max(count.Limit, a.quotas[name].highest):
				a.found("quota", 0, fmt.Sprintf("orders hold %d units of quota %q, and its highest Max is %d", count.Used, name, max(count.Limit, a.quotas[name].highest)))
			}
		}
		return nil
	})
}
