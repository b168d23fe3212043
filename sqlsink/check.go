package sqlsink

import (
	"cmp"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/errs"
	"github.com/seckill/seckill/internal/format"
	"github.com/seckill/seckill/internal/limits"
)

const maxSettingsBytes = 1 << 20

// checkOrder admits what the columns hold. A database that is not strict would
// cut longer text short without a word.
func checkOrder(o seckill.Order) error {
	if o.ID <= 0 {
		return errs.Invalidf("its ID is not positive")
	}
	if format.State(o.State).Rank() < 0 {
		return errs.Invalidf("state %q is unknown", o.State)
	}
	return cmp.Or(
		limits.SaleID(o.SaleID),
		limits.UserID(o.UserID),
		limits.Text("idempotency key", o.IdempotencyKey, limits.MaxKeyBytes),
		limits.Text("metadata", o.Metadata, limits.MaxMetadataBytes),
		limits.Text("payment ID", o.PaymentID, limits.MaxKeyBytes),
		limits.Units("quantity", int64(o.Quantity), 1),
		limits.Units("sale stock", o.SaleStock, 0),
		checkQuotas(o),
	)
}

func checkSale(s seckill.SavedSale) error {
	return cmp.Or(limits.SaleID(s.ID), checkKeyPrefix(s.KeyPrefix), limits.Text("settings", s.Settings, maxSettingsBytes))
}

func checkKeyPrefix(keyPrefix string) error {
	if keyPrefix == "" {
		return errs.Invalidf("the key prefix is empty")
	}
	return limits.Text("the key prefix", keyPrefix, limits.MaxKeyBytes)
}

func checkQuotas(o seckill.Order) error {
	var quotas []format.Quota
	for quota := range o.Quotas.All() {
		quotas = append(quotas, format.Quota(quota))
	}
	return format.PackQuotas(quotas, o.Quantity).Check()
}
