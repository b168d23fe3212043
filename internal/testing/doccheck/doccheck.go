// Package doccheck keeps the README and the docs true to the repository.
//
// A Go code block must be an excerpt of a file that CI compiles, named on the
// line above it:
//
//	<!-- from: examples/quickstart/main.go -->
//
// A relative link must lead to a file, and its fragment to a heading.
package doccheck

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	sourceComment = regexp.MustCompile(`^<!-- from: (\S+) -->$`)
	buildTag      = regexp.MustCompile(`(?m)^//go:build `)
	skippedByGo   = regexp.MustCompile(`(^|/)([._]|testdata/)`)
	inlineCode    = regexp.MustCompile("`[^`]*`")
	link          = regexp.MustCompile(`\]\(([^)\s]+)[^)]*\)|^\[[^\]]+\]:\s+(\S+)|\b(?:src|href)="([^"]+)"`)
	heading       = regexp.MustCompile(`^#+\s+(.*)`)
	notInAnchor   = regexp.MustCompile(`[^\pL\pN _-]`)
)

// Check returns what is wrong with the named Markdown file of the repository.
func Check(repo fs.FS, name string) []error {
	p, err := readPage(repo, name)
	if err != nil {
		return []error{err}
	}
	var problems []error
	report := func(line int, err error) {
		if err != nil {
			problems = append(problems, fmt.Errorf("%s:%d: %w", name, line, err))
		}
	}
	for _, block := range p.blocks {
		if block.language == "go" || block.language == "golang" || block.source != "" {
			report(block.line, checkExcerpt(repo, block))
		}
	}
	for _, line := range p.prose {
		for _, match := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(line.text, ""), -1) {
			report(line.number, checkLink(repo, name, strings.Join(match[1:], "")))
		}
	}
	return problems
}

func checkExcerpt(repo fs.FS, block codeBlock) error {
	if block.source == "" {
		return errors.New("a Go block needs a line <!-- from: path/in/repo.go --> above it")
	}
	source, err := fs.ReadFile(repo, block.source)
	if err != nil {
		return err
	}
	compiled := path.Ext(block.source) == ".go" && !skippedByGo.MatchString(block.source) && !buildTag.Match(source)
	if !compiled && strings.HasPrefix(block.language, "go") {
		return fmt.Errorf("%s is not a file that is always compiled", block.source)
	}
	if len(block.code) == 0 {
		return errors.New("the block is empty")
	}
	want, lines := dedent(block.code), splitLines(source)
	for ; len(lines) >= len(want); lines = lines[1:] {
		if slices.Equal(dedent(lines[:len(want)]), want) {
			return nil
		}
	}
	return fmt.Errorf("the block is not an excerpt of %s", block.source)
}

// dedent removes the indentation that the lines have in common.
func dedent(lines []string) []string {
	common := -1
	for _, line := range lines {
		if indent := len(line) - len(strings.TrimLeft(line, " \t")); line != "" && (common < 0 || indent < common) {
			common = indent
		}
	}
	dedented := make([]string, len(lines))
	for i, line := range lines {
		if line != "" {
			dedented[i] = line[common:]
		}
	}
	return dedented
}

func checkLink(repo fs.FS, from, target string) error {
	address, err := url.Parse(target)
	if err != nil || address.IsAbs() {
		return err
	}
	name := from
	if address.Path != "" {
		name = path.Join(path.Dir(from), address.Path)
	}
	if _, err := fs.Stat(repo, name); err != nil {
		return fmt.Errorf("the link to %s is broken: %w", target, err)
	}
	if address.Fragment == "" || path.Ext(name) != ".md" {
		return nil
	}
	p, err := readPage(repo, name)
	if err != nil {
		return err
	}
	for _, line := range p.prose {
		if match := heading.FindStringSubmatch(line.text); match != nil && anchor(match[1]) == address.Fragment {
			return nil
		}
	}
	return fmt.Errorf("the link to %s is broken: %s has no such heading", target, name)
}

// anchor is the fragment that GitHub gives a heading.
func anchor(title string) string {
	return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title), ""), " ", "-")
}
