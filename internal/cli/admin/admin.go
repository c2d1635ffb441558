// Package admin calls a server's HTTP routes, on the terms of package client:
// no server at the start is an error at once, and a later outage is ridden out.
package admin

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

const (
	dialTimeout     = 3 * time.Second
	retryEvery      = 200 * time.Millisecond
	mostAnswerBytes = 64 << 20
)

// Request is one call. It is sent again after an outage, so it must be safe to repeat.
type Request struct {
	Method, Path string
	Query        url.Values
	Body         []byte
	// IdempotencyKey makes a start safe to repeat.
	IdempotencyKey string
}

// Caller is for one goroutine.
type Caller struct {
	options   client.Options
	transport *http.Transport // used bare, so that no proxy or redirect is handed the key
	connected bool
}

// New returns a Caller for the servers in options. A Timeout that is not above zero is for ever.
func New(options client.Options) *Caller {
	c := &Caller{options: options}
	c.transport = &http.Transport{
		DialContext:       (&net.Dialer{Timeout: dialTimeout}).DialContext,
		DisableKeepAlives: true,
		TLSClientConfig:   options.TLS,
	}
	return c
}

// Call decodes the JSON answer into result. A refusal is a problem.List.
func (c *Caller) Call(ctx context.Context, request Request, result any) (err error) {
	bounded := ctx
	if c.options.Timeout > 0 {
		var cancel context.CancelFunc
		bounded, cancel = context.WithTimeout(ctx, c.options.Timeout)
		defer cancel()
	}
	for why := error(nil); ; {
		for _, address := range c.options.Servers {
			if err = c.callOne(bounded, address, &request, result); !problem.Has(err, problem.Unavailable) {
				return err
			}
			if why == nil || bounded.Err() == nil { // an attempt that the deadline cut short says nothing new
				why = err
			}
		}
		if !c.connected {
			return err
		}
		select {
		case <-time.After(retryEvery):
		case <-bounded.Done():
			if ctx.Err() != nil {
				return ctx.Err()
			}
			last := problem.From(why, problem.Unavailable)
			return problem.New(problem.Unavailable, "%s, for %s", last.Cause, c.options.Timeout).
				In("%s", last.At).Fix("check that the server is running, or raise --timeout")
		}
	}
}

func (c *Caller) callOne(ctx context.Context, address string, r *Request, result any) error {
	answer, err := c.send(ctx, address, r)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(io.LimitReader(answer.Body, mostAnswerBytes))
	if err != nil {
		return lost(address, err)
	}
	if answer.StatusCode == http.StatusNoContent || answer.StatusCode < http.StatusMultipleChoices && json.Unmarshal(body, result) == nil {
		return nil
	}
	return refusal(address, answer, body)
}

// Backup returns the first server's backup as it arrives, however long that takes.
func (c *Caller) Backup(ctx context.Context) (_ io.ReadCloser, err error) {
	for _, address := range c.options.Servers {
		var answer *http.Response
		if answer, err = c.send(ctx, address, &Request{Method: http.MethodGet, Path: httpapi.BackupPath}); err == nil {
			if answer.StatusCode == http.StatusOK {
				return answer.Body, nil
			}
			body, _ := io.ReadAll(io.LimitReader(answer.Body, mostAnswerBytes)) // the status says enough without it
			_ = answer.Body.Close()
			err = refusal(address, answer, body)
		}
		if !problem.Has(err, problem.Unavailable) {
			break
		}
	}
	return nil, err
}

func (c *Caller) send(ctx context.Context, address string, r *Request) (*http.Response, error) {
	target := url.URL{Scheme: "http", Host: address, Path: r.Path, RawQuery: r.Query.Encode()}
	if c.transport.TLSClientConfig != nil {
		target.Scheme = "https"
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, target.String(), bytes.NewReader(r.Body))
	if err != nil {
		return nil, problem.New(problem.Usage, "%.100q is not a server's address", address).Fix("write HOST:PORT, such as %s", client.DefaultServer)
	}
	request.Header.Set(wire.HeaderApplication, url.PathEscape(c.options.Application))
	if r.IdempotencyKey != "" {
		request.Header.Set("Idempotency-Key", url.PathEscape(r.IdempotencyKey))
	}
	if strings.ContainsFunc(c.options.Key, unicode.IsControl) {
		return nil, problem.New(problem.Usage, "the key holds a line break or another control character").Fix("give it as `ordo keys create` printed it")
	} else if c.options.Key != "" {
		request.Header.Set("Authorization", "Bearer "+c.options.Key)
	}
	answer, err := c.transport.RoundTrip(request)
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return nil, problem.New(problem.Unavailable, "no server answers (%w)", op.Err).In("%s", address).
			Fix("start one with `ordo serve`, or check the address")
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return nil, problem.New(problem.Protocol, "the server's certificate is not trusted (%w)", err).In("%s", address).
			Fix("use a name that it holds, and give its authority with --tls-ca")
	}
	if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
		return nil, problem.New(problem.Protocol, "the server does not speak TLS").In("%s", address).Fix("connect without it, or check the address")
	}
	if c.connected = true; err != nil {
		return nil, lost(address, err)
	}
	return answer, nil
}

func lost(address string, err error) error {
	return problem.New(problem.Unavailable, "the connection was lost (%w)", err).In("%s", address)
}

func refusal(address string, answer *http.Response, body []byte) error {
	var failure httpapi.Failure
	var problems problem.List
	if reason, _ := url.PathUnescape(answer.Header.Get(httpapi.HeaderProblem)); reason != "" {
		body = []byte(`{"problems":[` + reason + `]}`)
	}
	if json.Unmarshal(body, &failure) == nil {
		for _, p := range failure.Problems {
			if p != nil && p.At == "" {
				p = p.In("%s", address)
			}
			if p != nil {
				problems = append(problems, p)
			}
		}
	}
	switch status := answer.StatusCode; {
	case len(problems) > 0:
		return problems
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return problem.New(problem.Forbidden, "the server answers %.60s", answer.Status).In("%s", address).
			Fix("check the key; a server without keys must be called localhost, 127.0.0.1 or [::1]")
	case bytes.Contains(body, []byte("HTTPS server")):
		return problem.New(problem.Protocol, "the server speaks only TLS").In("%s", address).Fix("connect with --tls")
	case status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout:
		return problem.New(problem.Unavailable, "the server answers %.60s", answer.Status).In("%s", address)
	}
	return problem.New(problem.Protocol, "what answers (%.60s) is not an Ordo server", answer.Status).In("%s", address).Fix("check the address")
}
