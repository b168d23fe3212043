package model_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/testing/expect"
)

func TestEarlierCreationStandsThenTheHigherVersionThenTheLowerBytes(t *testing.T) {
	rising := []model.Settings{
		{Created: 20, Version: 20},
		{Created: 20, Version: 99},
		{Created: 10, Version: 10},
		{Created: 10, Version: 11, Stock: 6},
		{Created: 10, Version: 11, Stock: 5},
		{Created: 10, Version: 12, Deleted: true},
		{Created: 1, Version: 1},
	}
	for i, a := range rising {
		for j, b := range rising {
			expect.Equal(t, a.Encode()+" supersedes "+b.Encode(), a.Supersedes(b), i > j)
		}
	}
}

func TestSettingsKeepTheirStoredForm(t *testing.T) {
	const stored = `{"id":"茶","created":1,"version":2,"paused":true,"stock":1000000000000,"quotas":{"41":0,"42":5},` +
		`"limit":2,"highest_limit":3,"pay_within":100,"starts_at":0,"ends_at":9,"seed":"ab","drawn":true}`
	settings := model.Settings{
		ID: "茶", Created: 1, Version: 2, Paused: true, Stock: model.MaxUnits, Quotas: map[string]int64{"42": 5, "41": 0}, PerUserLimit: 2, HighestLimit: 3,
		PayWithin: 100, StartsAt: model.EncodeBound(time.Unix(0, 0)), EndsAt: model.EncodeBound(time.UnixMilli(9)), Seed: "ab", Drawn: true,
	}

	expect.Equal(t, "the stored form", settings.Encode(), stored)
	expect.Equal(t, "a tombstone", settings.Tombstone().Encode(), `{"id":"茶","created":1,"version":2,"deleted":true}`)
	for _, text := range []string{stored, `{"later_field":1,` + stored[1:]} {
		if decoded, err := model.DecodeSettings(text); err != nil || !reflect.DeepEqual(decoded, settings) {
			t.Errorf("%s gave %+v, %v", text, decoded, err)
		}
	}
	for _, damaged := range []string{"", "null", "{}", stored[:len(stored)-1], `{"id":"a","stock":"many"}`} {
		_, err := model.DecodeSettings(damaged)
		expect.Err(t, err, model.ErrSaleDamaged)
	}
}
