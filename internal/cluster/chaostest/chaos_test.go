//go:build unix

package chaostest

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"time"
)

var (
	seed     = flag.Uint64("seed", 1, "fixes the schedule of faults")
	rounds   = flag.Int("rounds", 0, "how many faults each cluster gets; with 0 they share one of each kind")
	only     = flag.String("faults", "", "draw only from the faults whose names match this `regexp`")
	keepLogs = flag.Bool("keep-logs", false, "keep the processes' logs though the run passes")
	meanRest = flag.Duration("rest", 100*time.Millisecond, "the mean time between a publisher's turns; less is more load")
)

var layouts = []layout{
	{name: "two nodes that keep everything", nodes: 2, maxPayload: 1 << 20, slotBytes: 256 << 10},
	// Small slots let a modest message fill a writer's window.
	{name: "two nodes that trim", nodes: 2, maxPayload: 16 << 10, slotBytes: 15 << 10, journalBytes: 4 << 20},
	{name: "three nodes that trim", nodes: 3, maxPayload: 16 << 10, slotBytes: 15 << 10, journalBytes: 4 << 20},
}

// A fault breaks something, sees the cluster do what it must meanwhile, and mends it.
type fault struct {
	name   string
	strike func(*rig)
	// seconds is about how long it takes, only to share the faults out evenly.
	seconds int
	// needsTrimming keeps it to the clusters with a small journal and small slots.
	needsTrimming bool
	// needsRoom keeps it from them, since retention could overtake the witness.
	needsRoom bool
	// extra keeps it to runs with -rounds.
	extra bool
	// sampled puts it in the short schedule under the race detector too.
	sampled bool
}

func allFaults() []fault {
	all := []fault{
		{name: "kill the active node", strike: killActive, seconds: 2},
		{name: "kill the active node and empty its folder", strike: loseActiveAndItsDisk, seconds: 2, sampled: true},
		{name: "kill the active node and restart it at once", strike: bounceActive, seconds: 2},
		{name: "kill the active node behind a black hole", strike: loseMachine, seconds: 2},
		{name: "terminate the active node", strike: terminateActive, seconds: 1, sampled: true},
		{name: "pause the active node", strike: pauseActive, seconds: 2, sampled: true},
		{name: "pause a node for long", strike: pauseForLong, seconds: 4},
		{name: "purge the stream past a standby", strike: outrunStandby, seconds: 3, needsTrimming: true},
		{name: "release three slots after the claim", strike: releaseAfterClaim(3), seconds: 2, sampled: true},
		{name: "release a full window of slots after the claim", strike: releaseAfterClaim(window), seconds: 2, needsTrimming: true},
		{name: "reset the active node's links to NATS", strike: cutOffActive(reset), seconds: 3},
		{name: "black-hole the active node's links to NATS", strike: cutOffActive(blackHole), seconds: 3, sampled: true},
		{name: "reset a standby's links to NATS", strike: cutOffStandby(reset), seconds: 3},
		{name: "black-hole a standby's links to NATS", strike: cutOffStandby(blackHole), seconds: 3},
		{name: "reset the links to the active node", strike: cutStandbysFromActive(reset), seconds: 1, sampled: true},
		{name: "black-hole the links to the active node", strike: cutStandbysFromActive(blackHole), seconds: 1},
		{name: "kill the stream leader", strike: killStreamLeader, seconds: 9, sampled: true},
		{name: "reset the stream leader's routes", strike: isolateStreamLeader(reset), seconds: 14},
		{name: "black-hole the stream leader's routes", strike: isolateStreamLeader(blackHole), seconds: 14},
		{name: "take away the quorum", strike: loseQuorum, seconds: 9},
		{name: "kill everything", strike: killEverything, seconds: 9},
		{name: "kill the active node in a flood", strike: inFlood(killActive), seconds: 3, needsRoom: true},
		{name: "terminate the active node in a flood", strike: inFlood(terminateActive), needsRoom: true, extra: true},
		{name: "pause the active node in a flood", strike: inFlood(pauseActive), needsRoom: true, extra: true},
		{name: "reset the active node's links to NATS in a flood", strike: inFlood(cutOffActive(reset)), needsRoom: true, extra: true},
		{name: "pause the stream leader", strike: pauseStreamLeader, extra: true},
		{name: "lose the stream leader, the active node and both their disks", strike: loseBothLeaders, extra: true},
		{name: "storm on the nodes", strike: storm(false), extra: true},
		{name: "storm on the nodes and NATS", strike: storm(true), extra: true},
	}
	for _, order := range permutations([]int{0, 1, 2}) {
		all = append(all, fault{name: fmt.Sprint("release slots before the claim in the order ", order), strike: releaseBeforeClaim(order), seconds: 2})
	}
	return all
}

func (f fault) suits(l layout) bool {
	if l.journalBytes > 0 {
		return !f.needsRoom
	}
	return !f.needsTrimming
}

// shareOut gives each fault, the slowest first, to the cluster that has least to do so far.
func shareOut(random *rand.Rand, faults []fault) [][]fault {
	schedules, seconds := make([][]fault, len(layouts)), make([]int, len(layouts))
	clusters := random.Perm(len(layouts)) // So that each fault meets each cluster, under some seed.
	faults = shuffled(random, faults)
	slices.SortStableFunc(faults, func(a, b fault) int { return b.seconds - a.seconds })
	for _, f := range faults {
		idlest := -1
		for _, i := range clusters {
			if f.suits(layouts[i]) && (idlest < 0 || seconds[i] < seconds[idlest]) {
				idlest = i
			}
		}
		schedules[idlest], seconds[idlest] = append(schedules[idlest], f), seconds[idlest]+f.seconds
	}
	for i := range schedules {
		schedules[i] = shuffled(random, schedules[i])
	}
	return schedules
}

// drawRounds has each cluster go through all the faults that suit it, again and again in new orders.
func drawRounds(random *rand.Rand, faults []fault, rounds int) (schedules [][]fault) {
	for _, l := range layouts {
		suited := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !f.suits(l) })
		var schedule []fault
		for len(suited) > 0 && len(schedule) < rounds {
			schedule = append(schedule, shuffled(random, suited)...)
		}
		schedules = append(schedules, schedule[:min(rounds, len(schedule))])
	}
	return schedules
}

// sample is the short schedule under the race detector, which makes each process several times as costly: one cluster
// goes through each change of role that a node can make.
func sample(random *rand.Rand, faults []fault) [][]fault {
	schedules := make([][]fault, len(layouts))
	smallest := slices.IndexFunc(layouts, func(l layout) bool { return l.journalBytes > 0 })
	schedules[smallest] = slices.DeleteFunc(shuffled(random, faults), func(f fault) bool { return !f.sampled })
	return schedules
}

func detectsRaces() bool {
	info, _ := debug.ReadBuildInfo()
	return info != nil && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func TestFaultsLoseRepeatAndReorderNothing(t *testing.T) {
	wanted, err := regexp.Compile(*only)
	if err != nil {
		t.Fatalf("-faults: %v", err)
	}
	faults := slices.DeleteFunc(allFaults(), func(f fault) bool { return !wanted.MatchString(f.name) || f.extra && *rounds == 0 })
	if len(faults) == 0 {
		t.Fatalf("-faults %q matches no fault's name; some come only with -rounds", *only)
	}
	random := rand.New(rand.NewPCG(*seed, 0))
	schedules := shareOut(random, faults)
	if *rounds > 0 {
		schedules = drawRounds(random, faults, *rounds)
	} else if *only == "" && detectsRaces() {
		schedules = sample(random, faults)
	}
	// The clusters mostly wait, so they run at once however few cores t.Parallel would count.
	var clusters sync.WaitGroup
	defer clusters.Wait()
	for i, l := range layouts {
		if len(schedules[i]) == 0 {
			continue
		}
		clusters.Go(func() {
			t.Run(l.name, func(t *testing.T) {
				t.Logf("-seed %d -rounds %d -faults %q -rest %v", *seed, *rounds, *only, *meanRest)
				newRig(t, l, rand.New(rand.NewPCG(*seed, uint64(i+1)))).endure(schedules[i])
			})
		})
	}
}

func (r *rig) endure(schedule []fault) {
	r.load = startLoad(r)
	r.load.awaitEveryone()
	if r.journalBytes > 0 {
		r.purgePast(1, r.nodes) // From here on an empty folder needs a base, and the load keeps moving that.
	}
	for i, f := range schedule {
		r.note("==== fault %d of %d: %s", i+1, len(schedule), f.name)
		f.strike(r)
		r.awaitWhole()
		r.note("the cluster is whole")
		r.load.awaitEveryone()
		n := pick(r, r.nodes)
		r.load.awaitSnapshot(n.name, n.address)
	}
	h := r.load.finish()
	r.must(h.check())

	outcomes := map[outcome]int{}
	for _, a := range h.attempts {
		outcomes[a.outcome]++
	}
	r.note("checked %d messages, %d stretches of streams and %d snapshots; %d publishes were acknowledged, %d refused, %d in conflict and %d left unknown",
		len(h.order), len(h.stretches), len(h.snapshots), outcomes[acknowledged], outcomes[refused], outcomes[conflicted], outcomes[unknown])
}
