package system

import (
	"fmt"
	"testing"

	"github.com/ordo-bus/ordo/bench/internal/load"
)

func TestCountingInPlaceGivesWhatFormattingDoes(t *testing.T) {
	valued, trade := newNumberedJSON(endValued), newNumberedJSON(endTrade)
	for _, first := range []uint64{0, 999_500, 7} {
		for number := first; number < first+1100; number++ {
			valued.set(number)
			trade.set(number)
			if want := fmt.Sprintf(`{"head":%d,"tail":-%d,"value":26000}`, number, number+1); string(valued.text) != want {
				t.Fatalf("got %s, want %s", valued.text, want)
			}
			if len(trade.text) != load.PayloadBytes {
				t.Fatalf("%s has %d bytes", trade.text, len(trade.text))
			}
		}
	}
}

type countingSink struct{ delivered, failed int }

func (s *countingSink) Deliver([]byte) { s.delivered++ }
func (s *countingSink) Fail(error)     { s.failed++ }

func TestOnlyTheOutputThatIsDuePasses(t *testing.T) {
	for second, want := range map[string]countingSink{
		`{"head":1,"tail":-2,"value":26000}`: {2, 0},
		`{"head":0,"tail":-1,"value":26000}`: {1, 1},
		`{"head":2,"tail":-3,"value":26000}`: {1, 1},
		`{"head":1,"tail":-3,"value":26000}`: {1, 1},
		`{"head":1,"tail":-2,"value":26001}`: {1, 1},
	} {
		var got countingSink
		sink := newValuedSink(&got)
		sink.Deliver([]byte(`{"head":0,"tail":-1,"value":26000}`))
		if sink.Deliver([]byte(second)); got != want {
			t.Errorf("after %s: %+v, want %+v", second, got, want)
		}
	}
}
