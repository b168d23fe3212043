//go:build browser

package main

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/seckill/seckill"
)

func TestPageServesTheLineAheadOfBots(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-line-stock", "1", "-line-starts-in", "10m")
	s.as("ann", "POST", "/line/api/place").want(http.StatusOK)
	b := openPage(t, s.url, 360, 640)
	b.press(`nav [href="/line/"]`)
	b.waitFor("#place", "^Join before the opening")
	b.press("#join")
	b.waitFor("#place", "^You are in the draw")
	b.press("#leave")
	b.waitFor("#waiting", "^1$")
	b.press("#join")
	b.waitFor("#waiting", "^2$")
	b.screenshot("line-joined")

	s.advance(11 * time.Minute)
	b.waitFor("#pending", "^1$")
	// Anyone can work out who lost the draw from what the page shows.
	seed, loser := b.eval(`document.querySelector("#draw-seed").textContent`), "guest"
	ticket := func(user string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(seed+":"+user))) }
	if ticket("ann") > ticket("guest") {
		loser = "ann"
	}
	b.typeInto("#user", loser)
	b.waitFor("#place", "^You are next in line")
	b.press("#neighbours")
	b.waitFor("#waiting", "^9$")
	b.wantWidth("360")

	b.press("#bots")
	s.awaitBots()
	s.advance(s.cfg.payWithin + time.Second)
	b.waitFor("#place", "^Your turn has come")
	b.waitFor("#crowd-result", `^0 won, \d+ out of stock in`)
	b.waitUntilInView("#orders .pay")
	b.screenshot("line-served")
	b.press("#orders .pay")
	b.waitFor("#orders .state", "Paid")
	b.waitFor("#place", "^You have yours")
	b.waitFor("#waiting", "^8$")
	s.wantUnits(500, 0, 0)
}

// newLine opens a line for one unit. The first user is served it, and the others wait in turn.
func newLine(t *testing.T, first string, others ...string) (*testShop, seckill.Order) {
	t.Helper()
	s := newShop(t, "-line-stock", "1", "-line-starts-in", "0", "-lasts", "10m")
	for _, user := range append([]string{first}, others...) {
		s.as(user, "POST", "/line/api/place").want(http.StatusOK)
	}
	eventually(t, "the first is served", func() bool { return s.lineSale().Pending == 1 })
	return s, decode[[]seckill.Order](s.as(first, "GET", "/line/api/orders"), http.StatusOK)[0]
}

func TestPageSaysThatAPlaceIsGoneAndTheSeedIsAnother(t *testing.T) {
	t.Parallel()
	s := startShop(t, "-sale", "lantern") // a restart loses both its Redis and its database
	front := newFront(t, s)
	b := openPage(t, front.URL+"/line/", 360, 640)
	b.press("#join")
	b.waitFor("#place", "^You are in the draw")
	b.waitUntil(`document.querySelector("#new-seed").hidden`)
	promised := s.lineSale().DrawHash

	s.stop()
	s.start()
	front.pointAt(s)
	b.waitFor("#place", "^Your place is gone")
	b.reload()
	b.waitFor("#place", "^Your place is gone")
	b.waitUntilInView("#new-seed")
	b.screenshot("line-lost")
	b.press("#draw summary")
	b.waitFor("#first-hash", promised)
	b.waitFor("#draw-hash", s.lineSale().DrawHash)
	b.press("#join")
	b.waitFor("#place", "^You are in the draw")
}

func TestPageSaysThatTheSaleEndedOnThoseWhoWait(t *testing.T) {
	t.Parallel()
	s, served := newLine(t, "ann", "guest")
	s.pay(served).want(http.StatusNoContent)
	b := openPage(t, s.url+"/line/", 360, 640)
	b.waitFor("#place", "^You are next")
	s.advance(11 * time.Minute)
	b.waitFor("#place", "^The sale ended before your turn came")
	b.typeInto("#user", "newcomer")
	b.waitFor("#place", `^The sale has ended\.$`)
	b.waitUntil(`document.querySelector("#join").ariaDisabled`)
}

func TestPageTakesNoMoneyAsAHoldExpiresWithOthersWaiting(t *testing.T) {
	t.Parallel()
	s, _ := newLine(t, "guest", "ann")
	front := newFront(t, s)
	b := openPage(t, front.URL+"/line/", 360, 640)
	front.set(slow)
	b.press("#orders .pay")
	s.advance(s.cfg.payWithin + time.Second)
	front.set(working)
	b.waitFor("#message", "You were not charged")
	b.waitFor("#orders .state", "Expired")
	b.waitFor("#place", "^Your turn came, but was not paid in time")
	b.waitUntil(`!document.querySelector("#orders .pay").checkVisibility()`)
	s.as("guest", "GET", "/line/demo/refunds").want(http.StatusOK, "[]")
}

func TestPageListsTheEntrantsOfTheDraw(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-line-stock", "2")
	users := []string{"<b>ann", "bo", "guest", "买家"}
	for _, user := range users {
		s.as(user, "POST", "/line/api/place").want(http.StatusOK)
	}
	b := openPage(t, s.url+"/line/", 960, 720)
	b.press("#draw summary")
	b.waitFor("#entrants", "^"+strings.Join(users, "\n")+"$")

	s.advance(6 * time.Minute)
	b.waitFor("#pending", "^2$")
	seed := b.eval(`document.querySelector("#draw-seed").textContent`)
	b.waitFor("#first-hash", fmt.Sprintf("^%x$", sha256.Sum256([]byte(seed))))
	var lots []string
	for _, user := range users {
		lots = append(lots, fmt.Sprintf("%.6x %s", sha256.Sum256([]byte(seed+":"+user)), user))
	}
	slices.Sort(lots)
	b.waitFor("#entrants", "^"+strings.Join(lots, "\n")+"$")
	b.screenshot("line-draw")
}

func TestPageAnnouncesATurnOnTheOtherPageAndInAHiddenTab(t *testing.T) {
	t.Parallel()
	s, served := newLine(t, "ann", "guest")
	b := openPage(t, s.url, 360, 640)
	b.eval(`Object.defineProperty(document, "hidden", { value: true })`)
	s.cancel(served)
	b.waitUntil(`document.title.startsWith("Pay within 1:00")`)
	b.waitUntilInView("#elsewhere")
	b.screenshot("elsewhere")
	b.press("#elsewhere")
	b.waitUntilInView("#orders .pay")
	b.press("#orders .pay")
	b.waitFor("#orders .state", "Paid")
	b.waitUntil(`!document.title.startsWith("Pay")`)
}
