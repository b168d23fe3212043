package seckill

import (
	"context"
	"iter"
	"log/slog"
	"math"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/recovery"
	"github.com/seckill/seckill/internal/run"
)

// OrderSource gives back the orders that the sink has saved, so that recovery can rebuild a sale which Redis has
// lost. A sink that is one too is used so with no option. A *sqlsink.Sink is one.
type OrderSource interface {
	// Orders walks over a sale's saved orders, in any order, and yields none for an unknown sale. It must
	// have all that the sink had accepted when it began, so read the database's primary. It is called
	// concurrently, and must end with an error when ctx does.
	Orders(ctx context.Context, saleID string) iter.Seq2[Order, error]
}

// SaleStore is an [OrderSource] that keeps the sales' settings too, so that they come back even if Redis and every
// instance are lost together. A *sqlsink.Sink is one.
type SaleStore interface {
	OrderSource
	// SaveSales stores each sale that it lacks, and replaces one only with a lower Created, or with the same and a higher
	// Version. If it holds an ID under another key prefix, it saves the others and returns an error that wraps [ErrInvalid].
	SaveSales(ctx context.Context, sales []SavedSale) error
	// Sales walks over all that it has under a key prefix, in any order.
	Sales(ctx context.Context, keyPrefix string) iter.Seq2[SavedSale, error]
}

// SavedSale is a sale's settings, as a [SaleStore] keeps them. Settings is UTF-8 text that only this library reads. It
// is empty while the ID is only being claimed.
type SavedSale struct {
	KeyPrefix, ID    string
	Created, Version int64
	Settings         string
}

// WithRecovery names the source that recovery asks after a loss, for an instance whose sink is none, or that has
// no sink. One instance's source serves all that share the key prefix.
//
// Every instance takes part in recovery without it. It remembers its latest orders, changes and places, in up to 32 MiB,
// and all the sales' settings. After a restart or a failover of Redis, or any loss, calls wait for about 2 s while the
// instances hand back what Redis lacks. If that accounts for every change, all sales go on. If not, each answers [ErrSaleBusy]
// until the source has been merged into it, or with no source, resumes paused. See [Loss] and docs/guarantees.md.
//
// A source that yields nothing for [WithSinkTimeout] counts as failed, and is tried again.
func WithRecovery(saved OrderSource) Option {
	return func(c *config) { c.source, c.hasSource, c.recovers = saved, true, true }
}

// WithoutRecovery makes the instance take whatever Redis has for the truth, so that a failover can oversell. It is
// for tests that flush Redis, and for a developer's machine. It replaces an earlier [WithRecovery].
func WithoutRecovery() Option { return func(c *config) { c.recovers = false } }

// Loss tells [Hooks] that Redis has forgotten writes. Each instance that is sure of that reports it with no SaleID.
// Each that has brought back anything of a sale then reports what, once the sale runs again.
type Loss struct {
	// SaleID is "" when it is not known which sales lost something.
	SaleID string
	// Restored is what came back. An oversold sale sells nothing until it has units again.
	Restored RestoreReport
	// Paused means that recovery has paused the sale, since something may still be missing. It waits for an operator to
	// resume it with [SetPaused], and Err says why.
	Paused bool
	// Err is for an operator. It says why recovery has not finished, and is tried again; or that places in a line may be
	// lost; or, as [ErrAlreadyPaid], that an order was paid twice; or that two orders have one ID.
	Err error
}

func (s *Seckiller) recoveryConfig(tuning run.Tuning) recovery.Config {
	config := recovery.Config{
		Enabled: s.recovers, HasSink: s.sink != nil, Tuning: tuning, Timeout: s.timeout, SourceTimeout: s.sinkTimeout,
		Scope: s.scope, Log: s.log, OnLoss: s.reportLoss, OnLook: s.onLook,
	}
	if s.source != nil {
		config.Orders = func(ctx context.Context, saleID string) iter.Seq2[model.Order, error] {
			return internalOrders(s.source.Orders(ctx, saleID))
		}
	}
	if store, ok := s.source.(SaleStore); ok {
		config.Sales = savedSales{store: store, keyPrefix: s.keyPrefix}
	}
	return config
}

// savedSales is the host's SaleStore as package recovery takes it.
type savedSales struct {
	store     SaleStore
	keyPrefix string
}

func (s savedSales) Save(ctx context.Context, all []model.Settings) error {
	sales := make([]SavedSale, len(all))
	for i, settings := range all {
		sales[i] = SavedSale{KeyPrefix: s.keyPrefix, ID: settings.ID, Created: settings.Created, Version: settings.Version, Settings: settings.Encode()}
	}
	return s.store.SaveSales(ctx, sales)
}

// Claim saves what any real settings replace.
func (s savedSales) Claim(ctx context.Context, saleID string) error {
	return s.store.SaveSales(ctx, []SavedSale{{KeyPrefix: s.keyPrefix, ID: saleID, Created: math.MaxInt64}})
}

func (s savedSales) All(ctx context.Context) iter.Seq2[model.Settings, error] {
	return func(yield func(model.Settings, error) bool) {
		for sale, err := range s.store.Sales(ctx, s.keyPrefix) {
			var settings model.Settings
			if err == nil && sale.Settings == "" {
				continue
			}
			if err == nil {
				if settings, err = model.DecodeSettings(sale.Settings); err != nil {
					err = model.Invalidf("the saved settings of sale %.128q are unreadable", sale.ID)
				}
			}
			if !yield(settings, err) {
				return
			}
		}
	}
}

func (s *Seckiller) reportLoss(partition string, loss recovery.Loss) {
	about := []slog.Attr{slog.String("partition", partition), slog.String("sale", loss.SaleID)}
	switch done := loss.Restored; {
	case loss.Paused:
		s.log.Sometimes(slog.LevelError, "seckill: paused sales after a loss", append(about, slog.String("error", loss.Err.Error()))...)
	case loss.Err != nil:
		s.log.Sometimes(slog.LevelError, "seckill: recovery needs attention", append(about, slog.String("error", loss.Err.Error()))...)
	case loss.SaleID == "":
		s.log.Sometimes(slog.LevelError, "seckill: Redis has lost writes; the sales are stopped until they are back", about...)
	case done.Oversold > 0:
		s.logger.LogAttrs(context.Background(), slog.LevelError, "seckill: a sale is oversold after a loss", append(about, slog.Int64("oversold", done.Oversold))...)
	default:
		s.log.Sometimes(slog.LevelWarn, "seckill: rebuilt a sale after a loss", append(about, slog.Int("added", done.Added), slog.Int("updated", done.Updated))...)
	}
	if s.hooks.OnLoss != nil {
		s.runHook(func() {
			s.hooks.OnLoss(Loss{SaleID: loss.SaleID, Restored: RestoreReport(loss.Restored), Paused: loss.Paused, Err: loss.Err})
		})
	}
}
