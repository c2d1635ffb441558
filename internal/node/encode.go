package node

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/ordo-bus/ordo/internal/hops"
	"github.com/ordo-bus/ordo/message"
)

// Encoder appends the values of a saved run. What it writes is stored: the host
// that stores it must change its format's version when a layout here changes.
type Encoder []byte

// Uint appends numbers.
func (e Encoder) Uint(numbers ...uint64) Encoder {
	for _, n := range numbers {
		e = binary.AppendUvarint(e, n)
	}
	return e
}

// Int appends a signed number.
func (e Encoder) Int(n int64) Encoder { return binary.AppendVarint(e, n) }

// Count appends a number that is not negative.
func (e Encoder) Count(n int) Encoder { return e.Uint(uint64(n)) }

// Bool appends true or false.
func (e Encoder) Bool(b bool) Encoder {
	if b {
		return append(e, 1)
	}
	return append(e, 0)
}

// Flags appends two of them. With the second false it is Bool, so a layout can gain an optional part.
func (e Encoder) Flags(first, second bool) Encoder {
	if e = e.Bool(first); second {
		e[len(e)-1] |= 2
	}
	return e
}

// Text appends strings.
func (e Encoder) Text(texts ...string) Encoder {
	for _, text := range texts {
		e = append(e.Count(len(text)), text...)
	}
	return e
}

// Bytes appends a slice, and tells nil from empty.
func (e Encoder) Bytes(data []byte) Encoder {
	if data == nil {
		return e.Count(0)
	}
	return append(e.Count(len(data)+1), data...)
}

// Time appends a moment, or the zero time.
func (e Encoder) Time(t time.Time) Encoder {
	if e = e.Bool(!t.IsZero()); t.IsZero() {
		return e
	}
	return e.Int(t.Unix()).Count(t.Nanosecond())
}

// Numbers appends a list.
func (e Encoder) Numbers(numbers []uint64) Encoder { return e.Count(len(numbers)).Uint(numbers...) }

// Seed appends a seed.
func (e Encoder) Seed(s Seed) Encoder {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(e, s.High), s.Low)
}

// Labels appends metadata.
func (e Encoder) Labels(labels message.Metadata) Encoder {
	if labels.IsZero() {
		return e.Bytes(nil)
	}
	return e.Bytes(labels.AppendJSON(nil))
}

// Route appends a route.
func (e Encoder) Route(r message.Route) Encoder {
	history := r.History()
	return e.Text(r.WorkflowID(), r.SourceNodeID(), r.SourcePort()).Count(len(history)).Text(history...)
}

// Error appends an error's class and text, but not its causes. It may be nil.
func (e Encoder) Error(err error) Encoder {
	if err != nil {
		for class := ClassOf(err); class != nil; class = class.Super {
			e = e.Text(class.Name)
		}
		return e.Text("", err.Error())
	}
	return e.Text("")
}

// Message appends all of a message.
func (e Encoder) Message(m *message.Message) Encoder {
	h, v, payload := m.Header(), m.Envelope(), m.Payload()
	if e = e.Bool(h.Topic != message.Topic{}); h.Topic != (message.Topic{}) {
		e = e.Text(h.Topic.Type, h.Topic.Source, h.Topic.Group, h.Topic.ID, h.ApplicationName).
			Uint(h.SequenceNumber, h.ApplicationSequenceNumber, h.CauseSequenceNumber).
			Int(h.SequencerNanoTime).Int(h.RelayNanoTime-h.SequencerNanoTime).Int(h.PublicationNanoTime-h.SequencerNanoTime).
			Uint(uint64(h.ApplicationID), uint64(h.PayloadSchemaID), uint64(h.PayloadTemplateID), uint64(h.MessageType), uint64(h.CacheMode)).
			Bool(h.Voided).Bool(h.Editable)
	}
	e = e.Text(v.ID, v.TraceID, v.CorrelationID, v.SequenceID, v.ReplyTo, v.FormatIndicator, v.OrigDest, v.FailureReason, v.ExceptionDetail).
		Time(v.Timestamp).Labels(v.Metadata).Int(int64(v.SequenceNumber)).Int(int64(v.SequenceSize)).
		Int(v.Expiration).Int(int64(v.Priority)).Int(int64(v.RetryCount)).Bool(v.ControlMessage).
		Route(m.Route()).Numbers(m.Inputs())
	parent, state := m.TraceParent()
	if e = e.Flags(payload.IsJSON(), parent != "").Bytes(payload.Bytes()); parent != "" {
		e = e.Text(parent, state)
	}
	return e
}

// Item appends a message with its provenance.
func (e Encoder) Item(item *Item) Encoder {
	return e.Message(&item.Message).Seed(item.Seed).Uint(item.Cause).Numbers(item.Inputs).Numbers(item.Lookups).
		Count(item.Hops).Text(item.Trail).Count(item.Attempts).Count(item.Part).Split(item.Split)
}

// Split appends a split, which may be nil, with those around it.
func (e Encoder) Split(s *Split) Encoder {
	if e = e.Bool(s != nil); s == nil {
		return e
	}
	return e.Seed(s.Key).Count(s.Size).Item(&s.Parent)
}

// Decoder reads what an Encoder wrote, sharing its bytes. After a fault each
// read gives zero, so a caller reads all it wants and then asks Err once.
type Decoder struct {
	rest   []byte
	broken bool
	depth  int             // of the splits being read
	splits map[Seed]*Split // so that the parts of one split share it again
}

// Read starts on new data. A fault in earlier data is remembered.
func (d *Decoder) Read(data []byte) *Decoder {
	d.rest = data
	return d
}

// More reports whether anything is left to read.
func (d *Decoder) More() bool { return len(d.rest) > 0 }

// Err reports whether any read has failed.
func (d *Decoder) Err() error {
	if d.broken {
		return errors.New("a value is cut short or malformed")
	}
	return nil
}

func (d *Decoder) fail() { d.rest, d.broken = nil, true }

func (d *Decoder) take(size uint64) []byte {
	if size > uint64(len(d.rest)) {
		d.fail()
		return nil
	}
	data := d.rest[:size:size]
	d.rest = d.rest[size:]
	return data
}

// Uint reads a number.
func (d *Decoder) Uint() uint64 {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 {
		d.fail()
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

// Int reads a signed number.
func (d *Decoder) Int() int64 {
	n := d.Uint()
	return int64(n>>1) ^ -int64(n&1)
}

// Count reads what Encoder.Count wrote.
func (d *Decoder) Count() int { return int(d.Uint()) }

// AtMost is Count for one of a few known numbers.
func (d *Decoder) AtMost(most int) int {
	n := d.Uint()
	if n > uint64(most) {
		d.fail()
		return 0
	}
	return int(n)
}

// Length is Count for the length of a list whose items follow.
func (d *Decoder) Length() int {
	n := d.Uint()
	if n > uint64(len(d.rest)) {
		d.fail()
		return 0
	}
	return int(n)
}

// Bool reads true or false.
func (d *Decoder) Bool() bool { return d.Uint() != 0 }

// Flags reads two of them.
func (d *Decoder) Flags() (first, second bool) {
	bits := d.Uint()
	return bits&1 != 0, bits&2 != 0
}

// Text reads one string.
func (d *Decoder) Text() string { return string(d.take(d.Uint())) }

// Bytes reads a slice.
func (d *Decoder) Bytes() []byte {
	if size := d.Uint(); size > 0 {
		return d.take(size - 1)
	}
	return nil
}

// Time reads a moment.
func (d *Decoder) Time() time.Time {
	if !d.Bool() {
		return time.Time{}
	}
	return time.Unix(d.Int(), int64(d.Uint())).UTC()
}

// Numbers reads a list.
func (d *Decoder) Numbers() (numbers []uint64) {
	for range d.Length() {
		numbers = append(numbers, d.Uint())
	}
	return numbers
}

// Seed reads a seed.
func (d *Decoder) Seed() Seed {
	if data := d.take(16); data != nil {
		return Seed{binary.BigEndian.Uint64(data), binary.BigEndian.Uint64(data[8:])}
	}
	return Seed{}
}

// Labels reads metadata.
func (d *Decoder) Labels() (labels message.Metadata) {
	if text := d.Bytes(); text != nil {
		var err error
		if labels, err = message.ParseMetadata(text); err != nil {
			d.fail()
		}
	}
	return labels
}

// Route reads a route.
func (d *Decoder) Route() message.Route {
	workflowID, nodeID, port := d.Text(), d.Text(), d.Text()
	history := make([]string, d.Length())
	for i := range history {
		history[i] = d.Text()
	}
	return hops.New[message.Route](workflowID, nodeID, port, history)
}

// Exception reads what Encoder.Error wrote.
func (d *Decoder) Exception() error {
	var class *Class
	for next, name := &class, d.Text(); name != ""; name = d.Text() {
		*next = &Class{Name: name}
		next = &(*next).Super
	}
	switch {
	case class == nil:
		return nil
	case class.Name == RunAborted.Name:
		class = RunAborted // the engine knows it by identity
	}
	return &Exception{Class: class, Text: d.Text()}
}

// Message reads a message.
func (d *Decoder) Message() message.Message {
	var h message.Header
	if d.Bool() {
		h.Topic.Type, h.Topic.Source, h.Topic.Group, h.Topic.ID, h.ApplicationName = d.Text(), d.Text(), d.Text(), d.Text(), d.Text()
		h.SequenceNumber, h.ApplicationSequenceNumber, h.CauseSequenceNumber = d.Uint(), d.Uint(), d.Uint()
		h.SequencerNanoTime = d.Int()
		h.RelayNanoTime, h.PublicationNanoTime = h.SequencerNanoTime+d.Int(), h.SequencerNanoTime+d.Int()
		h.ApplicationID, h.PayloadSchemaID, h.PayloadTemplateID = uint32(d.Uint()), uint32(d.Uint()), uint32(d.Uint())
		h.MessageType, h.CacheMode, h.Voided, h.Editable = message.Delivery(d.Uint()), message.CacheMode(d.Uint()), d.Bool(), d.Bool()
	}
	envelope := message.Envelope{
		ID: d.Text(), TraceID: d.Text(), CorrelationID: d.Text(), SequenceID: d.Text(), ReplyTo: d.Text(), FormatIndicator: d.Text(),
		OrigDest: d.Text(), FailureReason: d.Text(), ExceptionDetail: d.Text(),
		Timestamp: d.Time(), Metadata: d.Labels(), SequenceNumber: int(d.Int()), SequenceSize: int(d.Int()),
		Expiration: d.Int(), Priority: int(d.Int()), RetryCount: int(d.Int()), ControlMessage: d.Bool(),
	}
	route, inputs := d.Route(), d.Numbers()
	isJSON, hasSpan := d.Flags()
	payload := message.Bytes(d.Bytes())
	if isJSON {
		payload = message.JSON(payload.Bytes())
		if checked, err := payload.Checked(); err == nil {
			payload = checked
		}
	}
	m := message.New(h.Topic, payload).WithHeader(h).WithRoute(route)
	if hasSpan {
		m = m.WithTraceParent(d.Text(), d.Text())
	}
	if m = m.WithEnvelope(envelope); inputs != nil {
		m = m.WithInputs(inputs...)
	}
	return m
}

// Item reads a message with its provenance.
func (d *Decoder) Item() Item {
	return Item{Message: d.Message(), Provenance: Provenance{
		Seed: d.Seed(), Cause: d.Uint(), Inputs: d.Numbers(), Lookups: d.Numbers(),
		Hops: d.Count(), Trail: d.Text(), Attempts: d.Count(), Part: d.Count(), Split: d.Split(),
	}}
}

// Split reads a split, or nil.
func (d *Decoder) Split() *Split {
	if !d.Bool() {
		return nil
	}
	const mostNested = 4096 // far more than a workflow has splitters, and far less than a stack holds
	if d.depth++; d.depth > mostNested {
		d.fail()
	}
	s := &Split{Key: d.Seed(), Size: d.Count(), Parent: d.Item()}
	d.depth--
	if known := d.splits[s.Key]; known != nil {
		return known
	}
	if d.splits == nil {
		d.splits = map[Seed]*Split{}
	}
	d.splits[s.Key] = s
	return s
}
