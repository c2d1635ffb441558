package admin

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/problem"
)

var errMute = errors.New("the server is silent, and another is not")

// choose sets at to the first server that is alive. A request that went straight
// to a paused one would wait there, and could be carried out long after its command had ended.
func (c *Caller) choose(ctx context.Context, outage time.Duration, faults []error) error {
	if len(c.options.Servers) == 1 {
		return nil
	}
	_, at, err := dial.Race[int]{
		Count: len(c.options.Servers), From: c.at, HeadStart: dial.HeadStartAfter(outage),
		Try: func(ctx context.Context, at int) (int, error) {
			status, err := c.probe(ctx, at, httpapi.HealthPath)
			if err != nil && ctx.Err() == nil {
				faults[at] = err
			}
			return status, err
		},
	}.Run(ctx)
	if err == nil {
		c.at = at
	}
	return err
}

// probe returns the status with which a server answers a route that is open to all.
func (c *Caller) probe(ctx context.Context, at int, path string) (status int, _ error) {
	ctx, cancel := context.WithTimeout(ctx, c.limits.Answer)
	defer cancel()
	answer, err := c.send(ctx, c.options.Servers[at], &Request{Method: http.MethodGet, Path: path})
	if err != nil {
		return 0, err
	}
	return answer.StatusCode, answer.Body.Close()
}

// watch calls leave if, before stop is called, the server at an index turns
// out to be mute while another is ready. One that is only slow is never left.
func (c *Caller) watch(ctx context.Context, own int, leave context.CancelCauseFunc) (stop func()) {
	if len(c.options.Servers) == 1 {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	race := dial.Race[int]{Count: len(c.options.Servers), From: own, HeadStart: c.limits.Grace, Try: func(ctx context.Context, at int) (int, error) {
		if at == own {
			return c.probe(ctx, at, httpapi.HealthPath)
		} else if status, _ := c.probe(ctx, at, httpapi.ReadyPath); status != http.StatusOK {
			return status, problem.New(problem.Unavailable, "the server is not ready")
		}
		return http.StatusOK, nil
	}}
	timer := time.AfterFunc(c.limits.Doubt, func() {
		for ctx.Err() == nil {
			if _, best, err := race.Run(ctx); err == nil && best != own && ctx.Err() == nil {
				leave(errMute)
			}
			select {
			case <-ctx.Done():
			case <-time.After(c.limits.Doubt):
			}
		}
	})
	return func() { timer.Stop(); cancel() }
}

// watchedBody is an answer that ends early if its server falls mute.
type watchedBody struct {
	io.ReadCloser
	watch func() (stop func())
	end   context.CancelCauseFunc
}

func (b watchedBody) Read(p []byte) (int, error) {
	defer b.watch()()
	return b.ReadCloser.Read(p)
}

func (b watchedBody) Close() error {
	defer b.end(nil)
	return b.ReadCloser.Close()
}

// sendWatched sends a request to the chosen server.
func (c *Caller) sendWatched(ctx context.Context, r *Request) (*http.Response, error) {
	ctx, end := context.WithCancelCause(ctx)
	at := c.at
	watch := func() func() { return c.watch(ctx, at, end) }
	stop := watch()
	answer, err := c.send(ctx, c.options.Servers[at], r)
	if stop(); err != nil {
		end(nil)
		return nil, err
	}
	answer.Body = watchedBody{answer.Body, watch, end}
	return answer, nil
}
