package engine_test

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/engine/enginetest"
	"github.com/ordo-bus/ordo/internal/hops"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/message"
)

var (
	uuidPattern  = regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{4}-8[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`)
	tracePattern = regexp.MustCompile(`^[0-9a-f]{32}$`)
)

func TestTriggerGivesNewIDTraceAndTimestamp(t *testing.T) {
	h := start(t, graph("in>out"), engine.Options{})
	at := enginetest.Epoch.Add(-time.Hour)
	old := enginetest.Message("1").WithEnvelope(message.Envelope{ID: "old", Timestamp: time.Unix(1, 0)})
	must(t, h.Push(h.Workflow.Node("in"), "default", old, engine.Origin{Time: at}))
	h.Send("2")
	first, second := h.Results[0].Message.Envelope(), h.Results[1].Message.Envelope()
	if !uuidPattern.MatchString(first.ID) || !tracePattern.MatchString(first.TraceID) || first.ID == second.ID || first.TraceID == second.TraceID {
		t.Errorf("identities %+v and %+v", first, second)
	}
	want(t, "the host's time", first.Timestamp, at)
	want(t, "the clock's time", second.Timestamp, enginetest.Epoch)
}

func TestTriggerKeepsATraceThatHasBegun(t *testing.T) {
	h := start(t, graph("in>out"), engine.Options{})
	must(t, h.Offer(enginetest.Message("1").WithEnvelope(message.Envelope{TraceID: "begun"})))
	want(t, "traceId", h.Results[0].Message.Envelope().TraceID, "begun")
}

func TestIDsFollowFromTheSeedAlone(t *testing.T) {
	ids := func(execution string, seed uint64) (ids []string) {
		h := start(t, graph("in>s s>out s>g g>out", "s SPLIT", "g GATHER"), engine.Options{ExecutionID: execution})
		must(t, h.Push(h.Workflow.Node("in"), "default", enginetest.Message("[1,1]"), engine.Origin{Seed: node.NewSeed("bus").Derive(seed)}))
		for _, r := range h.Results {
			ids = append(ids, r.Message.Envelope().ID)
		}
		return append(ids, h.Results[0].Message.Envelope().TraceID)
	}
	want(t, "ids in another run", ids("a", 7), ids("b", 7))
	distinct := map[string]bool{}
	for _, id := range append(ids("a", 7), ids("a", 8)...) {
		distinct[id] = true
	}
	want(t, "distinct ids", len(distinct), 8)
}

func TestProcessorKeepsIDAndTrace(t *testing.T) {
	afresh := custom(node.Plan{Handle: func(c node.Call) error {
		c.Emit("default", enginetest.Message(`"new"`))
		return nil
	}})
	h := start(t, graph("in>out in>x x>out", "x CUSTOM"), engine.Options{}, afresh)
	h.Send(`"old"`)
	wantPayloads(t, h, `"old"`, `"new"`)
	before, after := h.Results[0].Message.Envelope(), h.Results[1].Message.Envelope()
	want(t, "identity", [2]string{after.ID, after.TraceID}, [2]string{before.ID, before.TraceID})
}

func TestSplitterGivesNewIDsLinkedToTheParent(t *testing.T) {
	h := start(t, graph("in>out in>s s>out", "s SPLIT"), engine.Options{})
	h.Send("[5,6]")
	parent := h.Results[0].Message.Envelope()
	for number := 1; number <= 2; number++ {
		m := h.Results[number].Message
		part := m.Envelope()
		if part.ID == parent.ID || !uuidPattern.MatchString(part.ID) {
			t.Errorf("part %d has the id %q", number, part.ID)
		}
		want(t, "links", []string{part.TraceID, part.CorrelationID, part.SequenceID, label(m, "parentId")},
			[]string{parent.TraceID, parent.ID, parent.ID, `"` + parent.ID + `"`})
		want(t, "place", [2]int{part.SequenceNumber, part.SequenceSize}, [2]int{number, 2})
		want(t, "history", m.Route().History(), []string{"in", "s"})
	}
}

func TestAggregatorGivesANewIDAndTheFirstTrace(t *testing.T) {
	h := start(t, graph("in>out in>x x>out", "x WINDOW"), engine.Options{})
	h.Send("1", "2", "3")
	must(t, h.Drain())
	first, merged := h.Results[0].Message.Envelope(), h.Results[3]
	if id := merged.Message.Envelope().ID; id == first.ID || !uuidPattern.MatchString(id) {
		t.Errorf("the merged id is %q", id)
	}
	want(t, "traceId", merged.Message.Envelope().TraceID, first.TraceID)
	want(t, "cause", merged.Cause, 3)
	want(t, "inputs", merged.Inputs, []uint64{1, 2})
}

func TestEdgeResetsWhatANodeForges(t *testing.T) {
	labels, err := message.ParseMetadata([]byte(`{"attempt":9,"failure.message":"x","failure.other":1,"failure":2,"mine":3}`))
	must(t, err)
	forged := message.Envelope{
		ID: "id", TraceID: "trace", CorrelationID: "c", ReplyTo: "r", SequenceID: "s", SequenceNumber: 1, SequenceSize: 2,
		Priority: 3, Expiration: 1 << 60, RetryCount: 4, FormatIndicator: "f", OrigDest: "o", FailureReason: "why", ExceptionDetail: "e",
		ControlMessage: true, Metadata: labels,
	}
	forger := custom(node.Plan{Handle: func(c node.Call) error {
		c.Emit("default", c.Input().WithEnvelope(forged).WithRoute(hops.New[message.Route]("other", "boss", "vip", []string{"boss"})))
		return nil
	}})
	h := start(t, line("CUSTOM"), engine.Options{}, forger)
	h.Send("1")
	m := h.Results[0].Message
	want(t, "sourceNodeId", m.Route().SourceNodeID(), "x")
	want(t, "sourcePort", m.Route().SourcePort(), "default")
	want(t, "workflowId", m.Route().WorkflowID(), "w")
	want(t, "messageHistory", m.Route().History(), []string{"in", "x"})
	want(t, "controlMessage", m.Envelope().ControlMessage, false)
	want(t, "labels", m.Metadata().String(), `{"failure":2,"mine":3}`)
	forged.ControlMessage, forged.Metadata = false, m.Metadata()
	want(t, "fields that nodes write", m.String(), m.WithEnvelope(forged).String())
}

func TestHistoryKeepsTheLast64Nodes(t *testing.T) {
	edges, members := "in>n1 n70>out", []string{"n1 PASS"}
	for i := 2; i <= 70; i++ {
		edges, members = edges+fmt.Sprintf(" n%d>n%d", i-1, i), append(members, fmt.Sprintf("n%d PASS", i))
	}
	h := start(t, graph(edges, members...), engine.Options{})
	h.Send("1")
	history := h.Results[0].Message.Route().History()
	want(t, "history", []any{len(history), history[0], history[63]}, []any{64, "n7", "n70"})
}

func TestAttemptLabelIsSetOnlyUnderAPolicy(t *testing.T) {
	for config, attempt := range map[string]string{
		"{}": "", "{engine: {onError: FAIL}}": "", "{engine: {retry: {maxAttempts: 1}}}": "1",
		"{engine: {onError: continue}}": "1", "{engine: {elementTimeoutMs: 5}}": "1",
	} {
		seen := "not called"
		h := start(t, line("CUSTOM "+config), engine.Options{}, custom(node.Plan{Handle: func(c node.Call) error {
			seen = label(c.Input(), "attempt")
			return pass(c)
		}}))
		h.Send("1")
		want(t, config, seen, attempt)
		want(t, "labels after the next edge", h.Results[0].Message.Metadata().String(), "{}")
	}
}

func TestDeadLetterIsTheInputWithFailureLabels(t *testing.T) {
	h := start(t, graph("in>x x>out x:error>out x:error>p p>out",
		"x REFUSE {engine: {onError: ROUTE, retry: {maxAttempts: 2, backoffMs: 0}}}", "p PASS"), engine.Options{})
	h.Send(`"bad"`)
	must(t, h.Drain())
	wantPayloads(t, h, `"bad"`, `"bad"`)
	letter, later := h.Results[0].Message, h.Results[1].Message
	want(t, "labels", letter.Metadata().String(), `{"failure.attempts":2,"failure.exception":"java.io.IOException",`+
		`"failure.message":"java.io.IOException: no good","failure.time":"2030-01-02T03:04:05Z","origDest":"x","failureReason":"PROCESSING_FAILED"}`)
	want(t, "port", letter.Route().SourcePort(), "error")
	want(t, "history", letter.Route().History(), []string{"in", "x"})

	want(t, "labels off the error port", later.Metadata().String(), `{"origDest":"x","failureReason":"PROCESSING_FAILED"}`)
	e := later.Envelope()
	want(t, "fields that are not reset", []string{e.OrigDest, e.FailureReason, e.ExceptionDetail},
		[]string{"x", "PROCESSING_FAILED", "java.io.IOException: no good"})
}

func expiring(text string, after time.Duration) message.Message {
	return enginetest.Message(text).WithEnvelope(message.Envelope{Expiration: enginetest.Epoch.Add(after).UnixMilli()})
}

func TestExpiredInputIsDropped(t *testing.T) {
	for _, file := range []string{graph("in>out"), line("PASS")} {
		h := start(t, file, engine.Options{})
		must(t, h.Offer(expiring(`"due"`, 0)))
		must(t, h.Offer(expiring(`"early"`, time.Millisecond)))
		must(t, h.Offer(enginetest.Message(`"never"`).WithEnvelope(message.Envelope{Expiration: -1})))
		wantPayloads(t, h, `"early"`, `"never"`)
		want(t, "dropped", h.Nodes()[1].Dropped, 1)
	}
}

func TestExpirationIsCheckedAgainOnEachAttempt(t *testing.T) {
	h := start(t, line("REFUSE {engine: {retry: {}}}"), engine.Options{})
	must(t, h.Offer(expiring(`"bad"`, 50*time.Millisecond)))
	must(t, h.Drain())
	want(t, "counts", h.NodeStatus("x").Counts, engine.Counts{In: 1, Dropped: 1})
}

func TestPayloadLimit(t *testing.T) {
	sized := func(n int) message.Message { return message.New(message.Topic{}, message.Bytes(make([]byte, n))) }
	t.Run("is 64 MiB, and only more fails", func(t *testing.T) {
		h := start(t, line("PASS"), engine.Options{})
		must(t, h.Offer(sized(67108864)))
		want(t, "class", node.ClassOf(h.Offer(sized(67108865))).SimpleName(), "PayloadTooLargeException")
	})
	t.Run("can be turned off", func(t *testing.T) {
		must(t, start(t, line("PASS"), engine.Options{MaxPayloadBytes: engine.NoLimit}).Offer(sized(67108865)))
	})
	grow := custom(node.Plan{Handle: func(c node.Call) error {
		c.EmitPayload("default", sized(11).Payload())
		return pass(c)
	}})
	t.Run("fails the node that emits", func(t *testing.T) {
		h := start(t, line("CUSTOM"), engine.Options{MaxPayloadBytes: 10}, grow)
		failure, ok := errors.AsType[*engine.Failure](h.Offer(sized(1)))
		if !ok || failure.Node.ID != "x" || len(h.Results) > 0 {
			t.Errorf("failure %v, results %v", failure, h.Payloads())
		}
	})
	t.Run("is inside retry and onError", func(t *testing.T) {
		h := start(t, line("CUSTOM {engine: {onError: ROUTE, retry: {retryOn: IllegalStateException}}}"), engine.Options{MaxPayloadBytes: 10}, grow)
		h.Send("1")
		must(t, h.Drain())
		want(t, "attempts", label(h.Results[0].Message, "failure.attempts"), "3")
		want(t, "class", label(h.Results[0].Message, "failure.exception"), `"com.infenia.yukta.message.channel.PayloadTooLargeException"`)
	})
}

func TestOutputsAreEchoedInJavaFormAndCutAt2048Characters(t *testing.T) {
	var lines []string
	h := start(t, line("PASS {engine: {echoOutput: false}}"), engine.Options{OnLog: func(e engine.LogEntry) { lines = append(lines, e.Node.ID+" "+e.Text) }})
	h.Send(`{"a":1,"b":["x","y:\"z\","],"c":{"d":null}}`, `"`+strings.Repeat("é", 5000)+`"`)
	want(t, "log", lines, []string{`in {a=1, b=[x, y:"z",], c={d=null}}`, "in " + strings.Repeat("é", 2048)})
}

func TestFanOutSharesTheIDButNotChangesOrSeeds(t *testing.T) {
	labeller := custom(node.Plan{Handle: func(c node.Call) error {
		c.Emit("default", c.Input().WithMetadata(c.Input().Metadata().WithText("seen", "yes")))
		return nil
	}})
	h := start(t, graph("in>a in>b a>out b>out", "a CUSTOM", "b PASS"), engine.Options{}, labeller)
	h.Send("1")
	a, b := h.Results[0], h.Results[1]
	want(t, "id", a.Message.Envelope().ID, b.Message.Envelope().ID)
	want(t, "labels", []string{label(a.Message, "seen"), label(b.Message, "seen")}, []string{`"yes"`, ""})
	if a.Seed == b.Seed {
		t.Error("both arms have one idempotency key")
	}
}

// An output that nobody watches takes a shorter way through the engine.
func TestWatchingOutputsChangesNoResult(t *testing.T) {
	file := graph("in>f f>m f>out m>r r>out r:error>p p>out", "f FILTER {condition: payload.n > 0}",
		"m MAPPER {mapping: {v: payload.v}}", "r REFUSE {engine: {onError: ROUTE}}", "p PASS")
	results := func(options engine.Options) (lines []string) {
		h := start(t, file, options)
		h.Send(`{"n":0}`, `{"n":1,"v":"good"}`, `{"n":2,"v":"bad"}`)
		must(t, h.Offer(expiring(`{"n":3,"v":"fresh"}`, time.Second)))
		for _, r := range h.Results {
			lines = append(lines, fmt.Sprint(r.Message, r.Provenance))
		}
		return append(lines, fmt.Sprint(len(lines), h.NodeStatus("f").Counts, h.NodeStatus("m").Counts))
	}
	unwatched := results(engine.Options{})
	want(t, "counts", unwatched[len(unwatched)-1], "6 {4 3 0 0} {3 3 0 0}")
	want(t, "results", unwatched, results(engine.Options{OnOutput: func(*engine.Node, string, node.Item) {}}))
}
