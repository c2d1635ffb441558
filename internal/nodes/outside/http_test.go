package outside_test

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ordo-bus/ordo/internal/engine/enginetest"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes/outside"
	"github.com/ordo-bus/ordo/message"
)

const web = "HTTP_REQUEST"

func answering(status int, contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func TestAnAnswerBecomesThePayload(t *testing.T) {
	for _, c := range [][3]string{
		{"application/json", `{"z": 9007199254740993, "a": 1.10}`, `{"z":9007199254740993,"a":1.10}`},
		{"application/problem+json; charset=utf-8", `[1]`, `[1]`},
		{"application/json; charset=utf-8", "\ufeff[1]", `[1]`},
		{"application/json", `{broken`, `"{broken"`},
		{"text/plain", `{"a":1}`, `"{\"a\":1}"`},
		{"text/plain; charset=iso-8859-1", "caf\xe9", `"café"`},
	} {
		r := try(t, newNetwork(t, answering(201, c[0], c[1])).policy, web, "url: http://api.test", `{}`)
		r.want("status success headers.Content-Type body", fmt.Sprintf("default 201 true %q %s", c[0], c[2]))
		wantEqual(t, r.messages[0].Metadata().String(), `{"status":201}`)
	}
	try(t, newNetwork(t, nil).policy, web, "{url: 'http://api.test', into: a.b}", `{"id":1.10}`, `7`).
		want("id value a.b.status", "default 1.10 null 200", "default null 7 200")
}

func TestDataStaysInItsPartOfAURL(t *testing.T) {
	for _, c := range [][3]string{
		{"http://api.test/a/${payload}/b", "../x?y#z %", "api.test /a/..%2Fx%3Fy%23z%20%25/b"},
		{"http://api.test?q=${payload}&n=1 2", "a&admin=1+", "api.test /?q=a%26admin%3D1%2B&n=1%202"},
		{"${payload}", "http://other.test/a?b=c", "other.test /a?b=c"},
		{"${env.ORDO_VAR_BASE}${payload}", "/a/b?c", "api.test /a/b%3Fc"},
		{"http://${payload}.test/", "other", "other.test /"},
		{"http://api.test:${payload}/", "81", "api.test:81 /"},
		{"http://me:${payload}@api.test/", "x@other.test/", "api.test /"},
		{"http://api.test/a/${payload}/b", "..", ""},
		{"http://${payload}.api.test/", "other.test/", ""},
		{"http://other.test${payload}.api.test/", "/", ""},
		{"${env.ORDO_VAR_BASE}${payload}", "@other.test", ""},
		{"${env.ORDO_VAR_BASE}${payload}", ".other.test", ""},
		{"${env.ORDO_VAR_BASE}${payload}", "/a/../b", ""},
		{"http://other.te${payload}", "st", ""},
	} {
		n := newNetwork(t, nil)
		r := try(t, n.policy, web, fmt.Sprintf("url: '%s'", c[0]), fmt.Sprintf("%q", c[1]))
		if c[2] == "" {
			r.wantFailure(node.IllegalArgument, "${payload} cannot go there")
			wantEqual(t, n.takeDialed(), "")
		} else if r.want("status", "default 200"); n.seen()[0].Host+" "+n.seen()[0].RequestURI != c[2] {
			t.Errorf("%q asked %s for %s", c, n.seen()[0].Host, n.seen()[0].RequestURI)
		}
	}
}

func TestBodiesAndHeaders(t *testing.T) {
	const payload = `{"s":"a\"&b","n":1.10,"m":{"k":[1]},"verb":"put"}`
	for _, c := range [][2]string{
		{`body: {s: '<${payload.s}>', l: ['${payload.n}', 2.50, {}], m: '${payload.m}', no: '${payload.no}'}`,
			`application/json {"s":"<a\"&b>","l":[1.10,2.50,{}],"m":{"k":[1]},"no":null}`},
		{`body: '${payload}'`, "application/json " + payload},
		{`body: 'say ${payload.s}'`, `text/plain; charset=utf-8 say a"&b`},
		{`body: '${payload.no}'`, " "},
		{`body: '{"s":"${payload.s}"}', headers: {content-type: application/json}`, `application/json {"s":"a\"&b"}`},
		{`body: 's=${payload.s}', headers: {Content-Type: application/x-www-form-urlencoded}`, `application/x-www-form-urlencoded s=a%22%26b`},
	} {
		n := newNetwork(t, nil)
		try(t, n.policy, web, "{url: 'http://api.test', method: '${payload.verb}', "+c[0]+"}", payload).want("status", "default 200")
		got := n.seen()[0]
		wantEqual(t, got.Method+" "+got.Header.Get("Content-Type")+" "+got.body, "PUT "+c[1])
	}
	n := newNetwork(t, nil)
	try(t, n.policy, web, "{url: 'http://api.test', headers: {X-Name: '${payload}'}}", `"a\r\nX-Admin: 1"`).wantFailure(node.IllegalArgument, "X-Name would hold a line break")
	wantEqual(t, len(n.seen()), 0)
}

func TestFailuresFailOrAreRouted(t *testing.T) {
	n := newNetwork(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/missing":
			http.Error(w, "no such order", http.StatusNotFound)
		case "/broken":
			panic(http.ErrAbortHandler)
		case "/silent":
			<-r.Context().Done()
		case "/loop":
			http.Redirect(w, r, "/loop", http.StatusFound)
		case "/vast": // and then nothing comes
			w.Header().Set("Content-Length", "1000000000000")
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		case "/packed":
			w.Header().Set("Content-Encoding", "gzip")
			packer := gzip.NewWriter(w)
			fmt.Fprint(packer, strings.Repeat("a", 1001))
			packer.Close()
		}
	})
	const config = "url: http://api.test/${payload}\nmaxResponseBytes: 1000\n"
	try(t, n.policy, web, config, `"missing"`).wantFailure(node.WorkflowExecution, `GET to api.test was answered with status 404: "no such order"`)
	try(t, n.policy, web, config, `"loop"`).wantFailure(node.WorkflowExecution, "redirected more than 10 times")
	try(t, n.policy, web, config, `"packed"`).wantFailure(node.PayloadTooLarge, "raise maxResponseBytes")
	try(t, n.policy, web, config+"headers: {Accept-Encoding: gzip}", `"packed"`).wantFailure(node.PayloadTooLarge, "raise maxResponseBytes")
	try(t, n.policy, web, "{url: 'http://api.test/packed', headers: {Accept-Encoding: gzip}}", `{}`).
		want("headers.Content-Encoding body", `default null "`+strings.Repeat("a", 1001)+`"`)
	try(t, n.policy, web, config, `"vast"`).wantFailure(node.PayloadTooLarge, "raise maxResponseBytes")
	try(t, n.policy, web, config+"method: HEAD", `"vast"`).want("body", `default ""`)
	if err := try(t, n.policy, web, config, `"broken"`).err; !node.Matches(err, []string{"IOException"}) {
		t.Errorf("a broken connection gave %v", err)
	}
	if err := try(t, n.policy, web, config+"timeout: 0.05", `"silent"`).err; !node.Matches(err, []string{"TimeoutException"}) {
		t.Errorf("silence gave %v", err)
	}
	try(t, n.policy, web, config+"failureMode: CONTINUE\nrouteByStatus: true", `"ok"`, `"missing"`, `"broken"`).
		want("status success", "success 200 true", "failure 404 false", "failure 0 false")
}

func TestRetriesKeepConcurrencyAndOrder(t *testing.T) {
	var arrived atomic.Int32
	together := make(chan struct{})
	n := newNetwork(t, func(w http.ResponseWriter, r *http.Request) {
		if arrived.Add(1) == 3 {
			close(together)
		}
		select {
		case <-together:
			fmt.Fprint(w, r.URL.Path)
		case <-r.Context().Done():
		}
	})
	try(t, n.policy, web, "{url: 'http://api.test/${payload}', timeout: 20, engine: {retry: {maxAttempts: 2}}}", `1`, `2`, `3`).
		want("body", `default "/1"`, `default "/2"`, `default "/3"`)
	wantEqual(t, arrived.Load(), 3)
}

func TestTheIdempotencyKeyIsStableOverRetriesAndDiffersByNodeRouteAndMessage(t *testing.T) {
	n := newNetwork(t, answering(503, "text/plain", ""))
	const call = "type: HTTP_REQUEST, config: {url: 'http://api.test', engine: {retry: {maxAttempts: 3}, onError: CONTINUE}}"
	r := start(t, base().With(outside.Types(n.policy)...), `{workflowId: w, nodes: [
		{nodeId: in, type: API_TRIGGER}, {nodeId: via, type: SQL_QUERY, config: {url: 'jdbc:sqlite::memory:', sql: SELECT 1}},
		{nodeId: a, `+call+`}, {nodeId: b, `+call+`}, {nodeId: out, type: CONSOLE_TERMINAL}],
		edges: [{source: in, target: a}, {source: in, target: b}, {source: in, target: via}, {source: via, target: a},
		{source: a, target: out}, {source: b, target: out}]}`)
	r.Send(`{}`, `{}`)
	must(t, r.end().err)
	uses := map[string]int{}
	for _, request := range n.seen() {
		uses[request.Header.Get("Idempotency-Key")]++
	}
	wantEqual(t, len(uses), 2*3)
	for _, count := range uses {
		wantEqual(t, count, 3)
	}
}

func TestTraceparentCarriesTheTrace(t *testing.T) {
	for trace, want := range map[string]string{
		"0af7651916cd43dd8448eb211c80319c":     "0af7651916cd43dd8448eb211c80319c",
		"0AF76519-16cd-43dd-8448-eb211c80319c": "0af7651916cd43dd8448eb211c80319c",
		"order\n17":                            "[0-9a-f]{32}",
	} {
		n := newNetwork(t, nil)
		r := startNode(t, n.policy, web, "url: http://api.test")
		must(t, r.Offer(enginetest.Message(`{}`).WithEnvelope(message.Envelope{TraceID: trace})), r.end().err)
		if got := n.seen()[0].Header.Get("Traceparent"); !regexp.MustCompile("^00-" + want + "-[0-9a-f]{16}-01$").MatchString(got) {
			t.Errorf("the trace %q gave %q", trace, got)
		}
	}
}

func redirectByQuery(w http.ResponseWriter, r *http.Request) {
	if to := r.URL.Query().Get("to"); to != "" {
		http.Redirect(w, r, "http://"+to, http.StatusTemporaryRedirect)
	}
}

func TestHostsAreJudgedAfterResolutionAndOnRedirects(t *testing.T) {
	n := newNetwork(t, redirectByQuery)
	// No guarded name is used until it is certain that all dialing goes through the mock's dialer.
	try(t, n.policy, web, "url: http://api.test?to=other.test", `{}`)
	if dialed := n.takeDialed(); dialed != "127.0.0.2:80 127.0.0.3:80" {
		t.Fatalf("the injected dialer was asked for %q", dialed)
	}
	for _, c := range []struct{ allowed, denied, url, dialed, refusal string }{
		{"", "", "cloud.test", "", "link-local or cloud-metadata"},
		{"", "", "mapped.test", "", "link-local or cloud-metadata"},
		{"cloud.test", "", "cloud.test", "", "put the address in plugins.allowed-hosts"},
		{"", "", "api.test?to=cloud.test", "127.0.0.2:80", "link-local or cloud-metadata"},
		{"", "", "mixed.test", "127.0.0.4:80", ""},
		{"169.254.169.254", "", "cloud.test", "169.254.169.254:80", ""},
		{"api.test", "", "api.test?to=other.test", "127.0.0.2:80", "other.test is not in plugins.allowed-hosts"},
		{"", "127.0.0.0/8", "api.test", "", "api.test is in plugins.denied-hosts"},
	} {
		policy := n.policy
		policy.AllowedHosts, policy.DeniedHosts = hosts(t, c.allowed), hosts(t, c.denied)
		r := try(t, policy, web, "failureMode: CONTINUE\nurl: http://"+c.url, `{}`)
		if wantEqual(t, n.takeDialed(), c.dialed); c.refusal == "" {
			r.want("status", "default 200")
		} else {
			r.wantFailure(node.IllegalArgument, c.refusal)
		}
	}
	for _, scheme := range []string{"postgresql", "mysql"} {
		policy := n.policy
		policy.AllowedHosts = hosts(t, "other.test")
		try(t, policy, "SQL_QUERY", "sql: SELECT 1\nurl: jdbc:"+scheme+"://api.test/db", `{}`).wantFailure(node.IllegalArgument, "not in plugins.allowed-hosts")
		wantEqual(t, n.takeDialed(), "")
	}
}

func TestSecretsAreSentButNeverShown(t *testing.T) {
	n := newNetwork(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Echo", r.Header.Get("X-Key"))
		w.Header().Set("Content-Type", "application/json")
		switch r.URL.Path {
		case "/broken":
			panic(http.ErrAbortHandler)
		case "/refused":
			w.WriteHeader(http.StatusUnauthorized)
		}
		_ = json.NewEncoder(w).Encode([]string{r.Header.Get("X-Key"), r.URL.RawQuery})
	})
	const config = "url: http://api.test/${payload}?k=${decrypted:key}\nheaders: {X-Key: 'decrypted:key'}\n"
	try(t, n.policy, web, config, `"ok"`).want("headers.X-Echo body", `default "******" ["******","k=******"]`)
	wantEqual(t, n.seen()[0].Header.Get("X-Key")+n.seen()[0].URL.Query().Get("k"), secret+secret)
	try(t, n.policy, web, config, `"refused"`).wantFailure(node.WorkflowExecution, "******")
	try(t, n.policy, web, config, `"broken"`).wantFailure(node.WorkflowExecution, "GET to api.test failed")
	try(t, n.policy, web, "url: decrypted:key", `{}`).wantFailure(node.IllegalArgument, "does not come to an http")
}

func TestSecretsDoNotFollowARedirectElsewhere(t *testing.T) {
	n := newNetwork(t, redirectByQuery)
	const config = "url: http://api.test/?to=${payload}&k=${decrypted:key}\nmethod: POST\nfailureMode: CONTINUE\nheaders: {X-Key: 'decrypted:key', X-Plain: a}\n"
	try(t, n.policy, web, config, `"api.test"`).want("status", "default 200")
	wantEqual(t, n.seen()[1].Header.Get("X-Key"), secret)
	try(t, n.policy, web, config, `"other.test"`).want("status", "default 200")
	wantEqual(t, n.seen()[3].Header.Get("X-Plain"), "a")
	wantNoSecret(t, fmt.Sprint(n.seen()[3].Header))
	try(t, n.policy, web, config+"body: {k: 'decrypted:key'}", `"other.test"`).want("status", "default 307")
}

func TestClosingARunEndsItsRequests(t *testing.T) {
	arrived, ended := make(chan struct{}), make(chan struct{})
	n := newNetwork(t, func(_ http.ResponseWriter, r *http.Request) { close(arrived); <-r.Context().Done(); close(ended) })
	r := startNode(t, n.policy, web, "{url: 'http://api.test', timeout: '${payload}'}")
	r.Send(`3600`)
	<-arrived
	r.Close()
	<-ended
}

func TestNotifications(t *testing.T) {
	const notify = "NOTIFY_TERMINAL"
	n := newNetwork(t, redirectByQuery)
	r := try(t, n.policy, notify, "url: http://localhost/hook", `{"text":"a \"b\""}`, `{"n":[1,2]}`, `"plain"`)
	must(t, r.err, try(t, n.policy, notify, "{url: 'http://localhost', text: 'Order ${payload.id}'}", `{"id":7,"text":"no"}`).err)
	var bodies []string
	for _, request := range n.seen() {
		bodies = append(bodies, request.Method+" "+request.body)
	}
	wantEqual(t, bodies, []string{`POST {"text":"a \"b\""}`, `POST {"text":"{n=[1, 2]}"}`, `POST {"text":"plain"}`, `POST {"text":"Order 7"}`})
	wantEqual(t, len(r.Results), 3)

	const moved = "url: http://localhost/?to=other.test&k=${decrypted:key}\n"
	try(t, n.policy, notify, moved, `{}`).wantFailure(node.WorkflowExecution, "status 307")
	if r = try(t, n.policy, notify, moved+"failureMode: CONTINUE", `{}`); r.err != nil || !strings.Contains(r.log, "was not sent") {
		t.Errorf("under CONTINUE: the error %v, the log %q", r.err, r.log)
	}
	try(t, n.policy, notify, "url: ${env.ORDO_VAR_BASE}", `{}`).wantFailure(node.IllegalArgument, "must be https")
}
