package outside

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/traceid"
)

// newWebClient uses no proxy, since a proxy would resolve names out of the policy's sight.
func (p *Policy) newWebClient(connections int, redirect func(*http.Request, []*http.Request) error) *http.Client {
	return &http.Client{CheckRedirect: redirect, Transport: &http.Transport{
		DialContext:            p.dial,
		ForceAttemptHTTP2:      true,
		MaxIdleConns:           connections,
		MaxIdleConnsPerHost:    connections,
		IdleConnTimeout:        time.Minute,
		TLSHandshakeTimeout:    time.Minute,
		MaxResponseHeaderBytes: 1 << 20,
		// A request that times out does not close an HTTP/2 connection, so a dead one would fail all later requests too.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 15 * time.Second},
	}}
}

func closeWebClient(client *http.Client) func() error {
	return func() error { client.CloseIdleConnections(); return nil }
}

const webURLMend = "write it as https://host/path"

// parseWebURL never repeats the text, which may hold a secret.
func parseWebURL(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, false
	}
	u.RawQuery = strings.ReplaceAll(u.RawQuery, " ", "%20")
	return u, true
}

// identify adds the headers that tie a request to its message.
func identify(header http.Header, call node.Call) {
	key, input := idempotencyKey(call), call.Input()
	trace := traceid.Of(&input)
	if trace.Parent == "" { // no span is known or recorded, so the request stands for one
		attempt, _ := input.Metadata().Text("attempt")
		trace = trace.Child(node.NewSeed(key.String(), attempt).High, true)
	}
	header.Set("Idempotency-Key", key.UUID())
	header.Set("Traceparent", trace.Parent)
	if trace.State != "" {
		header.Set("Tracestate", trace.State)
	}
	header.Set("User-Agent", "ordo")
}

// describeRequest names a request by its host alone, since a path or query may hold a token.
func describeRequest(request *http.Request) string {
	return request.Method + " to " + request.URL.Host
}

// transportFailure classes an error from sending a request or reading its answer.
func transportFailure(request *http.Request, limit time.Duration, err error) error {
	if quotingURL, ok := errors.AsType[*url.Error](err); ok {
		err = quotingURL.Err
	}
	switch {
	case isRefusal(err):
		return node.IllegalArgument.Errorf("%w", problem.From(err, problem.Forbidden))
	case errors.Is(request.Context().Err(), context.DeadlineExceeded):
		err = node.Timeout.Errorf("no whole answer came within %s", limit)
	default:
		err = node.IO.Errorf("%w", err)
	}
	return node.WorkflowExecution.Errorf("%s failed: %w", describeRequest(request), err)
}
