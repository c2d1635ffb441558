package server

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/idle"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/settings"
)

// port is where a server or a relay listens.
type port struct {
	address  string
	loopback bool
	tls      *tls.Config
	idle     idle.Strategy
	logger   *slog.Logger

	listener net.Listener
	web      *http.Server
	serving  sync.WaitGroup
}

func newPort(address string, config *tls.Config, values *settings.Settings, logger *slog.Logger) (*port, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, problem.New(problem.Usage, "%.100q is not an address to listen on", address).Fix("write HOST:PORT, such as 127.0.0.1:9858")
	}
	p := &port{address: address, loopback: httpapi.IsLoopback(host), tls: config.Clone(), idle: values.Idle, logger: logger}
	if p.tls == nil && (values.CertFile != "" || values.KeyFile != "") {
		certificate, err := tls.LoadX509KeyPair(values.CertFile, values.KeyFile)
		if err != nil {
			return nil, problem.New(problem.Usage, "the certificate cannot be used: %w", err).In("tls.cert-file and tls.key-file").
				Fix("set both, to PEM files that belong together")
		}
		p.tls = &tls.Config{Certificates: []tls.Certificate{certificate}}
	}
	if p.tls != nil {
		p.tls.NextProtos = []string{"http/1.1"} // HTTP/2 has no upgrade
	}
	return p, nil
}

// allows refuses to open a bus that has no keys to other machines.
func (p *port) allows(keyed bool) error {
	if p.loopback || keyed {
		return nil
	}
	return problem.New(problem.Usage, "a bus that has no key listens only on loopback").In("%s", p.address).
		Fix("make one first with `ordo keys create`, or use 127.0.0.1")
}

// listen takes the port, and returns its address.
func (p *port) listen() (string, error) {
	listener, err := dial.Sockets.Listen(context.Background(), "tcp", p.address)
	if err != nil {
		if op, ok := errors.AsType[*net.OpError](err); ok {
			err = op.Err
		}
		return "", problem.New(problem.Unavailable, "cannot listen: %w", err).In("%s", p.address).
			Fix("stop what has the port, or choose another with --listen")
	}
	if p.tls != nil {
		listener = tls.NewListener(httpapi.Metered(pollable{listener, p.idle}), p.tls)
	} else if listener = httpapi.Metered(listener); !p.loopback {
		p.logger.Warn("keys and messages cross the network unencrypted; set tls.cert-file and tls.key-file", "address", p.address)
	}
	p.listener = listener
	return listener.Addr().String(), nil
}

// pollable makes the sockets under TLS ready for an idle strategy, which cannot be done after the handshake.
type pollable struct {
	net.Listener
	idle idle.Strategy
}

func (l pollable) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return dial.Pollable(socket, l.idle), nil
}

// serve starts answering. failed is told if that ends.
func (p *port) serve(handler http.Handler, failed func(error)) {
	p.web = httpapi.NewServer(handler, p.logger)
	p.serving.Go(func() { failed(p.web.Serve(p.listener)) })
}

// close gives HTTP requests that are under way a moment to finish.
func (p *port) close(ctx context.Context) {
	if p.web == nil {
		if p.listener != nil {
			_ = p.listener.Close() // it has had no connection
		}
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if p.web.Shutdown(ctx) != nil {
		_ = p.web.Close() // what it cuts is told to clients as a lost connection
	}
	p.serving.Wait()
}
