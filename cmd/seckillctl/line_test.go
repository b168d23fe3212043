package main

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/seckill/seckill"
)

var (
	opening   = time.Date(2030, 11, 11, 0, 0, 0, 0, time.UTC)
	earlyOnes = []string{"ann", "bob", "cho", "dan", "eve", "fay", "tab\there", "张三"}
)

// raffle has eight people wait for the opening of a sale of three units.
func raffle(t *testing.T) fixture {
	f := newFixture(t)
	f.setTime(opening.Add(-time.Hour))
	f.run(exitOK, "create", "tea", "-stock", "3", "-line", "-starts", timestamp(opening))
	for _, user := range earlyOnes {
		f.join(user)
	}
	return f
}

func (f fixture) join(userID string) {
	f.t.Helper()
	_, err := f.shop.Join(f.t.Context(), "tea", userID)
	must(f.t, err)
}

func (f fixture) exportLine() (head draw, entrants []entrant) {
	first, rest, _ := strings.Cut(f.run(exitOK, "export-line", "tea").stdout, "\n")
	for text := range strings.Lines(rest) {
		entrants = append(entrants, decode[entrant](f.t, text))
	}
	return decode[draw](f.t, first), entrants
}

func TestLineIsShownBeforeAndAfterTheDraw(t *testing.T) {
	t.Parallel()
	f := raffle(t)
	contains(t, f.run(exitOK, "show", "tea").stdout, "waiting 8", "draw hash", "draw seed withheld")
	contains(t, f.run(exitOK, "place", "tea", "ann").stdout, "position not drawn yet")
	contains(t, f.run(exitOK, "line", "tea").stdout, `not drawn yet "tab\there"`)
	contains(t, f.run(exitNotFound, "place", "tea", "nobody", "-json").stderr, `"not_in_line"`)

	f.setTime(opening)
	f.join("late")

	status := decode[seckill.SaleStatus](t, f.run(exitOK, "show", "tea", "-json").stdout)
	contains(t, f.run(exitOK, "show", "tea").stdout, "waiting 6", "draw hash "+status.DrawHash, "draw seed "+status.DrawSeed)
	contains(t, f.run(exitOK, "place", "tea", "late").stdout, "position 6")
	contains(t, f.run(exitOK, "line", "tea").stdout, "6 late")
	if places := decode[[]seckill.Place](t, f.run(exitOK, "line", "tea", "-json").stdout); len(places) != 6 {
		t.Errorf("the line is %v", places)
	}
	winner := decode[seckill.Order](t, orderLines(f.export())[0])
	contains(t, f.run(exitOK, "place", "tea", winner.UserID).stdout, "served order "+winner.ID.String())
}

func TestOutsiderChecksTheDrawFromTwoExports(t *testing.T) {
	t.Parallel()
	f := raffle(t)
	promised, entered := f.exportLine()
	f.setTime(opening)
	f.join("late")
	revealed, got := f.exportLine()

	digest := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
	if promised.DrawSeed != "" || digest(revealed.DrawSeed) != promised.DrawHash || promised.Entries != 8 || revealed.Entries != 9 {
		t.Fatalf("before the opening %+v, and after it %+v", promised, revealed)
	}
	var want []entrant
	for _, e := range append(entered, entrant{UserID: "late"}) {
		if e != (entrant{UserID: e.UserID}) {
			t.Errorf("the first export gives away %+v", e)
		}
		want = append(want, entrant{UserID: e.UserID, Lot: digest(revealed.DrawSeed + ":" + e.UserID)[:12]})
	}
	slices.SortFunc(want[:len(entered)], func(a, b entrant) int { return strings.Compare(a.Lot, b.Lot) })
	for i := range want {
		want[i].Served, want[i].Position = i < 3, int64(max(i-2, 0))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the second export has\n%v, want\n%v", got, want)
	}
}

func TestSaleWithoutALineShowsNone(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	shown := f.run(exitOK, "create", "tea", "-stock", "3").stdout + f.run(exitOK, "show", "tea", "-json").stdout
	if strings.Contains(shown, "waiting") || strings.Contains(shown, "draw") || strings.Contains(shown, "line") {
		t.Errorf("it shows %s", shown)
	}
	for _, command := range []string{"line", "export-line"} {
		contains(t, f.run(exitBadInput, command, "tea").stderr, "without a Line")
		f.run(exitNotFound, command, "rice")
	}
}

func TestStartThatWouldHoldTheDrawIsAskedFirst(t *testing.T) {
	t.Parallel()
	f := raffle(t)
	lastYear := timestamp(opening.AddDate(-1, 0, 0))
	for _, start := range []string{lastYear, "none"} {
		contains(t, f.run(exitFailed, "set", "tea", "-starts", start).stderr, "hold its draw", "-yes")
	}
	contains(t, f.run(exitOK, "set", "tea", "-starts", timestamp(opening.Add(time.Hour))).stdout, "draw seed withheld")
	contains(t, f.typing("y\n").run(exitOK, "set", "tea", "-starts", lastYear).stdout, "starts "+lastYear)

	create := []string{"create", "cake", "-stock", "3", "-line", "-starts", lastYear}
	contains(t, f.run(exitFailed, create...).stderr, "starts "+lastYear, "hold its draw")
	f.run(exitNotFound, "show", "cake")
	f.run(exitOK, append(create, "-yes")...)
	f.run(exitOK, "set", "cake", "-starts", "none") // it is open already
	f.run(exitOK, "create", "waitlist", "-stock", "3", "-line")
}

func TestRestoreKeepsTheLine(t *testing.T) {
	t.Parallel()
	f := raffle(t)
	f.setTime(opening)
	export := f.export()
	f.terminal = f.typing(export)

	contains(t, f.run(exitOK, "restore", "tea", "-").stdout, "waiting 5")
	contains(t, f.run(exitOK, "restore", "tea", "-", "-line=false").stderr, "-line is not used")

	f.terminal = newFixture(t).typing(export)
	contains(t, f.run(exitBadInput, restoreArgs("-")...).stderr, "give -line", "nothing was changed")
	contains(t, f.run(exitOK, append(restoreArgs("-"), "-line")...).stdout, "orders added 3", "waiting 0", "draw hash")
}
