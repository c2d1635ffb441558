package httpapi

import (
	"container/list"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	// MaxWaiting is how many connections may be open with no request under way: in a handshake, or idle between two.
	MaxWaiting = 4096
	// HandshakeTime is how long a connection may take over TLS, and over a request's header.
	HandshakeTime = 10 * time.Second

	leftoverTime   = 5 * time.Second
	idleTime       = 2 * time.Minute
	maxHeaderBytes = 64 << 10
)

// NewServer returns an HTTP server with Ordo's limits on connections.
func NewServer(handler http.Handler, logger *slog.Logger) *http.Server {
	room := newWaitingRoom(MaxWaiting)
	return &http.Server{
		Handler: handler, ConnState: room.track,
		ReadHeaderTimeout: HandshakeTime, IdleTimeout: idleTime, MaxHeaderBytes: maxHeaderBytes,
		// A handler that needs longer, as a stream does, sets deadlines of its own.
		ReadTimeout: bodyTime, WriteTimeout: longestEdit + bodyTime + stallTime,
		ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
}

// waitingRoom closes the connection that has waited longest when too many
// wait. Refusing the newest would let silent ones keep everybody else out.
type waitingRoom struct {
	most int

	mu     sync.Mutex
	queue  list.List
	places map[net.Conn]*list.Element
}

func newWaitingRoom(most int) *waitingRoom {
	return &waitingRoom{most: most, places: map[net.Conn]*list.Element{}}
}

func (room *waitingRoom) track(c net.Conn, state http.ConnState) {
	waits := state == http.StateNew || state == http.StateIdle
	meterHeader(c, waits)
	if room.leave(c); waits {
		room.enter(c)
	}
}

func (room *waitingRoom) enter(c net.Conn) {
	room.mu.Lock()
	defer room.mu.Unlock()
	room.places[c] = room.queue.PushBack(c)
	if room.queue.Len() > room.most {
		oldest := room.queue.Remove(room.queue.Front()).(net.Conn)
		delete(room.places, oldest)
		hangUp(oldest)
	}
}

// hangUp closes a connection at once.
func hangUp(c net.Conn) {
	if secure, ok := c.(interface{ NetConn() net.Conn }); ok {
		c = secure.NetConn() // closing TLS writes, and so may wait
	}
	_ = c.Close() // it is being given up
}

func (room *waitingRoom) leave(c net.Conn) {
	room.mu.Lock()
	defer room.mu.Unlock()
	if place := room.places[c]; place != nil {
		room.queue.Remove(place)
		delete(room.places, c)
	}
}
