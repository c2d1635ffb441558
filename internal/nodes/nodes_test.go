package nodes_test

import (
	"context"
	"regexp"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/engine/enginetest"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes"
	"github.com/ordo-bus/ordo/internal/nodes/local"
	"github.com/ordo-bus/ordo/message"
)

// exampleHost has the workflow named child that SUB_WORKFLOW's example speaks of.
type exampleHost struct{ local.Store }

func (*exampleHost) RunChild(context.Context, node.Child) (node.ChildResult, error) {
	return node.ChildResult{Status: "SUCCESS", Results: []message.Payload{message.JSON([]byte("true"))}}, nil
}

var (
	uuid  = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	anyID = regexp.MustCompile(uuid.String() + `|[0-9a-f]{32}`)
)

func TestEveryExampleDoesWhatItSays(t *testing.T) {
	for _, typ := range nodes.Catalogue().Types() {
		if len(typ.Examples) == 0 {
			t.Errorf("%s has no example", typ.Name)
		}
		for _, example := range typ.Examples {
			t.Run(typ.Name+"/"+example.Title, func(t *testing.T) {
				var outputs []string
				file := strings.Replace(wired(t, typ.Name, example.Config), "workflowId: w", "workflowId: child", 1)
				h := enginetest.New(t, nodes.Catalogue(), file, engine.Options{
					Host: new(exampleHost), Start: message.JSON([]byte(example.Input)),
					OnOutput: func(from *engine.Node, port string, output node.Item) {
						if from.ID == "it" {
							outputs = append(outputs, port+" "+uuid.ReplaceAllString(output.Message.Payload().String(), "..."))
						}
					},
				})
				h.Start()
				must(t, h.Drain())
				want(t, "outputs", outputs, example.Outputs)
				if typ.Category == node.Terminal && len(h.Results) != 1 {
					t.Errorf("the terminal gave %d results, want 1", len(h.Results))
				}
			})
		}
	}
}

func TestOlderSpellings(t *testing.T) {
	for older, current := range map[string]string{
		"api-trigger": "API_TRIGGER", "MANUAL": "CONSTANT_SOURCE", "ONE_SHOT": "CONSTANT_SOURCE", "CONTENT-FILTER": "CONTENT_FILTER",
	} {
		want(t, older, nodes.Catalogue().Lookup(older).Name, current)
	}
	h := start(t, around(t, "MANUAL", "{}"))
	h.Start()
	want(t, "MANUAL's payload", h.Payloads(), []string{"{}"})
}
