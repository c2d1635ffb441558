// Package follower keeps a copy of a bus up to date from an upstream server or relay.
//
// The copy is folded from the same records as the original, Ordo's own
// included, so it has the same cache, names and keys at each sequence number.
package follower

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/registry"
	"github.com/ordo-bus/ordo/internal/relay"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// firstLoadPatience is how long the first load waits for an upstream that is there but cannot serve it yet.
const firstLoadPatience = 10 * time.Second

// mostHeldBytes bounds an unfinished atomic batch. It has room for a commit with the largest message and all of Ordo's own state.
const mostHeldBytes = 2 * wire.MaxMessageCeiling

// Copy is the state of a bus as a relay process holds it.
type Copy struct {
	Relay           *relay.Relay
	Names           *registry.Registry
	MaxMessageBytes int
}

// Host serves a Copy. Run calls it, on its own goroutine.
type Host interface {
	// Serve is called once the copy has reached the upstream's epoch.
	Serve(Copy)
	// Pause must end every client's connection: the epoch that they were told is over.
	Pause()
}

// Follower reads one upstream, which may have several addresses.
type Follower struct {
	Addresses []string
	Hello     dial.Hello
	Logger    *slog.Logger

	servers   *dial.Servers // set by Run, before anything is served
	address   atomic.Pointer[string]
	following atomic.Bool
	sighting  atomic.Pointer[sighting] // set before following first is

	// These belong to Run.
	copy     Copy
	serving  bool
	mostHeld int // in place of mostHeldBytes, unless 0
}

// Following reports whether the upstream's stream is coming in.
func (f *Follower) Following() bool { return f.following.Load() }

// Address returns the upstream address that the stream comes from, or last did.
func (f *Follower) Address() string { return *cmp.Or(f.address.Load(), &f.Addresses[0]) }

// Dial connects to the upstream as someone, over the follower's TLS. It is for a Host that has been given a Copy.
func (f *Follower) Dial(ctx context.Context, hello dial.Hello) (*dial.Conn, error) {
	hello.TLS = f.Hello.TLS
	return f.servers.Dial(ctx, hello)
}

// Run follows until ctx ends. It fails if the first load does, if the upstream
// refuses its key, or on a record that it cannot read; any other fault is waited out.
func (f *Follower) Run(ctx context.Context, host Host) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	f.servers = dial.NewServers(ctx, f.Addresses, f.Hello)
	down := dial.Outage{Servers: f.servers, Timeout: firstLoadPatience}
	for started, answered := false, false; ; {
		conn, err := down.Dial(ctx, f.Hello)
		if answered = answered || err == nil || dial.Said(err); err == nil {
			err = f.follow(ctx, conn, host)
		}
		wasFollowing := f.following.Swap(false)
		if wasFollowing {
			started, down = true, dial.Outage{Servers: f.servers}
		}
		switch record, stuck := errors.AsType[unreadable](err); {
		case ctx.Err() != nil:
			return nil
		case stuck:
			return record.error
		case !started && (!answered || !dial.Passing(err)) || problem.Has(err, problem.Forbidden):
			return err
		case down.Appeals(conn, true, err):
			continue
		case problem.Has(err, problem.PositionLost):
			f.Logger.Warn("the upstream cannot go on from here, so the cache is loaded again", "cause", err)
			f.pause(host)
			f.copy = Copy{}
			continue
		case wasFollowing:
			f.Logger.Warn("lost the upstream; serving the cache as it is meanwhile", "cause", err)
		}
		if !dial.Passing(err) { // such as a limit on connections, which a relay waits out too
			err = problem.New(problem.Unavailable, "%v", err)
		}
		if err := down.Pause(ctx, conn, err); err != nil && ctx.Err() == nil {
			return err
		}
	}
}

func (f *Follower) pause(host Host) {
	if f.serving {
		f.serving = false
		host.Pause()
	}
}

func everything() wire.Subscribe {
	return wire.Subscribe{Filters: []message.Filter{{}}, Everything: true}
}

func (f *Follower) follow(ctx context.Context, conn *dial.Conn, host Host) error {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	request, into := everything(), f.copy
	request.Follow = true
	if into.Relay == nil {
		into.Names, request.Snapshot = registry.New(), true
		into.Relay = relay.New(conn.Bus, history{ctx, f, &into}, into.Names)
	} else {
		request.Seen, _ = into.Relay.Head()
		request.From = request.Seen.Sequence + 1
	}
	into.MaxMessageBytes = conn.MaxMessageBytes
	defer f.watch(ctx, conn, into.Relay)()
	if err := conn.Send(request.Append(nil)); err != nil {
		return err
	}
	var held []byte
	for frames := conn.Frames(); ; {
		kind, body, err := frames.Next()
		if err != nil {
			return err
		}
		switch kind {
		case wire.KindError:
			return wire.ReadError(body)
		case wire.KindCached:
			if held, err = load(into.Relay, body, held); err != nil {
				return err
			}
			continue
		case wire.KindSnapshotEnd:
			fields := wire.ReadFields(body)
			err = into.Relay.Apply(nil, fields.Uint())
		case wire.KindLive:
			// Only now is it known that the upstream's epoch is a later one, and not that it is behind.
			if request.Seen.Epoch != conn.Epoch && !f.following.Load() {
				f.pause(host)
			}
			// To resume would meet the batch again, and a snapshot lies beyond it.
			if most := cmp.Or(f.mostHeld, mostHeldBytes); len(held) > 0 && len(held)+len(body) > most {
				return problem.New(problem.PositionLost, "an atomic batch is over the %d bytes that a relay holds", most).
					In("%s", conn.Address).Fix("store less in one batch")
			}
			held, err = apply(into.Relay, body, held)
		default:
			continue
		}
		if err != nil {
			return err
		}
		if f.copy = into; f.following.Load() {
			continue
		}
		if head, _ := into.Relay.Head(); head.Epoch == conn.Epoch {
			f.address.Store(&conn.Address)
			f.following.Store(true)
			f.Logger.Info("following the upstream", "address", conn.Address, "sequenceNumber", head.Sequence)
			if !f.serving {
				f.serving = true
				host.Serve(into)
			}
		}
	}
}

// load takes in a frame of a snapshot, and returns its buffer emptied.
func load(into *relay.Relay, body, records []byte) (_ []byte, err error) {
	for len(body) > 0 {
		var r wire.Record
		if _, r, body, err = wire.CutCached(body); err != nil {
			return nil, err
		}
		records = append(records, r...)
	}
	return records[:0], fold(into, records, 0)
}

// apply takes in a live frame after the records held from earlier ones. It
// holds back an atomic batch until its end, so that no snapshot falls inside one.
func apply(into *relay.Relay, body, held []byte) (stillHeld []byte, _ error) {
	through, whole, unfinished, err := readLive(body)
	switch {
	case err != nil:
		return nil, err
	case len(whole) == 0 && len(held)+len(unfinished) > 0:
		return append(held, unfinished...), nil
	case len(unfinished) > 0:
		through = wire.First(unfinished).Sequence() - 1
	}
	if len(held) > 0 {
		whole = append(held, whole...)
	}
	return slices.Clone(unfinished), fold(into, whole, through)
}

// readLive cuts a live frame's records after the last that ends a batch.
func readLive(body []byte) (through uint64, whole, unfinished []byte, err error) {
	_, through, records, err := wire.ReadLive(body)
	end := 0
	for rest := records; len(rest) > 0 && err == nil; {
		var r wire.Record
		if r, rest, err = wire.Cut(rest); err == nil && !r.Continues() {
			end = len(records) - len(rest)
		}
	}
	return through, records[:end], records[end:], err
}

// unreadable is a record that the copy cannot take in. Those before it are
// half applied, so to try again would repeat them to subscribers.
type unreadable struct{ error }

func fold(into *relay.Relay, records []byte, through uint64) error {
	if err := into.Apply(records, through); err != nil {
		return unreadable{err}
	}
	return nil
}
