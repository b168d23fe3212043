package seckill

import (
	"cmp"
	"log/slog"
	"reflect"
	"strings"
	"time"

	"github.com/seckill/seckill/internal/model"
)

// Option configures [New], which reports a value out of range as [ErrInvalid].
type Option func(*config)

type config struct {
	sink        OrderSink
	keyPrefix   string
	logger      *slog.Logger
	hooks       Hooks
	timeout     time.Duration
	sinkTimeout time.Duration
	refusalTTL  time.Duration
	minReplicas int
	source      OrderSource
	hasSource   bool // WithRecovery was given
	recovers    bool

	partitionCount int // 0 for Redis's
	hasPartitions  bool
}

// WithOrderSink makes this instance save orders to sink, whichever instance sold them. Without a
// sink, or with nil, it only sells, and orders wait in Redis for an instance that has one.
// A sink that is an [OrderSource] too is what recovery asks after a loss. A second WithOrderSink replaces the first.
func WithOrderSink(sink OrderSink) Option { return func(c *config) { c.sink = sink } }

// WithKeyPrefix sets the start of every Redis key, "seckill" by default. Instances with the same
// prefix share their sales and their queue. It is text of up to 255 bytes, without braces.
func WithKeyPrefix(prefix string) Option { return func(c *config) { c.keyPrefix = prefix } }

// WithLogger sets where background work reports, [slog.Default] by default or for nil. A trouble
// that lasts is logged about twice a minute.
func WithLogger(logger *slog.Logger) Option { return func(c *config) { c.logger = logger } }

// WithHooks sets functions to call for metrics and tracing. A second WithHooks replaces all of the first.
func WithHooks(hooks Hooks) Option { return func(c *config) { c.hooks = hooks } }

// WithTimeout bounds one operation on Redis, its retries included. The default is 5 s. Calls that
// page through Redis, and Drain, apply it to each step. Once Redis has been away for about this long,
// calls fail at once, until it is back.
func WithTimeout(timeout time.Duration) Option { return func(c *config) { c.timeout = timeout } }

// WithSinkTimeout bounds one call of the sink. The default is 10 s. A call that takes longer has
// its context cancelled and counts as failed, and later batches are smaller. A worker leaves up to
// 128 calls that ignore their context behind, and then makes none until one of them returns.
func WithSinkTimeout(timeout time.Duration) Option {
	return func(c *config) { c.sinkTimeout = timeout }
}

// WithRefusalTTL sets how long Buy answers from memory once a sale has refused everyone, as when
// it is sold out. That is also how long a change made by another instance may go unnoticed. The
// default is 100 ms, and 0 sends every call to Redis.
func WithRefusalTTL(ttl time.Duration) Option { return func(c *config) { c.refusalTTL = ttl } }

// WithMinReplicas sets how many replicas must have a write before its caller is answered, and an
// order before the sink gets it. The default is 0, with which a failover can lose an order
// that was not yet saved, if its instance dies too. A write that too few replicas confirm in time is [ErrOutcomeUnknown].
//
// Only waiting for all replicas covers every failover; see docs/guarantees.md. [New] fails if Redis
// refuses the WAIT command, or fakes its answer.
func WithMinReplicas(replicas int) Option { return func(c *config) { c.minReplicas = replicas } }

// WithPartitions sets how many groups the sales are spread over: 1 or 16. Each has its own keys, in a cluster slot of its
// own, and its own queue, which one worker at a time delivers. Without the option an instance takes the number that Redis
// has, and on an empty Redis 16 with a cluster client, and otherwise 1.
//
// Choose 16 for a proxy that shards and looks like one server, or for a sink that is too slow for one worker. If Redis has
// the key prefix in the other number, [New] fails.
func WithPartitions(n int) Option {
	return func(c *config) { c.partitionCount, c.hasPartitions = n, true }
}

func newConfig(opts []Option) (config, error) {
	c := config{
		keyPrefix:   "seckill",
		timeout:     5 * time.Second,
		sinkTimeout: 10 * time.Second,
		refusalTTL:  100 * time.Millisecond,
		recovers:    true,
	}
	for _, opt := range opts {
		if opt == nil {
			return c, model.Invalidf("an Option is nil")
		}
		opt(&c)
	}
	c.logger = cmp.Or(c.logger, slog.Default())
	// A century is as good as for ever, and sums of such times cannot overflow.
	const century = 100 * 365 * 24 * time.Hour
	c.timeout, c.refusalTTL = min(c.timeout, century), min(c.refusalTTL, century)
	if err := c.check(); err != nil {
		return c, err
	}
	if !c.hasSource {
		c.source, _ = c.sink.(OrderSource)
	}
	if !c.recovers {
		c.source = nil
	}
	return c, nil
}

// isNil also finds a nil pointer or function in an interface, which would panic only in the background.
func isNil[T any](value T) bool {
	switch v := reflect.ValueOf(value); v.Kind() {
	case reflect.Pointer, reflect.Func:
		return v.IsNil()
	default:
		return !v.IsValid()
	}
}

func (c *config) check() error {
	switch {
	case c.sink != nil && isNil(c.sink):
		return model.Invalidf("the order sink is a nil %T", c.sink)
	case c.hasPartitions && c.partitionCount != 1 && c.partitionCount != model.Shards:
		return model.Invalidf("the number of partitions is %d, and must be 1 or %d", c.partitionCount, model.Shards)
	case c.hasSource && isNil(c.source):
		return model.Invalidf("WithRecovery's source is nil")
	case c.keyPrefix == "":
		return model.Invalidf("the key prefix is empty")
	case strings.ContainsAny(c.keyPrefix, "{}"):
		return model.Invalidf("the key prefix contains a brace, which would change its keys' cluster slots")
	case c.timeout <= 0:
		return model.Invalidf("the timeout is %v, and must be positive", c.timeout)
	case c.sinkTimeout <= 0:
		return model.Invalidf("the sink timeout is %v, and must be positive", c.sinkTimeout)
	case c.refusalTTL < 0:
		return model.Invalidf("the refusal TTL is %v, and must not be negative", c.refusalTTL)
	case c.minReplicas < 0:
		return model.Invalidf("the number of replicas is %d, and must not be negative", c.minReplicas)
	}
	return model.CheckText("the key prefix", c.keyPrefix, model.MaxKeyBytes)
}

// BuyOption configures one call of [Seckiller.Buy] or [Seckiller.Join].
type BuyOption func(purchase) purchase // by value, so that a remembered refusal allocates nothing

type purchase struct {
	model.Purchase
	firstAttempt bool
	quotas       []model.Quota // not yet packed, since a later option may set the quantity
}

func newPurchase(saleID, userID string, opts []BuyOption) (purchase, error) {
	p := purchase{Purchase: model.Purchase{SaleID: saleID, UserID: userID, Quantity: 1}}
	for _, opt := range opts {
		if opt == nil {
			return p, model.Invalidf("a BuyOption is nil")
		}
		p = opt(p)
	}
	if len(p.quotas) > 0 {
		p.Quotas = model.PackQuotas(p.quotas, p.Quantity)
	}
	err := p.Check()
	return p, err
}

// Quantity sets how many units to buy, all or none. The default is 1, and less is [ErrInvalid].
func Quantity(units int) BuyOption {
	return func(p purchase) purchase { p.Quantity = units; return p }
}

// IdempotencyKey makes a purchase safe to repeat. A call with the sale, user and key of an earlier
// order returns that order as it now stands, even once the sale has sold out or ended, or
// [ErrKeyConflict] if its quantity, or its quotas' names or units, differ. Other [Metadata] is ignored.
// Only orders keep keys, so a repeat of a refused call is decided afresh.
//
// A key is text of up to 255 bytes, and "" is none. In a sale with a line, one that starts with
// "seckill:line:" is [ErrInvalid], since those mark the orders that the line has made.
func IdempotencyKey(key string) BuyOption {
	return func(p purchase) purchase { p.Key = key; return p }
}

// FirstAttempt says that no call has used this [IdempotencyKey] before, as when the host has just made
// it. A remembered refusal may then answer the call, as it does one without a key; see [WithRefusalTTL].
// Leave it out when you repeat a call, or a sold-out sale may refuse it though the key has made an order.
func FirstAttempt() BuyOption {
	return func(p purchase) purchase { p.firstAttempt = true; return p }
}

// Metadata attaches the host's own text to the order: up to 1 KiB of UTF-8, without NUL.
func Metadata(text string) BuyOption {
	return func(p purchase) purchase { p.Metadata = text; return p }
}

// OutOfTurn lets a purchase ignore StartsAt, EndsAt and the line, as for a presale or house tickets. A pause,
// the stock, the user's allowance and quotas all still apply. The host decides who may have it.
func OutOfTurn() BuyOption {
	return func(p purchase) purchase { p.OutOfTurn = true; return p }
}

// ChangeOption configures one call of [Seckiller.Confirm], [Seckiller.Cancel], [Seckiller.Refund] or
// [Seckiller.Extend].
type ChangeOption func(*changeConfig)

type changeConfig struct {
	owner     *string
	paymentID *string
	allowLate bool
	noRestock bool
}

func newChangeConfig(opts []ChangeOption) (config changeConfig, err error) {
	for _, opt := range opts {
		if opt == nil {
			return config, model.Invalidf("a ChangeOption is nil")
		}
		opt(&config)
	}
	if config.owner != nil {
		err = model.CheckID("OwnedBy's user ID", *config.owner)
	}
	if config.paymentID != nil && *config.paymentID == "" {
		return config, model.Invalidf("PaidWith's payment ID is empty")
	}
	if config.paymentID != nil {
		err = cmp.Or(err, model.CheckText("PaidWith's payment ID", *config.paymentID, model.MaxKeyBytes))
	}
	return config, err
}

// OwnedBy answers [ErrOrderNotFound] unless the order is this user's. An empty user ID is
// [ErrInvalid], so that a missing login never passes.
func OwnedBy(userID string) ChangeOption { return func(c *changeConfig) { c.owner = &userID } }

// AllowLate lets Confirm accept a payment that came after the deadline. An overdue order is confirmed. An Expired
// one takes its units again, even if the sale is paused or has ended, by the limits that stand now.
//
// If it cannot have them, the error is [ErrOutOfStock], [ErrDuplicateOrder], [ErrLimitExceeded] or [ErrQuotaExceeded], and
// the order becomes Cancelled: give the money back, since no repeat will succeed. It does not overtake a line. While it is not
// known whether somebody there wants the units, the error is [ErrSaleBusy] or [ErrPaused]: try again later.
//
// The other changes ignore it.
func AllowLate() ChangeOption { return func(c *changeConfig) { c.allowLate = true } }

// PaidWith names the payment that a Confirm or a Refund is about, by its provider's ID: text of 1 to 255 bytes. Each
// payment then gets one verdict, however often and in whatever order its webhooks come.
//
//   - Confirm returns nil if the order was paid with it, even if it has been refunded since. If the order is Expired
//     and does not get its units, it becomes Cancelled, so the refusal is final.
//   - Refund cancels an order that is not yet paid, since the reversal has come first, and returns nil.
//   - Either returns [ErrAlreadyPaid] if the order was paid with another, and changes nothing.
//
// For an order that was confirmed with no payment's ID it makes no difference. The other changes ignore it.
func PaidWith(paymentID string) ChangeOption {
	return func(c *changeConfig) { c.paymentID = &paymentID }
}

// NoRestock makes Cancel or Refund write the order's units off, as for goods that came back broken, instead of putting
// them on sale again. That lowers the sale's Stock and the limits of the order's quotas. The user's allowance gets its units
// back as usual. If the units have gone back on sale already, as an expired order's have, the error is [ErrOrderState].
// The other changes ignore it.
func NoRestock() ChangeOption { return func(c *changeConfig) { c.noRestock = true } }
