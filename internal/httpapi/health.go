package httpapi

import (
	"cmp"
	"context"
	"net/http"

	"github.com/ordo-bus/ordo/internal/cluster"
	"github.com/ordo-bus/ordo/internal/problem"
)

const actuatorPath = "/actuator/health"

// healthRoutes need no key, so what alive and ready return is for anyone to read.
func healthRoutes(alive, ready func() error) []Route {
	upUnless := func(fault func() error) handler {
		return func(w http.ResponseWriter, _ *http.Request) error {
			if err := fault(); err != nil {
				return err
			}
			return up(w)
		}
	}
	return []Route{
		{Method: http.MethodGet, Path: HealthPath, Public: true, Monitors: true, Handle: upUnless(alive)},
		{Method: http.MethodGet, Path: actuatorPath, Public: true, Monitors: true, Handle: upUnless(alive)},
		{Method: http.MethodGet, Path: ReadyPath, Public: true, Handle: upUnless(ready)},
	}
}

func up(w http.ResponseWriter) error {
	return writeJSON(w, http.StatusOK, map[string]string{"status": "UP"})
}

func (a *API) alive() error {
	if a.Bus.Journal.Err() != nil {
		return problem.New(problem.Storage, "the journal cannot be written").Fix("see the server's log")
	}
	return nil
}

func (a *API) ready() error { return cmp.Or(context.Cause(a.draining), a.alive()) }

// Joining returns the routes of a node that has yet to catch up. It knows no keys, so it is only alive.
func Joining(node *cluster.Node) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Both answers always have a JSON form.
		if r.URL.Path == HealthPath || r.URL.Path == actuatorPath {
			_ = up(w)
		} else {
			_ = writeFailure(w, r, http.StatusServiceUnavailable, problemsOf(node.Unready()))
		}
	})
}
