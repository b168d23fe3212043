// Seckillctl lets an operator manage sales, orders and the queue. Run
// "seckillctl -h" for its commands.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/cmd/seckillctl/internal/orderfile"
	"github.com/seckill/seckill/cmd/seckillctl/internal/redisurl"
	"github.com/seckill/seckill/internal/run"
)

// The exit codes. Scripts depend on them.
const (
	exitOK = iota
	exitFailed
	exitBadInput
	exitNotFound
	exitDiffers
	exitOutcomeUnknown
)

var errDiffers = errors.New("the figures do not agree")

// An app is one run of the program.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	getenv         func(string) string
	attended       bool // a person at a terminal can answer a question

	flags    flags
	secrets  secrets
	progress progress
	redis    rueidis.Client
	seckill  *seckill.Seckiller
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A read of standard input cannot be cancelled, so a second signal ends the program.
	context.AfterFunc(ctx, stop)
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, getenv: os.Getenv, attended: isTerminal(os.Stdin) && isTerminal(os.Stderr)}
	os.Exit(a.main(ctx, os.Args[1:]))
}

func (a *app) main(ctx context.Context, args []string) int {
	a.secrets.addURLs(args)
	err := a.run(ctx, args)
	if err == nil {
		return exitOK
	}
	code, exit := classify(err)
	message := a.secrets.hide(err.Error())
	if a.flags.json {
		_ = newJSONEncoder(a.stderr).Encode(map[string]string{"error": message, "code": code})
	} else {
		fmt.Fprintln(a.stderr, "seckillctl:", escape(strings.TrimPrefix(message, "seckill: ")))
	}
	return exit
}

func (a *app) run(ctx context.Context, args []string) error {
	cmd, args, err := a.flags.parse(args)
	if err != nil {
		return err
	}
	if a.flags.help {
		return writeHelp(a.stdout, cmd)
	}
	if cmd.offline {
		return cmd.run(a, ctx, args)
	}

	target, err := a.target()
	if err != nil {
		return err
	}
	a.redis, err = target.Connect()
	if err != nil {
		return err
	}
	defer a.redis.Close()

	stopProgress := a.showProgress()
	defer stopProgress()
	options := []seckill.Option{
		seckill.WithTimeout(a.flags.timeout),
		seckill.WithMinReplicas(a.flags.minReplicas),
		seckill.WithLogger(a.logger()),
		seckill.WithHooks(seckill.Hooks{OnProgress: func(_ context.Context, e seckill.Event) { a.progress.update(e.Size) }}),
	}
	if prefix := cmp.Or(a.flags.prefix, a.getenv(envKeyPrefix)); prefix != "" {
		options = append(options, seckill.WithKeyPrefix(prefix))
	}
	a.seckill, err = seckill.New(run.WithTuning(ctx, run.Tuning{Operator: true}), a.redis, options...)
	if err != nil {
		return explainWait(redisurl.Explain(err))
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), a.flags.timeout)
		defer cancel()
		_ = a.seckill.Close(ctx) // the command's result stands, however the sweep ends
	}()
	return explainWait(cmd.run(a, ctx, args))
}

// explainWait says what a stopped sale waits for, since seckillctl leaves recovery to the application.
func explainWait(err error) error {
	if errors.Is(err, seckill.ErrSaleBusy) && !refusedDeletion.MatchString(err.Error()) {
		return fmt.Errorf("%w; after Redis has restarted, failed over or lost data, only the application can finish the recovery: "+
			"start an instance if none is running, and try again", err)
	}
	return err
}

// logger passes on the library's warnings, such as an unsafe eviction policy.
func (a *app) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{
		Level: slog.LevelWarn,
		ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
			if attr.Key == slog.TimeKey {
				return slog.Attr{}
			}
			return slog.String(attr.Key, a.secrets.hide(attr.Value.String()))
		},
	}))
}

// classify gives an error's short code for JSON, and its exit code.
func classify(err error) (code string, exit int) {
	switch {
	case errors.Is(err, seckill.ErrOutcomeUnknown):
		return seckill.ErrorCode(err), exitOutcomeUnknown
	case errors.As(err, new(inputError)), errors.As(err, new(orderfile.Error)), errors.Is(err, seckill.ErrInvalid):
		return seckill.ErrorCode(seckill.ErrInvalid), exitBadInput
	case errors.Is(err, seckill.ErrSaleExists): // that of a deleted sale is ErrSaleNotFound too
		return seckill.ErrorCode(err), exitFailed
	case errors.Is(err, seckill.ErrSaleNotFound), errors.Is(err, seckill.ErrOrderNotFound), errors.Is(err, seckill.ErrNotInLine):
		return seckill.ErrorCode(err), exitNotFound
	case errors.Is(err, errDiffers):
		return "differs", exitDiffers
	case errors.Is(err, errNotConfirmed):
		return "not_confirmed", exitFailed
	}
	return seckill.ErrorCode(err), exitFailed
}

func badInput(format string, args ...any) error {
	return inputError{fmt.Errorf(format, args...)}
}

// An inputError is a fault in the arguments, or in what they name.
type inputError struct{ error }
