// Package hops is the inside of a message.Route, which only Ordo may write. Its
// functions take any type defined from Route, since it lies below package message.
package hops

// MaxHistory is how many of its latest nodes a message remembers.
const MaxHistory = 64

// Route is nil, or its last hop. Routes share their history, and == tells whether two are the very same route.
type Route = struct{ last *hop }

type hop struct {
	workflowID, nodeID, port string
	history                  *visit
}

type visit struct {
	nodeID string
	before *visit
	count  int // visits in the list that ends here
}

// New returns a route with these fields. History is oldest first.
func New[R ~Route](workflowID, sourceNodeID, sourcePort string, history []string) R {
	if workflowID == "" && sourceNodeID == "" && sourcePort == "" && len(history) == 0 {
		return R{}
	}
	return R{&hop{workflowID, sourceNodeID, sourcePort, chain(history[max(0, len(history)-MaxHistory):])}}
}

func chain(nodeIDs []string) *visit {
	var last *visit
	visits := make([]visit, len(nodeIDs))
	for i, id := range nodeIDs {
		visits[i] = visit{id, last, i + 1}
		last = &visits[i]
	}
	return last
}

// Through returns the route after a node has emitted the message on a port.
func Through[R ~Route](r R, workflowID, nodeID, port string) R {
	before := lastOf(Route(r)).history
	// The list is cut only now and then, so that a hop stays cheap.
	if before != nil && before.count >= 2*MaxHistory {
		before = chain(History(Route(r)))
	}
	both := &struct {
		hop
		visit
	}{visit: visit{nodeID, before, 1}}
	if before != nil {
		both.count += before.count
	}
	both.hop = hop{workflowID, nodeID, port, &both.visit}
	return R{&both.hop}
}

var nowhere hop

func lastOf(r Route) *hop {
	if r.last == nil {
		return &nowhere
	}
	return r.last
}

// WorkflowID is the workflow of the last hop.
func WorkflowID(r Route) string { return lastOf(r).workflowID }

// NodeID is the node of the last hop.
func NodeID(r Route) string { return lastOf(r).nodeID }

// Port is the port of the last hop.
func Port(r Route) string { return lastOf(r).port }

// History returns the last MaxHistory nodes, oldest first.
func History(r Route) []string {
	v := lastOf(r).history
	if v == nil {
		return nil
	}
	ids := make([]string, min(v.count, MaxHistory))
	for i := len(ids) - 1; i >= 0; i-- {
		ids[i], v = v.nodeID, v.before
	}
	return ids
}
