package recovery

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/store"
)

// startRollCall begins a new generation, which stops the partition for every instance.
func (m *member) startRollCall(ctx context.Context, why alarm, mine store.Position, look store.Look) error {
	next := store.Head{Partitions: len(m.members), Generation: store.NewName(), Phase: store.Calling}
	owed, hold := tasks(look.Tasks).with(trustRedis, !m.Enabled), m.Hold
	if why == missing {
		if err := m.checkLayout(ctx, mine); err != nil {
			return err
		}
		owed = tasks(wasWiped).with(trustRedis, !m.Enabled).with(mergeQueue, look.IsQueued)
	} else {
		owed = owed.with(look.LostKeys, true)
	}
	// An empty Redis may be a wiped one, of which older instances have yet to learn. One that names no server is a test's.
	isFresh := why == missing && mine.Generation == "" && look.Server.ReplID == ""
	if !m.Enabled || isFresh {
		hold = 0
	}
	membership := m.membership(store.NewName())
	if hold == 0 && why == missing && !look.IsQueued && m.storeIsEmpty() {
		next.Phase, owed = store.Running, ""
	}

	if err := m.store.Start(ctx, look, next, hold, string(owed), membership); err != nil {
		return err
	}
	if next.Phase == store.Running {
		m.enrolled = enrolment{name: membership.Name, generation: next.Generation, at: look.Now}
	}
	if why == keysLost {
		m.OnLoss(m.store.Name(), Loss{})
	}
	return nil
}

// checkLayout keeps a sale from existing in two layouts. The first partition says how many there are, and the others
// are made only after it.
func (m *member) checkLayout(ctx context.Context, mine store.Position) error {
	if m.store.Index() > 0 {
		return m.members[0].store.AwaitLook(ctx)
	}
	if mine.Generation == "" {
		return nil // FindLayout has just looked
	}
	other, err := anyOf(ctx, m.unused)
	if other.Partitions > 0 {
		return layoutError(other.Partitions, len(m.members))
	}
	return err
}

// attendance is an instance's part in one roll call.
type attendance struct {
	generation string
	isOlder    bool
	hasLost    bool // and has not said so yet
	isForked   bool // Redis has taken other changes in place of those that it lost
	// Redis lacks the instance's changes after ownAfter. Others that it knows of, and its places, are in doubt after
	// countAfter, and settings after feedAfter in the feed.
	ownAfter, countAfter, feedAfter int64

	// Times are the instance's own, so that a roll call ends whatever Redis's clock does.
	since, progressed time.Time
	progress          string
	isRepaired        bool
}

func (m *member) beginAttendance(mine store.Position, look store.Look) attendance {
	a := attendance{
		generation: look.Generation, isOlder: m.hasServed, hasLost: m.Enabled && hasLost(mine, look), since: time.Now(), progress: look.Call.Progress,
		ownAfter: look.Own, countAfter: min(look.Call.Count, keptUpTo(look)), feedAfter: look.Call.Feed,
	}
	if a.hasLost {
		lost := m.store.ChangesAfter(keptUpTo(look))
		a.isForked = len(lost) > 0 && isOverwritten(lost[0].Count, mine, look.Call)
	}
	if a.isForked || mine.Forked || mine.Member == "" || !strings.Contains(look.Roll, mine.Member) {
		a.feedAfter = 0 // its positions may be of another history, as after a roll call that it has missed
	}
	m.feedRead = min(m.feedRead, a.feedAfter)
	m.mayEndCall.Store(!m.Operator || (tasks(look.Tasks).has(wasWiped) && look.Roll == "" && look.Source == ""))
	return a
}

// attend answers a roll call, and ends it when it is time.
func (m *member) attend(ctx context.Context, look store.Look) error {
	if m.owesAnswer(look) {
		return m.again(m.answerIfOwed(ctx, look))
	}
	if look.Call.Progress != m.call.progress {
		m.call.progress, m.call.progressed = look.Call.Progress, time.Now()
	}
	if m.Operator && (look.Roll != "" || look.Source != "") {
		m.mayEndCall.Store(false)
	}
	lasted := time.Since(m.call.since)
	hasGivenUp := lasted >= 2*m.Hold && time.Since(m.call.progressed) >= m.Hold
	if !m.mayEndCall.Load() || lasted < look.Call.Hold || (!allHaveAnswered(look) && !hasGivenUp) {
		return nil
	}
	if owed := tasks(look.Tasks); owed.has(indexes+mergeQueue) && !m.call.isRepaired {
		err := m.repair(ctx, m.store.At(look.Head), owed)
		m.call.isRepaired = err == nil
		return m.again(err)
	}
	return m.again(m.store.Advance(ctx, look, conclude(look)))
}

// again has the next heartbeat come at once.
func (m *member) again(err error) error {
	m.store.Doubt()
	return err
}

func (m *member) owesAnswer(look store.Look) bool {
	mine := m.store.Position()
	last, hasAnswered := answersIn(look.Call)[mine.Member]
	return m.Enabled && (!hasAnswered || mine.Forked || last.highest < mine.Count)
}

func (m *member) answerIfOwed(ctx context.Context, look store.Look) error {
	if !m.owesAnswer(look) {
		return nil
	}
	if m.call.hasLost {
		m.call.hasLost = false
		m.OnLoss(m.store.Name(), Loss{})
	}
	mine := m.store.Position()
	if mine.Forked {
		m.call.isForked = true
		m.call.ownAfter = min(m.call.ownAfter, mine.KeptUpTo)
		m.call.countAfter = min(m.call.countAfter, mine.KeptUpTo)
	}
	if err := m.handBack(ctx, look.Head); err != nil {
		return err
	}
	word := answer{
		name: mine.Member, isOlder: m.call.isOlder, isForked: m.call.isForked,
		changes: int64(len(m.store.ChangesAfter(look.Call.Count))), highest: mine.Count,
	}
	if err := m.store.Answer(ctx, mine, word.String()); err != nil {
		return err
	}
	m.store.HandedBack(mine)
	return nil
}

// handBack merges what the journal has and Redis may lack.
func (m *member) handBack(ctx context.Context, head store.Head) error {
	h := handover{member: m, ctx: ctx, head: head, p: m.store.At(head)}
	for page := range slices.Chunk(m.store.SettingsAfter(m.call.feedAfter), store.PageSize) {
		merged, err := h.p.MergeSettings(ctx, page, false)
		for _, settings := range merged {
			m.losses.note(settings.ID, nil)
		}
		if err := cmp.Or(err, h.showProgress()); err != nil {
			return err
		}
	}
	for _, entry := range slices.Concat(m.store.ChangesAfter(m.call.ownAfter), m.store.RepeatsAfter(m.call.countAfter)) {
		for _, event := range entry.Events() {
			h.add(event, entry.Count > m.call.countAfter)
		}
		if err := h.flush(store.PageSize); err != nil {
			return err
		}
	}
	return h.flush(1)
}

// handover gathers a journal's events into pages.
type handover struct {
	*member
	ctx  context.Context
	head store.Head
	p    store.Partition

	orders       []model.Order
	limits       []model.Limit
	places       []model.Place
	lastProgress time.Time
}

// add leaves out a place that Redis is sure to have had, since it may have ended through another instance.
func (h *handover) add(event string, placesAreInDoubt bool) {
	if place, ok := model.DecodePlace(event); ok {
		if placesAreInDoubt {
			h.places = append(h.places, place)
		}
	} else if limit, ok := model.DecodeLimit(event); ok {
		h.limits = append(h.limits, limit)
	} else {
		h.orders, _ = model.AppendOrders(h.orders, event) // one that is damaged was never given to a caller
	}
}

// flush merges what has gathered, if that is enough.
func (h *handover) flush(enough int) error {
	if len(h.orders)+len(h.limits)+len(h.places) < enough {
		return nil
	}
	err := store.InPages(h.orders, func(page []model.Order) error {
		merged, err := h.p.MergeOrders(h.ctx, page, store.Merge{Queue: true})
		h.losses.noteAll(merged.Effects)
		return err
	})
	if err != nil {
		return err
	}
	err = store.InPages(h.limits, func(page []model.Limit) error {
		_, err := h.p.MergeLine(h.ctx, page, nil)
		return err
	})
	if err != nil {
		return err
	}
	err = store.InPages(h.places, func(page []model.Place) error {
		merged, err := h.p.MergeLine(h.ctx, nil, page)
		for _, place := range merged {
			h.losses.note(place.SaleID, nil)
		}
		return err
	})
	h.orders, h.limits, h.places = h.orders[:0], h.limits[:0], h.places[:0]
	return cmp.Or(err, h.showProgress())
}

func (h *handover) showProgress() error {
	if time.Since(h.lastProgress) < h.Hold/4 {
		return nil
	}
	h.lastProgress = time.Now()
	return h.p.ShowProgress(h.ctx, h.head)
}

// repair makes lost indexes again, and takes in the orders of a queue whose state is gone.
func (m *member) repair(ctx context.Context, p store.Partition, owed tasks) error {
	if owed.has(indexes) {
		if err := p.Reindex(ctx, string(owed)); err != nil {
			return err
		}
	}
	if !owed.has(mergeQueue) {
		return nil
	}
	return p.EachQueued(ctx, "", func(orders []model.Order) error {
		merged, err := p.MergeOrders(ctx, orders, store.Merge{})
		m.losses.noteAll(merged.Effects)
		return err
	})
}
