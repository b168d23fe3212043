package faults

import (
	"strconv"
	"time"

	"github.com/seckill/seckill/integration/internal/redisd"
)

// These failovers are planned. The replicas are in sync, the old primary lives on, and it closes no
// connection, so that an instance has to find out by itself.

var addressMoved = fault{"planned failover behind one address", changesServer, func(r *round) {
	must(r.t, r.groups[0].HandOver())
	r.endpoint.Retarget(r.primary().Addr)
}}

var redirected = fault{"planned failover with Valkey's redirects", changesServer, func(r *round) {
	must(r.t, r.groups[0].HandOver())
}}

// shardHandedOver goes there and back, since only connections that were made to a replica are stuck.
var shardHandedOver = fault{"planned cluster failover, client reads from replicas", changesServer, func(r *round) {
	group, _ := r.locate(r.victim().ID)
	must(r.t, r.cluster.HandOver(group))
	r.awaitSelling()
	time.Sleep(time.Second) // within which rueidis reads the cluster's new map
	must(r.t, r.cluster.HandOver(group))
}}

// sentinelFailover lets the old primary go on with the replica that is not promoted.
func sentinelFailover(harm harm) fault {
	return fault{"`SENTINEL FAILOVER`", harm, func(r *round) {
		must(r.t, r.sentinel.AwaitReplicas())
		r.failOverBySentinel()
	}}
}

// sentinelFailoverAfterPause follows the steps in docs/operations.md.
var sentinelFailoverAfterPause = fault{"`SENTINEL FAILOVER` after `CLIENT PAUSE`", changesServer, func(r *round) {
	must(r.t, r.sentinel.AwaitReplicas())
	old := r.primary()
	must(r.t, old.Run("CLIENT", "PAUSE", strconv.FormatInt(patience.Milliseconds(), 10), "WRITE"))
	must(r.t, r.sentinel.AwaitSync())
	r.failOverBySentinel()
}}

func (r *round) failOverBySentinel() {
	r.t.Helper()
	old := r.primary()
	await(r.t, "the failover to start", func() error {
		return r.sentinel.Sentinels[0].Run("SENTINEL", "FAILOVER", redisd.MasterSet)
	})
	must(r.t, r.sentinel.AwaitPromotion())
	must(r.t, r.sentinel.AwaitAgreement())
	r.demote(old)
	must(r.t, old.Run("CLIENT", "UNPAUSE")) // a paused replica would not catch up
	must(r.t, r.sentinel.AwaitSync())
}
