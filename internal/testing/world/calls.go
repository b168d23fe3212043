package world

import (
	"context"
	"iter"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/seckill/seckill"
)

// Change is the type of Confirm, Cancel and Refund.
type Change = func(context.Context, seckill.OrderID, ...seckill.ChangeOption) (seckill.Order, error)

// Tally counts calls by their ErrorCode.
type Tally map[string]int

// Crowd makes n calls at once. It returns the orders of those that succeeded.
func Crowd(n int, call func(i int) (seckill.Order, error)) (orders []seckill.Order, outcomes Tally) {
	var mu sync.Mutex
	var callers sync.WaitGroup
	start := make(chan struct{})
	outcomes = Tally{}
	for i := range n {
		callers.Go(func() {
			<-start
			order, err := call(i)
			mu.Lock()
			defer mu.Unlock()
			outcomes[seckill.ErrorCode(err)]++
			if err == nil {
				orders = append(orders, order)
			}
		})
	}
	close(start)
	callers.Wait()
	return orders, outcomes
}

// InBackground starts a call, and returns the channel of its error.
func InBackground(call func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	return done
}

// User returns the ID of the i-th user.
func User(i int) string { return "user-" + strconv.Itoa(i) }

// Within returns a context that ends after d, or with the test.
func Within(t *testing.T, d time.Duration) context.Context {
	bounded, cancel := context.WithTimeout(ctx, d)
	t.Cleanup(cancel)
	return bounded
}

// FirstErr returns the error that ends a walk, if any.
func FirstErr[T any](seq iter.Seq2[T, error]) error {
	for _, err := range seq {
		if err != nil {
			return err
		}
	}
	return nil
}

// ErrOf drops a call's first result.
func ErrOf[T any](_ T, err error) error { return err }

// BadTexts returns texts that a field of at most maxBytes must refuse.
func BadTexts(maxBytes int) []string {
	return []string{strings.Repeat("x", maxBytes+1), strings.Repeat("茶", maxBytes/3+1), "a\x00b", "\x00", "a\xffb", "茶"[:2]}
}
