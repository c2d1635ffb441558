package httpapi_test

import (
	"compress/gzip"
	"io"
	"os"
	"strings"
	"testing"

	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/server"
)

func TestTheConsoleNeedsNoKeyAndIsSentOnce(t *testing.T) {
	t.Parallel()
	nobody := start(t, server.Options{})
	nobody.withKey(`{"name":"a"}`)
	files, err := os.ReadDir("dist")
	st.Check(t, err)
	for _, file := range files {
		want, err := os.ReadFile("dist/" + file.Name())
		st.Check(t, err)
		path := "/" + strings.TrimSuffix(file.Name(), "index.html")
		plain := nobody.want(200, string(want), "GET", path, "", "Accept-Encoding", "identity")
		if plain.header.Get("Content-Type") == "" || !strings.HasPrefix(plain.header.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s has the headers %v", path, plain.header)
		}
		_, body := nobody.open("GET", path, "", "Accept-Encoding", "br, gzip")
		unpacker, err := gzip.NewReader(body)
		st.Check(t, err)
		unpacked, err := io.ReadAll(unpacker)
		st.Check(t, err)
		same(t, path+" unpacks", string(unpacked) == string(want), true)
		nobody.want(304, "", "GET", path, "", "If-None-Match", plain.header.Get("ETag"))
	}
	nobody.want(200, "<!doctype html>", "GET", "/", "")
	nobody.want(401, "", "GET", "/dist/index.html", "")
}

func TestOnlyAListedSiteMayReadAnswers(t *testing.T) {
	t.Parallel()
	const shared, site = "Access-Control-Allow-Origin", "https://app.test:8443"
	nobody := start(t, server.Options{Settings: map[string]string{"http.allowed-hosts": "app.test"}})
	u := nobody.withKey(`{"name":"a"}`)
	preflight := nobody.want(204, "", "OPTIONS", "/api/bus/publish", "", "Origin", site, "Access-Control-Request-Headers", "authorization")
	same(t, "preflight", preflight.header.Get(shared)+" "+preflight.header.Get("Access-Control-Allow-Headers"), site+" authorization")
	same(t, "an answer", u.want(200, "", "GET", "/api/bus/snapshot", "", "Origin", site).header.Get(shared), site)
	same(t, "a refusal", nobody.want(401, "", "GET", "/api/bus/snapshot", "", "Origin", site).header.Get(shared), site)
	for _, other := range []string{"https://app.test.other.test", "null", ""} {
		same(t, other, u.want(200, "", "GET", "/api/bus/snapshot", "", "Origin", other).header.Get(shared), "")
		nobody.want(401, "", "OPTIONS", "/api/bus/publish", "", "Origin", other)
	}
}

func TestAListedSiteIsServedAlikeByAServerAndItsRelay(t *testing.T) {
	t.Parallel()
	const site = "https://app.test"
	listed := map[string]string{"http.allowed-hosts": "app.test"}
	direct := start(t, server.Options{Settings: listed})
	relay, err := server.StartRelay(st.Context(t), server.RelayOptions{Upstream: []string{direct.address}, Settings: listed})
	st.Check(t, err)
	t.Cleanup(func() { _ = relay.Close() })
	for _, u := range []user{direct, {t: t, address: relay.Addr()}} {
		u.want(200, "<!doctype html>", "GET", "/", "")
		u.want(204, "", "OPTIONS", "/api/bus/publish", "", "Origin", site)
		edits, body := u.open("GET", "/api/bus/edits", "", "Origin", site, "Sec-Fetch-Site", "cross-site")
		st.Check(t, body.Close())
		same(t, "its edits", edits.status, 200)
		st.Equal(t, "who may read them", edits.header.Values("Access-Control-Allow-Origin"), []string{site})
		u.want(403, "another site", "GET", "/api/bus/edits", "", "Origin", "https://other.test", "Sec-Fetch-Site", "cross-site")
	}
}
