//go:build unix

package chaostest

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/message"
)

// A publisher makes messages that name themselves, and records what became of each. One goroutine uses it at a time.
type publisher struct {
	load   *load
	name   string
	random *rand.Rand
	client *client.Client // Nil if it uses only HTTP.
	// givesUp lets it fail in an outage.
	givesUp bool

	count            int
	written          map[string]uint64 // Its latest version of each register.
	acknowledgements atomic.Uint64
}

func (p *publisher) rest(ctx context.Context) bool {
	return rest(ctx, time.Duration(2*p.random.Float64()*float64(*meanRest)))
}

// next returns a message whose payload has an id and these further fields.
func (p *publisher) next(topic, fields string) (message.Message, attempt) {
	p.count++
	m := message.New(message.MustParseTopic(topic), message.JSON(fmt.Appendf(nil, `{"id":"%s-%d",%s}`, p.name, p.count, fields)))
	return m, attempt{publisher: p.name, entry: entryOf(m), bytes: len(fields), called: time.Since(p.load.began)}
}

func (p *publisher) padded(padding string) (message.Message, attempt) {
	return p.next(fmt.Sprintf("Load/%s/b/%d", p.name, p.count%2), `"padding":"`+padding+`"`)
}

// noisy returns a message that compression cannot shrink.
func (p *publisher) noisy(size int) (message.Message, attempt) {
	noise := make([]byte, size*3/4)
	for i := range noise {
		noise[i] = byte(p.random.Uint32())
	}
	return p.padded(base64.StdEncoding.EncodeToString(noise))
}

func (p *publisher) plain() (message.Message, attempt) {
	return p.padded(strings.Repeat("x", p.random.IntN(400)))
}

func (p *publisher) record(a attempt, result outcome, sequence uint64) {
	l := p.load
	a.outcome, a.returned = result, time.Since(l.began)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if result == acknowledged {
		a.sequence = sequence
		l.lastAcknowledged.Store(max(l.lastAcknowledged.Load(), sequence))
		p.acknowledgements.Add(1)
	}
	l.attempts = append(l.attempts, a)
}

// settle records the Go client's answer.
func (p *publisher) settle(a attempt, sequence uint64, err error) {
	switch {
	case err == nil:
		p.record(a, acknowledged, sequence)
	case a.conditional && errors.Is(err, client.ErrConflict):
		p.record(a, conflicted, 0)
	case a.cause != 0 && errors.Is(err, client.ErrInvalidMessage), p.givesUp && errors.Is(err, client.ErrUnavailable):
		p.record(a, refused, 0)
	case p.givesUp && errors.Is(err, client.ErrOutcomeUnknown):
		p.record(a, unknown, 0)
	default:
		p.load.rig.fail(fmt.Errorf("publishing %s: %w", a.id, err))
	}
}

func (p *publisher) publish(m message.Message, a attempt) error {
	ack, err := p.client.Publish(p.load.rig.ctx, m)
	p.settle(a, ack.Last, err)
	return err
}

// burst has several messages under way at once. Some name a cause that does not exist, and must be refused.
func (p *publisher) burst() { p.burstOf(1+p.random.IntN(8), p.plain) }

func (p *publisher) burstOf(count int, next func() (message.Message, attempt)) {
	ctx := p.load.rig.ctx
	var attempts []attempt
	var sent []client.Pending
	for range count {
		m, a := next()
		if p.random.IntN(20) == 0 {
			a.cause = 1 << 40
			m = m.WithCause(a.cause)
		}
		pending, err := p.client.Send(ctx, m)
		if err != nil {
			p.settle(a, 0, err)
			break
		}
		attempts, sent = append(attempts, a), append(sent, pending)
	}
	for i, pending := range sent {
		ack, err := pending.Wait(ctx)
		p.settle(attempts[i], ack.Last, err)
	}
}

func (p *publisher) batch() {
	var batch client.Batch
	var attempts []attempt
	for i := range 1 + p.random.IntN(4) {
		m, a := p.plain()
		if i > 0 {
			a.follows = attempts[i-1].id
		}
		batch.Add(m)
		attempts = append(attempts, a)
	}
	ack, err := p.client.PublishBatch(p.load.rig.ctx, &batch)
	for i, a := range attempts {
		p.settle(a, ack.First+uint64(i), err)
	}
}

func (p *publisher) order() {
	var lines []string
	for range 1 + p.random.IntN(3) {
		lines = append(lines, fmt.Sprintf(`{"n":%d}`, p.random.IntN(1000)))
	}
	_ = p.publish(p.next(orderTopic, `"lines":[`+strings.Join(lines, ",")+`]`)) // It is recorded.
}

// race reads a register, and after a while replaces it on condition that nobody else has.
func (p *publisher) race() {
	r := p.load.rig
	topic := fmt.Sprint("Register/a/b/", p.random.IntN(2))
	value, _, err := p.client.Get(r.ctx, message.MustParseTopic(topic))
	version := value.Header().SequenceNumber
	switch {
	case p.givesUp && errors.Is(err, client.ErrUnavailable):
		return
	case err != nil:
		r.fail(fmt.Errorf("%s reading %s: %w", p.name, topic, err))
	case version < p.written[topic]:
		r.fail(fmt.Errorf("%s read version %d of %s after it had written %d", p.name, version, topic, p.written[topic]))
	}
	p.rest(r.ctx)
	m, a := p.next(topic, fmt.Sprint(`"replaces":`, version))
	a.conditional, a.version = true, version
	ack, err := p.client.PublishIf(r.ctx, m, version)
	p.settle(a, ack.Last, err)
	p.written[topic] = max(p.written[topic], ack.Last)
}

// post publishes over HTTP, once.
func (p *publisher) post(address string, wait time.Duration) answer {
	m, a := p.plain()
	got, result, sequence := p.send(address, wait, "", m)
	p.record(a, result, sequence)
	return got
}

// postUntilStored repeats one request, with an Idempotency-Key, at each address in turn. It returns the sequence number.
func (p *publisher) postUntilStored(addresses ...string) uint64 {
	r := p.load.rig
	m, a := p.plain()
	for turn, deadline := 0, time.Now().Add(patience); ; turn++ {
		got, result, sequence := p.send(addresses[turn%len(addresses)], 2*time.Second, a.id, m)
		if result == acknowledged {
			p.record(a, result, sequence)
			return sequence
		}
		if time.Now().After(deadline) {
			r.fail(fmt.Errorf("gave up publishing %s at %v: %d %s", a.id, addresses, got.status, got.body))
		}
		if !rest(r.ctx, pause) {
			return 0
		}
	}
}

func (p *publisher) send(address string, wait time.Duration, idempotencyKey string, m message.Message) (answer, outcome, uint64) {
	got := request(wait, http.MethodPost, "http://"+address+"/api/bus/publish?topic="+m.Topic().String(), idempotencyKey, m.Payload().String())
	var stored struct{ Last uint64 }
	switch {
	case got.status == http.StatusOK && json.Unmarshal(got.body, &stored) == nil:
		return got, acknowledged, stored.Last
	case got.status == http.StatusServiceUnavailable && got.code() == string(client.ErrUnavailable):
		return got, refused, 0
	case got.status != 0 && (got.status != http.StatusServiceUnavailable || got.code() != string(client.ErrOutcomeUnknown)):
		p.load.rig.fail(fmt.Errorf("%s publishing at %s: %d %s", p.name, address, got.status, got.body))
	}
	return got, unknown, 0
}
