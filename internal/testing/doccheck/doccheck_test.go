package doccheck_test

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/seckill/seckill/internal/testing/doccheck"
)

func TestRepositoryDocs(t *testing.T) {
	repo, pages := os.DirFS("../../.."), 0
	err := fs.WalkDir(repo, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case path.Ext(name) == ".md":
			pages++
			for _, problem := range doccheck.Check(repo, name) {
				t.Error(problem)
			}
		}
		return nil
	})
	if err != nil || pages == 0 {
		t.Fatalf("checked %d pages: %v", pages, err)
	}
}

func TestCheck(t *testing.T) {
	const program = "package p\n\nfunc f() {\n\tif true {\n\t\tprintln()\n\t}\n}\n"
	block := func(source, code string) string { return "<!-- from: " + source + " -->\n```go\n" + code + "```\n" }

	for _, test := range []struct{ name, page, problem string }{
		{"whole file", block("p.go", program), ""},
		{"dedented excerpt", block("p.go", "if true {\n\tprintln()\n}\n"), ""},
		{"other language", "```sh\n[a](nowhere)\n```\n", ""},
		{"good links", "# Top\n[a](../p.go) [b](other.md#redis-lost-data) [c](#top) [d](https://example.com) `[e](x)`", ""},

		{"no source", "text\n```go\nprintln()\n```\n", "docs/page.md:2: a Go block needs"},
		{"source of the block before", block("p.go", "println()\n") + "```go\nprintln()\n```\n", "a Go block needs"},
		{"missing source", block("q.go", "println()\n"), "q.go"},
		{"stale excerpt", block("p.go", "print()\n"), "not an excerpt"},
		{"line left out", block("p.go", "if true {\n}\n"), "not an excerpt"},
		{"ignored source", block("ignored.go", "println()\n"), "always compiled"},
		{"source in testdata", block("testdata/p.go", "println()\n"), "always compiled"},
		{"open block", "```go\n", "never closed"},
		{"broken link", "[a](gone.md)", "gone.md is broken"},
		{"broken image", `<img src="gone.png">`, "gone.png is broken"},
		{"broken fragment", "[a](other.md#gone)", "no such heading"},
	} {
		t.Run(test.name, func(t *testing.T) {
			err := errors.Join(doccheck.Check(fstest.MapFS{
				"p.go":          {Data: []byte(program)},
				"testdata/p.go": {Data: []byte(program)},
				"ignored.go":    {Data: []byte("//go:build ignore\n\n" + program)},
				"docs/other.md": {Data: []byte("## Redis lost `data`!\n")},
				"docs/page.md":  {Data: []byte(test.page)},
			}, "docs/page.md")...)
			if (err == nil) != (test.problem == "") || err != nil && !strings.Contains(err.Error(), test.problem) {
				t.Errorf("got %v, want %q", err, test.problem)
			}
		})
	}
}
