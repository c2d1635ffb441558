package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/transport"
)

// sink is one way to carry events: SSE or a WebSocket.
type sink interface {
	// send may keep the event until flush. An empty id leaves the reader's position alone.
	send(name string, id, data []byte) error
	sendLarge(name string, id []byte, data *large) error
	flush() error
	// wait says whether a reader that takes nothing may keep its connection.
	wait(patiently bool)
}

// eventSource is what a stream carries.
type eventSource interface {
	// pump sends events until something goes wrong, and returns what did.
	pump(context.Context, sink) error
	close()
}

// serveStream answers with server-sent events or a WebSocket. The context that open gets ends with the stream.
func (a *API) serveStream(w http.ResponseWriter, r *http.Request, q *query, open func(context.Context, transport.Caller) (eventSource, error)) error {
	batch := q.flag("batch")
	caller, err := callerNamed(r, q.Get("application"))
	if err = cmp.Or(q.err, err); err != nil {
		return err
	}
	ctx, end, err := a.beginStream(r)
	if err != nil {
		return err
	}
	defer end()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	source, err := open(ctx, caller)
	if err != nil {
		return err
	}
	defer source.close()
	if r.Method == http.MethodHead {
		return nil
	}
	if !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		out := &eventStream{out: newPacedWriter(ctx, w)}
		defer out.out.close()
		w.Header().Set("Content-Type", contentEvents)
		w.Header().Set("X-Accel-Buffering", "no")
		if err := source.pump(ctx, out); !out.begun {
			return err
		} else if a.farewell(w, r, out, err) != nil {
			panic(http.ErrAbortHandler)
		}
		return nil
	}
	if out := acceptSocket(ctx, w.(*response), r, batch, cancel); out != nil {
		err = source.pump(ctx, out)
		_ = a.farewell(w, r, out, err) // the socket is closed either way
		cancel(err)                    // which bounds the wait for the reader's own close
		out.close(err)
	}
	return nil
}

// farewell tells the reader why its stream ends.
func (a *API) farewell(w http.ResponseWriter, r *http.Request, out sink, cause error) error {
	p := problem.From(cause, problem.Closed)
	if p.Code == problem.Closed {
		return cause
	}
	if statusOf(p.Code) == http.StatusInternalServerError {
		a.Logger.Error("a stream failed", "request", w.Header().Get(headerRequestID), "cause", cause)
		p = onlyRequestID(w, p)
	} else if p.Code != problem.Unavailable {
		a.Logger.Warn("ended a stream", "request", w.Header().Get(headerRequestID), "address", r.RemoteAddr, "cause", p.Error())
	}
	data, _ := json.Marshal(p) // it holds only strings
	out.wait(false)
	return cmp.Or(out.send(eventProblem, nil, data), out.flush())
}

// eventStream is a sink of server-sent events.
type eventStream struct {
	out   *pacedWriter
	text  []byte
	begun bool
}

func (s *eventStream) wait(patiently bool) { s.out.patient = patiently }

// begin adds all of an event that comes before its data.
func (s *eventStream) begin(name string, id []byte) {
	if name != eventMessage {
		s.text = append(append(append(s.text, "event: "...), name...), '\n')
	}
	if len(id) > 0 {
		s.text = append(append(append(s.text, "id: "...), id...), '\n')
	}
	s.text = append(s.text, "data: "...)
}

// send needs no escaping, since compact JSON has no line break.
func (s *eventStream) send(name string, id, data []byte) error {
	s.begin(name, id)
	if s.text = append(append(s.text, data...), "\n\n"...); len(s.text) >= flushBytes {
		return s.flush()
	}
	return nil
}

func (s *eventStream) sendLarge(name string, id []byte, data *large) error {
	s.begin(name, id)
	before := s.text
	s.text, s.begun = s.text[:0], true
	return data.write(s.out, before, "\n\n")
}

func (s *eventStream) flush() error {
	_, err := s.out.Write(s.text)
	if s.text, s.begun = s.text[:0], true; cap(s.text) > 4*flushBytes {
		s.text = nil
	}
	return err
}
