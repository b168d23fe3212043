package format_test

import (
	"testing"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/database"
	"github.com/seckill/seckill/sqlsink"
)

// checkSQLDump makes sure that a sample of today's schema would hold all that its database did.
func checkSQLDump(t *testing.T, server *database.Server) {
	ctx := t.Context()
	order := seckill.Order{
		ID: 1, SaleID: tea, UserID: keyedUser, Quantity: 1, State: seckill.Refunded, CreatedAt: writtenAt, UpdatedAt: writtenAt,
		Quotas: seckill.NewQuotas(phone), PaymentID: "it's paid", WrittenOff: true,
	}
	sales := []seckill.SavedSale{{KeyPrefix: "seckill", ID: cake, Created: 1, Version: 2, Settings: "茶\\\";\n"}}
	original, dialect := newDatabase(t, server)
	sink := must(sqlsink.New(original, dialect))
	check(sink.Migrate(ctx))
	check(sink.SaveOrders(ctx, []seckill.Order{order}))
	check(sink.SaveSales(ctx, sales))

	loaded, _ := newDatabase(t, server)
	loadSQL(ctx, loaded, dumpSQL(original, dialect))

	sink = must(sqlsink.New(loaded, dialect))
	equal(t, "orders", collect(sink.Orders(ctx, tea)), []seckill.Order{order})
	equal(t, "sales", collect(sink.Sales(ctx, "seckill")), sales)
}
