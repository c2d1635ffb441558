package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/moment"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/registry"
	"github.com/ordo-bus/ordo/internal/transport"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

const (
	bodyTime           = time.Minute
	defaultApplication = "http"
)

func callerOf(r *http.Request) (transport.Caller, error) { return callerNamed(r, "") }

// callerNamed prefers a name from the query, since a browser cannot give a WebSocket a header.
func callerNamed(r *http.Request, inQuery string) (caller transport.Caller, err error) {
	caller = transport.Caller{Grant: access.From(r.Context()), Address: r.RemoteAddr}
	name, err := url.PathUnescape(r.Header.Get(wire.HeaderApplication))
	if err != nil {
		return caller, problem.New(problem.Usage, "it is not percent-encoded").In(wire.HeaderApplication).Fix("write %% as %%25")
	}
	if name, err = caller.Grant.Application(cmp.Or(inQuery, name)); err != nil {
		return caller, err
	}
	caller.Application = cmp.Or(name, defaultApplication)
	return caller, registry.CheckApplication(caller.Application)
}

func (a *API) readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTime)) // every real connection supports it
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, a.Settings.MaxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, problem.New(problem.TooLarge, "the request's body is over the limit of %d bytes", a.Settings.MaxBodyBytes).
			Fix("send less, or raise http.max-body-bytes")
	} else if err != nil {
		return nil, problem.New(problem.Usage, "the request's body cannot be read: %w", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	return body, context.Cause(access.From(r.Context()).Context()) // the key may have ended while the body came
}

// readJSON decodes the body, and refuses fields that into does not have.
func (a *API) readJSON(w http.ResponseWriter, r *http.Request, into any) error {
	body, err := a.readBody(w, r)
	if err != nil {
		return err
	}
	if body, err = checkJSON(body); err != nil {
		return err
	}
	return decodeStrictly(body, into, "body")
}

// checkJSON returns a body as compact JSON.
func checkJSON(body []byte) ([]byte, error) {
	payload, err := message.ParseJSON(bytes.TrimPrefix(body, []byte("\ufeff")))
	if err != nil {
		return nil, problem.New(problem.Usage, "it has %w", err).In("body").Fix("send one JSON value")
	}
	return payload.Bytes(), nil
}

func decodeStrictly(text []byte, into any, place string) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if err == nil {
		return nil
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := cmp.Or(wrong.Field[strings.LastIndex(wrong.Field, ".")+1:], "it")
		field = strings.ToLower(field[:1]) + field[1:] // most are matched by their names in Go
		return problem.New(problem.Usage, "%s cannot be a JSON %.60s", field, wrong.Value).In("%s", place).Fix("give %s", kindInWords(wrong.Type))
	}
	if field, unknown := strings.CutPrefix(err.Error(), "json: unknown field "); unknown {
		return problem.New(problem.Usage, "the field %.100s is unknown there", field).In("%s", place).Fix("/api/openapi.json lists the fields")
	}
	return problem.From(err, problem.Usage).In("%s", place)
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

// query reads a request's parameters. The first fault stays in err, so a caller reads all it wants and then looks once.
type query struct {
	url.Values
	err error
}

// readQuery refuses parameters but the known ones: a misspelt filter or condition must not pass as none.
func readQuery(r *http.Request, known ...string) *query {
	values, err := url.ParseQuery(r.URL.RawQuery)
	q := &query{Values: values}
	if err != nil {
		q.fail("query", problem.New(problem.Usage, "it cannot be read: %w", err).Fix("percent-encode each value"))
	}
	for name, given := range values {
		if !slices.Contains(known, name) {
			mend := cmp.Or(strings.Join(known, ", "), "none")
			q.fail("query", problem.New(problem.Usage, "the parameter %.40q is unknown", name).Fix("this route takes %s", mend))
		} else if len(given) > 1 && name != "filter" {
			q.fail(name, problem.New(problem.Usage, "it is given %d times", len(given)).Fix("give it once"))
		}
	}
	return q
}

func (q *query) fail(place string, p *problem.Problem) {
	if q.err == nil {
		q.err = p.In("%s", place)
	}
}

// flag is true for a name alone, too.
func (q *query) flag(name string) bool {
	if q.Get(name) == "" {
		return q.Has(name)
	}
	value, err := strconv.ParseBool(q.Get(name))
	if err != nil {
		q.fail(name, problem.New(problem.Usage, "it is %.40q", q.Get(name)).Fix("write true or false"))
	}
	return value
}

func (q *query) number(name string) uint64 {
	value, err := strconv.ParseUint(q.Get(name), 10, 63)
	if err != nil && q.Has(name) {
		q.fail(name, problem.New(problem.Usage, "%.40q is not a whole number from 0 up", q.Get(name)).Fix("write only its digits"))
	}
	return value
}

// moment reads a sequence number or a time, which is in UTC unless it has an offset.
func (q *query) moment(name string) moment.Moment {
	text, now := q.Get(name), time.Now().UTC()
	m, fault := moment.Parse(text, now)
	if space := strings.LastIndex(text, " "); fault != nil && space >= 0 {
		// The + of an offset arrives as a space unless it was percent-encoded.
		if plus, stillBad := moment.Parse(text[:space]+"+"+text[space+1:], now); stillBad == nil {
			return plus
		}
	}
	if fault != nil && q.Has(name) {
		q.fail(name, fault)
	}
	return m
}

// filters is * if none is given.
func (q *query) filters() []message.Filter {
	texts := q.Values["filter"]
	if len(texts) > wire.MaxFilters {
		q.fail("filter", problem.New(problem.Usage, "it is given %d times", len(texts)).Fix("give up to %d", wire.MaxFilters))
		return nil
	}
	filters := make([]message.Filter, max(1, len(texts)))
	for i, text := range texts {
		var err error
		if filters[i], err = message.ParseFilter(text); err != nil {
			q.fail("filter", problem.From(err, problem.InvalidTopic))
		}
	}
	return filters
}

// wantsLines reports whether the answer is to be JSON Lines.
func (q *query) wantsLines(r *http.Request) bool {
	format := q.Get("format")
	if format != "" && format != "json" && format != "jsonl" {
		q.fail("format", problem.New(problem.Usage, "it is %.40q", format).Fix("write json or jsonl"))
	}
	return format == "jsonl" || format == "" && strings.Contains(r.Header.Get("Accept"), contentLines)
}
