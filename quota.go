package seckill

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/internal/store"
)

// Quota is a named limit within one sale, such as a size, a tier of tickets, or one for each phone.
// Sizes and tiers belong in the [Sale]. Any other name needs no setting up: Redis counts the units that
// orders hold under each name that is used. Names are compared byte for byte, and are stored with the order.
type Quota struct {
	// Name is 1 to 128 bytes of UTF-8 without NUL, such as "size:42" or "phone:13800000000".
	Name string `json:"name"`
	// Max is the most units that orders may hold under the name, from 0 to 10^12. In [Within] it is ignored if
	// the sale owns the name. Otherwise that of the latest Buy or Join is the limit, also for those who wait.
	Max int64 `json:"max"`
	// Units is how many an order takes, where 0 means its Quantity. In a [SaleStatus], it is how many all orders hold.
	Units int `json:"units"`
}

// Within makes a purchase take units from up to 16 quotas as well as from the sale: from all of them,
// or from none and with a [*QuotaError]. They come back when the order stops holding its units.
// Several Within options add up, and a name given twice is [ErrInvalid].
func Within(quotas ...Quota) BuyOption {
	own := internalQuotas(quotas)
	return func(p purchase) purchase {
		if p.quotas == nil {
			p.quotas = own
		} else if len(p.quotas) <= model.MaxQuotas { // or else there are enough to be refused
			p.quotas = slices.Concat(p.quotas, own)
		}
		return p
	}
}

func internalQuotas(quotas []Quota) []model.Quota {
	quotas = quotas[:min(len(quotas), model.MaxSaleQuotas+1)] // enough to be refused
	converted := make([]model.Quota, len(quotas))
	for i, quota := range quotas {
		converted[i] = model.Quota(quota)
	}
	return converted
}

// Quotas is the quotas of an order or of a sale, sorted by name. It is comparable, its zero value has none, and in
// JSON it is an array of [Quota].
type Quotas struct{ packed model.Quotas }

// NewQuotas is for a [Sale], and for a sink that gives its saved orders back. The call that is given
// them checks them.
func NewQuotas(quotas ...Quota) Quotas { return Quotas{model.PackQuotas(internalQuotas(quotas), 0)} }

// All yields the quotas in the order of their names' bytes.
func (q Quotas) All() iter.Seq[Quota] {
	return func(yield func(Quota) bool) {
		for quota := range q.packed.All() {
			if !yield(Quota(quota)) {
				return
			}
		}
	}
}

// String lists the quotas for a log, as in ["size:42" 1 of 30].
func (q Quotas) String() string {
	var listed []string
	for quota := range q.All() {
		listed = append(listed, fmt.Sprintf("%q %d of %d", quota.Name, quota.Units, quota.Max))
	}
	return "[" + strings.Join(listed, ", ") + "]"
}

// MarshalJSON returns an array, which is empty if there are no quotas.
func (q Quotas) MarshalJSON() ([]byte, error) {
	return json.Marshal(slices.AppendSeq([]Quota{}, q.All()))
}

// UnmarshalJSON reads an array, or null for none.
func (q *Quotas) UnmarshalJSON(text []byte) error {
	var quotas []Quota
	if err := json.Unmarshal(text, &quotas); err != nil {
		return err
	}
	*q = NewQuotas(quotas...)
	return nil
}

// MarshalBinary lets encoding/gob carry an [Order]. The bytes are those of MarshalJSON.
func (q Quotas) MarshalBinary() ([]byte, error) { return q.MarshalJSON() }

// UnmarshalBinary reads what MarshalBinary returns.
func (q *Quotas) UnmarshalBinary(data []byte) error { return q.UnmarshalJSON(data) }

// QuotaError is [ErrQuotaExceeded], with the quota that had no room: the first by name, if several had none.
type QuotaError struct {
	Name string
	// Left is how many units the quota could still give.
	Left int64
}

// Error leaves out the name, which may be a phone number or an address that does not belong in a log.
func (e *QuotaError) Error() string { return fmt.Sprintf("%v: %d left", ErrQuotaExceeded, e.Left) }

// Unwrap returns [ErrQuotaExceeded].
func (e *QuotaError) Unwrap() error { return ErrQuotaExceeded }

// QuotaUsed returns how many units a sale's orders hold under each of up to 256 names, all at one moment.
// A name that nobody has used has 0. Like [Seckiller.Status], it is cheap enough for every page view.
func (s *Seckiller) QuotaUsed(ctx context.Context, saleID string, names ...string) (map[string]int64, error) {
	return call(ctx, s, run.Lookups, &Event{Op: "QuotaUsed", SaleID: saleID}, func() (map[string]int64, error) {
		if err := checkQuotaNames(saleID, names); err != nil {
			return nil, err
		}
		// The batch may still read the names after a caller has left.
		counts, err := s.partitionFor(saleID).quotaCounts.Do(ctx, store.QuotaNames{SaleID: saleID, Names: slices.Clone(names)})
		if err != nil {
			return nil, err
		}
		if counts.Code != store.OK {
			return nil, counts.Code.Err()
		}
		used := make(map[string]int64, len(names))
		for _, name := range names {
			count, err := counts.Of(name)
			if err != nil {
				return nil, err
			}
			used[name] = count.Used
		}
		return used, nil
	})
}

func checkQuotaNames(saleID string, names []string) error {
	if len(names) > model.MaxSaleQuotas {
		return model.Invalidf("there are %d quota names, and the limit is %d", len(names), model.MaxSaleQuotas)
	}
	for _, name := range names {
		if err := model.CheckQuotaName(name); err != nil {
			return err
		}
	}
	return model.CheckSaleID(saleID)
}
