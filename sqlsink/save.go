package sqlsink

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/seckill/seckill"
)

// SaveOrders saves a batch in one transaction: all of it or, with an error,
// none, unless the error hid the answer to the commit. It stores orders that it
// has not seen and states that supersede the saved ones, and passes over the
// rest, apart from filling in fields that a saved order lacks. An order keeps the latest
// ExpiresAt of all its states. Deadlocks and busy databases are retried for up to 10 seconds.
//
// A batch that would leave a sale holding more units than its latest SaleStock
// gets [seckill.ErrOutOfStock], as a plain error, since a cancellation may yet
// make room. Imported orders count, but are never refused. Quotas are not guarded.
//
// An order that is malformed, or whose ID is saved with another sale or user,
// gets a [seckill.Permanent] error. A row that stays locked for 2 seconds gives
// a plain error. A database that is full, read-only, out of reach or not yet
// migrated gives a [seckill.Outage], as does a table that is locked or denied.
func (s *Sink) SaveOrders(ctx context.Context, orders []seckill.Order) error {
	if len(orders) == 0 {
		return nil
	}
	for _, o := range orders {
		if err := checkOrder(o); err != nil {
			return seckill.Permanent(fmt.Errorf("sqlsink: order %d: %w", o.ID, err))
		}
	}
	saleIDs := sortedIDs(orders, func(o seckill.Order) string { return o.SaleID })
	saveWith := func(findSaved look) error {
		return s.write(ctx, saleIDs, func(tx *sql.Tx, c config, sales []sale) error { return save(ctx, tx, c, sales, orders, findSaved) })
	}
	err := saveWith(quickLook)
	if errors.As(err, new(unseenError)) && s.dialect.troubleIn(err) == unknownTrouble {
		err = saveWith(thoroughLook)
	}
	// A smaller batch may beat the server's time limit, but one order is not what makes it slow.
	if len(orders) == 1 && s.dialect.troubleIn(err) == tooSlow && !fromCallback(err) {
		err = seckill.Outage(err)
	}
	if err != nil {
		return fmt.Errorf("sqlsink: save orders: %w", err)
	}
	return nil
}

func save(ctx context.Context, tx *sql.Tx, c config, sales []sale, orders []seckill.Order, findSaved look) error {
	saved, err := findSaved(ctx, tx, c, orders)
	if err == nil && slices.ContainsFunc(orders, hasQuotas) {
		err = addQuotas(ctx, tx, c, saved)
	}
	if err != nil {
		return err
	}
	p, err := newPlan(saved, orders)
	if err != nil {
		return err
	}
	moved, err := takeUnits(sales, p.steps, time.Now())
	if err != nil && c.dialect.lockingRead != "" {
		return unseenError{err}
	}
	if err != nil {
		return err
	}

	if err := tableToAdd(p.added).insert(ctx, tx, c, p.added); err != nil {
		return unseenError{err}
	}
	if err := saveQuotas(ctx, tx, c, p.newQuotas); err != nil {
		return err
	}
	if err := ordersTable.replace(ctx, tx, c, p.updated); err != nil {
		return err
	}
	if err := salesTable.replace(ctx, tx, c, moved); err != nil {
		return err
	}
	if c.onChange == nil || len(p.steps) == 0 {
		return nil
	}
	if err := c.onChange(ctx, tx, p.changes()); err != nil {
		return callbackError{err}
	}
	return nil
}

// A look returns the saved states of a batch's orders, once their sales are locked.
type look func(ctx context.Context, tx *sql.Tx, c config, orders []seckill.Order) ([]seckill.Order, error)

// quickLook holds up no other sale. What it finds is current, but where the transaction's snapshot is
// older than its locks, as on TiDB, it misses the orders that were added in between.
func quickLook(ctx context.Context, tx *sql.Tx, c config, orders []seckill.Order) ([]seckill.Order, error) {
	found, err := ordersTable.find(ctx, tx, c, idsOf(orders))
	if err != nil || c.dialect.lockingRead == "" {
		return found, err
	}
	return ordersTable.findCurrent(ctx, tx, c, idsOf(found))
}

func thoroughLook(ctx context.Context, tx *sql.Tx, c config, orders []seckill.Order) ([]seckill.Order, error) {
	return ordersTable.findCurrent(ctx, tx, c, idsOf(orders))
}

// unseenError marks a failure that may come of an order which quickLook did not see: one that it
// missed, or one that a writer of another sale, which our locks do not stop, has added since.
type unseenError struct{ error }

func (e unseenError) Unwrap() error { return e.error }

func idsOf(orders []seckill.Order) []any {
	ids := make([]any, len(orders))
	for i, o := range orders {
		ids[i] = int64(o.ID)
	}
	return ids
}

// sortedIDs returns each of the items' sales once.
func sortedIDs[T any](items []T, saleID func(T) string) []string {
	ids := make([]string, len(items))
	for i, item := range items {
		ids[i] = saleID(item)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
