package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/seckill/seckill"
)

type config struct {
	listen                         string
	redis, sqlite, mysql, postgres string
	webhookSecret                  string

	saleID                     string
	stock                      int64
	startsIn, lasts, payWithin time.Duration

	lineStock    int64
	lineStartsIn time.Duration
}

func parseFlags(args []string) (config, error) {
	var cfg config
	flags := flag.NewFlagSet("shop", flag.ExitOnError)
	flags.StringVar(&cfg.listen, "listen", "127.0.0.1:8080", "`address` to serve on; port 0 picks a free one")
	flags.StringVar(&cfg.redis, "redis", "", "Redis `URL`, such as redis://127.0.0.1:6379 (default: embedded miniredis)")
	flags.StringVar(&cfg.sqlite, "sqlite", "", "SQLite `file` (default: a temporary one, deleted at exit)")
	flags.StringVar(&cfg.mysql, "mysql", "", "MySQL or MariaDB `DSN`, such as user:password@tcp(127.0.0.1:3306)/shop")
	flags.StringVar(&cfg.postgres, "postgres", "", "PostgreSQL `URL`, such as postgres://user:password@127.0.0.1:5432/shop")
	flags.StringVar(&cfg.saleID, "sale", "", "`ID` of the sale to create or carry on with (default: a new one)")
	flags.Int64Var(&cfg.stock, "stock", 500, "`units` on sale")
	flags.DurationVar(&cfg.startsIn, "starts-in", 5*time.Second, "time until the sale opens; 0 opens it at once")
	flags.DurationVar(&cfg.lasts, "lasts", time.Hour, "time for which the sale stays open")
	flags.DurationVar(&cfg.payWithin, "pay-within", 30*time.Second, "time that a winner has to pay; 0 confirms orders at once")
	flags.Int64Var(&cfg.lineStock, "line-stock", 3, "`units` in the second sale, which has a line")
	flags.DurationVar(&cfg.lineStartsIn, "line-starts-in", 5*time.Minute, "time until the second sale opens; 0 opens it at once")
	if err := flags.Parse(args); err != nil {
		return config{}, err
	}
	if flags.NArg() > 0 {
		return config{}, fmt.Errorf("unexpected argument %q: the shop takes only flags", flags.Arg(0))
	}
	if cfg.databases() > 1 {
		return config{}, errors.New("give only one of -sqlite, -mysql and -postgres")
	}
	// A saved order leaves the queue, so a database that vanishes would take real orders with it.
	if cfg.redis != "" && cfg.databases() == 0 {
		return config{}, errors.New("-redis needs a database that lasts too: add -sqlite, -mysql or -postgres")
	}
	cfg.saleID = cmp.Or(cfg.saleID, "demo-"+rand.Text()[:8])
	cfg.webhookSecret = cmp.Or(os.Getenv("SHOP_WEBHOOK_SECRET"), rand.Text())
	return cfg, nil
}

// databases counts the databases named by flags.
func (c config) databases() int {
	count := 0
	for _, source := range []string{c.sqlite, c.mysql, c.postgres} {
		if source != "" {
			count++
		}
	}
	return count
}

func (c config) firstSale() seckill.Sale {
	return c.scheduled(seckill.Sale{ID: c.saleID, Stock: c.stock, Quotas: splitIntoSizes(c.stock)}, c.startsIn)
}

func (c config) lineSale() seckill.Sale {
	return c.scheduled(seckill.Sale{ID: c.saleID + "-line", Stock: c.lineStock, Line: true}, c.lineStartsIn)
}

func (c config) scheduled(sale seckill.Sale, startsIn time.Duration) seckill.Sale {
	opening := time.Now().Add(startsIn)
	sale.PayWithin, sale.EndsAt = c.payWithin, opening.Add(c.lasts)
	if startsIn != 0 {
		sale.StartsAt = opening
	}
	return sale
}
