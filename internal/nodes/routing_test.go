package nodes_test

import "testing"

func TestBranch(t *testing.T) {
	const byKey, byTest = "selector: payload.k\ncases: {a: x, 5: y, 'null': z}\n", "mode: expression\ncases: {payload.n > 5: y, payload.n > 1: x, payload.n > 0: y}\n"
	check(t, "BRANCH", []behaviour{
		{byKey, `{"k":5}`, `y {"k":5}`},
		{byKey, `{"k":null}`, "NoMatchingBranchException"},
		{byKey, `{}`, "RuntimeException"},
		{byKey + "defaultPort: rest", `{"k":"b"}`, `rest {"k":"b"}`},
		{byKey + "strictMode: false", `{}`, "dropped"},
		{byKey + "errorPort: bad", `{"k":"b"}`, `bad {"k":"b"}`},
		{byKey + "errorPort: bad\nstrictMode: false", `{"k":"b"}`, "dropped"},
		{byKey + "errorPort: bad\nstrictMode: false", `{}`, "bad {}"},
		{byTest, `{"n":9}`, `y {"n":9}`},
		{byTest, `{"n":2}`, `x {"n":2}`},
		{byTest + "allowMultipleMatches: true", `{"n":9}`, `y {"n":9}, x {"n":9}`},
	})
	h := start(t, wired(t, "BRANCH", byKey+"errorPort: bad"))
	h.Send(`{"k":"b"}`)
	want(t, "reason", values(t, h, "{failureReason, exceptionDetail.contains('NoMatchingBranchException: ')}"), `["Branch evaluation failed",true]`)
}

func TestRecipientList(t *testing.T) {
	check(t, "RECIPIENT_LIST", []behaviour{
		{`expression: payload`, `["a",null,"b","a"]`, `a ["a",null,"b","a"], b ["a",null,"b","a"]`},
		{`expression: payload`, `"a"`, `a "a"`},
		{`expression: payload`, `null`, "dropped"},
		{`expression: payload`, `[]`, "dropped"},
		{`expression: payload`, `[{}]`, "IllegalArgumentException"},
		{`expression: payload`, list(2001), "IllegalArgumentException"},
		{`{expression: payload.x, errorPort: bad}`, `{}`, "bad {}"},
		{`{expression: payload.x, strictMode: false}`, `{}`, "dropped"},
		{`{mode: EXTERNAL, sourceField: metadata.a.b}`, `1`, "eu 1"},
		{`{mode: EXTERNAL, sourceField: payload.to}`, `{}`, "dropped"},
	})
}

func TestValidateNamesEveryFault(t *testing.T) {
	h := start(t, around(t, "VALIDATE", "required: [a, b]\ntypes: {b: number, c: array, d: object, e: boolean}"))
	h.Send(`{"a":0,"b":1.5,"c":null,"d":{},"e":false}`, `{"a":null,"b":"1","c":{}}`, `[]`)
	want(t, "results", values(t, h, "{sourcePort, origDest, failureReason}"), `["default",null,null] `+
		`["invalid","VALIDATE","missing field: a; field b is not number; field c is not array"] ["invalid","VALIDATE","payload is not an object"]`)
}

func TestOutcomeIsNotedOnlyWhenReachedAndTheRunSucceeds(t *testing.T) {
	h := start(t, around(t, "OUTCOME_TERMINAL", "{outcome: FAILED, restartFrom: in, reason: why}"))
	want(t, "notes before", h.NodeStatus("it").Notes.String(), "{}")
	h.Send("1")
	must(t, h.Drain())
	want(t, "notes", h.NodeStatus("it").Notes.String(), `{"outcome":"FAILED","restartFrom":"in","reason":"why","reached":true}`)
}
