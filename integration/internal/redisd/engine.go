// Package redisd runs real Redis and Valkey servers for tests and benchmarks:
// alone, with replicas, under Sentinel, as a Cluster, or behind TLS. Each one
// listens on a free loopback port and keeps its files in a temporary folder.
package redisd

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/seckill/seckill/integration/internal/extent"
)

// Engine names a server program.
type Engine string

// The engines that the library supports.
const (
	Redis62 Engine = "redis-6.2"
	Redis70 Engine = "redis-7.0" // the redis-server on PATH, which is 7.0 on Debian 12
	Redis8  Engine = "redis-8"
	Valkey  Engine = "valkey"
)

// Engines lists every engine.
var Engines = []Engine{Redis62, Redis70, Redis8, Valkey}

// Tested returns the engines that a test should try: the given ones in a full run, and otherwise Redis70.
func Tested(engines ...Engine) []Engine {
	if extent.Full {
		return engines
	}
	return []Engine{Redis70}
}

// Prefer is Tested for a test that uses one engine.
func Prefer(engine Engine) Engine { return Tested(engine)[0] }

// program finds the engine's executable. All but the system's own Redis are
// installed under the user's cache folder.
func (e Engine) program() (string, error) {
	name := "redis-server"
	if e == Valkey {
		name = "valkey-server"
	}
	if e != Redis70 {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("redisd: find %s: %w", e, err)
		}
		name = filepath.Join(cache, "seckill", string(e), "bin", name)
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("redisd: %s is not installed (see docs/testing.md): %w", e, err)
	}
	return path, nil
}
