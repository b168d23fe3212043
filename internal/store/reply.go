package store

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/seckill/seckill/internal/model"
)

// Code is a script's answer.
type Code byte

// The codes. base.lua has the same list; 0, 1 and 2 are the tutorial's.
const (
	OK            Code = '0'
	OutOfStock    Code = '1'
	Duplicate     Code = '2'
	LimitExceeded Code = '3'
	Repeat        Code = '4'
	NotStarted    Code = '5'
	Ended         Code = '6'
	Paused        Code = '7'
	NotFound      Code = '8'
	Damaged       Code = '9'
	Busy          Code = 'B'
	NoOrder       Code = 'N'
	OrderState    Code = 'S'
	AlreadyPaid   Code = 'A'
	QuotaExceeded Code = 'Q'
	NoIDs         Code = 'I'
	LineFirst     Code = 'F' // it is not yet known whether somebody who waits can use the units
	NoLine        Code = 'W'
	NotInLine     Code = 'U'
	Joined        Code = 'J'
	Postponed     Code = 'P' // the run had done enough work, and the question must be asked again
	Conflict      Code = 'C' // what Go had read has changed since
)

var codeErrors = [256]error{
	OutOfStock:    model.ErrOutOfStock,
	Duplicate:     model.ErrDuplicateOrder,
	LimitExceeded: model.ErrLimitExceeded,
	NotStarted:    model.ErrNotStarted,
	Ended:         model.ErrEnded,
	Paused:        model.ErrPaused,
	NotFound:      model.ErrSaleNotFound,
	Damaged:       model.ErrSaleDamaged,
	Busy:          model.ErrSaleBusy,
	NoOrder:       model.ErrOrderNotFound,
	OrderState:    model.ErrOrderState,
	AlreadyPaid:   model.ErrAlreadyPaid,
	QuotaExceeded: model.ErrQuotaExceeded,
	NoIDs:         errors.New("seckill: order IDs have run out, since Redis's clock is past the year 2089"),
	LineFirst:     fmt.Errorf("%w: its line is being served", model.ErrSaleBusy),
	NoLine:        model.Invalidf("the sale was created without a Line"),
	NotInLine:     model.ErrNotInLine,
	Postponed:     fmt.Errorf("%w: Redis had no time for the call", model.ErrSaleBusy),
	Conflict:      fmt.Errorf("%w: others keep changing it", model.ErrSaleBusy),
}

// Err returns the error that the code stands for, or nil for OK.
func (c Code) Err() error {
	if err := codeErrors[c]; err != nil || c == OK {
		return err
	}
	return model.Unknown(fmt.Errorf("unexpected reply code %q", byte(c)))
}

// AsksAgain reports whether the question belongs in a later batch.
func (c Code) AsksAgain() bool { return c == Postponed || c == LineFirst }

// reply is the strings that a script returned, read from the front. Past the end they are empty.
type reply struct {
	items []string
	now   time.Time
	// count is the partition's change count. If the run made a change, before is the instance's count until then.
	count, before int64
	isChange      bool

	// events are what the change did, and repeats what earlier ones did that it tells the caller of. Each has a NUL before it.
	events, repeats []byte
	// unremembered marks a change that the journal cannot bring back.
	unremembered bool
}

func (r *reply) more() bool { return len(r.items) > 0 }

func (r *reply) text() string {
	if !r.more() {
		return ""
	}
	first := r.items[0]
	r.items = r.items[1:]
	return first
}

func (r *reply) code() Code {
	code, _ := r.codeAndText()
	return code
}

// codeAndText reads a code, and whatever is joined to it.
func (r *reply) codeAndText() (Code, string) {
	text := r.text()
	if text == "" {
		return 0, ""
	}
	return Code(text[0]), text[1:]
}

func (r *reply) number() int64 { return parseNumber(r.text()) }

func parseNumber(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

// score reads a sorted set's, which miniredis may write as 1e+06.
func (r *reply) score() int64 {
	n, _ := strconv.ParseFloat(r.text(), 64)
	return int64(n)
}

// takeEntry returns the events of the queue's entry, if that follows the reply. They stay at its end, to be remembered.
func (r *reply) takeEntry() []string {
	at := slices.Index(r.items, "&") // KEPT_ENTRY
	if at < 0 {
		return nil
	}
	r.items = slices.Delete(r.items, at, at+1)
	return r.items[at:]
}

func (r *reply) remember(event string) { r.events = append(append(r.events, 0), event...) }

func (r *reply) rememberRepeat(event string) { r.repeats = append(append(r.repeats, 0), event...) }
