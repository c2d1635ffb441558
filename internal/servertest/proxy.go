package servertest

import (
	"io"
	"math"
	"net"
	"sync"
	"testing"
)

// Endless is an allowance that never runs out.
const Endless = math.MaxInt64

// Proxy stands between clients and a server, and breaks their connections on
// demand. Its address outlasts the server's restarts.
type Proxy struct {
	listener net.Listener
	running  sync.WaitGroup

	mu            sync.Mutex
	target        string
	allowance     func() (toServer, toClient int64)
	sockets       map[net.Conn]bool
	accepted      int
	muted         chan struct{} // unless nil, nothing is carried until it is closed
	hears, speaks bool          // what the server still does while it is muted
}

// NewProxy returns a proxy that is closed with the test.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	p := &Proxy{listener: listener, target: target, sockets: map[net.Conn]bool{}}
	p.running.Go(func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			p.running.Go(func() { p.carry(socket) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		p.Point("")
		p.running.Wait()
	})
	return p
}

// Addr is where clients connect.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Point cuts every connection, and sends new ones to another server, or with "" to none.
func (p *Proxy) Point(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = target
	p.cutAll()
}

// Ration cuts every connection, and each new one once it has carried its
// allowance of bytes either way. Calls of allowance do not overlap; nil ends the rationing.
func (p *Proxy) Ration(allowance func() (toServer, toClient int64)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.allowance = allowance
	p.cutAll()
}

// Mute carries nothing more either way, not even a connection's end, and still accepts
// connections, as the kernel of a paused process does. Unmute, Point and Ration end it.
func (p *Proxy) Mute() { p.mute(false, false) }

// Deafen is Mute for only what clients send.
func (p *Proxy) Deafen() { p.mute(false, true) }

// Gag is Mute for only what the server sends.
func (p *Proxy) Gag() { p.mute(true, false) }

func (p *Proxy) mute(hears, speaks bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.hears, p.speaks = hears, speaks; p.muted == nil {
		p.muted = make(chan struct{})
	}
}

// Unmute lets through all that was held.
func (p *Proxy) Unmute() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unmute()
}

func (p *Proxy) unmute() {
	if p.muted != nil {
		close(p.muted)
		p.muted = nil
	}
}

// held is a socket whose input waits while the proxy is mute.
type held struct {
	proxy    *Proxy
	socket   net.Conn
	isClient bool
}

func (h held) Read(b []byte) (int, error) {
	n, err := h.socket.Read(b)
	h.proxy.mu.Lock()
	muted, passes := h.proxy.muted, h.proxy.hears && h.isClient || h.proxy.speaks && !h.isClient
	if h.proxy.mu.Unlock(); muted != nil && !passes {
		<-muted
	}
	return n, err
}

// Accepted counts the connections so far.
func (p *Proxy) Accepted() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.accepted
}

func (p *Proxy) cutAll() {
	for socket := range p.sockets {
		socket.Close()
	}
	clear(p.sockets)
	p.unmute()
}

func (p *Proxy) carry(near net.Conn) {
	defer near.Close()
	far, toServer, toClient := p.dial(near)
	if far == nil {
		return
	}
	copyThenCut := func(to, from net.Conn, allowance int64) {
		_, _ = io.CopyN(to, held{p, from, from == near}, allowance)
		near.Close()
		far.Close()
	}
	p.running.Go(func() { copyThenCut(far, near, toServer) })
	copyThenCut(near, far, toClient)
}

func (p *Proxy) dial(near net.Conn) (far net.Conn, toServer, toClient int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.accepted++; p.target == "" {
		return nil, 0, 0
	}
	far, err := net.Dial("tcp", p.target)
	if err != nil {
		return nil, 0, 0
	}
	p.sockets[near], p.sockets[far] = true, true
	if p.allowance == nil {
		return far, Endless, Endless
	}
	toServer, toClient = p.allowance()
	return far, toServer, toClient
}
