// Package running is `ordo run`: one workflow with no server, its rows from a
// file and its results on the screen.
package running

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ordo-bus/ordo/internal/cli/input"
	"github.com/ordo-bus/ordo/internal/cli/offbus"
	"github.com/ordo-bus/ordo/internal/cli/screen"
	"github.com/ordo-bus/ordo/internal/drive"
	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/nodes/waiting"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/rows"
	"github.com/ordo-bus/ordo/message"
)

const (
	// mostCores is about as many as one reader can keep busy.
	mostCores = 4
	// mostLettersShown keeps a file of bad rows from burying all else.
	mostLettersShown = 20
	// headroomBytes is never touched, so it takes no memory. It counts as live
	// heap, which spares a small one from being collected every few megabytes.
	headroomBytes = 8 << 20
)

// Request is what the command line asked for.
type Request struct {
	Screen   *screen.Screen
	Session  *engine.Session
	Workflow *engine.Workflow
	Payload  message.Payload // empty if none was given

	Input         *input.File // nil if none was given
	Rows          rows.Options
	InputMessages bool
	Trigger       string
	Topic         *expr.TopicTemplate
	Time          *expr.Program

	Messages        bool
	Decisions       map[string]string // by the signal's name
	DeadLetters     io.Writer         // nil if they are not kept
	LogLevel        slog.Level
	Deadline        time.Duration  // zero for the default
	MaxPayloadBytes int            // as in engine.Options
	Groups          map[string]int // the cap of each concurrencyGroup
}

// session is a request under way.
type session struct {
	Request
	source  *source // nil if nothing is fed
	results atomic.Uint64

	mu      sync.Mutex // child runs have dead letters too
	letters int
}

// Run runs the workflow to its end.
func (r Request) Run(ctx context.Context) error {
	s := &session{Request: r}
	job := s.job()
	reading, interrupt := context.WithCancel(ctx)
	defer interrupt()
	if err := s.feed(reading, interrupt, &job); err != nil {
		return err
	}
	if r.Input != nil {
		defer s.source.reader.Close()
		headroom := make([]byte, headroomBytes)
		defer runtime.KeepAlive(headroom)
	}
	r.Screen.Warn(offbus.Warnings(r.Workflow)...)
	began, stopProgress := time.Now(), s.showProgress()
	var err error
	if r.Input != nil && !s.source.reader.Live() && reachesOutside(r.Session) {
		err = s.source.check()
	}
	if err == nil {
		err = job.Run(ctx)
	}
	stopProgress()
	s.sumUp(time.Since(began), err)
	return s.locate(err)
}

func (s *session) job() drive.Job {
	job := drive.Job{Session: s.Session, Workflow: s.Workflow, Answer: s.answer, DeadLetter: s.keep}
	options := &job.Options
	*options = engine.Options{
		ExecutionID: rand.Text(), Start: s.Payload, Deadline: s.Deadline, MaxPayloadBytes: s.MaxPayloadBytes,
		Groups: engine.NewGroups(s.Groups), OnLog: s.log, LogLevel: s.LogLevel, HostKeepsMessageTime: s.Time != nil || s.InputMessages,
	}
	if s.Deadline == 0 && s.Input != nil {
		options.Deadline = engine.NoLimit // a pipe may stay open for days
	}
	inTable := s.Screen.Human() && !s.Messages
	// Reading a log or a table is slower than one core, and a log's order should be plain.
	if !inTable && s.LogLevel > slog.LevelInfo {
		job.Cores = min(runtime.GOMAXPROCS(0), mostCores)
	}
	job.NewOutput = func() drive.Output {
		outlet := offbus.NewOutlet(s.Workflow, options)
		if inTable {
			return &tablePrinter{session: s, outlet: outlet, table: s.Screen.Table("TERMINAL", "RESULT")}
		}
		if s.Messages {
			return &jsonPrinter{session: s, outlet: outlet}
		}
		return &payloadPrinter{jsonPrinter{session: s, outlet: outlet}}
	}
	return job
}

// feed gives the job its source, if it needs one.
func (s *session) feed(ctx context.Context, interrupt func(), job *drive.Job) (err error) {
	if s.Input == nil && s.Trigger == "" && drive.StartsItself(s.Workflow) {
		return nil
	}
	if job.Trigger, err = drive.ChooseTrigger(s.Workflow, s.Trigger, "--trigger"); err != nil {
		return err
	}
	s.source = &source{interrupt: interrupt, inlet: offbus.NewInlet(job.Trigger), whole: s.InputMessages, topic: s.Topic, time: s.Time}
	switch {
	case s.Input != nil:
		job.Source = s.source
		s.source.reader, err = rows.NewReader(ctx, s.Input.Name, s.Input.Reader(ctx), s.Rows)
	case s.Payload.Size() > 0:
		job.Source = oneRow{s.source, s.Payload}
	default:
		err = problem.New(problem.Usage, "the %s %q has nothing to emit", job.Trigger.Type.Name, job.Trigger.ID).
			In("%s", job.Trigger.Definition.Source.At).Fix("give it rows with --input FILE, or one with --payload JSON")
	}
	return err
}

func reachesOutside(session *engine.Session) bool {
	return slices.ContainsFunc(session.Workflows, func(w *engine.Workflow) bool {
		// A node that wraps one of those has to block.
		return slices.ContainsFunc(w.Nodes, func(n *engine.Node) bool { return n.Type.Restricted || n.Plan.Blocks })
	})
}

func (s *session) showProgress() (stop func()) {
	if s.Input == nil || s.Input.Typed() || !s.Screen.Saving() {
		return func() {}
	}
	return s.Screen.Progress(func() screen.Text {
		return screen.Plain.Of("Running ", screen.Bar(s.source.reader.Progress()), screen.Count(s.source.taken.Load(), "row"))
	})
}

func (s *session) sumUp(took time.Duration, err error) {
	if errors.Is(err, screen.ErrReaderGone) {
		return
	}
	var counts string
	if s.Input != nil {
		s.Screen.Warn(s.source.reader.Notes()...)
		if late := s.source.firstLate; late != 0 {
			s.Screen.Warn(problem.New(problem.InvalidFile, "time runs backwards here, so a window may have been emitted in parts").
				In("%s", s.source.reader.Place(late)).Fix("sort the rows by time"))
		}
		counts = screen.Count(s.source.taken.Load(), "row") + " in, "
	}
	if s.source != nil && s.source.unselected.Load() > 0 {
		s.Screen.Remark("Left out, since the trigger does not select their topics: ", screen.Count(s.source.unselected.Load(), "row"), ".")
	}
	if s.letters > 0 && s.DeadLetters == nil {
		s.Screen.Remark(screen.Count(s.letters, "dead letter"), " dropped; to keep them, pass --dead-letters FILE or add an edge from the port error")
	} else if s.letters > 0 {
		s.Screen.Remark(screen.Count(s.letters, "dead letter"), " kept")
	}
	if err == nil && (s.Screen.Human() || s.Screen.Saving()) {
		s.Screen.Remark(screen.Dim.Of(counts, screen.Count(s.results.Load(), "result"), ", ", took.Round(time.Millisecond)))
	}
}

// place names the row behind a cause, ready to stand before a sentence.
func (s *session) place(cause uint64) string {
	if s.Input == nil || cause == 0 {
		return ""
	}
	return s.source.reader.Place(cause) + ": "
}

// locate puts the row's place before a node's failure.
func (s *session) locate(err error) error {
	if failure, ok := errors.AsType[*engine.Failure](err); ok && failure.Input != nil {
		return fmt.Errorf("%s%w", s.place(failure.Input.Cause), err)
	}
	return err
}

func (s *session) log(entry engine.LogEntry) {
	level := map[slog.Level]string{slog.LevelDebug: "debug", slog.LevelInfo: "info", slog.LevelWarn: "warning", slog.LevelError: "error"}[entry.Level]
	_, _ = fmt.Fprintf(s.Screen.Log(), "%s: %snode %q: %s\n", level, s.place(entry.Cause), entry.Node.ID, entry.Text) // it never fails
}

func (s *session) answer(parked engine.Record) (waiting.Answer, error) {
	name := parked.Wait.Signal
	if decision, given := s.Decisions[name]; given {
		return waiting.Answer{Decision: decision}, nil
	}
	return waiting.Answer{}, problem.New(problem.NodeFailed, "%snode %q waits for the signal %q, and with no server nobody can send it",
		s.place(parked.Item.Cause), parked.NodeID, name).Fix("answer it beforehand with --signal %s=approve, or =reject", name)
}

func (s *session) keep(letter engine.DeadLetter) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.letters++; s.letters <= mostLettersShown && s.LogLevel <= slog.LevelWarn {
		_, _ = fmt.Fprintf(s.Screen.Log(), "warning: %sdead letter from node %q: %s\n", // it never fails
			s.place(letter.Input.Cause), letter.NodeID, letter.Message.Envelope().ExceptionDetail)
	}
	if s.DeadLetters == nil {
		return nil
	}
	if _, err := s.DeadLetters.Write(append(letter.Message.AppendJSON(nil), '\n')); err != nil {
		return problem.New(problem.Storage, "%w", err).In("--dead-letters").Fix("make room, or name another file")
	}
	return nil
}
