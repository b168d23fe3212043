package sqlsink

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A row holds a value for each column: an int64, a string or nil.
type row = []any

type column struct {
	name string
	kind string // "bigint", "boolean" or "text"
}

// An encoder puts many values into one statement, in the way that suits a
// database. Its methods return a piece of SQL and its parameters.
type encoder interface {
	// source is what follows the column names of an INSERT.
	source(columns []column, rows []row) (string, []any)
	// oneOf is the condition that c has one of the values.
	oneOf(c column, values []any) (string, []any)
	// bind puts the values in the place of a format's verbs.
	bind(format string, values []any) (string, []any)
}

// placeholders sends one parameter for each value.
type placeholders struct{}

func (placeholders) source(columns []column, rows []row) (string, []any) {
	args := make([]any, 0, len(rows)*len(columns))
	for _, r := range rows {
		args = append(args, r...)
	}
	return "VALUES " + repeat("("+repeat("?", len(columns))+")", len(rows)), args
}

func (placeholders) oneOf(c column, values []any) (string, []any) {
	return c.name + " IN (" + repeat("?", len(values)) + ")", values
}

func (placeholders) bind(format string, values []any) (string, []any) {
	return fmt.Sprintf(format, slices.Repeat([]any{"?"}, len(values))...), values
}

func repeat(item string, n int) string { return item + strings.Repeat(","+item, n-1) }

// literals writes values into the statement, which spares MySQL preparing
// thousands of parameters for a single use. Text goes as hexadecimal, so it
// needs no escaping and means the same under any sql_mode and character set.
type literals struct{}

func (literals) source(_ []column, rows []row) (string, []any) {
	text := []byte("VALUES ")
	for i, r := range rows {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(appendList(append(text, '('), r, appendHex), ')')
	}
	return string(text), nil
}

func (literals) oneOf(c column, values []any) (string, []any) {
	return c.name + " IN (" + string(appendList(nil, values, appendHex)) + ")", nil
}

func (literals) bind(format string, values []any) (string, []any) {
	texts := make([]any, len(values))
	for i := range values {
		texts[i] = appendList(nil, values[i:i+1], appendHex)
	}
	return fmt.Sprintf(format, texts...), nil
}

func appendHex(text []byte, s string) []byte {
	return append(hex.AppendEncode(append(text, "x'"...), []byte(s)), '\'')
}

// arrays sends one PostgreSQL array for each column. The statement is then the
// same for any number of rows, which matters because pgx keeps every distinct
// statement prepared on the server.
type arrays struct{}

func (arrays) source(columns []column, rows []row) (string, []any) {
	params := make([]string, len(columns))
	args := make([]any, len(columns))
	values := make([]any, len(rows))
	for i, c := range columns {
		for j, r := range rows {
			values[j] = r[i]
		}
		params[i], args[i] = fmt.Sprintf("$%d::%s[]", i+1, c.kind), array(values)
	}
	return "SELECT * FROM unnest(" + strings.Join(params, ", ") + ")", args
}

func (arrays) oneOf(c column, values []any) (string, []any) {
	return c.name + " = ANY($1::" + c.kind + "[])", []any{array(values)}
}

func (arrays) bind(format string, values []any) (string, []any) {
	params := make([]any, len(values))
	for i := range params {
		params[i] = "$" + strconv.Itoa(i+1)
	}
	return fmt.Sprintf(format, params...), values
}

// array returns the text form of an array, which every driver can send.
func array(values []any) string {
	return "{" + string(appendList(nil, values, appendQuoted)) + "}"
}

var arrayEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func appendQuoted(text []byte, s string) []byte {
	return append(append(append(text, '"'), arrayEscapes.Replace(s)...), '"')
}

func appendList(text []byte, values []any, appendString func([]byte, string) []byte) []byte {
	for i, value := range values {
		if i > 0 {
			text = append(text, ',')
		}
		switch value := value.(type) {
		case int64:
			text = strconv.AppendInt(text, value, 10)
		case string:
			text = appendString(text, value)
		default:
			text = append(text, "NULL"...)
		}
	}
	return text
}
