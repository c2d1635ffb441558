package simulation

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	serverAddress = "127.0.0.1:1"
	relayAddress  = "127.0.0.1:2"
)

var errRefused = errors.New("connection refused")

// network carries connections in memory, late and in pieces.
type network struct {
	latency time.Duration
	pumps   sync.WaitGroup

	mu        sync.Mutex
	dice      dice
	listeners map[string]*listener
	down      map[string]bool
	links     []*link
}

type listener struct {
	address  string
	arrivals chan net.Conn
	life     context.Context
	end      context.CancelFunc
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.arrivals:
		return conn, nil
	case <-l.life.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error { l.end(); return nil }

func (l *listener) Addr() net.Addr { return tcpAddress(l.address) }

func tcpAddress(address string) net.Addr {
	return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(address))
}

func (n *network) Listen(_ context.Context, _, address string) (net.Listener, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.down[address] {
		return nil, net.ErrClosed
	}
	l := &listener{address: address, arrivals: make(chan net.Conn)}
	l.life, l.end = context.WithCancel(context.Background())
	n.listeners[address] = l
	return l, nil
}

// link is one connection: a pipe to each end, and between them a pump each way.
type link struct {
	address            string
	toClient, toServer net.Conn
	// These are guarded by the network's lock.
	heldUntil time.Time
	open      int // pumps
}

type socket struct {
	net.Conn
	address string
}

func (s socket) LocalAddr() net.Addr { return tcpAddress(s.address) }

func (s socket) RemoteAddr() net.Addr { return tcpAddress(s.address) }

func (n *network) DialContext(ctx context.Context, _, address string) (net.Conn, error) {
	n.mu.Lock()
	l := n.listeners[address]
	if l == nil || l.life.Err() != nil {
		n.mu.Unlock()
		return nil, errRefused
	}
	near, toClient := net.Pipe()
	far, toServer := net.Pipe()
	k := &link{address: address, toClient: toClient, toServer: toServer, open: 2}
	n.links = append(n.links, k)
	n.pump(k, toClient, toServer)
	n.pump(k, toServer, toClient)
	n.mu.Unlock()
	select {
	case l.arrivals <- socket{far, address}:
		return socket{near, address}, nil
	case <-l.life.Done():
	case <-ctx.Done():
	}
	k.cut()
	return nil, errRefused
}

// pump needs the lock.
func (n *network) pump(k *link, from, to net.Conn) {
	type packet struct {
		data []byte
		due  time.Time
	}
	d, packets := newDice(n.dice.Uint64(), ""), make(chan packet, 256)
	n.pumps.Go(func() {
		defer close(packets)
		for buffer := make([]byte, pick(d, 200, 1500, 8<<10)); ; {
			size, err := from.Read(buffer)
			if err != nil {
				packets <- packet{nil, time.Now().Add(d.upTo(n.latency))}
				return
			}
			packets <- packet{slices.Clone(buffer[:size]), time.Now().Add(d.upTo(n.latency))}
		}
	})
	n.pumps.Go(func() {
		for p := range packets {
			time.Sleep(time.Until(p.due))
			n.mu.Lock()
			held := time.Until(k.heldUntil)
			n.mu.Unlock()
			if time.Sleep(held); len(p.data) > 0 {
				_, _ = to.Write(p.data) // that end may have gone
			}
		}
		to.Close()
		n.mu.Lock()
		defer n.mu.Unlock()
		if k.open--; k.open == 0 {
			n.links = slices.DeleteFunc(n.links, func(other *link) bool { return other == k })
		}
	})
}

// cut loses what is on its way.
func (k *link) cut() {
	k.toClient.Close()
	k.toServer.Close()
}

// unplug stops an address at once. What a killed process had sent still arrives, unlike a dead machine's.
func (n *network) unplug(address string, power bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.down[address] = true; n.listeners[address] != nil {
		n.listeners[address].end()
	}
	for _, k := range n.links {
		if k.address != address {
			continue
		}
		if k.toServer.Close(); power {
			k.cut()
		}
	}
}

func (n *network) plug(address string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.down[address] = false
}

// disturb harms some of the connections, and returns how many it ended.
func (n *network) disturb(d dice) (ended int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, k := range n.links {
		switch d.IntN(8) {
		case 0, 1:
			k.cut()
			ended++
		case 2: // The client's last words arrive after it has said them again on a new connection.
			k.heldUntil = time.Now().Add(d.upTo(300 * time.Millisecond))
			k.toClient.Close()
			ended++
		case 3: // It may stay silent for so long that one end gives up.
			k.heldUntil = time.Now().Add(d.upTo(pick(d, time.Second, time.Second, 12*time.Second)))
		}
	}
	return ended
}
