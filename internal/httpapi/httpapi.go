// Package httpapi serves Ordo's one port: its HTTP routes, and the upgrade to
// the binary protocol. Every request passes the same guard.
package httpapi

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runner"
	"github.com/ordo-bus/ordo/internal/settings"
	"github.com/ordo-bus/ordo/internal/transport"
	"github.com/ordo-bus/ordo/internal/wire"
)

// The routes beside wire.Path.
const (
	HealthPath = "/healthz"
	StatusPath = "/api/bus/status"
	// ApplyPath takes a workflow file as its body. The query's file names it in problems, and dryRun=true changes nothing.
	ApplyPath = "/api/bus/apply"
)

// API is what the routes serve.
type API struct {
	Bus       *bus.Bus
	Runner    *runner.Runner
	Transport *transport.Server
	Settings  settings.Settings
	Sync      string
	Started   time.Time
}

// Handler returns the routes behind their guard.
func (a *API) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET "+HealthPath, route(a.health))
	mux.Handle("GET "+StatusPath, route(a.status))
	mux.Handle("POST "+ApplyPath, route(a.apply))
	mux.Handle("GET "+wire.Path, route(a.Transport.Upgrade))
	return guard(mux, a.Settings.AllowedHosts)
}

func (a *API) health(w http.ResponseWriter, _ *http.Request) error {
	if err := a.Bus.Journal.Err(); err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, map[string]string{"status": "UP"})
}

func (a *API) apply(w http.ResponseWriter, r *http.Request) error {
	text, err := a.readBody(w, r)
	if err != nil {
		return err
	}
	query := r.URL.Query()
	dryRun, err := strconv.ParseBool(query.Get("dryRun"))
	if err != nil && query.Has("dryRun") {
		return problem.New(problem.Usage, "dryRun is %.40q", query.Get("dryRun")).Fix("write true or false")
	}
	applied, err := a.Runner.Apply(cmp.Or(query.Get("file"), "body"), text, dryRun)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, applied)
}

func (a *API) readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	const bodyTime = time.Minute
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTime)) // every real connection supports it
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, a.Settings.MaxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, problem.New(problem.TooLarge, "the request's body is over the limit of %d bytes", a.Settings.MaxBodyBytes).
			Fix("send less, or raise http.max-body-bytes")
	} else if err != nil {
		return nil, problem.New(problem.Usage, "the request's body cannot be read: %w", err)
	}
	return body, nil
}
