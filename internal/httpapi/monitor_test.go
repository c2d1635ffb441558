package httpapi_test

import (
	"archive/tar"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/httpapi"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/internal/settings"
	"github.com/ordo-bus/ordo/internal/transport"
	"github.com/ordo-bus/ordo/server"
)

func TestMetricsFollowWhatHappens(t *testing.T) {
	t.Parallel()
	u := user{t: t, address: st.Start(t, server.Options{}).Addr()}
	u.want(200, "", "POST", httpapi.ApplyPath, `{"workflowId":"copy","nodes":[{"nodeId":"in","type":"BUS_TRIGGER","config":{"topic":"In"}},
		{"nodeId":"out","type":"BUS_TERMINAL","config":{"topic":"Out/s/g/a"}}],"edges":[{"source":"in","target":"out"}]}`)
	u.publish(fmt.Sprintf(`{"topic":"T/s/g/a","payload":1,"header":{"publicationNanoTime":%d}}`, time.Now().Add(-time.Hour).UnixNano()))
	u.want(404, "", "GET", "/a/path/of/anyones", "")
	text := u.want(200, "", "GET", "/metrics", "").body
	for _, line := range []string{
		`ordo_cache_topics [1-9]\d*`, `ordo_messages_total [1-9]\d*`, `ordo_ready 1`, `ordo_journal_sync_seconds_count [1-9]\d*`,
		`ordo_latency_seconds_sum{stage="publisher_to_sequencer"} 36\d\d[.\d]*`, `ordo_latency_seconds_count{stage="sequencer_to_relay"} 1`,
		`ordo_workflow_lag{session="default",workflow="copy"} \d+`, `ordo_workflows{state="RUNNING"} 1`,
		`ordo_http_requests_total{code="200",route="/api/bus/publish"} 1`, `ordo_http_requests_total{code="404",route="other"} 1`,
	} {
		if !regexp.MustCompile("(?m)^" + line + "$").MatchString(text) {
			t.Errorf("no line is like %s", line)
		}
	}
	if _, err := tar.NewReader(strings.NewReader(u.want(200, "", "GET", httpapi.BackupPath, "").body)).Next(); err != nil {
		t.Errorf("the backup: %v", err)
	}
}

// withoutWorkflows serves one of the handlers of an API that has only a bus.
func withoutWorkflows(t *testing.T, handler func(*httpapi.API) http.Handler) (*httpapi.API, user) {
	folder, err := disk.Own(t.TempDir())
	st.Check(t, err)
	t.Cleanup(func() { folder.Close() })
	values, err := settings.Parse(nil)
	st.Check(t, err)
	b, err := bus.Open(folder, bus.Options{CacheTTL: time.Hour, CacheMaxBytes: 1 << 20})
	st.Check(t, err)
	t.Cleanup(func() { b.Close() })
	logger := slog.New(slog.DiscardHandler)
	protocol, err := transport.New(b, transport.Options{MaxMessageBytes: 1 << 20, MaxConnections: 10, MaxSubscriptions: 10, Logger: logger})
	st.Check(t, err)
	t.Cleanup(protocol.Close)
	api := &httpapi.API{Bus: b, Transport: protocol, Settings: values}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	st.Check(t, err)
	web := httpapi.NewServer(handler(api), logger)
	t.Cleanup(func() { web.Close() })
	go func() { _ = web.Serve(listener) }()
	return api, user{t: t, address: listener.Addr().String()}
}

func TestMessagesFlowWhileWorkflowsLoadAndOtherRequestsWait(t *testing.T) {
	t.Parallel()
	api, u := withoutWorkflows(t, (*httpapi.API).Early)
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		u.want(200, "", "GET", httpapi.WhoAmIPath, "")
	}()
	u.want(200, "UP", "GET", httpapi.ReadyPath, "")
	u.set("a", 1)
	st.Publish(t, st.Connect(t, u.address, "app"), st.JSON("T/a/b/c", "1"))
	select {
	case <-answered:
		t.Error("a request was answered before the API was whole")
	default:
	}
	api.Handler()
	defer api.Drain()
	<-answered
}

func TestADrainingServerIsUnreadyAndEndsItsStreams(t *testing.T) {
	t.Parallel()
	api, u := withoutWorkflows(t, (*httpapi.API).Handler)
	u = u.withKey(`{"name":"a"}`)
	u.want(200, "UP", "GET", httpapi.ReadyPath, "")
	sse, socket := u.stream("from=now"), u.socket("from=now")
	u.socket("") // never read, so it does not answer the close
	api.Drain()
	u.want(503, "shutting down", "GET", httpapi.ReadyPath, "")
	u.want(503, "shutting down", "GET", "/api/bus/stream", "")
	u.want(200, "UP", "GET", "/actuator/health", "")
	u.set("a", 1)
	sse.expect("problem", "closed")
	if e, err := socket(); err != nil || !strings.Contains(string(e.Data), `"unavailable"`) {
		t.Errorf("the socket got %s, %v", e.Data, err)
	}
	if _, err := socket(); websocket.CloseStatus(err) != websocket.StatusGoingAway {
		t.Errorf("the socket ended with %v", err)
	}
}

func TestActivityHasEachSecondsThroughputAndLatency(t *testing.T) {
	t.Parallel()
	u := start(t, server.Options{})
	type spread struct{ MedianNanos, MaxNanos time.Duration }
	type second struct {
		MessagesPerSecond, BytesPerSecond  float64
		SequencerToRelay, PublisherToRelay spread
	}
	var busy second
	st.Eventually(t, "a second with a sample", func() bool {
		u.publish(fmt.Sprintf(`{"topic":"T/s/g/a","payload":1,"header":{"publicationNanoTime":%d}}`, time.Now().Add(-time.Hour).UnixNano()), "Ordo-Application", "feed")
		seconds := decode[struct{ Seconds []second }](t, u.want(200, `"httpPublishers":["feed"]`, "GET", "/api/bus/activity?seconds=1", "").body).Seconds
		if len(seconds) == 1 {
			busy = seconds[0]
		}
		return busy.SequencerToRelay.MaxNanos > 0 && busy.MessagesPerSecond > 0 && busy.BytesPerSecond > busy.MessagesPerSecond
	})
	if busy.PublisherToRelay.MedianNanos < time.Hour || busy.SequencerToRelay.MaxNanos >= time.Hour {
		t.Errorf("got %+v", busy)
	}
}
