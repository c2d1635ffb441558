package httpapi_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/httpapi"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

// bare is a connection on which a test writes what an HTTP client would not.
type bare struct {
	net.Conn
	t      *testing.T
	reader *bufio.Reader
}

// begin sends a request's header.
func (u user) begin(line string, headers ...string) bare {
	u.t.Helper()
	conn, err := net.Dial("tcp", u.address)
	st.Check(u.t, err)
	u.t.Cleanup(func() { conn.Close() })
	st.Check(u.t, conn.SetDeadline(time.Now().Add(st.Patience)))
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\n%s\r\n\r\n", line, strings.Join(append(headers, "Host: localhost"), "\r\n"))
	st.Check(u.t, err)
	return bare{conn, u.t, bufio.NewReader(conn)}
}

func (b bare) status() int {
	b.t.Helper()
	answer, err := http.ReadResponse(b.reader, nil) //nolint:bodyclose // the connection is closed with the test
	st.Check(b.t, err)
	return answer.StatusCode
}

func TestWhatIsTooLargeIsRefused(t *testing.T) {
	t.Parallel()
	u := start(t, server.Options{Settings: map[string]string{"http.max-body-bytes": "1KiB"}})
	same(t, "a length alone", u.begin("POST /api/bus/publish", "Content-Length: 10000000000").status(), 413)
	same(t, "a body that asks first", u.begin("POST /api/bus/publish", "Content-Length: 2000", "Expect: 100-continue").status(), 413)

	whole := u.begin("POST /api/bus/publish", fmt.Sprint("Content-Length: ", 12<<20))
	_, err := whole.Write(make([]byte, 12<<20))
	st.Check(t, err)
	same(t, "a body that is sent before any answer is read", whole.status(), 413)

	chunked := u.begin("POST /api/bus/publish", "Transfer-Encoding: chunked")
	_, _ = io.WriteString(chunked, "ffffff\r\n"+strings.Repeat(" ", 2000))
	same(t, "a body with no length", chunked.status(), 413)

	same(t, "a header", u.begin("GET /healthz", "Padding: "+strings.Repeat("a", 70<<10)).status(), 431)
	u.want(400, "give up to 1024", "GET", "/api/bus/log?"+strings.Repeat("filter=T&", 1025), "")
}

func TestLargeBodiesShareALimitThatSmallOnesDoNot(t *testing.T) {
	t.Parallel()
	api, u := withoutWorkflows(t, func(api *httpapi.API) http.Handler {
		defer api.HoldBodiesUpTo(30 << 10)
		return api.Handler()
	})
	defer api.Drain()
	large := `{"topic":"T/s/g/a","payload":"` + strings.Repeat("a", 30<<10) + `"}`
	u.publish(large)
	st.Eventually(t, "a request that has ended holds nothing", func() bool { return api.HeldBodyBytes() == 0 })

	slow := u.begin("POST /api/bus/publish", fmt.Sprint("Content-Length: ", len(large)))
	_, _ = io.WriteString(slow, large[:len(large)-1])
	st.Eventually(t, "the slow body is held", func() bool { return api.HeldBodyBytes() > 25<<10 })
	same(t, "Retry-After", u.want(429, "large requests", "POST", "/api/bus/publish", large).header.Get("Retry-After"), "1")
	u.set("small", 1)

	st.Check(t, slow.Close())
	st.Eventually(t, "a request that was cut off holds nothing", func() bool { return api.HeldBodyBytes() == 0 })
	u.publish(large)
}

func TestASocketThatStartsAnEndlessMessageIsClosed(t *testing.T) {
	t.Parallel()
	u := start(t, server.Options{})
	socket := u.begin("GET /api/bus/stream", "Upgrade: websocket", "Connection: Upgrade", "Sec-WebSocket-Version: 13", "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==")
	same(t, "the status", socket.status(), 101)
	_, _ = io.WriteString(socket, "\x81\xff\x00\x00\x01\x00\x00\x00\x00\x00mask") // the head of a text of a tebibyte
	rest, err := io.ReadAll(socket.reader)
	if err != nil || !strings.Contains(string(rest), "takes no messages") {
		t.Errorf("got %q, %v", rest, err)
	}
}

func TestAnAnswerWithNoBodyIsCountedUnderItsStatus(t *testing.T) {
	t.Parallel()
	u := start(t, server.Options{})
	u.want(200, "", "HEAD", httpapi.BackupPath, "")
	u.want(200, `ordo_http_requests_total{code="200",route="/api/bus/backup"} 1`, "GET", "/metrics", "")
}

// allocatedBy counts the whole process, so its tests are not parallel.
func allocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestTenTimesAsMuchCostsAboutTenTimes(t *testing.T) {
	u := start(t, server.Options{})
	ask := func(method, path, body string) uint64 {
		return allocatedBy(func() {
			status, _ := st.Ask(t, method, "http://"+u.address+path, "", []byte(body))
			same(t, path, status, 200)
		})
	}
	for what, cost := range map[string]func(size int) uint64{
		"a batch": func(size int) uint64 {
			const one = `{"topic":"T/s/g/a","payload":1}`
			return ask("POST", "/api/bus/publish", "["+strings.Repeat(one+",", 5*size)+one+"]")
		},
		"a session's file": func(size int) uint64 {
			workflows := make([]string, size)
			for i := range workflows {
				workflows[i] = chain(fmt.Sprint("w", i), trigger, console)
			}
			u.applySession(workflows...)
			return ask("GET", "/api/sessions/s/config", "")
		},
	} {
		// The least of several leaves out what the server did beside the request.
		if small, large := cost(50), min(cost(500), cost(500), cost(500)); large > 20*small {
			t.Errorf("%s: %d bytes were allocated, and for ten times as much %d", what, small, large)
		}
	}
}

func TestALargeMessageReachesEachReaderWholeAndUncopied(t *testing.T) {
	const size = 2 << 20
	u := start(t, server.Options{}).withKey(`{"name":"app"}`)
	c, want := u.client("app"), []string{"1", `"` + strings.Repeat("a", size) + `"`, strings.Repeat("\xff", 300<<10+1), "2"}
	st.Publish(t, c, st.JSON("T/s/g/0", "%s", want[0]))
	st.Publish(t, c, st.JSON("T/s/g/1", "%s", want[1]))
	st.Publish(t, c, message.New(message.Topic{Type: "B", Source: "s", Group: "g", ID: "2"}, message.Bytes([]byte(want[2]))))
	st.Publish(t, c, st.JSON("T/s/g/3", "%s", want[3]))

	got := map[string][]message.Message{"a snapshot": u.list("/api/bus/snapshot").Messages}
	first := u.list("/api/bus/log")
	got["pages"] = append(first.Messages, u.list("/api/bus/log?cursor="+first.Position).Messages...)
	for line := range strings.Lines(u.want(200, "", "GET", "/api/bus/log?format=jsonl", "").body) {
		got["lines"] = append(got["lines"], decode[message.Message](t, line))
	}
	sse, socket := u.stream(""), u.socket("")
	for range want {
		e, err := socket()
		st.Check(t, err)
		got["a socket"] = append(got["a socket"], decode[message.Message](t, string(e.Data)))
		got["events"] = append(got["events"], decode[message.Message](t, string(sse.next().Data)))
	}
	for how, messages := range got {
		if !slices.Equal(st.Payloads(messages), want) {
			t.Errorf("as %s, the payloads are %.20q", how, st.Payloads(messages))
		}
	}

	read := func() {
		_, body := u.open("GET", "/api/bus/snapshot?filter=T", "")
		_, err := io.Copy(io.Discard, body)
		st.Check(t, err)
	}
	// The bus makes one copy for a reader that is alone.
	if bytes := min(allocatedBy(read), allocatedBy(read), allocatedBy(read)); bytes > size*3/2 {
		t.Errorf("a snapshot of %d bytes allocated %d", size, bytes)
	}
}
