package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/seckill/seckill"
)

var errEntryChanged = errors.New("the entry has changed or gone meanwhile, so it was not discarded; see seckillctl parked")

func (a *app) discard(ctx context.Context, args []string) error {
	entries, err := a.findParked(ctx, args[0])
	switch {
	case len(entries) == 0 && err != nil:
		return err
	case len(entries) == 0:
		return fmt.Errorf("%w: no parked entry is named %q; give an order's ID, or the name that a damaged entry's reason quotes",
			seckill.ErrOrderNotFound, args[0])
	}

	discarded, rows := []seckill.ParkedOrder{}, table{}
	for _, entry := range entries {
		err = a.discardEntry(ctx, entry)
		if err != nil {
			break
		}
		discarded, rows = append(discarded, entry), append(rows, []string{"discarded", args[0]})
	}
	if len(discarded) == 0 {
		return err
	}
	return errors.Join(a.print(map[string][]seckill.ParkedOrder{"discarded": discarded}, rows), err)
}

// findParked returns, with an error, the entries that have the name in the partitions that could be read.
func (a *app) findParked(ctx context.Context, name string) (entries []seckill.ParkedOrder, _ error) {
	for entry, err := range a.seckill.ParkedOrders(ctx) {
		if err != nil {
			return entries, err
		}
		if isNamed(entry, name) {
			// An order is parked once, but two partitions can give their damaged entries the same name.
			if entries = append(entries, entry); entry.Damaged == nil {
				break
			}
		}
	}
	return entries, nil
}

// isNamed goes by the reason for a damaged entry, which has no order and so no ID.
func isNamed(p seckill.ParkedOrder, name string) bool {
	if p.Damaged != nil {
		return strings.HasSuffix(p.Reason, fmt.Sprintf("parked as %q", name))
	}
	return p.Order.ID.String() == name
}

func (a *app) discardEntry(ctx context.Context, entry seckill.ParkedOrder) error {
	if err := a.askToDiscard(ctx, entry); err != nil {
		return err
	}
	discarded, err := a.seckill.DiscardParked(ctx, entry)
	if err == nil && !discarded {
		return errEntryChanged
	}
	return err
}

func (a *app) askToDiscard(ctx context.Context, entry seckill.ParkedOrder) error {
	rows, loss := orderTable(entry.Order), "The order will still stand in Redis, but the sink will not get this state of it."
	if entry.Damaged != nil {
		rows = table{{"bytes", number(len(entry.Damaged))}, {"starting with", fmt.Sprintf("%.200s", entry.Damaged)}}
		loss = "Any orders in it will still stand in Redis, but the sink will lack them until you restore their sales."
	}
	rows = append(rows, []string{"parked", timestamp(entry.ParkedAt)}, []string{"reason", entry.Reason})
	return a.ask(ctx, loss+"\nDelete this parked entry from Redis, for good?", rows)
}
