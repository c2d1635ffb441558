package wire

import (
	"math"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/message"
)

// A reader ignores whatever follows the fields that it knows, so a body that
// holds no records can grow at its end.

// Open makes a connection a publisher's.
type Open struct {
	Publisher uint64 // chosen at random by the client
	Resume    bool   // it was opened before, on this bus
}

// Append appends the frame.
func (o Open) Append(dst []byte) []byte {
	dst, start := BeginFrame(dst, KindOpen)
	return EndFrame(AppendBool(AppendUint(dst, o.Publisher), o.Resume), start)
}

// ReadOpen decodes the body of KindOpen.
func ReadOpen(body []byte) (Open, error) {
	f := ReadFields(body)
	return Open{f.Uint(), f.Bool()}, f.Err()
}

// Opened answers Open. Every type's name comes before it.
type Opened struct {
	Known           bool   // false if the publisher to resume has closed or expired
	LastAppSequence uint64 // the application's
}

// Append appends the frame.
func (o Opened) Append(dst []byte) []byte {
	dst, start := BeginFrame(dst, KindOpened)
	return EndFrame(AppendUint(AppendBool(dst, o.Known), o.LastAppSequence), start)
}

// ReadOpened decodes the body of KindOpened.
func ReadOpened(body []byte) (Opened, error) {
	f := ReadFields(body)
	return Opened{f.Bool(), f.Uint()}, f.Err()
}

// Register asks for a type's id, making the type under Schema if the name is new.
type Register struct {
	Name   string
	Schema uint32
}

// Append appends the frame.
func (r Register) Append(dst []byte) []byte {
	dst, start := BeginFrame(dst, KindRegister)
	return EndFrame(AppendUint(AppendText(dst, r.Name), uint64(r.Schema)), start)
}

// ReadRegister decodes the body of KindRegister.
func ReadRegister(body []byte) (Register, error) {
	f := ReadFields(body)
	return Register{f.Text(), uint32(f.Uint())}, f.Err()
}

// AppendRegistered appends the answer to Register; refusal is nil on success.
func AppendRegistered(dst []byte, name string, refusal *problem.Problem) []byte {
	dst, start := BeginFrame(dst, KindRegistered)
	return EndFrame(appendProblem(AppendText(dst, name), refusal), start)
}

// ReadRegistered decodes the body of KindRegistered.
func ReadRegistered(body []byte) (name string, refusal *problem.Problem, err error) {
	f := ReadFields(body)
	return f.Text(), readProblem(&f), f.Err()
}

// AppendNames appends a frame of names.
func AppendNames(dst []byte, names []Name) []byte {
	dst, start := BeginFrame(dst, KindNames)
	for _, name := range names {
		var entry int
		dst, entry = beginSized(dst)
		dst = endSized(AppendText(AppendUint(AppendBool(dst, name.Application), name.ID), name.Text), entry)
	}
	return EndFrame(dst, start)
}

// Learn adds the names in the body of KindNames.
func (n *Names) Learn(body []byte) error {
	for f := ReadFields(body); f.More(); {
		entry := ReadFields(f.Bytes())
		name := Name{entry.Bool(), entry.Uint(), entry.Text()}
		if err := entry.Err(); err != nil {
			return err
		}
		n.Add(name)
	}
	return nil
}

// AppendError appends a frame that ends a request.
func AppendError(dst []byte, p *problem.Problem) []byte {
	dst, start := BeginFrame(dst, KindError)
	return EndFrame(appendProblem(dst, p), start)
}

// ReadError returns the problem in the body of KindError.
func ReadError(body []byte) error {
	f := ReadFields(body)
	if p := readProblem(&f); p != nil && f.Err() == nil {
		return p
	}
	return malformed("an error frame holds no error")
}

func appendProblem(dst []byte, p *problem.Problem) []byte {
	if p == nil {
		return append(dst, 0)
	}
	return AppendText(AppendText(AppendText(AppendText(dst, p.Code), p.At), p.Cause), p.Mend)
}

func readProblem(f *Fields) *problem.Problem {
	code := problem.Code(f.Text())
	if code == "" {
		return nil
	}
	return &problem.Problem{Code: code, At: f.Text(), Cause: f.Text(), Mend: f.Text()}
}

const (
	// PublishHeaderSize is two u64: the number of the frame's first record in
	// its publisher's count from 1, and the number through which the publisher
	// has seen every outcome.
	PublishHeaderSize = 16
	// MaxUnackedFrames is how many frames a publisher may have unanswered.
	MaxUnackedFrames = 4096
	// MaxUnacked is how many single messages or atomic batches those may hold.
	MaxUnacked = 1 << 16
)

// PutPublishHeader fills in the front of a publish frame's body.
func PutPublishHeader(body []byte, first, acked uint64) {
	le.PutUint64(body, first)
	le.PutUint64(body[8:], acked)
}

// ReadPublish splits the body of KindPublish.
func ReadPublish(body []byte) (first, acked uint64, records []byte, err error) {
	if len(body) <= PublishHeaderSize {
		return 0, 0, nil, malformed("a publish frame holds no record")
	}
	first, acked = le.Uint64(body), le.Uint64(body[8:])
	if acked >= first || first >= 1<<63 {
		return 0, 0, nil, malformed("a publish frame starts at number %d, after outcomes seen through %d", first, acked)
	}
	return first, acked, body[PublishHeaderSize:], nil
}

// Outcome is what became of Count records in a row.
type Outcome struct {
	Count    uint64
	Sequence uint64           // of the first, if they were stored
	Refusal  *problem.Problem // otherwise why not
	Culprit  uint64           // which of them was at fault, from 0
}

// AppendAck appends the answer to the publish frame that started at first.
func AppendAck(dst []byte, first uint64, outcomes []Outcome) []byte {
	dst, start := BeginFrame(dst, KindAck)
	dst = AppendUint(dst, first)
	for _, o := range outcomes {
		dst = appendProblem(AppendUint(AppendUint(AppendUint(dst, o.Count), o.Sequence), o.Culprit), o.Refusal)
	}
	return EndFrame(dst, start)
}

// ReadAck decodes the body of KindAck, appending to outcomes.
func ReadAck(body []byte, outcomes []Outcome) (first uint64, _ []Outcome, err error) {
	f := ReadFields(body)
	for first = f.Uint(); f.More(); {
		o := Outcome{Count: f.Uint(), Sequence: f.Uint(), Culprit: f.Uint(), Refusal: readProblem(&f)}
		if o.Count > math.MaxUint32 { // no frame holds so many, and a sum of them could wrap round
			return 0, outcomes, malformed("an outcome is of %d records", o.Count)
		}
		outcomes = append(outcomes, o)
	}
	return first, outcomes, f.Err()
}

// MaxFilters is how many filters one subscription may have.
const MaxFilters = 1024

// FromNow, as Subscribe.From, starts after the latest message.
const FromNow = 1<<64 - 1

// Subscribe asks for a stream of frames: with Snapshot, KindCached and
// KindSnapshotEnd; then KindLive; then KindEnd, unless it follows for ever.
type Subscribe struct {
	Filters []message.Filter
	// Snapshot starts with the cache. Otherwise the stream starts at From.
	Snapshot bool
	// From is the first sequence number wanted; 0 is the oldest retained.
	From uint64
	// Seen is a position that the client holds. The server waits until it has
	// reached it, and refuses if it was lost.
	Seen Position
	// Follow goes on past the present; otherwise the stream ends there.
	Follow bool
	// To, unless 0, is the last sequence number wanted.
	To uint64

	// Where is an expression that values must pass.
	Where string
	// Conflate sends only the newest of what a topic had while the client was busy.
	Conflate bool
	// Group shares the topics among all who give this name.
	Group string
	// Everything takes all records, whatever the filters, as a relay does.
	Everything bool
	// AsOf makes the snapshot that of the cache just after the message To. Nothing follows it.
	AsOf bool
}

// Append appends the frame.
func (s *Subscribe) Append(dst []byte) []byte {
	dst, start := BeginFrame(dst, KindSubscribe)
	dst = AppendUint(dst, uint64(len(s.Filters)))
	for _, filter := range s.Filters {
		dst = AppendText(dst, filter.String())
	}
	dst = AppendUint(AppendBool(dst, s.Snapshot), s.From)
	dst = AppendUint(AppendUint(AppendUint(dst, s.Seen.Bus), s.Seen.Epoch), s.Seen.Sequence)
	dst = AppendUint(AppendBool(dst, s.Follow), s.To)
	dst = AppendText(AppendBool(AppendText(dst, s.Where), s.Conflate), s.Group)
	return EndFrame(AppendBool(AppendBool(dst, s.Everything), s.AsOf), start)
}

// ReadSubscribe decodes the body of KindSubscribe.
func ReadSubscribe(body []byte) (*Subscribe, error) {
	f := ReadFields(body)
	count := f.Uint()
	if count == 0 || count > MaxFilters {
		return nil, problem.New(problem.LimitReached, "a subscription has %d filters", count).Fix("give 1 to %d", MaxFilters)
	}
	s := &Subscribe{Filters: make([]message.Filter, count)}
	for i := range s.Filters {
		var err error
		if s.Filters[i], err = message.ParseFilter(f.Text()); err != nil {
			return nil, problem.From(err, problem.InvalidTopic)
		}
	}
	s.Snapshot, s.From = f.Bool(), f.Uint()
	s.Seen = Position{f.Uint(), f.Uint(), f.Uint()}
	s.Follow, s.To = f.Bool(), f.Uint()
	s.Where, s.Conflate, s.Group, s.Everything = f.Text(), f.Bool(), f.Text(), f.Bool()
	s.AsOf = f.Bool()
	return s, f.Err()
}

// LiveHeaderSize is an i64 relay time, then a u64: the sequence number through
// which the stream is complete once the frame's records are handled.
const LiveHeaderSize = 16

// BeginLive appends the start of a live frame; EndLive completes it.
func BeginLive(dst []byte, relayNanoTime int64) (_ []byte, start int) {
	dst, start = BeginFrame(dst, KindLive)
	return le.AppendUint64(le.AppendUint64(dst, uint64(relayNanoTime)), 0), start
}

// EndLive completes the live frame that runs from start to the end of dst.
func EndLive(dst []byte, start int, through uint64) []byte {
	le.PutUint64(dst[start+FrameHeaderSize+8:], through)
	return EndFrame(dst, start)
}

// ReadLive splits the body of KindLive.
func ReadLive(body []byte) (relayNanoTime int64, through uint64, records []byte, err error) {
	if len(body) < LiveHeaderSize {
		return 0, 0, nil, malformed("a live frame has no header")
	}
	return int64(le.Uint64(body)), le.Uint64(body[8:]), body[LiveHeaderSize:], nil
}

// AppendCached appends one entry to the body of KindCached.
func AppendCached(dst []byte, relayNanoTime int64, r Record) []byte {
	return append(le.AppendUint64(dst, uint64(relayNanoTime)), r...)
}

// CutCached splits the first entry off the body of KindCached.
func CutCached(body []byte) (relayNanoTime int64, r Record, rest []byte, err error) {
	if len(body) < 8 {
		return 0, nil, nil, malformed("a cached entry has no relay time")
	}
	r, rest, err = Cut(body[8:])
	return int64(le.Uint64(body)), r, rest, err
}
