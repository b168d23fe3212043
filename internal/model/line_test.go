package model_test

import (
	"testing"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/testing/expect"
)

func TestPlacesKeepTheirStoredForm(t *testing.T) {
	plain := model.Purchase{SaleID: "green tea", UserID: "ann", Quantity: 1}
	sized := plain
	sized.Quantity, sized.Metadata, sized.Quotas = 2, "gift", model.PackQuotas([]model.Quota{{Name: "42", Max: 5}}, 2)
	for event, place := range map[string]model.Place{
		"P7 -1 green tea\xffann\xff":                   {Purchase: plain, Count: 7, Score: model.Ended},
		"P8 0 green tea\xffann\xff2\xfegift\xfd2 5 42": {Purchase: sized, Count: 8},
	} {
		decoded, ok := model.DecodePlace(event)

		expect.Equal(t, "it is read", ok, true)
		expect.Equal(t, "the place", decoded, place)
		expect.Equal(t, "the event", string(model.AppendPlace(nil, &place)), event)
	}
	for _, other := range []string{"", "P", "P7 -2 tea\xffann\xff", "P7 1 tea\xffann\xffmany", holdBlock, "L1 5 tea\xff42"} {
		_, ok := model.DecodePlace(other)
		expect.Equal(t, other+" is a place", ok, false)
	}
}

func TestDrawScoreIsWhatAnybodyCanWorkOut(t *testing.T) {
	expect.Equal(t, "the score", model.DrawScore("seed", "ann"), 0x0527cf7ea412) // printf seed:ann | sha256sum
}
