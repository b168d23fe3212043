package conn

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill/internal/run"
)

// impossibleReplicas is more than any Redis has.
const impossibleReplicas = 1000

// VisitNodes preloads a script on each node, and checks its settings. A dead or silent node holds
// it up only briefly. The function that it returns says whether any node has by then proved unusable.
//
// Other scripts are sent when they are first needed. Lua's garbage collector goes over every script that
// Redis holds, so those that a host never runs would slow down the ones that it does.
func (c *Config) VisitNodes(ctx context.Context, busiest *Script, log *run.Log) (unusable func() error) {
	nodes := c.Client.Nodes()
	faults := make(chan error, len(nodes))
	ctx, visited := context.WithCancel(ctx)
	var visits sync.WaitGroup
	for _, node := range nodes {
		visits.Go(func() {
			if c.MinReplicas > 0 {
				if err := checkWait(node); err != nil {
					faults <- err
					return
				}
			}
			ask(node, "SCRIPT", "LOAD", busiest.source)
			checkEvictionPolicy(node, log)
		})
	}
	go func() {
		visits.Wait()
		visited()
	}()
	run.Pause(ctx, c.patience())
	return func() error {
		if len(faults) == 0 {
			return nil
		}
		return <-faults
	}
}

// ask sends a command once, on the shared connection. Its context never ends, for the reasons given in
// sendShared, so it must not be a command that rueidis knows to be safe to retry.
func ask(node rueidis.Client, words ...string) rueidis.RedisResult {
	return node.Do(context.Background(), node.B().Arbitrary(words...).Build())
}

// checkWait asks for the impossible. Some hosted services lack WAIT, and some proxies answer it with
// whatever number was asked for.
func checkWait(node rueidis.Client) error {
	replicas, err := ask(node, "WAIT", strconv.Itoa(impossibleReplicas), "1").AsInt64()
	if replicas >= impossibleReplicas {
		return fmt.Errorf("seckill: Redis fakes its answers to WAIT, so WithMinReplicas would protect nothing: it claims %d replicas", replicas)
	}
	refusal, ok := rueidis.IsRedisErr(err)
	if !ok || strings.Contains(refusal.Error(), "with replica") { // only a primary can wait
		return nil
	}
	if kind, _ := classify(err); kind != refused && kind != unrecognised {
		return nil // it may work later
	}
	return fmt.Errorf("seckill: WithMinReplicas needs the WAIT command, which Redis refuses: %w", err)
}

// checkEvictionPolicy asks INFO, since managed services often disable CONFIG.
func checkEvictionPolicy(node rueidis.Client, log *run.Log) {
	info, _ := ask(node, "INFO", "memory").ToString()
	for line := range strings.Lines(info) {
		policy, ok := strings.CutPrefix(strings.TrimSpace(line), "maxmemory_policy:")
		if ok && strings.HasPrefix(policy, "allkeys-") {
			log.Sometimes(slog.LevelWarn, "seckill: Redis may evict stock and orders; set maxmemory-policy to noeviction",
				slog.String("policy", policy))
		}
	}
}
