// Package seckillctl_test runs the built program against real servers. Its other
// tests run on miniredis, beside its source.
package seckillctl_test

import (
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/redisd"
)

// program is the path of the built seckillctl.
var program string

func TestMain(m *testing.M) {
	if err := buildAndRun(m); err != nil {
		log.Fatal(err)
	}
}

func buildAndRun(m *testing.M) error {
	dir, err := os.MkdirTemp("", "seckillctl-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	program = filepath.Join(dir, "seckillctl")
	build := exec.Command("go", "build", "-o", program, "./cmd/seckillctl")
	build.Dir, build.Stderr = "../..", os.Stderr
	if err := build.Run(); err != nil {
		return err
	}
	m.Run()
	return nil
}

// run gives the program its input, and returns its output. It fails the test on another exit code.
func run(t *testing.T, wantExit int, url, input string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Env, cmd.Stdin = append(os.Environ(), "SECKILL_REDIS_URL="+url), strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != wantExit {
		t.Fatalf("seckillctl %q: %v, want exit code %d\n%s", args, err, wantExit, output)
	}
	return string(output)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t *testing.T, output, want string) {
	t.Helper()
	if !strings.Contains(output, want) {
		t.Errorf("no %s in:\n%s", want, output)
	}
}

func TestEachTopology(t *testing.T) {
	t.Parallel()
	for _, topology := range []struct {
		name  string
		start func() (redisd.Deployment, error)
	}{
		{"single", func() (redisd.Deployment, error) { return redisd.Start(redisd.Config{}) }},
		{"cluster", func() (redisd.Deployment, error) { return redisd.StartCluster(redisd.Config{}, 0) }},
		{"sentinel", func() (redisd.Deployment, error) { return redisd.StartSentinel(redisd.Config{}, 1) }},
	} {
		t.Run(topology.name, func(t *testing.T) {
			t.Parallel()
			servers, err := topology.start()
			if err != nil {
				t.Fatal(err)
			}
			defer servers.Close()
			options := servers.ClientOption()
			url := "redis://" + options.InitAddress[0] + "?master_set=" + options.Sentinel.MasterSet
			for _, addr := range options.InitAddress[1:] {
				url += "&addr=" + addr
			}

			for _, step := range []struct{ line, want string }{
				{"create tea -stock 5", `"remaining":5`},
				{"restock tea 8", `"remaining":8`},
				{"set tea -ends 2001-01-01T00:00Z", `"ends_at":"2001`},
				{"restore tea - -allow-empty", `"paused":true`},
				{"audit tea", `"differences":[]`},
				{"list -ended", `"id":"tea"`},
				{"queue", `"queued":0`},
				{"delete tea -yes", `"deleted":"tea"`},
			} {
				contains(t, run(t, 0, url, "", strings.Fields(step.line+" -json")...), step.want)
			}
		})
	}
}

func TestWriteThatNoReplicaHasIsOfUnknownOutcome(t *testing.T) {
	t.Parallel()
	server, err := redisd.Start(redisd.Config{})
	must(t, err)
	defer server.Close()
	run(t, 0, server.URL(), "", "create", "tea", "-stock", "1")
	run(t, 5, server.URL(), "", "pause", "tea", "-min-replicas", "1", "-timeout", "2s")
}

func TestAfterARestartWritesWaitForTheApplication(t *testing.T) {
	t.Parallel()
	server, err := redisd.Start(redisd.Config{})
	must(t, err)
	defer server.Close()
	run(t, 0, server.URL(), "", "create", "tea", "-stock", "1")
	must(t, server.Run("SAVE"))
	must(t, server.Restart())

	contains(t, run(t, 0, server.URL(), "", "list"), "tea")
	contains(t, run(t, 1, server.URL(), "", "pause", "tea", "-timeout", "2s"), "start an instance")

	client, err := rueidis.NewClient(server.ClientOption())
	must(t, err)
	defer client.Close()
	application, err := seckill.New(t.Context(), client)
	must(t, err)
	must(t, application.Close(t.Context()))
	contains(t, run(t, 0, server.URL(), "", "restock", "tea", "2"), "open")
}

func TestURLThatDoesNotFitItsServer(t *testing.T) {
	t.Parallel()
	servers, err := redisd.StartSentinel(redisd.Config{}, 1)
	must(t, err)
	defer servers.Close()
	sentinel := servers.Sentinels[0].Addr
	for _, url := range []string{
		"redis://" + sentinel,
		"redis://" + sentinel + "/1",
		"redis://app:secret@" + sentinel,
		"redis://" + sentinel + "?master_set=typo",
		"redis://" + servers.Primary.Addr + "?master_set=any",
		"rediss://" + servers.Primary.Addr + "?dial_timeout=1s",
	} {
		contains(t, run(t, 1, url, "", "list"), "the URL must fit the server")
	}
}

func TestLoginOfOneWordIsAPasswordOrAUserWithoutOne(t *testing.T) {
	t.Parallel()
	server, err := redisd.Start(redisd.Config{})
	must(t, err)
	defer server.Close()
	must(t, server.Run("ACL", "SETUSER", "ops", "on", "nopass", "~*", "+@all"))
	must(t, server.Run("CONFIG", "SET", "requirepass", "hunter2"))
	run(t, 0, "redis://hunter2@"+server.Addr, "", "list")
	run(t, 0, "redis://ops@"+server.Addr, "", "list")
	contains(t, run(t, 1, "redis://hunter3@"+server.Addr, "", "list"), "WRONGPASS")
}
