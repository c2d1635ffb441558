package relay

import "github.com/ordo-bus/ordo/internal/wire"

// mostSorted is how many records a sorter holds at a time.
const mostSorted = 1 << 14

// sorter puts one Apply's records on a pile for each route, so that they can be
// kept side by side. A subscriber among many then gathers a few long spans, and
// not each message from its own cold place in memory. The relay's lock guards it.
type sorter struct {
	routes []*route // those with a pile
	picks  []pick
}

// pile is a list of picks, which count from 1. It is empty between calls of Apply.
type pile struct{ first, last int32 }

type pick struct {
	offset int
	next   int32
}

func (s *sorter) full() bool { return len(s.picks) >= mostSorted }

func (s *sorter) add(r *route, offset int) {
	s.picks = append(s.picks, pick{offset: offset})
	added := int32(len(s.picks))
	if r.pile.first == 0 {
		r.pile.first, s.routes = added, append(s.routes, r)
	} else {
		s.picks[r.pile.last-1].next = added
	}
	r.pile.last = added
}

// deal hands each pile to its subscribers.
func (r *Relay) deal(records []byte, now int64) {
	s := &r.sorter
	for _, route := range s.routes {
		// As in warm: these reads overlap here, and would wait in turn below.
		if waiting := route.sole[0].inbox.waiting(); len(waiting) > 0 {
			r.warmed += byte(waiting[len(waiting)-1].to)
		}
	}
	for _, route := range s.routes {
		for at := route.pile.first; at != 0; {
			kept := r.keepOne(records[s.picks[at-1].offset:], now)
			for at = s.picks[at-1].next; at != 0 && kept.extend(wire.First(records[s.picks[at-1].offset:])); {
				at = s.picks[at-1].next
			}
			for _, subscription := range route.sole {
				subscription.push(&kept)
			}
		}
		route.pile = pile{}
	}
	r.recent.flush()
	clear(s.routes)
	s.routes, s.picks = s.routes[:0], s.picks[:0]
}
