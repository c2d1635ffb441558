package waiting

import (
	"encoding/json"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ordo-bus/ordo/internal/node"
)

// SignalOptions are the options of a WAIT_FOR_SIGNAL.
type SignalOptions struct {
	Signal string

	timeout             node.Seconds
	onTimeout, onReject string
	concurrency         int
}

// Answer is what a host sends with a signal.
type Answer struct {
	// Decision passes the message on, unless it is "reject" in any letter case.
	// Empty means "approve".
	Decision string `json:"decision,omitempty"`
	Data     string `json:"data,omitempty"`
}

// Encode returns the answer as Run.Signal takes it.
func (a Answer) Encode() []byte {
	text, _ := json.Marshal(a) // strings always encode
	return text
}

const fail, proceed = "FAIL", "CONTINUE"

// Signal is WAIT_FOR_SIGNAL.
var Signal = node.Define("WAIT_FOR_SIGNAL", node.Processor,
	"Holds each message until someone answers for it, then passes it on with the labels signal.name, signal.decision and signal.data.",
	func(c *SignalOptions, f *node.Fields) {
		f.String(&c.Signal, "signal", "The signal's name, of at most 128 characters.").Required()
		f.Seconds(&c.timeout, "timeoutSeconds", "How long each message waits.", 3600)
		f.Enum(&c.onTimeout, "onTimeout", "Fail a message that nobody answered for, or pass it on with the decision timeout.", fail, proceed).Default(fail)
		f.Enum(&c.onReject, "onReject", "Fail a message whose decision is reject, or drop it.", fail, proceed).Default(fail)
		f.Int(&c.concurrency, "concurrency", "How many messages may wait for an answer at once.").Min(1).Max(mostInHand).Default(100_000)
	},
	func(c *SignalOptions, s *node.Setup) node.Plan {
		const longestName = 128
		if length := utf8.RuneCountInString(c.Signal); length > longestName {
			s.Refuse("signal", "shorten it", "the signal's name has %d characters, and the limit is %d", length, longestName)
		}
		return node.Plan{Concurrency: c.concurrency, Unordered: true, IdleTimeout: c.timeout.Longest() + 30*time.Second, Handle: c.handle}
	},
	node.Example("Go on if nobody objects within a day", "signal: veto\ntimeoutSeconds: 86400\nonTimeout: CONTINUE",
		`{"total":900}`, `default {"total":900}`),
)

func (o *SignalOptions) handle(c node.Call) error {
	resumed := c.Resumed()
	if resumed == nil {
		timeout, err := o.timeout.For(c)
		if err == nil {
			c.Park(node.Wait{Signal: o.Signal, Until: c.Now().Add(timeout)})
		}
		return err
	}
	answer := Answer{Decision: "approve"}
	switch {
	case !resumed.Signalled && o.onTimeout == fail:
		return node.IllegalState.Errorf("the signal %q did not come within timeoutSeconds", o.Signal)
	case !resumed.Signalled:
		answer.Decision = "timeout"
	case len(resumed.Answer) > 0:
		if err := json.Unmarshal(resumed.Answer, &answer); err != nil {
			return node.IllegalArgument.Errorf("the answer to the signal %q cannot be read: %w", o.Signal, err)
		}
	}
	if strings.EqualFold(strings.TrimSpace(answer.Decision), "reject") {
		if o.onReject == fail {
			return node.IllegalState.Errorf("the signal %q was rejected", o.Signal)
		}
		return nil
	}
	labels := c.Input().Metadata().WithText("signal.name", o.Signal).WithText("signal.decision", answer.Decision).Without("signal.data")
	if answer.Data != "" {
		labels = labels.WithText("signal.data", answer.Data)
	}
	c.Emit(node.DefaultPort, c.Input().WithMetadata(labels))
	return nil
}
