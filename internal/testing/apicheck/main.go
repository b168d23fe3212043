// Apicheck compares the exported API of the module's packages with its record
// in api.txt. Run it in the module's root:
//
//	go run ./internal/testing/apicheck          # check
//	go run ./internal/testing/apicheck -update  # record the API anew
//
// Each line of the record is a promise, so a line that is gone is an
// incompatible change. A new line is compatible, but has to be recorded too, or
// nothing would guard it.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
)

const (
	recordFile    = "api.txt"
	updateCommand = "go run ./internal/testing/apicheck -update"
	recordHeader  = "# The exported API, one promise a line. To record it anew: " + updateCommand + "\n"
)

func main() {
	update := flag.Bool("update", false, "write "+recordFile+" instead of checking it")
	flag.Parse()
	if err := run(*update); err != nil {
		fmt.Fprintln(os.Stderr, "apicheck:", err)
		os.Exit(1)
	}
}

func run(update bool) error {
	packages, err := loadPublicPackages()
	if err != nil {
		return err
	}
	var current []string
	for _, pkg := range packages {
		current = append(current, promises(pkg)...)
	}
	if update {
		return os.WriteFile(recordFile, []byte(recordHeader+strings.Join(current, "\n")+"\n"), 0o644)
	}
	record, err := os.ReadFile(recordFile)
	if err != nil {
		return err
	}
	var recorded []string
	for line := range strings.Lines(string(record)) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
			recorded = append(recorded, line)
		}
	}
	return compare(recorded, current)
}

var (
	errIncompatible = errors.New("the API has changed in a way that breaks its users")
	errUnrecorded   = errors.New("the API has grown; that is compatible, so record it with: " + updateCommand)
)

func compare(recorded, current []string) error {
	gone, added := listMissing("-", recorded, current), listMissing("+", current, recorded)
	switch {
	case gone != "":
		return fmt.Errorf("%w%s%s", errIncompatible, gone, added)
	case added != "":
		return fmt.Errorf("%w%s", errUnrecorded, added)
	}
	return nil
}

// listMissing lists the lines that others lacks, each behind the mark.
func listMissing(mark string, lines, others []string) string {
	var list strings.Builder
	for _, line := range lines {
		if !slices.Contains(others, line) {
			fmt.Fprintf(&list, "\n%s %s", mark, line)
		}
	}
	return list.String()
}
