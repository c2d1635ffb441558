package flow

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"

	"github.com/ordo-bus/ordo/internal/drive"
	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes/waiting"
	"github.com/ordo-bus/ordo/message"
)

// RunOptions say what goes into a run, and where its results go. The zero
// value works. The functions are called one at a time, and the run waits for
// them; an error from one ends the run, and Run returns it.
type RunOptions struct {
	_ [0]func()

	// Payload is the start payload, which an API_TRIGGER emits unless it is given Input.
	Payload message.Payload
	// Input, if set, is sent through the trigger in order, until it is closed.
	// A run that fails stops receiving, so a sender needs a way to give up.
	Input <-chan message.Message
	// TriggerID names the node that takes Input, if there are several triggers.
	TriggerID string

	// OnResult gets each message that reaches a terminal, in place of Outcome.Results.
	OnResult func(Result) error
	// OnDeadLetter gets each dead letter, in place of Outcome.DeadLetters.
	OnDeadLetter func(DeadLetter) error
	// OnSignal answers for a message at a WAIT_FOR_SIGNAL. Without it, such a message ends the run.
	OnSignal func(Signal) (Answer, error)

	// Logger gets the run log, in which each output is echoed at the level Info. Nil is none.
	Logger *slog.Logger
	// MaxPayloadBytes bounds each payload into or out of a node. Zero is 64 MiB, and a negative number no bound.
	MaxPayloadBytes int
}

// Result is a message that has reached a terminal.
type Result struct {
	_ [0]func()
	// NodeID names the terminal.
	NodeID string
	// Message is the terminal's input.
	Message message.Message
}

// DeadLetter is a message that failed under onError ROUTE, with no edge to take it.
type DeadLetter struct {
	_ [0]func()
	// NodeID names the node that it failed at.
	NodeID string
	// Message is that node's input, with the error as its envelope's ExceptionDetail.
	Message message.Message
	// Attempts is how often the node tried it.
	Attempts int
}

// Signal is a message that waits for an [Answer].
type Signal struct {
	_ [0]func()
	// NodeID names the WAIT_FOR_SIGNAL, and Name is its option signal.
	NodeID, Name string
	// Message is the one that waits.
	Message message.Message
}

// Answer ends the wait of a [Signal].
type Answer struct {
	_ [0]func()
	// Decision becomes the label signal.decision. Any but "reject" passes the message on, and "" is "approve".
	Decision string
	// Data, unless empty, becomes the label signal.data.
	Data string
}

// Outcome is what a run has left. A run that fails may have left some.
type Outcome struct {
	_ [0]func()
	// Results are in the order in which they came. It is nil if RunOptions.OnResult took them.
	Results []Result
	// DeadLetters, likewise, are those of the run and of its child workflows.
	DeadLetters []DeadLetter
}

// NodeError is the failure of a node that ended a run.
type NodeError struct {
	_ [0]func()
	// NodeID names the node.
	NodeID string
	// Input is the message that it failed on; it is zero if it had none in hand.
	Input message.Message
	// Err is the node's own error.
	Err  error
	text string
}

// Error names the node and says what went wrong.
func (e *NodeError) Error() string {
	return cmp.Or(e.text, fmt.Sprintf("node %q failed: %v", e.NodeID, e.Err))
}

// Unwrap returns Err.
func (e *NodeError) Unwrap() error { return e.Err }

// Run runs the workflow once, to its end or that of ctx; it has no other
// deadline. If a node failed, the error is a [*NodeError]. When Run returns, no
// node is still at work.
func (w *Workflow) Run(ctx context.Context, options RunOptions) (Outcome, error) {
	r := &run{options: options}
	job := drive.Job{
		Session: w.session, Workflow: w.workflow, Store: &w.store,
		NewOutput: func() drive.Output { return r }, Answer: r.answer, DeadLetter: r.deadLetter,
	}
	job.Options = engine.Options{ExecutionID: rand.Text(), Start: options.Payload, Deadline: engine.NoLimit, MaxPayloadBytes: options.MaxPayloadBytes}
	if logger := options.Logger; logger != nil {
		// The engine spares itself the lines that nobody wants.
		job.Options.LogLevel = slog.LevelDebug
		for job.Options.LogLevel < slog.LevelError && !logger.Enabled(ctx, job.Options.LogLevel) {
			job.Options.LogLevel++
		}
		job.Options.OnLog = func(entry engine.LogEntry) { logger.Log(ctx, entry.Level, entry.Text, "node", entry.Node.ID) }
	}
	if options.Input != nil {
		var err error
		if job.Trigger, err = drive.ChooseTrigger(w.workflow, options.TriggerID, "RunOptions.TriggerID"); err != nil {
			return Outcome{}, err
		}
		job.Source = channel{options.Input, make(chan struct{})}
	}
	err := job.Run(ctx)
	if failure, ok := errors.AsType[*engine.Failure](err); ok {
		input := cmp.Or(failure.Input, &node.Item{}).Message
		err = &NodeError{NodeID: failure.Node.ID, Input: input, Err: failure.Err, text: failure.Error()}
	}
	return r.outcome, err
}

// run is the caller's side of one run.
type run struct {
	options RunOptions
	err     error // of OnResult

	mu      sync.Mutex // child runs have signals and dead letters too
	outcome Outcome
}

func (r *run) Add(terminal *engine.Node, result *node.Item) bool {
	r.err = hand(r, Result{NodeID: terminal.ID, Message: result.Message}, r.options.OnResult, &r.outcome.Results)
	return r.err != nil
}

func (r *run) Flush() error { return r.err }

func (r *run) deadLetter(letter engine.DeadLetter) error {
	return hand(r, DeadLetter{NodeID: letter.NodeID, Message: letter.Message, Attempts: letter.Attempts}, r.options.OnDeadLetter, &r.outcome.DeadLetters)
}

func hand[T any](r *run, result T, to func(T) error, otherwise *[]T) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if to != nil {
		return to(result)
	}
	*otherwise = append(*otherwise, result)
	return nil
}

func (r *run) answer(parked engine.Record) (answer waiting.Answer, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.options.OnSignal == nil {
		return answer, fmt.Errorf("node %q waits for the signal %q; answer it with RunOptions.OnSignal", parked.NodeID, parked.Wait.Signal)
	}
	given, err := r.options.OnSignal(Signal{NodeID: parked.NodeID, Name: parked.Wait.Signal, Message: parked.Item.Message})
	return waiting.Answer{Decision: given.Decision, Data: given.Data}, err
}

// channel is RunOptions.Input as a source of rows.
type channel struct {
	messages    <-chan message.Message
	interrupted chan struct{}
}

func (c channel) Interrupt() { close(c.interrupted) }

func (c channel) Read(batch []drive.Row) ([]drive.Row, error) {
	for len(batch) == 0 || len(batch) < cap(batch) && len(c.messages) > 0 {
		select {
		case <-c.interrupted:
			return batch, context.Canceled
		case m, open := <-c.messages:
			if !open {
				return batch, io.EOF
			}
			payload, err := m.Payload().Checked()
			if err != nil {
				return batch, fmt.Errorf("a message of RunOptions.Input is not JSON: %w", err)
			}
			batch = append(batch, drive.Row{Message: m.WithPayload(payload), Port: node.DefaultPort})
		}
	}
	return batch, nil
}
