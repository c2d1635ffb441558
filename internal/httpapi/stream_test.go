package httpapi_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/ordo-bus/ordo/internal/httpapi"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

func (u user) set(id string, value any) uint64 {
	u.t.Helper()
	return u.publish(fmt.Sprintf(`{"topic":"T/s/g/%s","payload":%v}`, id, value))
}

func (u user) void(id string) {
	u.t.Helper()
	u.want(200, "", "POST", "/api/bus/void", `{"topic":"T/s/g/`+id+`"}`)
}

func TestAStreamResumesInsideItsSnapshotAndAfterARestart(t *testing.T) {
	t.Parallel()
	options := server.Options{DataDir: t.TempDir()}
	s := st.Start(t, options)
	u := user{t: t, address: s.Addr()}
	for i, id := range []string{"a", "b", "c", "d", "e"} {
		u.set(id, i)
	}
	cut := u.stream("filter=T").expect("CACHED a 0", "CACHED b 1")
	u.void("a")
	u.set("d", 5)
	st.Check(t, s.Close())
	u = start(t, options)
	cut = u.stream("filter=T", "Last-Event-ID", cut.ID).expect("CACHED c 2")
	u.set("d", 6)
	cut = u.stream("filter=T&after="+cut.ID).expect("CACHED e 4", "snapshot", "message a void", "LIVE d 5")
	live := u.stream("filter=T&from=1", "Last-Event-ID", cut.ID)
	u.set("f", 7)
	live.expect("LIVE d 6", "LIVE f 7")

	position := u.list("/api/bus/snapshot").Position
	now := u.stream("from=now")
	u.set("g", 8)
	now.expect("LIVE g 8")
	u.stream("after=" + position).expect("LIVE g 8")
	start(t, server.Options{}).want(410, "position-lost", "GET", "/api/bus/stream?after="+position, "")
}

func TestAMirrorStaysExactWhereverItsStreamIsCut(t *testing.T) {
	t.Parallel()
	for seed, query := range []string{"filter=T", "filter=T&conflate", "filter=T&where=" + url.QueryEscape("payload % 3 != 1")} {
		u, random := start(t, server.Options{}), rand.New(rand.NewPCG(uint64(seed), 1))
		var written []uint64
		change := func() {
			if id := fmt.Sprint(random.IntN(20)); random.IntN(4) == 0 {
				u.void(id)
			} else {
				written = append(written, u.set(id, len(written)))
			}
		}
		for range 40 {
			change()
		}
		mirror, seen, position, last, before := map[string]string{}, map[uint64]bool{}, "", uint64(0), len(written)
		read := func(s events) (id string) {
			e := s.next()
			if position = e.ID; e.Event == "snapshot" {
				return ""
			}
			m := decode[message.Message](t, string(e.Data))
			if m.Header().SequenceNumber <= last {
				t.Fatalf("%s: %s came after %d", query, e.Data, last)
			}
			last, seen[m.Header().SequenceNumber], mirror[m.Topic().ID] = m.Header().SequenceNumber, true, m.Payload().String()
			if m.Header().Voided {
				delete(mirror, m.Topic().ID)
			}
			return m.Topic().ID
		}
		for round := range 30 {
			s := u.stream(query, "Last-Event-ID", position)
			written = append(written, u.set(fmt.Sprint("new", round), 0)) // so that there is something to read
			read(s)
			_ = s.Close()
			change()
		}
		u.set("end", 0)
		for s := u.stream(query, "Last-Event-ID", position); read(s) != "end"; {
		}
		want := map[string]string{}
		for _, m := range u.list("/api/bus/snapshot?" + strings.TrimSuffix(query, "&conflate")).Messages {
			want[m.Topic().ID] = m.Payload().String()
		}
		if !maps.Equal(mirror, want) {
			t.Errorf("%s: the mirror is %v, want %v", query, mirror, want)
		}
		for _, sequence := range written[before:] {
			if query == "filter=T" && !seen[sequence] {
				t.Errorf("message %d never came", sequence)
			}
		}
	}
}

func TestViewsEvictionsAndHeartbeats(t *testing.T) {
	t.Parallel()
	u := start(t, server.Options{Settings: map[string]string{"cache.max-bytes": "4KiB"}})
	u.set("a", 1)
	u.set("b", 20)
	s := u.stream("filter=T&where=" + url.QueryEscape("payload > 10"))
	s.expect("CACHED b 20", "snapshot")
	u.set("a", 11)
	u.set("b", 2)
	s.expect("LIVE a 11", "leave b void")
	head := u.publish(`{"topic":"Other/s/g/a","payload":1}`)
	for e := s.any(); !strings.HasSuffix(e.ID, fmt.Sprint(".", head)); e = s.any() {
		if e.Event != "heartbeat" {
			t.Fatalf("got %+v", e)
		}
	}
	u.publish(`{"topic":"Other/s/g/a","payload":"` + strings.Repeat("x", 5000) + `"}`)
	if e := s.expect("evict"); decode[struct{ Through uint64 }](t, string(e.Data)).Through < head-1 {
		t.Errorf("the eviction is %s", e.Data)
	}
}

func (u user) socket(query string) (next func() (event, error)) {
	u.t.Helper()
	ctx := st.Context(u.t)
	//nolint:bodyclose // Dial closes it
	conn, _, err := websocket.Dial(ctx, "ws://"+u.address+"/api/bus/stream?"+query, &websocket.DialOptions{
		Subprotocols: []string{"ordo.v1", "ordo.key." + u.key}, HTTPHeader: http.Header{"Origin": {"http://page.test"}},
	})
	st.Check(u.t, err)
	u.t.Cleanup(func() { _ = conn.CloseNow() })
	conn.SetReadLimit(-1)
	if conn.Subprotocol() != "ordo.v1" {
		u.t.Fatalf("the subprotocol is %q", conn.Subprotocol())
	}
	return func() (e event, err error) {
		for e.Event = "heartbeat"; e.Event == "heartbeat" && err == nil; {
			var text []byte
			if _, text, err = conn.Read(ctx); err == nil {
				err = json.Unmarshal(text, &e)
			}
		}
		return e, err
	}
}

func TestRevokingAKeyEndsItsStreamsAndNoOthers(t *testing.T) {
	t.Parallel()
	admin := start(t, server.Options{}).withKey(`{"name":"a"}`)
	u := admin.withKey(`{"name":"v","role":"VIEWER"}`)
	expect := func(next func() (event, error), want string) event {
		t.Helper()
		e, err := next()
		if err != nil || e.line() != want {
			t.Fatalf("got %q, %v, want %q", e.line(), err, want)
		}
		return e
	}
	admin.set("a", 1)
	admin.set("b", 2)
	socket := u.socket("after=" + expect(admin.socket(""), "CACHED a 1").ID)
	sse, other := u.stream("from=now"), admin.stream("from=now")
	admin.set("c", 3)
	for _, want := range []string{"CACHED b 2", "snapshot", "LIVE c 3"} {
		expect(socket, want)
	}
	sse.expect("LIVE c 3")
	admin.want(200, "", "DELETE", httpapi.KeysPath+"/v", "")
	admin.set("d", 4)
	if e := sse.expect("problem"); !strings.Contains(string(e.Data), "revoked") {
		t.Errorf("the reason is %s", e.Data)
	}
	sse.expect("closed")
	expect(socket, "problem")
	if _, err := socket(); websocket.CloseStatus(err) != websocket.StatusPolicyViolation {
		t.Errorf("the socket ended with %v", err)
	}
	other.expect("LIVE c 3", "LIVE d 4")
}

func TestASlowReaderIsNamedAndMissesNothing(t *testing.T) {
	t.Parallel()
	admin := start(t, server.Options{}).withKey(`{"name":"a","requestsPerMinute":1000000}`)
	slow := admin.withKey(`{"name":"slow","role":"VIEWER"}`).stream("filter=T&from=now")
	admin.withKey(`{"name":"stuck","role":"VIEWER"}`).stream("filter=T&from=now")
	const count = 400
	c, padding := admin.client("a"), strings.Repeat("x", 100<<10)
	for i := range count {
		st.Publish(t, c, st.JSON("T/s/g/a", `[%d,"%s"]`, i, padding))
	}
	status := decode[httpapi.Status](t, admin.want(200, "", "GET", httpapi.StatusPath, "").body)
	if len(status.Subscribers) != 2 || !status.Subscribers[0].Slow || !status.Subscribers[1].Slow || len(status.Connected) != 1 {
		t.Fatalf("the status has %+v and %+v", status.Subscribers, status.Connected)
	}
	admin.want(200, `ordo_subscriber_lag{application="slow",filters="T"}`, "GET", "/metrics", "")
	admin.want(200, "", "DELETE", httpapi.KeysPath+"/stuck", "")
	for i := range count {
		if e := slow.next(); !strings.Contains(string(e.Data), fmt.Sprintf(`"payload":[%d,`, i)) {
			t.Fatalf("message %d is %.600s", i, e.Data)
		}
	}
	st.Eventually(t, "the stream that was never read is cut", func() bool {
		return strings.Contains(admin.do("GET", "/metrics", "").body, "\nordo_http_streams 1\n")
	})
}

func TestABatchingSocketCarriesManyEventsInAMessage(t *testing.T) {
	t.Parallel()
	u, ctx := start(t, server.Options{}), st.Context(t)
	u.publish(`[{"topic":"T/s/g/a","payload":"line\nbreak"},{"topic":"T/s/g/b","payload":2}]`)
	conn, _, err := websocket.Dial(ctx, "ws://"+u.address+"/api/bus/stream?batch=true&application=desk", nil) //nolint:bodyclose // Dial closes it
	st.Check(t, err)
	defer func() { _ = conn.CloseNow() }()
	_, text, err := conn.Read(ctx)
	st.Check(t, err)
	lines := strings.Split(string(text), "\n")
	if len(lines) < 2 {
		t.Fatalf("the first message is %s", text)
	}
	st.Equal(t, "events", []string{decode[event](t, lines[0]).line(), decode[event](t, lines[1]).line()}, []string{`CACHED a "line\nbreak"`, "CACHED b 2"})
	u.want(200, `"application":"desk"`, "GET", "/api/bus/status", "")
}
