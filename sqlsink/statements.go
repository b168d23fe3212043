package sqlsink

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
)

// table is some columns of one of the sink's tables. The first is its key, or the start of that.
type table[T any] struct {
	name     string // without the prefix
	columns  []column
	required []column // other numbers that have no default: an insert gives them 0
	row      func(T) row
	scan     func(*sql.Rows) (T, error)
}

// insert adds items to the table, in as few statements as the database allows.
// With assignments, an item whose key exists updates that row instead.
func (t table[T]) insert(ctx context.Context, tx *sql.Tx, c config, items []T, assignments ...string) error {
	var tail string
	if len(assignments) > 0 {
		tail = c.dialect.onDuplicate + " " + strings.Join(assignments, ", ")
	}
	return t.insertWith(ctx, tx, c, items, tail)
}

// maxText is how much text fills a statement. With one more row, and all in hexadecimal, it still fits
// in a max_allowed_packet of 4 MiB.
const maxText = 768 << 10

// insertWith ends each statement with tail.
func (t table[T]) insertWith(ctx context.Context, tx *sql.Tx, c config, items []T, tail string) error {
	columns := slices.Concat(t.columns, t.required)
	head := fmt.Sprintf("INSERT INTO %s%s (%s) ", c.prefix, t.name, names(columns))
	rows, text := make([]row, 0, min(len(items), c.dialect.maxRows)), 0
	for i, item := range items {
		r := t.row(item)
		for range t.required {
			r = append(r, int64(0))
		}
		rows, text = append(rows, r), text+textBytes(r)
		if len(rows) < c.dialect.maxRows && text < maxText && i < len(items)-1 {
			continue
		}
		source, args := c.dialect.encoder.source(columns, rows)
		if _, err := tx.ExecContext(ctx, head+source+" "+tail, args...); err != nil {
			return err
		}
		rows, text = rows[:0], 0
	}
	return nil
}

func textBytes(r row) (n int) {
	for _, value := range r {
		if text, ok := value.(string); ok {
			n += len(text)
		}
	}
	return n
}

// replace overwrites the rows that have the items' keys.
func (t table[T]) replace(ctx context.Context, tx *sql.Tx, c config, items []T) error {
	var assignments []string
	for _, col := range t.columns[1:] {
		assignments = append(assignments, col.name+" = "+fmt.Sprintf(c.dialect.proposed, col.name))
	}
	return t.insert(ctx, tx, c, items, assignments...)
}

// find returns the rows that have one of the keys, perhaps as they were when the transaction began.
func (t table[T]) find(ctx context.Context, tx *sql.Tx, c config, keys []any) ([]T, error) {
	return t.read(ctx, tx, c, c.dialect.plainRead, keys)
}

// findCurrent returns those rows as they are now. On MySQL, a key that has no row locks the gap in
// which it would be, and so holds up other sales.
func (t table[T]) findCurrent(ctx context.Context, tx *sql.Tx, c config, keys []any) ([]T, error) {
	return t.read(ctx, tx, c, cmp.Or(c.dialect.lockingRead, c.dialect.plainRead), keys)
}

// maxKeys is SQLite's limit on parameters before 3.32. MariaDB makes a join of a longer list, which
// may scan the table and lock all of it.
const maxKeys = 999

func (t table[T]) read(ctx context.Context, tx *sql.Tx, c config, clause string, keys []any) ([]T, error) {
	var found []T
	for chunk := range slices.Chunk(keys, maxKeys) {
		condition, args := c.dialect.encoder.oneOf(t.columns[0], chunk)
		items, err := t.query(ctx, tx, t.selectAll(c)+fmt.Sprintf(clause, condition), args)
		if err != nil {
			return nil, err
		}
		found = append(found, items...)
	}
	return found, nil
}

// page returns the first rows of a clause, which is a format with a verb for each value.
func (t table[T]) page(ctx context.Context, tx *sql.Tx, c config, clause string, size int, values ...any) ([]T, error) {
	clause, args := c.dialect.encoder.bind(c.prefixed(clause), values)
	return t.query(ctx, tx, fmt.Sprintf("%s%s LIMIT %d", t.selectAll(c), clause, size), args)
}

func (t table[T]) selectAll(c config) string {
	return fmt.Sprintf("SELECT %s FROM %s%s ", names(t.columns), c.prefix, t.name)
}

func (t table[T]) query(ctx context.Context, tx *sql.Tx, query string, args []any) ([]T, error) {
	rows, err := tx.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var items []T
	for rows.Next() {
		item, err := t.scan(rows)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, rows.Err()
}

func names(columns []column) string {
	list := make([]string, len(columns))
	for i, c := range columns {
		list[i] = c.name
	}
	return strings.Join(list, ", ")
}
