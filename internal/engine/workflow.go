// Package engine compiles workflows and runs them. It knows no bus.
//
// The core decides and its host drives: one goroutine owns a [Run], pushes
// messages into it and calls [Run.Step] when there is something to do. A node
// that never waits is called directly by its parent. Only blocking nodes use
// other goroutines, and their results come back to the owner.
//
// Invariants:
//   - Between two calls by the host, a run's whole state is its unfinished
//     messages and its nodes' memory and timers.
//   - An edge loses nothing and keeps order, unless edgeBuffer says to drop.
//   - A node whose child has a full queue starts no new work.
//   - A status only advances.
//   - The same seeds and inputs give the same ids.
package engine

import (
	"errors"
	"slices"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/engine/definition"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
)

// Session is a compiled workflow file.
type Session struct {
	Definition *definition.Session
	Workflows  []*Workflow // in file order
	Warnings   problem.List
}

// Workflow is a checked graph. It never changes, and any number of runs may
// share it.
type Workflow struct {
	SessionID, ID string
	Definition    *definition.Workflow
	// Nodes has every parent before its children, and otherwise file order.
	Nodes []*Node
}

// Node is a configured step of a workflow.
type Node struct {
	ID   string
	Type *node.Type
	// Options points to the type's decoded options.
	Options    any
	Plan       node.Plan
	Policy     Policy
	Definition *definition.Node

	index   int    // in Workflow.Nodes
	salt    uint64 // gives it seeds of its own
	planned bool   // its ports and policy are known
	edges   []edge
	// A node that several edges join is in these once.
	parents, children []*Node

	rejoiners []*Node // of a splitter: the nodes that undo its splits
	upstream  []bool  // of a rejoiner or a node with timers: by index, the nodes that lead to it
}

// Load parses and compiles a workflow file. The name is used in problems. The
// error is a problem.List of all that is wrong, in file order.
func Load(name string, data []byte, catalogue *node.Catalogue) (*Session, error) {
	var report document.Report
	root := document.Parse(name, data, &report)
	if root == nil {
		return nil, report.Err()
	}
	return Compile(definition.Read(root, &report), catalogue, &report)
}

// Compile is the second half of Load. Problems already in report count too.
func Compile(def *definition.Session, catalogue *node.Catalogue, report *document.Report) (*Session, error) {
	s := &Session{Definition: def}
	setup := node.Setup{SessionID: def.ID, Catalogue: catalogue, Report: report, ExpressionBytes: new(int)}
	for _, w := range def.Workflows {
		setup.Workflows = append(setup.Workflows, w.ID)
	}
	for _, w := range def.Workflows {
		setup.WorkflowID = w.ID
		s.Workflows = append(s.Workflows, compileWorkflow(w, setup))
	}
	if err := report.Err(); err != nil {
		_ = s.Close() // the problems matter more
		return nil, err
	}
	s.Warnings = report.Warnings()
	return s, nil
}

func compileWorkflow(def *definition.Workflow, setup node.Setup) *Workflow {
	w := &Workflow{SessionID: setup.SessionID, ID: def.ID, Definition: def}
	for _, d := range def.Nodes {
		w.Nodes = append(w.Nodes, compileNode(d, setup))
	}
	w.wire(setup.Report)
	return w
}

func compileNode(def *definition.Node, setup node.Setup) *Node {
	n := &Node{ID: def.ID, Definition: def, salt: node.NewSeed(def.ID).Low}
	if def.Type == "" {
		return n
	}
	if n.Type = setup.Catalogue.Resolve(def.Source.Get("type"), setup.Report); n.Type == nil {
		return n
	}
	setup.NodeID = def.ID
	own, engine := splitConfig(def.Config, n.Type)
	setup.Config = own
	n.Plan, n.Options, n.planned = n.Type.Build(setup)
	if ports := len(n.Plan.Ports); ports > definition.MaxEdges {
		setup.Refuse("", "use fewer, in several nodes", "it has %d ports, and a workflow has at most %d edges", ports, definition.MaxEdges)
		n.planned = false
	}
	setup.Config = engine
	n.planned = n.readPolicy(&setup) && n.planned
	return n
}

// Workflow returns the workflow with this id, or nil.
func (s *Session) Workflow(id string) *Workflow {
	if i := slices.IndexFunc(s.Workflows, func(w *Workflow) bool { return w.ID == id }); i >= 0 {
		return s.Workflows[i]
	}
	return nil
}

// Close closes every workflow.
func (s *Session) Close() error {
	var errs []error
	for _, w := range s.Workflows {
		errs = append(errs, w.Close())
	}
	return errors.Join(errs...)
}

// Close frees what the nodes hold. Call it once, after the last run is closed.
func (w *Workflow) Close() error {
	var errs []error
	for _, n := range w.Nodes {
		if n.Plan.Close != nil {
			errs = append(errs, n.Plan.Close())
		}
	}
	return errors.Join(errs...)
}

// Node returns the node with this id, or nil.
func (w *Workflow) Node(id string) *Node {
	if i := slices.IndexFunc(w.Nodes, func(n *Node) bool { return n.ID == id }); i >= 0 {
		return w.Nodes[i]
	}
	return nil
}

// Triggers returns the trigger nodes, in file order.
func (w *Workflow) Triggers() []*Node {
	return slices.DeleteFunc(slices.Clone(w.Nodes), func(n *Node) bool { return !n.is(node.Trigger) })
}

// Ports are the ports that the node is known to emit on.
func (n *Node) Ports() []string {
	ports := slices.Clone(n.Plan.Ports)
	if n.Policy.OnError == Route && !slices.Contains(ports, node.ErrorPort) {
		ports = append(ports, node.ErrorPort)
	}
	return ports
}

// Wired reports whether any edge carries the port.
func (n *Node) Wired(port string) bool {
	return slices.ContainsFunc(n.edges, func(e edge) bool { return e.carries(port) })
}

func (n *Node) is(category node.Category) bool { return n.Type != nil && n.Type.Category == category }
