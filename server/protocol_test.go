package server_test

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/hops"
	"github.com/ordo-bus/ordo/internal/problem"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

// raw speaks the protocol with none of the client's care.
type raw struct {
	t      *testing.T
	socket *net.TCPConn
	frames *wire.FrameReader
}

func dialRaw(t *testing.T, address string) *raw {
	t.Helper()
	socket, err := net.Dial("tcp", address)
	st.Check(t, err)
	t.Cleanup(func() { socket.Close() })
	st.Check(t, socket.SetDeadline(time.Now().Add(st.Patience)))
	source := bufio.NewReader(socket)
	r := &raw{t, socket.(*net.TCPConn), wire.NewFrameReader(source, wire.MaxMessageCeiling)}
	r.write(fmt.Appendf(nil, "GET %s HTTP/1.1\r\nHost: %s\r\nUpgrade: %s\r\n%s: raw\r\n\r\n", wire.Path, address, wire.Protocol, wire.HeaderApplication))
	answer, err := http.ReadResponse(source, nil)
	st.Check(t, err)
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusSwitchingProtocols {
		t.Fatal(answer.Status)
	}
	return r
}

func (r *raw) write(frames []byte) {
	r.t.Helper()
	_, err := r.socket.Write(frames)
	st.Check(r.t, err)
}

func (r *raw) await(wanted wire.Kind) []byte {
	r.t.Helper()
	for {
		kind, body, err := r.frames.Next()
		if st.Check(r.t, err); kind == wanted {
			return body
		} else if kind == wire.KindError {
			r.t.Fatal(wire.ReadError(body))
		}
	}
}

func (r *raw) open(publisher uint64, resume bool) *raw {
	r.t.Helper()
	r.write(wire.Open{Publisher: publisher, Resume: resume}.Append(nil))
	if opened, err := wire.ReadOpened(r.await(wire.KindOpened)); err != nil || !opened.Known {
		r.t.Fatalf("publisher %d is unknown: %v", publisher, err)
	}
	return r
}

// answers returns the next frame's outcomes: for each record its number or the refusal's code.
func (r *raw) answers() (all []string) {
	r.t.Helper()
	_, outcomes, err := wire.ReadAck(r.await(wire.KindAck), nil)
	st.Check(r.t, err)
	for _, o := range outcomes {
		for i := range o.Count {
			if o.Refusal != nil {
				all = append(all, string(o.Refusal.Code))
			} else {
				all = append(all, fmt.Sprint(o.Sequence+i))
			}
		}
	}
	return all
}

// firstType is the id of the first JSON type that a bus registers.
var firstType = wire.NewTypeID(wire.SchemaJSON, 1)

func draft(id string) *wire.Draft {
	return &wire.Draft{Type: firstType, Payload: []byte("0"), Header: message.Header{Topic: message.Topic{Source: "a", Group: "b", ID: id}}}
}

func record(d *wire.Draft) []byte { return wire.AppendRecord(nil, d) }

func frameOf(kind wire.Kind, body []byte) []byte {
	frame, start := wire.BeginFrame(nil, kind)
	return wire.EndFrame(append(frame, body...), start)
}

func publishFrame(first uint64, records ...[]byte) []byte {
	body := make([]byte, wire.PublishHeaderSize)
	wire.PutPublishHeader(body, first, 0)
	return frameOf(wire.KindPublish, append(body, slices.Concat(records...)...))
}

func TestABadFrameEndsOnlyItsConnection(t *testing.T) {
	s := newSite(t, server.Options{Settings: map[string]string{"bus.max-message-bytes": "4MiB"}})
	watcher := st.Watch(t, s.client, client.SubscribeOptions{})
	stored := []uint64{s.publish("T/a/b/c", "1")}
	good := record(draft("c"))
	claim := func(size uint32, kind wire.Kind) []byte {
		return append(binary.LittleEndian.AppendUint32(nil, size), byte(kind))
	}
	for name, test := range map[string]struct {
		publisher bool
		frame     []byte
		want      problem.Code
	}{
		"an unknown kind":        {false, frameOf(40, nil), problem.Protocol},
		"publish before open":    {false, publishFrame(1, good), problem.Protocol},
		"an empty open":          {false, frameOf(wire.KindOpen, nil), problem.Protocol},
		"no filter":              {false, (&wire.Subscribe{}).Append(nil), problem.LimitReached},
		"a bad filter":           {false, frameOf(wire.KindSubscribe, wire.AppendText([]byte{1}, "T//x")), problem.InvalidTopic},
		"an oversized request":   {false, claim(3<<20, wire.KindSubscribe), problem.TooLarge},
		"an oversized publish":   {true, append(claim(1<<32-1, wire.KindPublish), make([]byte, 1<<20)...), problem.TooLarge},
		"subscribe as publisher": {true, (&wire.Subscribe{Filters: []message.Filter{{}}}).Append(nil), problem.Protocol},
		"no record":              {true, publishFrame(1), problem.Protocol},
		"half a record":          {true, publishFrame(1, good, good[:len(good)/2]), problem.Protocol},
		"a record of no length":  {true, publishFrame(1, good, make([]byte, 100)), problem.Protocol},
		"half a batch":           {true, publishFrame(1, wire.Atomic(slices.Concat(good, good))[:len(good)]), problem.Protocol},
		"a skipped number":       {true, publishFrame(5, good), problem.Protocol},
	} {
		t.Run(name, func(t *testing.T) {
			r := dialRaw(t, s.Addr())
			if test.publisher {
				r.open(stored[len(stored)-1], false)
			}
			r.write(test.frame)
			if p := problem.From(wire.ReadError(r.await(wire.KindError)), problem.Internal); p.Code != test.want || !strings.Contains(p.Error(), "; ") {
				t.Errorf("got %s: %v, want %s with a mend", p.Code, p, test.want)
			}
			if _, _, err := r.frames.Next(); !errors.Is(err, io.EOF) {
				t.Errorf("after the error came %v", err)
			}
		})
		stored = append(stored, s.publish("T/a/b/c", "1"))
	}
	st.Equal(t, "the stream", st.Map(watcher.Through(t, slices.Max(stored)), number), stored)
}

func TestABadRecordIsRefusedAlone(t *testing.T) {
	s := newSite(t, server.Options{Settings: map[string]string{"bus.max-message-bytes": "1KiB"}})
	s.publish("T/a/b/c", "1")
	r, next := dialRaw(t, s.Addr()).open(1, false), uint64(1)
	changed := func(change func(*wire.Draft)) []byte {
		d := draft("bad")
		change(d)
		return record(d)
	}
	forged := wire.Record(record(draft("good")))
	forged.Stamp(1, 1, wire.SystemApplication)
	for name, test := range map[string]struct {
		record []byte
		want   problem.Code
	}{
		"an empty id":           {record(draft("")), problem.InvalidTopic},
		"a wildcard":            {record(draft("*")), problem.InvalidTopic},
		"a control character":   {record(draft("a\nb")), problem.InvalidTopic},
		"broken UTF-8":          {record(draft("\xff")), problem.InvalidTopic},
		"a slash in the source": {changed(func(d *wire.Draft) { d.Header.Topic.Source = "a/b" }), problem.InvalidTopic},
		"an unknown type":       {changed(func(d *wire.Draft) { d.Type = wire.NewTypeID(wire.SchemaJSON, 9) }), problem.InvalidMessage},
		"no type":               {changed(func(d *wire.Draft) { d.Type = 0 }), problem.InvalidMessage},
		"no cache mode":         {changed(func(d *wire.Draft) { d.Header.CacheMode = 3 }), problem.InvalidMessage},
		"the engine's section":  {changed(func(d *wire.Draft) { d.Engine = []byte{1} }), problem.InvalidMessage},
		"too many bytes":        {changed(func(d *wire.Draft) { d.Payload = make([]byte, 1024) }), problem.TooLarge},
		"an eviction":           {wire.Eviction(1000), problem.Forbidden},
		"another's position":    {record(wire.SystemDraft(wire.TypePosition, "app", "p", 1)), problem.InvalidMessage},
	} {
		head := st.Status(t, s.Addr()).SequenceNumber
		r.write(publishFrame(next, forged, test.record, wire.Atomic(slices.Concat(forged, test.record)), forged))
		next += 5
		refusal := string(test.want)
		st.Equal(t, name, r.answers(), []string{fmt.Sprint(head + 1), refusal, refusal, refusal, fmt.Sprint(head + 2)})
	}
	for _, m := range s.log()[1:] {
		if h := m.Header(); h.Topic.ID != "good" || h.ApplicationName != "raw" || h.SequencerNanoTime == 1 {
			t.Fatalf("the journal holds %s", m)
		}
	}
}

func TestScrambledFramesHarmNobody(t *testing.T) {
	s := newSite(t, server.Options{Sync: server.SyncInterval})
	s.publish("T/a/b/c", "1")
	s.apply(mapper("map", "topic: T", "n: payload + 1", "onError: ROUTE"))
	watcher := st.Watch(t, s.client, client.SubscribeOptions{From: 1})
	rich := draft("c").If(0)
	rich.Rest = new(message.Message{}.WithInputs(1, 2).WithMetadata(message.Metadata{}.WithText("k", "v")).WithRoute(hops.New[message.Route]("w", "n", "p", []string{"n"})))
	subscribe := (&wire.Subscribe{Filters: []message.Filter{{}}, From: 2, To: 9}).Append(nil)
	random := rand.New(rand.NewPCG(4, 4))
	for round := range uint64(400) {
		r, frame := dialRaw(t, s.Addr()), slices.Clone(subscribe)
		if round%4 != 0 {
			rich.Header.Topic.ID = fmt.Sprint(round)
			frame = publishFrame(1, record(rich), record(draft("c")))
			r.open(round, false)
		}
		for range 1 + random.IntN(3) {
			frame[random.IntN(len(frame))] = byte(random.Uint32() >> random.IntN(32))
		}
		r.write(frame)
		st.Check(t, r.socket.CloseWrite())
		_, _ = io.Copy(io.Discard, r.socket) // the server may also reset it
		r.socket.Close()
	}
	last := s.publish("T/a/b/c", "2")
	seen := slices.DeleteFunc(watcher.Through(t, last), func(m message.Message) bool { return number(m) > last })
	s.restart()
	if st.Equal(t, "the journal after a restart", lines(s.log()[:len(seen)]), lines(seen)); len(seen) < 100 {
		t.Errorf("only %d messages got through", len(seen))
	}
}

func TestConditionsCountWhatIsNotYetSynced(t *testing.T) {
	st.OnlyOnFiles(t, "it holds up the disk's sync, for which a node does not wait")
	s := newSite(t, server.Options{})
	s.publish("T/a/b/c", "1")
	r := dialRaw(t, s.Addr()).open(1, false)
	head := st.Status(t, s.Addr()).SequenceNumber
	syncing := make(chan struct{})
	letSync := sync.OnceFunc(func() { close(syncing) })
	defer letSync()
	s.folder.Intercept(func(operation, _ string) error {
		if operation == "sync" {
			<-syncing
		}
		return nil
	})
	r.write(slices.Concat(
		publishFrame(1, record(draft("x").If(0)), record(draft("x").If(0))),
		publishFrame(3, record(draft("x").If(head+1))),
		publishFrame(4, record(draft("x").If(head+1)), record(draft("x").If(head+2))),
		wire.Register{Name: "T", Schema: wire.SchemaJSON}.Append(nil),
	))
	r.await(wire.KindRegistered) // so all before it are decided, and an early answer would be missed below
	if shown := st.Status(t, s.Addr()).SequenceNumber; shown != head {
		t.Errorf("message %d shows before it is synced", shown)
	}
	letSync()
	st.Equal(t, "the outcomes", slices.Concat(r.answers(), r.answers(), r.answers()),
		[]string{fmt.Sprint(head + 1), "conflict", fmt.Sprint(head + 2), "conflict", fmt.Sprint(head + 3)})
}

func TestAResendGetsItsFirstOutcome(t *testing.T) {
	s := newSite(t, server.Options{})
	s.publish("T/a/b/taken", "1")
	frame := publishFrame(1, record(draft("free").If(0)), record(draft("taken").If(0)), record(draft("c")))
	r := dialRaw(t, s.Addr()).open(7, false)
	head := st.Status(t, s.Addr()).SequenceNumber
	want := []string{fmt.Sprint(head + 1), "conflict", fmt.Sprint(head + 2)}
	r.write(frame)
	st.Equal(t, "the first answer", r.answers(), want)
	st.Publish(t, s.client, message.Void(message.MustParseTopic("T/a/b/taken"))) // judged anew, both conditions would go the other way
	journal := lines(s.log())
	for name, interruption := range map[string]func(){
		"a new connection": func() {},
		"a restart":        s.restart,
		"a power cut":      func() { s.stopDead(); s.startOn(s.folder.PowerCut(nil)) },
	} {
		interruption()
		r = dialRaw(t, s.Addr()).open(7, true)
		r.write(frame)
		st.Equal(t, "the answer after "+name, r.answers(), want)
		st.Equal(t, "the journal", lines(s.log()), journal)
	}
}

func TestALongRequestDoesNotKeepTheRoomForLargeFrames(t *testing.T) {
	s := newSite(t, server.Options{})
	request := (&wire.Subscribe{Filters: []message.Filter{{}}, From: wire.FromNow, Follow: true}).Append(nil)
	padded := wire.EndFrame(append(request, strings.Repeat("\x00", 2<<20-100)...), 0)
	for range 130 { // together more than there is room for
		r := dialRaw(t, s.Addr())
		r.write(padded)
		r.await(wire.KindLive)
	}
	if subscribers := len(st.Status(t, s.Addr()).Subscribers); subscribers != 130 {
		t.Errorf("%d subscribers are left", subscribers)
	}
}
