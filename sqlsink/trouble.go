package sqlsink

import (
	"errors"
	"regexp"
	"strings"
)

// trouble is what a database's error says about itself. Only errors that no order and no size of
// batch can cause count as an outage, since the worker waits an outage out and parks nothing.
type trouble int

const (
	unknownTrouble trouble = iota
	columnExists           // a migration has added it already
	missing                // a table or a column
	denied                 // the user lacks a privilege
	tooSlow                // the server has cut a statement short
	locked                 // the wait for a lock has run out
	lostRace               // another transaction was in the way, and a new try may succeed
	spoiledSession         // an outage, unless a new session does better
	outage
)

// callbackError marks an error of the function of [WithOnChange]. Which of the host's tables that uses
// may depend on the order, so one that is missing, denied or slow is no outage.
type callbackError struct{ error }

func (e callbackError) Unwrap() error { return e.error }

func fromCallback(err error) bool { return errors.As(err, new(callbackError)) }

// troubleIn looks at each error in the tree alone, because a wrapper's message may quote users' text.
func (d *dialect) troubleIn(err error) trouble {
	if err == nil {
		return unknownTrouble
	}
	worst := d.trouble(err)
	switch wrapper := err.(type) { //nolint:errorlint // this is the walk
	case interface{ Unwrap() error }:
		worst = max(worst, d.troubleIn(wrapper.Unwrap()))
	case interface{ Unwrap() []error }:
		for _, cause := range wrapper.Unwrap() {
			worst = max(worst, d.troubleIn(cause))
		}
	}
	return worst
}

// The driver's error has no method that gives its number.
var mysqlNumber = regexp.MustCompile(`^Error (\d+)(?: \(\w{5}\))?: `)

func mysqlTrouble(err error) trouble {
	number := mysqlNumber.FindStringSubmatch(err.Error())
	if number == nil {
		return unknownTrouble
	}
	switch number[1] {
	case "1060":
		return columnExists
	case "1146", "1054":
		return missing
	case "1142", "1143":
		return denied
	case "1969", "3024", "1317": // max_statement_time, max_execution_time, KILL QUERY
		return tooSlow
	case "1205", "3572":
		return locked
	case "1213", "1020", "1412": // a deadlock, a write under a stale snapshot, a table rebuilt since the snapshot
		return lostRace
	case "1290", "1792", "1836": // read-only
		return spoiledSession
	case "1021", "1114", // a full disk or table
		"3", "1026", "1030", // a write that failed
		"1040", "1203", "1226", // too many connections or queries
		"1047", "1053", "1927": // a node that is not ready, is shutting down, or has ended the session
		return outage
	}
	return unknownTrouble
}

func postgresTrouble(err error) trouble {
	coded, ok := err.(interface{ SQLState() string })
	if !ok {
		return unknownTrouble
	}
	switch coded.SQLState() {
	case "42P01", "42703":
		return missing
	case "42501":
		return denied
	case "57014":
		return tooSlow
	case "55P03":
		return locked
	case "40P01", "40001": // a deadlock, a serialization failure
		return lostRace
	case "25006", // read-only
		"26000", "42P05": // a pooler has mixed up the driver's prepared statements
		return spoiledSession
	case "53000", "53100", "58030", // a full or failing disk
		"53300",                   // too many connections
		"08000", "08003", "08006", // a pooler has lost its connection
		"57P01", "57P02", "57P03": // the server is shutting down or starting
		return outage
	}
	return unknownTrouble
}

// sqliteTrouble goes by SQLite's own words, which are all that its drivers have in common. A read-only
// session is kept: there is no failover to follow, and a database in memory would go with it.
func sqliteTrouble(err error) trouble {
	message := strings.TrimPrefix(strings.TrimPrefix(err.Error(), "sqlite3: "), "SQL logic error: ")
	switch {
	case hasAnyPrefix(message, "duplicate column name"):
		return columnExists
	case hasAnyPrefix(message, "no such table", "no such column"):
		return missing
	case hasAnyPrefix(message, "database is locked", "database table is locked", "database schema is locked"):
		return lostRace
	case hasAnyPrefix(message, "database or disk is full", "disk I/O error", "attempt to write a readonly database",
		"unable to open database file", "database disk image is malformed"):
		return outage
	}
	return unknownTrouble
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(s, prefix) {
			return true
		}
	}
	return false
}
