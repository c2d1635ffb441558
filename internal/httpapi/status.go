package httpapi

import (
	"cmp"
	"net/http"
	"runtime/metrics"
	"slices"
	"strings"
	"time"

	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/cluster"
	"github.com/ordo-bus/ordo/internal/registry"
	"github.com/ordo-bus/ordo/internal/relay"
	"github.com/ordo-bus/ordo/internal/runner"
	"github.com/ordo-bus/ordo/internal/transport"
	"github.com/ordo-bus/ordo/internal/version"
)

// Status is the body of StatusPath. A relay's or a standby's has no journal, index, cache limit or workflows.
type Status struct {
	Version string    `json:"version"`
	Started time.Time `json:"started"`
	Bus     uint64    `json:"bus,string"`
	Epoch   uint64    `json:"epoch,string"`
	// SequenceNumber is the latest message's.
	SequenceNumber uint64 `json:"sequenceNumber"`

	Journal struct {
		Sync     string `json:"sync"`
		Oldest   uint64 `json:"oldest"`
		Bytes    int64  `json:"bytes"`
		DiskFull bool   `json:"diskFull"`
	} `json:"journal,omitzero"`
	Index   *IndexStatus    `json:"index,omitempty"`
	Relay   *RelayStatus    `json:"relay,omitempty"`
	Cluster *cluster.Status `json:"cluster,omitempty"`
	Cache   struct {
		Topics   int   `json:"topics"`
		Bytes    int64 `json:"bytes"`
		MaxBytes int64 `json:"maxBytes,omitzero"`
	} `json:"cache"`
	Types        int `json:"types"`
	Applications int `json:"applications"`
	Connections  int `json:"connections"`
	// SharedConnections counts those of the Connections that use shared memory.
	SharedConnections int `json:"sharedMemoryConnections"`

	// Keys is whether the server asks for one.
	Keys      bool                    `json:"keys"`
	Connected []transport.Application `json:"connected"`
	// Subscribers has the furthest behind first.
	Subscribers []Subscriber    `json:"subscribers"`
	Workflows   []runner.Status `json:"workflows"`

	Process struct {
		// Allocations counts heap objects since the start.
		Allocations uint64 `json:"allocations"`
		HeapBytes   uint64 `json:"heapBytes"`
	} `json:"process"`
}

// IndexStatus describes the lineage index.
type IndexStatus struct {
	// Lag is how many messages it has yet to read. A question waits for them.
	Lag   uint64 `json:"lag"`
	Bytes int64  `json:"bytes"`
}

// Subscriber is one subscription that follows the stream.
type Subscriber struct {
	Name        string   `json:"name"`
	Application string   `json:"application"`
	Filters     []string `json:"filters"`
	Lag         uint64   `json:"lag"`
	Replaying   bool     `json:"replaying"`
	// Slow is true if it is behind and reading the journal, or has 8 MiB or five seconds of messages waiting.
	Slow bool `json:"slow"`
}

func (a *API) status(w http.ResponseWriter, r *http.Request) error {
	q := readQuery(r, "origin")
	if q.flag("origin"); q.err != nil { // a server is its own origin
		return q.err
	}
	return writeJSON(w, http.StatusOK, a.describe())
}

func (a *API) describe() Status {
	s := describeCopy(a.Bus.Relay, a.Bus.Names, a.Transport, a.Started)
	j := a.Bus.Journal
	s.Journal.Sync, s.Journal.Oldest, s.Journal.Bytes, s.Journal.DiskFull = a.Sync, j.Oldest(), j.Size(), !j.HasRoom()
	s.Cache.MaxBytes = a.Settings.CacheMaxBytes
	index := a.Lineage.Status()
	s.Workflows, s.SequenceNumber = a.Runner.Survey()
	s.Index = &IndexStatus{Lag: s.SequenceNumber - min(index.Through, s.SequenceNumber), Bytes: index.Bytes}
	if a.Node != nil {
		s.Cluster = a.Node.Status()
	}
	return s
}

// describeCopy fills in what a server and a relay both have.
func describeCopy(values *relay.Relay, names *registry.Registry, protocol *transport.Server, started time.Time) Status {
	s := Status{Version: version.String(), Started: started.UTC(), Workflows: []runner.Status{}, Subscribers: []Subscriber{}}
	head, _ := values.Head()
	s.Bus, s.Epoch, s.SequenceNumber = head.Bus, head.Epoch, head.Sequence
	values.View(func(c *cache.Cache, _ uint64) { s.Cache.Topics, s.Cache.Bytes = c.Topics(), c.Usage().Applications() })
	s.Types, s.Applications = names.Counts()
	s.Connections, s.SharedConnections = protocol.Connections(), protocol.SharedConnections()
	s.Keys, s.Connected = values.Keys.Any(), append([]transport.Application{}, protocol.Applications()...)
	for _, sub := range values.Subscribers() {
		application := sub.Name
		if address := strings.LastIndex(sub.Name, " at "); address >= 0 {
			application = sub.Name[:address]
		}
		s.Subscribers = append(s.Subscribers, Subscriber{
			Name: sub.Name, Application: application, Filters: sub.Filters, Lag: sub.Lag, Replaying: sub.Replaying,
			Slow: sub.Backlogged || sub.Replaying && sub.Lag > 0,
		})
	}
	slices.SortFunc(s.Subscribers, func(a, b Subscriber) int { return cmp.Or(cmp.Compare(b.Lag, a.Lag), cmp.Compare(a.Name, b.Name)) })
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:objects"}, {Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(samples)
	s.Process.Allocations, s.Process.HeapBytes = samples[0].Value.Uint64(), samples[1].Value.Uint64()
	return s
}
