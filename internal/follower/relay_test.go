package follower_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"go.uber.org/goleak"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/httpapi"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var quick = server.Options{Sync: server.SyncInterval}

func startRelay(t *testing.T, upstream, key string) *server.Server {
	t.Helper()
	r, err := server.StartRelay(st.Context(t), server.RelayOptions{Upstream: []string{upstream}, UpstreamKey: key})
	st.Check(t, err)
	t.Cleanup(func() { _ = r.Close() })
	return r
}

func send(t *testing.T, c *client.Client, count, bytes int) (last uint64) {
	t.Helper()
	for i := range count {
		_, err := c.Send(t.Context(), st.JSON(fmt.Sprint("Q/s/g/", i%50), "%q", strings.Repeat("x", bytes)))
		st.Check(t, err)
	}
	return st.Publish(t, c, message.Void(message.MustParseTopic("Q/s/g/0")))
}

func cached(t *testing.T, c *client.Client) []message.Message {
	t.Helper()
	snapshot, err := c.Snapshot(st.Context(t), client.SnapshotOptions{})
	st.Check(t, err)
	return slices.Collect(snapshot.All())
}

func sequence(m message.Message) uint64 { return m.Header().SequenceNumber }

func ready(t *testing.T, r *server.Server) bool {
	status, _ := st.Ask(t, http.MethodGet, "http://"+r.Addr()+"/readyz", "", nil)
	return status == http.StatusOK
}

func TestAChainOfRelaysServesTheWholeProtocol(t *testing.T) {
	t.Parallel()
	s, ctx := st.Start(t, quick), st.Context(t)
	direct := st.Connect(t, s.Addr(), "direct")
	send(t, direct, 100, 1)
	far := startRelay(t, startRelay(t, s.Addr(), "").Addr(), "")
	c := st.ConnectWith(t, client.Options{Servers: []string{far.Addr()}, Application: "far", ServerEdits: true})
	all := st.Watch(t, c, client.SubscribeOptions{From: 1})
	member := st.Watch(t, c, client.SubscribeOptions{Filters: []string{"New"}, Group: "g"})
	for i := range 100 {
		m := st.JSON("New/s/g/i", `{"n":%d}`, i).WithEditable(true)
		version := st.Publish(t, c, m)
		if got, _, err := c.Get(ctx, m.Topic()); err != nil || sequence(got) != version || got.Header().ApplicationName != "far" {
			t.Fatalf("after writing %d it read %s, %v", version, got, err)
		}
	}
	last, err := c.Edit(ctx, client.Edit{Topic: message.MustParseTopic("New/s/g/i"), Patch: message.JSON([]byte(`{"n":0}`))})
	st.Check(t, err)
	if n, err := c.LastApplicationSequenceNumber(ctx); n != 100 || err != nil {
		t.Errorf("the last number is %d, %v", n, err)
	}
	want := st.Map(st.Log(t, direct), st.Line)
	st.Equal(t, "the stream", st.Map(all.Through(t, sequence(last)), st.Line), want)
	st.Equal(t, "the log", st.Map(st.Log(t, c), st.Line), want)
	st.Equal(t, "the group", st.Map(member.Through(t, sequence(last)), st.Line), want[len(want)-101:])
	here, there := cached(t, c), cached(t, direct)
	st.Equal(t, "the cache", st.Map(here, st.Line), st.Map(there, st.Line))
	if here[0].Header().RelayNanoTime <= there[0].Header().RelayNanoTime {
		t.Error("the relay has no time of its own")
	}
	if _, got := get(t, far, httpapi.StatusPath+"?origin=true"); !strings.Contains(got, `"journal":{`) || strings.Contains(got, `"upstream"`) {
		t.Errorf("HTTP through the relays reached %s", got)
	}
}

func TestARelayResumesAfterLosingItsUpstream(t *testing.T) {
	t.Parallel()
	s := st.StartLasting(t, quick)
	cable := st.NewProxy(t, s.Addr())
	near := startRelay(t, cable.Addr(), "")
	far := startRelay(t, near.Addr(), "")
	direct, c := st.Connect(t, s.Addr(), "direct"), st.Connect(t, far.Addr(), "far")
	all := st.Watch(t, c, client.SubscribeOptions{})
	for round := range 4 {
		all.Through(t, send(t, c, 500, 10))
		cable.Point("")
		st.Eventually(t, "the relay knows that it is cut off", func() bool { return !ready(t, near) })
		if len(cached(t, c)) != 49 {
			t.Fatal("a relay that is cut off does not serve its cache")
		}
		if send(t, direct, 500, 10); round%2 == 0 {
			s.Restart(t)
		}
		cable.Point(s.Addr())
	}
	got := all.Through(t, send(t, c, 1, 1))
	st.Equal(t, "the stream", st.Map(got, st.Line), st.Map(st.Log(t, direct), st.Line))
}

func TestARelayReloadsWhenItsPositionIsLost(t *testing.T) {
	t.Parallel()
	s := st.StartLasting(t, quick)
	r := startRelay(t, s.Addr(), "")
	c := st.Connect(t, r.Addr(), "far")
	old := st.Watch(t, c, client.SubscribeOptions{})
	old.Through(t, send(t, c, 100, 1))
	s.Options.DataDir = t.TempDir()
	s.Restart(t)
	st.Publish(t, st.Connect(t, s.Addr(), "direct"), st.JSON("Other/s/g/i", "1"))
	_, why := old.Ended(t)
	st.Refused(t, why, client.ErrPositionLost)
	st.Eventually(t, "the relay has the other bus", func() bool { return slices.Equal(st.Payloads(cached(t, c)), []string{"1"}) })
}

func TestASlowSubscriberOfARelayCatchesUpFromUpstream(t *testing.T) {
	t.Parallel()
	s, ctx := st.Start(t, quick), st.Context(t)
	c := st.Connect(t, startRelay(t, s.Addr(), "").Addr(), "far")
	slow, err := c.Subscribe(ctx, client.SubscribeOptions{})
	st.Check(t, err)
	const count = 5000
	last := send(t, c, count, 10000)
	cached(t, c) // the relay has it all
	got, errDone := 0, errors.New("done")
	err = slow.Run(ctx, client.Handlers{
		Message: func(message.Message) error { got++; return nil },
		Void:    func(message.Message) error { return errDone },
	})
	if !errors.Is(err, errDone) || got != count || slow.Position().SequenceNumber != last-1 {
		t.Errorf("got %d of %d, then %v", got, count, err)
	}
}

func TestARelayEnforcesTheBussKeys(t *testing.T) {
	t.Parallel()
	s, ctx := st.Start(t, quick), st.Context(t)
	admin := st.NewKey(t, s.Addr(), "", access.Key{Name: "admin", Role: access.Admin})
	reader := st.NewKey(t, s.Addr(), admin, access.Key{Name: "reader", Role: access.Viewer, Subscribe: []string{"Q/s/g/1"}})
	for _, key := range []string{"", reader} {
		if _, err := server.StartRelay(ctx, server.RelayOptions{Upstream: []string{s.Addr()}, UpstreamKey: key}); err == nil {
			t.Fatal("a relay started without an ADMIN's key")
		}
	}
	r := startRelay(t, s.Addr(), st.NewKey(t, s.Addr(), admin, access.Key{Name: "relay", Role: access.Admin}))
	_, err := client.Connect(ctx, client.Options{Servers: []string{r.Addr()}})
	st.Refused(t, err, client.ErrForbidden)
	c := st.ConnectWith(t, client.Options{Servers: []string{r.Addr()}, Key: reader})
	view := st.Watch(t, c, client.SubscribeOptions{})
	_, err = c.Publish(ctx, st.JSON("Q/s/g/1", "1"))
	st.Refused(t, err, client.ErrForbidden)
	last := send(t, st.ConnectWith(t, client.Options{Servers: []string{r.Addr()}, Key: admin}), 50, 1)
	if got := view.Through(t, last); len(got) != 1 || len(st.Log(t, c)) != 1 {
		t.Errorf("the reader got %v", got)
	}
	revoke := func(name, key string, want int) {
		t.Helper()
		if status, body := st.Ask(t, http.MethodDelete, "http://"+r.Addr()+httpapi.KeysPath+"/"+name, key, nil); status != want {
			t.Fatalf("revoking %s: %d %s", name, status, body)
		}
	}
	revoke("reader", "", http.StatusUnauthorized)
	revoke("reader", reader, http.StatusForbidden)
	revoke("reader", admin, http.StatusOK)
	_, why := view.Ended(t)
	st.Refused(t, why, client.ErrForbidden)

	// A relay that can no longer learn of revocations stops.
	st.Ask(t, http.MethodDelete, "http://"+s.Addr()+httpapi.KeysPath+"/relay", admin, nil)
	select {
	case <-r.Done():
	case <-ctx.Done():
		t.Fatal(context.Cause(ctx))
	}
	if r.Close() == nil {
		t.Error("the relay gave no reason")
	}
}

func TestStreamsThatPassThroughARelayEndWithAReason(t *testing.T) {
	t.Parallel()
	for _, event := range []string{"the relay stops", "the upstream is lost"} {
		ctx, cable := st.Context(t), st.NewProxy(t, st.Start(t, quick).Addr())
		r := startRelay(t, cable.Addr(), "")
		url := "http://" + r.Addr() + "/api/bus/stream?filter=Q"
		socket, _, err := websocket.Dial(ctx, url, nil) //nolint:bodyclose // the socket has it
		st.Check(t, err)
		defer func() { _ = socket.CloseNow() }()
		_, last, err := socket.Read(ctx)
		st.Check(t, err)
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		st.Check(t, err)
		events, err := st.Web.Do(request)
		st.Check(t, err)
		defer events.Body.Close()
		_, err = events.Body.Read(make([]byte, 1))
		if st.Check(t, err); event == "the relay stops" {
			st.Check(t, r.Close())
		} else {
			cable.Point("")
		}

		text, err := io.ReadAll(events.Body)
		if _, reason, _ := strings.Cut(string(text), "\n\nevent: problem\ndata: "); err != nil || !strings.Contains(reason, `"code":"unavailable"`) || !strings.HasSuffix(reason, "}\n\n") {
			t.Errorf("when %s, the events are %q, and then %v", event, text, err)
		}
		for text, err = last, nil; err == nil; _, text, err = socket.Read(ctx) {
			last = text
		}
		if websocket.CloseStatus(err) != websocket.StatusGoingAway || !strings.HasPrefix(string(last), `{"event":"problem","data":{"code":"unavailable"`) {
			t.Errorf("when %s, the socket ends with %s, and then %v", event, last, err)
		}
	}
}

func TestARelayPassesNoRequestToAnUpstreamThatItDoesNotFollow(t *testing.T) {
	t.Parallel()
	keyless := st.Start(t, quick)
	r := &httpapi.Relay{
		Gate:      httpapi.Gate{Keys: access.NewKeys, Logger: slog.New(slog.DiscardHandler)},
		Following: func() bool { return false }, Upstream: keyless.Addr,
	}
	front := httptest.NewServer(r.Handler())
	defer front.Close()
	if status, body := st.Ask(t, http.MethodGet, front.URL+httpapi.KeysPath, "", nil); status != http.StatusServiceUnavailable {
		t.Errorf("got %d %s", status, body)
	}
}

func TestARelayInvitesNoSecondTryOfAWriteWhoseAnswerItLost(t *testing.T) {
	t.Parallel()
	s := st.Start(t, quick)
	cable := st.NewProxy(t, s.Addr())
	cable.Ration(func() (toServer, toClient int64) { return st.Endless, 1 })
	r := &httpapi.Relay{
		Gate:      httpapi.Gate{Keys: access.NewKeys, Logger: slog.New(slog.DiscardHandler)},
		Following: func() bool { return true }, Upstream: cable.Addr,
	}
	front := httptest.NewServer(r.Handler())
	defer front.Close()
	for _, c := range []struct{ method, path, body, code string }{
		{http.MethodPost, "/api/bus/void", `{"filters":["Q"]}`, "outcome-unknown"},
		{http.MethodPost, "/api/bus/publish?topic=Q/s/g/i", `1`, "outcome-unknown"},
		{http.MethodPost, "/api/workflow/start", `{}`, "outcome-unknown"},
		{http.MethodGet, "/api/bus/snapshot", ``, "unavailable"},
	} {
		if status, body := st.Ask(t, c.method, front.URL+c.path, "", []byte(c.body)); status != 503 || !strings.Contains(string(body), `"code":"`+c.code) {
			t.Errorf("%s: got %d %s", c.path, status, body)
		}
	}
}

func TestARelayAnswersForItsUpstreamInWordsThatFit(t *testing.T) {
	t.Parallel()
	s := st.Start(t, quick)
	r, ctx := startRelay(t, s.Addr(), ""), st.Context(t)
	request, err := http.NewRequestWithContext(ctx, http.MethodOptions, "http://"+r.Addr()+"/api/bus/publish", nil)
	st.Check(t, err)
	answer, err := st.Web.Do(request)
	st.Check(t, err)
	if answer.Body.Close(); answer.Header.Get("Allow") != "POST" {
		t.Errorf("it allows %q", answer.Header.Get("Allow"))
	}
	for _, at := range []*server.Server{s, r} {
		if status, _ := get(t, at, httpapi.StatusPath+"?origin=perhaps"); status != http.StatusBadRequest {
			t.Errorf("a bad parameter got %d", status)
		}
	}
	st.Check(t, s.Close())
	_, err = st.ConnectWith(t, client.Options{Servers: []string{r.Addr()}, Timeout: time.Millisecond}).VoidMatching(ctx, "Q")
	if st.Refused(t, err, client.ErrUnavailable); !strings.HasPrefix(err.Error(), r.Addr()+": the relay cannot reach its upstream "+s.Addr()) {
		t.Errorf("got %v", err)
	}
}
