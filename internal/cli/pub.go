package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/internal/cli/input"
	"github.com/ordo-bus/ordo/internal/cli/publish"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/rows"
	"github.com/ordo-bus/ordo/message"
)

type pubFlags struct {
	*publishFlags
	file, cacheMode string
	editable, raw   bool
	rows            *rows.Options
}

func pubCommand(in *invocation) *cobra.Command {
	var f pubFlags
	cmd := &cobra.Command{
		Use:   "pub TOPIC [PAYLOAD]",
		Short: "Publish a message, or each row of a file",
		Long: `Publishes a JSON payload, or each row of a file of JSON Lines, a JSON array or
CSV. TOPIC is Type/source/group/id, and may hold ${payload.field}. If the type
has a schema, each payload is encoded by it.

A file is checked whole before anything is published. JSON Lines from a pipe go
out as they arrive. After the last acknowledgement it prints the count, and the
first and last sequence numbers.`,
		Example: `  ordo pub Quote/ebs/fx/EUR/USD '{"bid": 1.0841}'
  ordo pub 'Flight/bts/${payload.origin}/${payload.destination}' --file examples/flights.csv
  ordo pub 'Order/shop/eu/${payload.id}' --file orders.jsonl --idempotency-key orders-monday
  tail -f ticks.jsonl | ordo pub 'Tick/feed/fx/${payload.pair}' --file -
  ordo pub Logo/web/brand/main --raw --file logo.png --cache-mode CACHE_FOREVER`,
		Args:              takes(1, 2),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              in.action(func(ctx context.Context, args []string) error { return in.pub(ctx, &f, args) }),
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.file, "file", "f", "", "the `FILE` of rows; - is standard input")
	flags.BoolVar(&f.raw, "raw", false, "publish PAYLOAD, or the whole file, as one message of bytes")
	flags.StringVar(&f.cacheMode, "cache-mode", message.Cache.String(), "the `MODE`: CACHE, CACHE_FOREVER or DO_NOT_CACHE")
	flags.BoolVar(&f.editable, "editable", false, "let others ask for changes to the value")
	offer(cmd, "cache-mode", message.Cache.String(), message.CacheForever.String(), message.DoNotCache.String())
	f.publishFlags, f.rows = addPublishFlags(cmd), addRowFlags(cmd)
	return cmd
}

func (in *invocation) pub(ctx context.Context, f *pubFlags, args []string) error {
	job, err := f.job(args)
	if err != nil {
		return err
	}
	if f.file == "" {
		payload := message.Bytes([]byte(args[1]))
		if !f.raw {
			if payload, err = publish.ParsePayload(args[1]); err != nil {
				return err
			}
		}
		return in.publish(ctx, job, "message", func() (publish.Summary, error) { return job.One(ctx, payload) })
	}
	file, err := input.Open(f.file, in.Stdin)
	if err != nil {
		return err
	}
	defer file.Close()
	return in.publish(ctx, job, "message", func() (publish.Summary, error) {
		if f.raw {
			return job.Whole(ctx, file)
		}
		if !file.Typed() {
			defer in.showProgress(job)()
		}
		summary, err := job.Rows(ctx, file, *f.rows)
		if err != nil {
			err = prefaced{err, outcome(summary, job.Key != "")}
		}
		return summary, err
	})
}

func (f *pubFlags) job(args []string) (*publish.Job, error) {
	switch hasPayload := len(args) == 2; {
	case !hasPayload && f.file == "":
		return nil, wrongUsage{"there is nothing to publish", "give a PAYLOAD, or --file FILE; --file - reads standard input"}
	case hasPayload && f.file != "":
		return nil, wrongUsage{"there is both a PAYLOAD and a --file", "give one of them"}
	case (hasPayload || f.raw) && *f.rows != rows.Options{}:
		return nil, wrongUsage{"a flag says how to read rows, and none are read", "leave it out, or give --file without --raw"}
	}
	var mode message.CacheMode
	if mode.UnmarshalText([]byte(f.cacheMode)) != nil {
		return nil, problem.New(problem.Usage, "%.40q is not a cache mode", f.cacheMode).In("--cache-mode").
			Fix("use %s, %s or %s", message.Cache, message.CacheForever, message.DoNotCache)
	}
	topic, err := expr.CompileTopic(args[0])
	if err != nil {
		return nil, err
	}
	if doubts := topic.Warnings(); len(doubts) > 0 {
		// A workflow file may mean ${name} as text. Here it would put every row on one topic.
		return nil, problem.New(problem.InvalidTopic, "%s", doubts[0].Problem.Cause).In("%s", doubts[0].Problem.At).
			Fix("name a field of the payload, as in ${payload.id}")
	}
	job, err := f.publishFlags.job(message.Message{}.WithCacheMode(mode).WithEditable(f.editable))
	if err == nil {
		job.Topic = topic
	}
	return job, err
}
