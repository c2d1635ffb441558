package follower

import (
	"cmp"
	"context"
	"time"

	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/relay"
	"github.com/ordo-bus/ordo/internal/transport"
)

const watchEvery = time.Second

var (
	errNotFollowing = problem.New(problem.Unavailable, "the relay has lost its upstream").Fix("check that it is running")
	errCutOff       = problem.New(problem.Unavailable, "the relay's upstream does not reach the server").Fix("check the relays above this one")
	errRing         = problem.New(problem.Unavailable, "the relay finds no server within %d relays", dial.MostRelays).
			Fix("shorten the chain, or check that the relays do not follow each other")
)

// sighting is what the upstream last said of the server.
type sighting struct {
	head   transport.Head
	lag    uint64
	cutOff error
}

// Head returns how far the bus has come, or why the relay is cut off from the
// server. Anyone may be shown the error.
func (f *Follower) Head() (transport.Head, error) {
	if !f.Following() {
		return transport.Head{}, errNotFollowing
	}
	seen := f.sighting.Load()
	return seen.head, seen.cutOff
}

// Lag returns how many messages the copy lacked when the upstream last answered.
func (f *Follower) Lag() uint64 { return f.sighting.Load().lag }

// watcher asks the upstream about the server. The stream cannot tell: a relay
// that is cut off goes on sending heartbeats, and a backlog hides its own end.
type watcher struct {
	*Follower
	copy   *relay.Relay
	stream *dial.Conn
	asking *dial.Asker
	// settle, while it is cut off, ends the search for another address that is not.
	settle func()
}

// watch looks once, and then again each second until stop is called.
func (f *Follower) watch(ctx context.Context, stream *dial.Conn, into *relay.Relay) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	w := &watcher{Follower: f, copy: into, stream: stream, asking: stream.Asker()}
	w.look(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer w.asking.Close()
		defer w.doubt(false)
		for tick := time.Tick(watchEvery); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
				w.look(ctx)
			}
		}
	}()
	return func() { cancel(); <-done }
}

func (w *watcher) look(ctx context.Context) {
	head, err := w.asking.Head(ctx)
	before := cmp.Or(w.sighting.Load(), new(sighting))
	now := *before
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	switch own, _ := w.copy.Head(); {
	case err == nil && head.Relays >= dial.MostRelays:
		now.cutOff = errRing
	case err == nil:
		now = sighting{head: transport.Head{SequenceNumber: max(head.SequenceNumber, own.Sequence), Relays: head.Relays + 1}}
		if own.Sequence > 0 { // else the snapshot is yet to come, and will be at least that new
			now.lag = now.head.SequenceNumber - own.Sequence
		}
	case problem.Has(err, problem.Unavailable):
		now.cutOff = errCutOff
	} // any other refusal, such as a limit on connections, says nothing of the server
	if was := before.cutOff != nil; now.cutOff != nil && !was {
		w.Logger.Warn("cut off from the server; serving the cache as it is meanwhile", "upstream", w.stream.Address, "cause", cmp.Or(err, now.cutOff))
	} else if now.cutOff == nil && was {
		w.Logger.Info("in touch with the server again", "upstream", w.stream.Address)
	}
	w.sighting.Store(&now)
	w.doubt(now.cutOff != nil)
}

// doubt has the stream ended once another address reaches the server, so that Run follows that one.
func (w *watcher) doubt(cutOff bool) {
	if cutOff && w.settle == nil {
		w.settle = w.stream.Doubt()
	} else if !cutOff && w.settle != nil {
		w.settle()
		w.settle = nil
	}
}
