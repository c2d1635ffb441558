package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/sequencer"
)

const (
	contentJSON   = "application/json"
	contentLines  = "application/x-ndjson"
	contentEvents = "text/event-stream"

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
	allowWrite(w, text.Len())
	w.WriteHeader(status)
	_, _ = w.Write(text.Bytes())
	return nil
}

// timeToTake is how long a reader may take over so many bytes.
func timeToTake(bytes int) time.Duration { return stallTime * time.Duration(1+bytes>>23) }

// allowWrite gives the reader time for so many bytes, and no more.
func allowWrite(w http.ResponseWriter, bytes int) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(timeToTake(bytes))) // it fails once the connection is gone
}
