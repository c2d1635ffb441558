package wire

import (
	"encoding/json"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/message"
)

// A call is a rare request, with JSON each way. A client repeats it after a
// lost connection, so each must be safe to repeat.

// AppendCall appends a frame of KindCall.
func AppendCall(dst []byte, method string, in []byte) []byte {
	dst, start := BeginFrame(dst, KindCall)
	return EndFrame(AppendText(AppendText(dst, method), in), start)
}

// ReadCall decodes the body of KindCall.
func ReadCall(body []byte) (method string, in []byte, err error) {
	f := ReadFields(body)
	return f.Text(), f.Bytes(), f.Err()
}

// AppendAnswer appends a frame of KindAnswer; refusal is nil on success.
func AppendAnswer(dst []byte, refusal *problem.Problem, out []byte) []byte {
	dst, start := BeginFrame(dst, KindAnswer)
	return EndFrame(AppendText(appendProblem(dst, refusal), out), start)
}

// ReadAnswer decodes the body of KindAnswer. A refusal is its error.
func ReadAnswer(body []byte) (out []byte, err error) {
	f := ReadFields(body)
	refusal, out := readProblem(&f), f.Bytes()
	if refusal != nil && f.Err() == nil {
		return nil, refusal
	}
	return out, f.Err()
}

// The methods.
const (
	CallVoidMatching = "voidMatching" // VoidMatching, answered by Stored
	CallEdit         = "edit"         // EditRequest, answered by Edited
	CallNextEdit     = "nextEdit"     // answered by OfferedEdit
	CallAnswerEdit   = "answerEdit"   // EditAnswer, answered by Edited
	CallLead         = "lead"         // Campaign, answered by Term
	CallRenew        = "renew"        // Term
	CallResign       = "resign"       // Term
	CallApplications = "applications" // answered by a list of Application
	CallGroups       = "groups"       // answered by a list of Group
	CallDeleteGroup  = "deleteGroup"  // Group, with only its name
)

// VoidMatching asks to void every cached topic that the filters select.
type VoidMatching struct {
	Filters []string `json:"filters"`
	TraceHeaders
}

// Stored says where some messages went.
type Stored struct {
	Count uint64 `json:"count"`
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
}

// EditRequest asks for a change to a topic's value.
type EditRequest struct {
	// ID makes a repeat the same request. The server picks one if it is empty.
	ID    string `json:"id,omitempty"`
	Topic string `json:"topic"`
	// Version is that of the value which the asker saw; 0 is the present one.
	Version   uint64          `json:"version,omitempty"`
	Patch     json.RawMessage `json:"patch"`
	TimeoutMs int64           `json:"timeoutMs,omitempty"`
	TraceHeaders
}

// TraceHeaders are the W3C headers of the span that a call is made under. Invalid ones are ignored.
type TraceHeaders struct {
	TraceParent string `json:"traceparent,omitempty"`
	TraceState  string `json:"tracestate,omitempty"`
}

// Rest returns what a [Draft] needs to be under that span, or nil if there is none.
func (h TraceHeaders) Rest() *message.Message {
	if m := (message.Message{}).WithTraceParent(h.TraceParent, h.TraceState); !m.Plain() {
		return &m
	}
	return nil
}

// Edited names the message that an accepted edit became.
type Edited struct {
	SequenceNumber uint64 `json:"sequenceNumber,omitzero"`
}

// OfferedEdit is a request as its value's publisher gets it.
type OfferedEdit struct {
	EditRequest
	SequenceNumber uint64          `json:"sequenceNumber"`
	Requester      string          `json:"requester"`
	Current        json.RawMessage `json:"current"`
	Proposed       json.RawMessage `json:"proposed"`
}

// EditAnswer accepts an edit with a payload, or else rejects it.
type EditAnswer struct {
	ID      string `json:"id"`
	Accept  bool   `json:"accept"`
	Payload []byte `json:"payload,omitempty"`
	JSON    bool   `json:"json,omitempty"`
	Reason  string `json:"reason,omitempty"`
}

// Campaign asks to lead an application.
type Campaign struct {
	Candidate string `json:"candidate"` // new for each term sought
	LeaseMs   int64  `json:"leaseMs"`
}

// Term names one leader's time. Fence is 0 while a campaign has not been won.
type Term struct {
	Fence uint64 `json:"fence"`
}

// Application is one that is connected.
type Application struct {
	Name        string `json:"name"`
	Connections int    `json:"connections"`
	Publishers  int    `json:"publishers"`
	// Leader is the address of its leader, and Fence that leader's number, if it has one.
	Leader string `json:"leader,omitempty"`
	Fence  uint64 `json:"fence,omitempty"`
}

// Group describes a subscriber group.
type Group struct {
	Name    string   `json:"name"`
	Filters []string `json:"filters,omitempty"`
	Members int      `json:"members"`
	// Position is how far all its topics are acknowledged, and Lag how much of the journal lies beyond.
	Position uint64 `json:"position"`
	Lag      uint64 `json:"lag"`
}

// LastSequence returns the number that a client must be able to read after this answer.
func (s Stored) LastSequence() uint64 { return s.Last }

// LastSequence is as for Stored.
func (e Edited) LastSequence() uint64 { return e.SequenceNumber }

// LastSequence is as for Stored.
func (t Term) LastSequence() uint64 { return t.Fence }
