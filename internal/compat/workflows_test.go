package compat

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/golden"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes/outside"
	"github.com/ordo-bus/ordo/internal/runner"
	st "github.com/ordo-bus/ordo/internal/servertest"
)

func nodeTypes() []*node.Type {
	return runner.Catalogue().With(outside.Types(outside.Policy{})...).Types()
}

func TestNodeTypesAndTheirOptionsOnlyGrow(t *testing.T) {
	lines := describeOptions("*", engine.PolicyOptions())
	for _, nodeType := range nodeTypes() {
		lines = append(lines, nodeType.Name)
		for _, alias := range nodeType.Aliases {
			lines = append(lines, nodeType.Name+" is also "+alias)
		}
		lines = append(lines, describeOptions(nodeType.Name, nodeType.Options())...)
	}
	golden.Check(t, "testdata/nodes.txt", lines)
}

func describeOptions(owner string, options []*node.Option) (lines []string) {
	for _, option := range options {
		name := owner + "." + option.Name
		lines = append(lines, name+" takes "+option.Type)
		if option.DefaultValue != nil {
			lines = append(lines, fmt.Sprint(name, " is by default ", option.DefaultValue))
		} else if !option.IsRequired {
			lines = append(lines, name+" is optional")
		}
		for _, alias := range option.Aliases {
			lines = append(lines, name+" is also "+alias)
		}
		for _, choice := range option.Choices {
			lines = append(lines, name+" may be "+choice)
		}
		lines = append(lines, describeOptions(name, option.Members)...)
	}
	return lines
}

func TestReleasedWorkflowsLoadAndGiveTheSameResults(t *testing.T) {
	eachRelease(t, func(t *testing.T, folder string) {
		folder = filepath.Join(folder, "workflows")
		var workflows []string
		cases := 0
		st.Check(t, filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
			if strings.Contains(path, ".test.") {
				var file struct{ Tests []any }
				err = yaml.Unmarshal(must(os.ReadFile(path))(t), &file)
				cases += len(file.Tests)
			} else if slices.Contains([]string{".yaml", ".json"}, filepath.Ext(path)) {
				workflows = append(workflows, path)
			}
			return err
		}))
		ordo(t, nil, append([]string{"validate"}, workflows...)...)
		same(t, "cases that passed", strings.Count(string(ordo(t, nil, "test", folder)), `"passed":true`), cases)
	})
}

// recordWorkflows keeps the examples and the recipes, with their tests, and makes a test of each node type's examples.
func recordWorkflows(t *testing.T, folder string) {
	folder = filepath.Join(folder, "workflows")
	for _, source := range []string{"../../examples", "testdata/recipes"} {
		st.Check(t, fs.WalkDir(os.DirFS(source), ".", func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !slices.Contains([]string{".yaml", ".json", ".jsonl", ".csv"}, filepath.Ext(path)) {
				return err
			}
			kept := filepath.Join(folder, filepath.Base(source), path)
			st.Check(t, os.MkdirAll(filepath.Dir(kept), 0o755))
			return os.WriteFile(kept, must(os.ReadFile(filepath.Join(source, path)))(t), 0o644)
		}))
	}

	var workflows, cases []string
	for _, nodeType := range nodeTypes() {
		// The recipes have these two, which need edges and workflows that an example does not name.
		if nodeType.Restricted || nodeType.Category == node.Terminal || nodeType.Name == "BRANCH" || nodeType.Name == "SUB_WORKFLOW" {
			continue
		}
		for i, example := range nodeType.Examples {
			workflow, test := wireExample(t, fmt.Sprint(nodeType.Name, "-", i+1), nodeType, example)
			workflows, cases = append(workflows, workflow), append(cases, test)
		}
	}
	for name, text := range map[string]string{
		"nodes.json": `{"sessionId":"nodes","name":"Nodes","description":"Each example.","initiator":"compat","projectPath":"/nodes","workflows":{` +
			"\n" + strings.Join(workflows, ",\n") + "\n}}\n",
		"nodes.test.json": "{\"tests\":[\n" + strings.Join(cases, ",\n") + "\n]}\n",
	} {
		st.Check(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o644))
	}
}

// wireExample returns a workflow with a terminal on each port that an example uses, and its test.
func wireExample(t *testing.T, id string, nodeType *node.Type, example node.Sample) (workflow, test string) {
	var report document.Report
	config := document.Parse(id, []byte(cmp.Or(example.Config, "{}")), &report)
	st.Check(t, report.Err())
	nodes := []object{{"nodeId": "it", "type": nodeType.Name, "config": json.RawMessage(config.JSON())}}
	var edges []object
	if nodeType.Category != node.Trigger {
		nodes, edges = append(nodes, object{"nodeId": "in", "type": "API_TRIGGER"}), append(edges, object{"source": "in", "target": "it"})
	}
	expect := map[string][]json.RawMessage{"default": {}}
	for _, output := range example.Outputs {
		port, payload, _ := strings.Cut(output, " ")
		expect[port] = append(expect[port], json.RawMessage(payload))
	}
	for _, port := range slices.Sorted(maps.Keys(expect)) {
		if port == "default" && len(expect) > 1 && len(expect[port]) == 0 {
			delete(expect, port)
			continue
		}
		nodes, edges = append(nodes, object{"nodeId": port, "type": "CONSOLE_TERMINAL"}), append(edges, object{"source": "it", "target": port, "sourcePort": port})
	}
	trial := object{"name": id, "workflow": id, "now": "2030-01-02T03:04:05Z", "expect": expect}
	if example.Input != "" {
		trial["payload"] = json.RawMessage(example.Input)
	}
	definition := must(json.Marshal(object{"workflowId": id, "description": example.Title, "nodes": nodes, "edges": edges}))(t)
	return fmt.Sprintf("%q:%s", id, definition), string(must(json.Marshal(trial))(t))
}
