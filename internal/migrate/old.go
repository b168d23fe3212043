package migrate

import (
	"context"
	_ "embed"
	"slices"
	"strings"
	"time"

	"github.com/seckill/seckill/internal/conn"
	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/store"
)

var (
	//go:embed lua/stage.lua
	stageSource string
	//go:embed lua/control.lua
	controlSource string
	//go:embed lua/read.lua
	readSource string

	stageScript, controlScript, readScript = conn.NewScript(stageSource), conn.NewScript(controlSource), conn.NewScript(readSource)
)

// The names of the old keys, in the scripts' order. A sale's are followed by its ID.
var (
	partitionKeys = []string{"meta", "sales", "blocks", "holds", "queue", "parked"}
	saleKeys      = []string{"stock:", "order:", "line:", "wishes:", "shelves:", "heads:"}
)

// stage is how far an old partition has come.
type stage string

const (
	absent  stage = "absent"
	inUse   stage = "old"
	moving  stage = "moving"  // it is fenced
	arrived stage = "arrived" // format 3 has its contents
	gone    stage = "gone"    // only the fence is left
	unheard stage = ""
)

// oldPartition is one of the 16 that formats 1 and 2 have. Its number is its sales' shard.
type oldPartition struct {
	shard int
	base  string
	link  *conn.Link
}

func (o oldPartition) keys(saleIDs ...string) (keys []string) {
	for _, name := range partitionKeys {
		keys = append(keys, o.base+name)
	}
	for _, id := range saleIDs {
		for _, name := range saleKeys {
			keys = append(keys, o.base+name+id)
		}
	}
	return keys
}

func (o oldPartition) send(ctx context.Context, req conn.Request) ([]string, error) {
	req.Deadline = time.Now().Add(o.link.Timeout)
	return o.link.Send(ctx, req)
}

func (o oldPartition) stage(ctx context.Context) (stage, error) {
	meta := o.keys()[:1]
	if o.link.IsSureToLack(ctx, meta[0]) {
		return absent, nil
	}
	reply, err := o.send(ctx, conn.Request{Script: stageScript, Keys: meta})
	if err != nil {
		return unheard, err
	}
	return stage(reply[0]), nil
}

func (o oldPartition) read(ctx context.Context, args ...string) ([]string, error) {
	return o.send(ctx, conn.Request{Script: readScript, Keys: o.keys(), Args: args})
}

func (o oldPartition) readOfSale(ctx context.Context, id string, args ...string) ([]string, error) {
	return o.send(ctx, conn.Request{Script: readScript, Keys: o.keys(id), Args: args})
}

func (o oldPartition) control(ctx context.Context, args ...string) ([]string, error) {
	return o.send(ctx, conn.Request{Script: controlScript, Keys: o.keys(), Args: args})
}

func (o oldPartition) fence(ctx context.Context) error {
	_, err := o.send(ctx, conn.Request{Script: controlScript, Keys: o.keys(), Args: []string{"fence"}, Replicated: true})
	return err
}

type field struct{ name, value string }

// scanned is a page of a hash.
type scanned struct {
	fields []field
	next   string // empty after the last page
	size   int64  // of the whole hash
}

// scan reads the page at a cursor, which is empty for the first.
func (o oldPartition) scan(ctx context.Context, hash, cursor string, size int) (page scanned, err error) {
	if cursor == "" {
		cursor = "0"
	}
	reply, err := o.read(ctx, "scan", hash, cursor, model.Decimal(size))
	if err != nil {
		return scanned{}, err
	}
	if page.size = count(reply[1]); reply[0] != "0" {
		page.next = reply[0]
	}
	page.fields = fieldsOf(reply[2:])
	return page, nil
}

func fieldsOf(items []string) (fields []field) {
	for pair := range slices.Chunk(items, 2) {
		fields = append(fields, field{pair[0], pair[1]})
	}
	return fields
}

// blocks leaves out the other fields of the blocks hash.
func (s scanned) blocks() []field {
	return slices.DeleteFunc(slices.Clone(s.fields), func(f field) bool { return f.name == "" || f.name == "tick" || f.name == "epoch" })
}

// sales leaves out the other fields of the sales hash.
func (s scanned) sales() []field {
	return slices.DeleteFunc(slices.Clone(s.fields), func(f field) bool { return model.CheckSaleID(f.name) != nil })
}

// queuePageBytes is about a page of the smallest orders.
const queuePageBytes = 16 << 10

// readQueue returns the blocks of some entries, each under its entry's ID.
func (o oldPartition) readQueue(ctx context.Context, after model.EntryID) ([]field, error) {
	reply, err := o.read(ctx, "queue", string(after.Next()), model.Decimal(queuePageBytes))
	return fieldsOf(reply), err
}

// readPlaces returns the places behind the first so many, how many it has gone through, and the length of the line.
func (o oldPartition) readPlaces(ctx context.Context, saleID string, behind int) (places []model.Place, read int, length int64, err error) {
	reply, err := o.readOfSale(ctx, saleID, "places", model.Decimal(behind+1), model.Decimal(behind+store.PageSize))
	if err != nil {
		return nil, 0, 0, err
	}
	for words := range slices.Chunk(reply[1:], 3) {
		if place, ok := decodePlace(saleID, words[0], words[1], words[2]); ok {
			places = append(places, place)
		}
	}
	return places, len(reply) / 3, count(reply[0]), nil
}

// health is whether a sale can go on selling.
type health int

const (
	healthy health = iota
	// doubted is a sale that the earlier release's recovery was about to stop, after a loss.
	doubted
	// broken is one that was damaged, or stopped for its rebuild.
	broken
	// halfRestored is one whose Restore had not finished.
	halfRestored
)

// oldSale is a sale that was not deleted.
type oldSale struct {
	model.Settings
	hasSettings bool
	health      health
	held        int64 // units, by the stock key
	offerPages  int64
}

func (o oldPartition) readSale(ctx context.Context, stored field) (oldSale, error) {
	reply, err := o.readOfSale(ctx, stored.name, "sale", stored.name)
	if err != nil {
		return oldSale{}, err
	}
	mark, hasEpoch, highestLimit, passed, isDoubted := reply[0], reply[3] != "", int(count(reply[4])), count(reply[6]), reply[7] != ""
	settings, phase := decodeSettings(stored.name, stored.value)
	var n numbers
	remaining, pending := n.read(reply[1], -model.MaxUnits, model.MaxUnits), n.read(reply[2], 0, model.MaxUnits)

	sale := oldSale{Settings: settings, hasSettings: phase != "", held: settings.Stock - remaining, offerPages: count(reply[5])}
	if highestLimit > sale.PerUserLimit {
		sale.HighestLimit = highestLimit
	}
	sale.Drawn = sale.Seed != "" && (sale.Drawn || passed > 0)
	switch {
	case phase == "restoring" && mark == "":
		sale.health = halfRestored
	case phase == "restoring":
		sale.health, sale.Paused = broken, !strings.HasPrefix(mark, "open")
	case phase == "" || !hasEpoch || n.bad || pending > sale.held:
		sale.health = broken
	case isDoubted:
		sale.health = doubted
	default:
		sale.health = healthy
	}
	return sale, nil
}

// salesPage bounds the sales that one step deals with.
const salesPage = 64

// drop deletes all but the fence, if the partition has arrived. A sale's field goes with its keys, so this needs no progress
// of its own, and any number of instances may do it at once.
func (o oldPartition) drop(ctx context.Context) error {
	for cursor := ""; ; {
		page, err := o.scan(ctx, "sales", cursor, salesPage)
		if err != nil {
			return err
		}
		if cursor = page.next; page.size == 0 {
			_, err := o.control(ctx, "drop")
			return err
		}
		for fields := range slices.Chunk(page.fields, salesPage) {
			names := make([]string, len(fields))
			for i, f := range fields {
				names[i] = f.name
			}
			reply, err := o.send(ctx, conn.Request{Script: controlScript, Keys: o.keys(names...), Args: append([]string{"drop_sales"}, names...)})
			if err != nil || reply[0] == "" {
				return err
			}
		}
	}
}
