package httpapi_test

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"go.uber.org/goleak"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/httpapi"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var document = sync.OnceValues(func() (*openapi3.T, error) { return openapi3.NewLoader().LoadFromFile("openapi.yaml") })

var pathParameter = regexp.MustCompile(`\{[\w.]+\}`)

// user calls one server with one key. Every answer is held against the OpenAPI document.
type user struct {
	t       *testing.T
	address string
	key     string
}

func start(t *testing.T, options server.Options) user {
	options.Sync = server.SyncInterval
	return user{t: t, address: st.Start(t, options).Addr()}
}

type answer struct {
	status int
	header http.Header
	body   string
}

// open returns an answer whose body is closed with the test. Headers are names and values in turn.
func (u user) open(method, path, body string, headers ...string) (answer, io.ReadCloser) {
	u.t.Helper()
	request, err := http.NewRequestWithContext(st.Context(u.t), method, "http://"+u.address+path, strings.NewReader(body))
	st.Check(u.t, err)
	if u.key != "" {
		request.Header.Set("Authorization", "Bearer "+u.key)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := st.Web.Transport.RoundTrip(request)
	st.Check(u.t, err)
	u.t.Cleanup(func() { _ = response.Body.Close() })
	return answer{status: response.StatusCode, header: response.Header}, response.Body
}

func (u user) do(method, path, body string, headers ...string) answer {
	u.t.Helper()
	a, reader := u.open(method, path, body, headers...)
	text, err := io.ReadAll(reader)
	st.Check(u.t, err)
	a.body = string(text)
	doc, err := document()
	st.Check(u.t, err)
	path, _, _ = strings.Cut(path, "?")
	for template := range doc.Paths.Map() {
		if fits, _ := filepath.Match(pathParameter.ReplaceAllString(template, "*"), path); fits && doc.Paths.Value(path) == nil {
			path = template
			break
		}
	}
	if item := doc.Paths.Value(path); item != nil && item.GetOperation(method) != nil && len(text) < 1<<16 && a.header.Get("Content-Type") != "text/event-stream" {
		input := &openapi3filter.ResponseValidationInput{Status: a.status, Header: a.header, RequestValidationInput: &openapi3filter.RequestValidationInput{
			Request: &http.Request{Method: method}, Route: &routers.Route{Spec: doc, Operation: item.GetOperation(method)},
		}}
		st.Check(u.t, openapi3filter.ValidateResponse(u.t.Context(), input.SetBodyBytes(text)))
	}
	return a
}

// want ends the test unless the answer has a status and says something.
func (u user) want(status int, says, method, path, body string, headers ...string) answer {
	u.t.Helper()
	a := u.do(method, path, body, headers...)
	if a.status != status || !strings.Contains(a.body, says) {
		u.t.Fatalf("%s %s %.200s: got %d %.600s, want %d with %s", method, path, body, a.status, a.body, status, says)
	}
	return a
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	st.Check(t, json.Unmarshal([]byte(text), &value))
	return value
}

func (u user) publish(body string, headers ...string) (last uint64) {
	u.t.Helper()
	return decode[struct{ Last uint64 }](u.t, u.want(200, "", "POST", "/api/bus/publish", body, headers...).body).Last
}

func (u user) withKey(description string) user {
	u.t.Helper()
	u.key = decode[httpapi.NewKey](u.t, u.want(201, "", "POST", httpapi.KeysPath, description).body).Secret
	return u
}

func (u user) client(application string) *client.Client {
	return st.ConnectWith(u.t, client.Options{Servers: []string{u.address}, Application: application, Key: u.key})
}

type listing struct {
	Messages []message.Message
	Position string
}

func (u user) list(path string) listing {
	u.t.Helper()
	return decode[listing](u.t, u.want(200, "", "GET", path, "").body)
}

type event struct {
	Event, ID string
	Data      json.RawMessage
}

// line is the event's name, or for a message its kind, topic and payload.
func (e event) line() string {
	var m message.Message
	if e.Event == "edit" || json.Unmarshal(e.Data, &m) != nil || m.Topic().ID == "" {
		return e.Event
	}
	if m.Header().Voided {
		return e.Event + " " + m.Topic().ID + " void"
	}
	return m.Header().MessageType.String() + " " + m.Topic().ID + " " + m.Payload().String()
}

// events reads server-sent events.
type events struct {
	io.Closer
	t     *testing.T
	lines *bufio.Reader
}

func (u user) stream(query string, headers ...string) events {
	u.t.Helper()
	a, body := u.open("GET", "/api/bus/stream?"+query, "", headers...)
	if a.status != http.StatusOK || a.header.Get("Content-Type") != "text/event-stream" {
		text, _ := io.ReadAll(body)
		u.t.Fatalf("%s: got %d %s", query, a.status, text)
	}
	return events{body, u.t, bufio.NewReader(body)}
}

// any returns the next event, or one called "closed".
func (s events) any() event {
	for e := (event{Event: "message"}); ; {
		line, err := s.lines.ReadString('\n')
		if err != nil {
			return event{Event: "closed"}
		}
		switch field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); field {
		case "event":
			e.Event = value
		case "id":
			e.ID = value
		case "data":
			e.Data = []byte(value)
		default:
			return e
		}
	}
}

func (s events) next() (e event) {
	for e = s.any(); e.Event == "heartbeat"; {
		e = s.any()
	}
	return e
}

// expect reads these lines, and returns the last event.
func (s events) expect(lines ...string) (e event) {
	s.t.Helper()
	for _, want := range lines {
		if e = s.next(); e.line() != want {
			s.t.Fatalf("got %q (%.300s), want %q", e.line(), e.Data, want)
		}
	}
	return e
}

func same[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
