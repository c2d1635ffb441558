package suite

import (
	"github.com/ordo-bus/ordo/bench/internal/chart"
	"github.com/ordo-bus/ordo/bench/internal/system"
)

var (
	synced = []string{string(system.Always)}
	// unsynced includes the raw limits, which have no mode.
	unsynced = []string{string(system.Interval), string(system.None), ""}
)

// Charts are the pictures in docs/performance.md.
var Charts = []chart.Chart{
	{File: "throughput.svg", Title: "Throughput against the peers", Panels: []chart.Panel{
		chart.Bars{Heading: "Synced before the acknowledgement: thousands of messages a second", Suite: throughput.Name, Modes: synced, Measure: messageRate},
		chart.Bars{Heading: "Synced later, or not stored", Suite: throughput.Name, Modes: unsynced, Measure: messageRate},
		chart.Bars{Heading: "With 8 subscribers that each get every message", Suite: fanOut.Name, Measure: messageRate},
	}},
	{File: "latency.svg", Title: "Latency against the peers, one message at a time", Panels: []chart.Panel{
		chart.Bars{Heading: "Synced before the acknowledgement: µs from publish to receive, p50 / p99", Suite: latency.Name, Modes: synced, Measure: latencyP50, Tail: latencyP99},
		chart.Bars{Heading: "Synced later, or not stored", Suite: latency.Name, Modes: unsynced, Measure: latencyP50, Tail: latencyP99},
	}},
	{File: "soak.svg", Title: "Ordo under full load, through checkpoints and retention", Panels: []chart.Panel{
		chart.Line{Heading: "Under full load: thousands of messages a second", Suite: soak.Name, Measure: messageRate},
		chart.Line{Heading: "The server's resident memory, MiB", Suite: soak.Name, Measure: residentMemory},
	}},
}
