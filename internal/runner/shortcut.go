package runner

import (
	"strings"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// shortcuts turn a shift's usual input straight into its output's record: see engine.Shortcut.
// That is JSON in and JSON out, and has the same bytes as one that was pushed.
type shortcuts struct {
	shift     *shift
	byTrigger []*engine.Shortcut

	exits      map[exitKey]*exit
	last       *exit
	knownNames int // how many the bus had registered when the exits were made
}

// exitKey is one way out of the workflow.
type exitKey struct {
	terminal *engine.Node
	route    message.Route
	typeName string
}

// exit is what the outputs that leave one way have in common.
type exit struct {
	exitKey
	*wire.Mould
	provenance wire.Provenance // what the mould has
}

func newShortcuts(s *shift) *shortcuts {
	c := &shortcuts{shift: s, exits: map[exitKey]*exit{}}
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
	if way.Terminal != nil {
		e := c.exitOf(way)
		if e == nil {
			return false
		}
		if p := &e.provenance; p.Hops != origin.Hops+1 || p.Trail != origin.Trail {
			p.Hops, p.Trail = origin.Hops+1, origin.Trail
			e.SetProvenance(p)
		}
		h := &e.Header
		h.Topic.Source, h.Topic.Group, h.Topic.ID = way.Topic.Source, way.Topic.Group, way.Topic.ID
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

// exitOf returns nil unless the message is published as a value, under a type that holds JSON.
func (c *shortcuts) exitOf(way *engine.Shortcut) *exit {
	const mostKept = 1024
	s := c.shift
	if learnt := len(s.runner.bus.Names.Since(c.knownNames)); learnt > 0 || len(c.exits) == mostKept {
		c.knownNames, c.last = c.knownNames+learnt, nil
		clear(c.exits)
	}
	key := exitKey{way.Terminal, way.Route, way.Topic.Type}
	if c.last == nil || c.last.exitKey != key {
		if c.last = c.exits[key]; c.last == nil {
			c.last = c.newExit(way)
		}
	}
	return c.last
}

func (c *shortcuts) newExit(way *engine.Shortcut) *exit {
	s := c.shift
	s.names.Refresh()
	t, publishes := way.Terminal.Options.(*terminalOptions)
	id, found := s.names.TypeID(way.Topic.Type)
	if !publishes || t.void || !found || id.Schema() != wire.SchemaJSON {
		return nil
	}
	e := &exit{
		exitKey{way.Terminal, way.Route, strings.Clone(way.Topic.Type)}, wire.NewMould(id, way.Route),
		s.provenance(t, 0, "", way.Attempts, s.nodesPassed(way.Route)),
	}
	e.Header.CacheMode, e.Header.Editable = t.cacheMode, t.editable
	e.SetProvenance(&e.provenance)
	c.exits[e.exitKey] = e
	return e
}
