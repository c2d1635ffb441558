package nodes_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/engine/enginetest"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes"
	"github.com/ordo-bus/ordo/internal/nodes/local"
	"github.com/ordo-bus/ordo/message"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func want[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parseConfig(t testing.TB, configYAML string) *document.Value {
	t.Helper()
	var report document.Report
	config := document.Parse("example.yaml", []byte(configYAML), &report)
	must(t, report.Err())
	return config
}

// around returns the smallest workflow that holds a node of this type, called
// "it". Its edge to the terminal carries every port, unless some are named.
func around(t testing.TB, typeName, configYAML string, ports ...string) string {
	t.Helper()
	typ := cmp.Or(nodes.Catalogue().Lookup(typeName), &node.Type{})
	members, edges := fmt.Sprintf("{nodeId: it, type: %s, config: %s},", typeName, parseConfig(t, configYAML).JSON()), ""
	if typ.Category != node.Trigger {
		members, edges = members+"{nodeId: in, type: API_TRIGGER},", edges+"{source: in, target: it},"
	}
	if len(ports) == 0 {
		ports = []string{node.EveryPort}
	}
	if typ.Category != node.Terminal {
		members += "{nodeId: out, type: CONSOLE_TERMINAL},"
		for _, port := range ports {
			edges += fmt.Sprintf("{source: it, target: out, sourcePort: %q},", port)
		}
	}
	return fmt.Sprintf("{workflowId: w, nodes: [%s], edges: [%s]}", members, edges)
}

// wired is around, with an edge for each port if the node needs them named.
func wired(t testing.TB, typeName, configYAML string) string {
	t.Helper()
	plan, _, _ := nodes.Catalogue().Lookup(typeName).Build(node.Setup{
		Config: parseConfig(t, configYAML), Catalogue: nodes.Catalogue(), Report: &document.Report{},
	})
	if len(plan.MustWire) == 0 {
		plan.Ports = nil
	}
	return around(t, typeName, configYAML, plan.Ports...)
}

// chain returns the workflow in -> n1 -> n2 ... -> out. Each step is a type and its config.
func chain(steps ...string) string {
	members, edges, last := "{nodeId: in, type: API_TRIGGER},{nodeId: out, type: CONSOLE_TERMINAL},", "", "in"
	for i, step := range steps {
		id := fmt.Sprint("n", i+1)
		typ, config, _ := strings.Cut(step, " ")
		members += fmt.Sprintf("{nodeId: %s, type: %s, config: %s},", id, typ, cmp.Or(config, "{}"))
		edges, last = edges+fmt.Sprintf("{source: %s, target: %s},", last, id), id
	}
	return fmt.Sprintf("{workflowId: w, description: d, nodes: [%s], edges: [%s{source: %s, target: out}]}", members, edges, last)
}

const secret = `hunter"2`

// withSecret has one secret, named key.
var withSecret = &expr.Environment{Lookup: func(name string) (string, bool) { return secret, name == "ORDO_SECRET_KEY" }}

func start(t testing.TB, file string) *enginetest.Host {
	t.Helper()
	return enginetest.New(t, nodes.Catalogue(), file, engine.Options{Host: new(local.Store), Environment: withSecret})
}

// outcome sends one payload, labelled a.b=eu, through one node. It returns each
// port and payload that came out, "dropped", or the failure's class.
func outcome(t *testing.T, typ, config, payload string) string {
	t.Helper()
	h := start(t, wired(t, typ, config))
	_ = h.Offer(enginetest.Message(payload).WithMetadata(message.Metadata{}.WithText("a.b", "eu"))) // Drain has the error
	if err := h.Drain(); err != nil {
		return node.ClassOf(err).SimpleName()
	}
	var outputs []string
	for _, result := range h.Results {
		outputs = append(outputs, result.Message.Route().SourcePort()+" "+result.Message.Payload().String())
	}
	return cmp.Or(strings.Join(outputs, ", "), "dropped")
}

type behaviour struct{ config, payload, want string }

func check(t *testing.T, typ string, cases []behaviour) {
	t.Helper()
	for _, c := range cases {
		if got := outcome(t, typ, c.config, c.payload); got != c.want {
			t.Errorf("%s on %.80s\n got %.300s\nwant %s", c.config, c.payload, got, c.want)
		}
	}
}

// values evaluates an expression on each result, and returns the values as JSON with a space between each two.
func values(t testing.TB, h *enginetest.Host, expression string) string {
	t.Helper()
	program, err := expr.Compile(expression)
	must(t, err)
	var texts []string
	for _, result := range h.Results {
		var scope expr.Scope
		scope.SetMessage(&result.Message)
		v, err := program.Eval(&scope)
		must(t, err)
		texts = append(texts, v.String())
	}
	return strings.Join(texts, " ")
}

func list(n int) string { return "[" + strings.Repeat("7,", n-1) + "7]" }
