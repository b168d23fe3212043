package faults

import (
	"slices"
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
	if extent.Full {
		return slices.Concat(c.always, c.fullOnly)
	}
	return c.always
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
		setup:    setup{topology: standalone, redis: redis62, database: database.MariaDB, refusalTTL: 20 * time.Millisecond},
		always:   append(forKeys(keyEvicted, saleKeys...), keyOverwritten("stock"), keyOverwritten("queue"), redisFull),
		fullOnly: append(forKeys(keyOverwritten, "order", "sales", "blocks", "holds", "meta", "parked"), repliesLost, redisWiped),
	},
	{
		name:   "snapshots",
		setup:  setup{topology: standalone, database: database.Postgres},
		always: []fault{snapshotRestored, allRestartedOnSnapshot, redisWiped, sourceDown, rebuilderKilled, secondLoss},
	},
	{
		name:  "processes",
		setup: setup{topology: standalone, database: database.MariaDB},
		always: []fault{
			sellerKilled, allKilled, sellerFrozen, databaseRestarted,
			workerKilled(beforeCommit), workerKilled(afterCommit), workerFrozen(beforeBegin), workerFrozen(beforeCommit),
		},
	},
	{
		name:     "sentinel",
		setup:    setup{topology: sentinel, redis: redis8, database: database.Postgres},
		always:   []fault{failoverForced(splitsWrites), sentinelFailover(splitsWrites), sentinelFailoverAfterPause},
		fullOnly: []fault{primaryKilled(needsRebuild)},
	},
	{
		name:     "sentinel+replicas",
		setup:    setup{topology: sentinel, redis: valkey, database: database.Postgres, minReplicas: 1},
		always:   []fault{primaryKilled(undoesReads), failoverForced(undoesReads)},
		fullOnly: []fault{primaryFrozen(undoesReads), repliesLost, connectionsSilent},
	},
	{
		name:     "cluster+replicas",
		setup:    setup{topology: cluster, redis: redis8, database: database.Postgres, minReplicas: 1},
		always:   []fault{primaryFrozen(undoesReads)},
		fullOnly: []fault{primaryKilled(undoesReads), failoverForced(undoesReads), slotMigrated, sendsDelayed},
	},
	{
		name:     "cluster",
		setup:    setup{topology: cluster, redis: valkey, database: database.MariaDB},
		always:   []fault{primaryKilled(needsRebuild), primaryFrozen(splitsWrites), slotMigrated},
		fullOnly: []fault{shardHandedOver, scriptsFlushed},
	},
	{
		name: "shards",
		setup: setup{
			topology: cluster, redis: redisd.Config{Engine: valkey.Engine, Directives: independentShards},
			database: database.Postgres, replicaReads: true,
		},
		always:   []fault{shardHandedOver, shardDown},
		fullOnly: []fault{redisPaused},
	},
	{
		name:     "network",
		setup:    setup{topology: standalone, redis: redisd.Config{Engine: redis8.Engine, Directives: appendOnly}, database: database.Postgres},
		always:   []fault{repliesLost, sendsDelayed, connectionsSilent, redisRestarted, scriptsFlushed},
		fullOnly: []fault{redisFull, databaseRestarted, databaseFailedOver},
	},
	{
		name:     "two replicas, one awaited",
		setup:    setup{topology: twoReplicas, redis: redis8, database: database.Postgres, minReplicas: 1},
		always:   []fault{primaryCrashed},
		fullOnly: []fault{sentinelFailoverAfterPause, sentinelFailover(splitsWrites)},
	},
	{
		name:     "two replicas, both awaited",
		setup:    setup{topology: twoReplicas, database: database.MariaDB, minReplicas: 2},
		fullOnly: []fault{sentinelFailover(undoesReads)},
	},
	{
		name:   "endpoint",
		setup:  setup{topology: endpoint, database: database.MariaDB},
		always: []fault{addressMoved, redisPaused, databaseFailedOver},
	},
	{
		name:     "redirects",
		setup:    setup{topology: replicated, redis: valkey, database: database.MariaDB, redirects: true},
		fullOnly: []fault{redirected},
	},
}
