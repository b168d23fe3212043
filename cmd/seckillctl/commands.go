package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

type command struct {
	name    string
	args    string   // as the help shows them; [X] is optional, and [X...] may repeat
	flags   []string // beyond commonFlags
	summary string
	details string
	offline bool // it needs no Redis
	run     func(a *app, ctx context.Context, args []string) error
}

var commands = []command{
	{
		name: "create", args: "SALE", flags: append([]string{"yes"}, saleFlags...), run: (*app).create,
		summary: "create a sale",
		details: "It needs -stock. It never touches a sale that exists, or that was deleted.\n" + startHelp,
	},
	{name: "list", flags: endedFlags, summary: "list the sales", run: (*app).list},
	{name: "show", args: "SALE", summary: "show a sale's settings and stock", run: (*app).show},
	{
		name: "restock", args: "SALE TOTAL", flags: []string{"quota"}, run: (*app).restock,
		summary: "set a sale's total stock",
		details: "TOTAL counts the units already sold, so running this twice does no harm. So does the MAX of a -quota.",
	},
	{
		name: "add-stock", args: "SALE UNITS", flags: []string{"within"}, run: (*app).addStock,
		summary: "add units to a sale's stock",
		details: "It counts even if someone else restocks at the same time, but running it twice adds twice.\n" +
			"To take units away, put -- before a negative number.",
	},
	{
		name: "set", args: "SALE", flags: append([]string{"yes"}, setFlags...), run: (*app).set,
		summary: "change a sale's window, per-user limit, time to pay or quotas",
		details: "A setting whose flag is not given stays as it is. Orders that exist are not changed.\n" + startHelp,
	},
	{
		name: "quotas", args: "SALE [NAME...]", run: (*app).quotas,
		summary: "show the units held under a sale's quotas",
		details: "Without a NAME it reads all of the sale's orders to find the names, which takes as long as an export.\n" +
			"MAX shows only for the sale's own quotas.",
	},
	{name: "pause", args: "SALE", summary: "stop new purchases", run: (*app).pause},
	{
		name: "resume", args: "[SALE]", flags: []string{"all", "yes"}, run: (*app).resume,
		summary: "allow purchases again",
		details: "With -all in place of SALE, it resumes the sales that recovery has paused, and no others.\nAt a terminal it then shows them and asks first.",
	},
	{
		name: "delete", args: "[SALE]", flags: append([]string{"yes"}, endedFlags...), run: (*app).delete,
		summary: "delete a sale and its orders from Redis, or all ended sales",
		details: "It asks first. It fails while an order is pending, queued or parked.\nThe sale's ID can never be used again. To finish a deletion that was cut short, give -yes.\n" +
			"With -ended in place of SALE, it deletes the sales that list -ended shows, and goes on past busy ones.",
	},
	{name: "order", args: "ORDER", summary: "show an order", run: (*app).order},
	{
		name: "confirm", args: "ORDER", flags: []string{"user", "yes", "late", "payment"}, run: (*app).confirm,
		summary: "record that a pending order is paid",
		details: "An overdue order expires instead, unless you give -late.\n" + orderHelp,
	},
	{
		name: "extend", args: "ORDER UNTIL", flags: []string{"user", "yes"}, run: (*app).extend,
		summary: "give a pending order more time to be paid",
		details: "UNTIL is a time, or a duration that counts from when the order was made, such as 30m.\n" +
			"A deadline never moves earlier.\n" + orderHelp,
	},
	{
		name: "cancel", args: "ORDER", flags: []string{"user", "yes", "no-restock"}, run: (*app).cancel,
		summary: "give up a pending order",
		details: "Its units go back on sale, unless you give -no-restock.\n" + orderHelp,
	},
	{
		name: "refund", args: "ORDER", flags: []string{"user", "yes", "no-restock", "payment"}, run: (*app).refund,
		summary: "undo a confirmed order",
		details: "Its units go back on sale, unless you give -no-restock. No money is moved.\n" + orderHelp,
	},
	{name: "user", args: "SALE USER", summary: "list a user's orders in a sale", run: (*app).user},
	{name: "place", args: "SALE USER", summary: "show a user's place in a sale's line", run: (*app).place},
	{name: "line", args: "SALE", summary: "list those who wait in a sale's line", run: (*app).line},
	{
		name: "export-line", args: "SALE", run: (*app).exportLine,
		summary: "write a sale's draw and line as JSON Lines, for outsiders to check",
		details: "The first record is the draw. Then come those who were served, in turn, and those who wait.",
	},
	{name: "queue", summary: "show how much waits for the sink", run: (*app).queue},
	{name: "parked", summary: "list the orders that the sink refused", run: (*app).parked},
	{
		name: "retry", args: "[ORDER...]", flags: []string{"all"}, run: (*app).retry,
		summary: "put parked orders back on the queue",
		details: "Name the orders, or give -all. An instance with a sink then delivers them.",
	},
	{
		name: "discard", args: "ENTRY", flags: []string{"yes"}, run: (*app).discard,
		summary: "give up delivering a parked entry",
		details: "ENTRY is an order's ID, or the name that a damaged entry's reason quotes. It shows the entry and asks\n" +
			"first, and keeps one that changes meanwhile. The order still stands in Redis.",
	},
	{
		name: "export", args: "SALE", run: (*app).export,
		summary: "write a sale's orders as JSON Lines",
		details: "They go to standard output, in no particular order, between a first line and a count.",
	},
	{
		name: "query", args: "SALE DATABASE", flags: []string{"table-prefix"}, offline: true, run: (*app).query,
		summary: "print the SQL that reads a sale's saved orders",
		details: "DATABASE is mysql, postgres or sqlite. The client's output is a FILE for audit and restore:\n\n" +
			"  seckillctl query tea mysql | mysql shop > tea.jsonl\n" +
			"  seckillctl query tea postgres | psql shop > tea.jsonl\n" +
			"  seckillctl query tea sqlite | sqlite3 shop.db > tea.jsonl",
	},
	{
		name: "audit", args: "SALE [FILE]", flags: []string{"trust-file"}, run: (*app).audit,
		summary: "check a sale, and compare it with saved orders",
		details: "It changes nothing. Without FILE it checks only that Redis agrees with itself.\n" + fileHelp,
	},
	{
		name: "restore", args: "SALE FILE", flags: append([]string{"from-sink", "allow-empty", "trust-file"}, saleFlags...), run: (*app).restore,
		summary: "rebuild a sale from saved orders",
		details: "It checks the whole file first, and leaves the sale paused. Settings that survive\n" +
			"in Redis are kept. For a sale that is lost or damaged, give its flags as for create.\n" +
			"Every order goes to the sink again, unless you give -from-sink.\n" + fileHelp,
	},
}

const (
	fileHelp  = "FILE comes from export, or from the SQL that query prints; - is standard input."
	orderHelp = "At a terminal it shows the order and asks first, unless you give -user or -yes."
	startHelp = "If -starts would open the sale at once, it asks first: always with a line, and otherwise at a terminal."
)

func findCommand(name string) (*command, error) {
	i := slices.IndexFunc(commands, func(c command) bool { return c.name == name })
	if i < 0 {
		return nil, badInput("there is no command %q; see seckillctl -h", name)
	}
	return &commands[i], nil
}

func (c *command) synopsis() string { return strings.TrimSpace(c.name + " " + c.args) }

func (c *command) accepts(args int) bool {
	most := len(strings.Fields(c.args))
	least := most - strings.Count(c.args, "[")
	return args >= least && (args <= most || strings.Contains(c.args, "..."))
}

const helpFooter = `
Redis URLs:
  host:6379                                     a server that wants no login
  redis://user:password@host:6379/0             one server, or any node of a cluster
  redis://host1:6379?addr=host2:6379            a cluster, by several of its nodes
  redis://:password@sentinel:26379?master_set=NAME&addr=sentinel2:26379
                                                Sentinel; if the sentinels want a login,
                                                add sentinel_username and sentinel_password
  rediss://...                                  any of these over TLS

Exit codes:
  0  done                       3  no such sale, order or place
  1  failed or refused          4  audit found differences, or restore an oversold sale
  2  bad arguments or file      5  the write may or may not stand: look, then repeat it

Flags may come before or after arguments. Put -- before an ID that starts with a dash.
"seckillctl COMMAND -h" tells more about a command.
`

// writeHelp explains one command or, if cmd is nil, the program.
func writeHelp(out io.Writer, cmd *command) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if cmd == nil {
		fmt.Fprint(w, "Usage: seckillctl COMMAND [ARGUMENTS] [FLAGS]\n\nCommands:\n")
		for _, c := range commands {
			fmt.Fprintf(w, "  %s\t%s\n", c.synopsis(), c.summary)
		}
		writeFlags(w, "Flags", commonFlags)
		fmt.Fprint(w, helpFooter)
		return w.Flush()
	}
	fmt.Fprintf(w, "Usage: seckillctl %s [FLAGS]\n\n%s%s.\n", cmd.synopsis(), strings.ToUpper(cmd.summary[:1]), cmd.summary[1:])
	if cmd.details != "" {
		fmt.Fprintln(w, cmd.details)
	}
	writeFlags(w, "Flags", cmd.flags)
	writeFlags(w, "Flags of every command", commonFlags)
	return w.Flush()
}

func writeFlags(w io.Writer, title string, names []string) {
	if len(names) == 0 {
		return
	}
	fmt.Fprintf(w, "\n%s:\n", title)
	set := new(flags).newSet()
	for _, name := range names {
		value, usage := flag.UnquoteUsage(set.Lookup(name))
		fmt.Fprintf(w, "  -%s %s\t%s\n", name, value, usage)
	}
}
