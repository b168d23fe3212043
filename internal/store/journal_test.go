package store

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/testing/expect"
)

func partitionOf(j *Journal, index int) Partition {
	return Partition{session: &session{config: &Config{Journal: j}, index: index}}
}

func TestJournalKeepsTheLatestChangesWithinItsBound(t *testing.T) {
	for _, size := range []int{0, 100, 100_000} {
		j, events := NewJournal(), []byte("\x00"+strings.Repeat("x", size))
		p := partitionOf(j, 0)
		p.rememberSettings(model.Settings{ID: "tea"}, 1)
		fit := maxChangeBytes / (len(events) + entryOverhead)

		for count := range int64(2 * fit) {
			j.add(0, count+1, events)
		}

		kept := p.ChangesAfter(0)
		expect.Equal(t, "the first and last counts", [2]int64{kept[0].Count, kept[len(kept)-1].Count}, [2]int64{int64(fit + 1), int64(2 * fit)})
		expect.Equal(t, "entries", len(kept), fit)
		expect.Equal(t, "settings", len(p.SettingsAfter(0)), 1)
	}
}

func TestJournalReturnsOnePartitionsChangesAboveACount(t *testing.T) {
	j, buffer := NewJournal(), []byte("\x00a\x00b")
	j.add(1, 4, []byte("\x00old"))
	j.add(2, 6, []byte("\x00other"))
	j.add(1, 5, buffer)
	clear(buffer)

	entries := partitionOf(j, 1).ChangesAfter(4)

	expect.Equal(t, "entries", len(entries), 1)
	expect.Equal(t, "events", fmt.Sprint(entries[0].Events()), "[a b]")
}

func TestRepeatsAreKeptOnceAndPushOutNoChange(t *testing.T) {
	j := NewJournal()
	p := partitionOf(j, 0)
	j.add(0, 1, []byte("\x00unsaved"))
	for range 100 {
		j.addRepeats(0, 1, []byte("\x00the same"))
	}
	expect.Equal(t, "repeats", len(p.RepeatsAfter(0)), 1)

	const size = 10_000
	for i := range 2 * maxChangeBytes / size {
		j.addRepeats(0, 1, fmt.Appendf(nil, "\x00%*d", size, i))
	}

	expect.Equal(t, "repeats", len(p.RepeatsAfter(0)), maxRepeatBytes/(1+size+entryOverhead))
	expect.Equal(t, "changes", len(p.ChangesAfter(0)), 1)
}

func TestJournalKeepsTheSettingsThatStand(t *testing.T) {
	j := NewJournal()
	p := partitionOf(j, 0)
	expect.Equal(t, "new, and then known", [2]bool{j.isNew(0, "rice"), j.isNew(0, "rice")}, [2]bool{true, false})
	latest := model.Settings{ID: "tea", Created: 1, Version: 3}

	p.rememberSettings(latest, 7)
	p.rememberSettings(model.Settings{ID: "tea", Created: 1, Version: 2}, 8)

	expect.Equal(t, "only the latest", slices.EqualFunc(p.SettingsAfter(6), []model.Settings{latest}, func(a, b model.Settings) bool { return a.Encode() == b.Encode() }), true)
	expect.Equal(t, "settings above their own position", len(p.SettingsAfter(7)), 0)
}
