package runner

import (
	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes"
	"github.com/ordo-bus/ordo/message"
)

// Catalogue returns the built-in node types and those of the bus.
func Catalogue() *node.Catalogue { return nodes.Catalogue().With(busTrigger, busLookup, busTerminal) }

// Where a trigger starts when its workflow is first applied.
const (
	fromNew   = "NEW"
	fromCache = "CACHE"
	fromStart = "START"
)

const voidedPort = "voided"

type triggerOptions struct {
	filters []message.Filter
	from    string
}

var busTrigger = node.Define("BUS_TRIGGER", node.Trigger,
	"Emits each bus message that its filters select, from the moment the workflow is applied. Voids leave on the port voided.",
	func(o *triggerOptions, f *node.Fields) {
		f.Each("topic", "A filter, or a list of them.", o.readFilter).Required()
		f.Enum(&o.from, "from", "Where the workflow starts when it is first applied: with the next message, with the cache, or with the oldest message.",
			fromNew, fromCache, fromStart).Default(fromNew)
	},
	func(*triggerOptions, *node.Setup) node.Plan {
		return node.Plan{Ports: []string{node.DefaultPort, voidedPort}, SeldomWired: []string{voidedPort}, Endless: true}
	},
)

func (o *triggerOptions) readFilter(v *document.Value, what string, s *node.Setup) {
	if !s.Report.Expect(v, document.String, what) {
		return
	}
	filter, err := message.ParseFilter(v.Text)
	switch {
	case err != nil:
		s.RefuseAt(v.At, "", "%v", err)
	case filter.Fixed().Reserved():
		s.RefuseAt(v.At, "name an application's type", "a workflow cannot read %s, which is Ordo's own", filter)
	default:
		o.filters = append(o.filters, filter)
	}
}

type terminalOptions struct {
	nodeID    string
	topic     *expr.TopicTemplate
	modeName  string
	cacheMode message.CacheMode
	editable  bool
	void      bool
}

// publisher is what a run's host must be for BUS_TERMINAL to work in it.
type publisher interface {
	publish(c node.Call, topic message.Topic, o *terminalOptions) error
}

var busTerminal = node.Define("BUS_TERMINAL", node.Terminal,
	"Publishes each input with its envelope, and with the triggering message as its cause.",
	func(o *terminalOptions, f *node.Fields) {
		f.Topic(&o.topic, "topic", "Where to publish, with ${...} placeholders.").Required()
		f.Enum(&o.modeName, "cacheMode", "How the cache treats the message.",
			message.Cache.String(), message.CacheForever.String(), message.DoNotCache.String()).Default(message.Cache.String())
		f.Bool(&o.editable, "editable", "Whether edits to the value may be asked for.")
		f.Bool(&o.void, "void", "Take the topic out of the cache.")
	},
	func(o *terminalOptions, s *node.Setup) node.Plan {
		o.nodeID = s.NodeID
		if err := o.cacheMode.UnmarshalText([]byte(o.modeName)); err != nil {
			s.Refuse("cacheMode", "", "%v", err)
		}
		if name, literal := o.topic.LiteralType(); literal && (message.Topic{Type: name}).Reserved() {
			s.Refuse("topic", "choose another name", "types that start with ordo. are Ordo's own")
		}
		return node.Plan{Handle: o.handle, Pure: o.pure}
	},
)

func (o *terminalOptions) pure(scope *expr.Scope, w *node.Workspace) (string, bool) {
	return "", o.topic.Fill(scope, &w.Topic) == nil
}

func (o *terminalOptions) handle(c node.Call) error {
	topic, err := o.topic.Eval(c.Scope())
	if err != nil {
		return err
	}
	// Away from a server the message is only a result of the run.
	if host, onBus := c.Run().Host.(publisher); onBus {
		return host.publish(c, topic, o)
	}
	return nil
}
