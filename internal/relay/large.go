package relay

import (
	"slices"

	"github.com/ordo-bus/ordo/internal/wire"
)

// A record this large leaves a snapshot or a replay in a frame of its own, which all
// who are being sent it share. A copy for each would take gigabytes.
const largeBytes = 1 << 20

// largeFrame names one. The time tells apart records that a restore upstream gave one number.
type largeFrame struct {
	kind     wire.Kind
	sequence uint64
	nanoTime int64
}

// frameAlone returns a frame of KindCached or KindLive. The caller keeps the pointer while it uses the bytes.
func (r *Relay) frameAlone(kind wire.Kind, record wire.Record, relayNanoTime int64) *[]byte {
	frame, _ := r.large.Get(largeFrame{kind, record.Sequence(), record.Time()}, func() ([]byte, error) {
		room := make([]byte, 0, liveHeaderBytes+len(record))
		if kind == wire.KindCached {
			frame, start := wire.BeginFrame(room, kind)
			return slices.Clip(wire.EndFrame(wire.AppendCached(frame, relayNanoTime, record), start)), nil
		}
		frame, start := wire.BeginLive(room, relayNanoTime)
		return wire.EndLive(append(frame, record...), start, record.Sequence()), nil
	})
	return frame
}
