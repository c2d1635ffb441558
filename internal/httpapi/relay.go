package httpapi

import (
	"bufio"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strconv"
	"time"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/cluster"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

// Relay is the routes of a relay process or a standby. It serves the binary protocol, the console's files, and
// its own health, status and metrics. Any other request goes upstream, with its own key.
type Relay struct {
	Gate    Gate
	Connect func(http.ResponseWriter, *http.Request) error
	// Following is whether the upstream's stream is coming in. Ready also asks that it comes from the server.
	Following   func() bool
	Ready       func() error
	Describe    func() (_ RelayCopy, lag uint64)
	Upstream    func() string
	UpstreamTLS *tls.Config
	Node        *cluster.Node // set on a standby
	Started     time.Time

	transport *http.Transport
	passages  passages
}

// Handler returns the routes behind their gate. It is called once.
func (r *Relay) Handler() http.Handler {
	r.transport = &http.Transport{TLSClientConfig: r.UpstreamTLS.Clone(), DisableKeepAlives: true, DisableCompression: true, TLSHandshakeTimeout: HandshakeTime}
	if r.Node != nil {
		r.Gate.Current = r.Node.Current
	}
	routes := []Route{
		{Method: http.MethodGet, Path: wire.Path, Role: access.Viewer, Kind: Connection, Handle: r.Connect},
		{Method: http.MethodGet, Path: StatusPath, Role: access.Viewer, Monitors: true, Handle: r.status},
		{Method: http.MethodGet, Path: WhoAmIPath, Role: access.Viewer, Monitors: true, Handle: whoami},
		{Method: http.MethodGet, Path: "/metrics", Role: access.Viewer, Monitors: true, Handle: metricsOf(&r.Gate, relayCollector{r, newLatencies()})},
	}
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions} {
		routes = append(routes, Route{Method: method, Path: "/{path...}", Public: true, Kind: Stream, Handle: r.passUp})
	}
	return r.Gate.Handler(slices.Concat(routes, healthRoutes(func() error { return nil }, r.Ready), consoleRoutes()))
}

func (r *Relay) passUp(w http.ResponseWriter, request *http.Request) (failure error) {
	if r.Node != nil {
		if _, err := r.Node.Active(); err != nil {
			return err
		}
	}
	// What answers there now may be another bus, with no keys, which this port must not open to others.
	if !r.Following() {
		return problem.New(problem.Unavailable, "the relay has lost its upstream").Fix("check that it is running")
	}
	// A stream may last for ever, so only each write is timed.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Time{})
	leave := func() {}
	defer func() { leave() }()
	proxy := httputil.ReverseProxy{
		Transport: r.transport, FlushInterval: -1, ErrorLog: slog.NewLogLogger(r.Gate.Logger.Handler(), slog.LevelDebug),
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host, p.Out.Host = "http", r.Upstream(), ""
			if r.UpstreamTLS != nil {
				p.Out.URL.Scheme = "https"
			}
			p.Out.Header.Del("Origin") // the gate here has checked it, against the host that the browser used
			if fromListedSite(request, r.Gate.AllowedHosts) {
				p.Out.Header.Del(headerFetchSite)
			}
			if r.Node != nil {
				served, _ := r.Describe()
				head, _ := served.Relay.Head()
				p.Out.Header.Set(headerForActive, strconv.FormatUint(head.Bus, 10))
			}
			p.Out.Header.Set(headerRequestID, w.Header().Get(headerRequestID))
		},
		ModifyResponse: func(answer *http.Response) error {
			leave = r.passages.escort(answer)
			clear(w.Header()) // the upstream's gate has set the same
			shareWithSite(w.Header(), request, r.Gate.AllowedHosts)
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) { failure = r.unanswered(request, err) },
	}
	defer allowWrite(w, 0)
	if proxy.ServeHTTP(unstalled{w}, request); failure != nil && r.Node != nil && request.Context().Err() == nil {
		r.Gate.warn(w.(*response), request, failure)
	}
	return failure
}

// unanswered explains a request that got no answer from upstream. It invites a
// second try only if that cannot take effect twice.
func (r *Relay) unanswered(request *http.Request, err error) error {
	mute, unreached := "the relay's upstream", "the relay cannot reach its upstream"
	if r.Node != nil {
		mute, unreached = "the active node", "the standby cannot reach the active node"
	}
	op, _ := errors.AsType[*net.OpError](err)
	sent := op == nil || op.Op != "dial"
	cause := problem.From(err, problem.Unavailable).Cause
	if sent && !slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions}, request.Method) {
		return problem.New(problem.OutcomeUnknown, "%s did not say what became of the request: %s", mute, cause).Fix(mendInDoubt)
	}
	return problem.New(problem.Unavailable, "%s: %s", unreached, cause).Fix("try again")
}

// unstalled cuts off a client that stops reading, which would otherwise keep its place among the streams for ever.
type unstalled struct{ http.ResponseWriter }

func (w unstalled) Write(p []byte) (int, error) {
	allowWrite(w.ResponseWriter, len(p))
	return w.ResponseWriter.Write(p)
}

// Unwrap is for http.ResponseController.
func (w unstalled) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// Hijack implements http.Hijacker, for a WebSocket.
func (w unstalled) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	return unstalledConn{conn}, buffered, err
}

type unstalledConn struct{ net.Conn }

func (c unstalledConn) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(stallTime)) // the write fails too
	return c.Conn.Write(p)
}
