package compat

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	st "github.com/ordo-bus/ordo/internal/servertest"
)

var (
	// What a server may say otherwise: its epoch, times, and the wording of an error.
	serverMayVary = regexp.MustCompile(`\.(Ordo-Epoch|epoch)$|\.problem\.(at|cause|mend)$|\.(timeoutMs|deadline)$`)
	// What a client chooses at random, and how far its answers had come when it wrote.
	clientMayVary = regexp.MustCompile(`^\.(publisher|seen)$|^\.json\.(id|candidate)$`)
)

func TestTodaysServerAnswersAReleasedClient(t *testing.T) {
	eachRelease(t, func(t *testing.T, release string) {
		address := serve(t, unpack(t, filepath.Join(release, "exchange/data.zip"))).Addr()
		links := map[int]*link{}
		epochs := map[uint64]uint64{} // today's for the recorded one
		for i, f := range readLines[frame](t, filepath.Join(release, "exchange/protocol.jsonl")) {
			l := links[f.Connection]
			if l == nil {
				l = dial(t, address)
				links[f.Connection] = l
			}
			if !f.FromServer {
				for then, now := range epochs {
					if f.Kind == kindSubscribe {
						f.Body = bytes.ReplaceAll(f.Body, binary.AppendUvarint(nil, then), binary.AppendUvarint(nil, now))
					}
				}
				must(l.Write(f.bytes()))(t)
				continue
			}
			values, _ := l.recorded.read(f)
			for _, recorded := range values {
				got := l.next(t)
				if err := (&matcher{free: serverMayVary}).match("", recorded, got); err != nil {
					t.Fatalf("line %d: %v\nthen: %v\nnow:  %v", i+1, err, recorded, got)
				}
				if f.Kind == kindHandshake {
					epochs[epochOf(t, recorded)] = epochOf(t, got)
				}
			}
		}
	})
}

func epochOf(t *testing.T, handshake any) uint64 {
	return must(strconv.ParseUint(handshake.(object)["Ordo-Epoch"].(string), 10, 64))(t)
}

// A link is a released client's connection to today's server.
type link struct {
	net.Conn
	frames          frameReader
	recorded, today *interpreter
	unread          []any
}

func dial(t *testing.T, address string) *link {
	socket := must(net.Dial("tcp", address))(t)
	t.Cleanup(func() { socket.Close() })
	st.Check(t, socket.SetDeadline(time.Now().Add(st.Patience)))
	return &link{Conn: socket, frames: frameReader{Reader: bufio.NewReader(socket)}, recorded: newInterpreter(), today: newInterpreter()}
}

func (l *link) next(t *testing.T) (value any) {
	for len(l.unread) == 0 {
		l.unread, _ = l.today.read(must(l.frames.next())(t))
	}
	value, l.unread = l.unread[0], l.unread[1:]
	return value
}

func TestTodaysClientUnderstandsAReleasedServer(t *testing.T) {
	eachRelease(t, func(t *testing.T, release string) {
		p := &player{t: t, frames: readLines[frame](t, filepath.Join(release, "exchange/protocol.jsonl")), played: map[int]bool{}}
		converse(t, listen(t, p.answer))
	})
}

// listen serves each connection to a new address, until the test ends.
func listen(t *testing.T, handle func(net.Conn)) (address string) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(t.Context(), func() { socket.Close() })
			running.Go(func() {
				defer socket.Close()
				handle(socket)
			})
		}
	})
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	return listener.Addr().String()
}

// A player stands in for a released server. It answers a request with what followed the same request in the
// recording, on whichever connection, so a client may pool its connections as it likes.
type player struct {
	t      *testing.T
	frames []frame

	mu     sync.Mutex
	played map[int]bool
}

func (p *player) answer(socket net.Conn) {
	requests := frameReader{Reader: bufio.NewReader(socket)}
	var greeting frame
	for {
		request, err := requests.next()
		if err != nil {
			return
		}
		if request.Kind == kindHandshake {
			greeting = request
		}
		if isReport(request) {
			continue
		}
		replies, found := p.replies(greeting, request)
		if !found {
			values, _ := newInterpreter().read(request)
			p.t.Errorf("the release's client never sent %v", values)
			return
		}
		if _, err := socket.Write(replies); err != nil || request.Kind == kindClose {
			return
		}
		if request.Kind == kindHandshake {
			defer beat(socket)()
		}
	}
}

// beat sends heartbeats, so that a client on a starved machine does not reconnect.
func beat(socket net.Conn) (stop func()) {
	done := make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(time.Second):
				_, _ = socket.Write(frame{Kind: kindHeartbeat}.bytes()) // the reader notices a closed socket
			}
		}
	}()
	return func() { close(done) }
}

// isReport says whether a frame is one that a group's member sends on a timer, and that gets no answer.
func isReport(f frame) bool {
	body := fields{rest: f.Body}
	body.uint()
	return f.Kind == kindHandled && body.uint() == 0
}

func asks(recorded, request frame) bool {
	then, _ := newInterpreter().read(recorded)
	now, _ := newInterpreter().read(request)
	return !recorded.FromServer && (&matcher{free: clientMayVary}).match("", then[0], append(now, nil)[0]) == nil
}

func (p *player) replies(greeting, request frame) (replies []byte, found bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	alike := map[int]bool{}
	for at, f := range p.frames {
		if f.Kind == kindHandshake && !f.FromServer {
			// A leader's handshake is another's with one more header.
			alike[f.Connection] = asks(f, greeting) && bytes.Contains(f.Body, []byte("Ordo-Fence")) == bytes.Contains(greeting.Body, []byte("Ordo-Fence"))
		}
		if f.FromServer || f.Kind != request.Kind || p.played[at] || !alike[f.Connection] || !asks(f, request) {
			continue
		}
		p.played[at] = f.Kind != kindHandshake
		for i, other := range p.frames {
			switch {
			case other.Connection != f.Connection || isReport(other):
			case i > at && !other.FromServer:
				return replies, true
			case i > at || other.Kind == kindNames: // those that the recorded connection had by then
				replies = append(replies, other.bytes()...)
			}
		}
		return replies, true
	}
	return nil, false
}

// recordProtocol keeps all that passes between the client and a server.
func recordProtocol(t *testing.T, address, file string) {
	var mu sync.Mutex
	var frames []frame
	connections := 0
	carry := func(connection int, to, from net.Conn, fromServer bool) {
		defer to.Close()
		for reader := (frameReader{Reader: bufio.NewReader(from)}); ; {
			f, err := reader.next()
			if err != nil {
				return
			}
			if _, unknown := newInterpreter().read(f); unknown > 0 {
				t.Errorf("a frame of kind %d has %d bytes that frames_test.go does not know", f.Kind, unknown)
			}
			f.Connection, f.FromServer = connection, fromServer
			mu.Lock()
			frames = append(frames, f)
			mu.Unlock()
			if _, err := to.Write(f.bytes()); err != nil {
				return
			}
		}
	}
	t.Run("protocol", func(t *testing.T) {
		converse(t, listen(t, func(near net.Conn) {
			far, err := net.Dial("tcp", address)
			if err != nil {
				t.Error(err)
				return
			}
			mu.Lock()
			connections++
			connection := connections
			mu.Unlock()
			var both sync.WaitGroup
			both.Go(func() { carry(connection, far, near, false) })
			carry(connection, near, far, true)
			both.Wait()
		}))
	})
	writeLines(t, file, slices.DeleteFunc(frames, func(f frame) bool { return f.Kind == kindHeartbeat }))
}
