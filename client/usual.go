package client

import (
	"context"
	"time"

	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// addUsual is add for what nearly every Send is: a plain message with the type of
// the one before, for a frame that is filling. It fills in m's header. Anything
// else, and every fault, it leaves to add, by returning the zero Pending.
func (p *publisher) addUsual(ctx context.Context, m *wire.Parts) (pending Pending) {
	h := &m.Header
	checked, err := m.Payload.Checked()
	if err != nil || !m.Plain() || h.Voided || h.CacheMode > message.DoNotCache || ctx.Err() != nil {
		return Pending{}
	}
	m.Payload = checked // so that add need not check it again
	p.mu.Lock()
	f, id := p.filling, p.last.id
	if f == nil || p.closed || !p.hasRoom() ||
		h.Topic.Type != p.last.name || wire.NewTypeID(h.PayloadSchemaID, h.PayloadTemplateID) != p.last.given || h.Topic.Type == "" || id.System() ||
		id.JSON() && !checked.IsJSON() || id.Encoded() && checked.IsJSON() ||
		wire.HeaderSize+3*message.MaxTopicPart+checked.Size() > p.maxMessageBytes {
		p.mu.Unlock()
		return Pending{}
	}
	givenNumber, before := h.ApplicationSequenceNumber, len(f.data)
	if givenNumber == 0 {
		h.ApplicationSequenceNumber = p.appSequence + 1
	}
	if h.PublicationNanoTime == 0 {
		h.PublicationNanoTime = f.now()
	}
	var added bool
	if f.data, added = wire.AppendPlain(f.data, h, id, p.client.options.ServerEdits, checked.Bytes()); added {
		pending = Pending{f, f.count, 1}
		f.count, f.units, p.appSequence = f.count+1, f.units+1, h.ApplicationSequenceNumber
		p.numbered, p.units, p.bytes = p.numbered+1, p.units+1, p.bytes+len(f.data)-before
		if len(f.data) >= frameBytes {
			p.filling = nil
			p.wakeWriter()
		}
	}
	p.mu.Unlock()
	h.ApplicationSequenceNumber = givenNumber
	return pending
}

// now reads one clock, where time.Now reads two.
func (f *frame) now() int64 { return f.begun.UnixNano() + int64(time.Since(f.begun)) }
