package main

import (
	"context"
	"errors"

	"github.com/seckill/seckill"
)

var (
	sizes         = []string{"size:38", "size:39", "size:40", "size:41", "size:42", "size:43", "size:44", "size:45"}
	personalKinds = []string{"phone:", "device:", "address:"}
)

// quotaMix is the quotas that each purchase of a workload has.
type quotaMix struct {
	size     bool // one of the sale's own
	personal int  // how many that only its buyer uses
}

// owned returns the quotas that the sale is created with.
func (m quotaMix) owned() seckill.Quotas {
	var quotas []seckill.Quota
	if m.size {
		for _, size := range sizes {
			quotas = append(quotas, seckill.Quota{Name: size, Max: ampleStock})
		}
	}
	return seckill.NewQuotas(quotas...)
}

func (m quotaMix) of(i int, user string) seckill.BuyOption {
	quotas := make([]seckill.Quota, 0, 5)
	if m.size {
		quotas = append(quotas, seckill.Quota{Name: sizes[i%len(sizes)]})
	}
	for _, kind := range personalKinds[:m.personal] {
		quotas = append(quotas, seckill.Quota{Name: kind + user, Max: 1})
	}
	return seckill.Within(quotas...)
}

// expectSizes checks that the sizes hold so many units together.
func (in *instance) expectSizes(ctx context.Context, units int) error {
	used, err := in.QuotaUsed(ctx, firstSale, sizes...)
	var sum int64
	for _, count := range used {
		sum += count
	}
	return errors.Join(err, expect("units in the sizes", sum, int64(units)))
}

func winWithinQuotas(ctx context.Context, b *bench) (report, error) {
	const oneName, fourName = "a size", "a size and three personal quotas"
	plain := b.winning()
	one, four := plain, plain
	one.quotas, four.quotas = quotaMix{size: true}, quotaMix{size: true, personal: 3}
	return contest{
		load{callers: crowdSize},
		[]contender{buying("no quota", plain), buying(oneName, one), buying(fourName, four), tutorial(plain)},
		[]goal{{of: oneName, to: tutorialName, target: 3}, {of: fourName, to: tutorialName, target: 1.5}},
	}.run(ctx, b)
}
