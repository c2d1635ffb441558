package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/runs"
	"github.com/ordo-bus/ordo/message"
)

// Results is one page of a run's results.
type Results struct {
	ExecutionID string       `json:"executionId"`
	Complete    bool         `json:"complete"`
	Status      string       `json:"status,omitempty"`
	Truncated   bool         `json:"truncated"`
	NextCursor  int          `json:"nextCursor"` // the last event's sequence, or -1
	Events      []runs.Event `json:"events"`
	DeadLetters int          `json:"deadLetters,omitempty"` // as in the run's status
}

func (a *API) runStreamRoutes() []Route {
	const get, run = http.MethodGet, "/api/sessions/{s}/executions/{e}"
	return []Route{
		{Method: get, Path: "/api/executions/{e}/status/stream", Role: access.Viewer, Kind: Stream, Session: a.sessionOfRun, Handle: a.streamStatus},
		{Method: get, Path: run + "/logs", Role: access.Viewer, Kind: Stream, Session: sessionInPath, Handle: a.streamLog(false)},
		{Method: get, Path: run + "/logs/entries", Role: access.Viewer, Kind: Stream, Session: sessionInPath, Handle: a.streamLog(true)},
		{Method: get, Path: run + "/results", Role: access.Viewer, Kind: Stream, Session: sessionInPath, Handle: a.results},
		{Method: get, Path: "/api/executions/{e}/results", Role: access.Viewer, Kind: Stream, Session: a.sessionOfRun, Handle: a.results},
		{Method: get, Path: "/api/events/stream", Role: access.Viewer, Kind: Stream, Handle: a.streamNotices},
	}
}

// numberedEvents writes server-sent events whose ids count from 0.
type numberedEvents struct {
	next int // those before it have been sent, or are not wanted

	mu  sync.Mutex // pings come from another goroutine
	out *pacedWriter
	err error
}

func (e *numberedEvents) write(text []byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.err == nil {
		_, e.err = e.out.Write(text)
	}
}

// send writes a string as it is, and anything else as JSON.
func (e *numberedEvents) send(id int, data any) {
	if id < e.next {
		return
	}
	text, plain := data.(string)
	if !plain {
		payload, _ := message.Marshal(data) // all that is sent has a JSON form
		text = payload.String()
	}
	e.next = id + 1
	e.write(fmt.Appendf(nil, "id: %d\ndata: %s\n\n", id, lineBreaks.Replace(text)))
}

// lineBreaks keeps a log line's text from passing as a field of the stream.
var lineBreaks = strings.NewReplacer("\r\n", "\ndata: ", "\r", "\ndata: ", "\n", "\ndata: ")

// serveEvents has feed send events until it returns, or its context ends.
func (a *API) serveEvents(w http.ResponseWriter, r *http.Request, feed func(context.Context, *numberedEvents) error) error {
	const pingEvery = 15 * time.Second
	ctx, end, err := a.beginStream(r)
	if err != nil {
		return err
	}
	defer end()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if w.Header().Set("Content-Type", contentEvents); r.Method == http.MethodHead {
		return nil
	}
	events := &numberedEvents{out: newPacedWriter(ctx, w)}
	defer events.out.close()
	if last, err := strconv.Atoi(r.Header.Get("Last-Event-ID")); err == nil {
		events.next = last + 1
	}
	w.WriteHeader(http.StatusOK)
	events.write(nil)
	var pinging sync.WaitGroup
	pinging.Go(func() {
		ticker := time.NewTicker(pingEvery)
		defer ticker.Stop()
		for ctx.Err() == nil {
			select {
			case <-ticker.C:
				events.write([]byte(": ping\n\n"))
			case <-ctx.Done():
			}
		}
	})
	err = feed(ctx, events)
	cancel()
	if pinging.Wait(); r.Context().Err() != nil {
		return nil
	}
	return cmp.Or(err, events.err)
}

// followRun shows see the run as it is, and after each change until it ends.
func (a *API) followRun(w http.ResponseWriter, r *http.Request, see func(*runs.Trace, *numberedEvents)) error {
	if _, err := a.trace(r); err != nil {
		return err
	}
	return a.serveEvents(w, r, func(ctx context.Context, events *numberedEvents) error {
		return a.Runs.Follow(ctx, r.PathValue("e"), func(t *runs.Trace) error {
			see(t, events)
			return nil
		})
	})
}

func (a *API) streamStatus(w http.ResponseWriter, r *http.Request) error {
	q := looseQuery(r)
	skip := q.Has("includeHistory") && !q.flag("includeHistory")
	if q.err != nil {
		return q.err
	}
	return a.followRun(w, r, func(t *runs.Trace, events *numberedEvents) {
		id := 0
		for status := range t.Statuses() {
			if !skip {
				events.send(id, statusWithinReach(r, status))
			}
			id++
		}
		if skip {
			events.send(id-1, statusWithinReach(r, t.Status()))
		}
		skip = false
	})
}

func (a *API) streamLog(asJSON bool) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := checkReach(r); err != nil {
			return err
		}
		return a.followRun(w, r, func(t *runs.Trace, events *numberedEvents) {
			for id, line := range t.Log() {
				if asJSON {
					events.send(id, line)
				} else if id >= events.next {
					events.send(id, line.String())
				}
			}
		})
	}
}

func (a *API) results(w http.ResponseWriter, r *http.Request) error {
	q := looseQuery(r)
	after, nodeID := q.integer("afterCursor", -1), q.Get("nodeId")
	if err := cmp.Or(checkReach(r), q.err); err != nil {
		return err
	}
	wanted := func(e *runs.Event) bool {
		return e.Sequence > after && (nodeID == "" || e.NodeID == "" || e.NodeID == nodeID)
	}
	if strings.Contains(r.Header.Get("Accept"), contentEvents) {
		return a.followRun(w, r, func(t *runs.Trace, events *numberedEvents) {
			all, _ := t.Results()
			for _, e := range all {
				if wanted(&e) {
					events.send(e.Sequence, e)
				}
			}
		})
	}
	t, err := a.trace(r)
	if err != nil {
		return err
	}
	all, truncated := t.Results()
	page := Results{ExecutionID: r.PathValue("e"), Complete: t.Ended(), Truncated: truncated, NextCursor: max(after, len(all)-1), Events: []runs.Event{}}
	status := t.Status()
	if page.DeadLetters = status.DeadLetters; page.Complete {
		page.Status = status.Status
	}
	for _, e := range all {
		if wanted(&e) {
			page.Events = append(page.Events, e)
		}
	}
	return writeJSON(w, http.StatusOK, page)
}

func (a *API) streamNotices(w http.ResponseWriter, r *http.Request) error {
	q := looseQuery(r)
	if q.err != nil {
		return q.err
	}
	ids, types, severities := q.choices("executionId"), q.choices("type"), q.choices("severity")
	notices, stop := a.Runs.Listen()
	defer stop()
	return a.serveEvents(w, r, func(ctx context.Context, events *numberedEvents) error {
		for {
			select {
			case n := <-notices:
				if n.Event.Status != "" && !seesWorkflowsMessages(r) {
					n.Event.Message = "" // it is the error
				}
				if ids.has(n.Event.ExecutionID) && types.has(n.Type) && severities.has(n.Severity) {
					events.send(events.next, n)
				}
			case <-ctx.Done():
				return nil
			}
		}
	})
}
