package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/seckill/seckill"
)

// endedSales has, on 20 November, three sales that have ended and four that have not.
func endedSales(t *testing.T) fixture {
	f := newFixture(t)
	f.setTime(time.Date(2030, 11, 1, 0, 0, 0, 0, time.UTC))
	for _, line := range []string{
		"create held -stock 1 -ends 2030-11-19T00:00Z -pay-within 30d",
		"create old -stock 1 -ends 2030-11-02T00:00Z",
		"create recent -stock 1 -ends 2030-11-20T00:00Z",
		"create selling -stock 1 -ends 2030-11-20T00:01Z",
		"create coming -stock 1 -starts 2030-12-01T00:00Z",
		"create empty -stock 0",
		"create paused -stock 1", "pause paused",
	} {
		f.run(exitOK, strings.Fields(line)...)
	}
	f.buy("held", "ann")
	f.setTime(time.Date(2030, 11, 20, 0, 0, 0, 0, time.UTC))
	return f
}

func (f fixture) mustList(want string, flags ...string) {
	f.t.Helper()
	var ids []string
	for _, sale := range decode[[]listedSale](f.t, f.run(exitOK, append(flags, "list", "-json")...).stdout) {
		ids = append(ids, sale.ID)
	}
	if got := strings.Join(ids, " "); got != want {
		f.t.Errorf("list %v gives %q, want %q", flags, got, want)
	}
}

func TestEndedSalesAreDeletedTogether(t *testing.T) {
	t.Parallel()
	f := endedSales(t)
	f.mustList("held old recent", "-ended")
	f.mustList("old", "-ended-for", "7d")

	contains(t, f.run(exitFailed, "delete", "-ended").stderr, "old ended", "recent ended", "nothing was changed")
	for _, slip := range []string{"-yes", "selling -ended -yes", "-ended=false -yes", "-ended-for -1h -yes", "old selling -yes"} {
		f.run(exitBadInput, strings.Fields("delete "+slip)...)
	}
	contains(t, f.run(exitFailed, "delete", "selling").stderr, "STILL SELLING")
	f.mustList("coming empty held old paused recent selling")

	contains(t, f.run(exitOK, "delete", "-ended-for", "7d", "-yes", "-json").stdout, `[{"sale_id":"old","deleted":true}]`)
	contains(t, f.run(exitOK, "delete", "-ended-for", "7d", "-json").stdout, "[]")
	r := f.typing("y\n").run(exitFailed, "delete", "-ended")
	contains(t, r.stdout, "held sale is busy", "recent deleted")
	contains(t, r.stderr, "deleted 1 of 2")
	if strings.Contains(r.stderr, "recovery") {
		t.Errorf("a pending order is put down to recovery: %s", r.stderr)
	}
	f.mustList("coming empty held paused selling")
}

// A slowAnswer lets something happen before it says yes.
type slowAnswer struct{ meanwhile func() }

func (a slowAnswer) Read(p []byte) (int, error) {
	a.meanwhile()
	return copy(p, "y\n"), io.EOF
}

func TestSaleReopenedDuringTheQuestionIsKept(t *testing.T) {
	t.Parallel()
	f := endedSales(t)
	asked := f.terminal
	asked.stdin = func() io.Reader { return slowAnswer{func() { f.run(exitOK, "set", "old", "-ends", "none") }} }
	contains(t, asked.run(exitFailed, "delete", "-ended-for", "7d").stdout, "old its end was moved")
	contains(t, f.run(exitOK, "show", "old").stdout, "state open")
}

func TestSaleThatEndsDuringTheQuestionIsKept(t *testing.T) {
	t.Parallel()
	f := endedSales(t)
	asked := f.terminal
	asked.stdin = func() io.Reader { return slowAnswer{func() { f.shop.Advance(8 * 24 * time.Hour) }} }
	asked.run(exitOK, "delete", "-ended-for", "7d")
	f.mustList("coming empty held paused recent selling")
}

func TestTellingWhatBecameOfEndedSalesCostsLittleForEach(t *testing.T) {
	const each = 600
	a := app{seckill: newFixture(t).shop.Seckiller}
	var sales []listedSale
	var refusals []error
	for i := range 2 * each {
		var sale listedSale
		sale.ID = fmt.Sprintf(`"茶": %d`, i)
		if sales = append(sales, sale); i%2 == 0 {
			refusals = append(refusals, fmt.Errorf("sale %q: %w", sale.ID, seckill.ErrSaleBusy))
		}
	}
	var reasons map[string]error

	allocations := testing.AllocsPerRun(1, func() { reasons = a.whyKept(t.Context(), sales, errors.Join(refusals...)) })

	if !errors.Is(reasons[sales[2].ID], seckill.ErrSaleBusy) || reasons[sales[3].ID] != nil {
		t.Errorf("a refused sale has the reason %v, and a deleted one %v", reasons[sales[2].ID], reasons[sales[3].ID])
	}
	if allocations > 400*each { // mostly miniredis's, which takes thousands for a script
		t.Errorf("it takes %v allocations for %d sales", allocations, len(sales))
	}
}
