package failover

import (
	"errors"
	"fmt"
	"testing"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/redisd"
)

func TestInstanceFollowsAnAddressToTheNewPrimary(t *testing.T) {
	t.Parallel()
	for _, engine := range redisd.Tested(redisd.Redis62, redisd.Redis8) {
		for _, minReplicas := range []int{0, 1} {
			t.Run(fmt.Sprint(engine, " waiting for ", minReplicas), func(t *testing.T) {
				group := startGroup(t, engine, 1)
				endpoint, option := startEndpoint(t, group.Primary)
				s := open(t, option, discardOrders, seckill.WithMinReplicas(minReplicas))
				must(t, s.CreateSale(t.Context(), tea))

				for range 2 { // there and back
					must(t, group.HandOver())
					endpoint.Retarget(group.Primary.Addr)
					await(t, "a purchase", func() error { return buy(t, s, tea.ID) })

					const calls = 100
					dialled := endpoint.Accepted()
					for range calls {
						must(t, buy(t, s, tea.ID))
					}
					drain(t, s)
					if dials := endpoint.Accepted() - dialled; dials > calls/10 {
						t.Errorf("%d purchases took %d new connections", calls, dials)
					}
				}
			})
		}
	}
}

// An instance that only reads meets no refused write, and yet must not stay with the old primary.
func TestReadsDoNotComeFromADemotedPrimary(t *testing.T) {
	t.Parallel()
	group := startGroup(t, redisd.Redis70, 1)
	endpoint, option := startEndpoint(t, group.Primary)
	reader, payer := open(t, option), open(t, option)
	must(t, reader.CreateSale(t.Context(), tea))
	must(t, group.HandOver())
	endpoint.Retarget(group.Primary.Addr)
	must(t, group.CutReplication())

	order, err := open(t, group.ClientOption()).Buy(t.Context(), tea.ID, "ann")
	must(t, err)

	must(t, errOf(reader.Order(t.Context(), order.ID)))
	must(t, errOf(payer.Confirm(t.Context(), order.ID)))
}

func TestClusterClientThatReadsFromReplicasFindsTheNewPrimary(t *testing.T) {
	t.Parallel()
	for _, engine := range redisd.Tested(redisd.Redis8, redisd.Valkey) {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			// A client that happens to read the map just after the failover escapes the fault. Each try has a
			// new cluster, since a node that has lately won an election can botch its next one.
			for range 10 {
				if sellsWhileReadingFromReplicas(t, engine) {
					return
				}
			}
			t.Error("no script started on the demoted primary")
		})
	}
}

// sellsWhileReadingFromReplicas sells through two failovers, and reports whether the fault happened.
func sellsWhileReadingFromReplicas(t *testing.T, engine redisd.Engine) (happened bool) {
	t.Run("try", func(t *testing.T) {
		cluster := startCluster(t, redisd.Config{Engine: engine}, 1)
		option := cluster.ClientOption()
		option.SendToReplicas = func(command rueidis.Completed) bool { return command.IsReadOnly() }
		instances := []*seckill.Seckiller{open(t, option, discardOrders), open(t, option, seckill.WithMinReplicas(1))}
		saleIDs := createEverywhere(t, instances[0])

		happened = failOverAndBack(t, cluster, func() {
			for _, s := range instances {
				for _, id := range saleIDs {
					must(t, buy(t, s, id))
				}
			}
		})
		drain(t, instances[0])
	})
	return happened || t.Failed()
}

// failOverAndBack demotes a primary whose connections were made when it was a replica, so that it will
// not redirect a script. It reports whether one then started there.
func failOverAndBack(t *testing.T, cluster *redisd.Cluster, traffic func()) bool {
	t.Helper()
	shard := cluster.Shards[0]
	must(t, cluster.HandOver(shard))
	await(t, "the clients to learn of the first failover", func() error {
		before := statistic(t, shard.Replicas[0], "errorstat_MOVED")
		traffic()
		if statistic(t, shard.Replicas[0], "errorstat_MOVED") > before {
			return errors.New("they still ask the old primary")
		}
		return nil
	})

	demoted := shard.Primary
	must(t, demoted.Run("CONFIG", "RESETSTAT"))
	must(t, cluster.HandOver(shard))
	traffic()
	return statistic(t, demoted, "errorstat_READONLY")+statistic(t, demoted, "errorstat_ERR") > 0
}

func TestReadinessFailsWhileAnInstanceCannotSell(t *testing.T) {
	t.Parallel()
	set := func(name, value string) func(*redisd.Group) error {
		return func(g *redisd.Group) error { return g.Primary.Run("CONFIG", "SET", name, value) }
	}
	for name, fault := range map[string]struct{ begin, end func(*redisd.Group) error }{
		"demoted":     {(*redisd.Group).HandOver, (*redisd.Group).HandOver},
		"no replica":  {(*redisd.Group).CutReplication, (*redisd.Group).MendReplication},
		"full":        {set("maxmemory", "1"), set("maxmemory", "0")},
		"cannot save": {func(g *redisd.Group) error { return breakSnapshots(t, g.Primary) }, set("save", "")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			group := startGroup(t, redisd.Redis70, 1)
			must(t, open(t, group.ClientOption()).CreateSale(t.Context(), tea))
			s := open(t, group.ClientOption(), seckill.WithMinReplicas(1), seckill.WithTimeout(shortTimeout))
			await(t, "readiness", func() error { return ready(t, s) })

			must(t, fault.begin(group))
			if err := ready(t, s); err == nil {
				t.Errorf("the instance is ready, and a purchase gives %v", buy(t, s, tea.ID))
			}
			must(t, fault.end(group))
			await(t, "readiness", func() error { return ready(t, s) })
		})
	}
}
