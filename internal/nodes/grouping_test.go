package nodes_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/engine/enginetest"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes"
	"github.com/ordo-bus/ordo/message"
)

const (
	split  = "SPLITTER {itemsPath: payload}"
	rejoin = "AGGREGATE {by: sequence}"
	// slowly holds each message for as many seconds as its payload says.
	slowly = `WAIT_FOR_SIGNAL {signal: s, timeoutSeconds: "${payload}", onTimeout: CONTINUE}`
	group  = "{payload.items, payload.complete, payload.missing}"
)

func TestSplitter(t *testing.T) {
	check(t, "SPLITTER", []behaviour{
		{`itemsPath: payload`, `[1.10,null,[2]]`, "default 1.10, default null, default [2]"},
		{`itemsPath: "#payload"`, `{"a":1}`, `default {"a":1}`},
		{`itemsPath: payload`, `[]`, "dropped"},
		{`itemsPath: payload`, `null`, "WorkflowExecutionException"},
		{`{itemsPath: payload.x, strictMode: false}`, `{}`, "dropped"},
		{`{itemsPath: payload.l, headerMapping: {a: "payload['x']"}}`, `{"l":[1]}`, "WorkflowExecutionException"},
		{`{itemsPath: payload.l, headerMapping: {a: payload.x}, strictMode: false}`, `{"l":[1]}`, "default 1"},
	})
	h := start(t, chain("SPLITTER {itemsPath: payload.l, headerMapping: {order: payload.id}}"))
	must(t, h.Offer(enginetest.Message(`{"id":7,"l":[1]}`).WithEnvelope(message.Envelope{
		Priority: 2, ReplyTo: "r", FormatIndicator: "f", Expiration: 1 << 50, FailureReason: "old", Metadata: message.Metadata{}.WithText("a", "b"),
	})))
	want(t, "a part", values(t, h, "{metadata.order, metadata.a, priority, replyTo, formatIndicator, expiration, failureReason}"), `[7,"b",2,"r","f",1125899906842624,null]`)
}

func TestRejoinSortsAndTellsWhatIsMissing(t *testing.T) {
	h := start(t, chain(split, "FILTER {condition: payload > 0}", slowly, rejoin))
	h.Send("[3,0,1,2]", "[]", "[0,0]")
	h.Advance(2 * time.Second)
	h.Restart()
	h.Advance(time.Second)
	want(t, "groups", values(t, h, group), "[[],true,[]] [[],false,[1,2]] [[3,1,2],false,[2]]")
	want(t, "envelope", values(t, h, "{sequenceId, sequenceSize, metadata['parentId'], metadata.sourceIds.size()}"), "[null,0,null,0] [null,0,null,0] [null,0,null,3]")
	want(t, "unfinished", h.Unfinished(), 0)
}

func TestSplitsNest(t *testing.T) {
	h := start(t, chain(split, split, rejoin, "MAPPER {mapping: {sum: payload.items.sum()}}", rejoin))
	h.Send("[[1,2],[],[4]]")
	want(t, "group", values(t, h, group), `[[{"sum":3},{"sum":0},{"sum":4}],true,[]]`)
}

func TestLatePartsJoinNoOtherGroup(t *testing.T) {
	h := start(t, chain(split, slowly, "AGGREGATE {by: sequence, timeoutMs: 5000}"))
	h.Send("[1,20]", "[20,20]")
	h.Advance(10 * time.Second)
	h.Restart()
	h.Advance(time.Minute)
	want(t, "groups", values(t, h, group), "[[1],false,[2]] [[20],false,[1]] [[20,20],true,[]]")
	if ids := strings.Fields(values(t, h, "id")); ids[0] == ids[1] {
		t.Error("two results of one split share an id")
	}
	want(t, "keys left", len(h.State().Nodes[3].Memory), 0)
}

func TestDeadLetterHoldsItsGroupUntilDroppedOrTimedOut(t *testing.T) {
	var letters []engine.DeadLetter
	h := enginetest.New(t, nodes.Catalogue(), chain(split, "FILTER {condition: 6 / payload > 0, engine: {onError: ROUTE}}", "AGGREGATE {by: sequence, timeoutMs: 5000}"),
		engine.Options{OnDeadLetter: func(l engine.DeadLetter) { letters = append(letters, l) }})
	h.Send("[1,0]", "[0,2]")
	want(t, "while they are kept", len(h.Results), 0)
	h.Discard(letters[1])
	h.Advance(5 * time.Second)
	h.Discard(letters[0])
	want(t, "groups", values(t, h, group), "[[2],false,[1]] [[1],false,[2]]")
}

func TestPartsFromAnotherWorkflowAreRejoinedByTheirEnvelope(t *testing.T) {
	h := start(t, chain(rejoin))
	part := func(id string, number, size int) error {
		return h.Offer(enginetest.Message(fmt.Sprint(number)).WithEnvelope(message.Envelope{SequenceID: id, SequenceNumber: number, SequenceSize: size}))
	}
	must(t, errors.Join(part("a", 2, 2), part("b", 3, 3), part("a", 2, 2), part("a", 1, 2), h.Drain()))
	want(t, "groups", values(t, h, "{correlationId, sequenceId, "+group+"}"), `["a",null,[[1,2],true,[]]] ["b",null,[[3],false,[1,2]]]`)
	h = start(t, chain(rejoin))
	want(t, "a vast size", node.ClassOf(part("c", 1, 1<<30)), node.IllegalArgument)
}

func TestAggregateByCount(t *testing.T) {
	h := start(t, chain("AGGREGATE {size: 2, timeoutMs: 1000}"))
	must(t, h.Offer(enginetest.Message("1").WithEnvelope(message.Envelope{ReplyTo: "r"})))
	h.Advance(900 * time.Millisecond)
	h.Send("2", "3")
	h.Advance(999 * time.Millisecond)
	want(t, "before the second group's time", len(h.Results), 1)
	h.Advance(time.Millisecond)
	h.Send("4")
	must(t, h.Drain())
	want(t, "groups", values(t, h, "{payload.items, replyTo}"), "[[1,2],null] [[3],null] [[4],null]")
}

func TestAggregateByCorrelation(t *testing.T) {
	h := start(t, chain("AGGREGATE {by: correlation, size: 2}"))
	for i, id := range []string{"a", "b", "", "a"} {
		must(t, h.Offer(enginetest.Message(fmt.Sprint(i)).WithEnvelope(message.Envelope{CorrelationID: id, SequenceID: "s"})))
	}
	must(t, h.Drain())
	want(t, "groups", values(t, h, "{payload.items, payload.complete, correlationId, sequenceId}"), `[[2],true,null,null] [[0,3],true,"a",null] [[1],false,"b",null]`)
}

// pushAt pushes a payload so many seconds into an hour that is long past.
func pushAt(t *testing.T, h *enginetest.Host, second int, payload string) {
	t.Helper()
	at := time.Date(2020, time.March, 1, 12, 0, second, 0, time.UTC)
	must(t, h.Push(h.Workflow.Node("in"), node.DefaultPort, enginetest.Message(payload), engine.Origin{Time: at}))
}

func TestWindowsDependOnMessageTimeAlone(t *testing.T) {
	const window = "AGGREGATE {by: window, windowMs: 60000, key: payload % 2}"
	for _, file := range []string{chain(window), chain("DELAY {delayMs: 3600000}", window)} {
		h := enginetest.New(t, nodes.Catalogue(), file, engine.Options{HostKeepsMessageTime: true, Deadline: engine.NoLimit})
		for _, second := range []int{0, 1, 58, 60, 119, 200} {
			pushAt(t, h, second, fmt.Sprint(second))
			h.Restart()
		}
		h.Advance(24 * time.Hour)
		h.AdvanceMessageTime(time.Date(2020, time.March, 1, 12, 3, 59, 0, time.UTC))
		want(t, "windows", values(t, h, "{payload.start.substring(14), payload.key, payload.items}"),
			`["00:00Z",0,[0,58]] ["00:00Z",1,[1]] ["01:00Z",0,[60]] ["01:00Z",1,[119]]`)
		want(t, "still held", h.Unfinished(), 1)
	}
}

func TestShortWindowsFeedLongOnes(t *testing.T) {
	h := enginetest.New(t, nodes.Catalogue(), chain("AGGREGATE {by: window, windowMs: 1000}", "AGGREGATE {by: window, windowMs: 3000}"),
		engine.Options{HostKeepsMessageTime: true})
	for second := range 7 {
		pushAt(t, h, second, fmt.Sprint(second))
	}
	want(t, "windows", values(t, h, "payload.items.![items[0]]"), "[0,1,2] [3,4,5]")
}

func TestASlowChildKeepsALargeListFromFillingTheRun(t *testing.T) {
	const size = 3000
	for _, source := range []string{split, "CONTENT_FILTER {mode: EXCLUDE, paths: [a]}"} {
		h := start(t, chain(source, "DELAY {delayMs: 1}"))
		h.Send(list(size))
		for range 10 {
			if h.Unfinished() > engine.QueueSize+2 {
				t.Fatalf("%s: %d messages are under way", source, h.Unfinished())
			}
			h.Advance(size / 10 * time.Millisecond)
			h.Restart()
		}
		want(t, source, len(h.Results), size)
	}
}

func TestPartsOfALargeAggregateDoNotEachCarryItsSourceIDs(t *testing.T) {
	h := start(t, chain(split, rejoin, "SPLITTER {itemsPath: payload.items}", "FILTER {condition: sequenceNumber == 1}"))
	h.Send(list(10), list(1000))
	want(t, "carried", values(t, h, "metadata.containsKey('sourceIds')"), "true false")
}

// BenchmarkSplitAndRejoin shows that the time for an item does not grow with their number.
func BenchmarkSplitAndRejoin(b *testing.B) {
	for _, size := range []int{10_000, 100_000, 1_000_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			input := list(size)
			for b.Loop() {
				h := start(b, chain(split, "MAPPER {mapping: {n: payload + 1}}", rejoin))
				h.Send(input)
				must(b, h.Drain())
				want(b, "result", values(b, h, "{payload.count, payload.complete}"), fmt.Sprintf("[%d,true]", size))
				h.Results = nil
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*size), "ns/item")
		})
	}
}
