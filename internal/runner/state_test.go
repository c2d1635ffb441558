package runner_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/nodes/waiting"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runner"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

const ask = "ask WAIT_FOR_SIGNAL signal: go"

func (s *site) approve(signal runner.Signal) {
	s.t.Helper()
	st.Check(s.t, s.Answer(s.ctx, signal.SessionID, signal.WorkflowID, signal.Ticket, waiting.Answer{Data: "fine"}))
}

func TestSignalsKeepTheirTicketsAndClocksAndAreAnsweredInAnyOrder(t *testing.T) {
	s := newSite(t)
	s.apply(chain("w", ask))
	large := fmt.Sprintf("%q", strings.Repeat("x", 1<<20+5))
	s.publish("In/a/b/c", "1", large, "3")
	s.settle(3)
	describe := func() (all []string) {
		for _, w := range s.signals() {
			all = append(all, fmt.Sprint(w.Ticket, w.NodeID, w.Name, w.Until.UnixNano(), w.Cause, w.Message))
		}
		return all
	}
	before, signals := describe(), s.signals()
	s.restart()
	st.Equal(t, "the signals after a restart", describe(), before)
	if one, err := s.SignalsOf(s.ctx, "default", "w", signals[2].Ticket); err != nil || len(one) != 1 || one[0].Cause != signals[2].Cause {
		t.Errorf("by its ticket, got %v and %v", one, err)
	}
	s.approve(signals[2])
	s.restart()
	s.approve(signals[1])
	if err := s.Answer(s.ctx, "default", "w", signals[2].Ticket, waiting.Answer{}); !problem.Has(err, problem.Conflict) {
		t.Errorf("a second answer gave %v", err)
	}
	if w := s.settle(1); w.StateBytes > 4<<10 {
		t.Errorf("the large message has left %d bytes behind", w.StateBytes)
	}
	s.wantOut("3", large)
	out := s.log("Out")[0]
	if data, _ := out.Metadata().Text("signal.data"); data != "fine" || out.Envelope().ID != signals[2].Message.Envelope().ID {
		t.Errorf("the output is %s", out)
	}
}

func TestASlowServiceHoldsBackOnlyItsOwnMessage(t *testing.T) {
	s := newSite(t)
	s.apply(chain("w", "call SERVICE"))
	s.publish("In/a/b/c", append([]string{`"slow"`}, numbers(1000, "%d")...)...)
	s.settle(1)
	s.restart()
	close(s.slow)
	s.settle(0)
	out := st.Payloads(s.log("Out"))
	st.Equal(t, "the quick ones", slices.Sorted(slices.Values(out[:len(out)-1])), slices.Sorted(slices.Values(numbers(1000, "%d"))))
	st.Equal(t, "the last one", out[1000:], []string{`"slow"`})
}

func TestAWindowIsClosedByOneTick(t *testing.T) {
	s := newSite(t)
	s.apply(chain("w", "window AGGREGATE by: window, windowMs: 50", "map MAPPER mapping: {items: payload.items}"))
	last := s.publish("In/a/b/c", "1", "2", "3")
	s.settle(0)
	s.wantOut(`{"items":[1,2,3]}`)
	out, ticks := s.log("Out")[0], s.log("ordo.tick")
	if h := out.Header(); h.PublicationNanoTime == 0 || h.PublicationNanoTime > h.SequencerNanoTime {
		t.Errorf("the output was published at %d and sequenced at %d", h.PublicationNanoTime, h.SequencerNanoTime)
	}
	if len(ticks) != 1 || ticks[0].Header().SequenceNumber > out.Header().SequenceNumber || out.Header().CauseSequenceNumber != last {
		t.Errorf("the ticks are %v and the output is %s", ticks, out)
	}
	st.Equal(t, "the inputs", out.Inputs(), []uint64{last - 2, last - 1})
}

func TestTheExampleMakesOneMinuteBarsAcrossARestart(t *testing.T) {
	file, err := os.ReadFile("../../examples/price-bars/workflow.yaml")
	st.Check(t, err)
	s := newSite(t)
	start := time.Now().Add(time.Hour).Truncate(time.Minute).UTC()
	trade := func(second int, symbol string, price, quantity int) {
		s.ahead.Store(int64(time.Until(start.Add(time.Duration(second) * time.Second))))
		s.publish("Trade/x/y/"+symbol, fmt.Sprintf(`{"symbol":%q,"price":%d,"qty":%d}`, symbol, price, quantity))
	}
	s.apply(string(file))
	trade(1, "A", 10, 1)
	trade(5, "B", 70, 7)
	trade(20, "A", 14, 2)
	s.settle(3)
	s.restart()
	trade(30, "A", 9, 3)
	trade(45, "A", 11, 4)
	trade(61, "A", 12, 5)
	s.settle(1)
	st.Equal(t, "the bars", st.Payloads(s.log("Bar")), []string{
		fmt.Sprintf(`{"symbol":"A","start":%q,"open":10,"high":14,"low":9,"close":11,"volume":10}`, start.Format(time.RFC3339)),
		fmt.Sprintf(`{"symbol":"B","start":%q,"open":70,"high":70,"low":70,"close":70,"volume":7}`, start.Format(time.RFC3339)),
	})
}

func TestOneInputSpansCommitsOfABoundedSize(t *testing.T) {
	const parts = 40_000
	s := newSite(t)
	s.apply(chain("w", "split SPLITTER itemsPath: payload"))
	s.publish("In/a/b/c", "["+strings.Join(numbers(parts, "%d"), ",")+"]")
	s.await("some parts are out", func(w runner.Status) bool { return w.Outputs > 0 })
	s.restart()
	s.settle(0)
	s.wantOut(numbers(parts, "%d")...)
	size, commits := 0, 0
	for _, r := range slices.SortedFunc(slices.Values(slices.Concat(s.records("Out"), s.records("ordo.state"), s.records("ordo.commit"))), bySequence) {
		if size += len(r); size > 5<<20 {
			t.Fatalf("a commit has over %d bytes", size)
		} else if !r.Continues() {
			size, commits = 0, commits+1
		}
	}
	if commits < 4 {
		t.Errorf("there were only %d commits", commits)
	}
}

func bySequence(a, b wire.Record) int { return int(int64(a.Sequence() - b.Sequence())) }

func TestAStatelessWorkflowStoresOnlyItsPosition(t *testing.T) {
	s := newSite(t)
	s.apply(chain("w", "map MAPPER mapping: {n: payload}"))
	for range 20 {
		s.publish("In/a/b/c", "1")
		s.settle(0)
	}
	if state := s.log("ordo.state"); len(state) != 1 {
		t.Errorf("its state was written %d times", len(state))
	}
}

func TestTwoTriggersEachTakeAMessageOnceWhileOneHasNoRoom(t *testing.T) {
	const count = engine.QueueSize + 50
	file := func(concurrency int) string {
		return fmt.Sprintf(`
workflowId: w
nodes:
- {nodeId: quick, type: BUS_TRIGGER, config: {topic: In}}
- {nodeId: held, type: BUS_TRIGGER, config: {topic: In}}
- {nodeId: ask, type: WAIT_FOR_SIGNAL, config: {signal: go, concurrency: %d}}
- {nodeId: out, type: BUS_TERMINAL, config: {topic: Out/a/b/c}}
edges: [{source: quick, target: out}, {source: held, target: ask}, {source: ask, target: out}]`, concurrency)
	}
	s := newSite(t)
	s.apply(file(1))
	s.publish("In/a/b/c", numbers(count, "%d")...)
	s.await("the queue is full", func(w runner.Status) bool { return w.Outputs == engine.QueueSize+2 })
	s.restart()
	s.apply(file(count))
	s.settle(count)
	s.wantOut(numbers(count, "%d")...)
}

func TestWorkflowsShareTheStoreAndAFailureTakesItsUpdateBack(t *testing.T) {
	s := newSite(t)
	count := "count KV_STORE op: incr, key: n, into: seen"
	s.apply(chain("a", count, "map MAPPER mapping: {n: payload.seen.value / payload.by}"))
	s.publish("In/a/b/c", `{"by":1}`, `{"by":0}`)
	s.stopped()
	s.apply(chain("b", "in BUS_TRIGGER topic: Other", count, "map MAPPER mapping: {n: payload.seen.value}"))
	s.publish("Other/a/b/c", "{}")
	st.Eventually(t, "the other has counted", func() bool { return len(s.log("Out")) == 2 })
	s.restart()
	s.apply(chain("a", count, "map MAPPER mapping: {n: payload.seen.value}"))
	s.settle(0)
	s.wantOut(`{"n":1}`, `{"n":2}`, `{"n":3}`)
}

func TestWhatAChangedFileDoesWithHeldState(t *testing.T) {
	const once, items = "once DEDUPE key: payload", "map MAPPER mapping: {items: payload.items}"
	s := newSite(t)
	s.apply(chain("w", once, "batch AGGREGATE size: 10", items, ask))
	s.publish("In/a/b/c", "1", "2", "3")
	s.settle(3)
	changed := func(want engine.Handover, nodes ...string) {
		t.Helper()
		tried, err := s.Apply("test.yaml", []byte(chain("w", nodes...)), true)
		st.Check(t, err)
		if got := s.apply(chain("w", nodes...)).Held; got != want || tried.Workflows[0].Held != want {
			t.Fatalf("the dry run said %+v and the apply %+v, want %+v", tried.Workflows[0].Held, got, want)
		}
		s.restart()
	}
	changed(engine.Handover{Kept: 3, KeysKept: 3}, once, "batch AGGREGATE size: 10", items, "more FILTER condition: true", ask)
	changed(engine.Handover{Regrouped: 3, KeysKept: 3}, once, "batch AGGREGATE size: 2", items, ask)
	s.publish("In/a/b/c", "1")
	s.settle(2)
	changed(engine.Handover{Kept: 1, Stranded: 1, KeysForgotten: 3}, "batch AGGREGATE size: 2", items)
	s.publish("In/a/b/c", "1")
	s.settle(0)
	s.wantOut(`{"items":[3,1]}`)
	if l := s.letters(); len(l) != 1 || l[0].NodeID != "ask" || l[0].Message.Payload().String() != `{"items":[1,2]}` {
		t.Fatalf("the letters are %+v", l)
	}

	s.publish("In/a/b/c", "4")
	s.settle(1)
	if change := s.apply(strings.Replace(chain("w"), "BUS_TRIGGER, config: {topic: In}", "API_TRIGGER", 1)); change.Dropped != 1 || s.Workflows()[0].StateBytes != 0 {
		t.Errorf("taking the trigger away gave %+v and %+v", change, s.Workflows()[0])
	}
}

func TestTooMuchStateMakesOnlyThatWorkflowWait(t *testing.T) {
	// A workflow may make two more commits before it sees that it must wait. The budget leaves room for those, and for b.
	s := newSite(t, func(s *site) { s.options.StateBytes = 30 << 20 })
	s.apply(chain("a", ask))
	s.apply(chain("b", "in BUS_TRIGGER topic: Other", "wait DELAY delayMs: 1, concurrency: 9", "out BUS_TERMINAL topic: Copy/a/b/c"))
	inputs := numbers(120, `"%d`+strings.Repeat("x", 100<<10)+`"`)
	s.publish("In/a/b/c", inputs...)
	s.await("it waits", func(w runner.Status) bool { return w.State == runner.Waiting })
	s.publish("Other/a/b/c", inputs[:30]...)
	st.Eventually(t, "the other has done all", func() bool { return s.Workflows()[1].Outputs == 30 })
	s.await("it has done all", func(w runner.Status) bool {
		for _, signal := range s.signals() {
			s.approve(signal)
		}
		return w.Outputs == uint64(len(inputs)) && w.State == runner.Running
	})
	s.wantOut(inputs...)
}

func TestStateThatOnlyGrowsStopsTheWorkflow(t *testing.T) {
	s := newSite(t, func(s *site) { s.options.StateBytes = 3 << 20 })
	s.apply(chain("w", "batch AGGREGATE size: 1000"))
	s.publish("In/a/b/c", numbers(30, `"%d`+strings.Repeat("x", 100<<10)+`"`)...)
	if w := s.stopped(); !strings.Contains(w.Error, "hold fewer") {
		t.Errorf("the error is %q", w.Error)
	}
	s.apply(chain("w", "batch AGGREGATE size: 3", "map MAPPER mapping: {n: payload.count}"))
	s.settle(0)
	s.wantOut(slices.Repeat([]string{`{"n":3}`}, 10)...)
}

func TestFilesThatAServerRefuses(t *testing.T) {
	s := newSite(t)
	hook := func(id string) string {
		return strings.Replace(chain(id), "BUS_TRIGGER, config: {topic: In}", "WEBHOOK_TRIGGER, config: {path: p, secret: 'decrypted:s'}", 1)
	}
	s.apply(hook("first"))
	for file, want := range map[string]string{
		chain("w", "kv KV_STORE op: get, key: '${decrypted:s}'"):  "would put a secret into a message",
		chain("w", "look BUS_LOOKUP topic: '${payload.t}/a/b/c'"): "the Type of a lookup",
		chain("w", "look BUS_LOOKUP topic: ordo.key"):             "Ordo's own",
		hook("second"): `"first" already has a webhook`,
	} {
		if _, err := s.Apply("test.yaml", []byte(file), false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func cause(m message.Message) uint64 { return m.Header().CauseSequenceNumber }

func TestListingSignalsAddsNothingToTheJournal(t *testing.T) {
	s := newSite(t)
	s.apply(chain("w", "some FILTER condition: payload == 1", ask))
	s.publish("In/a/b/c", "1")
	s.settle(1)
	// A workflow that has been quiet for a while commits by itself, so one round may be spoilt.
	st.Eventually(t, "a listing makes no commit", func() bool {
		ignored := s.publish("In/a/b/c", "2")
		s.await("it has read that", func(w runner.Status) bool { return w.Position >= ignored })
		if got := s.signals(); len(got) != 1 {
			t.Fatalf("got %+v", got)
		}
		head, _ := s.bus.Relay.Head()
		return head.Sequence == ignored
	})
}
