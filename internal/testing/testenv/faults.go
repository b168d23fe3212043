package testenv

import (
	"context"
	"io"
	"sync"
	"sync/atomic"

	"github.com/redis/rueidis"
)

// Dropped is what a caller sees when its connection breaks.
func Dropped() rueidis.RedisResult { return rueidis.NewErrorResult(io.ErrUnexpectedEOF) }

// LoseReplies makes every other call of each script on each key run and then
// lose its reply, so a call fails once and its retry gets through. It returns
// the number of replies lost.
func (c *Client) LoseReplies() *atomic.Int64 {
	var lost atomic.Int64
	var turns alternation
	c.Inject(func(_ context.Context, cmd Command, send func() rueidis.RedisResult) rueidis.RedisResult {
		reply := send()
		if isNoScript(reply) || !turns.next(cmd) {
			return reply
		}
		lost.Add(1)
		return Dropped()
	})
	return &lost
}

// DelaySends makes every other call of each script on each key fail without
// reaching Redis, so its retry overtakes it. The returned function ends the
// fault, lets the overtaken calls arrive, and says how many there were.
func (c *Client) DelaySends() (deliver func() int) {
	var mu sync.Mutex
	var delayed []func() rueidis.RedisResult
	var turns alternation
	c.Inject(func(_ context.Context, cmd Command, send func() rueidis.RedisResult) rueidis.RedisResult {
		// An EVAL follows a NOSCRIPT, within one attempt.
		if cmd.Name == "EVAL" || !turns.next(cmd) {
			return send()
		}
		mu.Lock()
		defer mu.Unlock()
		delayed = append(delayed, send)
		return Dropped()
	})
	return func() int {
		c.Inject(nil)
		mu.Lock()
		defer mu.Unlock()
		for _, send := range delayed {
			send()
		}
		return len(delayed)
	}
}

// SendTwice runs every call twice and returns the second reply, as rueidis
// does on its own when a connection's lifetime ends.
func (c *Client) SendTwice() {
	c.Inject(func(_ context.Context, _ Command, send func() rueidis.RedisResult) rueidis.RedisResult {
		send()
		return send()
	})
}

// Hold keeps the calls that mention text from Redis until release is called.
// The channel is closed once one is held. A call whose context ends meanwhile
// returns, and still arrives after the release.
func (c *Client) Hold(text string) (held <-chan struct{}, release func()) {
	return c.HoldIf(mentioning(text))
}

// HoldIf is [Client.Hold] for the calls that it picks.
func (c *Client) HoldIf(picks func(Command) bool) (held <-chan struct{}, release func()) {
	return c.stall(picks, func(wait func(), send func() rueidis.RedisResult) rueidis.RedisResult {
		wait()
		return send()
	})
}

// HoldReplies is like [Client.Hold], but the calls run and their replies wait.
func (c *Client) HoldReplies(text string) (held <-chan struct{}, release func()) {
	return c.HoldRepliesIf(mentioning(text))
}

// HoldRepliesIf is [Client.HoldReplies] for the calls that it picks.
func (c *Client) HoldRepliesIf(picks func(Command) bool) (held <-chan struct{}, release func()) {
	return c.stall(picks, func(wait func(), send func() rueidis.RedisResult) rueidis.RedisResult {
		reply := send()
		if !isNoScript(reply) {
			wait()
		}
		return reply
	})
}

// Running picks the calls of some scripts, as [Command.Runs] does.
func Running(scripts ...string) func(Command) bool {
	return func(cmd Command) bool { return cmd.Runs(scripts...) }
}

func mentioning(text string) func(Command) bool {
	return func(cmd Command) bool { return cmd.Mentions(text) }
}

func (c *Client) stall(picks func(Command) bool, run func(wait func(), send func() rueidis.RedisResult) rueidis.RedisResult) (<-chan struct{}, func()) {
	held, released := make(chan struct{}), make(chan struct{})
	announce := sync.OnceFunc(func() { close(held) })
	c.Inject(func(ctx context.Context, cmd Command, send func() rueidis.RedisResult) rueidis.RedisResult {
		if !picks(cmd) {
			return send()
		}
		replies := make(chan rueidis.RedisResult, 1)
		go func() { replies <- run(func() { announce(); <-released }, send) }()
		select {
		case reply := <-replies:
			return reply
		case <-ctx.Done():
			return rueidis.NewErrorResult(ctx.Err())
		}
	})
	return held, sync.OnceFunc(func() { close(released) })
}

// alternation picks the first, third, fifth ... call of each script on each key.
type alternation struct {
	mu     sync.Mutex
	picked map[[2]string]bool
}

func (a *alternation) next(cmd Command) bool {
	kind := [2]string{cmd.Script, cmd.Keys[0]}
	if cmd.Name == "EVAL" {
		kind[0] = digest(cmd.Script)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.picked == nil {
		a.picked = map[[2]string]bool{}
	}
	a.picked[kind] = !a.picked[kind]
	return a.picked[kind]
}

func isNoScript(reply rueidis.RedisResult) bool {
	err, ok := rueidis.IsRedisErr(reply.Error())
	return ok && err.IsNoScript()
}
