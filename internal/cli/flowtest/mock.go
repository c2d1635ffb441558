package flowtest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/message"
)

// mock stands in for one node, in whichever of the file's workflows has it.
type mock struct {
	nodeID  string
	at      document.Position
	answers []*answer
}

// answer is one thing that a mock may do with a message.
type answer struct {
	at    document.Position
	when  *expr.Program // nil for any message
	times int           // zero for any number
	after time.Duration

	payload  *document.Value // nil passes the input's on
	metadata []document.Member
	port     string
	failure  error
}

var exceptions = []*node.Class{
	node.IO, node.Timeout, node.SQL, node.WorkflowExecution, node.IllegalArgument, node.IllegalState, node.Security, node.Runtime,
}

func (r reader) mock(m document.Member) *mock {
	result := &mock{nodeID: m.Key, at: m.At}
	items := m.Value.Items
	if m.Value.Kind != document.List {
		items = []*document.Value{m.Value}
	}
	for _, v := range items {
		if r.object(v, "a mock's answer", "when", "times", "after", "payload", "metadata", "port", "fail", "exception") {
			result.answers = append(result.answers, r.answer(v))
		}
	}
	return result
}

func (r reader) answer(v *document.Value) *answer {
	a := &answer{at: v.At, after: r.duration(v, "after"), port: cmp.Or(r.text(v, "port"), node.DefaultPort)}
	a.metadata = r.members(v.Get("metadata"), `"metadata"`)
	if i := slices.IndexFunc(v.Members, func(m document.Member) bool { return m.Key == "payload" }); i >= 0 {
		a.payload = v.Members[i].Value // Get would pass over a null
	}
	if when := v.Get("when"); when != nil {
		a.when = r.setup().Expression(when, `"when"`)
	}
	if times := r.text(v, "times"); times != "" {
		if a.times, _ = strconv.Atoi(times); a.times < 1 {
			r.Refuse(v.Get("times").At, "write a whole number from 1", `"times" cannot be %.40q`, times)
		}
	}
	cause, name := r.text(v, "fail"), r.text(v, "exception")
	if cause == "" && name == "" {
		return a
	}
	if a.payload != nil || a.metadata != nil || v.Get("port") != nil {
		r.Refuse(v.At, "make two answers of it", "an answer that fails has no payload, metadata or port")
	}
	var names []string
	for _, class := range exceptions {
		if names = append(names, class.SimpleName()); name == "" || name == class.Name || name == class.SimpleName() {
			a.failure = class.Errorf("%s", cmp.Or(cause, "mocked"))
			return a
		}
	}
	r.Refuse(v.Get("exception").At, document.Suggest(name, names), "%.80q is not an exception that a mock can throw", name)
	return a
}

// standIns puts a case's mocks in the place of nodes.
type standIns struct {
	mocks  []*mock
	report *document.Report
	placed map[[2]string]bool // by workflow and node

	mu       sync.Mutex // a node that wraps a mock may call it on a worker
	used     map[*answer]int
	problems []string
}

func (s *standIns) find(nodeID string) *mock {
	if i := slices.IndexFunc(s.mocks, func(m *mock) bool { return m.nodeID == nodeID }); i >= 0 {
		return s.mocks[i]
	}
	return nil
}

// fence replaces each type that reaches outside. That is done by type, and not
// by node, so that it also holds for one that a loop wraps.
func (s *standIns) fence(catalogue *node.Catalogue) *node.Catalogue {
	for _, real := range catalogue.Types() {
		if !real.Restricted {
			continue
		}
		declare := func(_ *struct{}, f *node.Fields) {
			for _, option := range real.Options() {
				f.Value(new(*document.Value), option.Name, option.Help).Aliases = option.Aliases
			}
		}
		plan := func(_ *struct{}, setup *node.Setup) node.Plan {
			plan, _, _ := real.Build(*setup) // the report has its problems
			s.placed[[2]string{setup.WorkflowID, setup.NodeID}] = true
			if m := s.find(setup.NodeID); m != nil {
				return s.mocked(m, &plan, real.Category, setup.Config)
			}
			return replaced(&plan, func(node.Call) error {
				return s.abort("node %q is a %s, which reaches outside; give it an answer under \"mocks\"", setup.NodeID, real.Name)
			})
		}
		catalogue = catalogue.With(node.Define(real.Name, real.Category, real.Summary, declare, plan, node.Alias(real.Aliases...)))
	}
	return catalogue
}

// placeRest mocks the nodes that fence did not.
func (s *standIns) placeRest(session *engine.Session) {
	for _, m := range s.mocks {
		var ids []string
		for _, w := range session.Workflows {
			for _, n := range w.Nodes {
				switch ids = append(ids, n.ID); {
				case n.ID != m.nodeID || s.placed[[2]string{w.ID, n.ID}]:
				case n.Type.Category == node.Trigger || n.Plan.Splits || n.Plan.Rejoin != nil:
					s.report.Refuse(m.at, "let it run, and choose its input", "node %q is a %s, which cannot be mocked", n.ID, n.Type.Name)
				default:
					n.Plan = s.mocked(m, &n.Plan, n.Type.Category, n.Definition.Config)
				}
			}
		}
		if !slices.Contains(ids, m.nodeID) {
			s.report.Refuse(m.at, document.Suggest(m.nodeID, ids), "there is no node %.80q to mock", m.nodeID)
		}
	}
}

// replaced keeps how a plan is wired and paced, and nothing of what it does.
func replaced(real *node.Plan, handle func(node.Call) error) node.Plan {
	return node.Plan{
		Handle: handle, Close: real.Close, Ports: real.Ports, AnyPort: real.AnyPort, MustWire: real.MustWire, SeldomWired: real.SeldomWired,
		Concurrency: real.Concurrency, Unordered: real.Unordered, IdleTimeout: real.IdleTimeout,
	}
}

func (s *standIns) mocked(m *mock, real *node.Plan, category node.Category, config *document.Value) node.Plan {
	for _, a := range m.answers {
		if category == node.Processor && a.failure == nil && !real.AnyPort && !slices.Contains(real.Ports, a.port) {
			s.report.Refuse(a.at, `give the answer a "port": `+document.Suggest(a.port, real.Ports), "node %q has no port %.80q", m.nodeID, a.port)
		}
	}
	into := cmp.Or(config.Get("into"), &document.Value{}).Text
	return replaced(real, func(c node.Call) (err error) {
		var a *answer
		if resumed := c.Resumed(); resumed != nil {
			a = resumed.Cache.(*answer)
		} else if a, err = s.choose(m, c); err != nil {
			return err
		} else if a.after > 0 {
			c.Park(node.Wait{Until: c.Now().Add(a.after), Cache: a})
			return nil
		}
		if a.failure == nil && category == node.Processor {
			c.Emit(a.port, a.output(c.Input(), into))
		}
		return a.failure
	})
}

func (s *standIns) choose(m *mock, c node.Call) (*answer, error) {
	for _, a := range m.answers {
		if a.when != nil {
			if fits, err := a.when.Test(c.Scope()); err != nil {
				return nil, s.abort(`%s: "when" failed: %v`, a.at, err)
			} else if !fits {
				continue
			}
		}
		if s.take(a) {
			return a, nil
		}
	}
	return nil, s.abort("the mock of node %q has no answer for %s", m.nodeID, shorten(c.Input().Payload().String()))
}

func (s *standIns) take(a *answer) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a.times > 0 && s.used[a] == a.times {
		return false
	}
	s.used[a]++
	return true
}

// abort fails the case, whatever the workflow makes of the error.
func (s *standIns) abort(format string, args ...any) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	text := fmt.Sprintf(format, args...)
	if !slices.Contains(s.problems, text) {
		s.problems = append(s.problems, text)
	}
	return node.RunAborted.Errorf("%s", text)
}

// unused words each counted answer that was not given as often as it says.
func (s *standIns) unused() (problems []string) {
	for _, m := range s.mocks {
		for _, a := range m.answers {
			if s.used[a] < a.times {
				problems = append(problems, fmt.Sprintf("%s: this answer of node %q was given %d of %d times", a.at, m.nodeID, s.used[a], a.times))
			}
		}
	}
	return problems
}

func (a *answer) output(m message.Message, into string) message.Message {
	if a.payload != nil {
		text := a.payload.JSON()
		if into != "" {
			original, _ := m.Payload().JSON() // plain bytes count as null
			rest := expr.FromJSON(original)
			if !rest.IsNull() && rest.Kind() != expr.KindMap {
				rest = expr.Map(expr.Member{Key: "value", Value: rest})
			}
			text = rest.With(into, expr.FromJSON(text)).AppendJSON(nil)
		}
		m = m.WithPayload(message.JSON(text))
	}
	labels := m.Metadata()
	for _, label := range a.metadata {
		labels, _ = labels.WithJSON(label.Key, label.Value.JSON()) // a document's values are valid
	}
	return m.WithMetadata(labels)
}
