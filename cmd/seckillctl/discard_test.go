package main

import (
	"errors"
	"io"
	"strconv"
	"testing"

	"github.com/seckill/seckill"
)

var errSink = errors.New("no such user")

func (f fixture) drainToParked() {
	f.t.Helper()
	if err := f.shop.Drain(f.t.Context()); !errors.Is(err, seckill.ErrOrdersParked) {
		f.t.Fatalf("Drain: %v", err)
	}
}

// parkedOrders has the sink refuse a pending order of ann's and one of bob's.
func parkedOrders(t *testing.T) (f fixture, ann, bob string) {
	f = newFixture(t)
	f.run(exitOK, "create", "tea", "-stock", "5", "-pay-within", "1h")
	f.shop.Sink.Fail(seckill.Permanent(errSink))
	ann, bob = f.buy("tea", "ann").ID.String(), f.buy("tea", "bob").ID.String()
	f.drainToParked()
	return f, ann, bob
}

func TestDiscardShowsTheOrderAndAsks(t *testing.T) {
	t.Parallel()
	f, ann, bob := parkedOrders(t)

	contains(t, f.run(exitFailed, "discard", ann).stderr, "user ann", "state pending", "no such user", "still stand in Redis", "nothing was changed")
	contains(t, f.run(exitOK, "queue").stdout, "parked 2")

	contains(t, f.typing("y\n").run(exitOK, "discard", ann).stdout, "discarded "+ann)
	contains(t, f.run(exitOK, "queue").stdout, "parked 1")
	contains(t, f.run(exitOK, "order", ann).stdout, "state pending")
	contains(t, f.run(exitDiffers, "audit", "tea", "-").stdout, "not_saved "+ann, "parked "+bob)
	for _, name := range []string{ann, "damaged", "0", ""} {
		f.run(exitNotFound, "discard", name, "-yes")
	}
	contains(t, f.run(exitOK, "discard", bob, "-yes", "-json").stdout, `{"discarded":[{"order":{"id":"`+bob)
}

func TestOrderPaidDuringTheQuestionStaysParked(t *testing.T) {
	t.Parallel()
	f, ann, _ := parkedOrders(t)
	asked := f.terminal
	asked.stdin = func() io.Reader {
		return slowAnswer{func() {
			f.run(exitOK, "confirm", ann)
			f.drainToParked()
		}}
	}
	contains(t, asked.run(exitFailed, "discard", ann).stderr, "has changed")
	contains(t, f.run(exitOK, "parked").stdout, ann+" tea ann confirmed")
}

func TestDiscardReadsNoFurtherThanItsOrder(t *testing.T) {
	t.Parallel()
	const others = 800
	f, ann, _ := parkedOrders(t)
	f.run(exitOK, "create", "rice", "-stock", strconv.Itoa(others))
	for i := range others {
		f.buy("rice", strconv.Itoa(i))
	}
	f.drainToParked()

	if n := f.commandsOf(func() { f.run(exitOK, "discard", ann, "-yes") }); n > others {
		t.Errorf("it takes %d commands", n)
	}
}
