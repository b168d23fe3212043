package seckilltest

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/alicebob/miniredis/v2"
)

// This file has all that the package knows of the library's keys and scripts. See internal/store/lua/base.lua.

// A partition is the name of one's `state` key.
type partition string

func partitionsIn(redis *miniredis.Miniredis) (found []partition) {
	for _, key := range redis.Keys() {
		if strings.HasSuffix(key, ":v3:state") {
			found = append(found, partition(key))
		}
	}
	return found
}

func (p partition) key(name string) string { return strings.TrimSuffix(string(p), "state") + name }

// The words of a partition's head.
const (
	countWord = 2
	tickWord  = 3
)

// headWord returns 0 if Redis lacks the partition.
func (p partition) headWord(redis *miniredis.Miniredis, position int) (n int64) {
	if words := strings.Fields(redis.HGet(string(p), "h")); position < len(words) {
		n, _ = strconv.ParseInt(words[position], 16, 64)
	}
	return n
}

func (p partition) raiseTick(redis *miniredis.Miniredis, tick int64) {
	if words := strings.Fields(redis.HGet(string(p), "h")); len(words) > tickWord && p.headWord(redis, tickWord) < tick {
		words[tickWord] = strconv.FormatInt(tick, 16)
		redis.HSet(string(p), "h", strings.Join(words, " "))
	}
}

// A deadline is when some holds are up, or a line opens.
type deadline struct {
	at time.Time
	// awaitsSink marks holds that a line has made, whose time does not run out until the sink has had them.
	awaitsSink bool
}

func (p partition) deadlines(redis *miniredis.Miniredis) (found []deadline) {
	due, _ := redis.SortedSet(p.key("due")) // a test may have removed it
	hasSink := redis.HGet(string(p), "#sink") != ""
	for member, ms := range due {
		if member != "" && strings.Contains("0123456789abcdefL", member[:1]) {
			isUntold := strings.HasPrefix(redis.HGet(string(p), "n"+member), "?")
			found = append(found, deadline{at: time.UnixMilli(int64(ms)).UTC(), awaitsSink: hasSink && isUntold})
		}
	}
	return found
}

// salesWithPlaces returns the IDs of those in whose lines somebody waits, under any key prefix, sorted.
func salesWithPlaces(redis *miniredis.Miniredis) []string {
	ids := map[string]bool{}
	for _, p := range partitionsIn(redis) {
		index, _ := redis.SortedSet(p.key("lines")) // a test may have removed it
		for member := range index {
			if id, label, _ := strings.Cut(member, "\x00o"); label != "" && !strings.Contains(id, "\x00") {
				ids[id] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(ids))
}

// scriptArgs are those of EVAL: the script, the number of keys, the keys, and then ARGV.
type scriptArgs []string

func (a scriptArgs) keyCount() int {
	count, _ := strconv.Atoi(a[1])
	return count
}

func (a scriptArgs) partition() partition { return partition(a[2]) }

// firstOwn is the position of the argument after the two that every write has.
func (a scriptArgs) firstOwn() int { return 2 + a.keyCount() + 2 }

// mayWrite reports whether the arguments have the shape of the library's writes.
func (a scriptArgs) mayWrite() bool { return len(a) > 2 && a.keyCount() > 0 && a.firstOwn() < len(a) }

// A settingsWrite is one of settings.lua's WRITES.
type settingsWrite struct {
	Old     string `json:"old"`
	New     string `json:"new"`
	Checked bool   `json:"checked"`
	IsMerge bool   `json:"is_merge"`
}

// settingsWrite reports false for any script but a caller's write of one sale's settings.
func (a scriptArgs) settingsWrite() (settingsWrite, bool) {
	var writes []settingsWrite
	if !a.mayWrite() || json.Unmarshal([]byte(a[a.firstOwn()]), &writes) != nil || len(writes) != 1 {
		return settingsWrite{}, false
	}
	write := writes[0]
	return write, write.New != "" && !write.IsMerge && (write.Checked || write.Old == "")
}

// isCallersWrite tells a call's script from that of background work. Purchases, changes and places declare four keys.
func (a scriptArgs) isCallersWrite() bool {
	_, isSettings := a.settingsWrite()
	return isSettings || a.mayWrite() && a.keyCount() == 4 && a[a.firstOwn()] != "serve"
}
