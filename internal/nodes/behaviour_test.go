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
)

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
	h := enginetest.New(t, nodes.Catalogue(), around(t, "MAPPER", `mapping: {a: payload.a}`), engine.Options{})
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
		{"MAPPER", `{mode: TEMPLATE, mapping: "{{#if a}}"}`, "cannot be used: Parse error on line 1"},
		{"MAPPER", `{mode: TEMPLATE, mapping: "{{upper a}}"}`, `"upper" is not a helper`},
		{"MAPPER", `{mode: TEMPLATE, mapping: "{{#each}}{{/each}}"}`, "each takes 1 argument"},
		{"MAPPER", `{mode: TEMPLATE, mapping: "{{> part}}"}`, "partials are not supported"},
		{"MAPPER", `{mode: SCRIPT, mapping: "1 +"}`, "the script cannot be used"},
		{"MAPPER", `{mode: SCRIPT, mapping: {a: b}}`, "must be text"},
		{"MAPPER", `{mapping: {a: 1}, envelope: {ttlMs: 0}}`, `"ttlMs" of "envelope" of node "it" cannot be 0`},
		{"MAPPER", `{mapping: {a: 1}, envelope: {priority: high}}`, `cannot be "high"`},
		{"CONSTANT_SOURCE", `variables: {a..b: 1}`, "cannot name a variable"},
		{"SCHEDULE_TRIGGER", `{}`, "either intervalMs or cron"},
		{"SCHEDULE_TRIGGER", `{intervalMs: 1, cron: "* * * * * *"}`, "either intervalMs or cron"},
		{"SCHEDULE_TRIGGER", `cron: "* * * * *"`, "it has 5 fields"},
		{"SCHEDULE_TRIGGER", `cron: "61 * * * * *"`, "not a cron expression"},
		{"SCHEDULE_TRIGGER", `cron: "0 0 0 * * FRI-MON"`, "names no days"},
		{"SCHEDULE_TRIGGER", `cron: "0 0 0 30 2 *"`, "never fires"},
		{"SCHEDULE_TRIGGER", `{cron: "@daily", zone: Mars/Olympus}`, "not a time zone"},
		{"WEBHOOK_TRIGGER", `{path: a, secret: hunter2}`, "literal secret"},
		{"WEBHOOK_TRIGGER", `{path: a, secret: "${env.HOME}"}`, "must be a reference"},
		{"WEBHOOK_TRIGGER", `{path: a/../b, secret: "decrypted:k"}`, "cannot be a hook's path"},
		{"WEBHOOK_TRIGGER", `{path: a, secret: "decrypted:k", headers: "a:b"}`, "cannot name a header"},
		{"BRANCH", `cases: {a: b}`, `needs the option "selector"`},
		{"BRANCH", `{selector: payload, cases: {}}`, "no cases"},
		{"BRANCH", `{selector: payload, cases: {a: "*"}}`, "means every port"},
		{"BRANCH", `{selector: payload, cases: {a: b}}`, `port "b" of node "it" needs an edge that names it`},
		{"BRANCH", `{mode: EXPRESSION, cases: {"1 +": b}}`, `"1 +" of node "it"`},
		{"RECIPIENT_LIST", `{}`, `needs the option "expression"`},
		{"RECIPIENT_LIST", `{mode: STATIC, recipients: []}`, `needs the option "recipients"`},
		{"RECIPIENT_LIST", `mode: EXTERNAL`, `needs the option "sourceField"`},
		{"VALIDATE", `{}`, "nothing to check"},
		{"VALIDATE", `types: {a: strng}`, `did you mean "string"?`},
		{"AGGREGATE", `{}`, `needs the option "size"`},
		{"AGGREGATE", `by: window`, `needs the option "windowMs"`},
		{"AGGREGATE", `{size: 2, key: id}`, "means nothing when grouping by count"},
		{"DELAY", `delayMs: 0`, "cannot be 0"},
		{"WAIT_FOR_SIGNAL", "signal: " + strings.Repeat("s", 129), "the limit is 128"},
		{"LOOP_STREAM", `targetPluginId: MAPPER`, `lacks the option "mapping"`},
		{"LOOP_STREAM", `targetPluginId: API_TRIGGER`, "is a TRIGGER"},
		{"LOOP_STREAM", `{targetPluginId: AGGREGATE, targetConfig: {size: 2}}`, "holds messages back"},
		{"LOOP_STREAM", `{targetPluginId: DEDUPE, maxDuration: 5s}`, "ISO 8601"},
		{"SUB_WORKFLOW", `workflowId: other`, `no workflow "other"`},
		{"CONTENT_FILTER", `paths: ["a[0]"]`, "cannot be a path"},
		{"DEDUPE", `discardPort: default`, "cannot be the discardPort"},
		{"PARSE", `delimiter: ";"`, "only for CSV"},
		{"PARSE", `{format: CSV, types: zip}`, "types:"},
		{"LLM_CALL", `{}`, "the node type LLM_CALL is one of Yukta's AI types"},
		{"MCP_TOOL_CALL", `{}`, "the node type MCP_TOOL_CALL is one of Yukta's AI types"},
		{"MAPPER", `mapping: payload`, "must be an object"},
		{"MAPPER", `mapping: {}`, "the mapping is empty"},
		{"MAPPER", `mapping: {a..b: 1}`, "cannot be a target"},
		{"MAPPER", `mapping: {a: 1 +}`, `"a" of node "it"`},
	} {
		_, err := engine.Load("w.yaml", []byte(around(t, c.typ, c.config)), nodes.Catalogue())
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
