package migrate

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

const release2Commit = "b49d9be"

// release2 is the host program, built against that release.
var release2 string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "release2")
	if err == nil {
		release2, err = buildRelease2(dir)
	}
	code := 1
	if err == nil {
		code = m.Run()
	} else {
		log.Printf("these tests build release 2 from commit %s; in a shallow clone, run git fetch --unshallow\n%v", release2Commit, err)
	}
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

// buildRelease2 puts the host inside release 2's own module.
func buildRelease2(dir string) (program string, err error) {
	archive, source, program := filepath.Join(dir, "source.tar"), filepath.Join(dir, "source"), filepath.Join(dir, "host")
	if err := os.CopyFS(filepath.Join(source, "integration", "migrate"), os.DirFS(".")); err != nil {
		return "", err
	}
	for _, step := range []struct {
		dir   string
		words []string
	}{
		{"../..", []string{"git", "archive", "-o", archive, release2Commit, ".", ":!integration"}},
		{source, []string{"tar", "-xf", archive}},
		{source, []string{"go", "build", "-buildvcs=false", "-trimpath", "-o", program, "./integration/migrate/host"}},
	} {
		cmd := exec.Command(step.words[0], step.words[1:]...)
		cmd.Dir, cmd.Env = step.dir, append(os.Environ(), "GOWORK=off")
		if output, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("%v: %w\n%s", cmd, err, output)
		}
	}
	return program, nil
}
