package nodes_test

import (
	"strings"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/engine/enginetest"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes"
	"github.com/ordo-bus/ordo/internal/nodes/local"
	"github.com/ordo-bus/ordo/internal/nodes/waiting"
)

func TestDelayIsSerialUnlessToldOtherwise(t *testing.T) {
	for config, afterTwoDelays := range map[string]string{"{delayMs: 1000}": "1 2", "{delayMs: 1000, concurrency: 3}": "1 2 3"} {
		h := start(t, chain("DELAY "+config))
		h.Send("1", "2", "3")
		h.Advance(999 * time.Millisecond)
		want(t, "early", len(h.Results), 0)
		h.Restart()
		h.Advance(1001 * time.Millisecond)
		want(t, config, values(t, h, "payload"), afterTwoDelays)
	}
}

func TestEachMessageWaitsForItsOwnSignal(t *testing.T) {
	h := start(t, chain("WAIT_FOR_SIGNAL {signal: go, timeoutSeconds: 2000000, onTimeout: CONTINUE, onReject: CONTINUE}"))
	h.Send("1", "2", "3", "4")
	h.Advance(20 * 24 * time.Hour)
	h.Restart()
	waits := h.State().Records
	h.Signal(waits[2].Ticket, waiting.Answer{Decision: "fine", Data: "by Ada"}.Encode())
	h.Signal(waits[1].Ticket, waiting.Answer{Decision: "REJECT"}.Encode())
	h.Signal(waits[3].Ticket, waiting.Answer{}.Encode())
	must(t, h.Drain())
	want(t, "results", values(t, h, "{payload, metadata.values()}"), `[3,["go","fine","by Ada"]] [4,["go","approve"]] [1,["go","timeout"]]`)
}

func TestALateOrRejectedSignalFails(t *testing.T) {
	check(t, "WAIT_FOR_SIGNAL", []behaviour{
		{`signal: go`, `1`, "IllegalStateException"},
		{`{signal: go, timeoutSeconds: "${payload}"}`, `"soon"`, "IllegalArgumentException"},
	})
	h := start(t, chain("WAIT_FOR_SIGNAL {signal: go}"))
	h.Send("1")
	h.Signal(h.State().Records[0].Ticket, waiting.Answer{Decision: "reject"}.Encode())
	want(t, "class", node.ClassOf(h.Err()), node.IllegalState)
}

func TestDedupeRemembersABoundedWindow(t *testing.T) {
	long := `"` + strings.Repeat("x", 100)
	h := start(t, around(t, "DEDUPE", "{key: payload, maxEntries: 3, windowMs: 1000, discardPort: again}"))
	h.Send(`"a"`, `"\u0061"`, `1`, `"1"`)
	h.Restart()
	h.Send(`1`, `2`, `"a"`)
	want(t, "by count", values(t, h, "sourcePort == 'again' ? 0 : 1"), "1 0 1 1 0 1 1")
	h.Results = nil
	h.Advance(999 * time.Millisecond)
	h.Send(`2`, long+`a"`, long+`b"`, long+`a"`)
	h.Advance(time.Second)
	h.Send(long + `a"`)
	want(t, "by time", values(t, h, "sourcePort == 'again' ? 0 : 1"), "0 1 1 0 1")
	want(t, "keys", len(h.State().Nodes[1].Memory), 1)
	want(t, "a null key", outcome(t, "DEDUPE", "key: payload", "null"), "IllegalArgumentException")
}

func TestDedupeGoesByIDAfterAFanOut(t *testing.T) {
	h := start(t, chain("LOOP_STREAM {targetPluginId: MAPPER, targetConfig: {mapping: {n: 1}}, exitCondition: false}", "DEDUPE"))
	h.Send("1", "2")
	must(t, h.Drain())
	want(t, "in and out", h.NodeStatus("n2").Counts, engine.Counts{In: 20, Out: 2})
}

func TestKeyValueStoreIsSharedAcrossRuns(t *testing.T) {
	store := new(local.Store)
	for _, step := range []behaviour{
		{`op: get`, `{"key":"a"}`, `{"key":"a","value":null}`},
		{`op: incr`, `{"key":"a"}`, `{"key":"a","value":1}`},
		{`op: incr`, `{"key":"a","value":-3}`, `{"key":"a","value":-2}`},
		{`op: incr`, `{"key":"a","value":0.5}`, "adds a whole number"},
		{`op: incr`, `{"key":"a","value":-9223372036854775807}`, "does not fit 64 bits"},
		{`{op: get, namespace: other}`, `{"key":"a"}`, `{"key":"a","value":null}`},
		{`{op: put, maxEntries: 1}`, `{"key":"b","value":1}`, "maxEntries of 1"},
		{`{op: put, maxEntries: 1}`, `{"key":"a","value":"x"}`, `{"key":"a","value":"x"}`},
		{`op: incr`, `{"key":"a"}`, "needs a whole number in the store"},
		{`op: put`, `{"key":"a"}`, `needs a payload with a "value"`},
		{`op: put`, `{"key":"a","value":"` + strings.Repeat("x", 1<<20) + `"}`, "the limit is 1048576"},
		{`op: get`, `{}`, "there is no key"},
		{`{op: delete, key: a}`, `{}`, `{"key":"a","value":"x"}`},
		{`op: get`, `{"key":"a"}`, `{"key":"a","value":null}`},
	} {
		h := enginetest.New(t, nodes.Catalogue(), around(t, "KV_STORE", step.config), engine.Options{Host: store})
		if err := h.Offer(enginetest.Message(step.payload)); err == nil {
			want(t, step.config, h.Payloads(), []string{step.want})
		} else if !strings.Contains(err.Error(), step.want) {
			t.Errorf("%s: got %v, want %s", step.config, err, step.want)
		}
	}
}
