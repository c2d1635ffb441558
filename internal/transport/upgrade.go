package transport

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/registry"
	"github.com/ordo-bus/ordo/internal/shm"
	"github.com/ordo-bus/ordo/internal/wire"
)

// Caller is who asks for something.
type Caller struct {
	Grant *access.Grant
	// Application is the name that the grant allows.
	Application string
	Address     string
	// Fence is the term in which it leads its application, or 0.
	Fence uint64
}

func (c Caller) needs(role access.Role, what string) error {
	if c.Grant.Has(role) {
		return nil
	}
	return problem.New(problem.Forbidden, "the key may not %s", what).Fix("use one with the role %s", role)
}

// Upgrade takes over a request's connection and serves it to its end, with the
// grant in its context. If it returns an error, nothing has been written and
// the caller must answer.
func (s *Server) Upgrade(w http.ResponseWriter, r *http.Request) error {
	if offered := r.Header.Get("Upgrade"); !offers(offered, wire.Protocol) {
		w.Header().Set("Upgrade", wire.Protocol)
		return problem.New(problem.Protocol, "the request offers the protocol %.40q, and this server speaks %s", offered, wire.Protocol).
			Fix("use an Ordo client no newer than the server")
	}
	caller, err := callerOf(r)
	if err != nil {
		return err
	}
	c := &connection{Server: s, caller: caller}
	c.key = cmp.Or(bearer(r.Header.Get("Authorization")), r.Header.Get("X-API-Key"))
	c.ctx, c.cancel = context.WithCancel(s.ctx)
	defer c.cancel()
	if err := s.admit(c); err != nil {
		return err
	}
	defer s.leave(c)
	socket, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return problem.New(problem.Protocol, "the connection cannot be upgraded: %v", err).Fix("connect with HTTP/1.1")
	}
	c.socket = dial.Pollable(socket, s.Idle)
	defer func() { c.socket.Close() }()
	early := buffered.Reader.Buffered()
	var offer *shm.Offer
	if early == 0 { // frames that are already on the socket would be taken for the answer to an offer
		offer = c.offerMemory(r.Header.Get(shm.Header))
	}
	if err = c.greet(offer); offer != nil {
		err = cmp.Or(err, c.settle(offer))
	}
	if err != nil {
		return nil //nolint:nilerr // the socket is past answering
	}
	var source io.Reader = c.socket
	if early > 0 {
		source = io.MultiReader(io.LimitReader(buffered, int64(early)), c.socket)
	}
	c.frames = wire.NewFrameReader(source, wire.MaxRequestBytes)
	c.frames.Admit = c.admitLargeFrame
	c.out.socket, c.out.wake = c.socket, make(chan struct{}, 1)
	c.serve()
	return nil
}

func bearer(authorization string) string {
	if scheme, key, _ := strings.Cut(authorization, " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(key)
	}
	return ""
}

func callerOf(r *http.Request) (caller Caller, err error) {
	caller = Caller{Grant: access.From(r.Context()), Address: r.RemoteAddr}
	requested, err := url.PathUnescape(r.Header.Get(wire.HeaderApplication))
	if err != nil {
		return caller, problem.New(problem.Usage, "%s is not percent-encoded: %v", wire.HeaderApplication, err)
	}
	if caller.Fence, err = strconv.ParseUint(cmp.Or(r.Header.Get(wire.HeaderFence), "0"), 10, 64); err != nil {
		return caller, problem.New(problem.Usage, "%s is not a number", wire.HeaderFence)
	}
	if caller.Application, err = caller.Grant.Application(requested); err != nil {
		return caller, err
	}
	caller.Application = cmp.Or(caller.Application, "anonymous")
	return caller, cmp.Or(registry.CheckApplication(caller.Application), caller.needs(access.Viewer, "connect"))
}

func offers(list, protocol string) bool {
	for offer := range strings.SplitSeq(list, ",") {
		if strings.EqualFold(strings.TrimSpace(offer), protocol) {
			return true
		}
	}
	return false
}

func (c *connection) greet(offer *shm.Offer) error {
	c.greeted, _ = c.relay.Head()
	if err := c.socket.SetDeadline(time.Time{}); err != nil {
		return err
	}
	var offered string
	if offer != nil {
		offered = shm.Header + ": " + offer.Text() + "\r\n"
	}
	_, err := fmt.Fprintf(c.socket, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n%s: %s\r\n%s: %d\r\n%s: %d\r\n%s: %d\r\n%s\r\n",
		wire.Protocol, wire.HeaderApplication, url.PathEscape(c.caller.Application),
		wire.HeaderBus, c.greeted.Bus, wire.HeaderEpoch, c.greeted.Epoch, wire.HeaderMaxMessage, c.MaxMessageBytes, offered)
	return err
}
