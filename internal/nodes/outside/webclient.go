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
	key, envelope := idempotencyKey(call), call.Input().Envelope()
	attempt, _ := envelope.Metadata.Text("attempt")
	span := node.NewSeed(key.String(), attempt).String()[:16]
	header.Set("Idempotency-Key", key.UUID())
	header.Set("Traceparent", "00-"+w3cTraceID(envelope.TraceID)+"-"+span+"-01")
	header.Set("User-Agent", "ordo")
}

// w3cTraceID keeps a trace id that is 32 hex digits or a UUID, and hashes any other.
func w3cTraceID(traceID string) string {
	digits := strings.ToLower(strings.ReplaceAll(traceID, "-", ""))
	if len(digits) == 32 && strings.Trim(digits, "0123456789abcdef") == "" && strings.Trim(digits, "0") != "" {
		return digits
	}
	return node.NewSeed(traceID).String()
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
