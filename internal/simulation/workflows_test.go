package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

const window = 250 * time.Millisecond

// workflowFile has one workflow that takes the shortcut, one that holds every kind of state, and one that
// keeps time. A revision changes nothing that they do.
func workflowFile(revision int) []byte {
	return fmt.Appendf(nil, `
sessionId: simulation
name: Simulation
initiator: test
projectPath: /simulation
description: revision %[1]d
workflows:
  double:
    workflowId: double
    description: revision %[1]d
    nodes:
      - {nodeId: in, type: BUS_TRIGGER, config: {topic: Feed}}
      - {nodeId: some, type: FILTER, config: {condition: payload.n %% 3 != 0}}
      - {nodeId: twice, type: MAPPER, config: {mapping: {n: payload.n * 2}}}
      - {nodeId: out, type: BUS_TERMINAL, config: {topic: Doubled/a/b/c}}
    edges: [{source: in, target: some}, {source: some, target: twice}, {source: twice, target: out}]
  price:
    workflowId: price
    description: revision %[1]d
    nodes:
      - {nodeId: in, type: BUS_TRIGGER, config: {topic: Order}}
      - {nodeId: once, type: DEDUPE, config: {key: payload.id}}
      - {nodeId: split, type: SPLITTER, config: {itemsPath: payload.lines}}
      - {nodeId: wait, type: DELAY, config: {delayMs: 150, concurrency: 100}}
      - {nodeId: look, type: BUS_LOOKUP, config: {topic: 'Price/a/b/${payload.sku}', into: price}}
      - {nodeId: count, type: KV_STORE, config: {op: incr, key: lines, into: count}}
      - {nodeId: join, type: AGGREGATE, config: {by: sequence}}
      - {nodeId: out, type: BUS_TERMINAL, config: {topic: Priced/a/b/c}}
    edges:
      - {source: in, target: once}
      - {source: once, target: split}
      - {source: split, target: wait}
      - {source: wait, target: look}
      - {source: look, target: count}
      - {source: look, sourcePort: missing, target: count}
      - {source: count, target: join}
      - {source: join, target: out}
  window:
    workflowId: window
    description: revision %[1]d
    nodes:
      - {nodeId: in, type: BUS_TRIGGER, config: {topic: Doubled}}
      - {nodeId: gather, type: AGGREGATE, config: {by: window, windowMs: %[2]d}}
      - {nodeId: out, type: BUS_TERMINAL, config: {topic: Window/a/b/c}}
    edges: [{source: in, target: gather}, {source: gather, target: out}]
`, revision, window.Milliseconds())
}

// output is a result, and the message that caused it.
type output struct {
	cause uint64
	text  string
}

func outputs(facts []fact) (all []output) {
	for _, f := range facts {
		all = append(all, output{f.cause, f.payload})
	}
	return all
}

func (m *model) compare(what string, got, want []output) {
	m.count(what, len(got))
	for i := range max(len(got), len(want)) {
		if i >= min(len(got), len(want)) || got[i] != want[i] {
			m.fault("the %s differ from number %d on: %v in place of %v", what, i, got[i:min(i+3, len(got))], want[i:min(i+3, len(want))])
			return
		}
	}
}

type reading struct{ N int }

func (m *model) checkWorkflows() {
	var doubled []output
	for _, f := range m.ofKind("Feed") {
		if n := decoded[reading](f).N; n%3 != 0 {
			doubled = append(doubled, output{f.sequence, fmt.Sprintf(`{"n":%d}`, 2*n)})
		}
	}
	m.compare("doubled values", outputs(m.ofKind("Doubled")), doubled)
	m.checkPrices()
	m.checkWindows()
	for _, letter := range m.ofKind("ordo.dead") {
		m.fault("there is a dead letter: %s", letter.payload)
	}
}

func (m *model) checkPrices() {
	type line struct {
		SKU   int
		Price reading
		Count struct{ Value int }
	}
	var got, want []output
	seen := map[int]bool{}
	for _, f := range m.ofKind("Order") {
		order := decoded[struct {
			ID    int
			Lines []line
		}](f)
		if seen[order.ID] {
			continue
		}
		seen[order.ID] = true
		for i, l := range order.Lines {
			if price, found := m.cacheAt(f.sequence)[fmt.Sprint("Price/a/b/", l.SKU)]; found {
				order.Lines[i].Price = decoded[reading](price)
			}
		}
		want = append(want, output{f.sequence, fmt.Sprint(order.Lines)})
	}
	var counts []int
	for _, f := range m.ofKind("Priced") {
		lines := decoded[struct{ Items []line }](f).Items
		for i := range lines {
			counts, lines[i].Count.Value = append(counts, lines[i].Count.Value), 0
		}
		got = append(got, output{f.cause, fmt.Sprint(lines)})
	}
	slices.SortFunc(got, func(a, b output) int { return cmp.Compare(a.cause, b.cause) })
	m.compare("orders priced", got, want)
	slices.Sort(counts)
	for i, count := range counts {
		if count != i+1 {
			m.fault("the lines were counted as %v", counts)
			return
		}
	}
}

func (m *model) checkWindows() {
	var got, want []output
	open := int64(-1)
	for _, f := range m.ofKind("Doubled") {
		if f.time/int64(window) != open {
			open, want = f.time/int64(window), append(want, output{})
		}
		last := &want[len(want)-1]
		last.cause, last.text = f.sequence, strings.TrimSpace(fmt.Sprint(last.text, " ", decoded[reading](f)))
	}
	for _, f := range m.ofKind("Window") {
		got = append(got, output{f.cause, strings.Trim(fmt.Sprint(decoded[struct{ Items []reading }](f).Items), "[]")})
	}
	m.compare("windows", got, want)
}
