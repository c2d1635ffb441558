package engine

import (
	"slices"
	"strings"
	"time"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/engine/definition"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
)

// The words of config.engine.
const (
	Fail     = "FAIL"
	Continue = "CONTINUE"
	Route    = "ROUTE"

	AllSuccess = "ALL_SUCCESS"
	AllDone    = "ALL_DONE"
	OneSuccess = "ONE_SUCCESS"

	DropOldest = "DROP_OLDEST"
	DropNewest = "DROP_NEWEST"

	KeepAll  = "ALL"
	KeepLast = "LAST"
	KeepNone = "NONE"
)

// DefaultIdleTimeout is how long a blocking node may work in silence.
const DefaultIdleTimeout = 30 * time.Second

// Policy is what the engine does around a node: its config.engine and
// timeoutSeconds. A zero duration or size means that the rule is off.
type Policy struct {
	MaxAttempts         int // zero without retry
	Backoff, MaxBackoff time.Duration
	RetryOn, NoRetryOn  []string
	OnError             string

	MaxFailures   int
	FailureWindow time.Duration

	Join string // the key "trigger"

	ElementTimeout, Deadline, StallAfter, IdleTimeout time.Duration

	BufferSize int
	Overflow   string

	ConcurrencyGroup string
	Checkpoint       string
	Echo             bool

	idleTemplate *expr.Template // timeoutSeconds, if it has a placeholder
}

// countsAttempts reports whether each message is a unit of its own, with an attempt label.
func (p *Policy) countsAttempts() bool {
	return p.discardsFailedOutput() || p.MaxAttempts > 0 || p.ElementTimeout > 0
}

// discardsFailedOutput reports whether outputs must wait until their attempt has succeeded.
func (p *Policy) discardsFailedOutput() bool { return p.MaxAttempts > 1 || p.OnError != Fail }

func (p *Policy) reachesIdleLimit(d time.Duration) bool {
	return p.idleTemplate == nil && d >= p.IdleTimeout
}

var processorOnly = []string{"retry", "onError", "elementTimeoutMs", "concurrencyGroup", "placement"}

// PolicyOptions describes the options that every node takes beside its own.
func PolicyOptions() []*node.Option {
	var f node.Fields
	new(Policy).declare(&f)
	return f.Options()
}

func (p *Policy) declare(f *node.Fields) {
	const ms = time.Millisecond
	f.Duration(&p.IdleTimeout, time.Second, "timeoutSeconds", "How long the node may work with no input, output or heartbeat.")
	f.Group("engine", "What the engine does around the node.", func(f *node.Fields) {
		f.Group("retry", "Try a failed message again.", func(f *node.Fields) {
			f.Int(&p.MaxAttempts, "maxAttempts", "Attempts in all, the first included.").Min(1).Max(10).Default(3)
			f.Duration(&p.Backoff, ms, "backoffMs", "The first pause; each next one is twice as long.").Min(0).Default(200)
			f.Duration(&p.MaxBackoff, ms, "maxBackoffMs", "The longest pause.").Min(0).Default(10000)
			f.Strings(&p.RetryOn, "retryOn", "Retry only these exception classes.")
			f.Strings(&p.NoRetryOn, "noRetryOn", "Never retry these exception classes.")
		})
		f.Enum(&p.OnError, "onError", "What becomes of a message that has failed for good.", Fail, Continue, Route).Default(Fail)
		f.Group("failureBudget", "Fail the node when too many messages fail.", func(f *node.Fields) {
			f.Int(&p.MaxFailures, "maxFailures", "Failures allowed in the window.").Min(0).Max(1_000_000).Required()
			f.Duration(&p.FailureWindow, ms, "windowMs", "The length of the sliding window.").Required()
		})
		f.Enum(&p.Join, "trigger", "What a failed parent does to the node.", AllSuccess, AllDone, OneSuccess).Default(AllSuccess)
		f.Duration(&p.ElementTimeout, ms, "elementTimeoutMs", "The longest that one attempt may take.")
		f.Duration(&p.Deadline, ms, "deadlineMs", "The longest that the node may run, from its first activity.")
		f.Duration(&p.StallAfter, ms, "stallAfterMs", "Warn in the run log after this much silence.")
		f.Group("edgeBuffer", "Drop inputs rather than slow the parents.", func(f *node.Fields) {
			f.Int(&p.BufferSize, "size", "Inputs that may wait.").Min(1).Max(100_000).Required()
			f.Enum(&p.Overflow, "overflow", "Which input to drop.", DropOldest, DropNewest).Default(DropOldest)
		})
		f.String(&p.ConcurrencyGroup, "concurrencyGroup", "A name under which the host may cap how many nodes work at once.")
		f.Enum(&p.Checkpoint, "checkpoint", "Which outputs the host keeps for restarts.", KeepAll, KeepLast, KeepNone).Default(KeepAll)
		f.Bool(&p.Echo, "echoOutput", "Write each output to the run log. On, unless the config has a secret-like key.")
		f.Group("placement", "Accepted, with no effect.", func(f *node.Fields) {
			f.String(new(string), "pool", "A pool of remote workers.")
		})
	}).Default(map[string]any{})
}

// splitConfig parts the type's own options from the engine's. A type may take
// timeoutSeconds for itself, and engine where that is text.
func splitConfig(config *document.Value, t *node.Type) (own, engine *document.Value) {
	own, engine = &document.Value{Kind: document.Object, At: config.At}, &document.Value{Kind: document.Object, At: config.At}
	for _, m := range config.Members {
		switch {
		case m.Key == "timeoutSeconds" && !t.Declares(m.Key),
			m.Key == "engine" && (m.Value.Kind != document.String || !t.Declares(m.Key)):
			engine.Members = append(engine.Members, m)
		default:
			own.Members = append(own.Members, m)
		}
	}
	return own, engine
}

func (n *Node) readPolicy(s *node.Setup) bool {
	p := &n.Policy
	p.Echo = !definition.HasSecretKey(n.Definition.Config)
	if p.IdleTimeout = n.Plan.IdleTimeout; p.IdleTimeout == 0 {
		p.IdleTimeout = DefaultIdleTimeout
	}
	if v := s.Config.Get("timeoutSeconds"); v != nil && strings.Contains(v.Text, "${") {
		p.idleTemplate = s.Template(v, s.Describe("timeoutSeconds"))
		s.Config = s.Config.Without("timeoutSeconds")
	}
	var f node.Fields
	p.declare(&f)
	if !f.Decode(s) {
		return false
	}
	if written := s.Config.Get("engine"); written != nil {
		n.checkPolicy(written, s)
	}
	return true
}

// checkPolicy checks the rules that tie one key to another.
func (n *Node) checkPolicy(written *document.Value, s *node.Setup) {
	p := &n.Policy
	for _, key := range processorOnly {
		if v := written.Get(key); v != nil && !n.is(node.Processor) {
			s.RefuseAt(v.At, "remove it", "%s is only for processors, and this is a %s", key, strings.ToLower(string(n.Type.Category)))
		}
	}
	retry := written.Get("retry")
	for _, name := range p.RetryOn {
		if slices.Contains(p.NoRetryOn, name) {
			s.RefuseAt(retry.Get("retryOn").At, "keep it in one of them", "%.80q is in both retryOn and noRetryOn", name)
		}
	}
	const mendIdle = "lower it, or raise timeoutSeconds"
	if v := retry.Get("maxBackoffMs"); v != nil && p.reachesIdleLimit(p.MaxBackoff) {
		s.RefuseAt(v.At, mendIdle, "maxBackoffMs must be below the idle time-out of %s", p.IdleTimeout)
	}
	if v := written.Get("elementTimeoutMs"); v != nil && p.reachesIdleLimit(p.ElementTimeout) {
		s.RefuseAt(v.At, mendIdle, "elementTimeoutMs must be below the idle time-out of %s", p.IdleTimeout)
	} else if v != nil && p.Deadline > 0 && p.ElementTimeout >= p.Deadline {
		s.RefuseAt(v.At, "lower it, or raise deadlineMs", "elementTimeoutMs must be below deadlineMs")
	}
	if v := written.Get("failureBudget"); v != nil && p.OnError == Fail {
		s.RefuseAt(v.At, "set onError to CONTINUE or ROUTE", "failureBudget means nothing while the first failure fails the node")
	}
	if v := written.Get("placement"); v != nil {
		s.Report.Warn(v.At, "remove it", "placement is not supported: node %q runs in this process", n.ID)
	}
	if n.Plan.Flush != nil && p.countsAttempts() {
		s.Report.Warn(written.At, "remove retry, onError and elementTimeoutMs from it",
			"node %q takes each message on its own under this policy, so it cannot gather any", n.ID)
	}
}
