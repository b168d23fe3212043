package store

import (
	"context"
	"crypto/sha1"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/seckill/seckill/internal/model"
)

// tagOf is what follows a block's name in a user's entry, for an order with the key. buyer.lua has the same.
func tagOf(key string) string {
	if strings.HasPrefix(key, model.LineKeyPrefix) {
		return "L"
	}
	hash := sha1.Sum([]byte(key))
	return hex.EncodeToString(hash[:2])
}

// ReadByKeys returns, oldest first, the sale's orders that have the user and the idempotency key of one in a page, and
// maybe some others. It also returns the most units that one of those users holds. The tags spare it those with other keys.
func (p Partition) ReadByKeys(ctx context.Context, saleID string, page []model.Order) (found []model.Order, mostHeld int64, err error) {
	var wanted fields
	var userIDs, names []string
	tags := map[string][]string{} // by user
	for _, o := range page {
		if tags[o.UserID] == nil {
			wanted, userIDs = wanted.addIn(buyerField, saleID, o.UserID), append(userIDs, o.UserID)
		}
		tags[o.UserID] = append(tags[o.UserID], tagOf(o.Key))
	}
	entries, err := p.readFields(ctx, wanted)
	if err != nil {
		return nil, 0, err
	}
	for i, entry := range entries {
		words := reply{items: strings.Fields(entry)}
		mostHeld, _ = max(mostHeld, words.number()), words.text()
		for _, block := range words.items {
			if name, tag, _ := strings.Cut(block, ":"); tag == "" || slices.Contains(tags[userIDs[i]], tag) {
				names = append(names, name)
			}
		}
	}
	err = InPages(slices.Compact(slices.Sorted(slices.Values(names))), func(names []string) error {
		blocks, err := p.readBlocks(ctx, names)
		for _, block := range blocks {
			found = append(found, slices.DeleteFunc(block.Orders, func(o model.Order) bool { return tags[o.UserID] == nil })...)
		}
		return err
	})
	slices.SortFunc(found, model.CompareIDs)
	return found, mostHeld, err
}
