package model

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Quota is seckill.Quota.
type Quota struct {
	Name  string
	Max   int64
	Units int
}

// Quotas is an order's quotas as they end its record, sorted by name:
//
//	quotas = { FD units SP max SP name }
type Quotas string

const quotaMark = "\xfd" // like FE and FF, a byte that UTF-8 never has

// PackQuotas does not check the quotas: what was out of range stays so, for [Quotas.Check] to find.
// Units of 0 become quantity.
func PackQuotas(quotas []Quota, quantity int) Quotas {
	if len(quotas) == 0 {
		return ""
	}
	sorted := append(make([]Quota, 0, MaxQuotas), quotas...)
	slices.SortStableFunc(sorted, func(a, b Quota) int { return strings.Compare(a.Name, b.Name) })
	packed := make([]byte, 0, 256)
	for _, q := range sorted {
		// No stock is so large, so a quantity that is cut here is refused anyway.
		units := cmp.Or(int64(q.Units), min(int64(quantity), MaxUnits))
		packed = strconv.AppendInt(append(packed, quotaMark...), units, 10)
		packed = strconv.AppendInt(append(packed, ' '), q.Max, 10)
		name := q.Name[:min(len(q.Name), 2*MaxMetadataBytes)]
		packed = append(append(packed, ' '), strings.ReplaceAll(name, quotaMark, fieldMark)...)
	}
	return Quotas(packed)
}

// All yields the quotas by name. A number that is unreadable comes out negative.
func (q Quotas) All() iter.Seq[Quota] {
	return func(yield func(Quota) bool) {
		for rest, more := strings.CutPrefix(string(q), quotaMark); more; {
			var w words
			w.rest, rest, more = strings.Cut(rest, quotaMark)
			var quota Quota
			quota.Units = int(w.number(math.MinInt, math.MaxInt))
			quota.Max = w.number(math.MinInt64, math.MaxInt64)
			quota.Name = w.rest
			if !yield(quota) {
				return
			}
		}
	}
}

// Filled returns the quotas with quantity in place of each Units of 0.
func (q Quotas) Filled(quantity int) Quotas {
	if !strings.Contains(string(q), quotaMark+"0 ") {
		return q
	}
	return PackQuotas(slices.Collect(q.All()), quantity)
}

// Check returns [ErrInvalid] if the quotas are not ones that an order can have.
func (q Quotas) Check() error {
	if strings.Count(string(q), quotaMark) > MaxQuotas {
		return Invalidf("there are more than %d Quotas", MaxQuotas)
	}
	var previous string
	for quota := range q.All() {
		if err := CheckQuota(quota.Name, quota.Max, quota.Units); err != nil {
			return err
		}
		if quota.Name <= previous {
			return Invalidf("Quota.Name %q is given twice", quota.Name)
		}
		previous = quota.Name
	}
	return nil
}

// takeTheSame reports whether both take the same units under the same names, whatever their Max.
func (q Quotas) takeTheSame(other Quotas) bool {
	return q == other || slices.EqualFunc(slices.Collect(q.All()), slices.Collect(other.All()),
		func(a, b Quota) bool { return a.Name == b.Name && a.Units == b.Units })
}

// DecodeShortage reads what follows a script's code for a quota that has no room: "unitsLeft name".
func DecodeShortage(text string) (name string, left int64) {
	w := words{rest: text}
	left = w.number(0, MaxUnits)
	return w.rest, left
}

// QuotaCount is what Redis keeps under a name; quotas.lua has the stored form.
type QuotaCount struct {
	Used, Limit, WrittenOff int64
	// Uses is how many orders and places keep the name stored.
	Uses int64
}

// DecodeQuotaCount reads a count, of which an empty one is zero.
func DecodeQuotaCount(text string) (QuotaCount, error) {
	if text == "" {
		return QuotaCount{}, nil
	}
	w := words{rest: text}
	count := QuotaCount{Used: w.number(0, math.MaxInt64), Uses: w.number(0, math.MaxInt64), Limit: w.number(0, MaxUnits)}
	_, _ = w.next(), w.next() // the Max, and when it was given
	count.WrittenOff = w.number(0, math.MaxInt64)
	if w.bad {
		return QuotaCount{}, fmt.Errorf("%w: a quota's count is unreadable", ErrSaleDamaged)
	}
	return count, nil
}

// Limit is an event: the Max that a call gave for a name which the sale does not own.
type Limit struct {
	SaleID, Name string
	Max          int64
	At           time.Time
}

// DecodeLimit reads the event that quotas.lua writes: "L" time SP max SP saleID FF name.
func DecodeLimit(event string) (Limit, bool) {
	rest, isLimit := strings.CutPrefix(event, "L")
	if !isLimit {
		return Limit{}, false
	}
	w := words{rest: rest}
	limit := Limit{At: w.time(), Max: w.number(0, MaxUnits)}
	limit.SaleID, limit.Name, _ = strings.Cut(w.rest, recordMark)
	return limit, !w.bad
}
