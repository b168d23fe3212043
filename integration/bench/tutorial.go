package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"
)

//go:embed tutorial.lua
var tutorialScript string

const (
	tutorialName  = "tutorial on rueidis"
	oneScriptName = "one script"

	tutorialCounter = "icr:order"
	tutorialStream  = "stream.orders"
	tutorialEpoch   = 1640995200 // 2022-01-01 UTC

	won, outOfStock = 0, 1

	waitTimeout = 5 * time.Second
)

// An idMaker returns the serial number for an order's ID.
type idMaker func(context.Context, rueidis.Client) (int64, error)

// tutorial asks Redis for each ID.
func tutorial(w workload) contender {
	return baseline(tutorialName, w, func(ctx context.Context, c rueidis.Client) (int64, error) {
		return c.Do(ctx, c.B().Incr().Key(tutorialCounter).Build()).AsInt64()
	})
}

// oneScript makes its IDs locally, so the tutorial's script is all that it sends.
func oneScript(w workload) contender {
	var serial atomic.Int64
	return baseline(oneScriptName, w, func(context.Context, rueidis.Client) (int64, error) { return serial.Add(1), nil })
}

func baseline(name string, w workload, nextID idMaker) contender {
	return contender{name: name, connect: func(b *bench) (setUp, error) {
		client, err := b.connect()
		return tutorialPurchases(b.redis, client, w, nextID), err
	}}
}

// runScript sends a WAIT in the same round trip, if there are replicas to wait for.
func runScript(ctx context.Context, c rueidis.Client, sha string, replicas int, voucher, user, order string) (code, copies int64, err error) {
	script := c.B().Evalsha().Sha1(sha).Numkeys(0).Arg(voucher, user, order).Build()
	if replicas == 0 {
		code, err = c.Do(ctx, script).AsInt64()
		return code, 0, err
	}
	replies := c.DoMulti(ctx, script, c.B().Wait().Numreplicas(int64(replicas)).Timeout(waitTimeout.Milliseconds()).Build())
	if code, err = replies[0].AsInt64(); err == nil {
		copies, err = replies[1].AsInt64()
	}
	return code, copies, err
}

func tutorialPurchases(srv *server, client rueidis.Client, w workload, nextID idMaker) setUp {
	return func(ctx context.Context) (job, error) {
		sha, err := srv.do(ctx, "SCRIPT", "LOAD", tutorialScript).ToString()
		if err != nil {
			return job{}, err
		}
		ctx = w.callContext(ctx)
		attempt := func(want int64, voucher, user, order string) error {
			code, copies, err := runScript(ctx, client, sha, w.replicas, voucher, user, order)
			if err == nil && (code != want || copies < int64(w.replicas)) {
				return fmt.Errorf("code %d from the script, and %d replicas; expected %d and %d", code, copies, want, w.replicas)
			}
			return err
		}
		buy := func(voucher, user string) error {
			n, err := nextID(ctx, client)
			if err != nil {
				return err
			}
			return attempt(won, voucher, user, strconv.FormatInt((time.Now().Unix()-tutorialEpoch)<<32|n, 10))
		}

		for _, voucher := range w.sales {
			err := srv.do(ctx, "SET", "seckill:stock:"+voucher, strconv.FormatInt(w.stock(), 10)).Error()
			if err == nil && w.soldOut {
				err = buy(voucher, earlyBuyer)
			}
			if err != nil {
				return job{}, err
			}
		}
		j := job{
			calls:  w.users.len(),
			call:   func(i int) error { return buy(w.saleFor(i), w.users.at(i)) },
			verify: func(made int) error { return verifyTutorial(ctx, srv, w, made) },
		}
		if w.soldOut { // the script alone, without the INCR
			j.calls = endless
			j.call = func(i int) error { return attempt(outOfStock, w.saleFor(i), w.users.at(i%refusedUsers), "0") }
		}
		return j, nil
	}
}

func verifyTutorial(ctx context.Context, srv *server, w workload, made int) error {
	var taken, buyers int64
	for _, voucher := range w.sales {
		left, stockErr := srv.do(ctx, "GET", "seckill:stock:"+voucher).AsInt64()
		members, setErr := srv.do(ctx, "SCARD", "seckill:order:"+voucher).AsInt64()
		if err := errors.Join(stockErr, setErr); err != nil {
			return err
		}
		taken += w.stock() - left
		buyers += members
	}
	queued, err := srv.do(ctx, "XLEN", tutorialStream).AsInt64()
	sold := w.sold(made)
	return errors.Join(err, expect("units taken", taken, sold), expect("buyers", buyers, sold), expect("queued orders", queued, sold))
}
