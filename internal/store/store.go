// Package store is a partition in Redis, with a typed method for each thing that its scripts, in lua/, can do.
//
// Every request carries what the instance knows of the partition, and Redis refuses it if that does not fit. The
// request then waits for the instance's heartbeat, in package recovery, to find out why.
package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/seckill/seckill/internal/conn"
	"github.com/seckill/seckill/internal/model"
)

// PageSize keeps each command of a long walk to a few milliseconds. Every walk in this package calls a function with one
// page at a time, and ends at the first error, its own or the function's.
const PageSize = 256

// Config is what the partitions of one instance share.
type Config struct {
	Conn      *conn.Config
	Scripts   *Scripts
	KeyPrefix string
	// Journal is nil for an instance without recovery, which takes whatever Redis has for the truth.
	Journal *Journal
	// ReadsDuringRollCall lets reads pass that would otherwise wait for its end.
	ReadsDuringRollCall bool
	// Impatient has batches fail during a roll call, and not wait for its end.
	Impatient bool
	// Reopened is told that a sale, or with "" any, may no longer refuse everyone. It must not block.
	Reopened func(saleID string)
}

// Partition is a handle on a group of sales with one queue, and is cheap to copy.
type Partition struct {
	*session

	deadline time.Time // for all requests, unless zero
	inline   bool
	// generation, unless empty, is the only one in which requests may run.
	generation string
	// during, unless empty, is the only epoch in which they may, and they then run unchecked.
	during string
}

// New returns one of an instance's partitions. It does not talk to Redis.
func New(config *Config, index int) Partition {
	return Partition{session: newSession(config, index)}
}

// ForBatch returns a handle for a batch's sender. Its requests end at the deadline, and may block
// past it: see [conn.Request.Inline].
func (p Partition) ForBatch(deadline time.Time) Partition {
	p.deadline, p.inline = deadline, true
	return p
}

// inOneTimeout returns a handle whose requests have the time of one.
func (p Partition) inOneTimeout() Partition {
	if p.deadline.IsZero() {
		p.deadline = time.Now().Add(p.config.Conn.Timeout)
	}
	return p
}

// ErrInterrupted ends a walk, or any other work of many steps, that a loss or a new server has come between.
var ErrInterrupted = fmt.Errorf("%w: Redis failed over, restarted or lost data meanwhile; try again", model.ErrSaleBusy)

// Steady returns a handle for work of many steps, which fails with [ErrInterrupted] once Redis may have
// forgotten an earlier one.
func (p Partition) Steady(ctx context.Context) (Partition, error) {
	if p.generation != "" || p.during != "" {
		return p, nil
	}
	_, err := p.ReadFields(ctx) // what has happened before the work begins does not interrupt it
	p.generation = p.Position().Generation
	return p, err
}

// At returns a handle for the heartbeat, whose requests cannot wait for it. They run whatever the instance knows, also
// in a roll call, and fail with [ErrInterrupted] once the partition has another generation or phase.
func (p Partition) At(head Head) Partition {
	p.during = head.epoch()
	return p
}

// Generation is the one that the handle is steady in.
func (p Partition) Generation() string { return p.generation }

// Index is the partition's number.
func (p Partition) Index() int { return p.index }

// Name is what the partition's keys start with.
func (p Partition) Name() string {
	return strings.TrimSuffix(KeyBase(p.config.KeyPrefix, p.index), ":")
}

// Away returns an error while the partition's Redis is known to be out of reach.
func (p Partition) Away() error { return p.link.Away() }

// Queued gets a signal when the queue may have new entries.
func (p Partition) Queued() chan struct{} { return p.queued }

// request is a run of a script that starts with begin.lua.
type request struct {
	script script
	fields fields
	args   []string
	// local marks a write that a failover may undo without harm, and replicated a read that must wait as writes do.
	local, replicated bool
}

// read runs a script that is safe to run any number of times.
func (p Partition) read(ctx context.Context, script script, fields fields, args ...string) (*reply, error) {
	r, _, err := p.send(ctx, request{script: script, fields: fields, args: args})
	return r, err
}

// write runs a script that takes effect at most once, and has decode read the script's own part of the reply. Any
// strings after that are events. The journal has them all before the caller can answer anybody.
func (p Partition) write(ctx context.Context, req request, decode func(*reply)) error {
	r, sent, err := p.send(ctx, req)
	if err != nil {
		return err
	}
	decode(r)
	size := 0
	for _, event := range r.items {
		size += 1 + len(event)
	}
	for r.events = slices.Grow(r.events, size); r.more(); {
		r.remember(r.text())
	}
	p.noteWrite(sent, r)
	return nil
}

// send returns the reply, and the ticket with which the request was sent.
func (p Partition) send(ctx context.Context, req request) (*reply, ticket, error) {
	deadline := p.deadlineFor(ctx)
	var receipt *receipt
	if req.script.once {
		receipt = p.takeReceipt()
		defer p.putReceipt(receipt)
	}
	var sent ticket
	var unknown error // set once an attempt may have run
	for refused := false; ; {
		next, err := p.ticketFor(ctx, deadline, req.script.once, refused)
		// Only the receipt can say whether an earlier attempt ran, and that is now in doubt too.
		if err == nil && unknown != nil && (next.member != sent.member || next.head.Generation != sent.head.Generation) {
			return nil, sent, unknown
		}
		var items []string
		if err == nil {
			sent = next
			items, err = p.link.Send(ctx, p.sign(req, sent, receipt, deadline))
		}
		if err == nil {
			return p.noteReply(sent, items), sent, nil
		}
		if errors.Is(err, model.ErrOutcomeUnknown) {
			unknown = err
		} else if unknown != nil {
			err = model.Unknown(err)
		}

		var late *conn.LateError
		switch refused = errors.Is(err, conn.ErrUnsure); {
		case refused && p.during != "":
			return nil, sent, ErrInterrupted
		case refused:
		case errors.As(err, &late) && time.Now().Before(deadline):
			p.sawClock(late.RedisNow) // it has stepped; the receipt still keeps the write from running twice
		default:
			return nil, sent, err
		}
	}
}

func (p Partition) deadlineFor(ctx context.Context) time.Time {
	deadline := p.inOneTimeout().deadline
	if callers, ok := ctx.Deadline(); ok && callers.Before(deadline) {
		return callers
	}
	return deadline
}

// deadlineGrace allows for error in the estimate of Redis's clock.
const deadlineGrace = 2 * time.Second

// sign puts begin.lua's two arguments before the script's own.
func (p Partition) sign(req request, t ticket, receipt *receipt, deadline time.Time) conn.Request {
	var number, notAfter int64
	text := append(make([]byte, 0, 192+len(req.fields)), `["h","`...)
	if receipt != nil {
		number, notAfter = receipt.number, p.onRedisClock(deadline.Add(deadlineGrace)).UnixMilli()
		text = append(append(append(text, receiptField...), t.member...), receipt.suffix...)
	}
	text = append(append(append(text, `","`+memberField...), t.member...), '"')
	text = append(append(text, req.fields...), ']')
	fieldsEnd := len(text)
	text = append(text, t.epoch...)
	for _, n := range [...]int64{t.known, t.own, t.askAfter, number, max(notAfter, 0)} {
		text = strconv.AppendInt(append(text, ' '), n, 16)
	}
	both := string(text)
	args := append(append(make([]string, 0, 2+len(req.args)), both[fieldsEnd:], both[:fieldsEnd]), req.args...)

	signed := p.plainRequest(req.script, deadline, args)
	signed.Writes, signed.Replicated = req.script.once, req.replicated || (req.script.once && !req.local)
	return signed
}

func (p Partition) plainRequest(script script, deadline time.Time, args []string) conn.Request {
	keys := p.keys
	if script.keys > 0 {
		keys = keys[:script.keys]
	}
	return conn.Request{Script: p.config.Scripts.built[script.files](), Keys: keys, Args: args, Deadline: deadline, Inline: p.inline}
}

// ReadFields returns the values of some of the partition's own fields, with "" for none.
func (p Partition) ReadFields(ctx context.Context, names ...string) ([]string, error) {
	var wanted fields
	for _, name := range names {
		wanted = wanted.add("", name)
	}
	return p.readFields(ctx, wanted)
}

func (p Partition) readFields(ctx context.Context, wanted fields) ([]string, error) {
	r, err := p.read(ctx, readOrdersScript, wanted, "fields")
	if err != nil {
		return nil, err
	}
	return r.items, nil
}

// InPages visits items in pages that are neither empty nor above PageSize.
func InPages[T any](items []T, visit func([]T) error) error {
	for page := range slices.Chunk(items, PageSize) {
		if err := visit(page); err != nil {
			return err
		}
	}
	return nil
}

// toJSON is for the scripts' arguments, whose types cannot fail to encode.
func toJSON[T any](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// groupBySale returns the positions of a batch's questions, sale by sale and otherwise as they came.
func groupBySale(count int, saleOf func(position int) string) (groups [][]int) {
	positions := make([]int, count)
	for i := range positions {
		positions[i] = i
	}
	if !slices.ContainsFunc(positions, func(i int) bool { return saleOf(i) != saleOf(0) }) && count > 0 {
		return [][]int{positions}
	}
	slices.SortStableFunc(positions, func(a, b int) int { return strings.Compare(saleOf(a), saleOf(b)) })
	first := 0
	for i, position := range positions {
		if i == count-1 || saleOf(positions[i+1]) != saleOf(position) {
			groups, first = append(groups, positions[first:i+1]), i+1
		}
	}
	return groups
}
