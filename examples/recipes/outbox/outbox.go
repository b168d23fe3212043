// Package outbox saves orders in SQL and publishes them to NATS JetStream, so that an outage of the
// broker holds up neither selling nor saving. It is a recipe to copy, written for SQLite.
//
// While the broker is down only the outbox grows, so alert on its size. After a crash an event may be sent again, with the
// same ID, so consumers must bear repeats. An order's first event may be in any state. One relay is enough. It keeps no
// position, since a row may commit after a later one. An event that the broker always refuses holds up those behind it.
package outbox

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/sqlsink"
)

const createTable = `CREATE TABLE IF NOT EXISTS outbox (
	seq      INTEGER PRIMARY KEY AUTOINCREMENT,
	event_id TEXT NOT NULL,
	subject  TEXT NOT NULL,
	body     TEXT NOT NULL)`

// NewSink returns a sink that commits an outbox row with each new state of an order.
func NewSink(ctx context.Context, db *sql.DB) (*sqlsink.Sink, error) {
	if _, err := db.ExecContext(ctx, createTable); err != nil {
		return nil, err
	}
	sink, err := sqlsink.New(db, sqlsink.SQLite, sqlsink.WithOnChange(record))
	if err != nil {
		return nil, err
	}
	return sink, sink.Migrate(ctx)
}

func record(ctx context.Context, tx *sql.Tx, changes []sqlsink.Change) error {
	for _, change := range changes {
		body, err := json.Marshal(change.Order)
		if err != nil {
			return seckill.Permanent(err)
		}
		_, err = tx.ExecContext(ctx, "INSERT INTO outbox (event_id, subject, body) VALUES (?, ?, ?)",
			eventID(change.Order), "orders."+string(change.Order.State), string(body))
		if err != nil {
			return err
		}
	}
	return nil
}

// eventID includes a hold's deadline, since a Pending order with a later one is a new event.
func eventID(order seckill.Order) string {
	if order.State == seckill.Pending {
		return fmt.Sprintf("%s-%s-%d", order.ID, order.State, order.ExpiresAt.UnixMilli())
	}
	return fmt.Sprintf("%s-%s", order.ID, order.State)
}
