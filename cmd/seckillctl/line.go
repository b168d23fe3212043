package main

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/model"
)

// lineRows is what a sale's table says of its line, and nothing for a sale without one.
func lineRows(s seckill.SaleStatus) table {
	if !s.Line {
		return nil
	}
	return table{
		{"waiting", number(s.Waiting)},
		{"draw hash", s.DrawHash},
		{"draw seed", cmp.Or(s.DrawSeed, "withheld until the opening")},
	}
}

func (a *app) place(ctx context.Context, args []string) error {
	place, err := a.seckill.Place(ctx, args[0], args[1])
	if err != nil {
		return err
	}
	where := []string{"position", position(place)}
	if place.OrderID != 0 {
		where = []string{"served order", place.OrderID.String()}
	}
	return a.print(place, table{{"user", place.UserID}, where})
}

func position(place seckill.Place) string {
	if place.Position == 0 {
		return "not drawn yet"
	}
	return number(place.Position)
}

func (a *app) line(ctx context.Context, args []string) error {
	waiting, err := a.listWaiting(ctx, args[0])
	if err != nil {
		return err
	}
	rows := table{{"POSITION", "USER"}}
	for _, place := range waiting {
		rows = append(rows, []string{position(place), place.UserID})
	}
	return a.print(waiting, rows)
}

func (a *app) listWaiting(ctx context.Context, saleID string) ([]seckill.Place, error) {
	a.progress.start("reading the line")
	waiting := []seckill.Place{}
	for place, err := range a.seckill.Line(ctx, saleID) {
		if err != nil {
			return nil, err
		}
		waiting = append(waiting, place)
		a.progress.update(len(waiting))
	}
	return waiting, nil
}

// A draw is the first record of a line's export.
type draw struct {
	SaleID   string    `json:"sale_id"`
	DrawHash string    `json:"draw_hash"`
	DrawSeed string    `json:"draw_seed,omitzero"`
	At       time.Time `json:"at"`
	Entries  int       `json:"entries"` // lets a reader tell a file that was cut short
}

// An entrant is each later record. It has no order ID, since the export is for outsiders.
type entrant struct {
	UserID   string `json:"user_id"`
	Lot      string `json:"lot,omitzero"`
	Served   bool   `json:"served,omitzero"`
	Position int64  `json:"position,omitzero"`
}

// exportLine includes those who have been served, since a draw's winners leave the line at once.
func (a *app) exportLine(ctx context.Context, args []string) error {
	// In this order, someone who is served meanwhile shows twice rather than not at all.
	waiting, err := a.listWaiting(ctx, args[0])
	if err != nil {
		return err
	}
	entrants, err := a.listServed(ctx, args[0])
	if err != nil {
		return err
	}
	status, err := a.seckill.Status(ctx, args[0])
	if err != nil {
		return err
	}
	for _, place := range waiting {
		if place.Position == 0 && status.DrawSeed != "" {
			return fmt.Errorf("sale %q opened while its line was being read; export it again", status.ID)
		}
		entrants = append(entrants, entrant{UserID: place.UserID, Position: place.Position})
	}

	out := bufio.NewWriter(a.stdout)
	encoder := newJSONEncoder(out)
	err = encoder.Encode(draw{SaleID: status.ID, DrawHash: status.DrawHash, DrawSeed: status.DrawSeed, At: status.Now, Entries: len(entrants)})
	for _, e := range entrants {
		e.Lot = lot(status.DrawSeed, e.UserID)
		err = cmp.Or(err, encoder.Encode(e))
	}
	return cmp.Or(err, out.Flush())
}

// listServed returns those whom the line has served, in turn.
func (a *app) listServed(ctx context.Context, saleID string) ([]entrant, error) {
	a.progress.start("reading the orders")
	var orders []seckill.Order
	for order, err := range a.seckill.Orders(ctx, saleID) {
		if err != nil {
			return nil, err
		}
		if cameFromLine(order) {
			orders = append(orders, order)
			a.progress.update(len(orders))
		}
	}
	slices.SortFunc(orders, func(a, b seckill.Order) int { return cmp.Compare(a.ID, b.ID) })
	served := make([]entrant, len(orders))
	for i, order := range orders {
		served[i] = entrant{UserID: order.UserID, Served: true}
	}
	return served, nil
}

func cameFromLine(order seckill.Order) bool {
	return strings.HasPrefix(order.IdempotencyKey, model.LineKeyPrefix)
}

// lot is what the draw sorts a user by, or "" while the seed is withheld.
func lot(seed, userID string) string {
	if seed == "" {
		return ""
	}
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(seed+":"+userID)))
}
