package running

import (
	"encoding/json"
	"io"
	"sync/atomic"
	"time"

	"github.com/ordo-bus/ordo/internal/cli/offbus"
	"github.com/ordo-bus/ordo/internal/drive"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/rows"
	"github.com/ordo-bus/ordo/message"
)

// batchBytes ends a batch of long rows early, so that reading ahead takes little memory.
const batchBytes = 256 << 10

// source makes a trigger's messages out of rows.
type source struct {
	reader    *rows.Reader
	interrupt func()
	inlet     *offbus.Inlet
	whole     bool                // each row is a message, not a payload
	topic     *expr.TopicTemplate // may be nil
	time      *expr.Program       // may be nil
	scope     expr.Scope

	taken, unselected atomic.Uint64
	latest            time.Time
	firstLate         uint64 // the first row whose time is before an earlier row's
}

func (s *source) Interrupt() { s.interrupt() }

func (s *source) Read(batch []drive.Row) ([]drive.Row, error) {
	defer func() { s.taken.Add(uint64(len(batch))) }()
	for size := 0; len(batch) == 0 || len(batch) < cap(batch) && size < batchBytes && s.reader.Buffered(); {
		row, err := s.reader.Next()
		if err != nil {
			return batch, err
		}
		// Filled in place, since a message is large.
		last := len(batch)
		batch = batch[:last+1]
		next := &batch[last]
		next.Time = time.Time{}
		if err := s.convert(row.Payload, next); err != nil {
			batch = batch[:last]
			return batch, s.reader.Locate(row, err)
		}
		size += row.Payload.Size()
		if next.Cause = s.reader.Mark(row); !s.admit(next) {
			batch = batch[:last]
		}
	}
	return batch, nil
}

// check reads the whole file, and leaves it at its start.
func (s *source) check() error {
	var converted drive.Row
	_, err := s.reader.Check(func(row rows.Row) error { return s.convert(row.Payload, &converted) })
	return err
}

func (s *source) convert(payload message.Payload, row *drive.Row) error {
	m := &row.Message
	if !s.whole {
		*m = message.New(message.Topic{}, payload)
	} else if err := ParseMessage(payload.Bytes(), m); err != nil {
		return err
	} else if nanos := m.Header().SequencerNanoTime; nanos != 0 {
		row.Time = time.Unix(0, nanos)
	}
	if s.time != nil {
		s.scope.SetMessage(m)
		value, err := s.time.Eval(&s.scope)
		if err == nil {
			row.Time, err = timeOf(value)
		}
		if err != nil {
			return err
		}
	}
	if s.topic == nil {
		return nil
	}
	s.scope.SetMessage(m)
	topic, err := s.topic.Eval(&s.scope)
	*m = m.WithTopic(topic)
	return err
}

var timeLayouts = []string{
	time.RFC3339Nano, "2006-01-02T15:04:05Z0700", "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z0700", "2006-01-02 15:04:05Z07",
	"2006-01-02T15:04:05", time.DateTime, "2006-01-02T15:04", "2006-01-02 15:04", time.DateOnly,
}

func timeOf(value expr.Value) (time.Time, error) {
	// From 1973 to 2261. Anything less is far more likely a count of seconds.
	const leastMillis, mostMillis = 1e11, 92e11
	if millis, ok := value.Int(); ok && millis >= leastMillis && millis < mostMillis {
		return time.UnixMilli(millis), nil
	}
	for _, layout := range timeLayouts {
		if at, err := time.Parse(layout, value.Text()); err == nil && at.Unix() >= 0 && at.UnixMilli() < mostMillis {
			return at, nil
		}
	}
	return time.Time{}, problem.New(problem.InvalidFile, "--time gives %.60s, which is not a time from 1970 on", value).
		Fix("make it ISO 8601 text such as 2030-03-01T08:00:00Z, or milliseconds since 1970")
}

// admit gives the row its port, and reports whether the trigger selects it.
func (s *source) admit(row *drive.Row) bool {
	row.Port = s.inlet.Admit(&row.Message, func() time.Time {
		if row.Time.IsZero() {
			return time.Now()
		}
		return row.Time
	})
	switch {
	case row.Port == "":
		s.unselected.Add(1)
	case row.Time.IsZero():
	case !row.Time.Before(s.latest):
		s.latest = row.Time
	case s.firstLate == 0:
		s.firstLate = row.Cause
	}
	return row.Port != ""
}

// ParseMessage reads valid JSON as a message, and refuses what is probably a bare payload.
func ParseMessage(text []byte, m *message.Message) error {
	const mend = `write it as {"payload": ..., "metadata": {...}}`
	var fields map[string]json.RawMessage
	if json.Unmarshal(text, &fields) != nil {
		return problem.New(problem.InvalidFile, "a message must be an object").Fix(mend)
	}
	if len(fields) > 0 && fields["payload"] == nil && fields["payloadBase64"] == nil && fields["metadata"] == nil && fields["topic"] == nil {
		return problem.New(problem.InvalidFile, "this is no message: it has no payload, metadata or topic").Fix(mend)
	}
	if err := json.Unmarshal(text, m); err != nil {
		return problem.New(problem.InvalidFile, "this is no message: %w", err).Fix(mend)
	}
	return nil
}

// oneRow feeds the start payload to a trigger that emits nothing by itself.
type oneRow struct {
	*source
	payload message.Payload
}

func (oneRow) Interrupt() {}

func (s oneRow) Read(batch []drive.Row) ([]drive.Row, error) {
	var row drive.Row
	if err := s.convert(s.payload, &row); err != nil {
		return batch, err
	}
	if !s.admit(&row) {
		return batch, io.EOF
	}
	return append(batch, row), io.EOF
}
