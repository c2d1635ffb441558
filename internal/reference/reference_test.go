package reference_test

import (
	"bytes"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/nodes/outside"
	"github.com/ordo-bus/ordo/internal/reference"
	"github.com/ordo-bus/ordo/internal/runner"
)

var update = flag.Bool("update", false, "write the generated files in docs/ anew")

var catalogue = runner.Catalogue().With(outside.Types(outside.Policy{})...)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheGeneratedFilesAreUpToDate(t *testing.T) {
	schema, err := reference.Schema(catalogue)
	must(t, err)
	for name, want := range map[string][]byte{"nodes.md": reference.Page(catalogue), "workflow.schema.json": schema} {
		path := filepath.Join("../../docs", name)
		if *update {
			must(t, os.WriteFile(path, want, 0o644))
		}
		if got, _ := os.ReadFile(path); !bytes.Equal(bytes.ReplaceAll(got, []byte("\r\n"), []byte("\n")), want) {
			t.Errorf("docs/%s is stale; run: %s", name, reference.Regenerate)
		}
	}
}

// checker returns a function that holds YAML or JSON against the schema.
func checker(t *testing.T) func(name, text string) error {
	text, err := reference.Schema(catalogue)
	must(t, err)
	parsed, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	must(t, err)
	compiler := jsonschema.NewCompiler()
	must(t, compiler.AddResource("workflow.schema.json", parsed))
	schema, err := compiler.Compile("workflow.schema.json")
	must(t, err)
	return func(name, text string) error {
		var report document.Report
		root := document.Parse(name, []byte(text), &report)
		must(t, report.Err())
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(root.JSON()))
		must(t, err)
		return schema.Validate(value)
	}
}

func withNode(nodeType, config string) string {
	return fmt.Sprintf("workflowId: w\nedges: []\nnodes:\n- nodeId: it\n  type: %s\n  config:\n    %s", nodeType, strings.ReplaceAll(config, "\n", "\n    "))
}

func TestTheSchemaAcceptsTheExamples(t *testing.T) {
	check, workflows := checker(t), 0
	must(t, filepath.WalkDir("../../examples", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !slices.Contains([]string{".yaml", ".json"}, filepath.Ext(path)) || strings.Contains(path, ".test.") {
			return err
		}
		text, err := os.ReadFile(path)
		if bytes.Contains(text, []byte("workflowId")) {
			if workflows++; check(path, string(text)) != nil {
				t.Errorf("%s: %v", path, check(path, string(text)))
			}
		}
		return err
	}))
	if workflows < 8 {
		t.Errorf("found only %d workflow files", workflows)
	}
	for _, nodeType := range catalogue.Types() {
		for _, example := range nodeType.Examples {
			if err := check("example.yaml", withNode(nodeType.Name, example.Config)); err != nil {
				t.Errorf("%s, %s: %v", nodeType.Name, example.Title, err)
			}
		}
	}
}

func TestTheSchemaTellsRightOptionsFromWrong(t *testing.T) {
	check := checker(t)
	for _, c := range []struct {
		nodeType, config string
		valid            bool
	}{
		{"FILTER", "{condition: true, engine: simple}", true},
		{"FILTER", "{condition: a, engine: {onError: route, retry: {maxAttempts: 10}}, timeoutSeconds: '${start.t}'}", true},
		{"api-trigger", "", true},
		{"BUS_TRIGGER", "{topic: [A, B]}", true},
		{"FITLER", "{condition: a}", false},
		{"FILTER", "{}", false},
		{"FILTER", "{condition: a, strict: true}", false},
		{"FILTER", "{condition: a, strictMode: maybe}", false},
		{"FILTER", "{condition: a, engine: REGO}", false},
		{"FILTER", "{condition: a, engine: {retry: {maxAttempts: 11}}}", false},
	} {
		if err := check("node.yaml", withNode(c.nodeType, c.config)); (err == nil) != c.valid {
			t.Errorf("%s %s: got %v, want valid %v", c.nodeType, c.config, err, c.valid)
		}
	}
}
