package runs

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runner"
	"github.com/ordo-bus/ordo/internal/runner/runstate"
	"github.com/ordo-bus/ordo/message"
)

// The names of what is stored as run state start with these.
const enginePrefix, tracePrefix, definitionPrefix = "run-", "trace-", "definition-"

// execution is a run that has not ended. It is the engine's host.
type execution struct {
	heading
	service *Service
	program *program
	done    chan struct{} // closed once it has ended, or been left for the next start

	// turn is full while someone drives the run, from a change until its commit. It guards the fields below.
	turn chan struct{}
	runner.Outlet
	run           *engine.Run // nil while it is queued
	saver, tracer runstate.Saver
	chunks        int  // of the trace, stored
	saved         bool // the engine has stored pieces
	over, watched bool
	waits         bool           // it is counted as waiting for a signal
	outcome       engine.Status  // once it has ended
	last          []engine.Tally // likewise
	drainUntil    time.Time
	asked         map[uint64]time.Time // when each recorded, open input expires

	// These are guarded by the service's lock.
	queued, counted bool
	priority        float64
	alarm           alarm

	// accounted is its tallies as of its last commit. To set it takes both the turn and the program's counting lock.
	accounted []engine.Tally

	mu      sync.Mutex // workers log, and readers do not wait for the turn
	trace   node.Encoder
	stored  int // so much of the trace is in the journal
	used    [kinds]allowance
	cuts    [][2]int      // kind and node
	changed chan struct{} // closed at the next commit; nil while nobody waits
}

func (s *Service) newExecution(h heading, p *program) *execution {
	x := &execution{heading: h, service: s, program: p, done: make(chan struct{}), turn: make(chan struct{}, 1)}
	x.Outlet = s.runner.Outlet(s.ctx, &p.Definition)
	x.Hops = h.hops
	return x
}

func (x *execution) key(prefix string) runstate.Key {
	return runstate.Key{Owner: x.program.owner, Run: prefix + x.id}
}

func (x *execution) lock(ctx context.Context) error {
	select {
	case x.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (x *execution) unlock() { <-x.turn }

// note adds an entry to the trace, if its kind's allowance has room.
func (x *execution) note(e entry) (kept bool) {
	if e.at.IsZero() {
		e.at = time.Now()
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	most, used := allowances[e.kind], &x.used[e.kind]
	if e.kind == kindResult && x.parentID != "" {
		most = childResults
	}
	fits := func() bool {
		return most.count == 0 || used.count < most.count && int(used.bytes)+len(e.text)+len(e.data) <= int(most.bytes)
	}
	if !fits() && (e.kind == kindResult || e.kind == kindAsked) {
		e.data = nil
	}
	if kept = fits(); !kept {
		if e.kind != kindOutput {
			e.node = 0
		}
		if e = (entry{kind: kindCut, at: e.at, node: e.node, number: uint64(e.kind)}); slices.Contains(x.cuts, [2]int{int(e.number), e.node}) {
			return false
		}
	}
	x.count(&e)
	x.trace = e.append(x.trace, x.created)
	return kept
}

func (x *execution) count(e *entry) {
	x.used[e.kind].count++
	x.used[e.kind].bytes += int32(len(e.text) + len(e.data))
	if e.kind == kindCut {
		x.cuts = append(x.cuts, [2]int{int(e.number), e.node})
	}
}

func jsonOf(payload message.Payload) []byte {
	text, err := payload.JSON()
	if err != nil {
		return nil
	}
	return text
}

func (x *execution) options() engine.Options {
	places := x.program.places
	return engine.Options{
		ExecutionID: x.id, Start: message.JSON(x.start), Host: x, Stepwise: true, Groups: x.service.groups,
		MaxPayloadBytes: cmp.Or(x.service.maxPayloadBytes, engine.NoLimit), Tracer: x.service.tracer, Trace: x.ownPlace(), Sources: x.sources,
		OnStatus: func(status engine.NodeStatus) {
			e := entry{kind: kindTask, at: status.Started, node: places[status.Node], number: uint64(status.Status)}
			if status.Status.Ended() {
				e.at = status.Ended
			}
			if status.Node.Type.Category == node.Terminal {
				e.number |= terminalMark
			}
			if f := status.Failure; f != nil && f.Node == status.Node {
				e.text = runner.Brief(node.Detail(f.Err))
			}
			if !status.Notes.IsZero() {
				e.data = status.Notes.AppendJSON(nil)
			}
			x.note(e)
		},
		OnResult: func(terminal *engine.Node, result node.Item) {
			x.note(entry{kind: kindResult, node: places[terminal], data: jsonOf(result.Message.Payload()), text: x.ownLookups(result.Lookups)})
		},
		OnOutput: func(from *engine.Node, port string, output node.Item) {
			e := entry{kind: kindOutput, node: places[from], text: port}
			if size := output.Message.Payload().Size(); size > int(allowances[kindOutput].bytes) {
				e.data = output.Message.Payload().Bytes() // too large to be kept, so not worth encoding
			} else {
				e.data = make(node.Encoder, 0, size+256).Item(&output)
			}
			x.note(e)
		},
		OnLog: func(line engine.LogEntry) {
			x.note(entry{kind: kindLine, at: line.Time, node: places[line.Node], number: uint64(line.Level), text: line.Text})
		},
		OnPark: func(r engine.Record) {
			if x.note(entry{kind: kindAsked, node: x.place(r.NodeID), number: r.Ticket, text: r.Wait.Signal, data: jsonOf(r.Item.Message.Payload())}) {
				x.expect(r.Ticket, r.Due)
			}
		},
		OnDeadLetter: func(letter engine.DeadLetter) {
			x.Bury(x.id, &letter)
			x.note(entry{kind: kindLetter, node: x.place(letter.NodeID)})
			x.note(entry{kind: kindLine, node: x.place(letter.NodeID), number: uint64(slog.LevelWarn), text: "kept message " + letter.Message.Envelope().ID + " as a dead letter"})
		},
	}
}

// ownLookups encodes those that the parent has yet to hear of.
func (x *execution) ownLookups(all []uint64) string {
	if x.parentID == "" || len(all) == len(x.sources.Lookups) {
		return ""
	}
	return string(node.Encoder(nil).Numbers(slices.DeleteFunc(slices.Clone(all), func(n uint64) bool {
		_, inherited := slices.BinarySearch(x.sources.Lookups, n)
		return inherited
	})))
}

func (x *execution) expect(ticket uint64, until time.Time) {
	if x.asked == nil {
		x.asked = map[uint64]time.Time{}
	}
	x.asked[ticket] = until
}

// begin makes the engine's run. ready, unless nil, prepares it to go on from earlier work.
func (x *execution) begin(ready func(*engine.Run) error) error {
	x.note(entry{kind: kindBegan})
	x.run = x.program.graph.NewRun(x.options())
	x.run.TrackChanges()
	if ready != nil {
		if err := ready(x.run); err != nil {
			return err
		}
	}
	x.run.Begin()
	return nil
}

// act makes a change, and returns once that is in the journal.
func (x *execution) act(ctx context.Context, change func() error) error {
	if err := x.lock(ctx); err != nil {
		return err
	}
	defer x.unlock()
	if x.over && !x.outcome.Ended() || x.service.ctx.Err() != nil {
		return errClosing
	} else if x.over {
		return errEnded(x.id)
	}
	if err := change(); err != nil {
		return err
	}
	return x.commit()
}

// step lets the run do what it can.
func (x *execution) step() {
	if x.service.runner.AwaitCurrent(x.service.ctx) != nil {
		return
	}
	_ = x.act(x.service.ctx, func() error { // commit deals with its own failures
		if x.run.Step(); !x.drainUntil.IsZero() && !time.Now().Before(x.drainUntil) {
			x.run.Stop(engine.Stopped)
		}
		return nil
	})
}

// watch steps the run for as long as it has workers, or waits for a place in a group.
func (x *execution) watch(wake <-chan struct{}) {
	for x.service.ctx.Err() == nil {
		select {
		case <-wake:
		case <-x.done:
			return
		case <-x.service.ctx.Done():
			return
		}
		if x.step(); x.lock(x.service.ctx) != nil {
			return
		}
		busy := !x.over && x.run.Busy()
		x.watched = busy
		if x.unlock(); !busy {
			return
		}
	}
}

// follow sees to it that the run is stepped when it next needs to be.
func (x *execution) follow() {
	if x.run == nil {
		return
	}
	x.countWaiting(x.run.AwaitsAny())
	if wake := x.run.Wake(); !x.watched && x.run.Busy() {
		x.watched = true
		x.service.spawn(func() { x.watch(wake) })
	}
	due, _ := x.run.NextDue()
	if due.IsZero() || !x.drainUntil.IsZero() && x.drainUntil.Before(due) {
		due = x.drainUntil
	}
	x.service.setAlarm(x, due)
}

// commit stores all that has happened since the last one. If it cannot, the run is over.
func (x *execution) commit() (err error) {
	s, first := x.service, x.stored == 0
	x.noteLapses()
	if x.run != nil && x.run.Status().Ended() && !x.outcome.Ended() {
		x.end(x.run.Status(), x.run.Err())
	}
	switch {
	case s.ctx.Err() != nil: // a node may have failed for that reason alone
		err = errClosing
	case x.outcome.Ended():
		if x.saved {
			x.saver.Erase(&x.Batch, x.run)
		}
		for i := range x.chunks {
			x.tracer.Put(&x.Batch, strconv.Itoa(i), nil)
		}
		err = x.archive(!first)
	default:
		err = x.save(!first)
	}
	if err != nil && !first && s.ctx.Err() == nil {
		x.abort(err, runstate.Load(s.bus, func(k runstate.Key) bool { return k == x.key(enginePrefix) || k == x.key(tracePrefix) }))
	}
	if err != nil || x.outcome.Ended() {
		x.leave()
	} else {
		x.follow()
	}
	return err
}

func (x *execution) noteLapses() {
	if len(x.asked) == 0 {
		return
	}
	for _, ticket := range slices.Sorted(maps.Keys(x.asked)) {
		if !x.run.Awaits(ticket) {
			state := Expired
			if time.Now().Before(x.asked[ticket]) {
				state = Cancelled
			}
			x.note(entry{kind: kindSettled, number: ticket, text: state})
			delete(x.asked, ticket)
		}
	}
}

func (x *execution) end(status engine.Status, why error) {
	if x.run != nil {
		x.run.Close() // so that no worker logs after the end
	}
	if status == engine.Success && !x.drainUntil.IsZero() {
		status = engine.Stopped
	}
	// An aborted run has lost all that it did since its last commit.
	if x.last = x.tallies(); status == engine.Aborted {
		x.last = withNoneWaiting(x.accounted)
	}
	e := entry{kind: kindEnded, number: uint64(status), data: encodeTallies(x.last)}
	if x.outcome = status; why != nil {
		e.text = runner.Brief(problem.From(why, problem.NodeFailed).Cause)
	}
	x.note(e)
}

func (x *execution) written() []byte {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.trace
}

func (x *execution) save(patient bool) error {
	if err := x.program.store(x.service); err != nil {
		return err
	}
	x.saver.Key, x.tracer.Key = x.key(enginePrefix), x.key(tracePrefix)
	if x.run != nil {
		x.saved = true
		x.saver.Save(&x.Batch, x.run)
	}
	trace := x.written()
	if len(trace) > x.stored {
		x.tracer.Put(&x.Batch, strconv.Itoa(x.chunks), trace[x.stored:])
		x.chunks++
	}
	err := x.Commit(patient)
	if err == nil {
		x.account(x.tallies())
		x.show(len(trace))
	}
	return err
}

// archive commits the run's end, with its whole trace as one record of the history.
func (x *execution) archive(patient bool) error {
	summary, trace := x.summary(x.outcome), x.written()
	summary.EndTime = time.Now().UTC()
	settle := x.service.history.add(&x.Batch, summary, trace)
	err := x.Commit(patient)
	if settle(err == nil); err == nil {
		x.recordSpan(summary.EndTime)
		x.account(x.last)
		x.show(len(trace))
	}
	return err
}

// abort ends a run that cannot go on, as of its last commit, and erases its part of stored.
func (x *execution) abort(why error, stored map[runstate.Key]*runstate.Stored) {
	s := x.service
	if x.run != nil {
		x.run.Close()
	}
	x.Discard(false)
	x.mu.Lock()
	x.trace = slices.Clone(x.trace[:x.stored])
	x.mu.Unlock()
	if t, err := readTrace(x.written()); err == nil {
		for i, task := range t.Status().Tasks {
			if task.EndTime.IsZero() {
				x.note(entry{kind: kindTask, node: i + 1, number: uint64(engine.Aborted)})
			}
		}
	}
	x.end(engine.Aborted, why)
	if x.archive(true) != nil {
		x.outcome = engine.Pending // the journal takes nothing, so the next start decides
		return
	}
	s.logger.Error("a run cannot go on", "execution", x.id, "workflow", x.sessionID+"/"+x.workflowID, "cause", why)
	for _, prefix := range []string{enginePrefix, tracePrefix} {
		if pieces := stored[x.key(prefix)]; pieces != nil {
			s.erase(pieces)
		}
	}
}

// show lets readers see the trace as far as it has been committed.
func (x *execution) show(length int) {
	x.mu.Lock()
	from, trace := x.stored, x.trace[:length]
	if x.stored = length; x.changed != nil && length > from {
		close(x.changed)
		x.changed = nil
	}
	x.mu.Unlock()
	if from == 0 {
		x.service.started.Add(1)
	}
	x.service.announce(&x.heading, trace, from)
}

// leave frees all that the run has in this process.
func (x *execution) leave() {
	if x.run != nil {
		x.run.Close()
	}
	x.Discard(false)
	x.over = true
	x.countWaiting(false)
	if !x.outcome.Ended() {
		x.account(withNoneWaiting(x.accounted))
	}
	x.service.forget(x)
	close(x.done)
}

// read returns the committed trace, or nil if there is none yet.
func (x *execution) read() []byte {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.stored == 0 {
		return nil
	}
	return x.trace[:x.stored:x.stored]
}

// next returns a channel that is closed when more of the trace is committed.
func (x *execution) next() <-chan struct{} {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.changed == nil {
		x.changed = make(chan struct{})
	}
	return x.changed
}
