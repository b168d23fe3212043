package main

import (
	"context"
	"fmt"

	"github.com/seckill/seckill/integration/internal/redisd"
)

// startCluster makes the first of three shards the case's server.
func (b *bench) startCluster() error {
	cluster, err := redisd.StartCluster(redisd.Config{Engine: b.engine}, 0)
	if err != nil {
		return err
	}
	b.cleanUp(infallible(cluster.Close))
	for _, shard := range cluster.Shards {
		admin, err := b.dial(alone(shard.Primary.Addr))
		if err != nil {
			return err
		}
		b.shards = append(b.shards, &server{admin: admin, clientOption: cluster.ClientOption(), process: shard.Primary})
	}
	b.redis = b.shards[0]
	return nil
}

// winOnCluster has no yardsticks, since their script names keys in several slots.
func winOnCluster(ctx context.Context, b *bench) (report, error) {
	over := func(sales int) workload { return b.winning().overSalesInTurn(b.scaled(sales)) }
	c := contest{load: load{callers: crowdSize}, contenders: []contender{
		buying("one sale", over(1)),
		buying("1,000 sales in turn", over(1000)),
		asFleet(buying("a fleet, 100 sales in turn", inRequest(over(100))), byCaller),
	}}
	s, err := c.play(ctx, b)
	if err != nil {
		return report{}, err
	}
	r := report{header: []string{"", "per second", "Redis CPU", "busiest shard", "Go CPU"}}
	for _, who := range c.contenders {
		f := s.medians(who.name)
		r.addRow(who.name, count(f.rate), duration(f.redisCPU), fmt.Sprintf("%.0f%%", 100*f.busiestShare), duration(f.goCPU))
	}
	return r, nil
}
