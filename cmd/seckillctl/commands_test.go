package main

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/seckill/seckill"
)

func TestSaleFromCreationToDeletion(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.setTime(time.Date(2030, 11, 10, 15, 0, 0, 0, time.UTC))
	contains(t, f.run(exitOK, "list", "-json").stdout, "[]")

	created := f.run(exitOK, "-stock", "0100", "create", "-per-user=2", "tea", "--pay-within", "PT15M", "-starts", "2030-11-11T00:00:00+08:00")
	contains(t, created.stdout, "state not started", "stock 100", "per user 2", "pay within 15m0s", "starts 2030-11-10T16:00:00Z", "ends -")
	contains(t, f.run(exitFailed, "create", "tea", "-stock", "5").stderr, "seckillctl: sale ID is taken")

	f.run(exitOK, "create", "cake", "-stock", "0")
	contains(t, f.run(exitOK, "list").stdout, "cake sold out 0 0 0 0 - - tea not started 100 100")
	contains(t, f.run(exitOK, "restock", "cake", "7").stdout, "state open", "remaining 7")
	contains(t, f.run(exitOK, "pause", "cake").stdout, "state paused")
	if status := decode[seckill.SaleStatus](t, f.run(exitOK, "show", "cake", "-json").stdout); !status.Paused || status.Stock != 7 {
		t.Errorf("show -json gives %+v", status)
	}
	contains(t, f.run(exitOK, "resume", "cake").stdout, "state open")

	for _, answer := range []string{"", "\n", "n\n", "yesterday\n"} {
		contains(t, f.typing(answer).run(exitFailed, "delete", "cake").stderr, "[y/N]", "nothing was changed")
	}
	f.run(exitOK, "show", "cake")
	f.typing("Y\r\n").run(exitOK, "delete", "cake")
	f.run(exitNotFound, "show", "cake")
	f.run(exitOK, "delete", "tea", "-yes")
	f.run(exitNotFound, "delete", "never")
}

func TestLookingUpOrders(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.run(exitOK, "create", "tea", "-stock", "5")
	order := f.buy("tea", "-张三", seckill.Metadata("<gift>"))
	id := order.ID.String()

	contains(t, f.run(exitOK, "order", id).stdout, "order "+id, "user -张三", "state confirmed", "metadata <gift>")
	if got := decode[seckill.Order](t, f.run(exitOK, "order", id, "-json").stdout); got != order {
		t.Errorf("order -json gives %+v, want %+v", got, order)
	}
	contains(t, f.run(exitOK, "user", "--", "tea", "-张三").stdout, id+" 1 confirmed")
	contains(t, f.run(exitOK, "user", "tea", "nobody", "-json").stdout, "[]")
	f.run(exitNotFound, "order", (order.ID + 1).String())
	f.run(exitBadInput, "order", "12ab")
	f.run(exitBadInput, "restock", "tea", "0") // below the units held
}

func TestParkedOrderIsListedAndRetried(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.run(exitOK, "create", "tea", "-stock", "5")
	f.shop.Sink.Fail(seckill.Permanent(errors.New("no such user")))
	first, second := f.buy("tea", "ann"), f.buy("tea", "bob")
	f.drainToParked()
	contains(t, f.run(exitOK, "queue").stdout, "queued 0", "parked 2")
	contains(t, f.run(exitOK, "parked").stdout, first.ID.String()+" tea ann confirmed", "manual", "no such user")
	contains(t, f.run(exitFailed, "delete", "tea", "-yes").stderr, "busy")

	f.shop.Sink.Fail(nil)
	contains(t, f.run(exitOK, "retry", first.ID.String()).stdout, "queued again 1")
	contains(t, f.run(exitNotFound, "retry", first.ID.String()).stderr, "among the parked")
	if left := decode[[]seckill.ParkedOrder](t, f.run(exitOK, "parked", "-json").stdout); len(left) != 1 || left[0].Order != second {
		t.Errorf("still parked: %+v", left)
	}
	contains(t, f.run(exitOK, "retry", "-all", "-json").stdout, `{"retried":1}`)
	must(t, f.shop.Drain(t.Context()))
	if saved := f.shop.Sink.Orders(); len(saved) != 2 {
		t.Errorf("saved %v", saved)
	}
}

func TestKeyPrefix(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.run(exitOK, "create", "tea", "-stock", "1", "-prefix", "shop")
	f.run(exitNotFound, "show", "tea")
	f.env[envKeyPrefix] = "shop"
	f.run(exitOK, "show", "tea")
	f.run(exitNotFound, "show", "tea", "-prefix", "other")
}

func TestUsersTextCannotDriveTheTerminal(t *testing.T) {
	t.Parallel()
	const text, shown = "a\x1b[2J\n\t\u009b\u202eb", `"a\x1b[2J\n\t\u009b\u202eb"`
	f := newFixture(t)
	f.run(exitOK, "create", text, "-stock", "1")
	f.shop.Sink.Fail(seckill.Permanent(errors.New(text)))
	order := f.buy(text, text, seckill.Metadata(text), seckill.IdempotencyKey(text))
	f.drainToParked()

	for _, r := range []result{
		f.run(exitOK, "list"), f.run(exitOK, "show", text), f.run(exitOK, "order", order.ID.String()), f.run(exitOK, "parked"),
		f.run(exitFailed, "delete", text), f.run(exitBadInput, "audit", text, text), f.run(exitBadInput, "-"+text),
	} {
		if output := r.stdout + r.stderr; strings.ContainsAny(output, "\x1b\t\u009b\u202e") || !strings.Contains(output, strings.Trim(shown, `"`)) {
			t.Errorf("not escaped: %q", output)
		}
	}
}

func TestBadArgumentsNameTheirCause(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for line, want := range map[string]string{
		"":                                 "name a command",
		"sell tea":                         `no command "sell"`,
		"show":                             "seckillctl show SALE",
		"show a b":                         "seckillctl show SALE",
		"show a -stock 1":                  "show has no flag -stock",
		"show a -colour":                   "-colour",
		"show a -timeout":                  "needs an argument",
		"create a":                         "needs -stock",
		"create a -stock 1,000":            "whole number",
		"create a -stock -1":               "Stock",
		"create a -pay-within 15":          "with its unit",
		"create a -starts 2030-11-11":      "with its zone",
		"create a -stock 1.000":            "whole number",
		"create a -stock 1 -stock 10":      "-stock is given twice",
		"create a -stock 1 -per-user 0":    "at least 1",
		"create a -stock 1 -pay-within 1M": "minutes or months",
		"create a -stock 1 -prefix -line":  "-prefix needs a value",
		"list -prefix=":                    "-prefix needs a value",
		"list -redis=":                     "-redis needs a value",
		"list -server-name cache":          "rediss://",
		"restock a +5":                     "new total",
		"retry":                            "either order IDs or -all",
		"retry 1 -all":                     "either order IDs or -all",
		"list -cacert ca.pem":              "rediss://",
		"restore a missing -stock 1 -per-user 1 -pay-within 0": "open missing",
		"create a -stock 1 -per-user 1x":                       "whole number",
	} {
		contains(t, f.run(exitBadInput, strings.Fields(line)...).stderr, want)
	}
	contains(t, terminal{t: t}.run(exitBadInput, "list").stderr, envRedisURL)
}

func TestErrorsAsJSON(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for code, r := range map[string]result{
		"sale_not_found": f.run(exitNotFound, "show", "tea", "-json"),
		"invalid":        f.run(exitBadInput, "show", "-colour", "-json"),
	} {
		if got := decode[map[string]string](t, r.stderr); got["code"] != code || got["error"] == "" || r.stdout != "" {
			t.Errorf("got %+v, want the code %s", r, code)
		}
	}
}

func TestUnconfirmedWriteHasItsOwnExitCode(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.run(exitOK, "create", "tea", "-stock", "1")
	id := f.buy("tea", "ann").ID.String()
	f.shop.LoseNextReply()
	f.run(exitOutcomeUnknown, "refund", id)
}

func TestHelpNeedsNoRedis(t *testing.T) {
	t.Parallel()
	term := terminal{t: t}
	general := term.run(exitOK, "-h").stdout
	contains(t, general, "Exit codes", "-redis URL")
	for _, cmd := range commands {
		contains(t, general, cmd.synopsis())
		help := term.run(exitOK, cmd.name, "--help").stdout
		for _, name := range cmd.flags {
			contains(t, help, "-"+name)
		}
		if other := term.run(exitOK, "help", cmd.name).stdout; other != help {
			t.Errorf("help %s differs from --help", cmd.name)
		}
	}
}

func TestQueueWarnsOfAMistypedPrefix(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.run(exitOK, "create", "tea", "-stock", "5")
	contains(t, f.run(exitOK, "queue", "-prefix", "typo").stderr, "no sale under this key prefix")
	if r := f.run(exitOK, "queue"); r.stderr != "" {
		t.Errorf("the right prefix gets %q", r.stderr)
	}
}

func TestSetKeepsTheBoundThatIsNotGiven(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.run(exitOK, "create", "tea", "-stock", "5", "-starts", "2030-11-11 00:00 UTC")
	contains(t, f.run(exitOK, "set", "tea", "-ends", "2030-11-12T00:00+08:00").stdout, "starts 2030-11-11T00:00:00Z ends 2030-11-11T16:00:00Z")
	contains(t, f.run(exitBadInput, "set", "tea", "-starts", "2031-01-01T00:00Z").stderr, "not after")
	contains(t, f.run(exitOK, "set", "tea", "-starts", "none").stdout, "starts - ends 2030-11-11T16:00:00Z")
	contains(t, f.run(exitBadInput, "set", "tea").stderr, "-starts, -ends")
	f.run(exitNotFound, "set", "cake", "-ends", "none")
}

func TestChangingOrders(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	opening := time.Date(2030, 11, 11, 0, 0, 0, 0, time.UTC)
	f.setTime(opening)
	f.run(exitOK, "create", "tea", "-stock", "5", "-pay-within", "15min")
	ann, bob, eve := f.buy("tea", "ann").ID.String(), f.buy("tea", "bob").ID.String(), f.buy("tea", "eve").ID.String()

	f.run(exitNotFound, "confirm", ann, "-user", "bob")
	f.run(exitBadInput, "confirm", ann, "-user", "") // an unset shell variable must not lift the check
	contains(t, f.run(exitFailed, "refund", ann).stderr, "it is pending", "cancel")
	for range 2 {
		contains(t, f.run(exitOK, "confirm", ann, "-user", "ann").stdout, "state confirmed")
	}
	contains(t, f.run(exitFailed, "cancel", ann).stderr, "it is confirmed", "refund")
	contains(t, f.run(exitOK, "refund", ann).stdout, "state refunded")
	contains(t, f.run(exitOK, "cancel", bob, "-json").stdout, `"state":"cancelled"`)

	f.setTime(opening.Add(time.Hour))
	contains(t, f.run(exitFailed, "confirm", eve).stderr, "it is expired", "-late")
	contains(t, f.run(exitOK, "confirm", eve, "-late").stdout, "state confirmed")
	contains(t, f.run(exitOK, "show", "tea").stdout, "remaining 4 pending 0 confirmed 1")
}

func TestChangeOfAnOrderIsShownAndAskedAtATerminal(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.run(exitOK, "create", "tea", "-stock", "5", "-pay-within", "15m")
	order := f.buy("tea", "ann")
	id := order.ID.String()

	for _, line := range [][]string{{"confirm", id}, {"extend", id, "1h"}, {"cancel", id}, {"refund", id}} {
		contains(t, f.answering("\n").run(exitFailed, line...).stderr, "user ann", "this order? [y/N]", "nothing was changed")
	}
	if got, err := f.shop.Order(t.Context(), order.ID); err != nil || got != order {
		t.Errorf("after four noes the order is %+v, %v", got, err)
	}
	f.answering("").run(exitOK, "extend", id, "1h", "-user", "ann")
	contains(t, f.answering("").run(exitOK, "confirm", id, "-yes").stdout, "state confirmed")
	contains(t, f.answering("y\n").run(exitOK, "refund", id).stdout, "state refunded")
}

func TestPastStartWithoutALineIsAskedOnlyAtATerminal(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	past, coming := timestamp(f.shop.Now().Add(-time.Minute)), timestamp(f.shop.Now().Add(time.Hour))
	contains(t, f.answering("").run(exitFailed, "create", "tea", "-stock", "5", "-starts", past).stderr, "Open the sale at once?")
	f.answering("").run(exitOK, "create", "tea", "-stock", "5", "-starts", coming)
	f.answering("").run(exitFailed, "set", "tea", "-starts", past)
	contains(t, f.run(exitOK, "set", "tea", "-starts", past).stdout, "state open")
}

func TestQueryNeedsNoRedis(t *testing.T) {
	t.Parallel()
	term := terminal{t: t}
	contains(t, term.run(exitOK, "query", "tea", "mysql").stdout, "FROM seckill_orders WHERE sale_id = X'746561'")
	contains(t, decode[map[string]string](t, term.run(exitOK, "query", "tea", "psql", "-table-prefix", "shop_", "-json").stdout)["query"], "FROM shop_orders")
	contains(t, term.run(exitBadInput, "query", "tea", "oracle").stderr, "mysql, postgres or sqlite")
	contains(t, term.run(exitBadInput, "query", "tea", "mysql", "-table-prefix", "a b").stderr, "table prefix")
	contains(t, term.run(exitBadInput, "query", "", "mysql").stderr, "sale ID is empty")
}

func TestBoundsThatAreSetAtOnceBothStand(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.run(exitOK, "create", "tea", "-stock", "5")
	for _, day := range []string{"01", "02", "03", "04", "05"} {
		var both sync.WaitGroup
		both.Go(func() { f.run(exitOK, "set", "tea", "-starts", "2090-01-"+day+"T00:00Z") })
		both.Go(func() { f.run(exitOK, "set", "tea", "-ends", "2091-01-"+day+"T00:00Z") })
		both.Wait()
		contains(t, f.run(exitOK, "show", "tea").stdout, "starts 2090-01-"+day, "ends 2091-01-"+day)
	}
}
