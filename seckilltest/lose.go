package seckilltest

import (
	"bufio"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
)

// LoseNextReply loses Redis's reply to the next call that makes or changes an
// order, a place or a sale, such as a winning Buy, a Join or an UpdateSale. The call takes effect, and returns
// [seckill.ErrOutcomeUnknown] at once, as do any that shared its trip to Redis.
// Later calls work, so a repeat learns the outcome.
//
// Reads, refusals, repeats, expiries, recovery and the serving of a line keep their replies.
// The call may be that of any Seckiller on [Env.RedisAddr].
func (e *Env) LoseNextReply() { e.replies.loseNext.Store(true) }

// lostReply takes a reply's place. The library would get over a reply that was
// merely dropped, by asking again. A script that ends in an unknown error may
// have written anything, so there it must give up.
const lostReply = "ERR seckilltest lost this reply"

// replyFilter stands between miniredis's scripts and their callers. It tells a
// write from a refusal or a repeat by its effect: the partition's change count rises.
type replyFilter struct {
	redis    *miniredis.Miniredis
	network  network
	loseNext atomic.Bool
	drawSeed atomic.Pointer[string] // nil unless it is fixed

	running atomic.Pointer[server.Peer] // collects the reply of the script that is under way

	turn     sync.Mutex   // lets one script run at a time, and guards what follows
	lost     []scriptArgs // those of each run whose reply was lost, without the script
	lastTick int64        // the highest from before Redis was made to forget
}

func filterReplies(redis *miniredis.Miniredis) *replyFilter {
	f := &replyFilter{redis: redis}
	redis.Server().SetPreHook(f.intercept)
	return f
}

// intercept sees every command, also those that a script calls, and reports
// whether it has answered it.
func (f *replyFilter) intercept(peer *server.Peer, command string, args ...string) bool {
	switch {
	case f.network.drops(peer):
		return true
	case peer != f.running.Load() && len(args) > 0 && (command == "EVAL" || command == "EVALSHA"):
		f.runScript(peer, command, withSeed(args, f.drawSeed.Load()))
		return true
	}
	return false
}

func (f *replyFilter) runScript(caller *server.Peer, command string, args scriptArgs) {
	var reply strings.Builder
	peer := server.NewPeer(bufio.NewWriter(&reply))
	peer.Ctx, peer.Resp3 = caller.Ctx, caller.Resp3

	f.turn.Lock()
	for f.network.isBroken() { // it broke while this script waited for its turn
		f.turn.Unlock()
		if f.network.drops(caller) {
			return
		}
		f.turn.Lock()
	}
	if f.lastTick > 0 && args.mayWrite() {
		args.partition().raiseTick(f.redis, f.lastTick)
	}
	mayLose := f.loseNext.Load() && args.isCallersWrite()
	var count int64
	if mayLose {
		count = args.partition().headWord(f.redis, countWord)
	}
	f.running.Store(peer)
	f.redis.Server().Dispatch(peer, append([]string{command}, args...))
	f.running.Store(nil)
	if mayLose && args.partition().headWord(f.redis, countWord) > count {
		f.loseNext.Store(false)
		f.lost = append(f.lost, args[1:])
	}
	// On a slow machine the library sends a write twice, and must get neither reply.
	isLost := slices.ContainsFunc(f.lost, func(lost scriptArgs) bool { return slices.Equal(lost, args[1:]) })
	f.turn.Unlock()

	if isLost {
		caller.WriteError(lostReply)
		return
	}
	peer.Flush()
	caller.WriteRaw(reply.String())
}
