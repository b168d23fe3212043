//go:build full

package behaviour

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/seckill/seckill/integration/internal/redisd"
)

func TestBehaviourOnOtherServers(t *testing.T) {
	tests := build(t)
	runOnEach(t, []target{
		{"redis-6.2", tests, 1, standalone(redisd.Redis62)},
		{"redis-8", tests, 16, standalone(redisd.Redis8)},
		{"valkey-sentinel", tests, 1, sentinel(redisd.Valkey)},
	})
}

// A host gets the newest rueidis that any of its modules asks for, so go.mod's is only the oldest.
func TestBehaviourOnTheNewestRueidis(t *testing.T) {
	tests := build(t, "-modfile", upgradedModFile(t, "github.com/redis/rueidis"))
	runOnEach(t, []target{
		{"redis-8", tests, 1, standalone(redisd.Redis8)},
		{"cluster", tests, 16, cluster(redisd.Redis70)},
	})
}

// upgradedModFile returns a copy of the root's go.mod that asks for a module's latest version.
func upgradedModFile(t *testing.T, module string) string {
	dir := t.TempDir()
	for _, name := range []string{"go.mod", "go.sum"} {
		content, err := os.ReadFile(filepath.Join(root, name))
		check(t, err)
		check(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	modFile := filepath.Join(dir, "go.mod")
	cmd := exec.CommandContext(t.Context(), "go", "get", "-modfile", modFile, module+"@latest")
	cmd.Dir = root
	output, err := cmd.CombinedOutput()
	t.Logf("%v\n%s", cmd, output)
	check(t, err)
	return modFile
}
