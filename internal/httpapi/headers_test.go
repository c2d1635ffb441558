package httpapi

import (
	"bufio"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/idle"
)

func meteredServer(t *testing.T, long *waitingRoom, handler http.Handler) *httptest.Server {
	s := httptest.NewUnstartedServer(nil)
	s.Listener, s.Config = meteredListener{s.Listener, long}, NewServer(handler, slog.New(slog.DiscardHandler))
	s.Config.ReadHeaderTimeout, s.Config.ReadTimeout = 0, 0 // so that only the room closes a connection
	t.Cleanup(s.Close)
	return s
}

func (room *waitingRoom) await(t *testing.T, want int) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		room.mu.Lock()
		got := room.queue.Len()
		room.mu.Unlock()
		if got == want {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("%d connections wait, not %d", got, want)
		}
	}
}

func TestOnlySoManyLongHeadersMayBeUnfinished(t *testing.T) {
	for name, start := range map[string]func(*httptest.Server){"plain": (*httptest.Server).Start, "TLS": (*httptest.Server).StartTLS} {
		t.Run(name, func(t *testing.T) {
			long := newWaitingRoom(1)
			s := meteredServer(t, long, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
			track, idled := s.Config.ConnState, make(chan struct{}, 4)
			s.Config.ConnState = func(c net.Conn, state http.ConnState) {
				if track(c, state); state == http.StateIdle {
					idled <- struct{}{}
				}
			}
			start(s)
			const head = "POST / HTTP/1.1\r\nHost: a\r\n"
			padding := strings.Repeat("a: b\r\n", shortHeaderBytes/2)
			begin := func(text string) net.Conn {
				c, err := net.Dial("tcp", s.Listener.Addr().String())
				if err != nil {
					t.Fatal(err)
				}
				if s.TLS != nil {
					config := s.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
					config.ServerName = "127.0.0.1"
					c = tls.Client(c, config)
				}
				t.Cleanup(func() { c.Close() })
				_ = c.SetDeadline(time.Now().Add(time.Minute))
				_, _ = io.WriteString(c, text)
				return c
			}
			finish := func(what string, c net.Conn, rest string) {
				t.Helper()
				_, _ = io.WriteString(c, rest)
				answer, err := http.ReadResponse(bufio.NewReader(c), nil)
				if err != nil {
					t.Fatalf("%s: %v", what, err)
				}
				if answer.Body.Close(); answer.StatusCode != http.StatusOK {
					t.Fatalf("%s: %s", what, answer.Status)
				}
				<-idled // what is read ahead before then is not counted
			}

			short, older := begin(head), begin(head+padding)
			long.await(t, 1)
			finish("a long body", begin(head+"Content-Length: 65536\r\n\r\n"), strings.Repeat("a", 65536))
			finish("a long header that is alone", older, "\r\n")
			long.await(t, 0)

			_, _ = io.WriteString(older, head+padding)
			long.await(t, 1)
			younger := begin(head + padding)
			if _, err := older.Read(make([]byte, 1)); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
				t.Errorf("the older of two long headers: %v", err)
			}
			finish("the younger", younger, "\r\n")
			finish("a short header", short, "\r\n")

			abandoned := begin(head + padding)
			long.await(t, 1)
			abandoned.Close()
			long.await(t, 0)
		})
	}
}

type idling struct {
	net.Conn
	told bool
}

func (c *idling) SetIdle(idle.Strategy) { c.told = true }

func TestTheMeterHidesNoSocketFromAnUpgrade(t *testing.T) {
	taken := make(chan net.Conn, 1)
	s := meteredServer(t, newWaitingRoom(1), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := (&response{ResponseWriter: w}).Hijack()
		if taken <- conn; err == nil {
			conn.Close()
		}
	}))
	s.Start()
	if answer, err := s.Client().Get(s.URL); err == nil {
		answer.Body.Close()
	}
	if _, bare := (<-taken).(*net.TCPConn); !bare {
		t.Error("the connection that was taken over is not the socket")
	}

	socket := new(idling)
	if dial.SetIdle(tls.Server(&meteredConn{Conn: socket}, nil), idle.Park); !socket.told {
		t.Error("an idle strategy did not reach the socket beneath TLS")
	}
}
