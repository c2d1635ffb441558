package expr

import (
	"net/url"
	"strings"
	"testing"
)

func environmentOf(variables map[string]string) *Environment {
	return &Environment{Lookup: func(name string) (string, bool) {
		value, found := variables[name]
		return value, found
	}}
}

func templateScope(t testing.TB) *Scope {
	s := scopeOf(t, order1)
	s.Start = jsonValue(`{"a":{"b":1},"yukta":{"depth":1},"ordo":{"priority":1}}`)
	s.Run = Run{SessionID: "shop", WorkflowID: "w", ExecutionID: "e", NodeID: "n"}
	s.Environment = environmentOf(map[string]string{
		"ORDO_VAR_PORT": "8080", "YUKTA_VAR_ON": "TRUE", "HOME": "/home/z", "REGION": "eu", "ZONE": "b", "OTHER": "hidden-1",
		"ORDO_VARIABLES_ALLOWED": "REGION, API_KEY", "YUKTA_VARIABLES_ALLOWED": "ZONE,app.name", "API_KEY": "hidden-2",
		"ORDO_SECRET_DB_PASS": "hidden 3&", "YUKTA_SECRET_OLD": "hidden-4",
	})
	return s
}

func TestPlaceholders(t *testing.T) {
	const absent = "absent"
	s := templateScope(t)
	for source, want := range map[string]string{
		"": `""`, "plain $ {x}": `"plain $ {x}"`, "a ${} ${open": `"a ${} ${open"`,

		"${payload.price}":                        `1.10`,
		"${payload.nested}":                       `{"z":1.0,"a":[1e2,-0]}`,
		"n=${payload.nested}, ${payload.odd}":     `"n={z=1.0, a=[100.0, -0]}, 9007199254740993"`,
		"[${payload.nope}${payload.none}]":        `"[]"`,
		"${payload.nope}":                         absent,
		"${payload.none:int}":                     absent,
		"${payload.counts.0}":                     absent,
		"<${metadata.a.b}>${metadata.n}":          `"<dotted>1"`,
		"${message.id} ${message.timestamp}":      `"m1 2026-03-28T23:30:00.250Z"`,
		"${message.exceptionDetail}":              absent,
		"${header.sequenceNumber}":                `42`,
		"${header.cacheMode}/${header.topicId}":   `"DO_NOT_CACHE/A/1"`,
		"${start.a.b}":                            `1`,
		"${start.yukta.depth}":                    absent,
		"${start.ordo.priority}":                  absent,
		"${context.sessionId}${context.nodeId}":   `"shopn"`,
		"${something else}":                       `"something else"`,
		"${a:b}":                                  `"a:b"`,
		"${42:Long}":                              `42`,
		"${env.ORDO_VAR_PORT}":                    `"8080"`,
		"${env.ORDO_VAR_PORT:INT}":                `8080`,
		"${env.YUKTA_VAR_ON:bool}":                `true`,
		"${payload.status:double}":                `404.0`,
		"${payload.nested.z:integer}":             `1`,
		"${payload.status:string}":                `"404"`,
		"${env.ORDO_VAR_UNSET}":                   absent,
		"${env.HOME} ${env.REGION} ${env.ZONE}":   `"/home/z eu b"`,
		"${sys.user.home} ${sys.yukta.var.x}":     `"/home/z "`,
		"decrypted:db.pass":                       `"hidden 3&"`,
		"Bearer ${decrypted:old}, decrypted:text": `"Bearer hidden-4, decrypted:text"`,
	} {
		v, present, err := must(CompileTemplate(source)).Eval(s)
		got := v.String()
		if !present {
			got = absent
		}
		if got != want || err != nil {
			t.Errorf("%s = %s, %v; want %s", source, got, err, want)
		}
	}
}

func TestPlaceholderErrorsShowNoSecret(t *testing.T) {
	s := templateScope(t)
	for _, c := range []struct {
		source string
		kind   ErrorKind
		want   string
	}{
		{"x ${env.OTHER}", BlockedVariable, "character 3"},
		{"${env.}", BlockedVariable, "ORDO_VARIABLES_ALLOWED"},
		{"${env.API_KEY}", BlockedVariable, "holds KEY"},
		{"${env.ORDO_VAR_token}", BlockedVariable, "holds TOKEN"},
		{"${env.ORDO_SECRET_DB_PASS}", BlockedVariable, "holds SECRET"},
		{"${sys.app.other}", BlockedVariable, "ORDO_VARIABLES_ALLOWED"},
		{"${decrypted:old}${decrypted:new-one}", MissingSecret, "ORDO_SECRET_NEW_ONE"},
		{"${decrypted:old:int}", BadValue, "a hidden value, not a 64-bit integer"},
		{"${payload.price:int}", BadValue, "the number 1.1, not a 64-bit integer"},
		{"${payload.name:boolean}", BadValue, "not true or false"},
		{"decrypted:s_other__db", SyntaxError, "cannot name a secret"},
		{"${decrypted:s.other-.db}", SyntaxError, "cannot name a secret"},
		{"${decrypted:_db}", SyntaxError, "cannot name a secret"},
	} {
		template, err := CompileTemplate(c.source)
		if err == nil {
			_, _, err = template.Eval(s)
		}
		if expectError(t, c.source, err, c.kind, c.want); err != nil && strings.Contains(err.Error(), "hidden-") {
			t.Errorf("%s gave a value away: %v", c.source, err)
		}
	}
}

func TestTheNarrowestSecretWins(t *testing.T) {
	inOrder := []string{
		"ORDO_SECRET_S_MY_SHOP__DB", "YUKTA_SECRET_S_MY_SHOP__DB",
		"ORDO_SECRET_DB", "YUKTA_SECRET_DB",
	}
	variables := map[string]string{}
	for _, name := range inOrder {
		variables[name] = name
	}
	s := &Scope{Run: Run{SessionID: "my-shop"}, Environment: environmentOf(variables)}
	for _, want := range inOrder {
		if got, err := must(CompileTemplate("decrypted:db")).Text(s); got != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
		delete(variables, want)
	}
}

func TestTheProcessEnvironmentIsTheDefault(t *testing.T) {
	t.Setenv("ORDO_VAR_GREETING", "hello")
	if got, err := must(CompileTemplate("${env.ORDO_VAR_GREETING}")).Text(&Scope{}); got != "hello" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestEscapingAndRedacting(t *testing.T) {
	s := templateScope(t)
	template := must(CompileTemplate("/a b/${payload.name}?p=${decrypted:db.pass}&e=${payload.nope}"))
	got := must(template.Escaped(s, func(before, value string) string {
		if strings.Contains(before, "?") {
			return url.QueryEscape(value)
		}
		return url.PathEscape(value)
	}))
	if want := "/a b/Zo%C3%AB%20%22Z%22?p=hidden+3%26&e="; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := s.Redact("hidden 3& or hidden+3%26"); got != "****** or ******" {
		t.Errorf("got %s", got)
	}
}

func TestWhatATemplateTells(t *testing.T) {
	type facts struct {
		constant, lone, message, secret bool
		warnings                        int
	}
	for source, want := range map[string]facts{
		"text":                       {constant: true},
		"${payload}":                 {lone: true, message: true},
		"${env.HOME}/${start.dir}":   {},
		"decrypted:a":                {lone: true, secret: true},
		"${decrypted:a}${1.5:float}": {secret: true},
		"${paylod.a}${env.MY_KEY}":   {warnings: 2},
		"${header.x}${context.x}":    {message: true, warnings: 2},
	} {
		c := must(CompileTemplate(source))
		if got := (facts{c.IsConstant(), c.IsLone(), c.UsesMessage(), c.UsesSecret(), len(c.Warnings())}); got != want {
			t.Errorf("%s: got %+v, want %+v", source, got, want)
		}
	}
}
