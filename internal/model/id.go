package model

import (
	"strconv"
	"strings"
	"time"
)

// ID is an order's ID: a tick, a shard and an index. idgen.go, in the root, draws its bits.
type ID int64

// Tick is a time, in seconds and microseconds, that rises with each block of a partition.
type Tick int64

// Shards is how many groups sale IDs are hashed into. A partition has one of them, or all.
const Shards = 16

const (
	firstSecond = 1_640_995_200 // 2022-01-01 UTC, from which ticks count
	microBits   = 20
	shardBits   = 8
	indexBits   = 4
)

// Hash is FNV-1a with its upper half folded down, since the low bits alone mix poorly. It is part of the format.
func Hash(id string) uint32 {
	hash := uint32(2166136261)
	for i := range len(id) {
		hash = (hash ^ uint32(id[i])) * 16777619
	}
	return hash ^ hash>>16
}

// ShardOf returns a sale's shard.
func ShardOf(saleID string) int { return int(Hash(saleID) % Shards) }

// NewID returns the ID of the order at an index of a block.
func NewID(t Tick, shard, index int) ID {
	return ID(t)<<(shardBits+indexBits) | ID(shard)<<indexBits | ID(index)
}

// Tick is that of the order's block.
func (id ID) Tick() Tick { return Tick(id >> (shardBits + indexBits)) }

// Shard is that of the order's sale.
func (id ID) Shard() int { return int(id >> indexBits & (1<<shardBits - 1)) }

// Index tells the order from the others in its block.
func (id ID) Index() int { return int(id & (1<<indexBits - 1)) }

// Possible reports whether the library could have made the ID.
func (id ID) Possible() bool { return id.Tick() > 0 && id.Shard() < Shards }

func (id ID) String() string { return Decimal(int64(id)) }

// Hex is the ID as the scripts know it: its block's name, and its index.
func (id ID) Hex() string { return Hex(int64(id)) }

// BlockName has the tick and the shard, since ticks of the earlier formats are unique only within a shard.
func (id ID) BlockName() string { return Hex(int64(id >> indexBits)) }

// firstID returns the ID at index 0 of a block.
func firstID(blockName string) (ID, bool) {
	name, _, _ := strings.Cut(blockName, spareMark)
	n, err := strconv.ParseUint(name, 16, 63-indexBits)
	id := ID(n << indexBits)
	return id, err == nil && id.Possible()
}

// Time is the second in which a block with the tick was made, or a later one if the clock had stepped back.
func (t Tick) Time() time.Time { return time.Unix(firstSecond+int64(t>>microBits), 0) }
