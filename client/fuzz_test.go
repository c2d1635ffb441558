package client

import (
	"bytes"
	"encoding/json"
	"net"
	"slices"
	"testing"

	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// unheard is a socket that takes anything.
type unheard struct{ net.Conn }

func (unheard) Write(p []byte) (int, error) { return len(p), nil }
func (unheard) Close() error                { return nil }

// FuzzServersFrames gives each of the client's readers a well-framed body of any content.
func FuzzServersFrames(f *testing.F) {
	quote := wire.NewTypeID(wire.SchemaJSON, 1)
	m := message.New(message.MustParseTopic("Quote/a/b/c"), message.JSON([]byte("1"))).WithInputs(1).WithMetadata(message.Metadata{}.WithText("k", "v"))
	record := wire.AppendRecord(nil, &wire.Draft{Type: quote, Header: m.Header(), Payload: []byte("1"), Rest: &m})
	live, start := wire.BeginLive(nil, 1)
	page, _ := (&wire.Lineage{Steps: []wire.Step{{Sequence: 1, Record: record}}}).MarshalBinary()
	names := wire.AppendNames(nil, []wire.Name{{ID: uint64(quote), Text: "Quote"}})[wire.FrameHeaderSize:]
	for _, frame := range [][]byte{
		wire.EndLive(slices.Concat(live, record, wire.Eviction(1)), start, 2),
		wire.AppendAck(nil, 1, []wire.Outcome{{Count: 1, Sequence: 1}, {Count: 2, Culprit: 1, Refusal: problem.New(problem.TypeRetired, "gone")}}),
		wire.AppendAnswer(nil, nil, page),
	} {
		f.Add(names, frame[wire.FrameHeaderSize:])
	}
	f.Add(names, wire.AppendCached(nil, 1, record))

	f.Fuzz(func(t *testing.T, names, body []byte) {
		c := newClient(t.Context(), Options{}, 0)
		defer c.end(errClosed)
		saying := func(kind wire.Kind) *link {
			framed := func(kind wire.Kind, body []byte) []byte {
				frame, start := wire.BeginFrame(nil, kind)
				return wire.EndFrame(append(frame, body...), start)
			}
			frames := slices.Concat(framed(wire.KindNames, names), framed(kind, body), wire.AppendFrame(nil, wire.KindSnapshotEnd, 1))
			l := &link{conn: &dial.Conn{Conn: unheard{}}, socket: unheard{}, names: wire.NewNames(), catalog: &c.catalog}
			l.frames = wire.NewFrameReader(bytes.NewReader(frames), len(frames))
			l.frames.Keep(true)
			return l
		}
		handed := 0
		handle := func(m message.Message) error {
			if handed++; !json.Valid(m.AppendJSON(nil)) || m.Clone().String() != m.String() {
				t.Errorf("a handler got %s", m)
			}
			return nil
		}

		if snapshot, err := readSnapshot(saying(wire.KindCached), &wire.Subscribe{}); err == nil {
			for m := range snapshot.All() {
				_ = handle(m)
			}
			if handed != snapshot.Len() {
				t.Errorf("a snapshot of %d yields %d", snapshot.Len(), handed)
			}
		}

		s := stream{client: c, inView: map[string]uint64{}}
		if s.deliver(t.Context(), saying(wire.KindLive), &Handlers{Message: handle, Void: handle}) == nil {
			t.Error("a stream with no end has ended well")
		}

		var page lineagePage
		if refusal, err := c.callOn(saying(wire.KindAnswer), wire.CallLineage, nil, &page); refusal == nil && err == nil {
			for _, step := range page.Steps {
				if step.Record != nil {
					_ = handle((&wire.Decoder{Names: page.names}).Decode(step.Record, message.Live, 0))
				}
			}
		}

		p := &c.publisher
		sent := p.newFrame(true)
		sent.data, sent.count = slices.Concat(sent.data, record, record, record), 3
		p.queue, p.sent, p.names = []*frame{sent}, 1, wire.NewNames()
		if _, err := p.readAnswer(saying(wire.KindAck)); (err == nil) != sent.answered.Load() {
			t.Errorf("the answer gave %v, and the frame's being answered is %v", err, sent.answered.Load())
		} else if err == nil {
			sent.outcomeOf(sent.count - 1)
		}
	})
}
