package model_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/testing/expect"
)

// These are written out, so that they also pin the format.
const (
	holdBlock = "- 9604a3c1234507 1800000000600 1800000060600 100 秒杀 {a}:b" +
		"\xff32\xfeann lee\xfeclick-1\xfe{\"size\":\"大\"}\xfd1 1 card\xfd2 5 size 42\xff"
	refundChange = "4 1800000000600 1800000000900 1800000060600 100 w pay 1"
	twoOrders    = "9604a3c1234407 9604a3c1234507 1800000000000 0 1000000000000 tea\xff01\xfeann\xfe\xfe\xfff1\xfebob\xfe\xfe🍵\xff"
)

func TestOrdersKeepTheirStoredForm(t *testing.T) {
	refunded := hold(in(model.Refunded, 900), paid("pay 1"), writtenOff)
	expect.Equal(t, "a new order's event", model.EncodeEvent(hold()), holdBlock)
	expect.Equal(t, "a changed order's event", model.EncodeEvent(refunded), holdBlock+refundChange)
	expect.Equal(t, "its sale", model.SaleIDOf(holdBlock), refunded.SaleID)

	for _, change := range []string{refundChange, refundChange + "\xfea later field"} {
		order, err := model.DecodeOrderAt(holdBlock, 3, change)
		expect.Err(t, err, nil)
		expect.Equal(t, "the order", order, refunded)
	}
	_, err := model.DecodeOrderAt(holdBlock, 4, "")
	expect.Err(t, err, model.ErrOrderNotFound)

	block, err := model.DecodeBlock(twoOrders)
	expect.Err(t, err, nil)
	expect.Equal(t, "the second order", block.Orders[1], model.Order{
		Purchase: model.Purchase{SaleID: "tea", UserID: "bob", Metadata: "🍵", Quantity: 1}, ID: model.NewID(0x9604a3c12345, 7, 15),
		State: model.Confirmed, CreatedAt: at(0), UpdatedAt: at(0), SaleStock: model.MaxUnits,
	})
	expect.Equal(t, "the block", block.Encode(), twoOrders)
}

func TestAnyOrderSurvivesAsAnEventAndAsAParkedOrder(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		order := randomCopy(r)

		decoded, err := model.DecodeOrder(model.EncodeEvent(order))
		parked := model.Park(order, model.Permanent(errors.New("bad \xfe row")), at(5))

		expect.Err(t, err, nil)
		expect.Equal(t, "the event's order", decoded, order)
		expect.Equal(t, "the parked order", parked.Order, order)
		expect.Equal(t, "its marks", parked.Permanent && parked.At.Equal(at(5)) && parked.Damaged == nil, true)
		expect.Contains(t, parked.Reason, "bad \uFFFD row")
	}
}

func TestDamagedParkedOrderKeepsItsBytes(t *testing.T) {
	good := model.Park(hold(), errors.New("bad row"), at(5))
	for event, parked := range map[string]model.ParkedOrder{
		"junk":         model.DecodeParked(good.Name, "junk"),
		holdBlock:      model.DecodeParked("another name", good.Stored),
		holdBlock[:70]: model.ParkDamaged("entry:1-0:0", holdBlock[:70], at(5)),
	} {
		expect.Equal(t, "the bytes", string(parked.Damaged), event)
		expect.Equal(t, "it is permanent, and no order", parked.Permanent && parked.Order == model.Order{}, true)
	}
}

func TestBlockThatIsCutShortOrRunsOnIsDamaged(t *testing.T) {
	for _, block := range []string{holdBlock, twoOrders} {
		damaged := []string{block + "x", block + "\xff", block + block, block + "5" + refundChange[1:], block + refundChange[:20]}
		for length := range len(block) {
			if !strings.HasSuffix(block[:length], "\xff") || strings.Count(block[:length], "\xff") == 1 { // or it is a whole, smaller block
				damaged = append(damaged, block[:length])
			}
		}
		for _, text := range damaged {
			if decoded, err := model.DecodeBlock(text); !errors.Is(err, model.ErrDamagedBlock) {
				t.Errorf("%q gave %+v, %v", text, decoded, err)
			}
		}
	}
}

func FuzzDecodeBlock(f *testing.F) {
	for _, text := range []string{holdBlock, holdBlock + refundChange, twoOrders, twoOrders + refundChange, "", "\xff", "- 100 0 0 0 a\xff0-1\xfeu\xfe\xfe\xff"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		block, err := model.DecodeBlock(text)
		if err != nil {
			expect.Err(t, err, model.ErrDamagedBlock)
			return
		}

		// The last mark ends the block, and each of the others starts a record.
		expect.Equal(t, "orders", len(block.Orders), max(1, strings.Count(text, "\xff")-1))
		for i, order := range block.Orders {
			if err := order.Check(); err != nil || !order.ID.Possible() || (i > 0 && order.ID <= block.Orders[i-1].ID) {
				t.Fatalf("no purchase could have made %+v: %v", order, err)
			}
		}
		if again, err := model.DecodeBlock(block.Encode() + block.Change(block.Orders[0])); err != nil || !slices.Equal(again.Orders, block.Orders) {
			t.Fatalf("%+v came back as %+v, %v", block.Orders, again.Orders, err)
		}
	})
}
