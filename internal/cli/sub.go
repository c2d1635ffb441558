package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/cli/screen"
	"github.com/ordo-bus/ordo/message"
)

func subCommand(in *invocation) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sub FILTER...",
		Short: "Print the cached values, then each new message",
		Long: `Prints the cached value of every topic that a filter selects, then each message
that follows, with no gap and no repeat, until it is interrupted. With --from it
starts at that sequence number or time of the journal instead of with the cache.

With --where, a topic whose new value fails the test is printed as a void. With
--group, all who give the name share the topics, and the server keeps their
place; a new group starts with the next message, or at --from.`,
		Example: `  ordo sub Late
  ordo sub Flight Late --from 1 --count 100
  ordo sub Flight --where 'payload.delay >= 60' --conflate
  ordo sub Order --group billing
  ordo sub 'Quote/*/fx' | jq .payload.bid`,
		Args:              takes(1, anyNumber),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	from := addMoment(cmd.Flags(), "from", 0, "start at this `SEQ|TIME`, with no snapshot")
	count := addNumber(cmd.Flags(), "count", number{least: 1}, "stop after `N` messages, cached ones and voids included")
	var options client.SubscribeOptions
	cmd.Flags().StringVar(&options.Where, "where", "", "only values for which this `EXPR` is true")
	cmd.Flags().BoolVar(&options.Conflate, "conflate", false, "when the reader is slow, skip to each topic's newest message")
	cmd.Flags().StringVar(&options.Group, "group", "", "share the topics with all who give this `NAME`")
	cmd.RunE = in.action(func(ctx context.Context, filters []string) error {
		if err := checkFilters(filters); err != nil {
			return err
		}
		if options.Filters, options.FromTime = filters, from.Time; from.given() && from.Time.IsZero() {
			options.From = max(from.Sequence, 1)
		}
		return untilStopped(ctx, in.withClient(ctx, func(c *client.Client) error { return in.sub(ctx, c, options, count.value) }))
	})
	return cmd
}

func (in *invocation) sub(ctx context.Context, c *client.Client, options client.SubscribeOptions, count uint64) error {
	subscription, err := c.Subscribe(ctx, options)
	if err != nil {
		return err
	}
	in.hintAt(ctx, c, options.Filters)
	out := in.messages(ctx, c)
	enough := false
	show := func(m message.Message) error {
		err := out.Print(m)
		if err == nil && options.Group != "" {
			err = out.Flush() // returning acknowledges it
		}
		if err == nil && out.Count() == count {
			enough = true
			subscription.Close()
		}
		return err
	}
	err = subscription.Run(ctx, client.Handlers{
		Message: show,
		Void:    show,
		Idle:    func(client.Position) error { return out.Flush() },
		SnapshotEnd: func(at client.Position) error {
			err := out.Flush()
			if in.screen.Human() && !enough {
				in.screen.Remark(screen.Dim.Of(screen.Count(out.Count(), "cached value"), " as of sequence number ", at.SequenceNumber,
					"; live from here, until Ctrl-C"))
			}
			return err
		},
	})
	if enough && errors.Is(err, client.ErrClosed) {
		err = nil
	}
	return cmp.Or(err, out.Flush())
}
