package expr

import (
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/message"
)

func topicScope(t testing.TB) *Scope {
	return scopeOf(t, `{"payload":{"city":"Zürich","pair":"EUR/USD","n":7,"star":"*","empty":"","none":null,"tab":"a\tb",`+
		`"list":[1],"a/b":"slashed","long":"`+strings.Repeat("x", 255)+`"}}`)
}

func TestTopicTemplates(t *testing.T) {
	s := topicScope(t)
	for source, want := range map[string]message.Topic{
		"Quote/ebs/fx/EUR/USD":                                 {Type: "Quote", Source: "ebs", Group: "fx", ID: "EUR/USD"},
		"Quote/${payload.city}/g-${payload.n}/${payload.pair}": {Type: "Quote", Source: "Zürich", Group: "g-7", ID: "EUR/USD"},
		"${payload.a/b}/b/${payload.long}/${payload.n}/x":      {Type: "slashed", Source: "b", Group: strings.Repeat("x", 255), ID: "7/x"},
	} {
		if got, err := must(CompileTopic(source)).Eval(s); got != want || err != nil {
			t.Errorf("%s = %v, %v", source, got, err)
		}
	}
}

func TestAValueStaysInsideItsPart(t *testing.T) {
	s := topicScope(t)
	for source, want := range map[string]string{
		"A/b/${payload.pair}/d":   `${payload.pair} is the string "EUR/USD", which cannot stand in the topic's group`,
		"A/b/c/${payload.star}":   `${payload.star} is the string "*"`,
		"A/b/c/x${payload.empty}": `${payload.empty} is the string ""`,
		"A/${payload.none}/c/d":   "${payload.none} is missing or null",
		"A/${payload.nope}/c/d":   "${payload.nope} is missing or null",
		"A/b/c/${payload.tab}":    "no control characters",
		"A/b/c/${payload.list}":   "is a list",
		"A/b/c/x${payload.long}":  "with ${payload.long} the topic's id is 256 bytes long",
	} {
		_, err := must(CompileTopic(source)).Eval(s)
		expectError(t, source, err, BadValue, want)
		_, err = must(CompileFilter(source)).Eval(s)
		expectError(t, source, err, BadValue, want)
	}
}

func TestMalformedTopicTemplates(t *testing.T) {
	for source, want := range map[string]string{
		"${payload.topic}":       "has no source",
		"A/b/${payload.c}":       "has no id",
		"A//${payload.c}/d":      "is empty",
		"A/*/${payload.c}/d":     "only a filter",
		"A/b/c/${decrypted:key}": "cannot hold a secret",
		"decrypted:topic":        "cannot hold a secret",
	} {
		_, err := CompileTopic(source)
		expectError(t, source, err, SyntaxError, want)
	}
}

func TestFilterTemplates(t *testing.T) {
	s := topicScope(t)
	type facts struct {
		filter, literalType string
		wildcard            bool
	}
	for source, want := range map[string]facts{
		"Quote/${payload.city}":      {"Quote/Zürich", "Quote", true},
		"Quote/*/fx/${payload.pair}": {"Quote/*/fx/EUR/USD", "Quote", true},
		"Q${payload.n}/a/b/c":        {"Q7/a/b/c", "", false},
		"*/a":                        {"*/a", "", true},
	} {
		filter := must(CompileFilter(source))
		name, literal := filter.LiteralType()
		if got := (facts{must(filter.Eval(s)).String(), name, filter.HasWildcard()}); got != want || literal != (name != "") {
			t.Errorf("%s: got %+v, want %+v", source, got, want)
		}
	}
}
