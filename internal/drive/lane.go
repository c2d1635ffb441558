package drive

import (
	"context"
	"errors"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes/waiting"
	"github.com/ordo-bus/ordo/message"
)

// lane is one goroutine with a run of its own. Where several share the rows,
// nothing leaves a lane until the earlier batches are out.
type lane struct {
	*Job
	ctx    context.Context
	run    *engine.Run
	output Output
	result node.Item // the one being added; as a field it needs no allocation
	shared bool
	idle   bool          // it shares the rows and has none in hand, so it has nothing to flush
	turn   chan struct{} // nil once it has come
	err    error         // of the job's own parts; it ends the run

	shortcut *engine.Shortcut // nil unless the output is a PayloadOutput
	payloads PayloadOutput
	header   message.Header // of the row that it is tried with

	// The engine's callbacks may not call the run, so these wait for attend.
	parked  []engine.Record
	letters []engine.DeadLetter
}

func newLane(ctx context.Context, job *Job, shared bool) *lane {
	l := &lane{Job: job, ctx: ctx, output: job.NewOutput(), shared: shared, idle: shared}
	options := job.Options
	options.OnResult = func(terminal *engine.Node, result node.Item) {
		if l.result = result; l.err == nil && l.output.Add(terminal, &l.result) {
			l.flush()
		}
	}
	options.OnPark = func(record engine.Record) { l.parked = append(l.parked, record) }
	options.OnDeadLetter = func(letter engine.DeadLetter) { l.letters = append(l.letters, letter) }
	if log := options.OnLog; log != nil && shared {
		options.OnLog = func(entry engine.LogEntry) {
			if l.awaitTurn() {
				log(entry)
			}
		}
	}
	l.run = job.Workflow.NewRun(options)
	if l.payloads, _ = l.output.(PayloadOutput); l.payloads != nil {
		l.shortcut = l.run.Shortcut(job.Trigger)
	}
	return l
}

func (l *lane) drive(input *conveyor) error {
	defer l.run.Close()
	var batches <-chan batch
	if input != nil {
		batches = input.full
		l.run.Start(l.Trigger)
	} else {
		l.run.Start()
		l.run.CloseInput()
	}
	for l.going() {
		switch b, open := l.wait(batches); {
		case !open:
			batches = nil
			l.run.CloseInput()
		case b.done != nil:
			l.take(&b)
			input.recycle(b.rows)
		}
	}
	if l.flush(); l.err != nil {
		return l.err
	}
	return l.run.Err()
}

// going sees to what the run has asked for, and reports whether there is more to do.
func (l *lane) going() bool {
	if len(l.parked)+len(l.letters) > 0 {
		l.attend()
	}
	if l.run.Status().Ended() {
		return false
	}
	if l.err == nil && l.ctx.Err() != nil {
		l.flush()
		l.err = context.Cause(l.ctx)
	}
	return l.err == nil
}

func (l *lane) attend() {
	for l.err == nil && len(l.letters)+len(l.parked) > 0 {
		l.flush()
		switch {
		case l.err != nil:
		case len(l.letters) > 0:
			letter := l.letters[0]
			l.letters = l.letters[1:]
			if l.err = l.DeadLetter(letter); l.err == nil {
				l.run.Discard(letter) // nobody can redrive it, so its split must not wait
			}
		case l.run.Status().Ended():
			l.parked = nil
		default:
			record := l.parked[0]
			l.parked = l.parked[1:]
			var answer waiting.Answer
			if answer, l.err = l.Answer(record); l.err == nil {
				l.run.Signal(record.Ticket, answer.Encode())
			}
		}
	}
}

// wait returns the next batch, or else steps the run when it has something to do.
func (l *lane) wait(batches <-chan batch) (b batch, open bool) {
	if l.flush(); l.err != nil {
		return batch{}, true
	}
	var due <-chan time.Time
	if at, ok := l.run.NextDue(); ok {
		timer := time.NewTimer(time.Until(at))
		defer timer.Stop()
		due = timer.C
	}
	select {
	case b, open = <-batches:
		return b, open
	case <-l.ctx.Done():
	case <-l.run.Wake():
	case <-due:
	}
	l.run.Step()
	return batch{}, true
}

func (l *lane) take(b *batch) {
	var now time.Time
	if l.shared {
		// No node here keeps time, so the batch can share one reading of the clock.
		l.idle, l.turn, now = false, b.turn, time.Now()
	}
	for i := 0; i < len(b.rows) && l.going(); {
		row := &b.rows[i]
		if l.takeShortcut(row) {
			i++
			continue
		}
		origin := engine.Origin{Seed: l.Options.Seed.Derive(b.before + uint64(i) + 1), Cause: row.Cause, Time: row.Time}
		if origin.Time.IsZero() {
			origin.Time = now
		}
		switch err := l.run.Push(l.Trigger, row.Port, row.Message, origin); {
		case err == nil:
			i++
		case errors.Is(err, engine.ErrBusy):
			l.wait(nil)
		case !l.run.Status().Ended():
			// The trigger has failed, and the run will say so once its other branches end.
			l.run.CloseInput()
			l.wait(nil)
		}
	}
	l.run.Step()
	// Rows before a bad one are seen through, but a group that they began is not passed off as whole.
	for b.err != nil && l.going() && len(l.run.State().Records) > 0 {
		l.wait(nil)
	}
	going := l.going()
	if l.flush(); going && l.err == nil {
		if l.err = b.err; b.err == nil {
			l.idle = l.shared
			close(b.done)
		}
	}
}

// takeShortcut reports whether it has done all that pushing the row would have.
func (l *lane) takeShortcut(row *Row) bool {
	way := l.shortcut
	if !way.Worthwhile() || row.Port != node.DefaultPort || !row.Message.Plain() {
		return false
	}
	payload := row.Message.Payload()
	text, err := payload.JSON()
	if l.header = row.Message.Header(); err != nil || len(text) != payload.Size() || !way.Try(&l.header, message.Route{}, text, true) {
		return false
	}
	if way.Take(); way.End.Terminal != nil && l.payloads.AddPayload(way.Payload) {
		l.flush()
	}
	return true
}

func (l *lane) flush() {
	if !l.idle && l.awaitTurn() && l.err == nil {
		l.err = l.output.Flush()
	}
}

// awaitTurn reports false if the run has ended before this lane's batch.
func (l *lane) awaitTurn() bool {
	if l.turn == nil {
		return true
	}
	select {
	case <-l.turn:
		l.turn = nil
		return true
	case <-l.ctx.Done():
		l.err = context.Cause(l.ctx)
		return false
	}
}
