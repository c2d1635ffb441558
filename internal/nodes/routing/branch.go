package routing

import (
	"fmt"
	"slices"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
)

type branch struct {
	node.Leniency
	mode, defaultPort string
	selector          *expr.Program
	cases             *document.Value
	multiple          bool

	byKey map[string]string
	tests []branchTest
}

type branchTest struct {
	condition *expr.Program
	port      string
}

// Branch is BRANCH.
var Branch = node.Define("BRANCH", node.Processor,
	"Sends each message to the port of the case that it matches.",
	func(c *branch, f *node.Fields) {
		f.Enum(&c.mode, "mode", "Whether a case is a value of the selector, or a condition.", "SELECT_KEY", "EXPRESSION").Default("SELECT_KEY")
		f.Expression(&c.selector, "selector", "What SELECT_KEY looks up, as text. Null matches no case.")
		f.Custom("cases", "Each case with its port. Conditions are tested in the order written.", "object",
			func(v *document.Value, _ string, _ *node.Setup) { c.cases = v }).Required()
		f.Port(&c.defaultPort, "defaultPort", "The port for a message that matches no case.")
		f.Bool(&c.multiple, "allowMultipleMatches", "Send it to the port of every true condition, and not only the first.").Default(false)
		c.Declare(f, "drop it")
	},
	planBranch,
	node.Example("By a field's value", "selector: payload.kind\ncases: {refund: refunds, sale: sales}", `{"kind":"sale"}`, `sales {"kind":"sale"}`),
	node.Example("By conditions", "mode: EXPRESSION\ncases:\n  payload.total > 1000: review\n  payload.total > 0: ship\ndefaultPort: ignore",
		`{"total":40}`, `ship {"total":40}`),
)

func planBranch(c *branch, s *node.Setup) node.Plan {
	if s.Report.Expect(c.cases, document.Object, s.Describe("cases")) && len(c.cases.Members) == 0 {
		s.Refuse("cases", "add a case and its port", "there are no cases")
	}
	if c.mode == "SELECT_KEY" {
		if c.byKey = map[string]string{}; c.selector == nil {
			s.Refuse("", "add it, or set mode to EXPRESSION", "the mode SELECT_KEY needs the option \"selector\"")
		}
	}
	var named []string
	for _, m := range c.cases.Members {
		port := s.Port(m.Value, s.Describe(m.Key))
		if named = append(named, port); c.byKey != nil {
			c.byKey[m.Key] = port
		} else {
			key := &document.Value{Kind: document.String, At: m.At, Text: m.Key}
			c.tests = append(c.tests, branchTest{s.Expression(key, s.Describe(m.Key)), port})
		}
	}
	named = append(named, c.defaultPort)
	return node.Plan{MustWire: node.Ports(named...), Ports: node.Ports(append(named, c.ErrorPort)...), Handle: c.handle, Pure: c.pure}
}

func (b *branch) pure(scope *expr.Scope, _ *node.Workspace) (port string, ok bool) {
	var few [4]string
	ports, err := b.match(scope, few[:0])
	if len(ports) > 0 {
		return ports[0], len(ports) == 1
	}
	return b.defaultPort, err == nil && (b.defaultPort != "" || !b.Strict)
}

func (b *branch) handle(c node.Call) error {
	var few [4]string
	ports, err := b.match(c.Scope(), few[:0])
	switch {
	case err != nil || len(ports) > 0:
	case b.defaultPort != "":
		ports = append(ports, b.defaultPort)
	case b.Strict:
		err = node.NoMatchingBranch.Errorf("the message matches no case, and there is no defaultPort")
	}
	if err != nil {
		return b.Failed(c, "Branch evaluation failed", err)
	}
	for _, port := range ports {
		c.Forward(port)
	}
	return nil
}

func (b *branch) match(scope *expr.Scope, ports []string) ([]string, error) {
	if b.byKey != nil {
		v, err := b.selector.Eval(scope)
		if err != nil {
			return nil, node.Runtime.Evaluating("the selector", err)
		}
		var buffer [64]byte
		if port, found := b.byKey[string(v.AppendText(buffer[:0]))]; found && !v.IsNull() {
			ports = append(ports, port)
		}
	}
	for _, test := range b.tests {
		switch holds, err := test.condition.Test(scope); {
		case err != nil:
			return nil, node.Runtime.Evaluating(fmt.Sprintf("the case for port %q", test.port), err)
		case holds && !b.multiple:
			return append(ports, test.port), nil
		case holds && !slices.Contains(ports, test.port):
			ports = append(ports, test.port)
		}
	}
	return ports, nil
}
