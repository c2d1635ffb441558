package server_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"testing"

	"github.com/ordo-bus/ordo/internal/httpapi"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/server"
)

// BenchmarkStart is for profiles; the figures to quote come from bench/.
func BenchmarkStart(b *testing.B) {
	s := st.Start(b, server.Options{})
	st.Check(b, s.Apply(b.Context(), "w.yaml", []byte(`
workflowId: w
nodes: [{nodeId: in, type: API_TRIGGER}, {nodeId: map, type: MAPPER, config: {mapping: {order: payload.order, cents: payload.qty * 2}}}, {nodeId: out, type: CONSOLE_TERMINAL}]
edges: [{source: in, target: map}, {source: map, target: out}]`)))
	body := runRequest("w", `{"order":"A-1001","qty":3}`)
	request := fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n\r\n%s", httpapi.StartPath, s.Addr(), len(body), body)
	b.ReportAllocs()
	b.SetParallelism(max(1, 64/runtime.GOMAXPROCS(0)))
	b.RunParallel(func(pb *testing.PB) {
		connection, err := net.Dial("tcp", s.Addr())
		if err != nil {
			b.Error(err)
			return
		}
		defer connection.Close()
		for answers := bufio.NewReader(connection); pb.Next(); {
			_, _ = connection.Write(request) // the read fails too
			response, err := http.ReadResponse(answers, nil)
			if err != nil || response.StatusCode != http.StatusAccepted {
				b.Errorf("got %v, %v", response, err)
				return
			}
			_, _ = io.Copy(io.Discard, response.Body)
			_ = response.Body.Close()
		}
	})
}
