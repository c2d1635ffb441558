package nodes_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/engine/enginetest"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes"
	"github.com/ordo-bus/ordo/message"
)

const lateFlights = `
workflowId: late
nodes:
  - {nodeId: in, type: API_TRIGGER}
  - {nodeId: late, type: FILTER, config: {condition: payload.delay >= %d}}
  - nodeId: shape
    type: MAPPER
    config:
      mapping: {origin: payload.origin, destination: payload.destination, hours: payload.delay / 60}
  - {nodeId: out, type: CONSOLE_TERMINAL}
edges:
  - {source: in, target: late}
  - {source: late, target: shape}
  - {source: shape, target: out}
`

// BenchmarkFilterAndMap pushes checked payloads of about 90 bytes, as a bus host does.
func BenchmarkFilterAndMap(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	flights, delays := make([]message.Message, 4096), make([]int, 4096)
	for i := range flights {
		delays[i] = random.IntN(100)
		payload, err := message.ParseJSON(fmt.Appendf(nil, `{"date":"2001/01/%02d 08:47","delay":%d,"distance":%d,"origin":"A%02d","destination":"B%02d"}`,
			1+random.IntN(28), delays[i], random.IntN(3000), random.IntN(100), random.IntN(100)))
		if err != nil {
			b.Fatal(err)
		}
		flights[i] = message.New(message.Topic{}, payload)
	}
	for _, percent := range []int{100, 5} {
		b.Run(fmt.Sprintf("%d%% pass", percent), func(b *testing.B) {
			session, err := engine.Load("late.yaml", fmt.Appendf(nil, lateFlights, 100-percent), nodes.Catalogue())
			if err != nil {
				b.Fatal(err)
			}
			w, results, due := session.Workflows[0], 0, 0
			run := w.NewRun(engine.Options{OnResult: func(*engine.Node, node.Item) { results++ }})
			defer run.Close()
			trigger, seed := w.Node("in"), node.NewSeed("bench")
			b.ReportAllocs()
			for n := uint64(0); b.Loop(); n++ {
				i := n % uint64(len(flights))
				if err := run.Push(trigger, node.DefaultPort, flights[i], engine.Origin{Seed: seed.Derive(n), Cause: n, Time: enginetest.Epoch}); err != nil {
					b.Fatal(err)
				}
				if delays[i] >= 100-percent {
					due++
				}
			}
			if results != due {
				b.Fatalf("%d results, want %d", results, due)
			}
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "msgs/s")
		})
	}
}
