package runner

import (
	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/wire"
)

// shortcuts turn a shift's usual input straight into its output's record: see engine.Shortcut.
// That is JSON in and JSON out, and has the same bytes as one that was pushed.
type shortcuts struct {
	shift      *shift
	byTrigger  []*engine.Shortcut
	knownNames int // how many the bus had registered at the last look
}

// exit is what the outputs that come one way, and have one type, have in common. It is the note of an engine.Stop.
type exit struct {
	*wire.Mould
	typeName   string
	knownNames int
	provenance wire.Provenance // what the mould has
}

func newShortcuts(s *shift) *shortcuts {
	c := &shortcuts{shift: s}
	for _, t := range s.triggers {
		c.byTrigger = append(c.byTrigger, s.run.Shortcut(t.node))
	}
	return c
}

// take reports whether it has done all that pushing the feed's input would have.
func (c *shortcuts) take(trigger int, r wire.Record, origin *engine.Origin) bool {
	if c == nil || !c.byTrigger[trigger].Worthwhile() {
		return false
	}
	s, way, input := c.shift, c.byTrigger[trigger], wire.PartsOf(&c.shift.input)
	identity, route, bare := input.Bare()
	if !bare || !r.Type().JSON() || r.Voided() || r.Time() < 0 || s.crowded || s.fault != nil || len(s.batch.Records) >= mostOutputBytes ||
		!way.Try(&input.Header, route, input.Payload.Bytes(), false) {
		return false
	}
	if end := way.End; end.Terminal != nil {
		e := c.exitAt(end)
		if e == nil {
			return false
		}
		if p := &e.provenance; p.Hops != origin.Hops+1 || p.Trail != origin.Trail {
			p.Hops, p.Trail = origin.Hops+1, origin.Trail
			e.SetProvenance(p)
		}
		h := &e.Header
		h.Topic.Source, h.Topic.Group, h.Topic.ID = end.Topic.Source, end.Topic.Group, end.Topic.ID
		h.CauseSequenceNumber, h.ApplicationSequenceNumber = origin.Cause, s.at.Outputs+1
		id, trace := s.triggers[trigger].node.Identity(origin.Seed)
		records, blank := e.Append(s.batch.Records, way.Payload)
		if len(records)-len(s.batch.Records) > s.runner.options.MaxMessageBytes {
			return false
		}
		blank.SetID(id.High, id.Low)
		blank.SetTimestamp(r.Time())
		if blank.SetTraceID(trace.High, trace.Low); identity != nil {
			blank.KeepTraceID(identity)
		}
		s.batch.Records = records
		s.batch.Count++
		s.at.Outputs++
	}
	way.Take()
	return true
}

// exitAt returns nil unless the message is published as a value, under a type that holds JSON.
func (c *shortcuts) exitAt(end *engine.Stop) *exit {
	s := c.shift
	c.knownNames += len(s.runner.bus.Names.Since(c.knownNames))
	if e, _ := end.Note.(*exit); e != nil && e.knownNames == c.knownNames && e.typeName == end.Topic.Type {
		return e
	}
	s.names.Refresh()
	t, publishes := end.Terminal.Options.(*terminalOptions)
	id, found := s.names.TypeID(end.Topic.Type)
	if !publishes || t.void || !found || id.Schema() != wire.SchemaJSON {
		return nil
	}
	e, _ := end.Note.(*exit)
	if e == nil {
		e = &exit{Mould: wire.NewMould(end.Route), provenance: s.provenance(t, 0, "", end.Attempts, s.nodesPassed(end.Route))}
		e.Header.CacheMode, e.Header.Editable, end.Note = t.cacheMode, t.editable, e
		e.SetProvenance(&e.provenance)
	}
	e.Type, e.typeName, e.knownNames = id, s.names.Type(id), c.knownNames
	return e
}
