package runner_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/runner"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// blindTracer samples nothing. Having a tracer is enough to have every message pushed.
type blindTracer struct{}

func (blindTracer) Samples(string) bool { return false }
func (blindTracer) Record(*engine.Span) {}

// maze has every turn that a shortcut takes, and every reason for which it is not taken.
const maze = `
workflowId: a
nodes:
  - {nodeId: in, type: BUS_TRIGGER, config: {topic: [In, Passed], from: START}}
  - {nodeId: also, type: BUS_TRIGGER, config: {topic: In/s/g/7, from: START}}
  - {nodeId: some, type: FILTER, config: {condition: payload.n % 7 != 0, discardPort: rest, engine: {onError: ROUTE}}}
  - nodeId: way
    type: BRANCH
    config:
      selector: payload.way
      cases: {map: map, keep: keep, both: both, whole: whole, void: void, unwired: unwired, slow: slow}
      defaultPort: map
      engine: {onError: ROUTE}
  - nodeId: map
    type: MAPPER
    config:
      mapping: {n: payload.n, a.b: payload.v, c: 12 / (payload.n % 50), at: header.sequenceNumber, s: "topic + payload.n"}
      engine: {onError: ROUTE}
  - {nodeId: keep, type: MAPPER, config: {mapping: {v: payload.v.x, twice: payload.n * 2.5}, dropOriginal: false, strictMode: false, engine: {onError: ROUTE}}}
  - {nodeId: whole, type: MAPPER, config: {mapping: {n: payload.n, id: id, trace: traceId, by: messageHistory, label: metadata.attempt}, strictMode: false}}
  - {nodeId: tag, type: MAPPER, config: {mapping: {n: payload.n}, envelope: {priority: 3}}}
  - {nodeId: out, type: BUS_TERMINAL, config: {topic: "Out${payload.n}x/${context.nodeId}/g/${header.topicId}"}}
  - {nodeId: plain, type: BUS_TERMINAL, config: {topic: "Plain/a/b/n-${header.topicId}", cacheMode: DO_NOT_CACHE, editable: true}}
  - {nodeId: gone, type: BUS_TERMINAL, config: {topic: Plain/a/b/c, void: true}}
edges:
  - {source: in, target: some}
  - {source: also, target: plain}
  - {source: some, target: way}
  - {source: way, sourcePort: map, target: map}
  - {source: way, sourcePort: keep, target: keep}
  - {source: way, sourcePort: both, target: keep}
  - {source: way, sourcePort: both, target: plain}
  - {source: way, sourcePort: whole, target: whole}
  - {source: way, sourcePort: slow, target: tag}
  - {source: way, sourcePort: void, target: gone}
  - {source: way, sourcePort: unwired, target: out}
  - {source: map, target: plain}
  - {source: keep, target: plain}
  - {source: whole, target: plain}
  - {source: tag, target: plain}
`

func randomInput(random *rand.Rand) string {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	if random.IntN(30) == 0 {
		return pick("", `{"n":1.5}`, `[1]`, `"text"`, `{"n":"a/b","way":"unwired"}`, `{"n":1,"n":2,"w\u0061y":"keep"}`)
	}
	way := pick("map", "keep", "other")
	if random.IntN(8) == 0 {
		way = pick("both", "whole", "void", "slow")
	}
	n := random.IntN(200)
	if random.IntN(10) == 0 {
		way, n = "unwired", n%3
	}
	deep := strings.Repeat("[", 511) + strings.Repeat("]", 511) // too deep for a.b
	v := pick(`null`, `-0.50e3`, `"é\n"`, `{"x":[1,{"y":true}]}`, `12345678901234567890123`, pick(`1`, deep, `"`+strings.Repeat("x", 1990)+`"`))
	return fmt.Sprintf(`{"n":%d,%s"way":%q,"v":%s}`, n, pick("", "", "", " "), way, v)
}

func TestAShortcutGivesWhatAPushDoes(t *testing.T) {
	random, first := rand.New(rand.NewPCG(1, 2)), newSite(t)
	// Its outputs come with an identity, a route and a trail.
	first.apply(chain("z", "in BUS_TRIGGER topic: Early", "out BUS_TERMINAL topic: Passed/s/g/1"))
	first.publish("Early/s/g/1", "1")
	for range 150 {
		inputs := make([]string, 10)
		for i := range inputs {
			inputs[i] = randomInput(random)
		}
		first.publish(fmt.Sprintf("%s/s/g/%d", []string{"In", "In", "Early"}[random.IntN(3)], random.IntN(9)), inputs...)
	}
	first.publish("In/s/g/1", `{"n":`)
	first.settle(0)
	var accounts [2][]string
	for i, tracer := range []engine.Tracer{nil, blindTracer{}} {
		s := newSite(t, func(s *site) {
			s.folder, s.options.Tracer, s.options.MaxPayloadBytes = first.folder.Killed(), tracer, 2040
		})
		s.apply(maze)
		status := s.settle(0)
		if status.Outputs < 1000 || status.DeadLetters < 30 {
			t.Fatalf("too little has happened: %+v", status)
		}
		accounts[i] = s.account()
	}
	st.Equal(t, "what the workflow did", accounts[0], accounts[1])
}

// account lists all that the workflow a has done, but for what depends on when it committed.
func (s *site) account() (lines []string) {
	for _, r := range s.records("*") {
		made, _ := r.Section(wire.TagEngine)
		if envelope, _ := r.Section(wire.TagEnvelope); r.Route().WorkflowID() == "a" {
			lines = append(lines, fmt.Sprintf("%q %d %d %v %v %v %v %q %q %s", r.Key(), r.Cause(), r.AppSequence(),
				r.Voided(), r.Editable(), r.ServerEdits(), r.CacheMode(), made, envelope, r.Payload()))
		}
	}
	_, g, err := s.Graph("default", "a")
	st.Check(s.t, err)
	for _, n := range g.Nodes {
		lines = append(lines, fmt.Sprint(n.NodeID, n.In, n.Out, n.Failed, n.DeadLetters))
	}
	return lines
}

func TestAShortcutDoesNotPassAMessageThatWaitsInANode(t *testing.T) {
	s := newSite(t)
	s.apply(chain("w", "some FILTER condition: 1 / (payload - 20) != 7, engine: {onError: ROUTE, retry: {maxAttempts: 2, backoffMs: 1}}") +
		"- {source: some, sourcePort: error, target: out}\n")
	inputs := numbers(40, "%d")
	s.publish("In/a/b/c", inputs...)
	s.settle(0)
	s.wantOut(inputs...)
}

func TestAMessageThatCouldTakeAShortcutStillClosesAWindow(t *testing.T) {
	s := newSite(t)
	s.apply(strings.Replace(chain("w", "few FILTER condition: payload < 0, discardPort: rest", "hour AGGREGATE by: window, windowMs: 3600000",
		"show MAPPER mapping: {items: payload.items}"), "edges:\n", "edges:\n- {source: few, sourcePort: rest, target: out}\n", 1))
	s.ahead.Store(int64(time.Until(time.Now().Truncate(time.Hour).Add(time.Hour + time.Minute))))
	early := numbers(20, "%d")
	s.publish("In/a/b/c", append([]string{"-1"}, early...)...)
	s.ahead.Add(int64(time.Hour))
	s.publish("In/a/b/c", "20")
	s.settle(0)
	s.wantOut(append(early, `{"items":[-1]}`, "20")...)
}

func TestAShortcutKeepsToTheLimitOnAMessage(t *testing.T) {
	s := newSite(t, func(s *site) { s.options.MaxMessageBytes = 4 << 10 })
	s.apply(chain("w"))
	small := numbers(20, "%d")
	large := s.publish("In/a/b/c", append(small, strings.Repeat("1", 4<<10))...)
	if status := s.stopped(); status.StoppedAt != large || !strings.Contains(status.Error, "over the limit of 4096 bytes") {
		t.Errorf("%+v", status)
	}
	s.wantOut(small...)
}

func filterAndMap(s *site) (inputs []string) {
	s.apply(chain("w", "large FILTER condition: payload.quantity >= 100", "map MAPPER mapping: {n: payload.n, value: payload.quantity * payload.price}",
		"out BUS_TERMINAL topic: 'Out/a/b/${header.topicId}'"))
	return numbers(5000, `{"n":%d,"quantity":250,"price":104,"note":"`+strings.Repeat("x", 80)+`"}`)
}

func TestAFilterAndAMapperAllocateNothingForAMessage(t *testing.T) {
	s := newSite(t)
	inputs := filterAndMap(s)
	s.publish("In/a/b/c", inputs...)
	s.settle(0)
	var before, after runtime.MemStats
	inputs = slices.Repeat(inputs, 4)
	runtime.ReadMemStats(&before)
	s.publish("In/a/b/c", inputs...)
	s.settle(0)
	runtime.ReadMemStats(&after)
	// Publishing here takes one for each input, and waiting takes some. A push would take three.
	if each := float64(after.Mallocs-before.Mallocs)/float64(len(inputs)) - 1; each >= 1 {
		t.Errorf("%.2f allocations for each message", each)
	}
}

func BenchmarkFilterAndMap(b *testing.B) {
	s := newSite(b)
	inputs := filterAndMap(s)
	b.ReportAllocs()
	for n := 0; n < b.N; n += len(inputs) {
		s.publish("In/a/b/c", inputs...)
	}
	s.settle(0)
}

func TestCommitsThatFallTogetherOnAFullDiskAreStoredOnce(t *testing.T) {
	const count = 52 // of 64 KiB, which is three commits and some more
	s := newSite(t)
	s.apply(chain("w", `map MAPPER mapping: {n: payload, pad: "'x' * 65536"}`))
	s.publish("In/a/b/c", "-1")
	s.settle(0)
	done := func() uint64 {
		_, g, _ := s.Graph("default", "w")
		return g.Nodes[2].In - 1
	}
	other, err := s.bus.Names.Type("Other", wire.SchemaBytes, s.bus.Sequencer)
	st.Check(t, err)
	var failed, overtaken atomic.Bool
	s.folder.Intercept(func(op, name string) error {
		if op != "write" || !strings.HasSuffix(name, ".journal") || done() == 0 {
			return nil
		}
		if failed.Swap(true) {
			if !overtaken.Swap(true) { // so the later commits get other numbers than at first
				d := wire.Draft{Type: other, Header: message.Header{Topic: message.MustParseTopic("Other/a/b/c")}}
				if _, _, err := s.bus.Sequencer.Begin(wire.AppendRecord(nil, &d)); err != nil {
					t.Error(err)
				}
			}
			return nil
		}
		for done() < count && s.ctx.Err() == nil {
			runtime.Gosched()
		}
		return disk.ErrFull
	})
	s.publish("In/a/b/c", numbers(count, "%d")...)
	status := s.await("all is stored", func(w runner.Status) bool { return w.Lag == 0 })
	outputs := s.records("Out")
	if !failed.Load() || status.Outputs != count+1 || len(outputs) != count+1 {
		t.Fatalf("%d outputs, and %+v", len(outputs), status)
	}
	for i, r := range outputs {
		if !strings.HasPrefix(string(r.Payload()), fmt.Sprintf(`{"n":%d,`, i-1)) {
			t.Fatalf("output %d is %.20s", i, r.Payload())
		}
	}
}

func TestStateIsCountedRightlyWhenCommitsComeFasterThanTheDisk(t *testing.T) {
	s := newSite(t)
	s.apply(chain("w", `map MAPPER mapping: {pad: "'x' * 65536"}`, "some AGGREGATE size: 7"))
	s.folder.Intercept(func(op, _ string) error {
		if op == "write" {
			time.Sleep(5 * time.Millisecond)
		}
		return nil
	})
	s.publish("In/a/b/c", numbers(7*10+1, "%d")...)
	counted := s.settle(1).StateBytes
	s.restart()
	if stored := s.settle(1).StateBytes; counted != stored {
		t.Errorf("%d bytes were counted, and %d are stored", counted, stored)
	}
}
