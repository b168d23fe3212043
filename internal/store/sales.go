package store

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/seckill/seckill/internal/model"
)

// Sale is a sale at one moment.
type Sale struct {
	// Settings has only the ID if Redis has none.
	model.Settings
	// Code is OK, NotFound, Busy or Damaged.
	Code Code
	Now  time.Time
	Feed int64 // its position there, if it was read from there

	// Total is the stock after write-offs.
	Total, WrittenOff, Remaining, Pending, Waiting int64
	OwnQuotas                                      map[string]model.QuotaCount
	IsDrawn                                        bool
	// IsHeld means that recovery has paused it, and IsRestoring that a Restore has stopped it.
	IsHeld, IsRestoring bool
	NewestBlock         string // empty if Redis has nothing of it but, perhaps, its settings
	// NewestEntry is its last in the queue. If that is empty, the queue may still have some from before a loss.
	NewestEntry model.EntryID

	field, storedSettings string
}

// HasSettings is false for a sale that is missing, or whose orders have come back before its settings.
func (s Sale) HasSettings() bool { return s.storedSettings != "" }

// Held is the units that its orders hold.
func (s Sale) Held() int64 { return s.Total - s.Remaining }

// SameAs reports whether nothing about the sale has changed between two reads.
func (s Sale) SameAs(other Sale) bool {
	return s.field == other.field && s.storedSettings == other.storedSettings
}

// sale reads what describe.lua adds.
func (r *reply) sale(id string) Sale {
	sale := Sale{Code: r.code(), Now: r.now, field: r.text(), storedSettings: r.text(), WrittenOff: r.number()}
	waiting, _, _ := strings.Cut(r.text(), " ")
	sale.Waiting, sale.IsDrawn = parseNumber(waiting), r.text() != ""
	var err error
	if sale.HasSettings() {
		sale.Settings, err = model.DecodeSettings(sale.storedSettings)
	}
	sale.ID = id
	if words := strings.SplitN(sale.field, " ", 5); len(words) == 5 {
		terms := decodeTerms(words[4])
		sale.Remaining, sale.Pending, sale.NewestBlock, sale.Total = parseNumber(words[0]), parseNumber(words[1]), words[2], terms.stock
		sale.NewestEntry = model.EntryID(strings.TrimPrefix(words[3], "-"))
		sale.IsHeld, sale.IsRestoring = terms.gate == "held", strings.HasPrefix(terms.checked, "!")
	}
	if counts := r.text(); counts != "" {
		sale.OwnQuotas = map[string]model.QuotaCount{}
		for pair := range slices.Chunk(strings.Split(counts, "\xff"), 2) {
			if sale.OwnQuotas[pair[0]], err = model.DecodeQuotaCount(pair[len(pair)-1]); err != nil {
				break
			}
		}
	}
	if err != nil || (sale.HasSettings() && !sale.Deleted && sale.field == "") {
		sale.Code = Damaged
	}
	return sale
}

// ReadSales returns each of the sales, which need not be distinct. It takes several trips if they own many quotas.
func (p Partition) ReadSales(ctx context.Context, ids []string) ([]Sale, error) {
	sales := make([]Sale, len(ids))
	groups := groupBySale(len(ids), func(i int) string { return ids[i] })
	for asked := len(groups); len(groups) > 0; {
		var wanted fields
		for _, positions := range groups[:asked] {
			id := ids[positions[0]]
			wanted = wanted.add(saleField, id).add(settingsField, id).add(writtenOffField, id)
		}
		r, err := p.read(ctx, readSalesScript, wanted)
		if err != nil {
			return nil, err
		}
		answered := 0
		for isWhole := r.code() != Postponed; answered < asked && (isWhole || r.more()); answered++ {
			id, _ := r.text(), r.text()
			sale := r.sale(id)
			for _, position := range groups[answered] {
				sales[position] = sale
			}
		}
		groups = groups[answered:]
		asked = min(2*answered+1, len(groups)) // since those that go unanswered cost Redis a read too
	}
	return sales, nil
}

// ReadSale returns one sale. Its Code says whether that can be used.
func (p Partition) ReadSale(ctx context.Context, id string) (Sale, error) {
	sales, err := p.ReadSales(ctx, []string{id})
	if err != nil {
		return Sale{}, err
	}
	return sales[0], nil
}

// AskFor is told of a sale that a caller has read, so that a stopped one is rebuilt soon.
func (p Partition) AskFor(sale Sale) { p.noteSale(sale.ID, sale.Code) }

// ReadFeed visits the sales whose settings have changed since a position in the feed, in the order in which they did.
// From 0, that is all of them, and those that were deleted a moment ago. One that changes meanwhile comes again.
// The journal learns of them all.
func (p Partition) ReadFeed(ctx context.Context, after int64, visit func([]Sale) error) error {
	p, err := p.Steady(ctx)
	for err == nil {
		var r *reply
		if r, err = p.read(ctx, readSalesScript, nil, model.Decimal(after), model.Decimal(PageSize)); err != nil {
			break
		}
		isLast := r.code() == OK
		if !r.more() {
			break
		}
		var page []Sale
		for r.more() {
			id, position := r.text(), r.score()
			sale := r.sale(id)
			sale.Feed, after = position, position
			if page = append(page, sale); sale.HasSettings() && sale.Code != Damaged {
				p.rememberSettings(sale.Settings, position)
			}
		}
		if err = visit(page); isLast {
			break
		}
	}
	return err
}

// QuotaNames asks for some of a sale's quotas.
type QuotaNames struct {
	SaleID string
	Names  []string
}

// QuotaCounts answers [QuotaNames]. Several questions may share it.
type QuotaCounts struct {
	Code   Code
	stored map[string]string
}

// Of returns one of the counts that were asked for.
func (c *QuotaCounts) Of(name string) (model.QuotaCount, error) {
	return model.DecodeQuotaCount(c.stored[name])
}

// maxFieldsRead bounds one read, since Lua's unpack fails on a long list.
const maxFieldsRead = 4000

// ReadQuotas returns an answer for each question. Those for which the read has no room are Postponed.
func (p Partition) ReadQuotas(ctx context.Context, questions []QuotaNames) ([]*QuotaCounts, error) {
	answers := make([]*QuotaCounts, len(questions))
	var wanted fields
	var names [][]string // by sale
	groups, room := groupBySale(len(questions), func(i int) string { return questions[i].SaleID }), maxFieldsRead
	for _, positions := range groups {
		saleID, counts := questions[positions[0]].SaleID, &QuotaCounts{stored: map[string]string{}}
		var own []string
		wanted = wanted.add(saleField, saleID)
		for _, position := range positions {
			if answers[position] = counts; room < len(questions[position].Names) {
				answers[position] = &QuotaCounts{Code: Postponed}
				continue
			}
			for _, name := range questions[position].Names {
				if _, listed := counts.stored[name]; !listed {
					counts.stored[name], own, wanted, room = "", append(own, name), wanted.addIn(quotaField, saleID, name), room-1
				}
			}
		}
		names = append(names, own)
	}
	r, err := p.read(ctx, readOrdersScript, wanted, "quotas")
	if err != nil {
		return nil, err
	}
	for i, positions := range groups {
		code, counts := r.code(), answers[positions[0]]
		p.noteSale(questions[positions[0]].SaleID, code)
		for _, position := range positions {
			if answers[position].Code != Postponed {
				counts, answers[position].Code = answers[position], code
			}
		}
		for _, name := range names[i] {
			counts.stored[name] = r.text()
		}
	}
	return answers, nil
}

// ReadSaved returns the last position in the feed, and how far the SaleStore has it.
func (p Partition) ReadSaved(ctx context.Context) (feed, saved int64, err error) {
	values, err := p.ReadFields(ctx, "#feed", "#saved")
	if err != nil {
		return 0, 0, err
	}
	return parseNumber(values[0]), parseNumber(values[1]), nil
}
