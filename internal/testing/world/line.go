package world

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/testenv"
)

// MustJoin returns the user's place.
func (s *Instance) MustJoin(saleID, userID string, opts ...seckill.BuyOption) seckill.Place {
	s.T.Helper()
	place, err := s.Join(ctx, saleID, userID, opts...)
	expect.Err(s.T, err, nil)
	return place
}

// MustJoinMany has n users, named after group, join at once, and returns their IDs sorted.
func (s *Instance) MustJoinMany(saleID, group string, n int, opts ...seckill.BuyOption) []string {
	s.T.Helper()
	users := make([]string, n)
	_, outcomes := Crowd(n, func(i int) (seckill.Order, error) {
		users[i] = group + "-" + strconv.Itoa(i)
		return seckill.Order{}, ErrOf(s.Join(ctx, saleID, users[i], opts...))
	})
	WantOutcomes(s.T, outcomes, Tally{"ok": n})
	slices.Sort(users)
	return users
}

// MustPlace returns the place of a user who has one.
func (s *Instance) MustPlace(saleID, userID string) seckill.Place {
	s.T.Helper()
	place, err := s.Place(ctx, saleID, userID)
	expect.Err(s.T, err, nil)
	return place
}

// MustServe returns how many orders it made. A heartbeat may have made others just before.
func (s *Instance) MustServe(saleID string) int {
	s.T.Helper()
	served, err := s.ServeLine(ctx, saleID)
	expect.Err(s.T, err, nil)
	return served
}

// ServedOrder returns the order that the user's place has become.
func (s *Instance) ServedOrder(saleID, userID string) seckill.Order {
	s.T.Helper()
	return s.Must(s.Order(ctx, s.MustPlace(saleID, userID).OrderID))
}

// WantPosition checks where a user waits.
func (s *Instance) WantPosition(saleID, userID string, want int64) {
	s.T.Helper()
	expect.Equal(s.T, "place", withoutWish(s.MustPlace(saleID, userID)), seckill.Place{UserID: userID, Position: want})
}

func withoutWish(place seckill.Place) seckill.Place {
	return seckill.Place{UserID: place.UserID, Position: place.Position, OrderID: place.OrderID}
}

// WantLine checks who waits in a line that has been drawn, by Line, Status and Place.
func (s *Instance) WantLine(saleID string, users ...string) {
	s.T.Helper()
	var got, want []seckill.Place
	for _, place := range expect.Collect(s.T, s.Line(ctx, saleID)) {
		got = append(got, withoutWish(place))
	}
	for i, user := range users {
		want = append(want, seckill.Place{UserID: user, Position: int64(i + 1)})
	}
	expect.Equal(s.T, "line", fmt.Sprint(got), fmt.Sprint(want))
	expect.Equal(s.T, "waiting", s.MustStatus(saleID).Waiting, int64(len(users)))
	if len(users) > 0 {
		s.WantPosition(saleID, users[len(users)-1], int64(len(users)))
	}
}

// HoldServing keeps the instance from serving any line until release is called, except within a purchase or a payment.
func (s *Instance) HoldServing() (release func()) {
	var released atomic.Bool
	s.Client.Inject(func(_ context.Context, cmd testenv.Command, send func() rueidis.RedisResult) rueidis.RedisResult {
		if !released.Load() && slices.Contains(cmd.Args, "serve") {
			return testenv.Dropped()
		}
		return send()
	})
	return func() { released.Store(true) }
}
