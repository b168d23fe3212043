package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill/integration/internal/redisd"
)

// A redisSetup is how a case's Redis differs from one alone, without persistence.
type redisSetup struct {
	cluster    bool
	replicas   int
	directives []string
	delay      time.Duration // added to the contenders' round trips
}

// A server is a case's Redis, with a connection of the harness's own.
type server struct {
	clientOption rueidis.ClientOption // the contenders'
	admin        rueidis.Client
	process      *redisd.Server
}

func (b *bench) startRedis(setup redisSetup) error {
	if setup.cluster {
		return b.startCluster()
	}
	group, err := redisd.StartGroup(redisd.Config{Engine: b.engine, Directives: setup.directives}, setup.replicas)
	if err != nil {
		return err
	}
	b.cleanUp(infallible(group.Close))
	b.redis = &server{clientOption: alone(group.Primary.Addr), process: group.Primary}
	b.shards = []*server{b.redis}
	if b.redis.admin, err = b.connect(); err != nil {
		return err
	}
	if setup.delay > 0 {
		proxy, err := startDelayProxy(group.Primary.Addr, setup.delay)
		if err != nil {
			return err
		}
		b.cleanUp(proxy.Close)
		b.redis.clientOption = alone(proxy.Addr().String())
	}
	return nil
}

func alone(addr string) rueidis.ClientOption {
	return rueidis.ClientOption{InitAddress: []string{addr}, ForceSingleClient: true}
}

// connect makes a client with the options that every contender gets.
func (b *bench) connect() (rueidis.Client, error) { return b.dial(b.redis.clientOption) }

func (b *bench) dial(option rueidis.ClientOption) (rueidis.Client, error) {
	option.InitAddress, option.DisableCache = slices.Clone(option.InitAddress), true // rueidis shuffles the addresses
	client, err := rueidis.NewClient(option)
	if err != nil {
		return nil, err
	}
	b.cleanUp(infallible(client.Close))
	return client, nil
}

func (s *server) do(ctx context.Context, command string, args ...string) rueidis.RedisResult {
	return s.admin.Do(ctx, s.admin.B().Arbitrary(command).Args(args...).Build())
}

func (s *server) info(ctx context.Context) (map[string]string, error) {
	text, err := s.do(ctx, "INFO").ToString()
	fields := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		fields[name] = value
	}
	return fields, err
}

// stats are counters from INFO.
type stats struct {
	cpuSeconds  float64
	bytes       float64 // without the connections' buffers, which come and go
	unfreed     float64 // values that wait for the background thread to free them
	commands    float64 // those inside scripts included
	connections float64
}

func (s *server) stats(ctx context.Context) (stats, error) {
	fields, err := s.info(ctx)
	number := func(name string) float64 {
		v, parseErr := strconv.ParseFloat(fields[name], 64)
		if err == nil && parseErr != nil {
			err = fmt.Errorf("INFO's %s: %w", name, parseErr)
		}
		return v
	}
	st := stats{
		cpuSeconds:  number("used_cpu_sys") + number("used_cpu_user"),
		bytes:       number("used_memory") - number("mem_clients_normal"),
		unfreed:     number("lazyfree_pending_objects"),
		commands:    number("total_commands_processed"),
		connections: number("connected_clients"),
	}
	return st, err
}

// settledBytes returns the memory in use once all that was deleted has been freed.
func (s *server) settledBytes(ctx context.Context) (bytes float64, err error) {
	err = poll(ctx, func() (bool, error) {
		st, err := s.stats(ctx)
		bytes = st.bytes
		return st.unfreed == 0, err
	})
	return bytes, err
}

// slowlogFloor is the time below which a command is not logged.
const slowlogFloor = time.Millisecond

// A step is how long some work took, and its slowest Redis command, in seconds.
type step struct{ elapsed, slowest float64 }

// watch times f, and reads the slowest command meanwhile from SLOWLOG.
func (s *server) watch(ctx context.Context, f func() error) (step, error) {
	const entries = "1000000"
	for _, args := range [][]string{
		{"CONFIG", "SET", "slowlog-log-slower-than", strconv.FormatInt(slowlogFloor.Microseconds(), 10)},
		{"CONFIG", "SET", "slowlog-max-len", entries},
		{"SLOWLOG", "RESET"},
	} {
		if err := s.do(ctx, args[0], args[1:]...).Error(); err != nil {
			return step{}, err
		}
	}
	began := time.Now()
	if err := f(); err != nil {
		return step{}, err
	}
	st := step{elapsed: time.Since(began).Seconds()}
	log, err := s.do(ctx, "SLOWLOG", "GET", entries).ToArray()
	if err != nil {
		return step{}, err
	}
	for _, entry := range log {
		fields, err := entry.ToArray()
		if err != nil {
			return step{}, err
		}
		micros, err := fields[2].AsInt64()
		if err != nil {
			return step{}, err
		}
		st.slowest = max(st.slowest, float64(micros)/1e6)
	}
	return st, s.do(ctx, "SLOWLOG", "RESET").Error() // the log itself takes memory
}

// commandTime formats a step's slowest command.
func commandTime(seconds float64) string {
	if seconds == 0 {
		return "under " + duration(slowlogFloor.Seconds())
	}
	return duration(seconds)
}
