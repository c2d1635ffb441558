package httpapi

import (
	"net/http"
	"slices"
	"time"
)

// Success is the body of an answer about workflows or runs.
type Success[T any] struct {
	Timestamp time.Time `json:"timestamp"`
	Status    int       `json:"status"`
	Message   string    `json:"message"`
	Data      T         `json:"data,omitzero"`
}

func succeed[T any](w http.ResponseWriter, status int, data T) error {
	return writeJSON(w, status, Success[T]{time.Now().UTC(), status, http.StatusText(status), data})
}

// succeedPaged answers with the rows after the cursor. An unknown cursor starts again.
func succeedPaged[T any](w http.ResponseWriter, q *query, rows []T, id func(T) string) error {
	const usual = 500
	limit, cursor := q.limit(usual), q.Get("cursor")
	if q.err != nil {
		return q.err
	}
	rows = rows[slices.IndexFunc(rows, func(row T) bool { return id(row) == cursor })+1:]
	if len(rows) > limit {
		rows = rows[:limit]
		w.Header().Set("X-Next-Cursor", id(rows[limit-1]))
	}
	return succeed(w, http.StatusOK, append([]T{}, rows...))
}

func sessionInPath(r *http.Request) string { return r.PathValue("s") }

func (a *API) sessionOfRun(r *http.Request) string { return a.Runs.SessionOf(r.PathValue("e")) }
