package settings_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ordo-bus/ordo/internal/settings"
)

func configFile(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestResolveTakesTheStrongestSource(t *testing.T) {
	file := configFile(t, "ordo.yaml", `
data: file
listen: file
sync: file
app: file
cache.ttl: 1h
cache: {max-bytes: 2048}
http:
  allowed-hosts: [a.test, b.test]
yukta: {messaging: {max-payload-bytes: 1MB}}
`)
	got, err := settings.Resolve(settings.Sources{
		Flags: map[string]string{"data": "flag"},
		Set:   []string{"data=set", "listen=first", "listen=set", "spring.codec.max-in-memory-size=4KiB"},
		Environment: []string{
			"ORDO_CONFIG=" + file, "ORDO_DATA=variable", "ORDO_LISTEN=variable", "ORDO_SYNC=variable", "ORDO_APP=",
			"ORDO_CACHE_TTL=2h", "ORDO_HTTP_MAX_BODY_BYTES=1KiB",
			"ORDO_VAR_DATA=x", "ORDO_SECRET_KEY=x", "ORDO_VARIABLES_ALLOWED=x", "ORDO_PORT=x", "ORDO_BIN=x", "HOME=x",
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	if got.Places["app"] != file+":5:1" || got.Places["sync"] != "ORDO_SYNC" {
		t.Errorf("the places are %v", got.Places)
	}
	got.Places = nil
	want := settings.Resolved{
		Flags: map[string]string{"data": "flag", "listen": "set", "sync": "variable", "app": "file"},
		Values: map[string]string{
			"cache.ttl": "2h", "cache.max-bytes": "2048", "http.allowed-hosts": "a.test,b.test",
			"http.max-body-bytes": "4KiB", "messaging.max-payload-bytes": "1MB",
		},
		Ignored: []string{"ORDO_BIN", "ORDO_PORT"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestResolveAcceptsAFileOfComments(t *testing.T) {
	if _, err := settings.Resolve(settings.Sources{ConfigFile: configFile(t, "ordo.yaml", "# sync: interval\n")}); err != nil {
		t.Error(err)
	}
}

func TestResolveRefusalsNameTheirPlace(t *testing.T) {
	file := func(name, text string) settings.Sources {
		return settings.Sources{ConfigFile: configFile(t, name, text)}
	}
	for want, sources := range map[string]settings.Sources{
		`--set: "sync" has no value`:                                             {Set: []string{"sync"}},
		`--set lisen: "lisen" is not a setting; did you mean "listen"?`:          {Set: []string{"lisen=x"}},
		`ORDO_CACHE_TTL: "soon" is not a time span`:                              {Environment: []string{"ORDO_CACHE_TTL=soon"}, Set: []string{"cache.ttl=1h"}},
		`ORDO_SERVERS: the variable is not a setting; did you mean ORDO_SERVER?`: {Environment: []string{"ORDO_SERVERS=x"}},
		`or use ORDO_CACHE_MAX_BYTES or ORDO_CACHE_TTL`:                          {Environment: []string{"ORDO_CACHE_LIFETIME_DAYS=1"}},
		`a.json:1:12: "cache.size" is not a setting`:                             file("a.json", `{"cache": {"size": 1}}`),
		`b.yaml:2:9: cache.ttl is already set on line 1`:                         file("b.yaml", "cache.ttl: 1h\ncache: {ttl: 2h}"),
		`c.yaml:1:1: "data" has no value`:                                        file("c.yaml", "data:"),
		`d.yaml:1:1: a file of settings must be an object`:                       file("d.yaml", "sync=always"),
		`absent.yaml: cannot read it`:                                            {ConfigFile: "absent.yaml"},
	} {
		if _, err := settings.Resolve(sources); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
