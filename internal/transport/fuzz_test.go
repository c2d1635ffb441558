package transport

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/disk/disktest"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/internal/wire/wiretest"
	"github.com/ordo-bus/ordo/message"
)

// site is a server on a folder in memory.
type site struct {
	*Server
	folder *disktest.Folder
}

var siteOptions = bus.Options{CacheTTL: time.Hour, CacheMaxBytes: 1 << 30, Journal: journal.Options{Lazy: true}}

func openSite(folder *disktest.Folder) (site, error) {
	b, err := bus.Open(folder, siteOptions)
	if err != nil {
		return site{}, err
	}
	s, err := New(b, Options{MaxMessageBytes: 64 << 10, MaxConnections: 8, MaxSubscriptions: 2048, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return site{}, errors.Join(err, b.Close())
	}
	return site{s, folder}, nil
}

func (s site) close() {
	s.Close()
	_ = s.bus.Close()
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// newSite has the type T, and the editable value T/s/g/i.
func newSite(t testing.TB) site {
	s := must(openSite(disktest.New()))(t)
	must(s.names.Type("T", wire.SchemaJSON, s.bus.Sequencer))(t)
	value := wiretest.Draft("i", `{"a":1}`)
	value.Header.Editable = true
	must(s.bus.Sequencer.Commit(wiretest.Records(value)))(t)
	return s
}

// script is a client that says its piece, and keeps what it hears.
type script struct {
	net.Conn
	*httptest.ResponseRecorder
	says io.Reader

	mu    sync.Mutex
	heard bytes.Buffer
}

func (s *script) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return s, bufio.NewReadWriter(bufio.NewReader(s), nil), nil
}

func (s *script) Read(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.says.Read(p)
}

func (s *script) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.heard.Write(p)
}

// converse serves one connection to its end, and returns the frames that the server sent.
func (s site) converse(t testing.TB, frames []byte) []byte {
	unused, other := net.Pipe()
	defer other.Close()
	client := &script{Conn: unused, ResponseRecorder: httptest.NewRecorder(), says: bytes.NewReader(frames)}
	request := httptest.NewRequestWithContext(access.With(t.Context(), access.Owner()), http.MethodGet, wire.Path, nil)
	request.Header.Set("Upgrade", wire.Protocol)
	if err := s.Upgrade(client, request); err != nil && !problem.Has(err, problem.Unavailable) {
		t.Fatal(err)
	}
	must(s.bus.Sequencer.LastNumber(0))(t) // all that was proposed has then been stored
	client.mu.Lock()
	defer client.mu.Unlock()
	_, answers, _ := bytes.Cut(client.heard.Bytes(), []byte("\r\n\r\n"))
	return answers
}

// between parts the frames of an input, each a kind and a body, so that their lengths stay right as they grow.
var between = []byte("\n~\n")

func framesOf(input []byte) (frames []byte) {
	for piece := range bytes.SplitSeq(input, between) {
		if len(piece) == 0 || piece[0] == 0 { // bytes that need be no frame
			frames = append(frames, piece[min(1, len(piece)):]...)
			continue
		}
		kind, body := wire.Kind(piece[0]), slices.Clone(piece[1:])
		if method, in, found := bytes.Cut(body, []byte(" ")); kind == wire.KindCall && found {
			frames = wire.AppendCall(frames, string(method), in)
			continue
		}
		if at := wire.PublishHeaderSize; kind == wire.KindPublish && len(body) >= at+wire.HeaderSize && !wire.Record(body[at:]).Continues() {
			binary.LittleEndian.PutUint32(body[at:], uint32(len(body)-at))
		}
		var start int
		frames, start = wire.BeginFrame(frames, kind)
		frames = wire.EndFrame(append(frames, body...), start)
	}
	return frames
}

func conversations() (inputs [][]byte) {
	piece := func(frame []byte) []byte { return frame[wire.FrameHeaderSize-1:] }
	publish := func(first uint64, drafts ...*wire.Draft) []byte {
		header := make([]byte, wire.PublishHeaderSize)
		wire.PutPublishHeader(header, first, 0)
		return slices.Concat([]byte{byte(wire.KindPublish)}, header, wire.Atomic(wiretest.Records(drafts...)))
	}
	subscribe := func(request wire.Subscribe) []byte {
		filter, _ := message.ParseFilter("T/*/g")
		request.Filters = []message.Filter{{}, filter}
		return piece(request.Append(nil))
	}
	call := func(text string) []byte { return append([]byte{byte(wire.KindCall)}, text...) }
	open, labelled := piece(wire.Open{Publisher: 1}.Append(nil)), wiretest.Draft("l", "1")
	labelled.Rest = new(message.Message{}.WithMetadata(message.Metadata{}.WithText("k", "v")).WithInputs(1))
	for _, pieces := range [][][]byte{
		{open, piece(wire.Register{Name: "U", Schema: wire.SchemaBytes}.Append(nil)), publish(1, labelled), publish(1, labelled), {byte(wire.KindClose)}},
		{open, publish(1, wiretest.Draft("a", "1").If(0), wiretest.Void("i")), publish(3, wire.SystemDraft(wire.TypePosition, "anonymous", "p", wire.NamedPosition{}))},
		{{byte(wire.KindAskLast)}, subscribe(wire.Subscribe{Snapshot: true, Where: "payload.a > 0"}), subscribe(wire.Subscribe{From: 1, To: 2, Everything: true})},
		{subscribe(wire.Subscribe{Follow: true, Conflate: true}), {byte(wire.KindHandled), 1, 1}},
		{subscribe(wire.Subscribe{Follow: true, Group: "g"}), {byte(wire.KindHandled), 3, 1}},
		{call(`edit {"id":"e","topic":"T/s/g/i","patch":{"a":null,"b":[1]},"timeoutMs":9}`), call(`answerEdit {"id":"e","accept":true}`), call(`voidMatching {"filters":["T"]}`)},
		{call(`lead {"candidate":"c","leaseMs":100}`), call(`renew {"fence":4}`), call("applications "), call(`resign {"fence":4}`), call("groups "), call(`deleteGroup {"name":"g"}`)},
		{call(`retireType {"name":"T"}`), call(`addSchema {"encoding":"custom","types":[{"name":"T","schemaId":1,"templateId":2}]}`), call(`types {"after":{}}`), call(`type {"name":"T"}`)},
		{call(`declareType {"encoding":"flexible","types":[{"name":"V"}]}`), call(`decode {"schemaId":65537,"templateId":1,"payload":"e30="}`), call("head ")},
	} {
		inputs = append(inputs, bytes.Join(pieces, between))
	}
	return inputs
}

// Whatever a client sends, it gets whole frames, and the bus keeps only what every reader can take.
func FuzzConnection(f *testing.F) {
	for _, input := range conversations() {
		f.Add(input)
	}
	template := newSite(f)
	template.close()
	f.Fuzz(func(t *testing.T, input []byte) {
		s := must(openSite(template.folder.Killed()))(t)
		defer s.close()
		defer time.AfterFunc(300*time.Millisecond, s.cancel).Stop() // some calls rightly wait for minutes
		answers := wire.NewFrameReader(bytes.NewReader(s.converse(t, framesOf(input))), wire.MaxMessageCeiling)
		for {
			kind, body, err := answers.Next()
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil || kind < wire.KindError || kind == wire.KindError && problem.Has(wire.ReadError(body), problem.Internal) {
				t.Fatalf("the server sent a frame of kind %d: %q, %v", kind, body, err)
			}
		}
		names := s.names.Mirror()
		names.Refresh()
		reader := must(s.bus.Journal.ReadFrom(1))(t)
		defer reader.Close()
		for batch, err := reader.Next(); err == nil; batch, err = reader.Next() {
			for r := range wire.Records(batch.Records) {
				m := (&wire.Decoder{Names: names.Names}).Decode(r, message.Live, 0)
				if text := m.AppendJSON(nil); m.Topic().Validate() != nil || !r.WellFormed() || !json.Valid(text) || r.LatestInput() >= r.Sequence() {
					t.Fatalf("the bus stored %s", text)
				}
			}
		}
		must(openSite(s.folder.Killed()))(t).close()
	})
}

// ownState is a payload of each ordo. type that the bus itself reads, under a topic that fits it.
var ownState = []struct {
	id                   wire.TypeID
	owner, name, payload string
}{
	{wire.TypeEpoch, "ordo", "1", `{"epoch":"1","node":"n"}`},
	{wire.TypeApplication, "ordo", "a", `{"id":2}`},
	{wire.TypeType, "ordo", "T", `{"schemaId":65537,"templateId":1,"format":1,"encoding":"dto","version":2,"digest":"d","message":"m","earlier":["e"],"retired":false}`},
	{wire.TypeSchema, "ordo", "d", `{"format":1,"encoding":"dto","definition":"e30="}`},
	{wire.TypeKey, "keys", "k", `{"format":1,"name":"k","role":"OPERATOR","publish":["T"],"sessions":[],"expires":"2999-01-01T00:00:00Z","sha256":"0"}`},
	{wire.TypeEdit, "a", "e", `{"format":1,"id":"e","topic":"T/s/g/i","version":3,"patch":{"a":2},"requester":"r","owner":"a","byServer":true,"deadline":"2999-01-01T00:00:00Z"}`},
	{wire.TypeLeader, "a", "leader", `{"format":1,"candidate":"c","leaseMs":1000,"address":"x"}`},
	{wire.TypeGroup, "ordo", "g", `{"format":1,"filters":["*","T/*/g"],"positions":[1,2]}`},
}

// startWith stores one of Ordo's own messages, and starts a server on the result.
func startWith(t testing.TB, folder *disktest.Folder, which int, payload []byte) (site, error) {
	state := ownState[which]
	d := wire.SystemDraft(state.id, state.owner, state.name, 0)
	d.Payload = payload
	b := must(bus.Open(folder, siteOptions))(t)
	_, _ = b.Sequencer.Commit(wiretest.Records(d)) // it is stored before it is read
	_ = b.Close()
	return openSite(folder)
}

// A server either refuses to start on one of its own messages and names it, or works with it.
func FuzzOwnMessages(f *testing.F) {
	for i, state := range ownState {
		f.Add(uint8(i), []byte(state.payload))
	}
	template := newSite(f)
	template.close()
	f.Fuzz(func(t *testing.T, which uint8, payload []byte) {
		s, err := startWith(t, template.folder.Killed(), int(which)%len(ownState), payload)
		if err != nil {
			if !bytes.Contains([]byte(err.Error()), []byte("message 5")) {
				t.Fatal(err)
			}
			return
		}
		defer s.close()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		s.relay.Keys.List()
		for method, in := range map[string]string{
			wire.CallApplications: "", wire.CallGroups: "", wire.CallTypes: "", wire.CallType: `{"name":"T"}`,
			wire.CallDecode: `{"schemaId":65537,"templateId":1,"payload":"e30="}`, wire.CallAnswerEdit: `{"id":"e","accept":true,"json":true,"payload":"e30="}`,
			wire.CallAddSchema: `{"encoding":"flexible","types":[{"name":"T","description":"d"},{"name":"U"}]}`, wire.CallResign: `{"fence":5}`,
		} {
			if out, err := s.Call(ctx, Caller{Grant: access.Owner(), Application: "a"}, method, []byte(in)); err == nil && len(out) > 0 && !json.Valid(out) {
				t.Fatalf("%s gives %s", method, out)
			}
		}
		s.converse(t, framesOf(conversations()[4]))
	})
}

func TestEachOfOrdosOwnMessagesRefusesALaterFormat(t *testing.T) {
	template := newSite(t)
	template.close()
	for i, state := range ownState {
		must(startWith(t, template.folder.Killed(), i, []byte(state.payload)))(t).close()
		s, err := startWith(t, template.folder.Killed(), i, []byte(`{"id":[],"name":[],"filters":7,"format":2}`))
		if err == nil {
			s.close()
		}
		if p := problem.From(cmp.Or(err, io.EOF), problem.Internal); p.Mend != "run the newer Ordo that wrote it" {
			t.Errorf("%s: %v", wire.SystemTypes[state.id], err)
		}
	}
}
