package testenv

import (
	"context"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

const module = "github.com/seckill/seckill"

// WatchGoroutines fails the test if, after the cleanups registered later than
// this call, a goroutine that the test started still runs code of the library.
// Goroutines inherit profiler labels, which tells parallel tests' apart.
func WatchGoroutines(t testing.TB) {
	label := t.Name()
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("test", label)))
	t.Cleanup(func() {
		// A goroutine that has signalled its end may not be gone yet.
		deadline := time.Now().Add(3 * time.Second)
		for {
			leaked := stacksInLibrary(label)
			if leaked == "" {
				return
			}
			if time.Now().After(deadline) {
				t.Errorf("leaked goroutines:\n%s", leaked)
				return
			}
			time.Sleep(10 * time.Millisecond)
		}
	})
}

func stacksInLibrary(label string) string {
	var profile, found strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // a Builder never fails
	for stack := range strings.SplitSeq(profile.String(), "\n\n") {
		if strings.Contains(stack, strconv.Quote(label)) && slices.ContainsFunc(strings.Split(stack, "\n"), isLibraryFrame) {
			found.WriteString(stack + "\n\n")
		}
	}
	return found.String()
}

// isLibraryFrame reads a line of a profile, "# address function+offset file:line".
// Every package of the module counts, but for tests and their helpers.
func isLibraryFrame(line string) bool {
	names := func(path string) bool {
		return strings.Contains(line, "\t"+path+".") || strings.Contains(line, "\t"+path+"/")
	}
	return names(module) && !names(module+"/internal/testing") && !strings.Contains(line, "_test.go:")
}
