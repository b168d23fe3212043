package migrate

import (
	"strings"
	"testing"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/testing/expect"
)

const twoOrders = "2 7a1 1000 2000 30 tea time\xffann\xfe02\xfe0 1500 29 9000\xfekey\xfenote\xfd2 5 size 42\xffbo\xfef1\xfe\xfe\xfe\xff"

func TestBlock(t *testing.T) {
	orders, whole := appendOrders(nil, twoOrders)
	expect.Equal(t, "whole", whole && len(orders) == 2, true)
	expect.Equal(t, "the extended order", orders[0], model.Order{
		Purchase: model.Purchase{SaleID: "tea time", UserID: "ann", Key: "key", Metadata: "note", Quantity: 2, Quotas: "\xfd2 5 size 42"},
		ID:       model.NewID(0x7a1, model.ShardOf("tea time"), 0), State: model.Pending, SaleStock: 29,
		CreatedAt: model.FromMillis(1000), UpdatedAt: model.FromMillis(1500), ExpiresAt: model.FromMillis(9000),
	})
	expect.Equal(t, "the other's index", orders[1].ID.Index(), 15)
	expect.Equal(t, "the other's deadline", orders[1].ExpiresAt, model.FromMillis(2000))
}

func TestDamagedBlockGivesWhatIsReadable(t *testing.T) {
	for length := range len(twoOrders) {
		orders, whole := appendOrders(nil, twoOrders[:length])
		expect.Equal(t, "a block that was cut short is whole", whole, false)
		expect.Equal(t, "orders", len(orders), max(strings.Count(twoOrders[:length], recordMark)-1, 0))
	}
}

func TestSettings(t *testing.T) {
	for text, want := range map[string]string{
		"paused 5 2 100 -1 - line abc drawn": `{"id":"s","created":1,"version":1,"paused":true,"stock":5,"limit":2,"pay_within":100,"starts_at":-1,"seed":"abc","drawn":true}`,
		"open 5 1 0 - 0":                     `{"id":"s","created":1,"version":1,"stock":5,"limit":1,"ends_at":0}`,
		"deleted 0 1 0 - -":                  `{"id":"s","created":1,"version":1,"deleted":true}`,
	} {
		settings, _ := decodeSettings("s", text)
		expect.Equal(t, text, settings.Encode(), want)
	}
	for _, text := range []string{"", "lost", "open x 1 0 - -", "open 5 0 0 - -"} {
		_, phase := decodeSettings("s", text)
		expect.Equal(t, "the phase of "+text, phase, "")
	}
}
