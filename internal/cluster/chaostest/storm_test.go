//go:build unix

package chaostest

import (
	"syscall"
	"time"

	"github.com/ordo-bus/ordo/internal/natstest"
)

// A weakness is one thing that a storm can break. Breaking it returns what mends it.
type weakness func() (mend func())

// storm breaks and mends things at random moments and waits for nothing, so faults land in takeovers, starts and each other.
func storm(hitsNATS bool) func(*rig) {
	const blows, longestLull, mostBroken = 16, 1200 * time.Millisecond, 3
	return func(r *rig) {
		weaknesses, mends := r.weaknesses(hitsNATS), map[int]func(){}
		for range blows {
			i := r.random.IntN(len(weaknesses))
			for len(mends) == mostBroken && mends[i] == nil {
				i = r.random.IntN(len(weaknesses))
			}
			if mend := mends[i]; mend != nil {
				mend()
				delete(mends, i)
			} else {
				mends[i] = weaknesses[i]()
			}
			time.Sleep(time.Duration(r.random.Int64N(int64(longestLull))))
		}
		for i := range weaknesses {
			if mend := mends[i]; mend != nil {
				mend()
			}
		}
	}
}

func (r *rig) weaknesses(ofNATS bool) (all []weakness) {
	for _, n := range r.nodes {
		all = append(all, r.processWeakness(n.process), r.linkWeakness(n.name+" to NATS", n.linksToNATS()...), r.linkWeakness("peers to "+n.name, n.fromPeers))
	}
	if ofNATS {
		for _, s := range r.servers {
			all = append(all, r.processWeakness(s.process))
		}
		s := pick(r, r.servers)
		all = append(all, r.linkWeakness("the routes of "+s.name, s.routes...))
	}
	return all
}

func (r *rig) processWeakness(p *process) weakness {
	return func() func() {
		if r.random.IntN(2) == 0 {
			p.kill()
			return p.start
		}
		p.signal(syscall.SIGSTOP)
		return func() { p.signal(syscall.SIGCONT) }
	}
}

func (r *rig) linkWeakness(name string, links ...*natstest.Link) weakness {
	return func() func() { return r.sever(name, pick(r, []breakage{reset, blackHole}), links...) }
}
