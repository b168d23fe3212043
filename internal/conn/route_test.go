package conn

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/seckill/seckill/internal/model"
)

func TestHealthyRouteSendsNothingButTheScripts(t *testing.T) {
	runBench(t, Config{}, 0, func(b *bench) {
		for range 100 {
			b.wantWriteWithin(0)
			time.Sleep(100 * time.Millisecond)
		}

		b.wantAtMost(100, "EVALSHA")
		b.wantAtMost(0, "HDEL")
		b.wantAtMost(0, "dial")
	})
}

func TestDetourLastsWhileTheSharedConnectionLeadsToAReplica(t *testing.T) {
	runBench(t, Config{}, 0, func(b *bench) {
		b.point(replica, primary)

		b.wantWriteWithin(10 * time.Millisecond)
		for range 600 {
			b.wantWriteWithin(0)
			time.Sleep(100 * time.Millisecond)
		}
		b.wantAtMost(spareConnections, "dial")

		b.point(primary, primary)
		time.Sleep(2 * detourProbeInterval)
		if b.route.trouble.Load() != nil {
			b.t.Error("the route has not gone back to the shared connection")
		}
	})
}

func TestOnlyTheFirstCallWaitsOnASilentConnection(t *testing.T) {
	runBench(t, Config{}, 0, func(b *bench) {
		b.point(silent, primary)

		b.wantWriteWithin(time.Second)
		for range 200 {
			b.wantWriteWithin(0)
			time.Sleep(100 * time.Millisecond)
		}

		b.wantAtMost(spareConnections+1, "dial") // rueidis has replaced the shared one by now
	})
}

func TestCallsFailAtOnceWhileRedisIsAwayAndResumeWithinASecond(t *testing.T) {
	for name, leave := range map[string]func(*bench){
		"killed":  (*bench).kill,
		"demoted": func(b *bench) { b.point(replica, replica) },
		"silent":  func(b *bench) { b.point(silent, silent) },
	} {
		t.Run(name, func(t *testing.T) {
			runBench(t, Config{}, 0, func(b *bench) {
				leave(b)
				if took, err := b.write(context.Background()); err == nil || took < timeout*9/10 || took > timeout {
					b.t.Fatalf("the first write gave %v after %v, want it to try until its timeout", err, took)
				}

				const outage = 60 // seconds
				for range outage {
					took, err := b.write(context.Background())
					if took > 0 || !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, model.ErrOutcomeUnknown) {
						b.t.Fatalf("a later write gave %v after %v, want a definite timeout at once", err, took)
					}
					time.Sleep(time.Second)
				}
				b.wantAtMost(7*outage, "dial")

				b.kill()
				b.point(primary, primary)
				time.Sleep(time.Second)
				b.wantWriteWithin(0)
			})
		})
	}
}

func TestShortOutageFailsNoCall(t *testing.T) {
	runBench(t, Config{}, 0, func(b *bench) {
		b.kill()
		time.AfterFunc(3*time.Second, func() { b.point(primary, primary) })
		go func() { _, _ = b.write(context.Background()) }()

		time.Sleep(2900 * time.Millisecond)
		b.wantWriteWithin(time.Second)
	})
}
