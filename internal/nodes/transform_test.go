package nodes_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/engine/enginetest"
	"github.com/ordo-bus/ordo/message"
)

func TestMapperTemplate(t *testing.T) {
	const payload = `{"name":"<O'N>","zero":0,"id":9007199254740993,"m":{"z":1,"a":2.0},"l":[{"s":"A"},{"s":"B"}],"none":[]}`
	for template, text := range map[string]string{
		`{{payload.name}} {{{payload.name}}} {{payload.absent.x}}{{! note }}`:                       `&lt;O&#x27;N&gt; <O'N> `,
		`{{payload.id}} {{{payload.m}}} {{metadata.[a.b]}} {{sourceNodeId}}`:                        `9007199254740993 {z=1, a=2.0} eu in`,
		`{{#each payload.m}}{{@key}}:{{this}}{{#unless @last}},{{/unless}}{{/each}}`:                `z:1,a:2.0`,
		`{{#each payload.l as |line i|}}{{i}}{{@index}}{{line.s}}{{s}}{{../payload.zero}}{{/each}}`: `00AA011BB0`,
		`{{#each payload.none}}x{{else}}empty{{/each}}`:                                             `empty`,
		`{{#if payload.zero}}a{{else if payload.l}}b{{else}}c{{/if}}`:                               `b`,
		`{{#with payload}}{{l.[1].s}}{{l.length}}{{lookup m "z"}}{{@root.payload.zero}}{{/with}}`:   `B210`,
		`{{#payload.l}}{{s}}{{/payload.l}}{{^payload.none}}-{{/payload.none}}  {{~payload.zero}}`:   `AB-0`,
	} {
		check(t, "MAPPER", []behaviour{{"mode: TEMPLATE\nmapping: " + strconv.Quote(template), payload, "default " + strconv.Quote(text)}})
	}
	check(t, "MAPPER", []behaviour{
		{`{mode: TEMPLATE, dropOriginal: false, mapping: {a.b: "{{payload.n}}"}}`, `{"n":1}`, `default {"n":1,"a":{"b":"1"}}`},
		{`{mode: TEMPLATE, mapping: x}`, `{`, "RuntimeException"},
		{`{mode: TEMPLATE, mapping: x, strictMode: false}`, `{`, `default ""`},
		{`{mode: TEMPLATE, mapping: {a: x}, strictMode: false}`, `{`, `default {}`},
	})
}

func TestRunawayTemplateIsStopped(t *testing.T) {
	t.Parallel()
	h := start(t, around(t, "MAPPER", "mode: TEMPLATE\nmapping: '"+strings.Repeat("{{#each @root.payload}}", 9)+strings.Repeat("{{/each}}", 9)+"'"))
	if err := h.Offer(enginetest.Message(list(100))); err == nil || !strings.Contains(err.Error(), "took more than 1s") {
		t.Errorf("got %v", err)
	}
}

func TestMapperScript(t *testing.T) {
	const script = "mode: SCRIPT\nmapping: "
	check(t, "MAPPER", []behaviour{
		{script + `"[payload.z, metadata['a.b'], message.sourceNodeId, typeof require]"`, `{"z":1}`, `default [1,"eu","in","undefined"]`},
		{script + `payload.z++; payload`, `{"z":1,"a":2}`, `default {"z":2,"a":2}`},
		{"dropOriginal: false\n" + script + `"({a: {c: 1}, n: 2})"`, `{"id":9007199254740993,"a":{"b":0}}`, `default {"id":9007199254740993,"a":{"c":1},"n":2}`},
		{script + `throw new Error('no')`, `1`, "RuntimeException"},
		{script + `let a = 1`, `1`, "RuntimeException"},
		{"strictMode: false\n" + script + `nothing.x`, `1`, "default {}"},
		{"strictMode: false\ndropOriginal: false\n" + script + `nothing.x`, `1`, "default 1"},
	})
}

func TestMapperSetsTheEnvelope(t *testing.T) {
	h := start(t, chain(`MAPPER {mapping: {a: 1}, envelope: {priority: "${payload.p}", ttlMs: 1500, replyTo: "to-${payload.p}", correlationId: "${payload.none}", formatIndicator: text/csv}}`))
	must(t, h.Offer(enginetest.Message(`{"p":3}`).WithEnvelope(message.Envelope{CorrelationID: "kept"})))
	want(t, "envelope", values(t, h, "{priority, expiration, replyTo, correlationId, formatIndicator}"),
		fmt.Sprintf(`[3,%d,"to-3","kept","text/csv"]`, enginetest.Epoch.Add(1500*time.Millisecond).UnixMilli()))
	if err := h.Offer(enginetest.Message(`{"p":"high"}`)); err == nil || !strings.Contains(err.Error(), `priority cannot be "high"`) {
		t.Errorf("got %v", err)
	}
}

func TestContentFilter(t *testing.T) {
	check(t, "CONTENT_FILTER", []behaviour{
		{`paths: ["#payload.b.c", a]`, `{"a":1.10,"b":{"c":null,"d":1}}`, `default {"b":{"c":null},"a":1.10}`},
		{`paths: [a]`, `[{"a":1,"b":1},{"a":2}]`, `default {"a":1}, default {"a":2}`},
		{`paths: [a]`, `[{"a":1},{}]`, "WorkflowExecutionException"},
		{`paths: [metadata.absent]`, `{}`, "WorkflowExecutionException"},
		{`{paths: [a], errorPort: bad}`, `{}`, "bad {}"},
		{`{paths: [a, b], strictMode: false}`, `{"a":1,"c":1}`, `default {"a":1}`},
		{`{paths: [a], strictMode: false}`, `{`, `default {`},
		{`{mode: EXCLUDE, paths: [x.y, a.b], flatten: true}`, `{"a":{"b":1,"c":{"d":[{}]},"e":{}},"a.e":3}`, `default {"a.c.d":[{}],"a.e":3}`},
	})
	labels := message.Metadata{}.WithText("a.b", "1").WithText("c", "2")
	for config, wanted := range map[string]string{
		`{paths: [headers.a.b]}`:                 `["a.b","id","traceId","timestamp"]`,
		`{mode: EXCLUDE, paths: [metadata.a.b]}`: `["c"]`,
		`{mode: EXCLUDE, paths: [c]}`:            `["a.b","c"]`,
	} {
		h := start(t, chain("CONTENT_FILTER "+config))
		must(t, h.Offer(enginetest.Message(`{}`).WithMetadata(labels)))
		want(t, config, values(t, h, "metadata.keySet()"), wanted)
	}
}

func TestParse(t *testing.T) {
	check(t, "PARSE", []behaviour{
		{`{}`, `" {\"b\": 1.10, \"a\": 1e400}"`, `default {"b":1.10,"a":1e400}`},
		{`{from: payload.t, into: a.b}`, `{"t":"[1]"}`, `default {"t":"[1]","a":{"b":[1]}}`},
		{`{}`, `"{"`, "IllegalArgumentException"},
		{`{}`, `{"a":1}`, "IllegalArgumentException"},
		{`errorPort: bad`, `"{"`, `bad "{"`},
		{`strictMode: false`, `""`, "dropped"},
		{`format: JSONL`, `"{\"a\":1}\n{\"a\":2}\n"`, `default [{"a":1},{"a":2}]`},
		{`format: CSV`, `"a;b\r\n1,50;x\r\n2,25;\r\n"`, `default [{"a":1.50,"b":"x"},{"a":2.25,"b":null}]`},
		{`{format: CSV, types: a=text}`, `"a,b\n1,2\n"`, `default [{"a":"1","b":2}]`},
		{`format: CSV`, `""`, `default []`},
		{`format: CSV`, `"a,b\n1,\"2\n"`, "IllegalArgumentException"},
	})
	h := start(t, chain("PARSE"))
	must(t, h.Offer(message.New(message.Topic{}, message.Bytes([]byte(`{"raw": true}`)))))
	want(t, "from plain bytes", h.Payloads(), []string{`{"raw":true}`})
}
