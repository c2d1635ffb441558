package flowtest

import (
	"bytes"
	"strings"
	"testing"
)

func TestDifferencesAreWordedByPath(t *testing.T) {
	for _, c := range []struct {
		partial         bool
		want, got, says string
	}{
		{false, `{"a":1.50,"b":[1e2,-0,0.01]}`, `{"b":[100,0.0,1E-2],"a":1.5}`, ""},
		{false, `9007199254740993`, `9007199254740992`, "message 1: payload is 9007199254740992, expected 9007199254740993"},
		{false, `1e999999999`, `-1e999999999`, "message 1: payload is -1e999999999, expected 1e999999999"},
		{false, `"1"`, `1`, `message 1: payload is 1, expected "1"`},
		{false, `null`, `{}`, `message 1: payload is {}, expected null`},
		{false, `{"a":[{"b":1}]}`, `{"a":[{"b":10}]}`, "message 1: payload.a[0].b is 10, expected 1"},
		{false, `{"a":null}`, `{"b":1}`, "message 1: payload.a is missing, expected null|message 1: payload.b is 1, expected no such field"},
		{false, `1 2 3 4`, `1 3 4`, "message 2 is missing: 2"},
		{false, `1 3`, `1 2 3`, "message 2 is not expected: 2"},
		{false, `1 2`, `2 1`, "message 1: payload is 2, expected 1|message 2: payload is 1, expected 2"},
		{true, `{"metadata":{"a":1,"gone":null}}`, `{"id":"x","metadata":{"a":1,"b":2}}`, ""},
		{true, `{"metadata":{"a":null}}`, `{"metadata":{"a":1}}`, "message 1: metadata.a is 1, expected null"},
		{true, `{"payload":{"a":1}}`, `{"payload":{"a":1,"b":2}}`, "message 1: payload.b is 2, expected no such field"},
	} {
		lines := comparison{c.partial}.lists("message", bytes.Fields([]byte(c.want)), bytes.Fields([]byte(c.got)))
		if says := strings.Join(lines, "|"); says != c.says {
			t.Errorf("%s against %s:\n got %s\nwant %s", c.got, c.want, says, c.says)
		}
	}
}
