package store

import (
	"bytes"
	"hash/maphash"
	"strings"
	"sync"

	"github.com/seckill/seckill/internal/model"
)

// The journal's bounds, which count entryOverhead for each entry.
const (
	maxChangeBytes = 28 << 20
	maxRepeatBytes = 4 << 20
	entryOverhead  = 96
)

// Journal is what an instance remembers, to hand back if Redis forgets it: its latest changes, and all the sales'
// settings. The two are apart, so that traffic cannot push the settings out.
type Journal struct {
	mu      sync.Mutex
	changes ring
	// repeats has what the instance has told callers of without making it, such as the order of a repeated key, whose
	// first reply may have been lost. They are apart too, so that they cannot push out what is not saved yet.
	repeats     ring
	seed        maphash.Seed
	lastRepeats [1024]uint64 // hashes, by their own value

	salesMu sync.RWMutex
	sales   [model.Shards]map[string]rememberedSale // by partition
}

type rememberedSale struct {
	settings string // empty until the feed has been read
	feed     int64
}

// Entry is the events of one run of a script: orders, places and limits, as package model encodes them.
type Entry struct {
	Count     int64
	events    string
	partition int
}

// Events returns them in the order in which they happened.
func (e Entry) Events() []string { return strings.Split(e.events, "\x00")[1:] }

type ring struct {
	entries []Entry
	bytes   int
}

func (r *ring) add(entry Entry, maxBytes int) {
	r.entries, r.bytes = append(r.entries, entry), r.bytes+len(entry.events)+entryOverhead
	for r.bytes > maxBytes {
		r.bytes -= len(r.entries[0].events) + entryOverhead
		r.entries[0], r.entries = Entry{}, r.entries[1:]
	}
}

func (r *ring) after(partition int, count int64) (entries []Entry) {
	for _, entry := range r.entries {
		if entry.partition == partition && entry.Count > count {
			entries = append(entries, entry)
		}
	}
	return entries
}

// NewJournal returns an empty one.
func NewJournal() *Journal {
	j := &Journal{seed: maphash.MakeSeed()}
	for i := range j.sales {
		j.sales[i] = map[string]rememberedSale{}
	}
	return j
}

func (j *Journal) add(partition int, count int64, events []byte) {
	entry := Entry{Count: count, events: string(events), partition: partition}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.changes.add(entry, maxChangeBytes)
}

func (j *Journal) addRepeats(partition int, count int64, events []byte) {
	if len(events) == 0 {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for event := range bytes.SplitSeq(events[1:], []byte{0}) {
		hash := maphash.Bytes(j.seed, event)
		if last := &j.lastRepeats[hash%uint64(len(j.lastRepeats))]; *last != hash {
			*last = hash
			j.repeats.add(Entry{Count: count, events: "\x00" + string(event), partition: partition}, maxRepeatBytes)
		}
	}
}

// ChangesAfter returns the instance's changes to the partition that are above a count, as far as it still has them.
func (p Partition) ChangesAfter(count int64) []Entry {
	j := p.config.Journal
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.changes.after(p.index, count)
}

// RepeatsAfter returns what the instance has told callers of since the partition was at a count.
func (p Partition) RepeatsAfter(count int64) []Entry {
	j := p.config.Journal
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.repeats.after(p.index, count)
}

// isNew reports whether this is the first that the instance hears of a sale.
func (j *Journal) isNew(partition int, saleID string) bool {
	j.salesMu.RLock()
	_, known := j.sales[partition][saleID]
	j.salesMu.RUnlock()
	if !known {
		j.salesMu.Lock()
		defer j.salesMu.Unlock()
		if _, known = j.sales[partition][saleID]; !known {
			j.sales[partition][strings.Clone(saleID)] = rememberedSale{}
		}
	}
	return !known
}

// rememberSettings keeps the settings, which are at a position in the feed, unless it has later ones.
func (p Partition) rememberSettings(settings model.Settings, feed int64) {
	j := p.config.Journal
	if j == nil {
		return
	}
	j.salesMu.Lock()
	defer j.salesMu.Unlock()
	if known, err := model.DecodeSettings(j.sales[p.index][settings.ID].settings); err != nil || !known.Supersedes(settings) {
		j.sales[p.index][strings.Clone(settings.ID)] = rememberedSale{settings: settings.Encode(), feed: feed}
	}
}

// SettingsAfter returns the settings that the instance saw above a position in the feed.
func (p Partition) SettingsAfter(feed int64) (all []model.Settings) {
	j := p.config.Journal
	j.salesMu.RLock()
	defer j.salesMu.RUnlock()
	for _, sale := range j.sales[p.index] {
		if sale.feed > feed {
			settings, _ := model.DecodeSettings(sale.settings) // it has encoded them itself
			all = append(all, settings)
		}
	}
	return all
}
