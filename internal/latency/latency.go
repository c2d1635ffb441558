// Package latency keeps the three times of a few recent messages, for
// whoever later turns them into figures.
package latency

import (
	"slices"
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
	samples, s.taken = s.after(s.taken)
	return samples
}

// After is Take for a reader that keeps its own count of the samples that there have been.
func (s *Sampler) After(seen int) (samples []Sample, nowSeen int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.after(seen)
}

func (s *Sampler) after(seen int) (samples []Sample, nowSeen int) {
	for i := max(seen, s.added-Kept); i < s.added; i++ {
		samples = append(samples, s.ring[i%Kept])
	}
	return samples, s.added
}

// Spread sums up some samples. It is zero if there are none.
type Spread struct {
	Samples int           `json:"samples"`
	Median  time.Duration `json:"medianNanos"`
	Max     time.Duration `json:"maxNanos"`
}

// SpreadOf measures from one of each sample's times, where it has that, to when it was relayed.
func SpreadOf(samples []Sample, from func(Sample) int64) Spread {
	var took []time.Duration
	for _, s := range samples {
		if from(s) > 0 {
			took = append(took, max(0, time.Duration(s.Relayed-from(s)))) // two machines' clocks may disagree
		}
	}
	if len(took) == 0 {
		return Spread{}
	}
	slices.Sort(took)
	return Spread{len(took), took[(len(took)-1)/2], took[len(took)-1]}
}
