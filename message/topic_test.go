package message_test

import (
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/message"
)

func TestTopicsParse(t *testing.T) {
	long := strings.Repeat("x", 255)
	for text, want := range map[string]message.Topic{
		"Quote/ebs/fx/EUR/USD": {Type: "Quote", Source: "ebs", Group: "fx", ID: "EUR/USD"},
		"Città/a b/*x/東京":      {Type: "Città", Source: "a b", Group: "*x", ID: "東京"},
		"T/s/g/" + long:        {Type: "T", Source: "s", Group: "g", ID: long},
	} {
		if got, err := message.ParseTopic(text); err != nil || got != want || got.String() != text {
			t.Errorf("%q: got %#v, %v", text, got, err)
		}
	}
}

func TestBadTopicsNameThePartAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  "has no source",
		"T/s/g":                             "has no id",
		"T//g/i":                            "its source is empty",
		"T/s/g/":                            "its id is empty",
		"T/s/*/i":                           "its group is *",
		"T/s/g/a\nb":                        "its id holds a control character",
		"T/s/g/\x7f":                        "its id holds a control character",
		"T/s/\u0085/i":                      "its group holds a control character",
		"\xff/s/g/i":                        "its type is not UTF-8",
		"T/s/g/" + strings.Repeat("x", 256): "its id is 256 bytes long",
	} {
		if _, err := message.ParseTopic(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
	if err := (message.Topic{Type: "T", Source: "a/b", Group: "g", ID: "i"}).Validate(); err == nil {
		t.Error("a slash in the source passed")
	}
}

func TestFiltersMatchWholeParts(t *testing.T) {
	for _, c := range []struct {
		filter, topic string
		want          bool
	}{
		{"*", "Quote/ebs/fx/EUR/USD", true},
		{"Quote", "Quote/ebs/fx/EUR/USD", true},
		{"Quote/*/fx", "Quote/ebs/fx/EUR/USD", true},
		{"*/*/*/EUR/USD", "Quote/ebs/fx/EUR/USD", true},
		{"Quote/ebs/fx/EUR", "Quote/ebs/fx/EUR/USD", false},
		{"Quote/ebs/fx/EUR/*", "Quote/ebs/fx/EUR/USD", false},
		{"Quo*", "Quote/ebs/fx/EUR/USD", false},
		{"Quote/*/rates", "Quote/ebs/fx/EUR/USD", false},
		{"*", "ordo.type/ordo/-/Quote", false},
		{"*/ordo", "ordo.type/ordo/-/Quote", false},
		{"ordo.type", "ordo.type/ordo/-/Quote", true},
	} {
		f, err := message.ParseFilter(c.filter)
		if err != nil || f.Matches(message.MustParseTopic(c.topic)) != c.want || f.String() != c.filter {
			t.Errorf("%s on %s: want %v (%v, prints as %s)", c.filter, c.topic, c.want, err, f)
		}
	}
	for _, bad := range []string{"", "Quote/", "Quote//fx", "a\tb"} {
		if _, err := message.ParseFilter(bad); err == nil {
			t.Errorf("the filter %q passed", bad)
		}
	}
}

func FuzzTopic(f *testing.F) {
	f.Add("Quote/ebs/fx/EUR/USD")
	f.Add("*/a//\xff")
	f.Fuzz(func(t *testing.T, text string) {
		filter, filterErr := message.ParseFilter(text)
		if again, err := message.ParseFilter(filter.String()); filterErr == nil && (err != nil || again != filter) {
			t.Fatalf("%q prints as %q, which reads differently", text, filter)
		}
		if topic, err := message.ParseTopic(text); err == nil && (topic.String() != text || filterErr != nil || !filter.Matches(topic)) {
			t.Fatalf("%q is not a filter for itself", text)
		}
	})
}
