package suite

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"path/filepath"

	"github.com/ordo-bus/ordo/bench/internal/report"
	"github.com/ordo-bus/ordo/bench/internal/system"
)

var (
	shortListCost = report.Measure{Name: "CPU for each of a quarter as many", Unit: "µs"}
	longListCost  = report.Measure{Name: "CPU for each of 1,000,000 items", Unit: "µs"}
	// Time in proportion to the items would make this 1, and to their square 4.
	itemCostGrowth = report.Measure{Name: "growth of an item's cost with 4 times the items", Unit: "times"}
)

var split = &Suite{
	Name:  "split",
	Title: "Splitting one list, mapping each item and rejoining them",
	Trials: func(plan Plan) []Trial {
		if len(plan.only(system.Ordo).Systems) == 0 {
			return nil
		}
		run := func(ctx context.Context, dir string) (report.Figures, error) {
			return measureSplit(ctx, dir, plan.million())
		}
		return []Trial{{Subject: system.Ordo.Name, Mode: system.None, Programs: []*system.Program{system.Ordo.Program}, Run: run}}
	},
	Targets: []report.Target{within(itemCostGrowth, system.None, 1.5)},
}

const splitWorkflow = `
workflowId: double
nodes:
  - {nodeId: in, type: API_TRIGGER}
  - {nodeId: each, type: SPLITTER, config: {itemsPath: payload.items}}
  - {nodeId: double, type: MAPPER, config: {mapping: {n: payload.n * 2}}}
  - {nodeId: all, type: AGGREGATE, config: {by: sequence}}
  - {nodeId: list, type: MAPPER, config: {mapping: {items: payload.items}}}
  - {nodeId: out, type: CONSOLE_TERMINAL}
edges:
  - {source: in, target: each}
  - {source: each, target: double}
  - {source: double, target: all}
  - {source: all, target: list}
  - {source: list, target: out}
`

func measureSplit(ctx context.Context, dir string, items int) (report.Figures, error) {
	short, err := splitList(ctx, dir, items/4)
	if err != nil {
		return nil, err
	}
	long, err := splitList(ctx, dir, items)
	shortEach, longEach := short.cpu.Seconds()*1e6/float64(items/4), long.cpu.Seconds()*1e6/float64(items)
	return report.Figures{
		{Measure: longListCost, Value: longEach},
		{Measure: shortListCost, Value: shortEach},
		{Measure: itemCostGrowth, Value: longEach / shortEach},
		{Measure: commandMemory, Value: long.peakMiB},
	}, err
}

func splitList(ctx context.Context, dir string, items int) (commandCost, error) {
	writeList := func(w io.Writer, factor int) { // neither writer fails before it is flushed
		separator := `{"items":[`
		for n := range items {
			_, _ = fmt.Fprintf(w, `%s{"n":%d}`, separator, n*factor)
			separator = ","
		}
		_, _ = io.WriteString(w, "]}\n")
	}
	input, want := filepath.Join(dir, "list.jsonl"), sha256.New()
	writeList(want, 2)
	if err := writeFile(input, func(w io.Writer) { writeList(w, 1) }); err != nil {
		return commandCost{}, err
	}
	args, err := ordoRun(dir, splitWorkflow, input)
	if err != nil {
		return commandCost{}, err
	}
	return timeCommand(ctx, dir, args, want.Sum(nil))
}
