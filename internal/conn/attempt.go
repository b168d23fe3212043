package conn

import (
	"context"
	"errors"
	"time"

	"github.com/seckill/seckill/internal/run"
)

// maxPatience bounds how long a silent connection is kept, however long the timeout.
const maxPatience = 5 * time.Second

var errSilent = errors.New("no reply")

// attempt is one try at a request.
type attempt struct {
	Request
	// patience is how long a connection may be silent before another is tried.
	patience time.Duration
	// replicas is how many must have the write. WAIT blocks a connection, so with any the attempt
	// takes one from the pool.
	replicas int
	// turns bounds the pooled connections of all the attempts that share it.
	turns turns
}

type result struct {
	reply []string
	err   error // as a caller should see it
	kind  outcome
	// doubled means that a rescue was started too, so an error speaks for only one of two sends.
	doubled bool
	// rescued means that this is the rescue's answer.
	rescued bool
}

func resultOf(reply []string, err error) result {
	if err == nil {
		return result{reply: reply}
	}
	kind, err := classify(err)
	return result{err: err, kind: kind}
}

// patience is an attempt's at first. It has a floor for the reason given in sendShared.
func (c *Config) patience() time.Duration {
	return min(max(c.Timeout/4, 100*time.Millisecond), time.Second)
}

// learn gives the next try more time if this one ran out of it, since Redis may just be slow.
func (a *attempt) learn(got result) {
	switch {
	case got.kind == unreplicated:
		a.patience = maxPatience
	case errors.Is(got.err, errSilent), got.kind == unsent:
		a.patience = min(2*a.patience, maxPatience)
	}
}

// try makes an attempt on the kind of connection that it needs, or that works at present.
func (r *route) try(ctx context.Context, a attempt) result {
	if a.replicas > 0 || r.onDetour() {
		return r.tryPooled(ctx, a)
	}
	return r.tryShared(ctx, a)
}

// tryShared uses the connection that the client shares between all its callers.
func (r *route) tryShared(ctx context.Context, a attempt) result {
	if !a.Inline {
		return r.inBackground(ctx, a, r.sendShared)
	}
	ended := make(chan result, 2)
	r.sendShared(ctx, a, ended)
	return <-ended
}

// inBackground returns send's first result, unless the caller leaves or time runs out before that.
// Close does not wait for the goroutine, since nothing can get it out of some of rueidis's waits.
func (r *route) inBackground(ctx context.Context, a attempt, send func(context.Context, attempt, chan<- result)) result {
	ctx, cancel := context.WithDeadline(ctx, a.Deadline)
	defer cancel()
	ended := make(chan result, 2)
	go send(ctx, a, ended)
	select {
	case got := <-ended:
		return got
	case <-ctx.Done():
	case <-r.Scope.Alive.Done():
	}
	if len(ended) > 0 {
		return <-ended
	}
	return resultOf(nil, errSilent) // Send reports the caller's leaving, or Close, by itself
}

// sendShared goes on listening when the reply is slow to come, since Redis may just be slow, and
// starts a rescue, since the connection may be dead. Each puts its result into ended.
func (r *route) sendShared(ctx context.Context, a attempt, ended chan<- result) {
	// rueidis never gets the caller's context. A deadline would make it close the connection under the
	// host's own commands. And it panics if a context ends just after a dial that Redis then turns
	// away, so this one ends only when the rescue does, by when a dial is all but surely over.
	sendCtx, cancel := context.WithCancel(context.Background())
	defer cancel()
	watchdog := time.AfterFunc(a.patience, func() {
		defer cancel()
		r.noteSilence(a.patience)
		rescueCtx, stop := context.WithDeadline(ctx, a.Deadline)
		defer stop()
		defer context.AfterFunc(sendCtx, stop)()
		ended <- r.rescue(rescueCtx, a)
	})

	got := resultOf(a.eval(sendCtx, r.Client, false))
	got.doubled = !watchdog.Stop()
	if sendCtx.Err() == nil {
		r.noteShared(got)
	}
	ended <- got
}

// rescue sends on pooled connections until Redis answers one.
func (r *route) rescue(ctx context.Context, a attempt) result {
	a.patience = min(2*a.patience, maxPatience) // the first send has used up the first
	for ctx.Err() == nil && r.Scope.Alive.Err() == nil {
		got := r.tryPooled(ctx, a)
		if got.kind.served() {
			r.takeDetour()
			got.doubled, got.rescued = true, true
			return got
		}
		a.learn(got)
		run.Pause(ctx, maxBackoff)
	}
	return resultOf(nil, errSilent)
}
