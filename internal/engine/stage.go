package engine

import (
	"sync/atomic"
	"time"

	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/message"
)

// stage is one node in one run: its queue, the messages that it has in hand,
// and its state.
type stage struct {
	run  *Run
	node *Node
	// Worked out from the policy once.
	countsAttempts, keepsOutputBack, echoes bool
	// fused and relays allow the short ways in and out: see receive and relay.
	fused, relays bool
	passable      bool // by a Shortcut

	status         Status
	started, ended time.Time
	failure        *Failure
	counts         Counts
	mishap         Mishap // not saved
	notes          message.Metadata

	endedParents, failedParents int

	queue  taskList // not yet begun
	inHand taskList // begun, in order of arrival; at most Plan.Concurrency
	ready  []*task  // those in hand whose wait is over
	spare  *task    // reused, so that a message passing straight through allocates nothing
	call   call     // reused likewise, for calls on the owner's goroutine

	held         bool // see Run.Hold
	full         bool
	fullChildren int
	working      int    // workers under way
	claim        *claim // nil unless its concurrencyGroup has a cap

	routes []knownRoute // the last few, since a join or a branch alternates
	oldest int          // which of them to replace

	memory      *memory
	timers      map[string]*timer
	overdue     timerQueue // message timers whose time has come; see fireOverdue
	awaited     *stage     // where a message that they wait for was last seen
	ownCalls    uint64     // calls with no input; each one's seed comes from its place
	failures    []time.Time
	keptLetters int

	lastActivity                         time.Time // kept only if a watchdog needs it
	lastHeartbeat                        atomic.Pointer[time.Time]
	idleTimeout                          time.Duration
	idleTimer, deadlineTimer, stallTimer *timer
}

func newStage(r *Run, n *Node) *stage {
	s := &stage{run: r, node: n}
	s.joinGroup()
	if n.Policy.idleTemplate == nil {
		s.idleTimeout = n.Policy.IdleTimeout
	}
	s.countsAttempts, s.keepsOutputBack = n.Policy.countsAttempts(), n.Policy.discardsFailedOutput()
	s.echoes = n.Policy.Echo && r.logs(echoLevel)
	unwatched := !s.echoes && (r.options.OnOutput == nil || n.Policy.Checkpoint == KeepNone)
	immediate := !n.Plan.Blocks && !n.Plan.Splits && !s.gated() && n.Policy.StallAfter == 0 && !r.options.Stepwise
	s.relays, s.fused = unwatched && !s.countsAttempts, immediate && !s.countsAttempts
	// Counting attempts changes nothing about a first one that succeeds, unless it is timed.
	s.passable = unwatched && immediate && (!s.countsAttempts || n.Policy.ElementTimeout == 0 && n.Policy.idleTemplate == nil)
	s.call.stage = s
	return s
}

// newTask returns a task for the caller to fill and give to receive.
func (s *stage) newTask() *task {
	if s.spare == nil {
		s.spare = &task{stage: s}
	}
	return s.spare
}

// receive takes an input, and handles it at once unless something is in the way.
//
// The usual message meets nothing in the way and is done in one call. It is
// handled here, in no list and with few stack frames, and becomes a record
// only if the call leaves it unfinished or failed.
func (s *stage) receive(t *task) {
	r := s.run
	r.tickets++
	s.counts.In++
	t.ticket = r.tickets
	if !s.fused || !t.ordinary || t.item.Split != nil || !s.isClear() || r.paused {
		s.enqueue(t)
		return
	}
	c := &s.call
	if t.attempt = 1; !c.pristine || c.task != t {
		c.begin(t, &t.item)
	}
	c.ticket, c.emitted, c.direct = t.ticket, 0, true
	err := c.guard(s.node.Plan.Handle)
	c.pristine = err == nil && c.wait == nil && c.used == nil && c.split == nil
	switch {
	case s.status.Ended():
	case err != nil || c.wait != nil:
		r.unfinished++
		s.spare, t.phase = nil, Working
		s.inHand.push(t)
		s.callReturned(t, c, err)
		s.pump()
	default:
		if t.attempt = 0; r.options.OnResult != nil && s.node.is(node.Terminal) {
			r.options.OnResult(s.node, t.item)
		}
	}
	s.releaseTaken()
}

// isClear reports whether nothing would be in the way of an input.
func (s *stage) isClear() bool {
	return s.status == Running && s.queue.len+s.inHand.len+s.fullChildren == 0
}

func (s *stage) enqueue(t *task) {
	r := s.run
	r.unfinished++
	s.spare = nil
	r.countPart(&t.item.Provenance, s, reachable, +1)
	if s.status == Running || !s.gated() {
		s.noteActivity()
	}
	s.queue.push(t)
	r.changes.task(t)
	if s.waitsForParent() {
		r.unsettled = true
		return
	}
	s.pump()
	if size := s.node.Policy.BufferSize; size > 0 && s.queue.len > size {
		dropped := s.queue.first
		if s.node.Policy.Overflow == DropNewest {
			dropped = s.queue.last
		}
		s.counts.Dropped++
		s.queue.remove(dropped)
		s.retire(dropped)
	}
}

// pump does all the work that the stage can do without waiting. Edges have no
// cycles, so nothing arrives at a stage while it is on the call stack.
func (s *stage) pump() {
	if s.run.paused {
		return
	}
	for !s.held && !s.status.Ended() && s.doNext() {
	}
	if s.gated() {
		s.reviewClaim()
	}
	s.pushBack()
}

// doNext does one piece of work, and reports whether there was any.
func (s *stage) doNext() bool {
	if t := s.inHand.first; t != nil && !s.node.Plan.Unordered {
		if t.phase == Done {
			s.conclude(t)
			return true
		}
		if len(t.outputs) > 0 && !s.keepsOutputBack {
			s.sendKeptOutputs(t)
			return true
		}
	}
	fresh := s.queue.len > 0 && s.inHand.len < s.node.Plan.Concurrency
	if s.fullChildren > 0 || len(s.ready) == 0 && !fresh || s.gated() && !s.enterGroup() {
		return false
	}
	var t *task
	if len(s.ready) > 0 {
		t, s.ready[0], s.ready = s.ready[0], nil, s.ready[1:]
	} else {
		t = s.queue.first
		s.queue.remove(t)
		s.inHand.push(t)
	}
	s.attempt(t)
	return true
}

// pushBack tells the parents when the queue has filled, and when it has room
// again. Room means half empty, so that they do not stop and start for each message.
func (s *stage) pushBack() {
	var change int
	switch {
	case !s.full && s.queue.len >= QueueSize && s.node.Policy.BufferSize == 0:
		s.full, change = true, +1
	case s.full && s.queue.len <= QueueSize/2:
		s.full, change = false, -1
		s.run.unsettled = true
	default:
		return
	}
	for _, parent := range s.node.parents {
		s.run.stages[parent.index].fullChildren += change
	}
}

// retire forgets a task that is in no list any more.
func (s *stage) retire(t *task) {
	r := s.run
	r.unfinished--
	r.changes.taskGone(t)
	if t.opened {
		r.countPart(&node.Provenance{Split: t.split}, s, below, -1)
	}
	r.countPart(&t.item.Provenance, s, reachable, -1)
	// A worker that was given up may still point to its task.
	if !s.node.Plan.Blocks && !s.status.Ended() {
		t.progress = progress{}
		s.spare = t
	}
}

// abandon gives up all that an ended stage still had.
func (s *stage) abandon() {
	for _, list := range []*taskList{&s.inHand, &s.queue} {
		for t := range list.all() {
			s.giveUpSpan(t)
			s.stopWaiting(t)
			list.remove(t)
			s.retire(t)
		}
	}
	s.ready, s.spare = nil, nil
	s.forgetMemory()
	s.forgetLetters()
	for _, t := range []*timer{s.idleTimer, s.deadlineTimer, s.stallTimer} {
		t.stop()
	}
	s.claim.giveUp()
	s.pushBack()
}
