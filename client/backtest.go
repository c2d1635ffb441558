package client

import (
	"encoding/json"
	"time"

	"github.com/ordo-bus/ordo/message"
)

// BacktestOptions configure [Client.Backtest]. The zero value covers all that the applied version has handled.
type BacktestOptions struct {
	_ [0]func()

	// FileName stands in errors about the file.
	FileName string
	// WorkflowID picks one, if several in the file have a BUS_TRIGGER.
	WorkflowID string
	// From and To are the first and last cause to compare. FromTime and ToTime give them by sequencer time.
	From, To         uint64
	FromTime, ToTime time.Time
	// Mocks is the text of a file of mocks, and MocksName its name in errors. Each node that reaches outside needs one.
	Mocks     []byte
	MocksName string
	// Ignore lists fields to leave out of the comparison, such as payload.sentAt or payload.lines[].at.
	Ignore []string
	// Limit, unless 0, is the most differences that OnDifference gets. The summary counts them all.
	Limit uint64

	// OnDifference gets each difference, those of one cause together. An error ends the backtest with that error.
	OnDifference func(BacktestDifference) error
	// OnProgress is called a few times a second. Both are called on the caller's goroutine.
	OnProgress func(BacktestProgress)
}

// BacktestProgress is how far a backtest is through one of its stages.
type BacktestProgress struct {
	_ [0]func()

	// Stage is "survey" or "replay". More may come.
	Stage string `json:"stage"`
	Done  uint64 `json:"done"`
	Total uint64 `json:"total"`
}

// BacktestDifference is one output, or dead letter, that would not be as it was.
type BacktestDifference struct {
	_ [0]func()

	// Cause is the sequence number of the message that led to it.
	Cause uint64 `json:"cause"`
	// CauseTopic is empty for a cached value that is older than the journal.
	CauseTopic string `json:"causeTopic,omitempty"`
	// Change is "ADDED", and Was is nil; "REMOVED", and Now is nil; or "CHANGED".
	Change string           `json:"change"`
	Was    *BacktestOutcome `json:"was,omitempty"`
	Now    *BacktestOutcome `json:"now,omitempty"`
	// Fields has the first 100 that differ, and MoreFields counts the rest. There are none if only one side is a dead letter.
	Fields     []BacktestField `json:"fields,omitempty"`
	MoreFields int             `json:"moreFields,omitempty"`
}

// BacktestOutcome is an output or a dead letter.
type BacktestOutcome struct {
	_ [0]func()

	// NodeID is the terminal, or the node that failed.
	NodeID     string `json:"nodeId"`
	DeadLetter bool   `json:"deadLetter,omitempty"`
	Error      string `json:"error,omitempty"`
	// Message is the output, with no sequence number unless it was really published, or else what the node failed on.
	Message message.Message `json:"message"`
}

// BacktestField is a field that differs. A side that lacks it is nil.
type BacktestField struct {
	_ [0]func()

	Path string          `json:"path"`
	Was  json.RawMessage `json:"was,omitempty"`
	Now  json.RawMessage `json:"now,omitempty"`
}

// BacktestSummary is the result of a backtest.
type BacktestSummary struct {
	_ [0]func()

	SessionID  string `json:"sessionId"`
	WorkflowID string `json:"workflowId"`
	// From to To are the causes that were compared, and Inputs counts those that a trigger took.
	From   uint64 `json:"from"`
	To     uint64 `json:"to"`
	Inputs uint64 `json:"inputs"`

	// These count outputs and dead letters.
	Same    uint64 `json:"same"`
	Added   uint64 `json:"added"`
	Removed uint64 `json:"removed"`
	Changed uint64 `json:"changed"`
	// Causes counts those with a difference, and Open those that are unfinished and so not wholly compared.
	Causes uint64 `json:"causes"`
	Open   uint64 `json:"open"`
	// Among the differences, NewDeadLetters would be dead letters and were not, and Mended were and would not be.
	NewDeadLetters uint64 `json:"newDeadLetters"`
	Mended         uint64 `json:"mended"`
	// Fields counts the changed outputs by field, with [] for any place in a list. It has at most 256.
	Fields map[string]uint64 `json:"fields,omitempty"`

	// Failure says why the workflow would stop, and FailedAt at which message, if one is at fault. To is then before that.
	Failure  string `json:"failure,omitempty"`
	FailedAt uint64 `json:"failedAt,omitempty"`

	OrderDependent []BacktestNode `json:"orderDependent,omitempty"`
	// Notes say, for a person, what else bears on the result.
	Notes []string `json:"notes,omitempty"`
}

// Differs reports whether there was any difference, or the workflow would stop.
func (s BacktestSummary) Differs() bool { return s.Added+s.Removed+s.Changed > 0 || s.Failure != "" }

// BacktestNode is a node whose output depends on the order or the time in which messages arrive.
type BacktestNode struct {
	_ [0]func()

	NodeID string `json:"nodeId"`
	Why    string `json:"why"`
	// MayDiffer says that the journal does not fix these, so even an unchanged workflow may show differences after it.
	MayDiffer bool `json:"mayDiffer"`
}
