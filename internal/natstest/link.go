package natstest

import (
	"bufio"
	"context"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
)

// Each direction of a connection reads ahead by at most this many pieces, as a network's buffers would take them.
const piecesAhead = 256

// A Link carries TCP connections, of any protocol, to a target, and can be broken.
type Link struct {
	listener net.Listener
	targets  []string
	split    splitter // Of what clients send.
	work     sync.WaitGroup

	mutex sync.Mutex
	life  context.Context // Of the present connections. It is over while the link is cut.
	end   context.CancelFunc
	open  chan struct{} // Closed unless the link is a black hole.
}

// A splitter reads the next piece to pass on, which may be empty.
type splitter func(*bufio.Reader) ([]byte, error)

// NewLink listens on loopback until the test ends. The target is HOST:PORT or a nats:// URL. Of several, separated by
// commas, each connection goes to the first that takes it.
func NewLink(t testing.TB, target string) *Link {
	t.Helper()
	return newLink(t, target, whateverCame)
}

func newLink(t testing.TB, target string, split splitter) *Link {
	t.Helper()
	listener, err := net.Listen("tcp", loopback(0))
	if err != nil {
		t.Fatal(err)
	}
	l := &Link{
		listener: listener,
		targets:  strings.Split(strings.ReplaceAll(target, "nats://", ""), ","),
		split:    split,
		open:     make(chan struct{}),
	}
	l.life, l.end = context.WithCancel(context.Background())
	close(l.open)
	l.work.Go(l.accept)
	t.Cleanup(func() {
		listener.Close()
		l.Cut()
		l.work.Wait()
	})
	return l
}

// Address returns the HOST:PORT to connect to.
func (l *Link) Address() string { return l.listener.Addr().String() }

// URL returns the address as a nats:// URL.
func (l *Link) URL() string { return "nats://" + l.Address() }

// Cut resets every connection, and each new one until Heal. What was on its way is lost.
func (l *Link) Cut() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.end()
}

// BlackHole lets nothing through, not even a close, until Heal. New connections are accepted and hear nothing.
func (l *Link) BlackHole() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	select {
	case <-l.open:
		l.open = make(chan struct{})
	default:
	}
}

// Heal ends a cut or a black hole. What was sent into a black hole now arrives, late.
func (l *Link) Heal() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.life.Err() != nil {
		l.life, l.end = context.WithCancel(context.Background())
	}
	select {
	case <-l.open:
	default:
		close(l.open)
	}
}

func (l *Link) accept() {
	for {
		client, err := l.listener.Accept()
		if err != nil {
			return
		}
		l.mutex.Lock()
		life := l.life
		l.mutex.Unlock()
		l.work.Go(func() { l.carry(life, client) })
	}
}

func (l *Link) carry(life context.Context, client net.Conn) {
	defer client.Close()
	defer context.AfterFunc(life, func() { reset(client) })()
	if !l.awaitOpen(life) {
		reset(client)
		return
	}
	target := l.dial(life)
	if target == nil {
		reset(client)
		return
	}
	defer target.Close()
	defer context.AfterFunc(life, func() { reset(target) })()
	var directions sync.WaitGroup
	directions.Go(func() { l.pump(life, target, client, l.split) })
	directions.Go(func() { l.pump(life, client, target, whateverCame) })
	directions.Wait()
}

func (l *Link) dial(life context.Context) net.Conn {
	for _, target := range l.targets {
		if conn, err := new(net.Dialer).DialContext(life, "tcp", target); err == nil {
			return conn
		}
	}
	return nil
}

// pump passes one direction on, and then its close.
func (l *Link) pump(life context.Context, to, from net.Conn, split splitter) {
	pieces := make(chan []byte, piecesAhead)
	l.work.Go(func() {
		defer close(pieces)
		for reader := bufio.NewReaderSize(from, 64<<10); ; {
			piece, err := split(reader)
			if err != nil {
				return
			}
			if len(piece) > 0 {
				pieces <- piece
			}
		}
	})
	for piece := range pieces {
		if !l.awaitOpen(life) {
			continue
		}
		if _, err := to.Write(piece); err != nil {
			// What the other side sent before it went is still passed on, by the opposite pump.
			_ = from.(*net.TCPConn).CloseRead()
		}
	}
	if l.awaitOpen(life) {
		_ = to.(*net.TCPConn).CloseWrite()
	}
}

// awaitOpen waits out a black hole, and reports whether the connection has outlived it.
func (l *Link) awaitOpen(life context.Context) bool {
	l.mutex.Lock()
	open := l.open
	l.mutex.Unlock()
	select {
	case <-open:
	case <-life.Done():
	}
	return life.Err() == nil
}

func reset(conn net.Conn) {
	_ = conn.(*net.TCPConn).SetLinger(0)
	conn.Close()
}

func whateverCame(reader *bufio.Reader) ([]byte, error) {
	if _, err := reader.Peek(1); err != nil {
		return nil, err
	}
	piece := make([]byte, reader.Buffered())
	_, err := io.ReadFull(reader, piece)
	return piece, err
}
