package engine_test

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/engine/enginetest"
	"github.com/ordo-bus/ordo/internal/hops"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/message"
)

// A file is refused with places, or else loads, and so does the JSON that a server would store for it.
func FuzzLoad(f *testing.F) {
	f.Add(sessionFile)
	f.Add(graph(nested, "outer SPLIT", "inner SPLIT", "x PASS", "lines GATHER", "orders GATHER"))
	for _, x := range []string{
		"LOOP {targetPluginId: DELAY, engine: {onError: ROUTE, retry: {retryOn: [a]}}}",
		`FILTER {condition: "payload.a matches '[a-z]+' and #x > 1", timeoutSeconds: "${env.HOME:int}"}`,
		`MAPPER {mapping: {a.b: "payload.![1]", c: 5}, envelope: {priority: "${payload.p}"}}`,
		`MAPPER {mode: TEMPLATE, mapping: "{{#each payload}}{{this}}{{/each}}"}`,
		"AGGREGATE {by: window, windowMs: 1000, key: payload.k}", "DEDUPE {key: payload, maxEntries: 2}",
	} {
		f.Add(line(x))
	}
	types := catalogue()
	f.Fuzz(func(t *testing.T, file string) {
		s, err := engine.Load("w", []byte(file), types)
		if err != nil {
			list, _ := errors.AsType[problem.List](err)
			if len(list) == 0 || slices.ContainsFunc(list, func(p *problem.Problem) bool { return p.At == "" }) {
				t.Fatalf("a problem has no place: %v", err)
			}
			return
		}
		again, err := engine.Load("w.json", s.Definition.Source.JSON(), types)
		must(t, err)
		for i, w := range s.Workflows {
			if !slices.EqualFunc(w.Nodes, again.Workflows[i].Nodes, func(a, b *engine.Node) bool { return a.ID == b.ID && a.Type == b.Type }) {
				t.Fatalf("as JSON, workflow %q has other nodes", w.ID)
			}
		}
		must(t, errors.Join(s.Close(), again.Close()))
	})
}

// One piece of a busy run is given other bytes. The run is refused, or else reloads and can be saved and read again.
func FuzzSavedRun(f *testing.F) {
	k := keep(f, graph("in>split split>refuse refuse>retry retry>join join>out in>ask ask>out in>once once>window window>out",
		"split SPLIT", "refuse REFUSE {engine: {onError: ROUTE}}", "retry STUBBORN {engine: {retry: {}}}", "join AGGREGATE {by: sequence}",
		"ask APPROVE", "once DEDUPE {key: payload}", "window AGGREGATE {by: window, windowMs: 60000}"))
	must(f, k.Offer(enginetest.Message(`[1,"bad"]`).WithTopic(message.MustParseTopic("A/b/c/d"))))
	k.Advance(time.Second)
	k.Send("[2]")
	k.save()
	names, kinds := slices.Sorted(maps.Keys(k.pieces)), ""
	for i, name := range names {
		f.Add(uint8(i), k.pieces[name])
		kinds += name[:1]
	}
	want(f, "the kinds of piece", string(slices.Compact([]byte(kinds))), "behlmpst")
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		pieces := maps.Clone(k.pieces)
		pieces[names[int(which)%len(names)]] = data
		saved, err := engine.ReadSaved(pieces)
		if err != nil {
			return
		}
		options := engine.Options{Deadline: engine.NoLimit, Clock: k.Clock.Now}
		run, err := k.Workflow.Reload(options, saved)
		if err != nil {
			return
		}
		defer run.Close()
		for _, n := range run.Nodes() {
			if strings.TrimSpace(n.Status.String()) == "" {
				t.Fatalf("node %q has no status", n.Node.ID)
			}
		}
		run.SaveChanges(func(name string, data []byte) {
			if pieces[name] = slices.Clone(data); data == nil {
				delete(pieces, name)
			}
		})
		_, err = engine.ReadSaved(pieces)
		must(t, err)
	})
}

// What a decoder takes, an encoder writes in a form that then stays the same.
func FuzzSavedItem(f *testing.F) {
	m := enginetest.Message(`{"a":1}`).WithTopic(message.MustParseTopic("A/b/c/d")).WithInputs(3, 4).
		WithTraceParent("00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01", "a=1").
		WithRoute(hops.New[message.Route]("w", "x", "default", []string{"in", "x"}))
	m = m.WithEnvelope(message.Envelope{ID: "i", Timestamp: enginetest.Epoch, Metadata: message.Metadata{}.WithText("k", "v"), Priority: -1})
	f.Add([]byte(node.Encoder(nil).Item(&node.Item{Message: m, Provenance: node.Provenance{Split: &node.Split{Size: 2, Parent: node.Item{Message: m}}}})))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second node.Decoder
		item := first.Read(data).Item()
		if first.Err() != nil {
			return
		}
		written := node.Encoder(nil).Item(&item)
		item = second.Read(written).Item()
		if again := node.Encoder(nil).Item(&item); second.Err() != nil || second.More() || !bytes.Equal(again, written) {
			t.Fatalf("%x was read and written as %x: %v", written, again, second.Err())
		}
	})
}
