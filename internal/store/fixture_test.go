package store_test

import (
	"context"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/seckill/seckill/internal/conn"
	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/recovery"
	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/internal/store"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/testenv"
)

var ctx = context.Background()

var scripts = func() *store.Scripts {
	purchase, err := os.ReadFile("../../seckill.lua")
	if err != nil {
		panic(err)
	}
	return store.NewScripts(string(purchase))
}()

// dawn is where each test's clock starts, so that a seed gives the same IDs in every run.
var dawn = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// startRedis returns one with an empty partition, whose clock stands still.
func startRedis(t *testing.T) *testenv.Redis {
	redis := testenv.Start(t)
	redis.Set(dawn)
	startWith(t, redis, nil, scripts) // without a journal, it need not wait for a roll call
	return redis
}

// startInstance returns a partition with a journal and a heartbeat. Nothing sweeps, serves or saves unless the test does.
func startInstance(t *testing.T, redis *testenv.Redis) store.Partition {
	return startWith(t, redis, store.NewJournal(), scripts)
}

func startWith(t *testing.T, redis *testenv.Redis, journal *store.Journal, scripts *store.Scripts) store.Partition {
	t.Helper()
	scope := run.NewScope()
	p := store.New(&store.Config{
		Conn:    &conn.Config{Client: redis.Connect(), Scope: scope, Timeout: expect.Patience},
		Scripts: scripts, KeyPrefix: redis.Prefix, Journal: journal, Reopened: func(string) {},
	}, 0)
	heartbeat := recovery.Start(recovery.Config{
		Enabled: journal != nil, Timeout: expect.Patience, Scope: scope, Log: run.NewLog(slog.New(slog.DiscardHandler)),
		OnLoss: func(_ string, loss recovery.Loss) { t.Errorf("a loss was reported: %+v", loss) },
		OnLook: func(int, store.Look) {},
	}, []store.Partition{p}, 1)
	t.Cleanup(func() { expect.Err(t, scope.Close(ctx), nil) })
	expect.Err(t, heartbeat.AwaitStart(ctx, 0), nil)
	return p
}

func createSale(t *testing.T, p store.Partition, settings model.Settings) model.Settings {
	t.Helper()
	created, err := p.CreateSale(ctx, readSale(t, p, settings.ID), settings, false)
	expect.Err(t, err, nil)
	expect.Equal(t, "the sale is new", created, true)
	return readSale(t, p, settings.ID).Settings
}

func readSale(t *testing.T, p store.Partition, id string) store.Sale {
	t.Helper()
	sale, err := p.ReadSale(ctx, id)
	expect.Err(t, err, nil)
	return sale
}

func readOrders(t *testing.T, p store.Partition, saleID string) (orders []model.Order) {
	t.Helper()
	expect.Err(t, p.EachOrder(ctx, readSale(t, p, saleID), func(page []model.Order) error {
		orders = append(orders, page...)
		return nil
	}), nil)
	return orders
}

func buyOne(t *testing.T, p store.Partition, purchase model.Purchase) model.ID {
	t.Helper()
	verdicts, _, err := p.Purchase(ctx, []model.Purchase{purchase})
	expect.Err(t, err, nil)
	expect.Equal(t, "the verdict", verdicts[0].Code, store.OK)
	return verdicts[0].ID
}
