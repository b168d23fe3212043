// Package testenv gives the library's behaviour tests a Redis, a clock to set,
// and clients whose commands can be lost, delayed or repeated.
//
// The Redis is miniredis unless [URLVariable] names a server, so one set of
// tests serves both.
package testenv

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
	"github.com/redis/rueidis"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/store"
)

// The environment variables that move the tests to a real server. Both hold a
// URL for [rueidis.ParseURL]. Use a throwaway server: one test flushes its
// script cache.
const (
	// URLVariable is how the library connects.
	URLVariable = "SECKILL_TEST_REDIS"
	// AdminURLVariable is how the tests inspect and damage keys, if the library's user may not.
	AdminURLVariable = "SECKILL_TEST_REDIS_ADMIN"
)

// PartitionsVariable is set to "16" for the tests' instances to use 16 partitions in place of one.
const PartitionsVariable = "SECKILL_TEST_PARTITIONS"

// Partitions returns the number that [PartitionsVariable] asks for.
func Partitions() int {
	if os.Getenv(PartitionsVariable) == "16" {
		return model.Shards
	}
	return 1
}

// Redis is one test's share of a server: the keys under Prefix, and a clock.
type Redis struct {
	Clock
	Prefix string

	t     testing.TB
	url   string
	admin rueidis.Client
	own   *miniredis.Miniredis // nil for a real server
	pings atomic.Int64
}

// Start returns a Redis that is cleaned up with the test.
func Start(t testing.TB) *Redis {
	t.Helper()
	url := os.Getenv(URLVariable)
	if url == "" {
		return StartMiniredis(t)
	}
	r := open(t, url, cmp.Or(os.Getenv(AdminURLVariable), url))
	t.Cleanup(r.Wipe)
	return r
}

// StartMiniredis is [Start] for a test that needs a whole server to itself.
func StartMiniredis(t testing.TB) *Redis {
	t.Helper()
	own := miniredis.RunT(t)
	url := "redis://" + own.Addr()
	r := open(t, url, url)
	r.own = own
	own.Server().SetPreHook(func(_ *server.Peer, command string, _ ...string) bool {
		if command == "PING" {
			r.pings.Add(1)
		}
		return false
	})
	return r
}

// Commands returns how many a Redis from [StartMiniredis] has run, those inside scripts included.
func (r *Redis) Commands() int { return r.own.CommandCount() }

// Pings returns how many of those were PING, which rueidis sends each second on a quiet connection.
func (r *Redis) Pings() int { return int(r.pings.Load()) }

func open(t testing.TB, url, adminURL string) *Redis {
	t.Helper()
	return &Redis{
		Prefix: "seckill:" + rand.Text()[:10],
		t:      t,
		url:    url,
		admin:  dial(t, adminURL, new(network)),
	}
}

// Do runs a command on one key, as in Do("HSET", key, field, value). It fails
// the test on an error. The clock and the clients' faults do not apply to it.
func (r *Redis) Do(command, key string, args ...string) rueidis.RedisResult {
	r.t.Helper()
	return r.check(r.admin.Do(context.Background(), r.admin.B().Arbitrary(command).Keys(key).Args(args...).Build()))
}

// Text returns the reply to [Redis.Do] as a string, which is empty for nil.
func (r *Redis) Text(command, key string, args ...string) string {
	r.t.Helper()
	text, _ := r.Do(command, key, args...).ToString()
	return text
}

// Number returns the reply to [Redis.Do] as an integer.
func (r *Redis) Number(command, key string, args ...string) int64 {
	r.t.Helper()
	n, err := r.Do(command, key, args...).AsInt64()
	if err != nil {
		r.t.Fatalf("%s %q: %v", command, key, err)
	}
	return n
}

// Keys returns all keys under the prefix, sorted.
func (r *Redis) Keys() []string {
	r.t.Helper()
	keys := map[string]bool{}
	for _, node := range r.primaries() {
		scanner := rueidis.NewScanner(func(cursor uint64) (rueidis.ScanEntry, error) {
			scan := node.B().Scan().Cursor(cursor).Match(r.Prefix + ":*").Count(10_000).Build()
			return node.Do(context.Background(), scan).AsScanEntry()
		})
		for key := range scanner.Iter() {
			keys[key] = true
		}
		if err := scanner.Err(); err != nil {
			r.t.Fatalf("SCAN: %v", err)
		}
	}
	return slices.Sorted(maps.Keys(keys))
}

// Partition returns what the keys of a sale's partition start with. Add a name such as "state" or "queue" to get a key.
func (r *Redis) Partition(saleID string) string {
	r.t.Helper()
	first := store.KeyBase(r.Prefix, 0) + "v3:"
	head, _ := r.admin.Do(context.Background(), r.admin.B().Hget().Key(first+"state").Field("h").Build()).ToString()
	if strings.HasPrefix(head, "3:1:") || (head == "" && Partitions() == 1) {
		return first
	}
	return store.KeyBase(r.Prefix, model.ShardOf(saleID)) + "v3:"
}

// SplitKey cuts a key after its hash tag and its format.
func SplitKey(key string) (partition, name string) {
	_, name, _ = strings.Cut(key, "}:v3:")
	return strings.TrimSuffix(key, name), name
}

// Wipe deletes all keys under the prefix, each partition's at one stroke.
func (r *Redis) Wipe() {
	r.t.Helper()
	byPartition := map[string][]string{}
	for _, key := range r.Keys() {
		partition, _ := SplitKey(key)
		byPartition[partition] = append(byPartition[partition], key)
	}
	for _, keys := range byPartition {
		r.check(r.admin.Do(context.Background(), r.admin.B().Del().Key(keys...).Build()))
	}
}

// FlushScripts empties the server's script cache, which all tests share.
func (r *Redis) FlushScripts() {
	r.t.Helper()
	for _, node := range r.primaries() {
		r.check(node.Do(context.Background(), node.B().ScriptFlush().Build()))
	}
}

// Contents returns each key's value as text that is equal for equal values.
func (r *Redis) Contents(keys ...string) map[string]string {
	r.t.Helper()
	var commands rueidis.Commands
	for _, key := range keys {
		commands = append(commands, r.admin.B().Type().Key(key).Build())
	}
	for i, result := range r.admin.DoMulti(context.Background(), commands...) {
		kind, _ := r.check(result).ToString()
		read := readers[kind]
		commands[i] = r.admin.B().Arbitrary(read[0]).Keys(keys[i]).Args(read[1:]...).Build()
	}
	contents := map[string]string{}
	for i, result := range r.admin.DoMulti(context.Background(), commands...) {
		value, _ := r.check(result).ToAny()
		contents[keys[i]] = fmt.Sprintf("%q", value)
	}
	return contents
}

// readers has, for each type, the command that reads a whole key.
var readers = map[string][]string{
	"none":   {"TYPE"},
	"string": {"GET"},
	"hash":   {"HGETALL"},
	"list":   {"LRANGE", "0", "-1"},
	"zset":   {"ZRANGE", "0", "-1"},
	"stream": {"XRANGE", "-", "+"},
}

// primaries leaves out the replicas, which may lag.
func (r *Redis) primaries() []rueidis.Client {
	return slices.DeleteFunc(slices.Collect(maps.Values(r.admin.Nodes())), func(node rueidis.Client) bool {
		// miniredis has no ROLE, and no replicas.
		role, _ := node.Do(context.Background(), node.B().Role().Build()).ToArray()
		if len(role) == 0 {
			return false
		}
		name, _ := role[0].ToString()
		return name != "master"
	})
}

func (r *Redis) check(result rueidis.RedisResult) rueidis.RedisResult {
	r.t.Helper()
	if err := result.Error(); err != nil && !rueidis.IsRedisNil(err) {
		r.t.Fatalf("inspecting Redis: %v", err)
	}
	return result
}
