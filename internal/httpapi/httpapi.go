// Package httpapi serves Ordo's one port: its HTTP routes, and the upgrade to
// the binary protocol. Every request passes the same [Gate], and every message
// goes in and out through package transport, as a client's does.
package httpapi

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/cluster"
	"github.com/ordo-bus/ordo/internal/lineage"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runner"
	"github.com/ordo-bus/ordo/internal/runs"
	"github.com/ordo-bus/ordo/internal/settings"
	"github.com/ordo-bus/ordo/internal/transport"
	"github.com/ordo-bus/ordo/internal/wire"
)

// The paths that other packages call, beside wire.Path.
const (
	HealthPath = "/healthz"
	ReadyPath  = "/readyz"
	StatusPath = "/api/bus/status"
	KeysPath   = "/api/bus/keys"
	WhoAmIPath = "/api/bus/whoami"
	BackupPath = "/api/bus/backup"
	// ApplyPath takes a workflow file as its body. The query's file names it in problems, and dryRun=true changes nothing.
	ApplyPath = "/api/bus/apply"
)

const (
	publishPath = "/api/bus/publish"
	voidPath    = "/api/bus/void"
	editPath    = "/api/bus/edit"
)

// API is what the routes serve.
type API struct {
	Bus       *bus.Bus
	Lineage   *lineage.Index
	Runner    *runner.Runner
	Runs      *runs.Service
	Transport *transport.Server
	Node      *cluster.Node // nil on a single server
	Settings  settings.Settings
	Sync      string
	Started   time.Time
	Logger    *slog.Logger

	gate      *Gate
	metrics   handler
	bodies    *bodies
	activity  activity
	whole     http.Handler // set once complete is closed
	complete  chan struct{}
	draining  context.Context
	drain     context.CancelCauseFunc
	streaming sync.RWMutex // each stream holds it for reading, so that Drain can wait for them
}

// Routes lists every route but the console's files. A test holds openapi.yaml against it.
func (a *API) Routes() []Route {
	return slices.Concat(
		healthRoutes(a.alive, a.ready), a.serverRoutes(), a.busRoutes(), a.lineageRoutes(), a.keyRoutes(),
		a.sessionRoutes(), a.runRoutes(), a.runStreamRoutes(), a.deadRoutes(), a.graphRoutes(), a.backtestRoutes(),
	)
}

func (a *API) serverRoutes() []Route {
	return []Route{
		{Method: http.MethodGet, Path: "/metrics", Role: access.Viewer, Monitors: true, Handle: a.metrics},
		{Method: http.MethodGet, Path: "/api/openapi.json", Role: access.Viewer, Handle: serveOpenAPI},
		{Method: http.MethodGet, Path: StatusPath, Role: access.Viewer, Monitors: true, Handle: a.status},
		{Method: http.MethodGet, Path: "/api/bus/activity", Role: access.Viewer, Monitors: true, Handle: a.serveActivity},
		{Method: http.MethodPost, Path: ApplyPath, Role: access.Admin, Handle: a.takesFile(a.apply)},
		{Method: http.MethodGet, Path: BackupPath, Role: access.Admin, Handle: a.backup},
	}
}

// Handler returns the routes behind their gate. It is called once, before Drain.
func (a *API) Handler() http.Handler {
	a.prepare()
	a.whole = a.gate.Handler(append(a.Routes(), consoleRoutes()...))
	close(a.complete)
	return a.whole
}

// Early returns a handler for the time in which Runner and Runs are still being
// loaded. It carries messages at once, and holds other requests until Handler is called.
func (a *API) Early() http.Handler {
	a.prepare()
	routes := slices.Concat(a.busRoutes(), healthRoutes(a.alive, a.ready), consoleRoutes())
	early := a.gate.Handler(routes)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if slices.ContainsFunc(routes, func(route Route) bool { return strings.TrimSuffix(route.Path, "{$}") == r.URL.Path }) {
			early.ServeHTTP(w, r)
			return
		}
		select {
		case <-a.complete:
			a.whole.ServeHTTP(w, r)
		case <-r.Context().Done():
			_ = writeFailure(w, r, http.StatusServiceUnavailable, problemsOf(context.Cause(r.Context()))) // problems always have a JSON form
		}
	})
}

func (a *API) prepare() {
	if a.gate != nil {
		return
	}
	a.complete = make(chan struct{})
	a.Logger = cmp.Or(a.Logger, slog.New(slog.DiscardHandler))
	a.draining, a.drain = context.WithCancelCause(context.Background())
	a.gate = &Gate{Keys: func() *access.Keys { return a.Bus.Relay.Keys }, AllowedHosts: a.Settings.AllowedHosts, Logger: a.Logger}
	if a.Node != nil {
		a.gate.Current, a.gate.activeOf = a.Node.Current, strconv.FormatUint(a.Bus.Journal.Bus(), 10)
	}
	a.metrics = metricsOf(a.gate, &busCollector{api: a, latency: newLatencies()})
	a.bodies = newBodies(a.Settings.MaxBodyBytes)
	a.activity.publishers = map[string]time.Time{}
	go a.recordActivity()
}

// Drain makes the server unready, and ends its HTTP streams with word to come
// back, which takes at most about a second. Other requests are still served.
func (a *API) Drain() {
	a.drain(problem.New(problem.Unavailable, "the server is shutting down").Fix("try again once it is back"))
	a.streaming.Lock()
	defer a.streaming.Unlock()
}

// beginStream makes Drain end a stream's context, and then wait until end is called.
func (a *API) beginStream(r *http.Request) (_ context.Context, end func(), _ error) {
	a.streaming.RLock()
	ctx, cancel := a.untilDrained(r.Context())
	end = func() { cancel(); a.streaming.RUnlock() }
	if err := context.Cause(ctx); err != nil {
		end()
		return nil, nil, err
	}
	return ctx, end, nil
}

// untilDrained returns a context for an answer that may outlast the server's patience at shutdown.
func (a *API) untilDrained(ctx context.Context) (context.Context, context.CancelFunc) {
	return alsoUntil(ctx, a.draining)
}

// alsoUntil returns a child of ctx that also ends with other, and for its cause.
func alsoUntil(ctx, other context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	if other.Err() != nil {
		cancel(context.Cause(other))
	}
	return ctx, func() { stop(); cancel(nil) }
}

// audit logs a change with who made it.
func (a *API) audit(r *http.Request, what string, attributes ...any) {
	a.Logger.Info(what, append(attributes, "by", access.From(r.Context()).Key().Name, "address", r.RemoteAddr)...)
}

func (a *API) busRoutes() []Route {
	return []Route{
		{Method: http.MethodGet, Path: wire.Path, Role: access.Viewer, Kind: Connection, Handle: func(w http.ResponseWriter, r *http.Request) error {
			return a.Transport.Upgrade(w, r)
		}},
		{Method: http.MethodPost, Path: publishPath, Role: access.Operator, Kind: Messages, Handle: a.publish},
		{Method: http.MethodPost, Path: voidPath, Role: access.Operator, Kind: Messages, Handle: a.void},
		{Method: http.MethodPost, Path: editPath, Role: access.Operator, Kind: Messages, Handle: a.edit},
		{Method: http.MethodGet, Path: "/api/bus/application", Role: access.Viewer, Kind: Messages, Handle: a.application},
		{Method: http.MethodGet, Path: "/api/bus/snapshot", Role: access.Viewer, Kind: Messages, Handle: a.snapshot},
		{Method: http.MethodGet, Path: "/api/bus/log", Role: access.Viewer, Kind: Messages, Handle: a.log},
		{Method: http.MethodGet, Path: streamPath, Role: access.Viewer, Kind: Stream, Handle: a.stream},
		{Method: http.MethodGet, Path: editsPath, Role: access.Operator, Kind: Stream, Handle: a.offerEdits},
		{Method: http.MethodPost, Path: "/api/bus/edits/answer", Role: access.Operator, Kind: Messages, Handle: a.answerEdit},
		{Method: http.MethodGet, Path: "/api/bus/types", Role: access.Viewer, Handle: a.listTypes},
	}
}
