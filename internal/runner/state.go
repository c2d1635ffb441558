package runner

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// stateFormat is the version of every payload below.
const stateFormat = 1

// name identifies a workflow on a server.
type name struct {
	SessionID  string `json:"sessionId"`
	WorkflowID string `json:"workflowId"`
}

func (n name) String() string { return n.SessionID + "/" + n.WorkflowID }

// topicPart returns an id as it is if a topic can hold it, and otherwise its hash.
func topicPart(id string) string {
	if (message.Topic{Type: id, Source: id, Group: id, ID: id}).Validate() == nil && id[0] != '#' {
		return id
	}
	sum := sha256.Sum256([]byte(id))
	return "#" + hex.EncodeToString(sum[:16])
}

// draft returns the message that keeps one kind of a workflow's state; nil removes it.
func (n name) draft(id wire.TypeID, state any) *wire.Draft {
	return wire.SystemDraft(id, topicPart(n.SessionID), topicPart(n.WorkflowID), state)
}

// stamped is the part that each stored payload starts with.
type stamped struct {
	Format int `json:"format"`
	name
}

func (s stamped) format() int { return s.Format }

func readState[T interface{ format() int }](r wire.Record) (T, error) {
	state, err := wire.ReadState[T](r)
	if err == nil && state.format() != stateFormat {
		err = problem.New(problem.Storage, "message %d holds workflow state of format %d, and this Ordo reads format %d",
			r.Sequence(), state.format(), stateFormat).Fix("run the newer Ordo that wrote it")
	}
	return state, err
}

// storedSession is the payload of ordo.session: a session file without its workflows.
type storedSession struct {
	Format     int             `json:"format"`
	Definition json.RawMessage `json:"definition"`
}

// storedWorkflow is the payload of ordo.workflow.
type storedWorkflow struct {
	stamped
	Version    int             `json:"version"` // from 1, and one more for each change
	Definition json.RawMessage `json:"definition"`
}

// progress is the payload of ordo.commit. It is stored in one atomic batch
// with the outputs that it accounts for, on condition of the one before.
type progress struct {
	stamped
	// Start is the bus's latest message when the workflow was first applied.
	// Only START triggers take stream messages up to it.
	Start uint64 `json:"start"`
	// Cached is how far CACHE triggers are through the cache as of Start.
	Cached uint64 `json:"cached"`
	// Through is how far the stream has had all its effects.
	Through uint64 `json:"through"`
	// Outputs counts what the workflow has published.
	Outputs uint64 `json:"outputs"`
}

// deadLetter is the payload of ordo.dead.
type deadLetter struct {
	stamped
	NodeID   string           `json:"nodeId"`
	Error    string           `json:"error"`
	Attempts int              `json:"attempts"`
	Message  *message.Message `json:"message,omitempty"`
	// MessageText is the message's JSON as a string, when it nests too deeply to lie inside the letter.
	MessageText string `json:"messageText,omitempty"`
}

func (l deadLetter) draft() *wire.Draft {
	if _, err := message.Marshal(l); err != nil {
		l.Message, l.MessageText = nil, l.Message.String()
	}
	return l.name.draft(wire.TypeDeadLetter, l)
}

// provenance is the section of an output's record that only the engine writes.
type provenance struct {
	hops       int // workflows in a row that led to it, this one included
	attempts   int
	version    int
	definition uint64 // the sequence number of the ordo.workflow message
	sessionID  string
	terminalID string
	trail      trail
}

func (p provenance) append(dst []byte) []byte {
	for _, n := range [...]uint64{uint64(p.hops), uint64(p.attempts), uint64(p.version), p.definition} {
		dst = wire.AppendUint(dst, n)
	}
	return wire.AppendText(wire.AppendText(wire.AppendText(dst, p.sessionID), p.terminalID), p.trail)
}

// ancestryOf returns how many workflows in a row led to a record, and by which triggers.
func ancestryOf(r wire.Record) (hops int, _ trail) {
	body, _ := r.Section(wire.TagEngine)
	f := wire.ReadFields(body)
	hops = int(f.Uint())
	_, _, _, _, _ = f.Uint(), f.Uint(), f.Uint(), f.Bytes(), f.Bytes()
	return hops, f.Bytes()
}
