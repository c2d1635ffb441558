package dial

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"github.com/ordo-bus/ordo/internal/problem"
)

const (
	// Stagger is how long an address has to itself before the next is tried too.
	Stagger = 250 * time.Millisecond
	// While a mute address holds a race open, those that have failed are tried this often.
	againEvery = 100 * time.Millisecond
)

func jitter(d time.Duration) time.Duration { return d/2 + rand.N(d) }

// Race finds the first of several addresses at which an attempt succeeds.
type Race[T any] struct {
	// Count addresses are tried, from the index From on.
	Count, From int
	// HeadStart is how long each has before the next starts, unless it fails sooner.
	HeadStart time.Duration
	// Try must end with its context. Calls for one address do not overlap, and none outlasts Run.
	Try func(ctx context.Context, at int) (T, error)
	// Discard, unless nil, takes what succeeded too late.
	Discard func(T)
}

type attempt[T any] struct {
	value T
	at    int
	err   error
}

// Run fails once every address has, with the most telling cause. A failure
// other than [problem.Unavailable] is a refusal: no further address is tried.
func (r Race[T]) Run(parent context.Context) (none T, at int, _ error) {
	ctx, cancel := context.WithCancel(parent)
	ended, running := make(chan attempt[T]), 0
	start := func(at int, after time.Duration) {
		running++
		go func() {
			a := attempt[T]{at: at, err: sleep(ctx, after)}
			if a.err == nil {
				a.value, a.err = r.Try(ctx, at)
			}
			ended <- a
		}()
	}
	defer func() {
		for cancel(); running > 0; running-- {
			if late := <-ended; late.err == nil && r.Discard != nil {
				r.Discard(late.value)
			}
		}
	}()

	next := time.NewTimer(0)
	defer next.Stop()
	faults := make([]error, r.Count)
	var refusal error
	for started, failed := 0, 0; failed < started || started < r.Count && refusal == nil; {
		select {
		case <-next.C:
			if started < r.Count && refusal == nil {
				start((r.From+started)%r.Count, 0)
				started++
				next.Reset(r.HeadStart)
			}
		case a := <-ended:
			if running--; a.err == nil {
				return a.value, a.at, nil
			} else if parent.Err() != nil {
				return none, a.at, context.Cause(parent)
			}
			if faults[a.at] == nil {
				failed++
				next.Reset(0)
			}
			if faults[a.at] = a.err; problem.Has(a.err, problem.Unavailable) {
				start(a.at, jitter(againEvery))
			} else {
				refusal = cmp.Or(refusal, a.err)
			}
		}
	}
	return none, r.From, cmp.Or(refusal, MostTelling(faults))
}

func sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		timer := time.NewTimer(d)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}
