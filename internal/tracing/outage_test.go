package tracing_test

import (
	"context"
	"encoding/pem"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/internal/traceid"
	"github.com/ordo-bus/ordo/internal/tracing"
	"github.com/ordo-bus/ordo/server"
)

var someSpan = &engine.Span{Own: traceid.Parse(sampledCaller, ""), WorkflowID: "w"}

// startExporter returns a log that may be read once the exporter is closed.
func startExporter(t *testing.T, collect http.HandlerFunc) (*tracing.Exporter, *strings.Builder) {
	t.Parallel()
	collector, log := httptest.NewServer(collect), new(strings.Builder)
	t.Cleanup(collector.Close)
	exporter, err := tracing.Start(tracing.Options{URL: collector.URL, Logger: slog.New(slog.NewTextHandler(log, nil))})
	st.Check(t, err)
	return exporter, log
}

func TestAPartialSuccessCostsOnlyTheRejectedSpans(t *testing.T) {
	var answered atomic.Bool
	exporter, log := startExporter(t, func(w http.ResponseWriter, _ *http.Request) {
		if !answered.Swap(true) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"partialSuccess":{"rejectedSpans":"1","errorMessage":"too old"}}`)
		}
	})
	for range 5 {
		exporter.Record(someSpan)
	}
	exporter.Close(st.Context(t))
	exported, dropped := exporter.Counts()
	st.Equal(t, "exported and dropped", []uint64{exported, dropped}, []uint64{4, 1})
	if text := log.String(); !strings.Contains(text, "too old") || strings.Contains(text, "does not take") {
		t.Errorf("the log is %s", text)
	}
}

func TestACertificateInTheEnvironmentLeavesPlainHTTPAlone(t *testing.T) {
	other := httptest.NewTLSServer(nil)
	defer other.Close()
	path := filepath.Join(t.TempDir(), "ca.pem")
	st.Check(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: other.Certificate().Raw}), 0o600))
	t.Setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", path)
	collector := httptest.NewServer(http.NotFoundHandler())
	defer collector.Close()
	exporter, err := tracing.Start(tracing.Options{URL: collector.URL, Logger: slog.New(slog.DiscardHandler)})
	st.Check(t, err)
	exporter.Close(st.Context(t))
}

func TestACollectorThatNeverAnswersHoldsUpNothing(t *testing.T) {
	asked := make(chan struct{}, 1)
	exporter, log := startExporter(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // so that the server notices when the client leaves
		asked <- struct{}{}
		<-r.Context().Done()
	})
	exporter.Record(someSpan)
	<-asked
	const more, inTheSDK = 2 * tracing.QueueSize, 2048 + 512 + 1
	for range more {
		exporter.Record(someSpan)
	}
	if _, dropped := exporter.Counts(); dropped < more-tracing.QueueSize-inTheSDK {
		t.Errorf("only %d of %d spans were dropped", dropped, more)
	}
	over, cancel := context.WithCancel(t.Context())
	cancel()
	exporter.Close(over)
	exported, dropped := exporter.Counts()
	st.Equal(t, "exported and dropped", []uint64{exported, dropped}, []uint64{0, more + 1})
	st.Equal(t, "warnings of a full queue", []int{strings.Count(log.String(), "faster than")}, []int{1})
}

func TestAServerWorksAndStopsThoughItsCollectorHangs(t *testing.T) {
	t.Parallel()
	var asked atomic.Bool
	hung := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		asked.Store(true)
		<-r.Context().Done()
	}))
	defer hung.Close()
	s := st.Start(t, server.Options{Sync: server.SyncInterval, Settings: map[string]string{"tracing.otlp-endpoint": hung.URL, "shutdown.timeout": "50ms"}})
	st.Check(t, s.Apply(st.Context(t), "pairs.yaml", []byte(pairs)))
	c := st.Connect(t, s.Addr(), "test")
	st.Publish(t, c, st.JSON("In/s/g/1", "1"))
	st.Eventually(t, "the collector is asked", asked.Load)
	st.Publish(t, c, st.JSON("In/s/g/2", "2"))
	st.Eventually(t, "the workflow goes on", func() bool { return len(st.Log(t, c, "Out")) == 1 })
	began := time.Now()
	st.Check(t, s.Close())
	if took := time.Since(began); took > 5*time.Second { // half of what one request may take
		t.Errorf("the server took %s to stop", took)
	}
}

func TestAnOutageIsLoggedOnceAndEnds(t *testing.T) {
	var requests atomic.Int32
	exporter, log := startExporter(t, func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) <= 3 {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	for i := range uint64(4) {
		exporter.Record(someSpan)
		st.Eventually(t, "the span is accounted for", func() bool { exported, dropped := exporter.Counts(); return exported+dropped > i })
	}
	exporter.Close(t.Context())
	exported, dropped := exporter.Counts()
	st.Equal(t, "exported and dropped", []uint64{exported, dropped}, []uint64{1, 3})
	st.Equal(t, "lines", []int{strings.Count(log.String(), "does not take"), strings.Count(log.String(), "again")}, []int{1, 1})
}
