package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/seckilltest"
)

// A terminal runs the program as a shell would.
type terminal struct {
	t        *testing.T
	env      map[string]string
	stdin    func() io.Reader // nil: no input
	attended bool
}

type result struct {
	stdout, stderr string
}

// run fails the test unless the program exits with the given code.
func (term terminal) run(wantExit int, args ...string) result {
	term.t.Helper()
	if term.stdin == nil {
		term = term.typing("")
	}
	var stdout, stderr lockedBuffer
	a := &app{stdin: term.stdin(), stdout: &stdout, stderr: &stderr, getenv: func(name string) string { return term.env[name] }}
	a.attended = term.attended
	if exit := a.main(term.t.Context(), args); exit != wantExit {
		term.t.Fatalf("seckillctl %q exits with %d, want %d\n%s%s", args, exit, wantExit, &stdout.text, &stderr.text)
	}
	return result{stdout.text.String(), stderr.text.String()}
}

func (term terminal) typing(stdin string) terminal {
	term.stdin = func() io.Reader { return strings.NewReader(stdin) }
	return term
}

// answering is a person at a terminal, where typing is a pipe.
func (term terminal) answering(answer string) terminal {
	term.attended = true
	return term.typing(answer)
}

// lockedBuffer is as safe for concurrent writes as os.Stderr is.
type lockedBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

// A fixture is the application that the operator looks after, with a terminal aimed at its Redis.
type fixture struct {
	terminal
	shop *seckilltest.Env
}

func newFixture(t *testing.T, opts ...seckill.Option) fixture {
	shop := seckilltest.New(t, opts...)
	return fixture{terminal{t: t, env: map[string]string{envRedisURL: "redis://" + shop.RedisAddr()}}, shop}
}

func (f fixture) setTime(now time.Time) { f.shop.Advance(now.Sub(f.shop.Now())) }

func (f fixture) buy(saleID, userID string, opts ...seckill.BuyOption) seckill.Order {
	f.t.Helper()
	order, err := f.shop.Buy(f.t.Context(), saleID, userID, opts...)
	must(f.t, err)
	return order
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	return value
}

// contains ignores how wide the columns are.
func contains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// commandsOf returns how many Redis runs meanwhile, those inside scripts included. It closes the application, which would add its own.
func (f fixture) commandsOf(do func()) int {
	f.t.Helper()
	must(f.t, f.shop.Close(f.t.Context()))
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{f.shop.RedisAddr()}, DisableCache: true, ForceSingleClient: true})
	must(f.t, err)
	defer client.Close()
	count := func() (n int) {
		info, err := client.Do(f.t.Context(), client.B().Info().Section("stats").Build()).ToString()
		must(f.t, err)
		_, text, _ := strings.Cut(info, "total_commands_processed:")
		_, err = fmt.Sscan(text, &n)
		must(f.t, err)
		return n
	}
	before := count()
	do()
	return count() - before
}
