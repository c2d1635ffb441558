package runner

import (
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

const lookupType, missingPort = "BUS_LOOKUP", "missing"

type lookupOptions struct {
	topic *expr.FilterTemplate
	into  node.Into
}

// looker is what a run's host must be for BUS_LOOKUP to find anything in it.
type looker interface {
	// lookUp returns the cached values that the filter selects, in sequence order, with their payloads decoded.
	lookUp(c node.Call, filter message.Filter) ([]message.Message, error)
}

var busLookup = node.Define(lookupType, node.Processor,
	"Reads the cache as it was at the triggering message. A message that finds nothing leaves unchanged on the port missing.",
	func(o *lookupOptions, f *node.Fields) {
		f.TopicFilter(&o.topic, "topic", "What to read, with ${...} placeholders but a literal Type. A filter gives a list of payloads.").Required()
		o.into.Declare(f)
	},
	func(o *lookupOptions, s *node.Setup) node.Plan {
		if name, literal := o.topic.LiteralType(); !literal {
			s.Refuse("topic", "write the Type out, as in Price/${payload.market}/*/${payload.sku}", "the Type of a lookup cannot be * or hold a placeholder")
		} else if (message.Topic{Type: name}).Reserved() {
			s.Refuse("topic", "name an application's type", "a workflow cannot read %s, which is Ordo's own", name)
		}
		return node.Plan{Ports: []string{node.DefaultPort, missingPort}, Handle: o.handle}
	},
)

func (o *lookupOptions) handle(c node.Call) error {
	filter, err := o.topic.Eval(c.Scope())
	if err != nil {
		return err
	}
	var found []message.Message
	// Away from a server there is no cache.
	if host, onBus := c.Run().Host.(looker); onBus {
		if found, err = host.lookUp(c, filter); err != nil {
			return err
		}
	}
	if len(found) == 0 {
		c.Forward(missingPort)
		return nil
	}
	values, numbers := make([]expr.Value, len(found)), make([]uint64, len(found))
	for i := range found {
		text, err := found[i].Payload().JSON()
		if numbers[i] = found[i].Header().SequenceNumber; err != nil {
			return node.IllegalArgument.Errorf("message %d (%s) cannot be put into a payload: %w", numbers[i], found[i].Topic(), err)
		}
		values[i] = expr.FromJSON(text)
	}
	for _, number := range numbers {
		c.Uses(number)
	}
	if o.topic.HasWildcard() {
		return o.into.Emit(c, node.DefaultPort, expr.List(values...))
	}
	return o.into.Emit(c, node.DefaultPort, values[0])
}

// lookups is what a shift keeps for its BUS_LOOKUP nodes.
type lookups struct {
	filters []message.Filter // all that they could read
	// Each past is read from the journal when it is first needed.
	stream  *past // follows the stream
	atStart *past // for the messages of CACHE triggers

	floorAt time.Time // when progress.Floor was last worked out
}

func newLookups(w *engine.Workflow) (l lookups) {
	for _, n := range w.Nodes {
		if filter, found := lookupFilter(n); found {
			l.filters = append(l.filters, filter)
		}
	}
	return l
}

// lookupFilter returns what a node could look up, itself or as the node inside a loop.
func lookupFilter(n *engine.Node) (_ message.Filter, found bool) {
	typeName, config := n.Type.Name, n.Definition.Config
	for typeName != lookupType {
		inner := config.Get("targetPluginId")
		if config = config.Get("targetConfig"); inner == nil || config == nil || config.Kind != document.Object {
			return message.Filter{}, false
		}
		typeName = inner.Text
	}
	// The parts before the first placeholder are fixed.
	text := config.Get("topic").Text
	if at := strings.Index(text, "${"); at >= 0 {
		parts := strings.SplitN(text[:at], "/", 4)
		text = strings.Join(parts[:len(parts)-1], "/")
	}
	filter, err := message.ParseFilter(text)
	return filter, err == nil
}

// observe keeps the stream's past up to date, before a record goes to the triggers.
func (s *shift) observe(r wire.Record) {
	if p := s.lookups.stream; p != nil && r.Sequence() > p.through {
		if s.remember(p, r); p.overgrown() {
			p.prune(s.pins())
		}
	}
}

func (s *shift) remember(p *past, r wire.Record) {
	topic := r.Topic(s.typeName(r.Type()))
	if r.Type() == wire.TypeEviction || r.TouchesCache() && selects(s.lookups.filters, &topic) {
		p.add(r, topic.Type)
	}
	p.through = max(p.through, r.Sequence())
}

// asOf returns the number that a message sees the cache as of.
func (s *shift) asOf(m *message.Message, cause uint64) (_ uint64, cached bool) {
	if cause <= s.at.Start {
		has := func(from string) bool {
			return slices.ContainsFunc(s.triggers, func(t *trigger) bool { return t.from == from })
		}
		if cached = m.Header().MessageType == message.Cached || has(fromCache) && !has(fromStart); cached {
			cause = s.at.Start
		}
	}
	if cause <= s.at.Lenient {
		cause = max(cause, s.runner.bus.Journal.Oldest()-1)
	}
	return cause, cached
}

// pins returns, in order, the numbers that unfinished messages may yet look up as of.
func (s *shift) pins() (pins []uint64) {
	for item := range s.run.Bound(func(n *engine.Node) bool { _, found := lookupFilter(n); return found }) {
		asOf, _ := s.asOf(&item.Message, item.Cause)
		pins = append(pins, asOf)
	}
	slices.Sort(pins)
	return slices.Compact(pins)
}

// floor returns progress.Floor. Finding it costs time in proportion to what the run holds, so it lags.
func (s *shift) floor() uint64 {
	const lag = 5 * time.Second
	switch l := &s.lookups; {
	case len(l.filters) == 0 || s.run.Unfinished() == 0:
		if s.at.Cached >= s.at.Start {
			l.atStart = nil
		}
		return 0
	case s.at.Floor == 0 && time.Since(l.floorAt) < lag:
		return max(1, s.committed.Load().keepFrom()-1) // nothing was unfinished then
	case time.Since(l.floorAt) < lag:
		return s.at.Floor
	default:
		l.floorAt = time.Now()
		return max(1, slices.Min(append(s.pins(), s.at.Through)))
	}
}

func (s *shift) lookUp(c node.Call, filter message.Filter) ([]message.Message, error) {
	input := node.Item{Message: c.Input(), Provenance: c.Provenance()}
	asOf, cached := s.asOf(&input.Message, input.Cause)
	p, err := s.pastAt(asOf, cached)
	if err != nil {
		// No policy may turn this into a dropped message.
		s.fail(err, "", &input)
		return nil, node.RunAborted.Errorf("the cache as of message %d cannot be read: %w", asOf, err)
	}
	records := p.find(filter, asOf)
	found := make([]message.Message, len(records))
	for i, r := range records {
		if found[i], err = s.asJSON(s.decoder.Decode(r, message.Cached, 0), r.Type()); err != nil {
			return nil, node.IllegalArgument.Errorf("message %d (%s) cannot be decoded: %w", r.Sequence(), found[i].Topic(), err)
		}
	}
	return found, nil
}

func (s *shift) pastAt(asOf uint64, cached bool) (_ *past, err error) {
	l := &s.lookups
	if cached {
		if l.atStart == nil || l.atStart.through != asOf {
			l.atStart, err = s.readPast([]uint64{asOf}, asOf)
		}
		return l.atStart, err
	}
	if p := l.stream; p == nil || !p.knows(asOf) || asOf > max(p.through, s.at.Through) {
		oldest := s.runner.bus.Journal.Oldest() - 1
		pins := append(slices.DeleteFunc(s.pins(), func(pin uint64) bool { return pin < oldest }), asOf, max(s.at.Through, oldest))
		slices.Sort(pins)
		// A record that is in hand lies just beyond the position, and will not be observed again.
		head, _ := s.runner.bus.Relay.Head()
		l.stream, err = s.readPast(pins, max(asOf, min(s.at.Through+1, head.Sequence)))
	}
	return l.stream, err
}

// readPast reads the cache as of the first pin, and the journal from there through a number.
func (s *shift) readPast(pins []uint64, through uint64) (*past, error) {
	select {
	case s.runner.rereading <- struct{}{}:
		defer func() { <-s.runner.rereading }()
	case <-s.ctx.Done():
		return nil, s.ctx.Err()
	}
	snapshot, err := s.runner.bus.CacheAsOf(pins[0])
	if err != nil {
		return nil, err
	}
	s.names.Refresh()
	p := newPast(pins[0], pins)
	for r, _ := snapshot.Next(); r != nil; r, _ = snapshot.Next() {
		s.remember(p, r)
	}
	if snapshot.Close(); pins[0] < through {
		err = s.replayInto(p, pins, through)
	}
	if p.through = through; err != nil {
		return nil, err
	}
	return p, nil
}

func (s *shift) replayInto(p *past, pins []uint64, through uint64) error {
	subscription, err := s.runner.bus.Relay.Subscribe(s.ctx, "workflow "+s.name.String(), &wire.Subscribe{Filters: s.lookups.filters, From: pins[0] + 1, To: through})
	if err != nil {
		return err
	}
	defer subscription.Close()
	for {
		data, err := subscription.Next(s.ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for kind, body := range wire.Frames(data) {
			if kind != wire.KindLive {
				continue
			}
			_, _, records, err := wire.ReadLive(body)
			if err != nil {
				return problem.From(err, problem.Internal)
			}
			for r := range wire.Records(records) {
				if s.remember(p, r); p.overgrown() {
					p.prune(pins)
				}
			}
		}
	}
}
