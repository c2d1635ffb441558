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
	c.Uses(numbers...)
	if o.topic.HasWildcard() {
		return o.into.Emit(c, node.DefaultPort, expr.List(values...))
	}
	return o.into.Emit(c, node.DefaultPort, values[0])
}

// checkFound refuses values that could not be one payload, before they are copied and decoded.
func (r *Runner) checkFound(filter message.Filter, size int) error {
	if limit := r.options.MaxPayloadBytes; limit > 0 && size > limit {
		return node.PayloadTooLarge.Errorf("the values of %s take more than %d bytes (messaging.max-payload-bytes); narrow the topic", filter, limit)
	}
	return nil
}

// lookups is what a feed keeps for its BUS_LOOKUP nodes.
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

// AtWork returns the type and the options of a node, or of the one inside it if it is a loop.
func AtWork(n *engine.Node) (typeName string, config *document.Value) {
	for typeName, config = n.Type.Name, n.Definition.Config; ; {
		inner, innerConfig := config.Get("targetPluginId"), config.Get("targetConfig")
		if inner == nil || innerConfig == nil || innerConfig.Kind != document.Object {
			return typeName, config
		}
		typeName, config = inner.Text, innerConfig
	}
}

// lookupFilter returns what a node could look up, itself or as the node inside a loop.
func lookupFilter(n *engine.Node) (_ message.Filter, found bool) {
	typeName, config := AtWork(n)
	if typeName != lookupType {
		return message.Filter{}, false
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
func (f *feed) observe(r wire.Record) {
	if p := f.lookups.stream; p != nil && r.Sequence() > p.through {
		if f.remember(p, r); p.overgrown() {
			p.prune(f.pins())
		}
	}
}

func (f *feed) remember(p *past, r wire.Record) {
	topic := r.Topic(f.typeName(r.Type()))
	if r.Type() == wire.TypeEviction || r.TouchesCache() && selects(f.lookups.filters, &topic) {
		p.add(r, topic.Type)
	}
	p.through = max(p.through, r.Sequence())
}

// asOf returns the number that a message sees the cache as of.
func (f *feed) asOf(m *message.Message, cause uint64) (_ uint64, cached bool) {
	if cause <= f.at.Start {
		if cached = m.Header().MessageType == message.Cached || startsFrom(f.triggers, fromCache) && !startsFrom(f.triggers, fromStart); cached {
			cause = f.at.Start
		}
	}
	if cause <= f.at.Lenient {
		cause = max(cause, f.runner.bus.Journal.Oldest()-1)
	}
	return cause, cached
}

// pins returns, in order, the numbers that unfinished messages may yet look up as of.
func (f *feed) pins() (pins []uint64) {
	for item := range f.run.Bound(func(n *engine.Node) bool { _, found := lookupFilter(n); return found }) {
		asOf, _ := f.asOf(&item.Message, item.Cause)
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

func (f *feed) lookUp(c node.Call, filter message.Filter) ([]message.Message, error) {
	input := node.Item{Message: c.Input(), Provenance: c.Provenance()}
	asOf, cached := f.asOf(&input.Message, input.Cause)
	p, err := f.pastAt(asOf, cached)
	if err != nil {
		// No policy may turn this into a dropped message.
		f.fail(err, "", &input)
		return nil, node.RunAborted.Errorf("the cache as of message %d cannot be read: %w", asOf, err)
	}
	records, size := p.find(filter, asOf), 0
	for _, r := range records {
		size += len(r.Payload())
	}
	if err := f.runner.checkFound(filter, size); err != nil {
		return nil, err
	}
	found := make([]message.Message, len(records))
	for i, r := range records {
		f.decoder.DecodeInto(&found[i], r, message.Cached, 0)
		if err = f.asJSON(&found[i], r.Type()); err != nil {
			return nil, node.IllegalArgument.Errorf("message %d (%s) cannot be decoded: %w", r.Sequence(), found[i].Topic(), err)
		}
	}
	return found, nil
}

func (f *feed) pastAt(asOf uint64, cached bool) (_ *past, err error) {
	l := &f.lookups
	if cached {
		if l.atStart == nil || l.atStart.through != asOf {
			l.atStart, err = f.readPast([]uint64{asOf}, asOf)
		}
		return l.atStart, err
	}
	if p := l.stream; p == nil || !p.knows(asOf) || asOf > max(p.through, f.at.Through) {
		oldest := f.runner.bus.Journal.Oldest() - 1
		pins := append(slices.DeleteFunc(f.pins(), func(pin uint64) bool { return pin < oldest }), asOf, max(f.at.Through, oldest))
		slices.Sort(pins)
		// A record that is in hand lies just beyond the position, and will not be observed again.
		head, _ := f.runner.bus.Relay.Head()
		l.stream, err = f.readPast(pins, max(asOf, min(f.at.Through+1, head.Sequence)))
	}
	return l.stream, err
}

// readPast reads the cache as of the first pin, and the journal from there through a number.
func (f *feed) readPast(pins []uint64, through uint64) (*past, error) {
	select {
	case f.rereading <- struct{}{}:
		defer func() { <-f.rereading }()
	case <-f.ctx.Done():
		return nil, f.ctx.Err()
	}
	snapshot, err := f.runner.bus.CacheAsOf(pins[0])
	if err != nil {
		return nil, err
	}
	f.names.Refresh()
	p := newPast(pins[0], pins)
	for r, _ := snapshot.Next(); r != nil; r, _ = snapshot.Next() {
		f.remember(p, r)
	}
	if snapshot.Close(); pins[0] < through {
		err = f.replayInto(p, pins, through)
	}
	if p.through = through; err != nil {
		return nil, err
	}
	return p, nil
}

func (f *feed) replayInto(p *past, pins []uint64, through uint64) error {
	subscription, err := f.runner.bus.Relay.Subscribe(f.ctx, "workflow "+f.name.String(), &wire.Subscribe{Filters: f.lookups.filters, From: pins[0] + 1, To: through})
	if err != nil {
		return err
	}
	defer subscription.Close()
	for {
		data, err := subscription.Next(f.ctx)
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
				if f.remember(p, r); p.overgrown() {
					p.prune(pins)
				}
			}
		}
	}
}
