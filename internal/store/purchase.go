package store

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
)

// Verdict is what seckill.lua decided about a purchase.
type Verdict struct {
	Code Code
	// ID and Made are a winner's: Made has the state and the times that its sale's new orders share.
	ID   model.ID
	Made *model.Order
	// Detail is the event of the order that a repeated key made before, or says which quota was full.
	Detail string
}

// Refusal is an answer that a sale has given to everyone.
type Refusal struct {
	SaleID string
	Code   Code
	// HoldsFor is the time until the sale's window opens or closes, which changes the answer.
	HoldsFor time.Duration
}

// Purchase runs seckill.lua, and returns a verdict for each purchase. shortcut.lua describes the arguments and the reply.
func (p Partition) Purchase(ctx context.Context, purchases []model.Purchase) (verdicts []Verdict, refusals []Refusal, err error) {
	// Packing the orders here, before it is known who wins, spares Redis, whose one thread is the bottleneck.
	b := packPurchases(purchases)
	err = p.write(ctx, request{script: purchaseScript, fields: b.fields, args: b.args}, func(r *reply) {
		verdicts = make([]Verdict, len(purchases))
		tick := model.Tick(model.ParseHex(r.text()))
		made := make([]model.Order, len(b.sales))
		for i, positions := range b.sales {
			saleID, terms, usual := purchases[positions[0]].SaleID, decodeTerms(strings.TrimPrefix(r.text(), " ")), r.code()
			made[i] = terms.newOrder(saleID, r.now)
			p.noteSale(saleID, usual)
			if usual != OK && usual != Busy && usual != Damaged { // the last two may be mended at any moment
				refusals = append(refusals, Refusal{SaleID: saleID, Code: usual, HoldsFor: terms.untilWindowChanges(r.now)})
			}
			for _, position := range positions {
				verdicts[position] = Verdict{Code: usual, Made: &made[i]}
			}
		}
		// Each purchase has its sale's usual verdict, but for those of the blocks that the reply lists.
		for nth := r.number(); nth > 0; nth = r.number() {
			for _, position := range b.blocks[nth-1].positions {
				verdicts[position].Code, verdicts[position].Detail = r.codeAndText()
			}
		}
		for _, block := range b.blocks {
			p.readBlock(r, block, model.NewID(tick, model.ShardOf(purchases[block.positions[0]].SaleID), 0), verdicts)
			tick++
		}
		if r.isChange {
			p.noteTick(tick - 1)
			run.Signal(p.queued)
		}
	})
	return verdicts, refusals, err
}

// readBlock gives a block's winners their IDs, and has the journal remember the block as Redis has stored it.
func (p Partition) readBlock(r *reply, block packedBlock, first model.ID, verdicts []Verdict) {
	records, hasWinners := block.records, false
	for index, position := range block.positions {
		verdict, end := &verdicts[position], strings.IndexByte(records[1:], records[0])+1
		verdict.ID = first + model.ID(index)
		if verdict.Code == Repeat {
			r.rememberRepeat(verdict.Detail)
		}
		if verdict.Code == OK && p.config.Journal != nil {
			if !hasWinners {
				r.events = model.AppendHeader(append(slices.Grow(r.events, 96+len(records)), 0), model.NoBlock, first.BlockName(), verdict.Made)
			}
			r.events, hasWinners = append(r.events, records[:end]...), true
		}
		records = records[end:]
	}
	if hasWinners {
		r.events = model.EndBlock(r.events)
	}
}

// terms is the part of a sale's field that sale.lua describes.
type terms struct {
	stock, payWithin int64
	checked, gate    string
	startsAt, endsAt string
}

func decodeTerms(text string) terms {
	var words [8]string
	for i := range words {
		words[i], text, _ = strings.Cut(text, " ")
	}
	return terms{stock: parseNumber(words[0]), checked: words[2], gate: words[3], payWithin: parseNumber(words[5]), startsAt: words[6], endsAt: words[7]}
}

func (t terms) newOrder(saleID string, now time.Time) model.Order {
	var expiresAt time.Time
	if t.payWithin > 0 {
		expiresAt = model.FromMillis(now.UnixMilli() + t.payWithin)
	}
	made := model.NewOrder(now, expiresAt, t.stock)
	made.SaleID = saleID
	return made
}

func (t terms) untilWindowChanges(now time.Time) time.Duration {
	until := time.Duration(math.MaxInt64)
	for _, bound := range [...]string{t.startsAt, t.endsAt} {
		if ms, err := strconv.ParseInt(bound, 10, 64); err == nil && ms > now.UnixMilli() {
			until = min(until, model.FromMillis(ms).Sub(now)-time.Millisecond) // now is rounded down
		}
	}
	return until
}
