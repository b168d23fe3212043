package recovery

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/seckill/seckill/internal/conn"
	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/internal/store"
)

const (
	// An instance that is silent for a minute is struck off the roll.
	enrolEvery = 15 * time.Second
	// thoroughEvery is how many heartbeats it takes at most to find a key of the wrong type.
	thoroughEvery = 10
	// maxLooks bounds one heartbeat, whose every write is followed by another look.
	maxLooks = 20
)

// member is an instance's part in one partition. Its fields are the heartbeat's own, unless they say otherwise.
type member struct {
	*Instance
	store store.Partition

	// These are shared.
	lastLook   atomic.Pointer[store.Look]
	mayEndCall atomic.Bool
	losses     tallies
	rebuilder  rebuilder
	rebuilding run.Task
	saving     run.Task

	stop, stopped chan struct{}

	beats     int
	hasServed bool   // it has seen the partition at work
	source    string // the best kind that the prefix is known to have
	enrolled  enrolment
	nextName  string // kept until it is on the roll, or a lost reply would leave a name there that never answers
	call      attendance
	feedRead  int64 // how far the journal has the feed
}

type enrolment struct {
	name, generation string
	at               time.Time // on Redis's clock
}

func newMember(in *Instance, p store.Partition) *member {
	m := &member{Instance: in, store: p, source: in.sourceKind(), nextName: store.NewName(), stop: make(chan struct{}), stopped: make(chan struct{})}
	m.rebuilder = rebuilder{member: m, claimant: p.NewClaimant(store.Rebuilder, in.Hold*3/2)}
	m.rebuilding = run.Task{Group: &in.Scope.Goroutines, Work: m.rebuilder.work}
	m.saving = run.Task{Group: &in.Scope.Goroutines, Work: func() { m.warn("seckill: cannot save the sales' settings", m.saveSettings(in.Scope.Open)) }}
	return m
}

func (m *member) warn(message string, err error) {
	if err != nil && m.Scope.Open.Err() == nil && !needsAnotherLook(err) {
		m.Log.Warn(message, err)
	}
}

// run beats twice in each hold, more often during a recovery, and at once for a request that Redis has refused. It goes on
// while the scope closes, since the last calls may need it.
func (m *member) run() {
	defer close(m.stopped)
	ctx := m.Scope.Alive
	timer := time.NewTimer(m.Hold / 2)
	defer timer.Stop()
	for {
		select {
		case <-timer.C:
		case <-m.store.Doubts():
		case <-m.store.SettingsChanged():
			if m.Sales != nil {
				m.Scope.WhileOpen(m.saving.Wake)
			}
			continue
		case <-m.stop:
			return
		case <-ctx.Done():
			return
		}
		err := m.beat(ctx)
		m.warn("seckill: the heartbeat cannot reach or use Redis", err)
		switch phase := m.store.Position().Phase; {
		case err != nil || phase == store.Calling:
			run.Pause(ctx, min(m.Hold/40, 20*time.Millisecond)) // those who wait would have it beat without end
			timer.Reset(m.Hold / 20)
		case isRebuilding(phase):
			timer.Reset(m.Hold / 10)
		default:
			timer.Reset(m.Hold / 2)
		}
	}
}

func (m *member) beat(ctx context.Context) error {
	wanted, finish := m.store.BeginLook()
	m.beats++
	look, err := m.lookUntilSettled(ctx, wanted || m.beats%thoroughEvery == 0)
	if err == nil && look.Phase != store.Calling {
		m.startWork(look) // before New returns, so that an instance which lives for a moment does its share
	}
	finish(err)
	if err != nil {
		return err
	}
	if look.Phase == store.Calling {
		return m.attend(ctx, look)
	}
	return m.catchUp(ctx, look)
}

// lookUntilSettled returns a look that requests can go by, which may be of a roll call.
func (m *member) lookUntilSettled(ctx context.Context, thorough bool) (look store.Look, err error) {
	for range maxLooks {
		mine := m.store.Position()
		if look, err = m.store.Look(ctx, thorough); errors.Is(err, conn.ErrUnsure) { // a key of the wrong type
			thorough = true
			continue
		}
		if err == nil {
			err = m.react(ctx, mine, look)
		}
		if !needsAnotherLook(err) {
			break
		}
	}
	return look, err
}

// react adopts a look, or returns [store.ErrMoved] after a write that calls for another.
func (m *member) react(ctx context.Context, mine store.Position, look store.Look) error {
	if look.Partitions != 0 && look.Partitions != len(m.members) {
		return layoutError(look.Partitions, len(m.members))
	}
	if m.source != store.SaleStore && look.Source != "" && m.Enabled {
		m.source = look.Source
	}
	alarm := judge(mine, look, m.Enabled)
	isNewGeneration := look.Generation != mine.Generation
	if alarm == none && m.Enabled && isNewGeneration && look.Phase != store.Calling && mine.Generation != "" {
		// It has missed a roll call, and lost no change of its own. But it may be the last to know of somebody's settings.
		lacks, err := m.store.At(look.Head).LacksSettings(ctx, m.store.SettingsAfter(0))
		if err != nil {
			return err
		}
		if m.feedRead = 0; lacks {
			alarm = behind
		}
	}

	switch {
	case alarm != none:
		return moved(m.startRollCall(ctx, alarm, mine, look))
	case look.Server.ReplID != "" && look.Server.ReplID != look.Recorded.ReplID:
		if err := m.store.NameServer(ctx, look); !conn.RefusesWrites(err) {
			return moved(err)
		}
	case look.Phase == store.Running && m.sourceKind() != "" && look.Source != m.source:
		// What the source has may be from before a loss that nobody saw.
		err := m.store.Advance(ctx, look, store.Advance{To: store.Comparing, Tasks: compareSales, Source: m.source})
		if !conn.RefusesWrites(err) {
			return moved(err)
		}
	}
	if look.Phase == store.Calling && look.Generation != m.call.generation {
		m.call = m.beginAttendance(mine, look)
	}
	name, err := m.enrol(ctx, mine, look)
	if err != nil && !conn.RefusesWrites(err) { // a Redis that cannot write, as when its disk is full, can still be read
		return err
	}
	m.store.Adopt(look, name, err)
	m.lastLook.Store(&look)
	return nil
}

// moved turns the success of a write into the call for another look.
func moved(err error) error {
	if err != nil {
		return err
	}
	return store.ErrMoved
}

func (m *member) membership(name string) store.Membership {
	return store.Membership{Name: name, IsListed: m.Enabled && !m.Operator, HasSink: m.HasSink, Source: m.source}
}

// enrol keeps the instance on the roll, and returns its name there. One that was struck off, or lost, gets a new name,
// so that none of its writes that are still on their way can run without their receipts.
func (m *member) enrol(ctx context.Context, mine store.Position, look store.Look) (name string, err error) {
	name, own := mine.Member, mine.Own
	switch {
	case m.enrolled.generation == look.Generation && m.enrolled.name != name:
		return m.enrolled.name, nil // it has joined as it set the partition up
	case !look.IsMember:
		if name = m.nextName; look.Phase == store.Calling {
			own = 0 // until it has handed its changes back
		}
	case m.enrolled.generation == look.Generation && look.Now.Sub(m.enrolled.at).Abs() < enrolEvery &&
		strings.Contains(look.Roll, name) == m.membership(name).IsListed:
		return name, nil
	}
	if err := m.store.Enrol(ctx, look, m.membership(name), own); err != nil {
		if !look.IsMember {
			name = ""
		}
		return name, err
	}
	m.enrolled, m.nextName = enrolment{name: name, generation: look.Generation, at: look.Now}, store.NewName()
	return name, nil
}

// startWork starts what a look shows to be needed. None of it holds up the heartbeat.
func (m *member) startWork(look store.Look) {
	m.hasServed = true
	m.Scope.WhileOpen(func() {
		m.OnLook(m.store.Index(), look)
		if (look.Phase != store.Running || len(look.Demand) > 0) && !m.Operator {
			m.rebuilding.Wake()
		}
		if m.Sales != nil && look.Feed > look.Saved {
			m.saving.Wake()
		}
	})
}

// catchUp has the journal learn of others' settings, and reports on the sales that a roll call has mended.
func (m *member) catchUp(ctx context.Context, look store.Look) error {
	p := m.store.At(look.Head)
	if demand := m.store.TakeDemand(); len(demand) > 0 {
		if err := m.store.SendDemand(ctx, look.Head, demand); err != nil {
			return err
		}
	}
	if err := m.reportResumed(ctx, p); err != nil {
		return err
	}
	if !m.Enabled || m.Operator || look.Feed <= m.feedRead {
		return nil
	}
	// It leaves off for a heartbeat that is wanted or due, since a new instance may have many sales to learn of.
	start := time.Now()
	err := p.ReadFeed(ctx, m.feedRead, func(page []store.Sale) error {
		if m.feedRead = page[len(page)-1].Feed; len(m.store.Doubts()) > 0 || time.Since(start) > m.Hold/4 {
			m.store.Doubt()
			return store.ErrMoved
		}
		return nil
	})
	if err == nil {
		m.feedRead = max(m.feedRead, look.Feed)
	}
	if errors.Is(err, store.ErrMoved) {
		return nil
	}
	return err
}

// awaitBeingSeen keeps an instance that has lived for only a moment until the others' heartbeats have seen the count rise.
// If Redis then went back to before it came, nothing else would show that changes are missing.
func (m *member) awaitBeingSeen(ctx context.Context) {
	mine := m.store.Position()
	seenAt := mine.FirstChange.Add(m.Hold * 3 / 5)
	if m.Operator || time.Now().After(seenAt) {
		return
	}
	// A Redis that names no server is a test's.
	look, err := m.store.Look(ctx, false)
	if err == nil && look.Server.ReplID != "" && look.Roll != "" && look.Roll != " "+mine.Member {
		run.Pause(ctx, time.Until(seenAt))
	}
}

// leave ends the heartbeat. It takes a last look, so that what only this instance has is handed back, and then takes it off the roll.
func (m *member) leave(ctx context.Context) error {
	m.awaitBeingSeen(ctx)
	close(m.stop)
	<-m.stopped
	mine := m.store.Position()
	if mine.Member == "" {
		return nil
	}
	var err error
	for range maxLooks {
		var look store.Look
		if look, err = m.lookUntilSettled(ctx, false); err == nil && look.Phase == store.Calling {
			err = m.answerIfOwed(ctx, look)
		} else if err == nil && m.Sales != nil && look.Feed > look.Saved {
			if err := m.saveSettingsWith(ctx, m.store.At(look.Head)); err != nil {
				m.Log.Sometimes(slog.LevelWarn, "seckill: closed before the sales' settings were saved", slog.String("error", err.Error()))
			}
		}
		if err == nil {
			err = m.store.Leave(ctx, m.store.Position())
		}
		if !needsAnotherLook(err) {
			break
		}
	}
	if mine.Own == 0 || conn.RefusesWrites(err) {
		return nil // it has nothing to lose, and will be struck off
	}
	return err
}

// needsAnotherLook reports whether err only says that the partition has changed since the last look.
func needsAnotherLook(err error) bool {
	return errors.Is(err, store.ErrMoved) || errors.Is(err, store.ErrInterrupted)
}
