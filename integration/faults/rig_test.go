package faults

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/database"
	"github.com/seckill/seckill/integration/internal/proxy"
	"github.com/seckill/seckill/integration/internal/redisd"
	librarymodel "github.com/seckill/seckill/internal/model"
	librarystore "github.com/seckill/seckill/internal/store"
	"github.com/seckill/seckill/sqlsink"
)

type topology string

const (
	standalone  topology = "standalone"
	replicated  topology = "replicated"
	endpoint    topology = "endpoint" // replicated, behind one address that can be pointed elsewhere
	sentinel    topology = "sentinel"
	twoReplicas topology = "sentinel with two replicas"
	cluster     topology = "cluster"
)

// briefHold shortens recovery's waits for a test in which no roll call depends on an instance's being in time.
const briefHold = 300 * time.Millisecond

// servers is a Redis deployment with a proxy before each data node.
type servers struct {
	t        *testing.T
	groups   []*redisd.Group
	sentinel *redisd.Sentinel // nil in other topologies
	cluster  *redisd.Cluster  // likewise
	endpoint *proxy.Proxy     // likewise
	proxies  []*proxy.Proxy
	direct   instanceConfig // reaches the servers around the proxies
	proxied  instanceConfig
}

// startServers gives each primary one replica, unless the shape says otherwise.
func startServers(t *testing.T, shape topology, config redisd.Config) *servers {
	t.Helper()
	s := &servers{t: t}
	var deployment redisd.Deployment
	switch shape {
	case standalone, replicated, endpoint:
		group, err := redisd.StartGroup(config, map[topology]int{replicated: 1, endpoint: 1}[shape])
		must(t, err)
		deployment, s.groups = group, []*redisd.Group{group}
	case sentinel, twoReplicas:
		watched, err := redisd.StartSentinel(config, map[topology]int{sentinel: 1, twoReplicas: 2}[shape])
		must(t, err)
		deployment, s.groups, s.sentinel = watched, []*redisd.Group{watched.Group}, watched
	case cluster:
		sharded, err := redisd.StartCluster(config, 1)
		must(t, err)
		deployment, s.groups, s.cluster = sharded, sharded.Shards, sharded
	}
	t.Cleanup(deployment.Close)

	option := deployment.ClientOption()
	s.direct = instanceConfig{Addresses: option.InitAddress, MasterSet: option.Sentinel.MasterSet, Standalone: option.ForceSingleClient}
	s.direct.Partitions, s.direct.Hold, s.direct.Dir = 1, briefHold, t.TempDir()
	if shape == cluster {
		s.direct.Partitions = 16
	}
	s.forgetLosses()
	s.proxied = s.direct
	s.proxied.Proxies = map[string]string{}
	for _, group := range s.groups {
		for _, server := range group.Servers() {
			p := startProxy(t, server)
			s.proxies = append(s.proxies, p)
			s.proxied.Proxies[server.Addr] = p.Addr()
		}
	}
	if shape == endpoint {
		s.endpoint = startProxy(t, s.primary())
		s.proxies = append(s.proxies, s.endpoint)
		s.direct.Addresses, s.proxied.Addresses = []string{s.endpoint.Addr()}, []string{s.endpoint.Addr()}
	}
	return s
}

func startProxy(t *testing.T, server *redisd.Server) *proxy.Proxy {
	t.Helper()
	p, err := proxy.Start(server.Addr)
	must(t, err)
	t.Cleanup(p.Close)
	return p
}

// primary returns the first primary, which is the only one outside a cluster.
func (s *servers) primary() *redisd.Server { return s.groups[0].Primary }

func (s *servers) onPrimaries(command ...string) {
	s.t.Helper()
	for _, group := range s.groups {
		must(s.t, group.Primary.Run(command...))
	}
}

// setRule gives every proxy the rule, whose calls may then overlap.
func (s *servers) setRule(rule proxy.Rule) {
	for _, p := range s.proxies {
		p.SetRule(rule)
	}
}

func shardOf(saleID string) int { return librarymodel.ShardOf(saleID) }

// locate returns the state key of a sale's partition, and the group that holds it.
func (s *servers) locate(saleID string) (*redisd.Group, string) {
	s.t.Helper()
	key := librarystore.KeyBase("seckill", shardOf(saleID)%s.direct.Partitions) + "v3:state"
	for _, group := range s.groups {
		reply, err := group.Primary.Do("KEYS", key)
		must(s.t, err)
		if keys, _ := reply.AsStrSlice(); len(keys) == 1 {
			return group, key
		}
	}
	s.t.Fatalf("no primary holds sale %s", saleID)
	return nil, ""
}

func (s *servers) client(config instanceConfig) rueidis.Client {
	s.t.Helper()
	client, err := config.connect()
	must(s.t, err)
	s.t.Cleanup(client.Close)
	return client
}

var quiet = seckill.WithLogger(slog.New(slog.DiscardHandler))

// open starts an instance inside the test's own process.
func (s *servers) open(config instanceConfig, options ...seckill.Option) *seckill.Seckiller {
	s.t.Helper()
	instance, err := config.start(s.t.Context(), s.client(config), append(options, quiet)...)
	must(s.t, err)
	s.t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = instance.Close(ctx) // the test may have left Redis broken
	})
	return instance
}

// store is a database with the sink's tables and the ledger.
type store struct {
	server   *database.Server
	database database.Database
	db       *sql.DB
	sink     *sqlsink.Sink
}

func startStore(t *testing.T, engine database.Engine) store {
	t.Helper()
	var s store
	var err error
	s.server, err = database.Start(t.Context(), engine)
	must(t, err)
	t.Cleanup(func() { s.server.Close() })
	s.database, err = s.server.NewDatabase(t.Context())
	must(t, err)
	s.db, s.sink, err = openSink(s.database)
	must(t, err)
	t.Cleanup(func() { s.db.Close() })
	must(t, s.sink.Migrate(t.Context()))
	_, err = s.db.ExecContext(t.Context(), createLedger)
	must(t, err)
	return s
}

// setup describes a rig.
type setup struct {
	topology                topology
	redis                   redisd.Config
	database                database.Engine
	noSource                bool // the sink only saves
	visitors                bool // in every other round, instances come and go
	partitions              int
	hold                    time.Duration // shortens recovery's waits, unless 0
	minReplicas             int
	refusalTTL              time.Duration
	redirects, replicaReads bool // the clients' options
}

const sellerCount, workerCount = 2, 2

// rig is a whole deployment. Its sellers and workers are child processes that
// reach Redis through the proxies; its operator is in the test's own process.
type rig struct {
	*servers
	store
	setup    setup
	random   *rand.Rand
	operator *seckill.Seckiller
	sellers  [sellerCount]atomic.Pointer[process]
	workers  [workerCount]*process
	rounds   int
}

func startRig(t *testing.T, setup setup) *rig {
	t.Helper()
	r := &rig{store: startStore(t, setup.database), setup: setup, random: rand.New(rand.NewPCG(*seed, 0))}
	setup.redis.FailAfter = 2 * time.Second
	r.servers = startServers(t, setup.topology, setup.redis)
	r.proxied.MinReplicas, r.proxied.RefusalTTL = setup.minReplicas, setup.refusalTTL
	r.proxied.SilenceLimit = callTimeout
	r.proxied.Redirects, r.direct.Redirects, r.proxied.ReplicaReads = setup.redirects, setup.redirects, setup.replicaReads
	r.proxied.NoSource, r.direct.MinReplicas = setup.noSource, setup.minReplicas
	r.proxied.Partitions, r.direct.Partitions = setup.partitions, setup.partitions
	r.proxied.Hold, r.direct.Hold = setup.hold, setup.hold
	r.startInstances()
	r.startOperator()
	return r
}

func (r *rig) startOperator() { r.operator = r.open(r.direct) }

// startInstances starts them all at once.
func (r *rig) startInstances() {
	var sellers [sellerCount]*process
	for i := range sellers {
		sellers[i] = launch(r.t, r.proxied)
	}
	for i := range r.workers {
		r.workers[i] = launch(r.t, r.workerConfig())
	}
	for i, seller := range sellers {
		r.sellers[i].Store(seller.ready(r.t))
	}
	for _, worker := range r.workers {
		worker.ready(r.t)
	}
}

func (r *rig) startSeller(i int) { r.sellers[i].Store(startProcess(r.t, r.proxied)) }

func (r *rig) startWorker(i int) { r.workers[i] = startProcess(r.t, r.workerConfig()) }

func (r *rig) workerConfig() instanceConfig {
	config := r.proxied
	config.Database = &r.database
	return config
}

// trapWorker halts some worker in the middle of a batch.
func (r *rig) trapWorker(at Moment) (worker int, batch []seckill.Order) {
	r.t.Helper()
	worker = r.random.IntN(workerCount)
	await(r.t, "a worker to get a batch", func() error {
		worker = (worker + 1) % workerCount
		must(r.t, r.workers[worker].rpc.Call("Instance.Trap", at, &batch))
		if len(batch) == 0 {
			return errors.New("none came")
		}
		return nil
	})
	return worker, batch
}

func (r *rig) drain() error { return drain(r.t, r.operator) }
