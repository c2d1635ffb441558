package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/message"
)

// Status is how far a run or a node has come.
type Status uint8

// The statuses. All from Success on are ends. Their numbers are stored.
const (
	Pending Status = iota
	Queued
	Running
	Success
	Failed
	Errored // the host could not go on
	Stopped
	Cancelled
	TimedOut
	Aborted        // the server died
	Skipped        // a node that got no input
	UpstreamFailed // a node that a failure reached
)

func (s Status) String() string {
	return [...]string{
		"PENDING", "QUEUED", "RUNNING", "SUCCESS", "FAILURE", "ERROR", "STOPPED",
		"CANCELLED", "TIMED_OUT", "ABORTED", "SKIPPED", "UPSTREAM_FAILED",
	}[s]
}

// MarshalText returns the name.
func (s Status) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// Ended reports whether the status is final.
func (s Status) Ended() bool { return s >= Success }

// NodeStatus is a node's progress in one run.
type NodeStatus struct {
	Node           *Node
	Status         Status
	Started, Ended time.Time
	Notes          message.Metadata
	Failure        *Failure // its own, or the one that reached it
	Counts
}

// Counts are the messages that a node has dealt with.
type Counts struct {
	In, Out uint64
	Failed  uint64 // for good, after any retries
	Dropped uint64 // as expired, or by edgeBuffer
}

// Nodes returns the status of each node, in the workflow's order.
func (r *Run) Nodes() []NodeStatus {
	statuses := make([]NodeStatus, len(r.stages))
	for i, s := range r.stages {
		statuses[i] = s.report()
	}
	return statuses
}

// Failure is why a node failed.
type Failure struct {
	Node *Node
	// Input is the message that it failed on; its Cause names the pushed message.
	// It is nil if the node had none in hand, as in a timer or a flush.
	Input    *node.Item
	Attempts int
	TimedOut bool
	Err      error
}

func (f *Failure) Error() string { return f.problem().Error() }

// Unwrap returns the failure as a problem, which wraps Err.
func (f *Failure) Unwrap() error { return f.problem() }

func (f *Failure) problem() *problem.Problem {
	p := &problem.Problem{Code: problem.NodeFailed, At: f.Node.Definition.Source.At.String(), Err: f.Err}
	p.Cause = fmt.Sprintf("node %q failed", f.Node.ID)
	if f.Attempts > 1 {
		p.Cause += fmt.Sprintf(" after %d attempts", f.Attempts)
	}
	p.Cause += fmt.Sprintf(": %s: %v", node.ClassOf(f.Err).SimpleName(), f.Err)
	if f.Input != nil && !f.TimedOut && f.Node.is(node.Processor) && f.Node.Policy.OnError == Fail && !aborts(f.Err) {
		p.Mend = "to go on past such messages, set engine.onError to CONTINUE or ROUTE"
	}
	return p
}

func aborts(err error) bool { return node.ClassOf(err) == node.RunAborted }

func (s *stage) report() NodeStatus {
	return NodeStatus{s.node, s.status, s.started, s.ended, s.notes, s.failure, s.counts}
}

func (s *stage) advance(to Status) {
	if to <= s.status || s.status.Ended() {
		return
	}
	s.status = to
	if to == Running {
		s.started = s.run.now()
	} else if to.Ended() {
		s.ended = s.run.now()
	}
	if tell := s.run.options.OnStatus; tell != nil {
		tell(s.report())
	}
}

// endIfDone ends a stage whose parents have ended and whose work is done.
func (s *stage) endIfDone() {
	switch {
	case s.status.Ended() || s.endedParents < len(s.node.parents) || s.queue.len+s.inHand.len > 0:
		return
	case s.node.is(node.Trigger) && len(s.timers) > 0, s.awaitsRedrive():
		return
	}
	if flush := s.node.Plan.Flush; flush != nil && s.status == Running {
		s.callOwn(flush)
	}
	if s.status == Running || s.node.is(node.Trigger) {
		s.end(Success, nil)
	} else {
		s.end(Skipped, nil)
	}
}

// fail ends the stage as the culprit. t is the message at fault, if any.
func (s *stage) fail(status Status, t *task, err error) {
	failure := &Failure{Node: s.node, TimedOut: status == TimedOut, Err: err}
	if t != nil {
		input := t.item
		failure.Input, failure.Attempts = &input, t.attempt
	}
	s.end(status, failure)
}

// end gives the stage its last status, and passes the news down the edges.
func (s *stage) end(status Status, failure *Failure) {
	if s.status.Ended() {
		return
	}
	r := s.run
	s.failure = failure
	s.advance(status)
	for _, child := range s.node.children {
		r.stages[child.index].parentEnded(failure)
	}
	switch {
	case failure != nil && (s.node.is(node.Terminal) || failure.Node == s.node && aborts(failure.Err)):
		if failure.TimedOut {
			r.end(TimedOut, failure)
		} else {
			r.end(Failed, failure)
		}
	case s.node.is(node.Terminal):
		if !slices.ContainsFunc(r.stages, func(t *stage) bool { return t.node.is(node.Terminal) && !t.status.Ended() }) {
			r.end(Success, nil)
		}
	}
	// Last, so that a failure gets to a rejoiner before word that its split is over.
	s.abandon()
}

func (s *stage) parentEnded(failure *Failure) {
	s.endedParents++
	if failure == nil {
		return
	}
	s.failedParents++
	join := s.node.Policy.Join
	if join == AllSuccess || join == OneSuccess && s.failedParents == len(s.node.parents) {
		s.end(UpstreamFailed, failure)
	}
}

// end ends the run, and cancels the stages that are still going.
func (r *Run) end(status Status, err error) {
	if r.status.Ended() {
		return
	}
	r.status, r.err = status, err
	failure, _ := err.(*Failure) //nolint:errorlint // stage.end passes it unwrapped
	rest := Cancelled
	if status == Stopped || status == Aborted {
		rest = status
	}
	for _, s := range r.stages {
		// Parents come first, so this finds every node that the failure was yet to reach.
		if s.status.Ended() {
			continue
		}
		if failure != nil && s.node.Policy.Join == AllSuccess &&
			slices.ContainsFunc(s.node.parents, func(p *Node) bool { return r.stages[p.index].failure != nil }) {
			s.failure = failure
			s.advance(UpstreamFailed)
		}
		s.advance(rest)
		s.abandon()
	}
	r.timers.clear()
	r.messageTimers.clear()
	r.workers.cancel()
}
