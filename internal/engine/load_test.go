package engine_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
)

const sessionFile = `{
  "sessionId": "shop", "name": "Shop", "description": "Orders", "initiator": "me", "projectPath": "/srv",
  "tags": {"team": "ops"}, "supervisors": ["boss"],
  "workflows": {
    "take": {
      "workflowId": "take", "description": "Takes orders", "groupColors": {"g": "teal"}, "admission": {},
      "nodes": [
        {"nodeId": "out", "type": "CONSOLE_TERMINAL", "config": null},
        {"nodeId": "wait", "type": "DELAY", "config": {"delayMs": 5, "engine": {"onError": "ROUTE"}}, "group": "g", "color": "sky"},
        {"nodeId": "in", "type": "api-trigger"}
      ],
      "edges": [{"source": "in", "target": "wait"}, {"source": "wait", "target": "out"}]
    }
  }
}`

func TestSessionLoadsWithItsWarnings(t *testing.T) {
	s, err := engine.Load("shop.json", []byte(sessionFile), catalogue())
	must(t, err)
	w := s.Workflow("take")
	want(t, "ids", []string{w.SessionID, w.Nodes[0].ID, w.Nodes[1].ID, w.Nodes[2].ID}, []string{"shop", "in", "wait", "out"})
	want(t, "decoded options", fmt.Sprint(w.Node("wait").Options), "5ms")
	want(t, "warnings", s.Warnings.Error(), `shop.json:3:43: supervisors are not supported, and have no effect; remove them
shop.json:6:103: admission is not supported, and has no effect; remove it
shop.json:9:9: no edge carries port "error" of node "wait"; add an edge with sourcePort "error"`)
}

func TestBareWorkflowJoinsTheDefaultSession(t *testing.T) {
	want(t, "session", start(t, graph("in>out"), engine.Options{}).Workflow.SessionID, "default")
}

func TestAllProblemsAreToldAtOnceWithPlaceAndMend(t *testing.T) {
	_, err := engine.Load("orders.yaml", []byte(`workflowId: orders
nodes:
  - nodeId: in
    type: API_TRIGGER
  - nodeId: pack
    type: DELAY
    config:
      delayMS: 5
      engine: {retry: {maxAttempts: 11}}
  - nodeId: ship
    type: CONSOLE_TERMNAL
edges:
  - {source: in, target: pack, sourcePort: dxfault}
  - {source: pakc, target: ship}
`), catalogue())
	want(t, "problems", fmt.Sprint(err), `orders.yaml:8:7: node "pack" has no field "delayMS"; did you mean "delayMs"?
orders.yaml:9:37: "maxAttempts" of "retry" of "engine" of node "pack" cannot be 11; use 10 or less
orders.yaml:11:11: "CONSOLE_TERMNAL" is not a node type; did you mean "CONSOLE_TERMINAL"?
orders.yaml:13:44: node "in" has no port "dxfault"; did you mean "default"?
orders.yaml:14:14: the edge's source "pakc" is not a node; did you mean "pack"?`)
}

func TestRefusals(t *testing.T) {
	session := func(old, replacement string) string { return strings.Replace(sessionFile, old, replacement, 1) }
	policy := func(text string) string { return line("PASS {engine: " + text + "}") }
	many := func(n int) string { return "[" + strings.Repeat("{},", n) + "]" }
	loose := node.Define("LOOSE", node.Processor, "", func(_ *struct{}, f *node.Fields) {
		f.Text(new(string), "note", "")
		f.Group("auth", "", func(f *node.Fields) { f.Strings(new([]string), "Api-Key", "") })
	}, func(*struct{}, *node.Setup) node.Plan {
		return node.Plan{Handle: pass, Ports: []string{"default", "left"}, MustWire: []string{"default"}}
	})
	types := catalogue(loose).Withhold("APPROVE", "is switched off", "switch it on")
	for _, c := range []struct{ file, cause string }{
		{"[]", "must be an object"},
		{session(`"name"`, `"extra": 1, "name"`), `the session has no field "extra"`},
		{session(`"initiator": "me",`, ""), `lacks the field "initiator"`},
		{session(`"description": "Takes orders",`, ""), `the workflow lacks the field "description"`},
		{session(`"Shop"`, `"  "`), "is blank"},
		{session(`"Shop"`, `"`+strings.Repeat("é", 257)+`"`), "longer than 256"},
		{session(`"/srv"`, `"`+strings.Repeat("x", 1025)+`"`), "longer than 1024"},
		{session(`"shop"`, `"a/b"`), `holds "/"`},
		{session(`"shop"`, `"."`), "would drop out of a URL"},
		{forks(17, "default"), `after node "in" would make more than 65536 copies`},
		{line(`MAPPER {mapping: {a: &e "'` + strings.Repeat("x", 9000) + `'"` + numbered(", k%d: *e", 60) + "}}"), "expressions come to more than 512 KiB"},
		{line("BRANCH {cases: {" + numbered("k%d: p%[1]d, ", 2001) + "}, selector: payload}"), "it has 2001 ports"},
		{forks(200, "*"), "more than 65536 copies"},
		{session(`"take":`, `"a..b":`), `holds "/"`},
		{session(`"ops"`, "1"), `tag "team" must be text`},
		{session(`"sky"`, `"blue"`), "not a colour"},
		{session(`"teal"`, `"blue"`), "not a colour"},
		{session(`["boss"]`, "["+strings.Repeat("1,", 20)+"1]"), "has 21 supervisors"},
		{"{sessionId: s, name: n, description: d, initiator: i, projectPath: p, workflows: {}}", "has no workflow"},
		{"{workflowId: w, edges: [], nodes: []}", "has 0 nodes"},
		{"{workflowId: w, edges: [], nodes: " + many(501) + "}", "has 501 nodes"},
		{strings.Replace(graph("in>out"), "edges:\n", "edges:\n"+strings.Repeat("- {}\n", 2000), 1), "has 2001 edges"},
		{graph("in>x x>out", "x PASS", "x PASS"), `node id "x" is already used on line 4`},
		{graph("in>out in:default>out"), "is already on line"},
		{graph("in>out in>nowhere"), `target "nowhere" is not a node`},
		{graph("in>x x>out x:error>out", "x PASS"), "set engine.onError to ROUTE"},
		{graph("in>x x:*>out", "x LOOSE"), "needs an edge that names it"},
		{line("APPROVE"), "APPROVE is switched off; switch it on"},
		{line("LOOP {targetPluginId: APPROVE}"), "APPROVE is switched off"},
		{line("LOOP {targetPluginId: DELAY, targetConfig: {delayMs: 0}}"), "cannot be 0"},
		{line("LOOP {targetPluginId: API_TRIGGER}"), "name a processor"},
		{line("LOOP {targetPluginId: WINDOW}"), "cannot run inside another node"},
		{line("LOOP"), `lacks the option "targetPluginId"`},
		{graph("in>out", "x PASS"), `no edge leads to node "x"`},
		{graph("in>out in>x", "x PASS"), `no edge leaves node "x"`},
		{graph("x>out", "x PASS"), "has no trigger"},
		{graph("in>x", "x PASS"), "has no terminal"},
		{graph("in>out in>t t>out", "t API_TRIGGER"), "no edge can lead to it"},
		{graph("in>t t>out", "t CONSOLE_TERMINAL"), "no edge can leave it"},
		{graph("in>a a>b b>c c>a c>out", "a PASS", "b PASS", "c PASS"), "cycle: a -> b -> c -> a"},
		{graph("in>a a>a a>out", "a PASS"), "cycle: a -> a"},
		{line("LOOSE {auth: {Api-Key: [hunter2]}}"), `literal secret under "Api-Key"`},
		{line("LOOSE {note: '******'}"), "holds the mask"},
		{line("DELAY {delayMs: '5'}"), "must be a number"},
		{line("DELAY {delayMs: 1.5}"), "cannot be 1.5"},
		{line("PASS {timeoutSeconds: 0}"), "cannot be 0"},
		{policy("SpEL"), "must be an object"},
		{policy("{retries: {}}"), `has no field "retries"`},
		{policy("{retry: {maxAttempts: 0}}"), "use 1 or more"},
		{policy("{retry: {retryOn: [A], noRetryOn: [A]}}"), "in both retryOn and noRetryOn"},
		{policy("{retry: {maxBackoffMs: 30000}}"), "maxBackoffMs must be below"},
		{policy("{onError: SKIP}"), `cannot be "SKIP"`},
		{policy("{failureBudget: {maxFailures: 1, windowMs: 1}}"), "set onError to CONTINUE or ROUTE"},
		{policy("{onError: CONTINUE, failureBudget: {maxFailures: 1}}"), `lacks the option "windowMs"`},
		{policy("{elementTimeoutMs: 30000}"), "below the idle time-out"},
		{policy("{elementTimeoutMs: 5, deadlineMs: 5}"), "below deadlineMs"},
		{policy("{edgeBuffer: {size: 100001}}"), "use 100000 or less"},
		{policy("{echoOutput: 'no'}"), "must be true or false"},
		{graph("in>t", "t CONSOLE_TERMINAL {engine: {retry: {}}}"), "only for processors"},
	} {
		_, err := engine.Load("w.yaml", []byte(c.file), types)
		list, _ := errors.AsType[problem.List](err)
		if !strings.Contains(list.Error(), c.cause) || strings.Contains(list.Error(), "hunter2") {
			t.Errorf("want a problem with %q, got: %v", c.cause, err)
		}
		for _, p := range list {
			if strings.Count(p.At, ":") != 2 || p.Mend == "" {
				t.Errorf("no line, column or mend in: %v", p)
			}
		}
	}
}

func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

// forks is a row of nodes, each of which reaches the next both directly and by way of another.
func forks(count int, port string) string {
	edges, members := "", []string{}
	for i, from := 0, "in"; i < count; i++ {
		edges += fmt.Sprintf(" %s:%s>a%d a%[3]d>b%[3]d %[1]s>b%[3]d", from, port, i)
		from, members = fmt.Sprint("b", i), append(members, fmt.Sprintf("a%d PASS", i), fmt.Sprintf("b%d PASS", i))
	}
	return graph(fmt.Sprintf("%s b%d>out", edges, count-1), members...)
}

func TestForksWithinTheLimitLoad(t *testing.T) {
	start(t, forks(16, "default"), engine.Options{})
	// A message leaves by one port, so these forks make no copies.
	routed := strings.NewReplacer("PASS, config: {}", "PASS, config: {engine: {onError: ROUTE}}", `a0, sourcePort: "error"`, "a0")
	start(t, routed.Replace(forks(200, "error")), engine.Options{})
}

func TestForksThatAreGatheredAgainDoNotMultiply(t *testing.T) {
	const stages, width = 6, 10
	edges, members, from := "", []string{}, "in"
	for i := range stages {
		gather := fmt.Sprint("g", i)
		for j := range width {
			check := fmt.Sprintf("c%d_%d", i, j)
			edges, members = edges+fmt.Sprintf(" %s>%s %[2]s>%s", from, check, gather), append(members, check+" PASS")
		}
		from, members = gather, append(members, fmt.Sprintf("%s AGGREGATE {size: %d}", gather, width))
	}
	if _, err := engine.Load("w.yaml", []byte(graph(edges+" "+from+">out", members...)), catalogue()); err != nil {
		t.Error(err)
	}
}

func TestASpaceAtTheEndOfAnIDIsOnlyWarnedOf(t *testing.T) {
	s, err := engine.Load("shop.json", []byte(strings.ReplaceAll(sessionFile, `"out"`, `"out "`)), catalogue())
	must(t, err)
	if s.Workflow("take").Node("out ") == nil || !strings.Contains(s.Warnings.Error(), `the id "out " starts or ends with a space`) {
		t.Errorf("the warnings are: %v", s.Warnings)
	}
}
