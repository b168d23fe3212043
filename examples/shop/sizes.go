package main

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/seckill/seckill"
)

var sizes = []string{"small", "medium", "large"}

// splitIntoSizes stands in for a catalogue. Each size is one of the sale's own quotas, so its status has what is left of them.
func splitIntoSizes(stock int64) seckill.Quotas {
	quarter := stock / 4
	return seckill.NewQuotas(
		seckill.Quota{Name: "small", Max: quarter},
		seckill.Quota{Name: "medium", Max: stock - 2*quarter},
		seckill.Quota{Name: "large", Max: quarter},
	)
}

func (s *shop) chooseSize(name string) (seckill.BuyOption, error) {
	if !s.hasSizes || !slices.Contains(sizes, name) {
		return nil, &problem{http.StatusBadRequest, "invalid", fmt.Sprintf("This sale has no size %q.", name)}
	}
	return seckill.Within(seckill.Quota{Name: name}), nil
}
