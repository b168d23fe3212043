package recovery

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/store"
)

// maxTroubles bounds how many a sale reports one by one.
const maxTroubles = 1000

// tally is what merges have done to one sale.
type tally struct {
	Restored
	counted  map[model.ID]bool // so that an order which comes in several states counts once
	troubles []error
	mostHeld int64
}

func (t *tally) note(effect store.Effect) {
	if effect.Trouble != nil && len(t.troubles) < maxTroubles {
		t.troubles = append(t.troubles, effect.Trouble)
	}
	if t.counted[effect.Order.ID] || (!effect.IsNew && !effect.IsLater) {
		return
	}
	if t.counted == nil {
		t.counted = map[model.ID]bool{}
	}
	if t.counted[effect.Order.ID] = true; effect.IsNew {
		t.Added++
	} else {
		t.Updated++
	}
}

func (t *tally) noteAll(merged store.Merged) {
	t.mostHeld = max(t.mostHeld, merged.MostHeld)
	for _, effect := range merged.Effects {
		t.note(effect)
	}
}

// report returns the totals, for the sale as it now stands.
func (t *tally) report(sale store.Sale) Restored {
	return Restored{Added: t.Added, Updated: t.Updated, Oversold: max(-sale.Remaining, 0)}
}

// tallies has the sales that had lost something, until they have resumed and been reported.
type tallies struct {
	mu     sync.Mutex
	bySale map[string]*tally
}

// note adds an effect to a sale's tally. With none, it says that the sale had lost something else.
func (t *tallies) note(saleID string, effect *store.Effect) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.bySale[saleID] == nil {
		if t.bySale == nil {
			t.bySale = map[string]*tally{}
		}
		t.bySale[strings.Clone(saleID)] = new(tally)
	}
	if effect != nil {
		t.bySale[saleID].note(*effect)
	}
}

func (t *tallies) noteAll(effects []store.Effect) {
	for i, effect := range effects {
		if effect.IsNew || effect.IsLater || effect.Trouble != nil {
			t.note(effect.Order.SaleID, &effects[i])
		}
	}
}

// take returns nil for a sale that had lost nothing.
func (t *tallies) take(saleID string) *tally {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer delete(t.bySale, saleID)
	return t.bySale[saleID]
}

func (t *tallies) saleIDs() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Keys(t.bySale))
}

// reportResumed tells the host of each mended sale once it runs again.
func (m *member) reportResumed(ctx context.Context, p store.Partition) error {
	return store.InPages(m.losses.saleIDs(), func(ids []string) error {
		sales, err := p.ReadSales(ctx, ids)
		for _, sale := range sales {
			if sale.Code != store.Busy && !m.rebuilder.isAt(sale.ID) {
				m.report(sale, m.losses.take(sale.ID), nil)
			}
		}
		return err
	})
}

// report tells the host what a sale had lost, if anything, and of a doubt that remains.
func (m *member) report(sale store.Sale, t *tally, doubt error) {
	if t == nil && doubt == nil {
		return
	}
	if t == nil {
		t = new(tally)
	}
	for _, trouble := range t.troubles {
		m.OnLoss(m.store.Name(), Loss{SaleID: sale.ID, Err: trouble})
	}
	m.OnLoss(m.store.Name(), Loss{SaleID: sale.ID, Restored: t.report(sale), Paused: sale.IsHeld && doubt != nil, Err: doubt})
}
