package sqlsink

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"strings"
	"time"

	"github.com/seckill/seckill/internal/run"
)

// schemaVersion is the number of the last file in schema/ for each dialect.
const schemaVersion = 2

// A released file never changes. Each ends by recording its version, and each
// statement must bear being run twice, also concurrently, because MySQL commits
// each one by itself.
//
//go:embed schema/*.sql
var schemaFiles embed.FS

// Migrate creates the tables or brings them up to date. Several instances may
// call it at once, and an interrupted call can be repeated. It waits for other
// transactions on the tables until ctx ends. On a current schema it only reads.
//
// If the user lacks a right, the error names it. Migrate refuses a schema made by
// a newer version of this package, a PostgreSQL database that is not in UTF8,
// and tables that PostgreSQL finds beyond the first schema of the search path.
func (s *Sink) Migrate(ctx context.Context) error {
	if err := s.migrate(ctx); err != nil {
		return fmt.Errorf("sqlsink: migrate: %w", err)
	}
	return nil
}

func (s *Sink) migrate(ctx context.Context) error {
	err := s.upgrade(ctx)
	for s.dialect.troubleIn(err) == locked || s.dialect.troubleIn(err) == lostRace {
		if !run.Pause(ctx, lockWait/2) { // the host's queries queue behind a waiting ALTER TABLE, and need a turn
			return fmt.Errorf("%w while waiting for another transaction: %w", ctx.Err(), err)
		}
		err = s.upgrade(ctx)
	}
	if err != nil {
		return err
	}
	err = s.read(ctx, func(tx *sql.Tx) error { return s.checkTables(ctx, tx) })
	if s.dialect.troubleIn(err) == missing {
		return fmt.Errorf("%smigrations records schema %d, but a part of it is gone: %w", s.prefix, schemaVersion, err)
	}
	s.checked.Store(err == nil)
	return s.explain(err)
}

func (s *Sink) upgrade(ctx context.Context) error {
	version, err := s.storedVersion(ctx)
	switch {
	case s.dialect.troubleIn(err) == denied:
		return fmt.Errorf("the user must be granted SELECT on %smigrations: %w", s.prefix, err)
	case err != nil || version == schemaVersion:
		return err
	case version > schemaVersion:
		return fmt.Errorf("the schema has version %d, newer than this program's %d", version, schemaVersion)
	}
	err = s.runScript(ctx, version)
	if s.dialect.troubleIn(err) == denied {
		return fmt.Errorf("to make schema %d, the user needs %s; another user may run Migrate or the statements of DDL instead: %w",
			schemaVersion, s.dialect.rightsToMigrate, err)
	}
	return err
}

// storedVersion returns 0 for a database without the tables.
func (s *Sink) storedVersion(ctx context.Context) (version int, err error) {
	err = s.read(ctx, func(tx *sql.Tx) error {
		if err := s.checkDatabase(ctx, tx); err != nil {
			return err
		}
		return tx.QueryRowContext(ctx, s.prefixed("SELECT COALESCE(MAX(version), 0) FROM seckill_migrations LIMIT 1")).Scan(&version)
	})
	if s.dialect.troubleIn(err) == missing {
		return 0, nil
	}
	return version, err
}

func (s *Sink) runScript(ctx context.Context, after int) error {
	script, err := s.scriptAfter(after)
	if err != nil {
		return err
	}
	statements := strings.Split(strings.TrimSuffix(strings.TrimSpace(s.dialect.beforeMigrate+script), ";"), ";")
	return s.transact(ctx, time.Now().Add(retryFor), func(conn *session) error {
		tx, _, err := conn.beginWrite(ctx, lockWait)
		if err != nil {
			return err
		}
		for _, statement := range statements {
			if _, err := tx.ExecContext(ctx, statement); err != nil && s.dialect.troubleIn(err) != columnExists {
				return err
			}
		}
		return nil
	})
}

// DDL returns the statements that [Sink.Migrate] runs on an empty database, for
// hosts that have their own migration tool. They also bring older tables up to
// date. Each ends with a semicolon, and they must run in order, in one session.
//
// They can run again, except that SQLite then refuses to add the columns that it
// has already. Of the options, only [WithTablePrefix] has an effect.
func DDL(dialect Dialect, opts ...Option) (string, error) {
	c, err := newConfig(dialect, opts)
	if err != nil {
		return "", err
	}
	return c.scriptAfter(0)
}

func (c config) scriptAfter(version int) (string, error) {
	var script []byte
	for next := version + 1; next <= schemaVersion; next++ {
		file, err := schemaFiles.ReadFile(fmt.Sprintf("schema/%d.%s.sql", next, c.dialect.name))
		if err != nil {
			return "", err
		}
		script = append(script, file...)
	}
	return c.prefixed(string(script)), nil
}
