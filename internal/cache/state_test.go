package cache_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/internal/wire/wiretest"
)

func TestAStateSnapshotPassesOverOtherValues(t *testing.T) {
	c, payload := cache.New(), strings.Repeat("7", 1000)
	var sequence uint64
	apply := func(d *wire.Draft) uint64 {
		sequence++
		c.Apply(wiretest.Stamped(sequence, d), 0)
		return sequence
	}
	want := []uint64{apply(wire.SystemDraft(wire.TypePosition, "app", "early", 1)), 0}
	for i := range 30_000 { // enough is replaced for chunks to be merged and reused
		if apply(wiretest.Draft(fmt.Sprint(i%2, i%(1000+i%2*29_000)), payload)); i%100 == 0 {
			want[1] = apply(wire.SystemDraft(wire.TypePosition, "app", "moving", i))
			apply(wire.SystemDraft(wire.TypeCommit, "other", fmt.Sprint(i), i))
		}
	}
	s := c.StateSnapshot(sequence, wire.TypePosition)
	defer s.Close()
	var got []uint64
	read := 0
	for r, _ := s.Next(); r != nil; r, _ = s.Next() {
		if read++; r.Type() == wire.TypePosition {
			got = append(got, r.Sequence())
		}
	}
	if !slices.Equal(got, want) || read > c.Topics()/20 {
		t.Errorf("got %v, not %v, by reading %d of %d values", got, want, read, c.Topics())
	}
}
