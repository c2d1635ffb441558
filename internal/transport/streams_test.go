package transport

import (
	"log/slog"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/disk/disktest"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

func TestAStreamGivesNothingOnceItsGrantHasEnded(t *testing.T) {
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	b, err := bus.Open(disktest.New(), bus.Options{CacheTTL: time.Hour, CacheMaxBytes: 1 << 20})
	check(err)
	defer b.Close()
	s, err := New(b, Options{MaxSubscriptions: 1, Logger: slog.New(slog.DiscardHandler)})
	check(err)
	defer s.Close()
	grant, err := b.Relay.Keys.Check("")
	check(err)
	stream, err := s.Subscribe(t.Context(), Caller{Grant: grant}, &wire.Subscribe{Filters: []message.Filter{{}}, From: wire.FromNow, Follow: true})
	check(err)
	defer stream.Close()
	outlet := outlet{connection: &connection{Server: s, caller: Caller{Grant: grant}, namesSent: len(s.names.Since(0))}}
	if !outlet.Ready() {
		t.Error("the outlet is not ready")
	}
	// From this record on, the bus asks for a key.
	_, err = b.Sequencer.Commit(wire.AppendRecord(nil, wire.SystemDraft(wire.TypeKey, wire.SystemApplicationName, "required", map[string]int{"version": 1})))
	check(err)
	if frames, err := stream.Next(t.Context()); !problem.Has(err, problem.Forbidden) {
		t.Errorf("got %d bytes, %v", len(frames), err)
	}
	if outlet.Ready() {
		t.Error("the outlet is still ready")
	}
}
