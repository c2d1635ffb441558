package nodes_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/engine/enginetest"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes"
	"github.com/ordo-bus/ordo/internal/nodes/local"
	"github.com/ordo-bus/ordo/message"
)

// around returns the smallest workflow that holds a node of this type, called "it".
func around(t *testing.T, typ *node.Type, configYAML string) string {
	t.Helper()
	var report document.Report
	config := document.Parse("example.yaml", []byte(configYAML), &report)
	if err := report.Err(); err != nil {
		t.Fatal(err)
	}
	members, edges := fmt.Sprintf("{nodeId: it, type: %s, config: %s},", typ.Name, config.JSON()), ""
	if typ.Category != node.Trigger {
		members, edges = members+"{nodeId: in, type: API_TRIGGER},", edges+"{source: in, target: it},"
	}
	if typ.Category != node.Terminal {
		members, edges = members+"{nodeId: out, type: CONSOLE_TERMINAL},", edges+`{source: it, target: out, sourcePort: "*"},`
	}
	return fmt.Sprintf("{workflowId: w, nodes: [%s], edges: [%s]}", members, edges)
}

func TestEveryExampleDoesWhatItSays(t *testing.T) {
	for _, typ := range nodes.Catalogue().Types() {
		if len(typ.Examples) == 0 {
			t.Errorf("%s has no example", typ.Name)
		}
		for _, example := range typ.Examples {
			t.Run(typ.Name+"/"+example.Title, func(t *testing.T) {
				var outputs []string
				h := enginetest.New(t, nodes.Catalogue(), around(t, typ, example.Config), engine.Options{
					Host:  new(local.Store),
					Start: message.JSON([]byte(example.Input)),
					OnOutput: func(from *engine.Node, port string, output node.Item) {
						if from.ID == "it" {
							outputs = append(outputs, port+" "+output.Message.Payload().String())
						}
					},
				})
				h.Start()
				if err := h.Drain(); err != nil {
					t.Fatal(err)
				}
				if diff := cmp.Diff(example.Outputs, outputs); diff != "" {
					t.Errorf("outputs (-example +run):\n%s", diff)
				}
				if typ.Category == node.Terminal && len(h.Results) != 1 {
					t.Errorf("the terminal gave %d results, want 1", len(h.Results))
				}
			})
		}
	}
}
