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
starts at that sequence number of the journal instead of with the cache.`,
		Example: `  ordo sub Late
  ordo sub Flight Late --from 1 --count 100
  ordo sub 'Quote/*/fx' | jq .payload.bid`,
		Args:              takes(1, anyNumber),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	from := addNumber(cmd.Flags(), "from", number{}, "start at this `SEQ`, with no snapshot")
	count := addNumber(cmd.Flags(), "count", number{least: 1}, "stop after `N` messages, cached ones and voids included")
	cmd.RunE = in.action(func(ctx context.Context, filters []string) error {
		if err := checkFilters(filters); err != nil {
			return err
		}
		options := client.SubscribeOptions{Filters: filters}
		if from.given {
			options.From = max(from.value, 1)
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
	errEnough := errors.New("the count is reached")
	show := func(m message.Message) error {
		if err := out.Print(m); err != nil || out.Count() != count {
			return err
		}
		return errEnough
	}
	err = subscription.Run(ctx, client.Handlers{
		Message: show,
		Void:    show,
		Idle:    func(client.Position) error { return out.Flush() },
		SnapshotEnd: func(at client.Position) error {
			err := out.Flush()
			if in.screen.Human() {
				in.screen.Remark(screen.Dim.Of(screen.Count(out.Count(), "cached value"), " as of sequence number ", at.SequenceNumber,
					"; live from here, until Ctrl-C"))
			}
			return err
		},
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return cmp.Or(err, out.Flush())
}
