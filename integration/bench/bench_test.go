package main

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const documentation = "../../docs/performance.md"

// tiny makes a case as short as it can be. Its figures then mean nothing.
var tiny = []string{"-rounds", "1", "-round", "4ms", "-scale", "0.002"}

// Each case verifies its own results, and fails if they do not add up.
func TestEveryCaseRuns(t *testing.T) {
	s, err := parseFlags(tiny)
	if err != nil {
		t.Fatal(err)
	}
	text := readPage(t, documentation)
	for _, c := range append(allCases(), setupCase) {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r, err := c.run(t.Context(), s)
			if err != nil {
				t.Fatal(err)
			}
			if _, err := text.withFigures(c.name, r); err != nil {
				t.Errorf("%s: %v", documentation, err)
			}
			if len(r.rows) == 0 || regexp.MustCompile(`NaN|Inf`).MatchString(r.markdown()) {
				t.Errorf("figures are missing:\n%s", r.markdown())
			}
		})
	}
}

func TestWriteReplacesOnlyTheCasesThatRan(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "page.md")
	const before = `| Setup | Used |
|---|---|
| Rounds | old | <!--setup/rounds-->

| Case | Ratio | p99 |
|---|--:|--:|
| Theirs | old | old | <!--win-1-request/rueidis/ratio/-->
| Another | old | old | <!--win-512-->
`
	if err := os.WriteFile(path, []byte(before), 0o600); err != nil {
		t.Fatal(err)
	}

	args := []string{"-run", "^win-1-request$", "-rounds", "1", "-round", "4ms", "-write", path, "-cpuprofile", dir}
	if err := run(t.Context(), args, io.Discard); err != nil {
		t.Fatal(err)
	}

	want := strings.NewReplacer("Rounds | old", "Rounds | 1 of 4ms", "Theirs | old | old", "Theirs | 1× | –").Replace(before)
	if after := readPage(t, path); string(after) != want {
		t.Errorf("got:\n%s\nwant:\n%s", after, want)
	}
	if profiles, _ := filepath.Glob(filepath.Join(dir, "*.pprof")); len(profiles) != 1 {
		t.Errorf("got profiles %v, want one for the library's one round", profiles)
	}
}

func TestWriteRefusesARowThatNamesNoCase(t *testing.T) {
	path := filepath.Join(t.TempDir(), "page.md")
	if err := os.WriteFile(path, []byte("| Old | 1 | <!--gone/row-->\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := run(t.Context(), []string{"-write", path}, io.Discard); err == nil || !strings.Contains(err.Error(), `no case "gone"`) {
		t.Errorf("got %v", err)
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"-run nothing":              "no case matches",
		"-run win-512 -only nobody": "no contender matches",
		"-rounds 0":                 "-rounds",
		"-round 1h":                 "-round",
		"-scale NaN":                "-scale",
		"-engine memcached":         "-engine",
		"-scale 0.1 -write x.md":    "full-size",
		"-write missing.md":         "missing.md",
		"win-1":                     "unexpected argument",
	} {
		if err := run(t.Context(), strings.Fields(args), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", args, err, want)
		}
	}
}

func readPage(t *testing.T, path string) page {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return page(text)
}
