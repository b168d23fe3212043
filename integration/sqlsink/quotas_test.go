package sqlsink_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/seckill/seckill"
)

func within(o seckill.Order, names ...string) seckill.Order {
	var quotas []seckill.Quota
	for i, name := range names {
		quotas = append(quotas, seckill.Quota{Name: name, Max: 1e12 - int64(i), Units: i + 1})
	}
	o.Quotas = seckill.NewQuotas(quotas...)
	return o
}

func TestQuotasComeBackAsTheyWereSaved(t *testing.T) {
	onEach(t, func(t store) {
		sink := t.sink()
		orders := manyOrders(1100, seckill.Pending) // more than a page
		var longest []string
		for i := range 16 {
			longest = append(longest, fmt.Sprintf("%s%04d", strings.Repeat("🍵", 31), i))
		}
		for i := range orders {
			if i%3 > 0 {
				orders[i] = within(orders[i], longest[:1+i%16]...)
			}
		}
		orders[0] = within(orders[0], "a", "A", "a ", "á", "NULL", `'"\{},`, "\n")
		t.save(sink, orders...)
		orders[0].State = seckill.Cancelled
		t.save(sink, orders[:5]...)
		t.wantSaved(sink, "tea", orders...)

		t.exec("DELETE FROM seckill_orders") // as a host that archives only the table that it knows
		t.save(sink, within(order(1, seckill.Expired, 1), longest[:2]...))
		t.wantSaved(sink, "tea", within(order(1, seckill.Expired, 1), longest[:2]...))
	})
}

func TestLaterDeadlineReplacesAnEarlierOne(t *testing.T) {
	onEach(t, func(t store) {
		sink := t.sink(t.journal())
		held := order(1, seckill.Pending, 1)
		held.ExpiresAt = opening.Add(time.Minute)
		extended := held
		extended.ExpiresAt = opening.Add(time.Hour)
		for _, state := range []seckill.Order{held, extended, held, extended} {
			t.save(sink, state)
		}
		t.wantSaved(sink, "tea", extended)
		t.equal("changes", t.number("SELECT COUNT(*) FROM journal"), 2)
		t.equal("units held", t.number("SELECT held FROM seckill_sales"), 1)
	})
}
