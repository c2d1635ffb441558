package engine_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/engine/enginetest"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes"
	"github.com/ordo-bus/ordo/message"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// graph writes a workflow file. Each node is "id TYPE" or "id TYPE config", and
// each edge is "from>to" or "from:port>to". The trigger "in" and the terminal
// "out" are added if an edge names them.
func graph(edges string, members ...string) string {
	var links strings.Builder
	for _, e := range strings.Fields(edges) {
		from, to, _ := strings.Cut(e, ">")
		from, port, _ := strings.Cut(from, ":")
		fmt.Fprintf(&links, "- {source: %s, target: %s, sourcePort: %q}\n", from, to, cmp.Or(port, "default"))
		if from == "in" && !slices.Contains(members, "in API_TRIGGER") {
			members = append([]string{"in API_TRIGGER"}, members...)
		}
		if to == "out" && !slices.Contains(members, "out CONSOLE_TERMINAL") {
			members = append(members, "out CONSOLE_TERMINAL")
		}
	}
	file := "workflowId: w\nnodes:\n"
	for _, m := range members {
		parts := append(strings.SplitN(m, " ", 3), "{}")
		file += fmt.Sprintf("- {nodeId: %s, type: %s, config: %s}\n", parts[0], parts[1], parts[2])
	}
	return file + "edges:\n" + links.String()
}

// line is the graph in -> x -> out, with a dead letter edge if x routes them.
func line(x string) string {
	if strings.Contains(x, "ROUTE") {
		return graph("in>x x>out x:error>dead", "x "+x, "dead CONSOLE_TERMINAL")
	}
	return graph("in>x x>out", "x "+x)
}

func catalogue(extra ...*node.Type) *node.Catalogue {
	return nodes.Catalogue().With(passType, refuseType, dropType, tickerType, splitType, gatherType, windowType, delayType, approveType, loopType).With(extra...)
}

func start(t testing.TB, file string, options engine.Options, extra ...*node.Type) *enginetest.Host {
	t.Helper()
	return enginetest.New(t, catalogue(extra...), file, options)
}

func want[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func wantPayloads(t testing.TB, h *enginetest.Host, payloads ...string) {
	t.Helper()
	want(t, "results", h.Payloads(), payloads)
}

func wantStatuses(t testing.TB, h *enginetest.Host, statuses string) {
	t.Helper()
	got := "run=" + h.Status().String()
	for _, n := range h.Nodes() {
		got += fmt.Sprintf(" %s=%s", n.Node.ID, n.Status)
	}
	want(t, "statuses", got, statuses)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func label(m message.Message, key string) string {
	value, _ := m.Metadata().JSON(key)
	return value
}

func payload(format string, args ...any) message.Payload {
	return message.JSON(fmt.Appendf(nil, format, args...))
}

func text(c node.Call) string { return c.Input().Payload().String() }

// custom declares the processor CUSTOM, with no options.
func custom(plan node.Plan) *node.Type { return planned("CUSTOM", plan) }

func planned(name string, plan node.Plan) *node.Type {
	return node.Define(name, node.Processor, "", nil, func(*struct{}, *node.Setup) node.Plan { return plan })
}

func pass(c node.Call) error {
	c.Forward(node.DefaultPort)
	return nil
}

var passType = planned("PASS", node.Plan{Handle: pass})

// REFUSE fails on a payload that holds "bad", and DROP drops one that holds "skip".
var (
	refuseType = planned("REFUSE", node.Plan{Handle: func(c node.Call) error {
		if strings.Contains(text(c), "bad") {
			return node.IO.Errorf("no good")
		}
		return pass(c)
	}})
	dropType = planned("DROP", node.Plan{Handle: func(c node.Call) error {
		if strings.Contains(text(c), "skip") {
			return nil
		}
		return pass(c)
	}})
)

// TICKER emits 1 to 3, an hour apart.
var tickerType = node.Define("TICKER", node.Trigger, "", nil, func(*struct{}, *node.Setup) node.Plan {
	next := func(c node.Call, tick int) error {
		if tick <= 3 {
			c.SetTimer(strconv.Itoa(tick), c.Now().Add(time.Hour))
		}
		return nil
	}
	return node.Plan{
		Endless: true,
		Start:   func(c node.Call) error { return next(c, 1) },
		Timer: func(c node.Call, key string) error {
			c.Emit(node.DefaultPort, enginetest.Message(key))
			tick, _ := strconv.Atoi(key)
			return next(c, tick+1)
		},
	}
})

// SPLIT emits each item of a list, and parks while its children are full.
var splitType = planned("SPLIT", node.Plan{Splits: true, Handle: func(c node.Call) error {
	var items []json.RawMessage
	next := 0
	if resumed := c.Resumed(); resumed != nil {
		next, _ = strconv.Atoi(string(resumed.State))
		items, _ = resumed.Cache.([]json.RawMessage)
	}
	if items == nil {
		if err := c.Input().Payload().Decode(&items); err != nil {
			return err
		}
	}
	if len(items) == 0 {
		c.EmitNoParts()
	}
	for ; next < len(items); next++ {
		if c.Congested() {
			c.Park(node.Wait{Room: true, State: strconv.AppendInt(nil, int64(next), 10), Cache: items})
			break
		}
		c.EmitPart(c.Input().WithPayload(message.JSON(items[next])), next+1, len(items))
	}
	return nil
}})

func listOf(items []node.Item) message.Payload {
	var texts []string
	for _, item := range items {
		texts = append(texts, item.Message.Payload().String())
	}
	return payload("[%s]", strings.Join(texts, ","))
}

// GATHER undoes the innermost split.
var gatherType = planned("GATHER", node.Plan{
	Handle: func(c node.Call) error {
		c.Memory().Hold(c.Provenance().Split.Key.String())
		return nil
	},
	Rejoin: func(c node.Call, split *node.Split) error {
		parts := c.Memory().Take(split.Key.String())
		slices.SortStableFunc(parts, func(a, b node.Item) int { return a.Part - b.Part })
		c.EmitRejoined(node.DefaultPort, split.Parent.Message.WithPayload(listOf(parts)), split, parts)
		return nil
	},
})

// WINDOW merges what comes within a minute of the first message.
var windowType = node.Define("WINDOW", node.Processor, "",
	func(onMessageTime *bool, f *node.Fields) { f.Bool(onMessageTime, "messageTime", "") },
	func(onMessageTime *bool, _ *node.Setup) node.Plan {
		emit := func(c node.Call) error {
			c.CancelTimer("window")
			if members := c.Memory().Take("window"); members != nil {
				c.EmitMerged(node.DefaultPort, message.New(message.Topic{}, listOf(members)), members)
			}
			return nil
		}
		return node.Plan{Flush: emit, Timer: func(c node.Call, _ string) error { return emit(c) }, Handle: func(c node.Call) error {
			switch {
			case c.Memory().Hold("window") > 1:
			case *onMessageTime:
				c.SetMessageTimer("window", c.Input().Envelope().Timestamp.Add(time.Minute))
			default:
				c.SetTimer("window", c.Now().Add(time.Minute))
			}
			return nil
		}}
	})

var delayType = node.Define("DELAY", node.Processor, "",
	func(delay *time.Duration, f *node.Fields) {
		f.Duration(delay, time.Millisecond, "delayMs", "How long to hold.").Default(1000)
	},
	func(delay *time.Duration, _ *node.Setup) node.Plan {
		return node.Plan{Handle: func(c node.Call) error {
			if c.Resumed() != nil {
				return pass(c)
			}
			c.Park(node.Wait{Until: c.Now().Add(*delay)})
			return nil
		}}
	})

// APPROVE emits the answer to a signal, or fails after a week.
var approveType = planned("APPROVE", node.Plan{Concurrency: 10_000, Unordered: true, Handle: func(c node.Call) error {
	switch resumed := c.Resumed(); {
	case resumed == nil:
		c.Park(node.Wait{Signal: "approval", Until: c.Now().Add(7 * 24 * time.Hour)})
	case resumed.Signalled:
		c.Emit(node.DefaultPort, c.Input().WithPayload(message.JSON(resumed.Answer)))
	default:
		return node.IllegalState.Errorf("nobody answered")
	}
	return nil
}})

// LOOP sends a message through another type three times.
var loopType = node.Define("LOOP", node.Processor, "",
	func(_ *struct{}, f *node.Fields) {
		f.String(new(string), "targetPluginId", "").Required()
		f.Value(new(*document.Value), "targetConfig", "")
	},
	func(_ *struct{}, s *node.Setup) node.Plan {
		inner, ok := s.Wrap("targetPluginId", "targetConfig")
		if !ok {
			return node.Plan{}
		}
		return node.Plan{Blocks: inner.Blocks, Handle: func(c node.Call) error {
			m, round, resumed := c.Input(), byte(0), c.Resumed()
			if resumed != nil {
				round, m = resumed.State[0], m.WithPayload(message.JSON(resumed.State[1:]))
			}
			for ; round < 3; round, resumed = round+1, nil {
				outcome, err := c.Invoke(inner, m, resumed)
				if err != nil {
					return err
				}
				if wait := outcome.Wait; wait != nil {
					wait.State = append([]byte{round}, m.Payload().Bytes()...)
					c.Park(*wait)
					return nil
				}
				m = outcome.Outputs[0].Message
			}
			c.Emit(node.DefaultPort, m)
			return nil
		}}
	})

// service stands for the outside world: each call waits until the test answers it.
type service struct{ calls chan request }

type request struct {
	call   node.Call
	answer chan error
}

func newService() *service { return &service{make(chan request, 1024)} }

func (s *service) node(concurrency int) *node.Type {
	return planned("CALL", node.Plan{Blocks: true, Concurrency: concurrency, Handle: func(c node.Call) error {
		r := request{c, make(chan error, 1)}
		s.calls <- r
		select {
		case err := <-r.answer:
			if err != nil {
				return err
			}
			return pass(c)
		case <-c.Context().Done():
			return c.Context().Err()
		}
	}})
}

// take returns the next n calls, by their payloads.
func (s *service) take(n int) map[string]request {
	calls := map[string]request{}
	for range n {
		r := <-s.calls
		calls[text(r.call)] = r
	}
	return calls
}

// inPhase counts the unfinished messages that are in a phase.
func inPhase(h *enginetest.Host, phase engine.Phase) int {
	return len(slices.DeleteFunc(h.State().Records, func(r engine.Record) bool { return r.Phase != phase }))
}
