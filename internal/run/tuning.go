package run

import (
	"context"
	"time"
)

// Tuning is what this project's own command and tests may set, and hosts may not. It reaches New in its context.
type Tuning struct {
	// Operator marks seckillctl, which must not stop or resume a running shop by looking at it. It starts
	// no migration, and leaves the end of a roll call to the application.
	Operator bool
	// Impatient has buyers' calls answer ErrSaleBusy during a roll call, as they do when it outlasts their timeout. That lets
	// a host's test see how it handles the error.
	Impatient bool
	// Hold, unless 0, replaces the least time that a roll call lasts, and recovery's other waits follow it.
	Hold time.Duration
}

type tuningKey struct{}

// WithTuning returns a context for New.
func WithTuning(ctx context.Context, t Tuning) context.Context {
	return context.WithValue(ctx, tuningKey{}, t)
}

// TuningOf returns the zero value for a host's context.
func TuningOf(ctx context.Context) Tuning {
	t, _ := ctx.Value(tuningKey{}).(Tuning)
	return t
}
