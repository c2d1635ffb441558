package transport

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/relay"
	"github.com/ordo-bus/ordo/internal/wire"
)

// outbox is the frames waiting for a publisher, so that the sequencer never waits for a socket.
type outbox struct {
	socket net.Conn
	wake   chan struct{}

	mu      sync.Mutex
	waiting []byte
	held    bool // the connection's own goroutine is about to flush, so the writer can sleep on

	writing sync.Mutex
	spare   []byte
}

// Answer implements sequencer.Replier.
func (o *outbox) Answer(first uint64, outcomes []wire.Outcome) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.waiting = wire.AppendAck(o.waiting, first, outcomes)
	if !o.held {
		select {
		case o.wake <- struct{}{}:
		default:
		}
	}
}

// hold promises a flush soon if wanted, or if too much is waiting. Flushing
// then blocks the reader of a client that does not read its answers.
func (o *outbox) hold(wanted bool) (mustFlush bool) {
	const mostWaiting = 64 << 10
	o.mu.Lock()
	defer o.mu.Unlock()
	o.held = wanted
	return wanted || len(o.waiting) > mostWaiting
}

// send writes what is waiting, and then these frames.
func (o *outbox) send(frames []byte) error {
	o.mu.Lock()
	o.waiting, o.held = append(o.waiting, frames...), false
	empty := len(o.waiting) == 0
	o.mu.Unlock()
	if empty {
		return nil
	}
	o.writing.Lock()
	defer o.writing.Unlock()
	o.mu.Lock()
	o.waiting, o.spare = o.spare[:0], o.waiting
	o.mu.Unlock()
	if len(o.spare) == 0 {
		return nil
	}
	_, err := o.socket.Write(o.spare)
	return err
}

// run writes answers as they come, and heartbeats, until ctx ends or a write fails.
func (o *outbox) run(ctx context.Context) {
	ticker := time.NewTicker(relay.Heartbeat)
	defer ticker.Stop()
	heartbeat := wire.AppendFrame(nil, wire.KindHeartbeat)
	for err := error(nil); err == nil; {
		select {
		case <-o.wake:
			err = o.send(nil)
		case <-ticker.C:
			err = o.send(heartbeat)
		case <-ctx.Done():
			return
		}
	}
}
