package expr

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func checkFuzzedError(t *testing.T, source string, err error) {
	t.Helper()
	if e, ok := errors.AsType[*Error](err); !ok || e.Offset > utf8.RuneCountInString(source) {
		t.Fatalf("%q: %#v is not an *Error within the source", source, err)
	}
}

func FuzzExpression(f *testing.F) {
	for _, seed := range []string{
		"payload.status >= 60 and !(payload.none ?: false) ? 0x1F : -2.5e3 ^ 2 % 7",
		"payload.counts.?[#this between {1, 2}].![{n: #this, 'k': #root.id}].$[n > 0]?.k",
		`payload.name.substring(1, 3).split('(?i)[a-z&&[^o]]\s*', -1)[0] matches "(?<x>.)\k<x>|\p{L}+"`,
		"'a😀b'.lastIndexOf('b', 2) + 'it''s'.charAt(1) * 3 + payload.nested.^[value != null].hashCode()",
		"timestamp.atZone('+01:00').plusDays(1).month.ordinal().max(header['sequenceNumber'])",
		"{payload.long, payload.huge, payload.price}.![abs().compareTo(1)].sum() == {:}",
	} {
		f.Add(seed)
	}
	// The same payload twice: as text that is read in place, and as lists and maps in memory.
	lazy, built := scopeOf(f, order1), scopeOf(f, order1)
	built.payload = unpacked(must(built.Payload()))
	for _, s := range []*Scope{lazy, built} {
		var now time.Time
		s.meter.now = func() time.Time { now = now.Add(300 * time.Millisecond); return now }
	}
	f.Fuzz(func(t *testing.T, source string) {
		v, err := evaluate(lazy, source)
		if err != nil {
			checkFuzzedError(t, source, err)
		}
		if KindOf(err) == Timeout || v.weight() > 1<<20 {
			return
		}
		if !json.Valid(v.AppendJSON(nil)) {
			t.Fatalf("%q gave %v, which is not JSON", source, v)
		}
		other, otherErr := evaluate(built, source)
		if KindOf(otherErr) != Timeout && ((err == nil) != (otherErr == nil) || err == nil && v.String() != other.String()) {
			t.Fatalf("%q gives %v, %v on text, and %v, %v on values", source, v, err, other, otherErr)
		}
	})
}

func unpacked(v Value) Value {
	if !v.isList() && !v.isMap() {
		return v
	}
	var keys, items []Value
	for c := v.open(); c.more(); {
		key, item := c.next()
		keys, items = append(keys, key), append(items, unpacked(item))
	}
	if v.isList() {
		return List(items...)
	}
	return compose(formMap, keys, items)
}

// Which of the two engines runs a pattern must not show in the answer.
func FuzzPattern(f *testing.F) {
	f.Add(`(?i)[a-c&&[^b]]+\b.\p{L}{1,2}?|\Q*\E`, "aC é")
	f.Add(`(?m)^(?<n>\d{2})$\R(?s:.)[^\s\x41-\x{43}]\B\w*`, "12\n\nxy")
	f.Add("(?x) a* [\\]\\W] # note", "aa]")
	f.Fuzz(func(t *testing.T, source, text string) {
		p, err := compilePattern(source)
		if err != nil || !utf8.ValidString(source) || !utf8.ValidString(text) || len(text) > 40 {
			return
		}
		_ = p.find(new(meter), text, func(start, end int) bool {
			if !utf8.ValidString(text[start:end]) {
				t.Fatalf("%q cuts a character of %q", source, text)
			}
			return true
		})
		quick, quickErr := p.matchWhole(new(meter), text)
		slow, slowErr := p.backtrackWhole(new(meter), text)
		if quickErr == nil && slowErr == nil && quick != slow {
			t.Fatalf("%q on %q: %v, but %v by backtracking", source, text, quick, slow)
		}
	})
}

func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{
		"a ${payload.nested.z:int} ${metadata.a.b}${start.a} ${} ${", "${env.OTHER}${sys.user.home:bool}", "${decrypted:old:double}",
		"decrypted:db.pass", "Order/${header.topicGroup}/x${payload.status}/${message.topic}/z", "Order/*/${context.nodeId}",
	} {
		f.Add(seed)
	}
	s := templateScope(f)
	f.Fuzz(func(t *testing.T, source string) {
		var text string
		template, err := CompileTemplate(source)
		if err == nil {
			text, err = template.Text(s)
		}
		if err != nil {
			checkFuzzedError(t, source, err)
			text = err.Error()
		}
		if mayReveal := err == nil && template.UsesSecret(); !mayReveal && strings.Contains(text, "hidden-") && !strings.Contains(source, "hidden") {
			t.Fatalf("%q gave a value away: %s", source, text)
		}
		if filter, err := CompileFilter(source); err == nil {
			if _, err := filter.Eval(s); err != nil {
				checkFuzzedError(t, source, err)
			}
		}
		if template, err := CompileTopic(source); err == nil {
			if topic, err := template.Eval(s); err == nil && (topic.Validate() != nil || topic.String() != text) {
				t.Fatalf("%q gave the topic %q and the text %q", source, topic, text)
			}
		}
	})
}
