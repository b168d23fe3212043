package sqlsink

import (
	"context"
	"database/sql"
	"strconv"
	"strings"
	"time"
)

// Dialect is the kind of database behind a [Sink].
type Dialect int

// The dialects. MySQL also serves MariaDB.
const (
	MySQL Dialect = iota + 1
	Postgres
	SQLite
)

// dialect holds all that differs between databases, apart from the schema.
type dialect struct {
	name    string // in the names of the schema files
	encoder encoder
	maxRows int // in one statement

	onDuplicate   string // starts the assignments of an upsert
	skipDuplicate string // ends an insert of quotas, and passes over those that exist
	lockSale      string // the assignment of an upsert that only locks a sale's row
	proposed      string // format of a column's new value in an upsert

	// These follow a table's name, and are formats of a condition on its key.
	plainRead   string
	lockingRead string // reads rows as they are now; empty where one who holds a sale's row cannot see its past
	noWaitRead  string // fails at once on a locked row; empty where limitWaits can see to that

	// afterID follows the table's name to select a sale's orders after an ID. It
	// must start in the index at that ID, or reading a sale takes quadratic time.
	afterID string

	beforeRead  string // optional; runs before the transaction
	readOptions sql.TxOptions

	// oneLock means that a writer locks the whole database. The next three are then not needed.
	oneLock bool
	// limitWaits bounds a transaction's waits for locks, and returns any statement that must follow it.
	limitWaits func(ctx context.Context, tx *sql.Tx, d *dialect, wait time.Duration) (undo string, err error)
	leastWait  time.Duration
	lockTables string // takes the locks on whole tables that any writer needs, and keeps out no other writer

	checkDatabase   func(ctx context.Context, tx *sql.Tx, prefix string) error // optional
	beforeMigrate   string                                                     // optional
	rightsToMigrate string

	trouble func(err error) trouble // of err itself, not of what it wraps
}

// mysqlRead has a limit because sql_select_limit would otherwise drop rows without a word.
const mysqlRead = "WHERE %s LIMIT 1000000000"

var dialects = map[Dialect]*dialect{
	MySQL: {
		name:          "mysql",
		encoder:       literals{},
		maxRows:       1000,
		onDuplicate:   "ON DUPLICATE KEY UPDATE",
		skipDuplicate: "ON DUPLICATE KEY UPDATE units = units",
		lockSale:      "held = seckill_sales.held",
		proposed:      "VALUES(%s)",
		plainRead:     mysqlRead,
		lockingRead:   "FORCE INDEX (PRIMARY) " + mysqlRead + " FOR UPDATE", // a scan would lock other sales' rows
		afterID:       "FORCE INDEX (seckill_orders_by_sale) WHERE sale_id = %s AND id > %s ORDER BY id",
		// With autocommit off, the pool's last user has left a transaction open, in which the isolation
		// level cannot be set. Beginning another would commit it too.
		beforeRead:      "COMMIT AND NO CHAIN NO RELEASE",
		readOptions:     sql.TxOptions{Isolation: sql.LevelRepeatableRead},
		limitWaits:      limitMySQLWaits,
		leastWait:       time.Second,
		lockTables:      "SELECT 1 FROM seckill_sales, seckill_orders, seckill_order_quotas WHERE 1 = 0 FOR UPDATE",
		rightsToMigrate: "the CREATE, ALTER, INSERT and UPDATE privileges",
		trouble:         mysqlTrouble,
	},
	Postgres: {
		name:          "postgres",
		encoder:       arrays{},
		maxRows:       1000,
		onDuplicate:   "ON CONFLICT (id) DO UPDATE SET",
		skipDuplicate: "ON CONFLICT DO NOTHING",
		lockSale:      "held = 0 WHERE FALSE", // writes no new version of the row
		proposed:      "excluded.%s",
		plainRead:     "WHERE %s",
		afterID:       "WHERE (sale_id, id) > (%[1]s, %[2]s) AND sale_id <= %[1]s ORDER BY sale_id, id",
		readOptions:   sql.TxOptions{Isolation: sql.LevelRepeatableRead},
		limitWaits:    limitPostgresWaits,
		lockTables:    "LOCK TABLE seckill_sales, seckill_orders, seckill_order_quotas IN ROW EXCLUSIVE MODE",
		checkDatabase: checkPostgres,
		// Concurrent CREATE TABLE IF NOT EXISTS can fail. The key spells "seckill".
		beforeMigrate:   "SELECT pg_advisory_xact_lock(x'7365636b696c6c'::bigint);",
		rightsToMigrate: "the CREATE privilege on the schema, and must own the tables",
		trouble:         postgresTrouble,
	},
	SQLite: {
		name:          "sqlite",
		encoder:       placeholders{},
		maxRows:       999 / len(orderColumns), // the parameter limit before SQLite 3.32
		onDuplicate:   "ON CONFLICT (id) DO UPDATE SET",
		skipDuplicate: "ON CONFLICT DO NOTHING",
		lockSale:      "held = held",
		proposed:      "excluded.%s",
		plainRead:     "WHERE %s",
		afterID:       "WHERE sale_id = %s AND id > %s ORDER BY id",
		readOptions:   sql.TxOptions{ReadOnly: true}, // or a driver's _txlock=immediate takes the writers' lock
		oneLock:       true,
		trouble:       sqliteTrouble,
	},
}

// serverDialect returns the sink's dialect as its server speaks it. MySQL has deprecated VALUES() in
// favour of a row alias, which MariaDB lacks, as do others that report a version of 8 or less. Only
// MariaDB can be told not to wait for locks at all, and MySQL has had NOWAIT since version 8.
func (s *Sink) serverDialect(ctx context.Context, tx *sql.Tx) (*dialect, error) {
	if s.dialect != dialects[MySQL] {
		return s.dialect, nil
	}
	if known := s.spoken.Load(); known != nil {
		return known, nil
	}
	var version string
	if err := tx.QueryRowContext(ctx, "SELECT VERSION() LIMIT 1").Scan(&version); err != nil {
		return nil, err
	}
	spoken := *s.dialect
	majorText, _, _ := strings.Cut(version, ".")
	major, _ := strconv.Atoi(majorText)
	mariaDB := strings.Contains(version, "MariaDB")
	if mariaDB {
		spoken.leastWait = 0
	}
	if !mariaDB && major >= 8 {
		spoken.noWaitRead = spoken.lockingRead + " NOWAIT"
	}
	if !mariaDB && major >= 9 {
		spoken.onDuplicate, spoken.proposed = "AS proposed ON DUPLICATE KEY UPDATE", "proposed.%s"
	}
	s.spoken.Store(&spoken)
	return &spoken, nil
}
