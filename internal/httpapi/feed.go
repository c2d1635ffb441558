package httpapi

import (
	"cmp"
	"context"
	"io"
	"strconv"
	"strings"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/registry"
	"github.com/ordo-bus/ordo/internal/transport"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// position is how far a reader has come. As text it is BUS.EPOCH.SEQUENCE,
// with .CACHED added inside a snapshot.
type position struct {
	wire.Position
	// cached, unless 0, is the last cached message that the reader has. It
	// lacks those after it up to Sequence, and all that followed Sequence.
	cached uint64
}

func (p position) append(dst []byte) []byte {
	dst = append(strconv.AppendUint(dst, p.Bus, 10), '.')
	dst = append(strconv.AppendUint(dst, p.Epoch, 10), '.')
	if dst = strconv.AppendUint(dst, p.Sequence, 10); p.cached != 0 {
		dst = strconv.AppendUint(append(dst, '.'), p.cached, 10)
	}
	return dst
}

func parsePosition(text string) (p position, _ *problem.Problem) {
	parts := strings.SplitN(text, ".", 4)
	valid := len(parts) >= 3
	for i, into := range []*uint64{&p.Bus, &p.Epoch, &p.Sequence, &p.cached}[:len(parts)] {
		var err error
		*into, err = strconv.ParseUint(parts[i], 10, 64)
		valid = valid && err == nil && *into != 0
	}
	if !valid || p.cached > p.Sequence || p.Sequence >= 1<<63 {
		return p, problem.New(problem.Usage, "%.100q is not a position", text).Fix("give one that this server sent, whole; for a sequence number use from")
	}
	return p, nil
}

// The names of events.
const (
	eventMessage   = "message"
	eventLeave     = "leave"
	eventSnapshot  = "snapshot"
	eventEvict     = "evict"
	eventHeartbeat = "heartbeat"
	eventEdit      = "edit"
	eventProblem   = "problem"
)

// feed turns a subscription's frames into events. It holds one batch of
// frames at a time, so a slow reader's backlog stays in the journal.
type feed struct {
	transport *transport.Server
	caller    transport.Caller
	request   wire.Subscribe
	source    transport.Stream
	types     *registry.Registry
	names     *registry.Mirror
	decoder   wire.Decoder

	// at is just after the event being emitted.
	at position
	// resumed is set while the rest of a snapshot that was cut is being sent.
	resumed bool
	data    []byte
}

// emitter takes an event, whose JSON is data or else a large message. Both are valid only during the call.
type emitter func(name string, data []byte, big *large) error

// openFeed subscribes, from a position if there is one.
//
// A snapshot that was cut is not kept. It is in sequence order, so what the
// reader lacks is what a new snapshot has between the two numbers of its
// position. All that has changed since follows from the journal.
func (a *API) openFeed(ctx context.Context, caller transport.Caller, request wire.Subscribe, after *position) (*feed, error) {
	f := &feed{transport: a.Transport, caller: caller, request: request, types: a.Bus.Names, names: a.Bus.Names.Mirror()}
	f.decoder.Names = f.names.Names
	f.at.Position, _ = a.Bus.Relay.Head() // no later than the snapshot, whose own number comes only at its end
	if after != nil {
		f.at.Sequence, f.at.cached, f.resumed = after.Sequence, after.cached, after.cached != 0
		f.request.Seen, f.request.From, f.request.Snapshot = after.Position, after.Sequence+1, false
		if request = f.request; f.resumed {
			request.Snapshot, request.Follow, request.Conflate = true, false, false
		}
	}
	return f, f.subscribe(ctx, request)
}

func (f *feed) subscribe(ctx context.Context, request wire.Subscribe) error {
	source, err := f.transport.Subscribe(ctx, f.caller, &request)
	if err == nil {
		f.close()
		f.source = source
	}
	return err
}

func (f *feed) close() {
	if f.source != nil {
		f.source.Close()
	}
}

// step emits the events of the next batch of frames. At the end of a stream that does not follow it returns io.EOF.
func (f *feed) step(ctx context.Context, emit emitter) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	frames, err := f.source.Next(ctx)
	// The grant ends a moment before ctx does, and nothing stored after its end may go out.
	if err = cmp.Or(context.Cause(f.caller.Grant.Context()), err); err != nil {
		return err
	}
	f.names.Refresh()
	for kind, body := range wire.Frames(frames) {
		switch kind {
		case wire.KindCached:
			err = f.cached(body, emit)
		case wire.KindLive:
			err = f.live(body, emit)
		case wire.KindSnapshotEnd:
			if err = f.snapshotEnd(body, emit); err == nil && f.resumed {
				f.resumed = false
				return f.subscribe(ctx, f.request)
			}
		case wire.KindEnd:
			err = io.EOF
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *feed) cached(body []byte, emit emitter) error {
	for len(body) > 0 {
		relayed, r, rest, err := wire.CutCached(body)
		if err != nil {
			return err
		}
		if body = rest; f.resumed && (r.Sequence() <= f.at.cached || r.Sequence() > f.at.Sequence) {
			continue
		}
		f.at.cached, f.at.Sequence = r.Sequence(), max(f.at.Sequence, r.Sequence())
		if err := f.emitRecord(r, message.Cached, relayed, emit); err != nil {
			return err
		}
	}
	return nil
}

func (f *feed) snapshotEnd(body []byte, emit emitter) error {
	fields := wire.ReadFields(body)
	taken := fields.Uint()
	if f.at.cached = 0; !f.resumed {
		f.at.Sequence = taken
	}
	f.data = strconv.AppendUint(append(f.data[:0], `{"sequenceNumber":`...), f.at.Sequence, 10)
	f.data = strconv.AppendUint(append(f.data, `,"completeAt":`...), taken, 10)
	return emit(eventSnapshot, append(f.data, '}'), nil)
}

func (f *feed) live(body []byte, emit emitter) error {
	relayed, through, records, err := wire.ReadLive(body)
	if err != nil {
		return err
	}
	for r := range wire.Records(records) {
		if f.at.Sequence = r.Sequence(); r.Type() == wire.TypeEviction {
			err = emit(eventEvict, r.Payload(), nil)
		} else {
			err = f.emitRecord(r, message.Live, relayed, emit)
		}
		if err != nil {
			return err
		}
	}
	if f.at.Sequence = through; len(records) > 0 {
		return nil
	}
	return emit(eventHeartbeat, append(strconv.AppendUint(append(f.data[:0], `{"sequenceNumber":`...), through, 10), '}'), nil)
}

// readable returns a record's message with its payload as JSON. What cannot be decoded stays bytes.
func readable(types *registry.Registry, decoder *wire.Decoder, r wire.Record, delivery message.Delivery, relayed int64) message.Message {
	m := decoder.Decode(r, delivery, relayed)
	if !r.Voided() || m.Payload().Size() > 0 {
		if payload, err := types.ToJSON(r.Type(), m.Payload()); err == nil {
			return m.WithPayload(payload)
		}
	}
	return m
}

func (f *feed) emitRecord(r wire.Record, delivery message.Delivery, relayed int64, emit emitter) error {
	m := readable(f.types, &f.decoder, r, delivery, relayed)
	name := eventMessage
	if r.Left() {
		name = eventLeave
	}
	if m.Payload().Size() > largeBytes {
		return emit(name, nil, newLarge(m))
	}
	data := m.AppendJSON(f.data[:0])
	if len(data) <= flushBytes {
		f.data = data
	}
	return emit(name, data, nil)
}
