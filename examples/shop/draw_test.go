package main

import (
	"net/http"
	"slices"
	"strings"
	"testing"
)

func TestDrawListsTheServedAndTheWaitingByLotAndThenLatecomers(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-line-stock", "5")
	s.as("early", "POST", "/line/api/place").want(http.StatusOK)
	s.send("GET", "/line/api/draw", "").want(http.StatusOK, `[{"name":"early"}]`)
	s.send("POST", "/line/demo/neighbours", "").want(http.StatusNoContent)
	eventually(t, "five are served", func() bool { return s.lineSale().Pending == 5 })
	s.as("late", "POST", "/line/api/place").want(http.StatusOK)

	entrants := decode[[]entrant](s.send("GET", "/line/api/draw", ""), http.StatusOK)
	byLot := func(a, b entrant) int { return strings.Compare(a.Lot, b.Lot) }
	if len(entrants) != 10 || entrants[0].Lot == "" || !slices.IsSortedFunc(entrants[:9], byLot) || entrants[9].Name != "late" {
		t.Errorf("entrants = %v, want nine in the order of their lots, and then the latecomer", entrants)
	}
}
