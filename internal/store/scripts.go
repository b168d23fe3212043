package store

import (
	"embed"
	"fmt"
	"strings"
	"sync"

	"github.com/seckill/seckill/internal/conn"
)

//go:embed lua/*.lua
var luaFiles embed.FS

// script is some Lua files, joined. Each may use what those before it define.
type script struct {
	files string
	// once marks a script that ends with commit.lua's `commit`, and so takes effect at most once.
	once bool
	// keys is how many of the partition's it declares, if not all.
	keys int
}

const (
	purchaseFile = "seckill.lua"
	rulesPart    = "rules" // of that file

	reading = "base primary begin sale edit "
	// A full Redis refuses these, unless the script itself starts as primary.lua does.
	writing = "base begin sale edit commit writes "
	// upkeep is writing that goes on when Redis is full.
	upkeep = "base primary begin sale edit commit writes "
	units  = "buyer quotas draw line "
)

var (
	purchaseScript   = script{files: "base begin commit shortcut sale writes " + units + "serve batch " + purchaseFile, once: true, keys: 4}
	changeScript     = script{files: reading + "commit record change_shortcut writes " + units + "serve stops order " + rulesPart + " change", once: true, keys: 4}
	sweepScript      = script{files: upkeep + units + "record stops order member sweep", once: true}
	mergeScript      = script{files: writing + units + "record stops order merge", once: true}
	mergeLineScript  = script{files: writing + units + "merge_line", once: true}
	placesScript     = script{files: writing + units + "serve " + rulesPart + " places", once: true, keys: 4}
	settingsScript   = script{files: writing + units + "stops describe settings", once: true}
	manageScript     = script{files: writing + units + "stops describe manage", once: true}
	purgeScript      = script{files: upkeep + "parking purge", once: true}
	settleScript     = script{files: upkeep + "parking settle", once: true}
	reindexScript    = script{files: upkeep + "reindex", once: true}
	readPlacesScript = script{files: placesScript.files, keys: 4}
	readSalesScript  = script{files: reading + "draw describe read_sales"}
	readOrdersScript = script{files: reading + "read_orders", keys: 1}
	readQueueScript  = script{files: "base primary begin read_queue"}
	leaseScript      = script{files: "base primary begin lease"}
	lookScript       = script{files: "base primary look"}
	rollScript       = script{files: "base primary member roll"}

	allScripts = [...]script{
		purchaseScript, changeScript, sweepScript, mergeScript, mergeLineScript, placesScript, settingsScript, manageScript, purgeScript,
		settleScript, reindexScript, readSalesScript, readOrdersScript, readQueueScript, leaseScript, lookScript, rollScript,
	}
)

// Scripts builds each script when it is first needed.
type Scripts struct {
	purchase string
	built    map[string]func() *conn.Script // by their files
}

// NewScripts is given seckill.lua, which is in the root so that it is the first thing that a reader finds.
func NewScripts(purchaseSource string) *Scripts {
	s := &Scripts{purchase: purchaseSource, built: map[string]func() *conn.Script{}}
	for _, script := range allScripts {
		s.built[script.files] = sync.OnceValue(func() *conn.Script { return conn.NewScript(inlineConstants(s.join(script))) })
	}
	return s
}

// Purchase is the script that is worth loading before it is needed.
func (s *Scripts) Purchase() *conn.Script { return s.built[purchaseScript.files]() }

// Sources returns each script as it is written, for the linter. A line "--- file path" starts each of its files.
func (s *Scripts) Sources() (sources []string) {
	for _, script := range allScripts {
		sources = append(sources, s.join(script))
	}
	return sources
}

func (s *Scripts) join(script script) string {
	var joined strings.Builder
	for name := range strings.FieldsSeq(script.files) {
		path, source := purchaseFile, s.purchase
		switch name {
		case purchaseFile:
		case rulesPart:
			before, part, _ := strings.Cut(source, "--- part "+name)
			part, _, _ = strings.Cut(part, "--- end of part")
			source = strings.Repeat("\n", strings.Count(before, "\n")) + "--" + part // which keeps the lines' numbers
		default:
			content, _ := luaFiles.ReadFile("lua/" + name + ".lua") // a wrong name fails every test
			path, source = "internal/store/lua/"+name+".lua", string(content)
		}
		fmt.Fprintf(&joined, "--- file %s\n%s", path, source)
	}
	return joined.String()
}
