package httpapi_test

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/httpapi"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/server"
)

// faultLog keeps a server's last log line about a fault of its own.
type faultLog struct{ last atomic.Pointer[string] }

var ownFault = regexp.MustCompile(`msg="(a (request|stream|backtest) failed|http: )`)

func (l *faultLog) Write(line []byte) (int, error) {
	if ownFault.Match(line) {
		l.last.Store(new(string(line)))
	}
	return len(line), nil
}

// furnish gives a server something for each route to work on, and returns the id of a run that waits.
func furnish(t testing.TB, address, key string) (run string) {
	post := func(path, body string) string {
		status, answer := st.Ask(t, "POST", "http://"+address+path, key, []byte(body))
		if status >= 300 {
			t.Fatalf("%s: got %d %s", path, status, answer)
		}
		return string(answer)
	}
	post(httpapi.ApplyPath, failingWorkflow)
	post(httpapi.ApplyPath, chain("ask", trigger, asking, console))
	post("/api/bus/publish", `[{"topic":"In/a/b/c","payload":0},{"topic":"T/s/g/a","payload":{"n":1},"traceId":"t","header":{"editable":true}}]`)
	var started httpapi.Success[httpapi.RunID]
	st.Check(t, json.Unmarshal([]byte(post(httpapi.StartPath, `{"sessionId":"default","workflowId":"ask"}`)), &started))
	return started.Data.ExecutionID
}

// fuzzedHeaders are those that Ordo reads. Each line of an input's headers starts with a letter that picks one.
var fuzzedHeaders = []string{
	"Accept", "Content-Type", "Idempotency-Key", "Ordo-Request-Number", "Ordo-Application", "Last-Event-ID", "Traceparent", "Tracestate",
	"Origin", "Sec-Fetch-Site", "X-Request-ID", "Upgrade", "Connection", "Sec-WebSocket-Protocol", "Authorization",
}

// FuzzAnyRequest holds that nothing which a client sends is a fault of the server's, and that what says it is JSON is.
func FuzzAnyRequest(f *testing.F) {
	routes := new(httpapi.API).Routes()
	const whole = `{"topic":"T/s/g/b","payloadBase64":"AA==","ifSequence":0,"inputs":[1],"metadata":{"k":1},"timestamp":"2030-01-01T00:00:00Z",` +
		`"expiration":1,"priority":1,"messageHistory":["a"],"header":{"cacheMode":"CACHE_FOREVER","causeSequenceNumber":1,"publicationNanoTime":1}}`
	seeds := map[string][][3]string{ // query, headers and body
		"/api/bus/publish": {{"", "Ck\nD1\nEapp", "[" + whole + "]"}, {"topic=T/s/g/a&cacheMode=CACHE&editable&cause=1", "G00-" + strings.Repeat("1", 32) + "-" + strings.Repeat("2", 16) + "-01\nHa=b", `{"n":2}`}},
		"/api/bus/void":    {{"", "", `{"topic":"T/s/g/b","ifSequence":1,"cause":1}`}, {"", "", `{"filters":["T/*/x"]}`}},
		"/api/bus/edit":    {{"", "", `{"topic":"T/s/g/a","id":"i","version":0,"patch":{"n":null},"timeoutMs":9}`}},

		"/api/bus/edits/answer": {{"", "", `{"id":"i","accept":true,"payload":1}`}},
		"/api/bus/snapshot":     {{"filter=T&where=payload.n>0&asOf=now&format=jsonl", "", ""}},
		"/api/bus/log":          {{"from=-1h&to=99&limit=1", "", ""}, {"cursor=1.1.1", "Aapplication/x-ndjson", ""}},
		"/api/bus/stream":       {{"filter=T&conflate&from=1&batch", "", ""}, {"after=1.2.4.3", "F1.2.3\nLwebsocket\nMUpgrade", ""}},
		"/api/bus/why":          {{"sequenceNumber=9&causesOnly&limit=1&cursor=1.2.9.3.0", "", ""}},
		"/api/bus/effects":      {{"sequenceNumber=5", "", ""}},
		"/api/bus/trace":        {{"traceId=t", "", ""}},
		"/api/bus/history":      {{"topic=T/s/g/a&before=99&limit=1", "", ""}},
		"/api/bus/backtest": {{"from=1&to=now&ignore=payload.n&limit=1&progress", "Bmultipart/form-data; boundary=b",
			"--b\r\nContent-Disposition: form-data; name=workflow\r\n\r\n" + failingWorkflow + "\r\n--b--"}},
		"/api/executions":              {{"status=RUNNING,ERROR&since=2020-01-01T00:00:00Z&text=a&limit=1&cursor=x", "", ""}},
		"/api/executions/{e}/results":  {{"afterCursor=0&nodeId=out", "Atext/event-stream\nF0", ""}},
		"/api/executions/{e}/priority": {{"priority=1e9", "", ""}},
		"/api/sessions/validate":       {{"", "", chain("v", trigger, doubling, console)}},

		"/api/executions/{e}/inputs/{id}/answer": {{"", "", `{"decision":"approve","text":"t","data":{},"expectedVersion":9}`}},

		httpapi.ApplyPath: {{"file=f&dryRun", "", failingWorkflow}},
		httpapi.DeadPath:  {{"sessionId=default&workflowId=w&nodeId=map&id=a,b&after=1&through=99&limit=1", "", ""}},
		httpapi.SkipPath:  {{"sessionId=default&workflowId=w&sequenceNumber=1&drop", "", ""}},
		httpapi.KeysPath:  {{"", "", `{"name":"k","role":"VIEWER","subscribe":["T"],"expires":"2100-01-01T00:00:00Z","requestsPerMinute":1}`}},
		httpapi.StartPath: {{"", "Ck", `{"sessionId":"default","workflowId":"ask","payload":{"ordo.priority":1},"options":{"version":1}}`}},
	}
	for i, route := range routes {
		for _, seed := range seeds[route.Path] {
			f.Add(uint8(i), i%2 == 0, "", seed[0], seed[1], []byte(seed[2]))
		}
	}

	var faults faultLog
	options := server.Options{
		Sync: server.SyncInterval, Logger: slog.New(slog.NewTextHandler(&faults, nil)),
		Settings: map[string]string{"journal.max-bytes": "16MiB", "cache.max-bytes": "16MiB"},
	}
	type target struct{ address, key, run string }
	open, locked := target{address: st.Start(f, options).Addr()}, target{address: st.Start(f, options).Addr()}
	locked.key = st.NewKey(f, locked.address, "", access.Key{Name: "never-guessed-7f3a9c", RequestsPerMinute: 1 << 30})
	open.run, locked.run = furnish(f, open.address, ""), furnish(f, locked.address, locked.key)
	transport := &http.Transport{}
	f.Cleanup(transport.CloseIdleConnections)

	f.Fuzz(func(t *testing.T, index uint8, keyed bool, segment, query, headers string, body []byte) {
		route, at := routes[int(index)%len(routes)], open
		if keyed || route.Path == httpapi.KeysPath { // a first key would shut all later inputs out
			at = locked
		}
		path := route.Path
		if segment == "" || segment[0]%2 == 0 {
			path = strings.NewReplacer("{s}", "default", "{e}", at.run, "{n}", "wait").Replace(path)
		}
		path = pathParameter.ReplaceAllLiteralString(path, url.PathEscape(segment))
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second) // an edit may be told to wait for minutes
		defer cancel()
		request, err := http.NewRequestWithContext(ctx, route.Method, "http://"+at.address+path+"?"+query, strings.NewReader(string(body)))
		if err != nil {
			return
		}
		if at.key != "" {
			request.Header.Set("Authorization", "Bearer "+at.key)
		}
		for line := range strings.SplitSeq(headers, "\n") {
			if line != "" {
				request.Header.Set(fuzzedHeaders[int(line[0]-'A')%len(fuzzedHeaders)], line[1:])
			}
		}
		if answer, err := transport.RoundTrip(request); err == nil {
			defer answer.Body.Close()
			checkAnswer(t, answer)
		}
		if line := faults.last.Swap(nil); line != nil {
			t.Errorf("%s %s: the server logged %s", route.Method, route.Path, *line)
		}
	})
}

func checkAnswer(t *testing.T, answer *http.Response) {
	if status := answer.StatusCode; status >= 500 && status != http.StatusGatewayTimeout && status != http.StatusInsufficientStorage {
		t.Errorf("%s: got %d", answer.Request.URL, status)
	}
	if answer.Header.Get("Content-Type") != "application/json" {
		return
	}
	text, err := io.ReadAll(answer.Body)
	var failure httpapi.Failure
	switch {
	case err != nil:
	case !json.Valid(text):
		t.Errorf("%s: this is not JSON: %.2000s", answer.Request.URL, text)
	case answer.StatusCode >= 400 && (json.Unmarshal(text, &failure) != nil || len(failure.Problems) == 0 || failure.Problems[0].Cause == ""):
		t.Errorf("%s: this names no cause: %.2000s", answer.Request.URL, text)
	}
}
