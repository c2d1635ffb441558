package nodes_test

import (
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/nodes"
	"github.com/ordo-bus/ordo/internal/nodes/local"
)

func TestAHostThatJournalsRefusesSecretsInMessageContent(t *testing.T) {
	for typ, config := range map[string]string{
		"CONSTANT_SOURCE": `variables: {a: "decrypted:key"}`,
		"MAPPER":          `{mapping: {a: 1}, envelope: {replyTo: "to ${decrypted:key}"}}`,
		"SUB_WORKFLOW":    `{workflowId: w, payload: {a: [{b: "${decrypted:key}"}]}}`,
		"KV_STORE":        `{op: get, key: "decrypted:key"}`,
	} {
		file := []byte(around(t, typ, config))
		_, err := engine.Load("w.yaml", file, nodes.Catalogue())
		must(t, err)
		_, err = engine.Load("w.yaml", file, nodes.Catalogue().Journaled().With().Withhold("OTHER", "", ""))
		if err == nil || !strings.Contains(err.Error(), "would put a secret into a message") {
			t.Errorf("%s: got %v", typ, err)
		}
	}
}

func TestASecretInAPayloadReachesNoLogOrError(t *testing.T) {
	source := `CONSTANT_SOURCE, config: {variables: {a: "` + strings.Repeat("x", engine.MaxEchoChars-8) + `${decrypted:key}", b: "decrypted:key"}}`
	for _, steps := range [][]string{
		{},
		{"MAPPER {mapping: {n: payload.b - 1}}"},
		{"MAPPER {mode: SCRIPT, mapping: throw payload.b, engine: {onError: CONTINUE}}"},
		{"SUB_WORKFLOW {workflowId: w, payload: {b: '${payload.b}'}}"},
	} {
		session, err := engine.Load("w.yaml", []byte(strings.Replace(chain(steps...), "API_TRIGGER", source, 1)), nodes.Catalogue())
		must(t, err)
		var mu sync.Mutex
		var told string
		options := engine.Options{Environment: withSecret, LogLevel: slog.LevelDebug, OnLog: func(e engine.LogEntry) {
			mu.Lock()
			defer mu.Unlock()
			told += e.Text + "\n"
		}}
		options.Host = local.NewHost(session, options)
		run := session.Workflows[0].NewRun(options)
		if run.Start(); run.Finish(t.Context()) != nil {
			told += run.Err().Error()
		}
		run.Close()
		if told = strings.ReplaceAll(told, "x", ""); strings.Contains(told, "hun") || !strings.Contains(told, "*****") {
			t.Errorf("%v told:\n%s", steps, told)
		}
	}
}
