package conn

import (
	"context"
	"crypto/sha1"
	"encoding/hex"
	"strings"

	"github.com/redis/rueidis"
)

// Script is a Lua script, with the digest by which Redis knows it.
type Script struct{ source, sha string }

// NewScript does not talk to Redis.
func NewScript(source string) *Script {
	sum := sha1.Sum([]byte(source))
	return &Script{source: source, sha: hex.EncodeToString(sum[:])}
}

// Source is what Redis gets.
func (s *Script) Source() string { return s.source }

// eval runs the script once, and sends its source if Redis lacks it. After an ASK redirect, each
// command must follow an ASKING. A request for neither a script nor INFO is a probe: a write that changes nothing.
func (r *Request) eval(ctx context.Context, conn rueidis.CommandClient, asking bool) ([]string, error) {
	do := func(command rueidis.Completed) rueidis.RedisResult {
		if asking {
			return conn.DoMulti(ctx, conn.B().Asking().Build(), command)[1]
		}
		return conn.Do(ctx, command)
	}
	if r.Info {
		return decodeReply(do(conn.B().Arbitrary("INFO").Build().SetSlot(r.Keys[0])), false)
	}
	if r.Script == nil {
		return nil, do(conn.B().Hdel().Key(r.Keys[0]).Field("").Build()).Error()
	}
	keyCount := int64(len(r.Keys))
	result := do(conn.B().Evalsha().Sha1(r.Script.sha).Numkeys(keyCount).Key(r.Keys...).Arg(r.Args...).Build())
	if refusal, ok := rueidis.IsRedisErr(result.Error()); ok && refusal.IsNoScript() {
		result = do(conn.B().Eval().Script(r.Script.source).Numkeys(keyCount).Key(r.Keys...).Arg(r.Args...).Build())
	}
	return decodeReply(result, r.Writes)
}

// decodeReply takes a list of strings. A write joins them by NUL, so that its receipt can keep them.
func decodeReply(result rueidis.RedisResult, isJoined bool) ([]string, error) {
	message, err := result.ToMessage()
	if err != nil {
		return nil, err
	}
	if !message.IsArray() {
		joined, err := message.ToString()
		return strings.Split(joined, "\x00"), err
	}
	items, err := message.AsStrSlice()
	if !isJoined {
		return items, err
	}
	var all []string
	for _, joined := range items {
		all = append(all, strings.Split(joined, "\x00")...)
	}
	return all, err
}
