// Package gormtx writes GORM models in sqlsink's transaction. It is a recipe to copy.
//
// In the callback use only its session, and return the Error of every call. A write through the outer *gorm.DB would be
// outside the transaction, and could wait for ever on its locks.
package gormtx

import (
	"context"
	"database/sql"

	"gorm.io/gorm"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/sqlsink"
)

// Shipment stands for a model of the host's own. There is one for each paid order.
type Shipment struct {
	OrderID int64 `gorm:"primaryKey;autoIncrement:false"`
	UserID  string
	Units   int
}

// NewSink returns a sink on GORM's own pool, which keeps the shipments in step with the orders.
func NewSink(db *gorm.DB, dialect sqlsink.Dialect) (*sqlsink.Sink, error) {
	pool, err := db.DB()
	if err != nil {
		return nil, err
	}
	return sqlsink.New(pool, dialect, sqlsink.WithOnChange(func(ctx context.Context, tx *sql.Tx, changes []sqlsink.Change) error {
		// With a Context, the session gets a Statement of its own, so the next line leaves db alone.
		session := db.Session(&gorm.Session{Context: ctx, NewDB: true, SkipDefaultTransaction: true})
		session.Statement.ConnPool = tx
		return updateShipments(session, changes)
	}))
}

func updateShipments(tx *gorm.DB, changes []sqlsink.Change) error {
	for _, change := range changes {
		order := change.Order
		shipment := Shipment{OrderID: int64(order.ID), UserID: order.UserID, Units: order.Quantity}
		var err error
		switch order.State {
		case seckill.Confirmed:
			err = tx.Create(&shipment).Error
		case seckill.Refunded:
			err = tx.Delete(&shipment).Error
		}
		if err != nil {
			return err
		}
	}
	return nil
}
