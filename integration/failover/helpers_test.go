package failover

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/proxy"
	"github.com/seckill/seckill/integration/internal/redisd"
	"github.com/seckill/seckill/internal/run"
)

// patience bounds every wait. It is generous, as only a failure reaches it.
const patience = 30 * time.Second

// shortTimeout is for instances whose calls are meant to time out.
const shortTimeout = 2 * time.Second

// briefHold shortens recovery's waits, which are for package faults to test.
const briefHold = 500 * time.Millisecond

var tea = seckill.Sale{ID: "tea", Stock: 100_000, PerUserLimit: 1000}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// errOf keeps a call's error, and drops its value.
func errOf[T any](_ T, err error) error { return err }

// await polls until check returns nil.
func await(t *testing.T, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s: %v", patience, what, err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// wantError checks an error's code, and that its message has the given text.
func wantError(t *testing.T, err error, code, text string) {
	t.Helper()
	if seckill.ErrorCode(err) != code || !strings.Contains(fmt.Sprint(err), text) {
		t.Errorf("got %s (%v), want %s with %q", seckill.ErrorCode(err), err, code, text)
	}
}

func startGroup(t *testing.T, engine redisd.Engine, replicas int) *redisd.Group {
	t.Helper()
	group, err := redisd.StartGroup(redisd.Config{Engine: engine}, replicas)
	must(t, err)
	t.Cleanup(group.Close)
	return group
}

func startCluster(t *testing.T, config redisd.Config, replicas int) *redisd.Cluster {
	t.Helper()
	cluster, err := redisd.StartCluster(config, replicas)
	must(t, err)
	t.Cleanup(cluster.Close)
	return cluster
}

// startEndpoint gives a server another address, as a managed service does.
func startEndpoint(t *testing.T, server *redisd.Server) (*proxy.Proxy, rueidis.ClientOption) {
	t.Helper()
	endpoint, err := proxy.Start(server.Addr)
	must(t, err)
	t.Cleanup(endpoint.Close)
	option := server.ClientOption()
	option.InitAddress = []string{endpoint.Addr()}
	return endpoint, option
}

func connect(t *testing.T, option rueidis.ClientOption) rueidis.Client {
	t.Helper()
	client, err := rueidis.NewClient(option)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

// open starts an instance with a client of its own.
func open(t *testing.T, option rueidis.ClientOption, options ...seckill.Option) *seckill.Seckiller {
	t.Helper()
	return openOn(t, connect(t, option), options...)
}

func openOn(t *testing.T, client rueidis.Client, options ...seckill.Option) *seckill.Seckiller {
	t.Helper()
	quiet := seckill.WithLogger(slog.New(slog.DiscardHandler))
	s, err := seckill.New(run.WithTuning(t.Context(), run.Tuning{Hold: briefHold}), client, append([]seckill.Option{quiet}, options...)...)
	must(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = s.Close(ctx) // the test may have left Redis broken
	})
	return s
}

var discardOrders = seckill.WithOrderSink(seckill.OrderSinkFunc(func(context.Context, []seckill.Order) error { return nil }))

func buy(t *testing.T, s *seckill.Seckiller, saleID string) error {
	return errOf(s.Buy(t.Context(), saleID, "ann"))
}

// ready is the readiness check that docs/operations.md recommends.
func ready(t *testing.T, s *seckill.Seckiller) error { return errOf(s.UpdateSale(t.Context(), tea.ID)) }

func drain(t *testing.T, s *seckill.Seckiller) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	must(t, s.Drain(ctx))
}

// createEverywhere creates enough sales to have some on each node of a cluster.
func createEverywhere(t *testing.T, s *seckill.Seckiller) (saleIDs []string) {
	t.Helper()
	for i := range 32 {
		sale := tea
		sale.ID = "sale-" + strconv.Itoa(i)
		must(t, s.CreateSale(t.Context(), sale))
		saleIDs = append(saleIDs, sale.ID)
	}
	return saleIDs
}

// statistic returns a number from INFO, or the first of a line such as "calls=3,usec=9". One that
// is missing is 0.
func statistic(t *testing.T, server *redisd.Server, name string) int {
	t.Helper()
	info, err := server.Info("all")
	must(t, err)
	first, _, _ := strings.Cut(info[name], ",")
	n, _ := strconv.Atoi(first[strings.IndexByte(first, '=')+1:])
	return n
}

// logBook keeps what an instance logs.
type logBook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBook) option() seckill.Option {
	return seckill.WithLogger(slog.New(slog.NewTextHandler(l, nil)))
}

func (l *logBook) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *logBook) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
