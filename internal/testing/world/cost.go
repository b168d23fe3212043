package world

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill/internal/testing/testenv"
)

// NewCounting is [New] for a test that counts commands. It has miniredis to itself, and no heartbeat comes unasked.
func NewCounting(t *testing.T) *World {
	t.Parallel()
	w := NewOn(t, testenv.StartMiniredis)
	w.Hold = time.Hour
	return w
}

// Cost is what some calls have taken.
type Cost struct {
	Commands int // those inside scripts included
	Bytes    int // of the replies
}

// CostOf measures what an instance does in a world from [NewCounting]. It removes the instance's fault.
func (w *World) CostOf(s *Instance, do func()) Cost {
	s.Client.UseUpPool() // or a slow reply would be asked for again on a new connection, and that would be counted
	var bytes, reloads atomic.Int64
	s.Client.Inject(func(_ context.Context, cmd testenv.Command, send func() rueidis.RedisResult) rueidis.RedisResult {
		if cmd.Name == "EVAL" {
			reloads.Add(1) // it follows an EVALSHA that has done nothing
		}
		reply := send()
		value, _ := reply.ToAny()
		bytes.Add(int64(len(fmt.Sprint(value))))
		return reply
	})
	defer s.Client.Inject(nil)
	commands := func() int { return w.Redis.Commands() - w.Redis.Pings() }
	before := commands()
	do()
	return Cost{Commands: commands() - before - int(reloads.Load()), Bytes: int(bytes.Load())}
}
