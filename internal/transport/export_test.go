package transport

import (
	"log/slog"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/disk/disktest"
)

// Methods returns every call that a server has.
func Methods(t *testing.T) []string {
	b, err := bus.Open(disktest.New(), bus.Options{CacheTTL: time.Hour, CacheMaxBytes: 1 << 20})
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	s, err := New(b, Options{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	return slices.Sorted(maps.Keys(s.methods))
}
