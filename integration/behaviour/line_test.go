package behaviour

import (
	"errors"
	"strings"
	"testing"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/redisd"
)

func wantRefusal(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || errors.Is(err, seckill.ErrOutcomeUnknown) || !strings.Contains(err.Error(), cause) {
		t.Fatalf("got %v, want a definite failure that names %s", err, cause)
	}
}

func errOf[T any](_ T, err error) error { return err }

func TestFullRedisRefusesJoinAndKeepsTheLineMoving(t *testing.T) {
	for _, engine := range redisd.Tested(redisd.Engines...) {
		t.Run(string(engine), func(t *testing.T) {
			ctx, server := t.Context(), startServer(t, redisd.Config{Engine: engine})
			s := open(t, server)
			check(t, s.CreateSale(ctx, seckill.Sale{ID: "gig", Line: true}))
			for _, user := range []string{"ann", "bob", "cy"} {
				check(t, errOf(s.Join(ctx, "gig", user)))
			}

			check(t, server.Run("CONFIG", "SET", "maxmemory", "1"))

			wantRefusal(t, errOf(s.Join(ctx, "gig", "di")), "OOM")
			check(t, errOf(s.Join(ctx, "gig", "cy")))
			check(t, s.Leave(ctx, "gig", "ann"))
			check(t, errOf(s.UpdateSale(ctx, "gig", seckill.AddStock(1))))
			check(t, errOf(s.ServeLine(ctx, "gig")))
			bob, _ := s.Place(ctx, "gig", "bob")
			cy, _ := s.Place(ctx, "gig", "cy")
			status, _ := s.Status(ctx, "gig")
			if bob.OrderID == 0 || cy.Position != 1 || status.Waiting != 1 {
				t.Fatalf("got %+v and %+v with %d waiting, want Bob served and Cy alone in line", bob, cy, status.Waiting)
			}
		})
	}
}

func TestOnlyALineNeedsTheLinesCommands(t *testing.T) {
	for _, engine := range redisd.Tested(redisd.Engines...) {
		t.Run(string(engine), func(t *testing.T) {
			ctx, server := t.Context(), startServer(t, redisd.Config{Engine: engine})
			s := open(t, server)
			check(t, s.CreateSale(ctx, seckill.Sale{ID: "gig", Line: true}))

			check(t, server.Run("ACL", "SETUSER", "default", "-zcard", "-zrank", "-zmscore", "-zrange", "-zscan"))

			wantRefusal(t, errOf(s.Join(ctx, "gig", "ann")), "ACL denies")
			wantRefusal(t, s.CreateSale(ctx, seckill.Sale{ID: "tea", Stock: 1, Line: true}), "ACL denies")
			check(t, s.CreateSale(ctx, seckill.Sale{ID: "tea", Stock: 1}))
			order, err := s.Buy(ctx, "tea", "ann")
			check(t, err)
			check(t, errOf(s.Refund(ctx, order.ID)))
			check(t, errOf(s.UpdateSale(ctx, "tea", seckill.AddStock(1))))
			check(t, errOf(s.Restore(ctx, seckill.Sale{ID: "tea", Stock: 1}, nil)))
			check(t, s.CreateSale(ctx, seckill.Sale{ID: "rice"}))
			check(t, s.DeleteSale(ctx, "rice"))
		})
	}
}
