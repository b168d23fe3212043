package batch

import (
	"sync/atomic"
	"time"

	"github.com/seckill/seckill/internal/model"
)

// Refusals remembers for a moment that a sale has refused everyone, so that Buy can repeat that without a trip to
// Redis, a lock or an allocation. Its size is fixed: sales that hash alike push each other out.
type Refusals struct {
	ttl    time.Duration
	origin time.Time // times are kept as durations since this, which read only the monotonic clock
	slots  [4096]slot

	// changes numbers this instance's writes that may have reopened a sale. allChanged is the last that was of any sale.
	changes, allChanged atomic.Uint64
}

type slot struct {
	refusal atomic.Pointer[refusal]
	changed atomic.Uint64 // the last of the changes that was of a sale in this slot
}

type refusal struct {
	saleID  string
	err     error
	until   time.Duration
	changes uint64
}

// NewRefusals returns a memory that keeps each refusal for ttl, or none for 0.
func NewRefusals(ttl time.Duration) *Refusals { return &Refusals{ttl: ttl, origin: time.Now()} }

// Asked is the moment before a batch was sent. A refusal in its reply is no newer than that.
type Asked struct {
	at      time.Duration
	changes uint64
}

// Asking is called before a batch is sent.
func (r *Refusals) Asking() Asked { return Asked{at: time.Since(r.origin), changes: r.changes.Load()} }

func (r *Refusals) slot(saleID string) *slot {
	return &r.slots[model.Hash(saleID)%uint32(len(r.slots))]
}

// Recall returns the sale's refusal, or nil if it must be asked.
func (r *Refusals) Recall(saleID string) error {
	slot := r.slot(saleID)
	last := slot.refusal.Load()
	if last == nil || last.saleID != saleID || last.changes < max(slot.changed.Load(), r.allChanged.Load()) || time.Since(r.origin) >= last.until {
		return nil
	}
	return last.err
}

// Remember notes that a sale refused everyone with err, which stays so for at most holdsFor.
func (r *Refusals) Remember(asked Asked, saleID string, err error, holdsFor time.Duration) {
	if r.ttl > 0 {
		r.slot(saleID).refusal.Store(&refusal{saleID: saleID, err: err, until: asked.at + min(r.ttl, holdsFor), changes: asked.changes})
	}
}

// Forget drops a sale's refusal, and those in replies that are still on their way. An empty ID is every sale's.
func (r *Refusals) Forget(saleID string) {
	changed := &r.allChanged
	if saleID != "" {
		changed = &r.slot(saleID).changed
	}
	for change := r.changes.Add(1); ; {
		if last := changed.Load(); last > change || changed.CompareAndSwap(last, change) {
			return
		}
	}
}
