package httpapi

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/problem"
)

const (
	// MaxRequests is how many requests may be under way, beside streams.
	MaxRequests = 1024
	// MaxStreams is how many SSE and WebSocket streams may be open.
	MaxStreams = 4096

	// HeaderProblem holds, as percent-encoded JSON, the reason for a refusal that has no body.
	HeaderProblem   = "Ordo-Problem"
	headerRequestID = "X-Request-ID"
	// A standby names its bus in what it passes on, so that a wrong address cannot open another bus, or make a loop.
	headerForActive = "Ordo-For-Active"
	// A browser cannot give a WebSocket a header, so it offers its key as a subprotocol with this prefix.
	keySubprotocol = "ordo.key."

	// statusClientGone counts a request that nobody was left to hear the answer to, as nginx does.
	statusClientGone = 499
)

// Kind says which limits a route counts against.
type Kind uint8

// The kinds of route. Only a Request uses up its key's rate: the flow of messages is held back by the bus itself.
const (
	Request    Kind = iota // MaxRequests
	Messages               // MaxRequests
	Stream                 // MaxStreams
	Connection             // the binary protocol, which counts for itself
)

// Route is one method on one path.
type Route struct {
	Method, Path string // as http.ServeMux has them
	// Role is the least that a key needs. A route has one unless it is Public.
	Role   access.Role
	Public bool
	Kind   Kind
	// Monitors is true of a route that a node answers even when it is cut off.
	Monitors bool
	// Session returns the workflow session that a request is about. A key that
	// is limited to sessions reaches no route without it.
	Session func(*http.Request) string
	// Handle finds the grant by access.From, in a context that ends with it.
	// An error is sent as a [Failure], or cuts an answer that has begun.
	Handle handler
}

type handler = func(http.ResponseWriter, *http.Request) error

// Gate is the one check in front of every route, on a server or a relay.
type Gate struct {
	// Keys is asked at each request, since a relay that reloads has new ones.
	Keys         func() *access.Keys
	AllowedHosts []string
	// Current is set on a cluster's node, which is unavailable while it fails.
	Current func() error
	Logger  *slog.Logger

	activeOf string // the bus, on its active node

	requests, streams atomic.Int64
	answers           *prometheus.CounterVec // if set

	mu         sync.Mutex
	lastWarned time.Time
	unwarned   int
}

// Handler serves routes to those who may use them.
func (g *Gate) Handler(routes []Route) http.Handler {
	mux := http.NewServeMux()
	for _, route := range routes {
		if route.Public == (route.Role != 0) {
			panic("httpapi: " + route.Path + " must either have a role or be public")
		}
		mux.Handle(route.Method+" "+route.Path, g.guarded(route))
	}
	mux.Handle("/", g.guarded(Route{Path: "other", Role: access.Viewer, Handle: noRoute(mux)}))
	return http.HandlerFunc(func(plain http.ResponseWriter, r *http.Request) {
		w := &response{ResponseWriter: plain, route: "other"}
		w.Header().Set(headerRequestID, requestID(r))
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		defer g.finish(w, r)
		if shareWithSite(w.Header(), r, g.AllowedHosts) && r.Method == http.MethodOptions {
			answerPreflight(w, r)
		} else if bus := r.Header.Get(headerForActive); bus != "" && bus != g.activeOf {
			g.fail(w, r, problem.New(problem.Unavailable, "a standby took this server for its bus's active node").
				Fix("wait for a takeover, or check the active node's cluster.advertise"))
		} else if keyed := g.Keys().Any(); keyed && !plainPath(r.URL) {
			g.fail(w, r, problem.New(problem.Usage, "the path has a dot segment, //, a semicolon, a backslash or an encoded separator").Fix("write it plainly"))
		} else if fault := fromWebPage(r, g.AllowedHosts); !keyed && fault != nil {
			g.refuse(w, r, http.StatusForbidden, fault)
		} else {
			mux.ServeHTTP(w, r)
		}
	})
}

func (g *Gate) guarded(route Route) http.HandlerFunc {
	return func(plain http.ResponseWriter, r *http.Request) {
		w := plain.(*response)
		w.route = route.Path
		// This comes before the key, which a node that is behind may not know yet.
		if g.Current != nil && !route.Monitors {
			if err := g.Current(); err != nil {
				w.Header().Set("Retry-After", "1")
				g.fail(w, r, err)
				return
			}
		}
		if !route.Public {
			grant := g.authorize(w, r, &route)
			if grant == nil {
				return
			}
			ctx, cancel := alsoUntil(access.With(r.Context(), grant), grant.Context())
			defer cancel()
			r = r.WithContext(ctx)
		}
		if err := g.serve(w, r, &route); err != nil {
			g.fail(w, r, err)
		}
	}
}

// authorize returns the request's grant, or answers it and returns nil.
func (g *Gate) authorize(w *response, r *http.Request, route *Route) *access.Grant {
	grant, err := g.Keys().Check(secretOf(r))
	if err != nil {
		w.Header().Set("WWW-Authenticate", "Bearer")
		g.refuse(w, r, http.StatusUnauthorized, problem.From(err, problem.Forbidden))
		return nil
	}
	key := grant.Key()
	if !grant.Has(route.Role) {
		g.refuse(w, r, http.StatusForbidden,
			problem.New(problem.Forbidden, "the key %s has the role %s, and this needs %s", key.Name, key.Role, route.Role).Fix("use a key with that role"))
		return nil
	}
	if grant.LimitedToSessions() && (route.Session == nil || !grant.ReachesSession(route.Session(r))) {
		g.refuse(w, r, http.StatusForbidden,
			problem.New(problem.Forbidden, "the key %s reaches only its workflow sessions", key.Name).Fix("use another key"))
		return nil
	}
	if route.Kind == Request {
		if wait := grant.Spend(time.Now()); wait > 0 {
			w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
			g.fail(w, r, problem.New(problem.LimitReached, "the key %s has made its %d requests of this minute", key.Name, key.RequestsPerMinute).
				Fix("wait, or use a key made with a higher --rate"))
			return nil
		}
	}
	return grant
}

func (g *Gate) serve(w *response, r *http.Request, route *Route) error {
	open, most, what := &g.requests, int64(MaxRequests), "requests under way"
	if route.Kind == Stream {
		open, most, what = &g.streams, MaxStreams, "HTTP streams"
	}
	probe := route.Public && route.Kind == Request && route.Method == http.MethodGet // it must get through to a busy server
	if route.Kind != Connection && !probe {
		defer open.Add(-1)
		if open.Add(1) > most {
			w.Header().Set("Retry-After", "1")
			return problem.New(problem.LimitReached, "the server has %d %s", most, what).Fix("try again, with fewer at once")
		}
	}
	return route.Handle(w, r)
}

func secretOf(r *http.Request) string {
	if scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(secret)
	}
	for _, list := range r.Header.Values("Sec-WebSocket-Protocol") {
		for offer := range strings.SplitSeq(list, ",") {
			if secret, found := strings.CutPrefix(strings.TrimSpace(offer), keySubprotocol); found {
				return secret
			}
		}
	}
	return r.Header.Get("X-API-Key")
}

func requestID(r *http.Request) string {
	id := r.Header.Get(headerRequestID)
	foreign := func(c rune) bool { return c != '-' && (c < '0' || c > '9') && (c|0x20 < 'a' || c|0x20 > 'z') }
	if id == "" || len(id) > 64 || strings.ContainsFunc(id, foreign) {
		return rand.Text()
	}
	return id
}

// noRoute tells a wrong method from a wrong path.
func noRoute(mux *http.ServeMux) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		var allowed []string
		for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
			if _, pattern := mux.Handler(&http.Request{Method: method, Host: r.Host, URL: r.URL}); pattern != "/" {
				allowed = append(allowed, method)
			}
		}
		if allowed == nil {
			return problem.New(problem.NotFound, "there is no such route").Fix("/api/openapi.json lists them")
		}
		list := strings.Join(allowed, ", ")
		if w.Header().Set("Allow", list); r.Method == http.MethodOptions {
			w.WriteHeader(http.StatusNoContent)
			return nil
		}
		return writeFailure(w, r, http.StatusMethodNotAllowed, problem.List{problem.New(problem.Usage, "the route does not take %.20s", r.Method).Fix("use %s", list)})
	}
}

// refuse answers with no body.
func (g *Gate) refuse(w *response, r *http.Request, status int, why *problem.Problem) {
	text, _ := json.Marshal(why) // it holds only strings
	w.Header().Set(HeaderProblem, url.PathEscape(string(text)))
	w.WriteHeader(status)
	g.warn(w, r, why)
}

// fail answers with an error, or cuts the connection so that half an answer cannot pass for a whole one.
func (g *Gate) fail(w *response, r *http.Request, err error) {
	problems := problemsOf(err)
	status, begun := statusOf(problems[0].Code), w.status != 0
	if r.Context().Err() != nil && problems[0].Code == problem.Internal {
		w.status = cmp.Or(w.status, statusClientGone)
		panic(http.ErrAbortHandler)
	}
	if status == http.StatusInternalServerError {
		g.Logger.Error("a request failed", "request", w.Header().Get(headerRequestID), "route", w.route, "cause", err)
		problems = problem.List{onlyRequestID(w, problems[0])}
	}
	if !begun {
		_ = writeFailure(w, r, status, problems) // problems always have a JSON form
	}
	if begun || status == http.StatusForbidden || status == http.StatusTooManyRequests || status == http.StatusInsufficientStorage {
		g.warn(w, r, err)
	}
	if begun {
		panic(http.ErrAbortHandler)
	}
}

// warn logs at most one refusal a second, since anyone can cause them.
func (g *Gate) warn(w *response, r *http.Request, why error) {
	g.mu.Lock()
	left, due := g.unwarned, time.Since(g.lastWarned) >= time.Second
	if g.unwarned++; due {
		g.lastWarned, g.unwarned = time.Now(), 0
	}
	g.mu.Unlock()
	if due {
		g.Logger.Warn("refused a request", "request", w.Header().Get(headerRequestID), "route", w.route, "status", w.status,
			"address", r.RemoteAddr, "cause", why.Error(), "unlogged", left)
	}
}

func (g *Gate) finish(w *response, r *http.Request) {
	if w.body != nil {
		w.body.release()
	}
	if r.ContentLength != 0 && w.taken == nil { // net/http goes on to read what is left of a body, and no limit here counts that
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(leftoverTime))
	}
	if g.answers != nil {
		g.answers.WithLabelValues(w.route, strconv.Itoa(cmp.Or(w.status, http.StatusOK))).Inc()
	}
}
