package drive

import (
	"slices"
	"strings"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/problem"
)

// ChooseWorkflow returns the workflow with this id. With no id it returns the
// only one that no other calls. option is how the user gives an id.
func ChooseWorkflow(s *engine.Session, id, option string) (*engine.Workflow, error) {
	var ids, called []string
	for _, w := range s.Workflows {
		ids = append(ids, w.ID)
		for _, n := range w.Nodes {
			if child := n.Definition.Config.Get("workflowId"); child != nil && child.Text != w.ID {
				called = append(called, child.Text)
			}
		}
	}
	file := s.Definition.Source.At.File
	if id == "" {
		tops := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return slices.Contains(called, id) })
		if len(tops) != 1 {
			return nil, problem.New(problem.Usage, "the file has %d workflows", len(ids)).In("%s", file).
				Fix("name one with %s: %s", option, strings.Join(ids, ", "))
		}
		id = tops[0]
	}
	if w := s.Workflow(id); w != nil {
		return w, nil
	}
	return nil, problem.New(problem.Usage, "the file has no workflow %.80q", id).In("%s", file).Fix("%s", document.Suggest(id, ids))
}

// ChooseTrigger returns the trigger with this id, or with no id the only one.
// option is how the user gives an id.
func ChooseTrigger(w *engine.Workflow, id, option string) (*engine.Node, error) {
	triggers := w.Triggers()
	var ids []string
	for _, trigger := range triggers {
		if trigger.ID == id || id == "" && len(triggers) == 1 {
			return trigger, nil
		}
		ids = append(ids, trigger.ID)
	}
	file := w.Definition.Source.At.File
	if id == "" {
		return nil, problem.New(problem.Usage, "workflow %q has %d triggers", w.ID, len(ids)).In("%s", file).
			Fix("name the one that takes the input with %s: %s", option, strings.Join(ids, ", "))
	}
	return nil, problem.New(problem.Usage, "workflow %q has no trigger %.80q", w.ID, id).In("%s", file).Fix("%s", document.Suggest(id, ids))
}

// StartsItself reports whether a run of the workflow emits anything without being fed.
func StartsItself(w *engine.Workflow) bool {
	return slices.ContainsFunc(w.Triggers(), func(n *engine.Node) bool { return n.Plan.Start != nil })
}
