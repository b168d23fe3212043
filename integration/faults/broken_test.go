package faults

import (
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/seckill/seckill/integration/internal/database"
	"github.com/seckill/seckill/integration/internal/proxy"
)

// bug is a mistake to put into the scripts.
type bug struct {
	name         string
	right, wrong string
	losesReplies bool      // the mistake shows only then
	caughtBy     []promise // any of them
}

// A suite that cannot fail proves nothing. Here the proxies edit the scripts on
// their way to Redis, and the checks must notice.
func TestChecksCatchABrokenScript(t *testing.T) {
	t.Parallel()
	r := startRig(t, setup{topology: standalone, database: database.Postgres, partitions: 1, hold: time.Second})
	// Nothing is oversold or lost, so only the history gives most of these away. But a user who passed the
	// limit may still hold the units at the end, and the history is not searched once another check has failed.
	history, historyOrLimit := []promise{linearizable}, []promise{linearizable, withinLimit}
	for _, b := range []bug{
		{"the last unit is not sold", "sale.remaining < quantity", "sale.remaining <= quantity", false, history},
		{"a user may pass the limit", "allowance < quantity", "false", false, historyOrLimit},
		{"a quota's last unit is not sold", "claims[i + 1] > quota.limit then", "claims[i + 1] >= quota.limit then", false, history},
		{"the shortcut takes in a returning buyer", "if found[i] then stored_sale = false end", "", false, []promise{linearizable, withinLimit, inAgreement}},
		{"a replay runs again", "if found[2] == write_number then", "if false then", true, []promise{noFalseFailure}},
	} {
		if caught, found := b.tryOn(r); !caught {
			t.Errorf("%s, yet the checks hold that %q; they found only %v", b.name, b.caughtBy, found)
		}
	}
}

// tryOn plays a few rounds if need be, since the random calls of one may happen not to meet the mistake.
func (b bug) tryOn(r *rig) (caught bool, found []violation) {
	for range 5 {
		_, violations := r.play(fault{b.name, harmless, b.inject}, gentle)
		found = append(found, violations...)
		if slices.ContainsFunc(violations, func(v violation) bool { return slices.Contains(b.caughtBy, v.promise) }) {
			return true, found
		}
	}
	return false, found
}

// inject flushes the true scripts, so that instances send their source again,
// and edits that. The result has another hash, so they go on sending it.
func (b bug) inject(r *round) {
	var edits, lost atomic.Int64
	r.setRule(func(c proxy.Command) proxy.Fate {
		if c[0] != "EVAL" || !strings.Contains(c[1], b.right) {
			return proxy.Pass
		}
		c[1] = strings.Replace(c[1], b.right, b.wrong, 1)
		edits.Add(1)
		if b.losesReplies && c.Mentions("user-") && rand.N(4) == 0 && lost.Add(1) <= 40 {
			return proxy.LoseReply
		}
		return proxy.Pass
	})
	defer r.setRule(nil)
	r.onPrimaries("SCRIPT", "FLUSH")
	r.awaitSelling()
	for _, s := range r.sales {
		full := codeSizeFull // quotas slow a sale down, and on a busy machine it never sells out
		if s.plain {
			full = codeOutOfStock
		}
		r.awaitCalls(20, "the sale or a quota to sell out", func(c call) bool { return c.Code == full }, s)
	}
	if edits.Load() == 0 {
		r.t.Fatalf("no script has the text %q any more", b.right)
	}
}
