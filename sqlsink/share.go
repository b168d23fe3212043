package sqlsink

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/seckill/seckill/internal/run"
)

// share bounds how many of the pool's connections the sink uses at once. Callers take turns.
type share struct {
	limit func() int // asked each time, since the host may resize its pool
	inUse atomic.Int64
	front chan struct{} // held by the caller that is next
	freed chan struct{}
}

func newShare(limit func() int) *share {
	return &share{limit: limit, front: make(chan struct{}, 1), freed: make(chan struct{}, 1)}
}

// take waits for room. That is given back at the latest when ctx ends, so a host's function that
// hangs does not stop the sink for good.
func (s *share) take(ctx context.Context) (giveBack func(), err error) {
	select {
	case s.front <- struct{}{}:
		defer func() { <-s.front }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for s.inUse.Load() >= int64(s.limit()) {
		select {
		case <-s.freed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	s.inUse.Add(1)
	free := sync.OnceFunc(func() {
		s.inUse.Add(-1)
		run.Signal(s.freed)
	})
	stop := context.AfterFunc(ctx, free)
	return func() {
		stop()
		free()
	}, nil
}
