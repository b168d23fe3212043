package sqlsink

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/seckill/seckill"
)

const defaultPrefix = "seckill_"

// validPrefix needs no quoting, means the same in every database, and leaves
// room within PostgreSQL's 63 bytes for a name.
var validPrefix = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,39}$`)

// Sink is a [seckill.OrderSink] and a [seckill.SaleStore] on a SQL database. It is
// safe for concurrent use, and any number of processes may share its tables.
type Sink struct {
	config
	db      *sql.DB
	share   *share
	blocked blockedSales
	spoken  atomic.Pointer[dialect] // see serverDialect
	checked atomic.Bool             // see ready
}

var (
	_ seckill.OrderSink = (*Sink)(nil)
	_ seckill.SaleStore = (*Sink)(nil)
)

// New returns a sink on db, which it borrows and never closes. It does not
// touch the database: call [Sink.Migrate] to create the tables. A bad argument
// is [seckill.ErrInvalid].
//
// The sink uses at most 16 connections at once. If db has a limit on them, it
// uses at most a third, and at least one.
func New(db *sql.DB, dialect Dialect, opts ...Option) (*Sink, error) {
	if db == nil {
		return nil, invalid("db is nil")
	}
	c, err := newConfig(dialect, opts)
	if err != nil {
		return nil, err
	}
	s := &Sink{config: c, db: db}
	s.share = newShare(s.maxConnections)
	return s, nil
}

// enoughConnections is one for each partition's worker.
const enoughConnections = 16

// maxConnections leaves the host most of its pool and of its server, however long the sink's statements wait.
func (s *Sink) maxConnections() int {
	if s.dialect.oneLock { // taking turns is cheaper and fairer than failing on that lock and trying again
		return 1
	}
	if pool := s.db.Stats().MaxOpenConnections; pool > 0 {
		return min(max(pool/3, 1), enoughConnections)
	}
	return enoughConnections
}

// Option configures a [Sink].
type Option func(*config)

// WithTablePrefix sets the start of every table's name. The default is
// "seckill_". A prefix is 1 to 40 lower-case ASCII letters, digits and
// underscores, and does not start with a digit.
func WithTablePrefix(prefix string) Option {
	return func(c *config) { c.prefix = prefix }
}

// WithOnChange sets a function that writes the host's own tables. It runs at
// the end of a batch's transaction, with the changes that are new to the
// database in the order of the batch, and not at all if there are none. So what
// it writes through tx is committed exactly once for each change.
//
// It may run concurrently for different sales, and again after a rollback, so
// it should have no effect outside tx. It must not end tx or call the sink, and
// must return every error that tx gives it. An error rolls the batch back, and
// may be marked with [seckill.Permanent] or [seckill.Outage].
func WithOnChange(f func(ctx context.Context, tx *sql.Tx, changes []Change) error) Option {
	return func(c *config) { c.onChange = f }
}

// Change is a state of an order that the database did not have before.
type Change struct {
	Order seckill.Order
	// Previous is the state that Order replaces, or "" if the order is new. A
	// new order may be in any state. Both are Pending for an order that was extended.
	Previous seckill.State
	// Taken is how far the host's own count of unsold units should fall. It is
	// negative when units go back on sale. It is 0 for a payment in time, for a
	// write-off, and when an imported order first arrives. If an order's earlier
	// states never arrived, it includes what they would have taken.
	Taken int64
}

type config struct {
	dialect  *dialect
	prefix   string
	onChange func(context.Context, *sql.Tx, []Change) error
}

func newConfig(d Dialect, opts []Option) (config, error) {
	c := config{dialect: dialects[d], prefix: defaultPrefix}
	if c.dialect == nil {
		return config{}, invalid("dialect %d is not MySQL, Postgres or SQLite", d)
	}
	for _, opt := range opts {
		if opt == nil {
			return config{}, invalid("an option is nil")
		}
		opt(&c)
	}
	if !validPrefix.MatchString(c.prefix) {
		return config{}, invalid("table prefix %q must be 1 to 40 of a-z, 0-9 and _, and not start with a digit", c.prefix)
	}
	return c, nil
}

// prefixed renames the tables in SQL that was written for the default prefix.
func (c config) prefixed(text string) string {
	return strings.ReplaceAll(text, defaultPrefix, c.prefix)
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("sqlsink: %w: %s", seckill.ErrInvalid, fmt.Sprintf(format, args...))
}
