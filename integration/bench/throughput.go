package main

import (
	"context"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/database"
)

// targets are the least ratios of the library's rate to the others', and an aim against one script. Zero means none.
type targets struct{ tutorial, oneScript, aim, earlier float64 }

func (t targets) goals() []goal {
	return []goal{
		{of: libraryName, to: tutorialName, target: t.tutorial},
		{of: libraryName, to: oneScriptName, target: t.oneScript, aim: t.aim},
		{of: libraryName, to: earlierName, target: t.earlier},
	}
}

const earlierName = "earlier release"

// earlier is nil, unless against.sh has built this command with another commit's library.
var earlier interface {
	buying(workload) contender
	confirming(workload) contender
}

// field is the library and its yardsticks.
func field(w workload) []contender {
	contenders := []contender{buying(libraryName, w), tutorial(w), oneScript(w)}
	if earlier != nil {
		contenders = append(contenders, earlier.buying(w))
	}
	return contenders
}

// win has so many callers make the plain workload, as the variations change it.
func win(callers int, t targets, variations ...func(workload) workload) measurer {
	return func(ctx context.Context, b *bench) (report, error) {
		w := b.winning()
		for _, vary := range variations {
			w = vary(w)
		}
		return contest{load{callers: callers}, field(w), t.goals()}.run(ctx, b)
	}
}

func inRequest(w workload) workload {
	w.inRequest = true
	return w
}

func withReplica(w workload) workload {
	w.replicas = 1
	return w
}

func winOverSales(sales int, t targets) measurer {
	return func(ctx context.Context, b *bench) (report, error) {
		return contest{load{callers: crowdSize}, field(b.winning().overSalesInTurn(b.scaled(sales))), t.goals()}.run(ctx, b)
	}
}

// soldOut has no contender with one script, since the tutorial is given no INCR here.
func soldOut(ctx context.Context, b *bench) (report, error) {
	keyed := refusals().withKeys()
	first := keyed
	first.first = true
	return contest{
		load{callers: crowdSize},
		[]contender{buying(libraryName, refusals()), buying("a key and FirstAttempt", first), buying("only a key", keyed), tutorial(refusals())},
		[]goal{{of: libraryName, to: tutorialName, target: 50, aim: 100}},
	}.run(ctx, b)
}

func winWithSink(ctx context.Context, b *bench) (report, error) {
	mariaDB, err := b.startSQL(ctx, database.MariaDB)
	if err != nil {
		return report{}, err
	}
	w := b.winning()
	return contest{load: load{callers: crowdSize}, contenders: []contender{
		buyingAndSaving("seckill, sqlsink on MariaDB", w, mariaDB.newSink), tutorial(w), oneScript(w),
	}}.run(ctx, b)
}

func costOfRecovery(ctx context.Context, b *bench) (report, error) {
	const without = "WithoutRecovery"
	w := b.winning()
	return contest{
		load{callers: crowdSize},
		[]contender{buying(libraryName, w), buying(without, w, seckill.WithoutRecovery())},
		[]goal{{of: libraryName, to: without, target: 0.95}},
	}.run(ctx, b)
}

func arrivals(perSecond int) measurer {
	return func(ctx context.Context, b *bench) (report, error) {
		return contest{load: load{callers: crowdSize, perSecond: perSecond}, contenders: field(b.winning())}.run(ctx, b)
	}
}
