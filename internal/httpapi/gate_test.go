package httpapi_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/httpapi"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/server"
)

func TestTheServedDocumentHasEveryRouteAndNoOther(t *testing.T) {
	t.Parallel()
	doc, err := openapi3.NewLoader().LoadFromData([]byte(start(t, server.Options{}).want(200, "", "GET", "/api/openapi.json", "").body))
	st.Check(t, err)
	st.Check(t, doc.Validate(t.Context()))
	roles := map[string]string{}
	for path, item := range doc.Paths.Map() {
		for method, operation := range item.Operations() {
			role, _ := operation.Extensions["x-role"].(string)
			if roles[method+" "+path] = role; (operation.Security != nil) != (role == "") {
				t.Errorf("%s %s: its security and its x-role disagree", method, path)
			}
		}
	}
	for _, route := range new(httpapi.API).Routes() {
		name := route.Method + " " + strings.Replace(route.Path, "...", "", 1)
		if role, found := roles[name]; !found || role != route.Role.String() {
			t.Errorf("%s needs %q; in the document: %v, %q", name, route.Role, found, role)
		}
		delete(roles, name)
	}
	if len(roles) > 0 {
		t.Errorf("these are not served: %v", roles)
	}
}

func TestEveryRouteWithEveryKindOfKey(t *testing.T) {
	t.Parallel()
	nobody := start(t, server.Options{})
	admin := nobody.withKey(`{"name":"admin"}`)
	revoked := admin.withKey(`{"name":"revoked","role":"ADMIN"}`)
	admin.want(200, "", "DELETE", httpapi.KeysPath+"/revoked", "")
	const unknown, outsider = access.Role(0), access.Admin + 1
	users := map[user]access.Role{
		nobody: unknown, revoked: unknown, {t, nobody.address, access.NewSecret()}: unknown, admin: access.Admin,
		admin.withKey(`{"name":"v","role":"VIEWER"}`):                    access.Viewer,
		admin.withKey(`{"name":"o","role":"OPERATOR"}`):                  access.Operator,
		admin.withKey(`{"name":"s","role":"ADMIN","sessions":["mine"]}`): outsider,
	}
	for _, route := range new(httpapi.API).Routes() {
		if route.Method != http.MethodGet && !route.Public && route.Role < access.Operator {
			t.Errorf("a VIEWER may %s %s", route.Method, route.Path)
		}
		for u, role := range users {
			a, body := u.open(route.Method, strings.NewReplacer("{", "", "}", "").Replace(route.Path), "{}")
			_ = body.Close()
			want := 0
			if !route.Public && role == unknown {
				want = http.StatusUnauthorized
			} else if !route.Public && (role < route.Role || role == outsider) {
				want = http.StatusForbidden
			}
			refused := a.status == http.StatusUnauthorized || a.status == http.StatusForbidden
			if want == 0 && (refused || a.status >= 500) || want != 0 && (a.status != want || a.header.Get("Content-Length") != "0") ||
				(a.status == http.StatusUnauthorized) != (a.header.Get("WWW-Authenticate") == "Bearer") {
				t.Errorf("%s %s with role %d: got %d %v", route.Method, route.Path, role, a.status, a.header)
			}
		}
	}
	nobody.want(401, "", "GET", "/nowhere", "")
	nobody.want(401, "", "GET", httpapi.StatusPath+"?key="+admin.key, "")
	nobody.want(200, `"name":"admin"`, "GET", httpapi.WhoAmIPath, "", "X-API-Key", admin.key)
	if list := admin.want(200, `"createdBy":"admin"`, "GET", httpapi.KeysPath, "").body; strings.Contains(list, "ordo_") || strings.Contains(list, "sha256") {
		t.Errorf("the list shows secrets: %s", list)
	}
}

func TestWhatChangesWithTheFirstKey(t *testing.T) {
	t.Parallel()
	u := start(t, server.Options{})
	refusal := u.want(403, "", "POST", httpapi.KeysPath, `{"name":"a"}`, "Origin", "http://page.test").header.Get(httpapi.HeaderProblem)
	if text, _ := url.PathUnescape(refusal); !strings.Contains(text, "another site") {
		t.Errorf("the refusal is %q", refusal)
	}
	u.want(403, "", "GET", httpapi.StatusPath, "", "Host", "page.test")
	open := u.stream("")
	open.expect("snapshot")
	u.want(400, "first key must be an ADMIN", "POST", httpapi.KeysPath, `{"name":"a","role":"VIEWER"}`)
	admin := u.withKey(`{"name":"a"}`)
	open.expect("problem", "closed")
	admin.want(200, `"keys":true`, "GET", httpapi.StatusPath, "", "Host", "page.test", "Origin", "http://other.test")
	admin.want(409, "last ADMIN", "DELETE", httpapi.KeysPath+"/a", "")
	for _, path := range []string{"/api/./bus/status", "/healthz/../api/bus/status", "/api//bus/status", "/api/bus;x/status", "/api%2Fbus/status", "/api%5Cbus", "/api/%2e%2e/x"} {
		admin.want(400, "write it plainly", "GET", path, "")
	}
}

func TestAKeysRateSparesMessages(t *testing.T) {
	t.Parallel()
	admin := start(t, server.Options{}).withKey(`{"name":"a"}`)
	u := admin.withKey(`{"name":"o","role":"OPERATOR","requestsPerMinute":2}`)
	u.want(200, "", "GET", httpapi.StatusPath, "")
	u.want(200, "", "GET", httpapi.StatusPath, "")
	if a := u.want(429, "2 requests", "GET", httpapi.StatusPath, ""); a.header.Get("Retry-After") == "" {
		t.Error("there is no Retry-After")
	}
	u.publish(`{"topic":"T/s/g/a","payload":1}`)
	admin.want(200, `"requestsPerMinute":1200`, "GET", httpapi.WhoAmIPath, "")
}

func TestAKeyKeepsToItsTopicsAndItsName(t *testing.T) {
	t.Parallel()
	admin := start(t, server.Options{}).withKey(`{"name":"a"}`)
	u := admin.withKey(`{"name":"k","role":"OPERATOR","application":"pricer","publish":["Q/own"],"subscribe":["Q"],"edit":["Q/other/g/free"]}`)
	admin.publish(`[{"topic":"Q/other/g/free","payload":{},"header":{"editable":true}},
		{"topic":"Q/other/g/fixed","payload":{},"header":{"editable":true}},{"topic":"Secret/s/g/a","payload":1}]`)
	u.publish(`{"topic":"Q/own/g/a","payload":1,"header":{"applicationName":"a"}}`, "Idempotency-Key", "1")
	u.want(200, `"applicationName":"pricer"`, "GET", "/api/bus/snapshot?filter=Q/own", "")
	u.want(200, "", "POST", "/api/bus/edit", `{"topic":"Q/other/g/free","patch":{"n":1}}`)
	u.want(403, "pricer", "POST", "/api/bus/publish", `{"topic":"Q/own/g/a","payload":2}`, "Ordo-Application", "a")
	for _, refused := range [][2]string{
		{"publish", `[{"topic":"Q/own/g/a","payload":2},{"topic":"Q/other/g/a","payload":2}]`},
		{"void", `{"topic":"Q/other/g/free"}`}, {"void", `{"filters":["Q"]}`}, {"edit", `{"topic":"Q/other/g/fixed","patch":{"n":1}}`},
	} {
		u.want(403, "", "POST", "/api/bus/"+refused[0], refused[1])
	}
	admin.want(403, "Ordo's own", "POST", "/api/bus/publish", `{"topic":"ordo.key/keys/-/x","payload":{}}`)
	for _, route := range []string{"snapshot", "log", "stream"} {
		u.want(403, "keep to Q", "GET", "/api/bus/"+route+"?filter=Secret", "")
		u.want(403, "", "GET", "/api/bus/"+route+"?filter=ordo.key", "")
	}
	st.Equal(t, "snapshot", st.Payloads(u.list("/api/bus/snapshot").Messages), []string{"{}", "1", `{"n":1}`})
	if log := admin.want(200, "sha256", "GET", "/api/bus/log?filter=ordo.key", "").body; strings.Contains(log, u.key) {
		t.Error("the journal holds a secret")
	}
}

func TestRequestIDsAndUnknownRoutes(t *testing.T) {
	t.Parallel()
	u := start(t, server.Options{})
	for id, echoed := range map[string]bool{"Ab-1": true, "a b": false, "é": false, strings.Repeat("a", 65): false, "": false} {
		if got := u.want(404, "no such route", "GET", "/nowhere", "", "X-Request-ID", id).header.Get("X-Request-ID"); got == "" || (got == id) != echoed {
			t.Errorf("%q came back as %q", id, got)
		}
	}
	if a := u.want(405, "use POST", "GET", "/api/bus/publish", ""); a.header.Get("Allow") != "POST" {
		t.Errorf("Allow is %q", a.header.Get("Allow"))
	}
	u.want(200, "", "HEAD", "/api/bus/stream", "")
}

// gated returns a handler for one route, on a bus with no keys.
func gated(log *strings.Builder, route httpapi.Route) func() *httptest.ResponseRecorder {
	keys := access.NewKeys()
	route.Method, route.Path, route.Role = http.MethodGet, "/x", access.Viewer
	gate := &httpapi.Gate{Keys: func() *access.Keys { return keys }, Logger: slog.New(slog.NewTextHandler(log, nil))}
	handler := gate.Handler([]httpapi.Route{route})
	return func() *httptest.ResponseRecorder {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "http://localhost/x", nil))
		return w
	}
}

func TestAFaultOfTheServersNamesOnlyTheRequest(t *testing.T) {
	var log strings.Builder
	w := gated(&log, httpapi.Route{Handle: func(http.ResponseWriter, *http.Request) error { return http.ErrNoCookie }})()
	id, cause := w.Header().Get("X-Request-ID"), http.ErrNoCookie.Error()
	if body := w.Body.String(); w.Code != 500 || !strings.Contains(body, id) || strings.Contains(body, cause) ||
		!strings.Contains(log.String(), id) || !strings.Contains(log.String(), cause) {
		t.Errorf("got %d %s, and the log has %s", w.Code, body, &log)
	}
}

func TestRequestsAndStreamsPastTheLimitAreRefused(t *testing.T) {
	for kind, limit := range map[httpapi.Kind]int{httpapi.Request: httpapi.MaxRequests, httpapi.Stream: httpapi.MaxStreams} {
		var ask func() *httptest.ResponseRecorder
		var open, refusedAt int
		// Each request makes the next while it is under way.
		ask = gated(new(strings.Builder), httpapi.Route{Kind: kind, Handle: func(http.ResponseWriter, *http.Request) error {
			if open++; open <= limit && ask().Code == http.StatusTooManyRequests {
				refusedAt = open
			}
			open--
			return nil
		}})
		for range 2 {
			refusedAt = 0
			if ask(); refusedAt != limit {
				t.Errorf("kind %d: refused with %d open, want %d", kind, refusedAt, limit)
			}
		}
	}
}
