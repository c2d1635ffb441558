package wire

import (
	"bytes"
	"encoding/hex"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/hops"
	"github.com/ordo-bus/ordo/message"
)

func TestADecoderThatRemembersARouteLosesNoField(t *testing.T) {
	route := envelopeWriter(nil).route(hops.New[message.Route]("w", "n", "default", []string{"n"}))
	id := envelopeWriter(nil).text(fieldID, "x")
	decoder := Decoder{Names: NewNames()}
	for _, fields := range [][]byte{slices.Concat(id, route), slices.Concat(route, id), id, slices.Concat(id, route)} {
		record := AppendRecord(nil, &Draft{Header: message.Header{Topic: message.MustParseTopic("T/a/b/c")}})
		sections := AppendText([]byte{byte(TagEnvelope)}, fields)
		record = append(record, sections...)
		le.PutUint32(record[atLength:], uint32(len(record)))
		le.PutUint32(record[atSectionsSize:], uint32(len(sections)))
		for range 2 {
			m := decoder.Decode(record, message.Live, 0)
			if routed := m.Route().WorkflowID() == "w"; m.Envelope().ID != "x" || routed != (len(fields) > len(id)) {
				t.Errorf("the fields %x decode to %v", fields, m)
			}
		}
	}
}

func output(envelope message.Envelope, route message.Route) (message.Message, Record) {
	m := message.New(message.Topic{}, message.Bytes([]byte("x"))).WithEnvelope(envelope).WithRoute(route)
	return m, AppendRecord(nil, &Draft{Payload: m.Payload().Bytes(), Rest: &m, Engine: (&Provenance{Hops: 1}).Append(nil)})
}

const someID, someTrace = "5f0c2a9e-7b1d-8c44-9a31-0d6e2f8b7c15", "9d2b6c0e41f7a35880c1d4e6b7a29f03"

func TestIdentitiesAndRoutesSurviveARecordPackedOrNot(t *testing.T) {
	ids := []string{someID, someID, strings.ToUpper(someID), someID[:35] + "g", someID[:23] + "0" + someID[24:], someID + "0", ""}
	traces := []string{someTrace, someTrace, strings.Repeat("0", 32), strings.ToUpper(someTrace), someID, ""}
	times := []time.Time{time.Unix(1798171200, 5), time.Unix(0, 0), time.Unix(-1, 5), time.Unix(0, math.MaxInt64), time.Unix(1e10, 0), {}}
	routes := []message.Route{
		{}, hops.Through(message.Route{}, "w", "in", "default"), hops.Through(hops.Through(message.Route{}, "w", "in", "default"), "w", "b", "x"),
		hops.New[message.Route]("", "", "", []string{"a"}), hops.New[message.Route]("w", "b", "", nil), hops.New[message.Route]("w", "b", "default", []string{"b", ""}),
	}
	random, decoder, packed := rand.New(rand.NewPCG(1, 2)), Decoder{Names: NewNames()}, 0
	for range 3000 {
		envelope := message.Envelope{
			ID: ids[random.IntN(len(ids))], TraceID: traces[random.IntN(len(traces))], Timestamp: times[random.IntN(len(times))].UTC(), Priority: random.IntN(4) / 3,
		}
		want, r := output(envelope, routes[random.IntN(len(routes))])
		got := decoder.Decode(r, message.Live, 0)
		if !bytes.Equal(r.TraceID(), []byte(envelope.TraceID)) || r.PackedTraceID() != nil && hex.EncodeToString(r.PackedTraceID()) != envelope.TraceID {
			t.Fatalf("%v has the trace %q, or %x", want, r.TraceID(), r.PackedTraceID())
		}
		if PartsOf(&got).packed != nil {
			packed++
		}
		got = got.Clone()
		clear(r)
		if got.String() != want.String() || got.WithInputs().String() != want.String() || !got.WithEnvelope(message.Envelope{}).Envelope().IsZero() {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
	if packed < 50 {
		t.Errorf("only %d were packed", packed)
	}
}

func TestDecodingAWorkflowsOutputsAllocatesNothing(t *testing.T) {
	envelope := message.Envelope{ID: someID, TraceID: someTrace, Timestamp: time.Unix(1798171200, 5)}
	_, left := output(envelope, hops.Through(message.Route{}, "w", "way", "left"))
	_, right := output(envelope, hops.Through(message.Route{}, "w", "way", "right"))
	decoder, m := Decoder{Names: NewNames()}, new(message.Message)
	if n := testing.AllocsPerRun(100, func() {
		decoder.DecodeInto(m, left, message.Live, 0)
		decoder.DecodeInto(m, right, message.Live, 0)
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
