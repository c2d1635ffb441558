// Package definition reads workflow files: a session, or one bare workflow.
//
// It checks all that needs no knowledge of node types. Whatever is wrong goes
// to a report, and reading goes on, so a definition is whole only if the
// report has no problem. Even in a broken one, node ids are unique and every
// edge joins two of its nodes.
package definition

import "github.com/ordo-bus/ordo/internal/document"

// Limits on a definition.
const (
	MaxNodes       = 500
	MaxEdges       = 2000
	MaxCopies      = 65536 // of one message, made by edges that fork
	MaxNameChars   = 256   // ids, names and descriptions
	MaxPathChars   = 1024
	MaxAssignments = 20
)

// DefaultSession is the session that a bare workflow joins.
const DefaultSession = "default"

// Session is a named set of workflows.
type Session struct {
	ID, Name, Description, Initiator, ProjectPath string

	Tags      map[string]string
	Workflows []*Workflow // in file order
	Bare      bool        // the file was one workflow, with no session around it
	Source    *document.Value
}

// Workflow is a graph of nodes.
type Workflow struct {
	ID, Description string

	Nodes  []*Node
	Edges  []*Edge
	Source *document.Value
	// Partial says that a node or edge was too broken to keep, so the shape of
	// the graph proves nothing.
	Partial bool
}

// Node is one step of a workflow.
type Node struct {
	ID, Type, Group, Color string

	Config *document.Value // always an object
	Source *document.Value
}

// Edge carries the messages of one port to another node.
type Edge struct {
	From, To *Node
	Port     string
	Source   *document.Value
}

// PortAt is where the edge's port is written, or the edge if it names none.
func (e *Edge) PortAt() document.Position {
	if port := e.Source.Get("sourcePort"); port != nil {
		return port.At
	}
	return e.Source.At
}
