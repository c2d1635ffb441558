// Package admin calls a server's HTTP routes, on the terms of package client:
// no server at the start is an error at once, and a later outage is ridden out.
// With several addresses it moves on from one that is dead, mute or unavailable.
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
	"sync/atomic"
	"time"
	"unicode"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

const mostAnswerBytes = 64 << 20

// Request is one call. It is sent again after an outage, so it must be safe to repeat.
type Request struct {
	Method, Path string
	Query        url.Values
	Body         []byte
	// IdempotencyKey makes a start safe to repeat.
	IdempotencyKey string
	// Patient waits for a server that is not there at the start, as for one that has gone.
	Patient bool
}

// Caller is for one goroutine.
type Caller struct {
	options   client.Options
	transport *http.Transport // used bare, so that no proxy or redirect is handed the key
	limits    dial.Limits
	connected atomic.Bool
	at        int // the server in use
}

// New returns a Caller for the servers in options. A Timeout that is not above zero is for ever.
func New(options client.Options) *Caller {
	c := &Caller{options: options, limits: dial.UsualLimits()}
	c.transport = &http.Transport{
		DialContext:       (&net.Dialer{Timeout: c.limits.Answer}).DialContext,
		DisableKeepAlives: true,
		TLSClientConfig:   options.TLS,
	}
	return c
}

// Call decodes the JSON answer into result. A refusal is a problem.List.
func (c *Caller) Call(ctx context.Context, request Request, result any) error {
	if request.Patient {
		c.connected.Store(true)
	}
	return c.persist(ctx, func(bounded context.Context) error { return c.callOne(bounded, &request, result) })
}

// persist makes an attempt at one server after another, until the outage has lasted too long.
func (c *Caller) persist(ctx context.Context, attempt func(bounded context.Context) error) error {
	bounded := ctx
	if c.options.Timeout > 0 {
		var cancel context.CancelFunc
		bounded, cancel = context.WithTimeout(ctx, c.options.Timeout)
		defer cancel()
	}
	faults := make([]error, len(c.options.Servers))
	code, warning := problem.Unavailable, ""
	for began := time.Now(); ; {
		err := c.choose(bounded, time.Since(began), faults)
		if err == nil {
			err = attempt(bounded)
			if problem.Has(err, problem.OutcomeUnknown) {
				code, warning = problem.OutcomeUnknown, "the request may have taken effect: "
				doubt := problem.From(err, code)
				err = problem.New(problem.Unavailable, "%s", doubt.Cause).In("%s", doubt.At)
			} else if !problem.Has(err, problem.Unavailable) {
				return err
			}
			if faults[c.at] == nil || bounded.Err() == nil { // an attempt that the deadline cut short says nothing new
				faults[c.at] = err
			}
			c.at = (c.at + 1) % len(faults)
		} else if bounded.Err() == nil && !problem.Has(err, problem.Unavailable) {
			return err
		} else if faults[c.at] == nil {
			faults[c.at] = lost(c.options.Servers[c.at], err)
		}
		if !c.connected.Load() && bounded.Err() == nil {
			return err
		}
		select {
		case <-time.After(dial.Backoff(time.Since(began))):
		case <-bounded.Done():
			if ctx.Err() != nil {
				return ctx.Err()
			}
			why := problem.From(dial.MostTelling(faults), problem.Unavailable)
			mend := "check that the server is running"
			if dial.Said(why) && why.Mend != "" { // it is running, and knows better
				mend = why.Mend
			}
			return problem.New(code, "%s%s, for %s", warning, why.Cause, c.options.Timeout).In("%s", why.At).Fix("%s, or raise --timeout", mend)
		}
	}
}

func (c *Caller) callOne(ctx context.Context, r *Request, result any) error {
	address := c.options.Servers[c.at]
	answer, err := c.sendWatched(ctx, r)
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

// Backup returns a backup as it arrives, however long that takes. It moves on only until one has begun.
func (c *Caller) Backup(ctx context.Context) (backup io.ReadCloser, _ error) {
	err := c.persist(ctx, func(context.Context) error {
		answer, err := c.sendWatched(ctx, &Request{Method: http.MethodGet, Path: httpapi.BackupPath})
		if err != nil {
			return err
		} else if answer.StatusCode == http.StatusOK {
			backup = answer.Body
			return nil
		}
		defer answer.Body.Close()
		body, _ := io.ReadAll(io.LimitReader(answer.Body, mostAnswerBytes)) // the status says enough without it
		return refusal(c.options.Servers[c.at], answer, body)
	})
	return backup, err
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
	if c.connected.Store(true); err != nil {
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
