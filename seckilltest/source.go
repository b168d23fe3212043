package seckilltest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/seckill/seckill"
)

// Source returns the sink as a source for [seckill.WithRecovery]. It is a [seckill.SaleStore], as sqlsink's is, so
// sales come back from it too. It goes on working while the sink is told to fail.
func (s *Sink) Source() seckill.OrderSource { return source{s} }

type source struct{ sink *Sink }

var _ seckill.SaleStore = source{}

func (s source) Orders(_ context.Context, saleID string) iter.Seq2[seckill.Order, error] {
	return func(yield func(seckill.Order, error) bool) {
		for _, order := range s.sink.ordersOf(saleID) {
			if order.SaleID == saleID && !yield(order, nil) {
				return
			}
		}
	}
}

func (s source) SaveSales(_ context.Context, sales []seckill.SavedSale) (err error) {
	s.sink.mu.Lock()
	defer s.sink.mu.Unlock()
	if s.sink.sales == nil {
		s.sink.sales = map[string]seckill.SavedSale{}
	}
	for _, sale := range sales {
		switch saved, ok := s.sink.sales[sale.ID]; {
		case ok && saved.KeyPrefix != sale.KeyPrefix:
			err = errors.Join(err, fmt.Errorf("%w: the sink has sale %q under the key prefix %q", seckill.ErrInvalid, sale.ID, saved.KeyPrefix))
		case !ok || cmp.Or(cmp.Compare(saved.Created, sale.Created), cmp.Compare(sale.Version, saved.Version)) > 0:
			s.sink.sales[sale.ID] = sale
		}
	}
	return err
}

func (s source) Sales(_ context.Context, keyPrefix string) iter.Seq2[seckill.SavedSale, error] {
	return func(yield func(seckill.SavedSale, error) bool) {
		s.sink.mu.Lock()
		sales := slices.Collect(maps.Values(s.sink.sales))
		s.sink.mu.Unlock()
		for _, sale := range sales {
			if sale.KeyPrefix == keyPrefix && !yield(sale, nil) {
				return
			}
		}
	}
}
