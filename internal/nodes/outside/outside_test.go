package outside_test

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes/outside"
	"github.com/ordo-bus/ordo/internal/nodes/outside/reach"
	"github.com/ordo-bus/ordo/internal/settings"
)

func TestEveryTypeIsListedRestrictedDocumentedAndTrueToItsExamples(t *testing.T) {
	page, err := os.ReadFile("../../../docs/outside.md")
	must(t, err)
	var names []string
	for _, typ := range outside.Types(outside.Policy{}) {
		if names = append(names, typ.Name); !typ.Restricted {
			t.Errorf("%s is not restricted", typ.Name)
		}
		for _, option := range typ.Options() {
			if !strings.Contains(string(page), "`"+option.Name+"`") {
				t.Errorf("docs/outside.md lacks %s of %s", option.Name, typ.Name)
			}
		}
		for _, example := range typ.Examples {
			if runtime.GOOS != "windows" {
				try(t, outside.Policy{}, typ.Name, example.Config, example.Input).want("", example.Outputs...)
			}
		}
	}
	wantEqual(t, names, reach.TypeNames)
}

func TestAServerHasOnlyTheTypesThatAreEnabled(t *testing.T) {
	values, err := settings.Parse(map[string]string{"plugins.enabled": "sql_query, PROCESS_EXECUTOR"})
	must(t, err)
	catalogue := outside.Enable(base(), values.Plugins.Enabled, outside.Policy{Limits: values.Plugins.Limits})
	wantRefused(t, catalogue, "FILE_READ", "baseDir: x", "is not enabled; add it to the server's plugins.enabled")
	wantRefused(t, catalogue, "PROCESS_EXECUTOR", "command: [echo]", "echo is not in plugins.allowed-executables")
	r := start(t, catalogue, workflow(t, "SQL_QUERY", "{url: 'jdbc:sqlite::memory:', sql: SELECT 1 AS n}"))
	r.Send(`{}`)
	r.end().want("rows", `default [{"n":1}]`)
}

func TestBadSettingsAreRefused(t *testing.T) {
	for _, c := range [][3]string{
		{"plugins.enabled", "HTTP_REQEST", `plugins.enabled: "HTTP_REQEST" is not a node type that reaches outside; did you mean "HTTP_REQUEST"?`},
		{"plugins.allowed-hosts", "https://api.test", "with no scheme or port"},
		{"plugins.denied-hosts", "api.test:80", "is not a host"},
		{"plugins.allowed-executables", "git, ./build.sh", "is a relative path"},
	} {
		if _, err := settings.Parse(map[string]string{c[0]: c[1]}); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s=%s: got %v, want %q", c[0], c[1], err, c[2])
		}
	}
}

func TestBadOptionsAreRefusedAtLoad(t *testing.T) {
	catalogue := base().With(outside.Types(outside.Policy{})...)
	for _, c := range [][3]string{
		{"HTTP_REQUEST", "url: ftp://api.test", "not an http or https URL"},
		{"HTTP_REQUEST", "{url: 'http://api.test', method: POTS}", `did you mean "POST"?`},
		{"HTTP_REQUEST", "{url: 'http://api.test', routeByStatus: true}", "set failureMode to CONTINUE"},
		{"HTTP_REQUEST", "{url: 'http://api.test', headers: {a b: c}}", "cannot name a header"},
		{"HTTP_REQUEST", "{url: 'http://api.test', timeout: 0}", `"timeout"`},
		{"HTTP_REQUEST", "{url: 'http://api.test', into: a..b}", `"into"`},
		{"NOTIFY_TERMINAL", "url: http://api.test", "https, or http to localhost"},
		{"NOTIFY_TERMINAL", "url: ${payload.to}", "may not choose"},
		{"PROCESS_EXECUTOR", "command: []", "is empty"},
		{"PROCESS_EXECUTOR", "{command: [a], reports: [{format: junit, glob: ../x}]}", "relative to workingDir"},
		{"PROCESS_EXECUTOR", "{command: [a], reports: [{format: tap, glob: x}]}", `cannot be "tap"`},
		{"PROCESS_EXECUTOR", "{command: [a], outputFormat: PASSTHROUGH, into: x}", "no answer"},
		{"SQL_QUERY", "{url: 'jdbc:h2:mem:x', sql: SELECT 1}", "no database that is built in"},
		{"SQL_QUERY", "{url: 'jdbc:sqlite:x', sql: 'SELECT ?, ''?''', params: [a, b]}", "has 1 ? marks, but params has 2"},
		{"SQL_QUERY", "{url: 'jdbc:sqlite:x', sql: 'SELECT ?', params: ['decrypted:key']}", "may not be a parameter"},
		{"FILE_WRITE", "baseDir: ${payload.folder}", "may not choose baseDir"},
	} {
		wantRefused(t, catalogue, c[0], c[1], c[2])
	}
}

func TestOptionsThatRepeatALargePayloadAreRefusedBeforeAnythingIsDone(t *testing.T) {
	const repeats = 40
	n, payload, list, named := newNetwork(t, nil), `"`+strings.Repeat("x", 4<<20)+`"`, strings.Repeat("'${payload}',", repeats), ""
	for i := range repeats {
		named += fmt.Sprintf("a%d: '${payload}',", i)
	}
	for what, c := range map[string][2]string{
		"body":       {web, "{url: 'http://api.test', body: [" + list + "]}"},
		"headers":    {web, "{url: 'http://api.test', headers: {" + named + "}}"},
		"arguments":  {process, "command: ['true', " + list + "]"},
		"variables":  {process, "{command: ['true'], env: {" + named + "}}"},
		"parameters": {"SQL_QUERY", "{url: 'jdbc:sqlite::memory:', sql: 'SELECT 1" + strings.Repeat(", ?", repeats) + "', params: [" + list + "]}"},
	} {
		if testing.Short() && what != "body" {
			continue
		}
		try(t, n.policy, c[0], c[1], payload).wantFailure(node.PayloadTooLarge, "the "+what+" would take more than 128 MiB")
	}
	wantEqual(t, n.takeDialed(), "")
}
