package httpapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/sequencer"
)

const (
	contentJSON  = "application/json"
	contentLines = "application/x-ndjson"

	// stallTime is how long a reader may take nothing while the server holds something scarce for it.
	stallTime = 30 * time.Second
	// farewellTime is how long a reader has to take the reason why its stream ends.
	farewellTime = time.Second
)

// Failure is the body of every error from a route.
type Failure struct {
	Timestamp time.Time    `json:"timestamp"`
	Status    int          `json:"status"`
	Error     string       `json:"error"` // the status's reason phrase
	Message   string       `json:"message"`
	Path      string       `json:"path"`
	Problems  problem.List `json:"problems"`
	// Errors repeats, for a bad request, the problems that have a place.
	Errors []FieldError `json:"errors,omitempty"`
}

// FieldError is a problem as Yukta's clients read it.
type FieldError struct {
	Field   string `json:"field"`
	Message string `json:"message"`
}

const mendInDoubt = "see whether it took effect before sending it again, unless it has an " + headerIdempotencyKey

func problemsOf(err error) problem.List {
	if problems, several := errors.AsType[problem.List](err); several && len(problems) > 0 {
		return problems
	}
	p := problem.From(err, problem.Internal)
	if errors.Is(err, sequencer.ErrInDoubt) {
		p = problem.New(problem.OutcomeUnknown, "the change may or may not have been stored: %s", p.Cause).
			Fix(mendInDoubt)
	}
	return problem.List{p}
}

// onlyRequestID stands in for a fault of the server's own, whose text is for its log.
func onlyRequestID(w http.ResponseWriter, p *problem.Problem) *problem.Problem {
	return problem.New(p.Code, "request %s failed in the server", w.Header().Get(headerRequestID)).Fix("find that id in the server's log")
}

func writeFailure(w http.ResponseWriter, r *http.Request, status int, problems problem.List) error {
	failure := Failure{time.Now().UTC(), status, http.StatusText(status), problems.Error(), r.URL.Path, problems, nil}
	for _, p := range problems {
		if status == http.StatusBadRequest && p.At != "" {
			failure.Errors = append(failure.Errors, FieldError{p.At, p.Cause})
		}
	}
	return writeJSON(w, status, failure)
}

func statusOf(code problem.Code) int {
	switch code {
	case problem.Forbidden:
		return http.StatusForbidden
	case problem.NotFound:
		return http.StatusNotFound
	case problem.Conflict, problem.NotLeader, problem.TypeRetired:
		return http.StatusConflict
	case problem.Rejected:
		return http.StatusUnprocessableEntity
	case problem.TimedOut:
		return http.StatusGatewayTimeout
	case problem.PositionLost:
		return http.StatusGone
	case problem.TooLarge:
		return http.StatusRequestEntityTooLarge
	case problem.Protocol:
		return http.StatusUpgradeRequired
	case problem.LimitReached:
		return http.StatusTooManyRequests
	case problem.Unavailable, problem.Storage, problem.Closed, problem.OutcomeUnknown:
		return http.StatusServiceUnavailable
	case problem.DiskFull, problem.CacheFull:
		return http.StatusInsufficientStorage
	case problem.Internal, problem.Corrupt:
		return http.StatusInternalServerError
	}
	return http.StatusBadRequest
}

// writeJSON fails only before anything is written; a client that has gone needs no answer.
func writeJSON(w http.ResponseWriter, status int, body any) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(body); err != nil {
		return err
	}
	w.Header().Set("Content-Type", contentJSON)
	w.WriteHeader(status)
	_, _ = w.Write(text.Bytes())
	return nil
}

// pacedWriter sends a long answer as it is made. It gives up on a reader that
// stalls, unless it is patient, and on any reader soon after its context ends.
type pacedWriter struct {
	w       http.ResponseWriter
	control *http.ResponseController
	patient bool
	stop    func() bool

	mu   sync.Mutex
	over bool // no deadline may be set any more
}

func newPacedWriter(ctx context.Context, w http.ResponseWriter) *pacedWriter {
	p := &pacedWriter{w: w, control: http.NewResponseController(w)}
	_ = p.control.SetReadDeadline(time.Time{}) // every real connection supports deadlines
	p.stop = context.AfterFunc(ctx, func() { p.setDeadline(time.Now().Add(farewellTime), true) })
	return p
}

func (p *pacedWriter) setDeadline(deadline time.Time, last bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.over {
		_ = p.control.SetWriteDeadline(deadline)
		p.over = last
	}
}

func (p *pacedWriter) Write(data []byte) (written int, err error) {
	const stepBytes = 256 << 10 // each has its own deadline, so a large message may take its time
	for written < len(data) && err == nil {
		var deadline time.Time
		if !p.patient {
			deadline = time.Now().Add(stallTime)
		}
		p.setDeadline(deadline, false)
		var n int
		n, err = p.w.Write(data[written:min(len(data), written+stepBytes)])
		written += n
	}
	if err == nil {
		err = p.control.Flush()
	}
	if err != nil {
		return written, problem.New(problem.Closed, "the reader has gone, or took nothing for %s: %w", stallTime, err)
	}
	return written, nil
}

func (p *pacedWriter) close() {
	p.stop()
	p.setDeadline(time.Now().Add(stallTime), true)
}
