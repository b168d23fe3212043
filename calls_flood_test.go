//go:build !race

package seckill_test

import (
	"context"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/world"
)

// The race detector would need gigabytes for this many goroutines.
func TestFloodForOneSaleLeavesRoomForOthersInItsPartition(t *testing.T) {
	const limit = 65_536
	w := world.New(t)
	w.Partitions = 1
	s := w.StartSeller(seckill.WithTimeout(10 * time.Minute))
	s.MustCreate(seckill.Sale{ID: "tea"})
	s.MustCreate(seckill.Sale{ID: "rice", Stock: 1})
	_, release := s.Client.Hold("flooder")
	defer release()
	flooding, leave := context.WithCancel(ctx)
	defer leave()
	results := make(chan error, limit+1)
	for range limit + 1 {
		go func() { results <- world.ErrOf(s.Buy(flooding, "tea", "flooder")) }()
	}
	expect.Err(t, expect.Receive(t, results), seckill.ErrOverloaded)

	// It waits for a trip, since Redis answers none, and is not turned away.
	expect.Err(t, world.ErrOf(s.Buy(world.Within(t, 200*time.Millisecond), "rice", "ann", seckill.IdempotencyKey("click"))), context.DeadlineExceeded)
	expect.Err(t, world.ErrOf(s.Buy(ctx, "tea", "ann")), seckill.ErrOverloaded)

	leave()
	for range limit {
		expect.Err(t, <-results, context.Canceled)
	}
	release()
	s.MustBuy("rice", "ann", seckill.IdempotencyKey("click"))
}
