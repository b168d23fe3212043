package faults

import (
	"encoding/json"
	"net/rpc"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/seckill/seckill/integration/internal/child"
)

// process is the test's handle on an Instance in a child process.
type process struct {
	*child.Process
	rpc *rpc.Client
}

func startProcess(t *testing.T, config instanceConfig) *process {
	t.Helper()
	return launch(t, config).ready(t)
}

// launch does not wait for the library to start.
func launch(t *testing.T, config instanceConfig) *process {
	t.Helper()
	program, err := os.Executable()
	must(t, err)
	configJSON, err := json.Marshal(config)
	must(t, err)

	var log strings.Builder
	cmd := exec.Command(program)
	cmd.Env, cmd.Stderr = append(os.Environ(), instanceVariable+"="+string(configJSON)), &log
	requests, err := cmd.StdinPipe()
	must(t, err)
	replies, err := cmd.StdoutPipe()
	must(t, err)
	started, err := child.Start(cmd)
	must(t, err)

	p := &process{started, rpc.NewClient(duplex{replies, requests})}
	t.Cleanup(func() {
		p.Kill()
		text := log.String()
		for _, symptom := range []string{"panic:", "fatal error:", "DATA RACE"} {
			if at := strings.Index(text, symptom); at >= 0 {
				t.Errorf("instance %d broke down:\n%.8000s", p.PID(), text[at:])
			}
		}
		if t.Failed() && text != "" {
			t.Logf("the log of instance %d ends:\n%s", p.PID(), text[max(0, len(text)-1500):])
		}
	})
	return p
}

func (p *process) ready(t *testing.T) *process {
	t.Helper()
	must(t, p.tell("Ready"))
	return p
}

// tell calls a method of the Instance that takes and returns nothing.
func (p *process) tell(method string) error {
	return p.rpc.Call("Instance."+method, struct{}{}, new(struct{}))
}

// do makes one call. If the process dies first, nobody knows the outcome.
func (p *process) do(q Request) Result {
	var result Result
	if err := p.rpc.Call("Instance.Do", q, &result); err != nil {
		return Result{Code: codeUnknown}
	}
	return result
}

func (p *process) alive() bool {
	select {
	case <-p.Exited():
		return false
	default:
		return true
	}
}
