package httpapi

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ordo-bus/ordo/internal/registry"
	"github.com/ordo-bus/ordo/internal/relay"
	"github.com/ordo-bus/ordo/internal/transport"
)

// RelayCopy is the copy of the bus that a relay serves.
type RelayCopy struct {
	Relay     *relay.Relay
	Names     *registry.Registry
	Transport *transport.Server
	Loaded    time.Time
}

// RelayStatus is the part of a Status that only a relay has.
type RelayStatus struct {
	Upstream string `json:"upstream"`
	// Ready is whether messages can get here from the server, and Problem why not.
	Ready   bool   `json:"ready"`
	Problem string `json:"problem,omitempty"`
	// Lag is how many messages the relay lacked when its upstream last answered.
	Lag uint64 `json:"lag"`
}

func (r *Relay) describe() (Status, RelayCopy) {
	served, lag := r.Describe()
	s := describeCopy(served.Relay, served.Names, served.Transport, r.Started)
	if r.Node != nil {
		s.Cluster = r.Node.Status()
		return s, served
	}
	s.Relay = &RelayStatus{Upstream: r.Upstream(), Ready: true, Lag: lag}
	if err := r.Ready(); err != nil {
		s.Relay.Ready, s.Relay.Problem = false, err.Error()
	}
	return s, served
}

func (r *Relay) status(w http.ResponseWriter, request *http.Request) error {
	q := readQuery(request, "origin")
	if origin := q.flag("origin"); q.err != nil {
		return q.err
	} else if origin {
		return r.passUp(w, request)
	}
	s, _ := r.describe()
	return writeJSON(w, http.StatusOK, s)
}

type relayCollector struct {
	relay   *Relay
	latency latencies
}

// Describe names nothing, as the server's collector does.
func (relayCollector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c relayCollector) Collect(to chan<- prometheus.Metric) {
	s, served := c.relay.describe()
	putCopy(to, &s, &c.relay.Gate, c.relay.Ready() == nil)
	if putCluster(to, c.relay.Node, s.Cluster); s.Relay != nil {
		put(to, "relay_lag", "Messages that the relay lacked when its upstream last answered.", s.Relay.Lag)
	}
	c.latency.put(to, &served.Relay.Latency, served.Loaded)
}
