package migrate

import (
	"context"
	"strings"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/store"
)

// eachSale visits the sales of a page that were not deleted, and returns the tombstones of the others.
func (mv *mover) eachSale(ctx context.Context, page scanned, visit func(context.Context, oldSale) error) (deleted []model.Settings, err error) {
	for _, stored := range page.sales() {
		if settings, _ := decodeSettings(stored.name, stored.value); settings.Deleted {
			deleted = append(deleted, settings)
			continue
		}
		sale, err := mv.from.readSale(ctx, stored)
		if err == nil {
			err = visit(ctx, sale)
		}
		if err != nil {
			return nil, err
		}
	}
	return deleted, nil
}

// stopSales brings the tombstones first, so that the merge drops what a deletion had left behind.
func (mv *mover) stopSales(ctx context.Context, page scanned) error {
	deleted, err := mv.eachSale(ctx, page, func(ctx context.Context, sale oldSale) error {
		return mv.write(ctx, func(p store.Partition) error {
			_, err := mv.stop(ctx, p, sale)
			return err
		})
	})
	if err != nil {
		return err
	}
	return writePages(ctx, &mv.lease, deleted, func(p store.Partition, page []model.Settings) error {
		_, err := p.MergeSettings(ctx, page, false)
		return err
	})
}

// waitsForSource reports whether recovery is to rebuild the sale. Any other that is not healthy needs a Restore.
func (mv *mover) waitsForSource(sale oldSale) bool {
	return mv.hasSource && (sale.health == doubted || sale.health == broken)
}

// stop stops a sale as a Restore does, which keeps recovery away from it, and gives its holds the time back. It returns the sale as it
// then stands. One that has its settings already is left alone: it has arrived before, or recovery has brought it back.
func (mv *mover) stop(ctx context.Context, p store.Partition, sale oldSale) (store.Sale, error) {
	now, err := p.ReadSale(ctx, sale.ID)
	if err != nil || now.HasSettings() || now.IsRestoring || mv.waitsForSource(sale) {
		return now, err
	}
	return p.Stop(ctx, sale.ID)
}

func (mv *mover) finishSales(ctx context.Context, page scanned) error {
	var ids []string
	_, err := mv.eachSale(ctx, page, func(ctx context.Context, sale oldSale) error {
		if err := mv.moveOffers(ctx, sale); err != nil {
			return err
		}
		if err := mv.moveLine(ctx, sale); err != nil {
			return err
		}
		ids = append(ids, sale.ID)
		return mv.write(ctx, func(p store.Partition) error { return mv.start(ctx, p, sale) })
	})
	if err != nil || !mv.hasSource || len(ids) == 0 {
		return err
	}
	// Healthy sales are compared with the source too, while they sell: Redis may have gone back to a copy from before the upgrade.
	return mv.into.SendDemand(ctx, mv.into.Position().Head, ids)
}

// moveOffers brings the orders that instances had handed back for the sale's rebuild. The sink may lack them.
func (mv *mover) moveOffers(ctx context.Context, sale oldSale) error {
	for page := sale.offerPages; page > 0; page-- {
		reply, err := mv.from.readOfSale(ctx, sale.ID, "offers", model.Decimal(page))
		if err != nil {
			return err
		}
		var blocks []field
		for block := range strings.SplitSeq(reply[0], "\x00") {
			blocks = append(blocks, field{value: block})
		}
		orders, _ := mv.ordersIn(blocks) // the sale is stopped anyway
		if err := mv.merge(ctx, orders, store.Merge{Queue: true}); err != nil {
			return err
		}
	}
	return nil
}

func (mv *mover) moveLine(ctx context.Context, sale oldSale) error {
	for sale.Seed != "" {
		places, read, _, err := mv.from.readPlaces(ctx, sale.ID, mv.Places[sale.ID])
		if err != nil || read == 0 {
			return err
		}
		var limits []model.Limit
		for _, place := range places {
			limits = append(limits, limitsOf(place)...)
		}
		err = mv.write(ctx, func(p store.Partition) error {
			_, err := p.MergeLine(ctx, nil, places)
			return err
		})
		if err != nil {
			return err
		}
		// A name keeps its limit only while something uses it, so these follow the places.
		err = writePages(ctx, &mv.lease, limits, func(p store.Partition, page []model.Limit) error {
			_, err := p.MergeLine(ctx, page, nil)
			return err
		})
		if err != nil {
			return err
		}
		if mv.Places == nil {
			mv.Places = map[string]int{}
		}
		mv.Places[sale.ID] += read
		mv.places.Add(int64(read))
		if err := mv.record(ctx); err != nil {
			return err
		}
	}
	return nil
}

// start gives a sale its settings, and lets it run if it is healthy.
func (mv *mover) start(ctx context.Context, p store.Partition, sale oldSale) error {
	now, err := mv.stop(ctx, p, sale)
	if err == nil && sale.hasSettings {
		_, err = p.MergeSettings(ctx, []model.Settings{sale.Settings}, true)
	}
	if err != nil || !now.IsRestoring {
		return err
	}
	// If its orders do not account for the units that it had sold, some are lost or unreadable, and it would sell those again.
	if sale.health > doubted || now.Held() < sale.held {
		mv.logger.Error("seckill: a sale was damaged or being rebuilt before the upgrade; it stays busy until it is restored", "sale", sale.ID)
		return nil
	}
	_, err = p.EndStop(ctx, sale.ID)
	return err
}
