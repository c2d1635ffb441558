package wire_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/hops"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/internal/wire/wiretest"
	"github.com/ordo-bus/ordo/message"
)

// Each short cut through a record must agree with the long way.
func FuzzRecord(f *testing.F) {
	made := message.Message{}.WithRoute(hops.Through(message.Route{}, "w", "in", "default")).WithEnvelope(message.Envelope{
		ID: "00000000-0000-4000-8000-000000000001", TraceID: "0af7651916cd43dd8448eb211c80319c", Timestamp: time.Unix(1, 2),
	})
	output := wiretest.Draft("a/b", "{}")
	output.Rest, output.Engine = &made, (&wire.Provenance{Hops: 1, SessionID: "s", Trail: "\x01", Lookups: []uint64{3}}).Append(nil)
	for _, r := range [][]byte{encode(fullMessage().WithMetadata(message.Metadata{}.WithText("a", "b"))), encode(made), wiretest.Records(output), wiretest.Records(wiretest.Void("i"))} {
		f.Add(r, false)
		f.Add(r, true)
	}
	f.Fuzz(func(t *testing.T, data []byte, mendLength bool) {
		if data = slices.Clone(data); mendLength && len(data) >= 4 {
			binary.LittleEndian.PutUint32(data, uint32(len(data)))
		}
		usual, _ := wire.CutUsual(data, quote, len(data))
		r, rest, err := wire.Cut(data)
		if usual > 0 && (err != nil || !r.WellFormed() || !r.ValidTopic() || r.Continues()) {
			t.Fatal("CutUsual passed a record that the screen would not")
		} else if err != nil {
			return
		}
		if len(r)+len(rest) != len(data) || r.ValidTopic() != (r.Topic("T").Validate() == nil) {
			t.Fatalf("Cut left %d of %d bytes, and ValidTopic is %v for %q", len(rest), len(data), r.ValidTopic(), r.Topic("T"))
		}
		r.Provenance()
		r.Ancestry(nil)
		m := decoder().Decode(r, message.Live, 0)
		text := m.AppendJSON(nil)
		if !r.WellFormed() {
			return
		}
		if !json.Valid(text) {
			t.Fatalf("it prints as %s", text)
		}
		latest, version, conditional := r.Needs()
		if wantVersion, want := r.Condition(); version != wantVersion || conditional != want || latest != slices.Max(append(m.Inputs(), r.Cause())) {
			t.Fatalf("Needs gives %d, %d and %v for %s", latest, version, conditional, text)
		}
		if string(r.TraceID()) != m.Envelope().TraceID || r.Route().WorkflowID() != m.Route().WorkflowID() {
			t.Fatalf("the trace is %q and the workflow %q in %s", r.TraceID(), r.Route().WorkflowID(), text)
		}
		if again := encode(m); !again.WellFormed() || !bytes.Equal(again.Payload(), r.Payload()) {
			t.Fatalf("%s cannot be published again", text)
		}
	})
}

// rewrite decodes a frame's body, and encodes what it understood. It returns nil if the kind has no layout of its own.
func rewrite(kind wire.Kind, body []byte) ([]byte, error) {
	switch kind {
	case wire.KindOpen:
		o, err := wire.ReadOpen(body)
		return o.Append(nil), err
	case wire.KindOpened:
		o, err := wire.ReadOpened(body)
		return o.Append(nil), err
	case wire.KindRegister:
		r, err := wire.ReadRegister(body)
		return r.Append(nil), err
	case wire.KindRegistered:
		name, refusal, err := wire.ReadRegistered(body)
		return wire.AppendRegistered(nil, name, refusal), err
	case wire.KindSubscribe:
		s, err := wire.ReadSubscribe(body)
		if err != nil {
			return nil, err
		}
		return s.Append(nil), nil
	case wire.KindAck:
		first, outcomes, err := wire.ReadAck(body, nil)
		return wire.AppendAck(nil, first, outcomes), err
	case wire.KindCall:
		method, in, err := wire.ReadCall(body)
		return wire.AppendCall(nil, method, in), err
	case wire.KindError:
		return wire.AppendError(nil, problem.From(wire.ReadError(body), problem.Internal)), nil
	case wire.KindAnswer:
		out, err := wire.ReadAnswer(body)
		var page wire.Lineage
		if err == nil && page.UnmarshalBinary(out) == nil {
			out, err = page.MarshalBinary()
		}
		return wire.AppendAnswer(nil, nil, out), err
	case wire.KindNames:
		return nil, wire.NewNames().Learn(body)
	case wire.KindPublish:
		_, _, _, err := wire.ReadPublish(body)
		return nil, err
	case wire.KindLive:
		_, _, _, err := wire.ReadLive(body)
		return nil, err
	case wire.KindCached:
		_, _, _, err := wire.CutCached(body)
		return nil, err
	}
	return nil, nil
}

func FuzzFrames(f *testing.F) {
	refusal := problem.New(problem.Conflict, "cause").In("place").Fix("mend")
	record := wiretest.Stamped(1, wiretest.Draft("i", "1"))
	page, _ := (&wire.Lineage{Steps: []wire.Step{{Sequence: 1, Record: record}}}).MarshalBinary()
	live, start := wire.BeginLive(nil, 1)
	cached, _ := wire.BeginFrame(nil, wire.KindCached)
	for i, frames := range [][]byte{
		wire.Register{Name: "T", Schema: 1}.Append(wire.Open{Publisher: 1}.Append(nil)),
		wire.AppendRegistered(wire.Opened{Known: true}.Append(nil), "T", refusal),
		(&wire.Subscribe{Filters: []message.Filter{{}}, Where: "true", Group: "g"}).Append(nil),
		wire.AppendAck(wire.AppendError(nil, refusal), 1, []wire.Outcome{{Count: 1, Sequence: 2}, {Count: 1, Refusal: refusal}}),
		wire.AppendAnswer(wire.AppendCall(nil, "m", []byte("{}")), nil, page),
		wire.AppendNames(nil, []wire.Name{{ID: 1, Text: "T"}, {Text: "T"}, {ID: 2, Text: "T"}, {Application: true, ID: 2, Text: "a"}}),
		wire.EndLive(append(live, record...), start, 1),
		wire.EndFrame(wire.AppendCached(cached, 1, record), 0),
	} {
		f.Add(frames, uint8(i), i%2 == 0)
	}
	f.Fuzz(func(t *testing.T, stream []byte, seed uint8, keep bool) {
		reader := wire.NewFrameReader(&choppy{data: stream, random: rand.New(rand.NewPCG(uint64(seed), 0))}, 1<<20)
		reader.Keep(keep)
		for rest := stream; ; {
			kind, body, err := reader.Next()
			whole := len(rest) >= wire.FrameHeaderSize && uint64(binary.LittleEndian.Uint32(rest)) <= uint64(len(rest)-wire.FrameHeaderSize)
			if whole != (err == nil) || errors.Is(err, io.EOF) != (len(rest) == 0) {
				t.Fatalf("with %d bytes left: %v", len(rest), err)
			} else if err != nil {
				return
			}
			if byte(kind) != rest[4] || len(body) != int(binary.LittleEndian.Uint32(rest)) || !bytes.HasPrefix(rest[wire.FrameHeaderSize:], body) {
				t.Fatal("the frame is not the one in the stream")
			}
			rest = rest[wire.FrameHeaderSize+len(body):]
			if once, err := rewrite(kind, body); err == nil && once != nil {
				if twice, err := rewrite(kind, once[wire.FrameHeaderSize:]); err != nil || !bytes.Equal(once, twice) {
					t.Fatalf("a frame of kind %d was %q, and is then %q, %v", kind, once, twice, err)
				}
			}
		}
	})
}

func TestAnAckCannotCountPastAFrame(t *testing.T) {
	ack := wire.AppendAck(nil, 1, []wire.Outcome{{Count: 1<<64 - 1}, {Count: 2}}) // the sum is 1
	if _, _, err := wire.ReadAck(ack[wire.FrameHeaderSize:], nil); !problem.Has(err, problem.Protocol) {
		t.Errorf("got %v", err)
	}
}
