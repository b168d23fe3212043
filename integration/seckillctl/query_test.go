package seckillctl_test

import (
	"encoding/json"
	"maps"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/rueidis"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/database"
	"github.com/seckill/seckill/integration/internal/redisd"
	"github.com/seckill/seckill/sqlsink"
)

// awkward texts are those that some client changes on its way out.
var awkward = []string{"小红🎁", "José", `shop\ann`, `{"a":"b\n"}`, "tab\tand\r\nlines", " 007 ", "NULL", "a|b,c;'d'", "?"}

// clients returns the least that connects the database's own client, and sets of flags to add to that.
func clients(engine database.Engine, server *database.Server, db database.Database) (base []string, variants [][]string) {
	host, port, _ := net.SplitHostPort(server.Addr())
	switch engine {
	case database.MariaDB, database.MySQL:
		return []string{"mysql", "--no-defaults", "-h", host, "-P", port, "-u", "root", db.Name},
			[][]string{nil, {"--default-character-set=latin1"}, {"--batch", "--raw", "--skip-column-names"}}
	case database.Postgres:
		return []string{"psql", "-X", "-h", host, "-p", port, "-U", "postgres", db.Name}, [][]string{nil, {"-At"}}
	default:
		return []string{"sqlite3", "-init", os.DevNull, db.DSN}, [][]string{nil, {"-header"}}
	}
}

// bareRows are the arguments with which a client writes the table of orders as JSON, without their quotas.
var bareRows = map[database.Engine][]string{
	database.SQLite:   {"-json", "SELECT * FROM shop_orders WHERE sale_id = 'cake'"},
	database.Postgres: {"-At", "-c", "SELECT row_to_json(o) FROM shop_orders o WHERE sale_id = 'cake'"},
}

func TestPrintedQuerySurvivesEachClient(t *testing.T) {
	t.Parallel()
	for _, engine := range append([]database.Engine{database.MySQL}, database.Engines...) {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			server, err := database.Start(t.Context(), engine)
			must(t, err)
			defer server.Close()
			db, err := server.NewDatabase(t.Context())
			must(t, err)
			redis, err := redisd.Start(redisd.Config{})
			must(t, err)
			defer redis.Close()

			sales := []seckill.Sale{{ID: `tea's \ 茶🍵`, Stock: 20, PayWithin: time.Hour}, {ID: "cake", Stock: 20}}
			sold := sellAndSave(t, redis, db, sales)
			base, variants := clients(engine, server, db)
			dump := func(saleID string, flags []string) string {
				client := exec.CommandContext(t.Context(), base[0], append(base[1:], flags...)...)
				client.Stdin = strings.NewReader(run(t, 0, "", "", "query", saleID, string(engine), "-table-prefix", "shop_"))
				client.Stderr = t.Output()
				output, err := client.Output()
				must(t, err)
				return string(output)
			}
			empty := miniredis.RunT(t) // on which nothing waits for instances that may have known its data
			restore := func(wantExit int, sale seckill.Sale, file string) string {
				empty.FlushAll()
				return run(t, wantExit, "redis://"+empty.Addr(), file,
					"restore", sale.ID, "-", "-from-sink", "-stock", "20", "-per-user", "1", "-pay-within", sale.PayWithin.String())
			}

			for _, sale := range sales {
				for _, flags := range variants {
					restore(0, sale, dump(sale.ID, flags))
					got := decodeOrders(t, run(t, 0, "redis://"+empty.Addr(), "", "export", sale.ID))
					if !maps.Equal(got, sold[sale.ID]) {
						t.Errorf("%s %v restores\n%+v\nwant\n%+v", base[0], flags, got, sold[sale.ID])
					}
				}
			}
			whole := dump("cake", nil)
			withoutCount := whole[:strings.LastIndex(whole, "{")]
			contains(t, restore(2, sales[1], withoutCount), "cut short")
			if args, can := bareRows[engine]; can {
				output, err := exec.CommandContext(t.Context(), base[0], append(base[1:], args...)...).Output()
				must(t, err)
				contains(t, restore(2, sales[1], string(output)), "quotas are in another table")
			}
			contains(t, restore(2, seckill.Sale{ID: "typo"}, dump("typo", nil)), "has no orders")
		})
	}
}

// sellAndSave sells each sale to each awkward user, and returns the orders by sale.
func sellAndSave(t *testing.T, redis *redisd.Server, db database.Database, sales []seckill.Sale) map[string]map[seckill.OrderID]seckill.Order {
	pool, err := db.Open()
	must(t, err)
	defer pool.Close()
	sink, err := sqlsink.New(pool, db.Dialect, sqlsink.WithTablePrefix("shop_"))
	must(t, err)
	must(t, sink.Migrate(t.Context()))
	client, err := rueidis.NewClient(redis.ClientOption())
	must(t, err)
	defer client.Close()
	shop, err := seckill.New(t.Context(), client, seckill.WithOrderSink(sink))
	must(t, err)
	defer func() { must(t, shop.Close(t.Context())) }()

	sold := map[string]map[seckill.OrderID]seckill.Order{}
	for _, sale := range sales {
		old := seckill.Order{UserID: "old", Quantity: 1, State: seckill.Confirmed, IdempotencyKey: "7", CreatedAt: time.Now().Add(-8 * time.Hour)}
		_, err := shop.Import(t.Context(), sale, func(yield func(seckill.Order, error) bool) { yield(old, nil) })
		must(t, err)
		_, err = shop.UpdateSale(t.Context(), sale.ID, seckill.SetPaused(false))
		must(t, err)
		buy := func(user, key, metadata string, quotas ...seckill.Quota) {
			order, err := shop.Buy(t.Context(), sale.ID, user, seckill.IdempotencyKey(key), seckill.Metadata(metadata), seckill.Within(quotas...))
			must(t, err)
			if key == awkward[0] || key == awkward[2] {
				_, err = shop.Confirm(t.Context(), order.ID, seckill.PaidWith(key))
				must(t, err)
				_, err = shop.Refund(t.Context(), order.ID, seckill.NoRestock())
				must(t, err)
			}
		}
		for _, text := range awkward {
			buy(text, text, text, seckill.Quota{Name: text, Max: 1e12, Units: 7})
		}
		buy("least", "", "")
		var most []seckill.Quota
		for i := range 16 {
			most = append(most, seckill.Quota{Name: strings.Repeat("🎁", 31) + strconv.Itoa(1000+i), Max: 1})
		}
		buy(strings.Repeat("🎁", 32), strings.Repeat("k", 255), strings.Repeat("🎁", 256), most...)
		sold[sale.ID] = map[seckill.OrderID]seckill.Order{}
		for order, err := range shop.Orders(t.Context(), sale.ID) {
			must(t, err)
			sold[sale.ID][order.ID] = order
		}
	}
	must(t, shop.Drain(t.Context()))
	return sold
}

func decodeOrders(t *testing.T, export string) map[seckill.OrderID]seckill.Order {
	orders := map[seckill.OrderID]seckill.Order{}
	for line := range strings.Lines(export) {
		var order seckill.Order
		must(t, json.Unmarshal([]byte(line), &order))
		if order.ID != 0 { // the first line and the count have none
			orders[order.ID] = order
		}
	}
	return orders
}
