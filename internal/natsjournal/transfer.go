package natsjournal

import (
	"context"
	"io"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// untilStalled returns a context that ends if progress is not called for stallTime.
func untilStalled(parent context.Context) (ctx context.Context, progress, stop func()) {
	ctx, cancel := context.WithCancel(parent)
	timer := time.AfterFunc(stallTime, cancel)
	return ctx, func() { timer.Reset(stallTime) }, func() { timer.Stop(); cancel() }
}

// glancing is a context for reading an object. The library looks at it only when a read
// reaches its deadline, and gives the whole object five seconds if it has none.
type glancing struct{ context.Context }

func (glancing) Deadline() (time.Time, bool) { return time.Now().Add(100 * time.Millisecond), true }

// pacedReader feeds a Put, one chunk to a read. The library would have 4,000 of them on their way, and NATS would drop some.
type pacedReader struct {
	ctx          context.Context
	source       io.Reader
	stream       jetstream.Stream
	sent, stored uint64 // as the stream numbers them
	progress     func()
}

func (r *pacedReader) Read(chunk []byte) (int, error) {
	for r.sent >= r.stored+window {
		info, err := r.stream.Info(r.ctx)
		if err != nil {
			return 0, err
		}
		if info.State.LastSeq > r.stored {
			r.stored = info.State.LastSeq
			r.progress()
		} else if !pause(r.ctx, 5*time.Millisecond) {
			return 0, r.ctx.Err()
		}
	}
	r.sent++
	return r.source.Read(chunk)
}
