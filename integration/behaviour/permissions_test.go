package behaviour

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/extent"
	"github.com/seckill/seckill/integration/internal/redisd"
)

// documentedUser returns the rules that docs/operations.md gives for a user in the ACL file.
func documentedUser(t *testing.T, name string) string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(root, "docs", "operations.md"))
	check(t, err)
	line := regexp.MustCompile(`(?m)^user ` + name + ` (.*)$`).FindSubmatch(page)
	if line == nil {
		t.Fatalf("docs/operations.md has no line that starts with %q", "user "+name)
	}
	return string(line[1])
}

// documentedPermissions returns the key and command rules of the library's user.
func documentedPermissions(t *testing.T) string {
	t.Helper()
	return strings.Join(regexp.MustCompile(` [~&+-]\S+`).FindAllString(documentedUser(t, "seckill"), -1), "")
}

// startWithUsers returns a server that has the ACL file, and the options to log in there as the library's user.
func startWithUsers(t *testing.T, engine redisd.Engine, defaultRules, rules string) (*redisd.Server, rueidis.ClientOption) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "users.acl")
	check(t, os.WriteFile(file, []byte("user default "+defaultRules+"\nuser seckill "+rules+"\n"), 0o600))
	server := startServer(t, redisd.Config{Engine: engine, Directives: []string{"aclfile " + file, "appendonly yes", "appendfsync always"}})
	option := server.ClientOption()
	option.Username, option.Password = "seckill", "password"
	return server, option
}

func sellTheOnlyUnit(t *testing.T, s *seckill.Seckiller) seckill.Order {
	t.Helper()
	check(t, s.CreateSale(t.Context(), seckill.Sale{ID: "tea", Stock: 1}))
	order, err := s.Buy(t.Context(), "tea", "ann")
	check(t, err)
	return order
}

// Some servers replay the AOF with the default user's rights, and drop what that may not do.
func TestDocumentedUsersKeepTheDataOverARestart(t *testing.T) {
	t.Parallel()
	for _, engine := range redisd.Tested(redisd.Engines...) {
		t.Run(string(engine), func(t *testing.T) {
			server, option := startWithUsers(t, engine, documentedUser(t, "default"), documentedUser(t, "seckill"))
			first := openWith(t, option)
			order := sellTheOnlyUnit(t, first)
			check(t, first.Close(t.Context()))

			check(t, server.Restart())

			if got, err := openWith(t, option).Order(t.Context(), order.ID); got != order {
				t.Errorf("after the restart the order is %+v (%v), want %+v", got, err, order)
			}
			if server.Run("PING") == nil {
				t.Error("the default user can log in")
			}
		})
	}
}

func TestRecoveryCoversADefaultUserWithNoRights(t *testing.T) {
	t.Parallel()
	server, option := startWithUsers(t, redisd.Redis70, "off", documentedUser(t, "seckill"))
	lost := make(chan seckill.Loss, 10)
	s := openWith(t, option, seckill.WithHooks(seckill.Hooks{OnLoss: func(loss seckill.Loss) { lost <- loss }}))
	order := sellTheOnlyUnit(t, s)

	check(t, server.Restart())

	if got, err := s.Order(t.Context(), order.ID); got != order {
		t.Errorf("after the restart the order is %+v (%v), want %+v", got, err, order)
	}
	check(t, s.Close(t.Context()))
	if len(lost) == 0 {
		t.Error("Redis lost nothing, so the default user may need no rights any more")
	}
}

func TestDocumentedUserServesAClientWithANameOrRedirects(t *testing.T) {
	t.Parallel()
	try := func(name string, engine redisd.Engine, extraRule string, configure func(*rueidis.ClientOption)) {
		t.Run(name+" on "+string(engine), func(t *testing.T) {
			_, option := startWithUsers(t, engine, documentedUser(t, "default"), documentedUser(t, "seckill")+extraRule)
			configure(&option)
			sellTheOnlyUnit(t, openWith(t, option))
		})
	}
	for _, engine := range redisd.Tested(redisd.Engines...) {
		try("a name in RESP2", engine, "", func(o *rueidis.ClientOption) { o.ClientName, o.AlwaysRESP2 = "shop", true })
	}
	if extent.Full {
		try("redirects", redisd.Valkey, " +client|capa", func(o *rueidis.ClientOption) { o.Standalone.EnableRedirect = true })
	}
}

// TestBehaviour runs under the documented permissions, so this shows that a user made for release 2 needs no new ones.
func TestDocumentedPermissionsAreWithinThoseOfRelease2(t *testing.T) {
	t.Parallel()
	release2 := strings.Fields(`~seckill:* +eval +evalsha +script|load +time +type +exists +unlink +mget +mset +hget +hmget +hset +hdel
		+hexists +hlen +hscan +zadd +zrem +zscore +zrangebyscore +xadd +xlen +xrange +xrevrange +xtrim +zcard +zrank +zmscore +zrange
		+zscan +ping +info +wait +role +asking +cluster|slots +cluster|shards +client|tracking`)
	for rule := range strings.FieldsSeq(documentedPermissions(t)) {
		if !slices.Contains(release2, rule) && rule != "+client|setname" { // which only the host's client sends
			t.Errorf("release 2 did not ask for %s", rule)
		}
	}
}
