package sqlsink

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/run"
)

const (
	retryFor   = 10 * time.Second
	firstPause = 2 * time.Millisecond
	maxPause   = 100 * time.Millisecond
)

// session is a connection that is borrowed for one transaction.
//
// Any failure to begin is an outage. A connection that breaks later is not one by itself, since a
// statement that is too large does that too: the next beginning will tell.
type session struct {
	sink *Sink
	conn *sql.Conn
	tx   *sql.Tx
	undo string // gives the connection its own settings back
}

// beginRead starts a transaction that sees all that was committed before it, and nothing that is not
// committed, whatever the connection's settings.
func (s *session) beginRead(ctx context.Context) (_ *sql.Tx, err error) {
	d := s.sink.dialect
	if d.beforeRead != "" {
		if _, err := s.conn.ExecContext(ctx, d.beforeRead); err != nil {
			return nil, seckill.Outage(err)
		}
	}
	s.tx, err = s.conn.BeginTx(ctx, &d.readOptions)
	return s.tx, seckill.Outage(err)
}

// beginWrite starts a transaction at the host's own isolation level, in which the server waits no
// longer than wait for a lock.
func (s *session) beginWrite(ctx context.Context, wait time.Duration) (_ *sql.Tx, c config, err error) {
	if s.tx, err = s.conn.BeginTx(ctx, nil); err != nil {
		return nil, c, seckill.Outage(err)
	}
	c = s.sink.config
	if c.dialect, err = s.sink.serverDialect(ctx, s.tx); err == nil && c.dialect.limitWaits != nil {
		s.undo, err = c.dialect.limitWaits(ctx, s.tx, c.dialect, wait)
	}
	return s.tx, c, seckill.Outage(err)
}

func (s *session) end(ctx context.Context, spoiled bool) {
	if s.tx != nil {
		_ = s.tx.Rollback() // it is committed, or the error that led here says more
	}
	if s.undo != "" && !spoiled {
		_, err := s.conn.ExecContext(ctx, s.undo)
		spoiled = err != nil
	}
	if spoiled {
		_ = s.conn.Raw(func(any) error { return driver.ErrBadConn }) // has the pool close it
	}
	_ = s.conn.Close() // fails only if it is closed already
}

// read runs work in a transaction that only reads.
func (s *Sink) read(ctx context.Context, work func(*sql.Tx) error) error {
	return s.transact(ctx, time.Now().Add(retryFor), func(conn *session) error {
		tx, err := conn.beginRead(ctx)
		if err != nil {
			return err
		}
		return work(tx)
	})
}

// transact commits the transaction that work begins. It starts again if that loses a race before giveUp.
func (s *Sink) transact(ctx context.Context, giveUp time.Time, work func(*session) error) error {
	giveBack, err := s.share.take(ctx)
	if err != nil {
		return seckill.Outage(fmt.Errorf("wait for a connection: %w", err))
	}
	defer giveBack()
	for pause := firstPause; ; pause = min(2*pause, maxPause) {
		err := s.onSoundSession(ctx, work)
		if s.dialect.troubleIn(err) != lostRace || time.Now().After(giveUp) {
			return err
		}
		if !run.Pause(ctx, rand.N(pause)) {
			return fmt.Errorf("%w while retrying after: %w", ctx.Err(), err)
		}
	}
}

// After a failover, every idle session in the pool may be of no use, and only a new one can tell.
func (s *Sink) onSoundSession(ctx context.Context, work func(*session) error) error {
	for idle := s.db.Stats().Idle; ; idle-- {
		err := s.onSession(ctx, work)
		if idle == 0 || !s.spoilsSession(err) {
			return err
		}
	}
}

func (s *Sink) spoilsSession(err error) bool {
	return errors.Is(err, driver.ErrBadConn) || s.dialect.troubleIn(err) == spoiledSession
}

func (s *Sink) onSession(ctx context.Context, work func(*session) error) (err error) {
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return seckill.Outage(err)
	}
	session := &session{sink: s, conn: conn}
	defer func() { session.end(ctx, s.spoilsSession(err)) }()
	if err := work(session); err != nil {
		return err
	}
	return session.tx.Commit()
}

// explain says what to do about an error of the database, and marks an outage as one.
func (s *Sink) explain(err error) error {
	switch t := s.dialect.troubleIn(err); {
	case t == outage, t == spoiledSession, t == lostRace && s.dialect.oneLock:
		return seckill.Outage(err)
	case t == locked:
		return fmt.Errorf("another transaction holds a lock: %w", err)
	case t == missing && !fromCallback(err):
		return seckill.Outage(fmt.Errorf("the tables lack schema %d, so run Migrate or the statements of DDL: %w", schemaVersion, err))
	case t == denied && !fromCallback(err):
		return seckill.Outage(fmt.Errorf("%s: %w", s.prefixed(
			"the user must be granted SELECT, INSERT and UPDATE on seckill_sales, seckill_orders and seckill_order_quotas"), err))
	}
	return err
}
