package nesting

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"time"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/message"
)

type loop struct {
	exit               *expr.Program
	maxRounds          int
	maxDuration, delay time.Duration
	onFailure          string

	target  *node.Plan
	streams bool
}

const doubling = "targetPluginId: MAPPER\ntargetConfig:\n  mapping: {n: payload.n * 2}\nexitCondition: payload.n > 5"

// LoopPredicate is LOOP_PREDICATE.
var LoopPredicate = node.Define("LOOP_PREDICATE", node.Processor,
	"Sends a message through a processor again and again, and emits the last result. A round with no output ends the loop.",
	declareLoop, func(c *loop, s *node.Setup) node.Plan { return c.plan(s, false) },
	node.Example("Double until past five", doubling, `{"n":1}`, `default {"n":8}`),
)

// LoopStream is LOOP_STREAM.
var LoopStream = node.Define("LOOP_STREAM", node.Processor,
	"Sends a message through a processor again and again, and emits every result. A round with no output ends the loop.",
	declareLoop, func(c *loop, s *node.Setup) node.Plan { return c.plan(s, true) },
	node.Example("Each doubling", doubling, `{"n":1}`, `default {"n":2}`, `default {"n":4}`, `default {"n":8}`),
)

func declareLoop(c *loop, f *node.Fields) {
	f.String(new(string), "targetPluginId", "The type of processor to repeat. Each round takes the last output of the one before.").Required()
	f.Custom("targetConfig", "Its options.", "object", func(*document.Value, string, *node.Setup) {})
	f.Expression(&c.exit, "exitCondition", "Ends the loop when true of a round's last output; it may read #iterationCount and #elapsedTimeMs. Without it there is one round.")
	f.Int(&c.maxRounds, "maxIterations", "The most rounds. Reaching a limit is no error.").Min(1).Default(10)
	declarePeriod(f, &c.maxDuration, "maxDuration", "Start no round after this long, in ISO 8601.").Default("PT1M")
	declarePeriod(f, &c.delay, "delayInterval", "The pause between rounds, in ISO 8601.").Default("PT0S")
	f.Enum(&c.onFailure, "failureStrategy", "After a failed round: fail the message, spend another round on the same input, end with the last good message, or end the run.",
		"ABORT", "RETRY", "SKIP", "ESCALATE").Default("ABORT")
}

func (l *loop) plan(s *node.Setup, streams bool) node.Plan {
	target, ok := s.Wrap("targetPluginId", "targetConfig")
	if !ok {
		return node.Plan{}
	}
	l.target, l.streams = target, streams
	return node.Plan{
		Handle: l.handle, Close: target.Close,
		Blocks: target.Blocks, Concurrency: target.Concurrency, Unordered: target.Unordered, IdleTimeout: target.IdleTimeout,
	}
}

// progress is how far one message has come. It is the state of the loop's waits.
type progress struct {
	Version int             `json:"version"`
	Rounds  int             `json:"rounds"` // finished
	Started time.Time       `json:"started"`
	Message message.Message `json:"message"` // the next round's input
	// InRound says that the wait is the target's, and Target is then its state.
	InRound bool   `json:"inRound,omitempty"`
	Target  []byte `json:"target,omitempty"`

	targetCache any
}

const progressVersion = 1

func (p *progress) park(c node.Call, wait node.Wait) (err error) {
	p.Target, p.targetCache, wait.Cache = wait.State, wait.Cache, p
	if wait.State, err = json.Marshal(p); err == nil {
		c.Park(wait)
	}
	return err
}

// resume returns where the call's input stands, and the wait of the target that has ended, if any.
func resume(c node.Call) (*progress, *node.Resumption, error) {
	resumed := c.Resumed()
	if resumed == nil {
		return &progress{Version: progressVersion, Started: c.Now(), Message: c.Input()}, nil, nil
	}
	p, cached := resumed.Cache.(*progress)
	if !cached {
		p = &progress{}
		if err := json.Unmarshal(resumed.State, p); err != nil || p.Version != progressVersion {
			return nil, nil, node.IllegalState.Errorf("the loop's saved state is damaged, or from a later version")
		}
	}
	if !p.InRound {
		return p, nil, nil
	}
	inner := *resumed
	inner.State, inner.Cache = p.Target, p.targetCache
	return p, &inner, nil
}

func (l *loop) handle(c node.Call) error {
	p, inner, err := resume(c)
	if err != nil {
		return err
	}
	for ; p.InRound || p.Rounds == 0 || c.Now().Sub(p.Started) < l.maxDuration; inner = nil {
		outcome, err := c.Invoke(l.target, p.Message, inner)
		l.take(c, p, outcome.Outputs)
		if p.InRound = outcome.Wait != nil; p.InRound {
			return p.park(c, *outcome.Wait)
		}
		p.Rounds++
		last, err := l.endsAfter(c, p, len(outcome.Outputs), err)
		if err != nil {
			return err
		}
		if last || p.Rounds >= l.maxRounds {
			break
		}
		// Parking lets the host save a finished round, stop the run or read the clock.
		const roundsAtOnce = 16
		switch {
		case l.delay > 0:
			return p.park(c, node.Wait{Until: c.Now().Add(l.delay)})
		case l.target.Blocks || p.Rounds%roundsAtOnce == 0 || c.Congested():
			return p.park(c, node.Wait{})
		}
	}
	if !l.streams {
		c.Emit(node.DefaultPort, p.Message)
	}
	return nil
}

func (l *loop) take(c node.Call, p *progress, outputs []node.Output) {
	for _, out := range outputs {
		if p.Message = out.Message; l.streams {
			c.Emit(node.DefaultPort, out.Message)
		}
	}
}

// endsAfter judges a finished round.
func (l *loop) endsAfter(c node.Call, p *progress, outputs int, failure error) (bool, error) {
	switch {
	case failure == nil:
	case l.onFailure == "ESCALATE":
		return true, node.RunAborted.Errorf("round %d: %w", p.Rounds, failure)
	case l.onFailure == "ABORT" || node.ClassOf(failure) == node.RunAborted || c.Context().Err() != nil:
		return true, node.ClassOf(failure).Errorf("round %d: %w", p.Rounds, failure)
	default:
		c.Log(slog.LevelWarn, fmt.Sprintf("round %d failed: %s", p.Rounds, node.Detail(failure)))
		return l.onFailure == "SKIP", nil
	}
	if l.exit == nil || outputs == 0 {
		return true, nil
	}
	scope := c.Scope()
	scope.SetMessage(&p.Message)
	scope.SetVariable("iterationCount", expr.Int(int64(p.Rounds)))
	scope.SetVariable("elapsedTimeMs", expr.Int(c.Now().Sub(p.Started).Milliseconds()))
	done, err := l.exit.Test(scope)
	scope.SetVariable("iterationCount", expr.Null())
	scope.SetVariable("elapsedTimeMs", expr.Null())
	scope.SetMessage(nil)
	if err != nil {
		return true, node.Runtime.Evaluating("the exitCondition", err)
	}
	return done, nil
}
