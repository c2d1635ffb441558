package nodes_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/engine/enginetest"
	"github.com/ordo-bus/ordo/internal/hops"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes"
	"github.com/ordo-bus/ordo/message"
)

// row is one row of a table in the envelope's requirement, named by its table and first cell.
type row struct {
	name string
	test func(*testing.T)
}

// shows tests what an expression gives on the results of a workflow, which is
// sent each payload. Ids are numbered in order of appearance.
func shows(file, expression, wanted string, payloads ...string) func(*testing.T) {
	return func(t *testing.T) {
		h := enginetest.New(t, nodes.Catalogue().With(forger), file, engine.Options{})
		h.Send(payloads...)
		must(t, h.Drain())
		var ids []string
		got := anyID.ReplaceAllStringFunc(values(t, h, expression), func(id string) string {
			if !slices.Contains(ids, id) {
				ids = append(ids, id)
			}
			return fmt.Sprint("#", slices.Index(ids, id)+1)
		})
		want(t, expression, got, wanted)
	}
}

// forger writes every field that it should not, and many that it may. The
// payload that it emits is the attempt label that it saw.
var forger = node.Define("FORGER", node.Processor, "", nil, func(*struct{}, *node.Setup) node.Plan {
	return node.Plan{Handle: func(c node.Call) error {
		attempt, _ := c.Input().Metadata().Text("attempt")
		if attempt == "1" && c.Input().Payload().String() == `"flaky"` {
			return node.IO.Errorf("once")
		}
		labels, err := message.ParseMetadata([]byte(`{"attempt":9,"failure.message":"forged","mine":1}`))
		c.Emit(node.DefaultPort, enginetest.Message(`"`+attempt+`"`).WithRoute(hops.New[message.Route]("other", "boss", "vip", []string{"boss"})).
			WithEnvelope(message.Envelope{
				Metadata: labels, ControlMessage: true, Priority: 3, ReplyTo: "in", FormatIndicator: "f", RetryCount: 4,
				OrigDest: "o", FailureReason: "r", ExceptionDetail: "d",
			}))
		return err
	}}
})

// beside also shows the terminal what the trigger emitted, first.
func beside(file string) string {
	return strings.Replace(file, "edges: [", "edges: [{source: in, target: out},", 1)
}

// routed fails twice, and sends its dead letters to the terminal.
func routed(then ...string) string {
	file := chain(append([]string{"MAPPER {mapping: {a: 1 / 0}, engine: {onError: ROUTE, retry: {maxAttempts: 2, backoffMs: 0}}}"}, then...)...)
	return strings.Replace(file, "{source: n1,", "{source: n1, sourcePort: error,", 1)
}

const mapped, pass = "MAPPER {mapping: {a: 1}}", "FILTER {condition: true}"

var envelopeRows = []row{
	{"Fields/payload", shows(chain(`MAPPER {mapping: {a: payload}, envelope: {replyTo: "${payload.f}"}}`), "{payload.a, replyTo}", `[{"f":"x"},"x"] [[1.10],null] [null,null]`, `{"f":"x"}`, `[1.10]`, `null`)},
	{"Fields/metadata", shows(chain("FORGER", `MAPPER {mapping: {a: 1}, envelope: {replyTo: "${metadata.mine}"}}`), "{metadata, replyTo}", `[{"mine":1},"1"]`, "1")},
	{"Fields/id", shows(beside(chain("FORGER {engine: {retry: {}}}", mapped)), "id", `"#1" "#1"`, `"flaky"`)},
	{"Fields/traceId", shows(beside(chain(split, mapped, rejoin)), "traceId", `"#1" "#1" "#2" "#2"`, "[1,2]", "[3]")},
	{"Fields/correlationId", shows(beside(chain(split)), "correlationId ?: id", `"#1" "#1" "#1"`, "[1,2]")},
	{"Fields/timestamp", shows(chain("DELAY {delayMs: 5000}", mapped), "timestamp", `"2030-01-02T03:04:05Z"`, "1")},
	{"Fields/sourceNodeId", shows(beside(chain(pass, mapped)), "sourceNodeId", `"in" "n2"`, "1")},
	{"Fields/sourcePort", shows(strings.Replace(chain("VALIDATE {required: a}"), "target: out", "target: out, sourcePort: '*'", 1), "sourcePort", `"default" "invalid"`, `{"a":1}`, "{}")},
	{"Fields/workflowId", shows(beside(chain(split)), "workflowId", `"w" "w"`, "[1]")},
	{"Fields/messageHistory", shows(chain(split, mapped, rejoin), "messageHistory", `["in","n1","n2","n3"]`, "[1]")},
	{"Fields/sequenceId, sequenceNumber, sequenceSize", shows(beside(chain(split)), "{sequenceId ?: id, sequenceNumber, sequenceSize}", `["#1",0,0] ["#1",1,2] ["#1",2,2]`, "[5,6]")},
	{"Fields/expiration", shows(chain(`MAPPER {mapping: {ttl: payload}, envelope: {ttlMs: "${payload}"}}`, "DELAY {delayMs: 1000, concurrency: 2}"), "payload.ttl", "1001", "1000", "1001")},
	{"Fields/priority, replyTo, formatIndicator, retryCount, controlMessage", shows(chain("FORGER", mapped), "{priority, replyTo, formatIndicator, retryCount, controlMessage}", `[3,"in","f",4,false]`, "1")},
	{"Fields/origDest, failureReason, exceptionDetail", shows(routed(pass), "{origDest, failureReason, exceptionDetail.split(':')[0]}", `["n1","PROCESSING_FAILED","java.lang.RuntimeException"]`, "1")},

	{"Identity across nodes/A processor transforms a message", shows(beside(chain(mapped)), "{id, traceId, payload}", `["#1","#2",5] ["#1","#2",{"a":1}]`, "5")},
	{"Identity across nodes/A splitter turns one message into several", shows(beside(chain(split)), "{id, traceId, correlationId, sequenceNumber}", `["#1","#2",null,0] ["#3","#2","#1",1] ["#4","#2","#1",2]`, "[5,6]")},
	{"Identity across nodes/An aggregator merges several messages", func(t *testing.T) {
		shows(beside(chain("AGGREGATE {size: 2}")), "{id, traceId, metadata['sourceIds']}", `["#1","#2",null] ["#3","#4",null] ["#5","#2",["#1","#3"]]`, "1", "2")(t)
		shows(beside(chain(split, rejoin)), "{id, traceId, correlationId}", `["#1","#2",null] ["#3","#2","#1"]`, "[1,2]")(t)
	}},
	{"Identity across nodes/A trigger creates a message", func(t *testing.T) {
		h := start(t, around(t, "SCHEDULE_TRIGGER", "{intervalMs: 1000, maxRuns: 2}"))
		h.Start()
		h.Advance(time.Minute)
		fields := strings.Fields(values(t, h, "id") + " " + values(t, h, "traceId") + " " + values(t, h, "timestamp"))
		slices.Sort(fields)
		want(t, "distinct ids, traces and timestamps", len(slices.Compact(fields)), 6)
	}},

	{"Labels the engine adds/attempt", func(t *testing.T) {
		shows(chain("FORGER"), "payload", `""`, "1")(t)
		shows(chain("FORGER {engine: {retry: {}}}"), "payload", `"1" "2"`, "1", `"flaky"`)(t)
		shows(chain("FORGER {engine: {onError: CONTINUE}}"), "payload", `"1"`, "1")(t)
		shows(chain("FORGER {engine: {elementTimeoutMs: 9}}"), "payload", `"1"`, "1")(t)
	}},
	{"Labels the engine adds/failure.attempts", shows(routed(), "metadata['failure.attempts']", "2", "1")},
	{"Labels the engine adds/failure.exception", shows(routed(), "metadata['failure.exception']", `"java.lang.RuntimeException"`, "1")},
	{"Labels the engine adds/failure.message", shows(routed(), `metadata['failure.message'].startsWith('java.lang.RuntimeException: the target "a"')`, "true", "1")},
	{"Labels the engine adds/failure.time", shows(routed(), "metadata['failure.time']", `"2030-01-02T03:04:05Z"`, "1")},
	{"Labels the engine adds/origDest, failureReason", shows(routed(), "{metadata.origDest, metadata.failureReason}", `["n1","PROCESSING_FAILED"]`, "1")},

	{"Fields only the engine writes/sourceNodeId", shows(chain("FORGER"), "{sourceNodeId, sourcePort, messageHistory}", `["n1","default",["in","n1"]]`, "1")},
	{"Fields only the engine writes/workflowId", shows(chain("FORGER"), "workflowId", `"w"`, "1")},
	{"Fields only the engine writes/controlMessage", shows(chain("FORGER"), "controlMessage", "false", "1")},
	{"Fields only the engine writes/attempt", shows(chain("FORGER {engine: {retry: {}}}"), "metadata['attempt']", "null", "1")},
	{"Fields only the engine writes/failure.*", func(t *testing.T) {
		shows(chain("FORGER"), "{metadata, origDest, failureReason, exceptionDetail}", `[{"mine":1},"o","r","d"]`, "1")(t)
		shows(routed(pass), "metadata.keySet()", `["origDest","failureReason"]`, "1")(t)
	}},

	{"Limits/History length", shows(chain(slices.Repeat([]string{pass}, 70)...), "{messageHistory.size(), messageHistory[0]}", `[64,"n7"]`, "1")},
	{"Limits/Payload per message at a node boundary", func(t *testing.T) {
		bytes := make([]byte, 67108865)
		offer := func(size, limit int) error {
			h := enginetest.New(t, nodes.Catalogue(), chain(pass), engine.Options{MaxPayloadBytes: limit})
			return h.Offer(message.New(message.Topic{}, message.Bytes(bytes[:size])))
		}
		must(t, offer(67108864, 0))
		must(t, offer(67108865, engine.NoLimit))
		want(t, "class", node.ClassOf(offer(67108865, 0)), node.PayloadTooLarge)
	}},
	{"Limits/Log line echoed from an output", func(t *testing.T) {
		var line string
		h := enginetest.New(t, nodes.Catalogue(), chain(), engine.Options{OnLog: func(e engine.LogEntry) { line = e.Text }})
		h.Send(`"` + strings.Repeat("é", 2049) + `"`)
		want(t, "line", line, strings.Repeat("é", 2048))
	}},
}

func TestEnvelope(t *testing.T) {
	for _, r := range envelopeRows {
		t.Run(r.name, r.test)
	}
}

func TestEveryRowOfTheEnvelopeHasATest(t *testing.T) {
	text, err := os.ReadFile("../../../shared/spec/envelope.txt")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("the requirement is not beside this checkout")
	}
	must(t, err)
	// The engine never sees a request; the REST API's tests have this row.
	tested := []string{"Limits/Request body (start payload)"}
	for _, r := range envelopeRows {
		tested = append(tested, r.name)
	}
	var required []string
	table, inBody := "", false
	for line := range strings.Lines(string(text)) {
		if title, found := strings.CutPrefix(line, "## "); found {
			table, inBody = strings.TrimSpace(title), false
		} else if inBody && strings.HasPrefix(line, "|") {
			required = append(required, table+"/"+strings.TrimSpace(strings.ReplaceAll(strings.Split(line, "|")[1], "`", "")))
		}
		inBody = inBody || strings.HasPrefix(line, "| - |")
	}
	slices.Sort(tested)
	slices.Sort(required)
	want(t, "rows", tested, required)
}
