package seckill

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill/internal/batch"
	"github.com/seckill/seckill/internal/deliver"
	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/recovery"
	"github.com/seckill/seckill/internal/run"
)

// Seckiller sells, changes and saves orders. Make one for each process with [New]. It is safe for
// concurrent use, and calls made at the same time share their trips to Redis.
type Seckiller struct {
	config
	scope      *run.Scope
	log        *run.Log
	refusals   *batch.Refusals
	delivery   *deliver.Sink
	recovery   *recovery.Instance
	partitions []*partition // a sale lives in the one that its ID hashes to
	started    atomic.Bool  // the background work may begin

	waiting [256]atomic.Int32 // the calls under way, by their sale's hash
}

// New checks its options, prepares Redis, and starts the background work, which runs
// until [Seckiller.Close]. ctx bounds only the start. The client is borrowed, and never closed.
//
// If Redis is empty, or has restarted or failed over since an instance last used it, New takes about 2 s, in
// which other instances can hand back what Redis has lost. If Redis has the data of an earlier release, New
// converts that first, and logs its progress; if it is cut short, the next New goes on from there.
//
// If only some shards of a cluster answer in time, New logs a warning and goes on with those.
func New(ctx context.Context, client rueidis.Client, opts ...Option) (*Seckiller, error) {
	if ctx == nil || isNil(client) {
		return nil, model.Invalidf("the context or the Redis client is nil")
	}
	config, err := newConfig(opts)
	if err != nil {
		return nil, err
	}
	s := &Seckiller{config: config, scope: run.NewScope(), log: run.NewLog(config.logger), refusals: batch.NewRefusals(config.refusalTTL)}
	s.delivery = s.newDelivery()
	if err := s.start(ctx, client); err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), min(s.timeout, time.Second))
		defer cancel()
		_ = s.scope.Close(ctx) // which takes it off the roll, if it can
		return nil, err
	}
	return s, nil
}

// Buy tries to buy one unit of a sale, or a [Quantity], for a user. A winner's order is in Redis
// and queued for the sink when Buy returns.
//
// It checks, in order: its arguments ([ErrInvalid]); a repeated [IdempotencyKey]; the sale
// ([ErrSaleNotFound], [ErrPaused], [ErrNotStarted], [ErrEnded]); the stock ([ErrOutOfStock]); the
// user's allowance ([ErrDuplicateOrder], [ErrLimitExceeded]); and its quotas ([ErrQuotaExceeded]).
// After [ErrOutcomeUnknown] the order may exist. After any other error it does not, and never will.
//
// Sale and user IDs are up to 128 bytes of UTF-8 without NUL, and are compared byte for byte.
func (s *Seckiller) Buy(ctx context.Context, saleID, userID string, opts ...BuyOption) (order Order, err error) {
	if s.hooks.OnCall != nil {
		defer func(start time.Time) {
			s.reportCall(ctx, &Event{Op: "Buy", SaleID: saleID, UserID: userID, OrderID: order.ID}, start, &err)
		}(time.Now())
	}
	wanted, err := newPurchase(saleID, userID, opts)
	if err != nil {
		return Order{}, err
	}
	if err := s.scope.Check(ctx); err != nil {
		return Order{}, err
	}

	// A sale that has just refused everyone is not asked again for a moment (see WithRefusalTTL), unless
	// the call's key may have made an order, which only Redis knows, or the call is out of turn.
	if (wanted.Key == "" || wanted.firstAttempt) && !wanted.OutOfTurn {
		if err := s.refusals.Recall(saleID); err != nil {
			return Order{}, err
		}
	}

	// From here on the call counts against a limit, and Close waits for it.
	room, err := s.enter(ctx, run.Purchases, saleID)
	if err != nil {
		return Order{}, err
	}
	defer s.leave(room, saleID)
	if err := s.refuseLinesKey(ctx, saleID, wanted.Key); err != nil {
		return Order{}, err
	}
	// The call waits in its partition's next batch, which decidePurchases, in script.go, takes to Redis.
	verdict, err := s.partitionFor(saleID).purchases.Do(ctx, wanted.Purchase)
	if err != nil {
		return Order{}, err
	}
	return orderFor(&wanted.Purchase, verdict)
}

// Close makes later calls fail with [ErrClosed], waits for the calls and the sink batches under way,
// and hands the queue over to other instances. It does not empty the queue: call [Seckiller.Drain]
// first for that. Last, it makes sure that Redis has not forgotten what this instance wrote, and hands
// that back if it has. If Redis cannot be reached for that, Close returns an error.
//
// If ctx ends first, Close cancels what is left, the sink's context included, and returns ctx's
// error. Nothing queued is lost by that. Close may be called again.
func (s *Seckiller) Close(ctx context.Context) error {
	if ctx == nil {
		return model.Invalidf("the context is nil")
	}
	return s.scope.Close(ctx)
}
