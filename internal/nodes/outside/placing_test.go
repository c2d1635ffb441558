package outside

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/message"
)

// Whatever two values hold, they are refused, or net/url finds them in their places and nothing else changed.
func FuzzValuesStayInTheirPartsOfAURL(f *testing.F) {
	compile := func(source string) *expr.Template {
		t, err := expr.CompileTemplate(source)
		if err != nil {
			f.Fatal(err)
		}
		return t
	}
	inner := compile("https://u:${payload.a}@api.test/x/${payload.a}${payload.b}/y?q=${payload.b}#${payload.a}")
	beside := compile("https://${payload.a}.api.test${payload.b}")
	for _, seed := range [][2]string{{"eu", "/orders/7"}, {".", "."}, {"a@b:c", "?x=1&y#z"}, {"x", ".evil.test"}, {"%2e", "\\ \n"}, {"", ""}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		a, b = strings.ToValidUTF8(a, "?"), strings.ToValidUTF8(b, "?")
		m := message.New(message.Topic{}, message.JSON(expr.Map(field("a", expr.String(a)), field("b", expr.String(b))).AppendJSON(nil)))
		var scope expr.Scope
		scope.SetMessage(&m)
		if text, err := fill(inner, &scope, inURL); err == nil {
			u, ok := parseWebURL(text)
			if !ok {
				t.Fatalf("%q and %q give %q", a, b, text)
			}
			password, _ := u.User.Password()
			if u.Host != "api.test" || password != a || u.Path != "/x/"+a+b+"/y" || strings.Count(u.EscapedPath(), "/") != 3 || climbsOut(u) || u.Query().Get("q") != b || u.Fragment != a {
				t.Errorf("%q and %q give %q", a, b, text)
			}
		}
		if text, err := fill(beside, &scope, inURL); err == nil {
			if u, ok := parseWebURL(text); ok && (!strings.HasSuffix(u.Host, ".api.test") || u.User != nil || u.RawQuery != "" || climbsOut(u)) {
				t.Errorf("%q and %q give %q", a, b, text)
			}
		}
	})
}

func climbsOut(u *url.URL) bool {
	return slices.ContainsFunc(strings.Split(u.EscapedPath(), "/"), func(part string) bool { return part == "." || part == ".." })
}
