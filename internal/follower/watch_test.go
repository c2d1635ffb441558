package follower_test

import (
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/httpapi"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/server"
)

func get(t *testing.T, s *server.Server, path string) (status int, body string) {
	t.Helper()
	status, answer := st.Ask(t, http.MethodGet, "http://"+s.Addr()+path, "", nil)
	return status, string(answer)
}

func wantMetrics(t *testing.T, s *server.Server, lines ...string) {
	t.Helper()
	_, text := get(t, s, "/metrics")
	for _, line := range lines {
		if !regexp.MustCompile("(?m)^" + line + "$").MatchString(text) {
			t.Errorf("no metric is like %s", line)
		}
	}
}

func startRelayOf(t *testing.T, upstream ...string) *server.Server {
	t.Helper()
	r, err := server.StartRelay(st.Context(t), server.RelayOptions{Upstream: upstream})
	st.Check(t, err)
	t.Cleanup(func() { _ = r.Close() })
	return r
}

func TestARelayNamesItsOwnSlowSubscriber(t *testing.T) {
	t.Parallel()
	s := st.Start(t, quick)
	r := startRelay(t, s.Addr(), "")
	_, err := st.Connect(t, r.Addr(), "sloth").Subscribe(st.Context(t), client.SubscribeOptions{Filters: []string{"Q"}})
	st.Check(t, err)
	last := send(t, st.Connect(t, s.Addr(), "direct"), 4000, 10000)
	var status httpapi.Status
	st.Eventually(t, "the relay has it all, and names the subscriber", func() bool {
		status = st.Status(t, r.Addr())
		return status.SequenceNumber == last && status.Relay.Lag == 0 && status.Subscribers[0].Slow
	})
	origin := st.Status(t, s.Addr())
	if len(status.Subscribers) != 1 || status.Subscribers[0].Application != "sloth" || status.Relay.Upstream != s.Addr() || !status.Relay.Ready ||
		status.Cache.Bytes != origin.Cache.Bytes || status.Journal.Sync != "" || origin.Relay != nil {
		t.Errorf("the relay says %+v and %+v", status, status.Relay)
	}
	wantMetrics(t, r, `ordo_slow_subscribers 1`, `ordo_subscriber_lag{application="sloth",filters="Q.*"} [1-9]\d+`, `ordo_relay_lag 0`, `ordo_ready 1`,
		`ordo_cache_bytes 49\d{4}`, `ordo_latency_seconds_count{stage="sequencer_to_relay"} [1-9]\d*`)
	if _, text := get(t, r, "/metrics"); strings.Contains(text, "ordo_journal") {
		t.Error("the relay has the server's metrics")
	}
}

func TestARelaysStatusAndMetricsNeedAKey(t *testing.T) {
	t.Parallel()
	s := st.Start(t, quick)
	admin := st.NewKey(t, s.Addr(), "", access.Key{Name: "admin", Role: access.Admin})
	viewer := st.NewKey(t, s.Addr(), admin, access.Key{Name: "viewer", Role: access.Viewer})
	r := startRelay(t, s.Addr(), admin)
	for _, path := range []string{"/metrics", httpapi.StatusPath, httpapi.StatusPath + "?origin=true"} {
		for key, want := range map[string]int{"": 401, access.NewSecret(): 401, viewer: 200} {
			if got, _ := st.Ask(t, http.MethodGet, "http://"+r.Addr()+path, key, nil); got != want {
				t.Errorf("%s with the key %q: got %d, want %d", path, key, got, want)
			}
		}
	}
}

// dammed passes connections to a server. While the dam is locked, the first one gets nothing back.
func dammed(t *testing.T, target string) (address string, dam *sync.Mutex) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	st.Check(t, err)
	t.Cleanup(func() { listener.Close() })
	dam = new(sync.Mutex)
	go func() {
		for gate := dam; ; gate = new(sync.Mutex) {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", target)
			if err != nil {
				near.Close()
				continue
			}
			go func() { _, _ = io.Copy(far, near); far.Close() }()
			go func() { _, _ = io.Copy(gated{near, gate}, far); near.Close() }()
		}
	}()
	return listener.Addr().String(), dam
}

type gated struct {
	to   io.Writer
	gate *sync.Mutex
}

func (g gated) Write(p []byte) (int, error) {
	g.gate.Lock()
	defer g.gate.Unlock()
	return g.to.Write(p)
}

func TestEachRelayOfAChainKnowsHowFarItIsBehindTheServer(t *testing.T) {
	t.Parallel()
	s := st.Start(t, quick)
	c := st.Connect(t, s.Addr(), "direct")
	send(t, c, 1, 1)
	address, dam := dammed(t, s.Addr())
	near := startRelay(t, address, "")
	far := startRelay(t, near.Addr(), "")
	lags := func(want uint64) func() bool {
		return func() bool {
			return st.Status(t, near.Addr()).Relay.Lag == want && st.Status(t, far.Addr()).Relay.Lag == want
		}
	}
	dam.Lock()
	open := sync.OnceFunc(dam.Unlock)
	defer open()
	send(t, c, 99, 1)
	st.Eventually(t, "both lack 100 messages", lags(100))
	wantMetrics(t, far, `ordo_relay_lag 100`)
	open()
	st.Eventually(t, "both have caught up", lags(0))
}

func TestNoRelayBelowACutIsReady(t *testing.T) {
	t.Parallel()
	s := st.Start(t, quick)
	cable := st.NewProxy(t, s.Addr())
	near := startRelay(t, cable.Addr(), "")
	middle := startRelay(t, near.Addr(), "")
	far := startRelay(t, middle.Addr(), "")
	if !ready(t, far) {
		t.Fatal("the last relay of a whole chain is not ready")
	}
	cable.Point("")
	st.Eventually(t, "the last relay knows", func() bool { return !ready(t, far) })
	late := startRelay(t, far.Addr(), "")
	if status, body := get(t, late, httpapi.ReadyPath); status != 503 || !strings.Contains(body, "does not reach the server") {
		t.Errorf("a relay that starts below the cut answers %d %s", status, body)
	}
	if got := st.Status(t, far.Addr()).Relay; got.Ready || !strings.Contains(got.Problem, "does not reach the server") {
		t.Errorf("its status has %+v", got)
	}
	wantMetrics(t, near, `ordo_ready 0`)
	cable.Point(s.Addr())
	st.Eventually(t, "all are ready again", func() bool { return ready(t, late) })
}

func TestARelayLeavesAnUpstreamThatIsCutOffForOneThatIsNot(t *testing.T) {
	t.Parallel()
	s := st.Start(t, quick)
	cable, direct := st.NewProxy(t, s.Addr()), st.Connect(t, s.Addr(), "direct")
	first, second := startRelay(t, cable.Addr(), ""), startRelay(t, s.Addr(), "")
	far := startRelayOf(t, first.Addr(), second.Addr())
	all := st.Watch(t, st.Connect(t, far.Addr(), "far"), client.SubscribeOptions{})
	send(t, direct, 100, 1)
	cable.Point("")
	got := all.Through(t, send(t, direct, 100, 1))
	st.Equal(t, "the stream", st.Map(got, st.Line), st.Map(st.Log(t, direct), st.Line))
	st.Eventually(t, "it is ready", func() bool { return ready(t, far) })
}

func TestRelaysThatStandInForEachOtherFindTheServerAgain(t *testing.T) {
	t.Parallel()
	s := st.Start(t, quick)
	cable, toSecond := st.NewProxy(t, s.Addr()), st.NewProxy(t, "")
	first := startRelayOf(t, cable.Addr(), toSecond.Addr())
	second := startRelayOf(t, cable.Addr(), first.Addr())
	toSecond.Point(second.Addr())
	both := []*server.Server{first, second}
	cable.Point("")
	st.Eventually(t, "they follow each other, and neither is ready", func() bool {
		return !slices.ContainsFunc(both, func(r *server.Server) bool {
			return !strings.Contains(st.Status(t, r.Addr()).Relay.Problem, "the server")
		})
	})
	cable.Point(s.Addr())
	last := send(t, st.Connect(t, s.Addr(), "direct"), 1, 1)
	for _, r := range both {
		st.Eventually(t, "it has the new messages", func() bool { return ready(t, r) && st.Status(t, r.Addr()).SequenceNumber == last })
	}
}
