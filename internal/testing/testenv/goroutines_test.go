package testenv

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/seckill/seckill"
)

func TestFramesOfEveryPackageButTheTestsOwnCount(t *testing.T) {
	for _, frame := range []struct {
		function, file string
		want           bool
	}{
		{module + ".(*Seckiller).Buy", "seckill.go", true},
		{module + "/internal/batch.(*Batcher[...]).run.func1", "batch.go", true},
		{module + "/internal/store/lua.Load", "lua.go", true},
		{module + "/sqlsink.(*Sink).SaveOrders", "sink.go", true},
		{module + "_test.TestBuy.func1", "seckill_test.go", false},
		{module + "/internal/batch.TestFlush.func1", "batch_test.go", false},
		{module + "/internal/testing/testenv.(*Client).stall.func2", "faults.go", false},
		{module + "/internal/testing/world.Crowd.func1", "wait.go", false},
		{"github.com/redis/rueidis.(*pipe)._background", "pipe.go", false},
	} {
		line := fmt.Sprintf("#\t0x4f2a\t%s+0x2a\t\t/src/%s:12", frame.function, frame.file)
		if got := isLibraryFrame(line); got != frame.want {
			t.Errorf("%s counts: %v, want %v", frame.function, got, frame.want)
		}
	}
}

// watched stands in for a test that is meant to fail.
type watched struct {
	testing.TB
	end    func()
	report string
}

func (w *watched) Cleanup(end func())                { w.end = end }
func (w *watched) Errorf(format string, args ...any) { w.report = fmt.Sprintf(format, args...) }

// leaksOf returns what WatchGoroutines says of a test that does this.
func leaksOf(t *testing.T, do func()) string {
	test := &watched{TB: t}
	WatchGoroutines(test)
	do()
	test.end()
	return test.report
}

func TestInstanceLeftOpenIsALeak(t *testing.T) {
	t.Parallel()
	client := StartMiniredis(t).Connect()

	report := leaksOf(t, func() {
		s, err := seckill.New(t.Context(), client)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = s.Close(context.Background()) })
		_, _ = s.Status(t.Context(), "tea") // a goroutine that has not yet run shows no frame of ours
	})

	if !strings.Contains(report, module) {
		t.Fatalf("the report is %q, want the instance's goroutines", report)
	}
}

func TestCallThatAFaultHoldsIsNoLeak(t *testing.T) {
	t.Parallel()
	client := StartMiniredis(t).Connect()
	held, release := client.Hold("tea")
	defer release()

	report := leaksOf(t, func() {
		go client.Do(t.Context(), client.B().Eval().Script("return 1").Numkeys(1).Key("tea").Build())
		<-held
	})

	if report != "" {
		t.Fatal(report)
	}
}
