package store

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seckill/seckill/internal/conn"
	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
)

// Position is what an instance knows of a partition.
type Position struct {
	// Head is as the heartbeat last saw it, and zero before that. Its Count and Tick are the highest that the
	// instance has been told of since.
	Head
	// Member is the instance's name there, or empty until it has joined.
	Member string
	// Own is the change count at its last change.
	Own int64
	// Forked means that Redis has lost the instance's changes after the count KeptUpTo, and taken later ones on top.
	Forked   bool
	KeptUpTo int64
	// FirstChange is when the instance made its first, on its own clock.
	FirstChange time.Time

	changes int // how many the instance has made
}

// session is an instance's dealings with one partition.
type session struct {
	config *Config
	index  int
	keys   []string
	link   *conn.Link

	queued, settingsChanged chan struct{}
	doubts                  chan struct{} // wakes the heartbeat
	// clockAhead is how far Redis's clock was ahead of ours when last seen, in milliseconds.
	clockAhead atomic.Int64
	editing    [16]chan struct{} // by a sale's hash, so that the instance's own edits do not conflict

	mu          sync.Mutex
	position    Position
	epoch       string // of the position's head
	cannotWrite error
	// A server that has answered is taken to be the same for trustFor. With 0, it is never asked who it is.
	trustFor          time.Duration
	heard, heardThere time.Time // on our clock, and on Redis's
	recent            [8]change // the instance's last
	nextLook          *pendingLook
	receipts          []*receipt // those that are free
	receiptCount      int
	demand            map[string]bool   // stopped sales that callers want
	seeds             map[string]string // by sale, as last seen; places.lua checks them
	infoRefused       time.Time
}

// change is the stretch of the partition's counts from one change of an instance's to its next.
type change struct{ before, count int64 }

// pendingLook is a heartbeat that has not begun yet, and so will see all that its waiters have.
type pendingLook struct {
	done   chan struct{}
	err    error
	wanted bool
}

// receipt is a field of state that keeps the reply to one write at a time; see begin.lua.
type receipt struct {
	suffix string
	number int64
}

// never is a time that Lua holds exactly.
const never = 1 << 52

// ticket is what a request tells Redis of the instance's position.
type ticket struct {
	head                 Head
	epoch, member        string
	known, own, askAfter int64
	cannotWrite          error
}

func newSession(config *Config, index int) *session {
	s := &session{
		config: config, index: index, keys: keyNames(config.KeyPrefix, index), demand: map[string]bool{},
		queued: make(chan struct{}, 1), settingsChanged: make(chan struct{}, 1),
		doubts: make(chan struct{}, 1), nextLook: &pendingLook{done: make(chan struct{})},
	}
	s.link = conn.New(config.Conn, s.keys[0])
	for i := range s.editing {
		s.editing[i] = make(chan struct{}, 1)
	}
	return s
}

// Position returns what the instance knows now.
func (s *session) Position() Position {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.position
}

// Now estimates what Redis's clock shows.
func (s *session) Now() time.Time { return s.onRedisClock(time.Now()) }

func (s *session) sawClock(there time.Time) {
	s.clockAhead.Store(there.UnixMilli() - time.Now().UnixMilli())
}

func (s *session) onRedisClock(t time.Time) time.Time {
	return model.FromMillis(t.UnixMilli() + s.clockAhead.Load())
}

var errRollCall = fmt.Errorf("%w: the instances are checking whether Redis has lost anything", model.ErrSaleBusy)

// ticketFor waits until a request may go: for a heartbeat if Redis has refused it, and for the end of a roll call.
func (p Partition) ticketFor(ctx context.Context, deadline time.Time, writes, refused bool) (ticket, error) {
	for hasLooked := false; ; hasLooked, refused = true, false {
		t := p.ticket()
		isCalling := t.head.Phase == Calling && (writes || !p.config.ReadsDuringRollCall)
		switch {
		case p.during != "":
			t.epoch, t.known, t.own, t.askAfter = p.during, 0, 0, never
			return t, nil
		case p.generation != "" && p.generation != t.head.Generation:
			return t, ErrInterrupted
		case isCalling && p.inline && p.config.Impatient:
			return t, errRollCall
		case !refused && !isCalling && t.epoch != "" && (t.member != "" || !writes):
			return t, nil
		case hasLooked && t.member == "" && t.cannotWrite != nil:
			return t, t.cannotWrite
		}
		if err := p.awaitLook(ctx, deadline); err != nil {
			return t, err
		}
	}
}

func (s *session) ticket() ticket {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := ticket{head: s.position.Head, epoch: s.epoch, member: s.position.Member, askAfter: never, cannotWrite: s.cannotWrite}
	if s.config.Journal != nil {
		t.known, t.own = s.position.Count, s.position.Own
	}
	if s.trustFor > 0 {
		// Either clock may show the silence: Redis's if the request is held up, and ours if Redis's steps back.
		t.askAfter = 0
		if time.Since(s.heard) < s.trustFor {
			t.askAfter = max(s.heardThere.Add(s.trustFor).UnixMilli(), 0)
		}
	}
	return t
}

// AwaitLook returns once a heartbeat that began after the call has found the partition to be in order, or has
// done its part in a roll call.
func (p Partition) AwaitLook(ctx context.Context) error { return p.awaitLook(ctx, p.deadlineFor(ctx)) }

func (s *session) awaitLook(ctx context.Context, deadline time.Time) error {
	if err := s.link.Away(); err != nil {
		return err
	}
	s.mu.Lock()
	look := s.nextLook
	look.wanted = true
	s.mu.Unlock()
	run.Signal(s.doubts)

	timer := time.NewTimer(time.Until(deadline))
	defer timer.Stop()
	select {
	case <-look.done:
		return look.err
	case <-ctx.Done():
		return ctx.Err()
	case <-s.config.Conn.Scope.Alive.Done():
		return model.ErrClosed
	case <-timer.C:
	}
	if callers, ok := ctx.Deadline(); (!ok || callers.After(deadline)) && s.Position().Phase == Calling {
		return errRollCall
	}
	return model.ErrTimedOut
}

// Doubts gets a signal when a heartbeat is wanted at once.
func (s *session) Doubts() <-chan struct{} { return s.doubts }

// Doubt asks for a heartbeat at once.
func (s *session) Doubt() { run.Signal(s.doubts) }

// BeginLook is called as a heartbeat begins, and finish as it ends. wanted means that some request is waiting for it.
func (s *session) BeginLook() (wanted bool, finish func(error)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	look := s.nextLook
	s.nextLook = &pendingLook{done: make(chan struct{})}
	return look.wanted, func(err error) {
		look.err = err
		close(look.done)
	}
}

// Adopt makes what a heartbeat has seen the position from which requests go. An instance that is no member has cannotWrite
// as the reason.
func (s *session) Adopt(look Look, member string, cannotWrite error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	head, epoch := look.Head, look.epoch()
	head.Count, head.Tick = max(head.Count, s.position.Count), max(head.Tick, s.position.Tick)
	if head.Generation != s.position.Generation {
		s.position.KeptUpTo = s.keptUpTo(look.Own)
		clear(s.recent[:])
	}
	if epoch != s.epoch {
		s.config.Reopened("")
	}
	s.position.Head, s.position.Member, s.epoch, s.cannotWrite = head, member, epoch, cannotWrite
	s.trustFor, s.heard, s.heardThere = look.trustFor, time.Now(), look.Now
}

func (s *session) keptUpTo(count int64) int64 {
	if s.position.Forked {
		return min(s.position.KeptUpTo, count)
	}
	return count
}

// HandedBack says that Redis has all that the journal had at a position.
func (s *session) HandedBack(at Position) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.position.Forked = s.position.Forked && s.position.changes != at.changes
}

func (s *session) noteReply(sent ticket, items []string) *reply {
	r := &reply{items: items}
	r.now, r.count = model.FromMillis(r.number()), model.ParseHex(r.text())
	before := r.text()
	r.before, r.isChange = model.ParseHex(before), before != ""
	s.sawClock(r.now)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.position.Count = max(s.position.Count, r.count)
	if sent.epoch == s.epoch {
		s.heard, s.heardThere = time.Now(), r.now
	}
	return r
}

// noteWrite puts a change in the journal, and only then in the position, from which a roll call goes.
func (s *session) noteWrite(sent ticket, r *reply) {
	journal := s.config.Journal
	if journal == nil {
		return
	}
	journal.addRepeats(s.index, r.count, r.repeats)
	if !r.isChange {
		return
	}
	if !r.unremembered {
		journal.add(s.index, r.count, r.events)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// Neither of these shows in the counts. The reply may be from before a roll call that is over. Or Redis may have
	// gone back between two changes that were under way together, and then both follow the same one.
	isLost := sent.head.Generation != s.position.Generation && r.count > s.position.KeptUpTo
	kept := r.before
	for _, other := range s.recent {
		if other.before < r.count && r.before < other.count {
			isLost, kept = true, min(kept, other.before)
		}
	}
	if isLost {
		s.position.KeptUpTo, s.position.Forked = s.keptUpTo(kept), true
		run.Signal(s.doubts)
	}
	s.recent[s.position.changes%len(s.recent)] = change{r.before, r.count}
	if s.position.changes++; s.position.changes == 1 {
		s.position.FirstChange = time.Now()
	}
	s.position.Own = max(s.position.Own, r.count)
}

// noteSale takes in what a script has said of a sale.
func (s *session) noteSale(saleID string, code Code) {
	if code == Busy {
		s.Demand(saleID)
	} else if code != NotFound && s.config.Journal != nil && s.config.Journal.isNew(s.index, saleID) {
		run.Signal(s.doubts) // which has the feed read, so that the journal's orders have their settings
	}
}

// maxDemand is how many stopped sales one heartbeat puts first.
const maxDemand = 64

// Demand asks for a sale to be rebuilt before those that nobody is waiting for.
func (s *session) Demand(saleID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.demand) < maxDemand {
		s.demand[saleID] = true
	}
}

// TakeDemand returns the sales that have been in demand since its last call.
func (s *session) TakeDemand() (saleIDs []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id := range s.demand {
		saleIDs = append(saleIDs, id)
	}
	clear(s.demand)
	return saleIDs
}

func (s *session) noteTick(tick model.Tick) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.position.Tick = max(s.position.Tick, tick)
}

// takeReceipt makes as many as there are writes in flight together.
func (s *session) takeReceipt() *receipt {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.receipts) == 0 {
		s.receipts = append(s.receipts, &receipt{suffix: "." + strconv.Itoa(s.receiptCount)})
		s.receiptCount++
	}
	last := s.receipts[len(s.receipts)-1]
	s.receipts = s.receipts[:len(s.receipts)-1]
	last.number++
	return last
}

func (s *session) putReceipt(r *receipt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.receipts = append(s.receipts, r)
}
