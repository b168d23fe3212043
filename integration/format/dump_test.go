package format_test

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/rueidis"

	"github.com/seckill/seckill/sqlsink"
)

// dumpRedis returns the commands that rebuild the data: one on each line, with
// its arguments as Go string literals.
func dumpRedis(redis *miniredis.Miniredis) string {
	var dump strings.Builder
	command := func(name string, args ...string) {
		dump.WriteString(name)
		for _, arg := range args {
			dump.WriteString(" " + strconv.Quote(arg))
		}
		dump.WriteString("\n")
	}
	for _, key := range redis.Keys() {
		switch kind := redis.Type(key); kind {
		case "string":
			command("SET", key, must(redis.Get(key)))
		case "hash":
			for _, field := range must(redis.HKeys(key)) {
				command("HSET", key, field, redis.HGet(key, field))
			}
		case "zset":
			for _, member := range must(redis.ZMembers(key)) {
				command("ZADD", key, strconv.FormatFloat(must(redis.ZScore(key, member)), 'f', -1, 64), member)
			}
		case "stream":
			entries := must(redis.Stream(key))
			for _, entry := range entries {
				command("XADD", slices.Concat([]string{key, entry.ID}, entry.Values)...)
			}
			if len(entries) == 0 {
				command("XADD", key, "MAXLEN", "0", "0-1", "", "")
			}
		default:
			panic("cannot dump a " + kind)
		}
	}
	return dump.String()
}

func loadRedis(ctx context.Context, client rueidis.Client, dump string) {
	for line := range strings.Lines(dump) {
		name, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		var args []string
		for rest != "" {
			quoted := must(strconv.QuotedPrefix(rest))
			args = append(args, must(strconv.Unquote(quoted)))
			rest = strings.TrimPrefix(rest[len(quoted):], " ")
		}
		check(client.Do(ctx, client.B().Arbitrary(name).Keys(args[0]).Args(args[1:]...).Build()).Error())
	}
}

// dumpSQL returns the schema and the rows.
func dumpSQL(db *sql.DB, dialect sqlsink.Dialect) string {
	dump := must(sqlsink.DDL(dialect))
	for _, table := range []string{"seckill_sales", "seckill_orders", "seckill_order_quotas"} {
		dump += dumpTable(db, dialect, table)
	}
	return dump
}

func dumpTable(db *sql.DB, dialect sqlsink.Dialect, table string) string {
	rows := must(db.Query("SELECT * FROM " + table + " ORDER BY 1, 2"))
	defer rows.Close()
	columns := must(rows.Columns())
	var tuples []string
	for rows.Next() {
		values, targets := make([]any, len(columns)), make([]any, len(columns))
		for i := range targets {
			targets[i] = &values[i]
		}
		check(rows.Scan(targets...))
		var literals []string
		for _, value := range values {
			literals = append(literals, literal(dialect, value))
		}
		tuples = append(tuples, "    ("+strings.Join(literals, ", ")+")")
	}
	check(rows.Err())
	return fmt.Sprintf("\nINSERT INTO %s (%s) VALUES\n%s;\n", table, strings.Join(columns, ", "), strings.Join(tuples, ",\n"))
}

// fromHex spells text whose backslash or line break a server or loadSQL could misread.
var fromHex = map[sqlsink.Dialect]string{
	sqlsink.MySQL:    "x'%x'",
	sqlsink.Postgres: "convert_from(decode('%x', 'hex'), 'UTF8')",
	sqlsink.SQLite:   "CAST(x'%x' AS TEXT)",
}

func literal(dialect sqlsink.Dialect, value any) string {
	switch value.(type) {
	case nil:
		return "NULL"
	case int64, bool:
		return fmt.Sprint(value)
	}
	text := fmt.Sprintf("%s", value)
	if strings.ContainsAny(text, "\\\r\n") {
		return fmt.Sprintf(fromHex[dialect], text)
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}

// loadSQL uses one session, as sqlsink's DDL requires.
func loadSQL(ctx context.Context, db *sql.DB, dump string) {
	conn := must(db.Conn(ctx))
	defer conn.Close()
	for statement := range strings.SplitSeq(strings.TrimSuffix(dump, ";\n"), ";\n") {
		must(conn.ExecContext(ctx, statement))
	}
}
