package nodes_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/engine/enginetest"
	"github.com/ordo-bus/ordo/internal/nodes"
	"github.com/ordo-bus/ordo/message"
)

func allocated(do func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// members returns count of them, each numbered by format.
func members(count int, format string) string {
	all := make([]string, count)
	for i := range all {
		all[i] = fmt.Sprintf(format, i)
	}
	return "{" + strings.Join(all, ",") + "}"
}

func TestANodeThatWouldRepeatItsInputVastlyRefusesBeforeItTakesTheMemory(t *testing.T) {
	long := `"` + strings.Repeat("x", 1<<20) + `"`
	for typ, c := range map[string]behaviour{
		"MAPPER":         {"mapping: " + members(500, "f%d: payload"), long, "PayloadTooLargeException"},
		"SPLITTER":       {"itemsPath: payload\nheaderMapping: " + members(500, "f%d: payload"), long, "PayloadTooLargeException"},
		"CONTENT_FILTER": {"{mode: EXCLUDE, paths: [a], flatten: true}", "{" + long + ":" + members(500, `"f%d":1`) + "}", "PayloadTooLargeException"},
	} {
		if size := allocated(func() { check(t, typ, []behaviour{c}) }); size > 32<<20 {
			t.Errorf("%s took %d bytes to refuse a result of 500 MiB", typ, size)
		}
	}
}

func TestVariablesThatRepeatALargeStartPayloadAreRefused(t *testing.T) {
	start := message.JSON([]byte(`{"s":"` + strings.Repeat("x", 1<<20) + `"}`))
	h := enginetest.New(t, nodes.Catalogue(), around(t, "CONSTANT_SOURCE", "variables: "+members(500, "f%d: '${start.s}'")), engine.Options{Start: start})
	h.Begin()
	if err := h.Drain(); !strings.Contains(fmt.Sprint(err), "the variables would take more than 128 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestAnAggregateIsBoundedInBytes(t *testing.T) {
	kibibyte := enginetest.Message(`"` + strings.Repeat("x", 1<<10-2) + `"`)
	for name, c := range map[string]struct {
		size, groups, maxHeld, fit int
		refusal                    string
	}{
		"one group":              {size: 100, groups: 1, fit: 4, refusal: "a group of 5 messages"},
		"many groups":            {size: 100, groups: 200, maxHeld: 100, fit: 64, refusal: "in open groups"},
		"room for more messages": {size: 100, groups: 200, maxHeld: 400, fit: 100, refusal: "in open groups"},
		"groups that close":      {size: 3, groups: 1, maxHeld: 100, fit: 99, refusal: "<nil>"},
	} {
		file := around(t, "AGGREGATE", fmt.Sprintf("{by: correlation, size: %d}", c.size))
		h := enginetest.New(t, nodes.Catalogue(), file, engine.Options{MaxPayloadBytes: 4 << 10, MaxHeld: c.maxHeld})
		h.Start(h.Workflow.Node("in"))
		offer := func(i int) error {
			return h.Offer(kibibyte.WithEnvelope(message.Envelope{CorrelationID: fmt.Sprint(i % c.groups)}))
		}
		for i := range c.fit {
			if must(t, offer(i)); i == 1 {
				h.Restart()
			}
		}
		if err := offer(c.fit); !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
