package runs

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/traceid"
	"github.com/ordo-bus/ordo/internal/wire"
)

// maxStartBytes bounds a start payload, which is kept with the run.
const maxStartBytes = 8 << 20

// Request asks for a run.
type Request struct {
	SessionID, WorkflowID string
	// Payload is compact JSON, or nil. The run keeps it.
	Payload   []byte
	Initiator string
	Priority  float64
	Version   int // 0 is the current one
	// IdempotencyKey, unless empty, makes a repeat return the first run.
	IdempotencyKey string
	// Trace, unless zero, is the place in a trace that the run goes under.
	Trace traceid.Context
}

// launch is a Request with what only this package may ask for.
type launch struct {
	Request
	id, parentID, rootID, restartOf string
	redrive                         bool // its triggers do not start
	hops                            int
	sources                         node.Sources
	// prepare returns how the run goes on from earlier work. Such a run is never queued.
	prepare func(*engine.Workflow) (func(*engine.Run) error, error)
	// with is committed with the start.
	with *wire.Draft
}

func newID() string { return node.Seed{High: rand.Uint64(), Low: rand.Uint64()}.UUID() }

// Start returns a new run's id once the run is in the journal.
func (s *Service) Start(ctx context.Context, r Request) (id string, err error) {
	l := launch{Request: r, id: newID()}
	if r.IdempotencyKey != "" {
		key, repeat, claimErr := s.keys.claim(ctx, node.NewSeed(r.SessionID, r.WorkflowID, r.IdempotencyKey).String(), l.id)
		if claimErr != nil {
			return "", claimErr
		} else if repeat {
			return key.ExecutionID, nil
		}
		defer func() { s.keys.settle(key, err == nil) }()
		l.with = slotDraft(keySource, key.slot, key)
	}
	_, err = s.launch(&l)
	return l.id, err
}

// launch takes a run as far as it goes without waiting. A short one is so a single record.
func (s *Service) launch(l *launch) (*execution, error) {
	if len(l.Payload) > maxStartBytes {
		return nil, problem.New(problem.TooLarge, "the start payload has %d bytes, and the limit is %d", len(l.Payload), maxStartBytes).Fix("send less")
	}
	p, err := s.acquire(l.SessionID, l.WorkflowID, l.Version)
	if err != nil {
		return nil, err
	}
	x := s.newExecution(heading{
		id: l.id, sessionID: p.SessionID, workflowID: p.WorkflowID, parentID: l.parentID, rootID: l.rootID, restartOf: l.restartOf, initiator: l.Initiator,
		version: p.Version, hops: l.hops, definition: p.Sequence, created: time.Now().UTC(), start: l.Payload, nodes: p.nodes,
		automatic: p.autoStart && l.parentID == "" && !l.redrive, under: l.Trace, sources: l.sources,
	}, p)
	x.priority, x.trace = l.Priority, x.append(make(node.Encoder, 0, 1024))
	x.turn <- struct{}{}
	defer x.unlock()

	var ready func(*engine.Run) error
	if l.prepare != nil {
		ready, err = l.prepare(p.graph)
	} else if x.takesPlace() {
		err = cmp.Or(s.runner.Ledger().Crowded(p.owner))
	}
	var queued bool
	if err == nil {
		queued, err = s.admit(x, ready == nil)
	}
	if err != nil {
		s.release(p)
		return nil, err
	}
	if l.with != nil {
		x.Batch.Add(l.with)
	}
	if queued {
		x.note(entry{kind: kindPriority, number: math.Float64bits(l.Priority)})
	} else if err := x.begin(ready); err != nil {
		x.leave()
		return nil, err
	}
	return x, x.commit()
}

func (x *execution) beginAfterWait() error { return x.begin(nil) }
