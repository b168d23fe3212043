package faults

import (
	"flag"
	"fmt"
	"iter"
	"os"
	"testing"
	"time"
)

var seed = flag.Uint64("seed", 1, "seed for the callers' choices and the order of faults")

// patience bounds every wait. It is generous, as only a failure reaches it.
const patience = time.Minute

// TestMain turns the test binary into an instance when a test starts it as one.
func TestMain(m *testing.M) {
	config, ok := os.LookupEnv(instanceVariable)
	if !ok {
		_ = flag.Set("test.parallel", "3") // the tests mostly wait; the command line still has the last word
		os.Exit(m.Run())
	}
	if err := serveInstance(config); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// await polls until check returns nil.
func await(t *testing.T, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s: %v", patience, what, err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func collect[T any](t *testing.T, items iter.Seq2[T, error]) []T {
	t.Helper()
	var all []T
	for item, err := range items {
		must(t, err)
		all = append(all, item)
	}
	return all
}
