package server_test

import (
	"encoding/json"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/problem"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/server"
)

func TestBadOptionsAreRefusedBeforeAnythingIsOpened(t *testing.T) {
	// A file where the folder should be would stop a start that got further, before it listened.
	notAFolder := filepath.Join(t.TempDir(), "file")
	st.Check(t, os.WriteFile(notAFolder, nil, 0o600))
	for _, options := range []server.Options{
		{Listen: "127.0.0.1"}, {Sync: "never"}, {Settings: map[string]string{"cache.tll": "1h"}},
	} {
		options.DataDir = notAFolder
		if _, err := server.Start(t.Context(), options); !problem.Has(err, problem.Usage) {
			t.Errorf("%+v: got %v", options, err)
		}
	}
}

func TestWithoutAKeyOnlyLoopbackIsListenedOn(t *testing.T) {
	// The port is taken, so even a start that got past the check could open nothing.
	_, port, err := net.SplitHostPort(st.NewProxy(t, "").Addr())
	st.Check(t, err)
	options := server.Options{DataDir: t.TempDir()}
	refusedAs := func(code problem.Code) {
		t.Helper()
		for _, host := range []string{"", "0.0.0.0"} {
			options.Listen = net.JoinHostPort(host, port)
			if _, err := server.Start(t.Context(), options); !problem.Has(err, code) {
				t.Errorf("on %s: got %v, want %s", options.Listen, err, code)
			}
		}
	}
	refusedAs(problem.Usage)
	s := st.StartAsGiven(t, server.Options{DataDir: options.DataDir})
	st.NewKey(t, s.Addr(), "", access.Key{Name: "admin", Role: access.Admin})
	st.Check(t, s.Close())
	if runtime.GOOS == "linux" { // elsewhere a wider bind may succeed beside the narrow one
		refusedAs(problem.Unavailable)
	}
	for host, want := range map[string]bool{"localhost": true, "127.0.0.2": true, "::1": true, "::": false, "192.0.2.1": false, "localhost.example": false} {
		if httpapi.IsLoopback(host) != want {
			t.Errorf("%s: want %v", host, want)
		}
	}
}

func TestOneServerOwnsAFolder(t *testing.T) {
	st.OnlyOnFiles(t, "it is about the data folder")
	options := server.Options{DataDir: t.TempDir()}
	first := st.Start(t, options)
	if _, err := server.Start(t.Context(), options); err == nil || !strings.Contains(err.Error(), "another process") {
		t.Fatalf("the second server got %v", err)
	}
	c := st.Connect(t, first.Addr(), "app")
	st.Publish(t, c, st.JSON("T/a/b/c", "9007199254740993"))
	st.Check(t, c.Close())
	st.Check(t, first.Close())

	// A start that fails later lets go of the folder too.
	if _, err := server.Start(t.Context(), server.Options{DataDir: options.DataDir, Listen: st.NewProxy(t, "").Addr()}); !problem.Has(err, problem.Unavailable) {
		t.Fatalf("on a port in use the server got %v", err)
	}
	st.Equal(t, "the journal", st.Payloads(st.Log(t, st.Connect(t, st.Start(t, options).Addr(), "app"))), []string{"9007199254740993"})
}

// ask sends a request to the server's own socket, whatever its Host says.
func ask(t *testing.T, s *server.Server, method, path, body string, header map[string]string, into any) int {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+s.Addr()+path, strings.NewReader(body))
	st.Check(t, err)
	for name, value := range header {
		request.Header.Set(name, value)
	}
	request.Host = header["Host"]
	answer, err := st.Web.Do(request)
	st.Check(t, err)
	defer answer.Body.Close()
	if into != nil {
		st.Check(t, json.NewDecoder(answer.Body).Decode(into))
	}
	return answer.StatusCode
}

func TestTheGuardChecksHostAndOrigin(t *testing.T) {
	s := st.Start(t, server.Options{Settings: map[string]string{"http.allowed-hosts": "ordo.test"}})
	const apply = httpapi.ApplyPath + "?dryRun=true"
	upgrade := func(name, value string) map[string]string {
		return map[string]string{"Upgrade": wire.Protocol, wire.HeaderApplication: "app", name: value}
	}
	for _, test := range []struct {
		method, path string
		header       map[string]string
		want         int
	}{
		{"GET", httpapi.HealthPath, nil, 200},
		{"GET", httpapi.HealthPath, map[string]string{"Host": "LOCALHOST:1"}, 200},
		{"GET", httpapi.HealthPath, map[string]string{"Host": "[::1]:1"}, 200},
		{"GET", httpapi.HealthPath, map[string]string{"Host": "ordo.test:1"}, 200},
		{"GET", httpapi.HealthPath, map[string]string{"Host": "page.test"}, 403},
		{"GET", httpapi.StatusPath, map[string]string{"Host": "127.0.0.1.page.test"}, 403},
		{"POST", apply, nil, 200},
		{"POST", apply, map[string]string{"Origin": "http://" + s.Addr()}, 200},
		{"POST", apply, map[string]string{"Origin": "https://ordo.test"}, 200},
		{"POST", apply, map[string]string{"Origin": "http://page.test"}, 403},
		{"POST", apply, map[string]string{"Origin": "http://127.0.0.1:1"}, 403},
		{"POST", apply, map[string]string{"Origin": "null"}, 403},
		{"GET", wire.Path, upgrade("Origin", "http://page.test"), 403},
		{"GET", wire.Path, upgrade("Host", "page.test"), 403},
		{"GET", wire.Path, upgrade("Upgrade", "ordo/2"), 426},
		{"GET", wire.Path, upgrade(wire.HeaderApplication, "ordo"), 403},
		{"GET", wire.Path, upgrade(wire.HeaderApplication, "a%2Fb"), 400},
	} {
		var body string
		if test.method == http.MethodPost {
			body = copier("copy", "topic: In", "topic: Out/a/b/c")
		}
		if got := ask(t, s, test.method, test.path, body, test.header, nil); got != test.want {
			t.Errorf("%s %s with %v: got %d, want %d", test.method, test.path, test.header, got, test.want)
		}
	}
}

func TestApplyOverHTTPChangesNothingUnlessAllIsWell(t *testing.T) {
	s := st.Start(t, server.Options{Settings: map[string]string{"http.max-body-bytes": "1KiB"}})
	file := copier("copy", "topic: In", "topic: Out/a/b/c")
	head := st.Status(t, s.Addr()).SequenceNumber
	for _, test := range []struct {
		query, body string
		status      int
		says        string
	}{
		{"?dryRun=true", file, 200, ""},
		{"?dryRun=1", file, 200, ""},
		{"?dryRun=yes", file, 400, "true or false"},
		{"?file=mine.yaml", strings.Replace(file, "BUS_TERMINAL", "BUS_TERMNAL", 1), 400, "mine.yaml:4:"},
		{"", file + strings.Repeat("\n", 1024), 413, "http.max-body-bytes"},
	} {
		var failure httpapi.Failure
		status := ask(t, s, http.MethodPost, httpapi.ApplyPath+test.query, test.body, nil, &failure)
		if status != test.status || !strings.Contains(failure.Message, test.says) {
			t.Errorf("%s: got %d %q, want %d %q", test.query, status, failure.Message, test.status, test.says)
		}
	}
	if status := st.Status(t, s.Addr()); status.SequenceNumber != head || len(status.Workflows) != 0 {
		t.Errorf("the server has changed: %+v", status)
	}
}
