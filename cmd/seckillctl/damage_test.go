package main

import (
	"strings"
	"testing"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill"
)

// No call of the library does damage, so these tests, and no others, know the names of keys.

// redis runs a command behind the library's back.
func (f fixture) redis(command ...string) rueidis.RedisResult {
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{f.shop.RedisAddr()}, DisableCache: true, ForceSingleClient: true})
	must(f.t, err)
	defer client.Close()
	result := client.Do(f.t.Context(), client.B().Arbitrary(command...).Build())
	must(f.t, result.Error())
	return result
}

// partitionKey returns the name of a key in a sale's partition.
func (f fixture) partitionKey(saleID, name string) string {
	keys, err := f.redis("KEYS", "*:state").AsStrSlice()
	must(f.t, err)
	for _, key := range keys {
		if has, _ := f.redis("HEXISTS", key, "s"+saleID).AsBool(); has {
			return strings.TrimSuffix(key, "state") + name
		}
	}
	f.t.Fatalf("none of %q has the sale %s", keys, saleID)
	return ""
}

func TestQueueKeepsTheFiguresOfThePartitionsThatItCanRead(t *testing.T) {
	t.Parallel()
	f := newFixture(t, seckill.WithPartitions(16))
	f.run(exitOK, "create", "tea", "-stock", "5")
	f.run(exitOK, "create", "rice", "-stock", "5")
	f.shop.Sink.Fail(seckill.Outage(errSink))
	f.buy("tea", "ann")
	f.buy("rice", "ann")
	if whole := f.run(exitOK, "queue", "-json").stdout; !strings.Contains(whole, `"queued":2`) || strings.Contains(whole, "incomplete") {
		t.Errorf("with every partition: %s", whole)
	}

	must(t, f.shop.Close(t.Context())) // or it would make the missing key again
	f.redis("SET", f.partitionKey("rice", "queue"), "not a stream")

	r := f.run(exitFailed, "queue")
	contains(t, r.stdout, "queued 1", "incomplete")
	contains(t, r.stderr, "(partitions "+strings.TrimSuffix(f.partitionKey("rice", ""), ":v3:")+")")
	contains(t, f.run(exitFailed, "queue", "-json").stdout, `"queued":1`, `"incomplete":true`)
}

func TestParkedAndRetryShowWhatTheyDidInThePartitionsThatTheyCanRead(t *testing.T) {
	t.Parallel()
	f := newFixture(t, seckill.WithPartitions(16))
	f.shop.Sink.Fail(seckill.Permanent(errSink))
	for _, saleID := range []string{"tea", "rice"} {
		f.run(exitOK, "create", saleID, "-stock", "5")
		f.buy(saleID, "ann")
	}
	f.drainToParked()
	must(t, f.shop.Close(t.Context()))
	broken := f.partitionKey("rice", "parked")
	f.redis("SET", broken, "not a hash")

	r := f.run(exitFailed, "parked")
	contains(t, r.stdout, "tea ann confirmed")
	contains(t, r.stderr, "seckillctl:", broken)
	if listed := decode[[]seckill.ParkedOrder](t, f.run(exitFailed, "parked", "-json").stdout); len(listed) != 1 {
		t.Errorf("listed %v, want the order of tea", listed)
	}
	contains(t, f.run(exitFailed, "retry", "-all").stdout, "queued again 1")
	if empty := f.run(exitFailed, "parked", "-json").stdout; empty != "" {
		t.Errorf("a failure printed %q, which says that nothing is parked", empty)
	}
}

func TestDamagedEntryIsDiscardedByTheNameInItsReason(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.run(exitOK, "create", "tea", "-stock", "5")
	for _, id := range []string{"4000000000000-1", "4000000000000-11"} {
		f.redis("XADD", f.partitionKey("tea", "queue"), id, "o", "\x1b[2J\xff torn")
	}
	f.drainToParked()
	const field = "entry:4000000000000-1:0"
	contains(t, f.run(exitOK, "parked").stdout, `parked as "`+field+`"`)

	contains(t, f.typing("y\n").run(exitOK, "discard", field).stderr, "bytes 10", `"\x1b[2J\xff torn"`)

	contains(t, f.run(exitOK, "queue").stdout, "parked 1")
	contains(t, f.run(exitOK, "parked").stdout, "entry:4000000000000-11:0")
}

func TestDamagedSaleIsListed(t *testing.T) {
	t.Parallel()
	f, _ := exportedSale(t)
	must(t, f.shop.Close(t.Context()))
	f.redis("HSET", f.partitionKey("tea", "state"), "stea", "torn")
	contains(t, f.run(exitOK, "list").stdout, "tea damaged -")
	contains(t, f.run(exitOK, "list", "-json").stdout, `"error":"sale_damaged"`)
}

func TestLostKeyIsMadeAgainAndSettingsThatSurviveAreKept(t *testing.T) {
	t.Parallel()
	f, export := exportedSale(t)
	f.redis("DEL", f.partitionKey("tea", "sales"))
	must(t, f.shop.Drain(t.Context())) // which waits for recovery
	contains(t, f.run(exitOK, "list").stdout, "tea open 5")

	r := f.typing(export).run(exitOK, "restore", "tea", "-", "-stock", "70", "-per-user", "1", "-pay-within", "1h")
	contains(t, r.stdout, "stock 5", "remaining 3")
	if !strings.HasPrefix(r.stderr, "-stock is not used") || strings.Count(r.stderr, "\n") != 1 {
		t.Errorf("want one warning, of -stock, in %q", r.stderr)
	}
}
