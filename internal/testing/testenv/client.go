package testenv

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/redis/rueidis"
)

// Command is a script call.
type Command struct {
	Name       string // EVAL or EVALSHA
	Script     string // the source for EVAL, its SHA-1 for EVALSHA
	Keys, Args []string

	known *script
}

// Runs reports whether the command runs one of these scripts. Each is named after the last of its Lua files: "seckill"
// is a purchase, and others are "change", "sweep", "places", "settings", "purge", "settle", "look" and "read_sales".
func (c Command) Runs(scripts ...string) bool { return slices.Contains(scripts, c.known.file) }

// Mentions reports whether text is part of a key or an argument.
func (c Command) Mentions(text string) bool {
	contains := func(s string) bool { return strings.Contains(s, text) }
	return slices.ContainsFunc(c.Keys, contains) || slices.ContainsFunc(c.Args, contains)
}

// A Fault stands between the library and Redis. It may call send at any time
// and any number of times, and returns the reply that the library is to see.
type Fault func(ctx context.Context, cmd Command, send func() rueidis.RedisResult) rueidis.RedisResult

// Client is a Redis client that obeys the test's [Clock] and a [Fault].
type Client struct {
	rueidis.Client
	*controls
}

// controls is what a client shares with the clients of its nodes.
type controls struct {
	clock   *Clock
	network network
	fault   atomic.Pointer[Fault]

	poolIsUsedUp atomic.Bool
	testEnded    <-chan struct{}
}

// Connect returns a client with connections of its own, closed with the test.
func (r *Redis) Connect() *Client {
	r.t.Helper()
	shared := &controls{clock: &r.Clock, testEnded: r.t.Context().Done()}
	return &Client{dial(r.t, r.url, &shared.network), shared}
}

// Inject puts the fault in the way of every later [Command]. Nil removes it.
func (c *Client) Inject(fault Fault) { c.fault.Store(&fault) }

// Silence drops whatever the client sends, and leaves its connections open.
func (c *Client) Silence() { c.network.setSilent(true) }

// Resume ends a silence by breaking the connections that it touched.
func (c *Client) Resume() { c.network.setSilent(false) }

// UseUpPool has Dedicate wait from now until the test ends.
func (c *Client) UseUpPool() { c.poolIsUsedUp.Store(true) }

// Nodes returns clients that share this one's clock and fault.
func (c *Client) Nodes() map[string]rueidis.Client {
	nodes := map[string]rueidis.Client{}
	for address, node := range c.Client.Nodes() {
		nodes[address] = &Client{node, c.controls}
	}
	return nodes
}

// Dedicate returns a connection that shares this client's clock and fault.
func (c *Client) Dedicate() (rueidis.DedicatedClient, func()) {
	if c.poolIsUsedUp.Load() {
		<-c.testEnded
	}
	conn, release := c.Client.Dedicate()
	return dedicated{conn, c}, release
}

type dedicated struct {
	rueidis.DedicatedClient
	parent *Client
}

func (d dedicated) Do(ctx context.Context, completed rueidis.Completed) rueidis.RedisResult {
	return d.parent.do(ctx, d.DedicatedClient, completed)
}

// Do passes a [Command] through the fault and the clock, and the rest straight on.
func (c *Client) Do(ctx context.Context, completed rueidis.Completed) rueidis.RedisResult {
	return c.do(ctx, c.Client, completed)
}

func (c *Client) do(ctx context.Context, conn rueidis.CommandClient, completed rueidis.Completed) rueidis.RedisResult {
	words := completed.Commands()
	if len(words) == 3 && words[0] == "SCRIPT" && words[1] == "LOAD" {
		learn(words[2])
	}
	if words[0] != "EVAL" && words[0] != "EVALSHA" {
		return conn.Do(ctx, completed)
	}
	keyCount, _ := strconv.Atoi(words[2])
	cmd := Command{Name: words[0], Script: words[1], Keys: words[3:][:keyCount], Args: words[3:][keyCount:]}
	if cmd.Name == "EVAL" {
		cmd.known = learn(cmd.Script)
	} else if cmd.known, _ = recall(cmd.Script); cmd.known == nil {
		// This gets NOSCRIPT, and the EVAL that follows shows the source.
		return conn.Do(ctx, conn.B().Evalsha().Sha1(digest("unknown")).Numkeys(int64(keyCount)).Key(cmd.Keys...).Build())
	}
	fault := c.fault.Load()
	if fault == nil || *fault == nil {
		return c.send(ctx, conn, cmd)
	}
	return (*fault)(ctx, cmd, func() rueidis.RedisResult {
		// What is on the wire arrives even if its sender has left and given its connection back.
		return c.send(context.WithoutCancel(ctx), c.Client, cmd)
	})
}

func (c *Client) send(ctx context.Context, conn rueidis.CommandClient, cmd Command) rueidis.RedisResult {
	c.clock.mu.RLock()
	defer c.clock.mu.RUnlock()
	cmd = c.clock.apply(cmd)
	call := conn.B().Arbitrary(cmd.Name, cmd.Script, strconv.Itoa(len(cmd.Keys)))
	return conn.Do(ctx, call.Keys(cmd.Keys...).Args(cmd.Args...).Build())
}
