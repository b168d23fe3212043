package seckill

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"time"

	"github.com/seckill/seckill/internal/format"
	"github.com/seckill/seckill/internal/guard"
	"github.com/seckill/seckill/internal/recovery"
	"github.com/seckill/seckill/internal/store"
)

// OrderSource gives back the orders that the sink has saved. A *sqlsink.Sink is one.
type OrderSource interface {
	// Orders walks over a sale's saved orders, in any order, and yields none for an unknown sale. It must
	// have all that the sink had accepted when it began, so read the database's primary. It is called
	// concurrently, and must end with an error when ctx does.
	Orders(ctx context.Context, saleID string) iter.Seq2[Order, error]
}

// SaleStore is an [OrderSource] that also keeps the sales' settings.
type SaleStore interface {
	OrderSource
	// SaveSales stores each sale, unless the stored one has a lower Created, or the same and no lower Version.
	SaveSales(ctx context.Context, sales []SavedSale) error
	// Sales walks over the sales that were saved under a key prefix.
	Sales(ctx context.Context, keyPrefix string) iter.Seq2[SavedSale, error]
}

// SavedSale is a sale's settings, as a [SaleStore] keeps them.
type SavedSale struct {
	KeyPrefix, ID    string
	Created, Version int64
	Settings         string
}

// WithRecovery puts sales right when Redis forgets writes, as after a failover, a restart from a snapshot,
// a wipe or an eviction. Give it to every instance. Without it, a loss is only reported: see [Loss].
//
// The instance keeps the orders and changes that it has most recently answered, in about 32 MiB, and the
// settings of the sales that it serves. After a loss the sales that may be affected answer [ErrSaleBusy]. Each
// is rebuilt from Redis, the saved orders and the memory of all running instances, and then resumes unless it
// was paused. They stay stopped while the source fails, or takes longer than [WithSinkTimeout] to yield an order.
//
// After a restart or a failover of Redis, writes wait until it is known whether anything was lost.
func WithRecovery(saved OrderSource) Option {
	return func(c *config) { c.source, c.recovers = saved, true }
}

// Loss tells [Hooks] that Redis has forgotten writes. Each instance that notices reports it, with neither Restored
// nor Err. With [WithRecovery], the instance that rebuilds a sale then reports each attempt that fails, and
// the result if the sale had lost anything.
type Loss struct {
	// SaleID is "" when it is not known which sales lost something.
	SaleID string
	// Restored is what the sale's rebuild did. An oversold sale sells nothing until it has units again.
	Restored RestoreReport
	// Err is why recovery has not finished. It is tried again.
	Err error
}

func (s *Seckiller) newRecovery() *recovery.Instance {
	config := recovery.Config{
		Timeout: s.timeout, SourceTimeout: s.sinkTimeout, Replicated: s.minReplicas > 0,
		OnLoss: s.reportLoss, Scope: s.scope, Log: s.log,
	}
	if s.recovers {
		config.Source = s.savedOrders
	}
	return recovery.New(config)
}

func (s *Seckiller) savedOrders(ctx context.Context, saleID string) iter.Seq2[format.Order, error] {
	return guard.Seq(s.guard("the source of saved orders"), func(yield func(format.Order, error) bool) {
		for order, err := range s.source.Orders(ctx, saleID) {
			if !yield(internalOrder(order), err) {
				return
			}
		}
	})
}

func (s *Seckiller) reportLoss(partition string, loss recovery.Loss) {
	where := []slog.Attr{slog.String("partition", partition), slog.String("sale", loss.SaleID)}
	switch done := loss.Restored; {
	case loss.Err != nil: // recovery logs that
	case loss.Rebuilt:
		level := slog.LevelWarn
		if done.Oversold > 0 {
			level = slog.LevelError
		}
		s.logger.LogAttrs(context.Background(), level, "seckill: rebuilt a sale after a loss",
			append(where, slog.Int("added", done.Added), slog.Int("updated", done.Updated), slog.Int64("oversold", done.Oversold))...)
	case s.recovers:
		s.log.Sometimes(slog.LevelError, "seckill: Redis has lost writes; the sales are stopped until they are rebuilt", where...)
	default:
		s.log.Sometimes(slog.LevelError, "seckill: Redis has lost writes; restore the sales from the saved orders", where...)
	}
	if s.hooks.OnLoss != nil {
		s.runHook(func() {
			s.hooks.OnLoss(Loss{SaleID: loss.SaleID, Restored: RestoreReport(loss.Restored), Err: loss.Err})
		})
	}
}

// rememberSale tells the watcher what a batch has learnt of a sale and, with recovery, the orders in its verdicts.
func (p *partition) rememberSale(sale saleBatch, seen store.Sighting, usual store.Code, verdicts []verdict) {
	if usual != store.NotFound && usual != store.Busy && usual != store.Damaged {
		p.watcher.Saw(sale.purchases[0].SaleID, seen)
	}
	if !p.watcher.Recovers() {
		return
	}
	var room [2048]byte
	purchases, positions := sale.purchases, sale.positions
	for _, size := range sale.blockSizes {
		var won uint16
		for index, position := range positions[:size] {
			switch v := &verdicts[position]; v.code {
			case store.OK:
				won |= 1 << index
			case store.Repeat:
				p.watcher.Remember(seen.Count, append(room[:0], v.detail...))
			}
		}
		if first := &verdicts[positions[0]]; won != 0 {
			p.watcher.Remember(seen.Count, format.AppendNewBlock(room[:0], format.ID(first.id).Tick(), first.newOrder, purchases[:size], won))
		}
		purchases, positions = purchases[size:], positions[size:]
	}
}

// rememberChange is rememberSale for an order as a change has left it, which is zero if that is not known.
func (p *partition) rememberChange(order format.Order, count format.Count, stockChanged bool) {
	p.watcher.Serves(order.SaleID)
	if stockChanged {
		p.watcher.Refresh(order.SaleID)
	}
	if p.watcher.Recovers() && order.ID != 0 {
		p.watcher.Remember(count, []byte(format.EncodeBlock(order)))
	}
}

// readSales answers a batch of Status calls. With recovery, the instance serves a sale that it only shows.
func (p *partition) readSales(ctx context.Context, deadline time.Time, ids []string) ([]store.Sale, error) {
	found, err := p.store.ForBatch(deadline).ReadSales(ctx, ids)
	for i := 0; i < len(found) && p.watcher.Recovers(); i++ {
		if found[i].Code == store.OK && (i == 0 || ids[i] != ids[i-1]) {
			p.watcher.Serves(ids[i])
		}
	}
	return found, err
}

// readOrder does not take Redis's word that an order is missing while a rebuild may yet bring it back.
func (s *Seckiller) readOrder(ctx context.Context, id format.ID, pick func(*partition) *blockBatcher) (format.Order, error) {
	order, err := s.readStoredOrder(ctx, id, pick)
	if err == nil || !s.recovers || !id.Possible() {
		return order, err
	}
	err = s.partitions[id.Partition()].watcher.Explain(ctx, "", err)
	if errors.Is(err, ErrOrderNotFound) { // a rebuild may have finished since the first read
		return s.readStoredOrder(ctx, id, pick)
	}
	return order, err
}
