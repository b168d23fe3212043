// Package expect has checks and waits that end a test when they fail.
//
// It does not import the library, so the tests of any package can use it.
package expect

import (
	"errors"
	"iter"
	"strings"
	"testing"
	"time"
)

// Patience bounds every wait. Only a failing test uses it up.
const Patience = 45 * time.Second

// Err checks that got is, or wraps, want. A nil want asks for no error.
func Err(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

// Equal checks that got is want, and otherwise names what differs.
func Equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// Contains checks that text mentions part, in either case.
func Contains(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(strings.ToLower(text), strings.ToLower(part)) {
		t.Fatalf("%q does not mention %q", text, part)
	}
}

// Eventually waits until the condition holds.
func Eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; !holds(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
		time.Sleep(pause)
	}
}

// Receive waits for a value from the channel.
func Receive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(Patience):
		t.Fatal("waited in vain on a channel")
		panic("unreachable")
	}
}

// Collect returns the values of a walk that must not fail.
func Collect[T any](t *testing.T, seq iter.Seq2[T, error]) []T {
	t.Helper()
	var all []T
	for value, err := range seq {
		Err(t, err, nil)
		all = append(all, value)
	}
	return all
}
