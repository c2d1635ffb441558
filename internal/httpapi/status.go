package httpapi

import (
	"cmp"
	"net/http"
	"runtime/metrics"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/runner"
	"github.com/ordo-bus/ordo/internal/version"
)

// Status is the body of StatusPath.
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
	} `json:"journal"`
	Cache struct {
		Topics   int   `json:"topics"`
		Bytes    int64 `json:"bytes"`
		MaxBytes int64 `json:"maxBytes"`
	} `json:"cache"`
	Types        int `json:"types"`
	Applications int `json:"applications"`
	Connections  int `json:"connections"`

	// Subscribers has the furthest behind first.
	Subscribers []Subscriber    `json:"subscribers"`
	Workflows   []runner.Status `json:"workflows"`

	Process struct {
		// Allocations counts heap objects since the start.
		Allocations uint64 `json:"allocations"`
		HeapBytes   uint64 `json:"heapBytes"`
	} `json:"process"`
}

// Subscriber is one subscription that follows the stream.
type Subscriber struct {
	Name      string   `json:"name"`
	Filters   []string `json:"filters"`
	Lag       uint64   `json:"lag"`
	Replaying bool     `json:"replaying"`
}

func (a *API) status(w http.ResponseWriter, _ *http.Request) error {
	s := Status{Version: version.String(), Started: a.Started.UTC(), Workflows: a.Runner.Workflows(), Subscribers: []Subscriber{}}
	head, _ := a.Bus.Relay.Head()
	s.Bus, s.Epoch, s.SequenceNumber = head.Bus, head.Epoch, head.Sequence
	j := a.Bus.Journal
	s.Journal.Sync, s.Journal.Oldest, s.Journal.Bytes, s.Journal.DiskFull = a.Sync, j.Oldest(), j.Size(), !j.HasRoom()
	a.Bus.Relay.View(func(c *cache.Cache, _ uint64) { s.Cache.Topics, s.Cache.Bytes = c.Topics(), c.Usage().Applications() })
	s.Cache.MaxBytes = a.Settings.CacheMaxBytes
	s.Types, s.Applications = a.Bus.Names.Counts()
	s.Connections = a.Transport.Connections()
	for _, subscriber := range a.Bus.Relay.Subscribers() {
		s.Subscribers = append(s.Subscribers, Subscriber(subscriber))
	}
	slices.SortFunc(s.Subscribers, func(a, b Subscriber) int { return cmp.Or(cmp.Compare(b.Lag, a.Lag), cmp.Compare(a.Name, b.Name)) })
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:objects"}, {Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(samples)
	s.Process.Allocations, s.Process.HeapBytes = samples[0].Value.Uint64(), samples[1].Value.Uint64()
	return writeJSON(w, http.StatusOK, s)
}
