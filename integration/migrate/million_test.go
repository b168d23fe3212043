//go:build full

package migrate

import (
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/redisd"
	"github.com/seckill/seckill/integration/migrate/shop"
	"github.com/seckill/seckill/internal/testing/expect"
)

// TestMillionOrders reports times, and checks only that the orders arrive.
func TestMillionOrders(t *testing.T) {
	const orders = 1_000_000
	s := newSite(t, redisd.Config{})
	s.runHost("-crowd", strconv.Itoa(orders), "plain")
	server := s.servers[0]
	figure := func(section, name string) float64 {
		return shop.Must(strconv.ParseFloat(shop.Must(server.Info(section))[name], 64))
	}
	cpuSeconds := func() (redis, own float64) {
		var usage syscall.Rusage
		shop.Check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return figure("cpu", "used_cpu_user") + figure("cpu", "used_cpu_sys"), time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
	}
	s.do("CONFIG", "SET", "slowlog-log-slower-than", "5000", "slowlog-max-len", "100000")
	s.do("SLOWLOG", "RESET")
	memoryBefore, start := figure("memory", "used_memory"), time.Now()
	redisBefore, ownBefore := cpuSeconds()

	seller, err := seckill.New(t.Context(), s.connect(server.Addr))
	expect.Err(t, err, nil)

	took := time.Since(start)
	redisAfter, ownAfter := cpuSeconds()
	var longest time.Duration
	var over50 int
	slowlog := shop.Must(server.Do("SLOWLOG", "GET", "100000"))
	for _, entry := range shop.Must(slowlog.ToArray()) {
		lasted := time.Duration(shop.Must(shop.Must(entry.ToArray())[2].AsInt64())) * time.Microsecond
		if longest = max(longest, lasted); lasted > 50*time.Millisecond {
			over50++
		}
	}
	t.Logf("New took %v, with %.1f s of Redis's CPU and %.1f s of its own", took.Round(time.Millisecond), redisAfter-redisBefore, ownAfter-ownBefore)
	t.Logf("the longest command took %v (0 is under 5ms), and %d took over 50ms", longest, over50)
	t.Logf("Redis had %.0f MiB before, and %.0f MiB at most", memoryBefore/(1<<20), figure("memory", "used_memory_peak")/(1<<20))
	expect.Equal(t, "units sold", shop.Must(seller.Status(t.Context(), shop.Crowded)).Confirmed, orders)
	expect.Err(t, seller.Close(t.Context()), nil)
	s.wantOnlyFences()
}
