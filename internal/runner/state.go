package runner

import (
	"cmp"
	"encoding/json"
	"strconv"

	"github.com/ordo-bus/ordo/internal/runner/runstate"
	"github.com/ordo-bus/ordo/internal/wire"
)

// stateFormat is the version of every payload below.
const stateFormat = 1

// name identifies a workflow on a server.
type name struct {
	SessionID  string `json:"sessionId"`
	WorkflowID string `json:"workflowId"`
}

func (n name) String() string { return n.SessionID + "/" + n.WorkflowID }

func (n name) owner() runstate.Owner { return runstate.OwnerOf(n.SessionID, n.WorkflowID) }

// draft returns the message that keeps one kind of a workflow's state; nil removes it.
func (n name) draft(id wire.TypeID, state any) *wire.Draft {
	return wire.SystemDraft(id, runstate.TopicPart(n.SessionID), runstate.TopicPart(n.WorkflowID), state)
}

// stamped is the part that each stored payload starts with.
type stamped struct {
	Format int `json:"format"`
	name
}

func (s stamped) format() int { return s.Format }

func readState[T interface{ format() int }](r wire.Record) (T, error) {
	if state, err := wire.ReadState[T](r); err == nil && state.format() == stateFormat {
		return state, nil // ReadFormat reads twice, and a backtest has many commits
	}
	return wire.ReadFormat[T](r, stateFormat)
}

// storedSession is the payload of ordo.session: a session file without its workflows.
type storedSession struct {
	Format     int             `json:"format"`
	Definition json.RawMessage `json:"definition"`
}

func (s storedSession) format() int { return s.Format }

// storedWorkflow is the payload of ordo.workflow.
type storedWorkflow struct {
	stamped
	Version    int             `json:"version"` // from 1, and one more for each change
	Definition json.RawMessage `json:"definition"`
}

// progress is the payload of ordo.commit. It is stored in one atomic batch
// with the outputs and the changes of state that it accounts for, on condition of the one before.
type progress struct {
	stamped
	// Start is the bus's latest message when the workflow was first applied.
	// Only START triggers take stream messages up to it.
	Start uint64 `json:"start"`
	// Cached is how far CACHE triggers are through the cache as of Start.
	Cached uint64 `json:"cached"`
	// Through is how far the stream has gone into the outputs and the run's state.
	Through uint64 `json:"through"`
	// Outputs counts what the workflow has published.
	Outputs uint64 `json:"outputs"`
	// Unfinished counts the messages in the run's state.
	Unfinished int `json:"unfinished,omitempty"`
	// Partly is a message that some triggers have taken, while the next has no room.
	Partly partlyTaken `json:"partly,omitzero"`
	// Floor, unless 0, is at or before the earliest number that an unfinished message may look up as of.
	Floor uint64 `json:"floor,omitempty"`
	// Lenient is the number up to which a lookup may do with the oldest cache that retention has left.
	Lenient uint64 `json:"lenient,omitempty"`
	// Skips are the latest failures that a person has chosen to go on past.
	Skips []skip `json:"skips,omitempty"`
}

type partlyTaken struct {
	Sequence uint64   `json:"sequence"`
	Triggers []string `json:"triggers"`
}

// busRunPrefix starts the name of each bus workflow's run.
const busRunPrefix = "bus"

// run names the workflow's state. One that is removed and applied again gets another name.
func (p *progress) run() runstate.Key {
	return runstate.Key{Owner: p.owner(), Run: busRunPrefix + strconv.FormatUint(p.Start, 10)}
}

// keepFrom is the first message that retention should leave for the workflow.
func (p *progress) keepFrom() uint64 {
	through := min(p.Through, cmp.Or(p.Floor, p.Through))
	if p.Cached < p.Start {
		through = min(through, p.Start)
	}
	return through + 1
}
