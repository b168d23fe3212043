package run

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
)

// Guard runs one kind of the host's code, such as a sink, a source of orders or a hook, so that nothing which it
// does or returns can crash the process or end one of the library's goroutines.
type Guard struct {
	// Name starts the messages, as in "the sink".
	Name string
	// Log is told of each panic, with its stack.
	Log *Log
}

// Call runs f and waits for it. A panic, a runtime.Goexit and an error whose methods panic all come
// back as errors. The result has the text of f's error and answers errors.Is and errors.As as that
// does, but is safe to use anywhere.
func (g Guard) Call(f func() error) error {
	done := make(chan error, 1)
	g.Go(f, func(err error) { done <- err })
	return <-done
}

// Go is Call for a caller that may not want to wait. It passes the result to done.
func (g Guard) Go(f func() error, done func(error)) {
	// Nothing stops a Goexit, so it must have a goroutine of its own to end.
	go func() {
		var result error
		defer func() { done(result) }()
		doing, finished := "", false
		defer func() {
			if !finished {
				result = errors.New(g.Name + " panicked") // stands if the panic's value ends the goroutine too
				result = g.report(doing, recover())
			}
		}()
		if err := f(); err != nil {
			doing = fmt.Sprintf(" returned a %T that", err)
			result = tame(err)
		}
		finished = true
	}()
}

// Recover is deferred around host code that runs on the host's own goroutine, where a new one for
// each call would cost too much. It stops a panic, and lets a Goexit end that goroutine.
func (g Guard) Recover() {
	if value := recover(); value != nil {
		_ = g.report("", value) // nobody waits for a result
	}
}

func (g Guard) report(doing string, value any) error {
	text := "runtime.Goexit was called"
	if value != nil {
		text = describe(value)
	}
	err := fmt.Errorf("%s%s panicked: %s", g.Name, doing, text)
	g.Log.Sometimes(slog.LevelError, "seckill: "+g.Name+" panicked", slog.String("panic", err.Error()), slog.String("stack", string(debug.Stack())))
	return err
}

// describe survives what fmt does not: a value whose method panics with another such value.
func describe(value any) (text string) {
	defer func() {
		if recover() != nil {
			text = fmt.Sprintf("a %T", value)
		}
	}()
	return fmt.Sprint(value)
}
