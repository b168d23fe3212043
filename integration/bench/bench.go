package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/pprof"
	"time"
)

// A benchCase yields one section of the results.
type benchCase struct {
	name, title string
	redis       redisSetup
	measure     measurer
}

// A measurer is the body of a case.
type measurer func(context.Context, *bench) (report, error)

// A bench is what one case works with. Nothing is shared between cases, so a
// case gives the same figures alone as in a whole run.
type bench struct {
	settings
	caseName string
	redis    *server
	shards   []*server // that, and the rest of a cluster
	profiles int
	cleanups []func() error
}

func (c benchCase) run(ctx context.Context, s settings) (r report, err error) {
	ctx, cancel := context.WithTimeout(ctx, caseTimeout)
	defer cancel()
	b := &bench{settings: s, caseName: c.name}
	defer func() { err = errors.Join(err, b.cleanUpTo(0)) }()
	if err := b.startRedis(c.redis); err != nil {
		return report{}, err
	}
	return c.measure(ctx, b)
}

// cleanUp has f called when the present round ends, or else the case.
func (b *bench) cleanUp(f func() error) { b.cleanups = append(b.cleanups, f) }

func (b *bench) cleanUpTo(mark int) (err error) {
	for i := len(b.cleanups) - 1; i >= mark; i-- {
		err = errors.Join(err, b.cleanups[i]())
	}
	b.cleanups = b.cleanups[:mark]
	return err
}

// freshRound runs f on an empty Redis, and then closes what f opened, so that
// no contender's background work runs during another's round.
func (b *bench) freshRound(ctx context.Context, f func() error) error {
	for _, shard := range b.shards {
		if err := shard.do(ctx, "FLUSHALL", "SYNC").Error(); err != nil {
			return err
		}
	}
	mark := len(b.cleanups)
	err := f()
	return errors.Join(err, b.cleanUpTo(mark))
}

// profiled runs f, under the CPU profiler if that was asked for. A profile
// cannot be paused, so each gets a file; pprof adds up the files it is given.
func (b *bench) profiled(f func() error) error {
	if b.profileDir == "" {
		return f()
	}
	if err := os.MkdirAll(b.profileDir, 0o755); err != nil {
		return err
	}
	b.profiles++
	file, err := os.Create(filepath.Join(b.profileDir, fmt.Sprintf("%s.%d.pprof", b.caseName, b.profiles)))
	if err != nil {
		return err
	}
	if err = pprof.StartCPUProfile(file); err == nil {
		err = f()
		pprof.StopCPUProfile()
	}
	return errors.Join(err, file.Close())
}

// infallible adapts a Close that returns nothing to cleanUp.
func infallible(f func()) func() error {
	return func() error {
		f()
		return nil
	}
}

// poll returns once done reports true or fails.
func poll(ctx context.Context, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := sleep(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// watchProfiled is the server's watch for work of the library's.
func (b *bench) watchProfiled(ctx context.Context, f func() error) (st step, err error) {
	err = b.profiled(func() error {
		st, err = b.redis.watch(ctx, f)
		return err
	})
	return st, err
}
