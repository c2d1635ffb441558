package outside_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/engine/enginetest"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes/outside"
	"github.com/ordo-bus/ordo/internal/nodes/outside/reach"
	"github.com/ordo-bus/ordo/internal/nodes/terminal"
	"github.com/ordo-bus/ordo/internal/nodes/trigger"
	"github.com/ordo-bus/ordo/message"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// secret is the value of decrypted:key. Every kind of escaping changes it, but none changes its ends.
const secret = `hush"/ &<é-quiet`

func wantNoSecret(t *testing.T, text string) {
	t.Helper()
	if strings.Contains(text, "hush") || strings.Contains(text, "quiet") {
		t.Errorf("the secret shows in %s", text)
	}
}

func base() *node.Catalogue { return node.NewCatalogue(trigger.API, terminal.Console) }

// workflow returns the smallest workflow around one node, called "it".
func workflow(t *testing.T, typeName, configYAML string) string {
	t.Helper()
	var report document.Report
	config := document.Parse("config.yaml", []byte(configYAML), &report)
	if err := report.Err(); err != nil {
		t.Fatal(err)
	}
	nodes := fmt.Sprintf("{nodeId: in, type: API_TRIGGER}, {nodeId: it, type: %s, config: %s}", typeName, config.JSON())
	edges := "{source: in, target: it}"
	if typeName != "NOTIFY_TERMINAL" {
		nodes, edges = nodes+", {nodeId: out, type: CONSOLE_TERMINAL}", edges+`, {source: it, target: out, sourcePort: "*"}`
	}
	return fmt.Sprintf("{workflowId: w, nodes: [%s], edges: [%s]}", nodes, edges)
}

// trial is a run, with all that its node "it" emitted and all that it logged.
type trial struct {
	*enginetest.Host
	t        *testing.T
	ports    []string
	messages []message.Message
	err      error

	mu  sync.Mutex
	log string
}

func start(t *testing.T, catalogue *node.Catalogue, file string) *trial {
	t.Helper()
	r := &trial{t: t}
	variables := map[string]string{"ORDO_SECRET_KEY": secret, "ORDO_VAR_BASE": "http://api.test"}
	r.Host = enginetest.New(t, catalogue, file, engine.Options{
		Environment: &expr.Environment{Lookup: func(name string) (string, bool) {
			if value, found := variables[name]; found {
				return value, true
			}
			return os.LookupEnv(name)
		}},
		OnOutput: func(from *engine.Node, port string, output node.Item) {
			if from.ID == "it" {
				r.ports, r.messages = append(r.ports, port), append(r.messages, output.Message)
			}
		},
		OnLog: func(entry engine.LogEntry) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.log += entry.Text + "\n"
		},
	})
	return r
}

func startNode(t *testing.T, policy outside.Policy, typeName, config string) *trial {
	t.Helper()
	return start(t, base().With(outside.Types(policy)...), workflow(t, typeName, config))
}

// try sends payloads through one node, to the end of the run.
func try(t *testing.T, policy outside.Policy, typeName, config string, payloads ...string) *trial {
	t.Helper()
	r := startNode(t, policy, typeName, config)
	r.Send(payloads...)
	return r.end()
}

// end also holds every run to the rule on secrets.
func (r *trial) end() *trial {
	r.t.Helper()
	r.err = r.Drain()
	wantNoSecret(r.t, fmt.Sprint(r.err, r.log))
	for _, m := range r.messages {
		wantNoSecret(r.t, fmt.Sprint(m.Payload(), m.Envelope()))
	}
	return r
}

// want checks each output: its port, then the JSON at each path; "" is the whole payload.
func (r *trial) want(paths string, outputs ...string) {
	r.t.Helper()
	if r.err != nil {
		r.t.Fatalf("the run failed: %v", r.err)
	}
	var got []string
	for i, m := range r.messages {
		line := r.ports[i]
		for path := range strings.SplitSeq(paths, " ") {
			v := expr.FromJSON(m.Payload().Bytes())
			if path != "" {
				v, _ = v.At(path)
			}
			line += " " + v.String()
		}
		got = append(got, line)
	}
	if diff := cmp.Diff(outputs, got); diff != "" {
		r.t.Errorf("outputs (-want +got):\n%s", diff)
	}
}

func (r *trial) wantFailure(class *node.Class, text string) {
	r.t.Helper()
	if r.err == nil || node.ClassOf(r.err) != class || !strings.Contains(r.err.Error(), text) {
		r.t.Errorf("got the error %v (%s), want a %s with %q", r.err, node.ClassOf(r.err).SimpleName(), class.SimpleName(), text)
	}
}

func wantRefused(t *testing.T, catalogue *node.Catalogue, typeName, config, text string) {
	t.Helper()
	if _, err := engine.Load("test.yaml", []byte(workflow(t, typeName, config)), catalogue); err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("loading %s %s: got %v, want %q", typeName, config, err, text)
	}
}

// network is a made-up one. Its dialer records the address asked for and always
// connects to one mock on loopback, so no request can go anywhere else.
type network struct {
	policy outside.Policy

	mu       sync.Mutex
	dialed   []string
	requests []seen
}

type seen struct {
	*http.Request
	body string
}

var addresses = map[string][]string{
	"api.test": {"127.0.0.2"}, "other.test": {"127.0.0.3"}, "localhost": {"127.0.0.1"},
	"cloud.test": {"169.254.169.254"}, "mapped.test": {"::ffff:169.254.169.254"}, "mixed.test": {"169.254.169.254", "127.0.0.4"},
}

func newNetwork(t *testing.T, handle http.HandlerFunc) *network {
	t.Helper()
	n := &network{}
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		n.mu.Lock()
		n.requests = append(n.requests, seen{r, string(body)})
		n.mu.Unlock()
		if handle != nil {
			handle(w, r)
		}
	}))
	t.Cleanup(mock.Close)
	n.policy.Resolve = func(_ context.Context, host string) (found []netip.Addr, _ error) {
		for _, address := range addresses[host] {
			found = append(found, netip.MustParseAddr(address))
		}
		return found, nil
	}
	n.policy.Dial = func(ctx context.Context, _, address string) (net.Conn, error) {
		n.mu.Lock()
		n.dialed = append(n.dialed, address)
		n.mu.Unlock()
		return new(net.Dialer).DialContext(ctx, "tcp", mock.Listener.Addr().String())
	}
	return n
}

func (n *network) seen() []seen {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.requests)
}

func (n *network) takeDialed() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	dialed := strings.Join(n.dialed, " ")
	n.dialed = nil
	return dialed
}

func hosts(t *testing.T, entries string) reach.Hosts {
	t.Helper()
	h, err := reach.ParseHosts(strings.Fields(entries)...)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}
