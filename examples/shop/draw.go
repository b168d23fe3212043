package main

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"slices"
	"strings"

	"github.com/seckill/seckill"
)

type entrant struct {
	Name string `json:"name"`
	Lot  string `json:"lot,omitzero"` // unknown until the opening
}

// showDraw lists those whom the line has served, in turn, and then those who wait. It walks the whole
// sale and shows every user ID. For a big sale, publish a file once, and use IDs that name nobody.
func (s *shop) showDraw(w http.ResponseWriter, r *http.Request) error {
	sale, err := s.seller.Status(r.Context(), s.saleID)
	if err != nil {
		return err
	}
	var served []seckill.Order
	for order, err := range s.seller.Orders(r.Context(), s.saleID) {
		if err != nil {
			return err
		}
		if strings.HasPrefix(order.IdempotencyKey, "seckill:line:") {
			served = append(served, order)
		}
	}
	slices.SortFunc(served, func(a, b seckill.Order) int { return cmp.Compare(a.ID, b.ID) })

	entrants := []entrant{}
	for _, order := range served {
		entrants = append(entrants, newEntrant(sale.DrawSeed, order.UserID))
	}
	for place, err := range s.seller.Line(r.Context(), s.saleID) {
		if err != nil {
			return err
		}
		entrants = append(entrants, newEntrant(sale.DrawSeed, place.UserID))
	}
	return writeJSON(w, http.StatusOK, entrants)
}

func newEntrant(seed, userID string) entrant {
	if seed == "" {
		return entrant{Name: userID}
	}
	hash := sha256.Sum256([]byte(seed + ":" + userID))
	return entrant{Name: userID, Lot: hex.EncodeToString(hash[:6])}
}
