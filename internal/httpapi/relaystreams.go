package httpapi

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/ordo-bus/ordo/internal/problem"
)

// These routes stream events, as SSE or over a WebSocket.
const streamPath, editsPath = "/api/bus/stream", "/api/bus/edits"

var errStreamEnded = problem.New(problem.Unavailable, "this relay or standby is shutting down, or has lost its upstream").Fix("resume from the last position")

// passages are the streams of events that pass through a relay.
type passages struct {
	mu       sync.Mutex
	all      map[*passage]struct{}
	draining bool
	left     sync.WaitGroup
}

// Drain ends each stream of events that passes through as a server that shuts down would, and waits a moment for that.
func (r *Relay) Drain() {
	s := &r.passages
	s.mu.Lock()
	s.draining = true
	for p := range s.all {
		p.stop()
	}
	s.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), farewellTime)
	defer cancel()
	go func() { s.left.Wait(); cancel() }()
	<-ctx.Done()
}

// escort makes a passage of an answer that is a stream of events. The caller must call leave once it is written.
func (s *passages) escort(answer *http.Response) (leave func()) {
	p := &passage{upstream: answer.Body}
	switch path := answer.Request.URL.Path; {
	case answer.StatusCode == http.StatusSwitchingProtocols && strings.EqualFold(answer.Header.Get("Upgrade"), "websocket"):
		p.framing = &socketFraming{}
	// A run's streams have no event for this, and are cut so that they cannot pass for whole.
	case answer.Header.Get("Content-Type") == contentEvents && (path == streamPath || path == editsPath):
		p.framing = &eventFraming{}
	default:
		return func() {}
	}
	answer.Body = p
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draining {
		p.stop()
		return func() {}
	}
	if s.all == nil {
		s.all = map[*passage]struct{}{}
	}
	s.all[p] = struct{}{}
	s.left.Add(1)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.all, p)
		s.left.Done()
	}
}

// framing follows a stream's bytes, to know where an event of the relay's own may go.
type framing interface {
	// pass takes in data up to the next end of an event, or else all of it, and returns how much that was.
	pass(data []byte) int
	between() bool
	// farewell is the last event, with the reason as JSON. It is empty if the upstream has ended the stream.
	farewell(reason []byte) []byte
}

// passage is a stream from upstream. If that is stopped or lost between two events, it ends with a problem.
type passage struct {
	upstream io.ReadCloser
	ending   io.Reader

	mu       sync.Mutex
	framing  framing
	stopping bool
}

// stop lets an event that is under way pass first.
func (p *passage) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopping = true; p.framing.between() {
		go p.upstream.Close() // which wakes Read; closing TLS may wait
	} else {
		time.AfterFunc(farewellTime, func() { _ = p.upstream.Close() }) // Read reports the cut
	}
}

func (p *passage) Read(data []byte) (int, error) {
	if p.ending != nil {
		return p.ending.Read(data)
	}
	n, err := p.upstream.Read(data)
	p.mu.Lock()
	defer p.mu.Unlock()
	over := func() bool { return p.stopping && p.framing.between() }
	passed := 0
	for passed < n && !over() {
		passed += p.framing.pass(data[passed:n])
	}
	if _, events := p.framing.(*eventFraming); events && errors.Is(err, io.EOF) && passed == n {
		return n, err // the upstream has ended it in good order
	}
	if over() || err != nil && p.framing.between() {
		reason, _ := json.Marshal(errStreamEnded) // it holds only strings
		p.ending, err = bytes.NewReader(p.framing.farewell(reason)), nil
	}
	return passed, err
}

// Write carries what a WebSocket's client sends. A failure is left for Read to tell.
func (p *passage) Write(data []byte) (int, error) {
	if socket, is := p.upstream.(io.Writer); is {
		_, _ = socket.Write(data)
	}
	return len(data), nil
}

func (p *passage) Close() error { return p.upstream.Close() }

// eventFraming knows only the line ends that Ordo writes.
type eventFraming struct{ inEvent, atLineStart bool }

func (f *eventFraming) between() bool { return !f.inEvent }

func (f *eventFraming) pass(data []byte) int {
	end := bytes.IndexByte(data, '\n')
	if end < 0 {
		f.inEvent, f.atLineStart = true, false
		return len(data)
	}
	f.inEvent, f.atLineStart = end > 0 || f.inEvent && !f.atLineStart, true
	return end + 1
}

func (*eventFraming) farewell(reason []byte) []byte {
	var last eventStream
	_ = last.send(eventProblem, nil, reason) // it is too short to be flushed
	return last.text
}

// socketFraming follows a server's frames, which have no mask (RFC 6455, section 5.2). The library only ends a
// connection of its own, and to read and write each message again would cost a relay far more than this.
type socketFraming struct {
	header            []byte // of the next frame, so far
	left              uint64 // of this frame's payload
	inMessage, closed bool
}

const (
	frameFinal, frameControl, frameKinds = 0x80, 0x08, 0x0f
	frameText, frameClose                = 0x01, 0x08
	// These sizes say that the real one follows.
	sizeIn2Bytes, sizeIn8Bytes = 126, 127
)

func (f *socketFraming) between() bool { return len(f.header) == 0 && f.left == 0 && !f.inMessage }

func (f *socketFraming) pass(data []byte) int {
	if f.left > 0 {
		n := min(f.left, uint64(len(data)))
		f.left -= n
		return int(n)
	}
	f.header = append(f.header, data[0])
	switch h := f.header; {
	case len(h) == 2 && h[1] < sizeIn2Bytes:
		f.left = uint64(h[1])
	case len(h) == 2+2 && h[1] == sizeIn2Bytes:
		f.left = uint64(binary.BigEndian.Uint16(h[2:]))
	case len(h) == 2+8:
		f.left = binary.BigEndian.Uint64(h[2:])
	default:
		return 1
	}
	if first := f.header[0]; first&frameControl == 0 {
		f.inMessage = first&frameFinal == 0
	} else if first&frameKinds == frameClose {
		f.closed = true
	}
	f.header = f.header[:0]
	return 1
}

func (f *socketFraming) farewell(reason []byte) []byte {
	if f.closed {
		return nil
	}
	last := socket{batch: true}
	_ = last.send(eventProblem, nil, reason) // it is too short to be flushed
	status := binary.BigEndian.AppendUint16(nil, uint16(websocket.StatusGoingAway))
	return appendFrame(appendFrame(nil, frameText, last.text), frameClose, append(status, problem.Unavailable...))
}

// appendFrame is for a payload of less than 64 KiB.
func appendFrame(dst []byte, kind byte, payload []byte) []byte {
	if dst = append(dst, frameFinal|kind, byte(min(len(payload), sizeIn2Bytes))); len(payload) >= sizeIn2Bytes {
		dst = binary.BigEndian.AppendUint16(dst, uint16(len(payload)))
	}
	return append(dst, payload...)
}
