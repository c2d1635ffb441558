package runner_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/hops"
	"github.com/ordo-bus/ordo/internal/runner"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// keptMiB closes the runner, and returns how much memory that has freed.
func (s *site) keptMiB() int {
	live := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // empties the pools
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc >> 20)
	}
	before := live()
	s.Close()
	return before - live()
}

// wantKept tries again, since what an earlier test left may be freed in the same moment. That can only add.
func wantKept(t *testing.T, mostMiB int, use func(*testing.T, *site)) {
	t.Helper()
	var kept []int
	for range 3 {
		s := newSite(t)
		use(t, s)
		if kept = append(kept, s.keptMiB()); kept[len(kept)-1] <= mostMiB {
			return
		}
	}
	t.Errorf("the workflows kept %v MiB", kept)
}

func TestAQuietWorkflowIsNotLeftWithTheBuffersOfABusyOne(t *testing.T) {
	wantKept(t, 6, alternateBusyAndQuiet)
}

func alternateBusyAndQuiet(_ *testing.T, s *site) {
	const quiet = 16
	s.apply(chain("busy", `map MAPPER mapping: {pad: "'x' * 65536"}`))
	for i := range quiet {
		s.apply(chain(fmt.Sprint("quiet", i), fmt.Sprint("in BUS_TRIGGER topic: Rare/a/b/", i)))
	}
	awaitOutputs := func(want uint64) {
		s.await("the outputs are stored", func(runner.Status) bool {
			var outputs uint64
			for _, w := range s.Workflows() {
				outputs += w.Outputs
			}
			return outputs == want
		})
	}
	for i := range uint64(quiet) {
		s.publish("In/a/b/c", numbers(15, "%d")...)
		awaitOutputs(16*i + 15)
		s.publish(fmt.Sprint("Rare/a/b/", i), "1")
		awaitOutputs(16*i + 16)
	}
}

func TestTheLongRoutesOfInputsAreNotAllKept(t *testing.T) { wantKept(t, 10, sendLongRoutes) }

func sendLongRoutes(t *testing.T, s *site) {
	s.apply(chain("w"))
	s.publish("In/a/b/c", "1")
	id, err := s.bus.Names.Type("In", wire.SchemaJSON, s.bus.Sequencer)
	st.Check(t, err)
	var records []byte
	for range 256 {
		m := message.Message{}.WithRoute(hops.New[message.Route]("far", "", "", []string{strings.Repeat("n", 32<<10)}))
		records = wire.AppendRecord(records, &wire.Draft{Header: message.Header{Topic: message.MustParseTopic("In/a/b/c")}, Type: id, Payload: []byte("1"), Rest: &m})
	}
	_, err = s.bus.Sequencer.Commit(records)
	st.Check(t, err)
	if status := s.settle(0); status.Outputs != 257 {
		t.Fatalf("%+v", status)
	}
}
