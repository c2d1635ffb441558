package client

import (
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

// registration is a question to the server about a name, on the publisher's connection.
type registration struct {
	schema   uint32
	answered bool
	refusal  error
}

// resolved is the id that an entry got, which the next one usually gets too.
type resolved struct {
	name  string
	given wire.TypeID // in its header
	id    wire.TypeID
}

// declare says that a [Type] has registered an id. A message that bears it is published under it, or not at all.
func (p *publisher) declare(name string, id wire.TypeID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.declared[id], p.last = name, resolved{}
}

// forgetType makes the next message under a retired type's name ask for its id again.
func (p *publisher) forgetType(id wire.TypeID) {
	p.doubts.Add(1)
	if p.last = (resolved{}); p.names == nil {
		return
	}
	name := p.names.Type(id)
	if now, _ := p.names.TypeID(name); now == id {
		p.names.Add(wire.Name{Text: name})
		p.forgot = true
	}
}

// learn takes the names that the connection has been told.
func (p *publisher) learn(l *link) {
	if p.link != l || p.forgot || l.tooMuchNews || p.names.Learn(l.news) != nil {
		p.names = l.names.Clone()
	}
	p.last, p.forgot, l.news, l.tooMuchNews = resolved{}, false, l.news[:0], false
}

// resolve gives each entry its type's id, or returns the registration to wait for.
func (p *publisher) resolve(entries []entry) *registration {
	for i := range entries {
		e := &entries[i]
		h := &e.Header
		if h.Topic.Type == p.last.name && wire.NewTypeID(h.PayloadSchemaID, h.PayloadTemplateID) == p.last.given {
			e.Type = p.last.id
		} else if i > 0 && h.Voided && entries[i-1].strayVoid && entries[i-1].Header.Topic.Type == h.Topic.Type {
			e.Type, e.strayVoid = entries[i-1].Type, true
		} else if e.asked = p.lookUp(e); e.asked != nil {
			return e.asked
		}
	}
	return nil
}

func (p *publisher) lookUp(e *entry) *registration {
	name, given := e.Header.Topic.Type, wire.NewTypeID(e.Header.PayloadSchemaID, e.Header.PayloadTemplateID)
	id, found := p.names.TypeID(name)
	answered := e.asked != nil && e.asked.answered
	switch declared := p.declared[given] == name; {
	case declared && p.names.Type(given) == name:
		id = given
	case declared && answered && e.asked.schema == wire.SchemaNone:
		p.doubts.Add(1)
		return &registration{refusal: problem.New(problem.TypeRetired, "the server no longer has the type that the message was made for").
			In("%s", e.Header.Topic).Fix("publish the value again")}
	case declared:
		return p.register(name, wire.SchemaNone)
	case found:
	case e.Header.Voided:
		// A void must not decide what a name holds. Any other client may take the name, so the id is not kept.
		if id, found = p.names.LatestTypeID(name); !found || !answered && !e.strayVoid {
			return p.register(name, wire.SchemaVoid)
		}
		e.Type, e.strayVoid = id, true
		return nil
	case e.json:
		return p.register(name, wire.SchemaJSON)
	default:
		return p.register(name, wire.SchemaBytes)
	}
	e.Type, p.last = id, resolved{name, given, id}
	return nil
}

func hasStrayVoid(entries []entry) bool {
	for i := range entries {
		if entries[i].strayVoid {
			return true
		}
	}
	return false
}

// retriesStrayVoid reports whether a frame of only these entries was refused because another client took
// a void's name first, and readies them to go again. Otherwise it leaves a Send's refusal for the next flush.
func (p *publisher) retriesStrayVoid(f *frame, entries []entry, pipelined bool, tries int) bool {
	const mostTries = 3 // each further one takes another retirement
	p.mu.Lock()
	defer p.mu.Unlock()
	if f.pipelined = pipelined; !f.answered.Load() || f.outcomes[0].Refusal == nil {
		return false
	}
	o := f.outcomes[0]
	if o.Refusal.Code != problem.TypeRetired || !entries[min(o.Culprit, o.Count-1)].strayVoid || tries == mostTries {
		p.noteSendFailure(f)
		return false
	}
	for i := range entries {
		e := &entries[i]
		if e.asked, e.strayVoid = nil, false; e.counted {
			e.Header.ApplicationSequenceNumber = 0
		}
	}
	return true
}

func (p *publisher) register(name string, schema uint32) *registration {
	r := p.registering[name]
	if r == nil {
		r = &registration{schema: schema}
		p.registering[name] = r
		p.control = wire.Register{Name: name, Schema: r.schema}.Append(p.control)
		p.wakeWriter()
	}
	return r
}

func (p *publisher) registered(l *link, body []byte) error {
	name, refusal, err := wire.ReadRegistered(body)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if r := p.registering[name]; r != nil {
		// A look-up that finds nothing has its answer in the names.
		if r.answered = true; refusal != nil && (refusal.Code != problem.NotFound || r.schema != wire.SchemaNone) {
			r.refusal = refusal
		}
	}
	delete(p.registering, name)
	p.learn(l)
	p.announce()
	return nil
}
