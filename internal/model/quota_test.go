package model_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/testing/expect"
)

func TestPackedQuotasAreSortedAndFilledIn(t *testing.T) {
	expect.Equal(t, "quotas", fmt.Sprint(slices.Collect(hold().Quotas.All())), "[{card 1 1} {size 42 5 2}]")
}

func TestPackingHidesNoBadQuota(t *testing.T) {
	var tooMany []model.Quota
	for i := range model.MaxQuotas + 1 {
		tooMany = append(tooMany, model.Quota{Name: fmt.Sprint(i)})
	}
	expect.Err(t, model.PackQuotas(tooMany[1:], 1).Check(), nil)
	for _, quotas := range [][]model.Quota{
		tooMany, {{}}, {{Name: "a"}, {Name: "a"}}, {{Name: "a\xfd1 1 b"}}, {{Name: "a", Max: -1}}, {{Name: "a", Units: -1}}, {{Name: "a", Max: model.MaxUnits + 1}},
	} {
		expect.Err(t, model.PackQuotas(quotas, 1).Check(), model.ErrInvalid)
	}
}

func TestCountsAndLimitsAreReadAsTheScriptsWriteThem(t *testing.T) {
	count, err := model.DecodeQuotaCount("1 2 3 7 1800000000000 4 1800000000001:4")
	expect.Err(t, err, nil)
	expect.Equal(t, "the count", count, model.QuotaCount{Used: 1, Uses: 2, Limit: 3, WrittenOff: 4})
	for _, damaged := range []string{"many", "1 2 3", "1 2 -3 7 own 4"} {
		_, err := model.DecodeQuotaCount(damaged)
		expect.Err(t, err, model.ErrSaleDamaged)
	}

	for event, isLimit := range map[string]bool{"L1800000000005 9 green tea\xffsize 42": true, "L": false, "L1 -9 tea\xff42": false, holdBlock: false} {
		limit, ok := model.DecodeLimit(event)
		expect.Equal(t, event+" is a limit", ok, isLimit)
		if ok {
			expect.Equal(t, "the limit", limit, model.Limit{SaleID: "green tea", Name: "size 42", Max: 9, At: at(5)})
		}
	}
}
