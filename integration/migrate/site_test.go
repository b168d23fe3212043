package migrate

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"log/slog"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/proxy"
	"github.com/seckill/seckill/integration/internal/redisd"
	"github.com/seckill/seckill/integration/migrate/shop"
	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/internal/store"
	"github.com/seckill/seckill/internal/testing/expect"
)

// release2Rules is the ACL in release 2's docs.
const (
	lineRules     = " +zcard +zrank +zmscore +zrange +zscan"
	release2Rules = "~seckill:* +eval +evalsha +script|load +time +type +exists +unlink +mget +mset +hget +hmget +hset +hdel +hexists +hlen +hscan " +
		"+zadd +zrem +zscore +zrangebyscore +xadd +xlen +xrange +xrevrange +xtrim" + lineRules +
		" +ping +info +wait +role +asking +cluster|slots +cluster|shards +client|tracking"
)

var quickly = run.Tuning{Hold: 200 * time.Millisecond}

// site is some servers, on which both releases have only release 2's ACL.
type site struct {
	t       *testing.T
	servers []*redisd.Server
	want    shop.Filled
}

func newSite(t *testing.T, config redisd.Config) *site {
	t.Parallel()
	rules := release2Rules
	if config.Engine == redisd.Redis62 {
		rules = strings.Replace(rules, " +cluster|shards", "", 1) // which it does not know
	}
	config.Directives = append(config.Directives, "user seckill on >secret "+rules)
	server := shop.Must(redisd.Start(config))
	t.Cleanup(server.Close)
	return &site{t: t, servers: []*redisd.Server{server}}
}

func newCluster(t *testing.T) *site {
	t.Parallel()
	cluster := shop.Must(redisd.StartCluster(redisd.Config{Directives: []string{"user seckill on >secret " + release2Rules}}, 0))
	t.Cleanup(cluster.Close)
	return &site{t: t, servers: cluster.Servers()}
}

// filledSite is one server with release 2's shop.
func filledSite(t *testing.T, flags ...string) *site {
	return newSite(t, redisd.Config{}).fill(flags...)
}

func urlOf(addr string) string { return "redis://seckill:secret@" + addr }

func (s *site) host(args ...string) *exec.Cmd {
	return exec.CommandContext(s.t.Context(), release2, append([]string{"-redis", urlOf(s.servers[0].Addr)}, args...)...)
}

func (s *site) runHost(args ...string) []byte {
	s.t.Helper()
	var complaints strings.Builder
	cmd := s.host(args...)
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("release 2: %v\n%s", err, &complaints)
	}
	return output
}

func (s *site) fill(flags ...string) *site {
	shop.Check(json.Unmarshal(s.runHost(append(flags, "fill")...), &s.want))
	return s
}

// do runs a command on the first server, with every permission.
func (s *site) do(words ...string) {
	s.t.Helper()
	expect.Err(s.t, s.servers[0].Run(words...), nil)
}

// oldKey returns the name of a key in a sale's old partition.
func oldKey(saleID, name string) string {
	return store.KeyBase("seckill", model.ShardOf(saleID)) + name
}

func (s *site) connect(addr string) rueidis.Client {
	option := shop.Must(rueidis.ParseURL(urlOf(addr)))
	option.ForceSingleClient = len(s.servers) == 1
	client := shop.Must(rueidis.NewClient(option))
	s.t.Cleanup(client.Close)
	return client
}

func (s *site) tryStart(ctx context.Context, addr string, tuning run.Tuning, opts ...seckill.Option) (*seckill.Seckiller, error) {
	ctx, cancel := context.WithTimeout(run.WithTuning(ctx, tuning), 2*expect.Patience)
	defer cancel()
	opts = append([]seckill.Option{seckill.WithLogger(slog.New(slog.DiscardHandler)), seckill.WithTimeout(15 * time.Second)}, opts...)
	seller, err := seckill.New(ctx, s.connect(addr), opts...)
	if err == nil {
		s.t.Cleanup(func() {
			ctx, cancel := context.WithTimeout(context.Background(), time.Second)
			defer cancel()
			_ = seller.Close(ctx) // some tests have taken its Redis away
		})
	}
	return seller, err
}

func (s *site) start(opts ...seckill.Option) *seckill.Seckiller {
	s.t.Helper()
	seller, err := s.tryStart(s.t.Context(), s.servers[0].Addr, quickly, opts...)
	expect.Err(s.t, err, nil)
	return seller
}

// wantRefusal checks that New fails, and says why.
func (s *site) wantRefusal(tuning run.Tuning, why string) {
	s.t.Helper()
	_, err := s.tryStart(s.t.Context(), s.servers[0].Addr, tuning)
	if err == nil {
		s.t.Fatalf("New succeeded, want an error about %q", why)
	}
	expect.Contains(s.t, err.Error(), why)
}

func (s *site) proxy(rule proxy.Rule) *proxy.Proxy {
	p := shop.Must(proxy.Start(s.servers[0].Addr))
	s.t.Cleanup(p.Close)
	p.SetRule(rule)
	return p
}

func (s *site) keys() (keys []string) {
	for _, server := range s.servers {
		reply := shop.Must(server.Do("KEYS", "*"))
		keys = append(keys, shop.Must(reply.AsStrSlice())...)
	}
	return keys
}

// endLeases spares a test the wait for those of an instance that it has ended.
func (s *site) endLeases() {
	for shard := range model.Shards {
		s.do("HDEL", store.KeyBase("seckill", shard)+"meta", "mover")
	}
}

func (s *site) wantOnlyFences() {
	s.t.Helper()
	old := slices.DeleteFunc(s.keys(), func(key string) bool { return strings.Contains(key, "}:v3:") })
	expect.Equal(s.t, "old keys among "+strings.Join(old, " "), len(old), model.Shards)
	client := s.connect(s.servers[0].Addr)
	for _, key := range old {
		fields := shop.Must(client.Do(s.t.Context(), client.B().Hscan().Key(key).Cursor(0).Build()).AsScanEntry()).Elements
		expect.Equal(s.t, key, strings.Join(fields, " "), "format 3")
	}
}

func asJSON[T any](value T) string { return string(shop.Must(json.Marshal(value))) }

// wantWhole checks that the shop is as release 2 described it, and goes on from there. After a move that was cut short,
// the queue may have repeats.
func (s *site) wantWhole(seller *seckill.Seckiller, mayRepeat bool) {
	t, ctx := s.t, s.t.Context()
	t.Helper()
	got := shop.Describe(ctx, seller)
	expect.Equal(t, "sales", len(got.Sales), len(s.want.Sales))
	for id, want := range s.want.Sales {
		sale := got.Sales[id]
		expect.Equal(t, "status", asJSON(sale.Status), asJSON(want.Status))
		expect.Equal(t, "orders of "+id, len(sale.Orders), len(want.Orders))
		for i, order := range want.Orders {
			expect.Equal(t, "order", asJSON(sale.Orders[i]), asJSON(order))
		}
		expect.Equal(t, "line of "+id, asJSON(sale.Line), asJSON(want.Line))
		expect.Equal(t, "audit of "+id, asJSON(shop.Must(seller.Audit(ctx, id, nil)).Differences), "null")
	}
	expect.Equal(t, "parked orders", asJSON(got.Parked), asJSON(s.want.Parked))
	expect.Equal(t, "quotas", asJSON(got.Sizes), asJSON(s.want.Sizes))
	if !mayRepeat || got.Queued < s.want.Queued {
		expect.Equal(t, "queued orders", got.Queued, s.want.Queued)
	}
	expect.Err(t, seller.CreateSale(ctx, seckill.Sale{ID: shop.Deleted, Stock: 1}), seckill.ErrSaleExists)
	s.wantOnlyFences()

	var saved records
	expect.Err(t, s.start(seckill.WithOrderSink(seckill.OrderSinkFunc(saved.SaveOrders))).Drain(ctx), seckill.ErrOrdersParked)
	for id, want := range s.want.Sales {
		if id != shop.Parking {
			expect.Equal(t, "saved orders of "+id, asJSON(saved.latest(id)), asJSON(want.Orders))
		}
	}
	// A sink's batch has only the latest of each order, so some events may be left out.
	rest := s.want.Events
	for _, event := range saved.firstSeen(shop.Story) {
		i := slices.IndexFunc(rest, func(o seckill.Order) bool { return asJSON(o) == asJSON(event) })
		if i < 0 {
			t.Fatalf("this came out of its turn: %+v", event)
		}
		rest = rest[i+1:]
	}
}

// records is a sink and a source.
type records struct {
	mu     sync.Mutex
	events []seckill.Order
}

func (r *records) SaveOrders(_ context.Context, orders []seckill.Order) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, orders...)
	return nil
}

func (r *records) firstSeen(saleID string) (events []seckill.Order) {
	r.mu.Lock()
	defer r.mu.Unlock()
	seen := map[seckill.Order]bool{}
	for _, event := range r.events {
		if event.SaleID == saleID && !seen[event] {
			events, seen[event] = append(events, event), true
		}
	}
	return events
}

func (r *records) latest(saleID string) []seckill.Order {
	byID := map[seckill.OrderID]seckill.Order{}
	for _, event := range r.firstSeen(saleID) {
		if known, ok := byID[event.ID]; !ok || event.Supersedes(known) {
			byID[event.ID] = event
		}
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b seckill.Order) int { return cmp.Compare(a.ID, b.ID) })
}

func (r *records) Orders(_ context.Context, saleID string) iter.Seq2[seckill.Order, error] {
	return func(yield func(seckill.Order, error) bool) {
		for _, order := range r.latest(saleID) {
			if !yield(order, nil) {
				return
			}
		}
	}
}

// allSaved returns a source that has every order of the shop.
func (s *site) allSaved() *records {
	var saved records
	for _, sale := range s.want.Sales {
		saved.events = append(saved.events, sale.Orders...)
	}
	return &saved
}
