package httpapi

import (
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/ordo-bus/ordo/internal/problem"
)

// Failure is the body of every error from a route.
type Failure struct {
	Timestamp time.Time    `json:"timestamp"`
	Status    int          `json:"status"`
	Error     string       `json:"error"` // the status's reason phrase
	Message   string       `json:"message"`
	Path      string       `json:"path"`
	Problems  problem.List `json:"problems"`
}

// route is a handler that may leave its answer to an error.
type route func(http.ResponseWriter, *http.Request) error

func (handle route) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := handle(w, r)
	if err == nil {
		return
	}
	problems, several := errors.AsType[problem.List](err)
	if !several {
		problems = problem.List{problem.From(err, problem.Internal)}
	}
	status := statusOf(problems[0].Code)
	_ = writeJSON(w, status, Failure{time.Now().UTC(), status, http.StatusText(status), problems.Error(), r.URL.Path, problems})
}

func statusOf(code problem.Code) int {
	switch code {
	case problem.Forbidden:
		return http.StatusForbidden
	case problem.NotFound:
		return http.StatusNotFound
	case problem.Conflict:
		return http.StatusConflict
	case problem.PositionLost:
		return http.StatusGone
	case problem.TooLarge:
		return http.StatusRequestEntityTooLarge
	case problem.Protocol:
		return http.StatusUpgradeRequired
	case problem.LimitReached:
		return http.StatusTooManyRequests
	case problem.Unavailable, problem.Storage, problem.Closed:
		return http.StatusServiceUnavailable
	case problem.DiskFull, problem.CacheFull:
		return http.StatusInsufficientStorage
	case problem.Internal, problem.Corrupt, problem.OutcomeUnknown:
		return http.StatusInternalServerError
	}
	return http.StatusBadRequest
}

// writeJSON fails only before anything is written; a client that has gone needs no answer.
func writeJSON(w http.ResponseWriter, status int, body any) error {
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(append(text, '\n'))
	return nil
}
