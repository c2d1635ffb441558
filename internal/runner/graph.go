package runner

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/engine/definition"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

// Graph is one version of a workflow, with what its nodes have dealt with.
type Graph struct {
	Description string `json:"description,omitempty"`
	// Since is when the counts began.
	Since time.Time   `json:"since"`
	Nodes []GraphNode `json:"nodes"`
	Edges []GraphEdge `json:"edges"`
}

// GraphNode is a node of a Graph. Category and Ports are missing if the definition no longer compiles.
type GraphNode struct {
	NodeID   string          `json:"nodeId"`
	Type     string          `json:"type"`
	Category string          `json:"category,omitempty"`
	Ports    []string        `json:"ports,omitempty"`
	Config   json.RawMessage `json:"config,omitempty"`

	In          uint64     `json:"in"`
	Out         uint64     `json:"out"`
	Failed      uint64     `json:"failed"`
	Dropped     uint64     `json:"dropped"`
	Waiting     int        `json:"waiting"`
	DeadLetters int        `json:"deadLetters"`
	LastError   *NodeError `json:"lastError,omitempty"`
}

// GraphEdge is an edge of a Graph.
type GraphEdge struct {
	Source     string `json:"source"`
	SourcePort string `json:"sourcePort"`
	Target     string `json:"target"`
}

// NodeError is a failure at a node.
type NodeError struct {
	Message string    `json:"message"`
	Time    time.Time `json:"time"`
	// SequenceNumber is that of the bus message that led to it, if any.
	SequenceNumber uint64 `json:"sequenceNumber,omitempty"`
}

// Brief cuts an error's text to what is kept and shown of it.
func Brief(text string) string {
	const most = 2048
	if len(text) > most {
		return string([]rune(text[:most])) + "..."
	}
	return text
}

// ErrorOf returns nil if there was no mishap.
func ErrorOf(m *engine.Mishap) *NodeError {
	if m.Err == nil {
		return nil
	}
	return &NodeError{Brief(node.Detail(m.Err)), m.At.UTC(), m.Cause}
}

// Count sets all that a tally knows.
func (n *GraphNode) Count(t *engine.Tally) {
	n.In, n.Out, n.Failed, n.Dropped, n.Waiting, n.LastError = t.In, t.Out, t.Failed, t.Dropped, t.Waiting, ErrorOf(&t.Mishap)
}

func (n *GraphNode) noteError(e *NodeError) {
	if n.LastError == nil || e.Time.After(n.LastError.Time) {
		n.LastError = e
	}
}

// Node returns the node with an id, or nil.
func (g *Graph) Node(id string) *GraphNode {
	for i := range g.Nodes {
		if g.Nodes[i].NodeID == id {
			return &g.Nodes[i]
		}
	}
	return nil
}

// Draw returns a definition's graph, with no counts. If it compiles, its nodes are in the engine's order.
func (r *Runner) Draw(d Definition) Graph {
	g, compiled := Graph{Nodes: []GraphNode{}, Edges: []GraphEdge{}}, d.Graph
	if compiled == nil {
		var err error
		if compiled, err = r.Compile(d); err == nil {
			defer func() { _ = compiled.Close() }() // it has done no work
		} else {
			compiled = outline(d)
		}
	}
	for _, n := range compiled.Nodes {
		drawn := GraphNode{NodeID: n.ID, Type: n.Definition.Type, Ports: n.Ports(), Config: n.Definition.Config.JSON()}
		if n.Type != nil {
			drawn.Category = string(n.Type.Category)
		}
		g.Nodes = append(g.Nodes, drawn)
	}
	for _, e := range compiled.Definition.Edges {
		g.Edges = append(g.Edges, GraphEdge{e.From.ID, e.Port, e.To.ID})
	}
	g.Description = compiled.Definition.Description
	return g
}

// outline stands in for a workflow that does not compile, with nodes that have no types.
func outline(d Definition) *engine.Workflow {
	w := &engine.Workflow{Definition: &definition.Workflow{}}
	var report document.Report
	if root := document.Parse(d.WorkflowID, d.Text, &report); root != nil {
		for _, w.Definition = range definition.Read(root, &report).Workflows {
			for _, n := range w.Definition.Nodes {
				w.Nodes = append(w.Nodes, &engine.Node{ID: n.ID, Definition: n})
			}
		}
	}
	return w
}

// Graph returns a workflow's status, and its current version with the dead letters at
// each node. For one that does not read the bus, the counts are those of its runs.
func (r *Runner) Graph(sessionID, workflowID string) (Status, Graph, error) {
	w := r.find(name{sessionID, workflowID})
	if w == nil {
		return Status{}, Graph{}, errNoWorkflow(sessionID, workflowID)
	}
	status := r.describe(w)
	head, _ := r.bus.Relay.Head()
	w.measureLag(&status, head.Sequence)

	g, tallies := r.Draw(w.definition()), w.meter.read()
	if runs := r.attachedRuns(); runs != nil && w.hold == nil {
		tallies = runs.Tallies(w.sequence)
	}
	for i := range tallies {
		g.Nodes[i].Count(&tallies[i])
	}
	if g.Since = w.meter.since; w.worker != nil {
		if h := w.worker.halted(); h != nil && g.Node(h.nodeID) != nil {
			g.Node(h.nodeID).LastError = &NodeError{Brief(h.Error()), h.at, h.sequence}
		}
	}
	r.CountLetters(&g, sessionID, workflowID, "")
	return status, g, nil
}

// CountLetters gives each node the dead letters that it has now: those of one run, or with "" all.
func (r *Runner) CountLetters(g *Graph, sessionID, workflowID, executionID string) {
	owner := name{sessionID, workflowID}.owner()
	if r.ledger.Usage(owner).Letters == 0 {
		return
	}
	latest := map[*GraphNode]address{}
	for record := range r.bus.State(wire.TypeDeadLetter) {
		if !owned(owner).owns(record) {
			continue
		}
		letter := expr.FromJSON(record.Payload()) // not decoded, since there may be very many
		if executionID != "" && textOf(letter, "executionId") != executionID {
			continue
		}
		if n := g.Node(textOf(letter, "nodeId")); n != nil {
			n.DeadLetters++
			latest[n] = address{strings.Clone(record.Topic("").ID), record.Sequence()}
		}
	}
	for n, at := range latest {
		if record := r.letterAt(name{sessionID, workflowID}, at); record != nil {
			if l, err := readLetter(record); err == nil {
				n.noteError(&NodeError{Brief(l.Error), l.Time, l.CauseSequenceNumber})
			}
		}
	}
}

func textOf(object expr.Value, name string) string {
	field, _ := object.Field(name)
	return field.Text()
}

// DefinitionAt returns the version that the message with this sequence number stored.
// The error is a problem.PositionLost if it is neither current nor in the journal.
func (r *Runner) DefinitionAt(ctx context.Context, sessionID, workflowID string, sequence uint64) (Definition, error) {
	if w := r.find(name{sessionID, workflowID}); w != nil && w.sequence == sequence {
		return w.definition(), nil
	}
	if sequence < r.bus.Journal.Oldest() {
		return Definition{}, problem.New(problem.PositionLost, "retention has taken that version of workflow %s/%s", sessionID, workflowID)
	}
	var stored storedWorkflow
	c := cursor{ctx: ctx, journal: r.bus.Journal}
	defer c.close()
	err := c.each(sequence, sequence, func(record wire.Record) (err error) {
		stored, err = readState[storedWorkflow](record)
		return err
	})
	return (&workflow{stored: stored, sequence: sequence}).definition(), err
}
