package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/seckill/seckill"
)

// A rig's instances talk to the test through files in one folder, which outlast a killed process.
const (
	lossFile = "losses" // a reportedLoss on each line
	// While a file has this name and a sale's ID, whoever reads that sale from the source writes its PID there and waits.
	trapPrefix = "trap-"
)

type reportedLoss struct {
	SaleID string
	seckill.RestoreReport
	Paused bool
	Err    string
}

func (l reportedLoss) doubtsOnlyPlaces() bool {
	return strings.Contains(l.Err, "places") && l == reportedLoss{SaleID: l.SaleID, Err: l.Err}
}

func reportLossesIn(dir string) seckill.Option {
	return seckill.WithHooks(seckill.Hooks{OnLoss: func(loss seckill.Loss) {
		report := reportedLoss{SaleID: loss.SaleID, RestoreReport: loss.Restored, Paused: loss.Paused}
		if loss.Err != nil {
			report.Err = loss.Err.Error()
		}
		file, err := os.OpenFile(filepath.Join(dir, lossFile), os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			panic(err)
		}
		defer file.Close()
		if err := json.NewEncoder(file).Encode(report); err != nil {
			panic(err)
		}
	}})
}

// trappedStore is sqlsink with a worker's traps in it.
type trappedStore struct {
	seckill.OrderSink
	seckill.SaleStore
	dir string
}

func (s trappedStore) Orders(ctx context.Context, saleID string) iter.Seq2[seckill.Order, error] {
	trap := filepath.Join(s.dir, trapPrefix+saleID)
	if file, err := os.OpenFile(trap, os.O_WRONLY|os.O_TRUNC, 0); err == nil {
		_, _ = fmt.Fprint(file, os.Getpid()) // if it fails, the test waits in vain
		_ = file.Close()
	}
	for _, err := os.Stat(trap); err == nil && ctx.Err() == nil; _, err = os.Stat(trap) {
		time.Sleep(10 * time.Millisecond)
	}
	return s.SaleStore.Orders(ctx, saleID)
}

func (s *servers) forgetLosses() {
	s.t.Helper()
	must(s.t, os.WriteFile(filepath.Join(s.direct.Dir, lossFile), nil, 0o600))
}

// losses returns what the instances have reported since forgetLosses.
func (s *servers) losses() (losses []reportedLoss) {
	s.t.Helper()
	text, err := os.ReadFile(filepath.Join(s.direct.Dir, lossFile))
	must(s.t, err)
	for line := range bytes.Lines(text) {
		var loss reportedLoss
		if bytes.HasSuffix(line, []byte("\n")) { // the last may be half written
			must(s.t, json.Unmarshal(line, &loss))
			losses = append(losses, loss)
		}
	}
	return losses
}
