package batch

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/testing/expect"
)

var errSoldOut = model.ErrOutOfStock

func TestRefusalLastsFromTheAskingForItsTTLOrWhileItHolds(t *testing.T) {
	for holdsFor, want := range map[time.Duration]time.Duration{time.Hour: time.Second, 5 * trip: 5 * trip} {
		synctest.Test(t, func(t *testing.T) {
			r := NewRefusals(time.Second)
			asked := r.Asking()
			time.Sleep(trip)
			r.Remember(asked, "tea", errSoldOut, holdsFor)

			time.Sleep(want - trip - 1)
			expect.Err(t, r.Recall("tea"), errSoldOut)
			time.Sleep(time.Nanosecond)
			expect.Err(t, r.Recall("tea"), nil)
		})
	}
}

func TestForgettingCoversRepliesOnTheirWayAndSparesOtherSales(t *testing.T) {
	for forgotten, wantRice := range map[string]error{"tea": errSoldOut, "": nil} {
		r := NewRefusals(time.Hour)
		before := r.Asking()
		r.Remember(before, "tea", errSoldOut, time.Hour)
		r.Remember(before, "rice", errSoldOut, time.Hour)

		r.Forget(forgotten)

		expect.Err(t, r.Recall("tea"), nil)
		expect.Err(t, r.Recall("rice"), wantRice)
		r.Remember(before, "tea", errSoldOut, time.Hour)
		expect.Err(t, r.Recall("tea"), nil)
		r.Remember(r.Asking(), "tea", errSoldOut, time.Hour)
		expect.Err(t, r.Recall("tea"), errSoldOut)
	}
}

func TestSaleNeverGetsTheRefusalOfOneThatHashesAlike(t *testing.T) {
	r, twin := NewRefusals(time.Hour), 0
	for r.slot(strconv.Itoa(twin)) != r.slot("tea") {
		twin++
	}

	r.Remember(r.Asking(), "tea", errSoldOut, time.Hour)

	expect.Err(t, r.Recall(strconv.Itoa(twin)), nil)
	expect.Err(t, r.Recall("tea"), errSoldOut)
}
