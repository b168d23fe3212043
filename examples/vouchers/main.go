// Vouchers moves an app that runs the hm-dianping tutorial's code over to the library, and sells on. It fills the
// tutorial's tables and keys (tutorial.go), takes its vouchers over (takeover.go), keeps the tables right from
// sqlsink's callback (tables.go), and shows two pages (pages.go). It needs nothing installed:
//
//	go run .
//
// To look at the tables and keys afterwards, give it an empty MySQL database and an empty Redis:
//
//	go run . -mysql 'user:password@tcp(127.0.0.1:3306)/scratch' -redis 127.0.0.1:6379
package main

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/go-sql-driver/mysql"
	"github.com/redis/rueidis"
	_ "modernc.org/sqlite"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/sqlsink"
)

type app struct {
	db     *sql.DB
	redis  rueidis.Client
	seller *seckill.Seckiller
	out    io.Writer
}

func main() {
	dsn := flag.String("mysql", "", "`DSN` of an empty MySQL database to use instead of SQLite in memory")
	address := flag.String("redis", "", "`address` of an empty Redis to use instead of an embedded one")
	flag.Parse()
	log.SetFlags(0)
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	err := run(ctx, os.Stdout, *dsn, *address, (*app).move)
	cancel()
	if err != nil {
		log.Fatal(err)
	}
}

// run gives do an app that the tutorial's code has been selling from.
func run(ctx context.Context, out io.Writer, mysqlDSN, redisAddress string, do func(*app, context.Context) error) error {
	db, dialect, err := openDatabase(mysqlDSN)
	if err != nil {
		return err
	}
	defer db.Close()
	options := rueidis.ClientOption{InitAddress: []string{redisAddress}, DisableCache: true}
	if redisAddress == "" {
		embedded, err := miniredis.Run()
		if err != nil {
			return err
		}
		defer embedded.Close()
		options.InitAddress, options.ForceSingleClient = []string{embedded.Addr()}, true
	}
	redis, err := rueidis.NewClient(options)
	if err != nil {
		return err
	}
	defer redis.Close()
	if err := sellAsTheTutorialDid(ctx, db, redis); err != nil {
		return err
	}

	sink, err := openSink(ctx, db, dialect)
	if err != nil {
		return err
	}
	seller, err := seckill.New(ctx, redis, seckill.WithOrderSink(sink))
	if err != nil {
		return err
	}
	return errors.Join(do(&app{db: db, redis: redis, seller: seller, out: out}, ctx), seller.Drain(ctx), seller.Close(ctx))
}

func openDatabase(mysqlDSN string) (*sql.DB, sqlsink.Dialect, error) {
	if mysqlDSN != "" {
		config, err := mysql.ParseDSN(mysqlDSN)
		if err != nil {
			return nil, sqlsink.MySQL, err
		}
		config.ParseTime = true
		db, err := sql.Open("mysql", config.FormatDSN())
		return db, sqlsink.MySQL, err
	}
	db, err := sql.Open("sqlite", ":memory:")
	if err == nil {
		db.SetMaxOpenConns(1) // each connection would have a database of its own
	}
	return db, sqlsink.SQLite, err
}

func (a *app) move(ctx context.Context) error {
	for id := int64(1); id <= vouchers; id++ {
		if err := a.takeOver(ctx, id); err != nil {
			return fmt.Errorf("take over voucher %d: %w", id, err)
		}
	}
	if err := a.sellOn(ctx); err != nil {
		return err
	}
	deleted, err := a.seller.DeleteEnded(ctx, 30*24*time.Hour)
	if err != nil {
		return err
	}
	fmt.Fprintf(a.out, "Vouchers that ended over 30 days ago, and have left Redis: %d.\n", deleted)
	return errors.Join(a.showHomePage(ctx), a.showOrders(ctx, 1001))
}

// sellOn shows after each step what is left of voucher 1, in Redis and in the tutorial's table.
func (a *app) sellOn(ctx context.Context) error {
	s := a.seller
	var order seckill.Order
	buy := func(userID string) func() error {
		return func() (err error) { order, err = s.Buy(ctx, "1", userID); return err }
	}
	change := func(do func(context.Context, seckill.OrderID, ...seckill.ChangeOption) (seckill.Order, error), opts ...seckill.ChangeOption) func() error {
		return func() error { _, err := do(ctx, order.ID, opts...); return err }
	}
	for _, step := range []struct {
		name string
		do   func() error
	}{
		{"An old order that was never paid expires", func() error { _, err := s.ExpireDue(ctx); return err }},
		{"A past buyer tries again", buy("1001")},
		{"An old order is paid", func() error { return a.confirmOld(ctx, 3, "pay-1") }},
		{"Somebody new buys", buy("2001")},
		{"They cancel", change(s.Cancel)},
		{"Somebody else buys", buy("2002")},
		{"They pay", change(s.Confirm, seckill.PaidWith("pay-2"))},
		{"They are refunded, and the unit is written off", change(s.Refund, seckill.NoRestock())},
	} {
		outcome := step.do()
		if seckill.HTTPStatus(outcome) >= 500 {
			return outcome
		}
		if err := s.Drain(ctx); err != nil {
			return err
		}
		sale, err := s.Status(ctx, "1")
		if err != nil {
			return err
		}
		var inTable int64
		if err := a.db.QueryRowContext(ctx, "SELECT stock FROM tb_seckill_voucher WHERE voucher_id = 1").Scan(&inTable); err != nil {
			return err
		}
		fmt.Fprintf(a.out, "%s: %s. Redis has %d left, and the table %d.\n", step.name, seckill.ErrorCode(outcome), sale.Remaining, inTable)
	}
	return nil
}
