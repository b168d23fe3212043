package migrate

import (
	"context"
	"errors"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/store"
)

// Why a mover must stop.
var (
	errArrived  = errors.New("the partition has arrived")
	errTaken    = errors.New("another instance has the lease, or the server has changed")
	errUnfenced = errors.New("the partition is not fenced")
)

const (
	// writeWithin is the deadline of a write, counted from the lease's last renewal.
	writeWithin = 2 * time.Second
	// leaseLasts is so long that Redis refuses all of a holder's writes by its end. So an instance that has stalled cannot stop
	// a sale, or put back a place or a queued order, after another has finished the move.
	leaseLasts = writeWithin + store.LateAfter + time.Second
)

// lease is one attempt's right to move an old partition. It is kept with the old keys, since they say what is left to do.
type lease struct {
	from  oldPartition
	into  store.Partition
	token string

	server    string // on which it was taken
	renewedAt time.Time
}

// hold takes or renews the lease, records the progress unless that is empty, and returns what is recorded.
func (l *lease) hold(ctx context.Context, progress string, saleIDs ...string) (recorded string, err error) {
	sentAt := time.Now()
	reply, err := l.from.control(ctx, append([]string{"hold", l.token, model.Decimal(leaseLasts.Milliseconds()), l.server, progress}, saleIDs...)...)
	switch {
	case err != nil:
		return "", err
	case reply[0] == "taken":
		return "", errTaken
	case reply[0] == "unfenced":
		return "", errUnfenced
	case reply[0] == string(arrived):
		return "", errArrived
	}
	l.server, l.renewedAt = reply[1], sentAt
	return reply[2], nil
}

// write runs a short piece of work on the new partition, while the lease is sure to last.
func (l *lease) write(ctx context.Context, work func(store.Partition) error) error {
	if time.Since(l.renewedAt) > writeWithin/8 {
		if _, err := l.hold(ctx, ""); err != nil {
			return err
		}
	}
	return work(l.into.Until(l.renewedAt.Add(writeWithin)))
}

// writePages is [lease.write] for each page of the items.
func writePages[T any](ctx context.Context, l *lease, items []T, work func(store.Partition, []T) error) error {
	return store.InPages(items, func(page []T) error {
		return l.write(ctx, func(p store.Partition) error { return work(p, page) })
	})
}
