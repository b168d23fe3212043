//go:build browser

package main

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"testing"
	"time"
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
	b.waitFor("#waiting", "^8$")
	s.wantUnits(500, 0, 0)
}
