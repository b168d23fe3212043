// Package orderfile reads the files of orders that audit and restore take, and writes the SQL that
// makes one from sqlsink's tables.
package orderfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/cmd/seckillctl/internal/typed"
)

// Opening is the first line of an export. It lets a reader tell that the last one is missing.
const Opening = `{"seckill_export":"ends with a count"}`

// Closing returns the last line of an export.
func Closing(orders int) string { return fmt.Sprintf(`{"seckill_count":%d}`, orders) }

// A File reads orders once, and remembers where they stood.
type File struct {
	Name string
	// Trusted makes a warning of what looks wrong, but could be right.
	Trusted bool
	// Warn is told of each kind of doubt once.
	Warn func(message string)

	// Newest is the order that changed last, among those read so far.
	Newest seckill.Order
	// IsExport means that an Opening has been read.
	IsExport bool

	line        int // on which the last order began
	owners      map[seckill.OrderID]owner
	warned      map[string]bool
	awaitsCount bool
	uncounted   int // orders since the last count
	numericIDs  numericIDs
}

// An owner is the user whom a line gives an order to.
type owner struct {
	userID string
	line   int
}

// An Error is a fault in a file.
type Error struct{ error }

var errNoCount = errors.New("it is cut short, since the count of its orders is missing; make the file again")

// Orders yields each order of r as it is read, and ends at the first error. Some faults show only at
// the end, so read the whole file before acting on any of it.
func (f *File) Orders(r io.Reader) iter.Seq2[seckill.Order, error] {
	return func(yield func(seckill.Order, error) bool) {
		f.owners, f.warned = map[seckill.OrderID]owner{}, map[string]bool{}
		objects := newSplitter(r)
		order, err := f.next(objects)
		for ; err == nil; order, err = f.next(objects) {
			if !yield(order, nil) {
				return
			}
		}
		if errors.Is(err, io.EOF) {
			err = f.checkEnd()
		}
		if err != nil {
			yield(seckill.Order{}, f.badLine(f.line, err))
		}
	}
}

// next returns the next order, and checks any count on the way to it.
func (f *File) next(objects *splitter) (seckill.Order, error) {
	for {
		object, line, err := objects.next()
		f.line = line
		if err != nil {
			return seckill.Order{}, err
		}
		r, err := decodeRecord(object)
		switch {
		case err != nil:
			return seckill.Order{}, err
		case r.Export != "" && f.awaitsCount:
			return seckill.Order{}, errNoCount
		case r.Export != "":
			f.IsExport, f.awaitsCount, f.uncounted = true, true, 0
		case r.Count == "":
			return f.accept(r)
		default:
			if count, err := typed.Whole[int](string(r.Count)); err != nil || count != f.uncounted {
				return seckill.Order{}, fmt.Errorf("its count is %.20s, but it has %d orders; "+
					"make the file again or, if you took lines out, correct the count", r.Count, f.uncounted)
			}
			f.awaitsCount, f.uncounted = false, 0
		}
	}
}

func (f *File) accept(r record) (seckill.Order, error) {
	order, err := r.order()
	if err != nil {
		return order, err
	}
	f.numericIDs.add(r.ID, order.ID)
	if other, seen := f.owners[order.ID]; seen && other.userID != order.UserID {
		return order, f.withCause(fmt.Errorf("line %d gives order %d to user %q", other.line, order.ID, other.userID))
	}
	if err := cmp.Or(f.doubt("times", checkTimes(order)), f.doubt("quotas", checkQuotas(r))); err != nil {
		return order, err
	}
	if r.SaleStock == "" {
		f.warn("stock", errors.New("the order has no sale_stock, so a sink will get 0 as its bound against overselling"))
	}
	for _, name := range r.names {
		if !knownNames[name] {
			f.warn("field "+name, fmt.Errorf("ignoring the unknown field %.40q", name))
		}
	}

	f.owners[order.ID] = owner{order.UserID, f.line}
	if r.fromQuery() && !f.awaitsCount {
		f.awaitsCount, f.uncounted = true, 0
	}
	f.uncounted++
	if !order.UpdatedAt.Before(f.Newest.UpdatedAt) {
		f.Newest = order
	}
	return order, nil
}

func (f *File) checkEnd() error {
	if f.awaitsCount {
		return errNoCount
	}
	if err := f.doubt("IDs", f.numericIDs.check()); err != nil {
		return err
	}
	if f.uncounted > 0 {
		f.warn("count", errors.New("it ends without a count of its orders, so nothing shows whether it is whole"))
	}
	return nil
}

// doubt takes the result of a check that can be mistaken.
func (f *File) doubt(kind string, err error) error {
	switch {
	case err == nil:
	case f.Trusted:
		f.warn(kind, err)
	default:
		return fmt.Errorf("%w; if you are sure that the file is right, give -trust-file", err)
	}
	return nil
}

func (f *File) warn(kind string, err error) {
	if !f.warned[kind] {
		f.warned[kind] = true
		f.Warn(f.badLine(f.line, err).Error())
	}
}

// Blame makes an error of Audit name the line. Audit checks each order as it gets it, so the one
// that it refuses is the last one read.
func (f *File) Blame(err error) error {
	var own Error
	switch {
	case errors.As(err, &own):
		return own
	case f.line > 0 && errors.Is(err, seckill.ErrInvalid):
		return f.badLine(f.line, f.withCause(err))
	}
	return err
}

// BlameOrder returns an error that names the line of an order.
func (f *File) BlameOrder(id seckill.OrderID, fault string) error {
	return f.badLine(f.owners[id].line, errors.New(fault))
}

// withCause adds the likely cause to an error that rounding could have led to.
func (f *File) withCause(err error) error {
	if rounded := f.numericIDs.check(); rounded != nil {
		return fmt.Errorf("%w; %w", err, rounded)
	}
	return err
}

func (f *File) badLine(line int, err error) error {
	return Error{fmt.Errorf("%s, line %d: %w", f.Name, max(line, 1), err)}
}
