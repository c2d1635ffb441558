package httpapi

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

func TestSilentConnectionsMakeRoomForOthers(t *testing.T) {
	room := newWaitingRoom(2)
	s := httptest.NewUnstartedServer(http.NotFoundHandler())
	s.Config.ConnState = room.track
	s.Start()
	defer s.Close()
	var silent []net.Conn
	for range room.most {
		c, err := net.Dial("tcp", s.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer c.Close()
		_ = c.SetDeadline(time.Now().Add(time.Minute))
		silent = append(silent, c)
	}
	answer, err := s.Client().Get(s.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer answer.Body.Close()
	if _, err := silent[0].Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the oldest connection: %v", err)
	}
	_, _ = io.WriteString(silent[1], "GET / HTTP/1.0\r\n\r\n")
	if text, err := io.ReadAll(silent[1]); len(text) == 0 {
		t.Errorf("the younger connection was not served: %v", err)
	}
}
