package expr

import (
	"github.com/ordo-bus/ordo/internal/expr/jsonwalk"
	"github.com/ordo-bus/ordo/message"
)

// Scope is what expressions and placeholders can see. The zero Scope is ready,
// and shows an empty message. Keep one per goroutine and reuse it: it holds the
// memory that lets evaluation run without allocating.
type Scope struct {
	_ noCopy

	// Start is the run's start payload, read by ${start.x}.
	Start Value
	// Run is read by ${context.x}, and picks among secrets of one name.
	Run Run
	// Environment supplies variables and secrets. Nil means those of the process.
	Environment *Environment
	// Secrets is told of each secret handed out. Nil means a set of the Scope's own.
	Secrets *Secrets

	message   *message.Message
	variables []Member
	// bare stands in for message, and outgrown says that it was not enough: see SetBare.
	bare     *message.Header
	outgrown bool
	header   message.Header // scratch

	payload     Value
	payloadRead bool
	index       jsonwalk.Index // of payload, when indexed is set
	indexed     bool
	metadata    Value // null until it is read

	element Value // the item that the innermost selection or projection is at
	meter   meter
	scratch []byte
	kept    []byte // the chunk that short strings are cut from; never overwritten
}

// Run names where an evaluation takes place. An empty field is absent.
type Run struct {
	SessionID, WorkflowID, ExecutionID, NodeID string
}

// noCopy makes go vet report a copied Scope, which would share its chunk.
type noCopy struct{}

func (*noCopy) Lock()   {}
func (*noCopy) Unlock() {}

var emptyMessage message.Message

// SetMessage makes m the root of what is evaluated next; nil is an empty
// message. Call it again whenever *m, or the bytes under its payload, change.
func (s *Scope) SetMessage(m *message.Message) {
	s.message, s.metadata, s.payloadRead, s.indexed = m, Value{}, false, false
	s.bare = nil
}

// SetBare is SetMessage for only a header and a payload, which must be valid and
// compact JSON. Nothing else of the message is known: see [Scope.Outgrown].
func (s *Scope) SetBare(header *message.Header, payload []byte) {
	s.message, s.bare, s.outgrown = nil, header, false
	s.metadata, s.payload, s.payloadRead, s.indexed = Value{}, FromJSON(payload), true, false
}

// CheckBare is SetBare for text that has not been checked, which takes the same pass
// as finding its fields. It returns the text as valid and compact JSON, or else nil.
func (s *Scope) CheckBare(header *message.Header, text []byte) []byte {
	indexed := s.index.Check(text)
	if !indexed {
		payload, _ := message.ParseJSON(text)
		text = payload.Bytes()
	}
	s.SetBare(header, text)
	s.indexed = indexed
	return text
}

// Outgrown reports whether anything since SetBare has asked for more than it gave. Every answer since is then void.
func (s *Scope) Outgrown() bool { return s.outgrown }

// SetDerived is SetMessage for a caller who knows that the bytes of the previous
// message's payload have not been overwritten since it was set, as when one node
// hands its input to the next. If m has that very payload, it is not walked again.
func (s *Scope) SetDerived(m *message.Message) {
	if m != nil && s.indexed && s.bare == nil {
		if payload := m.Payload(); payload.IsJSON() && sameMemory(shared(payload.Bytes()), s.payload.raw()) {
			s.message, s.metadata = m, Value{}
			return
		}
	}
	s.SetMessage(m)
}

// SetVariable gives #name a value until it is set again; an unset one is null.
// #payload, #metadata, #root and #this are always there and cannot be set.
func (s *Scope) SetVariable(name string, v Value) {
	for i := range s.variables {
		if s.variables[i].Key == name {
			s.variables[i].Value = v
			return
		}
	}
	s.variables = append(s.variables, Member{name, v})
}

func (s *Scope) variable(name string) Value {
	for _, variable := range s.variables {
		if variable.Key == name {
			return variable.Value
		}
	}
	return Value{}
}

func (s *Scope) current() *message.Message {
	if s.message == nil {
		s.outgrown = s.bare != nil
		return &emptyMessage
	}
	return s.message
}

func (s *Scope) currentHeader() *message.Header {
	if s.bare != nil {
		return s.bare
	}
	s.header = s.current().Header()
	return &s.header
}

// Payload returns the message's payload. An empty one, as on a void, is null;
// plain bytes and malformed JSON are an error.
func (s *Scope) Payload() (Value, error) {
	if s.payloadRead {
		return s.payload, nil
	}
	payload := s.current().Payload()
	text, err := payload.JSON()
	if err != nil && payload.Size() > 0 {
		return Value{}, fail("the payload cannot be read: %w", err).fix("give the message a JSON payload")
	}
	s.payload, s.payloadRead = FromJSON(text), true
	return s.payload, nil
}

// Metadata returns the message's labels as a map.
func (s *Scope) Metadata() Value {
	if s.metadata.IsNull() {
		var buffer [longestShared]byte // not the scratch, which a template may be filling
		s.metadata = fromJSON(s.keep(s.current().Metadata().AppendJSON(buffer[:0])))
	}
	return s.metadata
}

// field is Value.Field, metered, and by the index when v is the payload.
func (s *Scope) field(v Value, name string) (Value, bool) {
	if v.form == formJSONMap && s.payloadRead && s.payload.form == formJSONMap && sameMemory(v.raw(), s.payload.raw()) {
		if !s.indexed {
			s.meter.spend(v.weight())
			s.index.Build(v.raw())
			s.indexed = true
		}
		if s.index.Usable() {
			return foundJSON(s.index.Field(name))
		}
	}
	if !s.meter.spend(v.weight()) {
		return Value{}, false
	}
	return v.Field(name)
}

// Strings up to longestShared are cut from a chunk, so many of them cost one allocation.
const longestShared, largestChunk = 512, 8 << 10

// keep returns a lasting copy of text.
func (s *Scope) keep(text []byte) string {
	if len(text) > longestShared {
		return string(text)
	}
	if len(text) > cap(s.kept)-len(s.kept) {
		s.kept = make([]byte, 0, min(largestChunk, 2*max(cap(s.kept), len(text))))
	}
	start := len(s.kept)
	s.kept = append(s.kept, text...)
	return shared(s.kept[start:])
}

// keepScratch takes back s.scratch, once filled, and returns what it holds as a lasting string.
func (s *Scope) keepScratch(filled []byte) string {
	if len(filled) > longestShared {
		s.scratch = nil
		return shared(filled)
	}
	s.scratch = filled[:0]
	return s.keep(filled)
}
