package conn

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill/internal/model"
)

// ErrUnsure means that a script wrote nothing, because the partition is not as the instance knew it.
var ErrUnsure = errors.New("seckill: Redis may have lost writes")

// LateError means that a script wrote nothing, because it came after its deadline or after a later one.
type LateError struct{ RedisNow time.Time }

func (e *LateError) Error() string { return "seckill: the write reached Redis too late" }

// outcome is what an attempt's end says about the script.
type outcome int

const (
	answered     outcome = iota
	unreplicated         // it ran, and too few replicas have its writes yet
	notNow               // it did not run, and may next time
	refused              // it wrote nothing, and would fail again as it is
	unrecognised         // it may have stopped midway, so running it again is not safe

	unanswered // it may have run; the client resends on its own, so even a failed dial proves nothing
	unsent     // it did not run, for want of a connection
	wrongNode  // it wrote nothing, because the connection does not lead to a working primary
	down       // it did not run, because Redis serves nobody at present
)

// served reports whether the attempt got to a working primary.
func (o outcome) served() bool { return o < unanswered }

// classify also returns the error as a caller should see it. Redis 6.2 and miniredis bury the code
// of an error that arose inside a script, so the codes are looked for anywhere in the text.
func classify(err error) (outcome, error) {
	var redisErr *rueidis.RedisError
	switch {
	case errors.Is(err, errUnreplicated):
		return unreplicated, err
	case errors.Is(err, errNoConnection):
		return unsent, err
	case !errors.As(err, &redisErr):
		return unanswered, err
	}
	text := redisErr.Error()
	_, detail, _ := strings.Cut(text[max(strings.Index(text, "SECKILL_"), 0):], " ")
	has := func(codes ...string) bool {
		return slices.ContainsFunc(codes, func(code string) bool { return strings.Contains(text, code) })
	}
	switch {
	case has("SECKILL_UNSURE", "WRONGTYPE"):
		return refused, ErrUnsure
	case has("SECKILL_LATE"):
		ms, _ := strconv.ParseInt(detail, 10, 64)
		return refused, &LateError{RedisNow: time.UnixMilli(ms)}
	case has("SECKILL_TYPE"):
		return refused, fmt.Errorf("%w: key %s; delete it, and the instances will make it again", model.ErrSaleDamaged, detail)
	case has("SECKILL_DAMAGED"):
		return refused, model.ErrSaleDamaged
	case has("SECKILL_DENIED"):
		return refused, fmt.Errorf("seckill: Redis's ACL denies this user the %s command", strings.Fields(detail + " ?")[0])
	}
	err = fmt.Errorf("seckill: Redis: %w", err)
	switch {
	case has("READONLY", "MASTERDOWN", "LOADING", "REDIRECT ", "non local key"): // the last is Valkey's READONLY in a cluster
		return wrongNode, err
	case has("CLUSTERDOWN", "BUSY ", "max number of clients"):
		return down, err
	case has("TRYAGAIN", "NOREPLICAS", "MOVED ", "ASK "):
		return notNow, err
	case has("OOM ", "MISCONF", "NOPERM", "NOAUTH", "WRONGPASS", "CROSSSLOT"):
		return refused, err
	}
	return unrecognised, err
}

// IsRefusal reports whether Redis itself has said no to a request, and not just been out of reach.
func IsRefusal(err error) bool {
	return errors.As(err, new(*rueidis.RedisError)) && !errors.Is(err, model.ErrTimedOut)
}

// RefusesWrites recognises the errors of a primary that can still be read.
func RefusesWrites(err error) bool {
	return err != nil && (strings.Contains(err.Error(), "MISCONF") || strings.Contains(err.Error(), "NOREPLICAS"))
}
