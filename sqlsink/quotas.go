package sqlsink

import (
	"context"
	"database/sql"

	"github.com/seckill/seckill"
)

// orderQuota is one quota of one order. It never changes.
type orderQuota struct {
	orderID seckill.OrderID
	seckill.Quota
}

var quotasTable = table[orderQuota]{
	name:    "order_quotas",
	columns: []column{{"order_id", "bigint"}, {"name", "text"}, {"units", "bigint"}, {"max_units", "bigint"}},
	row:     func(q orderQuota) row { return row{int64(q.orderID), q.Name, int64(q.Units), q.Max} },
	scan: func(rows *sql.Rows) (q orderQuota, err error) {
		err = rows.Scan((*int64)(&q.orderID), &q.Name, &q.Units, &q.Max)
		return q, err
	},
}

func hasQuotas(o seckill.Order) bool { return o.Quotas != seckill.Quotas{} }

func saveQuotas(ctx context.Context, tx *sql.Tx, c config, orders []seckill.Order) error {
	var quotas []orderQuota
	for _, o := range orders {
		for quota := range o.Quotas.All() {
			quotas = append(quotas, orderQuota{o.ID, quota})
		}
	}
	// A host that has archived an order may have left its quotas behind.
	return quotasTable.insertWith(ctx, tx, c, quotas, c.dialect.skipDuplicate)
}

// addQuotas gives orders that have just been read their quotas.
func addQuotas(ctx context.Context, tx *sql.Tx, c config, orders []seckill.Order) error {
	rows, err := quotasTable.find(ctx, tx, c, idsOf(orders))
	quotas := map[seckill.OrderID][]seckill.Quota{}
	for _, row := range rows {
		quotas[row.orderID] = append(quotas[row.orderID], row.Quota)
	}
	for i := range orders {
		orders[i].Quotas = seckill.NewQuotas(quotas[orders[i].ID]...)
	}
	return err
}
