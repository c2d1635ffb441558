package runner

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// past is part of the cache, as of more than one sequence number: those that are
// pinned, and all from the last pruning on. It keeps a replaced value only
// while one of those numbers can see it.
type past struct {
	shelves   map[shelf]map[string][]version // then by id; oldest first
	evictions []version
	pins      []uint64 // rising
	prunedAt  uint64
	through   uint64 // the last record that it was given

	keptBytes, addedBytes int
}

type shelf struct{ typeName, source, group string }

// version is what became of a topic at one number.
type version struct {
	at      uint64
	record  wire.Record // nil for a void
	evicted uint64      // in an eviction: through which number
}

const versionBytes = 96

func newPast(asOf uint64, pins []uint64) *past {
	return &past{shelves: map[shelf]map[string][]version{}, pins: pins, prunedAt: asOf, through: asOf}
}

// knows reports whether the past is exact as of a number up to which it has been given all records.
func (p *past) knows(asOf uint64) bool {
	_, pinned := slices.BinarySearch(p.pins, asOf)
	return pinned || asOf >= p.prunedAt
}

// add copies a value, a void or an eviction.
func (p *past) add(r wire.Record, typeName string) {
	v := version{at: r.Sequence()}
	p.through, p.addedBytes = max(p.through, v.at), p.addedBytes+versionBytes+len(r)
	if r.Type() == wire.TypeEviction {
		v.evicted = max(r.EvictsThrough(), visible(p.evictions, v.at).evicted)
		p.evictions = append(p.evictions, v)
		return
	}
	if !r.Voided() {
		v.record = slices.Clone(r)
	}
	topic := r.Topic(typeName)
	topics := p.shelves[shelf{typeName, topic.Source, topic.Group}]
	if topics == nil {
		topics = map[string][]version{}
		p.shelves[shelf{typeName, strings.Clone(topic.Source), strings.Clone(topic.Group)}] = topics
	}
	id := strings.Clone(topic.ID)
	topics[id] = append(topics[id], v)
}

func visible(versions []version, asOf uint64) version {
	if i := sort.Search(len(versions), func(i int) bool { return versions[i].at > asOf }); i > 0 {
		return versions[i-1]
	}
	return version{}
}

func (v version) survives(evicted uint64) bool {
	return v.record != nil && (v.at > evicted || v.record.CacheMode() != message.Cache)
}

// find returns the values that a filter with a Type selects, in sequence order.
func (p *past) find(filter message.Filter, asOf uint64) (found []wire.Record) {
	want, evicted := filter.Fixed(), visible(p.evictions, asOf).evicted
	pick := func(versions []version) {
		if v := visible(versions, asOf); v.survives(evicted) {
			found = append(found, v.record)
		}
	}
	search := func(topics map[string][]version) {
		if want.ID != "" {
			pick(topics[want.ID])
			return
		}
		for _, versions := range topics {
			pick(versions)
		}
	}
	if want.Source != "" && want.Group != "" {
		search(p.shelves[shelf{want.Type, want.Source, want.Group}])
	} else {
		for at, topics := range p.shelves {
			if at.typeName == want.Type && cmp.Or(want.Source, at.source) == at.source && cmp.Or(want.Group, at.group) == at.group {
				search(topics)
			}
		}
	}
	slices.SortFunc(found, func(a, b wire.Record) int { return cmp.Compare(a.Sequence(), b.Sequence()) })
	return found
}

// overgrown reports whether enough was added to pay for a pruning, and for finding its pins.
func (p *past) overgrown() bool { return p.addedBytes > 1<<20+p.keptBytes+versionBytes*len(p.pins) }

// prune forgets what can be seen neither now nor from a pin. Pins that it does not know are passed over.
func (p *past) prune(pins []uint64) {
	p.pins = slices.DeleteFunc(slices.Clone(pins), func(pin uint64) bool { return !p.knows(pin) })
	p.prunedAt, p.keptBytes, p.addedBytes = p.through, 0, 0
	evicted := visible(p.evictions, p.through).evicted
	p.evictions = p.seen(p.evictions)
	for at, topics := range p.shelves {
		for id, versions := range topics {
			versions = p.seen(versions)
			if last := &versions[len(versions)-1]; !last.survives(evicted) && !p.pinnedIn(last.at, p.through) {
				last.record = nil
			}
			if topics[id] = versions; len(versions) == 1 && versions[0].record == nil {
				delete(topics, id)
			}
			for _, v := range versions {
				p.keptBytes += versionBytes + len(v.record)
			}
		}
		if len(topics) == 0 {
			delete(p.shelves, at)
		}
	}
}

// seen returns the last version, and those that a pin sees.
func (p *past) seen(versions []version) []version {
	if len(versions) < 2 {
		return versions
	}
	var kept []version
	for i, v := range versions {
		if i == len(versions)-1 || p.pinnedIn(v.at, versions[i+1].at) {
			kept = append(kept, v)
		}
	}
	return kept
}

func (p *past) pinnedIn(from, before uint64) bool {
	i, _ := slices.BinarySearch(p.pins, from)
	return i < len(p.pins) && p.pins[i] < before
}
