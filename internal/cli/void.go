package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/internal/cli/publish"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/message"
)

func voidCommand(in *invocation) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "void TOPIC | void --matching FILTER...",
		Short: "Take a topic's value out of the cache",
		Long: `Publishes a void: the topic leaves the cache, and its subscribers are told.
Its earlier messages stay in the journal.

With --matching it voids every cached topic that a filter selects, all at one
place in the order.`,
		Example: `  ordo void Quote/ebs/fx/EUR/USD
  ordo void Order/shop/eu/1042 --if-sequence 8123 --meta reason=cancelled
  ordo void --matching 'Quote/ebs'`,
		Args:              takes(1, anyNumber),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := addPublishFlags(cmd)
	matching := cmd.Flags().Bool("matching", false, "take the arguments as filters, and void all that they select")
	for _, single := range []string{"cause", "inputs", "trace", "if-sequence", "meta", "idempotency-key"} {
		cmd.MarkFlagsMutuallyExclusive("matching", single)
	}
	cmd.RunE = in.action(func(ctx context.Context, args []string) error {
		if *matching {
			return in.voidMatching(ctx, args)
		}
		if len(args) > 1 {
			return wrongUsage{fmt.Sprintf("there are %d topics", len(args)), "give one, or use --matching"}
		}
		topic, err := message.ParseTopic(args[0])
		if err != nil {
			return problem.From(err, problem.InvalidTopic)
		}
		job, err := flags.job(message.Void(topic))
		if err != nil {
			return err
		}
		return in.publish(ctx, job, "void", func() (publish.Summary, error) { return job.One(ctx, message.Payload{}) })
	})
	return cmd
}

func (in *invocation) voidMatching(ctx context.Context, filters []string) error {
	if err := checkFilters(filters); err != nil {
		return err
	}
	job := &publish.Job{}
	return in.publish(ctx, job, "void", func() (publish.Summary, error) {
		ack, err := job.Client.VoidMatching(ctx, filters...)
		if err != nil || ack.First == 0 {
			return publish.Summary{}, err
		}
		return publish.Summary{Count: ack.Last - ack.First + 1, First: ack.First, Last: ack.Last}, nil
	})
}
