package run_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/internal/testing/expect"
)

func TestWakesDuringTheWorkMakeItRunOnceMoreAndLeaveNoGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var group sync.WaitGroup
		runs, began := 0, time.Now()
		task := run.Task{Group: &group, Work: func() { runs++; time.Sleep(time.Second) }}

		for range 5 {
			task.Wake()
			synctest.Wait()
		}
		group.Wait()

		expect.Equal(t, "runs", runs, 2)
		expect.Equal(t, "the time for one after the other", time.Since(began), 2*time.Second)
		task.Wake()
		group.Wait()
		expect.Equal(t, "runs after a later wake", runs, 3)
	})
}
