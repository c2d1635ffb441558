//go:build unix

package chaostest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/httpapi"
)

// The delay keeps groups open, so that every fault meets some.
var workflows = []string{`
workflowId: copy
nodes:
  - {nodeId: in, type: BUS_TRIGGER, config: {topic: Order}}
  - {nodeId: out, type: BUS_TERMINAL, config: {topic: ` + copyTopic + `}}
edges:
  - {source: in, target: out}
`, `
workflowId: total
nodes:
  - {nodeId: in, type: BUS_TRIGGER, config: {topic: Order}}
  - {nodeId: split, type: SPLITTER, config: {itemsPath: payload.lines}}
  - {nodeId: count, type: KV_STORE, config: {op: incr, key: n, into: count}}
  - {nodeId: wait, type: DELAY, config: {delayMs: 100, concurrency: 1000}}
  - {nodeId: join, type: AGGREGATE, config: {by: sequence}}
  - {nodeId: show, type: MAPPER, config: {mapping: {lines: payload.items, counts: 'payload.items.![count.value]'}}}
  - {nodeId: out, type: BUS_TERMINAL, config: {topic: ` + totalTopic + `}}
edges:
  - {source: in, target: split}
  - {source: split, target: count}
  - {source: count, target: wait}
  - {source: wait, target: join}
  - {source: join, target: show}
  - {source: show, target: out}
`}

const (
	// pause is the time between two tries.
	pause = 50 * time.Millisecond
	// shortTimeout is that of the clients that are meant to give up in an outage.
	shortTimeout = 300 * time.Millisecond
	// maxLead is how many messages publishers may be ahead of the witness, which retention must not overtake.
	maxLead = 1000
)

// A load is a rig's clients, and what they have recorded.
type load struct {
	rig   *rig
	began time.Time

	// witness has the address of every node, and its stream is the history's order.
	witness *reader
	readers []*reader
	// steady are the publishers that run by themselves. The faults use the other two.
	steady      []*publisher
	bulk, probe *publisher
	names       int

	stopPublishing, stopReading context.CancelFunc
	publishing, reading         sync.WaitGroup
	lastAcknowledged            atomic.Uint64

	mutex     sync.Mutex
	attempts  []attempt
	snapshots []snapshot
}

func startLoad(r *rig) *load {
	l := &load{rig: r, began: time.Now()}
	for _, file := range workflows {
		r.await("a workflow to be applied", func() bool {
			a := request(patience, http.MethodPost, "http://"+r.active().address+httpapi.ApplyPath, "", file)
			if a.status != 0 && a.status != http.StatusServiceUnavailable && a.status >= http.StatusBadRequest {
				r.t.Fatalf("apply: %s", a.body)
			}
			return a.status == http.StatusOK
		})
	}
	l.startReaders()
	l.startPublishers()
	return l
}

func (l *load) startReaders() {
	r := l.rig
	var ctx context.Context
	ctx, l.stopReading = context.WithCancel(r.ctx)
	start := func(name string, mayMiss bool, servers ...string) *reader {
		s, c := &reader{name: name, mayMiss: mayMiss}, l.connect("reader", 2*patience, servers...)
		l.readers = append(l.readers, s)
		l.reading.Go(func() {
			if err := s.run(ctx, l, c); ctx.Err() == nil {
				r.fail(fmt.Errorf("%s: %w", name, err))
			}
		})
		return s
	}
	r.t.Cleanup(l.reading.Wait)
	l.witness = start("the subscriber with every address", false, r.addresses(0)...)
	start("the relay's subscriber", r.journalBytes > 0, r.relayAt)
	for _, n := range r.nodes {
		start(n.name+"'s subscriber", r.journalBytes > 0, n.address)
	}
}

func (l *load) startPublishers() {
	r := l.rig
	var ctx context.Context
	ctx, l.stopPublishing = context.WithCancel(r.ctx)
	start := func(p *publisher, turn func(*publisher)) {
		l.steady = append(l.steady, p)
		l.publishing.Go(func() {
			for p.rest(ctx) {
				if l.lastAcknowledged.Load() < l.witness.reached.Load()+maxLead {
					turn(p)
				}
			}
		})
	}
	l.bulk, l.probe = l.patient("bulk", r.addresses(0)...), l.newPublisher("probe")
	start(l.patient("orders", r.addresses(1)...), (*publisher).order)
	start(l.patient("relayed", r.relayAt), (*publisher).batch)
	start(l.impatient("impatient", r.addresses(0)...), (*publisher).batch)
	for _, n := range r.nodes {
		start(l.patient("at-"+n.name, n.address), (*publisher).burst)
	}
	start(l.patient("racer", r.addresses(0)...), (*publisher).race)
	start(l.patient("relayed-racer", r.relayAt), (*publisher).race)
	start(l.impatient("impatient-racer", r.addresses(1)...), (*publisher).race)
	start(l.newPublisher("http"), func(p *publisher) { p.post(r.addresses(p.count)[0], 2*time.Second) })
	start(l.newPublisher("http-with-keys"), func(p *publisher) { p.postUntilStored(r.addresses(p.count)...) })
}

func (l *load) newPublisher(name string) *publisher {
	return &publisher{load: l, name: name, written: map[string]uint64{}, random: rand.New(rand.NewPCG(l.rig.random.Uint64(), 0))}
}

// patient returns a publisher that rides out every fault, and so must get an answer to everything.
func (l *load) patient(name string, servers ...string) *publisher {
	p := l.newPublisher(name)
	p.client = l.connect(name, 2*patience, servers...)
	return p
}

func (l *load) impatient(name string, servers ...string) *publisher {
	p := l.newPublisher(name)
	p.client, p.givesUp = l.connect(name, shortTimeout, servers...), true
	return p
}

func (l *load) connect(application string, timeout time.Duration, servers ...string) (c *client.Client) {
	r := l.rig
	r.await(application+" to connect", func() bool {
		var err error
		if c, err = client.Connect(r.ctx, client.Options{Servers: servers, Application: application, Timeout: timeout}); !errors.Is(err, client.ErrUnavailable) {
			r.must(err)
		}
		return err == nil
	})
	r.t.Cleanup(func() {
		if r.t.Failed() {
			go c.Close() // It would wait for answers that may never come.
		} else {
			_ = c.Close() // It repeats failures that are in the history.
		}
	})
	return c
}

// rest sleeps, and reports whether to go on.
func rest(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// farBehind reports whether retention may have passed a position. That leaves half of the limit or more, but payloads
// are only a part of what the journal holds.
func (l *load) farBehind(sequence uint64) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	bytes := 0
	for _, a := range l.attempts {
		if a.sequence > sequence {
			bytes += a.bytes
		}
	}
	return bytes > l.rig.journalBytes/16
}

// awaitEveryone waits until every publisher has had one more acknowledgement, and every subscriber has seen them all.
func (l *load) awaitEveryone() {
	var before []uint64
	for _, p := range l.steady {
		before = append(before, p.acknowledgements.Load())
	}
	for i, p := range l.steady {
		l.rig.await("an acknowledgement for "+p.name, func() bool { return p.acknowledgements.Load() > before[i] })
	}
	l.awaitReaders(l.lastAcknowledged.Load(), l.readers...)
}

func (l *load) awaitReaders(sequence uint64, readers ...*reader) {
	for _, s := range readers {
		l.rig.await(fmt.Sprintf("%s to reach %d", s.name, sequence), func() bool { return s.reached.Load() >= sequence })
	}
}

// storeAt publishes at these nodes, in turn, until one acknowledges it. It returns the sequence number.
func (l *load) storeAt(nodes ...*node) uint64 {
	var addresses []string
	for _, n := range nodes {
		addresses = append(addresses, n.address)
	}
	sequence := l.probe.postUntilStored(addresses...)
	l.rig.must(context.Cause(l.rig.ctx))
	return sequence
}

// snapshotAt takes a snapshot for the history through a new client, and returns its sequence number.
func (l *load) snapshotAt(name, address string) (uint64, error) {
	c, err := client.Connect(l.rig.ctx, client.Options{Servers: []string{address}, Application: "reader", Timeout: shortTimeout})
	if err != nil {
		return 0, err
	}
	defer c.Close()
	return l.snapshot(name, c)
}

func (l *load) snapshot(name string, c *client.Client) (uint64, error) {
	got, err := c.Snapshot(l.rig.ctx, client.SnapshotOptions{})
	if err != nil {
		return 0, err
	}
	s := snapshot{reader: name, asOf: got.Position().SequenceNumber}
	for m := range got.All() {
		s.entries = append(s.entries, entryOf(m))
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.snapshots = append(l.snapshots, s)
	return s.asOf, nil
}

// awaitSnapshot takes a snapshot as soon as one is served, and returns its sequence number.
func (l *load) awaitSnapshot(name, address string) (asOf uint64) {
	l.rig.await("a snapshot from "+name, func() bool {
		var err error
		if asOf, err = l.snapshotAt(name, address); !errors.Is(err, client.ErrUnavailable) {
			l.rig.must(err)
		}
		return err == nil
	})
	return asOf
}

// finish stops the load once all is answered, worked off and delivered, and returns the history.
func (l *load) finish() (h history) {
	r := l.rig
	l.stopPublishing()
	l.publishing.Wait()
	l.awaitReaders(l.storeAt(r.nodes...), l.witness)
	// An output that is missing is left for the checkers to name.
	for deadline := time.Now().Add(patience); l.witness.outputsOwed() > 0 && time.Now().Before(deadline); {
		r.must(context.Cause(r.ctx))
		time.Sleep(pause)
	}
	end := l.storeAt(r.nodes...)
	l.awaitReaders(end, l.readers...)
	for _, n := range r.nodes {
		h.stretches = append(h.stretches, l.journalAt(n, end))
		end = max(end, l.awaitSnapshot(n.name, n.address))
	}
	end = max(end, l.awaitSnapshot("the relay", r.relayAt))
	for _, s := range l.readers[1:] {
		s.mutex.Lock()
		h.stretches = append(h.stretches, s.stretches...)
		end = max(end, s.reached.Load())
		s.mutex.Unlock()
	}
	l.awaitReaders(end, l.witness)
	l.stopReading()
	l.reading.Wait()
	h.attempts, h.snapshots, h.order = l.attempts, l.snapshots, slices.Clip(l.witness.entries())
	return h
}

// journalAt streams what a node still has, to show that its copy agrees with what was delivered live.
func (l *load) journalAt(n *node, through uint64) stretch {
	c := l.connect("reader", patience, n.address)
	for from := uint64(1); ; from += (through - from + 3) / 4 {
		s := &reader{name: n.name + "'s journal", until: through}
		err := s.follow(l.rig.ctx, c, from)
		if errors.Is(err, errReached) {
			return s.stretches[0]
		}
		if l.rig.journalBytes == 0 || !errors.Is(err, client.ErrPositionLost) || !l.farBehind(from-1) {
			l.rig.must(fmt.Errorf("%s from %d: %w", s.name, from, err))
		}
	}
}

// uniqueName keeps the ids of a short-lived publisher's messages apart from those of others.
func (l *load) uniqueName(prefix string) string {
	l.names++
	return fmt.Sprint(prefix, "-", l.names)
}
