package shm

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"io"
	"net"
	"strings"
	"time"
)

// The hand-over:
//
//	client ── upgrade: layout, the two addresses as it sees them ──▶ server
//	       ◀─ answer: a Unix socket's name, a ticket, a proof ──────
//	       ══ on that Unix socket: the ticket ═════════════════════▶
//	       ◀═ the proof, the memory and the bells ══════════════════
//	       ── one byte: taken, or declined ────────────────────────▶
//
// Anyone on the machine can list such names, call one, or take one that is free.
// The ticket keeps the memory from a stranger, and the proof keeps the client from one.
const (
	// Header carries the request and the offer.
	Header = "Ordo-Shared-Memory"

	namePrefix = "@ordo-"
	// A client declines after this long, within its limit for a whole handshake.
	clientPatience = 2 * time.Second
	serverPatience = 5 * time.Second

	declined, taken = '0', '1'
)

var errStranger = errors.New("a stranger is on the socket")

// Request returns what a client puts in Header, or "" if there is no hope.
func Request(socket net.Conn) string { return request(socket.LocalAddr(), socket.RemoteAddr()) }

// request names both addresses, so the two ends' versions of it differ if anything stands between them.
func request(client, server net.Addr) string {
	from, _ := client.(*net.TCPAddr)
	to, _ := server.(*net.TCPAddr)
	if !supported || from == nil || to == nil || !from.IP.Equal(to.IP) && !to.IP.IsLoopback() {
		return ""
	}
	return layout + " " + from.String() + " " + to.String()
}

// Offer is a server's side of one hand-over.
type Offer struct {
	socket              net.Conn
	listener            *net.UnixListener
	name, ticket, proof string
}

// NewOffer returns an offer, or nil if the request cannot be met. Settle must follow.
func NewOffer(socket net.Conn, requested string) *Offer {
	if requested == "" || requested != request(socket.RemoteAddr(), socket.LocalAddr()) {
		return nil
	}
	o := &Offer{socket: socket, name: rand.Text(), ticket: rand.Text(), proof: rand.Text()}
	var err error
	if o.listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: namePrefix + o.name}); err != nil {
		return nil
	}
	return o
}

// Text returns what the server puts in Header.
func (o *Offer) Text() string { return o.name + " " + o.ticket + " " + o.proof }

// Settle returns the connection to go on with: a *Conn, or else the socket. Closing the socket interrupts it.
func (o *Offer) Settle() (net.Conn, error) {
	ctx, cancel := context.WithCancel(context.Background())
	var s share
	handed := make(chan error)
	go func() { handed <- o.hand(ctx, &s) }()
	var verdict [1]byte
	_ = o.socket.SetReadDeadline(time.Now().Add(serverPatience)) // it fails only on a closed socket
	_, err := io.ReadFull(o.socket, verdict[:])
	_ = o.socket.SetReadDeadline(time.Time{})
	cancel()
	if failure := <-handed; err == nil && verdict[0] != declined {
		if failure == nil && verdict[0] == taken {
			return s.open(o.socket, true), nil
		}
		err = errors.New("the client has neither taken the memory nor declined it")
	}
	s.release()
	return o.socket, err
}

// hand serves only the first to call. If that is a stranger, the client finds the socket gone and declines at once.
func (o *Offer) hand(ctx context.Context, s *share) error {
	defer context.AfterFunc(ctx, func() { o.listener.Close() })()
	link, err := o.listener.AcceptUnix()
	if o.listener.Close(); err != nil {
		return err
	}
	s.toServer = link
	stop := context.AfterFunc(ctx, func() { link.Close() })
	ticket := make([]byte, len(o.ticket))
	if _, err = io.ReadFull(link, ticket); !stop() || err != nil || subtle.ConstantTimeCompare(ticket, []byte(o.ticket)) != 1 {
		err = errStranger
	} else {
		err = s.send(o.proof)
	}
	if err != nil {
		link.Close()
	}
	return err
}

// Take answers an offer, and returns the connection to go on with: a *Conn, or else the socket.
func Take(ctx context.Context, socket net.Conn, offer string) (net.Conn, error) {
	var s share
	verdict := []byte{taken}
	if s.fetch(ctx, offer) != nil {
		verdict[0] = declined
	}
	_, err := socket.Write(verdict)
	if err == nil && verdict[0] == taken {
		return s.open(socket, false), nil
	}
	s.release()
	return socket, err
}

func (s *share) fetch(ctx context.Context, offer string) error {
	words := strings.Fields(offer)
	if len(words) != 3 {
		return errors.ErrUnsupported
	}
	ctx, cancel := context.WithTimeout(ctx, clientPatience)
	defer cancel()
	link, err := new(net.Dialer).DialContext(ctx, "unix", namePrefix+words[0])
	if err != nil {
		return err
	}
	s.toServer = link.(*net.UnixConn)
	stop := context.AfterFunc(ctx, func() { link.Close() })
	if _, err = io.WriteString(link, words[1]); err == nil {
		err = s.receive(words[2])
	}
	if !stop() {
		return ctx.Err()
	}
	return err
}
