package simulation

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/message"
)

const (
	skus          = 3
	causeToCome   = 1 << 40
	unconditional = ^uint64(0)
)

// attempt is a message, or an atomic batch, and what its publisher was told.
type attempt struct {
	contents []content
	version  uint64   // that the first one's topic must have
	after    *attempt // the publisher's last that was stored
	hasty    bool     // its client gives up on an outage soon
	asked    time.Time

	answered time.Time
	ack      client.Ack
	err      error
}

type publisher struct {
	*world
	dice
	name   string
	client *client.Client
	number uint64
	last   *attempt // that was stored
	// limit is the number at which it stops, so that no seed is long.
	limit          uint64
	flooded, hasty bool
}

// publish is an application that writes in every way until the faults are over.
func (w *world) publish(name string) {
	p := &publisher{world: w, dice: newDice(w.plan.seed, name), name: name, last: &attempt{}, limit: 150}
	timeout := patience
	if p.hasty = p.oneIn(3); p.hasty {
		timeout = time.Second
	}
	if p.client = w.connect(w.life, name, timeout, anyWayIn(p.dice)...); p.client == nil {
		return
	}
	defer p.client.Close()
	for ; w.troubling.Load() && w.life.Err() == nil && p.number < p.limit; time.Sleep(p.upTo(400 * time.Millisecond)) {
		pick(p.dice, p.trickle, p.trickle, p.batch, p.update)()
	}
	// A bus that is well again takes messages, though the first may learn that its publisher was forgotten.
	w.await(func() bool { return !w.troubling.Load() })
	for before := p.last; p.last == before && w.life.Err() == nil; time.Sleep(100 * time.Millisecond) {
		p.trickle()
	}
}

// draft returns a message for the workflows, or one that is only cached.
func (p *publisher) draft() message.Message {
	topic, payload := fmt.Sprintf("%s/a/b/%d", pick(p.dice, "Feed", "Feed", "Price", "Value"), p.IntN(skus)), fmt.Sprintf(`{"n":%d}`, p.IntN(1000))
	switch p.IntN(20) {
	case 0, 1:
		lines := make([]string, p.IntN(4))
		for i := range lines {
			lines[i] = fmt.Sprintf(`{"sku":%d}`, p.IntN(skus))
		}
		topic, payload = "Order/a/b/c", fmt.Sprintf(`{"id":%d,"lines":[%s]}`, p.IntN(60), strings.Join(lines, ","))
	case 2: // New types are registered all along.
		topic = fmt.Sprintf("Rare%d/a/b/c", p.IntN(30))
	case 3:
		topic, payload = "Value/a/b/large", fmt.Sprintf(`"%s"`, strings.Repeat("x", p.IntN(pick(p.dice, 2<<10, 2<<10, 2<<10, 40<<10))))
	}
	m := message.New(message.MustParseTopic(topic), message.JSON([]byte(payload)))
	switch p.IntN(30) {
	case 0, 1:
		return m.WithCacheMode(message.DoNotCache)
	case 2, 3:
		return m.WithCacheMode(message.CacheForever)
	case 4, 5:
		return message.Void(message.MustParseTopic(fmt.Sprint(pick(p.dice, "Price", "Value"), "/a/b/", p.IntN(skus))))
	case 6:
		return m.WithCause(causeToCome)
	}
	return m
}

// begin numbers messages, and keeps the check of what becomes of them.
func (p *publisher) begin(version uint64, messages ...message.Message) (*attempt, []message.Message) {
	a := &attempt{version: version, after: p.last, hasty: p.hasty, asked: time.Now()}
	for i, m := range messages {
		h := m.Header()
		p.number++
		h.ApplicationSequenceNumber = p.number
		messages[i] = m.WithHeader(h)
		c := factOf(messages[i]).content
		c.application = p.name
		a.contents = append(a.contents, c)
	}
	p.later(a.check)
	return a, messages
}

func (p *publisher) answer(a *attempt, ack client.Ack, err error) {
	if a.answered, a.ack, a.err = time.Now(), ack, err; err == nil {
		p.last = a
	}
}

func (p *publisher) trickle() {
	if !p.flooded && p.plan.floods && p.oneIn(8) {
		p.flood()
	}
	p.send(1+p.IntN(8), p.plan.latency, p.draft)
}

// flood makes batches so large that they are packed, and stored while the one before is still being folded.
func (p *publisher) flood() {
	const count = 1500
	payload := message.JSON(fmt.Appendf(nil, "%q", strings.Repeat("x", p.IntN(400))))
	p.send(count, 0, func() message.Message {
		return message.New(message.Topic{Type: "Value", Source: "a", Group: "b", ID: fmt.Sprint(p.IntN(20))}, payload)
	})
	p.flooded, p.limit = true, p.limit+count
}

func (p *publisher) send(count int, pause time.Duration, draft func() message.Message) {
	var waits []func()
	for range count {
		a, messages := p.begin(unconditional, draft())
		pending, err := p.client.Send(p.life, messages[0])
		if err != nil {
			p.answer(a, client.Ack{}, err)
			break
		}
		waits = append(waits, func() {
			ack, err := pending.Wait(p.life)
			p.answer(a, ack, err)
		})
		time.Sleep(p.upTo(pick(p.dice, 0, 0, pause)))
	}
	for _, wait := range waits {
		wait()
	}
}

func (p *publisher) batch() {
	drafts := make([]message.Message, 2+p.IntN(4))
	for i := range drafts {
		drafts[i] = p.draft()
	}
	a, messages := p.begin(unconditional, drafts...)
	var b client.Batch
	for _, m := range messages {
		b.Add(m)
	}
	ack, err := p.client.PublishBatch(p.life, &b)
	p.answer(a, ack, err)
}

// update reads a value, and replaces it unless another publisher has.
func (p *publisher) update() {
	topic := message.MustParseTopic(fmt.Sprint("Value/a/b/", p.IntN(skus)))
	current, _, err := p.client.Get(p.life, topic)
	own, read, version := p.last, time.Now(), current.Header().SequenceNumber
	if err != nil {
		p.later(func(m *model) {
			if (!p.hasty || !errors.Is(err, client.ErrUnavailable)) && (!m.mayLose(own.asked, read) || !errors.Is(err, client.ErrPositionLost)) {
				m.fault("%s could not read a value: %v", p.name, err)
			}
		})
		return
	}
	p.later(func(m *model) {
		if !m.mayLose(own.asked, read) && !slices.Contains(slices.Collect(m.versions(topic.String(), own.ack.Last)), version) {
			m.fault("%s wrote %d, and then read %s as of %d", p.name, own.ack.Last, topic, version)
		}
	})
	time.Sleep(p.upTo(200 * time.Millisecond))
	a, messages := p.begin(version, message.New(topic, message.JSON([]byte("0"))))
	ack, err := p.client.PublishIf(p.life, messages[0], version)
	p.answer(a, ack, err)
}

func (a *attempt) check(m *model) {
	head := a.contents[0]
	first := m.published[identity{head.application, head.number}]
	for i, c := range a.contents {
		at := m.published[identity{c.application, c.number}]
		if first == 0 && at != 0 || first != 0 && at != first+uint64(i) {
			m.fault("the batch of %s from its %d was split: that is at %d, and its %d at %d", c.application, head.number, first, c.number, at)
		} else if at != 0 && (m.facts[at-1].content != c || c.cause == causeToCome) {
			m.fault("%s was published as %s", m.facts[at-1], fact{content: c})
		}
	}
	if first != 0 && a.version != unconditional && m.cacheAt(first - 1)[head.topic].sequence != a.version {
		m.fault("%s was stored although the version was not %d", m.facts[first-1], a.version)
	}
	refusal, _ := errors.AsType[*client.Error](a.err)
	switch {
	case a.err == nil && first == 0 && m.mayLose(a.asked, a.answered):
		m.count("acknowledgements that a power cut took, as interval allows", 1)
	case a.err == nil && (first != a.ack.First || a.ack.Last != first+uint64(len(a.contents))-1):
		m.fault("%s was told %d to %d for its %d, which is at %d", head.application, a.ack.First, a.ack.Last, head.number, first)
	case a.err == nil:
		m.count("acknowledgements", 1)
	case errors.Is(a.err, client.ErrOutcomeUnknown) && a.mayGiveUp(m):
		m.count("unknown outcomes", 1)
	case first != 0:
		m.fault("%s was refused: %v", m.facts[first-1], a.err)
	case refusal == nil || !a.mayBeRefused(m, refusal.Code):
		m.fault("%s was refused for no reason: %v", fact{content: head}, a.err)
	default:
		m.count("refused: "+string(refusal.Code), 1)
	}
}

func (a *attempt) mayBeRefused(m *model, code client.Code) bool {
	switch code {
	case client.ErrInvalidMessage:
		return slices.ContainsFunc(a.contents, func(c content) bool { return c.cause == causeToCome })
	case client.ErrConflict:
		return a.version != unconditional && (m.mayLose(a.after.asked, a.answered) ||
			slices.ContainsFunc(slices.Collect(m.versions(a.contents[0].topic, a.after.ack.Last)), func(v uint64) bool { return v != a.version }))
	case client.ErrDiskFull:
		return meets(m.shortages, a.asked, a.answered)
	case client.ErrCacheFull:
		return m.plan.cacheBytes < plenty && slices.ContainsFunc(a.contents, func(c content) bool { return c.mode == message.CacheForever })
	}
	return code == client.ErrUnavailable && a.mayGiveUp(m)
}

// mayGiveUp says that the client's time ran out, or that a power cut may have taken its publisher or its types.
func (a *attempt) mayGiveUp(m *model) bool { return a.hasty || m.mayLose(a.after.asked, a.answered) }
