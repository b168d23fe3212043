package faults

import (
	"context"
	"crypto/tls"
	"database/sql"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/rpc"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/database"
	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/sqlsink"
)

// instanceVariable carries an instanceConfig, as JSON, to a child process.
const instanceVariable = "SECKILL_FAULTS_INSTANCE"

// callTimeout is below the default, so that a short fault leaves calls in doubt.
const callTimeout = 2 * time.Second

// sinkLatency stands for a database that is not on loopback. It makes batches
// larger, and leaves more orders unsaved when a fault strikes.
const sinkLatency = 40 * time.Millisecond

type instanceConfig struct {
	Addresses    []string
	MasterSet    string
	Standalone   bool
	Redirects    bool // Valkey's, outside a cluster
	ReplicaReads bool
	Proxies      map[string]string // by the address of the server that each stands before
	SilenceLimit time.Duration     // how long the client trusts a silent connection; 0 means 10 s
	MinReplicas  int
	RefusalTTL   time.Duration
	Database     *database.Database // nil: the instance only sells
	NoSource     bool               // its sink only saves
	Partitions   int
	Hold         time.Duration // the least that a roll call lasts; 0 means the library's own
	Dir          string        // see lossFile
}

// start gives the library no option about recovery.
func (c instanceConfig) start(ctx context.Context, client rueidis.Client, options ...seckill.Option) (*seckill.Seckiller, error) {
	common := []seckill.Option{
		seckill.WithPartitions(c.Partitions), seckill.WithMinReplicas(c.MinReplicas), seckill.WithRefusalTTL(c.RefusalTTL), reportLossesIn(c.Dir),
	}
	return seckill.New(run.WithTuning(ctx, run.Tuning{Hold: c.Hold}), client, append(common, options...)...)
}

func (c instanceConfig) connect() (rueidis.Client, error) {
	var toReplicas func(rueidis.Completed) bool
	if c.ReplicaReads {
		toReplicas = func(command rueidis.Completed) bool { return command.IsReadOnly() }
	}
	return rueidis.NewClient(rueidis.ClientOption{
		Standalone:        rueidis.StandaloneOption{EnableRedirect: c.Redirects},
		SendToReplicas:    toReplicas,
		InitAddress:       slices.Clone(c.Addresses),
		Sentinel:          rueidis.SentinelOption{MasterSet: c.MasterSet},
		ForceSingleClient: c.Standalone,
		DisableCache:      true,
		ConnWriteTimeout:  c.SilenceLimit,
		DialCtxFn: func(ctx context.Context, addr string, dialer *net.Dialer, _ *tls.Config) (net.Conn, error) {
			if proxy, ok := c.Proxies[addr]; ok {
				addr = proxy
			}
			return dialer.DialContext(ctx, "tcp", addr)
		},
	})
}

// duplex joins two pipes into one connection.
type duplex struct {
	io.Reader
	io.WriteCloser
}

// serveInstance is the main function of a child process. It runs the library,
// and takes its orders over standard input and output.
func serveInstance(configJSON string) error {
	var config instanceConfig
	if err := json.Unmarshal([]byte(configJSON), &config); err != nil {
		return err
	}
	client, err := config.connect()
	if err != nil {
		return err
	}
	instance := &Instance{traps: make(chan trap), released: make(chan struct{})}
	options := []seckill.Option{seckill.WithTimeout(callTimeout)}
	if config.Database != nil {
		if instance.db, instance.sink, err = openSink(*config.Database); err != nil {
			return err
		}
		var sink seckill.OrderSink = seckill.OrderSinkFunc(instance.save)
		if !config.NoSource {
			sink = trappedStore{sink, instance.sink, config.Dir}
		}
		options = append(options, seckill.WithOrderSink(sink))
	}
	for range 5 { // as a supervisor would, since a busy machine can make a start take longer than callTimeout
		if instance.seckiller, err = config.start(context.Background(), client, options...); !errors.Is(err, context.DeadlineExceeded) {
			break
		}
	}
	if err != nil {
		return err
	}
	if err := rpc.Register(instance); err != nil {
		return err
	}
	rpc.ServeConn(duplex{os.Stdin, os.Stdout})
	return nil
}

// Instance is what a child process offers over net/rpc.
type Instance struct {
	seckiller *seckill.Seckiller
	sink      *sqlsink.Sink
	db        *sql.DB

	saving   sync.RWMutex // a trapped batch holds it alone, so no other transaction is left open
	traps    chan trap
	released chan struct{}
}

// Moment is a point in the saving of a batch.
type Moment string

const (
	beforeBegin  Moment = "before its transaction"
	beforeCommit Moment = "inside its transaction"
	afterCommit  Moment = "after its transaction"
)

type trap struct {
	at     Moment
	caught chan []seckill.Order
}

// Ready answers once the library has started.
func (*Instance) Ready(struct{}, *struct{}) error { return nil }

// Drain waits for the queue, and on a worker for the sales' settings too.
func (i *Instance) Drain(struct{}, *struct{}) error {
	return within(context.Background(), patience, i.seckiller.Drain)
}

// Close ends the library's work, as a host does before it exits.
func (i *Instance) Close(struct{}, *struct{}) error {
	return within(context.Background(), patience, i.seckiller.Close)
}

// Do makes one call.
func (i *Instance) Do(q Request, result *Result) error {
	*result = q.run(context.Background(), i.seckiller)
	return nil
}

// Trap halts the worker in its next batch until Release, and returns the
// batch. It returns no orders if the worker gets none soon.
func (i *Instance) Trap(at Moment, batch *[]seckill.Order) error {
	t := trap{at, make(chan []seckill.Order)}
	select {
	case i.traps <- t:
		*batch = <-t.caught
	case <-time.After(time.Second):
	}
	return nil
}

// Release lets a trapped worker go on.
func (i *Instance) Release(struct{}, *struct{}) error {
	i.released <- struct{}{}
	return nil
}

func (i *Instance) save(ctx context.Context, orders []seckill.Order) error {
	time.Sleep(sinkLatency)
	select {
	case t := <-i.traps:
		return i.saveTrapped(ctx, orders, t)
	default:
		i.saving.RLock()
		defer i.saving.RUnlock()
		return i.sink.SaveOrders(ctx, orders)
	}
}

func (i *Instance) saveTrapped(ctx context.Context, orders []seckill.Order, t trap) error {
	i.saving.Lock()
	defer i.saving.Unlock()
	halt := sync.OnceFunc(func() {
		t.caught <- slices.Clone(orders)
		<-i.released
	})
	defer halt()
	switch t.at {
	case beforeBegin:
		halt()
	case beforeCommit:
		ctx = context.WithValue(ctx, beforeCommitKey{}, halt)
	}
	// However stale the batch has become, let it reach the database.
	return i.sink.SaveOrders(context.WithoutCancel(ctx), orders)
}
