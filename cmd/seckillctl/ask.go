package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"
)

var errNotConfirmed = errors.New("not confirmed, so nothing was changed")

// ask shows the tables and puts a question, unless -yes was given. Only a yes gives nil.
func (a *app) ask(ctx context.Context, question string, shown ...table) error {
	if a.flags.yes {
		return nil
	}
	if err := writeTables(a.stderr, shown...); err != nil {
		return err
	}
	fmt.Fprint(a.stderr, question, " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(a.stdin).ReadString('\n') // no input is a no
		answers <- answer
	}()
	var answer string
	select {
	case answer = <-answers:
	case <-ctx.Done():
	}
	if !strings.HasSuffix(answer, "\n") {
		fmt.Fprintln(a.stderr)
	}
	answer = strings.ToLower(strings.TrimSpace(answer))
	if answer != "y" && answer != "yes" {
		return fmt.Errorf("%w; in a script, give -yes", errNotConfirmed)
	}
	return nil
}
