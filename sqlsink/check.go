package sqlsink

import (
	"cmp"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/model"
)

const maxSettingsBytes = 1 << 20

// checkOrder admits what the columns hold. A database that is not strict would
// cut longer text short without a word.
func checkOrder(o seckill.Order) error {
	if o.ID <= 0 {
		return model.Invalidf("its ID is not positive")
	}
	if model.State(o.State).Rank() < 0 {
		return model.Invalidf("state %q is unknown", o.State)
	}
	return cmp.Or(
		model.CheckSaleID(o.SaleID),
		model.CheckUserID(o.UserID),
		model.CheckText("idempotency key", o.IdempotencyKey, model.MaxKeyBytes),
		model.CheckText("metadata", o.Metadata, model.MaxMetadataBytes),
		model.CheckText("payment ID", o.PaymentID, model.MaxKeyBytes),
		model.CheckUnits("quantity", int64(o.Quantity), 1),
		model.CheckUnits("sale stock", o.SaleStock, 0),
		checkQuotas(o),
	)
}

func checkSale(s seckill.SavedSale) error {
	return cmp.Or(model.CheckSaleID(s.ID), checkKeyPrefix(s.KeyPrefix), model.CheckText("settings", s.Settings, maxSettingsBytes))
}

func checkKeyPrefix(keyPrefix string) error {
	if keyPrefix == "" {
		return model.Invalidf("the key prefix is empty")
	}
	return model.CheckText("the key prefix", keyPrefix, model.MaxKeyBytes)
}

func checkQuotas(o seckill.Order) error {
	var quotas []model.Quota
	for quota := range o.Quotas.All() {
		quotas = append(quotas, model.Quota(quota))
	}
	return model.PackQuotas(quotas, o.Quantity).Check()
}
