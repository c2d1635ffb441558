// Package flow loads Ordo's workflow files and runs them inside a Go program,
// with node types of the program's own if it likes. It needs no server, and
// knows no bus: BUS_TRIGGER and its kin are unknown types here.
//
// Placeholders read their variables and secrets from the process's environment,
// as under `ordo run`. No concurrencyGroup has a cap.
//
// A MAPPER's script runs in a copy of the program, so that it can be stopped.
// That copy never reaches main, but the init functions of other packages may run in it.
package flow

import (
	"errors"
	"strings"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/drive"
	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/nodes"
	"github.com/ordo-bus/ordo/internal/nodes/local"
	"github.com/ordo-bus/ordo/internal/nodes/outside"
	"github.com/ordo-bus/ordo/internal/problem"
)

// Options say how a file is loaded. The zero value works.
type Options struct {
	_ [0]func()

	// WorkflowID names the one to run. It is needed only if the file has several
	// that no other calls.
	WorkflowID string
	// Types, each made by [Define], are added to the built-in ones. One with a
	// built-in name replaces that type, so a later release's new types break no program.
	Types []*Type
	// ReachOutside allows the built-in types that use the network, files,
	// databases or other programs, with this process's rights.
	ReachOutside bool
}

// Workflow is a checked workflow. Any number of goroutines may run it at once.
// Its runs share the maps of KV_STORE, and nothing else.
type Workflow struct {
	session  *engine.Session
	workflow *engine.Workflow
	store    local.Store
}

// Load reads a YAML or JSON workflow file. The error is an [*InvalidError].
func Load(path string, options Options) (*Workflow, error) {
	text, err := document.ReadFile(path)
	if err != nil {
		return nil, invalid(err)
	}
	return Parse(path, text, options)
}

// Parse is [Load] for a file's text. The name stands for the file in each [Problem].
func Parse(name string, text []byte, options Options) (*Workflow, error) {
	catalogue := nodes.Catalogue()
	for _, t := range outside.Types(outside.Policy{}) {
		if catalogue = catalogue.With(t); !options.ReachOutside {
			catalogue = catalogue.Withhold(t.Name, "reaches outside the process", "set ReachOutside in flow.Options")
		}
	}
	for _, t := range options.Types {
		catalogue = catalogue.With(t.declared)
	}
	session, err := engine.Load(name, text, catalogue)
	if err != nil {
		return nil, invalid(err)
	}
	workflow, err := drive.ChooseWorkflow(session, options.WorkflowID, "Options.WorkflowID")
	if err != nil {
		_ = session.Close() // the problem matters more
		return nil, invalid(err)
	}
	return &Workflow{session: session, workflow: workflow}, nil
}

// Warnings lists what the file may do, but probably does by mistake.
func (w *Workflow) Warnings() []Problem { return problemsOf(w.session.Warnings) }

// Close frees what nodes hold, such as connections. Call it after the last run has returned.
func (w *Workflow) Close() error { return w.session.Close() }

// Problem is one thing that is wrong with a file.
type Problem struct {
	_ [0]func()

	// Place is the file's name, and a line and column if there are any: "orders.yaml:14:12".
	Place string
	// Cause says what is wrong, for a person. Its wording may change between releases.
	Cause string
	// Mend says what to do about it. It may be empty.
	Mend string
}

// String reads "place: cause; mend".
func (p Problem) String() string {
	return (&problem.Problem{At: p.Place, Cause: p.Cause, Mend: p.Mend}).Error()
}

// InvalidError says why a file cannot be used.
type InvalidError struct {
	_ [0]func()

	// Problems are all that were found, in file order.
	Problems []Problem

	cause error
}

// Error has a line for each problem.
func (e *InvalidError) Error() string {
	lines := make([]string, len(e.Problems))
	for i, p := range e.Problems {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// Unwrap lets errors.Is find a cause such as fs.ErrNotExist.
func (e *InvalidError) Unwrap() error { return e.cause }

func invalid(err error) error {
	list, several := errors.AsType[problem.List](err)
	if !several {
		list = problem.List{problem.From(err, problem.InvalidWorkflow)}
	}
	return &InvalidError{Problems: problemsOf(list), cause: err}
}

func problemsOf(list problem.List) (problems []Problem) {
	for _, p := range list {
		problems = append(problems, Problem{Place: p.At, Cause: p.Cause, Mend: p.Mend})
	}
	return problems
}
