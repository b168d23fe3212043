package run

import "sync"

// Task is background work that has no goroutine while there is nothing to do.
type Task struct {
	// Group counts the goroutine.
	Group *sync.WaitGroup
	Work  func()

	mu             sync.Mutex
	running, again bool
}

// Wake has the work begin once more after this call. It does not block.
func (t *Task) Wake() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.again = true
	if !t.running {
		t.running = true
		t.Group.Go(func() {
			for t.isWanted() {
				t.Work()
			}
		})
	}
}

func (t *Task) isWanted() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running, t.again = t.again, false
	return t.running
}
