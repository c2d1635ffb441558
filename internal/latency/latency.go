// Package latency keeps the three times of a few recent messages, for
// whoever later turns them into figures.
package latency

import (
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/wire"
)

const (
	// Every is the least time between two samples.
	Every = 50 * time.Millisecond
	// Kept is how many samples wait to be taken; the oldest make room.
	Kept = 2048
)

// Sample is a message's publicationNanoTime, sequencerNanoTime and relayNanoTime.
type Sample struct{ Published, Sequenced, Relayed int64 }

// Sampler is ready at its zero value. One goroutine at a time offers; any may take.
type Sampler struct {
	last int64 // belongs to Offer

	mu           sync.Mutex
	ring         [Kept]Sample
	taken, added int
}

// Offer shows the sampler a batch that has just been relayed. Nearly always that costs one comparison.
func (s *Sampler) Offer(records []byte, relayNanoTime int64) {
	if uint64(relayNanoTime-s.last) < uint64(Every) || len(records) == 0 {
		return
	}
	r := wire.First(records) // it has waited longest
	if r.Type().System() {
		return
	}
	s.last = relayNanoTime
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ring[s.added%Kept] = Sample{r.Published(), r.Time(), relayNanoTime}
	s.added++
}

// Take returns the samples since the last call, oldest first.
func (s *Sampler) Take() (samples []Sample) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.taken = max(s.taken, s.added-Kept); s.taken < s.added; s.taken++ {
		samples = append(samples, s.ring[s.taken%Kept])
	}
	return samples
}
