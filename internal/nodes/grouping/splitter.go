// Package grouping holds the node types that turn one message into many, and many into one.
package grouping

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/message"
)

type splitter struct {
	node.Leniency
	items  *expr.Program
	labels []labelMapping
}

// mostLabelBytes bounds the labels of headerMapping, which every part carries.
const mostLabelBytes = 1 << 20

type labelMapping struct {
	name    string
	program *expr.Program
}

// Splitter is SPLITTER.
var Splitter = node.Define("SPLITTER", node.Processor,
	"Emits each item of a list as a message of its own, in order.",
	func(c *splitter, f *node.Fields) {
		f.Expression(&c.items, "itemsPath", "The list. Any other value is one item, and null is an error.").Required()
		f.Custom("headerMapping", "Labels for every part, each from an expression on the parent. Together they may take 1 MiB.", "object", c.readLabels)
		f.Bool(new(bool), "parallel", "Accepted, with no effect: parts always leave in order.").Default(true)
		f.Int(new(int), "concurrency", "Accepted, with no effect: splitting never waits, except for room.").Min(1).Default(1024)
		c.Declare(f, "drop it, or leave out the label that fails")
	},
	func(c *splitter, _ *node.Setup) node.Plan {
		return node.Plan{Splits: true, Ports: node.Ports(node.DefaultPort, c.ErrorPort), Handle: c.handle}
	},
	node.Example("Split an order into lines", `itemsPath: payload.lines`,
		`{"lines":[{"sku":"A"},{"sku":"B"}]}`, `default {"sku":"A"}`, `default {"sku":"B"}`),
	node.Example("Set aside what has no list", "itemsPath: payload['lines']\nerrorPort: bad", `{"id":7}`, `bad {"id":7}`),
)

func (c *splitter) readLabels(v *document.Value, what string, s *node.Setup) {
	if s.Report.Expect(v, document.Object, what) {
		for _, m := range v.Members {
			c.labels = append(c.labels, labelMapping{m.Key, s.Expression(m.Value, s.Describe(m.Key))})
		}
	}
}

// parts is a split under way. It follows from the input alone, so the only
// state to save is how many have left.
type parts struct {
	model message.Message // each part, but for its payload
	items []expr.Value
}

func (c *splitter) handle(call node.Call) (err error) {
	var p *parts
	sent := 0
	if resumed := call.Resumed(); resumed != nil {
		p, _ = resumed.Cache.(*parts)
		if sent, err = strconv.Atoi(string(resumed.State)); err != nil || sent < 0 {
			return node.IllegalState.Errorf("the saved place in the split is damaged")
		}
	}
	if p == nil {
		if p, err = c.prepare(call); err != nil {
			return c.Failed(call, "Splitter failed", err)
		}
	}
	if len(p.items) == 0 {
		call.EmitNoParts()
	}
	for ; sent < len(p.items); sent++ {
		if call.Congested() {
			call.Park(node.Wait{Room: true, State: strconv.AppendInt(nil, int64(sent), 10), Cache: p})
			break
		}
		payload, err := node.PayloadOf(p.items[sent])
		if err != nil {
			return err
		}
		call.EmitPart(p.model.WithPayload(payload), sent+1, len(p.items))
	}
	return nil
}

func (c *splitter) prepare(call node.Call) (*parts, error) {
	list, err := c.items.Eval(call.Scope())
	if err != nil {
		return nil, node.WorkflowExecution.Evaluating("itemsPath", err)
	}
	if list.IsNull() {
		return nil, node.WorkflowExecution.Errorf("itemsPath %q gave null, not a list", c.items)
	}
	parent := call.Input().Envelope()
	envelope := message.Envelope{
		Timestamp: parent.Timestamp, Metadata: parent.Metadata, Priority: parent.Priority,
		ReplyTo: parent.ReplyTo, Expiration: parent.Expiration, FormatIndicator: parent.FormatIndicator,
	}
	// Each of n parts would carry n ids, and so cost time in proportion to n².
	const mostCopied = 16 << 10
	if ids, _ := envelope.Metadata.JSON(labelSourceIDs); len(ids) > mostCopied {
		envelope.Metadata = envelope.Metadata.Without(labelSourceIDs)
	}
	room := mostLabelBytes
	for _, label := range c.labels {
		if labels, err := label.apply(call.Scope(), envelope.Metadata, &room); err == nil {
			envelope.Metadata = labels
		} else if c.Strict {
			return nil, err
		}
	}
	p := &parts{model: call.Input().WithEnvelope(envelope), items: []expr.Value{list}}
	if list.Kind() == expr.KindList {
		p.items = slices.AppendSeq(make([]expr.Value, 0, list.Len()), list.Items())
	}
	return p, nil
}

func (l labelMapping) apply(scope *expr.Scope, labels message.Metadata, room *int) (message.Metadata, error) {
	v, err := l.program.Eval(scope)
	if err != nil {
		return labels, node.WorkflowExecution.Evaluating(fmt.Sprintf("the label %q", l.name), err)
	}
	if v.IsNull() {
		return labels, node.WorkflowExecution.Errorf("the label %q came to null", l.name)
	}
	if v.Size() > *room {
		return labels, node.PayloadTooLarge.Errorf("the label %q would take headerMapping past %d bytes; put it in the items with a MAPPER", l.name, mostLabelBytes)
	}
	*room -= v.Size()
	return labels.WithJSON(l.name, v.AppendJSON(nil))
}
