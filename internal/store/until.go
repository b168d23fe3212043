package store

import "time"

// LateAfter is how long past its deadline Redis may still let a write run.
const LateAfter = deadlineGrace

// Until returns a handle whose requests end at the deadline. Redis refuses its writes from [LateAfter] later, however long
// the process or the network has held them up.
func (p Partition) Until(deadline time.Time) Partition {
	p.deadline = deadline
	return p
}
