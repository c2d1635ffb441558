package message_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/traceid"
	"github.com/ordo-bus/ordo/message"
)

const (
	someTrace  = "4bf92f3577b34da6a3ce929d0e0e4736"
	someIDs    = "-" + someTrace + "-00f067aa0ba902b7-"
	someParent = "00" + someIDs + "01"
)

func TestTraceParentIsReadStrictly(t *testing.T) {
	for given, want := range map[string]string{
		someParent:                     someParent,
		" \t" + someParent + " ":       someParent,
		"00" + someIDs + "00":          "00" + someIDs + "00",
		"00" + someIDs + "03":          "00" + someIDs + "03",
		"00" + someIDs + "f9":          someParent,
		"cc" + someIDs + "01":          someParent,
		"cc" + someIDs + "01-whatever": someParent,
		"cc" + someIDs + "01whatever":  "",
		someParent + "-more":           "",
		"ff" + someIDs + "01":          "",
		"0g" + someIDs + "01":          "",
		"00" + someIDs + "1":           "",
		strings.ToUpper(someParent):    "",
		"":                             "",

		strings.ReplaceAll(someParent, "-", "_"):                  "",
		"00-" + strings.Repeat("0", 32) + "-00f067aa0ba902b7-01":  "",
		"00-" + someTrace + "-" + strings.Repeat("0", 16) + "-01": "",
	} {
		m := message.Message{}.WithTraceParent(given, "a=1")
		parent, state := m.TraceParent()
		if valid := want != ""; parent != want || m.Plain() == valid || (state == "a=1") != valid || (m.Envelope().TraceID == someTrace) != valid {
			t.Errorf("%q gave %s, want the parent %q", given, m, want)
		}
	}
}

func TestTraceStateIsValidAndBounded(t *testing.T) {
	entries := func(count, valueBytes int) string {
		var all []string
		for i := range count {
			all = append(all, fmt.Sprintf("k%02d=%s", i, strings.Repeat("v", valueBytes)))
		}
		return strings.Join(all, ",")
	}
	for given, want := range map[string]string{
		"a=1 ,\t,t@v/x-_*= b c": "a=1,t@v/x-_*= b c",
		"a=1,ab=2":              "a=1,ab=2",
		"a=1,a=2":               "",
		"a=1,b":                 "",
		"A=1":                   "",
		"_a=1":                  "",
		"a b=1":                 "",
		"a=b=c":                 "",
		"a=1\r\nHost: x":        "",
		entries(32, 1):          entries(32, 1),
		entries(33, 1):          "",
		entries(1, 257):         "",
		entries(6, 95):          entries(5, 95),

		"long=" + strings.Repeat("v", 200) + "," + entries(4, 95): entries(4, 95),
	} {
		if parent, state := (message.Message{}).WithTraceParent(someParent, given).TraceParent(); state != want || parent != someParent {
			t.Errorf("%q gave %q, %q; want %q", given, parent, state, want)
		}
	}
}

func TestTraceParentSurvivesJSONBesideAnIDOfTheUsersOwn(t *testing.T) {
	for _, text := range []string{
		`{"traceId":"` + someTrace + `","traceparent":"` + someParent + `","tracestate":"a=1","inputs":[3],"payload":1}`,
		`{"traceId":"order-17","traceparent":"` + someParent + `","payload":1}`,
	} {
		var m message.Message
		if err := m.UnmarshalJSON([]byte(text)); err != nil || m.String() != text {
			t.Errorf("%s came back as %s: %v", text, m, err)
		}
	}
}

func received(sequence uint64, at int64) message.Message {
	return message.Message{}.WithHeader(message.Header{SequenceNumber: sequence, SequencerNanoTime: at})
}

func TestBecauseReplacesCauseInputsAndTrace(t *testing.T) {
	stale := message.Message{}.WithCause(1).WithInputs(2).WithEnvelope(message.Envelope{ID: "mine"}).WithTraceParent("00-"+strings.Repeat("1", 32)+"-1111111111111111-01", "old=1")
	cause := received(9, 1).WithInputs(3).WithTraceParent(someParent, "a=1")
	m := stale.Because(cause, received(7, 1), cause, message.Message{}, received(5, 1), received(7, 1))
	parent, state := m.TraceParent()
	if m.Header().CauseSequenceNumber != 9 || !slices.Equal(m.Inputs(), []uint64{5, 7}) || m.Envelope().TraceID != someTrace || m.Envelope().ID != "mine" || parent != someParent || state != "a=1" {
		t.Errorf("got %s", m)
	}
	if !slices.Equal(cause.Inputs(), []uint64{3}) || !slices.Equal(stale.Inputs(), []uint64{2}) {
		t.Errorf("it changed %s or %s", cause, stale)
	}
	if parent, _ := stale.Because(received(9, 1)).TraceParent(); parent != "" {
		t.Errorf("the span %s of another trace stayed", parent)
	}
	if m := (message.Message{}).Because(message.Message{}); !m.Plain() {
		t.Errorf("a cause with no number and no trace gave %s", m)
	}
}

func TestAnUntracedCauseStandsForOneTrace(t *testing.T) {
	after := func(cause message.Message) string { return message.Message{}.Because(cause).Envelope().TraceID }
	id := after(received(9, 100))
	if !traceid.Valid(id) || id != after(received(9, 100)) || id != after(received(10, 101).Because(received(9, 100))) {
		t.Errorf("%q is not one valid id for all that follows", id)
	}
	if id == after(received(10, 100)) || id == after(received(9, 101)) {
		t.Errorf("another message gives %q too", id)
	}
}
