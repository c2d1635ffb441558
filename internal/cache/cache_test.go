package cache

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/internal/wire/wiretest"
	"github.com/ordo-bus/ordo/message"
)

type model map[string]wire.Record

func (m model) apply(r wire.Record) {
	switch {
	case r.Type() == wire.TypeEviction:
		through := r.EvictsThrough()
		maps.DeleteFunc(m, func(_ string, v wire.Record) bool { return v.CacheMode() == message.Cache && v.Sequence() <= through })
	case r.Voided():
		delete(m, string(r.Key()))
	case r.CacheMode() != message.DoNotCache:
		m[string(r.Key())] = r
	}
}

func (m model) inOrder() []wire.Record {
	return slices.SortedFunc(maps.Values(m), func(a, b wire.Record) int { return cmp.Compare(a.Sequence(), b.Sequence()) })
}

func compare(s *Snapshot, want []wire.Record) error {
	defer s.Close()
	for _, w := range append(want, nil) {
		if got, relayNanoTime := s.Next(); !slices.Equal(got, w) || w != nil && relayNanoTime != -w.Time() {
			return fmt.Errorf("the snapshot at %d has %.80q in place of %.80q", s.Sequence(), got, w)
		}
	}
	return nil
}

func randomRecord(random *rand.Rand, sequence uint64) wire.Record {
	// A few topics change all the time and most seldom, which leaves chunks sparse.
	id := fmt.Sprint(random.IntN(1 << random.IntN(14)))
	switch n := random.IntN(10000); {
	case n == 0:
		r := wire.Record(wire.Eviction(random.Uint64N(sequence) / 2))
		r.Stamp(sequence, int64(sequence), 1)
		return r
	case n < 4:
		return wiretest.Stamped(sequence, wiretest.Draft(id, strings.Repeat("L", random.IntN(2*chunkSize))))
	case n < 1000:
		return wiretest.Stamped(sequence, wiretest.Void(id))
	}
	return wiretest.Stamped(sequence, wiretest.Cached(message.CacheMode(random.IntN(3)), wiretest.Draft(id, strings.Repeat("x", random.IntN(1000)))))
}

func TestSnapshotsStayTrueWhileTheCacheChanges(t *testing.T) {
	seeds := uint64(3)
	if testing.Short() {
		seeds = 1
	}
	for seed := range seeds {
		random := rand.New(rand.NewPCG(seed, 3))
		c, want := New(), model{}
		var readers sync.WaitGroup
		var lateCheck func() error
		for sequence := uint64(1); sequence <= 150000; sequence++ {
			r := randomRecord(random, sequence)
			c.Apply(r, -r.Time())
			want.apply(r)
			if !slices.Equal(c.Get(r.Key()), want[string(r.Key())]) {
				t.Fatalf("seed %d: wrong value after message %d", seed, sequence)
			}
			if sequence%15000 != 0 {
				continue
			}
			if lateCheck != nil {
				if err := lateCheck(); err != nil {
					t.Fatal(err)
				}
			}
			values, now, later := want.inOrder(), c.Snapshot(sequence), c.Snapshot(sequence)
			values = slices.Clip(values)
			lateCheck = func() error { return compare(later, values) }
			readers.Go(func() {
				if err := compare(now, values); err != nil {
					t.Error(err)
				}
			})
			var usage Usage
			for _, v := range values {
				usage[ClassOf(v)] += int64(len(v))
			}
			if c.Usage() != usage || c.Topics() != len(values) {
				t.Fatalf("seed %d: %d topics in %v; want %d in %v", seed, c.Topics(), c.Usage(), len(values), usage)
			}
			if limit := 2*c.chunks.live + 2*deadAllowance; c.chunks.held > limit {
				t.Fatalf("seed %d: %d bytes are held for %d live", seed, c.chunks.held, c.chunks.live)
			}
			last := values[len(values)-1]
			if err := compare(c.Pick(sequence, [][]byte{last.Key(), []byte("none"), values[0].Key(), last.Key()}), []wire.Record{values[0], last}); err != nil {
				t.Fatal(err)
			}
		}
		readers.Wait()
	}
}

func TestEvictionIsDueOldestFirstAndSparesForever(t *testing.T) {
	c := New()
	var size int64
	for sequence := uint64(1); sequence <= 9; sequence++ {
		mode := message.Cache
		if sequence <= 2 {
			mode = message.CacheForever
		}
		r := wiretest.Stamped(sequence, wiretest.Cached(mode, wiretest.Draft(fmt.Sprint(sequence), "1")))
		c.Apply(r, 0)
		size = int64(len(r))
	}
	for _, test := range []struct {
		oldest, maxBytes int64
		want             uint64
	}{{0, 9 * size, 0}, {3, 9 * size, 0}, {6, 9 * size, 5}, {0, 9*size - 1, 3}, {0, 6*size + size/2, 5}, {0, 1, 9}} {
		if got := c.EvictionDue(test.oldest, test.maxBytes); got != test.want {
			t.Errorf("%+v: got %d", test, got)
		}
	}
}

func TestReplacingValuesAllocatesNothing(t *testing.T) {
	c, random := New(), rand.New(rand.NewPCG(1, 4))
	records := make([]wire.Record, 10000)
	for i := range records {
		records[i] = wiretest.Stamped(0, wiretest.Draft(fmt.Sprint(i), strings.Repeat("x", 128)))
	}
	var sequence uint64
	churn := func() {
		for range 200000 {
			sequence++
			r := records[random.IntN(len(records))]
			r.Stamp(sequence, 0, 2)
			c.Apply(r, 0)
		}
	}
	churn()
	if n := testing.AllocsPerRun(3, churn); n > 2 {
		t.Errorf("%v allocations for 200,000 messages", n)
	}
}
