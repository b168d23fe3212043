package behaviour

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/redisd"
	library "github.com/seckill/seckill/internal/run"
)

// These tests change settings that miniredis lacks, so they are not among the root package's.

func open(t *testing.T, server *redisd.Server, opts ...seckill.Option) *seckill.Seckiller {
	t.Helper()
	return openWith(t, server.ClientOption(), opts...)
}

func openWith(t *testing.T, option rueidis.ClientOption, opts ...seckill.Option) *seckill.Seckiller {
	t.Helper()
	client, err := rueidis.NewClient(option)
	check(t, err)
	t.Cleanup(client.Close)
	s, err := seckill.New(library.WithTuning(t.Context(), library.Tuning{Hold: 300 * time.Millisecond}), client, append(opts, seckill.WithTimeout(time.Minute))...)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close(context.Background())) })
	return s
}

func TestFullRedisRefusesPurchasesAndStillDrains(t *testing.T) {
	for _, engine := range redisd.Tested(redisd.Engines...) {
		t.Run(string(engine), func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			server := startServer(t, redisd.Config{Engine: engine})
			seller := open(t, server)
			check(t, seller.CreateSale(ctx, seckill.Sale{ID: "tea", Stock: 10}))
			for i := range 5 {
				_, err := seller.Buy(ctx, "tea", strconv.Itoa(i))
				check(t, err)
			}

			check(t, server.Run("CONFIG", "SET", "maxmemory", "1"))

			if _, err := seller.Buy(ctx, "tea", "ann"); err == nil || errors.Is(err, seckill.ErrOutcomeUnknown) {
				t.Fatalf("got %v, want a definite failure", err)
			}
			var saved atomic.Int64
			worker := open(t, server, seckill.WithOrderSink(seckill.OrderSinkFunc(func(_ context.Context, orders []seckill.Order) error {
				saved.Add(int64(len(orders)))
				return nil
			})))
			check(t, worker.Drain(ctx))
			status, err := worker.Status(ctx, "tea")
			check(t, err)
			if saved.Load() != 5 || status.Remaining != 5 {
				t.Fatalf("%d orders are saved and %d units remain, want 5 and 5", saved.Load(), status.Remaining)
			}

			check(t, server.Run("CONFIG", "SET", "maxmemory", "0"))
			_, err = seller.Buy(ctx, "tea", "ann")
			check(t, err)
		})
	}
}

func TestNewWarnsOfAPolicyThatEvictsAnyKey(t *testing.T) {
	server := startServer(t, redisd.Config{Directives: []string{"maxmemory 1gb"}})

	for policy, want := range map[string]bool{"allkeys-lru": true, "allkeys-random": true, "volatile-lru": false, "noeviction": false} {
		check(t, server.Run("CONFIG", "SET", "maxmemory-policy", policy))
		var log strings.Builder
		s := open(t, server, seckill.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
		check(t, s.Close(t.Context()))

		if warned := strings.Contains(log.String(), "level=WARN") && strings.Contains(log.String(), policy); warned != want {
			t.Errorf("under %s, the log is %q", policy, &log)
		}
	}
}
