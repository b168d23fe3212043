// Package format_test checks that today's code can open stored data of each format.
//
// A sample in testdata stands for what users have in Redis and SQL, so once it
// is released it never changes. Until then, this writes the newest again:
//
//	go test ./format -write
package format_test

import (
	"cmp"
	"context"
	"database/sql"
	"flag"
	"iter"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/database"
	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/sqlsink"
)

var write = flag.Bool("write", false, "replace the newest sample with one made by today's code")

// A sample is named for its storage format in Redis. The first two have SQL schema 1, and the third has schema 2.
type sample string

const newest sample = "3"

var samples = []sample{"1", "2", newest}

// The samples' sales.
const (
	tea     = "茶 {tea}" // holds last for ages; has orders in every state but Expired
	cake    = "cake"    // holds last a minute
	paused  = "paused"
	deleted = "deleted"
	shoes   = "shoes"  // from format 2 on; has quotas and extensions
	gig     = "gig"    // likewise; has a line that is being served
	raffle  = "raffle" // likewise; has a line before its draw
	hats    = "hats"   // from format 3 on; has quotas of its own, payments, a write-off and an import
)

const (
	redisFile    = "redis.txt"
	contentsFile = "contents.json"
)

// keyed are the options of one order of tea, by keyedUser.
var keyed = []seckill.BuyOption{seckill.Quantity(2), seckill.IdempotencyKey("键-1"), seckill.Metadata(`{"note": "it's a 🎁"}`)}

const keyedUser = "小明"

// The quotas of the shoes, and the options of one order.
var (
	size     = seckill.Quota{Name: "码 42", Max: 10}
	phone    = seckill.Quota{Name: "phone:13800000000", Max: 1, Units: 1}
	twoPairs = []seckill.BuyOption{seckill.Quantity(2), seckill.IdempotencyKey("k"), seckill.Metadata("gift"), seckill.Within(size, phone)}
)

// brim is one of the hats' own quotas.
var brim = seckill.Within(seckill.Quota{Name: "wide"})

// contents is what the library said of the sample as it wrote it.
type contents struct {
	Sales  []seckill.Sale        `json:"sales"`
	Orders []seckill.Order       `json:"orders"` // the latest states, by ID
	Saved  []seckill.Order       `json:"saved"`  // those in SQL, by ID
	Parked []seckill.ParkedOrder `json:"parked"` // by ID
	Queued int64                 `json:"queued"`
	Lines  map[string]line       `json:"lines,omitempty"` // by sale
}

type line struct {
	DrawHash string          `json:"draw_hash"`
	DrawSeed string          `json:"draw_seed"`
	Places   []seckill.Place `json:"places"`
}

func (s sample) path(name string) string { return filepath.Join("testdata", string(s), name) }

func sqlFile(engine database.Engine) string { return string(engine) + ".sql" }

func (s sample) read(name string) string { return string(must(os.ReadFile(s.path(name)))) }

// must and check are for steps that only a broken setup or format makes fail.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func startServer(t *testing.T, engine database.Engine) *database.Server {
	server := must(database.Start(t.Context(), engine))
	t.Cleanup(func() { server.Close() })
	return server
}

func newDatabase(t *testing.T, server *database.Server) (*sql.DB, sqlsink.Dialect) {
	d := must(server.NewDatabase(t.Context()))
	db := must(d.Open())
	t.Cleanup(func() { db.Close() })
	return db, d.Dialect
}

func connect(t *testing.T, addr string) rueidis.Client {
	client := must(rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{addr}, DisableCache: true, ForceSingleClient: true}))
	t.Cleanup(client.Close)
	return client
}

func start(t *testing.T, client rueidis.Client, opts ...seckill.Option) *seckill.Seckiller {
	s := must(seckill.New(run.WithTuning(t.Context(), run.Tuning{Hold: 200 * time.Millisecond}), client, append(opts, seckill.WithLogger(slog.New(slog.DiscardHandler)))...))
	t.Cleanup(func() { check(s.Close(context.Background())) })
	return s
}

func collect[T any](seq iter.Seq2[T, error]) (all []T) {
	for item, err := range seq {
		all = append(all, must(item, err))
	}
	return all
}

// ordersOf returns the orders of the sales, by ID.
func ordersOf(ctx context.Context, sales []seckill.Sale, list func(context.Context, string) iter.Seq2[seckill.Order, error]) (orders []seckill.Order) {
	for _, sale := range sales {
		orders = append(orders, collect(list(ctx, sale.ID))...)
	}
	slices.SortFunc(orders, func(a, b seckill.Order) int { return cmp.Compare(a.ID, b.ID) })
	return orders
}

func parkedOrders(ctx context.Context, s *seckill.Seckiller) []seckill.ParkedOrder {
	parked := collect(s.ParkedOrders(ctx))
	slices.SortFunc(parked, func(a, b seckill.ParkedOrder) int { return cmp.Compare(a.Order.ID, b.Order.ID) })
	return parked
}
