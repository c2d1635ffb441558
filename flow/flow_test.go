package flow_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/ordo-bus/ordo/flow"
	"github.com/ordo-bus/ordo/message"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func around(nodeType, config string) []byte {
	return fmt.Appendf(nil, `workflowId: w
edges: [{source: in, target: it}, {source: it, target: out}]
nodes:
- {nodeId: in, type: API_TRIGGER}
- {nodeId: out, type: CONSOLE_TERMINAL}
- nodeId: it
  type: %s
  config: %s`, nodeType, config)
}

func load(t *testing.T, nodeType, config string, types ...*flow.Type) *flow.Workflow {
	t.Helper()
	w, err := flow.Parse("w.yaml", around(nodeType, config), flow.Options{Types: types})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = w.Close() })
	return w
}

func own(handle func(context.Context, *flow.Call) error) *flow.Type {
	return flow.Define(flow.Node[struct{}]{Name: "OWN", Handle: func(ctx context.Context, _ *struct{}, call *flow.Call) error { return handle(ctx, call) }})
}

func TestAnOwnTypesOptionsAreCheckedAsBuiltInOnesAre(t *testing.T) {
	type options struct {
		Name  string         `json:"name" flow:"required"`
		Count int            `json:"count"`
		Table map[string]int `json:"table"`
	}
	defaults := options{Table: map[string]int{"a": 1}}
	declared := flow.Define(flow.Node[options]{
		Name: "OWN", Defaults: defaults, Handle: func(context.Context, *options, *flow.Call) error { return nil },
		Check: func(o *options) error { return fmt.Errorf("checked %v", *o) },
	})
	for config, want := range map[string]string{
		`{}`:                       `lacks the option "name"`,
		`{name: a, cuont: 1}`:      `w.yaml:8:21: node "it" has no field "cuont"; did you mean "count"?`,
		`{name: a, count: many}`:   `w.yaml:8:28: "count" of node "it" cannot be "many"; must fit a Go int`,
		`{name: a}`:                `checked {a 0 map[a:1]}`,
		`{name: a, table: {b: 2}}`: `checked {a 0 map[b:2]}`,
	} {
		if _, err := flow.Parse("w.yaml", around("OWN", config), flow.Options{Types: []*flow.Type{declared}}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", config, err, want)
		}
	}
	if len(defaults.Table) != 1 {
		t.Errorf("the defaults became %v", defaults.Table)
	}
}

func TestTheFieldsOfAnEmbeddedStructAreOptions(t *testing.T) {
	type shared struct {
		Host string `json:"host" flow:"required"`
	}
	type options struct{ shared }
	declared := flow.Define(flow.Node[options]{Name: "OWN", Handle: func(_ context.Context, o *options, _ *flow.Call) error { return errors.New("at " + o.Host) }})
	if _, err := load(t, "OWN", "{host: here}", declared).Run(t.Context(), flow.RunOptions{}); !strings.Contains(fmt.Sprint(err), "at here") {
		t.Errorf("got %v", err)
	}
}

func TestAFieldHidesAnEmbeddedOneOfItsName(t *testing.T) {
	type shared struct {
		Port int `json:"port" flow:"required"`
	}
	type options struct {
		shared
		Port string `json:"port"`
	}
	declared := flow.Define(flow.Node[options]{Name: "OWN", Handle: func(_ context.Context, o *options, _ *flow.Call) error { return errors.New("at " + o.Port) }})
	if _, err := load(t, "OWN", "{port: https}", declared).Run(t.Context(), flow.RunOptions{}); !strings.Contains(fmt.Sprint(err), "at https") {
		t.Errorf("got %v", err)
	}
}

func TestAnUnknownTagPanics(t *testing.T) {
	type options struct {
		Host string `flow:"secret"`
	}
	defer func() {
		if got := fmt.Sprint(recover()); !strings.Contains(got, `Host has the unknown flow tag "secret"`) {
			t.Errorf("got %s", got)
		}
	}()
	flow.Define(flow.Node[options]{Name: "OWN", Handle: func(context.Context, *options, *flow.Call) error { return nil }})
}

func TestLoadingSaysWhyItCannot(t *testing.T) {
	if _, err := flow.Load("absent.yaml", flow.Options{}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	file := around("FILE_READ", "{baseDir: .}")
	if _, err := flow.Parse("w.yaml", file, flow.Options{}); !strings.Contains(fmt.Sprint(err), "ReachOutside") {
		t.Errorf("a node that reaches outside gave %v", err)
	}
	w, err := flow.Parse("w.yaml", file, flow.Options{ReachOutside: true})
	if err != nil || w.Close() != nil {
		t.Errorf("with ReachOutside: %v", err)
	}
}

func TestAFailedNodeIsNamedWithItsInputAndItsOwnError(t *testing.T) {
	refused := errors.New("refused")
	for want, handle := range map[string]func(context.Context, *flow.Call) error{
		"refused":        func(context.Context, *flow.Call) error { return refused },
		"panicked":       func(context.Context, *flow.Call) error { panic("oh") },
		`no port "side"`: func(_ context.Context, c *flow.Call) error { c.Emit("side", c.Input()); return nil },
		"not JSON": func(_ context.Context, c *flow.Call) error {
			c.Emit("default", c.Input().WithPayload(message.JSON([]byte("{"))))
			return nil
		},
	} {
		_, err := load(t, "OWN", "{}", own(handle)).Run(t.Context(), flow.RunOptions{Payload: message.JSON([]byte("7"))})
		failure, ok := errors.AsType[*flow.NodeError](err)
		if !ok || failure.NodeID != "it" || failure.Input.Payload().String() != "7" || !strings.Contains(err.Error(), want) ||
			errors.Is(err, refused) != (want == "refused") {
			t.Errorf("got %v, want a NodeError with %q", err, want)
		}
	}
}

func TestRetriesKeepTheIdempotencyKeyAndEndInADeadLetter(t *testing.T) {
	calls := map[string]int{}
	w := load(t, "OWN", "{engine: {retry: {backoffMs: 1}, onError: ROUTE}}", own(func(_ context.Context, call *flow.Call) error {
		calls[call.IdempotencyKey()]++
		return errors.New("down")
	}))
	for range 2 {
		if outcome, err := w.Run(t.Context(), flow.RunOptions{}); err != nil || len(outcome.DeadLetters) != 1 || outcome.DeadLetters[0].NodeID != "it" || outcome.DeadLetters[0].Attempts != 3 {
			t.Fatalf("got %v and %v", outcome, err)
		}
	}
	for _, count := range calls {
		if len(calls) != 2 || count != 3 {
			t.Errorf("two runs of three attempts had the keys %v", calls)
		}
	}
}

func TestEndingTheContextStopsANodeAndAnOpenInput(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	stopped := false
	w := load(t, "OWN", "{}", own(func(ctx context.Context, _ *flow.Call) error {
		cancel()
		<-ctx.Done()
		stopped = true
		return ctx.Err()
	}))
	input := make(chan message.Message, 1)
	input <- message.Message{}
	if _, err := w.Run(ctx, flow.RunOptions{Input: input}); !errors.Is(err, context.Canceled) || !stopped {
		t.Errorf("got %v, and the node had stopped: %v", err, stopped)
	}
}

func TestCallbacksAnswerSignalsAndCanEndTheRun(t *testing.T) {
	w := load(t, "WAIT_FOR_SIGNAL", "{signal: manager}")
	if _, err := w.Run(t.Context(), flow.RunOptions{}); !strings.Contains(fmt.Sprint(err), "OnSignal") {
		t.Errorf("with nobody to answer: %v", err)
	}
	enough := errors.New("enough")
	var decision string
	_, err := w.Run(t.Context(), flow.RunOptions{
		OnSignal: func(s flow.Signal) (flow.Answer, error) {
			return flow.Answer{Decision: s.Name + " agrees", Data: " at " + s.NodeID}, nil
		},
		OnResult: func(r flow.Result) error {
			decision, _ = r.Message.Metadata().Text("signal.decision")
			data, _ := r.Message.Metadata().Text("signal.data")
			decision += data
			return enough
		},
	})
	if !errors.Is(err, enough) || decision != "manager agrees at it" {
		t.Errorf("got %v and the decision %q", err, decision)
	}
}

func TestRunsAtOnceShareTheStore(t *testing.T) {
	w := load(t, "KV_STORE", "{op: incr, key: runs}")
	var runs sync.WaitGroup
	for range 8 {
		runs.Go(func() { _, _ = w.Run(t.Context(), flow.RunOptions{}) })
	}
	runs.Wait()
	if outcome, err := w.Run(t.Context(), flow.RunOptions{}); err != nil || outcome.Results[0].Message.Payload().String() != `{"key":"runs","value":9}` {
		t.Errorf("got %v and %v", outcome, err)
	}
}
