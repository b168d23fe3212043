package orderfile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/seckill/seckill"
)

// This file finds orders that are well formed, but were probably changed on their way here.

const (
	remakeAdvice = `make the file with "seckillctl query SALE DATABASE | CLIENT > FILE"`

	// clockSlack lets the clocks of Redis's machines differ a little, and is less than two zones do.
	clockSlack = 10 * time.Minute
	// widestZone is the most by which a wrong zone moves a time.
	widestZone = 14*time.Hour + clockSlack
	// longestLife is far more than an order has, and far less than a time in microseconds gives it.
	longestLife = 290 * 365 * 24 * time.Hour
)

var (
	errRoundedIDs = errors.New("the IDs look rounded, as jq, JavaScript and spreadsheets round long numbers; " + remakeAdvice)
	errBareRow    = errors.New("the order has created_at_ms and no quotas, as a row of sqlsink's table of orders does: " +
		"any quotas are in another table, and a database's client can change users' text; " + remakeAdvice)
)

// checkQuotas finds a row that was taken straight from sqlsink's table.
func checkQuotas(r record) error {
	if r.CreatedAtMs != "" && !r.fromQuery() && !slices.Contains(r.names, "quotas") {
		return errBareRow
	}
	return nil
}

// madeAt returns the second that an ID has in its upper half.
func madeAt(id seckill.OrderID) time.Time {
	return time.Date(2022, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(id>>32) * time.Second)
}

// checkTimes finds times in the wrong unit or zone, which would make live holds expire.
func checkTimes(o seckill.Order) error {
	// A time may lag far behind an earlier one if Redis's clock was ahead, and has been put back.
	lags := func(t, earlier time.Time) bool {
		return t.Year() <= 1970 || earlier.Sub(t) > clockSlack && earlier.Sub(t) <= widestZone
	}
	follows := func(t time.Time) bool { return !lags(t, o.CreatedAt) && t.Sub(o.CreatedAt) <= longestLife }
	var fault string
	switch made := madeAt(o.ID); {
	case !o.Imported && (lags(o.CreatedAt, made) || o.CreatedAt.Sub(made) > clockSlack):
		fault = fmt.Sprintf("the ID %d was made at %s", o.ID, made.Format(time.RFC3339))
	case !follows(o.UpdatedAt):
		fault = "updated_at is " + o.UpdatedAt.Format(time.RFC3339)
	case !o.ExpiresAt.IsZero() && !follows(o.ExpiresAt):
		fault = "expires_at is " + o.ExpiresAt.Format(time.RFC3339)
	default:
		return nil
	}
	return fmt.Errorf("created_at is %s, but %s; look for a wrong zone, or for seconds in place of milliseconds",
		o.CreatedAt.Format(time.RFC3339), fault)
}

// numericIDs watches the IDs that a file has as JSON numbers. About one true ID in a hundred looks
// rounded, so it takes all of them to accuse a file.
type numericIDs struct {
	count   int
	rounded int // those that are what a float64 prints as
}

func (n *numericIDs) add(written []byte, id seckill.OrderID) {
	if bytes.HasPrefix(written, []byte(`"`)) {
		return
	}
	n.count++
	if id.String() == strconv.FormatFloat(float64(id), 'f', -1, 64) {
		n.rounded++
	}
}

func (n numericIDs) check() error {
	if n.count > 0 && n.rounded == n.count {
		return errRoundedIDs
	}
	return nil
}
