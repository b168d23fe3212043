package sqlsink

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/seckill/seckill"
)

// ready checks the database and the tables before their first use, since a host need not call Migrate.
// It asks until the answer is yes, because anyone may migrate at any time.
func (s *Sink) ready(ctx context.Context) error {
	if s.checked.Load() {
		return nil
	}
	err := s.read(ctx, func(tx *sql.Tx) error {
		if err := s.checkDatabase(ctx, tx); err != nil {
			return err
		}
		return s.checkTables(ctx, tx)
	})
	if err != nil {
		return seckill.Outage(s.explain(err))
	}
	s.checked.Store(true)
	return nil
}

func (c config) checkDatabase(ctx context.Context, tx *sql.Tx) error {
	if c.dialect.checkDatabase == nil {
		return nil
	}
	return c.dialect.checkDatabase(ctx, tx, c.prefix)
}

// checkTables asks for the columns themselves: MySQL's catalogue hides a table that the user may not read.
func (c config) checkTables(ctx context.Context, tx *sql.Tx) error {
	for _, query := range []string{salesTable.selectAll(c), settingsTable.selectAll(c), ordersTable.selectAll(c), quotasTable.selectAll(c)} {
		if _, err := tx.ExecContext(ctx, query+"WHERE 1 = 0"); err != nil {
			return err
		}
	}
	return nil
}

func checkPostgres(ctx context.Context, tx *sql.Tx, prefix string) error {
	// The last column is a table that the search path finds beyond the schema in which it would be created.
	const query = `SELECT current_setting('server_encoding'), current_setting('client_encoding'), current_schema()::text, (
		SELECT MIN(nspname || '.' || relname) FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
		WHERE relname = ANY($1::text[]) AND pg_table_is_visible(pg_class.oid) AND nspname <> current_schema())`
	var (
		stored, sent    string
		schema, foreign sql.NullString
	)
	tables := array([]any{prefix + salesTable.name, prefix + ordersTable.name, prefix + quotasTable.name, prefix + "migrations"})
	err := tx.QueryRowContext(ctx, query, tables).Scan(&stored, &sent, &schema, &foreign)
	switch {
	case err != nil:
		return err
	case stored != "UTF8":
		return fmt.Errorf("the database's encoding is %s, which would refuse or garble some users' text: use a database in UTF8", stored)
	case sent != "UTF8":
		return fmt.Errorf("the connection's client_encoding is %s, which would garble some users' text: set it to UTF8", sent)
	case foreign.Valid:
		return fmt.Errorf("the search_path starts at schema %q but finds the table %q, which may be another application's: "+
			"if it is, run the statements of DDL to make tables in %[1]q, and otherwise move the sink's tables there", schema.String, foreign.String)
	}
	return nil
}
