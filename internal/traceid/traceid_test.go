package traceid_test

import (
	"regexp"
	"testing"

	"github.com/ordo-bus/ordo/internal/traceid"
	"github.com/ordo-bus/ordo/message"
)

func FuzzContext(f *testing.F) {
	const trace, span = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	f.Add("00-"+trace+"-"+span+"-01", "a=1, b@c=2", trace, uint64(0))
	f.Add(" cc-"+trace+"-"+span+"-fe-more", "A=1", "4BF92F35-77B3-4DA6-A3CE-929D0E0E4736", uint64(7))
	f.Add("00-00000000000000000000000000000000-"+span+"-01", "", "order 7", uint64(1))
	wellFormed := regexp.MustCompile(`^00-([0-9a-f]{32})-([0-9a-f]{16})-0[0-3]$`)
	f.Fuzz(func(t *testing.T, traceparent, tracestate, id string, spanID uint64) {
		if w3c := traceid.W3C(id); !traceid.Valid(w3c) || traceid.W3C(w3c) != w3c {
			t.Fatalf("%q stands for %q", id, w3c)
		}
		parsed := traceid.Parse(traceparent, tracestate)
		if again := traceid.Parse(parsed.Parent, parsed.State); again != parsed {
			t.Fatalf("%+v is sent on and read as %+v", parsed, again)
		}
		for _, c := range []traceid.Context{parsed, {ID: id}} {
			if c.ID == "" {
				continue
			}
			sampled := spanID%2 == 1
			child := c.Child(spanID, sampled)
			fields := wellFormed.FindStringSubmatch(child.Parent)
			if fields == nil || fields[1] != traceid.W3C(c.ID) || fields[2] != child.SpanID() || child.Sampled() != sampled {
				t.Fatalf("%+v has the child %+v", c, child)
			}
			if found := traceid.Of(new(child.Place(message.Message{}))); found != child {
				t.Fatalf("a message put at %+v is at %+v", child, found)
			}
		}
	})
}
