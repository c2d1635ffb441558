//go:build !natsjournal

package server_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/cluster"
	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/natstest"
	"github.com/ordo-bus/ordo/internal/runs"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

// nodeSettings suit a single NATS server, and a machine that may starve the test.
func nodeSettings(more map[string]string) map[string]string {
	settings := map[string]string{"nats.replicas": "1", "cluster.takeover-after": "30s"}
	maps.Copy(settings, more)
	return settings
}

// cutLease is for a test that waits for a term to be lost.
const cutLease = "4s"

// polling is a rate of requests that waiting for a condition does not reach.
const polling = 1_000_000

// logbook keeps what a node logs.
type logbook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logbook) logger() *slog.Logger { return slog.New(slog.NewTextHandler(l, nil)) }

func (l *logbook) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logbook) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// member is a node with an address that outlasts it, and its own link to NATS.
type member struct {
	*server.Server
	options server.Options
	link    *natstest.Proxy
}

// pair is two nodes of a bus that has keys. No error may be logged by either.
type pair struct {
	t               *testing.T
	ctx             context.Context
	active, standby *member
	admin           string
	keys            map[string]string // by application
	app             *client.Client
}

func newPair(t *testing.T, settings map[string]string) *pair {
	p := &pair{t: t, ctx: st.Context(t), keys: map[string]string{}}
	nats, log := natstest.Start(t, natstest.Options{}), &logbook{}
	t.Cleanup(func() {
		if t.Failed() || strings.Contains(log.String(), "level=ERROR") {
			t.Errorf("the nodes logged:\n%s", log)
		}
	})
	start := func(name string) *member {
		m := &member{link: natstest.NewProxy(t, nats.URL())}
		m.options = server.Options{
			Journal: m.link.URL(), Listen: fmt.Sprint("127.0.0.1:", natstest.Port(t)), Settings: nodeSettings(settings), Logger: log.logger().With("node", name),
		}
		p.start(m)
		t.Cleanup(func() { _ = m.Close() }) // after the clients, which would wait for it
		return m
	}
	p.active = start("first")
	p.admin = st.NewKey(t, p.active.Addr(), "", access.Key{Name: "admin", Role: access.Admin, RequestsPerMinute: polling})
	p.standby = start("second")
	p.app = p.connect("app")
	return p
}

// start gives the node an empty folder.
func (p *pair) start(m *member) {
	p.t.Helper()
	s, err := server.Start(p.ctx, m.options)
	st.Check(p.t, err)
	m.Server = s
}

// key returns an application's, which it makes if need be.
func (p *pair) key(application string) string {
	p.t.Helper()
	if p.keys[application] == "" {
		secret := st.NewKey(p.t, p.active.Addr(), p.admin, access.Key{Name: application, Role: access.Admin, RequestsPerMinute: polling})
		st.Eventually(p.t, "the standby knows the key", func() bool {
			status, _ := st.Ask(p.t, "GET", "http://"+p.standby.Addr()+httpapi.StatusPath, secret, nil)
			return status == http.StatusOK
		})
		p.keys[application] = secret
	}
	return p.keys[application]
}

// connect returns a client of these nodes, or else of both, the active one first.
func (p *pair) connect(application string, at ...*member) *client.Client {
	p.t.Helper()
	if at == nil {
		at = []*member{p.active, p.standby}
	}
	options := client.Options{Key: p.key(application), Timeout: st.Patience}
	for _, m := range at {
		options.Servers = append(options.Servers, m.Addr())
	}
	return st.ConnectWith(p.t, options)
}

// try returns status 0 if the node does not answer. Headers are names and values in turn.
func (p *pair) try(at *member, method, path, body string, headers ...string) (status int, answer string) {
	request, err := http.NewRequestWithContext(p.ctx, method, "http://"+at.Addr()+path, strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	headers = append(headers, "Authorization", "Bearer "+p.admin, "Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := st.Web.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(text)
}

// ask goes through the standby.
func (p *pair) ask(method, path, body string, headers ...string) string {
	p.t.Helper()
	status, answer := p.try(p.standby, method, path, body, headers...)
	if status/100 != 2 {
		p.t.Fatalf("%s %s: got %d %s", method, path, status, answer)
	}
	return answer
}

func decoded[T any](t *testing.T, text string) (value T) {
	t.Helper()
	st.Check(t, json.Unmarshal([]byte(text), &value))
	return value
}

func (p *pair) status(of *member) httpapi.Status {
	p.t.Helper()
	status, answer := p.try(of, "GET", httpapi.StatusPath, "")
	if status != http.StatusOK {
		p.t.Fatalf("the status is %d %s", status, answer)
	}
	return decoded[httpapi.Status](p.t, answer)
}

func (p *pair) awaitRole(m *member, role string) {
	p.t.Helper()
	st.Eventually(p.t, m.Addr()+" is "+role, func() bool {
		s := p.status(m).Cluster
		return s.Role == role && s.Ready && s.Active == p.active.Addr()
	})
}

// awaitTakeover returns once the standby is the active node.
func (p *pair) awaitTakeover() {
	p.t.Helper()
	p.active, p.standby = p.standby, p.active
	p.awaitRole(p.active, cluster.Active)
}

// heal has a node that was cut off come back as the standby.
func (p *pair) heal() {
	p.t.Helper()
	p.standby.link.Heal()
	p.awaitRole(p.standby, cluster.Standby)
}

func (p *pair) loseTerm() {
	p.active.link.Cut()
	p.awaitTakeover()
	p.heal()
}

func (p *pair) handOver() {
	st.Check(p.t, p.active.Close())
	p.awaitTakeover()
	p.start(p.standby)
	p.awaitRole(p.standby, cluster.Standby)
}

func (p *pair) apply(files ...string) {
	p.t.Helper()
	for _, file := range files {
		st.Check(p.t, p.active.Apply(p.ctx, "test.yaml", []byte(file)))
	}
}

func (p *pair) publish(topic, format string, args ...any) uint64 {
	p.t.Helper()
	return st.Publish(p.t, p.app, st.JSON(topic, format, args...))
}

// awaitLog waits until the journal has so many messages that a filter selects, or more.
func (p *pair) awaitLog(filter string, count int) (found []message.Message) {
	p.t.Helper()
	st.Eventually(p.t, fmt.Sprintf("there are %d of %s", count, filter), func() bool {
		found = st.Log(p.t, p.app, filter)
		return len(found) >= count
	})
	return found
}

func (p *pair) startRun(workflow string, headers ...string) string {
	p.t.Helper()
	return decoded[httpapi.Success[httpapi.RunID]](p.t, p.ask("POST", httpapi.StartPath, runRequest(workflow, "{}"), headers...)).Data.ExecutionID
}

func (p *pair) runs(query string) []runs.Summary {
	p.t.Helper()
	return decoded[httpapi.Success[[]runs.Summary]](p.t, p.ask("GET", "/api/executions?"+query, "")).Data
}

func (p *pair) awaitSuccess(id string) {
	p.t.Helper()
	var run runs.Status
	st.Eventually(p.t, "the run has ended", func() bool {
		run = decoded[httpapi.Success[runs.Status]](p.t, p.ask("GET", "/api/executions/"+id, "")).Data
		return !run.EndTime.IsZero()
	})
	if run.Status != "SUCCESS" {
		p.t.Fatalf("the run is %+v", run)
	}
}

func (p *pair) wantMetrics(of *member, want ...string) {
	p.t.Helper()
	_, metrics := p.try(of, "GET", "/metrics", "")
	for _, line := range want {
		if !strings.Contains(metrics, "\nordo_"+line+"\n") {
			p.t.Errorf("the metrics of %s lack %s", of.Addr(), line)
		}
	}
}
