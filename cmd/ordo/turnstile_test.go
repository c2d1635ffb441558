package main

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/cli/admin"
	"github.com/ordo-bus/ordo/internal/httpapi"
)

// turnstile stands between commands and a server. It keeps one address while
// servers come and go, and can hold each piece of traffic until a test has had
// its say, so that a kill lands part-way however fast the machine is.
type turnstile struct {
	address string
	server  atomic.Pointer[string]
	// turns, unless nil, gets a channel for each piece, to be closed to let it pass.
	turns chan chan struct{}
}

func newTurnstile(t *testing.T, server string, turns chan chan struct{}) *turnstile {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	s := &turnstile{address: listener.Addr().String(), turns: turns}
	s.server.Store(&server)
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", *s.server.Load())
			if err != nil {
				_ = near.Close()
				continue
			}
			go s.carry(t.Context(), near, far)
			go s.carry(t.Context(), far, near)
		}
	}()
	return s
}

func (s *turnstile) carry(ctx context.Context, from, to net.Conn) {
	defer from.Close()
	defer to.Close()
	piece := make([]byte, 16<<10)
	for {
		n, err := from.Read(piece)
		if err != nil {
			return
		}
		server := s.server.Load()
		if s.turns != nil {
			turn := make(chan struct{})
			select {
			case s.turns <- turn:
			case <-ctx.Done():
				return
			}
			select {
			case <-turn:
			case <-ctx.Done():
				return
			}
		}
		if s.server.Load() != server {
			return // what was on its way is lost with the server
		}
		if _, err := to.Write(piece[:n]); err != nil {
			return
		}
	}
}

func statusOf(address string) (status httpapi.Status, err error) {
	caller := admin.New(client.Options{Servers: []string{address}, Timeout: patience})
	err = caller.Call(context.Background(), admin.Request{Method: http.MethodGet, Path: httpapi.StatusPath}, &status)
	return status, err
}
