package httpapi

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"mime"
	"mime/multipart"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/backtest"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

type backtestLine = wire.BacktestLine[client.BacktestProgress, client.BacktestSummary]

// backtestRoutes needs no check of topics: an ADMIN key has no filters, and the gate refuses one that is limited to sessions.
func (a *API) backtestRoutes() []Route {
	service := backtest.NewService(a.Runner)
	return []Route{{Method: http.MethodPost, Path: wire.BacktestPath, Role: access.Admin, Handle: func(w http.ResponseWriter, r *http.Request) error {
		return a.backtest(w, r, service)
	}}}
}

func (a *API) backtest(w http.ResponseWriter, r *http.Request, service *backtest.Service) error {
	q := readQuery(r, "file", "mocksFile", "workflowId", "from", "to", "ignore", "limit", "progress")
	request, err := a.readBacktest(w, r, q)
	limit, withProgress := uint64(math.MaxUint64), q.flag("progress")
	if q.Has("limit") {
		limit = q.number("limit")
	}
	if err = cmp.Or(err, q.err); err != nil {
		return err
	}
	ctx, end, err := a.beginStream(r)
	if err != nil {
		return err
	}
	defer end()
	parsed, err := a.bodies.files.take(ctx, int(max(r.ContentLength, int64(len(request.Workflow.Text)))))
	if err != nil {
		return err
	}
	b, err := service.Open(ctx, request)
	if parsed(); err != nil {
		return err
	}
	release := sync.OnceFunc(b.Close)
	defer release()

	w.Header().Set("Content-Type", contentLines)
	paced := newPacedWriter(ctx, w)
	defer paced.close()
	out := newLineWriter(paced)
	stop := out.flushOften(func() any {
		if withProgress {
			return backtestLine{Progress: new(b.Progress())}
		}
		return nil
	})
	defer stop()
	summary, err := b.Run(func(d *client.BacktestDifference) error {
		if limit == 0 {
			return nil
		}
		limit--
		return out.write(d)
	})
	last := backtestLine{Summary: &summary}
	if stop(); err != nil {
		last = backtestLine{Problem: problem.From(cmp.Or(context.Cause(ctx), err), problem.Internal)}
	}
	if p := last.Problem; p != nil && statusOf(p.Code) == http.StatusInternalServerError && ctx.Err() == nil {
		a.Logger.Error("a backtest failed", "request", w.Header().Get(headerRequestID), "cause", err)
		last.Problem = onlyRequestID(w, p)
	}
	release()                           // before the last line, on which a client may start its next
	_, _ = out.write(last), out.flush() // a client that has gone needs no answer
	return nil
}

func (a *API) readBacktest(w http.ResponseWriter, r *http.Request, q *query) (request backtest.Request, _ error) {
	body, err := a.readBody(w, r)
	if err != nil {
		return request, err
	}
	request.Workflow, request.WorkflowID = backtest.File{Name: cmp.Or(q.Get("file"), "body"), Text: body}, q.Get("workflowId")
	if q.Has("ignore") {
		request.Ignore = strings.Split(q.Get("ignore"), ",")
	}
	if kind, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind == "multipart/form-data" {
		if err := readBacktestForm(multipart.NewReader(bytes.NewReader(body), parameters["boundary"]), q, &request); err != nil {
			return request, err
		}
	}
	var fromTime, toTime bool
	request.From, fromTime = a.locate(r, q, "from", wire.Locate{First: true})
	request.To, toTime = a.locate(r, q, "to", wire.Locate{})
	head, _ := a.Bus.Relay.Head()
	if q.Has("to") && (request.To == 0 || (fromTime || toTime) && request.To < request.From) || fromTime && request.From > head.Sequence {
		q.fail("from and to", problem.New(problem.NotFound, "no message lies in that range").Fix("widen it, and check the time zone"))
	}
	return request, nil
}

func readBacktestForm(form *multipart.Reader, q *query, request *backtest.Request) error {
	wrong := func(cause string, args ...any) error {
		return problem.New(problem.Usage, cause, args...).In("body").Fix("send the part %s, and perhaps %s", wire.BacktestWorkflowPart, wire.BacktestMocksPart)
	}
	var workflow *backtest.File
	for {
		part, err := form.NextPart()
		var text []byte
		if errors.Is(err, io.EOF) && workflow != nil {
			request.Workflow = *workflow
			return nil
		} else if errors.Is(err, io.EOF) {
			return wrong("the form has no workflow")
		} else if err == nil {
			text, err = io.ReadAll(part)
		}
		switch {
		case err != nil:
			return wrong("the form cannot be read: %w", err)
		case part.FormName() == wire.BacktestWorkflowPart && workflow == nil:
			workflow = &backtest.File{Name: cmp.Or(q.Get("file"), part.FileName(), part.FormName()), Text: text}
		case part.FormName() == wire.BacktestMocksPart && request.Mocks == nil:
			request.Mocks = &backtest.File{Name: cmp.Or(q.Get("mocksFile"), part.FileName(), part.FormName()), Text: text}
		default:
			return wrong("the part %.40q is unknown, or comes twice", part.FormName())
		}
	}
}

// lineWriter buffers JSON Lines from several goroutines.
type lineWriter struct {
	mu      sync.Mutex
	buffer  *bufio.Writer
	encoder *json.Encoder
}

func newLineWriter(w io.Writer) *lineWriter {
	l := &lineWriter{buffer: bufio.NewWriterSize(w, 64<<10)}
	l.encoder = json.NewEncoder(l.buffer)
	l.encoder.SetEscapeHTML(false)
	return l
}

func (l *lineWriter) write(value any) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.encoder.Encode(value)
}

func (l *lineWriter) flush() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buffer.Flush()
}

// flushOften adds what beat returns, unless that is nil, and flushes, until stop is called.
func (l *lineWriter) flushOften(beat func() any) (stop func()) {
	const every = 200 * time.Millisecond
	stopped := make(chan struct{})
	var beating sync.WaitGroup
	beating.Go(func() {
		for {
			if line := beat(); line != nil {
				_ = l.write(line) // the buffer keeps a failure for the next write
			}
			_ = l.flush()
			select {
			case <-time.After(every):
			case <-stopped:
				return
			}
		}
	})
	return sync.OnceFunc(func() {
		close(stopped)
		beating.Wait()
	})
}
