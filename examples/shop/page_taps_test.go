//go:build browser

package main

import (
	"net/http"
	"testing"
	"time"
)

func (f *front) wantPosts(t *testing.T, want int32) {
	t.Helper()
	if got := f.posts.Load(); got != want {
		t.Errorf("the page sent %d POST requests, want %d", got, want)
	}
}

func TestPageKeepsCancelFromUnderASecondTapOnMoreTime(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "1")
	s.buy("guest")
	front := newFront(t, s)
	b := openPage(t, front.URL, 360, 640)
	b.waitUntilInView("#orders .extend")
	moreTime, cancel := b.centre("#orders .extend"), b.centre("#orders .cancel")
	b.click(moreTime, 1)
	b.waitFor("#orders .note", "Pay within 2:00")
	if now := b.centre("#orders .cancel"); now != cancel {
		t.Errorf("Cancel moved from %s to %s", cancel, now)
	}
	b.click(moreTime, 1)
	b.press("#orders .pay")
	b.waitFor("#orders .state", "Paid")
	front.wantPosts(t, 2)
}

func TestPageKeepsLeaveFromUnderASecondTapOnJoin(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	b := openPage(t, s.url+"/line/", 360, 640)
	join, leave := b.centre("#join"), b.centre("#leave")
	b.click(join, 1)
	b.waitFor("#place", "^You are in the draw")
	if join == leave || b.centre("#join") != join || b.centre("#leave") != leave {
		t.Error("Join and Leave do not each keep a place of their own")
	}
	b.click(join, 1)
	s.as("ann", "POST", "/line/api/place").want(http.StatusOK)
	b.waitFor("#waiting", "^2$")
	b.click(leave, 1)
	b.waitFor("#place", "^Join before the opening")
}

func TestPageIgnoresTapsOnWhatHasScrolledUnderThem(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "1")
	front := newFront(t, s)
	b := openPage(t, front.URL, 360, 640)
	buy, start := b.centre("#buy"), time.Now()
	b.clickAt(start, buy, 1)
	b.waitUntilInView("#orders .pay")
	b.eval(`scrollBy(0, ({` + b.centre("#orders .extend") + `}).y - ({` + buy + `}).y)`)
	b.waitUntil(`(p => document.elementFromPoint(p.x, p.y).matches(".extend"))({` + buy + `})`)
	for i := range 5 {
		b.clickAt(start.Add(time.Duration(i+1)*time.Second/2), buy, 1)
	}
	b.press("#orders .pay")
	b.waitFor("#orders .state", "Paid")
	front.wantPosts(t, 2)
}

func TestPageSendsEveryClickOnBuyAcrossTheOpening(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "5", "-starts-in", "2m")
	front := newFront(t, s)
	b := openPage(t, front.URL, 960, 720)
	buy := b.centre("#buy")
	b.click(buy, 1)
	b.waitFor("#message", "not open")

	front.set(slow)
	s.advance(3 * time.Minute)
	b.waitFor("#phase", "^Ends in")
	b.click(buy, 2)
	b.click(buy, 3)
	eventually(t, "both clicks are on their way", func() bool { return front.posts.Load() >= 3 })
	front.set(working)
	b.waitFor("#message", "^You have one")
	s.wantUnits(4, 1, 0)
}

func TestPageDoesNotCancelWhileAPaymentIsOnItsWay(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "1")
	s.buy("guest")
	front := newFront(t, s)
	b := openPage(t, front.URL, 360, 640)
	b.waitUntilInView("#orders .pay")
	pay, cancel := b.centre("#orders .pay"), b.centre("#orders .cancel")
	front.set(slow)
	b.click(pay, 1)
	b.click(cancel, 1)
	front.set(working)
	b.waitFor("#message", "Payment received")
	front.wantPosts(t, 1)
	s.wantUnits(0, 0, 1)
}
