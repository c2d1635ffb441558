package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/internal/cli/publish"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/message"
)

func voidCommand(in *invocation) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "void TOPIC",
		Short: "Take a topic's value out of the cache",
		Long: `Publishes a void: the topic leaves the cache, and its subscribers are told.
Its earlier messages stay in the journal.`,
		Example: `  ordo void Quote/ebs/fx/EUR/USD
  ordo void Order/shop/eu/1042 --if-sequence 8123 --meta reason=cancelled`,
		Args:              takes(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := addPublishFlags(cmd)
	cmd.RunE = in.action(func(ctx context.Context, args []string) error {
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
