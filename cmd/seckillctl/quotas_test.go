package main

import (
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/seckill/seckill"
)

func TestQuotasAreShownExportedAndRestored(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.run(exitOK, "create", "shoes", "-stock", "5")
	size, phone := seckill.Quota{Name: "size:42", Max: 3}, seckill.Quota{Name: "phone:\x1b[2J", Max: 1}
	order := f.buy("shoes", "ann", seckill.Within(size, phone))
	f.buy("shoes", "bob", seckill.Within(size))

	contains(t, f.run(exitOK, "order", order.ID.String()).stdout, `quota, 1 of 1 "phone:\x1b[2J" quota, 1 of 3 size:42`)
	contains(t, f.run(exitOK, "quotas", "shoes").stdout, `QUOTA USED MAX "phone:\x1b[2J" 1 - size:42 2 -`)
	contains(t, f.run(exitOK, "quotas", "shoes", "size:43", "size:42").stdout, "MAX size:43 0 - size:42 2 -")
	f.run(exitNotFound, "quotas", "socks")
	f.run(exitBadInput, "quotas", "shoes", "")

	export := f.run(exitOK, "export", "shoes").stdout
	fresh := newFixture(t)
	restore := func(wantExit int, file string) result {
		return fresh.typing(file).run(wantExit, "restore", "shoes", "-", "-stock", "5", "-per-user", "1", "-pay-within", "0")
	}
	contains(t, restore(exitBadInput, strings.Replace(export, `"max":3`, `"max":-3`, 1)).stderr, "line 2", "Quota.Max")
	contains(t, restore(exitBadInput, strings.Replace(export, `"quotas":[`, `"quotas":["size:42",`, 1)).stderr, "line 2", "quotas cannot be a JSON string")
	restore(exitOK, export)
	used := decode[map[string]int64](t, fresh.run(exitOK, "quotas", "shoes", "-json").stdout)
	if !maps.Equal(used, map[string]int64{size.Name: 2, phone.Name: 1}) {
		t.Errorf("the restored quotas are %v", used)
	}

	contains(t, f.run(exitOK, "query", "shoes", "sqlite").stdout, "seckill_order_quotas")
}

func TestExtendingAndWritingOffOrders(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.setTime(time.Date(2030, 11, 10, 15, 0, 0, 0, time.UTC))
	f.run(exitOK, "create", "tea", "-stock", "5", "-pay-within", "15m")
	id := f.buy("tea", "ann").ID.String()
	f.setTime(time.Date(2030, 11, 10, 15, 10, 0, 0, time.UTC))

	contains(t, f.run(exitOK, "extend", id, "30m", "-user", "ann").stdout, "expires 2030-11-10T15:30:00Z")
	contains(t, f.run(exitOK, "extend", id, "2030-11-11T00:00+08:00").stdout, "expires 2030-11-10T16:00:00Z")
	contains(t, f.run(exitOK, "extend", id, "10m").stderr, "already later")
	contains(t, f.run(exitBadInput, "extend", id, "30").stderr, "UNTIL")
	f.run(exitNotFound, "extend", id, "2h", "-user", "bob")

	f.run(exitOK, "cancel", id, "-no-restock")
	contains(t, f.run(exitOK, "show", "tea").stdout, "stock 4 remaining 4")
	contains(t, f.run(exitFailed, "extend", id, "2h").stderr, "cancelled")
}

func TestEditingARunningSale(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.run(exitOK, "create", "tea", "-stock", "5", "-per-user", "2", "-pay-within", "15m")
	contains(t, f.run(exitOK, "add-stock", "tea", "+10").stdout, "stock 15")
	contains(t, f.run(exitOK, "add-stock", "tea", "--", "-3").stdout, "stock 12")
	f.run(exitBadInput, "add-stock", "tea", "--", "-13")
	f.run(exitBadInput, "add-stock", "tea", "1.5")
	contains(t, f.run(exitOK, "set", "tea", "-per-user", "4").stdout, "stock 12", "per user 4 pay within 15m0s")
	contains(t, f.run(exitOK, "set", "tea", "-pay-within", "0").stdout, "per user 4 pay within -")
}

func TestOwnQuotasAreCreatedShownAndRestocked(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	contains(t, f.run(exitOK, "create", "shoes", "-stock", "3", "-quota", "42=1", "-quota", "a=b=2").stdout, "quota, 0 of 1 42", "quota, 0 of 2 a=b")
	f.buy("shoes", "ann", seckill.Within(seckill.Quota{Name: "42"}))
	contains(t, f.run(exitOK, "quotas", "shoes").stdout, "MAX 42 1 1 a=b 0 2")

	contains(t, f.run(exitOK, "add-stock", "shoes", "4", "-within", "42").stdout, "stock 7", "quota, 1 of 5 42", "quota, 0 of 2 a=b")
	contains(t, f.run(exitOK, "restock", "shoes", "9", "-quota", "43=2").stdout, "stock 9", "quota, 0 of 2 43")
	contains(t, f.run(exitOK, "set", "shoes", "-quota", "42=1").stdout, "stock 9", "quota, 1 of 1 42")
	for _, slip := range []string{
		"add-stock shoes 1 -within 44", "restock shoes 20 -quota 42=0", "set shoes -quota 42", "set shoes -quota 42=x", "set shoes -quota 42=5 -quota 42=6",
	} {
		f.run(exitBadInput, strings.Fields(slip)...)
	}
	contains(t, f.run(exitOK, "show", "shoes").stdout, "stock 9", "quota, 1 of 1 42")

	restore := strings.Fields("restore shoes - -stock 9 -per-user 1 -pay-within 0 -quota 42=8")
	export := f.run(exitOK, "export", "shoes").stdout
	contains(t, newFixture(t).typing(export).run(exitOK, restore...).stdout, "quota, 1 of 8 42")
	contains(t, f.typing(export).run(exitOK, restore...).stderr, "-quota is not used")
}
