package runs

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
)

// Summary is a run as lists show it.
type Summary struct {
	ExecutionID string    `json:"executionId"`
	SessionID   string    `json:"sessionId"`
	WorkflowID  string    `json:"workflowId"`
	Status      string    `json:"status"`
	StartTime   time.Time `json:"startTime"`
	EndTime     time.Time `json:"endTime,omitzero"`
	Initiator   string    `json:"initiator,omitempty"`
}

// Status is a run with its nodes.
type Status struct {
	Summary
	ControlState      string `json:"controlState,omitempty"`
	DefinitionVersion int    `json:"definitionVersion"`
	ParentExecutionID string `json:"parentExecutionId,omitempty"`
	RootExecutionID   string `json:"rootExecutionId"`
	RestartOf         string `json:"restartOf,omitempty"`
	TraceID           string `json:"traceId"`
	Error             string `json:"error,omitempty"`
	// DeadLetters counts those that it has made, whatever has become of them.
	DeadLetters int    `json:"deadLetters,omitempty"`
	Tasks       []Task `json:"tasks"`
}

// Task is one node in a run.
type Task struct {
	NodeID       string          `json:"nodeId"`
	Module       string          `json:"module"`
	Status       string          `json:"status"`
	StartTime    time.Time       `json:"startTime,omitzero"`
	EndTime      time.Time       `json:"endTime,omitzero"`
	ControlState string          `json:"controlState,omitempty"`
	Error        string          `json:"error,omitempty"`
	Metadata     json.RawMessage `json:"metadata"`
}

func (h *heading) summary(status engine.Status) Summary {
	return Summary{ExecutionID: h.id, SessionID: h.sessionID, WorkflowID: h.workflowID, Status: status.String(), StartTime: h.created, Initiator: h.initiator}
}

// Ended reports whether the trace is complete.
func (t *Trace) Ended() bool {
	return len(t.entries) > 0 && t.entries[len(t.entries)-1].kind == kindEnded
}

// Statuses yields the run's status at first and after each change. It reuses the value.
func (t *Trace) Statuses() iter.Seq[*Status] {
	return func(yield func(*Status) bool) {
		s := &Status{
			Summary: t.summary(engine.Queued), DefinitionVersion: t.version, TraceID: t.inTrace().ID,
			ParentExecutionID: t.parentID, RootExecutionID: cmp.Or(t.rootID, t.id), RestartOf: t.restartOf,
		}
		for _, n := range t.nodes {
			s.Tasks = append(s.Tasks, Task{NodeID: n.id, Module: n.typeName, Status: engine.Pending.String(), Metadata: json.RawMessage("{}")})
		}
		// A run that began at once was never QUEUED.
		if waited := len(t.entries) == 0 || t.entries[0].kind != kindBegan; waited && !yield(s) {
			return
		}
		for i := range t.entries {
			if s.apply(&t.entries[i]) && !yield(s) {
				return
			}
		}
	}
}

func (s *Status) apply(e *entry) (changed bool) {
	switch status := engine.Status(e.number); {
	case e.kind == kindBegan:
		s.Status = engine.Running.String()
	case e.kind == kindEnded:
		s.Status, s.EndTime, s.Error = status.String(), e.at, e.text
	case e.kind == kindLetter:
		s.DeadLetters++
	case e.kind == kindControl && e.node == 0:
		s.ControlState = e.text
	case e.kind == kindControl:
		s.Tasks[e.node-1].ControlState = e.text
	case e.kind == kindTask:
		task := &s.Tasks[e.node-1]
		if task.Status, task.Error = status.String(), e.text; status == engine.Running {
			task.StartTime = e.at
		} else if status.Ended() {
			task.EndTime = e.at
		}
		if e.data != nil {
			task.Metadata = e.data
		}
	default:
		return false
	}
	return true
}

// Bare returns a copy without the errors and notes, which may quote a message.
func (s *Status) Bare() *Status {
	bare := *s
	bare.Error, bare.Tasks = "", slices.Clone(s.Tasks)
	for i := range bare.Tasks {
		bare.Tasks[i].Error, bare.Tasks[i].Metadata = "", json.RawMessage("{}")
	}
	return &bare
}

// Status returns the latest status.
func (t *Trace) Status() (last *Status) {
	for s := range t.Statuses() {
		last = s
	}
	return last
}

// Event is a result, or the end of a terminal or of the run.
type Event struct {
	Kind      string          `json:"kind"`
	NodeID    string          `json:"nodeId,omitempty"`
	Sequence  int             `json:"sequence"`
	Payload   json.RawMessage `json:"payload,omitempty"`
	Status    string          `json:"status,omitempty"`
	Truncated bool            `json:"truncated"`
	Timestamp time.Time       `json:"timestamp"`
}

// Results returns the run's events, and whether any result is missing or lacks its payload.
func (t *Trace) Results() (events []Event, truncated bool) {
	events, truncated = []Event{}, t.cut(kindResult, 0)
	for _, e := range t.entries {
		event := Event{NodeID: t.nodeAt(e.node).id, Sequence: len(events), Timestamp: e.at}
		switch status := engine.Status(e.number); {
		case e.kind == kindResult:
			event.Kind, event.Payload, event.Truncated = "RESULT", e.data, e.data == nil
			truncated = truncated || event.Truncated
		case e.kind == kindTask && status.Ended() && e.number&terminalMark != 0:
			event.Kind, event.Status = "NODE_END", status.String()
		case e.kind == kindEnded:
			event.Kind, event.Status, event.Truncated = "EXECUTION_END", status.String(), truncated
		default:
			continue
		}
		events = append(events, event)
	}
	return events, truncated
}

// terminalMark lies above the status in a terminal's kindTask.
const terminalMark = 1 << 8

// Line is one line of a run's log.
type Line struct {
	ExecutionID string    `json:"executionId"`
	NodeID      string    `json:"pluginId"`
	NodeType    string    `json:"pluginName"`
	Stream      string    `json:"stream"`
	Message     string    `json:"message"`
	Level       string    `json:"level"`
	Timestamp   time.Time `json:"timestamp"`
}

func (l Line) String() string {
	return fmt.Sprintf("[%s] [%s] [%s/%s] %s: %s", l.Timestamp.Format(time.RFC3339Nano), l.Level, l.NodeID, l.NodeType, l.Stream, l.Message)
}

// Log returns the run's log, with each node's failure in it.
func (t *Trace) Log() (lines []Line) {
	for _, e := range t.entries {
		level, stream := slog.Level(int64(e.number)), "STDOUT"
		switch {
		case e.kind == kindTask && e.text != "":
			level, stream = slog.LevelError, "STDERR"
		case e.kind == kindCut && kind(e.number) == kindLine:
			level, e.text = slog.LevelWarn, "the log is full, and later lines are not kept"
		case e.kind != kindLine:
			continue
		}
		n := t.nodeAt(e.node)
		lines = append(lines, Line{t.id, n.id, n.typeName, stream, e.text, level.String(), e.at})
	}
	return lines
}

// The states of an input.
const (
	Open      = "OPEN"
	Answered  = "ANSWERED"
	Expired   = "EXPIRED"
	Cancelled = "CANCELLED"
)

// Input is one message that waits, or has waited, for a signal.
type Input struct {
	ID          string `json:"id"`
	Version     int    `json:"version"`
	State       string `json:"state"`
	ExecutionID string `json:"executionId"`
	SessionID   string `json:"sessionId"`
	WorkflowID  string `json:"workflowId"`
	NodeID      string `json:"nodeId"`
	Context     struct {
		Signal  string          `json:"signal"`
		Payload json.RawMessage `json:"payload,omitempty"`
	} `json:"context"`
	CreatedAt time.Time       `json:"createdAt"`
	SettledAt time.Time       `json:"settledAt,omitzero"`
	Answer    json.RawMessage `json:"answer,omitempty"`

	ticket uint64
}

func (h *heading) input(ticket uint64, nodeID, signal string, payload []byte, since time.Time) Input {
	in := Input{
		ID: h.id + "." + strconv.FormatUint(ticket, 10), Version: 1, State: Open,
		ExecutionID: h.id, SessionID: h.sessionID, WorkflowID: h.workflowID, NodeID: nodeID, CreatedAt: since, ticket: ticket,
	}
	in.Context.Signal, in.Context.Payload = signal, payload
	return in
}

// inputs returns those recorded, oldest first. A message that waits again opens its input again.
func (t *Trace) inputs() (all []Input) {
	places := map[uint64]int{}
	for _, e := range t.entries {
		i, known := places[e.number]
		switch {
		case e.kind == kindAsked && known:
			version := all[i].Version
			all[i] = t.input(e.number, t.nodeAt(e.node).id, e.text, e.data, e.at)
			all[i].Version += version
		case e.kind == kindAsked:
			places[e.number], all = len(all), append(all, t.input(e.number, t.nodeAt(e.node).id, e.text, e.data, e.at))
		case e.kind == kindSettled && known:
			all[i].settle(e.text, e.data, e.at)
		case e.kind == kindEnded:
			for i := range all {
				if all[i].State == Open {
					all[i].settle(Cancelled, nil, e.at)
				}
			}
		}
	}
	return all
}

func (in *Input) settle(state string, answer []byte, at time.Time) {
	in.State, in.Answer, in.SettledAt, in.Version = state, answer, at, in.Version+1
}

// Notice is a change in some run's status, or in one of its nodes'.
type Notice struct {
	Type     string `json:"type"`
	Severity string `json:"severity"`
	Event    struct {
		ExecutionID string    `json:"executionId"`
		SessionID   string    `json:"sessionId"`
		WorkflowID  string    `json:"workflowId"`
		NodeID      string    `json:"nodeId,omitempty"`
		Status      string    `json:"status,omitempty"`
		Message     string    `json:"message,omitempty"`
		Timestamp   time.Time `json:"timestamp"`
	} `json:"event"`
}

var noticeTypes = [kinds]string{
	kindBegan: "EXECUTION_STARTED", kindEnded: "EXECUTION_ENDED", kindTask: "NODE_STATUS",
	kindAsked: "INPUT_OPENED", kindSettled: "INPUT_SETTLED", kindControl: "CONTROL",
}

func (h *heading) notice(e *entry) Notice {
	n := Notice{Type: noticeTypes[e.kind], Severity: "INFO"}
	v := &n.Event
	v.ExecutionID, v.SessionID, v.WorkflowID, v.NodeID, v.Message, v.Timestamp = h.id, h.sessionID, h.workflowID, h.nodeAt(e.node).id, e.text, e.at
	if e.kind == kindEnded || e.kind == kindTask {
		status := engine.Status(e.number)
		switch v.Status = status.String(); status {
		case engine.Failed, engine.Errored, engine.TimedOut, engine.Aborted:
			n.Severity = "ERROR"
		case engine.Stopped, engine.Cancelled, engine.UpstreamFailed:
			n.Severity = "WARN"
		}
	}
	return n
}
