package message

import "github.com/ordo-bus/ordo/internal/hops"

// Route says where a message has been in workflows: its workflowId, sourceNodeId,
// sourcePort and messageHistory. The engine writes it on every edge. The zero Route
// has been nowhere. To compare two, compare what their methods return.
type Route hops.Route

// WorkflowID returns the workflow that the message was last in.
func (r Route) WorkflowID() string { return hops.WorkflowID(r) }

// SourceNodeID returns the node that last emitted the message.
func (r Route) SourceNodeID() string { return hops.NodeID(r) }

// SourcePort returns the port that it left through.
func (r Route) SourcePort() string { return hops.Port(r) }

// History returns the last 64 nodes that emitted the message, oldest first.
func (r Route) History() []string { return hops.History(r) }
