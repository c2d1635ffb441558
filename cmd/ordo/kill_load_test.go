//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ordo-bus/ordo/client"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/message"
)

// The delay keeps splits open, and a bundle stays open from one round to the next.
var killedWorkflows = []string{`
workflowId: total
nodes:
  - {nodeId: in, type: BUS_TRIGGER, config: {topic: Order}}
  - {nodeId: split, type: SPLITTER, config: {itemsPath: payload.lines}}
  - {nodeId: count, type: KV_STORE, config: {op: incr, key: n, into: count}}
  - {nodeId: wait, type: DELAY, config: {delayMs: 5, concurrency: 1000}}
  - {nodeId: join, type: AGGREGATE, config: {by: sequence}}
  - {nodeId: show, type: MAPPER, config: {mapping: {lines: 'payload.items.![n]', counts: 'payload.items.![count.value]'}}}
  - {nodeId: out, type: BUS_TERMINAL, config: {topic: Total/a/b/c}}
edges: [{source: in, target: split}, {source: split, target: count}, {source: count, target: wait},
  {source: wait, target: join}, {source: join, target: show}, {source: show, target: out}]
`, `
workflowId: bundle
nodes:
  - {nodeId: in, type: BUS_TRIGGER, config: {topic: Order}}
  - {nodeId: split, type: SPLITTER, config: {itemsPath: payload.lines}}
  - {nodeId: join, type: AGGREGATE, config: {size: ` + strconv.Itoa(bundleSize) + `}}
  - {nodeId: show, type: MAPPER, config: {mapping: {lines: 'payload.items.![n]'}}}
  - {nodeId: out, type: BUS_TERMINAL, config: {topic: Bundle/a/b/c}}
edges: [{source: in, target: split}, {source: split, target: join}, {source: join, target: show}, {source: show, target: out}]
`}

const (
	bundleSize    = 7
	turnsPerRound = 20
)

// load is the clients that outlive every server. None gives up in an outage, so each publish has a known outcome.
type load struct {
	ctx           context.Context
	auditor, deaf *publisher
	deafLine      *st.Proxy
	turns         []chan struct{} // one for each publisher
	turnsLeft     atomic.Int64
	lines         atomic.Int64 // of all orders

	mu      sync.Mutex
	told    told
	reached map[string]uint64 // by subscriber
	seen    map[string]int64  // by type, as the steady subscriber counts
}

func startLoad(ctx context.Context, t *testing.T, fail func(error), address string) *load {
	for _, file := range killedWorkflows {
		ordo(t, address, "apply", writeFile(t, "workflow.yaml", file))
	}
	l := &load{ctx: ctx, deafLine: st.NewProxy(t, address), told: newTold(), reached: map[string]uint64{}, seen: map[string]int64{}}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	var made uint64
	connect := func(name string) *publisher {
		options := client.Options{Servers: []string{address}, Application: name, Timeout: 3 * patience, SharedMemory: name == "nearby"}
		if name == "deaf" {
			options.Servers[0] = l.deafLine.Addr()
		}
		c, err := client.Connect(ctx, options)
		must(t, err)
		t.Cleanup(func() { go c.Close() }) // after a failure it would wait for answers
		made++
		return &publisher{load: l, Client: c, name: name, random: rand.New(rand.NewPCG(*seed, made))}
	}
	repeat := func(p *publisher, step func(*publisher) error) {
		running.Go(func() {
			for ctx.Err() == nil {
				if err := step(p); err != nil {
					fail(fmt.Errorf("%s: %w", p.name, err))
				}
			}
		})
	}
	inTurns := func(name string, turn func(*publisher) error) {
		turns := make(chan struct{}, turnsPerRound)
		l.turns = append(l.turns, turns)
		repeat(connect(name), func(p *publisher) error {
			select {
			case <-turns:
				defer l.turnsLeft.Add(-1)
				return turn(p)
			case <-ctx.Done():
				return nil
			}
		})
	}
	l.auditor, l.deaf = connect("auditor"), connect("deaf")
	inTurns("streamer", (*publisher).stream)
	inTurns("nearby", (*publisher).stream)
	inTurns("bulk", (*publisher).bulk)
	inTurns("batcher", (*publisher).batch)
	inTurns("racer", (*publisher).race)
	inTurns("rival", (*publisher).race)
	inTurns("buyer", (*publisher).order)
	inTurns(sweeper, (*publisher).sweep)
	repeat(connect("clerk"), (*publisher).receive)
	repeat(connect("clerk"), (*publisher).receive)
	for _, name := range subscribers {
		repeat(connect(name), (*publisher).subscribe)
	}
	return l
}

// allowRound bounds a round by its work and not by time, and returns its number of turns.
func (l *load) allowRound() int64 {
	all := l.turnsLeft.Add(int64(turnsPerRound * len(l.turns)))
	for range turnsPerRound {
		for _, turns := range l.turns {
			turns <- struct{}{}
		}
	}
	return all
}

// publisher is one client, on one goroutine.
type publisher struct {
	*load
	*client.Client
	name     string
	random   *rand.Rand
	made     int
	posted   []message.Message
	answers  []client.Pending
	position client.Position // a subscriber's
}

func (p *publisher) acknowledged(first uint64, messages ...message.Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, m := range messages {
		e := entryOf(m)
		e.sequence, e.publisher = first+uint64(i), p.name
		p.told.acknowledged[p.name] = append(p.told.acknowledged[p.name], e)
	}
}

// value is a message like no other, or a void. Some topics are rare, so that they outlast many checkpoints.
func (p *publisher) value(padding int) message.Message {
	p.made++
	m := st.JSON(fmt.Sprintf("Value/%d/g/%d", p.random.IntN(4), p.random.IntN(1<<p.random.IntN(10))), `["%s",%d,"%s"]`, p.name, p.made, strings.Repeat("x", padding))
	switch p.random.IntN(8) {
	case 0:
		return message.Void(m.Topic())
	case 1:
		return m.WithCacheMode(message.DoNotCache)
	case 2, 3:
		return m.WithCacheMode(message.CacheForever)
	}
	return m
}

func (p *publisher) post(m message.Message) error {
	answer, err := p.Send(p.ctx, m)
	p.posted, p.answers = append(p.posted, m), append(p.answers, answer)
	return err
}

func (p *publisher) awaitAnswers() error {
	for i, answer := range p.answers {
		ack, err := answer.Wait(p.ctx)
		if err != nil {
			return err
		}
		p.acknowledged(ack.First, p.posted[i])
	}
	p.posted, p.answers = nil, nil
	return nil
}

func (p *publisher) send(count int, next func() message.Message) error {
	for range count {
		if err := p.post(next()); err != nil {
			return err
		}
	}
	return p.awaitAnswers()
}

// postUnanswered makes sure of what few kills meet by chance: messages that are stored, and whose answers die with the server.
func (l *load) postUnanswered() error {
	if err := l.deaf.stream(); err != nil { // so that it is connected, and knows the type
		return err
	}
	l.deafLine.Gag()
	return errors.Join(l.deaf.post(l.deaf.value(1)), l.deaf.post(l.deaf.value(1)))
}

func (p *publisher) stream() error {
	return p.send(1+p.random.IntN(1<<p.random.IntN(9)), func() message.Message { return p.value(p.random.IntN(100)) })
}

func (p *publisher) bulk() error {
	return p.send(1+p.random.IntN(4), func() message.Message {
		return p.value(p.random.IntN(80 << 10)).WithTopic(message.MustParseTopic("Bulk/a/b/c"))
	})
}

func (p *publisher) batch() error {
	var batch client.Batch
	messages := make([]message.Message, 2+p.random.IntN(1<<p.random.IntN(9)))
	for i := range messages {
		messages[i] = p.value(p.random.IntN(200))
		batch.Add(messages[i])
	}
	ack, err := p.PublishBatch(p.ctx, &batch)
	if err == nil {
		p.acknowledged(ack.First, messages...)
	}
	return err
}

// race adds one to a counter, unless the other racer is first.
func (p *publisher) race() error {
	topic := message.MustParseTopic("Counter/a/b/c")
	last, _, err := p.Get(p.ctx, topic)
	if err != nil {
		return err
	}
	count, _ := strconv.Atoi(last.Payload().String()) // with no value it is 0
	m := st.JSON(topic.String(), "%d", count+1).WithCacheMode(message.CacheForever)
	ack, err := p.PublishIf(p.ctx, m, number(last))
	if err == nil {
		p.acknowledged(ack.First, m)
	} else if errors.Is(err, client.ErrConflict) {
		return nil
	}
	return err
}

// order numbers the lines of all orders from 1.
func (p *publisher) order() error {
	return p.send(1+p.random.IntN(3), func() message.Message {
		lines := make([]string, 1+p.random.IntN(5))
		for i := range lines {
			lines[i] = fmt.Sprintf(`{"n":%d}`, p.lines.Add(1))
		}
		return st.JSON("Order/a/b/c", `{"lines":[%s]}`, strings.Join(lines, ","))
	})
}

// sweep is never sent again, so its outcome alone may be unknown.
func (p *publisher) sweep() error {
	if _, err := p.VoidMatching(p.ctx, fmt.Sprint("Value/*/g/", p.random.IntN(16))); !errors.Is(err, client.ErrOutcomeUnknown) {
		return err
	}
	return nil
}

var errEnough = errors.New("enough for this subscription")

func (p *publisher) follow(options client.SubscribeOptions, handle func(message.Message, client.Position) error) error {
	if options.After == (client.Position{}) {
		options.From = 1
	}
	s, err := p.Subscribe(p.ctx, options)
	if err != nil {
		return err
	}
	defer s.Close()
	each := func(m message.Message) error { return handle(m, s.Position()) }
	if err = s.Run(p.ctx, client.Handlers{Message: each, Void: each}); errors.Is(err, errEnough) || errors.Is(err, client.ErrConflict) {
		return nil
	}
	return err
}

// receive writes a receipt for each order, under a named position that two clerks contend for.
func (p *publisher) receive() error {
	saved, err := p.LoadPosition(p.ctx, "receipts")
	if err != nil {
		return err
	}
	return p.follow(client.SubscribeOptions{Filters: []string{"Order"}, After: saved.Position}, func(order message.Message, at client.Position) error {
		var batch client.Batch
		saved.Position = at
		batch.Add(st.JSON("Receipt/a/b/c", "%d", number(order)))
		batch.SavePosition(saved)
		ack, err := p.PublishBatch(p.ctx, &batch)
		if saved.Version = ack.Last; err == nil && p.random.IntN(8) == 0 {
			return errEnough
		}
		return err
	})
}

// The steady subscriber leaves resuming to its client. The fickle one often leaves, and comes back with its position.
var subscribers = []string{"steady", "fickle"}

func (p *publisher) subscribe() error {
	return p.follow(client.SubscribeOptions{After: p.position}, func(m message.Message, at client.Position) error {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.position, p.reached[p.name] = at, number(m)
		p.told.streams[p.name] = append(p.told.streams[p.name], entryOf(m))
		if p.name == "steady" {
			p.seen[m.Topic().Type]++
		} else if p.random.IntN(700) == 0 {
			return errEnough
		}
		return nil
	})
}

// mark ends a stretch of the journal.
func (l *load) mark() (uint64, error) {
	m := st.JSON("Mark/a/b/c", "0")
	ack, err := l.auditor.Publish(l.ctx, m)
	l.auditor.acknowledged(ack.First, m)
	return ack.First, err
}

// workedOff reports whether the workflows and the clerks seem to have dealt with every order.
func (l *load) workedOff() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.told.acknowledged["buyer"] {
		if e.sequence > l.reached["steady"] {
			return false
		}
	}
	return min(l.seen["Total"], l.seen["Receipt"]) >= l.seen["Order"] && l.seen["Bundle"] >= l.lines.Load()/bundleSize
}

func (l *load) allReached(sequence uint64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return min(l.reached["steady"], l.reached["fickle"]) >= sequence
}

// collect returns what clients were told since the last call.
func (l *load) collect() (since told) {
	l.mu.Lock()
	defer l.mu.Unlock()
	since, l.told = l.told, newTold()
	return since
}

func (l *load) snapshot() (s snapshot, _ error) {
	values, err := l.auditor.Snapshot(l.ctx, client.SnapshotOptions{})
	if err != nil {
		return s, err
	}
	for m := range values.All() {
		s.entries = append(s.entries, entryOf(m))
	}
	s.asOf = values.Position().SequenceNumber
	return s, nil
}

func (l *load) log(from, to uint64) (journal []entry, _ error) {
	for m, err := range l.auditor.Log(l.ctx, client.LogOptions{From: from, To: to}) {
		if err != nil {
			return nil, err
		}
		journal = append(journal, entryOf(m))
	}
	return journal, nil
}
