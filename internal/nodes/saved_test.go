package nodes_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/engine/enginetest"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes"
)

// everyState has each built-in node that keeps something in a run.
const everyState = `
workflowId: w
nodes:
- {nodeId: in, type: API_TRIGGER}
- {nodeId: tick, type: SCHEDULE_TRIGGER, config: {intervalMs: 400}}
- {nodeId: split, type: SPLITTER, config: {itemsPath: payload}}
- {nodeId: check, type: FILTER, config: {condition: 6 / payload > 0, engine: {onError: ROUTE, retry: {maxAttempts: 2, backoffMs: 700}}}}
- {nodeId: ask, type: WAIT_FOR_SIGNAL, config: {signal: go, timeoutSeconds: 1, onTimeout: CONTINUE}}
- {nodeId: join, type: AGGREGATE, config: {by: sequence, timeoutMs: 9000}}
- {nodeId: once, type: DEDUPE, config: {key: payload, windowMs: 5000}}
- {nodeId: window, type: AGGREGATE, config: {by: window, windowMs: 60000}}
- {nodeId: loop, type: LOOP_PREDICATE, config: {targetPluginId: DELAY, targetConfig: {delayMs: 900}, exitCondition: false, maxIterations: 3}}
- {nodeId: out, type: CONSOLE_TERMINAL}
edges: [{source: in, target: split}, {source: split, target: check}, {source: check, target: ask}, {source: ask, target: join}, {source: join, target: out},
  {source: tick, target: once}, {source: once, target: window}, {source: window, target: out}, {source: in, target: loop}, {source: loop, target: out}]
`

func saveInto(pieces map[string][]byte, run *engine.Run) {
	run.SaveChanges(func(name string, data []byte) {
		if pieces[name] = slices.Clone(data); data == nil {
			delete(pieces, name)
		}
	})
}

// A saved run with any one piece changed or added is refused, or else goes on, and can be saved and read again.
func FuzzNodeState(f *testing.F) {
	options := engine.Options{OnDeadLetter: func(engine.DeadLetter) {}}
	h, whole := enginetest.New(f, nodes.Catalogue(), everyState, options), map[string][]byte{}
	h.TrackChanges()
	h.Start(h.Workflow.Node("in"))
	for _, order := range []string{"[1,0,2]", "[3,0]"} {
		must(f, h.Push(h.Workflow.Node("in"), "default", enginetest.Message(order), engine.Origin{}))
		h.Advance(1200 * time.Millisecond)
	}
	must(f, h.Push(h.Workflow.Node("in"), "default", enginetest.Message("[4,0,5]"), engine.Origin{}))
	saveInto(whole, h.Run)
	kinds := map[byte]bool{}
	for name, data := range whole {
		kinds[name[0]] = true
		f.Add(name, data)
		f.Add(name, []byte(node.Encoder(nil).Text("once", "a key with nothing under it").Bytes(nil)))
	}
	want(f, "the kinds of piece", string(slices.Sorted(maps.Keys(kinds))), "behlmpst")

	f.Fuzz(func(t *testing.T, name string, data []byte) {
		pieces, now := maps.Clone(whole), h.Clock.Now()
		pieces[name] = data
		saved, err := engine.ReadSaved(pieces)
		if err != nil {
			return
		}
		options := options
		options.Clock = func() time.Time { return now }
		run, err := h.Workflow.Reload(options, saved)
		if err != nil {
			return
		}
		defer run.Close()
		for range 12 {
			run.Step()
			now = now.Add(time.Second)
		}
		saveInto(pieces, run)
		if _, err := engine.ReadSaved(pieces); err != nil {
			t.Errorf("what the run saved cannot be read: %v", err)
		}
	})
}
