package conn

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill/internal/run"
)

const (
	timeout = 5 * time.Second

	replyOK       = "+ok"
	replyReadOnly = "-READONLY You can't write against a read only replica."
	noReply       = ""
)

var errRefused = errors.New("connection refused")

// node answers a command, in RESP. After noReply its connection stays silent.
type node func(command []string) string

func primary(command []string) string {
	if command[0] == "WAIT" {
		return ":1"
	}
	return replyOK
}

func replica([]string) string { return replyReadOnly }
func silent([]string) string  { return noReply }

// bench is a link, a real rueidis client, and an imitation of Redis, all on synctest's clock.
type bench struct {
	*Link
	t *testing.T

	mu       sync.Mutex
	address  node // where new connections lead; nil refuses them
	conns    map[net.Conn]node
	dials    int
	commands map[string]int
}

func runBench(t *testing.T, config Config, poolSize int, test func(*bench)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bench{t: t, address: primary, conns: map[net.Conn]node{}, commands: map[string]int{}}
		client, err := rueidis.NewClient(rueidis.ClientOption{
			InitAddress: []string{"redis:6379"}, DialCtxFn: b.dial, ForceSingleClient: true, DisableCache: true,
			PipelineMultiplex: -1, BlockingPoolSize: poolSize, ReadBufferEachConn: 1024, WriteBufferEachConn: 1024,
		})
		if err != nil {
			t.Fatal(err)
		}
		config.Client, config.Scope, config.Timeout = client, run.NewScope(), timeout
		b.Link = New(&config, "state")
		b.dials = 0
		defer func() {
			abandon(config.Scope)
			b.kill()
			client.Close()
			time.Sleep(time.Minute) // for what rueidis still waits on
		}()
		test(b)
	})
}

// abandon ends the scope without waiting for its work.
func abandon(scope *run.Scope) {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_ = scope.Close(ended)
}

// point makes the open connections lead to one node, and new ones to another.
func (b *bench) point(open, fresh node) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for conn := range b.conns {
		b.conns[conn] = open
	}
	b.address = fresh
}

// kill closes the connections, and refuses new ones.
func (b *bench) kill() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for conn := range b.conns {
		conn.Close()
	}
	b.address = nil
}

// count returns how many of a command have come, or with "dial" how many dials.
func (b *bench) count(name string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if name == "dial" {
		return b.dials
	}
	return b.commands[name]
}

// write sends a write, and returns how long that took.
func (b *bench) write(ctx context.Context) (time.Duration, error) {
	start := time.Now()
	deadline, ok := ctx.Deadline()
	if !ok {
		deadline = start.Add(timeout)
	}
	_, err := b.Send(ctx, Request{
		Script: NewScript("return 'ok'"), Keys: []string{"state"}, Writes: true, Replicated: true, Deadline: deadline, Inline: ctx.Done() == nil,
	})
	return time.Since(start), err
}

func (b *bench) wantWriteWithin(limit time.Duration) {
	b.t.Helper()
	if took, err := b.write(context.Background()); err != nil || took > limit {
		b.t.Fatalf("a write gave %v after %v, want success within %v", err, took, limit)
	}
}

func (b *bench) wantAtMost(limit int, name string) {
	b.t.Helper()
	if n := b.count(name); n > limit {
		b.t.Errorf("%s: %d, want at most %d", name, n, limit)
	}
}

func (b *bench) dial(context.Context, string, *net.Dialer, *tls.Config) (net.Conn, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.dials++
	if b.address == nil {
		return nil, errRefused
	}
	near, far := net.Pipe()
	b.conns[far] = b.address
	commands := make(chan []string, 1024) // a pipe has no buffer, as a socket has
	go readCommands(far, commands)
	go b.serve(far, commands)
	return near, nil
}

func (b *bench) serve(conn net.Conn, commands <-chan []string) {
	var mute bool
	for command := range commands {
		b.mu.Lock()
		b.commands[command[0]]++
		answer := b.conns[conn]
		b.mu.Unlock()
		reply := answer(command)
		mute = mute || reply == noReply
		switch command[0] {
		case "HELLO":
			reply = "%1\r\n+proto\r\n:3"
		case "PING":
			reply = "+PONG"
		}
		if !mute {
			_, _ = io.WriteString(conn, reply+"\r\n") // readCommands notices a closed connection
		}
	}
}

func readCommands(conn net.Conn, commands chan<- []string) {
	defer close(commands)
	r := bufio.NewReader(conn)
	for {
		var words, size int
		if _, err := fmt.Fscanf(r, "*%d\r\n", &words); err != nil {
			return
		}
		command := make([]string, words)
		for i := range command {
			_, _ = fmt.Fscanf(r, "$%d\r\n", &size) // the next command's read reports any error
			word := make([]byte, size+len("\r\n"))
			_, _ = io.ReadFull(r, word)
			command[i] = string(word[:size])
		}
		commands <- command
	}
}
