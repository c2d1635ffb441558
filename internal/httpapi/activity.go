package httpapi

import (
	"cmp"
	"maps"
	"math"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/latency"
)

const (
	// keptSeconds is how much of the past a chart can show when it is first opened.
	keptSeconds = 15 * 60
	// publisherTime is how long an application counts as publishing after a request.
	publisherTime = time.Minute
)

// second is what the bus did in about one.
type second struct {
	Time              time.Time      `json:"time"`
	MessagesPerSecond float64        `json:"messagesPerSecond"`
	BytesPerSecond    float64        `json:"bytesPerSecond"`
	SequencerToRelay  latency.Spread `json:"sequencerToRelay,omitzero"`
	PublisherToRelay  latency.Spread `json:"publisherToRelay,omitzero"`
}

// activity is the bus's recent past. It is read off counters once a second, and costs a message nothing.
type activity struct {
	mu      sync.Mutex
	seconds []second
	// publishers has when each application last published by HTTP, which leaves no connection to count.
	publishers map[string]time.Time
}

func (h *activity) notePublisher(application string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.publishers[application] = time.Now()
}

func (h *activity) add(s second) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.seconds = append(h.seconds[max(0, len(h.seconds)+1-keptSeconds):], s)
	maps.DeleteFunc(h.publishers, func(_ string, last time.Time) bool { return time.Since(last) > publisherTime })
}

// recordActivity goes on until the server drains.
func (a *API) recordActivity() {
	read := func() (at time.Time, messages, bytes uint64) {
		head, _ := a.Bus.Relay.Head()
		return time.Now(), head.Sequence, a.Bus.Journal.Stats().BytesWritten
	}
	ticks := time.NewTicker(time.Second)
	defer ticks.Stop()
	then, messagesThen, bytesThen := read()
	for _, seen := a.Bus.Relay.Latency.After(0); ; {
		select {
		case <-ticks.C:
		case <-a.draining.Done():
			return
		}
		now, messages, bytes := read()
		rate := func(count uint64) float64 { return math.Round(10*float64(count)/now.Sub(then).Seconds()) / 10 }
		s := second{Time: now.UTC().Truncate(time.Millisecond), MessagesPerSecond: rate(messages - messagesThen), BytesPerSecond: rate(bytes - bytesThen)}
		var samples []latency.Sample
		samples, seen = a.Bus.Relay.Latency.After(seen)
		s.SequencerToRelay = latency.SpreadOf(samples, func(s latency.Sample) int64 { return s.Sequenced })
		s.PublisherToRelay = latency.SpreadOf(samples, func(s latency.Sample) int64 { return s.Published })
		a.activity.add(s)
		then, messagesThen, bytesThen = now, messages, bytes
	}
}

type recentActivity struct {
	Seconds        []second `json:"seconds"`
	HTTPPublishers []string `json:"httpPublishers"`
}

func (a *API) serveActivity(w http.ResponseWriter, r *http.Request) error {
	q := readQuery(r, "seconds")
	count := int(min(cmp.Or(q.number("seconds"), keptSeconds), keptSeconds))
	if q.err != nil {
		return q.err
	}
	h := &a.activity
	h.mu.Lock()
	seconds, publishers := append([]second{}, h.seconds[max(0, len(h.seconds)-count):]...), slices.AppendSeq([]string{}, maps.Keys(h.publishers))
	h.mu.Unlock()
	slices.Sort(publishers)
	return writeJSON(w, http.StatusOK, recentActivity{seconds, publishers})
}
