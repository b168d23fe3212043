package deliver

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/seckill/seckill/internal/model"
)

func TestSinkThatIgnoresItsContextIsNamedAndGetsNoMoreCalls(t *testing.T) {
	withRig(t, func(r *rig) {
		r.enqueue("tea", 1)
		stuck := make(chan struct{})
		defer close(stuck)
		r.set(func(context.Context, []order) error {
			<-stuck
			return errDown
		})

		err := r.work(time.Hour)

		r.want("calls", r.callCount(), maxHungCalls)
		r.want("the error names the cause", errors.Is(err, errHung) && !errors.Is(err, context.DeadlineExceeded), true)
		r.want("so does the log", strings.Contains(r.log.String(), "128 calls of the sink have ignored"), true)
		r.set(nil)
		stuck <- struct{}{}
		r.drainWithin(time.Second)
		r.wantParked()
	})
}

func TestWhatASinkSaysAsItsTimeEnds(t *testing.T) {
	outage := model.Outage(errDown)
	for said, want := range map[error]error{nil: nil, model.Permanent(errBad): errTimeout, outage: outage} {
		withRig(t, func(r *rig) {
			r.set(func(ctx context.Context, _ []order) error {
				<-ctx.Done()
				time.Sleep(50 * time.Millisecond)
				return said
			})
			r.want("the error is as wanted", errors.Is(r.courier.save(r.make("tea", 1)...), want), true)
		})
	}
}

func TestHookGetsTheSinksOwnError(t *testing.T) {
	withRig(t, func(r *rig) {
		r.set(always(errDown))
		var reported error
		r.sink.OnSave = func(_ int, _ time.Duration, err error) { reported = err }
		_ = r.courier.save(r.make("tea", 1)...)
		r.want("the error", reported, errDown)
	})
}
