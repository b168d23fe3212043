package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/seckill/seckill/cmd/seckillctl/internal/orderfile"
)

// open opens a file of orders, or standard input for "-".
func (a *app) open(path string) (*orderfile.File, io.ReadCloser, error) {
	file := &orderfile.File{Name: path, Trusted: a.flags.trustFile, Warn: func(doubt string) { fmt.Fprintln(a.stderr, escape(doubt)) }}
	if path == "-" {
		file.Name = "standard input"
		return file, io.NopCloser(a.stdin), nil
	}
	input, err := os.Open(path)
	if err != nil {
		return nil, nil, badInput("%w", err)
	}
	return file, input, nil
}

func (a *app) query(_ context.Context, args []string) error {
	saleID, database := args[0], args[1]
	if saleID == "" {
		return badInput("the sale ID is empty")
	}
	query, err := orderfile.Query(database, a.flags.tablePrefix, saleID)
	if err != nil {
		return badInput("%w", err)
	}
	if a.flags.json {
		return a.print(map[string]string{"query": query})
	}
	_, err = io.WriteString(a.stdout, query)
	return err
}
