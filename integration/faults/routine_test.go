package faults

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	"github.com/seckill/seckill/integration/internal/redisd"
)

// These are no faults but an operator's daily work, which must pause no sale and report no loss.
var (
	rollingDeploy = fault{"rolling deploy", harmless, func(r *round) {
		for i := range r.sellers {
			old := r.sellers[i].Load()
			r.startSeller(i)
			r.retire(old)
		}
		for i, old := range r.workers {
			r.startWorker(i)
			r.retire(old)
		}
	}}

	autoscaling = fault{"autoscaling", harmless, func(r *round) {
		var visitors sync.WaitGroup
		for range 4 {
			random := rand.New(rand.NewPCG(r.random.Uint64(), 0))
			visitors.Go(func() {
				for range 3 {
					wantErr(r.t, "a visit", r.visit(random), nil)
				}
			})
		}
		visitors.Wait()
	}}

	seckillctlUsed = fault{"seckillctl", harmless, func(r *round) {
		program, id := filepath.Join(r.t.TempDir(), "seckillctl"), "by-hand-"+r.victim().ID
		build := exec.CommandContext(r.t.Context(), "go", "build", "-o", program, "./cmd/seckillctl")
		build.Dir = "../.."
		commands := []*exec.Cmd{build}
		for _, args := range [][]string{
			{"list"}, {"create", id, "-stock", "5"}, {"add-stock", id, "2"}, {"pause", id}, {"export", r.victim().ID}, {"queue"},
		} {
			commands = append(commands, exec.CommandContext(r.t.Context(), program, append(args, "-redis", r.primary().URL())...))
		}
		for _, cmd := range commands {
			if output, err := cmd.CombinedOutput(); err != nil {
				r.t.Fatalf("%v: %v\n%s", cmd, err, output)
			}
		}
		wantRemaining(r.t, r.operator, id, 7)
	}}

	// replicaAdded changes the primary's replication ID, if it has had no replica before.
	replicaAdded = fault{"replica added", harmless, func(r *round) {
		config := r.setup.redis
		config.Directives = []string{fmt.Sprint("replicaof 127.0.0.1 ", r.primary().Port)}
		replica, err := redisd.Start(config)
		must(r.t, err)
		defer replica.Close()
		must(r.t, (&redisd.Group{Primary: r.primary(), Replicas: []*redisd.Server{replica}}).AwaitSync())
		r.awaitSelling()
	}}

	redisRebooted = fault{"clean restart of Redis", changesServer, func(r *round) { must(r.t, r.primary().Reboot()) }}

	allRebooted = fault{"clean restart of everything", changesServer, func(r *round) {
		must(r.t, r.operator.Close(r.t.Context()))
		for _, p := range slices.Backward(r.processes()) { // the workers last
			r.retire(p)
		}
		must(r.t, r.primary().Reboot())
		r.startInstances()
		r.startOperator()
	}}
)

// retire shuts an instance down as the docs show.
func (r *round) retire(p *process) {
	r.t.Helper()
	must(r.t, p.tell("Drain"))
	must(r.t, p.tell("Close"))
	p.Kill()
}
