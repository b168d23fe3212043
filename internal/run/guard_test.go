package run_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"runtime"
	"strings"
	"testing"

	"github.com/seckill/seckill/internal/run"
)

func newGuard() (run.Guard, *strings.Builder) {
	var log strings.Builder
	return run.Guard{Name: "the sink", Log: run.NewLog(slog.New(slog.NewTextHandler(&log, nil)))}, &log
}

// oddError runs a function in one of its methods.
type oddError struct {
	method string
	run    func()
}

func (e *oddError) in(method string) {
	if e.method == method {
		e.run()
	}
}

func (e *oddError) Error() string { e.in("Error"); return "odd" }
func (e *oddError) Is(error) bool { e.in("Is"); return false }
func (e *oddError) As(any) bool   { e.in("As"); return false }
func (e *oddError) Unwrap() error { e.in("Unwrap"); return nil }

func explode() { panic("boom") }

func explodeForEver() { panic(&oddError{"Error", explodeForEver}) }

func TestMisbehaviourBecomesAnErrorWithItsStackLogged(t *testing.T) {
	returning := func(err error) func() error { return func() error { return err } }
	for name, test := range map[string]struct {
		f    func() error
		want string
	}{
		"panic":                    {func() error { explode(); return nil }, "the sink panicked: boom"},
		"Goexit":                   {func() error { runtime.Goexit(); return nil }, "Goexit"},
		"a panic that won't print": {func() error { explodeForEver(); return nil }, "panicked: a *run_test.oddError"},
		"a nil pointer":            {returning((*oddError)(nil)), "returned a *run_test.oddError that panicked: runtime error"},
		"a wrapped nil pointer":    {returning(fmt.Errorf("save: %w", (*oddError)(nil))), "nil pointer"},
		"Error":                    {returning(&oddError{"Error", explode}), "boom"},
		"Is":                       {returning(&oddError{"Is", explode}), "boom"},
		"As":                       {returning(&oddError{"As", explode}), "boom"},
		"Unwrap":                   {returning(&oddError{"Unwrap", explode}), "boom"},
		"Goexit in Error":          {returning(&oddError{"Error", runtime.Goexit}), "Goexit"},
	} {
		t.Run(name, func(t *testing.T) {
			g, log := newGuard()

			err := run.Original(g.Call(test.f))

			if err == nil || !strings.Contains(err.Error(), test.want) || errors.Is(err, io.EOF) {
				t.Errorf("got %v, want an error with %q", err, test.want)
			}
			if !strings.Contains(log.String(), "guard_test.go") {
				t.Errorf("the log has no stack:\n%s", log)
			}
		})
	}
}

func TestErrorThatTurnsBadLaterIsStillSafe(t *testing.T) {
	g, _ := newGuard()
	odd := &oddError{run: explode}
	err := g.Call(func() error { return odd })
	for _, odd.method = range []string{"Error", "Is", "As", "Unwrap"} {
		if err.Error() != "odd" || errors.Is(err, io.EOF) || errors.As(err, new(*fs.PathError)) {
			t.Errorf("with a bad %s: got %v", odd.method, err)
		}
	}
}

type circle struct{}

func (circle) Error() string     { return "round" }
func (c circle) Unwrap() []error { return []error{c, c} }

func TestErrorThatWrapsItselfKeepsOnlyItsText(t *testing.T) {
	g, _ := newGuard()
	if err := g.Call(func() error { return circle{} }); err.Error() != "round" || errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}

func TestOrdinaryErrorKeepsItsMeaning(t *testing.T) {
	g, log := newGuard()
	original := &fs.PathError{Op: "open", Path: "orders", Err: io.EOF}

	err := g.Call(func() error { return original })

	var found *fs.PathError
	if err.Error() != original.Error() || !errors.Is(err, io.EOF) || !errors.As(err, &found) || found != original {
		t.Errorf("got %v", err)
	}
	if run.Original(err) != error(original) || g.Call(func() error { return nil }) != nil || log.Len() > 0 { //nolint:errorlint // the very same
		t.Errorf("the original is %v, and the log has %q", run.Original(err), log)
	}
}

func TestRecoverLogsTheStack(t *testing.T) {
	g, log := newGuard()
	func() {
		defer g.Recover()
		explode()
	}()
	if !strings.Contains(log.String(), "run_test.explode") {
		t.Errorf("the log has no stack:\n%s", log)
	}
}
