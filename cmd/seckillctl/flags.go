package main

import (
	"cmp"
	"errors"
	"flag"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/cmd/seckillctl/internal/typed"
)

const (
	envRedisURL  = "SECKILL_REDIS_URL"
	envKeyPrefix = "SECKILL_KEY_PREFIX"
)

var (
	commonFlags = []string{"redis", "prefix", "json", "timeout", "min-replicas", "cacert", "cert", "key", "server-name"}
	saleFlags   = []string{"stock", "per-user", "starts", "ends", "pay-within", "line", "quota"}
	setFlags    = []string{"starts", "ends", "per-user", "pay-within", "quota"}
	endedFlags  = []string{"ended", "ended-for"}
	// listFlags may be given many times.
	listFlags = []string{"quota", "within"}
)

// flags holds the flags of all commands. They are parsed as one set, so that
// any of them can stand anywhere on the line.
type flags struct {
	redisURL, prefix          string
	caFile, certFile, keyFile string
	serverName                string
	timeout                   time.Duration
	minReplicas               int
	sale                      seckill.Sale
	help, json                bool
	yes, all                  bool
	allowEmpty, fromSink      bool
	trustFile                 bool
	tablePrefix               string
	ended                     bool
	endedFor                  time.Duration
	owner, payment            string
	late, noRestock           bool

	given map[string][]string // the values that the command line has for each flag
}

func (f *flags) newSet() *flag.FlagSet {
	set := flag.NewFlagSet("seckillctl", flag.ContinueOnError)
	set.SetOutput(io.Discard) // its messages quote arguments, which may hold a password
	set.BoolVar(&f.help, "h", false, "")
	set.BoolVar(&f.help, "help", false, "")

	set.StringVar(&f.redisURL, "redis", "", "Redis's `URL` (default $"+envRedisURL+", which keeps it out of ps)")
	set.StringVar(&f.prefix, "prefix", "", "the application's key `PREFIX` (default $"+envKeyPrefix+", or seckill)")
	set.BoolVar(&f.json, "json", false, "print JSON, for scripts")
	set.Func("timeout", "the `DURATION` that one operation may take (default 5s)", duration(&f.timeout))
	set.Func("min-replicas", "wait until `N` replicas have each write (default 0)", wholeNumber(&f.minReplicas))
	set.StringVar(&f.caFile, "cacert", "", "trust the certificates in this PEM `FILE`, with rediss://")
	set.StringVar(&f.certFile, "cert", "", "present the client certificate in this PEM `FILE`")
	set.StringVar(&f.keyFile, "key", "", "the PEM `FILE` with the key of -cert")
	set.StringVar(&f.serverName, "server-name", "", "expect this `NAME` in every node's certificate, in place of the node's own")

	set.Func("stock", "`N` units in all", wholeNumber(&f.sale.Stock))
	set.Func("per-user", "one user may hold `N` units (a new sale's default: 1)", wholeNumber(&f.sale.PerUserLimit))
	set.Func("starts", "opening `TIME`, such as "+typed.ExampleTime+", or none (a new sale's default)", moment(&f.sale.StartsAt))
	set.Func("ends", "closing `TIME`, or none (a new sale's default)", moment(&f.sale.EndsAt))
	set.Func("pay-within", "hold orders for this `DURATION`, such as 15m (a new sale's default: 0, confirm at once)", duration(&f.sale.PayWithin))
	set.BoolVar(&f.sale.Line, "line", false, "give the sale a line, whose members get the free units; it cannot be changed later")
	set.Func("quota", "the sale's own quota `NAME=MAX`, such as size:42=30; give it once for each", f.addQuota)
	set.String("within", "", "add the units to the sale's own quota of this `NAME` too; give it once for each")

	set.BoolVar(&f.yes, "yes", false, "do not ask")
	set.BoolVar(&f.all, "all", false, "take all that the command applies to")
	set.BoolVar(&f.allowEmpty, "allow-empty", false, "accept a file without orders")
	set.BoolVar(&f.fromSink, "from-sink", false, "FILE is what the sink holds, so queue only the orders that it lacks")
	set.BoolVar(&f.trustFile, "trust-file", false, "only warn of times that disagree, IDs that look rounded, and rows that lack their quotas")
	set.StringVar(&f.tablePrefix, "table-prefix", "seckill_", "the `PREFIX` of sqlsink's tables (default seckill_)")

	set.BoolVar(&f.ended, "ended", false, "take the sales whose closing time has passed")
	set.Func("ended-for", "take the sales that ended at least this `DURATION` ago, such as 30d", duration(&f.endedFor))

	set.StringVar(&f.owner, "user", "", "change the order only if it is this `USER`'s")
	set.StringVar(&f.payment, "payment", "", "the provider's `ID` of the payment; an order that was paid with another is refused")
	set.BoolVar(&f.late, "late", false, "accept a payment after the deadline, if the units can still be had")
	set.BoolVar(&f.noRestock, "no-restock", false, "take the order's units out of the stock, and do not sell them again")
	return set
}

// parse returns the command and its arguments. The command is nil only when
// the general help was asked for.
func (f *flags) parse(line []string) (*command, []string, error) {
	f.timeout = 5 * time.Second
	f.given = map[string][]string{}
	set := f.newSet()
	set.VisitAll(func(each *flag.Flag) { each.Value = recorded{each.Value, each.Name, f.given} })
	words, err := parseAnywhere(set, line)
	if err != nil {
		return nil, nil, badInput("%w; see seckillctl -h", err)
	}

	if len(words) > 0 && words[0] == "help" {
		f.help, words = true, words[1:]
	}
	if len(words) == 0 {
		if f.help {
			return nil, nil, nil
		}
		return nil, nil, badInput("name a command; see seckillctl -h")
	}
	cmd, err := findCommand(words[0])
	if err != nil || f.help {
		return cmd, nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(f.given)) {
		value := f.given[name][0]
		switch {
		case !slices.Contains(commonFlags, name) && !slices.Contains(cmd.flags, name):
			return nil, nil, badInput("%s has no flag -%s; see seckillctl %[1]s -h", cmd.name, name)
		case !slices.Contains(listFlags, name) && len(slices.Compact(f.given[name])) > 1:
			return nil, nil, badInput("-%s is given twice, with different values", name)
		// A shell variable that is not set leaves nothing, or the next flag, as the value.
		case value == "" && name != "table-prefix", strings.HasPrefix(value, "-") && set.Lookup(strings.TrimLeft(value, "-")) != nil:
			return nil, nil, badInput("-%s needs a value", name)
		case name == "per-user" && f.sale.PerUserLimit == 0:
			return nil, nil, badInput("-per-user must be at least 1; for no limit, give the stock")
		}
	}
	if !cmd.accepts(len(words) - 1) {
		return nil, nil, badInput("the usage is: seckillctl %s", cmd.synopsis())
	}
	return cmd, words[1:], nil
}

func (f *flags) has(name string) bool { return f.given[name] != nil }

// addQuota reads NAME=MAX. A name may have "=" in it too.
func (f *flags) addQuota(text string) (err error) {
	at := strings.LastIndexByte(text, '=')
	if at <= 0 {
		return errors.New("want NAME=MAX, such as size:42=30")
	}
	quota, others := seckill.Quota{Name: text[:at]}, slices.Collect(f.sale.Quotas.All())
	if slices.ContainsFunc(others, func(other seckill.Quota) bool { return other.Name == quota.Name }) {
		return errors.New("the name is given twice")
	}
	quota.Max, err = typed.Whole[int64](text[at+1:])
	f.sale.Quotas = seckill.NewQuotas(append(others, quota)...)
	return err
}

func (f *flags) quotaChanges() (changes []seckill.SaleChange) {
	for quota := range f.sale.Quotas.All() {
		changes = append(changes, seckill.SetQuota(quota.Name, quota.Max))
	}
	return changes
}

// A recorded flag notes each value that it is given, since package flag keeps only the last.
type recorded struct {
	flag.Value
	name  string
	given map[string][]string
}

func (r recorded) Set(text string) error {
	r.given[r.name] = append(r.given[r.name], text)
	return r.Value.Set(text)
}

func (r recorded) IsBoolFlag() bool {
	_, isBool := r.Value.(interface{ IsBoolFlag() bool })
	return isBool
}

func (f *flags) onlyEnded() bool { return f.ended || f.has("ended-for") }

// parseAnywhere goes on where package flag stops, at the first word that is not
// a flag, and returns those words.
func parseAnywhere(set *flag.FlagSet, line []string) (words []string, err error) {
	for len(line) > 0 {
		// An error does not end the loop, since a later -json decides how it is printed.
		parseErr := set.Parse(line)
		err = cmp.Or(err, parseErr)
		rest := set.Args()
		switch taken := len(line) - len(rest); {
		case taken > 0 && line[taken-1] == "--":
			return append(words, rest...), err
		case taken == 0:
			words, rest = append(words, rest[0]), rest[1:]
		}
		line = rest
	}
	return words, err
}

// wholeNumber reads decimals only. Package flag would take 0100 for 64.
func wholeNumber[T int | int64](into *T) func(string) error {
	return func(text string) (err error) {
		*into, err = typed.Whole[T](text)
		return err
	}
}

// moment reads a time, or "none" for the zero time, which is no bound.
func moment(into *time.Time) func(string) error {
	return func(text string) (err error) {
		*into = time.Time{}
		if !strings.EqualFold(text, "none") {
			*into, err = typed.Time(text)
		}
		return err
	}
}

func duration(into *time.Duration) func(string) error {
	return func(text string) (err error) {
		*into, err = typed.Duration(text)
		return err
	}
}
