package conn

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill/internal/run"
)

// A connection costs the host a megabyte, and Redis one of its maxclients, so those taken from the
// client's pool are counted.
const (
	// spareConnections stand in for the shared connection, for all of an instance's partitions.
	spareConnections = 3
	// waitConnections are for one partition's replicated writes: enough for its batches and its worker.
	waitConnections = 6
	// redialPause is how long a discarded connection still counts, which bounds the rate of dials.
	redialPause = 100 * time.Millisecond
)

var (
	errNoConnection = errors.New("no free connection: Redis or its replicas are slow, or the client's pool (BlockingPoolSize) is used up")
	errPoolSilent   = fmt.Errorf("%w from Redis or its replicas, or no connection from the client's pool (BlockingPoolSize)", errSilent)
	errUnreplicated = errors.New("too few replicas have the write")
)

// turns holds an element for each connection that is in use, or being dialled.
type turns chan struct{}

// tryPooled uses a connection from the client's pool. The pool belongs to whichever node the client
// takes for the primary, and dials the address anew, so it can get where the shared connection cannot.
func (r *route) tryPooled(ctx context.Context, a attempt) result {
	got := r.inBackground(ctx, a, r.sendPooled)
	if errors.Is(got.err, errSilent) {
		got.err = errPoolSilent
	}
	return got
}

// sendPooled follows redirects, which a pooled connection does not do by itself. That keeps WAIT on the
// node that ran the script: any other would vouch for its own replicas.
func (r *route) sendPooled(ctx context.Context, a attempt, ended chan<- result) {
	node, asking := r.Client, false
	for redirects := 0; ; redirects++ {
		conn, ok := borrow(ctx, node, a)
		if !ok {
			ended <- resultOf(nil, errNoConnection)
			return
		}
		got := resultOf(conn.exchange(a, asking))
		conn.giveBack(got)
		node, asking = r.redirected(got.err)
		if node == nil || redirects == 2 {
			r.note(got)
			ended <- got
			return
		}
	}
}

// redirected returns the node that a MOVED or an ASK names, or nil.
func (r *route) redirected(err error) (node rueidis.Client, asking bool) {
	var redirect *rueidis.RedisError
	if !errors.As(err, &redirect) {
		return nil, false
	}
	if address, moved := redirect.IsMoved(); moved {
		return r.Client.Nodes()[address], false
	}
	address, asking := redirect.IsAsk()
	return r.Client.Nodes()[address], asking
}

// borrowed is a connection from the client's pool, and the turn that it takes up.
type borrowed struct {
	rueidis.DedicatedClient
	release func()
	turns   turns
}

// borrow gives up in time for the caller to say why.
func borrow(ctx context.Context, node rueidis.Client, a attempt) (borrowed, bool) {
	ctx, cancel := context.WithTimeout(ctx, a.mostOfTimeLeft())
	defer cancel()
	select {
	case a.turns <- struct{}{}:
	case <-ctx.Done():
		return borrowed{}, false
	}
	lent := make(chan borrowed)
	go func() {
		dedicated, release := node.Dedicate() // it takes no context, and waits for ever on a full pool
		conn := borrowed{dedicated, release, a.turns}
		select {
		case lent <- conn:
		case <-ctx.Done():
			conn.giveBack(result{})
		}
	}()
	select {
	case conn := <-lent:
		return conn, true
	case <-ctx.Done():
		return borrowed{}, false
	}
}

func (a *attempt) mostOfTimeLeft() time.Duration {
	return min(a.patience, time.Until(a.Deadline)/10*9)
}

// giveBack closes a connection that is silent or leads to the wrong node, so that the pool dials
// another. It also closes one that met MISCONF, as rueidis can panic on that while it tidies up.
func (c borrowed) giveBack(got result) {
	if got.kind == unanswered || got.kind == wrongNode || (got.kind == refused && strings.Contains(got.err.Error(), "MISCONF")) {
		go func() {
			c.Close() // which can take a second
			run.Pause(context.Background(), redialPause)
			<-c.turns
		}()
		return
	}
	c.release()
	<-c.turns
}

// exchange goes by the attempt's patience, not by its deadline, or hurried callers would cost a
// connection each.
func (c borrowed) exchange(a attempt, asking bool) ([]string, error) {
	ctx, cancel := socketTimeout(a.patience)
	defer cancel()
	reply, err := a.eval(ctx, c, asking)
	if err == nil && a.replicas > 0 {
		err = c.waitForReplicas(a)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = errSilent
	}
	return reply, err
}

// waitForReplicas wraps no Redis error, since whatever went wrong with WAIT, the script has run.
func (c borrowed) waitForReplicas(a attempt) error {
	limit := max(a.mostOfTimeLeft(), time.Millisecond) // 0 is for ever
	ctx, cancel := socketTimeout(limit + a.patience)
	defer cancel()
	replicas, err := c.Do(ctx, c.B().Wait().Numreplicas(int64(a.replicas)).Timeout(limit.Milliseconds()).Build()).AsInt64()
	if refusal, ok := rueidis.IsRedisErr(err); ok {
		return errors.New("WAIT: " + refusal.Error())
	}
	if err == nil && replicas < int64(a.replicas) {
		return fmt.Errorf("%w: %d of %d replicas", errUnreplicated, replicas, a.replicas)
	}
	return err
}

// socketTimeout returns a context for a pooled connection. Given a deadline, rueidis does not start
// pipelining, after which it would send a DISCARD and more each time that it took the connection back.
// The context ends a little after its deadline, so that the socket's timeout comes first: only then
// does a cluster's client look for a new primary, and a dial cannot outlast it (see sendShared).
func socketTimeout(d time.Duration) (context.Context, context.CancelFunc) {
	deadline := time.Now().Add(d)
	ctx, cancel := context.WithDeadline(context.Background(), deadline.Add(100*time.Millisecond))
	return earlyDeadline{ctx, deadline}, cancel
}

type earlyDeadline struct {
	context.Context
	deadline time.Time
}

func (c earlyDeadline) Deadline() (time.Time, bool) { return c.deadline, true }
