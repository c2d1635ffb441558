// Package drive takes one run of a workflow to its end in this process. It is
// the engine's host for `ordo run` and for package flow, and knows no bus.
//
// Invariants:
//   - Rows enter in order, and only a few batches are read ahead.
//   - However many cores are used, the results, their ids and their order are
//     those of one run that took every row.
//   - Results are flushed before any wait, and before a failure is returned.
//   - When Run returns, none of its goroutines or workers is left.
package drive

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes/local"
	"github.com/ordo-bus/ordo/internal/nodes/waiting"
	"github.com/ordo-bus/ordo/message"
)

// Row is a message to send out of a trigger's port.
type Row struct {
	Message message.Message
	Port    string
	// Cause is the source's number for the row. Results and failures carry it.
	Cause uint64
	// Time becomes its timestamp; zero is now.
	Time time.Time
}

// Source gives rows, on a goroutine of its own.
type Source interface {
	// Read waits for a row, and appends it with those that are ready after it,
	// up to the capacity of batch. They count even beside an error, which is
	// io.EOF at the end.
	Read(batch []Row) ([]Row, error)
	// Interrupt makes a Read that waits return. Any goroutine may call it.
	Interrupt()
}

// Output gathers results. Each core has its own.
type Output interface {
	// Add takes a result, and reports whether it is time to flush.
	Add(terminal *engine.Node, result *node.Item) (full bool)
	// Flush hands on what was added. Outputs are flushed one at a time, in the
	// order of the results.
	Flush() error
}

// PayloadOutput is an Output that needs no more of a result than its payload, which spares building the rest.
type PayloadOutput interface {
	// AddPayload is Add for valid and compact JSON, which it must not keep.
	AddPayload(text []byte) (full bool)
}

// Job is one run and what surrounds it.
type Job struct {
	Session  *engine.Session
	Workflow *engine.Workflow
	// Options are the run's. The job sets Host, OnResult, OnPark and OnDeadLetter.
	Options engine.Options
	// Store keeps KV_STORE's maps; nil is a new one.
	Store node.Store

	// Source, if set, feeds Trigger. Every other trigger starts by itself.
	Source  Source
	Trigger *engine.Node
	// Cores is how many goroutines may share the rows, if no node can tell.
	Cores int

	NewOutput func() Output
	// Answer gives the signal that a message waits for, and DeadLetter takes a
	// failed message that no edge carries away. An error ends the run. Child runs
	// call both from goroutines of their own.
	Answer     func(engine.Record) (waiting.Answer, error)
	DeadLetter func(engine.DeadLetter) error
}

// Run drives the run to its end. The error is an *engine.Failure if a node was
// at fault, or else that of the context or of one of the job's parts.
func (j Job) Run(ctx context.Context) error {
	if j.Options.Seed == (node.Seed{}) {
		j.Options.Seed = node.NewSeed(j.Workflow.SessionID, j.Workflow.ID, j.Options.ExecutionID)
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	j.Options.Host = j.newHost(stop)
	lanes := 1
	var input *conveyor
	if j.Source != nil {
		if j.Cores > 1 && rowsAreIndependent(j.Workflow) {
			lanes = j.Cores
		}
		input = newConveyor(lanes)
		var reading sync.WaitGroup
		reading.Go(func() { input.fill(ctx, j.Source) })
		defer func() {
			stop(nil)
			j.Source.Interrupt()
			reading.Wait()
		}()
	}
	var driving sync.WaitGroup
	for range lanes {
		driving.Go(func() {
			if err := newLane(ctx, &j, lanes > 1).drive(input); err != nil {
				stop(err)
			}
		})
	}
	driving.Wait()
	return context.Cause(ctx)
}

// host is what nodes find in the run.
type host struct {
	node.Store
	node.ChildRunner
}

// newHost returns the host of a run and of all its children. If Answer or
// DeadLetter fails for a child, that ends the whole run through stop.
func (j *Job) newHost(stop func(error)) any {
	options := j.Options
	options.Deadline, options.HostKeepsMessageTime = 0, false
	children := local.NewHost(j.Session, options)
	h := host{j.Store, children}
	if h.Store == nil {
		h.Store = &children.Store
	}
	children.Drive = func(ctx context.Context, w *engine.Workflow, options engine.Options) *engine.Run {
		options.Host = h
		child := Job{Workflow: w, Options: options, Answer: j.Answer, DeadLetter: j.DeadLetter}
		child.NewOutput = func() Output { return toParent(options.OnResult) }
		l := newLane(ctx, &child, false)
		if _ = l.drive(nil); l.err != nil && ctx.Err() == nil { // the run keeps a node's failure
			stop(l.err)
		}
		return l.run
	}
	return h
}

// toParent is the Output of a child run.
type toParent func(*engine.Node, node.Item)

func (toParent) Flush() error { return nil }

func (tell toParent) Add(terminal *engine.Node, result *node.Item) bool {
	tell(terminal, *result)
	return false
}

// batchRows keeps a batch in a core's cache, and the cost of handing it over small.
const batchRows = 1024

// batch is a stretch of the input.
type batch struct {
	rows   []Row
	before uint64 // rows in earlier batches
	err    error  // what came after these rows
	// turn is closed once all earlier results are out, and done once its own are.
	turn, done chan struct{}
}

// conveyor takes batches from the source to the lanes, and their buffers back.
type conveyor struct {
	full  chan batch
	empty chan []Row
}

func newConveyor(lanes int) *conveyor {
	buffers := 2*lanes + 1
	c := &conveyor{make(chan batch, buffers), make(chan []Row, buffers)}
	for range buffers {
		c.empty <- nil
	}
	return c
}

func (c *conveyor) fill(ctx context.Context, source Source) {
	var b batch
	for {
		b = batch{before: b.before + uint64(len(b.rows)), turn: b.done, done: make(chan struct{})}
		select {
		case b.rows = <-c.empty:
		case <-ctx.Done():
			return
		}
		if b.rows == nil {
			b.rows = make([]Row, 0, batchRows)
		}
		b.rows, b.err = source.Read(b.rows)
		if errors.Is(b.err, io.EOF) {
			b.err = nil
			c.full <- b
			close(c.full)
			return
		}
		if c.full <- b; b.err != nil {
			return
		}
	}
}

func (c *conveyor) recycle(rows []Row) {
	clear(rows) // or a buffer would keep their payloads alive
	c.empty <- rows[:0]
}
