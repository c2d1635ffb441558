package runs

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/traceid"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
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

// RunChild is node.ChildRunner.
func (x *execution) RunChild(ctx context.Context, child node.Child) (node.ChildResult, error) {
	return x.service.runChild(ctx, &x.heading, child)
}

// RunChild runs a child of a bus workflow.
func (s *Service) RunChild(ctx context.Context, sessionID, parentWorkflowID string, child node.Child) (node.ChildResult, error) {
	parent := busHeading(sessionID, parentWorkflowID)
	return s.runChild(ctx, &parent, child)
}

// runChild starts the child, unless a parent that has since been restored did, and waits for its end.
func (s *Service) runChild(ctx context.Context, parent *heading, child node.Child) (result node.ChildResult, err error) {
	var trace *Trace
	x, err := s.launch(&launch{
		Request: Request{SessionID: parent.sessionID, WorkflowID: child.WorkflowID, Payload: child.Start.Bytes(), Initiator: parent.initiator, Trace: child.Trace},
		id:      child.ExecutionID, parentID: parent.id, rootID: cmp.Or(parent.rootID, parent.id), hops: parent.hops + child.Hops, sources: child.Sources,
	})
	if err == nil && isClosed(x.done) && x.outcome.Ended() {
		trace, err = readTrace(x.read())
	} else if err == nil || errors.Is(err, errExists) {
		err = s.Follow(ctx, child.ExecutionID, func(t *Trace) error { trace = t; return nil })
	}
	switch {
	case err == nil:
		return trace.childResult()
	case s.ctx.Err() != nil || s.runner.Ousted():
		<-ctx.Done() // a shutdown or a takeover is no failure of the parent's message
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		_ = s.Stop(s.ctx, child.ExecutionID, Cancel, true) // it may have ended meanwhile
	}
	return result, err
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (t *Trace) childResult() (result node.ChildResult, _ error) {
	status := t.Status()
	result.Status, result.Error = status.Status, status.Error
	if _, truncated := t.Results(); truncated {
		return result, node.PayloadTooLarge.Errorf("the results of run %s are not JSON, or pass the limit of %d results and %d bytes", t.id, childResults.count, childResults.bytes)
	}
	for e := range t.of(kindResult) {
		result.Results = append(result.Results, message.JSON(e.data))
		if e.text != "" {
			result.Lookups = append(result.Lookups, new(node.Decoder).Read([]byte(e.text)).Numbers()...)
		}
	}
	for _, task := range status.Tasks {
		notes, _ := message.ParseMetadata(task.Metadata) // the engine wrote them
		if outcome, reached := notes.Text("outcome"); reached && task.Module == "OUTCOME_TERMINAL" && result.Outcome == "" {
			result.Outcome = outcome
			result.Reason, _ = notes.Text("reason")
		}
	}
	return result, nil
}

const (
	keyLife = 10 * time.Minute
	// Keys take the slots in turn, so past this many the oldest is forgotten early.
	keySlots = 40_000
	keyBytes = keySlots * 300
)

// startKey is a used idempotency key, and the payload of its record.
type startKey struct {
	Format      int       `json:"format"`
	Name        string    `json:"key"` // a hash, with the session and workflow
	ExecutionID string    `json:"executionId"`
	At          time.Time `json:"at"`

	slot    uint64
	pending chan struct{} // nil once its start has been decided
}

type keys struct {
	mu     sync.Mutex
	byName map[string]*startKey
	bySlot map[uint64]*startKey
	next   uint64
}

// put needs the lock.
func (k *keys) put(key *startKey) {
	if old := k.bySlot[key.slot]; old != nil && k.byName[old.Name] == old {
		delete(k.byName, old.Name)
	}
	k.byName[key.Name], k.bySlot[key.slot], k.next = key, key, (key.slot+1)%keySlots
}

// claim returns the key's earlier use, or else a new one that the caller must settle.
func (k *keys) claim(ctx context.Context, name, id string) (_ *startKey, repeat bool, _ error) {
	for {
		k.mu.Lock()
		key := k.byName[name]
		if repeat = key != nil && time.Since(key.At) < keyLife; !repeat {
			key = &startKey{format, name, id, time.Now().UTC(), k.next, make(chan struct{})}
			k.put(key)
		}
		pending := key.pending
		if k.mu.Unlock(); !repeat || pending == nil {
			return key, repeat, nil
		}
		select {
		case <-pending:
		case <-ctx.Done():
			return nil, false, ctx.Err()
		}
	}
}

func (k *keys) settle(key *startKey, started bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	close(key.pending)
	if key.pending = nil; !started && k.byName[key.Name] == key {
		delete(k.byName, key.Name)
	}
}
