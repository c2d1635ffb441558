package httpapi

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ordo-bus/ordo/internal/cluster"
)

// Joining returns the routes of a node that has yet to catch up. It knows no keys, so it is only alive.
func Joining(node *cluster.Node) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Both answers always have a JSON form.
		if r.URL.Path == HealthPath || r.URL.Path == "/actuator/health" {
			_ = up(w, r)
		} else {
			_ = writeFailure(w, r, http.StatusServiceUnavailable, problemsOf(node.Unready()))
		}
	})
}

func up(w http.ResponseWriter, _ *http.Request) error {
	return writeJSON(w, http.StatusOK, map[string]string{"status": "UP"})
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
