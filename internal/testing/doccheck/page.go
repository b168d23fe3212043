package doccheck

import (
	"fmt"
	"io/fs"
	"strings"
)

// A page is a Markdown file, split into fenced code and the rest.
type page struct {
	prose  []proseLine
	blocks []codeBlock
}

type proseLine struct {
	number int
	text   string
}

type codeBlock struct {
	line     int // of the opening fence
	language string
	source   string // the file that the comment above the block names
	code     []string
}

func readPage(repo fs.FS, name string) (page, error) {
	text, err := fs.ReadFile(repo, name)
	if err != nil {
		return page{}, err
	}
	var (
		p      page
		open   *codeBlock
		source string
	)
	for i, line := range splitLines(text) {
		trimmed := strings.TrimSpace(line)
		language, isFence := strings.CutPrefix(trimmed, "```")
		switch {
		case isFence && open == nil:
			open = &codeBlock{line: i + 1, language: strings.TrimSpace(language), source: source}
		case isFence:
			p.blocks = append(p.blocks, *open)
			open, source = nil, ""
		case open != nil:
			open.code = append(open.code, line)
		case trimmed != "":
			p.prose = append(p.prose, proseLine{i + 1, line})
			source = ""
			if match := sourceComment.FindStringSubmatch(trimmed); match != nil {
				source = match[1]
			}
		}
	}
	if open != nil {
		return page{}, fmt.Errorf("%s:%d: the block is never closed", name, open.line)
	}
	return p, nil
}

func splitLines(text []byte) []string {
	var lines []string
	for line := range strings.Lines(string(text)) {
		lines = append(lines, strings.TrimRight(line, " \t\r\n"))
	}
	return lines
}
