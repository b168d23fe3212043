package testenv

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Clock is the time that a test's clients get from Redis. It is the server's
// own until the first call of one of its methods, and stands still after that.
//
// A real server's clock cannot be set. So while the clock stands, clients send
// the time as two extra arguments, to a copy of each script that reads them in
// place of TIME.
type Clock struct {
	mu  sync.RWMutex // commands hold it for reading, so none straddles a step
	now time.Time
}

// Freeze stops the clock if it is running, and returns its time.
func (c *Clock) Freeze() time.Time { return c.Advance(0) }

// Advance steps the clock forward or back, and returns its new time.
func (c *Clock) Advance(d time.Duration) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.now.IsZero() {
		c.now = time.Now().UTC().Truncate(time.Millisecond).Add(time.Millisecond)
	}
	c.now = c.now.Add(d)
	return c.now
}

// Set steps the clock to the given time.
func (c *Clock) Set(now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.now = now
}

// apply makes a command see the clock's time. The caller holds c.mu.
func (c *Clock) apply(cmd Command) Command {
	if c.now.IsZero() {
		return cmd
	}
	now := []string{strconv.FormatInt(c.now.Unix(), 10), strconv.Itoa(c.now.Nanosecond() / 1000)}
	if cmd.Script = cmd.known.timedDigest; cmd.Name == "EVAL" {
		cmd.Script = cmd.known.timed
	}
	cmd.Args = slices.Concat(cmd.Args, now)
	return cmd
}

func withTestTime(source string) string {
	// It shares the script's first line, so that errors keep their line numbers.
	const takeTime = "local test_time = {ARGV[#ARGV - 1], ARGV[#ARGV]} table.remove(ARGV) table.remove(ARGV) "
	return takeTime + strings.ReplaceAll(source, "redis.call('TIME')", "test_time")
}
