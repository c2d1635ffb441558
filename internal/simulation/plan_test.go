package simulation

import (
	"math/rand/v2"
	"time"

	"github.com/ordo-bus/ordo/server"
)

// dice is one actor's share of a seed.
type dice struct{ *rand.Rand }

func newDice(seed uint64, actor string) dice {
	var stream uint64
	for _, c := range actor {
		stream = stream*131 + uint64(c)
	}
	return dice{rand.New(rand.NewPCG(seed, stream))}
}

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) upTo(most time.Duration) time.Duration { return time.Duration(d.Int64N(int64(most) + 1)) }

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }

// plan is what a seed decides beforehand.
type plan struct {
	seed uint64
	sync server.Sync

	segmentBytes, checkpointBytes, cacheBytes int64
	cacheTTL, maxAge                          time.Duration // a maxAge of 0 keeps all the journal
	latency                                   time.Duration

	// faults has only some kinds, since one that is always there hides what needs its absence.
	faults []string
	// rounds is how many faults there are. Publishers go on until they are over.
	rounds int
	floods bool
	// guest is one more kind of application, beside publishers and subscribers.
	guest string
	// lyingDisk says that a file was synced when it was not.
	lyingDisk bool
}

func newPlan(seed uint64) plan {
	d := newDice(seed, "plan")
	p := plan{
		seed:            seed,
		sync:            pick(d, server.SyncAlways, server.SyncAlways, server.SyncInterval),
		segmentBytes:    pick[int64](d, 2<<10, 16<<10, 64<<10, 1<<20),
		checkpointBytes: pick[int64](d, 1<<10, 32<<10, 1<<30),
		cacheBytes:      pick[int64](d, 6<<10, plenty, plenty),
		cacheTTL:        pick(d, time.Second, time.Hour, 1000*time.Hour),
		maxAge:          pick(d, 0, 0, time.Second, 4*time.Second),
		latency:         pick(d, 0, 200*time.Microsecond, 10*time.Millisecond),
		rounds:          4 + d.IntN(12),
		floods:          d.oneIn(10),
	}
	if p.guest = pick(d, "mirror", "leaders"); p.maxAge == 0 { // neither of these holds retention back
		p.guest = pick(d, "group", "copiers", "copiers")
	}
	for len(p.faults) == 0 {
		for _, f := range faults {
			if d.oneIn(2) {
				p.faults = append(p.faults, f.name)
			}
		}
	}
	return p
}
