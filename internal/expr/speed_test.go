package expr

import (
	"testing"

	"github.com/ordo-bus/ordo/message"
)

// flight is 200 bytes long.
const flight = `{"date":"2001/01/01 06:55","carrier":"WN","flight":1184,"tail":"N712SW","origin":"LAS","destination":"PHX",` +
	`"distance":1256,"fare":129.50,"cancelled":false,"gate":{"terminal":1,"door":"C4"},"delay":74}`

func flightMessage() *message.Message {
	m := message.New(message.MustParseTopic("Flight/bts/LAS/PHX"), must(message.ParseJSON([]byte(flight)))).
		WithMetadata(message.Metadata{}.WithText("region", "west"))
	return &m
}

// filterAndMap returns a function that does the work of a FILTER and a MAPPER on one new message.
func filterAndMap(t testing.TB) func() []byte {
	filter := must(Compile("payload.delay >= 60"))
	layout := NewLayout("from", "to", "minutes", "hours", "route")
	var fields []*Program
	for _, source := range []string{
		"payload.origin", "payload.destination", "payload.delay", "payload.delay / 60", "payload.origin + '-' + payload.destination",
	} {
		fields = append(fields, must(Compile(source)))
	}
	m, s, values := flightMessage(), &Scope{}, make([]Value, len(fields))
	var out []byte
	return func() []byte {
		s.SetMessage(m)
		if late, err := filter.Test(s); !late {
			t.Fatal("the flight was filtered out: ", err)
		}
		s.SetDerived(m)
		for i, field := range fields {
			var err error
			if values[i], err = field.Eval(s); err != nil {
				t.Fatal(err)
			}
		}
		out = layout.AppendJSON(out[:0], Null(), values)
		return out
	}
}

func renderTopic(t testing.TB) func() {
	topic, m, s := must(CompileTopic("Flight/bts/${payload.origin}/${payload.destination}")), flightMessage(), &Scope{}
	return func() {
		s.SetMessage(m)
		if _, err := topic.Eval(s); err != nil {
			t.Fatal(err)
		}
	}
}

func evalOnNewMessage(t testing.TB, source string) func() {
	program, m, s := must(Compile(source)), flightMessage(), &Scope{}
	return func() {
		s.SetMessage(m)
		if _, err := program.Eval(s); err != nil {
			t.Fatal(err)
		}
	}
}

// AllocsPerRun rounds down, so the chunk that hundreds of short strings share counts as none.
func TestCommonWorkDoesNotAllocate(t *testing.T) {
	run := filterAndMap(t)
	if got, want := string(run()), `{"from":"LAS","to":"PHX","minutes":74,"hours":1,"route":"LAS-PHX"}`; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
	work := map[string]func(){"filter and map": func() { run() }, "topic": renderTopic(t)}
	for _, source := range []string{
		"payload.fare * 1.2 > 100 and !payload.cancelled",
		"payload.gate.door == 'C4' ? payload['tail'] : 'none'",
		"{'LAS', 'SFO'}.contains(payload.origin)",
		"payload.delay between {60, 120}",
		"payload.origin.toLowerCase().startsWith('l')",
		"metadata['region'] ?: 'none'",
		"header.topicGroup == 'LAS' and header.messageType == 'LIVE'",
	} {
		work[source] = evalOnNewMessage(t, source)
	}
	for name, do := range work {
		if allocations := testing.AllocsPerRun(1000, do); allocations != 0 {
			t.Errorf("%s allocates %v times", name, allocations)
		}
	}
}

func BenchmarkFilterAndMap(b *testing.B) {
	for run := filterAndMap(b); b.Loop(); {
		run()
	}
}

func BenchmarkFilter(b *testing.B) {
	for run := evalOnNewMessage(b, "payload.delay >= 60"); b.Loop(); {
		run()
	}
}

func BenchmarkMatches(b *testing.B) {
	for run := evalOnNewMessage(b, `payload.tail matches 'N\d+[A-Z]{2}'`); b.Loop(); {
		run()
	}
}

func BenchmarkTopic(b *testing.B) {
	for run := renderTopic(b); b.Loop(); {
		run()
	}
}
