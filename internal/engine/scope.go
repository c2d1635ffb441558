package engine

import (
	"strconv"
	"time"

	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
)

// newScope is safe on a worker.
func (r *Run) newScope() *expr.Scope {
	scope := &expr.Scope{
		Run:         expr.Run{SessionID: r.info.SessionID, WorkflowID: r.info.WorkflowID, ExecutionID: r.info.ExecutionID},
		Environment: r.options.Environment,
		Secrets:     r.options.Secrets,
	}
	if start, err := r.info.Start.JSON(); err == nil {
		scope.Start = expr.FromJSON(start)
	}
	return scope
}

// ownScope is shared by the calls on the owner's goroutine, so that a payload
// which passes several nodes is indexed once.
func (r *Run) ownScope() *expr.Scope {
	if r.scope == nil {
		r.scope = r.newScope()
	}
	return r.scope
}

func (c *call) Scope() *expr.Scope {
	switch {
	case c.scope != nil:
	case c.onWorker():
		c.scope = c.stage.run.newScope()
	default:
		c.scope = c.stage.run.ownScope()
	}
	c.aimScope()
	return c.scope
}

// aimScope points the scope at the input, again if another node has had it since.
func (c *call) aimScope() {
	if c.scope != nil {
		c.scope.Run.NodeID = c.stage.node.ID
		c.scope.SetDerived(&c.input.Message)
	}
}

// redact masks every secret that the run has used: one may have reached this
// node inside a message.
func (c *call) redact(text string) string { return c.stage.run.options.Secrets.Redact(text) }

func (c *call) redactError(err error) error {
	if text := c.redact(err.Error()); text != err.Error() {
		return &node.Exception{Class: node.ClassOf(err), Text: text, Cause: err}
	}
	return err
}

// resolveIdleTimeout settles timeoutSeconds, on the first message if it is a placeholder.
func (s *stage) resolveIdleTimeout(t *task) error {
	policy := &s.node.Policy
	if s.idleTimeout > 0 {
		return nil
	}
	c := &call{stage: s, callState: callState{input: &t.item}}
	text, err := policy.idleTemplate.Text(c.Scope())
	if err != nil {
		return err
	}
	if text == "" {
		s.idleTimeout = policy.IdleTimeout
		return nil
	}
	seconds, err := strconv.ParseInt(text, 10, 32)
	if err != nil || seconds < 1 {
		return c.redactError(node.IllegalArgument.Errorf("timeoutSeconds must come to a whole number from 1, not %q", text))
	}
	s.idleTimeout = time.Duration(seconds) * time.Second
	return nil
}
