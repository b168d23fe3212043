package main

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/seckill/seckill"
)

// exportedSale runs a sale of 5 units with a paid, a cancelled and a pending
// order, and returns its export.
func exportedSale(t *testing.T) (fixture, string) {
	f := newFixture(t)
	f.run(exitOK, "create", "tea", "-stock", "5", "-pay-within", "1h")
	_, err := f.shop.Confirm(t.Context(), f.buy("tea", "ann", seckill.IdempotencyKey("k")).ID)
	must(t, err)
	_, err = f.shop.Cancel(t.Context(), f.buy("tea", "bob").ID)
	must(t, err)
	f.buy("tea", "张三", seckill.Metadata("🎁\r\n"))
	must(t, f.shop.Drain(t.Context()))
	return f, f.export()
}

func (f fixture) export() string { return f.run(exitOK, "export", "tea").stdout }

// orderLines returns an export's orders, by ID.
func orderLines(export string) []string {
	lines := slices.Collect(strings.Lines(export))
	return slices.Sorted(slices.Values(lines[1 : len(lines)-1]))
}

func restoreArgs(path string) []string {
	return []string{"restore", "tea", path, "-stock", "5", "-per-user", "1", "-pay-within", "1h"}
}

func TestRestoreAfterRedisIsWiped(t *testing.T) {
	t.Parallel()
	f, export := exportedSale(t)
	path := writeFile(t, export)
	contains(t, f.run(exitOK, "audit", "tea", path).stdout, "in Redis 3", "in the file 3", "differences 0")

	f = newFixture(t)
	contains(t, f.run(exitBadInput, "restore", "tea", path).stderr, "-stock")
	contains(t, f.run(exitBadInput, "restore", "tea", path, "-stock", "5", "-per-user", "1").stderr, "-pay-within")
	contains(t, f.run(exitBadInput, "restore", "tea", path, "-stock", "5", "-pay-within", "1h").stderr, "-per-user")
	contains(t, f.run(exitOK, restoreArgs(path)...).stdout, "orders added 3", "state paused", "remaining 3", "pending 1", "confirmed 1")
	f.typing(export).run(exitOK, "audit", "tea", "-")
	f.run(exitOK, "audit", "tea")

	// Now the settings survive, so the flags are not needed.
	if again := decode[seckill.RestoreReport](t, f.run(exitOK, "restore", "tea", path, "-json").stdout); again != (seckill.RestoreReport{}) {
		t.Errorf("a second restore reports %+v", again)
	}
	f.run(exitOK, "resume", "tea")
	if _, err := f.shop.Buy(t.Context(), "tea", "ann"); !errors.Is(err, seckill.ErrDuplicateOrder) {
		t.Errorf("a past buyer gets %v", err)
	}
}

// An export has orders that were still queued, and the sink may never have seen them.
func TestRestoreSendsTheOrdersToTheSinkUnlessTheyCameFromIt(t *testing.T) {
	t.Parallel()
	_, export := exportedSale(t)
	saved := strings.Join(orderLines(export), "")
	for flag, want := range map[string]int{"-from-sink=false": 3, "-from-sink": 0} {
		f := newFixture(t)
		f.typing(saved).run(exitOK, append(restoreArgs("-"), flag)...)
		must(t, f.shop.Drain(t.Context()))
		if got := len(f.shop.Sink.Orders()); got != want {
			t.Errorf("with %s the sink gets %d orders, want %d", flag, got, want)
		}
	}
	contains(t, newFixture(t).typing(export).run(exitBadInput, append(restoreArgs("-"), "-from-sink")...).stderr, "is an export")
}

func TestDeletedSaleIsNotRestored(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.run(exitOK, "create", "tea", "-stock", "5")
	f.run(exitOK, "delete", "tea", "-yes")
	contains(t, f.run(exitFailed, append(restoreArgs("-"), "-allow-empty")...).stderr, "was deleted")
}

func TestAuditListsWhatDiffers(t *testing.T) {
	t.Parallel()
	f, export := exportedSale(t)
	lines := orderLines(export)
	id := decode[seckill.Order](t, lines[0]).ID.String()
	contains(t, f.typing(lines[1]+lines[2]).run(exitDiffers, "audit", "tea", "-").stdout, "differences 1", "not_saved "+id)
}

func TestRestoreReportsAnOversoldSale(t *testing.T) {
	t.Parallel()
	_, export := exportedSale(t)
	r := newFixture(t).typing(export).run(exitDiffers, "restore", "tea", "-", "-stock", "1", "-per-user", "1", "-pay-within", "1h")
	contains(t, r.stdout, "units oversold 1", "remaining -1")
	contains(t, r.stderr, "stock is 1, but was 5")
}

func TestRestoreRefusesAnEmptyFileUnlessTold(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	contains(t, f.typing("\n").run(exitBadInput, restoreArgs("-")...).stderr, "-allow-empty")
	f.run(exitNotFound, "show", "tea")
	contains(t, f.run(exitOK, append(restoreArgs("-"), "-allow-empty")...).stdout, "remaining 5")
}

func TestRestoreRefusesAnOrderThatRedisGivesToAnotherUser(t *testing.T) {
	t.Parallel()
	f, export := exportedSale(t)
	r := f.typing(strings.Replace(strings.Join(orderLines(export), ""), "bob", "eve", 1)).run(exitBadInput, "restore", "tea", "-")
	contains(t, r.stderr, "line 2: ", `of user "bob"`)
	contains(t, f.run(exitOK, "show", "tea").stdout, "state open")
}

func TestExportThatWasCutIsRefused(t *testing.T) {
	t.Parallel()
	live, export := exportedSale(t)
	wiped := newFixture(t)
	lines := slices.Collect(strings.Lines(export))
	for kept := 1; kept < len(lines); kept++ {
		cut := strings.Join(lines[:kept], "")
		contains(t, wiped.typing(cut).run(exitBadInput, append(restoreArgs("-"), "-allow-empty", "-trust-file")...).stderr, "cut short")
	}
	contains(t, live.typing(lines[0]+lines[1]).run(exitBadInput, "audit", "tea", "-").stderr, "cut short")
	wiped.run(exitNotFound, "show", "tea")
}

func TestReleaseTwosExportIsRestoredAndExportedAsASCII(t *testing.T) {
	t.Parallel()
	const path = "testdata/release2-export.jsonl"
	old, err := os.ReadFile(path)
	must(t, err)
	f := newFixture(t)
	contains(t, f.run(exitOK, restoreArgs(path)...).stderr, "without a count")

	export := f.export()
	if strings.ContainsFunc(export, func(r rune) bool { return r > unicode.MaxASCII }) {
		t.Errorf("the export is not ASCII:\n%s", export)
	}
	contains(t, export, `"Jos\u00e9"`, `"\u5c0f\u660e\ud83c\udf81"`)
	if got, want := decodeAll(t, orderLines(export)), decodeAll(t, slices.Collect(strings.Lines(string(old)))); !slices.Equal(got, want) {
		t.Errorf("restored %+v, want %+v", got, want)
	}
	if r := f.typing(export).run(exitOK, "audit", "tea", "-"); r.stderr != "" {
		t.Errorf("a whole export gets the warning %q", r.stderr)
	}
}

func decodeAll(t *testing.T, lines []string) (orders []seckill.Order) {
	for _, line := range lines {
		orders = append(orders, decode[seckill.Order](t, line))
	}
	return orders
}

func TestBadLineIsNamedBeforeAnythingChanges(t *testing.T) {
	t.Parallel()
	live, export := exportedSale(t)
	good := orderLines(export)[0]
	id := decode[seckill.Order](t, good).ID
	with := func(old, replacement string) string {
		return export + strings.Replace(good, old, replacement, 1) + export
	}

	for cause, text := range map[string]string{
		"seckillctl export":          with("{", "id,user_id"),
		"gives order " + id.String(): with(`"user_id":"`, `"user_id":"not `),
		"cake":                       with(`"tea"`, `"cake"`),
		"paid":                       with("confirmed", "paid"),
	} {
		contains(t, live.typing(text).run(exitBadInput, restoreArgs("-")...).stderr, "standard input, line 6: ", cause)
	}
	stolen := strings.Replace(good, `"user_id":"`, `"user_id":"not `, 1)
	contains(t, live.typing(stolen).run(exitBadInput, restoreArgs("-")...).stderr, "line 1: ", "clashes with order "+id.String())
	contains(t, live.run(exitOK, "show", "tea").stdout, "state open")
}

func TestFileInTheWrongZoneNeedsTrust(t *testing.T) {
	t.Parallel()
	_, export := exportedSale(t)
	f := newFixture(t)
	shifted := f.typing(strings.ReplaceAll(export, `Z"`, `+08:00"`))
	contains(t, shifted.run(exitBadInput, restoreArgs("-")...).stderr, "line 2: ", "wrong zone", "nothing was changed")
	f.run(exitNotFound, "show", "tea")
	contains(t, shifted.run(exitOK, append(restoreArgs("-"), "-trust-file")...).stdout, "orders added 3")
}

func TestRoundingIsNamedWhenTheLibraryRefusesAnID(t *testing.T) {
	t.Parallel()
	f, export := exportedSale(t)
	first := orderLines(export)[0]
	order := decode[seckill.Order](t, first)
	// Fifteen digits, as a spreadsheet keeps. The ID goes a little lower until it leaves the sale's partition.
	rounded := order.ID / 1000 * 1000
	for rounded>>4&0xff == order.ID>>4&0xff {
		rounded -= 1000
	}
	text := strings.Replace(first, `"`+order.ID.String()+`"`, rounded.String(), 1)
	contains(t, f.typing(text).run(exitBadInput, "audit", "tea", "-").stderr, "line 1: ", "not one that this library made", "look rounded")
}

func TestPaymentsWriteOffsAndImportsAreShownAndRestored(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	old := seckill.Order{UserID: "ann", Quantity: 1, State: seckill.Confirmed, IdempotencyKey: "7", CreatedAt: f.shop.Now().Add(-8 * time.Hour)}
	_, err := f.shop.Import(t.Context(), seckill.Sale{ID: "tea", Stock: 5, PayWithin: time.Hour}, func(yield func(seckill.Order, error) bool) { yield(old, nil) })
	must(t, err)
	f.run(exitOK, "resume", "tea")
	id := f.buy("tea", "bob").ID.String()
	contains(t, f.run(exitOK, "confirm", id, "-payment", "pay\x1b1").stdout, `payment "pay\x1b1"`)
	contains(t, f.run(exitFailed, "refund", id, "-payment", "another", "-json").stderr, "already_paid")
	contains(t, f.run(exitOK, "refund", id, "-no-restock").stdout, "written off yes")

	export, fresh := f.export(), newFixture(t)
	contains(t, export, `"imported":true`, `"written_off":true`, `"payment_id":"pay\u001b1"`)
	fresh.typing(export).run(exitOK, restoreArgs("-")...)
	if got, want := slices.Sorted(strings.Lines(fresh.export())), slices.Sorted(strings.Lines(export)); !slices.Equal(got, want) {
		t.Errorf("restored %s, want %s", got, want)
	}
}

func TestOrdersFromAClockFarAheadAreRestored(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	now := f.shop.Now()
	f.run(exitOK, "create", "tea", "-stock", "5", "-pay-within", "1h")
	f.setTime(now.AddDate(20, 0, 0))
	early := f.buy("tea", "ann")
	f.setTime(now)
	f.run(exitOK, "confirm", early.ID.String())
	f.buy("tea", "bob")

	contains(t, newFixture(t).typing(f.export()).run(exitOK, restoreArgs("-")...).stdout, "orders added 2")
}

func TestResumeAllEndsOnlyRecoverysPauses(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, id := range []string{"tea", "rice", "mine"} {
		f.run(exitOK, "create", id, "-stock", "5")
	}
	f.run(exitOK, "pause", "mine")
	must(t, f.shop.Drain(t.Context())) // by which the application has seen them
	rollBack := f.shop.Snapshot()
	f.run(exitOK, "add-stock", "tea", "1") // a change that no running instance has made
	f.buy("tea", "ann")
	rollBack()
	must(t, f.shop.Drain(t.Context()))
	contains(t, f.run(exitOK, "list").stdout, "mine paused 5", "rice paused by recovery", "tea paused by recovery")

	f.run(exitBadInput, "resume")
	f.run(exitBadInput, "resume", "tea", "-all")
	contains(t, f.answering("n\n").run(exitFailed, "resume", "-all").stderr, "rice paused by recovery", "nothing was changed")
	contains(t, f.run(exitOK, "resume", "-all").stdout, "rice open", "tea open")
	contains(t, f.run(exitOK, "list").stdout, "mine paused 5", "rice open", "tea open")
	contains(t, f.run(exitOK, "resume", "-all", "-json").stdout, "[]")
}
