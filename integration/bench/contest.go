package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"syscall"
	"time"
)

// A contender is one way to do a case's work.
type contender struct {
	name    string
	library bool // its rounds are profiled
	// connect makes a client, which lasts for all the rounds.
	connect func(*bench) (setUp, error)
}

// A setUp fills an empty Redis for one round, and returns the round's calls.
type setUp func(context.Context) (job, error)

// A contest puts contenders under the same load, in turns, on one Redis.
type contest struct {
	load       load
	contenders []contender
	goals      []goal
}

// A goal is a ratio between the rates of two contenders. Zero means none.
type goal struct {
	of, to      string
	target, aim float64
}

// figures describe one round, or the medians of several. Costs are per call,
// and times in seconds.
type figures struct {
	rate, p50, p99  float64
	redisCPU, goCPU float64
	allocs          float64
	busiestShare    float64 // of redisCPU, on one shard
}

// standings are the rounds of each contender, by name.
type standings map[string][]figures

func (s standings) medians(name string) figures {
	of := func(field func(figures) float64) float64 { return median(column(s[name], field)) }
	return figures{
		rate:         of(func(f figures) float64 { return f.rate }),
		p50:          of(func(f figures) float64 { return f.p50 }),
		p99:          of(func(f figures) float64 { return f.p99 }),
		redisCPU:     of(func(f figures) float64 { return f.redisCPU }),
		goCPU:        of(func(f figures) float64 { return f.goCPU }),
		busiestShare: of(func(f figures) float64 { return f.busiestShare }),
		allocs:       of(func(f figures) float64 { return f.allocs }),
	}
}

func (c contest) run(ctx context.Context, b *bench) (report, error) {
	c.contenders = slices.DeleteFunc(c.contenders, func(who contender) bool { return !b.only.MatchString(who.name) })
	if len(c.contenders) == 0 {
		return report{}, fmt.Errorf("no contender matches %q", b.only)
	}
	s, err := c.play(ctx, b)
	if err != nil {
		return report{}, err
	}
	return c.report(s), nil
}

// samplesPerRound is about how many calls of a round are timed.
const samplesPerRound = 10_000

func (c contest) play(ctx context.Context, b *bench) (standings, error) {
	players := make([]player, len(c.contenders))
	for i, who := range c.contenders {
		p := player{contender: who, load: c.load}
		if err := p.warmUp(ctx, b); err != nil {
			return nil, fmt.Errorf("%s: %w", p.name, err)
		}
		players[i] = p
	}
	s := standings{}
	for round := range b.rounds {
		for turn := range players {
			p := players[(round+turn)%len(players)] // each round another goes first
			f, err := p.playRound(ctx, b)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", p.name, err)
			}
			s[p.name] = append(s[p.name], f)
		}
	}
	return s, nil
}

// A player is a connected contender.
type player struct {
	contender
	setUp   setUp
	load    load
	profile bool
}

// warmUp connects, and plays a short round that only decides how many calls to time.
func (p *player) warmUp(ctx context.Context, b *bench) (err error) {
	if p.setUp, err = p.connect(b); err != nil {
		return err
	}
	p.load.length = b.roundLength / 4
	f, err := p.playRound(ctx, b)
	p.load.length = b.roundLength
	p.load.sampleEvery = 1 + int(f.rate*b.roundLength.Seconds())/samplesPerRound
	p.profile = p.library
	return err
}

func (p player) playRound(ctx context.Context, b *bench) (f figures, err error) {
	err = b.freshRound(ctx, func() error {
		j, err := p.setUp(ctx)
		if err != nil {
			return err
		}
		release := p.load.prepare(j)
		var o outcome
		timed := func() (err error) {
			o, f, err = b.measure(ctx, release)
			return err
		}
		runtime.GC() // the last round's garbage is not this one's cost
		if p.profile {
			err = b.profiled(timed)
		} else {
			err = timed()
		}
		if err != nil {
			return err
		}
		return j.verify(o.calls)
	})
	return f, err
}

func (b *bench) measure(ctx context.Context, release func(context.Context) (outcome, error)) (outcome, figures, error) {
	redisBefore, err := b.shardsCPU(ctx)
	if err != nil {
		return outcome{}, figures{}, err
	}
	cpuBefore, allocsBefore := ownUsage()
	o, err := release(ctx)
	if err != nil {
		return outcome{}, figures{}, err
	}
	cpu, allocs := ownUsage()
	redisAfter, err := b.shardsCPU(ctx)
	var redisCPU, busiest float64
	for i, after := range redisAfter {
		redisCPU, busiest = redisCPU+after-redisBefore[i], max(busiest, after-redisBefore[i])
	}
	calls := float64(o.calls)
	return o, figures{
		rate:         o.rate(),
		p50:          percentile(o.latencies, 50).Seconds(),
		p99:          percentile(o.latencies, 99).Seconds(),
		redisCPU:     redisCPU / calls,
		busiestShare: busiest / max(redisCPU, 1e-9),
		goCPU:        (cpu - cpuBefore).Seconds() / calls,
		allocs:       float64(allocs-allocsBefore) / calls,
	}, err
}

func (b *bench) shardsCPU(ctx context.Context) (seconds []float64, err error) {
	for _, shard := range b.shards {
		st, err := shard.stats(ctx)
		if err != nil {
			return nil, err
		}
		seconds = append(seconds, st.cpuSeconds)
	}
	return seconds, nil
}

// ownUsage returns this process's CPU time and count of allocations so far.
func ownUsage() (time.Duration, uint64) {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only on a bad argument
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), memory.Mallocs
}

// ratio compares the median rates of two contenders, or gives a dash if the second did not run.
func (s standings) ratio(of, to string) string {
	if s[to] == nil {
		return "–"
	}
	return times(s.medians(of).rate / s.medians(to).rate)
}

func (c contest) report(s standings) report {
	r := report{header: []string{"", "per second", "range", "ratio", "to one script", "p50", "p99", "Redis CPU", "Go CPU", "allocations"}}
	for _, who := range c.contenders {
		f := s.medians(who.name)
		rates := column(s[who.name], func(f figures) float64 { return f.rate })
		r.addRow(who.name, count(f.rate), span(rates, count), s.ratio(who.name, tutorialName), s.ratio(who.name, oneScriptName),
			duration(f.p50), duration(f.p99), duration(f.redisCPU), duration(f.goCPU), decimal(f.allocs))
	}
	if c.load.perSecond > 0 && s[libraryName] != nil && s[tutorialName] != nil {
		r.checks = append(r.checks, under("the library's p99", s.medians(libraryName).p99, s.medians(tutorialName).p99, duration))
	}
	for _, g := range c.goals {
		if s[g.of] == nil || s[g.to] == nil {
			continue
		}
		what := g.of + " ÷ " + g.to
		ratio := s.medians(g.of).rate / s.medians(g.to).rate
		if g.target > 0 {
			r.checks = append(r.checks, atLeast(what, ratio, g.target, times))
		}
		if g.aim > 0 {
			r.checks = append(r.checks, atLeast(what, ratio, g.aim, times).asAim())
		}
	}
	return r
}

func column[T any](rounds []T, field func(T) float64) []float64 {
	values := make([]float64, len(rounds))
	for i, round := range rounds {
		values[i] = field(round)
	}
	return values
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// percentile sorts the latencies, and returns the lowest that p percent of them do not exceed.
func percentile(latencies []time.Duration, p int) time.Duration {
	if len(latencies) == 0 {
		return 0
	}
	slices.Sort(latencies)
	return latencies[(len(latencies)*p+99)/100-1]
}
