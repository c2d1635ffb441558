package runner

import (
	"bytes"
	"cmp"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runner/runstate"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// Letter is a message that failed and had nowhere to go.
type Letter struct {
	// ID is the same if the message fails at that node again.
	ID         string `json:"id"`
	SessionID  string `json:"sessionId"`
	WorkflowID string `json:"workflowId"`
	// ExecutionID names its run, unless the workflow reads the bus.
	ExecutionID string           `json:"executionId,omitempty"`
	NodeID      string           `json:"nodeId"`
	Error       string           `json:"error"`
	Attempts    int              `json:"attempts"`
	Message     *message.Message `json:"message,omitempty"`
	// MessageText is the message's JSON as a string, when it nests too deeply to lie inside the letter.
	MessageText string `json:"messageText,omitempty"`

	// These are those of its ordo.dead message, which does not repeat them.
	SequenceNumber      uint64    `json:"sequenceNumber,omitempty"`
	CauseSequenceNumber uint64    `json:"causeSequenceNumber,omitempty"`
	Time                time.Time `json:"time,omitzero"`
}

// storedLetter is the payload of ordo.dead.
type storedLetter struct {
	Format int `json:"format"`
	Letter
	// Input is the engine's ticket and item. The item lacks its payload if Message has that.
	Input []byte `json:"input"`
}

func (l storedLetter) format() int { return l.Format }

func letterID(letter *engine.DeadLetter) string {
	return letter.Input.Seed.Derive(node.NewSeed(letter.NodeID).Low).UUID()
}

// letterDraft returns the message that keeps a letter; nil removes it.
func (n name) letterDraft(id string, letter any) *wire.Draft {
	d := n.draft(wire.TypeDeadLetter, letter)
	d.Header.Topic.Group, d.Header.Topic.ID = d.Header.Topic.ID, id
	return d
}

// whyDead is the error that a letter is listed with.
func whyDead(letter *engine.DeadLetter) string {
	envelope := letter.Message.Envelope()
	return cmp.Or(envelope.ExceptionDetail, envelope.FailureReason, "the node sent it to the port error")
}

// keepLetter returns the message that keeps one of the engine's dead letters. A bus workflow's has no executionID.
func (n name) keepLetter(executionID string, letter *engine.DeadLetter, why string) *wire.Draft {
	input, payload := letter.Input, letter.Message.Payload()
	_, notJSON := payload.JSON()
	shared := bytes.Equal(input.Message.Payload().Bytes(), payload.Bytes()) && input.Message.Payload().IsJSON() == (notJSON == nil)
	if shared {
		input.Message = input.Message.WithPayload(message.Payload{})
	}
	stored := storedLetter{
		Format: stateFormat,
		Letter: Letter{
			ID: letterID(letter), SessionID: n.SessionID, WorkflowID: n.WorkflowID, ExecutionID: executionID, NodeID: letter.NodeID,
			Error: why, Attempts: letter.Attempts, Message: &letter.Message,
		},
		Input: node.Encoder(nil).Uint(letter.Ticket).Bool(shared).Item(&input),
	}
	if _, err := message.Marshal(stored); err != nil {
		stored.Message, stored.MessageText = nil, letter.Message.String()
	}
	d := n.letterDraft(stored.ID, stored)
	// So that the letter shows in its trace, and among the effects of all that it was made from.
	d.Header.CauseSequenceNumber = letter.Input.Cause
	d.Rest = new(message.Message{}.WithEnvelope(message.Envelope{TraceID: letter.Message.Envelope().TraceID}).WithInputs(letter.Input.Inputs...))
	return d
}

func readLetter(r wire.Record) (storedLetter, error) {
	l, err := readState[storedLetter](r)
	l.SequenceNumber, l.CauseSequenceNumber, l.Time = r.Sequence(), r.Cause(), time.Unix(0, r.Time()).UTC()
	return l, err
}

// forEngine returns the letter as the engine takes it back.
func (l *storedLetter) forEngine() (engine.DeadLetter, error) {
	d := new(node.Decoder).Read(l.Input)
	ticket, shared, input := d.Uint(), d.Bool(), d.Item()
	err := d.Err()
	if l.Message == nil && err == nil {
		l.Message = new(message.Message)
		err = l.Message.UnmarshalJSON([]byte(l.MessageText))
	}
	if err != nil {
		return engine.DeadLetter{}, problem.New(problem.Corrupt, "the dead letter %s cannot be read: %w", l.ID, err).Fix("drop it")
	}
	if shared {
		input.Message = input.Message.WithPayload(l.Message.Payload())
	}
	return engine.DeadLetter{Ticket: ticket, NodeID: l.NodeID, Input: input}, nil
}

// bury adds a dead letter to the next commit, unless a person has given the message up.
func (s *shift) bury(letter engine.DeadLetter, why string) {
	if skipped := s.at.skipOf(letter.Input.Cause); skipped != nil && skipped.Drop {
		s.dropped = append(s.dropped, letter)
	} else {
		s.addLetter(&s.batch, &letter, why)
	}
}

func (f *feed) addLetter(batch *runstate.Batch, letter *engine.DeadLetter, why string) {
	if !f.addWithinLimit(batch, f.name.keepLetter("", letter, why)) {
		f.fail(problem.New(problem.TooLarge, "node %q failed (%s), and the dead letter is over bus.max-message-bytes", letter.NodeID, why).
			Fix("mend the workflow, or skip the message with --drop"), letter.NodeID, &letter.Input)
	}
}

// discardDropped lets splits close that wait for letters which are no longer stored.
func (s *shift) discardDropped() {
	for _, letter := range s.run.KeptLetters() {
		key := wire.AppendKey(nil, wire.TypeDeadLetter, &s.name.letterDraft(letterID(&letter), nil).Header.Topic)
		if s.runner.bus.Relay.Value(key).Sequence == 0 {
			s.dropped = append(s.dropped, letter)
		}
	}
}
