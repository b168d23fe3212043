// Package behaviour runs the tests of the root package and of internal/testing/crosstest
// on real servers.
//
// Those tests use miniredis unless the environment names a server: see
// internal/testing/testenv. This package builds them, starts each kind of server, and
// points them at it. To run some of them on one server:
//
//	go test ./behaviour -run /cluster -only Restore
package behaviour

import (
	"crypto/rand"
	"flag"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/seckill/seckill/integration/internal/child"
	"github.com/seckill/seckill/integration/internal/redisd"
	"github.com/seckill/seckill/internal/testing/testenv"
)

const root = "../.."

// packages are the folders whose tests run here. The race step of .ci/run leaves out the same ones.
var packages = []string{".", "internal/testing/crosstest"}

var only = flag.String("only", "^Test", "run the tests that match this pattern")

func TestBehaviour(t *testing.T) {
	plain := build(t)
	runOnEach(t, []target{
		{"redis-7.0-race", build(t, "-race"), 1, standalone(redisd.Redis70)},
		{"cluster", plain, 16, cluster(redisd.Redis70)},
		{"sentinel", plain, 1, sentinel(redisd.Redis70)},
		{"tls-acl", plain, 1, tlsWithDocumentedPermissions},
	})
}

// target is a server, and the build of the tests and the layout that run on it.
type target struct {
	name       string
	tests      []suite
	partitions int
	start      func(*testing.T) (environment []string)
}

// runOnEach takes all targets at once, whatever -parallel says, since the tests mostly wait.
func runOnEach(t *testing.T, targets []target) {
	var running sync.WaitGroup
	for _, on := range targets {
		running.Go(func() {
			t.Run(on.name, func(t *testing.T) {
				run(t, on.tests, append(on.start(t), testenv.PartitionsVariable+"="+strconv.Itoa(on.partitions)))
			})
		})
	}
	running.Wait()
}

// suite is one package's compiled tests.
type suite struct{ dir, program string }

func build(t *testing.T, flags ...string) (suites []suite) {
	t.Helper()
	for _, name := range packages {
		built := suite{dir: filepath.Join(root, name), program: filepath.Join(t.TempDir(), "behaviour.test")}
		cmd := exec.CommandContext(t.Context(), "go", append([]string{"test", "-c", "-vet=off", "-o", built.program}, flags...)...)
		cmd.Dir = built.dir
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", cmd, err, output)
		}
		suites = append(suites, built)
	}
	return suites
}

// run takes the suites in turn, since some tests flush the server's scripts or count on their being loaded.
func run(t *testing.T, suites []suite, environment []string) {
	t.Helper()
	matched := false
	for _, tests := range suites {
		var output strings.Builder
		cmd := exec.Command(tests.program, "-test.run", *only, "-test.parallel", "16", "-test.timeout", "8m")
		cmd.Dir, cmd.Env = tests.dir, append(os.Environ(), environment...)
		cmd.Stdout, cmd.Stderr = &output, &output
		process, err := child.Start(cmd)
		check(t, err)
		<-process.Exited()
		if !cmd.ProcessState.Success() {
			t.Errorf("in %s: %v\n%s", tests.dir, cmd.ProcessState, &output)
		}
		matched = matched || !strings.Contains(output.String(), "no tests to run")
	}
	if !matched {
		t.Errorf("no test matches %q", *only)
	}
}

func standalone(engine redisd.Engine) func(*testing.T) []string {
	return func(t *testing.T) []string {
		return pointAt(startServer(t, redisd.Config{Engine: engine}).URL(), "")
	}
}

func cluster(engine redisd.Engine) func(*testing.T) []string {
	return func(t *testing.T) []string {
		cluster, err := redisd.StartCluster(redisd.Config{Engine: engine}, 1)
		check(t, err)
		t.Cleanup(cluster.Close)
		return pointAt(cluster.Shards[0].Primary.URL(), "")
	}
}

func sentinel(engine redisd.Engine) func(*testing.T) []string {
	return func(t *testing.T) []string {
		watched, err := redisd.StartSentinel(redisd.Config{Engine: engine}, 1)
		check(t, err)
		t.Cleanup(watched.Close)
		return pointAt(watched.Sentinels[0].URL()+"?master_set="+redisd.MasterSet, watched.Primary.URL())
	}
}

// clientsOwn matches the commands that rueidis sends by itself and can do without.
var clientsOwn = regexp.MustCompile(`^(client\|setinfo|discard|[ps]?unsubscribe)$`)

func tlsWithDocumentedPermissions(t *testing.T) []string {
	server, err := redisd.StartTLS(redisd.Config{}, documentedPermissions(t))
	check(t, err)
	t.Cleanup(server.Close)
	t.Cleanup(func() {
		// The library shrugs off some refusals, so the tests alone would miss them.
		log, err := server.Do("ACL", "LOG")
		check(t, err)
		refusals, _ := log.ToArray()
		for _, refusal := range refusals {
			fields, err := refusal.AsMap()
			check(t, err)
			object := fields["object"]
			if refused, _ := object.ToString(); !clientsOwn.MatchString(refused) {
				t.Errorf("the ACL refused %s", refused)
			}
		}
	})
	adminPassword := rand.Text()
	check(t, server.Run("ACL", "SETUSER", "inspector", "on", ">"+adminPassword, "~*", "+@all"))

	as := func(user, password string) string {
		return (&url.URL{Scheme: "rediss", User: url.UserPassword(user, password), Host: server.Addr}).String()
	}
	app := server.ClientOption()
	return append(pointAt(as(app.Username, app.Password), as("inspector", adminPassword)),
		"SSL_CERT_FILE="+filepath.Join(server.Dir, "server.pem"))
}

func pointAt(url, adminURL string) []string {
	return []string{testenv.URLVariable + "=" + url, testenv.AdminURLVariable + "=" + adminURL}
}

func startServer(t *testing.T, config redisd.Config) *redisd.Server {
	t.Helper()
	server, err := redisd.Start(config)
	check(t, err)
	t.Cleanup(server.Close)
	return server
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
