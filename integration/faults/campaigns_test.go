package faults

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/seckill/seckill/integration/internal/database"
	"github.com/seckill/seckill/integration/internal/extent"
	"github.com/seckill/seckill/integration/internal/redisd"
)

// campaign is a deployment and the faults that it suffers.
type campaign struct {
	name     string
	setup    setup
	always   []fault // between them, the campaigns have each kind here once
	fullOnly []fault // kinds that another campaign has, or that need a server other than Redis 7.0
}

func (c campaign) faults() []fault {
	faults := slices.Clone(c.always)
	if extent.Full {
		faults = append(faults, c.fullOnly...)
	}
	return slices.DeleteFunc(faults, func(f fault) bool { return !strings.Contains(f.name, *only) })
}

// selectedCampaigns returns those that have anything to do. A full run has each on both numbers of partitions.
func selectedCampaigns() (selected []campaign) {
	for _, c := range campaigns {
		for _, partitions := range []int{1, 16} {
			if len(c.faults()) > 0 && (extent.Full || partitions == c.setup.partitions) {
				c := c
				c.name, c.setup.partitions = fmt.Sprint(c.name, "-", partitions), partitions
				selected = append(selected, c)
			}
		}
	}
	return selected
}

var (
	redis62 = redisd.Config{Engine: redisd.Prefer(redisd.Redis62)}
	redis8  = redisd.Config{Engine: redisd.Prefer(redisd.Redis8)}
	valkey  = redisd.Config{Engine: redisd.Prefer(redisd.Valkey)}

	appendOnly        = []string{"appendonly yes", "appendfsync always"}
	independentShards = append([]string{"cluster-require-full-coverage no", "cluster-replica-no-failover yes"}, appendOnly...)
)

// The slowest come first, so that none is left to run alone at the end.
var campaigns = []campaign{
	{
		name:     "keys",
		setup:    setup{topology: standalone, redis: redis62, database: database.MariaDB, partitions: 1, hold: time.Second, refusalTTL: 20 * time.Millisecond},
		always:   append(forKeys(keyEvicted, partitionKeys...), keyOverwritten("state"), keyOverwritten("queue"), redisFull),
		fullOnly: append(forKeys(keyOverwritten, "due", "lines", "sales", "parked"), repliesLost, redisWiped),
	},
	{
		name:   "snapshots",
		setup:  setup{topology: standalone, database: database.Postgres, partitions: 1, visitors: true},
		always: []fault{snapshotRestored, allRestartedOnSnapshot, allLost, redisWiped, sourceDown, rebuilderKilled, secondLoss},
	},
	{
		name:   "routine, no source",
		setup:  setup{topology: standalone, database: database.MariaDB, partitions: 16, noSource: true},
		always: []fault{rollingDeploy, autoscaling, seckillctlUsed, replicaAdded, redisRebooted, allRebooted},
	},
	{
		name:     "losses, no source",
		setup:    setup{topology: sentinel, database: database.Postgres, partitions: 1, noSource: true, visitors: true},
		always:   []fault{primaryKilled(needsRebuild), sellerKilled},
		fullOnly: []fault{keyEvicted("state"), keyEvicted("queue"), keyEvicted("lines"), workerKilled(afterCommit), repliesLost},
	},
	{
		name:  "processes",
		setup: setup{topology: standalone, database: database.MariaDB, partitions: 16, hold: time.Second, visitors: true},
		always: []fault{
			sellerKilled, allKilled, sellerFrozen, databaseRestarted,
			workerKilled(beforeCommit), workerKilled(afterCommit), workerFrozen(beforeBegin), workerFrozen(beforeCommit),
		},
	},
	{
		name:     "sentinel",
		setup:    setup{topology: sentinel, redis: redis8, database: database.Postgres, partitions: 1},
		always:   []fault{failoverForced(splitsWrites), sentinelFailover(splitsWrites), sentinelFailoverAfterPause},
		fullOnly: []fault{primaryKilled(needsRebuild)},
	},
	{
		name:     "sentinel+replicas",
		setup:    setup{topology: sentinel, redis: valkey, database: database.Postgres, partitions: 16, minReplicas: 1},
		always:   []fault{primaryKilled(undoesReads), failoverForced(undoesReads)},
		fullOnly: []fault{primaryFrozen(undoesReads), repliesLost, connectionsSilent},
	},
	{
		name:     "cluster+replicas",
		setup:    setup{topology: cluster, redis: redis8, database: database.Postgres, partitions: 16, minReplicas: 1},
		always:   []fault{primaryFrozen(undoesReads)},
		fullOnly: []fault{primaryKilled(undoesReads), failoverForced(undoesReads), slotMigrated, sendsDelayed},
	},
	{
		name:     "cluster",
		setup:    setup{topology: cluster, redis: valkey, database: database.MariaDB, partitions: 16, visitors: true},
		always:   []fault{primaryKilled(needsRebuild), primaryFrozen(splitsWrites), slotMigrated},
		fullOnly: []fault{shardHandedOver, scriptsFlushed},
	},
	{
		name: "shards",
		setup: setup{
			topology: cluster, redis: redisd.Config{Engine: valkey.Engine, Directives: independentShards},
			database: database.Postgres, partitions: 16, replicaReads: true, visitors: true,
		},
		always:   []fault{shardHandedOver, shardDown},
		fullOnly: []fault{redisPaused},
	},
	{
		name:     "network",
		setup:    setup{topology: standalone, redis: redisd.Config{Engine: redis8.Engine, Directives: appendOnly}, database: database.Postgres, partitions: 1},
		always:   []fault{repliesLost, sendsDelayed, connectionsSilent, redisRestarted, scriptsFlushed},
		fullOnly: []fault{redisFull, databaseRestarted, databaseFailedOver},
	},
	{
		name:     "two replicas, one awaited",
		setup:    setup{topology: twoReplicas, redis: redis8, database: database.Postgres, partitions: 1, minReplicas: 1},
		always:   []fault{primaryCrashed},
		fullOnly: []fault{sentinelFailoverAfterPause, sentinelFailover(splitsWrites)},
	},
	{
		name:     "two replicas, both awaited",
		setup:    setup{topology: twoReplicas, database: database.MariaDB, partitions: 1, minReplicas: 2},
		fullOnly: []fault{sentinelFailover(undoesReads)},
	},
	{
		name:   "endpoint",
		setup:  setup{topology: endpoint, database: database.MariaDB, partitions: 1, noSource: true},
		always: []fault{addressMoved, redisPaused, databaseFailedOver},
	},
	{
		name:     "routine",
		setup:    setup{topology: standalone, redis: redis8, database: database.Postgres, partitions: 1},
		always:   []fault{allRebooted},
		fullOnly: []fault{rollingDeploy, autoscaling, seckillctlUsed, replicaAdded, redisRebooted},
	},
	{
		name:     "snapshots, no source",
		setup:    setup{topology: standalone, redis: valkey, database: database.MariaDB, partitions: 1, noSource: true, visitors: true},
		fullOnly: []fault{snapshotRestored, allRestartedOnSnapshot, redisWiped},
	},
	{
		name:     "replicas, no source",
		setup:    setup{topology: sentinel, database: database.MariaDB, partitions: 1, minReplicas: 1, noSource: true},
		fullOnly: []fault{primaryKilled(undoesReads), primaryCrashed, sentinelFailoverAfterPause},
	},
	{
		name:     "redirects",
		setup:    setup{topology: replicated, redis: valkey, database: database.MariaDB, partitions: 1, redirects: true},
		fullOnly: []fault{redirected},
	},
}
