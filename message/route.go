package message

// MaxHistory is how many of its latest nodes a message remembers.
const MaxHistory = 64

// Route holds the fields that the workflow engine writes on every edge:
// workflowId, sourceNodeId, sourcePort and messageHistory. The zero Route has
// been nowhere. Routes share their history, and == tells whether two are the
// very same route.
type Route struct{ last *hop }

type hop struct {
	workflowID, nodeID, port string
	history                  *visit
}

type visit struct {
	nodeID string
	before *visit
	count  int // visits in the list that ends here
}

// NewRoute returns a route with these fields. History is oldest first.
func NewRoute(workflowID, sourceNodeID, sourcePort string, history []string) Route {
	if workflowID == "" && sourceNodeID == "" && sourcePort == "" && len(history) == 0 {
		return Route{}
	}
	return Route{&hop{workflowID, sourceNodeID, sourcePort, chain(history[max(0, len(history)-MaxHistory):])}}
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
func (r Route) Through(workflowID, nodeID, port string) Route {
	before := r.hop().history
	// The list is cut only now and then, so that a hop stays cheap.
	if before != nil && before.count >= 2*MaxHistory {
		before = chain(r.History())
	}
	both := &struct {
		hop
		visit
	}{visit: visit{nodeID, before, 1}}
	if before != nil {
		both.count += before.count
	}
	both.hop = hop{workflowID, nodeID, port, &both.visit}
	return Route{&both.hop}
}

var nowhere hop

func (r Route) hop() *hop {
	if r.last == nil {
		return &nowhere
	}
	return r.last
}

// WorkflowID is the workflow that the message was last in.
func (r Route) WorkflowID() string { return r.hop().workflowID }

// SourceNodeID is the node that last emitted the message.
func (r Route) SourceNodeID() string { return r.hop().nodeID }

// SourcePort is the port that it left through.
func (r Route) SourcePort() string { return r.hop().port }

// History returns the last [MaxHistory] nodes that emitted the message, oldest first.
func (r Route) History() []string {
	v := r.hop().history
	if v == nil {
		return nil
	}
	ids := make([]string, min(v.count, MaxHistory))
	for i := len(ids) - 1; i >= 0; i-- {
		ids[i], v = v.nodeID, v.before
	}
	return ids
}
