package runner_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/runner"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/internal/wire"
)

const price = "look BUS_LOOKUP topic: 'Price/a/b/${payload.sku}', into: price"

// orMissing sends what the node look does not find to the terminal too.
func orMissing(file string) string {
	return file + "- {source: look, target: out, sourcePort: missing}\n"
}

func TestALookupSeesTheCacheAsOfItsMessageHoweverLateItComes(t *testing.T) {
	s, random := newSite(t), rand.New(rand.NewPCG(1, 2))
	s.apply(orMissing(chain("w", ask, price)))
	// Large values make the replaced ones worth pruning.
	padding := strings.Repeat(" ", 20<<10)
	prices, want, inputs := map[int]uint64{}, map[uint64]string{}, map[uint64][]uint64{}
	answerSome := func(of int) {
		for _, signal := range s.signals() {
			if random.IntN(of) == 0 {
				s.approve(signal)
			}
		}
	}
	values := map[uint64]int{}
	for n := range 600 {
		switch sku, roll := random.IntN(4), random.IntN(100); {
		case roll < 55:
			prices[sku] = s.publish(fmt.Sprint("Price/a/b/", sku), fmt.Sprint(n, padding))
			values[prices[sku]] = n
		case roll < 62:
			s.publish(fmt.Sprint("Price/a/b/", sku), "")
			delete(prices, sku)
		case roll < 65 && prices[sku] != 0:
			through := prices[sku]
			_, err := s.bus.Sequencer.Commit(wire.Eviction(through))
			st.Check(t, err)
			for sku, at := range prices {
				if at <= through {
					delete(prices, sku)
				}
			}
		case roll < 90:
			at := s.publish("In/a/b/c", fmt.Sprintf(`{"sku":%d}`, sku))
			if want[at] = fmt.Sprintf(`{"sku":%d}`, sku); prices[sku] != 0 {
				want[at], inputs[at] = fmt.Sprintf(`{"sku":%d,"price":%d}`, sku, values[prices[sku]]), []uint64{prices[sku]}
			}
		case roll < 99:
			answerSome(12)
		default:
			s.restart()
		}
	}
	s.await("all are answered", func(w runner.Status) bool {
		answerSome(1)
		return w.Outputs == uint64(len(want))
	})
	for _, m := range s.log("Out") {
		if m.Payload().String() != want[cause(m)] {
			t.Errorf("message %d gave %s, want %s", cause(m), m.Payload(), want[cause(m)])
		}
		st.Equal(t, "the inputs", m.Inputs(), inputs[cause(m)])
	}
}

func TestALookupByFilterGivesAListAndNeverALaterOutput(t *testing.T) {
	s := newSite(t)
	s.publish("Out/x/other/1", `"elsewhere"`)
	s.apply(orMissing(chain("w", "look BUS_LOOKUP topic: Out/*/b", `out BUS_TERMINAL topic: "Out/${header.topicId}/b/c"`)))
	s.publish("In/a/b/x", "1", "2")
	s.settle(0)
	s.publish("In/a/b/y", "3")
	s.settle(0)
	s.publish("In/a/b/z", "4")
	s.settle(0)
	s.wantOut(`"elsewhere"`, "1", "2", "[2]", "[2,[2]]")
}

func TestACachedMessageLooksUpAsOfTheSnapshot(t *testing.T) {
	s := newSite(t)
	s.publish("In/a/b/c", `{"sku":1}`)
	s.publish("Price/a/b/1", "10")
	s.apply(chain("w", "in BUS_TRIGGER topic: In, from: CACHE", ask, price))
	s.publish("Price/a/b/1", "20")
	s.settle(1)
	s.restart()
	s.approve(s.signals()[0])
	s.settle(0)
	s.wantOut(`{"sku":1,"price":10}`)
}

func TestALookupInsideALoop(t *testing.T) {
	s := newSite(t)
	s.apply(chain("w", "up LOOP_PREDICATE targetPluginId: BUS_LOOKUP, targetConfig: {topic: 'Boss/a/b/${payload.of}'}, exitCondition: \"payload.of == null\", maxIterations: 5"))
	s.publish("Boss/a/b/ann", `{"of":"bob"}`)
	s.publish("Boss/a/b/bob", `{"of":null,"name":"cy"}`)
	s.publish("In/a/b/c", `{"of":"ann"}`)
	s.settle(0)
	s.publish("Boss/a/b/bob", `{"of":null,"name":"di"}`)
	s.publish("In/a/b/c", `{"of":"ann"}`)
	s.settle(0)
	s.wantOut(`{"of":null,"name":"cy"}`, `{"of":null,"name":"di"}`)
}

func TestALookupOfTooMuchIsRefusedBeforeItIsPutTogether(t *testing.T) {
	s := newSite(t, func(s *site) { s.options.MaxPayloadBytes = 1000 })
	s.apply(chain("w", "look BUS_LOOKUP topic: Price"))
	for _, topic := range numbers(3, "Price/a/b/%d") {
		s.publish(topic, strings.Repeat("7", 400))
	}
	s.publish("In/a/b/c", "1")
	if w := s.stopped(); !strings.Contains(w.Error, "narrow the topic") {
		t.Errorf("it stopped with %s", w.Error)
	}
}
