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

var long = flag.Bool("long", false, "make TestFaults go on for a million calls and 100 faults")

const longRunCalls, longRunFaults = 1_000_000, 100

// TestFaults runs every campaign's faults in a seeded order: once, or with
// -long until each campaign has done its share of the calls and faults.
func TestFaults(t *testing.T) {
	t.Parallel()
	campaigns := slices.DeleteFunc(slices.Clone(campaigns), func(c campaign) bool { return len(c.faults()) == 0 })
	pace, share := gentle, tally{}
	if *long {
		pace, share = brisk, tally{calls: longRunCalls/len(campaigns) + 1, faults: longRunFaults/len(campaigns) + 1}
	}
	results := scoreboard{rows: map[string]tally{}}

	// A rig mostly waits, so more of them run at once than t.Parallel would allow.
	turns := make(chan struct{}, 4)
	var running sync.WaitGroup
	for _, c := range campaigns {
		turns <- struct{}{}
		running.Go(func() {
			defer func() { <-turns }()
			t.Run(c.name, func(t *testing.T) { c.run(t, pace, share, &results) })
		})
	}
	running.Wait()
	t.Logf("seed %d\n%s", *seed, &results)
}

func (c campaign) run(t *testing.T, pace pace, share tally, results *scoreboard) {
	r := startRig(t, c.setup)
	var done tally
	faults := c.faults()
	order := r.random.Perm(len(faults))
	for done.faults < max(share.faults, len(order)) || done.calls < share.calls {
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

// describe names a row of the results. Only for a failover does the setup
// change what is promised.
func (s setup) describe(f fault) string {
	switch {
	case s.minReplicas > 0 && f.harm != harmless:
		return fmt.Sprintf("%s and `WithMinReplicas(%d)`: %s", s.topology, s.minReplicas, f.name)
	case s.topology != standalone && f.harm != harmless:
		return fmt.Sprintf("%s: %s", s.topology, f.name)
	}
	kind, _, _ := strings.Cut(f.name, ":")
	return kind
}

type tally struct {
	faults, calls, unknown, orders        int
	lostOrders, lostChanges, surplusUnits int
}

func (a tally) plus(b tally) tally {
	return tally{
		a.faults + b.faults, a.calls + b.calls, a.unknown + b.unknown, a.orders + b.orders,
		a.lostOrders + b.lostOrders, a.lostChanges + b.lostChanges, a.surplusUnits + b.surplusUnits,
	}
}

// scoreboard adds up the rounds that passed, and prints the table in docs/guarantees.md.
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
	table := "| Fault | Times | Calls | Unknown outcomes | Orders in SQL | Orders lost | Changes lost | Surplus units |\n" +
		"|---|--:|--:|--:|--:|--:|--:|--:|\n"
	row := func(name string, t tally) {
		table += fmt.Sprintf("| %s | %d | %d | %d | %d | %d | %d | %d |\n",
			name, t.faults, t.calls, t.unknown, t.orders, t.lostOrders, t.lostChanges, t.surplusUnits)
	}
	var total tally
	ignoringCase := func(a, b string) int { return strings.Compare(strings.ToLower(a), strings.ToLower(b)) }
	for _, name := range slices.SortedFunc(maps.Keys(s.rows), ignoringCase) {
		row(name, s.rows[name])
		total = total.plus(s.rows[name])
	}
	row("**all**", total)
	return table
}
