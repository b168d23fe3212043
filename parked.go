package seckill

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/internal/store"
)

// ParkedOrder is an order that the sink refused. It stays parked until the sink has saved it or a
// later state of it, or until it is discarded.
type ParkedOrder struct {
	Order Order `json:"order"`
	// Reason is the text of the sink's error.
	Reason string `json:"reason"`
	// Permanent orders wait for [Seckiller.RetryParked]. The others are also retried by themselves.
	Permanent bool      `json:"permanent"`
	ParkedAt  time.Time `json:"parked_at"`
	// Damaged holds the bytes of a queue entry that could not be decoded. Order is then zero, and
	// Reason says where in Redis the entry is kept.
	Damaged []byte `json:"damaged,omitempty"`
}

func publicParked(p model.ParkedOrder) ParkedOrder {
	return ParkedOrder{Order: publicOrder(p.Order), Reason: p.Reason, Permanent: p.Permanent, ParkedAt: p.At, Damaged: p.Damaged}
}

// ParkedOrders walks over the parked orders of all sales, in no particular order, a page at a time.
// An error ends the walk. If one partition is damaged or out of reach, the others' orders come first.
func (s *Seckiller) ParkedOrders(ctx context.Context) iter.Seq2[ParkedOrder, error] {
	return walk(ctx, s, func(emit func(ParkedOrder, error) error) error {
		return s.inTurn(func(p *partition) error {
			return p.store.EachParked(ctx, func(page []model.ParkedOrder) error { return emitEach(emit, page, publicParked) })
		})
	})
}

// RetryParked puts the given parked orders, or all of them if given none, back on the queue, and
// returns how many it moved. Follow it with [Seckiller.Drain] to learn how they fared. Their SaleStock
// is raised to the sale's present total, so that a restock makes room for them in the sink.
func (s *Seckiller) RetryParked(ctx context.Context, ids ...OrderID) (int, error) {
	return call(ctx, s, run.Operations, &Event{Op: "RetryParked"}, func() (total int, err error) {
		err = s.inTurn(func(p *partition) error {
			requeue := func(page []model.ParkedOrder) error {
				moved, err := p.store.Requeue(ctx, page)
				total += moved
				return err
			}
			if len(ids) == 0 {
				return p.store.EachParked(ctx, requeue)
			}
			return store.InPages(s.namesIn(p, ids), func(page []string) error {
				parked, err := p.store.FindParked(ctx, page)
				if err != nil {
					return err
				}
				return requeue(parked)
			})
		})
		return total, err
	})
}

// namesIn returns the distinct names under which a partition may have parked the orders, sorted by ID.
func (s *Seckiller) namesIn(p *partition, ids []OrderID) (names []string) {
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		if id := model.ID(id); id.Possible() && s.partitionOfShard(id.Shard()) == p {
			names = append(names, id.Hex())
		}
	}
	return names
}

// DiscardParked gives up delivering an entry that [Seckiller.ParkedOrders] returned, such as a damaged
// one. If the entry is gone, or differs from seen in more than ParkedAt, which each failed retry moves,
// it changes nothing and reports false.
//
// The order itself stands in Redis, and keeps its units. [Seckiller.Audit] reports that the sink lacks
// it, and [Seckiller.Restore] queues it again. [Seckiller.DeleteSale] no longer waits for it.
func (s *Seckiller) DiscardParked(ctx context.Context, seen ParkedOrder) (discarded bool, err error) {
	event := &Event{Op: "DiscardParked", SaleID: seen.Order.SaleID, UserID: seen.Order.UserID, OrderID: seen.Order.ID}
	return call(ctx, s, run.Operations, event, func() (bool, error) {
		err := s.inTurn(func(p *partition) error {
			names := s.namesIn(p, []OrderID{seen.Order.ID})
			if seen.Damaged != nil { // which names no order, and so no partition
				names = []string{model.NameOfDamaged(seen.Reason)}
			}
			if len(names) == 0 {
				return nil
			}
			parked, err := p.store.FindParked(ctx, names)
			if err != nil || len(parked) == 0 || !isAsSeen(parked[0], seen) {
				return err
			}
			discarded, err = p.store.DiscardParked(ctx, parked[0])
			return cmp.Or(err, errLoopEnded)
		})
		if errors.Is(err, errLoopEnded) {
			err = nil
		}
		return discarded, err
	})
}

func isAsSeen(entry model.ParkedOrder, seen ParkedOrder) bool {
	return entry.Reason == seen.Reason && entry.Permanent == seen.Permanent && bytes.Equal(entry.Damaged, seen.Damaged) &&
		publicOrder(entry.Order) == seen.Order
}
