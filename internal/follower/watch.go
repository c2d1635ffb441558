package follower

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/relay"
	"github.com/ordo-bus/ordo/internal/transport"
	"github.com/ordo-bus/ordo/internal/wire"
)

const (
	watchEvery = time.Second
	// mostRelays bounds a chain. Relays that follow each other in a ring count up to it, and so find out.
	mostRelays = 16
)

var (
	errNotFollowing = problem.New(problem.Unavailable, "the relay has lost its upstream").Fix("check that it is running")
	errCutOff       = problem.New(problem.Unavailable, "the relay's upstream does not reach the server").Fix("check the relays above this one")
	errRing         = problem.New(problem.Unavailable, "the relay finds no server within %d relays", mostRelays).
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
	asking *asker
}

// watch looks once, and then again each second until stop is called.
func (f *Follower) watch(ctx context.Context, stream *dial.Conn, into *relay.Relay) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	w := &watcher{f, into, stream, &asker{address: stream.Address, hello: f.Hello}}
	w.look(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer w.asking.close()
		for tick := time.Tick(watchEvery); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
				if !w.look(ctx) {
					w.moveOn(ctx)
				}
			}
		}
	}()
	return func() { cancel(); <-done }
}

func (w *watcher) look(ctx context.Context) (reached bool) {
	head, err := w.asking.head(ctx)
	before := cmp.Or(w.sighting.Load(), new(sighting))
	now := *before
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	switch own, _ := w.copy.Head(); {
	case err == nil && head.Relays >= mostRelays:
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
	return now.cutOff == nil
}

// moveOn ends the stream if another of the addresses reaches the server, so that Run follows that one.
func (w *watcher) moveOn(ctx context.Context) {
	for at, address := range w.Addresses {
		if address == w.stream.Address {
			continue
		}
		other := asker{address: address, hello: w.Hello}
		head, err := other.head(ctx)
		if other.close(); err == nil && head.Relays < mostRelays {
			w.preferred.Store(int64(at))
			w.stream.Close()
			return
		}
	}
}

// asker keeps one connection for asking, and makes another once that fails.
type asker struct {
	address string
	hello   dial.Hello
	conn    *dial.Conn
	frames  *wire.FrameReader
}

func (a *asker) head(ctx context.Context) (head transport.Head, err error) {
	if a.conn == nil {
		if a.conn, _, err = dial.First(ctx, []string{a.address}, 0, a.hello); err != nil {
			return head, err
		}
		a.frames = a.conn.Frames()
	}
	conn := a.conn
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	body, err := a.exchange()
	if err != nil {
		a.close()
		return head, err
	}
	if body, err = wire.ReadAnswer(body); err == nil {
		err = json.Unmarshal(body, &head)
	}
	return head, err
}

func (a *asker) exchange() (answer []byte, _ error) {
	if _, err := a.conn.Write(wire.AppendCall(nil, transport.CallHead, nil)); err != nil {
		return nil, a.conn.Lost(err)
	}
	for {
		switch kind, body, err := a.frames.Next(); {
		case err != nil || kind == wire.KindAnswer:
			return body, err
		case kind == wire.KindError:
			return nil, wire.ReadError(body)
		}
	}
}

func (a *asker) close() {
	if a.conn != nil {
		a.conn.Close()
		a.conn = nil
	}
}
