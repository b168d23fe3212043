package store

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
)

// settingsWrite is one of settings.lua's WRITES.
type settingsWrite struct {
	ID       string   `json:"id"`
	Shard    string   `json:"shard"`
	Old      string   `json:"old"`
	New      string   `json:"new"`
	Checked  bool     `json:"checked"`
	WasDrawn bool     `json:"was_drawn"`
	Floors   []string `json:"floors"`
	Stopped  bool     `json:"stopped"`
	IsMerge  bool     `json:"is_merge"`

	settings model.Settings
}

func newSettingsWrite(old Sale, settings model.Settings) settingsWrite {
	return settingsWrite{ID: old.ID, Shard: shardText(old.ID), Old: old.storedSettings, New: settings.Encode(), Floors: []string{}, settings: settings}
}

func shardText(saleID string) string { return fmt.Sprintf("%02x", model.ShardOf(saleID)) }

// writeSettings returns the outcome of each write, and if there is only one, the sale as it left it.
func (p Partition) writeSettings(ctx context.Context, writes ...settingsWrite) (outcomes []error, sale Sale, err error) {
	err = p.write(ctx, request{script: settingsScript, args: []string{toJSON(writes)}}, func(r *reply) {
		feed := make([]int64, len(writes))
		for i := range writes {
			code, detail := r.code(), r.text()
			outcome := code.Err()
			if code == Busy {
				outcome = fmt.Errorf("%w: %s", outcome, detail)
			}
			outcomes, feed[i] = append(outcomes, outcome), parseNumber(detail)
		}
		if len(writes) == 1 {
			if sale = r.sale(writes[0].ID); outcomes[0] == nil {
				writes[0].settings = sale.Settings // with the version that it was given
			}
		}
		for i, write := range writes {
			if outcomes[i] == nil {
				p.rememberSettings(write.settings, feed[i])
			}
		}
	})
	for _, write := range writes {
		p.config.Reopened(write.ID)
	}
	run.Signal(p.settingsChanged)
	return outcomes, sale, err
}

// SettingsChanged gets a signal when this instance has written any.
func (p Partition) SettingsChanged() <-chan struct{} { return p.settingsChanged }

func isConflict(outcome error) bool { return outcome == Conflict.Err() } //nolint:errorlint // others wrap the same cause

// CreateSale stores the first settings of a sale that was read without any, and reports false if it has some by now.
// A sale that is created stopped waits for [Partition.Resume].
func (p Partition) CreateSale(ctx context.Context, missing Sale, settings model.Settings, stopped bool) (created bool, err error) {
	settings.Created, settings.Version = missing.Now.UnixMilli(), missing.Now.UnixMilli()
	write := newSettingsWrite(missing, settings)
	write.Stopped = stopped
	outcomes, _, err := p.writeSettings(ctx, write)
	return err == nil && outcomes[0] == nil, err
}

// Edit is a change of a sale's settings.
type Edit struct {
	model.Settings
	// Floors names the quotas, and with "" the stock, that must not go below the units held.
	Floors []string
	// WhileStopped is for the edits of recovery and Restore.
	WhileStopped bool
}

// EditSale stores what edit makes of the sale as it stands, and returns the sale as that left it. If the sale changes
// meanwhile, edit is called again.
func (p Partition) EditSale(ctx context.Context, id string, edit func(Sale) (Edit, error)) (Sale, error) {
	p = p.inOneTimeout()
	turn := p.editing[model.Hash(id)/model.Shards%uint32(len(p.editing))]
	timeout := time.NewTimer(time.Until(p.deadline))
	defer timeout.Stop()
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-timeout.C:
		return Sale{}, model.ErrTimedOut
	case <-ctx.Done():
		return Sale{}, ctx.Err()
	}

	for backoff := time.Millisecond; ; backoff = min(2*backoff, 50*time.Millisecond) {
		old, err := p.ReadSale(ctx, id)
		if err != nil {
			return Sale{}, err
		}
		e, err := edit(old)
		if err != nil {
			return Sale{}, err
		}
		e.Version = max(old.Version+1, old.Now.UnixMilli())
		e.Drawn = !e.Deleted && (e.Drawn || old.IsDrawn) // once its seed is out, moving the window must not reopen the draw
		write := newSettingsWrite(old, e.Settings)
		write.Checked, write.WasDrawn, write.Floors = !e.WhileStopped, old.IsDrawn, append(write.Floors, e.Floors...)
		outcomes, sale, err := p.writeSettings(ctx, write)
		if err != nil {
			return Sale{}, err
		}
		if !isConflict(outcomes[0]) || time.Until(p.deadline) < p.config.Conn.Timeout/4 {
			return sale, outcomes[0]
		}
		run.Pause(ctx, rand.N(backoff))
	}
}

// settingsPage bounds a write, each of whose sales may own many quotas.
const settingsPage = 64

// MergeSettings stores those of the settings that supersede what Redis has, and returns them. A sale that is new
// is stopped if asked, until [Partition.Resume].
func (p Partition) MergeSettings(ctx context.Context, all []model.Settings, stopNew bool) (merged []model.Settings, err error) {
	for len(all) > 0 {
		page := all[:min(len(all), settingsPage)]
		all = all[len(page):]
		writes, err := p.settingsLacking(ctx, page)
		if err != nil {
			return merged, err
		}
		if len(writes) == 0 {
			continue
		}
		for i := range writes {
			writes[i].Stopped, writes[i].IsMerge = stopNew, true
		}
		outcomes, _, err := p.writeSettings(ctx, writes...)
		if err != nil {
			return merged, err
		}
		for i, outcome := range outcomes {
			if outcome == nil {
				merged = append(merged, writes[i].settings)
			} else {
				all = append(all[:len(all):len(all)], writes[i].settings)
			}
		}
	}
	return merged, nil
}

// LacksSettings reports whether [Partition.MergeSettings] would store any.
func (p Partition) LacksSettings(ctx context.Context, all []model.Settings) (lacks bool, err error) {
	err = InPages(all, func(page []model.Settings) error {
		writes, err := p.settingsLacking(ctx, page)
		lacks = lacks || len(writes) > 0
		return err
	})
	return lacks, err
}

func (p Partition) settingsLacking(ctx context.Context, page []model.Settings) (writes []settingsWrite, err error) {
	ids := make([]string, len(page))
	for i, settings := range page {
		ids[i] = settings.ID
	}
	sales, err := p.ReadSales(ctx, ids)
	for i, old := range sales {
		// Nothing brings back a deleted sale, whose orders have gone.
		if old.Code != Damaged && !old.Deleted && (!old.HasSettings() || page[i].Supersedes(old.Settings)) {
			writes = append(writes, newSettingsWrite(old, page[i]))
		}
	}
	return writes, err
}

func (p Partition) manage(ctx context.Context, action, id, detail string) (sale Sale, err error) {
	defer p.config.Reopened(id)
	err = p.write(ctx, request{script: manageScript, args: []string{action, id, shardText(id), detail}}, func(r *reply) { sale = r.sale(id) })
	return sale, err
}

// CheckReady takes a purchase's way to Redis and its replicas, and changes nothing.
func (p Partition) CheckReady(ctx context.Context, id string) (Sale, error) {
	return p.manage(ctx, "ready", id, "")
}

// Stop makes a sale busy until [Partition.EndStop], and leaves it alone if it is deleted. If it is missing, it is
// made without settings, to take orders.
func (p Partition) Stop(ctx context.Context, id string) (Sale, error) {
	return p.manage(ctx, "stop", id, "")
}

// EndStop lets a sale that has settings run again, whatever has stopped it.
func (p Partition) EndStop(ctx context.Context, id string) (Sale, error) {
	return p.manage(ctx, "restored", id, "")
}

// Resume ends recovery's stop of a sale, and the demand for that. With hold, the sale stays paused until its settings
// have more Releases.
func (p Partition) Resume(ctx context.Context, id string, hold bool) (Sale, error) {
	if hold {
		return p.manage(ctx, "resume", id, "hold")
	}
	return p.manage(ctx, "resume", id, "")
}

// Discard removes a sale that has no settings, with its orders, and leaves its ID free.
func (p Partition) Discard(ctx context.Context, id string) error {
	if _, err := p.manage(ctx, "discard", id, ""); err != nil {
		return err
	}
	return p.Purge(ctx, id)
}

// Purge frees the memory of a deleted sale, a page at a time.
func (p Partition) Purge(ctx context.Context, id string) (err error) {
	for code := Postponed; code == Postponed && err == nil; {
		err = p.write(ctx, request{script: purgeScript, args: []string{id}, local: true}, func(r *reply) { code = r.code() })
	}
	return err
}

// TakeTicks sets aside some ticks for new blocks, and returns the first.
func (p Partition) TakeTicks(ctx context.Context, saleID string, count int) (first model.Tick, err error) {
	args := []string{"ticks", saleID, "", model.Decimal(count)}
	err = p.write(ctx, request{script: manageScript, args: args}, func(r *reply) { first = model.Tick(model.ParseHex(r.text())) })
	if err == nil && first == 0 {
		err = NoIDs.Err()
	}
	return first, err
}
