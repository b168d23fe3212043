package recovery

import (
	"fmt"
	"strings"

	"github.com/seckill/seckill/internal/store"
)

// This file has recovery's decisions. They depend only on what a heartbeat has seen.

// alarm is why a roll call is needed.
type alarm int

const (
	none alarm = iota
	// missing: Redis does not have the partition. It may be new, or wiped.
	missing
	keysLost
	// newServer: Redis has restarted or failed over, and somebody may have lost something.
	newServer
	// behind: Redis may lack changes that this instance knows of.
	behind
)

// judge is given the position from before the look, since writes go on meanwhile.
func judge(mine store.Position, look store.Look, enabled bool) alarm {
	switch {
	case look.Generation == "":
		return missing
	case look.LostKeys != "":
		return keysLost
	case !enabled:
		return none
	case isAnother(look.Server, look.Recorded):
		return newServer
	case look.Phase == store.Calling:
		return none // there is one
	case hasLost(mine, look):
		return behind
	case !look.IsMember && mine.Own > 0 && look.Generation != mine.Generation:
		return behind // nothing is left to compare with
	}
	return none
}

// isAnother goes by the run ID, which survives a failover there and back, and by the replication ID. A healthy
// primary changes the latter too, as when its first replica comes, but then it has no former one.
func isAnother(server, recorded store.Server) bool {
	if server.ReplID == "" || recorded.ReplID == "" || server.ReplID == recorded.ReplID {
		return false
	}
	return server.RunID != recorded.RunID || strings.Trim(server.FormerReplID, "0") != ""
}

// hasLost reports whether Redis is sure to have lost a change. The count shows anybody's. The instance's own count
// shows one of its own even after others have pushed the count past it.
func hasLost(mine store.Position, look store.Look) bool {
	return mine.Forked || look.Count < mine.Count || keptUpTo(look) < mine.Own
}

// keptUpTo returns the count up to which Redis has the instance's changes, as far as it can tell.
func keptUpTo(look store.Look) int64 {
	if look.IsMember {
		return look.Own
	}
	return look.Pruned
}

// isOverwritten reports whether Redis has given the count of a lost change to another, so that counting proves nothing.
// A gap after the instance's count shows that an earlier roll call has allowed for the loss.
func isOverwritten(lost int64, mine store.Position, call store.RollCall) bool {
	return lost <= call.Count && call.Count < mine.Count+countGap/2
}

// tasks is what a recovery has yet to see to, as a letter each. Besides these it has those of the keys that were lost.
type tasks string

const (
	wasWiped     = "W" // the roll call began on a Redis without the partition
	mergeQueue   = "M" // the queue has outlived the state
	trustRedis   = "T" // an instance without recovery has begun the roll call
	rebuildSales = "S" // each sale is stopped until it has been rebuilt
	pauseSales   = "P" // no source can vouch for the sales, so they resume paused
	placesLost   = "L" // places in line may be missing, which is reported
	compareSales = "C" // the sales go on, and are checked against the source meanwhile

	requeue = "q"    // the queue was lost, so the orders are queued again
	indexes = "dlsp" // due, lines, sales and parked, which the state can rebuild
)

func (t tasks) has(letters string) bool { return strings.ContainsAny(string(t), letters) }

func (t tasks) with(letters string, wanted bool) tasks {
	for _, letter := range letters {
		if t = tasks(strings.ReplaceAll(string(t), string(letter), "")); wanted {
			t += tasks(letter)
		}
	}
	return t
}

// answer is an instance's word in a roll call.
type answer struct {
	name string
	// isOlder means that it knew the partition before the roll call.
	isOlder, isForked bool
	// changes is how many it has of those above the count at which the roll call began. highest is the highest that it saw.
	changes, highest int64
}

func (a answer) String() string {
	return fmt.Sprintf("%s,%t,%t,%d,%d", a.name, a.isOlder, a.isForked, a.changes, a.highest)
}

// answersIn returns each instance's last.
func answersIn(call store.RollCall) map[string]answer {
	answers := map[string]answer{}
	for word := range strings.FieldsSeq(call.Answers) {
		var a answer
		if _, err := fmt.Sscan(strings.ReplaceAll(word, ",", " "), &a.name, &a.isOlder, &a.isForked, &a.changes, &a.highest); err == nil {
			answers[a.name] = a
		}
	}
	return answers
}

func allHaveAnswered(look store.Look) bool {
	answers := answersIn(look.Call)
	for name := range strings.FieldsSeq(look.Roll) {
		if _, ok := answers[name]; !ok {
			return false
		}
	}
	return true
}

// countGap is left after changes that may be gone for good, so that no later roll call takes them for accounted for.
const countGap = 1 << 32

// conclude returns how a roll call ends.
func conclude(look store.Look) store.Advance {
	owed, answers := tasks(look.Tasks), answersIn(look.Call)
	next := store.Advance{Count: max(look.Count, look.Call.Count)}
	var anyOlder, anyForked bool
	var changes int64
	for _, a := range answers {
		anyOlder, anyForked = anyOlder || a.isOlder, anyForked || a.isForked
		changes, next.Count = changes+a.changes, max(next.Count, a.highest)
	}
	for name := range strings.FieldsSeq(look.Roll) {
		if _, ok := answers[name]; ok {
			next.Roll += " " + name
		}
	}

	// Each change has a count of its own, so if they are as many as the counts, none is missing.
	accounted := next.Roll == look.Roll && !anyForked && changes == next.Count-look.Call.Count
	hasSource := look.Source != ""
	// With a source to ask, the word of instances that never saw the data counts for nothing. Without one, it must do, or
	// a clean restart of everything would pause every sale.
	covered := owed.has(trustRedis) || (accounted && (!hasSource || (anyOlder && !owed.has(wasWiped))))
	if !covered {
		isWhole := accounted && (anyOlder || !owed.has(wasWiped))
		owed = owed.with(rebuildSales, true).with(pauseSales, !hasSource).with(placesLost, owed.has(placesLost) || !isWhole)
	}
	if !covered && !accounted {
		next.Count += countGap
	}
	next.Distrust = !covered || owed.has(requeue)
	owed = owed.with(rebuildSales, owed.has(rebuildSales+requeue)).with(compareSales, covered && hasSource && !owed.has(trustRedis))
	owed = owed.with(wasWiped+mergeQueue+trustRedis+indexes, false)

	next.Tasks, next.To = string(owed), store.Running
	switch {
	case owed.has(rebuildSales) && hasSource:
		next.To = store.Listing
	case owed.has(rebuildSales):
		next.To = store.Merging
	case owed.has(compareSales):
		next.To = store.Comparing
	}
	return next
}
