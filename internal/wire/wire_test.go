package wire_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ordo-bus/ordo/internal/hops"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

var quote = wire.NewTypeID(wire.SchemaJSON, 1)

func decoder() *wire.Decoder {
	names := wire.NewNames()
	names.Add(wire.Name{ID: uint64(quote), Text: "Quote"})
	names.Add(wire.Name{Application: true, ID: 4, Text: "pricer"})
	return &wire.Decoder{Names: names}
}

func fullMessage() message.Message {
	return message.New(message.Topic{}, message.JSON([]byte(`{"n":9007199254740993}`))).WithHeader(message.Header{
		Topic:          message.MustParseTopic("Quote/ebs/fx/EUR/USD"),
		SequenceNumber: 9007199254740993, SequencerNanoTime: 2, RelayNanoTime: 3, MessageType: message.Cached,
		ApplicationID: 4, ApplicationName: "pricer", ApplicationSequenceNumber: 5, PublicationNanoTime: -6,
		Voided: true, Editable: true, CacheMode: message.CacheForever,
		PayloadSchemaID: wire.SchemaJSON, PayloadTemplateID: 1, CauseSequenceNumber: 9,
	}).
		WithEnvelope(message.Envelope{
			ID: "i", TraceID: "t", CorrelationID: "c", Timestamp: time.Date(1500, 1, 2, 3, 4, 5, 6, time.UTC),
			Metadata:   message.Metadata{}.WithText("k", strings.Repeat("v", 20000)),
			SequenceID: "s", SequenceNumber: 1, SequenceSize: 2, Expiration: 3, Priority: -4, ReplyTo: "r", FormatIndicator: "f",
			RetryCount: 5, ControlMessage: true, OrigDest: "o", FailureReason: "why", ExceptionDetail: "x",
		}).
		WithRoute(hops.Through(hops.Through(message.Route{}, "w", "in", "default"), "w", "price", "error")).
		WithInputs(1, 300)
}

func encode(m message.Message) wire.Record {
	d := wire.Draft{Header: m.Header(), Type: quote, Payload: m.Payload().Bytes(), Rest: &m}
	return wire.AppendRecord(nil, d.If(7))
}

func TestEveryFieldSurvivesARecord(t *testing.T) {
	want := fullMessage()
	r, rest, err := wire.Cut(encode(want))
	if err != nil || len(rest) > 0 || !r.WellFormed() {
		t.Fatalf("Cut left %d bytes, %v", len(rest), err)
	}
	r.Stamp(9007199254740993, 2, 4)
	if diff := cmp.Diff(want.String(), decoder().Decode(r, message.Cached, 3).String()); diff != "" {
		t.Error(diff)
	}
	if version, conditional := r.Condition(); version != 7 || !conditional || r.LatestInput() != 300 {
		t.Errorf("condition %d, %v; latest input %d", version, conditional, r.LatestInput())
	}
}

// The layout is stored, so it may never change.
func TestAPlainRecordsBytes(t *testing.T) {
	r := wire.Record(wire.AppendRecord(nil, &wire.Draft{Type: quote, Payload: []byte("7"), Header: message.Header{
		Topic: message.MustParseTopic("Quote/a/bc/d"), ApplicationSequenceNumber: 3, PublicationNanoTime: 4, CauseSequenceNumber: 5,
		Editable: true, CacheMode: message.CacheForever,
	}}))
	r.Stamp(1, 2, 6)
	want := "45000000" + "00000000" + "0100000000000000" + "0200000000000000" + "0300000000000000" + "0400000000000000" +
		"0500000000000000" + "06000000" + "06" + "01000100" + "01000000" + "010201" + "61626364" + "37"
	if got := hex.EncodeToString(r); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func withSections(sections ...byte) wire.Record {
	r := wire.AppendRecord(nil, &wire.Draft{Type: quote, Payload: append(sections, '1'), Header: message.Header{Topic: message.MustParseTopic("Quote/s/g/i")}})
	r[4] = byte(len(sections))
	return r
}

func TestWhichSectionsAClientMaySend(t *testing.T) {
	for name, c := range map[string]struct {
		record wire.Record
		want   bool
	}{
		"an unknown one":          {withSections(20, 2, 9, 9), true},
		"an unknown field":        {withSections(1, 3, 99, 1, 9), true},
		"the engine's":            {withSections(32, 1, 0), false},
		"one twice":               {withSections(3, 1, 0, 3, 1, 1), false},
		"a field twice":           {withSections(1, 6, 2, 1, 'a', 2, 1, 'b'), false},
		"two spellings of an id":  {withSections(append([]byte{1, 45, 1, 1, 'a', 21, 40}, make([]byte, 40)...)...), false},
		"one that overruns":       {withSections(20, 9, 0), false},
		"metadata that is a list": {withSections(1, 4, 5, 2, '[', ']'), false},
		"an input of zero":        {withSections(2, 1, 0), false},
	} {
		if got := c.record.WellFormed(); got != c.want {
			t.Errorf("%s: got %v", name, got)
		} else if payload := decoder().Decode(c.record, message.Live, 0).Payload().String(); payload != "1" {
			t.Errorf("%s: the payload is %q", name, payload)
		}
	}
}

func TestBodiesRoundTrip(t *testing.T) {
	refusal := problem.New(problem.Conflict, "cause").In("place").Fix("mend")
	outcomes := []wire.Outcome{{Count: 2, Sequence: 1 << 60}, {Count: 3, Culprit: 1, Refusal: refusal}}
	first, back, err := wire.ReadAck(wire.AppendAck(nil, 5, outcomes)[wire.FrameHeaderSize:], nil)
	if diff := cmp.Diff(outcomes, back); err != nil || first != 5 || diff != "" {
		t.Errorf("ack: %d, %v, %s", first, err, diff)
	}
	filter, _ := message.ParseFilter("Quote/*/fx")
	request := &wire.Subscribe{Filters: []message.Filter{{}, filter}, Snapshot: true, From: 1, Seen: wire.Position{Bus: 2, Epoch: 3, Sequence: 4}, Follow: true, To: 5}
	body := request.Append(nil)[wire.FrameHeaderSize:]
	got, err := wire.ReadSubscribe(append(body, "a later version's field"...))
	if diff := cmp.Diff(request, got, cmp.AllowUnexported(message.Filter{})); err != nil || diff != "" {
		t.Errorf("subscribe: %v, %s", err, diff)
	}
	for cut := range body {
		if _, err := wire.ReadSubscribe(body[:cut]); err == nil {
			t.Errorf("a request cut to %d bytes passed", cut)
		}
	}
}

type choppy struct {
	data   []byte
	random *rand.Rand
}

func (c *choppy) Read(p []byte) (int, error) {
	if len(c.data) == 0 {
		return 0, io.EOF
	}
	n := copy(p, c.data[:1+c.random.IntN(min(len(c.data), 1<<c.random.IntN(21)))])
	c.data = c.data[n:]
	return n, nil
}

func TestFramesComeOutWholeHoweverTheyArrive(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		var stream []byte
		var want [][]byte
		for i := range 60 {
			body := bytes.Repeat([]byte{byte(i)}, random.IntN(1<<random.IntN(21)))
			frame, start := wire.BeginFrame(stream, wire.Kind(i))
			stream, want = wire.EndFrame(append(frame, body...), start), append(want, body)
		}
		reader := wire.NewFrameReader(&choppy{stream, random}, 1<<20)
		kept := map[int][]byte{}
		for i := range want {
			keep := i/10%2 == 0
			reader.Keep(keep)
			kind, body, err := reader.Next()
			if err != nil || int(kind) != i || !bytes.Equal(body, want[i]) {
				t.Fatalf("seed %d, frame %d: kind %d, %d bytes, %v", seed, i, kind, len(body), err)
			}
			if keep {
				kept[i] = body
			}
		}
		for i, body := range kept {
			if !bytes.Equal(body, want[i]) {
				t.Fatalf("seed %d: kept frame %d was overwritten", seed, i)
			}
		}
		if _, _, err := reader.Next(); !errors.Is(err, io.EOF) {
			t.Fatalf("at the end: %v", err)
		}
	}
}

func TestAFramesClaimedSizeCostsNoMemory(t *testing.T) {
	claim := []byte{0, 0, 0, 4, 2, 'x'} // 64 MiB
	if _, _, err := wire.NewFrameReader(bytes.NewReader(claim), 1<<20).Next(); !problem.Has(err, problem.TooLarge) {
		t.Errorf("over the limit: %v", err)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, _, err := wire.NewFrameReader(bytes.NewReader(claim), 1<<30).Next()
	runtime.ReadMemStats(&after)
	if spent := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, io.ErrUnexpectedEOF) || spent > 1<<20 {
		t.Errorf("%v, after allocating %d bytes", err, spent)
	}
}
