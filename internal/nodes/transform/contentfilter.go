package transform

import (
	"strconv"
	"strings"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/message"
)

type contentFilter struct {
	node.Leniency
	mode           string
	fields, labels []string
	flatten        bool
}

// ContentFilter is CONTENT_FILTER.
var ContentFilter = node.Define("CONTENT_FILTER", node.Processor,
	"Keeps or removes fields and labels. A payload that is a list gives a message for each item, all with the input's id.",
	func(c *contentFilter, f *node.Fields) {
		f.Enum(&c.mode, "mode", "Whether the paths are what stays or what goes.", "INCLUDE", "EXCLUDE").Default("INCLUDE")
		f.Each("paths", "Dotted paths inside the payload, or labels after metadata. or headers.", c.readPath).Required()
		f.Bool(&c.flatten, "flatten", "Write nested fields under dotted keys.").Default(false)
		c.Declare(f, "leave out a missing path, or pass the message on unchanged")
	},
	func(c *contentFilter, _ *node.Setup) node.Plan {
		return node.Plan{Ports: node.Ports(node.DefaultPort, c.ErrorPort), Handle: c.handle}
	},
	node.Alias("CONTENT-FILTER"),
	node.Example("Keep two fields", `paths: [id, user.name]`, `{"id":1,"user":{"name":"Ada","card":"4111"}}`, `default {"id":1,"user":{"name":"Ada"}}`),
	node.Example("Remove one, and flatten", "mode: EXCLUDE\npaths: [user.card]\nflatten: true",
		`{"id":1,"user":{"name":"Ada","card":"4111"}}`, `default {"id":1,"user.name":"Ada"}`),
)

func (c *contentFilter) readPath(v *document.Value, what string, s *node.Setup) {
	if !s.Report.Expect(v, document.String, what) {
		return
	}
	switch root, rest, _ := strings.Cut(v.Text, "."); {
	case !node.IsPath(v.Text) || strings.ContainsAny(v.Text, "[]"):
		s.RefuseAt(v.At, "write names with a dot between each two; a MAPPER can reach into lists", "%.80q cannot be a path", v.Text)
	case rest != "" && (root == "metadata" || root == "#metadata" || root == "headers"):
		c.labels = append(c.labels, rest)
	case rest != "" && root == "#payload":
		c.fields = append(c.fields, rest)
	default:
		if c.fields = append(c.fields, v.Text); rest != "" && root == "payload" {
			s.Report.Warn(v.At, "write "+strconv.Quote(rest)+", or #payload."+v.Text+" if that is meant",
				"paths start inside the payload, so %.80q looks for a field named payload", v.Text)
		}
	}
}

// filtered is the outputs of one input. It follows from the input alone, so the only state to save is how many have left.
type filtered struct {
	model    message.Message // each output, but for its payload
	payloads []message.Payload
}

func (f *contentFilter) handle(c node.Call) (err error) {
	var outputs *filtered
	sent := 0
	if resumed := c.Resumed(); resumed != nil {
		outputs, _ = resumed.Cache.(*filtered)
		if sent, err = strconv.Atoi(string(resumed.State)); err != nil || sent < 0 {
			return node.IllegalState.Errorf("the saved place in the list is damaged")
		}
	}
	if outputs == nil {
		if outputs, err = f.apply(c); err != nil && f.Lenient() {
			outputs = &filtered{c.Input(), []message.Payload{c.Input().Payload()}}
		} else if err != nil {
			return f.Failed(c, "Content filter failed", err)
		}
	}
	for ; sent < len(outputs.payloads); sent++ {
		if c.Congested() {
			c.Park(node.Wait{Room: true, State: strconv.AppendInt(nil, int64(sent), 10), Cache: outputs})
			break
		}
		c.Emit(node.DefaultPort, outputs.model.WithPayload(outputs.payloads[sent]))
	}
	return nil
}

func (f *contentFilter) apply(c node.Call) (*filtered, error) {
	items, err := c.Scope().Payload()
	if err != nil {
		return nil, node.WorkflowExecution.Errorf("%w", err)
	}
	if items.Kind() != expr.KindList {
		items = expr.List(items)
	}
	outputs := &filtered{model: c.Input()}
	if len(f.labels) > 0 {
		labels, err := f.filterLabels(c)
		if err != nil {
			return nil, err
		}
		outputs.model = outputs.model.WithMetadata(labels)
	}
	var budget node.Budget
	for item := range items.Items() {
		if item, err = f.filterFields(item); err != nil {
			return nil, err
		}
		if f.flatten && item.Kind() == expr.KindMap {
			if err := budget.Spend(flatKeyBytes(0, item), "the flattened keys"); err != nil {
				return nil, err
			}
			item = expr.Map(flattened(nil, map[string]int{}, "", item)...)
		}
		payload, err := node.PayloadOf(item)
		if err != nil {
			return nil, err
		}
		outputs.payloads = append(outputs.payloads, payload)
	}
	return outputs, nil
}

func (f *contentFilter) filterFields(item expr.Value) (expr.Value, error) {
	if f.mode == "EXCLUDE" {
		for _, path := range f.fields {
			item = item.Without(path)
		}
		return item, nil
	}
	kept := expr.Map()
	for _, path := range f.fields {
		if v, found := item.At(path); found {
			kept = kept.With(path, v)
		} else if f.Strict {
			return kept, node.WorkflowExecution.Errorf("the payload has nothing at %q", path)
		}
	}
	return kept, nil
}

// copiedFields are the envelope's fields that INCLUDE repeats among the labels.
var copiedFields = []string{"id", "traceId", "correlationId", "timestamp", "sequenceId", "sequenceNumber", "sequenceSize", "replyTo"}

func (f *contentFilter) filterLabels(c node.Call) (kept message.Metadata, err error) {
	labels := c.Input().Metadata()
	if f.mode == "EXCLUDE" {
		for _, name := range f.labels {
			labels = labels.Without(name)
		}
		return labels, nil
	}
	for _, name := range f.labels {
		if value, found := labels.JSON(name); found {
			kept, _ = kept.WithJSON(name, []byte(value)) // it was a label already
		} else if f.Strict {
			return kept, node.WorkflowExecution.Errorf("the message has no label %q", name)
		}
	}
	root, err := c.Scope().Root()
	for _, name := range copiedFields {
		if v, found := root.Field(name); found {
			kept, _ = kept.WithJSON(name, v.AppendJSON(nil)) // text or a number
		}
	}
	return kept, err
}

// flatKeyBytes measures the keys that flattened would make, each of which repeats all those above it.
func flatKeyBytes(prefix int, v expr.Value) (size int) {
	for key, value := range v.Members() {
		if size += prefix + len(key); value.Kind() == expr.KindMap {
			size += flatKeyBytes(prefix+len(key)+1, value)
		}
		if size > node.MostBuiltBytes {
			break
		}
	}
	return size
}

// flattened appends a map's leaves. Of two with one dotted key, the later wins.
func flattened(members []expr.Member, places map[string]int, prefix string, v expr.Value) []expr.Member {
	for key, value := range v.Members() {
		key = prefix + key
		if value.Kind() == expr.KindMap && value.Len() > 0 {
			members = flattened(members, places, key+".", value)
		} else if place, taken := places[key]; taken {
			members[place].Value = value
		} else {
			places[key], members = len(members), append(members, expr.Member{Key: key, Value: value})
		}
	}
	return members
}
