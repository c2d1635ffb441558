// Package publish puts a payload, or a file of rows, on the bus.
//
// Invariants:
//   - Nothing of a file is published unless every row makes a message that fits.
//   - Rows from a live pipe go out as they arrive.
//   - The Summary is of what the bus has acknowledged, after an error too.
package publish

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"regexp"
	"slices"
	"sync/atomic"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/cli/input"
	"github.com/ordo-bus/ordo/internal/cli/typed"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/rows"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// Summary says what is stored. Other publishers' messages may lie between First and Last.
type Summary struct {
	Count uint64 `json:"count"`
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
	// Earlier is how many of Count another run stored under the same key.
	Earlier uint64 `json:"-"`
	// Unknown is how many more were sent and never answered.
	Unknown uint64 `json:"-"`
}

// Job is one run of publishing. Only Progress may be called while it runs.
type Job struct {
	Client *client.Client
	// Pattern is what every message starts from. Topic, unless nil, replaces its topic.
	Pattern message.Message
	Topic   *expr.TopicTemplate
	// IfSequence, unless nil, is the version that the topic must have.
	IfSequence *uint64
	// Key, unless empty, makes a rerun add only what is not yet stored.
	Key string
	// Warn gets the row reader's notes.
	Warn func(...*problem.Problem)

	limit   int // the server's, on a message or a batch
	encoder typed.Encoder
	current message.Message
	scope   expr.Scope
	record  []byte

	checking atomic.Pointer[rows.Reader]
	total    atomic.Int64
	handled  atomic.Int64
}

// Progress returns the bytes checked of a file, or else the rows sent. The total is 0 or less if unknown.
func (j *Job) Progress() (checking bool, done, total int64) {
	if reader := j.checking.Load(); reader != nil {
		done, total = reader.Progress()
		return true, done, total
	}
	return false, j.handled.Load(), j.total.Load()
}

// One publishes a single payload.
func (j *Job) One(ctx context.Context, payload message.Payload) (Summary, error) {
	if err := j.begin(ctx); err != nil {
		return Summary{}, err
	}
	m, size, err := j.build(ctx, payload)
	if err != nil {
		return Summary{}, err
	}
	out, err := j.open(ctx, func(_ rows.Row, err error) error { return err }, func() {})
	if err != nil {
		return Summary{}, err
	}
	err = out.add(ctx, rows.Row{}, m, size)
	summary, refusal := out.finish(ctx, err == nil)
	return summary, cmp.Or(refusal, err)
}

// Whole publishes all of a file as one message of bytes.
func (j *Job) Whole(ctx context.Context, file *input.File) (Summary, error) {
	if err := j.begin(ctx); err != nil {
		return Summary{}, err
	}
	data, err := file.ReadAll(ctx, j.limit)
	if err != nil {
		return Summary{}, err
	}
	if len(data) > j.limit {
		return Summary{}, j.tooLarge().In("%s", file.Name)
	}
	return j.One(ctx, message.Bytes(data))
}

// Rows publishes each row of a file as a message.
func (j *Job) Rows(ctx context.Context, file *input.File, options rows.Options) (Summary, error) {
	if err := j.begin(ctx); err != nil {
		return Summary{}, err
	}
	ctx, stopReading := context.WithCancel(ctx)
	defer stopReading()
	reader, err := rows.NewReader(ctx, file.Name, file.Reader(ctx), options)
	if err != nil {
		return Summary{}, err
	}
	defer reader.Close()
	if err := j.expectText(ctx, reader); err != nil {
		return Summary{}, err
	}
	warned := 0
	warn := func() {
		j.Warn(reader.Notes()[warned:]...)
		warned = len(reader.Notes())
	}
	defer warn()
	if !reader.Live() || j.IfSequence != nil {
		if err := j.check(ctx, reader); err != nil {
			return Summary{}, err
		}
		warn()
	}
	out, err := j.open(ctx, reader.Locate, stopReading)
	if err != nil {
		return Summary{}, err
	}
	err = j.pump(ctx, reader, out)
	summary, refusal := out.finish(ctx, err == nil)
	return summary, cmp.Or(refusal, err)
}

func (j *Job) begin(ctx context.Context) (err error) {
	j.encoder.Client = j.Client
	j.limit, err = j.Client.MaxMessageBytes(ctx)
	return err
}

// expectText keeps a cell such as 12345 as text where the type has a string.
func (j *Job) expectText(ctx context.Context, reader *rows.Reader) error {
	name, literal := j.Pattern.Topic().Type, true
	if j.Topic != nil {
		name, literal = j.Topic.LiteralType()
	}
	if !literal {
		return nil
	}
	columns, err := j.encoder.TextColumns(ctx, name)
	reader.ExpectText(columns)
	return err
}

func (j *Job) check(ctx context.Context, reader *rows.Reader) error {
	j.checking.Store(reader)
	defer j.checking.Store(nil)
	count, err := reader.Check(func(row rows.Row) error {
		_, _, err := j.build(ctx, row.Payload)
		return err
	})
	if err == nil && count > 1 && j.IfSequence != nil {
		return problem.New(problem.Usage, "it is a condition on one message, and there are %d rows", count).In("--if-sequence").
			Fix("publish one row, or leave it out")
	}
	j.total.Store(int64(count))
	j.encoder = typed.Encoder{Client: j.Client} // a type may have been retired during a long check
	return err
}

func (j *Job) pump(ctx context.Context, reader *rows.Reader, out sink) error {
	for {
		if !reader.Buffered() {
			if err := out.pause(ctx); err != nil {
				return err
			}
		}
		row, err := reader.Next()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure, not the end
			return nil
		} else if err != nil {
			return err
		}
		m, size, err := j.build(ctx, row.Payload)
		if err != nil {
			return reader.Locate(row, err)
		}
		if err := out.add(ctx, row, m, size); err != nil {
			return err
		}
		j.handled.Add(1)
	}
}

// sink takes messages in order. Ending a context stops it taking more, but not from hearing of those it has sent.
type sink interface {
	add(ctx context.Context, row rows.Row, m message.Message, size int) error
	// pause says that the next row may be long in coming.
	pause(ctx context.Context) error
	// finish waits for every answer. Complete says that no row was left out.
	finish(ctx context.Context, complete bool) (Summary, error)
}

type locator func(rows.Row, error) error

func (j *Job) open(ctx context.Context, locate locator, onRefusal func()) (sink, error) {
	if j.Key != "" || j.IfSequence != nil {
		return newBatcher(ctx, j)
	}
	return newPipeline(ctx, j.Client, locate, onRefusal), nil
}

// build returns a payload's message and the size of its record.
func (j *Job) build(ctx context.Context, payload message.Payload) (_ message.Message, size int, _ error) {
	j.current = j.Pattern.WithPayload(payload)
	if j.Topic != nil {
		j.scope.SetMessage(&j.current)
		topic, err := j.Topic.Eval(&j.scope)
		if err != nil {
			return message.Message{}, 0, j.noTopic(err, payload)
		}
		j.current = j.current.WithTopic(topic)
	}
	if topic := j.current.Topic(); topic.Reserved() {
		return message.Message{}, 0, problem.New(problem.Forbidden, "types that start with ordo. are Ordo's own").
			In("%s", topic).Fix("choose another name")
	}
	if !j.current.Header().Voided {
		var err error
		if payload, err = j.encoder.Encode(ctx, j.current.Topic().Type, payload); err != nil {
			return message.Message{}, 0, err
		}
		j.current = j.current.WithPayload(payload)
	}
	draft := wire.Draft{Header: j.current.Header(), Conditional: j.IfSequence != nil}
	if !j.current.Plain() {
		draft.Rest = &j.current
	}
	j.record = wire.AppendRecord(j.record[:0], &draft)
	if size = len(j.record) + payload.Size(); size > j.room() {
		return message.Message{}, 0, j.tooLarge()
	}
	return j.current, size, nil
}

var topLevelField = regexp.MustCompile(`\$\{payload\.(\w+)`)

// noTopic explains a payload that makes no topic. Often a column is just spelled another way.
func (j *Job) noTopic(err error, payload message.Payload) error {
	found := *problem.From(err, problem.InvalidTopic)
	found.Code = problem.InvalidTopic // whatever went wrong, the input is at fault
	var object map[string]json.RawMessage
	_ = payload.Decode(&object) // anything else has no fields to suggest
	fields := slices.Sorted(maps.Keys(object))
	for _, match := range topLevelField.FindAllStringSubmatch(j.Topic.String(), -1) {
		if nearest := problem.Nearest(match[1], fields); nearest != "" && nearest != match[1] && object[match[1]] == nil {
			return found.Fix("for %q did you mean the field %.60q?", match[1], nearest)
		}
	}
	return &found
}

// room is how many bytes of messages fit in one atomic batch.
func (j *Job) room() int {
	if j.Key == "" {
		return j.limit
	}
	return j.limit - positionBytes - len(j.Key)
}

func (j *Job) tooLarge() *problem.Problem {
	return problem.New(problem.TooLarge, "the message, with its header, is over the %d bytes that the server has room for", j.room()).
		Fix("send less, or raise the server's bus.max-message-bytes")
}

// ParsePayload reads an argument as JSON.
func ParsePayload(text string) (message.Payload, error) {
	payload, err := message.ParseJSON([]byte(text))
	if syntax, ok := errors.AsType[*message.SyntaxError](err); ok {
		return payload, problem.New(problem.Usage, "%.60q is not JSON: %s at byte %d", text, syntax.Cause, syntax.Offset+1).In("PAYLOAD").
			Fix(`quote it so that the shell keeps its double quotes, as in '{"bid":1.08}' or '"some text"', or pass --raw to publish it as bytes`)
	}
	return payload, err
}
