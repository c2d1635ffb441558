package cli

import (
	"context"
	"math"

	"github.com/ordo-bus/ordo/internal/cli/input"
	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes/outside"
	"github.com/ordo-bus/ordo/internal/runner"
	"github.com/ordo-bus/ordo/internal/settings"
)

// workflowSettings returns every node type, bound by whatever plugins.* limits
// are set, and messaging.max-payload-bytes as the engine takes it.
func (in *invocation) workflowSettings() (_ *node.Catalogue, maxPayloadBytes int) {
	values, _ := settings.Parse(in.settings.Values) // they were checked before the action was called
	if maxPayloadBytes = int(min(values.MaxPayloadBytes, math.MaxInt)); maxPayloadBytes == 0 {
		maxPayloadBytes = engine.NoLimit
	}
	return runner.Catalogue().With(outside.Types(outside.Policy{Limits: values.Plugins.Limits})...), maxPayloadBytes
}

// loadWorkflows compiles a workflow file. The caller closes the session.
func (in *invocation) loadWorkflows(ctx context.Context, path string) (*engine.Session, error) {
	name, text, err := in.readDocument(ctx, path)
	if err != nil {
		return nil, err
	}
	catalogue, _ := in.workflowSettings()
	return engine.Load(name, text, catalogue)
}

// readDocument returns the text of a workflow file, or the like, and its name for errors.
func (in *invocation) readDocument(ctx context.Context, path string) (name string, text []byte, _ error) {
	file, err := input.Open(path, in.Stdin)
	if err != nil {
		return "", nil, err
	}
	defer file.Close()
	text, err = document.ReadAll(file.Name, file.Reader(ctx))
	return file.Name, text, err
}
