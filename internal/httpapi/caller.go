package httpapi

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/registry"
	"github.com/ordo-bus/ordo/internal/traceid"
	"github.com/ordo-bus/ordo/internal/transport"
	"github.com/ordo-bus/ordo/internal/wire"
)

const defaultApplication = "http"

func callerOf(r *http.Request) (transport.Caller, error) { return callerNamed(r, "") }

// callerNamed prefers a name from the query, since a browser cannot give a WebSocket a header.
func callerNamed(r *http.Request, inQuery string) (caller transport.Caller, err error) {
	caller = transport.Caller{Grant: access.From(r.Context()), Address: r.RemoteAddr}
	name, err := url.PathUnescape(r.Header.Get(wire.HeaderApplication))
	if err != nil {
		return caller, problem.New(problem.Usage, "it is not percent-encoded").In(wire.HeaderApplication).Fix("write %% as %%25")
	}
	if name, err = caller.Grant.Application(cmp.Or(inQuery, name)); err != nil {
		return caller, err
	}
	caller.Application = cmp.Or(name, defaultApplication)
	return caller, registry.CheckApplication(caller.Application)
}

// callersTrace returns where a request says that it is in a trace. That is
// nowhere unless it has exactly one traceparent, and a valid one.
func callersTrace(r *http.Request) traceid.Context {
	parents := r.Header.Values("Traceparent")
	if len(parents) != 1 {
		return traceid.Context{}
	}
	return traceid.Parse(parents[0], strings.Join(r.Header.Values("Tracestate"), ","))
}

func callersTraceHeaders(r *http.Request) wire.TraceHeaders {
	trace := callersTrace(r)
	return wire.TraceHeaders{TraceParent: trace.Parent, TraceState: trace.State}
}
