package engine

import (
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/engine/definition"
	"github.com/ordo-bus/ordo/internal/node"
)

// wire joins the nodes, checks the shape of the graph and puts it in order.
func (w *Workflow) wire(report *document.Report) {
	for _, e := range w.Definition.Edges {
		from, to := w.Node(e.From.ID), w.Node(e.To.ID)
		checkEdge(e, from, to, report)
		from.edges = append(from.edges, edge{to: to, port: e.Port, salt: node.NewSeed(from.ID, e.Port, to.ID).Low})
		if !slices.Contains(from.children, to) {
			from.children, to.parents = append(from.children, to), append(to.parents, from)
		}
	}
	if !w.Definition.Partial {
		w.checkEnds(report)
		for _, n := range w.Nodes {
			n.checkWiring(report)
		}
	}
	if w.sort(report) {
		w.checkCopies(report)
		w.pairSplits()
	}
}

// checkCopies refuses forks that multiply: 30 in a row, each joined again, would make a billion messages of one.
func (w *Workflow) checkCopies(report *document.Report) {
	copies := make([]int, len(w.Nodes)) // at the terminals, of one output of each node
	for _, n := range slices.Backward(w.Nodes) {
		byPort := map[string]int{}
		for _, e := range n.edges {
			byPort[e.port] += copies[e.to.index]
		}
		most := max(1, byPort[node.EveryPort])
		for port, count := range byPort {
			if port != node.EveryPort && port != node.ErrorPort {
				count += byPort[node.EveryPort]
			}
			most = max(most, count)
		}
		if copies[n.index] = most; most > definition.MaxCopies {
			report.Refuse(n.Definition.Source.At, "where edges fork and join again, give each its own port",
				"the edges after node %q would make more than %d copies of each message", n.ID, definition.MaxCopies)
			return
		}
		if n.Plan.Flush != nil { // it gathers the copies that reach it
			copies[n.index] = 1
		}
	}
}

func checkEdge(e *definition.Edge, from, to *Node, report *document.Report) {
	if to.is(node.Trigger) {
		report.Refuse(e.Source.At, "remove this edge", "%q is a trigger, so no edge can lead to it", to.ID)
	}
	switch {
	case from.is(node.Terminal):
		report.Refuse(e.Source.At, "start the edge at an earlier node", "%q is a terminal, so no edge can leave it", from.ID)
	case !from.planned || e.Port == node.EveryPort || from.Plan.AnyPort || slices.Contains(from.Ports(), e.Port):
	case e.Port == node.ErrorPort && from.is(node.Processor):
		report.Refuse(e.PortAt(), "set engine.onError to ROUTE in its config", "node %q has no port %q", from.ID, e.Port)
	default:
		report.Refuse(e.PortAt(), document.Suggest(e.Port, from.Ports()), "node %q has no port %q", from.ID, e.Port)
	}
}

func (w *Workflow) checkEnds(report *document.Report) {
	if slices.ContainsFunc(w.Nodes, func(n *Node) bool { return n.Type == nil }) {
		return // the unknown type may be the one that seems to be missing
	}
	at := w.Definition.Source.Get("nodes").At
	if len(w.Triggers()) == 0 {
		report.Refuse(at, "add one, such as an API_TRIGGER", "workflow %q has no trigger", w.ID)
	}
	if !slices.ContainsFunc(w.Nodes, func(n *Node) bool { return n.is(node.Terminal) }) {
		report.Refuse(at, "add one, such as a CONSOLE_TERMINAL", "workflow %q has no terminal", w.ID)
	}
}

func (n *Node) checkWiring(report *document.Report) {
	if n.Type == nil {
		return
	}
	at := n.Definition.Source.At
	if len(n.parents) == 0 && !n.is(node.Trigger) {
		report.Refuse(at, "add an edge with it as target, or remove it", "no edge leads to node %q", n.ID)
	}
	if len(n.children) == 0 && !n.is(node.Terminal) {
		report.Refuse(at, "add an edge with it as source, or remove it", "no edge leaves node %q", n.ID)
		return
	}
	if !n.planned {
		return
	}
	for _, port := range n.Ports() {
		mend := fmt.Sprintf("add an edge with sourcePort %q", port)
		named := slices.ContainsFunc(n.edges, func(e edge) bool { return e.port == port })
		if slices.Contains(n.Plan.MustWire, port) && !named {
			report.Refuse(at, mend, "port %q of node %q needs an edge that names it", port, n.ID)
		} else if !n.Wired(port) && !slices.Contains(n.Plan.SeldomWired, port) {
			report.Warn(at, mend, "no edge carries port %q of node %q", port, n.ID)
		}
	}
}

// sort puts parents before children, or reports a cycle.
func (w *Workflow) sort(report *document.Report) bool {
	var sorted, path []*Node
	placed := map[*Node]bool{}
	var place func(n *Node) bool
	place = func(n *Node) bool {
		if placed[n] {
			return true
		}
		if i := slices.Index(path, n); i >= 0 {
			ids := []string{n.ID}
			for _, step := range slices.Backward(path[i:]) {
				ids = append(ids, step.ID)
			}
			report.Refuse(n.Definition.Source.At, "remove one of these edges", "the edges form a cycle: %s", strings.Join(ids, " -> "))
			return false
		}
		path = append(path, n)
		for _, parent := range n.parents {
			if !place(parent) {
				return false
			}
		}
		path, placed[n], n.index = path[:len(path)-1], true, len(sorted)
		sorted = append(sorted, n)
		return true
	}
	for _, n := range slices.Concat(w.Triggers(), w.Nodes) {
		if !place(n) {
			return false
		}
	}
	w.Nodes = sorted
	return true
}

// pairSplits finds, for each splitter, the nodes that undo its splits: they
// pair as brackets do.
func (w *Workflow) pairSplits() {
	for _, n := range w.Nodes {
		if n.Plan.Splits {
			n.rejoiners = w.rejoinersOf(n)
		}
		if n.Plan.Rejoin != nil || n.Plan.Timer != nil {
			n.upstream = make([]bool, len(w.Nodes))
			markUpstream(n, n.upstream)
		}
	}
}

func markUpstream(n *Node, marks []bool) {
	for _, parent := range n.parents {
		if !marks[parent.index] {
			marks[parent.index] = true
			markUpstream(parent, marks)
		}
	}
}

func (w *Workflow) rejoinersOf(splitter *Node) (found []*Node) {
	// Bit d is set if a part can reach the node inside d open splits, counting the splitter's own.
	depths := make([]big.Int, len(w.Nodes))
	depths[splitter.index].SetInt64(1)
	var next big.Int
	for _, n := range w.Nodes[splitter.index:] {
		here := &depths[n.index]
		if n.Plan.Rejoin != nil && here.Bit(1) == 1 {
			found = append(found, n)
		}
		for _, e := range n.edges {
			switch next.Set(here); {
			case n.Plan.Splits && e.carries(node.DefaultPort):
				next.Lsh(here, 1)
			case n.Plan.Rejoin != nil && e.port != node.ErrorPort:
				next.Rsh(here, 1)
			}
			there := &depths[e.to.index]
			there.Or(there, next.SetBit(&next, 0, 0))
		}
	}
	return found
}
