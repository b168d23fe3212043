// Shop is a flash-sale web app on net/http, to learn from and to copy.
//
// With no flags it needs nothing installed: it runs on an embedded Redis
// stand-in and a temporary SQLite file. See README.md for a tour.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/seckill/seckill"
)

func main() {
	cfg, err := parseFlags(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "shop:", err)
		os.Exit(2)
	}
	ctx, restoreSignals := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restoreSignals) // so that a second Ctrl-C ends the process at once
	if err := run(ctx, cfg, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "shop:", err)
		os.Exit(1)
	}
}

// run serves the shop until ctx ends, then stops it gracefully.
func run(ctx context.Context, cfg config, out io.Writer) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	url := "http://" + listener.Addr().String()

	redis, err := openRedis(cfg.redis)
	if err != nil {
		return fmt.Errorf("open Redis: %w", err)
	}
	defer redis.close()

	sink, closeDatabase, err := openDatabase(ctx, cfg)
	if err != nil {
		return fmt.Errorf("open the database: %w", err)
	}
	defer closeDatabase()

	metrics, demo := newMetrics(), &demo{webhookURL: url + webhookPath, amnesia: amnesia{redis: redis.embedded}}
	seller, err := seckill.New(ctx, redis.client,
		seckill.WithKeyPrefix("seckill-shop"),
		seckill.WithOrderSink(demo.slowed(sink)),
		seckill.WithTimeout(2*time.Second),
		seckill.WithHooks(demo.amnesia.watching(metrics.hooks())),
	)
	if err != nil {
		return err
	}
	metrics.registry.MustRegister(queueCollector(seller.QueueStats))
	first := &shop{seller: seller, refund: demo.provider.refund, webhookSecret: cfg.webhookSecret, metrics: metrics, busyUsers: new(sync.Map)}
	line := new(*first)

	mux := routes(first, line)
	demo.addRoutes(mux, first, line)
	server := &http.Server{
		Handler:     http.NewCrossOriginProtection().Handler(mux),
		ReadTimeout: 10 * time.Second,
		IdleTimeout: time.Minute,
	}
	server.RegisterOnShutdown(func() { demo.closing.Store(true) })

	err = first.open(ctx, cfg.firstSale())
	if err == nil {
		err = line.open(ctx, cfg.lineSale())
	}
	if err == nil {
		fmt.Fprintln(out, "listening on", url)
		err = serve(ctx, server, listener)
	}
	return errors.Join(err, stop(server, seller))
}

// serve returns when ctx ends or the server fails.
func serve(ctx context.Context, server *http.Server, listener net.Listener) error {
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return nil
	}
}

// stop gives each step its own deadline, so that a slow one cannot starve the next.
func stop(server *http.Server, seller *seckill.Seckiller) error {
	return errors.Join(
		within(10*time.Second, "finish requests", server.Shutdown),
		within(10*time.Second, "save queued orders", seller.Drain),
		within(5*time.Second, "close the seller", seller.Close),
	)
}

func within(limit time.Duration, name string, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	if err := step(ctx); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
