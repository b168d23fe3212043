package seckill

import (
	_ "embed"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/store"
)

// This file is Go's half of seckill.lua: it has a batch of purchases decided, and turns each verdict into an
// order or an error.

//go:embed seckill.lua
var purchaseSource string

var scripts = store.NewScripts(purchaseSource)

// decidePurchases returns a verdict for each purchase of a batch. The store packs them, and sends the script again until it is
// answered or the deadline comes. That is safe because Redis keeps the reply, and gives it to a second run in place of
// selling again. The store also notes the winners in the instance's journal, in case Redis forgets them.
func (s *Seckiller) decidePurchases(p store.Partition, deadline time.Time, purchases []model.Purchase) ([]store.Verdict, error) {
	beforeSend := s.refusals.Asking() // a refusal in the reply is no newer than this
	verdicts, refusals, err := p.ForBatch(deadline).Purchase(s.scope.Alive, purchases)
	for _, refusal := range refusals {
		s.refusals.Remember(beforeSend, refusal.SaleID, refusal.Code.Err(), refusal.HoldsFor)
	}
	return verdicts, err
}

// orderFor is what Buy returns.
func orderFor(wanted *model.Purchase, verdict store.Verdict) (Order, error) {
	switch verdict.Code {
	case store.OK:
		order := *verdict.Made
		order.ID, order.Purchase = verdict.ID, *wanted
		return publicOrder(order), nil
	case store.Repeat:
		first, err := model.DecodeOrder(verdict.Detail)
		if err != nil {
			return Order{}, err
		}
		if !first.TakesTheSame(wanted) {
			return Order{}, ErrKeyConflict
		}
		return publicOrder(first), nil
	}
	return Order{}, refusalError(verdict.Code, verdict.Detail)
}

// refusalError returns the error for a script's code, or nil for OK.
func refusalError(code store.Code, detail string) error {
	if code == store.QuotaExceeded {
		name, left := model.DecodeShortage(detail)
		return &QuotaError{Name: name, Left: left}
	}
	return code.Err()
}
