package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

// A page is Markdown whose table rows end in a comment that says where their figures come from:
//
//	| Listing them | 11 s | 3 ms | <!--million/listing-->
//
// It names a case; then part of the label of a row of its report, or nothing for the first; and then, for
// each cell, part of the name of a column, unless the page's table has the same names as the report.
type page string

var sourcedRow = regexp.MustCompile(`^\| (.*?) \|.* <!--(.*)-->$`)

// withFigures returns the page with a case's figures in its rows.
func (p page) withFigures(name string, r report) (page, error) {
	lines := strings.Split(string(p), "\n")
	var columns []string
	for i, line := range lines {
		if strings.HasPrefix(line, "|---") {
			columns = strings.Split(strings.Trim(lines[i-1], "| "), " | ")[1:]
		}
		row := sourcedRow.FindStringSubmatch(line)
		if row == nil {
			continue
		}
		source := append(strings.Split(row[2], "/"), "")
		if source[0] != name {
			continue
		}
		wanted := columns
		if len(source) > 3 {
			wanted = source[2 : len(source)-1]
		}
		cells, err := r.cells(source[1], wanted)
		if err != nil {
			return "", fmt.Errorf("line %d: %w", i+1, err)
		}
		lines[i] = fmt.Sprintf("| %s | %s | <!--%s-->", row[1], strings.Join(cells, " | "), row[2])
	}
	return page(strings.Join(lines, "\n")), nil
}

// cells returns figures of the first row whose label has the given part. An empty column gives a dash.
func (r report) cells(label string, columns []string) (cells []string, err error) {
	row := slices.IndexFunc(r.rows, func(row []string) bool { return strings.Contains(row[0], label) })
	if row < 0 {
		return nil, fmt.Errorf("the case has no row %q", label)
	}
	for _, column := range columns {
		at := slices.IndexFunc(r.header[1:], func(name string) bool { return strings.Contains(strings.ToLower(name), strings.ToLower(column)) })
		switch {
		case column == "":
			cells = append(cells, "–")
		case at < 0:
			return nil, fmt.Errorf("the case has no column %q", column)
		default:
			cells = append(cells, cmp.Or(r.rows[row][1+at], "–"))
		}
	}
	return cells, nil
}

func updatePage(path, name string, r report) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	updated, err := page(text).withFigures(name, r)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return os.WriteFile(path, []byte(updated), 0o644)
}

// checkPage refuses a row that names no case, since its figures would stay as they are for ever.
func checkPage(path string) error {
	text, err := os.ReadFile(path)
	cases := append(allCases(), setupCase)
	for i, line := range strings.Split(string(text), "\n") {
		if row := sourcedRow.FindStringSubmatch(line); row != nil {
			name, _, _ := strings.Cut(row[2], "/")
			if !slices.ContainsFunc(cases, func(c benchCase) bool { return c.name == name }) {
				err = errors.Join(err, fmt.Errorf("%s:%d: there is no case %q", path, i+1, name))
			}
		}
	}
	return err
}
