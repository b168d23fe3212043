package faults

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

var (
	long    = flag.Bool("long", false, "make TestFaults go on for a million calls and 100 faults, with the library's own waits")
	only    = flag.String("fault", "", "make TestFaults run only the faults whose names have this text")
	minutes = flag.Float64("minutes", 0, "with -long, stop repeating faults in time to end after about this many minutes")
)

const longRunCalls, longRunFaults = 1_000_000, 100

// A rig mostly waits, so more of them run at once than t.Parallel would allow.
const rigsAtOnce = 5

// share is a campaign's part of the run.
type share struct {
	calls, faults int
	time          time.Duration // 0 is no bound
}

// TestFaults runs every campaign's faults in a seeded order: once, or with
// -long until each campaign has done its share of the calls and faults.
func TestFaults(t *testing.T) {
	t.Parallel()
	campaigns := selectedCampaigns()
	pace, each := gentle, share{}
	if n := len(campaigns); *long {
		pace, each = brisk, share{longRunCalls/n + 1, longRunFaults/n + 1, time.Duration(*minutes * float64(time.Minute) * rigsAtOnce / float64(n))}
	}
	results := scoreboard{rows: map[string]tally{}}

	turns := make(chan struct{}, rigsAtOnce)
	var running sync.WaitGroup
	for _, c := range campaigns {
		if *long {
			c.setup.hold = 0
		}
		turns <- struct{}{}
		running.Go(func() {
			defer func() { <-turns }()
			t.Run(c.name, func(t *testing.T) { c.run(t, pace, each, &results) })
		})
	}
	running.Wait()
	t.Logf("seed %d\n%s", *seed, &results)
}

func (c campaign) run(t *testing.T, pace pace, share share, results *scoreboard) {
	began := time.Now()
	r := startRig(t, c.setup)
	var done tally
	faults := c.faults()
	order := r.random.Perm(len(faults))
	hasTime := func() bool { return share.time == 0 || time.Since(began) < share.time }
	for done.faults < len(order) || (done.faults < share.faults || done.calls < share.calls) && hasTime() {
		f, start := faults[order[done.faults%len(order)]], time.Now()
		t.Logf("%s, round %d: %s", c.name, done.faults+1, f.name)
		counts, violations := r.play(f, pace)
		t.Logf("%s, round %d took %v: %+v", c.name, done.faults+1, time.Since(start).Round(time.Millisecond), counts)
		for _, v := range violations[:min(len(violations), 10)] {
			t.Errorf("%s, and it is not true that %s: %s", f.name, v.promise, v.detail)
		}
		if t.Failed() {
			return
		}
		done = done.plus(counts)
		results.add(c.setup.describe(f), counts)
	}
}

// describe names a row of the results. Only for a failover does the topology
// change what is promised.
func (s setup) describe(f fault) string {
	if s.noSource {
		s.noSource = false
		return "no source, " + s.describe(f)
	}
	switch {
	case s.minReplicas > 0 && f.harm > changesServer:
		return fmt.Sprintf("%s and `WithMinReplicas(%d)`: %s", s.topology, s.minReplicas, f.name)
	case s.topology != standalone && f.harm > changesServer:
		return fmt.Sprintf("%s: %s", s.topology, f.name)
	}
	kind, _, _ := strings.Cut(f.name, ":")
	return kind
}

type tally struct {
	faults, calls, unknown, orders        int
	lostOrders, lostChanges, surplusUnits int
	visits, pauses                        int
}

func (a tally) plus(b tally) tally {
	return tally{
		a.faults + b.faults, a.calls + b.calls, a.unknown + b.unknown, a.orders + b.orders,
		a.lostOrders + b.lostOrders, a.lostChanges + b.lostChanges, a.surplusUnits + b.surplusUnits,
		a.visits + b.visits, a.pauses + b.pauses,
	}
}

// scoreboard adds up the rounds that passed, and prints the table whose totals are in docs/guarantees.md.
type scoreboard struct {
	mu   sync.Mutex
	rows map[string]tally
}

func (s *scoreboard) add(row string, counts tally) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rows[row] = s.rows[row].plus(counts)
}

func (s *scoreboard) String() string {
	table := "| Fault | Times | Calls | Unknown outcomes | Orders in SQL | Orders lost | Changes lost | Surplus units | Sales paused |\n" +
		"|---|--:|--:|--:|--:|--:|--:|--:|--:|\n"
	row := func(name string, t tally) {
		table += fmt.Sprintf("| %s | %d | %d | %d | %d | %d | %d | %d | %d |\n",
			name, t.faults, t.calls, t.unknown, t.orders, t.lostOrders, t.lostChanges, t.surplusUnits, t.pauses)
	}
	var total tally
	ignoringCase := func(a, b string) int { return strings.Compare(strings.ToLower(a), strings.ToLower(b)) }
	for _, name := range slices.SortedFunc(maps.Keys(s.rows), ignoringCase) {
		row(name, s.rows[name])
		total = total.plus(s.rows[name])
	}
	row("**all**", total)
	return fmt.Sprintf("%s\n%d instances came and went meanwhile.", table, total.visits)
}
