package httpapi

import (
	"bufio"
	"cmp"
	"net"
	"net/http"
)

// response notes what a handler answered.
type response struct {
	http.ResponseWriter
	route  string
	status int       // 0 until something is written
	taken  net.Conn  // the connection, once it has been taken over
	body   *heldBody // unless nil, it is released when the request ends
}

func (w *response) WriteHeader(status int) {
	w.status = cmp.Or(w.status, status)
	w.ResponseWriter.WriteHeader(status)
}

func (w *response) Write(p []byte) (int, error) {
	w.status = cmp.Or(w.status, http.StatusOK)
	return w.ResponseWriter.Write(p)
}

// Unwrap is for http.ResponseController.
func (w *response) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// Hijack implements http.Hijacker.
func (w *response) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if conn = unmetered(conn); err == nil {
		w.taken, w.status = conn, cmp.Or(w.status, http.StatusSwitchingProtocols)
	}
	return conn, buffered, err
}
