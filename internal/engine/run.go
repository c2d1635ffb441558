package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/message"
)

// ErrBusy is back-pressure: the message was not taken. Push it again after a Step.
var ErrBusy = errors.New("the run has no room for another message")

// Run is one execution of a workflow. One goroutine at a time may use it.
type Run struct {
	workflow *Workflow
	options  Options
	info     node.RunInfo
	stages   []*stage // by Node.index

	status      Status
	err         error
	inputClosed bool
	paused      bool
	pausedAt    time.Time
	unsettled   bool // some stage may be able to go on, or to end
	gated       bool // some stage is in a group with a cap

	pushes, tickets uint64 // counted so far
	unfinished      int
	signalWaits     map[uint64]*task
	splits          map[node.Seed]*openSplit
	letters         map[uint64]DeadLetter // those that keep a split open

	stepTime              time.Time // zero until this step has read the clock
	timers, messageTimers timerQueue
	anyOverdue            bool // some stage may have overdue timers
	deadline              *timer
	deadlineLeft          time.Duration // while it stands still

	scope   *expr.Scope
	workers *workers
	changes *changes
}

// NewRun returns a run that has not begun. Driving it in any way begins it.
// Call Close when done with it.
func (w *Workflow) NewRun(options Options) *Run {
	if options.Clock == nil {
		options.Clock = time.Now
	}
	if options.Seed == (node.Seed{}) {
		options.Seed = node.NewSeed(w.SessionID, w.ID, options.ExecutionID)
	}
	if options.Deadline == 0 && !slices.ContainsFunc(w.Nodes, func(n *Node) bool { return n.Plan.Endless }) {
		options.Deadline = DefaultDeadline
	}
	if options.Secrets == nil {
		options.Secrets = new(expr.Secrets)
	}
	options.MaxPayloadBytes = cmp.Or(options.MaxPayloadBytes, DefaultMaxPayloadBytes)
	options.MaxHeld = cmp.Or(options.MaxHeld, DefaultMaxHeld)

	r := &Run{workflow: w, options: options, workers: newWorkers(options.Secrets), deadlineLeft: options.Deadline}
	r.info = node.RunInfo{SessionID: w.SessionID, WorkflowID: w.ID, ExecutionID: options.ExecutionID, Start: options.Start, Host: options.Host}
	r.stages = make([]*stage, len(w.Nodes))
	for i, n := range w.Nodes {
		r.stages[i] = newStage(r, n)
	}
	return r
}

// Start starts the triggers that make messages by themselves, except those
// that the host will feed instead. Call it at most once.
func (r *Run) Start(except ...*Node) {
	if !r.enter() {
		return
	}
	for _, s := range r.stages {
		if s.node.is(node.Trigger) && !slices.Contains(except, s.node) && !s.status.Ended() {
			s.noteActivity()
			if start := s.node.Plan.Start; start != nil {
				s.callOwn(start)
			}
		}
	}
	r.settle()
}

// Push sends a message out of a trigger's port, and takes it as far as it can
// go without waiting. The run may keep the payload's bytes, so they must not
// change while anything is unfinished. The error is ErrBusy, or why the run has
// ended, be it on this message or an earlier one.
func (r *Run) Push(trigger *Node, port string, m message.Message, origin Origin) error {
	if !r.enter() {
		return r.endedError()
	}
	s := r.stageOf(trigger)
	switch {
	case s == nil || !trigger.is(node.Trigger):
		return problem.New(problem.Internal, "a message was pushed into a node that is no trigger of workflow %q", r.workflow.ID)
	case r.inputClosed || s.status.Ended():
		return problem.New(problem.Closed, "trigger %q takes no more messages", trigger.ID)
	case r.paused || s.fullChildren > 0:
		return ErrBusy
	}
	if r.scope != nil {
		r.scope.SetMessage(nil) // the host may have reused the buffer of a finished message
	}
	r.pushes++
	if origin.Seed == (node.Seed{}) {
		origin.Seed = r.options.Seed.Derive(r.pushes)
	}
	if origin.Time.IsZero() {
		origin.Time = r.now()
	}
	r.reachMessageTime(origin.Time)
	s.accept(port, &m, &origin)
	r.settle()
	if r.status.Ended() {
		return r.endedError()
	}
	return nil
}

// CloseInput says that nothing more will be pushed. Nodes then flush and end
// as their work runs out, and the run ends with its terminals.
func (r *Run) CloseInput() {
	if r.enter() {
		r.inputClosed = true
		r.settle()
	}
}

// Step takes in what workers have finished and what has fallen due. It never
// waits. Push does neither, so a busy host steps after each batch of pushes.
func (r *Run) Step() {
	if !r.enter() || r.paused {
		r.yieldPlaces()
		return
	}
	// Read first, so that work finished by now is never taken for late.
	var now time.Time
	if r.timers.Len() > 0 {
		now = r.now()
	}
	for _, w := range r.workers.collect() {
		w.task.stage.workDone(w)
	}
	r.timers.fire(now)
	if r.messageTimers.Len() > 0 && !r.options.HostKeepsMessageTime {
		r.reachMessageTime(r.now())
	}
	r.unsettled = r.unsettled || r.gated
	r.settle()
}

// Wake receives when a worker has something for Step. A host with its own
// loop waits on this and on NextDue.
func (r *Run) Wake() <-chan struct{} { return r.workers.wake }

// NextDue is when, by the run's clock, Step next has a timer to fire.
func (r *Run) NextDue() (due time.Time, ok bool) {
	if r.paused {
		return time.Time{}, false
	}
	due, ok = r.timers.next()
	if at, set := r.messageTimers.next(); set && !r.options.HostKeepsMessageTime && (!ok || at.Before(due)) {
		return at, true
	}
	return due, ok
}

// NextMessageTime is the message time at which a timer next fires.
func (r *Run) NextMessageTime() (time.Time, bool) { return r.messageTimers.next() }

// AdvanceMessageTime fires the message timers due by then, as a push would.
func (r *Run) AdvanceMessageTime(to time.Time) {
	if r.enter() && !r.paused {
		r.reachMessageTime(to)
		r.settle()
	}
}

// Wait blocks until there is something to do, and then steps. It returns at
// once if the run has ended, and its only error is the context's.
func (r *Run) Wait(ctx context.Context) error {
	if r.status.Ended() {
		return nil
	}
	var due <-chan time.Time
	if at, ok := r.NextDue(); ok {
		timer := time.NewTimer(at.Sub(r.options.Clock()))
		defer timer.Stop()
		due = timer.C
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-r.Wake():
	case <-due:
	}
	r.Step()
	return nil
}

// Finish closes the input and drives the run to its end. It returns what Err
// does. If the context ends first, the run is cancelled.
func (r *Run) Finish(ctx context.Context) error {
	r.CloseInput()
	for !r.status.Ended() {
		if err := r.Wait(ctx); err != nil {
			r.end(Cancelled, err)
		}
	}
	return r.err
}

// Signal resumes the parked message with this ticket. It reports false if that
// message is not waiting for a signal.
func (r *Run) Signal(ticket uint64, answer []byte) bool {
	t := r.signalWaits[ticket]
	if t == nil || !r.enter() {
		return false
	}
	t.resumption.Signalled, t.resumption.Answer = true, answer
	t.stage.resume(t)
	r.settle()
	return true
}

// Pause stops all work and all clocks. Work under way on a worker goes on, and
// is taken in after Resume.
func (r *Run) Pause() {
	if r.enter() && !r.paused {
		r.paused, r.pausedAt = true, r.now()
		r.yieldPlaces()
	}
}

// Resume undoes Pause.
func (r *Run) Resume() {
	if !r.enter() || !r.paused {
		return
	}
	pause := r.now().Sub(r.pausedAt)
	r.timers.postpone(pause)
	r.changes.clocksMoved(r)
	for _, s := range r.stages {
		s.lastActivity = s.lastActivity.Add(pause)
	}
	r.paused, r.unsettled = false, true
	r.Step()
}

// Stop ends the run now with a status such as Stopped or Cancelled, and gives
// up its unfinished messages.
func (r *Run) Stop(status Status) {
	r.stepTime = time.Time{}
	if !status.Ended() || status == Success {
		status = Stopped
	}
	r.end(status, problem.New(problem.Closed, "the run of workflow %q ended %s", r.workflow.ID, status))
}

// Close cancels the run if it has not ended, and waits for its workers.
func (r *Run) Close() {
	if !r.status.Ended() {
		r.Stop(Cancelled)
	}
	r.workers.running.Wait()
}

// Unfinished counts the messages that the run still owes something: those
// queued, in hand, parked, held by a node, or keeping a split open as dead
// letters. At zero, every push so far has had all its effects.
func (r *Run) Unfinished() int { return r.unfinished }

// Status is the run's status.
func (r *Run) Status() Status { return r.status }

// Err says why the run ended other than in success. It is a *Failure if a node
// was at fault.
func (r *Run) Err() error { return r.err }

func (r *Run) endedError() error {
	if r.err != nil {
		return r.err
	}
	return problem.New(problem.Closed, "the run of workflow %q has ended", r.workflow.ID)
}

func (r *Run) stageOf(n *Node) *stage {
	if n == nil || n.index >= len(r.stages) || r.stages[n.index].node != n {
		return nil
	}
	return r.stages[n.index]
}

// enter begins a call by the host, and reports whether the run is still going.
func (r *Run) enter() bool {
	r.stepTime = time.Time{}
	if r.status == Pending {
		r.status = Running
		r.startDeadline()
	}
	return r.status == Running
}

// now reads the clock at most once in a step, and only if someone asks.
func (r *Run) now() time.Time {
	if r.stepTime.IsZero() {
		r.stepTime = r.options.Clock()
	}
	return r.stepTime
}

// settle lets every stage do what it now can.
func (r *Run) settle() {
	r.unsettled = r.unsettled || r.inputClosed || r.anyOverdue
	for r.unsettled && !r.paused && r.status == Running {
		r.unsettled = false
		if r.options.Stepwise {
			r.settleStepwise()
		}
		// Children first, since that makes room for their parents.
		for _, s := range slices.Backward(r.stages) {
			s.pump()
		}
		r.fireOverdue()
		if r.inputClosed {
			for _, s := range r.stages {
				s.endIfDone()
			}
		}
	}
}

func (r *Run) startDeadline() {
	if r.options.Deadline > 0 && r.deadline == nil && len(r.signalWaits)+len(r.letters) == 0 && r.status == Running {
		r.deadline = r.timers.set(r.clockReading().Add(r.deadlineLeft), func() {
			r.end(TimedOut, problem.New(problem.LimitReached, "the run of workflow %q passed its deadline of %s", r.workflow.ID, r.options.Deadline))
		})
	}
}

func (r *Run) suspendDeadline() {
	if r.deadline != nil {
		r.deadlineLeft = r.deadline.at.Sub(r.clockReading())
		r.deadline.stop()
		r.deadline = nil
	}
}

// clockReading is now, or the moment at which a pause stopped the clocks.
func (r *Run) clockReading() time.Time {
	if r.paused {
		return r.pausedAt
	}
	return r.now()
}
