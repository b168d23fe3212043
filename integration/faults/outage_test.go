package faults

import (
	"strconv"
	"time"
)

// redisPaused is long enough for every instance to try other connections.
var redisPaused = fault{"Redis paused", harmless, func(r *round) {
	const pause = callTimeout * 5 / 8
	const allowed = 4 * (sellerCount + workerCount) // for each node
	r.visiting.Lock()                               // a visitor's connections would be counted too
	defer r.visiting.Unlock()
	before := make([]int, len(r.proxies))
	for i, p := range r.proxies {
		before[i] = p.Accepted()
	}
	r.onPrimaries("CLIENT", "PAUSE", strconv.FormatInt(pause.Milliseconds(), 10))
	time.Sleep(pause)
	r.awaitSelling()
	for i, p := range r.proxies {
		if made := p.Accepted() - before[i]; made > allowed {
			r.t.Errorf("the pause cost %d connections to one node", made)
		}
	}
}}

// shardDown needs a cluster that keeps its data on disk, and promotes no replica by itself.
var shardDown = fault{"one shard down", changesServer, func(r *round) {
	down, _ := r.locate(r.victim().ID)
	var healthy []*sale
	for _, s := range r.sales {
		if group, _ := r.locate(s.ID); group != down {
			healthy = append(healthy, s)
		}
	}
	r.atNextWrite(down.Primary.Kill)
	r.awaitFailures()
	for i := range r.sellers {
		if len(healthy) > 0 { // with one partition there is nothing to start for
			r.sellers[i].Load().Kill()
			r.startSeller(i)
		}
	}
	r.awaitCalls(25, "purchases on the other shards", func(c call) bool { return c.Op == opBuy && c.Code == codeOK }, healthy...)
	must(r.t, down.Primary.Restart())
	must(r.t, r.cluster.AwaitAgreement())
}}
