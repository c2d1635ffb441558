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
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/registry"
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
	defer socket.Close()
	var source io.Reader = socket
	if early := buffered.Reader.Buffered(); early > 0 {
		source = io.MultiReader(io.LimitReader(buffered, int64(early)), socket)
	}
	c.socket, c.frames = socket, wire.NewFrameReader(source, maxRequestBytes)
	c.frames.Admit = c.admitLargeFrame
	c.out.socket, c.out.wake = socket, make(chan struct{}, 1)
	if c.greet() == nil {
		c.serve()
	}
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

func (c *connection) greet() error {
	c.greeted, _ = c.relay.Head()
	if err := c.socket.SetDeadline(time.Time{}); err != nil {
		return err
	}
	_, err := fmt.Fprintf(c.socket, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n%s: %s\r\n%s: %d\r\n%s: %d\r\n%s: %d\r\n\r\n",
		wire.Protocol, wire.HeaderApplication, url.PathEscape(c.caller.Application),
		wire.HeaderBus, c.greeted.Bus, wire.HeaderEpoch, c.greeted.Epoch, wire.HeaderMaxMessage, c.MaxMessageBytes)
	return err
}
