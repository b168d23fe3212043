package main

import (
	"time"

	"github.com/seckill/seckill/integration/internal/database"
)

func allCases() []benchCase {
	delayed := redisSetup{delay: time.Millisecond}
	synced := redisSetup{directives: []string{"appendonly yes", "appendfsync always", "auto-aof-rewrite-percentage 0"}}
	return []benchCase{
		{name: "win-512", title: "Winning, 512 callers", measure: win(crowdSize, targets{tutorial: 4, oneScript: 2.8, aim: 4, earlier: 1.1})},
		{name: "win-key", title: "Winning, with an idempotency key", measure: win(crowdSize, targets{tutorial: 3.5, aim: 3.5}, workload.withKeys)},
		{name: "win-sales-1k", title: "Winning, over 1,000 sales in turn", measure: winOverSales(1000, targets{tutorial: 1.4, aim: 2, earlier: 1.6})},
		{name: "win-sales-10k", title: "Winning, over 10,000 sales in turn", measure: winOverSales(10_000, targets{tutorial: 1.4, aim: 2})},
		{name: "win-1-request", title: "Winning, a lone caller in a web request", measure: win(1, targets{tutorial: 0.9, oneScript: 0.5, aim: 0.7, earlier: 1.3}, inRequest)},
		{name: "fleet", title: "Winning, 32 instances with 16 callers each", measure: winInFleet(callersPerInstance, 1, targets{tutorial: 3.5, oneScript: 2, aim: 3, earlier: 1.25})},
		{name: "fleet-sales", title: "The same, over 100 sales in turn", measure: winInFleet(callersPerInstance, 100, targets{tutorial: 2, oneScript: 1.2, aim: 2, earlier: 4})},
		{name: "fleet-2", title: "Winning, 32 instances with 2 callers each", measure: winInFleet(2, 1, targets{tutorial: 0.85, aim: 0.8, earlier: 1.6})},
		{name: "confirm", title: "Confirm, in random order", measure: confirm.measure(targets{tutorial: 1.3, aim: 2, earlier: 2.2})},
		{name: "cancel", title: "Cancel, in random order", measure: cancel.measure(targets{tutorial: 1.3, aim: 2})},
		{name: "refund", title: "Refund, in random order", measure: refund.measure(targets{tutorial: 1.3, aim: 2})},
		{name: "extend", title: "Extend, in random order", measure: extend.measure(targets{tutorial: 1.3, aim: 2})},
		{name: "sold-out", title: "Sold out", measure: soldOut},

		{name: "quotas", title: "Winning within quotas", measure: winWithinQuotas},
		{name: "join", title: "Joining a line", measure: joinLine},
		{name: "beside-waitlist", title: "Winning one size, beside a waitlist for another", measure: winBesideWaitlist},

		{name: "arrivals-10k", title: "Latency at 10,000 purchases a second", measure: arrivals(10_000)},
		{name: "arrivals-50k", title: "Latency at 50,000 purchases a second", measure: arrivals(50_000)},
		{name: "fleet-arrivals-10k", title: "Latency of 32 instances at 10,000 purchases a second", measure: fleetArrivals(10_000)},
		{name: "fleet-arrivals-50k", title: "Latency of 32 instances at 50,000 purchases a second", measure: fleetArrivals(50_000)},

		{name: "win-sink", title: "Winning, while sqlsink saves", measure: winWithSink},
		{name: "delay-1", title: "1 ms of added delay, a lone caller", redis: delayed, measure: win(1, targets{})},
		{name: "replica", title: "Waiting for a replica", redis: redisSetup{replicas: 1}, measure: win(crowdSize, targets{}, withReplica)},
		{name: "fsync", title: "With appendfsync always", redis: synced, measure: win(crowdSize, targets{})},
		{name: "cluster", title: "Winning, on a Cluster of three shards", redis: redisSetup{cluster: true}, measure: winOnCluster},
		{name: "drain-mariadb", title: "Saving to MariaDB", measure: drainTo(database.MariaDB, 1, 40)},
		{name: "drain-sales", title: "Saving 1,000 sales to MariaDB", measure: drainTo(database.MariaDB, 1000, 40)},
		{name: "drain-postgres", title: "Saving to PostgreSQL", measure: drainTo(database.Postgres, 1, 0)},

		{name: "recovery-cost", title: "Winning, with recovery and without", measure: costOfRecovery},
		{name: "failover-million", title: "A covered loss, in a sale of a million orders", measure: coveredLoss(1_000_000, 1)},
		{name: "failover-sales", title: "A covered loss, in 1,000 small sales", measure: coveredLoss(50_000, 1000)},
		{name: "wipe", title: "3,000 sales and 100,000 orders come back from MariaDB", measure: wipe},
		{name: "heap-orders", title: "An instance's memory after ten million orders", measure: heapGrowth(10_000_000, 1)},
		{name: "heap-sales", title: "An instance's memory with 100,000 sales", measure: heapGrowth(100_000, 100_000)},

		{name: "expire", title: "100,000 holds due together", measure: expireTogether},
		{name: "million", title: "Listing and deleting a million orders", measure: millionOrders},
		{name: "million-waiting", title: "A million in line", measure: millionWaiting},
		{name: "redis-memory", title: "Redis memory per saved order", measure: redisMemory},
		{name: "idle", title: "An idle instance", measure: idleInstance},
	}
}
