package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/message"
)

const (
	bodyTime = time.Minute

	// heldBodyBytes bounds the bodies of all requests under way, unless two of the largest need more.
	heldBodyBytes = 128 << 20
	// smallBodyBytes of each body count against no limit but MaxRequests, so that large requests cannot keep small ones out.
	smallBodyBytes = 4 << 10

	// Parsed, a body may take 50 times its size, and a workflow file 150 times. So only this much of each is at once.
	parsedJSONBytes, parsedFileBytes = 4 << 20, 1 << 20
)

// bodies bounds the memory that requests' bodies take.
type bodies struct {
	held        atomic.Int64
	mostHeld    int64
	json, files turns
}

func newBodies(largest int64) *bodies {
	return &bodies{mostHeld: max(heldBodyBytes, 2*largest), json: newTurns(parsedJSONBytes), files: newTurns(parsedFileBytes)}
}

// turns lets only so many bytes be worked on at once. A body larger than that has a turn to itself.
type turns struct {
	room *semaphore.Weighted
	most int64
}

func newTurns(most int64) turns { return turns{semaphore.NewWeighted(most), most} }

func (t turns) take(ctx context.Context, bytes int) (done func(), _ error) {
	if bytes <= smallBodyBytes {
		return func() {}, nil
	}
	weight := min(int64(bytes), t.most)
	if t.room.Acquire(ctx, weight) != nil {
		return nil, context.Cause(ctx)
	}
	return func() { t.room.Release(weight) }, nil
}

var errTooManyBodies = problem.New(problem.LimitReached, "the server has too many large requests under way").Fix("try again, with fewer at once")

// heldBody counts bytes as they arrive, since a Content-Length costs its sender nothing.
type heldBody struct {
	io.Reader
	all           *bodies
	read, counted int64
}

func (b *heldBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	b.read += int64(n)
	if more := b.read - smallBodyBytes - b.counted; more > 0 {
		if b.counted += more; b.all.held.Add(more) > b.all.mostHeld {
			return n, errTooManyBodies
		}
	}
	return n, err
}

func (b *heldBody) release() {
	b.all.held.Add(-b.counted)
	b.counted = 0
}

func (a *API) readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	most, answer, control := a.Settings.MaxBodyBytes, w.(*response), http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTime)) // every real connection supports it
	if r.ContentLength > most {
		if r.Header.Get("Expect") == "" {
			skipBody(r, r.ContentLength)
		}
		return nil, errTooLarge(most)
	}
	// Only net/http's own writer can be told that the connection is spent.
	answer.body = &heldBody{Reader: http.MaxBytesReader(answer.ResponseWriter, r.Body, most), all: a.bodies}
	body, err := io.ReadAll(answer.body)
	switch _, over := errors.AsType[*http.MaxBytesError](err); {
	case over:
		return nil, errTooLarge(most)
	case errors.Is(err, errTooManyBodies):
		answer.body.release()
		skipBody(r, r.ContentLength-answer.body.read)
		w.Header().Set("Retry-After", "1")
		return nil, err
	case err != nil:
		return nil, problem.New(problem.Usage, "the request's body cannot be read: %w", err).Fix("send all of it within %s", bodyTime)
	}
	_ = control.SetReadDeadline(time.Time{})
	return body, context.Cause(access.From(r.Context()).Context()) // the key may have ended while the body came
}

func errTooLarge(most int64) error {
	return problem.New(problem.TooLarge, "the request's body is over the limit of %d bytes", most).Fix("send less, or raise http.max-body-bytes")
}

// skipBody reads past the rest of a refused body, unless that is long. Many clients
// read no answer until they have sent all, and would see only a broken connection.
func skipBody(r *http.Request, left int64) {
	const most = 16 << 20
	if left <= most {
		_, _ = io.CopyN(io.Discard, r.Body, left) // the refusal stands either way
	}
}

// withBody has handle work on the request's body in its turn.
func (a *API) withBody(t turns, w http.ResponseWriter, r *http.Request, handle func(body []byte) error) error {
	body, err := a.readBody(w, r)
	if err != nil {
		return err
	}
	done, err := t.take(r.Context(), len(body))
	if err != nil {
		return err
	}
	defer done()
	return handle(body)
}

// takesFile makes a route's handler of one whose body is a workflow file.
func (a *API) takesFile(handle func(http.ResponseWriter, *http.Request, []byte) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		return a.withBody(a.bodies.files, w, r, func(text []byte) error { return handle(w, r, text) })
	}
}

// readJSON decodes the body, and refuses fields that into does not have.
func (a *API) readJSON(w http.ResponseWriter, r *http.Request, into any) error {
	return a.withBody(a.bodies.json, w, r, func(body []byte) (err error) {
		if body, err = checkJSON(body); err != nil {
			return err
		}
		if err := strictDecoder(body).Decode(into); err != nil {
			return explainJSON(err).In("body")
		}
		return nil
	})
}

// checkJSON returns a body as compact JSON.
func checkJSON(body []byte) ([]byte, error) {
	payload, err := message.ParseJSON(bytes.TrimPrefix(body, []byte("\ufeff")))
	if err != nil {
		return nil, problem.New(problem.Usage, "it has %w", err).In("body").Fix("send one JSON value")
	}
	return payload.Bytes(), nil
}

func strictDecoder(text []byte) *json.Decoder {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder
}

// explainJSON words an error from a strictDecoder.
func explainJSON(err error) *problem.Problem {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := cmp.Or(wrong.Field[strings.LastIndex(wrong.Field, ".")+1:], "it")
		field = strings.ToLower(field[:1]) + field[1:] // most are matched by their names in Go
		return problem.New(problem.Usage, "%s cannot be a JSON %.60s", field, wrong.Value).Fix("give %s", kindInWords(wrong.Type))
	}
	if field, unknown := strings.CutPrefix(err.Error(), "json: unknown field "); unknown {
		return problem.New(problem.Usage, "the field %.100s is unknown there", field).Fix("/api/openapi.json lists the fields")
	}
	return problem.From(err, problem.Usage)
}

func kindInWords(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Bool:
		return "true or false"
	case reflect.Int, reflect.Int64:
		return "a whole number of up to 64 bits"
	case reflect.Uint32, reflect.Uint64:
		return "a whole number from 0 up"
	case reflect.Slice:
		return "an array"
	case reflect.Struct, reflect.Map:
		return "an object"
	}
	return "a string"
}
