package seckilltest_test

import (
	"strings"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/seckilltest"
)

func TestAdvanceServesALineWhoseSeedIsFixed(t *testing.T) {
	ctx := t.Context()
	env := seckilltest.New(t)
	env.FixDrawSeed("lucky")
	sale := seckill.Sale{ID: "gig", Stock: 1, StartsAt: env.Now().Add(time.Hour), PayWithin: time.Minute, Line: true}
	expect.Err(t, env.CreateSale(ctx, sale), nil)
	for _, user := range []string{"ann", "bob", "cy"} {
		_, err := env.Join(ctx, "gig", user)
		expect.Err(t, err, nil)
	}

	env.Advance(time.Hour - time.Minute)
	for winner := range strings.FieldsSeq("cy bob ann") { // by sha256sum, of lucky:ann and so on
		env.Advance(time.Minute)
		place, err := env.Place(ctx, "gig", winner)
		expect.Err(t, err, nil)
		expect.Equal(t, winner+" is served", place.OrderID != 0, true)
	}
	status, err := env.Status(ctx, "gig")
	expect.Err(t, err, nil)
	expect.Equal(t, "the seed", status.DrawSeed, "lucky")
}

func TestServingALineDoesNotUseUpALostReply(t *testing.T) {
	ctx := t.Context()
	env := seckilltest.New(t)
	expect.Err(t, env.CreateSale(ctx, seckill.Sale{ID: "gig", Stock: 2, Line: true}), nil)
	_, err := env.Join(ctx, "gig", "ann")
	expect.Err(t, err, nil)
	env.LoseNextReply()
	_, err = env.ServeLine(ctx, "gig")
	expect.Err(t, err, nil)
	_, err = env.Buy(ctx, "gig", "bob")
	expect.Err(t, err, seckill.ErrOutcomeUnknown)
}
