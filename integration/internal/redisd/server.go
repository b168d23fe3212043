package redisd

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill/integration/internal/child"
)

const (
	host          = "127.0.0.1"
	patience      = time.Minute // bound on every wait and command
	busPortOffset = 10000       // a cluster node also listens this far above its port
)

var errPortTaken = errors.New("its port is taken")

// Config describes the servers to start. The zero value is Redis70 without
// persistence.
type Config struct {
	Engine     Engine
	Directives []string // lines for redis.conf, such as "appendonly yes"; they override the defaults
	Env        []string // "NAME=value", added to the servers' environment

	// FailAfter is how long Sentinel or Cluster lets a primary be silent before
	// it fails over. Zero means 15 s, which a busy machine does not trip.
	FailAfter time.Duration
}

func (c Config) with(directives ...string) Config {
	c.Directives = slices.Concat(directives, c.Directives)
	return c
}

func (c Config) failAfterMillis() int64 {
	return cmp.Or(c.FailAfter, 15*time.Second).Milliseconds()
}

// Deployment is a set of servers that one client can use: a *Server, *Group,
// *Sentinel or *Cluster.
type Deployment interface {
	ClientOption() rueidis.ClientOption
	Close()
}

// Server is one server process. The embedded Process gives it PID, Kill, Stop
// and Continue. Restart must not run beside those.
type Server struct {
	*child.Process
	Addr string // host:port
	Port int
	Dir  string // holds redis.conf, server.log and the data

	config   Config
	sentinel bool
	secure   *credentials // nil for plain TCP
}

// Start starts a standalone server and waits until it is ready.
func Start(config Config) (*Server, error) {
	return start(&Server{config: config})
}

func start(s *Server) (_ *Server, err error) {
	if s.Dir, err = os.MkdirTemp("", "redisd-"); err != nil {
		return nil, fmt.Errorf("redisd: %w", err)
	}
	for range 20 {
		if err = s.configure(); err == nil {
			err = s.launch()
		}
		if !errors.Is(err, errPortTaken) {
			break
		}
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// configure picks a port and writes redis.conf. The port lies below the
// ephemeral range, so no outgoing connection takes it while the server is down.
func (s *Server) configure() error {
	s.Port = 12000 + rand.N(10000)
	s.Addr = net.JoinHostPort(host, strconv.Itoa(s.Port))
	for _, port := range []int{s.Port, s.Port + busPortOffset} {
		listener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
		if err != nil {
			return fmt.Errorf("redisd: %w: %w", errPortTaken, err)
		}
		_ = listener.Close()
	}

	lines := []string{"bind " + host, "port " + strconv.Itoa(s.Port)}
	if !s.sentinel {
		lines = append(lines, `save ""`, "repl-diskless-sync no", "repl-ping-replica-period 1")
	}
	if s.secure != nil {
		secure, err := s.secure.install(s.Dir, s.Port)
		if err != nil {
			return err
		}
		lines = append(lines, secure...)
	}
	lines = append(lines, s.config.Directives...)
	return os.WriteFile(s.path("redis.conf"), []byte(strings.Join(lines, "\n")+"\n"), 0o600)
}

func (s *Server) path(name string) string { return filepath.Join(s.Dir, name) }

// launch runs the program and watches its log, not its port, which might
// belong to somebody else.
func (s *Server) launch() error {
	program, err := cmp.Or(s.config.Engine, Redis70).program()
	if err != nil {
		return err
	}
	log, err := os.Create(s.path("server.log"))
	if err != nil {
		return fmt.Errorf("redisd: %w", err)
	}
	defer log.Close()

	cmd, ready := exec.Command(program, s.path("redis.conf")), "Ready to accept connections"
	if s.sentinel {
		cmd.Args, ready = append(cmd.Args, "--sentinel"), "+monitor"
	}
	cmd.Dir, cmd.Env = s.Dir, append(os.Environ(), s.config.Env...)
	cmd.Stdout, cmd.Stderr = log, log
	process, err := child.Start(cmd)
	if err != nil {
		return fmt.Errorf("redisd: %w", err)
	}
	s.Process = process

	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		select {
		case <-s.Exited():
			if strings.Contains(s.Log(), "Address already in use") {
				return fmt.Errorf("redisd: start %s: %w", s.Addr, errPortTaken)
			}
			return fmt.Errorf("redisd: %s exited:\n%s", program, s.Log())
		case <-time.After(5 * time.Millisecond):
			if strings.Contains(s.Log(), ready) {
				return nil
			}
		}
	}
	return fmt.Errorf("redisd: %s was not ready in %v:\n%s", program, patience, s.Log())
}

// Log returns what the server has logged since it last started.
func (s *Server) Log() string {
	text, _ := os.ReadFile(s.path("server.log")) // no file reads as no lines
	return string(bytes.TrimSpace(text))
}

// Restart kills the server if it runs, and starts it again with the same port
// and files.
func (s *Server) Restart() error {
	s.Kill()
	return s.launch()
}

// Reboot shuts the server down cleanly, which saves its data, and starts it again.
func (s *Server) Reboot() error {
	_ = s.Run("SHUTDOWN", "SAVE") // which has no reply if it works
	select {
	case <-s.Exited():
		return s.launch()
	case <-time.After(patience):
		return fmt.Errorf("redisd: %s did not shut down:\n%s", s.Addr, s.Log())
	}
}

// Close kills the server and removes its files.
func (s *Server) Close() {
	if s.Process != nil {
		s.Kill()
	}
	_ = os.RemoveAll(s.Dir) // a leftover in the temporary folder harms no test
}

// URL returns the redis:// address of a server without TLS.
func (s *Server) URL() string { return "redis://" + s.Addr }

// ClientOption returns the options for a client of this server alone.
func (s *Server) ClientOption() rueidis.ClientOption {
	option := clientOption(s)
	option.ForceSingleClient = true
	if s.secure != nil {
		option.TLSConfig = s.secure.clientTLS()
		option.Username, option.Password = appUser, s.secure.appPassword
	}
	return option
}

func clientOption(servers ...*Server) rueidis.ClientOption {
	option := rueidis.ClientOption{DisableCache: true}
	for _, s := range servers {
		option.InitAddress = append(option.InitAddress, s.Addr)
	}
	return option
}

// Do runs one command on a connection of its own, with every permission.
func (s *Server) Do(args ...string) (rueidis.RedisMessage, error) {
	option := s.ClientOption()
	option.DisableRetry = true
	option.ReadBufferEachConn, option.WriteBufferEachConn, option.RingScaleEachConn = 4096, 4096, 1
	if s.secure != nil {
		option.Username, option.Password = "default", s.secure.adminPassword
	}
	client, err := rueidis.NewClient(option)
	if client != nil {
		defer client.Close()
	}
	if err != nil {
		return rueidis.RedisMessage{}, fmt.Errorf("redisd: connect to %s: %w", s.Addr, err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	reply, err := client.Do(ctx, client.B().Arbitrary(args[0]).Args(args[1:]...).Build()).ToMessage()
	if err != nil {
		return reply, fmt.Errorf("redisd: %s on %s: %w", args[0], s.Addr, err)
	}
	return reply, nil
}

// Run is Do for a command whose reply does not matter.
func (s *Server) Run(args ...string) error {
	_, err := s.Do(args...)
	return err
}

// Text is Do for a command that answers with a string.
func (s *Server) Text(args ...string) (string, error) {
	reply, err := s.Do(args...)
	if err != nil {
		return "", err
	}
	return reply.ToString()
}

// Info returns the fields of one section of INFO, such as "memory".
func (s *Server) Info(section string) (map[string]string, error) {
	text, err := s.Text("INFO", section)
	fields := map[string]string{}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			fields[name] = value
		}
	}
	return fields, err
}

// await polls until check returns nil, and otherwise returns its last error.
func await(check func() error) error {
	deadline := time.Now().Add(patience)
	for {
		err := check()
		if err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func closeAll(servers []*Server) {
	for _, s := range servers {
		s.Close()
	}
}
