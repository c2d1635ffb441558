package httpapi

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ordo-bus/ordo/internal/cluster"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/latency"
	"github.com/ordo-bus/ordo/internal/runner"
)

// mostLabelled is how many subscribers, and how many workflows, get series of their own: those furthest behind.
const mostLabelled = 100

// metricsOf serves a collector's metrics, with those of the gate and of the process.
func metricsOf(gate *Gate, own prometheus.Collector) handler {
	gate.answers = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "ordo_http_requests_total", Help: "HTTP requests that have ended, by the route's pattern.",
	}, []string{"route", "code"})
	registry := prometheus.NewRegistry()
	registry.MustRegister(own, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), gate.answers)
	scraped := promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8})
	return func(w http.ResponseWriter, r *http.Request) error {
		allowWrite(w, 0) // or eight who do not read would keep all others out
		scraped.ServeHTTP(w, r)
		return nil
	}
}

// busCollector reads everything when it is scraped, so nothing is counted on the way of a message.
type busCollector struct {
	api     *API
	latency latencies
}

// Describe names nothing, which lets Collect declare each metric beside its value.
func (*busCollector) Describe(chan<- *prometheus.Desc) {}

type scrape chan<- prometheus.Metric

// put sends one value; a name that ends in _total is a counter's. Labels are names and values in turn.
func put[N int | int64 | uint64](to scrape, name, help string, value N, labels ...string) {
	kind, fixed := prometheus.GaugeValue, prometheus.Labels{}
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	for i := 0; i < len(labels); i += 2 {
		fixed[labels[i]] = strings.ToValidUTF8(labels[i+1], "\uFFFD")
	}
	to <- prometheus.MustNewConstMetric(prometheus.NewDesc("ordo_"+name, help, nil, fixed), kind, float64(value))
}

func one(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

// Collect implements prometheus.Collector.
func (c *busCollector) Collect(to chan<- prometheus.Metric) {
	a := c.api
	s, written, kept := a.describe(), a.Bus.Journal.Stats(), a.Bus.Stats()
	putCopy(to, &s, a.gate, a.ready() == nil && (s.Cluster == nil || s.Cluster.Ready))
	putCluster(to, a.Node, s.Cluster)
	put(to, "journal_written_bytes_total", "Bytes written to the journal since the start.", written.BytesWritten)
	put(to, "journal_bytes", "The journal's size.", s.Journal.Bytes)
	put(to, "journal_oldest_sequence_number", "The first message that can still be read.", s.Journal.Oldest)
	put(to, "journal_disk_full", "1 while publishes are refused for a full disk.", one(s.Journal.DiskFull))
	put(to, "journal_retention_failures_total", "Attempts to trim the journal that failed.", kept.RetentionFailures)
	put(to, "checkpoints_total", "Checkpoints written since the start.", kept.Checkpoints)
	put(to, "index_bytes", "The size of the lineage index's files.", s.Index.Bytes)
	put(to, "index_lag", "Messages that the lineage index has yet to read.", s.Index.Lag)
	put(to, "cache_max_bytes", "The setting cache.max-bytes.", s.Cache.MaxBytes)
	putWorkflows(to, s.Workflows)
	a.putRuns(to)
	a.putSpans(to)

	within := map[float64]uint64{}
	for i, bound := range journal.SyncBounds {
		within[bound.Seconds()] = written.SyncsWithin[i]
	}
	to <- prometheus.MustNewConstHistogram(prometheus.NewDesc("ordo_journal_sync_seconds", "Time taken by each sync of the journal.", nil, nil),
		written.Syncs, written.SyncTime.Seconds(), within)
	c.latency.put(to, &a.Bus.Relay.Latency, a.Started)
}

// putCopy sends what a server and a relay both have.
func putCopy(to scrape, s *Status, gate *Gate, ready bool) {
	put(to, "ready", "1 while /readyz answers 200.", one(ready))
	put(to, "build_info", "Always 1.", 1, "version", s.Version)
	put(to, "messages_total", "Messages sequenced on this bus: the latest sequence number.", s.SequenceNumber)
	put(to, "cache_topics", "Topics with a cached value.", s.Cache.Topics)
	put(to, "cache_bytes", "Bytes of applications' cached values.", s.Cache.Bytes)
	put(to, "connections", "Connections that speak the binary protocol.", s.Connections)
	put(to, "shared_memory_connections", "Connections that use shared memory.", s.SharedConnections)
	put(to, "connected_applications", "Applications with a connection.", len(s.Connected))
	put(to, "http_streams", "Open SSE and WebSocket streams.", gate.streams.Load())
	putSubscribers(to, s.Subscribers)
}

type latencies struct{ stages *prometheus.HistogramVec }

func newLatencies() latencies {
	return latencies{prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "ordo_latency_seconds", Help: "Time between the timestamps in the headers of sampled messages.",
		Buckets: prometheus.ExponentialBuckets(10e-6, 2, 21),
	}, []string{"stage"})}
}

// put takes in the new samples of messages sequenced since a time, and sends the histograms.
func (l latencies) put(to scrape, sampler *latency.Sampler, since time.Time) {
	defer l.stages.Collect(to)
	observe := func(stage string, from, to int64) {
		l.stages.WithLabelValues(stage).Observe(max(0, time.Duration(to-from).Seconds())) // two machines' clocks may disagree
	}
	for _, sample := range sampler.Take() {
		if sample.Sequenced < since.UnixNano() { // recovery or a snapshot relayed it
			continue
		}
		if observe("sequencer_to_relay", sample.Sequenced, sample.Relayed); sample.Published > 0 {
			observe("publisher_to_sequencer", sample.Published, sample.Sequenced)
			observe("publisher_to_relay", sample.Published, sample.Relayed)
		}
	}
}

// putSubscribers labels by application and filters. An address would make new series at each reconnect.
func putSubscribers(to scrape, furthestFirst []Subscriber) {
	slow, seen := 0, map[[2]string]bool{}
	for _, s := range furthestFirst {
		slow += one(s.Slow)
		labels := [2]string{s.Application, fmt.Sprintf("%.200s", strings.Join(s.Filters, " "))}
		if len(seen) < mostLabelled && !seen[labels] {
			seen[labels] = true
			put(to, "subscriber_lag", "Sequence numbers that a subscriber has yet to pass.", s.Lag, "application", labels[0], "filters", labels[1])
		}
	}
	put(to, "subscribers", "Subscriptions that follow the stream.", len(furthestFirst))
	put(to, "slow_subscribers", "Those of them that are slow.", slow)
}

func putWorkflows(to scrape, workflows []runner.Status) {
	states := map[string]int{runner.Ready: 0, runner.Running: 0, runner.Waiting: 0, runner.Stopped: 0}
	for _, w := range workflows {
		states[w.State]++
	}
	for state, count := range states {
		put(to, "workflows", "Applied workflows, by state.", count, "state", state)
	}
	slices.SortStableFunc(workflows, func(a, b runner.Status) int { return cmp.Compare(b.Lag, a.Lag) })
	for _, w := range workflows[:min(len(workflows), mostLabelled)] {
		put(to, "workflow_lag", "Sequence numbers that a workflow has yet to pass.", w.Lag, "session", w.SessionID, "workflow", w.WorkflowID)
		put(to, "workflow_dead_letters", "A workflow's dead letters.", int64(w.DeadLetters), "session", w.SessionID, "workflow", w.WorkflowID)
		put(to, "workflow_outputs_total", "Messages that a workflow has published.", w.Outputs, "session", w.SessionID, "workflow", w.WorkflowID)
	}
}

// putRuns has no label for the workflow, so that the number of series is fixed.
func (a *API) putRuns(to scrape) {
	counts := a.Runs.Counts()
	put(to, "runs_started_total", "Runs started since the server's start, queued ones included.", counts.Started)
	for status, count := range counts.Ended {
		put(to, "runs_ended_total", "Runs ended since the server's start.", count, "status", status)
	}
	put(to, "runs_queued", "Runs that wait for a place.", counts.Queued)
	put(to, "runs_running", "Runs that have begun and not ended.", counts.Running)
	put(to, "runs_waiting", "Those of them in which a message waits for a signal.", counts.Waiting)
	stored := a.Runner.Ledger().Total()
	put(to, "dead_letters", "Dead letters of all workflows, removed ones included.", stored.Letters)
	put(to, "dead_letter_bytes", "What they take of Ordo's own state.", stored.LetterBytes)
	put(to, "workflow_state_bytes", "What unfinished messages, node state and KV_STORE take of it.", stored.StateBytes)
}

// putSpans sends nothing unless spans are exported.
func (a *API) putSpans(to scrape) {
	if exporter, on := a.Runner.Options().Tracer.(interface{ Counts() (uint64, uint64) }); on {
		exported, dropped := exporter.Counts()
		put(to, "spans_exported_total", "Spans that the collector has taken.", exported)
		put(to, "spans_dropped_total", "Spans lost to a full queue, or to a collector that did not take them.", dropped)
	}
}

func putCluster(to scrape, node *cluster.Node, s *cluster.Status) {
	if node == nil {
		return
	}
	ready := 0
	for _, member := range s.Nodes {
		ready += one(member.Ready)
	}
	stats := node.Stats()
	put(to, "cluster_active", "1 on the active node.", one(s.Role == cluster.Active))
	put(to, "cluster_ready_nodes", "Nodes that have lately said that they are ready, this one included.", ready)
	put(to, "cluster_lag", "Messages that a standby lacked when the active node last spoke.", s.Lag)
	put(to, "cluster_takeovers_total", "Times that this process became the active node.", s.Takeovers)
	put(to, "nats_current_replicas", "Replicas of the stream that are up to date; 0 while its leader does not answer.", s.NATS.Current)
	put(to, "nats_stream_bytes", "The stream's size.", s.NATS.Bytes)
	put(to, "nats_resends_total", "Times that slots with no answer were sent again.", stats.Resends)
	to <- prometheus.MustNewConstSummary(prometheus.NewDesc("ordo_nats_append_seconds", "Time that NATS took to confirm each batch.", nil, nil),
		stats.Batches, stats.Time.Seconds(), nil)
}
