package admin

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/problem"
	st "github.com/ordo-bus/ordo/internal/servertest"
)

// node answers questions about its health itself, and counts them and the other requests.
type node struct {
	*st.Proxy
	probes, requests atomic.Int32
}

func startNode(t *testing.T, handle func(*node, http.ResponseWriter)) *node {
	n := new(node)
	mock := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == httpapi.HealthPath || r.URL.Path == httpapi.ReadyPath {
			n.probes.Add(1)
			return
		}
		n.requests.Add(1)
		handle(n, w)
	}))
	t.Cleanup(mock.Close)
	n.Proxy = st.NewProxy(t, mock.Listener.Addr().String())
	mock.Start()
	return n
}

func answers(_ *node, w http.ResponseWriter) { _, _ = io.WriteString(w, `"done"`) }

func refuse(w http.ResponseWriter, cause string) {
	http.Error(w, fmt.Sprintf(`{"problems":[{"code":"unavailable","cause":%q}]}`, cause), http.StatusServiceUnavailable)
}

// callerOf returns a Caller that no time limit frees from a mute server.
func callerOf(timeout time.Duration, nodes ...*node) *Caller {
	options := client.Options{Timeout: timeout}
	for _, n := range nodes {
		options.Servers = append(options.Servers, n.Addr())
	}
	c := New(options)
	c.limits = dial.Limits{Answer: time.Hour, Doubt: 10 * time.Millisecond, Grace: 10 * time.Millisecond}
	return c
}

func wantDone(t *testing.T, c *Caller) {
	t.Helper()
	var got string
	if err := c.Call(st.Context(t), Request{Method: http.MethodPost, Path: "/x"}, &got); err != nil || got != "done" {
		t.Fatalf("got %q, %v", got, err)
	}
}

func TestNoRequestIsLeftWaitingAtAPausedServer(t *testing.T) {
	t.Parallel()
	dead, paused, good := startNode(t, answers), startNode(t, answers), startNode(t, answers)
	dead.Point("")
	paused.Mute()
	c := callerOf(-1, dead, paused, good)
	c.limits.Doubt = time.Hour // so a request that was sent to it would never be given up
	wantDone(t, c)
}

func TestAServerThatFallsMuteOverARequestIsLeft(t *testing.T) {
	t.Parallel()
	good := startNode(t, answers)
	good.Mute()
	failing := startNode(t, func(n *node, _ http.ResponseWriter) { n.Mute(); good.Unmute() })
	wantDone(t, callerOf(-1, failing, good))
}

func TestASlowServerIsNotLeft(t *testing.T) {
	t.Parallel()
	other := startNode(t, answers)
	other.Mute()
	slow := startNode(t, func(n *node, w http.ResponseWriter) {
		for other.Unmute(); n.probes.Load() < 5 && t.Context().Err() == nil; {
			time.Sleep(time.Millisecond)
		}
		answers(n, w)
	})
	c := callerOf(-1, slow, other)
	c.limits.Grace = time.Hour
	if wantDone(t, c); slow.requests.Load() != 1 || other.requests.Load() != 0 {
		t.Errorf("the slow one got %d requests, and the other %d", slow.requests.Load(), other.requests.Load())
	}
}

func TestACallAndABackupRideOutATakeover(t *testing.T) {
	t.Parallel()
	dead, standby := startNode(t, answers), startNode(t, func(n *node, w http.ResponseWriter) {
		if n.requests.Load()%4 != 0 {
			refuse(w, "there is no active node")
		} else {
			answers(n, w)
		}
	})
	dead.Point("")
	wantDone(t, callerOf(-1, dead, standby))
	backup, err := callerOf(-1, dead, standby).Backup(st.Context(t))
	st.Check(t, err)
	defer backup.Close()
	if got, err := io.ReadAll(backup); err != nil || string(got) != `"done"` {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAnOutageIsBlamedOnWhatAServerSays(t *testing.T) {
	t.Parallel()
	dead, cutOff := startNode(t, answers), startNode(t, func(_ *node, w http.ResponseWriter) { refuse(w, "NATS has no quorum") })
	dead.Point("")
	err := callerOf(2*time.Second, cutOff, dead).Call(st.Context(t), Request{Path: "/x"}, new(string))
	if !problem.Has(err, problem.Unavailable) || !strings.HasPrefix(err.Error(), cutOff.Addr()+": NATS has no quorum, for 2s;") {
		t.Errorf("got %v", err)
	}
}
