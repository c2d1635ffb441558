package message_test

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ordo-bus/ordo/message"
)

func FuzzJSONFormReadsWhatItWrites(f *testing.F) {
	f.Add(fullMessage().String())
	f.Add(`{"traceparent":"01-` + someTrace + `-00f067aa0ba902b7-ff-x","tracestate":"a=1, ,b@c=2","payloadBase64":"AP8="}`)
	f.Add(`{"timestamp":"2026-12-25T04:00:00+01:00","metadata":{"a":{"b":["}",1]},"\u0061":2},"payload":null}`)
	f.Fuzz(func(t *testing.T, text string) {
		var first, second message.Message
		if json.Unmarshal([]byte(text), &first) != nil {
			return
		}
		written := first.String()
		if year := first.Envelope().Timestamp.UTC().Year(); year < 0 || year > 9999 { // RFC 3339 has no such time in UTC
			return
		}
		if err := json.Unmarshal([]byte(written), &second); err != nil || second.String() != written {
			t.Fatalf("%s\nwas read as\n%s, %v", written, second, err)
		}
	})
}

func FuzzMetadataAgreesWithAMap(f *testing.F) {
	f.Add(`{"a":{"b":["}",1]},"\u0061":"x\"","c,":null}`, "a", "\x00é")
	f.Fuzz(func(t *testing.T, text, key, value string) {
		metadata, err := message.ParseMetadata([]byte(text))
		if err != nil || !utf8.ValidString(key) || !utf8.ValidString(value) {
			return
		}
		asMap := func(m message.Metadata) map[string]string {
			var raw map[string]json.RawMessage
			if err := json.Unmarshal([]byte(m.String()), &raw); err != nil {
				t.Fatalf("%s: %v", m, err)
			}
			labels := maps.Collect(m.All())
			if !maps.EqualFunc(labels, raw, func(a string, b json.RawMessage) bool { return a == string(b) }) {
				t.Fatalf("%s yields %q", m, labels)
			}
			return labels
		}
		others := asMap(metadata)
		delete(others, key)
		with := metadata.WithText(key, value)
		if got, _ := with.Text(key); got != value || !strings.HasPrefix(asMap(with)[key], `"`) || !maps.Equal(asMap(with.Without(key)), others) {
			t.Fatalf("%s with %q set to %q is %s", metadata, key, value, with)
		}
	})
}
