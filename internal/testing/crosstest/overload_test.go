//go:build !race

package crosstest

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/testenv"
	"github.com/seckill/seckill/internal/testing/world"
)

// The race detector would need gigabytes for this many goroutines.
func TestCallPastTheWaitingLimitIsRefusedAtOnce(t *testing.T) {
	const limit, extra = 65_536, 3
	s := world.New(t).StartSeller(seckill.WithTimeout(10 * time.Minute))
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 0})
	s.MustCreate(seckill.Sale{ID: "rice", Stock: 2, PayWithin: time.Hour})
	held := s.MustBuy("rice", "bob")
	_, release := s.Client.Hold("flooder")
	defer release()
	waiting, leave := context.WithCancel(ctx)
	defer leave()
	results := make(chan error, limit+extra)
	var callers sync.WaitGroup

	for range limit + extra {
		callers.Go(func() { results <- world.ErrOf(s.Buy(waiting, "tea", "flooder")) })
	}

	for range extra {
		expect.Err(t, expect.Receive(t, results), seckill.ErrOverloaded)
	}
	// Payments, page views and operators have room of their own.
	s.Must(s.Confirm(ctx, held.ID))
	s.MustStatus("tea")
	if testenv.Partitions() > 1 { // and so have the sales of other partitions
		s.MustBuy("rice", "cy")
	}
	s.MustUpdate("rice", seckill.SetPaused(true))
	s.MustQueueStats()
	leave()
	callers.Wait()
	for range limit {
		expect.Err(t, <-results, context.Canceled)
	}
	release()
	expect.Eventually(t, "there is room again", func() bool { return errors.Is(world.ErrOf(s.Buy(ctx, "tea", "ann")), seckill.ErrOutOfStock) })
}
