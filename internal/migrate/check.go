package migrate

import (
	"context"
	"fmt"
	"strings"

	"github.com/seckill/seckill/internal/conn"
	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/store"
)

// The commands that the migration and format 3 need, as read.lua tries them.
var (
	neededCommands = []string{
		"TIME", "TYPE key", "EXISTS key", "UNLINK key", "MGET key", "HGET key x", "HMGET key x", "HSET key x x x", "HDEL key x",
		"HEXISTS key x", "HLEN key", "HSCAN key 0", "ZADD key x x", "ZREM key x", "ZSCORE key x", "ZRANGEBYSCORE key 0 0",
		"XADD key x x x", "XLEN key", "XRANGE key - +", "XREVRANGE key + -", "XTRIM key x x",
	}
	lineCommands = []string{"ZCARD key", "ZRANK key x", "ZRANGE key 0 0"}
)

// Check writes nothing, and fails if Redis lacks the permissions or the memory for a move into so many partitions. Once the move has
// begun the earlier release is shut out anyway, so it is better to try.
func (m *Migration) Check(ctx context.Context, partitions int) error {
	if !m.has(inUse) || m.has(moving, arrived) {
		return nil
	}
	needs := make([]int64, len(m.old))
	err := m.each(func(old oldPartition) (err error) {
		if err = old.checkCommands(ctx, neededCommands); err == nil {
			needs[old.shard], err = old.estimate(ctx)
		}
		return err
	})
	if err == nil {
		err = m.checkMemory(ctx, needs, partitions)
	}
	if err != nil {
		return fmt.Errorf("seckill: cannot convert the data of an earlier release, which is unchanged and can go on selling: %w", err)
	}
	return nil
}

func (o oldPartition) checkCommands(ctx context.Context, commands []string) error {
	denied, err := o.send(ctx, conn.Request{Script: readScript, Keys: []string{o.base + "v3:none"}, Args: append([]string{"denied"}, commands...)})
	if len(denied) > 0 {
		return fmt.Errorf("the ACL denies this user %s", strings.Join(denied, ", "))
	}
	return err
}

// What Redis needs beyond the text, in bytes, with room for a hash table that has just doubled.
const (
	fieldBytes  = 96
	memberBytes = 128 // of a sorted set
	// spareBytes is for the scripts, the receipts and the clients' buffers.
	spareBytes = 2 << 20
)

// bytesFor returns about what an order adds to format 3, if it shares its block with so many.
func bytesFor(o model.Order, neighbours int) int64 {
	record := len(o.UserID) + len(o.Key) + len(o.Metadata) + len(o.Quotas) + 8
	block := fieldBytes + 80 + len(o.SaleID)
	if o.State == model.Pending {
		block += memberBytes
	}
	total := (record+block/neighbours)*9/8 + fieldBytes + len(o.SaleID) + len(o.UserID) + 24
	if o.State != model.Pending && (!o.ExpiresAt.IsZero() || o.State != model.Confirmed) {
		total += fieldBytes + 72
	}
	return int64(total)
}

// sample adds up what some of many things need, which stands for them all.
type sample struct {
	bytes int64
	// names has how often each quota's name comes. One that comes once stands for many, such as phones, and the others for themselves.
	names map[string]int
}

func (s *sample) addQuotas(p model.Purchase) {
	for quota := range p.Quotas.All() {
		if s.names == nil {
			s.names = map[string]int{}
		}
		s.names[p.SaleID+" "+quota.Name]++
	}
}

// scaled is given how many things the sample has, and how many there are.
func (s *sample) scaled(sampled int, all int64) int64 {
	bytes := s.bytes
	for name, times := range s.names {
		if times == 1 {
			bytes += int64(fieldBytes + len(name) + 32)
		}
	}
	return bytes * all / int64(max(sampled, 1))
}

// estimate returns about how many bytes the partition's contents will take. A hash comes in no order, so its first page is a fair sample.
func (o oldPartition) estimate(ctx context.Context) (bytes int64, err error) {
	for _, part := range []func(context.Context) (int64, error){o.estimateOrders, o.estimateQueue, o.estimateParked, o.estimateSales} {
		more, err := part(ctx)
		if err != nil {
			return 0, err
		}
		bytes += more
	}
	return bytes, nil
}

func (o oldPartition) estimateOrders(ctx context.Context) (int64, error) {
	page, err := o.scan(ctx, "blocks", "", store.PageSize)
	var s sample
	for _, block := range page.blocks() {
		orders, _ := appendOrders(nil, block.value)
		for _, order := range orders {
			s.bytes += bytesFor(order, len(orders))
			s.addQuotas(order.Purchase)
		}
	}
	return s.scaled(len(page.fields), page.size), err
}

func (o oldPartition) estimateQueue(ctx context.Context) (int64, error) {
	depth, err := o.read(ctx, "depth")
	if err != nil {
		return 0, err
	}
	blocks, err := o.readQueue(ctx, store.QueueHead)
	var orders []model.Order
	for _, block := range blocks {
		orders, _ = appendOrders(orders, block.value)
	}
	var s sample
	for _, order := range orders {
		s.bytes += int64(len(model.EncodeEvent(order))) * 5 / 4
	}
	return s.scaled(len(orders), count(depth[0])), err
}

func (o oldPartition) estimateParked(ctx context.Context) (int64, error) {
	page, err := o.scan(ctx, "parked", "", store.PageSize)
	var s sample
	for _, parked := range page.fields {
		s.bytes += int64(fieldBytes + memberBytes + len(parked.value)*5/4)
	}
	return s.scaled(len(page.fields), page.size), err
}

// estimateSales looks at every sale, since one long line can outweigh all else. It also checks the commands that a line needs.
func (o oldPartition) estimateSales(ctx context.Context) (bytes int64, err error) {
	mayReadLines := false
	for cursor, more := "", true; more; more = cursor != "" {
		page, err := o.scan(ctx, "sales", cursor, store.PageSize)
		if err != nil {
			return 0, err
		}
		cursor = page.next
		for _, stored := range page.sales() {
			bytes += int64(2*fieldBytes + memberBytes + 4*len(stored.name) + 4*len(stored.value))
			if settings, _ := decodeSettings(stored.name, stored.value); settings.Seed == "" {
				continue
			}
			if !mayReadLines {
				if err := o.checkCommands(ctx, lineCommands); err != nil {
					return 0, err
				}
				mayReadLines = true
			}
			line, err := o.estimateLine(ctx, stored.name)
			if err != nil {
				return 0, err
			}
			bytes += line
		}
	}
	return bytes, nil
}

func (o oldPartition) estimateLine(ctx context.Context, saleID string) (int64, error) {
	places, _, length, err := o.readPlaces(ctx, saleID, 0)
	var s sample
	for _, place := range places {
		s.bytes += int64(fieldBytes + memberBytes + 2*(len(saleID)+len(place.UserID)+20) + len(model.EncodeWish(&place.Purchase)))
		s.addQuotas(place.Purchase)
	}
	return s.scaled(len(places), length), err
}

// checkMemory is given each old partition's needs. A Redis that does not tell of its memory is taken to have enough.
func (m *Migration) checkMemory(ctx context.Context, needs []int64, partitions int) error {
	needed, free := map[string]int64{}, map[string]int64{} // by server
	for index, old := range m.old[:partitions] {
		reply, err := old.send(ctx, conn.Request{Info: true, Keys: old.keys()})
		if err != nil && !conn.IsRefusal(err) {
			return err
		}
		info := map[string]string{}
		for line := range strings.Lines(strings.Join(reply, "")) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
			info[name] = value
		}
		server := info["run_id"]
		for shard := index; shard < len(needs); shard += partitions {
			needed[server] += needs[shard]
		}
		if limit := count(info["maxmemory"]); limit > 0 {
			free[server] = max(limit-count(info["used_memory"])+count(info["mem_not_counted_for_evict"]), 0)
		}
	}
	for server, has := range free {
		if wanted := needed[server] + spareBytes; wanted > has {
			return fmt.Errorf("a Redis server needs about %d MiB of free memory to hold both formats for a moment, and has %d MiB; raise its maxmemory",
				wanted>>20+1, has>>20)
		}
	}
	return nil
}
