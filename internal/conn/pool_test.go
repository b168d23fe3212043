package conn

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/seckill/seckill/internal/model"
)

var oneReplica = Config{MinReplicas: 1}

func TestReplicatedWritesReuseOneConnectionAndTidyNothing(t *testing.T) {
	runBench(t, oneReplica, 0, func(b *bench) {
		for range 50 {
			b.wantWriteWithin(0)
		}

		if scripts, waits := b.count("EVALSHA"), b.count("WAIT"); scripts != 50 || waits != 50 {
			b.t.Errorf("50 writes took %d scripts and %d WAITs", scripts, waits)
		}
		b.wantAtMost(0, "DISCARD")
		b.wantAtMost(1, "dial")
	})
}

func TestReplicatedWriteLeavesABadPooledConnection(t *testing.T) {
	for name, old := range map[string]node{
		"demoted": replica,
		"silent":  silent,
		"silent after the script": func(command []string) string {
			if command[0] == "WAIT" {
				return noReply
			}
			return replyOK
		},
	} {
		t.Run(name, func(t *testing.T) {
			runBench(t, oneReplica, 0, func(b *bench) {
				b.wantWriteWithin(0)
				b.point(old, primary)

				b.wantWriteWithin(timeout / 2)
				b.wantWriteWithin(0)
			})
		})
	}
}

func TestLaggingReplicaGetsMostOfTheTimeout(t *testing.T) {
	const lag = 3 * time.Second
	runBench(t, oneReplica, 0, func(b *bench) {
		lagging := func(command []string) string {
			if command[0] != "WAIT" {
				return replyOK
			}
			millis, _ := strconv.Atoi(command[2])
			limit := time.Duration(millis) * time.Millisecond
			time.Sleep(min(limit, lag))
			if limit < lag {
				return ":0"
			}
			return ":1"
		}
		b.point(lagging, lagging)

		b.wantWriteWithin(timeout)
	})
}

func TestWriteThatGetsNoConnectionFailsForCertainAndIsNeverSent(t *testing.T) {
	runBench(t, oneReplica, 1, func(b *bench) {
		_, release := b.Client.Dedicate()

		for range 2 * waitConnections {
			took, err := b.write(context.Background())
			if took > timeout || !errors.Is(err, errNoConnection) || errors.Is(err, model.ErrOutcomeUnknown) {
				b.t.Fatalf("a write gave %v after %v", err, took)
			}
			if err := b.Away(); err != nil {
				b.t.Fatalf("reads are refused too: %v", err)
			}
		}
		release()
		time.Sleep(time.Second)

		b.wantAtMost(0, "EVALSHA")
		b.wantWriteWithin(0)
	})
}

func TestCloseDoesNotWaitOutAFullPool(t *testing.T) {
	runBench(t, oneReplica, 1, func(b *bench) {
		_, release := b.Client.Dedicate()
		defer release()
		b.Scope.Goroutines.Go(func() { _, _ = b.write(context.Background()) })
		ctx, cancel := context.WithTimeout(b.t.Context(), timeout/2)
		defer cancel()

		if err := b.Scope.Close(ctx); err != nil {
			b.t.Error(err)
		}
	})
}
