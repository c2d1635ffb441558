package nodes_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/engine/enginetest"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes"
	"github.com/ordo-bus/ordo/message"
)

// outcome sends one payload through one node. It returns the port and payload
// that came out, "dropped", or the failure's class.
func outcome(t *testing.T, typ, config, payload string) string {
	t.Helper()
	h := enginetest.New(t, nodes.Catalogue(), around(t, nodes.Catalogue().Lookup(typ), config), engine.Options{})
	if err := h.Offer(enginetest.Message(payload).WithMetadata(message.Metadata{}.WithText("a.b", "eu"))); err != nil {
		return node.ClassOf(err).SimpleName()
	}
	if len(h.Results) == 0 {
		return "dropped"
	}
	m := h.Results[0].Message
	return m.Route().SourcePort() + " " + m.Payload().String()
}

func TestFilter(t *testing.T) {
	const payload = `{"n":5,"none":null,"who":{"name":"O'Neil"}}`
	const passed, simple = "default " + payload, "language: simple\ncondition: "
	for config, want := range map[string]string{
		`condition: payload.n > 4`:                         passed,
		`condition: "#payload.n > 5"`:                      "dropped",
		"condition: payload.none\ndiscardPort: rest":       "rest " + payload,
		`condition: payload.absent > 4`:                    "FilterEvaluationException",
		`condition: payload.who`:                           "FilterEvaluationException",
		"condition: payload.absent > 4\nstrictMode: false": "dropped",
		"condition: true\nengine: {onError: CONTINUE}":     passed,
		"condition: payload.n exists\nengine: SIMPLE":      passed,
		simple + `payload.who.name == 'O''Neil'`:           passed,
		simple + `payload.n=='5'`:                          passed,
		simple + `payload.none == 'null'`:                  "dropped",
		simple + `payload.none exists`:                     "dropped",
		simple + `payload.n.deeper exists`:                 "dropped",
		simple + `metadata.a.b == 'eu'`:                    passed,
		simple + `payload.who.name matches 'O.\w+'`:        passed,
		simple + `payload.who.name matches 'Neil'`:         "dropped",
		simple + `payload.n matches '\d'`:                  passed,
	} {
		if got := outcome(t, "FILTER", config, payload); got != want {
			t.Errorf("%q\n got %s\nwant %s", config, got, want)
		}
	}
}

func TestMapper(t *testing.T) {
	for _, c := range []struct{ config, payload, want string }{
		{`mapping: {z: payload.id, a.x: payload.p, a.y: 2}`, `{"id":9007199254740993,"p":1.10}`, `default {"z":9007199254740993,"a":{"x":1.10,"y":2}}`},
		{`{dropOriginal: false, mapping: {a: payload.b, b: payload.a, c.e: 1}}`, `{"c":{"d":0},"a":1,"b":2}`, `default {"c":{"d":0,"e":1},"a":2,"b":1}`},
		{`{dropOriginal: false, mapping: {n: payload.size()}}`, `[4,5]`, `default {"value":[4,5],"n":2}`},
		{`mapping: {a: "payload['a']", at: "metadata['a.b']"}`, `{}`, `default {"a":null,"at":"eu"}`},
		{`{strictMode: false, mapping: {a.b: "payload['a']", c: 1 / 0}}`, `{}`, `default {}`},
		{`mapping: {a: payload.a}`, `{}`, "RuntimeException"},
		{`mapping: {a: payload.a}`, `{"a":`, "RuntimeException"},
		{`mapping: {a: payload}`, strings.Repeat("[", 512) + strings.Repeat("]", 512), "IllegalArgumentException"},
	} {
		if got := outcome(t, "MAPPER", c.config, c.payload); got != c.want {
			t.Errorf("%s on %.40s\n got %.200s\nwant %s", c.config, c.payload, got, c.want)
		}
	}
}

func TestMapperFailureIsCausedBySpel(t *testing.T) {
	h := enginetest.New(t, nodes.Catalogue(), around(t, nodes.Catalogue().Lookup("MAPPER"), `mapping: {a: payload.a}`), engine.Options{})
	err := h.Offer(enginetest.Message(`{}`))
	if !node.Matches(err, []string{"SpelEvaluationException"}) || !strings.Contains(err.Error(), `the target "a"`) {
		t.Errorf("got %v", err)
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	for _, c := range []struct{ typ, config, want string }{
		{"FILTER", `{}`, `lacks the option "condition"`},
		{"FILTER", `condition: payload.a >`, `"condition" of node "it", at character`},
		{"FILTER", `condition: [a]`, "must be text"},
		{"FILTER", `{condition: a, language: REGO}`, `cannot be "REGO"; use one of SpEL, SIMPLE`},
		{"FILTER", `{condition: a, language: SpEL, engine: SpEL}`, "has both"},
		{"FILTER", `{condition: true, discardPort: default}`, "cannot be the discardPort"},
		{"FILTER", `{condition: payload.a > 1, language: SIMPLE}`, "not a SIMPLE condition"},
		{"FILTER", `{condition: payload.a == 'x' and payload.b == 'y', language: SIMPLE}`, "not a SIMPLE condition"},
		{"FILTER", `{condition: payload.a matches '(', language: SIMPLE}`, "not a regular expression"},
		{"MAPPER", `{mode: TEMPLATE, mapping: x}`, "mode TEMPLATE is not supported"},
		{"MAPPER", `{mode: SCRIPT, mapping: x}`, "mode SCRIPT is not supported"},
		{"MAPPER", `mapping: payload`, "must be an object"},
		{"MAPPER", `mapping: {}`, "the mapping is empty"},
		{"MAPPER", `mapping: {a..b: 1}`, "cannot be a target"},
		{"MAPPER", `mapping: {a: 1 +}`, `"a" of node "it"`},
	} {
		_, err := engine.Load("w.yaml", []byte(around(t, nodes.Catalogue().Lookup(c.typ), c.config)), nodes.Catalogue())
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.config, err, c.want)
		}
	}
}

func TestThePageNamesEveryEngineOptionAndItsExampleRuns(t *testing.T) {
	page, err := os.ReadFile("../../docs/workflows.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, option := range engine.PolicyOptions()[1].Members {
		if !strings.Contains(string(page), option.Name+"`") {
			t.Errorf("docs/workflows.md does not mention %s", option.Name)
		}
	}
	example := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(page)[1]
	h := enginetest.New(t, nodes.Catalogue(), string(example), engine.Options{})
	h.Send(`{"id":1,"total":5}`, `{"id":2,"total":100,"name":"Ada"}`, `{"total":200}`)
	if got, want := fmt.Sprint(h.Payloads(), h.Results[1].Terminal), `[{"order":2,"customer":{"name":"Ada"}} {"total":200}]failed`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
