package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// A table is rows of cells, for people to read.
type table [][]string

// print writes the result as JSON if -json was given, and otherwise the tables.
func (a *app) print(result any, tables ...table) error {
	if a.flags.json {
		return newJSONEncoder(a.stdout).Encode(result)
	}
	return writeTables(a.stdout, tables...)
}

func writeTables(out io.Writer, tables ...table) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for i, rows := range tables {
		if i > 0 && len(rows) > 0 {
			fmt.Fprintln(w)
		}
		for _, row := range rows {
			cells := make([]string, len(row))
			for i, text := range row {
				cells[i] = cell(text)
			}
			fmt.Fprintln(w, strings.Join(cells, "\t"))
		}
	}
	return w.Flush()
}

func newJSONEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(asciiJSON{w})
	encoder.SetEscapeHTML(false)
	return encoder
}

// asciiJSON spells out all but printable ASCII with JSON's escapes, so that no shell or editor can
// re-encode users' text, and none of it can drive a terminal. Each write must be whole characters.
type asciiJSON struct{ out io.Writer }

func (w asciiJSON) Write(text []byte) (int, error) {
	ascii := make([]byte, 0, len(text))
	for _, char := range string(text) {
		if char <= '~' {
			ascii = append(ascii, byte(char))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, char) {
			ascii = fmt.Appendf(ascii, `\u%04x`, unit)
		}
	}
	_, err := w.out.Write(ascii)
	return len(text), err
}

// orEmpty makes JSON show a list without items as [], not null.
func orEmpty[T any](list []T) []T { return append([]T{}, list...) }

// cell quotes a text that could be misread or could drive the terminal.
func cell(text string) string {
	switch {
	case text == "":
		return "-"
	case text == "-", text[0] == '"', text != strings.TrimSpace(text), text != escape(text):
		return strconv.QuoteToGraphic(text)
	}
	return text
}

// escape spells out control characters and broken UTF-8, as Go source would.
func escape(text string) string {
	var escaped strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		char := text[:size]
		if !unicode.IsGraphic(r) || !utf8.ValidString(char) {
			char = strings.Trim(strconv.Quote(char), `"`)
		}
		escaped.WriteString(char)
		text = text[size:]
	}
	return escaped.String()
}

func number[T int | int64](n T) string { return strconv.FormatInt(int64(n), 10) }

func timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
