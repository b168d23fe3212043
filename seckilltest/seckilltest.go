// Package seckilltest gives a test a working [seckill.Seckiller] with nothing
// installed. It runs the library's real scripts on miniredis, with a clock that
// the test moves, a sink that records orders, and replies and connections that
// can get lost.
package seckilltest

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/rueidis"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/run"
)

// closeTimeout keeps a sink that hangs from hanging the whole test binary.
const closeTimeout = 15 * time.Second

// firstYear is the year from which order IDs count. The clock of a
// testing/synctest bubble starts well before it, in 2000.
const firstYear = 2022

// Env is a Seckiller with a Redis of its own. It is safe for concurrent use.
//
// It cannot be used inside a [testing/synctest] bubble, wherever it was made.
// Move its clock with [Env.Advance] instead.
type Env struct {
	*seckill.Seckiller

	// Sink receives the orders, unless [seckill.WithOrderSink] named another.
	Sink *Sink

	t       testing.TB
	redis   *miniredis.Miniredis
	client  rueidis.Client
	replies *replyFilter

	advancing sync.Mutex // held for a whole Advance

	mu  sync.Mutex
	now time.Time
}

// New starts an Env, and stops it when the test ends. It fails the test if the
// options are invalid, or if it is called inside a synctest bubble.
//
// Three defaults differ from the library's, and opts can override each: orders
// go to the Env's Sink, logs go to the test's output, and remembered refusals
// are off, because they last for a span of real time that Advance cannot skip.
func New(t testing.TB, opts ...seckill.Option) *Env {
	t.Helper()
	if time.Now().Year() < firstYear {
		t.Fatalf("seckilltest: an Env cannot run inside a testing/synctest bubble, where its sockets would stop the clock; " +
			"leave out synctest.Test, and move time with Env.Advance")
	}
	env := &Env{
		Sink:  new(Sink),
		t:     t,
		redis: miniredis.RunT(t),
		now:   time.Now().UTC().Truncate(time.Millisecond),
	}
	env.redis.SetTime(env.now)
	env.replies = filterReplies(env.redis)

	// miniredis has no client tracking, which the client's cache needs. Taken for a cluster, it would get 16 partitions.
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{env.redis.Addr()}, DisableCache: true, ForceSingleClient: true})
	if err != nil {
		t.Fatalf("seckilltest: connect to miniredis: %v", err)
	}
	t.Cleanup(client.Close)
	env.client = client

	defaults := []seckill.Option{
		seckill.WithOrderSink(env.Sink),
		seckill.WithLogger(slog.New(slog.NewTextHandler(t.Output(), nil))),
		seckill.WithRefusalTTL(0),
	}
	env.Seckiller, err = seckill.New(run.WithTuning(context.Background(), run.Tuning{Impatient: true}), client, append(defaults, opts...)...)
	if err != nil {
		t.Fatalf("seckilltest: %v", err)
	}
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		if err := env.Close(ctx); err != nil {
			t.Errorf("seckilltest: %v", err)
		}
	})
	return env
}

// RedisAddr returns the host and port of the Env's Redis, for code that opens
// its own client. A rueidis client needs DisableCache.
func (e *Env) RedisAddr() string { return e.redis.Addr() }
