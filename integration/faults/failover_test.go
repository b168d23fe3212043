package faults

import (
	"strconv"

	"github.com/seckill/seckill/integration/internal/redisd"
)

// primaryKilled lets the victim's replica go stale, and then kills its primary.
func primaryKilled(harm harm) fault {
	return fault{"primary killed, stale replica promoted", harm, func(r *round) {
		group := r.staleGroup()
		old := group.Primary
		old.Kill()
		must(r.t, group.AwaitPromotion())
		r.rejoin(group, old, old.Restart)
	}}
}

// primaryFrozen is like primaryKilled, but no connection breaks, and the old
// primary wakes up to run the writes that were waiting for it.
func primaryFrozen(harm harm) fault {
	return fault{"primary frozen, stale replica promoted", harm, func(r *round) {
		group := r.staleGroup()
		old := group.Primary
		must(r.t, old.Stop())
		must(r.t, group.AwaitPromotion())
		r.rejoin(group, old, old.Continue)
	}}
}

// failoverForced promotes the victim's stale replica while its primary lives
// on, and goes on taking writes from clients that have not yet heard.
func failoverForced(harm harm) fault {
	return fault{"failover forced, old primary alive", harm, func(r *round) {
		if r.sentinel != nil {
			must(r.t, r.sentinel.AwaitReplicas())
		}
		group := r.staleGroup()
		old := group.Primary
		await(r.t, "the failover to start", func() error {
			if r.sentinel != nil {
				return r.sentinel.Sentinels[0].Run("SENTINEL", "FAILOVER", redisd.MasterSet)
			}
			return group.Replicas[0].Run("CLUSTER", "FAILOVER", "FORCE")
		})
		must(r.t, group.AwaitPromotion())
		r.rejoin(group, old, func() error { return nil })
	}}
}

// primaryCrashed kills a primary whose replicas are as far as they have got.
var primaryCrashed = fault{"primary killed", undoesReads, func(r *round) {
	old := r.primary()
	r.atNextWrite(old.Kill)
	must(r.t, r.sentinel.AwaitPromotion())
	r.rejoin(r.sentinel.Group, old, old.Restart)
}}

// staleGroup cuts the victim's replica off, and lets it miss some writes.
func (r *round) staleGroup() *redisd.Group {
	r.t.Helper()
	group, _ := r.locate(r.victim().ID)
	must(r.t, group.CutReplication())
	if r.setup.minReplicas == 0 {
		r.awaitSelling()
	} else {
		r.awaitFailures()
	}
	return group
}

// rejoin revives the old primary as a replica, and waits for the new one to sell.
func (r *round) rejoin(group *redisd.Group, old *redisd.Server, revive func() error) {
	r.t.Helper()
	if r.sentinel != nil {
		must(r.t, r.sentinel.AwaitAgreement())
		must(r.t, revive())
		r.demote(old)
	} else {
		must(r.t, revive())
	}
	must(r.t, group.MendReplication())
	if r.cluster != nil {
		must(r.t, r.cluster.AwaitAgreement())
	}
	r.awaitCalls(50, "answers from the new primary", func(c call) bool { return c.Op == opBuy && c.decided() }, r.sales...)
}

// demote does what the sentinels would, but only after about ten seconds.
func (r *round) demote(old *redisd.Server) {
	r.t.Helper()
	must(r.t, old.Run("REPLICAOF", "127.0.0.1", strconv.Itoa(r.primary().Port)))
}
