// Package recovery notices when Redis has forgotten writes, and puts them back with the store's one merge.
//
// Each instance has a heartbeat for each partition (heartbeat.go). If that finds a loss, or a server that may be
// another (judge.go), it starts a roll call, which stops the partition. Every instance then hands back what it
// remembers, and answers (rollcall.go). If the answers account for every change, the loss is covered, and all sales
// resume at once. If not, one instance rebuilds them one by one, from the source if there is one (rebuild.go).
//
// Restore, Import and Audit are here too, since they are the same merge, or its comparison, with the host's input.
package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/internal/store"
)

// defaultHold is the least that a roll call lasts: two heartbeats, so that an instance which the roll lacks has time
// to see it. It lasts twice that if one on the roll does not answer.
const defaultHold = 2 * time.Second

// Config is what recovery needs of an instance.
type Config struct {
	// Enabled is false for an instance that takes whatever Redis has for the truth.
	Enabled bool
	HasSink bool
	run.Tuning

	// Orders is the source, or nil. Sales is nil unless that is a SaleStore too.
	Orders func(ctx context.Context, saleID string) iter.Seq2[model.Order, error]
	Sales  SaleStore

	Timeout, SourceTimeout time.Duration
	Scope                  *run.Scope
	Log                    *run.Log
	OnLoss                 func(partition string, loss Loss)
	// OnLook is told of each heartbeat that finds a partition at work. It must not block.
	OnLook func(partition int, look store.Look)
}

// SaleStore is the host's, for one key prefix.
type SaleStore interface {
	Save(ctx context.Context, sales []model.Settings) error
	// Claim fails if the store holds the ID under another key prefix.
	Claim(ctx context.Context, saleID string) error
	All(ctx context.Context) iter.Seq2[model.Settings, error]
}

// Loss is seckill.Loss.
type Loss struct {
	SaleID   string
	Restored Restored
	Paused   bool
	Err      error
}

// Restored is seckill.RestoreReport.
type Restored struct {
	Added, Updated int
	Oversold       int64
}

// Instance is an instance's part in recovery.
type Instance struct {
	Config
	members []*member
	// unused are the partitions of the larger layout, if the instance has the smaller.
	unused []store.Partition

	storeIsEmpty func() bool
}

// FindLayout returns how many partitions there are: as many as Redis has, or else as are wanted, or else the usual number.
func FindLayout(ctx context.Context, all []store.Partition, wanted, usual int, timeout time.Duration) (int, error) {
	count := cmp.Or(wanted, usual)
	if count > 1 { // the others may be of use without the first, and then find out for themselves
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout/2)
		defer cancel()
	}
	first, err := all[0].Look(ctx, false)
	if err == nil && first.Partitions == 0 && count == 1 {
		first, err = anyOf(ctx, all[1:])
	}
	switch {
	case err != nil && count == 1:
		return 0, err
	case first.Partitions == 0:
		return count, nil
	case wanted != 0 && wanted != first.Partitions:
		return 0, layoutError(first.Partitions, wanted)
	}
	return first.Partitions, nil
}

// anyOf returns a look at one of the partitions that Redis has, or a zero one.
func anyOf(ctx context.Context, partitions []store.Partition) (store.Look, error) {
	for _, p := range partitions {
		if p.IsSureToBeMissing(ctx) {
			continue
		}
		if look, err := p.Look(ctx, false); err != nil || look.Partitions > 0 {
			return look, err
		}
	}
	return store.Look{}, nil
}

func layoutError(there, here int) error {
	return model.Invalidf("the number of partitions under this key prefix is %d in Redis, and %d in this instance; see WithPartitions", there, here)
}

// Start starts the heartbeats of the first count partitions. They run until the scope closes.
func Start(config Config, all []store.Partition, count int) *Instance {
	config.Hold = cmp.Or(config.Hold, defaultHold)
	in := &Instance{Config: config, unused: all[count:]}
	in.storeIsEmpty = sync.OnceValue(in.checkStoreIsEmpty)
	for _, p := range all[:count] {
		in.members = append(in.members, newMember(in, p))
	}
	config.Scope.Last = in.leave
	for _, m := range in.members {
		go m.run()
	}
	return in
}

func (in *Instance) memberFor(saleID string) *member {
	return in.members[model.ShardOf(saleID)%len(in.members)]
}

// sourceKind is the kind that this instance has, or "".
func (in *Instance) sourceKind() string {
	switch {
	case in.Sales != nil:
		return store.SaleStore
	case in.Orders != nil:
		return store.OrderSource
	}
	return ""
}

// AwaitStart returns once the partition is set up, and any roll call is over. It then gives a rebuild a moment too, so
// that a program which starts beside a Redis that has just restarted can sell at once.
func (in *Instance) AwaitStart(ctx context.Context, partition int) error {
	p := in.members[partition].store
	err := p.AwaitLook(ctx)
	for p.Position().Phase == store.Calling && (err == nil || errors.Is(err, model.ErrSaleBusy)) && in.members[partition].mayEndCall.Load() {
		err = p.AwaitLook(ctx)
	}
	if err == nil && !in.Operator && isRebuilding(p.Position().Phase) {
		moment, cancel := context.WithTimeout(ctx, in.Hold)
		defer cancel()
		_ = in.AwaitRebuild(moment, partition) // the sales say that they are busy
	}
	return err
}

func isRebuilding(phase store.Phase) bool { return phase != store.Running && phase != store.Comparing }

// AwaitRebuild takes a fresh look, and returns once no sale of the partition is waiting for recovery.
func (in *Instance) AwaitRebuild(ctx context.Context, partition int) error {
	p := in.members[partition].store
	for wait := time.Millisecond; ; wait = min(2*wait, in.Hold/20) {
		if err := in.Scope.Check(ctx); err != nil {
			return err
		}
		err := p.AwaitLook(ctx)
		if err != nil && !errors.Is(err, model.ErrSaleBusy) {
			return err
		}
		if err == nil && !isRebuilding(p.Position().Phase) {
			return nil
		}
		run.Pause(ctx, wait)
	}
}

// leave ends the heartbeats, and takes the instance off each roll.
func (in *Instance) leave() error {
	leave := func(m *member) error { return m.leave(in.Scope.Alive) }
	others := cmp.Or(run.Each(in.members[1:], leave)...) // the first goes last, since these may wait for its heartbeat
	if err := cmp.Or(leave(in.members[0]), others); err != nil {
		return fmt.Errorf("seckill: closed without making sure that Redis has this instance's writes: %w", err)
	}
	return nil
}

func (in *Instance) guard() run.Guard {
	return run.Guard{Name: "the source of saved orders", Log: in.Log}
}

// LastLook returns what a partition's heartbeat saw last, which is nothing if it has not been answered.
func (in *Instance) LastLook(partition int) store.Look {
	return *cmp.Or(in.members[partition].lastLook.Load(), new(store.Look))
}
