package main

import "context"

// A fleet is many instances, each with a client of its own and few calls in
// flight. Its batches are small, so the fixed cost of a script run counts.
const (
	fleetSize          = 32
	callersPerInstance = 16
)

// A router says which instance makes call i of so many.
type router func(i, calls int) int

// byCaller keeps each of flatOut's callers, who works through a range of the calls, on one instance.
func byCaller(i, calls int) int { return ((i+1)*fleetSize - 1) / calls }

// roundRobin deals the calls out as a load balancer does.
func roundRobin(i, _ int) int { return i % fleetSize }

// asFleet runs a contender once for each instance, on the same sales.
func asFleet(one contender, route router) contender {
	fleet := one
	fleet.connect = func(b *bench) (_ setUp, err error) {
		var setUps [fleetSize]setUp
		for n := range setUps {
			if setUps[n], err = one.connect(b); err != nil {
				return nil, err
			}
		}
		return func(ctx context.Context) (_ job, err error) {
			var jobs [fleetSize]job
			for n := range jobs {
				if jobs[n], err = setUps[n](ctx); err != nil {
					return job{}, err
				}
			}
			all := jobs[0] // its verify reads Redis, and so covers the whole fleet
			all.call = func(i int) error { return jobs[route(i, all.calls)].call(i) }
			return all, nil
		}, nil
	}
	return fleet
}

func fleetField(w workload, route router) []contender {
	w.inRequest = true
	contenders := field(w)
	for i, one := range contenders {
		contenders[i] = asFleet(one, route)
	}
	return contenders
}

func winInFleet(callersEach, sales int, t targets) measurer {
	return func(ctx context.Context, b *bench) (report, error) {
		w := b.winning().overSalesInTurn(b.scaled(sales))
		return contest{load{callers: fleetSize * callersEach}, fleetField(w, byCaller), t.goals()}.run(ctx, b)
	}
}

func fleetArrivals(perSecond int) measurer {
	return func(ctx context.Context, b *bench) (report, error) {
		l := load{callers: fleetSize * callersPerInstance, perSecond: perSecond}
		return contest{load: l, contenders: fleetField(b.winning(), roundRobin)}.run(ctx, b)
	}
}
