// Package node is the contract between the workflow engine and its node types.
//
// A type is declared once, with [Define]. Validation, the reference and the
// examples that tests run all derive from that declaration.
//
// Invariants:
//   - A node holds only its own logic. Identity, history, labels, limits,
//     retries and time-outs belong to the engine.
//   - A [Plan] serves every run of its workflow, on any goroutine, so it changes
//     nothing of its own. What it must remember goes into [Memory], a timer or
//     a [Wait], where the engine can save it.
//   - A node never sleeps, and blocks only if its plan says so.
package node

import (
	"fmt"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/internal/document"
)

// Category is where in a graph a type may stand.
type Category string

// The categories.
const (
	Trigger   Category = "TRIGGER"   // has no parent
	Processor Category = "PROCESSOR" // has parents and children
	Terminal  Category = "TERMINAL"  // has no child
)

// Ports with a meaning of their own.
const (
	DefaultPort = "default"
	ErrorPort   = "error" // carries dead letters
	EveryPort   = "*"     // on an edge: every port but ErrorPort
)

// Plan is how one configured node behaves. Set only what the node needs.
type Plan struct {
	// Handle takes one message. Every processor and terminal has it; a trigger
	// has none, since a pushed message goes straight out of its port.
	Handle func(Call) error
	// Pure is offered beside Handle by a node whose work depends on nothing but its scope.
	Pure Pure
	// Start is called on a trigger when the run starts.
	Start func(Call) error
	// Timer is called when a timer set through the Call is due.
	Timer func(c Call, key string) error
	// Flush is called once no more input can come, to emit what is still held.
	Flush func(Call) error
	// Rejoin marks a node that undoes the innermost split. It is called once
	// for each such split, when no further part of it can reach this node:
	// whatever has not come was filtered, dropped or sent elsewhere.
	Rejoin func(c Call, split *Split) error
	// Answered reports whether such a node has had its result for a split that is
	// not over, as after a timeout. Nil means that it never has.
	Answered func(m Memory, split *Split) bool
	// Close frees what the plan holds, such as connections, when the workflow is closed.
	Close func() error

	// Ports are those it may emit on. Nil means DefaultPort, or none for a terminal.
	Ports []string
	// AnyPort says that it picks ports as it runs, so an edge may name any.
	AnyPort bool
	// MustWire are ports that need an edge naming them.
	MustWire []string
	// SeldomWired are ports that most workflows leave without an edge, so that draws no warning.
	SeldomWired []string

	// Blocks runs Handle on a worker goroutine, where it may wait for I/O. It
	// must return soon after the call's context ends, and has no Memory or timers.
	Blocks bool
	// Concurrency is how many messages it has in hand at once, parked ones
	// included. Zero means 1.
	Concurrency int
	// Unordered lets outputs leave as they come, and not in the order of their inputs.
	Unordered bool
	// IdleTimeout replaces the 30 s for which a blocking node may work in silence.
	IdleTimeout time.Duration

	// Splits marks a node that calls EmitPart, on DefaultPort.
	Splits bool
	// Endless marks a trigger whose runs have no deadline.
	Endless bool
}

// Type is a declared node type.
type Type struct {
	Name     string
	Category Category
	Summary  string
	Aliases  []string
	// Restricted types reach outside the process; a server must enable them.
	Restricted bool
	Examples   []Sample

	options func() []*Option
	build   func(*Setup) (Plan, any)
}

// Trait adds to a declaration.
type Trait func(*Type)

// Define declares a node type whose options are decoded into a C. The plan
// function is called only with options that passed their own checks.
func Define[C any](name string, category Category, summary string,
	declare func(*C, *Fields), plan func(*C, *Setup) Plan, traits ...Trait,
) *Type {
	fields := func(c *C) *Fields {
		f := &Fields{}
		if declare != nil {
			declare(c, f)
		}
		return f
	}
	t := &Type{Name: name, Category: category, Summary: summary}
	t.options = func() []*Option { return fields(new(C)).options }
	t.build = func(s *Setup) (Plan, any) {
		c := new(C)
		if !fields(c).decode(s.Config, s.what(), s) {
			return Plan{}, c
		}
		return plan(c, s), c
	}
	for _, add := range traits {
		add(t)
	}
	return t
}

// Alias gives older spellings of the type's name.
func Alias(names ...string) Trait {
	return func(t *Type) { t.Aliases = append(t.Aliases, names...) }
}

// Restricted marks a type that reaches outside the process.
func Restricted() Trait { return func(t *Type) { t.Restricted = true } }

// Sample is a worked example of a type.
type Sample struct {
	Title  string
	Config string // YAML
	Input  string // a JSON payload; for a trigger, the start payload
	// Outputs are what leaves the node, each as a port, a space and a JSON payload.
	Outputs []string
}

// Example adds a worked example, which a test runs.
func Example(title, config, input string, outputs ...string) Trait {
	return func(t *Type) { t.Examples = append(t.Examples, Sample{title, config, input, outputs}) }
}

// Options describes the type's options, in the order declared.
func (t *Type) Options() []*Option { return t.options() }

// Declares reports whether key names one of the type's own options.
func (t *Type) Declares(key string) bool {
	return slices.ContainsFunc(t.options(), func(o *Option) bool { return o.Name == key || slices.Contains(o.Aliases, key) })
}

// Build decodes s.Config and plans the node. It also returns the decoded
// options, a pointer to the type's C. If ok is false, s.Report says why.
func (t *Type) Build(s Setup) (plan Plan, options any, ok bool) {
	before := s.Report.Count()
	plan, options = t.build(&s)
	if s.Report.Count() > before {
		return plan, options, false
	}
	switch stateful := plan.Timer != nil || plan.Flush != nil || plan.Rejoin != nil; {
	case (plan.Handle == nil) != (t.Category == Trigger):
		s.Refuse("", "mend the node type", "%s must have a Handle function unless it is a trigger, and none if it is", t.Name)
	case plan.Blocks && stateful:
		s.Refuse("", "mend the node type", "%s blocks, so it cannot keep state", t.Name)
	}
	if plan.Ports == nil && t.Category != Terminal {
		plan.Ports = []string{DefaultPort}
	}
	plan.Concurrency = max(plan.Concurrency, 1)
	return plan, options, s.Report.Count() == before
}

// Setup is where a node stands, and where its problems go.
type Setup struct {
	SessionID, WorkflowID, NodeID string
	// Workflows are the ids of all the session's workflows.
	Workflows []string
	// Config is the node's options as written, less those that the engine takes.
	Config    *document.Value
	Catalogue *Catalogue
	Report    *document.Report
	// ExpressionBytes, if set, counts the expressions of the whole file against their limit.
	ExpressionBytes *int
}

func (s *Setup) what() string { return fmt.Sprintf("node %q", s.NodeID) }

// Describe names an option of this node, for a problem.
func (s *Setup) Describe(option string) string { return fmt.Sprintf("%.80q of %s", option, s.what()) }

// Refuse records a problem with an option, or with the whole node if option is "".
func (s *Setup) Refuse(option, mend, cause string, args ...any) {
	at := s.Config.At
	if v := s.Config.Get(option); v != nil {
		at = v.At
	}
	s.RefuseAt(at, mend, cause, args...)
}

// RefuseAt records a problem at a place inside an option.
func (s *Setup) RefuseAt(at document.Position, mend, cause string, args ...any) {
	s.Report.Refuse(at, mend, "%s: %s", s.what(), fmt.Sprintf(cause, args...))
}

// Wrap plans another processor type for this node to call through
// [Call.Invoke]. The type is named by one option and configured by another.
// A node that wraps a blocking plan must itself block.
func (s *Setup) Wrap(typeOption, configOption string) (*Plan, bool) {
	name := s.Config.Get(typeOption)
	if name == nil {
		s.Refuse("", "add it", "the option %q is needed", typeOption)
		return nil, false
	}
	t := s.Catalogue.Resolve(name, s.Report)
	if t == nil {
		return nil, false
	}
	if t.Category != Processor {
		s.Refuse(typeOption, "name a processor", "%s is a %s", t.Name, t.Category)
		return nil, false
	}
	inner := *s
	if inner.Config = s.Config.Get(configOption); inner.Config == nil {
		inner.Config = &document.Value{Kind: document.Object, At: name.At}
	}
	plan, _, ok := t.Build(inner)
	if ok && (plan.Timer != nil || plan.Flush != nil || plan.Rejoin != nil) {
		s.Refuse(typeOption, "give it a node of its own", "%s holds messages back, so it cannot run inside another node", t.Name)
		return nil, false
	}
	return &plan, ok
}
