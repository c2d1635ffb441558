package natstest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
)

const (
	maxPublishBytes = 64 << 20  // The most that a NATS server can be set to take.
	maxHeldBytes    = 256 << 20 // A connection that would have more held is ended.
)

// A Proxy is a Link that reads the NATS client protocol, without TLS, and can hold publishes back. It goes on holding
// them while it is a black hole, so a test chooses whether other traffic passes meanwhile.
type Proxy struct {
	*Link

	holding   sync.Mutex
	picks     func(*Publish) bool
	held      []*Publish
	heldBytes int

	releasing sync.Mutex
	own       *nats.Conn
}

// A Publish is a message that a client sent and the server has not seen.
type Publish struct {
	*nats.Msg
}

// Expects returns the Nats-Expected-Last-Sequence header, if there is one.
func (p *Publish) Expects() (uint64, bool) {
	sequence, err := strconv.ParseUint(p.Header.Get(nats.ExpectedLastSeqHdr), 10, 64)
	return sequence, err == nil
}

// NewProxy takes a target as NewLink does.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	p := &Proxy{}
	p.Link = newLink(t, target, p.nextOperation)
	t.Cleanup(func() {
		p.releasing.Lock()
		defer p.releasing.Unlock()
		if p.own != nil {
			p.own.Close()
		}
	})
	return p
}

// Hold keeps back, from now on, every publish whose subject has one of the prefixes. With none, it lets all pass
// again. What is held already stays so.
func (p *Proxy) Hold(prefixes ...string) {
	p.HoldIf(func(publish *Publish) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(publish.Subject, prefix) })
	})
}

// HoldIf is Hold with any test. That is called for one publish at a time, and may not call the proxy.
func (p *Proxy) HoldIf(picks func(*Publish) bool) {
	p.holding.Lock()
	defer p.holding.Unlock()
	p.picks = picks
}

// Held lists what is held, in the order in which it came.
func (p *Proxy) Held() []*Publish {
	p.holding.Lock()
	defer p.holding.Unlock()
	return slices.Clone(p.held)
}

// Take returns what is held, and empties the list. Each publish can still be released.
func (p *Proxy) Take() []*Publish {
	p.holding.Lock()
	defer p.holding.Unlock()
	held := p.held
	p.held, p.heldBytes = nil, 0
	return held
}

// Release hands a publish to the server and returns its reply, or nil if the publish asks for none. The client gets
// the reply too, if it still listens. The proxy uses a connection of its own, without credentials, so this works
// while the link is broken and after the client has died. A publish may be released more than once.
func (p *Proxy) Release(ctx context.Context, publish *Publish) (*nats.Msg, error) {
	p.holding.Lock()
	if i := slices.Index(p.held, publish); i >= 0 {
		p.held = slices.Delete(p.held, i, i+1)
		p.heldBytes -= len(publish.Data)
	}
	p.holding.Unlock()

	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	p.releasing.Lock()
	defer p.releasing.Unlock()
	if p.own == nil || p.own.IsClosed() {
		own, err := nats.Connect(strings.Join(p.targets, ","), nats.DontRandomize(), nats.NoReconnect(), nats.Timeout(patience))
		if err != nil {
			return nil, err
		}
		p.own = own
	}
	if publish.Reply == "" {
		return nil, errors.Join(p.own.PublishMsg(publish.Msg), p.own.FlushWithContext(ctx))
	}
	replies, err := p.own.SubscribeSync(publish.Reply)
	if err != nil {
		return nil, err
	}
	defer func() { _ = replies.Unsubscribe() }()
	if err := p.own.PublishMsg(publish.Msg); err != nil {
		return nil, err
	}
	return replies.NextMsgWithContext(ctx)
}

// nextOperation reads one operation of a client's, and returns nothing if it is held. These two have a body:
//
//	PUB  subject [reply] bytes
//	HPUB subject [reply] header-bytes bytes
func (p *Proxy) nextOperation(reader *bufio.Reader) ([]byte, error) {
	line, err := reader.ReadSlice('\n')
	if err != nil {
		return nil, err
	}
	words := strings.Fields(string(line))
	if len(words) < 3 || !strings.EqualFold(words[0], "PUB") && !strings.EqualFold(words[0], "HPUB") {
		return slices.Clone(line), nil
	}
	publish, headerBytes, allBytes, err := parsePublish(words)
	if err != nil {
		return nil, err
	}
	operation := make([]byte, len(line)+allBytes+len("\r\n"))
	body := operation[copy(operation, line):]
	if _, err := io.ReadFull(reader, body); err != nil {
		return nil, err
	}
	publish.Data = body[headerBytes:allBytes]
	if headerBytes > 0 {
		if publish.Header, err = nats.DecodeHeadersMsg(body[:headerBytes]); err != nil {
			return nil, err
		}
	}

	p.holding.Lock()
	defer p.holding.Unlock()
	if p.picks == nil || !p.picks(publish) {
		return operation, nil
	}
	if p.heldBytes+len(publish.Data) > maxHeldBytes {
		return nil, errors.New("too much is held")
	}
	p.held = append(p.held, publish)
	p.heldBytes += len(publish.Data)
	return nil, nil
}

func parsePublish(words []string) (publish *Publish, headerBytes, allBytes int, err error) {
	publish = &Publish{&nats.Msg{Subject: words[1]}}
	rest := words[2 : len(words)-1]
	allBytes, err = strconv.Atoi(words[len(words)-1])
	if err == nil && len(rest) > 0 && strings.EqualFold(words[0], "HPUB") {
		headerBytes, err = strconv.Atoi(rest[len(rest)-1])
		rest = rest[:len(rest)-1]
	}
	if err != nil || headerBytes < 0 || headerBytes > allBytes || allBytes > maxPublishBytes {
		return nil, 0, 0, fmt.Errorf("bad sizes in %q", words)
	}
	if len(rest) > 0 {
		publish.Reply = rest[0]
	}
	return publish, headerBytes, allBytes, nil
}
