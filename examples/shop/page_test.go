//go:build browser

package main

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/seckill/seckill"
)

// loseFirstPurchaseReply lets the page's next purchase reach the shop, but not its answer return.
const loseFirstPurchaseReply = `(() => {
	const realFetch = window.fetch;
	window.fetch = async (path, options) => {
		const response = await realFetch(path, options);
		if (options.method !== "POST") return response;
		window.fetch = realFetch;
		throw new TypeError("connection lost");
	};
})()`

func row(order seckill.Order) string { return "#order-" + order.ID.String() }

// openPage returns once the page has heard from the shop.
func openPage(t *testing.T, url string, width, height int) *browser {
	t.Helper()
	b := newBrowser(t)
	b.open(url, width, height)
	b.waitFor("#remaining", `^\d`)
	return b
}

func TestPageByKeyboard(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "120", "-starts-in", "2m")
	b := openPage(t, s.url, 960, 720)

	b.waitFor(".countdown", `^Starts in 2:\d\d$`)
	b.press("#buy")
	b.waitFor("#message", "not open")
	s.advance(3 * time.Minute)
	b.waitFor("#phase", "^Ends in")
	b.waitFor("#message", "^$")

	b.eval(loseFirstPurchaseReply)
	b.press("#buy")
	b.waitFor("#message", "You have one")
	b.waitFor("#remaining", "^119$")
	first := s.orders("guest")[0]
	b.waitFor("#orders .id", "^"+first.ID.String()+"$")

	b.press("#orders .cancel")
	b.waitFor("#orders .state", "Cancelled")
	b.waitFor("#remaining", "^120$")

	b.press("#buy")
	b.waitFor("#orders .state", "Held")
	b.press("#orders .pay")
	b.waitFor("#orders .state", "Paid")
	b.waitFor("#message", "Payment received")
}

// This test runs alone, since it must see the queue before it drains.
func TestPageShowsACrowd(t *testing.T) {
	s := startShop(t, "-stock", "120", "-starts-in", "0", "-pay-within", "5m")
	s.buySize("guest", "medium")
	b := openPage(t, s.url, 960, 720)
	b.press("#crowd")
	b.waitFor("#queued", "^[1-9][0-9]+$")
	b.waitFor("#confirmed", "^[6-9][0-9]$")
	b.screenshot("shop")
	b.waitFor("#crowd-result", `^119 won, \d+ out of stock, \d+ quota exceeded`)
	b.waitFor("#phase", "Sold out")
	b.waitFor("#queued", "^0$")
}

func TestPageOnAPhoneKeepsShowingAReturnedPayment(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "1")
	late := s.buy("guest")
	s.expire(late)
	rival := s.buy("rival")

	b := openPage(t, s.url, 320, 640)
	b.waitFor("#orders .state", "Expired")
	b.press("#late")
	b.waitFor("#orders .state", "Payment returned")
	b.wantWidth("320")
	b.screenshot("phone")

	s.cancel(rival)
	for range 4 {
		held := s.buy("guest")
		s.cancel(held)
		b.waitFor(row(held)+" .state", "Cancelled")
	}
	b.waitFor(row(late)+" .state", "Payment returned")
}

func TestPageTidiesAndKeepsTheName(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "5")
	b := openPage(t, s.url, 360, 640)
	for name, problem := range map[string]string{"   ": "Enter a name", strings.Repeat("买", 43): "too long"} {
		b.typeInto("#user", name)
		b.waitFor("#name-problem", problem)
		b.press("#buy")
		b.waitUntil(`document.activeElement.id === "user"`)
	}
	s.wantUnits(5, 0, 0)

	name := "<b>" + strings.Repeat("W", 40)
	b.typeInto("#user", name+" ")
	b.press("#buy")
	b.waitFor("#orders .state", "Held")
	b.press("#orders .pay")
	b.waitFor("#orders .state", "Paid")
	s.as(name, "GET", "/api/orders").want(http.StatusOK, `"confirmed"`)

	b.reload()
	b.waitFor("#owner", "^as "+name+"$")
	b.waitFor("#orders .state", "Paid")
	b.wantWidth("360")
	b.screenshot("long-name")
}

func TestPageAfterADoubleClickOnBuy(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "1")
	b := openPage(t, s.url, 360, 640)
	buy := b.centre("#buy")
	now := time.Now()
	b.clickAt(now, buy, 1)
	b.clickAt(now.Add(100*time.Millisecond), buy, 2)
	b.waitFor("#message", "^You have one")
	b.waitUntilInView("#orders .pay")
	b.waitUntilInView("#message")
	b.screenshot("double-click")

	// Refused because this buyer has the last unit.
	b.click(b.centre("#buy"), 1)
	b.waitFor("#message", "^You have one, and that is the limit")
	b.waitUntilInView("#orders .pay")
	s.wantUnits(0, 1, 0)
}

func TestPageDropsWhatIsNoLongerTrue(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "1")
	rival := s.buy("rival")
	b := openPage(t, s.url, 960, 720)
	b.press("#buy")
	b.waitFor("#message", "Sold out")
	s.cancel(rival)
	b.waitFor("#remaining", "^1$")
	b.waitFor("#message", "^$")

	b.press("#buy")
	b.waitFor("#message", "You have one")
	late := s.orders("guest")[0]
	s.expire(late)
	b.waitFor(row(late), "Expired")
	b.waitFor("#message", "^$")

	b.press("#late")
	b.waitFor(row(late)+" .state", "Paid")
}

func TestPageGivesMoreTimeOnce(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "2")
	order, rival := s.buy("guest"), s.buy("rival")
	s.advance(20 * time.Second)
	b := openPage(t, s.url, 360, 640)
	b.waitFor("#orders .note", "Pay within 0:40")
	b.press("#orders .extend")
	b.waitFor("#orders .note", "Pay within 1:40")
	b.waitFor("#message", "You have more time")
	b.waitUntil(`document.querySelector("#orders .extend").ariaDisabled`)

	s.expire(rival)
	s.as("guest", "POST", orderPath(order)+"/extend").want(http.StatusOK)
	s.as("rival", "POST", orderPath(rival)+"/extend").want(http.StatusConflict, `"order_state"`)
	b.waitFor("#orders .note", "Pay within 0:39")
	s.expire(order)
	b.waitFor("#orders .state", "Expired")
	b.waitFor("#message", "^$")
}

func TestPageSaysWhatBecameOfAnUnansweredPayment(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "1")
	s.buy("guest")
	front := newFront(t, s)
	b := openPage(t, front.URL, 360, 640)

	front.set(stopped)
	b.press("#orders .pay")
	b.waitFor("#message", "payment may or may not have gone through")
	front.set(working)
	b.waitFor("#message", "payment has not reached the shop")
	s.wantUnits(0, 1, 0)

	front.set(frozen)
	b.press("#orders .pay")
	b.waitFor("#message", "payment may or may not have gone through")
	b.waitFor("body", "not answering")
	b.screenshot("frozen")
	front.set(working)
	b.waitFor("#message", "Payment received")
	s.wantUnits(0, 0, 1)
}

func TestPageSellsSizes(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "4")
	rival := s.buySize("rival", "small")
	b := openPage(t, s.url, 360, 640)
	b.waitFor("#sizes", `Small\s+None left\s+Medium\s+2 left\s+Large\s+1 left`)

	b.click(b.centre("#small-left"), 1)
	b.press("#buy")
	b.waitFor("#message", "That size is sold out")
	b.screenshot("sizes")
	b.click(b.centre("#large-left"), 1)
	b.waitFor("#message", "^$")

	b.click(b.centre("#small-left"), 1)
	b.press("#buy")
	b.waitFor("#message", "That size is sold out")
	s.cancel(rival)
	b.waitFor("#small-left", "^1 left")
	b.waitFor("#message", "^$")

	b.press("#buy")
	b.waitFor("#orders li", `Small[^]*Held`)
	b.waitFor("#small-left", "None left")
	b.wantWidth("360")

	for _, user := range []string{"u1", "u2", "u3"} {
		s.buy(user)
	}
	b.waitFor("#medium-left", "None left")
}

func TestPageOnAPhoneSaysThatTheShopIsDownAndKeepsCounting(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "1", "-pay-within", "5s")
	s.buy("guest")
	b := openPage(t, s.url, 360, 640)
	b.waitFor("#orders .note", "^Pay within")
	b.eval(`document.querySelector("#orders").scrollIntoView()`)
	s.stop()
	b.waitUntilInView("#offline")
	b.waitFor("#orders .note", "^The time to pay is up")
	b.press("#orders .cancel")
	b.waitUntilInView("#message")
	b.screenshot("offline")
}

func TestPageKeepsOneBuyersAnswerFromTheNext(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "1")
	s.buy("rival")
	front := newFront(t, s)
	b := openPage(t, front.URL, 360, 640)
	front.set(slow)
	b.press("#buy")
	b.typeInto("#user", "rival")
	front.set(working)
	b.waitFor("#orders .state", "Held")
	b.press("#late") // its answer comes after that of the purchase
	b.waitFor("#crowd-result", "^First buy one")
	b.waitFor("#message", "^$")
}
