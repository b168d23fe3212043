package orderfile

import (
	"fmt"
	"strings"

	"github.com/seckill/seckill/sqlsink"
)

// queryColumn names the one column of Query, which clients print as a heading.
const queryColumn = "seckill_dump"

// A dialect is how one database spells what Query needs.
type dialect struct {
	sink    sqlsink.Dialect
	toHex   string                      // format of a text column in hexadecimal
	fromHex string                      // format of the text that some bytes spell
	concat  func(parts []string) string // NULL if any part is
	array   string                      // format of the aggregate that makes a JSON array of objects
}

const (
	mysqlArray    = "JSON_ARRAYAGG(JSON_EXTRACT(CONVERT(%s USING utf8mb4), '$'))" // GROUP_CONCAT stops at 1 KiB
	postgresArray = "'[' || string_agg(%s, ',') || ']'"
	sqliteArray   = "'[' || group_concat(%s, ',') || ']'"
)

var (
	mysql    = dialect{sqlsink.MySQL, "HEX(%s)", "X'%x'", concatByFunction, mysqlArray}
	postgres = dialect{sqlsink.Postgres, "encode(convert_to(%s, 'UTF8'), 'hex')", "convert_from(decode('%x', 'hex'), 'UTF8')", concatByOperator, postgresArray}
	sqlite   = dialect{sqlsink.SQLite, "hex(%s)", "CAST(X'%x' AS TEXT)", concatByOperator, sqliteArray}

	// dialects has the names of the databases, and those of their clients.
	dialects = map[string]dialect{
		"mysql": mysql, "mariadb": mysql,
		"postgres": postgres, "postgresql": postgres, "psql": postgres,
		"sqlite": sqlite, "sqlite3": sqlite,
	}
)

func concatByFunction(parts []string) string { return "CONCAT(" + strings.Join(parts, ", ") + ")" }
func concatByOperator(parts []string) string { return strings.Join(parts, " || ") }

// A field is one member of the JSON object that a row of Query holds.
type field struct {
	name, sql string
	quoted    bool
}

func (d dialect) orderFields() []field {
	number := func(column string) field { return field{name: column, sql: column} }
	text := func(column string) field { return field{column + "_hex", fmt.Sprintf(d.toHex, column), true} }
	flag := func(column string) field {
		return field{name: column, sql: "CASE WHEN " + column + " THEN 'true' ELSE 'false' END"}
	}
	return []field{
		{"id", "id", true}, // as a string, which nothing rounds
		text("sale_id"),
		text("user_id"),
		number("quantity"),
		{"state", "state", true},
		number("created_at_ms"),
		number("updated_at_ms"),
		{name: "expires_at_ms", sql: "COALESCE(" + d.concat([]string{"expires_at_ms", "''"}) + ", 'null')"},
		text("idempotency_key"),
		text("metadata"),
		number("sale_stock"),
		text("payment_id"),
		flag("written_off"),
		flag("imported"),
	}
}

// quotasField gathers an order's rows of the quotas' table.
func (d dialect) quotasField(tablePrefix string) field {
	quota := d.object([]field{{"name_hex", fmt.Sprintf(d.toHex, "name"), true}, {name: "max", sql: "max_units"}, {name: "units", sql: "units"}})
	array := fmt.Sprintf(d.array, strings.ReplaceAll(quota, "\n", "\n  "))
	return field{name: "quotas", sql: fmt.Sprintf("COALESCE((SELECT %s\n      FROM %sorder_quotas WHERE order_id = id), 'null')", array, tablePrefix)}
}

// object returns SQL that writes the fields as JSON, with each field on a line of its own.
func (d dialect) object(fields []field) string {
	var parts []string
	before := "{"
	for _, f := range fields {
		quote := ""
		if f.quoted {
			quote = `"`
		}
		parts = append(parts, fmt.Sprintf("\n    '%s\"%s\":%s'", before, f.name, quote), f.sql)
		before = quote + ","
	}
	return strings.ReplaceAll(d.concat(append(parts, "'"+strings.TrimSuffix(before, ",")+"}'")), " \n", "\n")
}

// Query returns SQL that reads a sale's orders from sqlsink's tables, as a File takes them.
//
// The query and its result are plain ASCII without a backslash, so no client's character set or
// escaping can change them, and no sale ID can break out of its quotes. The last row counts the
// others, to expose a file that was cut short. It is one statement, so both see the same orders.
func Query(database, tablePrefix, saleID string) (string, error) {
	d, known := dialects[strings.ToLower(database)]
	if !known {
		return "", fmt.Errorf("DATABASE is %q; want mysql, postgres or sqlite", database)
	}
	if _, err := sqlsink.DDL(d.sink, sqlsink.WithTablePrefix(tablePrefix)); err != nil { // it checks the prefix
		return "", err
	}
	rows := fmt.Sprintf("FROM %sorders WHERE sale_id = "+d.fromHex, tablePrefix, saleID)
	order := append(d.orderFields(), d.quotasField(tablePrefix))
	count := []field{{name: "seckill_count", sql: "COUNT(*)"}}
	return fmt.Sprintf(`SELECT line AS %s FROM (
  SELECT 1 AS part, %s AS line
  %s
  UNION ALL
  SELECT 2, %s
  %[3]s
) AS parts ORDER BY part;
`, queryColumn, d.object(order), rows, d.object(count)), nil
}
