package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

// progress tells a person how long work is going, once a second. On a terminal it keeps one line up
// to date, and wipes it before any other output. Elsewhere it adds a line, and only for work that
// counts records.
type progress struct {
	out      io.Writer
	terminal bool

	mu             sync.Mutex
	doing          string
	records        int
	began, shownAt time.Time
	width          int  // of the line on the terminal; 0 if there is none
	midLine        bool // other output has left a line unfinished, such as a question
}

func isTerminal(w io.Writer) bool {
	file, isFile := w.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

// start begins a piece of work. doing is short ASCII, since a line that wraps cannot be wiped.
func (p *progress) start(doing string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.doing, p.records, p.midLine = doing, 0, false
	p.shownAt = time.Now()
	p.began = p.shownAt
}

// update counts records, since an order is read both from the file and from Redis.
func (p *progress) update(records int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.records = records
	if !p.terminal && time.Since(p.shownAt) >= time.Second {
		p.shownAt = time.Now()
		fmt.Fprintf(p.out, "%s: %d records read\n", p.doing, records)
	}
}

// animate redraws the terminal's line until stop is called, also for work that reports nothing.
func (p *progress) animate() (stop func()) {
	ticker, stopped := time.NewTicker(time.Second), make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for {
			select {
			case <-ticker.C:
				p.draw()
			case <-stopped:
				return
			}
		}
	})
	return func() {
		ticker.Stop()
		close(stopped)
		drawing.Wait()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.wipe()
	}
}

func (p *progress) draw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.doing == "" || p.midLine {
		return
	}
	line := p.doing + ": "
	if p.records > 0 {
		line += fmt.Sprintf("%d records read, ", p.records)
	}
	line += time.Since(p.began).Round(time.Second).String()
	fmt.Fprintf(p.out, "\r%-*s", p.width, line)
	p.width = max(p.width, len(line))
}

// wipe uses spaces, since not every console knows escape codes.
func (p *progress) wipe() {
	if p.width > 0 {
		fmt.Fprint(p.out, "\r", strings.Repeat(" ", p.width), "\r")
		p.width = 0
	}
}

// A sharedScreen is other output to the terminal that shows the progress.
type sharedScreen struct {
	out      io.Writer
	progress *progress
}

func (s sharedScreen) Write(text []byte) (int, error) {
	s.progress.mu.Lock()
	defer s.progress.mu.Unlock()
	s.progress.wipe()
	if len(text) > 0 {
		s.progress.midLine = text[len(text)-1] != '\n'
	}
	return s.out.Write(text)
}

// showProgress sets up a.progress for where standard error goes.
func (a *app) showProgress() (stop func()) {
	a.progress.out, a.progress.terminal = a.stderr, isTerminal(a.stderr)
	if !a.progress.terminal {
		return func() {}
	}
	a.stderr = sharedScreen{a.stderr, &a.progress}
	if isTerminal(a.stdout) {
		a.stdout = sharedScreen{a.stdout, &a.progress}
	}
	return a.progress.animate()
}
