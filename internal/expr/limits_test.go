package expr

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestSourceLimits(t *testing.T) {
	expectValues(t, &Scope{}, map[string]string{
		"10" + strings.Repeat("+1", 4999):                         "5009",
		"'" + strings.Repeat("é", 9989) + "'.length()":            "9989",
		strings.Repeat("(", 128) + "1" + strings.Repeat(")", 128): "1",
	})
	expectErrors(t, &Scope{}, SyntaxError, map[string]string{
		"100" + strings.Repeat("+1", 4999):                        "has 10001 characters",
		strings.Repeat("(", 129) + "1" + strings.Repeat(")", 129): "nests more than 128 deep",
		strings.Repeat("!", 5000) + "true":                        "nests more than 128 deep",
		strings.Repeat("1?:", 3000) + "1":                         "nests more than 128 deep",
	})
}

func TestSizeLimits(t *testing.T) {
	s := &Scope{}
	s.meter.now = func() time.Time { return time.Time{} } // so that a slow machine cannot time out first
	expectErrors(t, s, EvaluationError, map[string]string{
		"'ab' * 100000000":                              "over 128 MiB",
		"'ab' * 9223372036854775807":                    "over 128 MiB",
		"{1}" + strings.Repeat(".![{#this,#this}]", 60): "over 128 MiB",
		"'a' matches 'a' * 1001":                        "more than 1000 characters",
	})
}

func TestAllThatIsBuiltCounts(t *testing.T) {
	s := scopeOf(t, `{"payload":{"text":"abc","ones":[1,1,1],"map":{"a":1,"b":2}}}`)
	for source, builds := range map[string]bool{
		"'ab' * 9": true, "payload.text + 'abcdefg'": true, "payload.ones.![1]": true, "payload.ones.?[true]": true, "{payload}": true,
		"payload.text.toUpperCase()": true, "payload.text.split('')": true, "payload.map.keySet()": true, "payload.toString()": true,
		"payload.text.substring(1).trim()": false, "payload.ones.?[false]": false, "payload.ones.get(0)": false,
	} {
		s.meter.reset()
		s.meter.built = maxBuiltBytes - 1
		if _, err := must(Compile(source)).eval(s); builds {
			expectError(t, source, err, EvaluationError, "over 256 MiB")
		} else if err != nil {
			t.Error(err)
		}
	}
}

func TestTextsAreBounded(t *testing.T) {
	most := strings.Repeat("${nothing}", 1000)
	if warnings := must(CompileTemplate(most)).Warnings(); len(warnings) != maxWarnings {
		t.Errorf("there are %d warnings", len(warnings))
	}
	_, err := CompileTemplate(most + "${payload}")
	expectError(t, "1,001 placeholders", err, SyntaxError, "more than 1000 placeholders")
}

func TestPlaceholdersThatCannotMeanWhatTheySeemToAreWarnedOf(t *testing.T) {
	for source, want := range map[string]int{
		"${payload.a": 1, "${payload.items[0]}": 1, "${payload.a:none}": 1, "${payload.a.trim()}": 1, "${payload.a:int} $ {": 0, "${metadata.a:b}": 0,
	} {
		if warnings := must(CompileTemplate(source)).Warnings(); len(warnings) != want {
			t.Errorf("%s gives %v", source, warnings)
		}
	}
}

func TestALargeMapKeepsTheLastValueOfAKey(t *testing.T) {
	var members []string
	for i := range 40 {
		members = append(members, fmt.Sprintf("%d: %d", i%30, i))
	}
	large := "{'Aa': 0, 'BB': 1, " + strings.Join(members, ", ") + "}" // those two have one hash
	expectValues(t, &Scope{}, map[string]string{large + ".size()": "32", large + "[9]": "39", large + "['BB']": "1"})
}

// Each look at this clock finds it 400 ms later, so only work that keeps looking times out.
func TestLongWorkTimesOut(t *testing.T) {
	s := scopeOf(t, `{"payload":{"ones":[1`+strings.Repeat(",1", 99999)+`],"text":"`+strings.Repeat("a", 1<<20)+`"}}`)
	var now time.Time
	s.meter.now = func() time.Time { now = now.Add(400 * time.Millisecond); return now }
	timeouts := map[string]string{}
	for _, source := range []string{
		"payload.ones.?[#root.payload.ones.?[#this > 0].size() > 0]",
		strings.Repeat("{1,2,3,4,5,6,7,8}.?[", 12) + "true" + strings.Repeat("].size() > 0", 12),
		"payload.text.length()" + strings.Repeat(" + payload.text.length()", 20),
		"payload.ones.contains(2)", "payload.ones.sum()", "payload.ones.hashCode()",
		"payload.text matches '(a|b){0,50}.*c'", "payload.text.split('[ab]')", "payload.text.split('')",
	} {
		timeouts[source] = "took more than 1s"
	}
	expectErrors(t, s, Timeout, timeouts)
	expectValues(t, s, map[string]string{"1 + 1": "2"})
}

func TestRunawayBacktrackingIsStopped(t *testing.T) {
	s := &Scope{}
	var now time.Time
	s.meter.now = func() time.Time { // leaves the match itself 10 ms of real time
		now = now.Add(maxDuration - 10*time.Millisecond)
		return now
	}
	s.SetVariable("text", String(strings.Repeat("a", 100)))
	expectErrors(t, s, Timeout, map[string]string{
		`'a' matches '(?=a)a' and #text matches '(a|aa)+\1[^a]'`: "took more than 1s",
	})
	expectValues(t, s, map[string]string{`#text matches '(a|aa)+[^a]'`: "false"})
}

func TestCommonWorkReadsNoClock(t *testing.T) {
	s := &Scope{}
	s.meter.now = func() time.Time { t.Error("the clock was read"); return time.Time{} }
	s.SetMessage(flightMessage())
	for range 1000 {
		expectValues(t, s, map[string]string{
			`payload.delay >= 60 and payload.tail matches 'N\d+.*' and payload.date.split('/').?[#this == '01'].length == 1`: "true",
		})
	}
}
