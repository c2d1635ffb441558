package client

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

const (
	dialTimeout = 3 * time.Second
	// A server speaks every second, so one that is silent for this long is gone.
	silenceLimit = 10 * time.Second
)

// link is one connection to a server.
type link struct {
	address         string
	socket          net.Conn
	frames          *wire.FrameReader
	bus, epoch      uint64
	maxMessageBytes int
	// names is replaced, never changed, so that messages not yet decoded can go on using it.
	names *wire.Names
}

func jitter(d time.Duration) time.Duration { return d/2 + rand.N(d) }

// dial connects to the first server that answers.
func (c *Client) dial(ctx context.Context) (l *link, err error) {
	c.mu.Lock()
	first := c.preferred
	c.mu.Unlock()
	for i := range c.options.Servers {
		at := (first + i) % len(c.options.Servers)
		if l, err = c.dialOne(ctx, c.options.Servers[at]); err == nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.preferred = at
			return l, nil
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if !passing(err) {
			break
		}
	}
	return nil, err
}

func (c *Client) dialOne(ctx context.Context, address string) (*link, error) {
	if _, port, err := net.SplitHostPort(address); err != nil || !isPort(port) {
		return nil, problem.New(problem.Usage, "%.100q is not a server's address", address).Fix("write HOST:PORT, such as %s", DefaultServer)
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		if op, ok := errors.AsType[*net.OpError](err); ok {
			err = op.Err
		}
		return nil, problem.New(problem.Unavailable, "no server answers (%w)", err).In("%s", address).
			Fix("start one with `ordo serve`, or check the address")
	}
	l := &link{address: address, socket: socket, names: wire.NewNames()}
	stop := context.AfterFunc(ctx, l.close)
	err = l.upgrade(&c.options)
	if !stop() {
		err = l.lost(ctx.Err())
	}
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func isPort(text string) bool {
	_, err := strconv.ParseUint(text, 10, 16)
	return err == nil
}

func (l *link) upgrade(options *Options) error {
	request := &http.Request{
		Method: http.MethodGet, URL: &url.URL{Path: wire.Path}, Host: l.address,
		Header: http.Header{"Connection": {"Upgrade"}, "Upgrade": {wire.Protocol}, wire.HeaderApplication: {url.PathEscape(options.Application)}},
	}
	if options.Key != "" {
		request.Header.Set("Authorization", "Bearer "+options.Key)
	}
	if err := request.Write(l.socket); err != nil {
		return l.lost(err)
	}
	// The server says nothing after its answer until it is asked, so this reader takes no frame's bytes.
	const mostAnswerBytes = 64 << 10
	answer, err := http.ReadResponse(bufio.NewReader(io.LimitReader(l.socket, mostAnswerBytes)), request)
	if err != nil {
		return l.lost(err)
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusSwitchingProtocols {
		return refusalIn(answer).In("%s", l.address)
	}
	number := func(header string) uint64 {
		n, _ := strconv.ParseUint(answer.Header.Get(header), 10, 64)
		return n
	}
	l.bus, l.epoch = number(wire.HeaderBus), number(wire.HeaderEpoch)
	l.maxMessageBytes = int(min(number(wire.HeaderMaxMessage), wire.MaxMessageCeiling))
	if l.bus == 0 || l.maxMessageBytes == 0 {
		return problem.New(problem.Protocol, "what answers is not an Ordo server").In("%s", l.address).Fix("check the address")
	}
	// The journal may hold messages from a time when the limit was higher.
	l.frames = wire.NewFrameReader(watchful{l.socket}, wire.MaxMessageCeiling+wire.FrameSlack)
	l.frames.Keep(true)
	return nil
}

func refusalIn(answer *http.Response) *problem.Problem {
	var body struct{ Problems []*problem.Problem }
	if json.NewDecoder(answer.Body).Decode(&body) == nil && len(body.Problems) > 0 && body.Problems[0] != nil {
		return body.Problems[0]
	}
	switch status := answer.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return problem.New(problem.Forbidden, "the server answers %s", answer.Status).
			Fix("check the key; a server without keys must be called localhost, 127.0.0.1 or [::1]")
	case status >= http.StatusInternalServerError:
		return problem.New(problem.Unavailable, "the server answers %s", answer.Status).Fix("try again")
	}
	return problem.New(problem.Protocol, "what answers (%.60s) is not an Ordo server", answer.Status).Fix("check the address")
}

func (l *link) close() { _ = l.socket.Close() }

func (l *link) lost(err error) error {
	return problem.New(problem.Unavailable, "the connection was lost (%w)", err).In("%s", l.address).Fix("check that the server is running")
}

func (l *link) write(frames []byte) error {
	if _, err := l.socket.Write(frames); err != nil {
		return l.lost(err)
	}
	return nil
}

// read returns the next frame, having dealt with names, errors and heartbeats.
func (l *link) read() (wire.Kind, []byte, error) {
	for {
		kind, body, err := l.frames.Next()
		if err != nil {
			if _, explained := errors.AsType[*problem.Problem](err); !explained {
				err = l.lost(err)
			}
			return 0, nil, err
		}
		switch kind {
		case wire.KindHeartbeat:
		case wire.KindError:
			return 0, nil, wire.ReadError(body)
		case wire.KindNames:
			l.names = l.names.Clone()
			if err := l.names.Learn(body); err != nil {
				return 0, nil, err
			}
		default:
			return kind, body, nil
		}
	}
}

// await returns the body of the next frame of one kind.
func (l *link) await(wanted wire.Kind) ([]byte, error) {
	for {
		if kind, body, err := l.read(); err != nil || kind == wanted {
			return body, err
		}
	}
}

// watchful reads from a socket, and fails if it stays silent.
type watchful struct{ net.Conn }

func (w watchful) Read(p []byte) (int, error) {
	err := w.SetReadDeadline(time.Now().Add(silenceLimit))
	n, readErr := w.Conn.Read(p)
	return n, cmp.Or(readErr, err)
}
