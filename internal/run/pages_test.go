package run_test

import (
	"context"
	"fmt"
	"io"
	"iter"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/internal/testing/expect"
)

type yield = func(int, error) bool

const patience = 10 * time.Second

// walk reads the host's items in pages of two, and returns those that it visited.
func walk(ctx context.Context, host func(context.Context, yield), visit func() error) (pages string, err error) {
	g, _ := newGuard()
	open := func(ctx context.Context) iter.Seq2[int, error] { return func(y yield) { host(ctx, y) } }
	err = run.Pages(ctx, g, patience, 2, open, func(page []int) error {
		pages += fmt.Sprint(page)
		return visit()
	})
	return pages, err
}

func accept() error { return nil }

func TestPagesEndWithTheHostsItemsOrOneError(t *testing.T) {
	for name, test := range map[string]struct {
		afterTwo   func(yield)
		pages, err string
	}{
		"an end":        {func(yield) {}, "[1 2]", "<nil>"},
		"a short page":  {func(y yield) { y(3, nil) }, "[1 2][3]", "<nil>"},
		"an error":      {func(y yield) { y(3, nil); y(0, io.EOF) }, "[1 2]", "EOF"},
		"a nil pointer": {func(y yield) { y(0, (*oddError)(nil)) }, "[1 2]", "panicked"},
		"a panic":       {func(yield) { explode() }, "[1 2]", "boom"},
		"a Goexit":      {func(yield) { runtime.Goexit() }, "[1 2]", "Goexit"},
		"no heed":       {func(y yield) { y(0, io.EOF); y(3, nil); y(4, nil) }, "[1 2]", "panicked"},
	} {
		pages, err := walk(t.Context(), func(_ context.Context, y yield) { y(1, nil); y(2, nil); test.afterTwo(y) }, accept)

		expect.Equal(t, name, pages, test.pages)
		expect.Contains(t, fmt.Sprint(err), test.err)
	}
}

func TestFailedVisitStopsTheHost(t *testing.T) {
	yielded := 0

	_, err := walk(t.Context(), func(_ context.Context, y yield) {
		for yielded = 1; y(yielded, nil); yielded++ {
			expect.Equal(t, "it is within the first page", yielded, 1)
		}
	}, func() error { return io.ErrClosedPipe })

	expect.Err(t, err, io.ErrClosedPipe)
	expect.Equal(t, "items yielded", yielded, 2)
}

func TestSlowHostAndSlowVisitsAreNoStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pages, err := walk(t.Context(), func(_ context.Context, y yield) {
			for i := range 4 {
				time.Sleep(patience - time.Millisecond)
				y(i, nil)
			}
		}, func() error { time.Sleep(time.Hour); return nil })

		expect.Err(t, err, nil)
		expect.Equal(t, "pages", pages, "[0 1][2 3]")
	})
}

func TestHostThatIgnoresItsContextIsLeftBehind(t *testing.T) {
	for timeout, want := range map[time.Duration]time.Duration{time.Second: time.Second, time.Hour: patience} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			defer cancel()
			stuck, began := make(chan struct{}), time.Now()
			defer close(stuck)

			_, err := walk(ctx, func(context.Context, yield) { <-stuck }, accept)

			expect.Err(t, err, context.DeadlineExceeded)
			expect.Equal(t, "the wait", time.Since(began).Truncate(time.Second), want)
		})
	}
}

func TestHostThatStopsQuietlyWithItsContextIsNotTakenForComplete(t *testing.T) {
	for range 100 {
		ctx, cancel := context.WithCancel(t.Context())

		pages, err := walk(ctx, func(_ context.Context, y yield) { y(1, nil); cancel() }, accept)

		expect.Err(t, err, context.Canceled)
		expect.Equal(t, "pages", pages, "")
	}
}
