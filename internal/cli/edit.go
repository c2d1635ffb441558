package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/cli/screen"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/message"
)

func editCommand(in *invocation) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "edit TOPIC PATCH",
		Short: "Ask for a change to an editable value",
		Long: `Asks the application that published a topic's value to change it, waits for the
answer, and prints the new message. PATCH is a JSON merge patch: its members
replace the value's, and a null removes one.

The server itself applies edits to values from ordo pub --editable, from
workflows and from HTTP. A key that may not read the topic gets only the new
value's sequence number.`,
		Example: `  ordo edit Limit/risk/fx/EUR '{"max":5000000}'
  ordo edit Limit/risk/fx/EUR '{"note":null}' --if-sequence 8123 --deadline 1m`,
		Args:              takes(2, 2),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	version := addNumber(cmd.Flags(), "if-sequence", number{least: 1}, "only if the value still has this `SEQ`")
	var deadline span
	cmd.Flags().Var(&deadline, "deadline", "the `TIME` that the publisher has to answer (default: 5s)")
	cmd.RunE = in.action(func(ctx context.Context, args []string) error {
		topic, err := message.ParseTopic(args[0])
		if err != nil {
			return problem.From(err, problem.InvalidTopic)
		}
		patch, err := message.ParseJSON([]byte(args[1]))
		if err != nil {
			return problem.New(problem.Usage, "the patch has %w", err).Fix(`write JSON in single quotes, such as '{"limit":10}'`)
		}
		return in.withClient(ctx, func(c *client.Client) error {
			m, err := c.Edit(ctx, client.Edit{Topic: topic, Version: version.value, Patch: patch, Timeout: time.Duration(deadline)})
			if err != nil {
				return err
			}
			if m.Header().SequencerNanoTime == 0 {
				return in.showUnreadEdit(topic, m.Header().SequenceNumber)
			}
			out := in.messages(ctx, c)
			return cmp.Or(out.Print(m), out.Flush())
		})
	})
	return cmd
}

// showUnreadEdit prints what is known of a value that could not be read back, and no zeros in place of the rest.
func (in *invocation) showUnreadEdit(topic message.Topic, sequence uint64) error {
	type header struct {
		SequenceNumber uint64 `json:"sequenceNumber"`
	}
	known := struct {
		Topic  string `json:"topic"`
		Header header `json:"header"`
	}{topic.String(), header{sequence}}
	return in.screen.Result(known, func() {
		in.screen.Line(screen.Green.Of("Edited "), known.Topic, " (sequence number ", sequence, "); the new value could not be read back")
	})
}
