package compat

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"

	st "github.com/ordo-bus/ordo/internal/servertest"
)

// A request is one use of the HTTP API, with what came of it.
type request struct {
	Method string            `json:"method,omitempty"` // GET if empty
	Path   string            `json:"path"`
	Header map[string]string `json:"header,omitempty"`
	Body   string            `json:"body,omitempty"`
	// Events is how many to read from a stream, heartbeats aside.
	Events    int  `json:"events,omitempty"`
	WebSocket bool `json:"webSocket,omitempty"`
	// Meanwhile has the next requests go ahead, since this one waits for them.
	Meanwhile bool `json:"meanwhile,omitempty"`

	Answer verbatim `json:"answer"`
}

// verbatim is a JSON value that keeps every digit.
type verbatim map[string]any

func (v *verbatim) UnmarshalJSON(text []byte) error {
	*v, _ = decode(text).(map[string]any)
	return nil
}

// promisedHeaders are those of an answer that the docs tell programs to read.
var promisedHeaders = []string{"Content-Type", "Idempotent-Replayed", "X-Next-Cursor", "WWW-Authenticate", "Sec-WebSocket-Protocol"}

// send returns the answer's status, header and body. A stream's body is the list of its events.
func (r request) send(ctx context.Context, address string, rename func(string) string) (verbatim, error) {
	out, err := http.NewRequestWithContext(ctx, cmp.Or(r.Method, http.MethodGet), "http://"+address+rename(r.Path), strings.NewReader(rename(r.Body)))
	if err != nil {
		return nil, err
	}
	for name, value := range r.Header {
		out.Header.Set(name, rename(value))
	}
	if r.WebSocket {
		return r.sendOnWebSocket(out)
	}
	response, err := st.Web.Do(out)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		events, err := r.serverSentEvents(response.Body)
		return answerOf(response, events), err
	}
	body, err := io.ReadAll(response.Body)
	if strings.Contains(response.Header.Get("Content-Type"), "ndjson") {
		body = fmt.Appendf(nil, "[%s]", strings.ReplaceAll(strings.TrimSpace(string(body)), "\n", ","))
	}
	return answerOf(response, decode(body)), err
}

func answerOf(response *http.Response, body any) verbatim {
	header := map[string]any{}
	for _, name := range promisedHeaders {
		if value := response.Header.Get(name); value != "" {
			header[name] = value
		}
	}
	return verbatim{"status": fmt.Sprint(response.StatusCode), "header": header, "body": body}
}

func (r request) serverSentEvents(body io.Reader) (events []any, _ error) {
	lines, event := bufio.NewScanner(body), map[string]any{}
	for (r.Events == 0 || len(events) < r.Events) && lines.Scan() {
		switch field, value, _ := strings.Cut(lines.Text(), ":"); {
		case field == "data":
			event[field] = decode([]byte(value))
		case field == "event" || field == "id":
			event[field] = strings.TrimSpace(value)
		case lines.Text() == "":
			if event["data"] != nil && event["event"] != "heartbeat" {
				events = append(events, event)
			}
			event = map[string]any{}
		}
	}
	return events, lines.Err()
}

func (r request) sendOnWebSocket(out *http.Request) (verbatim, error) {
	options := websocket.DialOptions{Subprotocols: strings.Split(out.Header.Get("Sec-WebSocket-Protocol"), ", ")}
	socket, response, err := websocket.Dial(out.Context(), out.URL.String(), &options) //nolint:bodyclose // Dial closes it
	if err != nil {
		return nil, err
	}
	defer socket.CloseNow() //nolint:errcheck // all has been read
	var events []any
	for len(events) < r.Events {
		_, text, err := socket.Read(out.Context())
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(text)) {
			if event, _ := decode([]byte(line)).(map[string]any); event["event"] != "heartbeat" && len(events) < r.Events {
				events = append(events, event)
			}
		}
	}
	return answerOf(response, events), nil
}

// start sends the request, and returns a function that waits for the answer.
func (r request) start(t *testing.T, address string, m *matcher) func() verbatim {
	var answer verbatim
	done, ctx := make(chan error, 1), st.Context(t)
	rename := m.rename
	if r.Meanwhile { // the matcher goes on changing
		rename = func(text string) string { return text }
	}
	go func() {
		var err error
		answer, err = r.send(ctx, address, rename)
		done <- err
	}()
	return func() verbatim {
		t.Helper()
		if err := <-done; err != nil {
			t.Fatalf("%s: %v", r.Path, err)
		}
		return answer
	}
}

// replay sends each request again, and compares the answers.
func replay(t *testing.T, address string, m *matcher, requests []request) {
	t.Helper()
	for _, r := range requests {
		wait := r.start(t, address, m)
		compare := func() {
			if err := m.match("", map[string]any(r.Answer), map[string]any(wait())); err != nil {
				t.Errorf("%s %s: %v", cmp.Or(r.Method, http.MethodGet), r.Path, err)
			}
		}
		if r.Meanwhile {
			defer compare()
		} else {
			compare()
		}
	}
}

// A caller uses the HTTP API, and keeps its requests and their answers.
type caller struct {
	t        *testing.T
	address  string
	key      string
	requests []request
}

// begin sends a request, and returns a function that waits for its answer, which must have this status.
func (c *caller) begin(status int, r request) func() verbatim {
	if c.key != "" && !r.WebSocket {
		if r.Header == nil {
			r.Header = map[string]string{}
		}
		r.Header["Authorization"] = "Bearer " + c.key
	}
	wait, place := r.start(c.t, c.address, new(matcher)), len(c.requests)
	c.requests = append(c.requests, r)
	return func() verbatim {
		c.t.Helper()
		answer := wait()
		if c.requests[place].Answer = answer; answer["status"] != fmt.Sprint(status) {
			c.t.Fatalf("%s: got %v, want the status %d", r.Path, answer, status)
		}
		return answer
	}
}

func (c *caller) do(status int, r request) verbatim { c.t.Helper(); return c.begin(status, r)() }

func (c *caller) get(path string, args ...any) verbatim {
	c.t.Helper()
	return c.do(http.StatusOK, request{Path: fmt.Sprintf(path, args...)})
}

func (c *caller) post(status int, path, body string) verbatim {
	c.t.Helper()
	return c.do(status, request{Method: http.MethodPost, Path: path, Body: body, Header: map[string]string{"Content-Type": "application/json"}})
}

// await asks until the answer has this value at this place.
func (c *caller) await(path, place, want string) {
	c.t.Helper()
	st.Eventually(c.t, fmt.Sprintf("%s has %s at %s", path, want, place), func() bool { return c.get("%s", path).at(place) == want })
}

// at returns the text at a place that gjson's syntax names, such as body.data.0.id.
func (v verbatim) at(place string) string {
	text, _ := json.Marshal(v) // it came from JSON
	return gjson.GetBytes(text, place).String()
}
