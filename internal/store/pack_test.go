package store

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/testing/expect"
)

func randomPurchases(r *rand.Rand) []model.Purchase {
	sales, users := 1+r.IntN(4), 1+r.IntN(600)
	purchases := make([]model.Purchase, 1+r.IntN(256))
	for i := range purchases {
		purchases[i] = model.Purchase{
			SaleID: fmt.Sprint("\"茶\\", r.IntN(sales)), UserID: fmt.Sprint("\n", r.IntN(users)),
			Quantity: 1 + r.IntN(20)/19, Metadata: strings.Repeat("m", r.IntN(20)/19*r.IntN(model.MaxMetadataBytes)),
		}
	}
	return purchases
}

func TestPackedBatchHasEachPurchaseOnceAndInItsSalesOrder(t *testing.T) {
	for seed := range uint64(100) {
		purchases := randomPurchases(rand.New(rand.NewPCG(seed, 0)))

		b := packPurchases(purchases)

		var positions []int
		var wantFields, gotFields []string
		layout := strings.ReplaceAll(b.args[0], "\x00", "")
		for nth, block := range b.blocks {
			saleID := purchases[block.positions[0]].SaleID
			if !slices.Contains(wantFields, saleField+saleID) {
				wantFields = append(wantFields, saleField+saleID)
			}
			decoded, err := model.DecodeBlock("- 100 1000 0 0" + b.args[2+nth])
			expect.Err(t, err, nil)
			users, mark := map[string]bool{}, 0
			for i, position := range block.positions {
				p := purchases[position]
				expect.Equal(t, "a record", decoded.Orders[i].Purchase, p)
				expect.Equal(t, "the user is in the block twice", users[p.UserID], false)
				isSame := func(other model.Purchase) bool { return other.SaleID == p.SaleID && other.UserID == p.UserID }
				if p.Quantity > 1 || slices.ContainsFunc(purchases[:position], isSame) || slices.ContainsFunc(purchases[position+1:], isSame) {
					mark = mixed
				}
				users[p.UserID], wantFields = true, append(wantFields, buyerField+saleID+"\x00"+p.UserID)
			}
			expect.Equal(t, "the block's byte in the layout", int(layout[nth]), len(decoded.Orders)+mark)
			beforeLast := strings.LastIndex(strings.TrimSuffix(block.records, "\xff"), "\xff")
			expect.Equal(t, "the block had room for its last order", beforeLast < model.FullBlockBytes, true)
			positions = append(positions, block.positions...)
		}

		want := make([]int, len(purchases))
		for i := range want {
			want[i] = i
		}
		slices.SortStableFunc(want, func(a, b int) int { return strings.Compare(purchases[a].SaleID, purchases[b].SaleID) })
		expect.Equal(t, "positions", fmt.Sprint(positions), fmt.Sprint(want))
		expect.Err(t, json.Unmarshal([]byte(asList(b.fields)), &gotFields), nil)
		expect.Equal(t, "fields", fmt.Sprintf("%q", gotFields), fmt.Sprintf("%q", wantFields))
	}
}

func TestDetailsListOnlyWhatIsUnusualAndSumABlocksQuotas(t *testing.T) {
	buy := func(user string, quantity int, quotas ...model.Quota) model.Purchase {
		return model.Purchase{SaleID: "tea", UserID: user, Quantity: quantity, OutOfTurn: user == "vip", Quotas: model.PackQuotas(quotas, quantity)}
	}
	size, raised := model.Quota{Name: `4"2`, Max: 7}, model.Quota{Name: `4"2`, Max: 8}
	const claims = `{"quantities":[],"out_of_turn":[],"claims":[[[2,7,"qtea\u00004\u00222"]]]}`
	for name, test := range map[string]struct {
		purchases []model.Purchase
		mark      byte
		details   string
	}{
		"plain":      {[]model.Purchase{buy("ann", 1), buy("bob", 1)}, 0, ""},
		"unusual":    {[]model.Purchase{buy("vip", 1), buy("bob", 2)}, mixed, `{"quantities":[false,2],"out_of_turn":[true],"claims":[]}`},
		"one size":   {[]model.Purchase{buy("ann", 1, size), buy("bob", 1, size)}, withQuotas, claims},
		"two limits": {[]model.Purchase{buy("ann", 1, size), buy("bob", 1, raised)}, withQuotas | mixed, claims},
	} {
		args := packPurchases(test.purchases).args
		expect.Equal(t, name+": the layout", args[0], string([]byte{2 + test.mark, 0}))
		expect.Equal(t, name+": the details", args[1], test.details)
	}
}
