package outside

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
)

const (
	defaultMaxBytes = 10 << 20
	mostMaxBytes    = 1 << 30
	mostConcurrency = 1024

	successPort = "success"
	failurePort = "failure"
)

// failureMode is ERROR or CONTINUE.
type failureMode string

func (m *failureMode) declare(f *node.Fields, help string) {
	f.Enum((*string)(m), "failureMode", help, "ERROR", "CONTINUE").Default("ERROR")
}

func (m failureMode) continues() bool { return m == "CONTINUE" }

// outcomePorts returns the ports of a node that, if routed, parts successes from failures.
func (m failureMode) outcomePorts(routed bool, option string, s *node.Setup) []string {
	if !routed {
		return nil
	}
	if !m.continues() {
		s.Refuse(option, "set failureMode to CONTINUE", "%s has no failures to route while they fail the message", option)
	}
	return []string{successPort, failurePort}
}

func outcomePort(routed, success bool) string {
	switch {
	case !routed:
		return node.DefaultPort
	case success:
		return successPort
	}
	return failurePort
}

// divert makes a plan send the inputs that fail to the error port, under CONTINUE.
func (m failureMode) divert(plan node.Plan, nodeID string) node.Plan {
	if !m.continues() {
		return plan
	}
	handle := plan.Handle
	plan.Ports = []string{node.DefaultPort, node.ErrorPort}
	plan.Handle = func(call node.Call) error {
		err := handle(call)
		if err == nil || call.Context().Err() != nil {
			return err
		}
		envelope := call.Input().Envelope()
		envelope.OrigDest, envelope.FailureReason = nodeID, node.ClassOf(err).SimpleName()
		envelope.ExceptionDetail = call.Scope().Redact(err.Error())
		for key := range envelope.Metadata.All() {
			if strings.HasPrefix(key, "failure.") { // they would tell of an earlier failure
				envelope.Metadata = envelope.Metadata.Without(key)
			}
		}
		call.Emit(node.ErrorPort, call.Input().WithEnvelope(envelope))
		return nil
	}
	return plan
}

// timeLimit is a number of seconds, which may be a placeholder.
type timeLimit struct {
	name     string
	fixed    time.Duration // or the default, for a placeholder with no value
	template *expr.Template
}

const mostSeconds = 7 * 24 * 3600

func (t *timeLimit) declare(f *node.Fields, name, help string, seconds int) {
	t.name, t.fixed = name, time.Duration(seconds)*time.Second
	f.Custom(name, help, "any", func(v *document.Value, what string, s *node.Setup) {
		var ok bool
		if strings.Contains(v.Text, "${") {
			t.template = s.Template(v, what)
		} else if t.fixed, ok = parseSeconds(v.Text); !ok {
			s.Report.Refuse(v.At, "write a number above 0 and up to "+strconv.Itoa(mostSeconds), "%s is not a number of seconds", what)
		}
	}).Default(seconds)
}

func parseSeconds(text string) (time.Duration, bool) {
	seconds, err := strconv.ParseFloat(text, 64)
	return time.Duration(seconds * float64(time.Second)), err == nil && seconds > 0 && seconds <= mostSeconds
}

// idle is the node's idle limit: a little later than its own, which says more when it strikes.
func (t *timeLimit) idle() time.Duration { return t.fixed + 5*time.Second }

// start returns a context that ends at the limit. Call stop when the work is over.
func (t *timeLimit) start(call node.Call) (ctx context.Context, limit time.Duration, stop func(), err error) {
	limit = t.fixed
	if t.template != nil {
		text, err := t.template.Text(call.Scope())
		if err != nil {
			return nil, 0, nil, err
		}
		if given, ok := parseSeconds(text); ok {
			limit = given
		} else if text != "" {
			return nil, 0, nil, node.IllegalArgument.Errorf("%s must come to a number of seconds above 0 and up to %d, not %s", t.name, mostSeconds, excerpt(call, text))
		}
	}
	ctx, cancel := context.WithTimeout(call.Context(), limit)
	var beating sync.WaitGroup
	if limit > t.fixed { // the idle limit was set before this one was known
		beating.Go(func() {
			for tick := time.Tick(time.Second / 2); ctx.Err() == nil; call.Heartbeat() {
				select {
				case <-tick:
				case <-ctx.Done():
				}
			}
		})
	}
	return ctx, limit, func() { cancel(); beating.Wait() }, nil
}

// namedTemplate is a header or an environment variable.
type namedTemplate struct {
	name  string
	value *expr.Template
}

// declareNamed declares an object of templates. check says what is wrong with a name, if anything.
func declareNamed(f *node.Fields, into *[]namedTemplate, option, help string, check func(name string) (cause, mend string)) {
	f.Custom(option, help, "object", func(v *document.Value, what string, s *node.Setup) {
		s.Report.Expect(v, document.Object, what)
		for _, m := range v.Members {
			if cause, mend := check(m.Key); cause != "" {
				s.RefuseAt(m.At, mend, "%.80q %s", m.Key, cause)
			} else if m.Value.Kind != document.Null {
				*into = append(*into, namedTemplate{m.Key, s.Template(m.Value, s.Describe(m.Key))})
			}
		}
	})
}

// resolve returns a template's text, which is not present if it is a lone placeholder with no value.
func resolve(t *expr.Template, scope *expr.Scope) (text string, present bool, err error) {
	if t == nil {
		return "", false, nil
	}
	v, present, err := t.Eval(scope)
	if !present || err != nil {
		return "", false, err
	}
	return v.Text(), true, nil
}

// namesSecret reports whether a secret may be drawn on anywhere in v.
func namesSecret(v *document.Value) bool {
	return v != nil && (strings.Contains(v.Text, "decrypted:") || slices.ContainsFunc(v.Items, namesSecret) ||
		slices.ContainsFunc(v.Members, func(m document.Member) bool { return namesSecret(m.Value) }))
}
