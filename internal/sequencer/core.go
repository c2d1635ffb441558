package sequencer

import (
	"math"

	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

const (
	// maxStateBytes is the budget of the ordo. types.
	maxStateBytes = 256 << 20
	// Within this of a budget, what a record replaces is looked up and credited.
	budgetMargin = 64 << 20
)

// Proposal is one publish frame.
type Proposal struct {
	Publisher *Publisher
	Fence     Fence
	// First is the publisher's number for the first record; it has seen all outcomes through Acked.
	First, Acked uint64
	// Records are whole, and the last does not continue. They are stamped in place and copied before Propose returns.
	Records []byte
	// Faults are the records that screening refused, in order.
	Faults []Fault
	Reply  Replier
}

// Fence is a claim to lead an application, or with Number 0 that nobody does.
// It holds while the cached value under Key has that number. The zero Fence always holds.
type Fence struct {
	Key    string
	Number uint64
}

// Fault marks one record of a proposal as refused, and its atomic batch with it.
type Fault struct {
	Index  uint64
	Reason Reason
	Value  uint64
}

// Replier is told a proposal's outcomes once they are as durable as its records.
type Replier interface {
	// Answer must not block, and must not keep outcomes.
	Answer(first uint64, outcomes []wire.Outcome)
}

// Values is the cache as of the last stored batch.
type Values interface {
	Value(key []byte) cache.Value
	Usage() cache.Usage
}

// core decides. It reads no clock and does no I/O.
type core struct {
	values       Values
	foreverLimit int64

	last     uint64 // the latest sequence number given
	lastTime int64
	usage    cache.Usage // as of the last stored batch
	open     *batch      // takes new records
	storing  *batch      // on its way to the journal; empty if none is
	folding  *batch      // in the journal, and on its way to values; likewise

	leaders map[string]uint64 // remembers what value said of each Fence.Key
}

// value counts everything that is sequenced, stored yet or not.
func (c *core) value(key []byte) cache.Value {
	value, found := c.open.value(key)
	if !found {
		value, found = c.storing.value(key)
	}
	if !found {
		value, found = c.folding.value(key)
	}
	if !found {
		value = c.values.Value(key)
	}
	if value.Class == cache.Evictable && value.Sequence <= max(c.open.evictThrough, c.storing.evictThrough, c.folding.evictThrough) {
		return cache.Value{}
	}
	return value
}

// checkFence refuses a claim that does not hold at this place in the order.
func (c *core) checkFence(fence Fence) verdict {
	if fence.Key == "" {
		return verdict{}
	}
	number, known := c.leaders[fence.Key]
	if !known {
		number = c.value([]byte(fence.Key)).Sequence
		if c.leaders == nil {
			c.leaders = map[string]uint64{}
		}
		c.leaders[fence.Key] = number
	}
	if number != fence.Number {
		return verdict{reason: notLeader, value: number}
	}
	return verdict{}
}

// cutUnit splits off a single message or a whole atomic batch.
func cutUnit(records []byte) (unit, rest []byte, count uint64) {
	for size := 0; ; {
		r := wire.First(records[size:])
		size, count = size+len(r), count+1
		if !r.Continues() {
			return records[:size], records[size:], count
		}
	}
}

// cutPlain splits off up to most single messages that judge could only accept.
// Nearly all traffic is such, and is then copied in one piece.
func (c *core) cutPlain(records []byte, most uint64) (plain, rest []byte, count uint64) {
	size := 0
	for near := c.nearForeverLimit(); size < len(records) && count < most && !near; count++ {
		r := wire.Fixed(records[size:])
		if r.Continues() || r.HasSections() || r.Cause() > c.last || cache.ClassOf(r) != cache.Evictable {
			break
		}
		size += r.Size()
	}
	return records[:size], records[size:], count
}

// step decides a proposal. Without room on the disk it only uses up its numbers.
func (c *core) step(now int64, p *Proposal, room bool) error {
	who := p.Publisher
	if p.First > max(who.next, p.Acked+1) {
		return problem.New(problem.Protocol, "the publisher skipped from number %d to %d", who.next, p.First).
			Fix("resend from the first that has no answer")
	}
	c.lastTime = max(c.lastTime, now)
	notes := &c.open.draft.Notes
	var accepted run
	var lastAppSequence uint64
	number, faults, fenced := p.First, p.Faults, c.checkFence(p.Fence)
	for rest := p.Records; len(rest) > 0; {
		first, index := number, number-p.First
		var unit []byte
		var count uint64
		v := fenced
		if first >= who.next {
			sound := uint64(math.MaxUint64)
			if len(faults) > 0 {
				sound = faults[0].Index - index
			}
			unit, rest, count = c.cutPlain(rest, sound)
		}
		plain := count > 0
		if !plain {
			unit, rest, count = cutUnit(rest)
		}
		for ; len(faults) > 0 && faults[0].Index < index+count; faults = faults[1:] {
			if v.reason == stored {
				v = verdict{faults[0].Reason, faults[0].Value, faults[0].Index - index}
			}
		}
		if number += count; first < who.next || who.closed {
			continue // a resend: the ledger has its answer
		}
		if who.next = number; !room {
			continue
		}
		if v.reason == stored && !plain {
			v = c.judge(unit)
		}
		if v.reason == stored {
			if accepted.count == 0 {
				accepted = run{first: first, verdict: verdict{value: c.last + 1}}
			}
			accepted.count += count
			c.add(unit, who.application, &lastAppSequence)
			continue
		}
		if accepted.count > 0 {
			*notes, accepted = accepted.appendNote(*notes, who.id, p.Acked), run{}
		}
		*notes = run{first, count, v}.appendNote(*notes, who.id, p.Acked)
	}
	if accepted.count > 0 {
		*notes = accepted.appendNote(*notes, who.id, p.Acked)
	}
	if lastAppSequence != 0 {
		*notes = appendNote(*notes, noteLast, uint64(who.application), lastAppSequence)
	}
	c.open.replies = append(c.open.replies, reply{p.Reply, who.id, p.First, number - p.First})
	return nil
}

// decide takes one atomic batch that will never be resent.
func (c *core) decide(now int64, author Author, records []byte) verdict {
	c.lastTime = max(c.lastTime, now)
	v := c.checkFence(author.Fence)
	if v.reason == stored {
		v = c.judge(records)
	}
	if v.reason != stored {
		return v
	}
	v.value = c.last + 1
	var lastAppSequence uint64
	if c.add(records, author.Application, &lastAppSequence); lastAppSequence != 0 && author.Application != wire.SystemApplication {
		c.open.draft.Notes = appendNote(c.open.draft.Notes, noteLast, uint64(author.Application), lastAppSequence)
	}
	return v
}

// judge decides one unit against the state just before it.
func (c *core) judge(unit []byte) verdict {
	var growth cache.Usage
	var index uint64
	nearForever := c.nearForeverLimit()
	for r := range wire.Records(unit) {
		latest, version, conditional := r.Needs()
		if latest > c.last+index {
			return verdict{causeAhead, latest, index}
		}
		if conditional {
			if have := c.value(r.Key()).Sequence; have != version {
				return verdict{conflict, have, index}
			}
		}
		if class := cache.ClassOf(r); (class != cache.Evictable || nearForever) && r.TouchesCache() {
			if v := c.charge(r, class, nearForever, &growth); v.reason != stored {
				v.culprit = index
				return v
			}
		}
		index++
	}
	c.open.growth[cache.Forever] += growth[cache.Forever]
	c.open.growth[cache.System] += growth[cache.System]
	return verdict{}
}

func (c *core) nearForeverLimit() bool {
	used := c.used(cache.Forever)
	return used > 0 && used+budgetMargin > c.foreverLimit
}

func (c *core) used(class cache.Class) int64 {
	return c.usage[class] + c.folding.growth[class] + c.storing.growth[class] + c.open.growth[class]
}

// charge adds a record to growth, and refuses it if its class has no room.
func (c *core) charge(r wire.Record, class cache.Class, nearForever bool, growth *cache.Usage) verdict {
	limit, refusal, near := c.foreverLimit, cacheFull, nearForever
	if class == cache.System {
		limit, refusal = maxStateBytes, stateFull
		if r.Type() == wire.TypePosition || r.Type() == wire.TypeEdit {
			limit /= 2 // what clients can add must leave room for workflows' commits
		}
		near = c.used(class)+budgetMargin > limit
	}
	before := growth[class]
	growth[class] += int64(cache.ValueOf(r).Size)
	if near {
		old := c.value(r.Key())
		growth[old.Class] -= int64(old.Size)
	}
	// The bus cannot start, take a publisher or shut one out without these, and they are bounded otherwise.
	vital := r.Type() == wire.TypeEpoch || r.Type() == wire.TypeApplication || r.Type() == wire.TypeType ||
		r.Type() == wire.TypeKey || r.Type() == wire.TypeLeader
	if class != cache.Evictable && !vital && growth[class] > before && c.used(class)+growth[class] > limit {
		return verdict{reason: refusal, value: uint64(limit)}
	}
	return verdict{}
}

// add numbers a unit's records and puts them in the open batch.
func (c *core) add(unit []byte, application uint32, lastAppSequence *uint64) {
	sequence, now, appSequence := c.last, c.lastTime, *lastAppSequence
	for at := 0; at < len(unit); {
		r := wire.Fixed(unit[at:])
		sequence++
		r.Stamp(sequence, now, application)
		if n := r.AppSequence(); n != 0 {
			appSequence = n
		}
		if r.Type().System() {
			c.noteState(wire.First(unit[at:]), len(c.open.draft.Records())+at)
		}
		at += r.Size()
	}
	c.open.draft.Add(unit, sequence-c.last)
	c.last, *lastAppSequence = sequence, appSequence
}

// noteState takes note of a record of an ordo. type, which will lie at this offset in the open batch.
func (c *core) noteState(r wire.Record, at int) {
	c.open.newState = append(c.open.newState, at)
	switch r.Type() {
	case wire.TypeEviction:
		c.open.evictThrough = max(c.open.evictThrough, r.EvictsThrough())
	case wire.TypeLeader:
		delete(c.leaders, string(r.Key()))
	}
}
