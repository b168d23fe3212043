// Package examples_test runs the built examples on real servers. Their other tests need nothing installed, and are beside their source.
package examples_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/seckill/seckill/integration/internal/database"
	"github.com/seckill/seckill/integration/internal/redisd"
	"github.com/seckill/seckill/internal/testing/expect"
)

func folderOf(example string) string { return filepath.Join("..", "..", "examples", example) }

// build returns the path of the program.
func build(t *testing.T, example string) string {
	program := filepath.Join(t.TempDir(), example)
	cmd := exec.CommandContext(t.Context(), "go", "build", "-o", program, ".")
	cmd.Dir, cmd.Stderr = folderOf(example), t.Output()
	expect.Err(t, cmd.Run(), nil)
	return program
}

func startServers(t *testing.T, engine database.Engine) (*redisd.Server, database.Database) {
	redis, err := redisd.Start(redisd.Config{})
	expect.Err(t, err, nil)
	t.Cleanup(redis.Close)
	server, err := database.Start(t.Context(), engine)
	expect.Err(t, err, nil)
	t.Cleanup(func() { server.Close() })
	db, err := server.NewDatabase(t.Context())
	expect.Err(t, err, nil)
	return redis, db
}

// query returns the one value that a statement selects.
func query(t *testing.T, db database.Database, statement string) (value string) {
	t.Helper()
	pool, err := db.Open()
	expect.Err(t, err, nil)
	defer pool.Close()
	expect.Err(t, pool.QueryRowContext(t.Context(), statement).Scan(&value), nil)
	return value
}
