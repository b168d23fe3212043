package faults

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/proxy"
	"github.com/seckill/seckill/integration/internal/redisd"
)

// harm is the worst that a fault is allowed to do.
type harm int

const (
	harmless      harm = iota
	changesServer      // the keys are in another process of Redis, which has all that the last one had
	undoesReads        // a read may have shown a write that was never acknowledged, and is then lost
	needsRebuild       // the sale stops until it has been rebuilt, but nothing is lost
	losesWrites        // acknowledged writes may be lost too
	splitsWrites       // two primaries take writes: recovery loses no order, but may find a surplus
)

// fault breaks something under traffic, and returns once it is mended.
type fault struct {
	name   string // a kind, and perhaps a colon and a variant
	harm   harm
	inject func(*round)
}

var (
	sellerKilled = fault{"seller killed", harmless, func(r *round) {
		seller := r.random.IntN(sellerCount)
		r.atNextWrite(r.sellers[seller].Load().Kill)
		r.startSeller(seller)
	}}

	allKilled = fault{"all instances killed", harmless, func(r *round) {
		r.atNextWrite(func() {
			for i := range r.sellers {
				r.sellers[i].Load().Kill()
			}
			for _, worker := range r.workers {
				worker.Kill()
			}
		})
		r.startInstances()
	}}

	sellerFrozen = fault{"seller frozen past its timeout", harmless, func(r *round) {
		seller := r.sellers[r.random.IntN(sellerCount)].Load()
		r.atNextWrite(func() { _ = seller.Stop() }) // Continue reports a process that has gone
		time.Sleep(callTimeout)
		must(r.t, seller.Continue())
	}}

	repliesLost = fault{"replies lost", harmless, func(r *round) { r.strikeScripts(proxy.LoseReply) }}

	sendsDelayed = fault{"sends delayed past their retry", harmless, func(r *round) {
		r.strikeScripts(proxy.Delay)
		r.awaitSelling()
		for _, p := range r.proxies {
			p.Release()
		}
	}}

	connectionsSilent = fault{"connections silent", harmless, func(r *round) {
		for _, p := range r.proxies {
			p.Silence()
		}
	}}

	redisRestarted = fault{"Redis killed, restarted from its AOF", changesServer, func(r *round) {
		r.atNextWrite(r.primary().Kill)
		r.awaitFailures()
		must(r.t, r.primary().Restart())
	}}

	redisFull = fault{"Redis full", harmless, func(r *round) {
		r.onPrimaries("CONFIG", "SET", "maxmemory", "1")
		r.awaitFailures()
		must(r.t, r.drain())
		r.onPrimaries("CONFIG", "SET", "maxmemory", "0")
	}}

	scriptsFlushed = fault{"SCRIPT FLUSH", harmless, func(r *round) {
		since := time.Now()
		r.onPrimaries("SCRIPT", "FLUSH")
		r.awaitSelling()
		if n := r.victim().count(since, func(c call) bool { return !c.decided() }); n > 0 {
			r.t.Errorf("%d calls noticed SCRIPT FLUSH", n)
		}
	}}

	redisWiped = fault{"Redis wiped", needsRebuild, func(r *round) {
		if r.random.IntN(2) == 0 {
			r.onPrimaries("FLUSHALL")
		} else {
			must(r.t, r.primary().Restart()) // it keeps nothing on disk
		}
		r.awaitLoss() // no purchase need fail, since a call can wait out a roll call
	}}

	databaseRestarted = fault{"database stopped, restarted", harmless, func(r *round) {
		if r.random.IntN(2) == 0 {
			r.server.Kill()
		}
		r.server.Stop()
		r.awaitSelling()
		must(r.t, r.server.Restart(r.t.Context()))
	}}

	slotMigrated = fault{"slot migrating", changesServer, func(r *round) {
		_, key := r.locate(r.victim().ID)
		migration, err := r.cluster.Migrate(key)
		must(r.t, err)
		r.awaitSelling()
		must(r.t, migration.MoveKeys(1+r.random.IntN(len(partitionKeys)-1)))
		time.Sleep(time.Duration(r.random.Int64N(int64(callTimeout * 3 / 2)))) // some calls outlast TRYAGAIN, some do not
		must(r.t, migration.MoveKeys(1000))
		r.awaitSelling()
		must(r.t, migration.Finish())
	}}
)

func workerKilled(at Moment) fault {
	return fault{"worker killed: " + string(at), harmless, func(r *round) {
		worker, _ := r.trapWorker(at)
		r.workers[worker].Kill()
		r.startWorker(worker)
	}}
}

// workerFrozen stops a worker until another has taken its lease. Inside a
// transaction it keeps its row locks, so the other then waits for it.
func workerFrozen(at Moment) fault {
	return fault{"worker frozen past its lease: " + string(at), harmless, func(r *round) {
		worker, batch := r.trapWorker(at)
		must(r.t, r.workers[worker].Stop())
		if at == beforeCommit {
			r.awaitTakeover(batch[0].SaleID)
		} else {
			r.awaitSaved(batch[0])
		}
		must(r.t, r.workers[worker].Continue())
		must(r.t, r.workers[worker].tell("Release"))
	}}
}

var partitionKeys = []string{"state", "queue", "due", "lines", "sales", "parked"}

func forKeys(kind func(name string) fault, names ...string) (faults []fault) {
	for _, name := range names {
		faults = append(faults, kind(name))
	}
	return faults
}

func keyEvicted(name string) fault {
	return fault{"key evicted: " + name, needsRebuild, func(r *round) { r.strikeKey(name, "return redis.call('DEL', KEYS[1])") }}
}

func keyOverwritten(name string) fault {
	return fault{"key of the wrong type: " + name, needsRebuild, func(r *round) {
		key := r.strikeKey(name, "redis.call('DEL', KEYS[1]) return redis.call('RPUSH', KEYS[1], 'junk')")
		r.onPrimaries("DEL", key) // the library deletes nothing that may be somebody else's
	}}
}

// strikeKey runs the script on one of the victim's keys, and lets the callers meet the damage.
func (r *round) strikeKey(name, script string) (key string) {
	r.t.Helper()
	group, key := r.keyOf(r.victim().ID, name)
	must(r.t, group.Primary.Run("EVAL", script, "1", key))
	r.awaitCalls(100, "more calls", func(call) bool { return true }, r.victim())
	return key
}

// atNextWrite strikes while a write is on its way to Redis.
func (r *round) atNextWrite(strike func()) {
	struck := make(chan struct{})
	var armed atomic.Bool
	armed.Store(true)
	r.setRule(func(c proxy.Command) proxy.Fate {
		if isWrite(c) && c.Mentions("user-") && armed.CompareAndSwap(true, false) {
			strike()
			close(struck)
		}
		return proxy.Pass
	})
	defer r.setRule(nil)
	select {
	case <-struck:
	case <-time.After(patience):
		r.t.Fatal("no purchase reached Redis")
	}
}

// isWrite recognises a write by the name of its receipt.
func isWrite(c proxy.Command) bool { return c.IsScript() && c.Mentions(`["h","r`) }

// strikeScripts gives the fate to some dozens of script calls, of every kind.
func (r *round) strikeScripts(fate proxy.Fate) {
	r.t.Helper()
	const wanted = 40
	var struck atomic.Int64
	r.setRule(func(c proxy.Command) proxy.Fate {
		if !c.IsScript() || rand.N(10) > 0 {
			return proxy.Pass
		}
		struck.Add(1)
		return fate
	})
	defer r.setRule(nil)
	await(r.t, "scripts to strike", func() error {
		if n := struck.Load(); n < wanted {
			return fmt.Errorf("struck %d of %d", n, wanted)
		}
		return nil
	})
}

// keyOf returns the key with the given name that the sale uses.
func (s *servers) keyOf(saleID, name string) (*redisd.Group, string) {
	s.t.Helper()
	group, state := s.locate(saleID)
	return group, strings.TrimSuffix(state, "state") + name
}

func (r *rig) awaitSaved(order seckill.Order) {
	r.t.Helper()
	await(r.t, "another worker to save the batch", func() error {
		for _, entry := range r.ledger(r.t, order.SaleID) {
			if entry.order.ID == order.ID && !order.Supersedes(entry.order) {
				return nil
			}
		}
		return fmt.Errorf("order %d is not saved as %s", order.ID, order.State)
	})
}

func (r *rig) awaitTakeover(saleID string) {
	r.t.Helper()
	group, state := r.locate(saleID)
	holder := func() string {
		lease, _ := group.Primary.Text("HGET", state, "#worker") // none reads as ""
		worker, _, _ := strings.Cut(lease, ":")
		return worker
	}
	frozen := holder()
	await(r.t, "another worker to take the lease", func() error {
		if holder() == frozen {
			return fmt.Errorf("%q still has it", frozen)
		}
		return nil
	})
}
