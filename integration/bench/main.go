// Command bench measures the library beside the tutorial's design, on servers
// that it starts itself, and prints Markdown. See docs/performance.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/seckill/seckill/integration/internal/redisd"
)

// caseTimeout ends a case whose server has stopped making progress.
const caseTimeout = 15 * time.Minute

// settings are the command's flags.
type settings struct {
	run, only   *regexp.Regexp
	rounds      int
	roundLength time.Duration
	scale       float64
	engine      redisd.Engine
	profileDir  string
	page        string
	list        bool
}

// scaled returns the count to use in place of n.
func (s settings) scaled(n int) int { return max(1, int(float64(n)*s.scale)) }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags(args []string) (settings, error) {
	s := settings{run: regexp.MustCompile(""), only: regexp.MustCompile("")}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.Func("run", "run only the cases whose names match this `regexp`", func(expr string) (err error) {
		s.run, err = regexp.Compile(expr)
		return err
	})
	flags.Func("only", "where contenders take turns, run only those whose names match this `regexp`", func(expr string) (err error) {
		s.only, err = regexp.Compile(expr)
		return err
	})
	flags.BoolVar(&s.list, "list", false, "list the cases and stop")
	flags.IntVar(&s.rounds, "rounds", 5, "rounds for each contender, 1 to 100")
	flags.DurationVar(&s.roundLength, "round", 400*time.Millisecond, "length of one round, 1ms to 10s")
	flags.Float64Var(&s.scale, "scale", 1, "multiply the counts of orders by this `fraction`, for a trial run")
	flags.StringVar((*string)(&s.engine), "engine", string(redisd.Redis70), fmt.Sprintf("the server, one of %v", redisd.Engines))
	flags.StringVar(&s.profileDir, "cpuprofile", "", "write a CPU profile of each of the library's rounds into this `folder`")
	flags.StringVar(&s.page, "write", "", "put the figures into this Markdown `file`")
	if err := flags.Parse(args); err != nil {
		return s, err
	}
	switch {
	case flags.NArg() > 0:
		return s, fmt.Errorf("unexpected argument %q: choose cases with -run", flags.Arg(0))
	case s.rounds < 1 || s.rounds > 100:
		return s, errors.New("-rounds must be from 1 to 100")
	case s.roundLength < time.Millisecond || s.roundLength > 10*time.Second:
		return s, errors.New("-round must be from 1ms to 10s")
	case !(s.scale > 0 && s.scale <= 1):
		return s, errors.New("-scale must be above 0 and at most 1")
	case !slices.Contains(redisd.Engines, s.engine):
		return s, fmt.Errorf("-engine must be one of %v", redisd.Engines)
	case s.page != "" && s.scale != 1:
		return s, errors.New("-write needs full-size cases: leave out -scale")
	}
	return s, nil
}

func run(ctx context.Context, args []string, out io.Writer) error {
	s, err := parseFlags(args)
	if err != nil {
		return err
	}
	chosen := slices.DeleteFunc(allCases(), func(c benchCase) bool { return !s.run.MatchString(c.name) })
	if len(chosen) == 0 {
		return fmt.Errorf("no case matches %q: see -list", s.run)
	}
	if s.list {
		for _, c := range chosen {
			fmt.Fprintf(out, "%-18s %s\n", c.name, c.title)
		}
		return nil
	}

	if s.page != "" {
		if err := checkPage(s.page); err != nil {
			return err
		}
	}
	began := time.Now()
	var missed []string
	for _, c := range append([]benchCase{setupCase}, chosen...) {
		r, err := c.run(ctx, s)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		fmt.Fprintf(out, "## %s: %s\n\n%s\n", c.name, c.title, r.markdown())
		if s.page != "" {
			if err := updatePage(s.page, c.name, r); err != nil {
				return err
			}
		}
		if r.missedTarget() {
			missed = append(missed, c.name)
		}
	}
	if len(missed) == 0 {
		missed = []string{"none"}
	}
	fmt.Fprintf(out, "Took %v. Cases that missed a target: %s.\n", time.Since(began).Round(time.Second), strings.Join(missed, ", "))
	return nil
}
