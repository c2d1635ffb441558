package follower_test

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/follower"
	"github.com/ordo-bus/ordo/internal/problem"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/server"
)

// diary is a log that can be read while it is written.
type diary struct {
	mu   sync.Mutex
	text strings.Builder
}

func (d *diary) Write(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.text.Write(p)
}

func (d *diary) String() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.text.String()
}

func TestARelayLeavesAMuteUpstreamAndItsClientsNoticeNothing(t *testing.T) {
	t.Parallel()
	s, log := st.Start(t, quick), new(diary)
	first, second := st.NewProxy(t, s.Addr()), st.NewProxy(t, "")
	r, err := server.StartRelay(st.Context(t), server.RelayOptions{Upstream: []string{first.Addr(), second.Addr()}, Logger: slog.New(slog.NewTextHandler(log, nil))})
	st.Check(t, err)
	defer r.Close()
	c := st.Connect(t, r.Addr(), "app")
	all := st.Watch(t, c, client.SubscribeOptions{})
	send(t, c, 100, 1)
	first.Mute()
	second.Point(s.Addr())
	got := all.Through(t, send(t, c, 100, 1))
	st.Equal(t, "the stream", st.Map(got, st.Line), st.Map(st.Log(t, st.Connect(t, s.Addr(), "direct")), st.Line))
	if upstream := st.Status(t, r.Addr()).Relay.Upstream; len(got) != 202 || upstream != second.Addr() || !strings.Contains(log.String(), "another is not") {
		t.Errorf("%d messages, from %s, with the log:\n%s", len(got), upstream, log)
	}
}

func TestTheFirstLoadWaitsForATakeoverAndNotForAnAbsentServer(t *testing.T) {
	t.Parallel()
	s, dead, standby := st.Start(t, quick), st.NewProxy(t, ""), st.NewProxy(t, "")
	upstream := []string{dead.Addr(), standby.Addr()}
	_, err := server.StartRelay(st.Context(t), server.RelayOptions{Upstream: upstream})
	if !problem.Has(err, problem.Unavailable) || strings.Contains(err.Error(), ", for ") {
		t.Fatalf("got %v", err)
	}
	var asked atomic.Int32
	takingOver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if asked.Add(1) == 4 {
			standby.Point(s.Addr())
		}
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer takingOver.Close()
	standby.Point(takingOver.Listener.Addr().String())
	if !ready(t, startRelayOf(t, upstream...)) {
		t.Error("the relay is not ready")
	}
}

type countingHost struct{ served, paused atomic.Int32 }

func (h *countingHost) Serve(follower.Copy) { h.served.Add(1) }
func (h *countingHost) Pause()              { h.paused.Add(1) }

func TestAnUpstreamInAnEarlierEpochNeitherPausesNorReloadsARelay(t *testing.T) {
	t.Parallel()
	s := st.StartLasting(t, quick)
	uplink := st.NewProxy(t, s.Addr())
	behind := startRelay(t, uplink.Addr(), "")
	uplink.Point("")
	s.Restart(t)

	good, stale, host := st.NewProxy(t, s.Addr()), st.NewProxy(t, ""), new(countingHost)
	f := &follower.Follower{Addresses: []string{good.Addr(), stale.Addr()}, Logger: slog.New(slog.DiscardHandler)}
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- f.Run(ctx, host) }()
	st.Eventually(t, "it serves", func() bool { return host.served.Load() == 1 })
	stale.Point(behind.Addr())
	good.Point("")
	st.Eventually(t, "it has tried the one behind often", func() bool { return stale.Accepted() > 10 })
	good.Point(s.Addr())
	st.Eventually(t, "it follows again", f.Following)
	stop()
	if err := <-ended; err != nil || host.served.Load() != 1 || host.paused.Load() != 0 {
		t.Errorf("served %d times and paused %d; %v", host.served.Load(), host.paused.Load(), err)
	}
}
