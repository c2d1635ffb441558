package runs

import (
	"encoding/json"
	"strconv"
	"sync"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runner"
	"github.com/ordo-bus/ordo/internal/runner/runstate"
)

// program is one version of a workflow, which lasts while it is current or has runs.
type program struct {
	runner.Definition
	owner runstate.Owner
	users int // guarded by the service's lock

	compiling sync.Once
	graph     *engine.Workflow
	broken    error
	autoStart bool
	nodes     []nodeName
	places    map[*engine.Node]int

	counting sync.Mutex
	totals   []engine.Tally // of its runs, by node

	storing sync.Mutex
	saver   runstate.Saver // has a key once the definition is stored beside its runs
}

const definitionPiece = "text"

func newProgram(d runner.Definition) *program {
	d.Graph = nil // that one is the runner's
	return &program{Definition: d, owner: runstate.OwnerOf(d.SessionID, d.WorkflowID)}
}

// acquire returns a version of a workflow, or with 0 the current one. The caller must release it.
func (s *Service) acquire(sessionID, workflowID string, version int) (*program, error) {
	p, err := s.claim(sessionID, workflowID, version)
	if err != nil {
		return nil, err
	}
	if err := p.compile(s); err != nil {
		s.release(p)
		return nil, problem.New(problem.Conflict, "workflow %s/%s cannot run (%v)", sessionID, workflowID, err).Fix("apply a mended file")
	}
	return p, nil
}

func (s *Service) claim(sessionID, workflowID string, version int) (p *program, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	d, err := s.runner.Definition(sessionID, workflowID)
	switch {
	case s.ctx.Err() != nil:
		return nil, errClosing
	case err != nil:
		return nil, err
	case d.ReadsBus:
		return nil, problem.New(problem.Usage, "workflow %s/%s has a BUS_TRIGGER, so it runs by itself", sessionID, workflowID).Fix("publish to its topic")
	case version == 0 || version == d.Version:
		if p = s.programs[d.Sequence]; p == nil {
			p = newProgram(d)
			s.programs[d.Sequence] = p
		}
	default:
		for _, old := range s.programs {
			if old.SessionID == sessionID && old.WorkflowID == workflowID && old.Version == version {
				p = old
			}
		}
		if p == nil {
			return nil, problem.New(problem.NotFound, "version %d of workflow %s/%s is not kept", version, sessionID, workflowID).
				Fix("start version %d, or apply the older file again", d.Version)
		}
	}
	p.users++
	return p, nil
}

func (p *program) compile(s *Service) error {
	p.compiling.Do(func() {
		if p.graph, p.broken = s.runner.Compile(p.Definition); p.broken != nil {
			return
		}
		p.places, p.autoStart = map[*engine.Node]int{}, hasAutoStart(p.graph)
		for i, n := range p.graph.Nodes {
			p.nodes, p.places[n] = append(p.nodes, nodeName{n.ID, n.Type.Name}), i+1
			if n.Plan.Blocks {
				n.Plan.Handle = afterCommit(n.Plan.Handle)
			}
		}
	})
	return p.broken
}

// afterCommit has a worker wait until the step that started it is in the journal.
// So nothing happens outside on the strength of work that a crash could take back.
func afterCommit(handle func(node.Call) error) func(node.Call) error {
	return func(c node.Call) error {
		x := c.Run().Host.(*execution)
		if err := x.lock(c.Context()); err != nil {
			return err
		}
		if x.unlock(); c.Context().Err() != nil {
			return c.Context().Err()
		}
		return handle(c)
	}
}

// store keeps the definition for its unfinished runs, since an apply replaces the runner's copy.
func (p *program) store(s *Service) error {
	p.storing.Lock()
	defer p.storing.Unlock()
	if p.saver.Key.Run != "" {
		return nil
	}
	text, err := json.Marshal(p.Definition)
	if err != nil {
		return err
	}
	var batch runstate.Batch
	saver := runstate.Saver{Key: runstate.Key{Owner: p.owner, Run: definitionPrefix + strconv.FormatUint(p.Sequence, 10)}}
	saver.Put(&batch, definitionPiece, text)
	if _, err = s.runner.Ledger().Commit(&batch); err == nil {
		p.saver = saver
	}
	return err
}

// release frees a version once it is neither current nor in use.
func (s *Service) release(p *program) {
	s.mu.Lock()
	p.users--
	stale := false
	if p.users == 0 && s.ctx.Err() == nil {
		current, _ := s.runner.Definition(p.SessionID, p.WorkflowID) // one that has gone has no sequence number
		if stale = current.Sequence != p.Sequence; stale {
			delete(s.programs, p.Sequence)
		}
	}
	s.mu.Unlock()
	if !stale {
		return
	}
	if p.close(s); p.saver.Key.Run != "" {
		var batch runstate.Batch
		p.saver.Put(&batch, definitionPiece, nil)
		_, _ = s.runner.Ledger().Commit(&batch) // or else the next start removes it
	}
}

// sweep frees the versions that nobody needs.
func (s *Service) sweep() {
	var idle []*program
	s.mu.Lock()
	for _, p := range s.programs {
		if p.users == 0 {
			p.users, idle = 1, append(idle, p)
		}
	}
	s.mu.Unlock()
	for _, p := range idle {
		s.release(p)
	}
}

func (p *program) close(s *Service) {
	// This waits for a compilation under way, and forestalls a later one.
	if p.compiling.Do(func() { p.broken = errClosing }); p.graph == nil {
		return
	}
	if err := p.graph.Close(); err != nil {
		s.logger.Warn("a workflow's nodes did not close cleanly", "workflow", p.SessionID+"/"+p.WorkflowID, "cause", err)
	}
}
