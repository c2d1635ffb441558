package simulation

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/disk/disktest"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/standin"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

var everything = append(slices.Sorted(maps.Values(wire.SystemTypes)), "*")

// content is what a publisher decides of a message.
type content struct {
	application    string
	number, cause  uint64
	topic, payload string
	mode           message.CacheMode
	void           bool
}

// fact is a message as every reader must see it.
type fact struct {
	sequence uint64
	time     int64
	content
}

func factOf(m message.Message) fact {
	h := m.Header()
	return fact{h.SequenceNumber, h.SequencerNanoTime, content{
		h.ApplicationName, h.ApplicationSequenceNumber, h.CauseSequenceNumber, h.Topic.String(), m.Payload().String(), h.CacheMode, h.Voided,
	}}
}

func (f fact) String() string {
	return fmt.Sprintf("%d (%s by %s as its %d, cause %d, %s, void %t: %.60s)", f.sequence, f.topic, f.application, f.number, f.cause, f.mode, f.void, f.payload)
}

func (f fact) kind() string { return f.topic[:strings.IndexByte(f.topic, '/')] }

func decoded[T any](f fact) (value T) {
	if err := json.Unmarshal([]byte(f.payload), &value); err != nil {
		panic(fmt.Sprint(f, err))
	}
	return value
}

// model is the bus as a list of messages. All else is worked out from the list, in the plainest way.
type model struct {
	*world
	facts   []fact // the one at index i has the sequence number i+1
	settled uint64

	losses, shortages []stretch
	// epochEnds has the last sequence number of each epoch.
	epochEnds map[uint64]uint64
	// evictions has each one's "through", by its own sequence number.
	evictions map[uint64]uint64
	published map[identity]uint64
}

// identity names a message before it has a sequence number.
type identity struct {
	application string
	number      uint64
}

// audit reads every segment that there has been through a new server, which has no base and no checkpoint.
func (m *machine) audit(settled uint64) (*model, error) {
	result := &model{
		world: m.world, settled: settled, losses: m.losses, shortages: m.shortages,
		epochEnds: map[uint64]uint64{}, evictions: map[uint64]uint64{}, published: map[identity]uint64{},
	}
	m.count("segments trimmed", len(m.attic))
	segments, whole := maps.Clone(m.attic), disktest.New()
	names, _ := m.process.remains.List()
	for _, name := range names {
		if journal.IsSegment(name) {
			segments[name], _ = contents(m.process.remains, name)
		}
	}
	for name, data := range segments {
		file, _ := whole.Create(name)
		_, _ = file.WriteAt(data, 0)
	}
	ctx := context.Background()
	m.network.plug(serverAddress)
	s, err := server.Start(standin.With(ctx, standin.Machine{Folder: whole, Bus: func(o *bus.Options) { o.JournalMaxAge = 0 }}), server.Options{Listen: serverAddress})
	if err != nil {
		return nil, err
	}
	defer s.Close()
	c := m.connect(ctx, "auditor", -1, serverAddress)
	defer c.Close()
	var epoch uint64
	for stored, err := range c.Log(ctx, client.LogOptions{Filters: everything}) {
		f := factOf(stored)
		if err != nil {
			return nil, err
		} else if result.facts = append(result.facts, f); f.sequence != uint64(len(result.facts)) {
			return nil, fmt.Errorf("%s is at place %d", f, len(result.facts))
		}
		switch f.kind() {
		case "ordo.epoch":
			epoch, _ = strconv.ParseUint(stored.Topic().ID, 10, 64)
		case "ordo.eviction":
			result.evictions[f.sequence] = decoded[struct{ Through uint64 }](f).Through
		}
		result.epochEnds[epoch] = f.sequence
		if who := (identity{f.application, f.number}); strings.HasPrefix(f.application, "publisher") {
			if earlier := result.published[who]; earlier != 0 {
				m.fault("%s was already stored as %d", f, earlier)
			}
			result.published[who] = f.sequence
		}
	}
	m.count("messages", len(result.facts))
	m.count("evictions", len(result.evictions))
	return result, nil
}

func (m *model) checkOrder() {
	numbers := map[string]uint64{}
	for i, f := range m.facts {
		if i > 0 && f.time < m.facts[i-1].time {
			m.fault("the time falls at %s", f)
		}
		if strings.HasPrefix(f.application, "publisher") {
			if f.number <= numbers[f.application] {
				m.fault("%s comes after that publisher's %d", f, numbers[f.application])
			}
			numbers[f.application] = f.number
		}
		if f.sequence > m.settled && !strings.HasPrefix(f.topic, "ordo.") {
			m.fault("%s came only after another restart", f)
		}
	}
}

// cacheAt returns the cached values just after a message, by topic.
func (m *model) cacheAt(sequence uint64) map[string]fact {
	cache := map[string]fact{}
	for _, f := range m.facts[:sequence] {
		m.fold(cache, f)
	}
	return cache
}

func (m *model) fold(cache map[string]fact, f fact) {
	if through := m.evictions[f.sequence]; through > 0 {
		maps.DeleteFunc(cache, func(_ string, old fact) bool { return evicted(old, through) })
	}
	if f.void {
		delete(cache, f.topic)
	} else if f.mode != message.DoNotCache {
		cache[f.topic] = f
	}
}

// versions yields a topic's version just after each message, from one on.
func (m *model) versions(topic string, from uint64) func(yield func(uint64) bool) {
	return func(yield func(uint64) bool) {
		if from > uint64(len(m.facts)) {
			return
		}
		cache := m.cacheAt(from)
		for _, f := range m.facts[from:] {
			if !yield(cache[topic].sequence) {
				return
			}
			m.fold(cache, f)
		}
		yield(cache[topic].sequence)
	}
}

func (m *model) ofKind(kind string) (facts []fact) {
	for _, f := range m.facts {
		if f.kind() == kind {
			facts = append(facts, f)
		}
	}
	return facts
}

// behind reports whether an application's message comes after a sequence number.
func (m *model) behind(sequence uint64) bool {
	return slices.ContainsFunc(m.facts[sequence:], func(f fact) bool { return selects([]string{"*"}, f.topic) })
}

// holds reports whether a position is a place in the order that lasted.
func (m *model) holds(p client.Position) bool { return p.SequenceNumber <= m.epochEnds[p.Epoch] }

// mayLose reports whether a power cut excuses the loss of what was asked for at one time and answered at another.
func (m *model) mayLose(asked, answered time.Time) bool { return meets(m.losses, asked, answered) }

// lostBy reports whether a power cut may have taken anything that was seen by a time.
func (m *model) lostBy(when time.Time) bool { return m.mayLose(m.began, when) }

// mayTrim reports whether retention was free to take a message by a time on the server's clock.
func (m *model) mayTrim(sequence uint64, clock int64) bool {
	return m.plan.maxAge > 0 && sequence <= uint64(len(m.facts)) && m.facts[sequence-1].time <= clock-int64(m.plan.maxAge)
}

// checkEvictions requires that values leave a roomy cache when they expire, and no sooner.
func (m *model) checkEvictions() {
	cache, ttl := map[string]fact{}, int64(m.plan.cacheTTL)
	for _, f := range m.facts[:m.settled] {
		for _, value := range cache {
			if evicted(value, m.evictions[f.sequence]) && m.plan.cacheBytes == plenty && value.time > f.time-ttl {
				m.fault("%s was evicted by %d before its time", value, f.sequence)
			}
		}
		m.fold(cache, f)
	}
	for _, value := range cache {
		if evicted(value, m.settled) && value.time < m.settledClock-ttl-int64(2*time.Second) {
			m.fault("%s has expired, and is still cached", value)
		}
	}
}

func evicted(value fact, through uint64) bool {
	return value.mode == message.Cache && value.sequence <= through && !strings.HasPrefix(value.topic, "ordo.")
}

// selects is a filter's meaning, for the few forms that the simulation uses.
func selects(filters []string, topic string) bool {
	return slices.ContainsFunc(filters, func(filter string) bool {
		return filter == "*" && !strings.HasPrefix(topic, "ordo.") || strings.HasPrefix(topic+"/", filter+"/")
	})
}
