package runs

import (
	"context"
	"slices"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runner"
)

// tallies returns the run's, by node, or nil if it has not begun.
func (x *execution) tallies() []engine.Tally {
	if x.run == nil {
		return nil
	}
	return x.run.AppendTallies(make([]engine.Tally, 0, len(x.nodes)))
}

// account shows tallies that have been committed, and adds what is new in them to the program's totals.
func (x *execution) account(now []engine.Tally) {
	if now == nil {
		return
	}
	p := x.program
	p.counting.Lock()
	defer p.counting.Unlock()
	if p.totals == nil {
		p.totals = make([]engine.Tally, len(now))
	}
	var none engine.Tally
	for i := range now {
		if x.accounted == nil {
			p.totals[i].Advance(&none, &now[i])
		} else {
			p.totals[i].Advance(&x.accounted[i], &now[i])
		}
	}
	x.accounted = now
}

// withNoneWaiting is a copy, in which only the counts and mishaps are left.
func withNoneWaiting(tallies []engine.Tally) []engine.Tally {
	tallies = slices.Clone(tallies)
	for i := range tallies {
		tallies[i].Waiting = 0
	}
	return tallies
}

// Tallies sums the runs of one version of a workflow, as far as they have worked since the server started.
func (s *Service) Tallies(definition uint64) []engine.Tally {
	s.mu.Lock()
	p := s.programs[definition]
	s.mu.Unlock()
	if p == nil {
		return nil
	}
	p.counting.Lock()
	defer p.counting.Unlock()
	return slices.Clone(p.totals)
}

// encodeTallies makes the data of kindEnded.
func encodeTallies(tallies []engine.Tally) (e node.Encoder) {
	for i := range tallies {
		t := &tallies[i]
		last := runner.ErrorOf(&t.Mishap)
		if e = e.Uint(t.In, t.Out, t.Failed, t.Dropped).Bool(last != nil); last != nil {
			e = e.Text(last.Message).Time(last.Time).Uint(last.SequenceNumber)
		}
	}
	return e
}

// countEnded gives a graph the tallies that the run ended with.
func (t *Trace) countEnded(g *runner.Graph) {
	d := new(node.Decoder).Read(t.entries[len(t.entries)-1].data)
	for i := 0; i < len(t.nodes) && d.More(); i++ {
		n := g.Node(t.nodes[i].id)
		if n == nil {
			n = new(runner.GraphNode)
		}
		if n.In, n.Out, n.Failed, n.Dropped = d.Uint(), d.Uint(), d.Uint(), d.Uint(); d.Bool() {
			n.LastError = &runner.NodeError{Message: d.Text(), Time: d.Time().UTC(), SequenceNumber: d.Uint()}
		}
	}
}

// Graph returns the definition that a run started with, and what its nodes have dealt
// with in that run. If retention has taken the definition, it has no edges or options.
func (s *Service) Graph(ctx context.Context, id string) (g runner.Graph, _ error) {
	x := s.find(id)
	t, err := s.Trace(id)
	if err != nil {
		return g, err
	}
	var d runner.Definition
	if x != nil {
		d = x.program.Definition
		if current, _ := s.runner.Definition(d.SessionID, d.WorkflowID); current.Sequence == d.Sequence {
			d = current // which need not be compiled
		}
	} else if d, err = s.runner.DefinitionAt(ctx, t.sessionID, t.workflowID, t.definition); err != nil && !problem.Has(err, problem.PositionLost) {
		return g, err
	}
	if g = s.runner.Draw(d); len(g.Nodes) == 0 {
		for _, n := range t.nodes {
			g.Nodes = append(g.Nodes, runner.GraphNode{NodeID: n.id, Type: n.typeName})
		}
	}
	if g.Since = t.created.UTC(); t.Ended() {
		t.countEnded(&g)
	} else if x != nil {
		x.program.counting.Lock()
		tallies := x.accounted // which is replaced, and never changed
		x.program.counting.Unlock()
		for i := range tallies {
			if n := g.Node(t.nodes[i].id); n != nil {
				n.Count(&tallies[i])
			}
		}
	}
	s.runner.CountLetters(&g, t.sessionID, t.workflowID, id)
	return g, nil
}
