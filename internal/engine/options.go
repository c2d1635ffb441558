package engine

import (
	"log/slog"
	"time"

	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/traceid"
	"github.com/ordo-bus/ordo/message"
)

// Limits of a run, and the defaults of those that [Options] can change.
const (
	DefaultMaxPayloadBytes = 64 << 20
	DefaultDeadline        = time.Hour
	// DefaultMaxHeld bounds, for each node, the keys and messages in its memory,
	// its timers, and the outputs that one attempt may keep back.
	DefaultMaxHeld = 1 << 22
	// QueueSize is how many inputs may wait at a node before its parents stop
	// starting work. What they already have in hand still goes in.
	QueueSize = 256
	// MaxEchoChars is the longest that an output's echo in the run log can be.
	MaxEchoChars = 2048
)

// NoLimit turns off MaxPayloadBytes or Deadline.
const NoLimit = -1

// Options configure one run. The zero value works. Unless it says otherwise, a
// function here is called on the owner's goroutine and must not call the Run.
type Options struct {
	ExecutionID string
	// Seed gives ids to the messages that triggers make by themselves. Zero
	// means one made from the session, workflow and execution ids.
	Seed node.Seed
	// Start is the start payload.
	Start message.Payload
	// Environment has the variables and secrets; nil means those of the process.
	Environment *expr.Environment
	// Secrets gathers those that the run uses, to mask them in its errors and its
	// log. Nil means a set of the run's own.
	Secrets *expr.Secrets
	// Host is for the host's own node types, which find it in Call.Run.
	Host any

	// Clock tells the time; nil means time.Now. Workers call it too.
	Clock func() time.Time
	// HostKeepsMessageTime leaves message time to Push and AdvanceMessageTime.
	// Otherwise it also follows Clock.
	HostKeepsMessageTime bool

	// Stepwise lets a node end before its children take up its first outputs, so
	// that its status does not depend on theirs. It costs a queue at each hop.
	Stepwise bool

	MaxPayloadBytes int
	MaxHeld         int
	// Deadline ends the run TIMED_OUT. Zero means DefaultDeadline, or none if
	// the workflow has an endless trigger.
	Deadline time.Duration
	// Groups caps the nodes of each concurrencyGroup; the zero value caps none.
	Groups Groups
	// Tracer, unless nil, is told of the work done on each message.
	Tracer Tracer
	// Trace, unless zero, is joined by the messages that triggers make by
	// themselves. Each message of an endless trigger starts its own.
	Trace traceid.Context
	// Sources are likewise given to those messages.
	Sources node.Sources

	// OnResult gets each message that a terminal has taken.
	OnResult func(terminal *Node, result node.Item)
	// OnOutput gets each output of a node whose checkpoint is not NONE.
	OnOutput func(from *Node, port string, output node.Item)
	// OnDeadLetter gets each failed message that no edge carries away. If this
	// is set, a letter that is part of a split keeps the split open until it is
	// given to Run.Redrive or Run.Discard.
	OnDeadLetter func(DeadLetter)
	// Excuse is asked about a failure that may end a node. If it says so, the
	// input becomes a dead letter instead. The input is nil in a timer or a rejoin.
	Excuse func(at *Node, input *node.Item) bool
	// OnPark is told of each message that starts to wait for a signal.
	OnPark func(Record)
	// OnStatus is told each change of a node's status.
	OnStatus func(NodeStatus)
	// OnLog gets the run log from LogLevel up. Workers call it too.
	OnLog    func(LogEntry)
	LogLevel slog.Level
}

// Origin is what the host knows of a pushed message.
type Origin struct {
	// Seed decides the message's ids. Zero means one derived from the run's seed
	// and the number of pushes so far.
	Seed node.Seed
	// Cause is the host's number for it. Outputs and failures carry it.
	Cause uint64
	// Hops is how many workflows in a row led to it.
	Hops int
	// Trail is the host's note of which ones.
	Trail string
	// Time becomes its timestamp, and advances message time. Zero means now.
	Time time.Time
}

// LogEntry is one line of the run log.
type LogEntry struct {
	Time  time.Time
	Level slog.Level
	Node  *Node
	Text  string
	Echo  bool // the line is an output's payload
	// Cause is that of the message that the line is about; 0 for an echo, or if there is none.
	Cause uint64
}
