package seckilltest

import (
	"regexp"
	"slices"
)

// FixDrawSeed gives this seed to each sale with a line that is created from now on, so that a test knows who wins
// its draw. The seed is 1 to 64 letters, digits, dots, dashes or underscores. The sale may be created by any
// Seckiller on [Env.RedisAddr].
func (e *Env) FixDrawSeed(seed string) {
	e.t.Helper()
	if !validSeed.MatchString(seed) {
		e.t.Errorf("seckilltest: the seed %q is not 1 to 64 letters, digits, dots, dashes or underscores", seed)
		return
	}
	e.replies.drawSeed.Store(&seed)
}

var (
	validSeed = regexp.MustCompile(`^[\w.-]{1,64}$`)
	// ownSeed matches that of settings which are quoted inside JSON. In an ID or a name, the quotes would be escaped once more.
	ownSeed = regexp.MustCompile(`(,\\"seed\\":\\")[0-9a-f]{64}`)
)

// withSeed returns a script's arguments with the seed in place of a new line's own.
func withSeed(args scriptArgs, seed *string) scriptArgs {
	if write, ok := args.settingsWrite(); seed == nil || !ok || write.Old != "" {
		return args
	}
	args = slices.Clone(args)
	args[args.firstOwn()] = ownSeed.ReplaceAllString(args[args.firstOwn()], "${1}"+*seed)
	return args
}
