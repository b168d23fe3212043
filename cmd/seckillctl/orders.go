package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/cmd/seckillctl/internal/orderfile"
	"github.com/seckill/seckill/cmd/seckillctl/internal/typed"
)

func (a *app) order(ctx context.Context, args []string) error {
	id, err := seckill.ParseOrderID(args[0])
	if err != nil {
		return err
	}
	o, err := a.seckill.Order(ctx, id)
	if err != nil {
		return err
	}
	return a.print(o, orderTable(o))
}

// An orderChange is a method such as Confirm.
type orderChange func(context.Context, seckill.OrderID, ...seckill.ChangeOption) (seckill.Order, error)

func (a *app) confirm(ctx context.Context, args []string) error {
	return a.changeOrder(ctx, "Confirm", args[0], a.seckill.Confirm)
}

func (a *app) cancel(ctx context.Context, args []string) error {
	return a.changeOrder(ctx, "Cancel", args[0], a.seckill.Cancel)
}

func (a *app) refund(ctx context.Context, args []string) error {
	return a.changeOrder(ctx, "Refund", args[0], a.seckill.Refund)
}

func (a *app) extend(ctx context.Context, args []string) error {
	until, notATime := typed.Time(args[1])
	afterCreation, notADuration := typed.Duration(args[1])
	if notATime != nil && (notADuration != nil || afterCreation <= 0) {
		return badInput("UNTIL is %q; want a duration such as 30m, or a time with its zone, such as %s", args[1], typed.ExampleTime)
	}
	return a.changeOrder(ctx, "Extend", args[0], func(ctx context.Context, id seckill.OrderID, opts ...seckill.ChangeOption) (seckill.Order, error) {
		if notATime != nil {
			order, err := a.seckill.Order(ctx, id)
			if err != nil {
				return order, err
			}
			until = order.CreatedAt.Add(afterCreation)
		}
		order, err := a.seckill.Extend(ctx, id, until, opts...)
		if err == nil && order.ExpiresAt.Sub(until) > 0 {
			fmt.Fprintf(a.stderr, "The deadline is already later than %s, and stays.\n", timestamp(until))
		}
		return order, err
	})
}

func (a *app) changeOrder(ctx context.Context, verb, idText string, change orderChange) error {
	id, err := seckill.ParseOrderID(idText)
	if err != nil {
		return err
	}
	// IDs lie close together, so a mistyped one may be another buyer's.
	if a.attended && !a.flags.has("user") {
		o, err := a.seckill.Order(ctx, id)
		if err != nil {
			return err
		}
		if err := a.ask(ctx, verb+" this order?", orderTable(o)); err != nil {
			return err
		}
	}
	var options []seckill.ChangeOption
	if a.flags.has("user") {
		options = append(options, seckill.OwnedBy(a.flags.owner))
	}
	if a.flags.has("payment") {
		options = append(options, seckill.PaidWith(a.flags.payment))
	}
	if a.flags.late {
		options = append(options, seckill.AllowLate())
	}
	if a.flags.noRestock {
		options = append(options, seckill.NoRestock())
	}
	o, err := change(ctx, id, options...)
	var full *seckill.QuotaError
	if errors.As(err, &full) {
		return fmt.Errorf("%w in %q", err, full.Name)
	}
	if errors.Is(err, seckill.ErrOrderState) {
		return fmt.Errorf("%w%s", err, nextStep[o.State])
	}
	if err != nil {
		return err
	}
	return a.print(o, orderTable(o))
}

// nextStep says what can be done with an order whose state refused a change.
var nextStep = map[seckill.State]string{
	seckill.Pending:   "; an unpaid order is undone with cancel",
	seckill.Confirmed: "; a paid order is undone with refund",
	seckill.Expired:   "; its units are back on sale, and only confirm -late takes them again",
}

func orderTable(o seckill.Order) table {
	rows := table{
		{"order", o.ID.String()},
		{"sale", o.SaleID},
		{"user", o.UserID},
		{"quantity", number(o.Quantity)},
		{"state", string(o.State)},
		{"created", timestamp(o.CreatedAt)},
		{"updated", timestamp(o.UpdatedAt)},
		{"expires", timestamp(o.ExpiresAt)},
		{"idempotency key", o.IdempotencyKey},
		{"metadata", o.Metadata},
	}
	if o.PaymentID != "" {
		rows = append(rows, []string{"payment", o.PaymentID})
	}
	if o.WrittenOff {
		rows = append(rows, []string{"written off", "yes"})
	}
	if o.Imported {
		rows = append(rows, []string{"imported", "yes"})
	}
	return append(rows, quotaRows(o.Quotas)...)
}

func (a *app) user(ctx context.Context, args []string) error {
	orders, err := a.seckill.UserOrders(ctx, args[0], args[1])
	if err != nil {
		return err
	}
	rows := table{{"ORDER", "QUANTITY", "STATE", "CREATED", "UPDATED", "EXPIRES"}}
	for _, o := range orders {
		rows = append(rows, []string{
			o.ID.String(), number(o.Quantity), string(o.State), timestamp(o.CreatedAt), timestamp(o.UpdatedAt), timestamp(o.ExpiresAt),
		})
	}
	return a.print(orEmpty(orders), rows)
}

func (a *app) export(ctx context.Context, args []string) error {
	out := bufio.NewWriter(a.stdout)
	encoder, exported := newJSONEncoder(out), 0
	fmt.Fprintln(out, orderfile.Opening) // Flush reports a failed write
	a.progress.start("exporting")
	for order, err := range a.seckill.Orders(ctx, args[0]) {
		if err == nil {
			err = encoder.Encode(order)
		}
		if err != nil {
			return fmt.Errorf("the export is incomplete: %w", err)
		}
		exported++
		a.progress.update(exported)
	}
	fmt.Fprintln(out, orderfile.Closing(exported))
	return out.Flush()
}
