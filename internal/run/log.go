package run

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const interval = 30 * time.Second

// Log keeps a lasting trouble from flooding the log: it writes each message at most once in an interval.
// Messages must be constants.
type Log struct {
	logger *slog.Logger

	mu       sync.Mutex
	messages map[string]loggedMessage
}

type loggedMessage struct {
	at      time.Time
	omitted int
}

// NewLog returns a log that writes to logger.
func NewLog(logger *slog.Logger) *Log {
	return &Log{logger: logger, messages: map[string]loggedMessage{}}
}

// Sometimes logs the message, or counts it as omitted.
func (l *Log) Sometimes(level slog.Level, message string, attrs ...slog.Attr) {
	l.mu.Lock()
	last, seen := l.messages[message]
	if seen && time.Since(last.at) < interval {
		l.messages[message] = loggedMessage{last.at, last.omitted + 1}
		l.mu.Unlock()
		return
	}
	l.messages[message] = loggedMessage{at: time.Now()}
	l.mu.Unlock()

	if last.omitted > 0 {
		attrs = append(attrs, slog.Int("omitted", last.omitted))
	}
	l.logger.LogAttrs(context.Background(), level, message, attrs...)
}

// Warn logs an error of background work that will be tried again.
func (l *Log) Warn(message string, err error) {
	l.Sometimes(slog.LevelWarn, message, slog.String("error", err.Error()))
}
