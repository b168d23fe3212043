package testenv

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/redis/rueidis"
)

// dial connects through the network, for the length of the test. It leaves
// ForceSingleClient off, so that rueidis takes miniredis for a cluster and
// checks every command's hash tags.
func dial(t testing.TB, url string, through *network) rueidis.Client {
	t.Helper()
	option, err := rueidis.ParseURL(url)
	if err != nil {
		t.Fatalf("reading the Redis URL: %v", err)
	}
	option.DisableCache = true
	option.DialCtxFn = through.dial
	// The tests open hundreds of connections, and the default is 1 MiB for each.
	option.ReadBufferEachConn, option.WriteBufferEachConn = 16<<10, 16<<10
	option.Dialer.Timeout = 30 * time.Second
	client, err := rueidis.NewClient(option)
	if err != nil {
		t.Fatalf("connecting to Redis: %v", err)
	}
	t.Cleanup(func() {
		through.setSilent(false)
		client.Close()
	})
	return client
}

// network carries one client's connections, and can swallow what they send.
// It sits below rueidis, whose handling of deadlines is part of what is tested.
type network struct {
	mu     sync.Mutex
	silent bool
	broken map[net.Conn]bool // connections that have lost bytes
}

func (n *network) dial(ctx context.Context, address string, dialer *net.Dialer, config *tls.Config) (net.Conn, error) {
	dial := dialer.DialContext
	if config != nil {
		dial = (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext
	}
	conn, err := dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return connection{conn, n}, nil
}

func (n *network) setSilent(silent bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.silent = silent
	for conn := range n.broken {
		conn.Close()
	}
	n.broken = map[net.Conn]bool{}
}

func (n *network) swallows(conn net.Conn) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.silent {
		n.broken[conn] = true
	}
	return n.silent
}

type connection struct {
	net.Conn
	network *network
}

func (c connection) Write(p []byte) (int, error) {
	if c.network.swallows(c.Conn) {
		return len(p), nil
	}
	return c.Conn.Write(p)
}
