package store

import (
	"context"
	"errors"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
)

// Why an instance does not get a lease, or has lost it.
var (
	ErrQueueEmpty = errors.New("the queue is empty")
	ErrLeaseTaken = errors.New("another instance has the lease")
)

// Role is work that one instance at a time does for a partition.
type Role string

// The roles, as their leases' fields are named.
const (
	Worker    Role = "#worker"
	Retrier   Role = "#retrier"
	Rebuilder Role = "#rebuilder"
)

// Claimant is one instance's side of a role's lease. It is for one goroutine.
type Claimant struct {
	p    Partition
	role Role
	// A lease is free to take once it has stood still this long. Each instance times that itself, so that a step in
	// Redis's clock neither prolongs a lease nor breaks one.
	takeoverAfter time.Duration
	name          string
	claims        int

	watched      string // another's lease, as last seen
	watchedSince time.Time
}

// NewClaimant returns a claimant with a name of its own.
func (p Partition) NewClaimant(role Role, takeoverAfter time.Duration) *Claimant {
	return &Claimant{p: p, role: role, takeoverAfter: takeoverAfter, name: NewName()}
}

// Lease is the right to do a role's work. It is renewed until Stop is called.
type Lease struct {
	// Newest is the entry up to which the worker may trim the queue.
	Newest model.EntryID
	// MayHaveDeleted means that the queue may have orders of sales that were deleted in a history that Redis lost.
	MayHaveDeleted bool
	Stop           func()

	role      Role
	token     string
	takenAt   time.Time // on Redis's clock
	anyParked bool
}

// Claim takes the lease, or fails with [ErrLeaseTaken] or, for the worker, [ErrQueueEmpty].
func (c *Claimant) Claim(ctx context.Context) (Lease, error) {
	c.claims++
	var abandoned string
	if time.Since(c.watchedSince) >= c.takeoverAfter {
		abandoned = c.watched
	}
	lease := Lease{role: c.role, token: c.name + ":" + model.Decimal(c.claims)}
	// Waiting for replicas here covers every entry that the lease lets the worker read.
	r, _, err := c.p.send(ctx, request{script: leaseScript, args: []string{"take", string(c.role), lease.token, abandoned}, replicated: c.role == Worker})
	if err != nil {
		return Lease{}, err
	}
	switch r.code() {
	case NotFound:
		return Lease{}, ErrQueueEmpty
	case Busy:
		if others := r.text(); others != c.watched {
			c.watched, c.watchedSince = others, time.Now()
		}
		return Lease{}, ErrLeaseTaken
	}
	lease.takenAt, lease.Newest, lease.anyParked, lease.MayHaveDeleted = r.now, model.EntryID(r.text()), r.number() > 0, r.text() != ""

	scope := c.p.config.Conn.Scope
	renewing, stop := context.WithCancel(scope.Alive)
	lease.Stop = stop
	scope.Goroutines.Go(func() {
		for beat := 1; run.Pause(renewing, c.takeoverAfter/5); beat++ {
			// A failure costs at worst that the work is done twice.
			_, _ = c.p.read(renewing, leaseScript, nil, "renew", string(c.role), lease.token, model.Decimal(beat))
		}
	})
	return lease, nil
}

// Release ends a lease. If that fails, it will be taken over.
func (c *Claimant) Release(ctx context.Context, lease Lease) error {
	lease.Stop()
	_, err := c.p.read(ctx, leaseScript, nil, "end", string(lease.role), lease.token, "")
	return err
}

// Abandon leaves a lease to stand still, after which any instance may take it over, this one as well as the others.
func (c *Claimant) Abandon(lease Lease) {
	lease.Stop()
	c.name = NewName()
}
