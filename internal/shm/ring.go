package shm

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/ordo-bus/ordo/internal/idle"
	"github.com/ordo-bus/ordo/internal/problem"
)

const (
	// layout names all that two ends must agree on, the hand-over included. Any change needs another.
	layout = "1"

	ringBytes = 512 << 10
	// A long write is shown in pieces, so that the reader copies one out while the next goes in.
	pieceBytes = 64 << 10
	// Processors fetch cache lines in pairs.
	lineBytes = 128
	// A sleeper is woken once, so at most two bells wait: that one, and a late one from its sleep before.
	mostBells = 8
)

// memory is what the two processes share. All zeros is two empty rings.
type memory struct{ toServer, toClient ring }

type ring struct {
	writer, reader post
	data           [ringBytes]byte
}

// post is what one end of a ring shows the other.
type post struct {
	cursor atomic.Uint64 // how many bytes it has ever moved
	_      [lineBytes - 8]byte
	asleep atomic.Uint32 // whoever clears it rings the bell
	_      [lineBytes - 4]byte
}

var (
	errScribbled = problem.New(problem.Protocol, "a cursor in shared memory is out of range").Fix("look for a stray write in the other process, or connect without shared memory")
	errFlooded   = problem.New(problem.Protocol, "the peer rings more often than it is asked to").Fix("use Ordo's own client, or connect without shared memory")
)

// view is a ring as one of its ends sees it.
type view struct {
	data      *[ringBytes]byte
	own, peer *post
}

// end is a ring's reader or its writer.
//
// Each ring has a socket for its bells, and an end sleeps by waiting to read
// that. All its work is done inside such a read, which is how Go's poller comes
// to enforce deadlines and Close with no system call.
type end struct {
	view
	writes bool
	bell   *net.UnixConn
	raw    syscall.RawConn
	// These are made once, so that a call allocates nothing.
	work  func(fd uintptr) bool
	ready func() bool

	over atomic.Bool // nothing more will be written, or else read
	// These repeat what the poller knows, which cannot stop one who polls.
	closing  atomic.Bool
	deadline atomic.Int64 // since began, or 0

	mu    sync.Mutex // held for a whole call
	idle  idle.Waiter
	fault error
	// The end has moved at bytes, and last saw that it may go on to limit. Shared memory never overrides them.
	at, limit uint64
	// The call in hand.
	rest         []byte
	waits, polls bool

	_ [lineBytes]byte // from the connection's other end, which another core works on
}

var began = time.Now()

func (e *end) init(r *ring, writes bool, bell *net.UnixConn) {
	e.writes, e.data, e.own, e.peer, e.bell = writes, &r.data, &r.reader, &r.writer, bell
	e.raw, _ = bell.SyscallConn() // it fails only on a nil socket
	e.work, e.ready = e.read, e.readable
	if writes {
		e.own, e.peer, e.work = &r.writer, &r.reader, e.write
	}
}

// move reads into p or writes it, and returns how much.
func (e *end) move(p []byte, waits bool) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.rest, e.waits, e.polls = p, waits, e.idle.Strategy != idle.Park
	err := e.raw.Read(e.work)
	moved := len(p) - len(e.rest)
	if e.rest = nil; err == nil {
		err = e.fault
	}
	return moved, err
}

// read reports whether the call is over. If not, it is tried again after the next bell.
func (e *end) read(fd uintptr) bool {
	for e.fault == nil && len(e.rest) > 0 {
		over := e.over.Load() // first, or the peer's last bytes might be missed
		switch n := min(e.look(), len(e.rest)); {
		case n > 0:
			first := copy(e.rest[:n], e.data[e.at%ringBytes:])
			copy(e.rest[first:n], e.data[:])
			// A writer that was woken for every few bytes of room would do little else.
			if e.advance(n); e.limit-e.at <= ringBytes/2 {
				e.wakePeer(fd)
			}
			return true
		case e.fault != nil:
		case over:
			e.fault = io.EOF
		case e.polls:
			e.polls = false
			e.idle.Await(e.ready)
		case e.maySleep(fd):
			return false
		}
	}
	return true
}

// write is as read.
func (e *end) write(fd uintptr) bool {
	for e.fault == nil && len(e.rest) > 0 {
		n := min(len(e.rest), pieceBytes)
		if e.limit-e.at < uint64(n) {
			n = min(n, e.look())
		}
		switch {
		case e.fault != nil:
		case e.over.Load():
			e.fault = io.ErrClosedPipe
		case n > 0:
			first := copy(e.data[e.at%ringBytes:], e.rest[:n])
			copy(e.data[:], e.rest[first:n])
			e.advance(n)
			e.wakePeer(fd)
		case !e.waits:
			return true
		case e.maySleep(fd):
			return false
		}
	}
	return true
}

// look returns how many bytes the peer's cursor lets this end move. It alone believes that cursor.
func (e *end) look() int {
	limit := e.peer.cursor.Load()
	if e.writes {
		limit += ringBytes
	}
	if limit-e.at > ringBytes {
		e.fault = errScribbled
		return 0
	}
	e.limit = limit
	return int(limit - e.at)
}

func (e *end) advance(n int) {
	e.rest, e.at = e.rest[n:], e.at+uint64(n)
	e.own.cursor.Store(e.at)
}

func (e *end) readable() bool {
	deadline := time.Duration(e.deadline.Load())
	return e.peer.cursor.Load() != e.at || e.over.Load() || e.closing.Load() || deadline != 0 && time.Since(began) >= deadline
}

// maySleep asks for a bell, and reports whether there is still nothing to do.
// This end stores asleep and then loads the peer's cursor, and the peer does the reverse, so one sees the other.
func (e *end) maySleep(fd uintptr) bool {
	switch bells, open := hearBells(fd); {
	case bells > mostBells:
		e.fault = errFlooded
		return false
	case !open:
		e.over.Store(true)
		return false
	}
	e.own.asleep.Store(1)
	if e.look() == 0 && e.fault == nil {
		return true
	}
	e.own.asleep.Store(0)
	return false
}

func (e *end) wakePeer(fd uintptr) {
	if e.peer.asleep.Load() != 0 && e.peer.asleep.Swap(0) != 0 {
		ringBell(fd)
	}
}

func (e *end) setDeadline(t time.Time) error {
	var since time.Duration
	if !t.IsZero() {
		since = max(t.Sub(began), 1)
	}
	// The poller hears first, so whoever stops polling for this finds it there.
	err := e.bell.SetReadDeadline(t)
	e.deadline.Store(int64(since))
	return err
}
