// Package view narrows a relay's stream for one subscriber: to the values that
// pass a test, or to the newest of each topic. It runs on the subscriber's own
// goroutines, so what it costs holds up nobody else.
package view

import (
	"context"

	"github.com/ordo-bus/ordo/internal/wire"
)

// Stream is frames for one subscriber, as relay.Subscription gives them.
type Stream interface {
	// Next returns whole frames, valid until the next call.
	Next(ctx context.Context) ([]byte, error)
	// InSnapshot reports whether the stream still holds part of the cache.
	InSnapshot() bool
	Close()
}

// Rewrite appends frames to dst, with each record replaced by whatever keep
// appends for it. relayNanoTime is the record's, and cached says that it is of a snapshot.
func Rewrite(dst, frames []byte, keep func(dst []byte, r wire.Record, relayNanoTime int64, cached bool) []byte) []byte {
	for kind, body := range wire.Frames(frames) {
		var start int
		switch kind {
		case wire.KindCached:
			for dst, start = wire.BeginFrame(dst, kind); len(body) > 0; {
				relayNanoTime, r, rest, _ := wire.CutCached(body) // this process made the frame
				before := len(dst)
				dst, body = wire.AppendCached(dst, relayNanoTime, nil), rest
				entry := len(dst)
				if dst = keep(dst, r, relayNanoTime, true); len(dst) == entry {
					dst = dst[:before]
				}
			}
			dst = wire.EndFrame(dst, start)
		case wire.KindLive:
			relayNanoTime, through, records, _ := wire.ReadLive(body)
			dst, start = wire.BeginLive(dst, relayNanoTime)
			for r := range wire.Records(records) {
				dst = keep(dst, r, relayNanoTime, false)
			}
			dst = wire.EndLive(dst, start, through)
		default:
			dst, start = wire.BeginFrame(dst, kind)
			dst = wire.EndFrame(append(dst, body...), start)
		}
	}
	return dst
}

// Reuse empties a buffer, letting go of one that a rare large message grew.
func Reuse(buffer []byte) []byte {
	if cap(buffer) > 16<<20 {
		return nil
	}
	return buffer[:0]
}
