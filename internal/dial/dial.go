// Package dial opens connections that speak the binary protocol, and chooses
// among the addresses of a bus: it moves on from a server that is dead, mute or
// cut off, and stays with one that is only slow.
package dial

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync/atomic"

	"github.com/ordo-bus/ordo/internal/idle"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/shm"
	"github.com/ordo-bus/ordo/internal/wire"
)

// Hello is who connects.
type Hello struct {
	Application string // "" leaves it to the key
	Key         string
	Fence       uint64
	TLS         *tls.Config // nil for plain TCP
	// SharedMemory asks for it, where the server is on this machine.
	SharedMemory bool
	Idle         idle.Strategy
}

// Conn is an upgraded connection, and what the server said of itself.
type Conn struct {
	net.Conn
	Address         string
	Application     string
	Bus, Epoch      uint64
	MaxMessageBytes int
	// Serial is higher for each connection that its Servers make.
	Serial uint64

	limits      *Limits
	servers     *Servers // nil unless they made it
	at          int
	era         uint64
	deaf        atomic.Bool
	interrupted atomic.Bool
	abandoned   atomic.Pointer[error]
}

func one(ctx context.Context, address string, hello Hello, limits *Limits) (*Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return nil, problem.New(problem.Usage, "%.100q is not a server's address", address).Fix("write HOST:PORT, such as 127.0.0.1:9858")
	}
	ctx, cancel := context.WithTimeout(ctx, limits.Answer)
	defer cancel()
	socket, err := Sockets.DialContext(ctx, "tcp", address)
	if err != nil {
		if op, ok := errors.AsType[*net.OpError](err); ok {
			err = op.Err
		}
		return nil, problem.New(problem.Unavailable, "no server answers (%w)", err).In("%s", address).
			Fix("start one with `ordo serve`, or check the address")
	}
	socket = Pollable(socket, hello.Idle)
	c := &Conn{Conn: socket, Address: address, limits: limits}
	stop := context.AfterFunc(ctx, func() { socket.Close() })
	if hello.TLS != nil {
		err = c.secure(host, hello.TLS)
	}
	if err == nil {
		err = c.upgrade(ctx, hello)
	}
	if !stop() {
		err = c.Lost(ctx.Err())
	}
	if err != nil {
		beneathTLS(c.Conn).Close()
		return nil, err
	}
	SetIdle(c.Conn, hello.Idle)
	return c, nil
}

// SharesMemory reports whether the connection's bytes go through shared memory.
func (c *Conn) SharesMemory() bool {
	_, shared := c.Conn.(*shm.Conn)
	return shared
}

func (c *Conn) secure(host string, config *tls.Config) error {
	config = config.Clone()
	config.NextProtos = []string{"http/1.1"}
	if config.ServerName == "" {
		config.ServerName = host
	}
	secured := tls.Client(c.Conn, config)
	c.Conn = secured
	err := secured.Handshake()
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return problem.New(problem.Forbidden, "the server's certificate is not trusted (%w)", err).In("%s", c.Address).
			Fix("use a name that it holds, and give its authority with --tls-ca")
	}
	if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
		return problem.New(problem.Protocol, "the server does not speak TLS").In("%s", c.Address).Fix("connect without it, or give the server a certificate")
	}
	if err != nil {
		return c.Lost(err)
	}
	return nil
}

func (c *Conn) upgrade(ctx context.Context, hello Hello) error {
	request := &http.Request{
		Method: http.MethodGet, URL: &url.URL{Path: wire.Path}, Host: c.Address,
		Header: http.Header{"Connection": {"Upgrade"}, "Upgrade": {wire.Protocol}, wire.HeaderApplication: {url.PathEscape(hello.Application)}},
	}
	if hello.Key != "" {
		request.Header.Set("Authorization", "Bearer "+hello.Key)
	}
	if hello.Fence != 0 {
		request.Header.Set(wire.HeaderFence, strconv.FormatUint(hello.Fence, 10))
	}
	sharing := shm.Request(c)
	if hello.SharedMemory && sharing != "" {
		request.Header.Set(shm.Header, sharing)
	}
	if err := request.Write(c); err != nil {
		return c.Lost(err)
	}
	// The server says nothing after its answer until it is asked, so this reader takes no frame's bytes.
	const mostAnswerBytes = 64 << 10
	answer, err := http.ReadResponse(bufio.NewReader(io.LimitReader(c, mostAnswerBytes)), request)
	if err != nil {
		return c.Lost(err)
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusSwitchingProtocols {
		return RefusalIn(answer).In("%s", c.Address)
	}
	number := func(header string) uint64 {
		n, _ := strconv.ParseUint(answer.Header.Get(header), 10, 64)
		return n
	}
	c.Bus, c.Epoch = number(wire.HeaderBus), number(wire.HeaderEpoch)
	c.MaxMessageBytes = int(min(number(wire.HeaderMaxMessage), wire.MaxMessageCeiling))
	if c.Application, err = url.PathUnescape(answer.Header.Get(wire.HeaderApplication)); err != nil || c.Bus == 0 || c.MaxMessageBytes == 0 {
		return problem.New(problem.Protocol, "what answers is not an Ordo server").In("%s", c.Address).Fix("check the address")
	}
	if offer := answer.Header.Get(shm.Header); offer != "" && request.Header.Get(shm.Header) != "" {
		if c.Conn, err = shm.Take(ctx, c.Conn, offer); err != nil {
			return c.Lost(err)
		}
	}
	return nil
}

// RefusalIn returns why a server refused a request.
func RefusalIn(answer *http.Response) *problem.Problem {
	var body struct{ Problems []*problem.Problem }
	if json.NewDecoder(answer.Body).Decode(&body) == nil && len(body.Problems) > 0 && body.Problems[0] != nil {
		return body.Problems[0]
	}
	var explained problem.Problem
	if text, err := url.PathUnescape(answer.Header.Get("Ordo-Problem")); err == nil && json.Unmarshal([]byte(text), &explained) == nil && explained.Code != "" {
		return &explained
	}
	switch status := answer.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return problem.New(problem.Forbidden, "the server answers %s", answer.Status).
			Fix("check the key; a server without keys must be called localhost, 127.0.0.1 or [::1]")
	case status >= http.StatusInternalServerError:
		return problem.New(problem.Unavailable, "the server answers %s", answer.Status).Fix("try again")
	case status == http.StatusBadRequest:
		return problem.New(problem.Protocol, "the server answers %.60s", answer.Status).Fix("check the address, and use TLS (--tls) if the server does")
	}
	return problem.New(problem.Protocol, "what answers (%.60s) is not an Ordo server", answer.Status).Fix("check the address")
}
