package routing

import (
	"slices"
	"strings"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
)

type recipientList struct {
	node.Leniency
	mode, sourceField string
	expression        *expr.Program
	recipients        []string
}

// mostRecipients is as many edges as a workflow can have.
const mostRecipients = 2000

// RecipientList is RECIPIENT_LIST.
var RecipientList = node.Define("RECIPIENT_LIST", node.Processor,
	"Sends a copy of each message to every port in a list. Null or an empty list sends nothing.",
	func(c *recipientList, f *node.Fields) {
		f.Enum(&c.mode, "mode", "Whether the ports come from expression, recipients or sourceField.", "DYNAMIC", "STATIC", "EXTERNAL").Default("DYNAMIC")
		f.Expression(&c.expression, "expression", "Gives a port, or a list of them.")
		f.Each("recipients", "A fixed list of ports.", func(v *document.Value, what string, s *node.Setup) {
			c.recipients = append(c.recipients, s.Port(v, what))
		})
		f.Path(&c.sourceField, "sourceField", "Where the message names its ports, such as payload.to or metadata.to.")
		f.Bool(new(bool), "parallel", "Accepted, with no effect: no copy waits for another.").Default(true)
		c.Declare(f, "drop it")
	},
	planRecipients,
	node.Example("To fixed ports", "mode: STATIC\nrecipients: [audit, billing]", `{"id":1}`, `audit {"id":1}`, `billing {"id":1}`),
	node.Example("To those that the message names", "mode: EXTERNAL\nsourceField: payload.to", `{"to":["mail"]}`, `mail {"to":["mail"]}`),
)

func planRecipients(c *recipientList, s *node.Setup) node.Plan {
	switch {
	case c.mode == "DYNAMIC" && c.expression == nil:
		s.Refuse("", "add it, or change the mode", "the mode DYNAMIC needs the option \"expression\"")
	case c.mode == "STATIC" && len(c.recipients) == 0:
		s.Refuse("recipients", "list the ports", "the mode STATIC needs the option \"recipients\"")
	case c.mode == "EXTERNAL" && c.sourceField == "":
		s.Refuse("", "add it", "the mode EXTERNAL needs the option \"sourceField\"")
	case c.mode != "STATIC":
		c.recipients = nil
	}
	c.recipients = node.Ports(c.recipients...)
	return node.Plan{AnyPort: c.mode != "STATIC", Ports: node.Ports(append(slices.Clip(c.recipients), c.ErrorPort)...), Handle: func(call node.Call) error {
		ports, err := c.ports(call.Scope())
		if err != nil {
			return c.Failed(call, "Recipient list failed", err)
		}
		for _, port := range ports {
			call.Forward(port)
		}
		return nil
	}}
}

func (r *recipientList) ports(scope *expr.Scope) (ports []string, err error) {
	var v expr.Value
	switch root, path, _ := strings.Cut(r.sourceField, "."); {
	case r.mode == "STATIC":
		return r.recipients, nil
	case r.mode == "DYNAMIC":
		v, err = r.expression.Eval(scope)
	case r.sourceField == "payload":
		v, err = scope.Payload()
	case root == "payload" || root == "metadata":
		v, err = simpleValue(scope, root, path)
	default:
		v, err = simpleValue(scope, "payload", r.sourceField)
	}
	if err != nil {
		return nil, node.WorkflowExecution.Evaluating("the recipients", err)
	}
	if v.Kind() != expr.KindList {
		v = expr.List(v)
	}
	for item := range v.Items() {
		switch kind := item.Kind(); {
		case kind == expr.KindMap || kind == expr.KindList:
			return nil, node.IllegalArgument.Errorf("a recipient must be the name of a port, not a %s", kind)
		case len(ports) == mostRecipients:
			return nil, node.IllegalArgument.Errorf("there are more than %d recipients", mostRecipients)
		case kind != expr.KindNull:
			ports = append(ports, item.Text())
		}
	}
	return node.Ports(ports...), nil
}
