package world

import (
	"context"
	"slices"
	"strings"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill/internal/testing/expect"
)

// namingClient has miniredis name itself, as a Redis does that allows INFO but not in scripts. A real server tells the
// scripts, and is not asked.
type namingClient struct{ rueidis.Client }

func (c namingClient) Do(ctx context.Context, cmd rueidis.Completed) rueidis.RedisResult {
	return c.Client.Do(ctx, named(c, cmd))
}

func (c namingClient) Nodes() map[string]rueidis.Client {
	nodes := map[string]rueidis.Client{}
	for address, node := range c.Client.Nodes() {
		nodes[address] = namingClient{node}
	}
	return nodes
}

func (c namingClient) Dedicate() (rueidis.DedicatedClient, func()) {
	conn, release := c.Client.Dedicate()
	return namingConnection{conn}, release
}

type namingConnection struct{ rueidis.DedicatedClient }

func (c namingConnection) Do(ctx context.Context, cmd rueidis.Completed) rueidis.RedisResult {
	return c.DedicatedClient.Do(ctx, named(c, cmd))
}

func named(c rueidis.CommandClient, cmd rueidis.Completed) rueidis.Completed {
	if words := cmd.Commands(); len(words) == 1 && words[0] == "INFO" {
		return c.B().Echo().Message("run_id:1\r\nmaster_replid:1\r\nmaster_replid2:0\r\n").Build()
	}
	return cmd
}

// Restart makes the data look as if another server had written it, as after a restart or a failover.
func (r *Recovery) Restart() { r.recordServer("#replid", "f", "#run_id", "f") }

// AddReplica makes only the replication ID differ from the one on record, as a primary's first replica does.
func (r *Recovery) AddReplica() { r.recordServer("#replid", "f") }

func (r *Recovery) recordServer(fields ...string) {
	r.world.T.Helper()
	for _, key := range r.states() {
		r.world.Redis.Do("HSET", key, fields...)
	}
}

func (r *Recovery) states() []string {
	r.world.T.Helper()
	return slices.DeleteFunc(r.world.Redis.Keys(), func(key string) bool { return !strings.HasSuffix(key, ":state") })
}

// LongestRoll returns the most instances that any partition has on its roll.
func (r *Recovery) LongestRoll() (instances int) {
	r.world.T.Helper()
	for _, key := range r.states() {
		instances = max(instances, len(strings.Fields(r.world.Redis.Text("HGET", key, "#roll"))))
	}
	return instances
}

// Field returns one of the fields of the state of a sale's partition.
func (r *Recovery) Field(saleID, field string) string {
	r.world.T.Helper()
	return r.world.Redis.Text("HGET", r.world.Redis.Partition(saleID)+"state", field)
}

// Epoch returns the generation and the phase of a sale's partition.
func (r *Recovery) Epoch(saleID string) (generation, phase string) {
	r.world.T.Helper()
	words := append(strings.Fields(strings.ReplaceAll(r.Field(saleID, "h"), ":", " ")), "", "", "", "")
	return words[2], words[3]
}

// Through causes a roll call in a sale's partition, and returns when all of the recovery is over.
func (r *Recovery) Through(saleID string, fault func()) {
	r.world.T.Helper()
	before, _ := r.Epoch(saleID)
	fault()
	if generation, phase := r.Epoch(saleID); phase == "running" {
		before = generation // Redis may have gone back to an earlier one
	}
	expect.Eventually(r.world.T, "the partition runs in a new generation", func() bool {
		generation, phase := r.Epoch(saleID)
		return generation != before && phase == "running"
	})
}

// AwaitPhase waits until a sale's partition is in the phase.
func (r *Recovery) AwaitPhase(saleID, want string) {
	r.world.T.Helper()
	expect.Eventually(r.world.T, "the partition is "+want, func() bool {
		_, phase := r.Epoch(saleID)
		return phase == want
	})
}

// CutOff keeps the instance from Redis until reconnect is called.
func (s *Instance) CutOff() (reconnect func()) {
	s.Client.Inject(DropEverything)
	return func() { s.Client.Inject(nil) }
}
