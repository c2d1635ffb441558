package client

import (
	"context"
	"iter"
	"time"

	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// LineageOptions say how much of an answer is wanted.
type LineageOptions struct {
	_ [0]func()

	// CausesOnly follows each message's cause and not its other inputs. It does nothing to a trace.
	CausesOnly bool
	// After goes on from the step with this sequence number, where an earlier reading stopped.
	After uint64
}

// Link says how two messages are tied. More may be added.
type Link string

// The links: the earlier message is the later one's cause, one of its inputs, or a value that a BUS_LOOKUP read for it.
const (
	LinkCause  Link = "cause"
	LinkInput  Link = "input"
	LinkLookup Link = "lookup"
)

// Step is one message in the answer to [Client.Why], [Client.Effects] or [Client.Trace].
type Step struct {
	_ [0]func()

	// SequenceNumber is the message's, and is set even where the message is not found.
	SequenceNumber uint64
	// Message is zero unless Found is set.
	Message message.Message
	Found   bool
	// Hidden says that the client's key may not read the message. Unless it asked for an edit, the answer goes no further that way.
	Hidden bool
	// Trimmed says that retention has taken the message from the journal. It is
	// still found if it was then its topic's value. CauseTrimmed says the same of its cause.
	Trimmed, CauseTrimmed bool

	// Via is the earlier step that led to this one, or 0, and Link is how.
	Via  uint64
	Link Link
	// Took is the time from its cause to it, by the sequencer's clock. Timed says whether that is known.
	Took  time.Duration
	Timed bool
	// Workflow is nil unless one of Ordo's workflows published the message.
	Workflow *WorkflowStep
}

// WorkflowStep is how a workflow made a message. The server vouches for it, unlike a message's route.
type WorkflowStep struct {
	_ [0]func()

	// SessionID and WorkflowID name the workflow, and Version is that of its definition.
	SessionID, WorkflowID string
	Version               int
	// ExecutionID names the run, unless the workflow reads the bus.
	ExecutionID string
	// Nodes are those that the message passed, from the trigger to the terminal. Of a long way only the last 65 are known.
	Nodes []string
	// Attempts is the most that any one of them needed.
	Attempts int
	// Lookups are the sequence numbers of the values that BUS_LOOKUP read.
	Lookups []uint64
}

// Why yields a message, and then all that led to it by causes and inputs, each
// once, from the latest back. An error is the last thing yielded. It is
// [ErrPositionLost] if retention takes what the loop has yet to reach.
func (c *Client) Why(ctx context.Context, sequenceNumber uint64, options LineageOptions) iter.Seq2[Step, error] {
	return c.inquire(ctx, wire.Inquiry{Question: wire.Why, Sequence: sequenceNumber}, options)
}

// Effects yields a message, and then all that had followed from it when the
// loop began, each once, in sequence order. If the first step is Trimmed, so may some of its effects be.
// Errors are as in [Client.Why].
func (c *Client) Effects(ctx context.Context, sequenceNumber uint64, options LineageOptions) iter.Seq2[Step, error] {
	return c.inquire(ctx, wire.Inquiry{Question: wire.Effects, Sequence: sequenceNumber}, options)
}

// Trace yields the retained messages that had a traceId when the loop began, in sequence order.
// Errors are as in [Client.Why].
func (c *Client) Trace(ctx context.Context, traceID string, options LineageOptions) iter.Seq2[Step, error] {
	return c.inquire(ctx, wire.Inquiry{Question: wire.Trace, TraceID: traceID}, options)
}

func (c *Client) inquire(ctx context.Context, first wire.Inquiry, options LineageOptions) iter.Seq2[Step, error] {
	first.CausesOnly, first.After = options.CausesOnly, options.After
	return func(yield func(Step, error) bool) {
		for inquiry, more := first, true; more; {
			var page lineagePage
			if err := c.call(ctx, wire.CallLineage, inquiry, &page); err != nil {
				yield(Step{}, public(err))
				return
			}
			decoder, received := wire.Decoder{Names: page.names}, time.Now().UnixNano()
			for i := range page.Steps {
				step := stepOf(&page.Steps[i])
				if r := page.Steps[i].Record; r != nil {
					step.Message, step.Found = decoder.Decode(r, message.Live, received), true
				}
				if inquiry.After = step.SequenceNumber; !yield(step, nil) {
					return
				}
			}
			inquiry.At, inquiry.Base, more = page.Through, page.Base, page.More
		}
	}
}

type lineagePage struct {
	wire.Lineage
	names *wire.Names
}

func (p *lineagePage) decode(body []byte, names *wire.Names) error {
	p.names = names
	return p.UnmarshalBinary(body)
}

func stepOf(s *wire.Step) Step {
	step := Step{SequenceNumber: s.Sequence, Hidden: s.Hidden, Trimmed: s.Trimmed, CauseTrimmed: s.CauseTrimmed, Via: s.Via, Link: Link(s.Link)}
	if s.Took != nil {
		step.Took, step.Timed = *s.Took, true
	}
	if w := s.Workflow; w != nil {
		step.Workflow = &WorkflowStep{
			SessionID: w.SessionID, WorkflowID: w.WorkflowID, Version: w.Version, ExecutionID: w.ExecutionID,
			Nodes: w.Nodes, Attempts: w.Attempts, Lookups: w.Lookups,
		}
	}
	return step
}
