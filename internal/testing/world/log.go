package world

import (
	"slices"
	"strings"
	"sync"
)

// Log keeps what a slog.TextHandler writes, one record a line.
type Log struct {
	mu      sync.Mutex
	records []string
}

func (l *Log) Write(record []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.records = append(l.records, string(record))
	return len(record), nil
}

// Lines returns the records that contain the text.
func (l *Log) Lines(containing string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.records), func(line string) bool { return !strings.Contains(line, containing) })
}

// Warnings returns the records at the levels Warn and Error.
func (l *Log) Warnings() []string {
	return append(l.Lines("level=WARN"), l.Lines("level=ERROR")...)
}
