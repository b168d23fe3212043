package migrate

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/proxy"
	"github.com/seckill/seckill/integration/migrate/shop"
	"github.com/seckill/seckill/internal/testing/expect"
)

// makesProgress recognises a command after which a later start has less to do.
func makesProgress(c proxy.Command) bool {
	return c.Mentions(`"step"`) || slices.Contains(c, "drop_sales") || slices.Contains(c, "drop") || slices.Contains(c, "arrived")
}

func TestKilledAgainAndAgain(t *testing.T) {
	t.Parallel()
	for _, partitions := range []int{1, 16} {
		t.Run(fmt.Sprint("into ", partitions), func(t *testing.T) {
			s := filledSite(t)
			random := rand.New(rand.NewPCG(1, uint64(partitions)))
			var dying sync.WaitGroup
			defer dying.Wait()
			// startAndKill lets so many commands of a kind pass, and then so many of any kind.
			startAndKill := func(kind func(proxy.Command) bool, ofKind, others int) (survived bool) {
				ctx, kill := context.WithCancel(t.Context())
				defer kill()
				p := s.proxy(func(c proxy.Command) proxy.Fate {
					if ofKind > 0 && kind(c) {
						ofKind--
					} else if ofKind == 0 {
						others--
					}
					if others < 0 {
						kill()
						return proxy.Delay // for ever
					}
					return proxy.Pass
				})
				started := make(chan error, 1)
				dying.Go(func() {
					_, err := s.tryStart(ctx, p.Addr(), quickly, seckill.WithPartitions(partitions))
					started <- err
				})
				select {
				case <-ctx.Done():
				case err := <-started:
					if ctx.Err() == nil {
						expect.Err(t, err, nil)
					}
				}
				survived = ctx.Err() == nil
				p.Close()
				s.endLeases()
				return survived
			}

			startAndKill(func(c proxy.Command) bool { return slices.Contains(c, "fence") }, 20, 0)
			kills := 1
			for ; !startAndKill(makesProgress, 1+random.IntN(12), random.IntN(8)); kills++ {
				if kills == 200 {
					t.Fatal("the starts do not go on from where the last was killed")
				}
			}
			t.Logf("killed %d times", kills)
			expect.Equal(t, "it was killed often", kills > 10, true)
			s.wantWhole(s.start(), true)
		})
	}
}

// Each of these writes would do harm after the move has ended.
func TestStalledInstanceDoesNoHarm(t *testing.T) {
	t.Parallel()
	for name, word := range map[string]string{"a stop": "stop", "the queue": "requeue", "a place": "next"} {
		t.Run(name, func(t *testing.T) {
			s, ctx := filledSite(t, "-crowd", "1", "-waiting", "1"), t.Context()
			stalled, hasStalled := make(chan struct{}), false
			p := s.proxy(func(c proxy.Command) proxy.Fate {
				if !hasStalled && slices.Contains(c, word) && c.Mentions(oldKey(shop.Gig, "v3:state")) && c.Mentions(shop.Gig) {
					hasStalled = true
					close(stalled)
				}
				if hasStalled {
					return proxy.Delay
				}
				return proxy.Pass
			})
			slowCtx, endSlow := context.WithCancel(ctx)
			var slow sync.WaitGroup
			defer slow.Wait()
			defer endSlow()
			slow.Go(func() { _, _ = s.tryStart(slowCtx, p.Addr(), quickly, seckill.WithPartitions(16)) })
			expect.Receive(t, stalled)

			var saved records
			seller := s.start(seckill.WithOrderSink(seckill.OrderSinkFunc(saved.SaveOrders)))
			expect.Err(t, seller.Leave(ctx, shop.Gig, "next"), nil)
			expect.Err(t, seller.Drain(ctx), seckill.ErrOrdersParked)
			expect.Err(t, seller.Close(ctx), nil)
			seller = s.start()
			p.Release()

			_, err := seller.Place(ctx, shop.Gig, "next")
			expect.Err(t, err, seckill.ErrNotInLine)
			expect.Equal(t, "queued orders", shop.Must(seller.QueueStats(ctx)).Queued, 0)
		})
	}
}

// A restart gives each hash another order, so the cursor of the scan that it cuts short is of no use.
func TestRedisRestartsMidway(t *testing.T) {
	s := filledSite(t, "-crowd", "1", "-waiting", "1")
	s.want = shop.Filled{Events: s.want.Events}
	shop.Check(json.Unmarshal(s.runHost("-crowd", "1000", "one-by-one"), &s.want.Contents))
	ctx, outOfTime := context.WithCancel(t.Context())
	defer outOfTime()
	p := s.proxy(func(c proxy.Command) proxy.Fate {
		if c.Mentions(`"step":1,"cursor"`) {
			outOfTime()
		}
		return proxy.Pass
	})
	_, err := s.tryStart(ctx, p.Addr(), quickly)
	expect.Err(t, err, context.Canceled)
	s.do("SAVE")
	expect.Err(t, s.servers[0].Restart(), nil)
	s.wantWhole(s.start(), true)
}

func (s *site) leaveFree(bytes int64) {
	used := shop.Must(strconv.ParseInt(shop.Must(s.servers[0].Info("memory"))["used_memory"], 10, 64))
	s.do("CONFIG", "SET", "maxmemory", fmt.Sprint(used+bytes))
}

func TestNearlyFullRedis(t *testing.T) {
	s := filledSite(t, "-crowd", "12000", "-waiting", "3000")
	s.leaveFree(3 << 20)
	_, err := s.tryStart(t.Context(), s.servers[0].Addr, quickly)
	needs := regexp.MustCompile(`needs about (\d+) MiB`).FindStringSubmatch(fmt.Sprint(err))
	if needs == nil {
		t.Fatalf("got error %v, want one about the memory", err)
	}
	expect.Equal(t, "it has written", strings.Contains(strings.Join(s.keys(), ""), "v3:"), false)

	s.leaveFree(shop.Must(strconv.ParseInt(needs[1], 10, 64))<<20 + 256<<10) // and the new client's buffers
	s.wantWhole(s.start(), true)
}

func TestRedisFillsUpMidway(t *testing.T) {
	s := filledSite(t)
	var once sync.Once
	p := s.proxy(func(c proxy.Command) proxy.Fate {
		if c.Mentions(`"step":1`) {
			once.Do(func() { shop.Check(s.servers[0].Run("CONFIG", "SET", "maxmemory", "1")) })
		}
		return proxy.Pass
	})
	_, err := s.tryStart(t.Context(), p.Addr(), quickly)
	expect.Contains(t, fmt.Sprint(err), "OOM")
	s.do("CONFIG", "SET", "maxmemory", "0")
	s.wantWhole(s.start(), true)
}
