package sqlsink

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/seckill/seckill"
)

const (
	// lockWait is how long the server lets a statement wait for a lock. A client that only hangs up
	// would leave its session waiting there. It is longer than PostgreSQL takes to notice a deadlock.
	lockWait = 2 * time.Second
	// A call that runs out of time after at least this long may have been waiting for a lock.
	suspiciouslyLong = 400 * time.Millisecond
	maxBlockedSales  = 10_000
)

// write runs work in a transaction that has locked the given sales, whose IDs are sorted, and gives it their rows.
//
// The worker finds a sale that somebody keeps locked by halving its batch, in dozens of calls. So only
// the first of them waits, and the others fail at once if a lock is still in their way.
func (s *Sink) write(ctx context.Context, saleIDs []string, work func(*sql.Tx, config, []sale) error) error {
	if err := s.ready(ctx); err != nil {
		return err
	}
	lockWith := func(lock locker, wait time.Duration) error {
		return s.transact(ctx, time.Now().Add(retryFor), func(conn *session) error {
			tx, c, err := conn.beginWrite(ctx, wait)
			if err != nil {
				return err
			}
			if err := lockTables(ctx, tx, c); err != nil {
				return seckill.Outage(err)
			}
			sales, err := lock(ctx, tx, c, saleIDs, wait)
			if err != nil {
				return err
			}
			if len(sales) != len(saleIDs) {
				return errMissingSale
			}
			return work(tx, c, sales)
		})
	}
	attempt := func(wait time.Duration) error {
		// Missing rows are made in a new transaction, since two that have locked one gap cannot both insert there.
		if s.dialect.lockingRead != "" {
			if err := lockWith(lockByReading, wait); !errors.Is(err, errMissingSale) {
				return err
			}
		}
		err := lockWith(lockByWriting, wait)
		if errors.Is(err, errMissingSale) {
			return seckill.Outage(errors.New(s.prefixed("seckill_sales does not give back the rows that were just written to it")))
		}
		return err
	}

	var err error
	if !s.blocked.hasAny(saleIDs) {
		start := time.Now()
		err = attempt(lockWait)
		outOfTime := errors.Is(ctx.Err(), context.DeadlineExceeded) && time.Since(start) >= suspiciouslyLong
		if t := s.dialect.troubleIn(err); t != locked && t != tooSlow && (err == nil || !outOfTime) {
			return s.explain(err)
		}
		s.blocked.add(saleIDs)
		if ctx.Err() != nil {
			return s.explain(err)
		}
	}
	// With no wait, this also tells a lock from a statement that is slow by itself.
	if err = attempt(0); err == nil {
		s.blocked.remove(saleIDs)
	}
	return s.explain(err)
}

// lockTables fails if a whole table is out of reach, as while an index is built. Left to a later
// statement, that would fail new orders and let a repeat through, which is how a bad order looks.
func lockTables(ctx context.Context, tx *sql.Tx, c config) error {
	if c.dialect.lockTables == "" {
		return nil
	}
	_, err := tx.ExecContext(ctx, c.prefixed(c.dialect.lockTables))
	return err
}

// A locker locks sales' rows, and returns them as they are now. All writers go in one order, against deadlocks.
type locker func(ctx context.Context, tx *sql.Tx, c config, saleIDs []string, wait time.Duration) ([]sale, error)

var errMissingSale = errors.New("a sale has no row")

// lockByReading finds only the rows that exist. It spares MySQL an upsert, which costs twice as much as the read.
func lockByReading(ctx context.Context, tx *sql.Tx, c config, saleIDs []string, wait time.Duration) ([]sale, error) {
	if wait == 0 && c.dialect.noWaitRead != "" {
		return salesTable.read(ctx, tx, c, c.dialect.noWaitRead, keysOf(saleIDs))
	}
	return salesTable.findCurrent(ctx, tx, c, keysOf(saleIDs))
}

// lockByWriting creates the rows that are missing.
//
// Writing first also means that SQLite never has to upgrade a read lock, and
// that a redelivery fails on a read-only database as any other batch does.
func lockByWriting(ctx context.Context, tx *sql.Tx, c config, saleIDs []string, _ time.Duration) ([]sale, error) {
	sales := make([]sale, len(saleIDs))
	for i, id := range saleIDs {
		sales[i].id = id
	}
	if err := salesTable.insert(ctx, tx, c, sales, c.prefixed(c.dialect.lockSale)); err != nil {
		return nil, err
	}
	return salesTable.findCurrent(ctx, tx, c, keysOf(saleIDs))
}

func keysOf(saleIDs []string) []any {
	keys := make([]any, len(saleIDs))
	for i, id := range saleIDs {
		keys[i] = id
	}
	return keys
}

// limitPostgresWaits also keeps a plan that was cached while the table was small from scanning all of
// it for every batch, just when a sale makes it grow.
func limitPostgresWaits(ctx context.Context, tx *sql.Tx, _ *dialect, wait time.Duration) (undo string, err error) {
	_, err = tx.ExecContext(ctx, fmt.Sprintf(
		"SELECT set_config('lock_timeout', '%d', true), set_config('plan_cache_mode', 'force_custom_plan', true)",
		max(wait.Milliseconds(), 1))) // 0 would be for ever
	return "", err
}

// limitMySQLWaits must change the whole session, which the host's own queries use next.
func limitMySQLWaits(ctx context.Context, tx *sql.Tx, d *dialect, wait time.Duration) (undo string, err error) {
	const set = "SET SESSION innodb_lock_wait_timeout = %d, lock_wait_timeout = %d"
	var forRows, forTables int64
	err = tx.QueryRowContext(ctx, "SELECT @@innodb_lock_wait_timeout, @@lock_wait_timeout LIMIT 1").Scan(&forRows, &forTables)
	if err != nil {
		return "", err
	}
	seconds := int64(max(wait, d.leastWait) / time.Second)
	_, err = tx.ExecContext(ctx, fmt.Sprintf(set, seconds, seconds))
	return fmt.Sprintf(set, forRows, forTables), err
}

// blockedSales were in a batch that waited in vain for a lock, and have not been written since.
type blockedSales struct {
	mu  sync.Mutex
	ids map[string]bool
}

func (b *blockedSales) hasAny(saleIDs []string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.ContainsFunc(saleIDs, func(id string) bool { return b.ids[id] })
}

func (b *blockedSales) add(saleIDs []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ids == nil || len(b.ids) > maxBlockedSales {
		b.ids = map[string]bool{}
	}
	for _, id := range saleIDs {
		b.ids[id] = true
	}
}

func (b *blockedSales) remove(saleIDs []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, id := range saleIDs {
		delete(b.ids, id)
	}
}
