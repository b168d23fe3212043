package recovery

import (
	"slices"
	"testing"

	"github.com/seckill/seckill/internal/store"
	"github.com/seckill/seckill/internal/testing/expect"
)

func TestJudge(t *testing.T) {
	type edit = func(mine *store.Position, look *store.Look)
	strikeOff := func(look *store.Look, pruned int64) { look.IsMember, look.Own, look.Pruned = false, 0, pruned }
	for name, c := range map[string]struct {
		edit           edit
		want, disabled alarm
	}{
		"nothing has happened":     {func(*store.Position, *store.Look) {}, none, none},
		"others have made changes": {func(_ *store.Position, l *store.Look) { l.Count = 20 }, none, none},
		"a reply is yet to come":   {func(_ *store.Position, l *store.Look) { l.Count, l.Own = 11, 11 }, none, none},
		"Redis is empty":           {func(_ *store.Position, l *store.Look) { *l = store.Look{} }, missing, missing},
		"a key is lost":            {func(_ *store.Position, l *store.Look) { l.LostKeys = "q" }, keysLost, keysLost},

		"another's change is lost":            {func(_ *store.Position, l *store.Look) { l.Count = 9 }, behind, none},
		"its own is lost and written over":    {func(_ *store.Position, l *store.Look) { l.Count, l.Own = 20, 7 }, behind, none},
		"its changes lie on top of a loss":    {func(m *store.Position, _ *store.Look) { m.Forked = true }, behind, none},
		"a roll call is seeing to the loss":   {func(_ *store.Position, l *store.Look) { l.Count, l.Phase = 9, store.Calling }, none, none},
		"it has missed a roll call":           {func(_ *store.Position, l *store.Look) { l.Generation = "b" }, none, none},
		"it was struck off":                   {func(_ *store.Position, l *store.Look) { strikeOff(l, 8) }, none, none},
		"its joining is lost":                 {func(_ *store.Position, l *store.Look) { strikeOff(l, 7) }, behind, none},
		"it was struck off and missed a call": {func(_ *store.Position, l *store.Look) { strikeOff(l, 8); l.Generation = "b" }, behind, none},
		"it is new":                           {func(m *store.Position, l *store.Look) { strikeOff(l, 0); *m = store.Position{} }, none, none},

		"a restart": {func(_ *store.Position, l *store.Look) { l.Server = store.Server{ReplID: "2", RunID: "2"} }, newServer, none},
		"a restart in a roll call": {func(_ *store.Position, l *store.Look) {
			l.Server, l.Phase = store.Server{ReplID: "2", RunID: "2"}, store.Calling
		}, newServer, none},
		"a failover there and back": {func(_ *store.Position, l *store.Look) { l.Server.ReplID, l.Server.FormerReplID = "3", "2" }, newServer, none},
		"a first replica":           {func(_ *store.Position, l *store.Look) { l.Server.ReplID, l.Server.FormerReplID = "2", "0000" }, none, none},
		"a server with no name":     {func(_ *store.Position, l *store.Look) { l.Server = store.Server{} }, none, none},
		"no name is on record":      {func(_ *store.Position, l *store.Look) { l.Recorded = store.Server{} }, none, none},
	} {
		head, server := store.Head{Generation: "a", Phase: store.Running, Count: 10}, store.Server{ReplID: "1", RunID: "1"}
		mine := store.Position{Head: head, Member: "me", Own: 8}
		look := store.Look{Head: head, IsMember: true, Own: 8, Server: server, Recorded: server}
		c.edit(&mine, &look)

		expect.Equal(t, name, judge(mine, look, true), c.want)
		expect.Equal(t, name+", without recovery", judge(mine, look, false), c.disabled)
	}
}

func TestIsOverwritten(t *testing.T) {
	mine := store.Position{Head: store.Head{Count: 12}}
	for redisCount, want := range map[int64]bool{9: false, 10: true, 500: true, 9 + countGap: false} {
		expect.Equal(t, "a lost change with the count 10", isOverwritten(10, mine, store.RollCall{Count: redisCount}), want)
	}
}

func TestConclude(t *testing.T) {
	// Redis is at the count 10, and a and b have made the three changes after that.
	a, b := answer{name: "a", isOlder: true, changes: 2, highest: 13}, answer{name: "b", isOlder: true, changes: 1, highest: 12}
	forked, stale, newcomer := b, answer{name: "b", isOlder: true, highest: 10}, answer{name: "c", highest: 10}
	forked.isForked = true
	type outcome struct {
		to            store.Phase
		tasks         string // in order
		stops, hasGap bool
	}
	resumes, compares := outcome{to: store.Running}, outcome{to: store.Comparing, tasks: "C"}
	pauses, rebuilds := outcome{store.Merging, "LPS", true, true}, outcome{store.Listing, "LS", true, true}
	for name, c := range map[string]struct {
		roll, tasks        string
		answers            []answer
		alone, withASource outcome
	}{
		"all is accounted for":      {" a b", "", []answer{a, b}, resumes, compares},
		"one has answered and left": {" a", "", []answer{a, b}, resumes, compares},
		"one has answered twice":    {" a b", "", []answer{stale, a, b}, resumes, compares},
		"one is silent":             {" a b d", "", []answer{a, b}, pauses, rebuilds},
		"a change is missing":       {" a", "", []answer{a}, pauses, rebuilds},
		"the counts have forked":    {" a b", "", []answer{a, forked}, pauses, rebuilds},

		"everything has restarted": {" c", "", []answer{newcomer}, resumes, outcome{store.Listing, "S", true, false}},
		"a wipe":                   {" a b", wasWiped, []answer{a, b}, resumes, outcome{store.Listing, "S", true, false}},
		"a wipe of everything":     {" c", wasWiped, []answer{newcomer}, resumes, outcome{store.Listing, "LS", true, false}},
		"Redis is the truth":       {" a d", trustRedis, []answer{a}, resumes, resumes},

		"indexes were lost": {" a b", indexes, []answer{a, b}, resumes, compares},
		"the queue was lost": {
			" a b", requeue, []answer{a, b}, outcome{store.Merging, "Sq", true, false}, outcome{store.Listing, "CSq", true, false},
		},
		"a rebuild was under way": {
			" a b", "LPS", []answer{a, b}, outcome{store.Merging, "LPS", false, false}, outcome{store.Listing, "CLPS", false, false},
		},
	} {
		for source, want := range map[string]outcome{"": c.alone, store.OrderSource: c.withASource} {
			look := store.Look{Head: store.Head{Count: 10}, Roll: c.roll, Tasks: c.tasks, Source: source, Call: store.RollCall{Count: 10}}
			highest := look.Count
			for _, answer := range c.answers {
				look.Call.Answers, highest = look.Call.Answers+" "+answer.String(), max(highest, answer.highest)
			}

			next := conclude(look)

			letters := []byte(next.Tasks)
			slices.Sort(letters)
			expect.Equal(t, name+", source "+source, outcome{next.To, string(letters), next.Distrust, next.Count > countGap}, want)
			expect.Equal(t, name+": the count", next.Count%countGap, highest)
		}
	}
}

func TestThoseWhoAreSilentLeaveTheRoll(t *testing.T) {
	look := store.Look{Roll: " a b c", Call: store.RollCall{Answers: answer{name: "c"}.String() + " b,unreadable " + answer{name: "a"}.String()}}

	expect.Equal(t, "all have answered", allHaveAnswered(look), false)
	look.Roll = conclude(look).Roll
	expect.Equal(t, "the roll", look.Roll, " a c")
	expect.Equal(t, "the rest have answered", allHaveAnswered(look), true)
}
