package main

import (
	"context"
	"crypto/rand"
	"net/http"
	"sync"
	"time"

	"github.com/seckill/seckill"
)

const (
	crowdWaves   = 30
	waveInterval = 100 * time.Millisecond
	maxWaveSize  = 500

	botsPerWave = 20
	botPatience = 40 * time.Second // longer than the default time to pay
	neighbours  = 8
)

// unleash runs one crowd at a time, and answers with its outcomes counted by code.
func (d *demo) unleash(run func(context.Context, *crowd) error) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		if !d.crowdRunning.CompareAndSwap(false, true) {
			return &problem{http.StatusConflict, "crowd_running", "A crowd is already at the door."}
		}
		defer d.crowdRunning.Store(false)

		c := &crowd{outcomes: map[string]int{}}
		if err := run(r.Context(), c); err != nil {
			return err
		}
		return writeJSON(w, http.StatusOK, c.outcomes)
	}
}

// sendShoppers sends about two buyers for each unit, in waves that the eye can follow.
func (d *demo) sendShoppers(ctx context.Context, c *crowd) error {
	status, err := d.first.seller.Status(ctx, d.first.saleID)
	if err != nil {
		return err
	}
	waveSize := int(min(2*status.Stock/crowdWaves+1, maxWaveSize))
	for range crowdWaves {
		if err := c.wave(ctx, waveSize, d.shopper); err != nil {
			return err
		}
	}
	return nil
}

// shopper buys as the nth member of a crowd. Every fourth one never pays, so some units come back
// when their holds expire.
func (d *demo) shopper(ctx context.Context, n int) error {
	size := seckill.Within(seckill.Quota{Name: sizes[n%len(sizes)]})
	order, err := d.first.seller.Buy(ctx, d.first.saleID, "crowd-"+rand.Text(), size)
	if err == nil && n%4 != 3 {
		_, err = d.first.seller.Confirm(ctx, order.ID)
	}
	return err
}

// sendBots keeps trying to buy past the line until it has moved, so the bots are there at the very
// moment that a unit comes free.
func (d *demo) sendBots(ctx context.Context, c *crowd) error {
	var longest int64
	for giveUpAt := time.Now().Add(botPatience); time.Now().Before(giveUpAt) && !d.closing.Load(); {
		status, err := d.line.seller.Status(ctx, d.line.saleID)
		if err == nil {
			err = c.wave(ctx, botsPerWave, d.bot)
		}
		if err != nil || status.Waiting == 0 || status.Waiting < longest {
			return err
		}
		longest = status.Waiting
	}
	return nil
}

// bot has a key so that Redis decides each try, and not a refusal that this instance remembers.
func (d *demo) bot(ctx context.Context, _ int) error {
	_, err := d.line.seller.Buy(ctx, d.line.saleID, "bot-"+rand.Text(), seckill.IdempotencyKey("grab"))
	return err
}

// sendNeighbours fills the line with people who never pay, and opens its sale if that is still to come.
func (d *demo) sendNeighbours(w http.ResponseWriter, r *http.Request) error {
	ctx, seller, saleID := r.Context(), d.line.seller, d.line.saleID
	for range neighbours {
		if _, err := seller.Join(ctx, saleID, "neighbour-"+rand.Text()[:6]); err != nil {
			return err
		}
	}
	status, err := seller.Status(ctx, saleID)
	if err == nil && status.Now.Before(status.StartsAt) {
		_, err = seller.UpdateSale(ctx, saleID, seckill.SetStartsAt(status.Now), seckill.SetPaused(false))
	}
	if err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// A crowd counts its buyers, and their outcomes by code.
type crowd struct {
	sent     int
	outcomes map[string]int
}

// wave lets size buyers try at the same moment, and then rests.
func (c *crowd) wave(ctx context.Context, size int, buy func(ctx context.Context, n int) error) error {
	errs := make([]error, size)
	var buyers sync.WaitGroup
	for i := range size {
		buyers.Go(func() { errs[i] = buy(ctx, c.sent+i) })
	}
	buyers.Wait()
	c.sent += size
	for _, err := range errs {
		c.outcomes[seckill.ErrorCode(err)]++
	}
	return pause(ctx, waveInterval)
}
