// Package conn runs a script in Redis, on whichever connection works, until it is answered or its time is up.
// This is the only package that knows the ways of rueidis.
package conn

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
)

// Config is what the links of one instance share.
type Config struct {
	Client      rueidis.Client
	Scope       *run.Scope
	Timeout     time.Duration // for a request, with its retries
	MinReplicas int

	spares    turns
	lastRoute *route
}

const maxBackoff = 200 * time.Millisecond

// Link is the way to one partition.
type Link struct {
	*Config
	route   *route
	waiting turns // for replicated writes
}

// New returns a link to the partition that has the hash named key. Calls with one config must not overlap.
func New(config *Config, key string) *Link {
	return &Link{Config: config, route: config.routeTo(key), waiting: make(turns, waitConnections)}
}

// Away returns an error while the partition's primary is known to be out of reach.
func (l *Link) Away() error { return l.route.away() }

// Request is one run of a script, which must be safe to send any number of times.
type Request struct {
	Script     *Script
	Keys, Args []string
	// Info, in place of a script, asks the node that has the first key for its INFO.
	Info bool

	// Writes means that the caller must be told if the script may have run.
	Writes bool
	// Replicated makes the answer wait for MinReplicas.
	Replicated bool

	Deadline time.Time
	// Inline saves a goroutine by waiting on the caller's. The client can ignore a cancellation, so
	// this is only for a caller, such as a batch, that others can stop waiting for.
	Inline bool
}

// Send returns the strings that the script replied with. Once an attempt at a write may have run,
// only the script's own reply can say what happened, and any error is [model.ErrOutcomeUnknown].
func (l *Link) Send(ctx context.Context, req Request) ([]string, error) {
	if err := l.Away(); err != nil {
		return nil, cmp.Or(l.interrupted(ctx), err)
	}
	next := attempt{Request: req, patience: l.patience(), turns: l.spares}
	if req.Replicated && l.MinReplicas > 0 {
		next.replicas, next.turns = l.MinReplicas, l.waiting
	}
	var mayHaveRun bool
	var cause error // of a timeout
	fail := func(err error) ([]string, error) {
		if mayHaveRun && req.Writes {
			return nil, model.Unknown(err)
		}
		return nil, err
	}

	for backoff := time.Millisecond; ; backoff = min(2*backoff, maxBackoff) {
		if err := l.interrupted(ctx); err != nil {
			return fail(err)
		}
		got := l.route.try(ctx, next)
		if got.err == nil {
			return got.reply, nil
		}
		mayHaveRun = mayHaveRun || got.doubled
		next.learn(got)
		if cause == nil || got.kind != unsent { // bad connections also use up the turns, and say more
			cause = got.err
		}

		err := got.err
		switch got.kind {
		case unanswered, unreplicated:
			mayHaveRun = true
		case notNow, wrongNode, down:
		case unsent:
			// Close must not wait for the host to give a connection back. And with little time left, a certain
			// failure is better than a send whose reply comes too late.
			if l.Scope.Open.Err() != nil || time.Until(req.Deadline) < l.patience() {
				return fail(timedOut(cause))
			}
		case refused:
			return fail(err)
		case unrecognised:
			mayHaveRun = true
			return fail(err)
		}

		if interrupted := l.interrupted(ctx); interrupted != nil {
			return fail(interrupted)
		}
		if time.Until(req.Deadline) < 2*backoff {
			return fail(timedOut(cause))
		}
		run.Pause(ctx, backoff)
	}
}

func timedOut(last error) error { return fmt.Errorf("%w; last attempt: %w", model.ErrTimedOut, last) }

// interrupted returns why work for ctx must stop, or nil.
func (l *Link) interrupted(ctx context.Context) error {
	if l.Scope.Alive.Err() != nil {
		return model.ErrClosed
	}
	return ctx.Err()
}
