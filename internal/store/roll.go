package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"time"

	"github.com/seckill/seckill/internal/model"
)

// ErrMoved means that the partition is no longer as a [Look] showed it. Nothing was written.
var ErrMoved = errors.New("seckill: the partition has changed since the last heartbeat")

// NewName returns a random word, for an instance or a generation.
func NewName() string {
	var random [8]byte
	_, _ = rand.Read(random[:]) // it never fails
	return hex.EncodeToString(random[:])
}

// rollRequest is roll.lua's REQUEST. Numbers are text, since Lua's JSON would round them.
type rollRequest struct {
	Epoch    string   `json:"epoch"`
	NewEpoch string   `json:"new_epoch"`
	Member   string   `json:"member"`
	Trusted  string   `json:"trusted"`
	Count    string   `json:"count"`
	Own      string   `json:"own"`
	Tick     string   `json:"tick"`
	ReplID   string   `json:"replid"`
	RunID    string   `json:"run_id"`
	HoldMs   string   `json:"hold_ms"`
	Tasks    string   `json:"tasks"`
	Source   string   `json:"source"`
	Roll     string   `json:"roll"`
	NewRoll  string   `json:"new_roll"`
	Detail   string   `json:"detail"`
	Sales    []string `json:"sales,omitempty"`
	Joins    bool     `json:"joins"`
	IsListed bool     `json:"is_listed"`
	HasSink  bool     `json:"has_sink"`
}

func (p Partition) roll(ctx context.Context, action string, at Head, req rollRequest) error {
	req.Epoch = at.epoch()
	for {
		items, err := p.link.Send(ctx, p.plainRequest(rollScript, p.deadlineFor(ctx), []string{action, toJSON(req)}))
		if err != nil {
			return err
		}
		switch r := (reply{items: items}); r.code() {
		case Postponed:
		case Conflict:
			return ErrMoved
		default:
			return nil
		}
	}
}

// Membership is how an instance stands on the roll.
type Membership struct {
	Name string
	// IsListed means that a roll call waits for it.
	IsListed, HasSink bool
	// Source is the kind that it has, or knows the prefix to have. It is recorded only in a recovery.
	Source string
}

func (p Partition) joinRequest(m Membership) rollRequest {
	return rollRequest{
		Member: m.Name, IsListed: m.IsListed, HasSink: m.HasSink, Source: m.Source,
		Count: "0", Tick: model.Hex(int64(p.Position().Tick)),
	}
}

// Start begins a new generation, in a phase, and makes the keys that are missing. If that is no roll call, the
// instance joins too.
func (p Partition) Start(ctx context.Context, look Look, next Head, hold time.Duration, tasks string, m Membership) error {
	req := p.joinRequest(m)
	req.NewEpoch, req.Trusted, req.HoldMs, req.Tasks = next.epoch(), next.Generation, model.Decimal(hold.Milliseconds()), tasks
	req.ReplID, req.RunID, req.Joins, req.Own = look.Server.ReplID, cmp.Or(look.Server.RunID, look.Recorded.RunID), next.Phase != Calling, "0"
	return p.roll(ctx, "start", look.Head, req)
}

// NameServer records a server whose name has changed though it is the same.
func (p Partition) NameServer(ctx context.Context, look Look) error {
	return p.roll(ctx, "name_server", look.Head, rollRequest{ReplID: look.Server.ReplID, RunID: look.Server.RunID})
}

// Enrol puts the instance on the roll, or keeps it there for another minute. One that was no member gets the count own.
func (p Partition) Enrol(ctx context.Context, look Look, m Membership, own int64) error {
	req := p.joinRequest(m)
	req.Count = model.Hex(look.Count)
	if !look.IsMember {
		req.Own = model.Hex(own)
	}
	return p.roll(ctx, "join", look.Head, req)
}

// Leave takes the instance off the roll.
func (p Partition) Leave(ctx context.Context, at Position) error {
	return p.roll(ctx, "leave", at.Head, rollRequest{Member: at.Member})
}

// ShowProgress keeps a roll call open for an instance that is still handing back.
func (p Partition) ShowProgress(ctx context.Context, at Head) error {
	return p.roll(ctx, "progress", at, rollRequest{Detail: NewName()})
}

// Answer adds the instance's word to the roll call, and records that Redis has all its changes.
func (p Partition) Answer(ctx context.Context, at Position, word string) error {
	return p.roll(ctx, "answer", at.Head, rollRequest{Member: at.Member, Own: model.Hex(at.Own), Detail: word})
}

// SendDemand tells whichever instance rebuilds the sales to take these first.
func (p Partition) SendDemand(ctx context.Context, at Head, saleIDs []string) error {
	return p.roll(ctx, "demand", at, rollRequest{Sales: saleIDs})
}

// MarkSaved records that the SaleStore has the feed up to a position.
func (p Partition) MarkSaved(ctx context.Context, feed int64) error {
	at := p.Position().Head
	if p.during == "" && at.Generation != p.generation {
		return ErrInterrupted
	}
	return p.roll(ctx, "saved", at, rollRequest{Detail: model.Decimal(feed)})
}

// Advance is a partition's move to another phase.
type Advance struct {
	To     Phase
	Tasks  string
	Source string

	// These are for the end of a roll call: who stays on the roll, the count from which changes go on, and
	// whether every sale is stopped until it has been rebuilt.
	Roll     string
	Count    int64
	Distrust bool
}

// Advance fails with [ErrMoved] if the phase has changed since the look, or in a roll call, the roll or the answers.
func (p Partition) Advance(ctx context.Context, look Look, a Advance) error {
	next := look.Head
	next.Phase = a.To
	req := rollRequest{
		NewEpoch: next.epoch(), Tasks: a.Tasks, Source: a.Source,
		Roll: look.Roll, Detail: look.Call.Answers, NewRoll: a.Roll, Count: model.Hex(a.Count),
	}
	if a.Distrust {
		req.Trusted = NewName()
	}
	return p.roll(ctx, "advance", look.Head, req)
}

// Reindex makes the keys with the given letters again, from state.
func (p Partition) Reindex(ctx context.Context, lostKeys string) error {
	for cursor := "0"; ; {
		err := p.write(ctx, request{script: reindexScript, args: []string{lostKeys, cursor}, local: true}, func(r *reply) { cursor = r.text() })
		if err != nil || cursor == "0" {
			return err
		}
	}
}
