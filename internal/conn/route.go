package conn

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
)

const (
	outageProbeInterval = 200 * time.Millisecond
	detourProbeInterval = time.Second
)

// route is what an instance knows of the way to one primary. While all is well that is nothing, and
// attempts use the client's shared connection. Any failure starts a prober, which goes on until the
// shared connection leads to the primary again.
type route struct {
	*Config
	key string // a hash that the primary holds

	trouble  atomic.Pointer[trouble] // nil while all is well; otherwise the prober is running
	changing sync.Mutex
}

type trouble struct {
	// detour means that the shared connection is silent or leads to a replica, so attempts use pooled
	// ones. rueidis keeps a silent connection for seconds, and one to a replica for good.
	detour bool
	// failure, unless nil, is why nothing has been answered since failingSince.
	failure      error
	failingSince time.Time
}

// routeTo gives all partitions one route, except in a cluster, whose client does not tell which of
// them share a node.
func (c *Config) routeTo(key string) *route {
	if c.spares == nil {
		c.spares = make(turns, spareConnections)
	}
	if c.lastRoute == nil || c.Client.Mode() == rueidis.ClientModeCluster {
		c.lastRoute = &route{Config: c, key: key}
	}
	return c.lastRoute
}

func (r *route) onDetour() bool {
	t := r.trouble.Load()
	return t != nil && t.detour
}

// away returns an error once nothing has been answered for most of the timeout. The rest of it allows
// for the time that an idle instance takes to notice.
func (r *route) away() error {
	t := r.trouble.Load()
	if t == nil || t.failure == nil {
		return nil
	}
	lasted := time.Since(t.failingSince)
	if lasted < r.Timeout/4*3 {
		return nil
	}
	return fmt.Errorf("%w; it has been away for %v; last attempt: %w", model.ErrTimedOut, lasted.Round(time.Millisecond), t.failure)
}

// note takes in how an attempt ended.
func (r *route) note(got result) {
	switch {
	case !got.kind.served():
		r.change(func(t *trouble) { t.fail(got.err, time.Now()) })
	case r.trouble.Load() != nil:
		r.change(func(t *trouble) { t.failure = nil })
	}
}

func (r *route) noteShared(got result) {
	if got.kind == wrongNode {
		r.takeDetour()
	}
	r.note(got)
}

func (r *route) noteSilence(lasted time.Duration) {
	r.change(func(t *trouble) { t.fail(errSilent, time.Now().Add(-lasted)) })
}

func (r *route) takeDetour() { r.change(func(t *trouble) { t.detour = true }) }

func (t *trouble) fail(err error, since time.Time) {
	if t.failure == nil {
		t.failingSince = since
	}
	t.failure = err
}

func (r *route) change(edit func(*trouble)) {
	r.changing.Lock()
	defer r.changing.Unlock()
	var next trouble
	present := r.trouble.Load()
	if present != nil {
		next = *present
	}
	edit(&next)
	r.trouble.Store(&next)
	if present == nil {
		go r.probeUntilWell()
	}
}

// probeUntilWell probes with a plain write, since a script starts on a replica without being redirected. So a
// probe also gets the client to look for the new primary, where it is able to.
func (r *route) probeUntilWell() {
	for alive := true; alive; {
		got := r.tryShared(r.Scope.Alive, r.probe())
		if got.kind.served() && !got.rescued {
			r.changing.Lock()
			defer r.changing.Unlock()
			r.trouble.Store(nil)
			return
		}
		if !got.rescued && r.onDetour() {
			got = r.tryPooled(r.Scope.Alive, r.probe())
		}
		interval := outageProbeInterval
		if got.kind.served() {
			interval = detourProbeInterval
		}
		alive = run.Pause(r.Scope.Alive, interval)
	}
}

func (r *route) probe() attempt {
	patience := r.patience()
	return attempt{Request: Request{Keys: []string{r.key}, Deadline: time.Now().Add(3 * patience)}, patience: patience, turns: r.spares}
}
