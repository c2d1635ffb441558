package httpapi

import (
	"context"
	"net/http"
	"time"

	"github.com/coder/websocket"

	"github.com/ordo-bus/ordo/internal/problem"
)

const socketSubprotocol = "ordo.v1"

// socket is a sink that makes each event a text message, or with batch a line of one.
type socket struct {
	conn    *websocket.Conn
	writing context.Context // outlasts the stream's by farewellTime
	release func()
	batch   bool
	patient bool
	text    []byte
}

var errReaderSpoke = problem.New(problem.Usage, "the stream takes no messages from its reader").Fix("publish with POST %s", publishPath)

// acceptSocket upgrades a request, or answers it and returns nil. It calls end when the reader leaves or speaks.
//
// The library's CloseRead and Close skip what the other side sends with no time limit,
// so the reading is done here, and the connection is closed underneath them.
func acceptSocket(ctx context.Context, w *response, r *http.Request, batch bool, end context.CancelCauseFunc) *socket {
	// The gate has dealt with Origin: either it matches, or the page has shown a key.
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{socketSubprotocol}, InsecureSkipVerify: true})
	if err != nil {
		return nil
	}
	writing, cutOff := context.WithCancel(context.Background())
	context.AfterFunc(writing, func() { hangUp(w.taken) })
	go func() {
		if _, _, err := conn.Reader(writing); err == nil { // it answers pings meanwhile
			end(errReaderSpoke)
		}
		end(nil)
	}()
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(farewellTime, cutOff) })
	return &socket{conn: conn, writing: writing, release: func() { stop(); cutOff() }, batch: batch}
}

func (s *socket) wait(patiently bool) { s.patient = patiently }

// begin adds all of an event that comes before its data.
func (s *socket) begin(name string, id []byte) {
	if len(s.text) > 0 {
		s.text = append(s.text, '\n')
	}
	s.text = append(append(s.text, `{"event":"`...), name...)
	if len(id) > 0 {
		s.text = append(append(s.text, `","id":"`...), id...)
	}
	s.text = append(s.text, `","data":`...)
}

func (s *socket) send(name string, id, data []byte) error {
	s.begin(name, id)
	if s.text = append(append(s.text, data...), '}'); !s.batch || len(s.text) >= flushBytes {
		return s.flush()
	}
	return nil
}

func (s *socket) sendLarge(name string, id []byte, data *large) error {
	s.begin(name, id)
	before := s.text
	s.text = s.text[:0]
	return s.write(len(data.payload), func(ctx context.Context) error {
		w, err := s.conn.Writer(ctx, websocket.MessageText)
		if err == nil {
			err = data.write(w, before, "}")
		}
		if err != nil {
			return err
		}
		return w.Close()
	})
}

func (s *socket) flush() error {
	text := s.text
	if len(text) == 0 {
		return nil
	}
	if s.text = text[:0]; cap(text) > 4*flushBytes {
		s.text = nil
	}
	return s.write(len(text), func(ctx context.Context) error { return s.conn.Write(ctx, websocket.MessageText, text) })
}

// write gives send the time that a reader has for so many bytes.
func (s *socket) write(bytes int, send func(context.Context) error) error {
	ctx := s.writing
	if !s.patient {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeToTake(bytes))
		defer cancel()
	}
	if err := send(ctx); err != nil {
		return problem.New(problem.Closed, "the reader has gone: %w", err)
	}
	return nil
}

func (s *socket) close(cause error) {
	defer s.release()
	code := problem.From(cause, problem.Closed).Code
	status := websocket.StatusPolicyViolation
	if code == problem.Unavailable || code == problem.Closed {
		status = websocket.StatusGoingAway
	}
	_ = s.conn.Close(status, string(code)) // it closes the connection even if the reader does not answer
}
