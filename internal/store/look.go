package store

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/seckill/seckill/internal/conn"
	"github.com/seckill/seckill/internal/model"
)

// Phase is how far a partition has come in a recovery.
type Phase string

// The phases, in their order. Any but the last may be left out.
const (
	// Calling is the roll call, during which each instance hands back what it remembers, and nothing else runs.
	Calling Phase = "calling"
	// Listing is until the source has named its sales. One that is missing is then busy, and cannot be created.
	Listing Phase = "listing"
	// Merging is while the sales that are not trusted resume, one by one.
	Merging Phase = "merging"
	// Comparing is while the sales are compared with the source, and sell.
	Comparing Phase = "comparing"
	Running   Phase = "running"
)

const storageFormat = "3"

// Head is the field that every script reads: 'format:partitions:generation:phase trusted count tick depth'. Its first
// word is the epoch, which a request must know.
type Head struct {
	Partitions int
	// Generation is a random word, which changes with each loss and each new server.
	Generation string
	Phase      Phase
	// Count numbers the partition's changes, so that an instance can tell when Redis has gone back.
	Count int64
	Tick  model.Tick
}

func (h Head) epoch() string {
	if h.Generation == "" {
		return ""
	}
	return fmt.Sprintf("%s:%d:%s:%s", storageFormat, h.Partitions, h.Generation, h.Phase)
}

func decodeHead(text string) (Head, error) {
	if text == "" {
		return Head{}, nil
	}
	words := strings.Fields(strings.ReplaceAll(text, ":", " "))
	if len(words) < 8 || words[0] != storageFormat {
		format, _, _ := strings.Cut(text, ":")
		return Head{}, fmt.Errorf("seckill: Redis holds storage format %.20s, which this release cannot read", format)
	}
	return Head{
		Partitions: int(parseNumber(words[1])), Generation: words[2], Phase: Phase(words[3]),
		Count: model.ParseHex(words[5]), Tick: model.Tick(model.ParseHex(words[6])),
	}, nil
}

// Server names a Redis process, and the history of its data. All is empty if it does not say.
type Server struct{ ReplID, RunID, FormerReplID string }

// The kinds of source that a partition can have on record. The second outranks the first.
const (
	OrderSource = "orders"
	SaleStore   = "store"
)

// RollCall is the record of the last one.
type RollCall struct {
	// Hold is the least that it lasts.
	Hold    time.Duration
	Started time.Time
	// Count and Feed are where Redis stood as it began.
	Count, Feed int64
	// Answers has a word for each, and Progress changes while any instance is handing back.
	Answers, Progress string
}

// Look is how a partition stands. Its Head is zero if Redis does not have it.
type Look struct {
	Head
	Now time.Time
	// IsMember means that Redis has the instance's name. Own is then the count at its last change there. Pruned is the
	// highest such count of those who were struck off.
	IsMember    bool
	Own, Pruned int64

	Recorded, Server Server
	// LostKeys has a letter for each key that is missing: see look.lua.
	LostKeys string
	Source   string
	HasSink  bool
	// Feed is the last position there, and Saved how far the SaleStore has it.
	Feed, Saved int64

	Roll  string // the instances' names, each after a space
	Call  RollCall
	Tasks string // package recovery's

	IsQueued, IsParked, IsDue bool
	Demand                    []string

	trustFor time.Duration
}

const (
	// A restart or a failover takes longer than this.
	trustFor = 10 * time.Millisecond
	// trustForWithoutScript is for a server that only the heartbeat can ask, which costs a request two more trips.
	trustForWithoutScript = 100 * time.Millisecond
	askInfoAgainAfter     = time.Minute
)

// Look is one heartbeat's read.
func (p Partition) Look(ctx context.Context, thorough bool) (look Look, err error) {
	start, args := time.Now(), []string{memberField + p.Position().Member, "0"}
	if thorough {
		args[1] = "1"
	}
	items, err := p.link.Send(ctx, p.plainRequest(lookScript, p.deadlineFor(ctx), args))
	if err != nil {
		return Look{}, err
	}
	r := reply{items: items}
	look.Now = model.FromMillis(r.number())
	p.sawClock(look.Now)
	if look.Head, err = decodeHead(r.text()); err != nil {
		return Look{}, err
	}
	own := r.text()
	look.IsMember, look.Own = own != "", model.ParseHex(own)
	look.Recorded, look.Pruned = Server{ReplID: r.text(), RunID: r.text()}, model.ParseHex(r.text())
	look.Source, look.HasSink, look.Feed, look.Saved, look.IsParked = r.text(), r.text() != "", r.number(), r.number(), r.text() != ""
	call := reply{items: strings.Fields(r.text())}
	look.Call = RollCall{Hold: time.Duration(call.number()) * time.Millisecond, Started: model.FromMillis(call.number())}
	look.Call.Count, look.Call.Feed = model.ParseHex(call.text()), call.number()
	look.Tasks, look.Roll, look.Call.Answers, look.Call.Progress = r.text(), r.text(), r.text(), r.text()
	look.Server = Server{ReplID: r.text(), RunID: r.text(), FormerReplID: r.text()}
	look.LostKeys, look.IsQueued = r.text(), r.text() != ""
	for _, member := range r.items {
		if saleID, ok := strings.CutPrefix(member, "R"); ok {
			look.Demand = append(look.Demand, saleID)
		}
	}
	look.IsDue = len(r.items) > len(look.Demand) || len(look.Demand) >= maxDemand

	switch {
	case p.config.Journal == nil:
		look.Server = Server{}
	case look.Server.ReplID != "":
		look.trustFor = trustFor
	default:
		if look.Server, err = p.askServer(ctx); look.Server.ReplID != "" {
			look.trustFor = trustForWithoutScript + 2*time.Since(start)
		}
	}
	return look, err
}

// IsSureToBeMissing is a cheap way to do without a look at a partition that Redis does not have.
func (p Partition) IsSureToBeMissing(ctx context.Context) bool {
	return p.config.Conn.IsSureToLack(ctx, p.keys[0])
}

// askServer is for a Redis that does not allow INFO in scripts.
func (p Partition) askServer(ctx context.Context) (server Server, err error) {
	p.mu.Lock()
	refused := p.infoRefused
	p.mu.Unlock()
	if time.Since(refused) < askInfoAgainAfter {
		return Server{}, nil
	}
	info, err := p.link.Send(ctx, conn.Request{Info: true, Keys: p.keys, Deadline: p.deadlineFor(ctx)})
	if err != nil && !conn.IsRefusal(err) {
		return Server{}, err
	}
	for line := range strings.Lines(strings.Join(info, "")) {
		switch name, value, _ := strings.Cut(strings.TrimSpace(line), ":"); name {
		case "master_replid":
			server.ReplID = value
		case "master_replid2":
			server.FormerReplID = value
		case "run_id":
			server.RunID = value
		}
	}
	if server.ReplID == "" {
		server.ReplID = server.RunID // as behind a proxy, which has no replication to tell of
	}
	if server.ReplID == "" {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.infoRefused = time.Now()
	}
	return server, nil
}
