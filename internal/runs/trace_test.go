package runs

import (
	"reflect"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runner"
	"github.com/ordo-bus/ordo/internal/traceid"
	"github.com/ordo-bus/ordo/message"
)

func encodeTrace(t *Trace) []byte {
	data := t.append(nil)
	for i := range t.entries {
		data = t.entries[i].append(data, t.created)
	}
	return data
}

// traceOf has the nodes in, ask and out.
func traceOf(entries ...entry) []byte {
	created := time.Date(2030, time.January, 2, 3, 4, 5, 0, time.UTC)
	for i := range entries {
		entries[i].at = created.Add(time.Duration(i) * time.Second)
	}
	return encodeTrace(&Trace{heading{
		id: "run", sessionID: "default", workflowID: "w", parentID: "parent", version: 2, definition: 9, created: created, start: []byte(`{"a":1}`),
		nodes: []nodeName{{"in", "API_TRIGGER"}, {"ask", "WAIT_FOR_SIGNAL"}, {"out", "OUTCOME_TERMINAL"}},
		under: traceid.Context{ID: "trace"}, sources: node.Sources{Cause: 3, Lookups: []uint64{1, 2}},
	}, entries})
}

func TestATraceThatCannotBeReadSaysWhy(t *testing.T) {
	for name, c := range map[string]struct {
		data []byte
		code problem.Code
	}{
		"empty":             {nil, problem.Corrupt},
		"a later format":    {[]byte{format + 1}, problem.Storage},
		"an unknown kind":   {traceOf(entry{kind: kinds}), problem.Corrupt},
		"an unknown node":   {traceOf(entry{kind: kindControl, node: 4}), problem.Corrupt},
		"an unknown status": {traceOf(entry{kind: kindEnded, number: 99}), problem.Corrupt},
		"a task of no node": {traceOf(entry{kind: kindTask}), problem.Corrupt},
	} {
		if _, err := readTrace(c.data); !problem.Has(err, c.code) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// A trace that is read at all is written back with the same meaning, and every view of it can be made.
func FuzzTrace(f *testing.F) {
	session, err := engine.Load("w.yaml", []byte(`{workflowId: w, edges: [{source: in, target: ask}, {source: ask, target: out}], nodes: [
		{nodeId: in, type: API_TRIGGER}, {nodeId: ask, type: WAIT_FOR_SIGNAL, config: {signal: go}},
		{nodeId: out, type: OUTCOME_TERMINAL, config: {outcome: RETRY}}]}`), runner.Catalogue())
	if err != nil {
		f.Fatal(err)
	}
	output := node.Encoder(nil).Item(&node.Item{Message: message.New(message.Topic{}, message.JSON([]byte("7")))})
	f.Add(traceOf(entry{kind: kindLine, text: "a line before the run began"}))
	f.Add(traceOf(
		entry{kind: kindPriority, number: 1}, entry{kind: kindBegan}, entry{kind: kindOutput, node: 1, text: "default", data: output},
		entry{kind: kindTask, node: 1, number: uint64(engine.Success)}, entry{kind: kindAsked, node: 2, number: 1, text: "go", data: []byte("7")},
		entry{kind: kindControl, node: 2, text: paused}, entry{kind: kindSettled, number: 1, text: Answered, data: []byte(`{"decision":"approve"}`)},
		entry{kind: kindLetter, node: 2}, entry{kind: kindResult, node: 3, data: []byte("7"), text: "\x01\x05"}, entry{kind: kindCut, number: uint64(kindLine)},
		entry{kind: kindTask, node: 3, number: uint64(engine.Success) | terminalMark, data: []byte(`{"outcome":"RETRY"}`)},
		entry{kind: kindEnded, number: uint64(engine.Failed), text: "why", data: encodeTallies(make([]engine.Tally, 3))},
	))
	f.Fuzz(func(t *testing.T, data []byte) {
		trace, err := readTrace(data)
		if err != nil {
			return
		}
		again, err := readTrace(encodeTrace(trace))
		if err != nil || !reflect.DeepEqual(again.Status(), trace.Status()) || !reflect.DeepEqual(again.Log(), trace.Log()) || !reflect.DeepEqual(again.inputs(), trace.inputs()) {
			t.Fatalf("%+v was written back as %+v (%v)", trace, again, err)
		}
		if status := trace.Status(); len(status.Tasks) != len(trace.nodes) {
			t.Errorf("%d nodes have the status %+v", len(trace.nodes), status)
		}
		_, _ = trace.childResult()
		_, _ = trace.replay(session.Workflows[0], "ask")
		for i := range trace.entries {
			trace.notice(&trace.entries[i])
		}
		if trace.Ended() {
			trace.countEnded(&runner.Graph{Nodes: []runner.GraphNode{{NodeID: "in"}}})
		}
	})
}
