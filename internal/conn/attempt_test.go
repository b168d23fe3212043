package conn

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/seckill/seckill/internal/model"
)

// pausedUntil answers nothing before the given time, as under CLIENT PAUSE.
func pausedUntil(end time.Time) node {
	return func(command []string) string {
		time.Sleep(time.Until(end))
		return primary(command)
	}
}

func TestSlowRedisAnswersEveryCallAndGetsFewConnections(t *testing.T) {
	runBench(t, Config{}, 0, func(b *bench) {
		const pause = 3500 * time.Millisecond
		paused := pausedUntil(time.Now().Add(pause))
		b.point(paused, paused)

		var callers sync.WaitGroup
		for range 100 {
			callers.Go(func() {
				if took, err := b.write(b.t.Context()); err != nil || took != pause {
					b.t.Errorf("a write gave %v after %v", err, took)
				}
			})
		}
		callers.Wait()

		b.wantAtMost(spareConnections, "dial")
	})
}

func TestHurriedCallerCostsNoConnection(t *testing.T) {
	for name, config := range map[string]Config{"shared": {}, "pooled": {MinReplicas: 1}} {
		t.Run(name, func(t *testing.T) {
			runBench(t, config, 0, func(b *bench) {
				slow := func(command []string) string { return pausedUntil(time.Now().Add(5 * time.Millisecond))(command) }
				b.point(slow, slow)
				b.wantWriteWithin(time.Second)
				dialled := b.count("dial")

				for range 20 {
					ctx, cancel := context.WithTimeout(b.t.Context(), time.Millisecond)
					took, err := b.write(ctx)
					cancel()
					if took != time.Millisecond || !errors.Is(err, model.ErrOutcomeUnknown) {
						b.t.Fatalf("a write gave %v after %v", err, took)
					}
					time.Sleep(20 * time.Millisecond)
				}

				b.wantAtMost(dialled, "dial")
			})
		})
	}
}
