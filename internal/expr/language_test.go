package expr

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/message"
)

const order1 = `{"topic":"Order/shop/eu/A/1",
 "header":{"sequenceNumber":42,"sequencerNanoTime":1,"relayNanoTime":2,"messageType":"CACHED","applicationId":3,
  "applicationName":"till","applicationSequenceNumber":18446744073709551615,"publicationNanoTime":4,"voided":false,"editable":true,
  "cacheMode":"DO_NOT_CACHE","payloadSchemaId":5,"payloadTemplateId":6,"causeSequenceNumber":41},
 "id":"m1","traceId":"t1","correlationId":"c1","timestamp":"2026-03-28T23:30:00.250Z","sourceNodeId":"price","sourcePort":"default",
 "workflowId":"orders","messageHistory":["in","price"],"sequenceId":"g1","sequenceNumber":2,"sequenceSize":3,"expiration":99,
 "priority":7,"replyTo":"desk","formatIndicator":"text/json","retryCount":1,"controlMessage":true,
 "origDest":"ship","failureReason":"late","exceptionDetail":"why",
 "metadata":{"a.b":"dotted","n":1},
 "payload":{"odd":9007199254740993,"price":1.10,"huge":1e400,"long":123456789012345678901234567890,"name":"Zo\u00eb \"Z\"",
  "empty":"","none":null,"status":404,"nested":{"z":1.0,"a":[1e2,-0]},"prices":[2.50,1,null,10],"counts":[3,1,2]}}`

func TestWhatIsPassedAlongKeepsItsBytes(t *testing.T) {
	expectValues(t, scopeOf(t, order1), map[string]string{
		"payload.odd":                       `9007199254740993`,
		"payload.name":                      `"Zo\u00eb \"Z\""`,
		"payload.nested":                    `{"z":1.0,"a":[1e2,-0]}`,
		"{payload.price, payload.huge}":     `[1.10,1e400]`,
		"{n: payload.none ?: payload.long}": `{"n":123456789012345678901234567890}`,
		"payload.prices.?[#this > 2]":       `[2.50,10]`,
		"payload.prices.^[true]":            `2.50`,
		"payload.price.max(1)":              `1.10`,
		"payload.nested.values()":           `[1.0,[1e2,-0]]`,
	})
}

func TestIntegersAre64Bit(t *testing.T) {
	s := scopeOf(t, order1)
	expectValues(t, s, map[string]string{
		"payload.odd + 2":                    `9007199254740995`,
		"payload.odd == 9007199254740992":    `false`,
		"2147483647 + 1":                     `2147483648`,
		"-9223372036854775808":               `-9223372036854775808`,
		"-9223372036854775808 % -1":          `0`,
		"3 ^ 39":                             `4052555153018976267`,
		"(-2) ^ 63":                          `-9223372036854775808`,
		"(-1) ^ -9223372036854775807":        `-1`,
		"0 ^ 9223372036854775807":            `0`,
		"0xFFL + 0x1":                        `256`,
		"payload.long > 9223372036854775807": `true`,
		"payload.long == payload.long":       `true`,
		"payload.long * 1.0":                 `1.2345678901234568E29`,
		"'' + payload.long + payload.huge":   `"123456789012345678901234567890Infinity"`,
		"{payload.huge + 1, 0 / 0.0}":        `["Infinity","NaN"]`,
	})
	overflows := map[string]string{}
	for _, source := range []string{
		"9223372036854775807 + 1", "-9223372036854775808 + -1", "-9223372036854775808 - 1", "0 - -9223372036854775808",
		"4294967296 * 4294967296", "-1 * -9223372036854775808", "-9223372036854775808 * -1", "-9223372036854775808 / -1",
		"2 ^ 63", "2 ^ 9223372036854775807", "-(-9223372036854775808)", "(-9223372036854775808).abs()",
		"payload.long + 1", "payload.long.longValue()", "1e19.intValue()", "{9223372036854775807, 1}.sum()",
	} {
		overflows[source] = "does not fit a 64-bit integer"
	}
	expectErrors(t, s, EvaluationError, overflows)
}

func TestRootShowsEveryField(t *testing.T) {
	expectValues(t, scopeOf(t, order1), map[string]string{
		"{topic, id, traceId, correlationId, timestamp}":                    `["Order/shop/eu/A/1","m1","t1","c1","2026-03-28T23:30:00.250Z"]`,
		"{sourceNodeId, sourcePort, workflowId, messageHistory}":            `["price","default","orders",["in","price"]]`,
		"{sequenceId, sequenceNumber, sequenceSize, header.sequenceNumber}": `["g1",2,3,42]`,
		"{expiration, priority, replyTo, formatIndicator, retryCount}":      `[99,7,"desk","text/json",1]`,
		"{controlMessage, origDest, failureReason, exceptionDetail}":        `[true,"ship","late","why"]`,
		"{#metadata['a.b'], #payload.status, #root.id, #root.size()}":       `["dotted",404,"m1",24]`,
		"{header.cacheMode.name(), header.cacheMode.ordinal()}":             `["DO_NOT_CACHE",2]`,
		"header.messageType == 'CACHED' and header['editable']":             `true`,
		"header": `{"sequenceNumber":42,"sequencerNanoTime":1,"relayNanoTime":2,"messageType":"CACHED","applicationId":3,` +
			`"applicationName":"till","applicationSequenceNumber":18446744073709551615,"publicationNanoTime":4,"voided":false,` +
			`"editable":true,"cacheMode":"DO_NOT_CACHE","payloadSchemaId":5,"payloadTemplateId":6,"topicSource":"shop",` +
			`"topicGroup":"eu","topicId":"A/1","causeSequenceNumber":41}`,
	})
	expectValues(t, &Scope{}, map[string]string{
		"{payload, metadata, header?.voided, topic, id, timestamp, priority, messageHistory}": `[null,{},null,null,null,null,0,[]]`,
	})
}

func TestBeyondSpringsRecordedCases(t *testing.T) {
	expectValues(t, scopeOf(t, order1), map[string]string{
		"payload.empty ?: 'fallback'":              `"fallback"`,
		"{200: 'ok', 404: 'gone'}[payload.status]": `"gone"`,
		"{200: 'ok'}":       `{"200":"ok"}`,
		"payload.none?.[0]": `null`,
		"{payload.counts.size, payload.name.length, ''.empty}": `[3,7,true]`,
		"payload.counts.sum()":                                 `6`,
		"{{}.sum(), {1, 0.5}.sum(), {}.max()}":                 `[0,1.5,null]`,
		"{payload.prices.min(), payload.prices.max()}":         `[1,10]`,
		"{'b', 'a'}.min()":                                     `"a"`,
		"{(-3).abs(), (-1.5).abs(), 2.min(1), 2.max(1)}":       `[3,1.5,1,2]`,
		"{payload.none.isPresent(), payload.none.orElse(1)}":   `[false,1]`,
		"payload.counts.![{1, 2}.?[#this > 1][0] + #this]":     `[5,3,4]`,
		"'a😀b'.substring(2) + 'a😀b'.substring(0, 2)":           `"�ba�"`,
		"{'a😀b'.lastIndexOf('b'), 'abc'.indexOf(99)}":          `[3,2]`,
		"'abc'.startsWith('b', 1)":                             `true`,
		"'😀' < 'ｚ'":                                            `true`,
		"' \u2003x\u00a0'.strip()":                             "\"x\u00a0\"",
		"0 / 0.0 == 0 / 0.0 or 0 / 0.0 >= 0":                   `false`,
		"{'hello world', 5000000000, 1.5, true}.![hashCode()]": `[1794106052,705032705,1073217536,1231]`,
		"{{1, 2}, {a: 1}}.![hashCode()]":                       `[994,96]`,
	})
}

func TestTimes(t *testing.T) {
	s := scopeOf(t, order1)
	expectValues(t, s, map[string]string{
		"{timestamp.toEpochMilli(), timestamp.epochSecond, timestamp.nano}":  `[1774740600250,1774740600,250000000]`,
		"timestamp.minusMillis(250).plusSeconds(60)":                         `"2026-03-28T23:31:00Z"`,
		"timestamp.isBefore(timestamp.plusNanos(1))":                         `true`,
		"timestamp > '2026-03-29T00:00:00+01:00'":                            `true`,
		"timestamp.atZone('Asia/Tokyo').dayOfWeek":                           `"SUNDAY"`,
		"timestamp.atZone('+05:30').hour":                                    `5`,
		"timestamp.atZone('Europe/London').plusDays(1)":                      `"2026-03-29T23:30:00.250+01:00"`,
		"timestamp.atZone('Europe/London').plusHours(24).toLocalDate() + ''": `"2026-03-30"`,
	})
	expectErrors(t, s, EvaluationError, map[string]string{
		"timestamp.atZone('Mars/Olympus')":   "a zone such as",
		"timestamp.plusDays(100000)":         "out of range",
		"timestamp.plusSeconds(99999999999)": "out of range",
		"timestamp.isAfter('soon')":          "a time such as",
	})
}

func TestSyntaxErrorsNamePlaceCauseAndMend(t *testing.T) {
	expectErrors(t, &Scope{}, SyntaxError, map[string]string{
		"payload.a = 1":            `character 11 of "payload.a = 1": found "=" where an operator or the end should be; compare with ==`,
		"":                         "the expression ends where a value should be",
		"'abc":                     "this string never ends",
		"${payload.a} > 1":         "does not belong in an expression",
		"payload.a == “x”":         "straight quotes",
		"T(java.lang.Math).PI":     "Java types are not available",
		"new java.io.File('x')":    "Java types are not available",
		"@bean":                    "beans are not available",
		"payload.a++":              "cannot assign",
		"#f(1)":                    "not a function",
		"payload.a in {1}":         ".contains(x)",
		"payload.items.0":          "with brackets",
		"1 < 2 < 3":                "in parentheses",
		"99999999999999999999 + 1": "not a 64-bit integer",
	})
	_, err := Compile("'größe' + )")
	if e, ok := errors.AsType[*Error](err); !ok || e.Offset != 10 || !problem.Has(err, problem.InvalidExpression) {
		t.Errorf("got %#v, want an invalid expression at offset 10", err)
	}
}

func TestEvaluationErrorsNamePlaceCauseAndMend(t *testing.T) {
	expectErrors(t, scopeOf(t, order1), EvaluationError, map[string]string{
		"payload.staus > 1":        `character 9 of "payload.staus > 1": there is no key "staus"; did you mean "status"?`,
		"payload.elsewhere":        "write ['elsewhere'] to get null",
		"payload.none.x":           "write ?.x",
		"payload.name.name":        `has no property "name"`,
		"payload.name.present":     `has no property "present"`,
		"payload.name > 1":         `cannot order the string "Zoë \"Z\"" and the integer 1`,
		"payload.none * 2":         "(x ?: 0)",
		"payload.name.trimm()":     `did you mean "trim"?`,
		"payload.name.trim(1)":     "give it 0",
		"payload.counts[3]":        "no item 3 in a list of 3",
		"payload.prices.sum()":     "cannot add up null",
		"{1, 'a'}.max()":           "cannot order",
		"payload.status.![1]":      "cannot go through the integer 404",
		"payload.name matches '('": "is not a regular expression",
	})
}

func TestCertainFailuresAreWarnings(t *testing.T) {
	for source, want := range map[string]string{
		"delay > 60":                       "write payload.delay",
		"paylod.delay":                     `did you mean "payload"?`,
		"header.topicID":                   `did you mean "topicId"?`,
		"payload.a.toUppercase()":          `did you mean "toUpperCase"?`,
		"payload.a.split('[')":             "never closed",
		"payload.stock[apple]":             "",
		"payload.items.?[price > 1].![id]": "",
	} {
		warnings := must(Compile(source)).Warnings()
		if want == "" && len(warnings) > 0 || want != "" && (len(warnings) != 1 || !strings.Contains(warnings[0].Error(), want)) {
			t.Errorf("%s: got %v, want %q", source, warnings, want)
		}
	}
}

func TestConditions(t *testing.T) {
	s := scopeOf(t, order1)
	for source, want := range map[string]bool{"1 < 2": true, "payload.none": false, "'Yes'": true, "'off'": false} {
		if got, err := must(Compile(source)).Test(s); got != want || err != nil {
			t.Errorf("%s = %v, %v", source, got, err)
		}
	}
	_, err := must(Compile("payload.status")).Test(s)
	expectError(t, "payload.status", err, EvaluationError, "true or false is needed")
}

func TestVariables(t *testing.T) {
	s := &Scope{}
	s.SetVariable("iterationCount", Int(1))
	s.SetVariable("iterationCount", Int(2))
	expectValues(t, s, map[string]string{"{#iterationCount, #elapsedTimeMs}": `[2,null]`})
}

func TestPayloadsThatAreNotJSON(t *testing.T) {
	for _, payload := range []message.Payload{message.Bytes([]byte{1, 2}), message.JSON([]byte(`{"a":`))} {
		m, s := message.New(message.MustParseTopic("A/b/c/d"), payload), &Scope{}
		s.SetMessage(&m)
		expectErrors(t, s, EvaluationError, map[string]string{"payload.a": "the payload cannot be read"})
		expectValues(t, s, map[string]string{"header.topicId": `"d"`})
	}
}

func TestScopeFollowsARecycledBuffer(t *testing.T) {
	buffer := []byte(`{"a":"x","bb":22}`)
	m, s := message.New(message.Topic{}, must(message.ParseJSON(buffer))), &Scope{}
	s.SetMessage(&m)
	joined, cloned := must(evaluate(s, "payload.a + payload.bb")), must(evaluate(s, "{k: payload.a}")).Clone()
	text, topic := must(evaluate(s, "payload.a")).Text(), must(must(CompileTopic("A/b/c/${payload.a}")).Eval(s))

	copy(buffer, `{"bb":3,"a":"yy"}`)
	s.SetMessage(&m)
	expectValues(t, s, map[string]string{"payload.a + payload.bb": `"yy3"`})
	if joined.Text() != "x22" || cloned.String() != `{"k":"x"}` || text != "x" || topic.ID != "x" {
		t.Errorf("earlier results changed: %v %v %v %v", joined, cloned, text, topic)
	}

	labelled := m.WithMetadata(message.Metadata{}.WithText("k", "v"))
	expectValues(t, s, map[string]string{"metadata": `{}`})
	s.SetDerived(&labelled)
	expectValues(t, s, map[string]string{"metadata.k + payload.a": `"vyy"`})
	mapped := m.WithPayload(must(message.ParseJSON([]byte(`{"a":"z","bb":44}`))))
	s.SetDerived(&mapped)
	expectValues(t, s, map[string]string{"payload.a": `"z"`})
}

func TestOneProgramServesManyGoroutines(t *testing.T) {
	program := must(Compile("payload.text.split(payload.by).![#this matches '(?=a).*'].toString()"))
	var group sync.WaitGroup
	for _, by := range []string{"[,;]", ",", ",+"} {
		s := scopeOf(t, `{"payload":{"text":"a,b","by":"`+by+`"}}`)
		group.Go(func() {
			for range 200 {
				if got, err := program.Eval(s); err != nil || got.Text() != "[true, false]" {
					t.Errorf("split by %s: %v, %v", by, got, err)
					return
				}
			}
		})
	}
	group.Wait()
}

func TestDaysAcrossAChangeOfClocks(t *testing.T) {
	for _, c := range []struct{ from, step, want string }{
		{"2026-03-07T07:30:00Z", "plusDays(1)", "2026-03-08T03:30:00-04:00"}, // 02:30 is skipped
		{"2026-03-09T06:30:00Z", "minusDays(1)", "2026-03-08T03:30:00-04:00"},
		{"2026-03-07T17:00:00Z", "plusDays(1)", "2026-03-08T12:00:00-04:00"},
		{"2026-10-31T05:30:00Z", "plusDays(1)", "2026-11-01T01:30:00-04:00"}, // 01:30 comes twice
		{"2026-11-02T06:30:00Z", "minusDays(1)", "2026-11-01T01:30:00-05:00"},
		{"2026-11-01T06:30:00Z", "plusDays(0)", "2026-11-01T01:30:00-05:00"},
	} {
		s := scopeOf(t, `{"payload":1,"timestamp":"`+c.from+`"}`)
		expectValues(t, s, map[string]string{"timestamp.atZone('America/New_York')." + c.step: `"` + c.want + `"`})
	}
	for _, zone := range []string{"localtime", "right/UTC", "+19:00", "+01:60"} {
		expectErrors(t, scopeOf(t, order1), EvaluationError, map[string]string{"timestamp.atZone('" + zone + "')": "a zone such as"})
	}
}
