package sqlsink_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/sqlsink"
)

func savedSale(id string, created, version int64) seckill.SavedSale {
	return seckill.SavedSale{KeyPrefix: "shop", ID: id, Created: created, Version: version, Settings: fmt.Sprint(id, created, version)}
}

func claim(id string) seckill.SavedSale {
	return seckill.SavedSale{KeyPrefix: "shop", ID: id, Created: math.MaxInt64}
}

func (t store) saveSales(sink *sqlsink.Sink, sales ...seckill.SavedSale) {
	t.Helper()
	t.ok(sink.SaveSales(t.Context(), sales))
}

func (t store) wantSales(sink *sqlsink.Sink, keyPrefix string, want ...seckill.SavedSale) {
	t.Helper()
	var got []seckill.SavedSale
	for sale, err := range sink.Sales(t.Context(), keyPrefix) {
		t.ok(err)
		got = append(got, sale)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%q has %d sales, want %d:\n got %.500s\nwant %.500s", keyPrefix, len(got), len(want), fmt.Sprint(got), fmt.Sprint(want))
	}
}

func TestEarlierCreationAndThenHigherVersionStands(t *testing.T) {
	rising := []seckill.SavedSale{claim(""), savedSale("", 9, 0), savedSale("", 9, 1<<62), savedSale("", 9, 1<<62+1), savedSale("", 1, 1), savedSale("", 0, 0)}
	onEach(t, func(t store) {
		var firsts, seconds, want []seckill.SavedSale
		for i, a := range rising {
			for j, b := range rising {
				a.ID, b.ID, b.Settings = fmt.Sprint(i, j), fmt.Sprint(i, j), "second"
				firsts, seconds, want = append(firsts, a), append(seconds, b), append(want, a)
				if j > i {
					want[len(want)-1] = b
				}
			}
		}
		sink := t.sink()
		for _, sales := range [][]seckill.SavedSale{firsts, seconds, nil, firsts} {
			t.saveSales(sink, sales...)
		}
		t.wantSales(sink, "shop", want...)

		t.exec("DELETE FROM seckill_sales")
		t.saveSales(sink, slices.Concat(firsts, seconds, firsts)...)
		t.wantSales(sink, "shop", want...)
	})
}

func TestSettingsAndTheGuardShareARow(t *testing.T) {
	onEach(t, func(t store) {
		sink := t.sink()
		t.save(sink, order(1, seckill.Confirmed, 2))
		t.wantSales(sink, "shop")
		t.saveSales(sink, claim("tea"), savedSale("rice", 1, 1))
		t.save(sink, order(2, seckill.Confirmed, 2), inSale("rice", order(3, seckill.Confirmed, 1)))
		t.wantSales(sink, "shop", savedSale("rice", 1, 1), claim("tea"))
		t.saveSales(sink, savedSale("tea", 1, 1))
		t.equal("sold-out sales", t.number("SELECT COUNT(*) FROM seckill_sales WHERE held = stock AND held > 0"), 2)
		t.is(t.refuse(sink, order(4, seckill.Confirmed, 2)), seckill.ErrOutOfStock)

		// The reset after a rehearsal frees the ID for a later creation, under any key prefix.
		t.exec("DELETE FROM seckill_orders WHERE sale_id = 'tea'")
		t.exec("DELETE FROM seckill_sales WHERE id = 'tea'")
		again := savedSale("tea", 2, 1)
		again.KeyPrefix = "real"
		t.saveSales(sink, again)
		t.save(sink, order(4, seckill.Confirmed, 1))
		t.wantSales(sink, "shop", savedSale("rice", 1, 1))
		t.wantSales(sink, "real", again)
	})
}

func TestRefusedSaleKeepsNoOtherFromBeingSaved(t *testing.T) {
	onEach(t, func(t store) {
		sink := t.sink()
		theirs := savedSale("tea", 5, 5)
		theirs.KeyPrefix = "Shop "
		t.saveSales(sink, theirs)
		malformed := savedSale("cake", 1, 1)
		malformed.Settings = "\xff"

		err := sink.SaveSales(t.Context(), []seckill.SavedSale{savedSale("rice", 1, 1), savedSale("tea", 1, 9), malformed, claim("wine")})

		t.is(err, seckill.ErrInvalid)
		t.says(err, `"tea"`, `"Shop "`, `"shop"`, `"cake"`)
		t.wantSales(sink, "shop", savedSale("rice", 1, 1), claim("wine"))
		t.wantSales(sink, "Shop ", theirs)
	})
}

func TestOneKeyPrefixWinsARaceForAnID(t *testing.T) {
	onEach(t, func(t store) {
		sinks := []*sqlsink.Sink{t.sink(), t.reopen("").sink(), t.reopen("").sink()}
		for round := range 5 {
			won := make([]bool, len(sinks))
			t.ok(together(len(sinks), func(i int) error {
				err := sinks[i].SaveSales(t.Context(), []seckill.SavedSale{{KeyPrefix: fmt.Sprint("shop", i), ID: fmt.Sprint(round)}})
				if won[i] = err == nil; errors.Is(err, seckill.ErrInvalid) {
					return nil
				}
				return err
			}))
			t.equal("winners", len(slices.DeleteFunc(won, func(w bool) bool { return !w })), 1)
		}
	})
}

func TestSalesComeBackWholeAPageAtATime(t *testing.T) {
	onEach(t, func(t store) {
		var ours, theirs []seckill.SavedSale
		for n := range 1250 {
			if sale := savedSale(fmt.Sprintf("茶%04d", n), 1, 1); n%5 == 0 {
				sale.KeyPrefix = strings.Repeat("店", 85)
				theirs = append(theirs, sale)
			} else {
				ours = append(ours, sale)
			}
		}
		for i := range 20 { // together with the largest, more than a packet
			ours[i].Settings = strings.Repeat("🍵", 16<<10)
		}
		ours[11].Settings = strings.Repeat("🍵", 1<<18)
		t.db.SetMaxOpenConns(1)
		sink := t.sink()
		t.saveSales(sink, slices.Concat(ours, theirs)...)
		t.wantSales(sink, "shop", ours...)
		t.wantSales(sink, theirs[0].KeyPrefix, theirs...)

		for range sink.Sales(t.Context(), "shop") {
			t.equal("connections in use", t.db.Stats().InUse, 0)
			break
		}
	})
}
