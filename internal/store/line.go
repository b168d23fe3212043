package store

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
)

// Standing is what places.lua said of one user.
type Standing struct {
	// Code is OK for a user who waits or was served.
	Code   Code
	Detail string // which quota is too small
	// Wish is what they want, or were served.
	Wish model.Purchase
	// Position is 0 before the draw, and once they are served.
	Position int64
	OrderID  model.ID
}

// maxSeeds is how many sales' seeds a partition remembers.
const maxSeeds = 1024

// Join returns an answer for each wish. Redis's Lua has no SHA-256, so the draw's scores are worked out here, and the
// first to join a sale whose seed this instance has not seen are Postponed.
func (p Partition) Join(ctx context.Context, wishes []model.Purchase) ([]Standing, error) {
	return p.places(ctx, "join", wishes)
}

// LeaveLines takes each user out of their sale's line.
func (p Partition) LeaveLines(ctx context.Context, users []model.Purchase) ([]Standing, error) {
	return p.places(ctx, "leave", users)
}

// ReadPlaces returns an answer for each user.
func (p Partition) ReadPlaces(ctx context.Context, users []model.Purchase) ([]Standing, error) {
	return p.places(ctx, "read", users)
}

func (p Partition) places(ctx context.Context, action string, users []model.Purchase) (answers []Standing, err error) {
	groups := groupBySale(len(users), func(i int) string { return users[i].SaleID })
	wanted, sizes := make(fields, 0, 80*len(users)), []byte(nil)
	for _, positions := range groups {
		saleID := users[positions[0]].SaleID
		wanted, sizes = wanted.add(saleField, saleID), strconv.AppendInt(append(sizes, ','), int64(len(positions)), 10)
		for _, i := range positions {
			wanted = wanted.addIn(placeField, saleID, users[i].UserID).addIn(buyerField, saleID, users[i].UserID)
		}
	}
	decode := func(r *reply) {
		answers = make([]Standing, len(users))
		for _, positions := range groups {
			saleID, seed, last := users[positions[0]].SaleID, r.text(), r.number()
			if action == "join" {
				p.noteSeed(saleID, seed)
			}
			for _, i := range positions {
				answers[i] = r.standing(&users[i], &last)
			}
			p.noteSale(saleID, answers[positions[0]].Code)
		}
		if r.isChange && r.more() {
			run.Signal(p.queued)
		}
	}

	args := []string{action, asList(sizes)}
	if action == "read" {
		r, err := p.read(ctx, readPlacesScript, wanted, args...)
		if err == nil {
			decode(r)
		}
		return answers, err
	}
	if action == "join" {
		args = append(args, p.packJoins(users, groups)...)
	}
	err = p.write(ctx, request{script: placesScript, fields: wanted, args: args}, decode)
	return answers, err
}

// packJoins returns places.lua's JOINS, and the distinct wishes, of which the first is the usual one.
func (p Partition) packJoins(wishes []model.Purchase, groups [][]int) []string {
	args, listed := []string{"", ""}, map[string]int{"": 0}
	var seeds, scores, uses sparseList
	for nth, positions := range groups {
		seed := p.seedOf(wishes[positions[0]].SaleID)
		seeds.setText(nth, seed)
		for _, i := range positions {
			wish := model.EncodeWish(&wishes[i])
			if _, ok := listed[wish]; !ok {
				listed[wish], args = len(listed), append(args, wish)
			}
			if wish != "" {
				uses.text = strconv.AppendInt(uses.skipTo(scores.items), int64(listed[wish]), 10)
			}
			scores.setText(scores.items, model.Decimal(model.DrawScore(seed, wishes[i].UserID)))
		}
	}
	args[0] = `{"seeds":` + asList(seeds.text) + `,"scores":` + asList(scores.text) + `,"uses":` + asList(uses.text) + `}`
	return args
}

// standing reads one user's answer. last is the position of the line's last place, or negative before the draw.
func (r *reply) standing(user *model.Purchase, last *int64) Standing {
	code, detail := r.codeAndText()
	answer := Standing{Code: OK, Wish: model.Purchase{SaleID: user.SaleID, UserID: user.UserID}}
	switch {
	case code == Joined:
		if *last >= 0 {
			*last++
			answer.Position = *last
		}
		answer.Wish = *user
		r.events = model.AppendPlace(append(r.events, 0), &model.Place{Purchase: *user, Count: r.count, Score: parseNumber(detail)})
	case code == Repeat:
		order, err := model.DecodeOrder(detail)
		if err != nil {
			return Standing{Code: Damaged}
		}
		answer.Wish, answer.OrderID = order.Purchase, order.ID
		r.rememberRepeat(detail)
	case code == OK && detail != "":
		numbers, wish, _ := strings.Cut(detail, "\xff")
		words := reply{items: strings.Fields(numbers)}
		if answer.Position = words.number(); !answer.Wish.DecodeWish(wish) {
			return Standing{Code: Damaged}
		}
		r.repeats = model.AppendPlace(append(r.repeats, 0), &model.Place{Purchase: answer.Wish, Score: words.number(), Count: words.number()})
	default:
		answer.Code, answer.Detail = code, detail
	}
	return answer
}

func (s *session) seedOf(saleID string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seeds[saleID]
}

func (s *session) noteSeed(saleID, seed string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.seeds[saleID] == seed {
		return
	}
	if s.seeds == nil || len(s.seeds) == maxSeeds {
		s.seeds = map[string]string{}
	}
	s.seeds[saleID] = strings.Clone(seed)
}

// Serve does a bounded share of what is due in a sale's line. It returns how many orders that made, and whether
// there is more to do.
func (p Partition) Serve(ctx context.Context, saleID string) (orders int, more bool, err error) {
	var code Code
	err = p.write(ctx, request{script: placesScript, fields: fields{}.add(saleField, saleID), args: []string{"serve"}}, func(r *reply) {
		if code = r.code(); code == OK || code == Postponed {
			orders, more, code = int(r.number()), code == Postponed, OK
		}
		if orders > 0 {
			run.Signal(p.queued)
		}
	})
	if err != nil {
		return 0, false, err
	}
	return orders, more, code.Err()
}

// scoreDigits is how many a label starts with: see line.lua.
const scoreDigits = 16

// EachWaiting visits those in a sale's line: from the front, or before the draw by their IDs and with no position.
func (p Partition) EachWaiting(ctx context.Context, saleID string, visit func(Standing) error) error {
	p, err := p.Steady(ctx)
	var undrawn []Standing
	for after := ""; err == nil; {
		var r *reply
		if r, err = p.read(ctx, readPlacesScript, fields{}.add(saleField, saleID), "list", "", after); err != nil {
			return err
		}
		if err := r.code().Err(); err != nil {
			return err
		}
		if !r.more() {
			break
		}
		position := r.number()
		for isDrawn := position > 0 && undrawn == nil; r.more() && err == nil; position++ {
			after = r.text()
			place := Standing{Code: OK, Wish: model.Purchase{SaleID: saleID, UserID: after[min(scoreDigits, len(after)):]}}
			if !place.Wish.DecodeWish(r.text()) {
				return model.ErrSaleDamaged
			}
			if isDrawn {
				place.Position = position
				err = visit(place)
			} else {
				undrawn = append(undrawn, place)
			}
		}
	}
	// The order in which they are stored would give the draw away.
	slices.SortFunc(undrawn, func(a, b Standing) int { return cmp.Compare(a.Wish.UserID, b.Wish.UserID) })
	for i := 0; i < len(undrawn) && err == nil; i++ {
		err = visit(undrawn[i])
	}
	return err
}
