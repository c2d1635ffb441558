package httpapi

import (
	"bufio"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

// Relay is the routes of a relay process. It serves the binary protocol and
// its own health. Any other request goes upstream, with its own key.
type Relay struct {
	Gate        Gate
	Connect     func(http.ResponseWriter, *http.Request) error
	Ready       func() bool
	Upstream    func() string
	UpstreamTLS *tls.Config
}

// Handler returns the routes behind their gate.
func (r *Relay) Handler() http.Handler {
	up := func(w http.ResponseWriter, _ *http.Request) error {
		return writeJSON(w, http.StatusOK, map[string]string{"status": "UP"})
	}
	routes := []Route{
		{Method: http.MethodGet, Path: wire.Path, Role: access.Viewer, Kind: Connection, Handle: r.Connect},
		{Method: http.MethodGet, Path: HealthPath, Public: true, Handle: up},
		{Method: http.MethodGet, Path: "/readyz", Public: true, Handle: func(w http.ResponseWriter, request *http.Request) error {
			if !r.Ready() {
				return lostUpstream()
			}
			return up(w, request)
		}},
	}
	pass := r.passUp()
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		routes = append(routes, Route{Method: method, Path: "/{path...}", Public: true, Kind: Stream, Handle: pass})
	}
	return r.Gate.Handler(routes)
}

func lostUpstream() error {
	return problem.New(problem.Unavailable, "the relay has lost its upstream").Fix("check that it is running")
}

func (r *Relay) passUp() func(http.ResponseWriter, *http.Request) error {
	transport := &http.Transport{TLSClientConfig: r.UpstreamTLS.Clone(), DisableKeepAlives: true, DisableCompression: true, TLSHandshakeTimeout: HandshakeTime}
	return func(w http.ResponseWriter, request *http.Request) (failure error) {
		// What answers there now may be another bus, with no keys, which this port must not open to others.
		if !r.Ready() {
			return lostUpstream()
		}
		// A stream may last for ever, so only each write is timed.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Time{})
		proxy := httputil.ReverseProxy{
			Transport: transport, FlushInterval: -1, ErrorLog: slog.NewLogLogger(r.Gate.Logger.Handler(), slog.LevelDebug),
			Rewrite: func(p *httputil.ProxyRequest) {
				p.Out.URL.Scheme, p.Out.URL.Host, p.Out.Host = "http", r.Upstream(), ""
				if r.UpstreamTLS != nil {
					p.Out.URL.Scheme = "https"
				}
				p.Out.Header.Del("Origin") // the gate here has checked it, against the host that the browser used
				p.Out.Header.Set(headerRequestID, w.Header().Get(headerRequestID))
			},
			ModifyResponse: func(*http.Response) error {
				clear(w.Header()) // the upstream's gate has set the same
				return nil
			},
			ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
				failure = problem.New(problem.Unavailable, "the relay cannot reach its upstream: %w", err).Fix("try again")
			},
		}
		down := unstalled{w}
		defer down.allowWrite()
		proxy.ServeHTTP(down, request)
		return failure
	}
}

// unstalled cuts off a client that stops reading, which would otherwise keep its place among the streams for ever.
type unstalled struct{ http.ResponseWriter }

func (w unstalled) allowWrite() {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(stallTime)) // it fails once the connection is gone
}

func (w unstalled) Write(p []byte) (int, error) {
	w.allowWrite()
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
