package cli

import (
	"cmp"
	"context"
	"iter"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/cli/screen"
	"github.com/ordo-bus/ordo/internal/cli/tree"
	"github.com/ordo-bus/ordo/internal/cli/typed"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/message"
)

// A tree is held whole before it is drawn.
const stepsInATree, mostStepsInATree = 100, 10_000

type steps = iter.Seq2[client.Step, error]

// inquiry is what why, effects and trace have in common.
type inquiry struct {
	*invocation
	limit, after *number
	causesOnly   bool
	backward     bool
	// subject, unless 0, is the message that a program is not given, since it asked for what followed.
	subject uint64
}

func newInquiry(in *invocation, cmd *cobra.Command) *inquiry {
	cmd.Args, cmd.ValidArgsFunction = takes(1, 1), cobra.NoFileCompletions
	return &inquiry{
		invocation: in,
		limit:      addNumber(cmd.Flags(), "limit", number{least: 1}, "stop after `N` messages (default: 100 on a terminal, and all when piped)"),
		after:      addNumber(cmd.Flags(), "after", number{least: 1}, "go on from this `SEQ`, the last of an earlier page"),
	}
}

// sequenceOf reads an argument that is a message's number, or a topic whose cached value it is.
func (in *invocation) sequenceOf(ctx context.Context, argument string) (sequence uint64, _ error) {
	if !strings.Contains(argument, "/") {
		return sequenceArgument(argument)
	}
	topic, err := message.ParseTopic(argument)
	if err != nil {
		return 0, problem.From(err, problem.InvalidTopic)
	}
	err = in.withClient(ctx, func(c *client.Client) error {
		m, found, err := c.Get(ctx, topic)
		if sequence = m.Header().SequenceNumber; err == nil && !found {
			return problem.New(problem.NotFound, "it has no cached value").In("%s", topic).Fix("give a sequence number from `ordo log`")
		}
		return err
	})
	return sequence, err
}

func whyCommand(in *invocation) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why SEQ|TOPIC",
		Short: "Show what led to a message, back to its first cause",
		Long: `Shows a message, its cause, the cause of that and so on, with every other input
on the way: an aggregate's members, and the values that lookups read. A workflow's
step has its version, nodes and attempts. Piped, it prints the messages, latest first.

A TOPIC stands for its cached value.`,
		Example: `  ordo why 4711
  ordo why Late/ops/DEN/JFK
  ordo why 4711 --causes-only | tail -1`,
	}
	q := newInquiry(in, cmd)
	cmd.Flags().BoolVar(&q.causesOnly, "causes-only", false, "leave out other inputs and lookups")
	cmd.RunE = in.action(func(ctx context.Context, args []string) error {
		sequence, err := in.sequenceOf(ctx, args[0])
		if q.backward = true; err != nil {
			return err
		}
		return q.answer(ctx, func(c *client.Client, o client.LineageOptions) steps { return c.Why(ctx, sequence, o) })
	})
	return cmd
}

func effectsCommand(in *invocation) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "effects SEQ|TOPIC",
		Short: "Show all that followed from a message",
		Long: `Shows each message that names this one as its cause or an input, and all that
followed from those, dead letters included. Piped, it prints them in sequence order.

A TOPIC stands for its cached value.`,
		Example: `  ordo effects 4700
  ordo effects 4700 | jq -r .topic | sort -u`,
	}
	q := newInquiry(in, cmd)
	cmd.Flags().BoolVar(&q.causesOnly, "causes-only", false, "leave out what only took it as an input, or looked it up")
	cmd.RunE = in.action(func(ctx context.Context, args []string) (err error) {
		if q.subject, err = in.sequenceOf(ctx, args[0]); err != nil {
			return err
		}
		return q.answer(ctx, func(c *client.Client, o client.LineageOptions) steps { return c.Effects(ctx, q.subject, o) })
	})
	return cmd
}

func traceCommand(in *invocation) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trace ID",
		Short: "Show the messages of one trace",
		Long: `Shows every retained message with this traceId, each under its cause. Piped, it
prints them in sequence order. If there is none, it prints nothing.`,
		Example: `  ordo trace 9d2b6c0e41f7a35880c1d4e6b7a29f03`,
	}
	q := newInquiry(in, cmd)
	cmd.RunE = in.action(func(ctx context.Context, args []string) error {
		return q.answer(ctx, func(c *client.Client, o client.LineageOptions) steps { return c.Trace(ctx, args[0], o) })
	})
	return cmd
}

func (q *inquiry) answer(ctx context.Context, ask func(*client.Client, client.LineageOptions) steps) error {
	limit := q.limit.value
	if q.screen.Human() {
		limit = min(cmp.Or(limit, stepsInATree), mostStepsInATree)
	}
	return q.withClient(ctx, func(c *client.Client) error {
		picture := tree.Tree{Backward: q.backward, CausesOnly: q.causesOnly}
		decoder := typed.Decoder{Client: c, Warn: q.screen.Warn}
		var gaps gaps
		var count, last uint64
		more := false
		for step, err := range ask(c, client.LineageOptions{CausesOnly: q.causesOnly, After: q.after.value}) {
			if err == nil && step.Found {
				err = decoder.Decode(ctx, &step.Message)
			}
			if err != nil {
				return err
			}
			if more = limit > 0 && count == limit; more {
				break
			}
			if last = step.SequenceNumber; q.screen.Human() {
				picture.Add(step)
			} else if gaps.note(&step, q.backward); !step.Found || last == q.subject {
				continue
			} else if err := q.printStep(&step); err != nil {
				return err
			}
			count++
		}
		picture.Draw(q.screen)
		q.screen.Warn(gaps.warnings()...)
		q.conclude(count, last, more)
		return nil
	})
}

func (q *inquiry) printStep(step *client.Step) error {
	line, err := tree.AppendJSON(nil, step)
	if err != nil {
		return err
	}
	return q.screen.RawJSON(line)
}

func (q *inquiry) conclude(count, last uint64, more bool) {
	readable := ""
	if q.settings.Flags["key"] != "" {
		readable = " that this key may read"
	}
	switch {
	case more:
		q.screen.Remark(screen.Dim.Of("There is more. For the next page add --after ", last))
	case !q.screen.Human():
	case count == 0 && q.after.given:
		q.screen.Remark(screen.Dim.Of("There is no more."))
	case count == 0:
		q.screen.Remark(screen.Dim.Of("No retained message", readable, " is in that trace."))
	case count == 1 && last == q.subject:
		q.screen.Remark(screen.Dim.Of("No retained message", readable, " has followed from it."))
	}
}

// gaps is what an answer lacks. A tree shows that in place, and a program is warned.
type gaps struct{ trimmed, hidden []uint64 }

func (g *gaps) note(step *client.Step, backward bool) {
	const enough = 2
	switch {
	case step.Hidden && len(g.hidden) < enough:
		g.hidden = append(g.hidden, step.SequenceNumber)
	case len(g.trimmed) == enough:
	case step.Trimmed && (!step.Found || !backward):
		g.trimmed = append(g.trimmed, step.SequenceNumber)
	case step.CauseTrimmed && !backward && step.Via == 0 && step.Message.Envelope().TraceID != "":
		g.trimmed = append(g.trimmed, step.Message.Header().CauseSequenceNumber)
	}
}

func (g *gaps) warnings() (all []*problem.Problem) {
	others := func(numbers []uint64) string {
		if len(numbers) > 1 {
			return " and others"
		}
		return ""
	}
	if len(g.trimmed) > 0 {
		all = append(all, problem.New(problem.PositionLost, "the answer reaches trimmed history: retention has taken message %d%s", g.trimmed[0], others(g.trimmed)).
			Fix("raise journal.max-age or journal.max-bytes to keep more"))
	}
	if len(g.hidden) > 0 {
		all = append(all, problem.New(problem.Forbidden, "the answer leaves out message %d%s, which this key may not read", g.hidden[0], others(g.hidden)).
			Fix("use a key that may subscribe to more"))
	}
	return all
}
