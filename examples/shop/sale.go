package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/seckill/seckill"
)

// open runs at every start of every instance. A sale that exists keeps its own settings, also if only the database still has it.
func (s *shop) open(ctx context.Context, sale seckill.Sale) error {
	s.saleID, s.hasSizes = sale.ID, !sale.Line
	if err := s.seller.CreateSale(ctx, sale); err != nil && !errors.Is(err, seckill.ErrSaleExists) {
		return fmt.Errorf("open sale %q: %w", sale.ID, err)
	}
	return nil
}

// showSale needs no cache: concurrent calls to Status share their trips to Redis.
func (s *shop) showSale(w http.ResponseWriter, r *http.Request) error {
	status, err := s.seller.Status(r.Context(), s.saleID)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, status)
}

// ready makes an update that changes nothing, since a read can work where a
// purchase cannot. It leaves the database out: while that is down the shop can
// still sell, and its orders wait in the queue.
func (s *shop) ready(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), time.Second)
	defer cancel()
	if _, err := s.seller.UpdateSale(ctx, s.saleID); err != nil {
		http.Error(w, "not ready: "+seckill.ErrorCode(err), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ready")
}
