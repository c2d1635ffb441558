package cli

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/cli/load"
	"github.com/ordo-bus/ordo/internal/cli/screen"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

func benchCommand(in *invocation) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure throughput and latency",
		Long: `Measures throughput from a publisher to a subscriber, then the time that one
message takes by itself. It fails unless each arrives once and in order.

It starts a server of its own, in this process and on a temporary folder. Only
the --server flag points it at another, whose journal then keeps the messages,
under the type ` + load.Type + ` and uncached.`,
		Example: `  ordo bench
  ordo bench --sync interval --count 5000000 --size 64
  ordo bench --server 127.0.0.1:9858 --count 100000`,
		Args: takes(0, 0),
	}
	flags := cmd.Flags()
	count := addNumber(flags, "count", number{value: 1_000_000, least: 1}, "send `N` messages for throughput")
	roundTrips := addNumber(flags, "round-trips", number{value: 2000, least: 1, most: 10_000_000}, "send `N` messages one at a time for latency")
	size := addNumber(flags, "size", number{value: 128, least: load.LeastPayloadBytes, most: 1 << 20}, "each payload's size in `BYTES`")
	topics := addNumber(flags, "topics", number{value: 10_000, least: 1, most: 1_000_000}, "spread them over `N` topics")
	duration := span(5 * time.Second)
	flags.Var(&duration, "duration", "end each of the two parts after this `TIME` at the latest")
	addSyncFlag(cmd)
	cmd.RunE = in.action(func(ctx context.Context, _ []string) error {
		plan := &load.Plan{
			Messages: count.value, RoundTrips: roundTrips.value, Duration: time.Duration(duration),
			PayloadBytes: int(size.value), Topics: int(topics.value),
		}
		if !flags.Changed("server") {
			return in.benchOwnServer(ctx, plan)
		}
		if flags.Changed("sync") {
			return problem.New(problem.Usage, "it is for the benchmark's own server").In("--sync").Fix("leave out --sync or --server")
		}
		plan.CacheMode = message.DoNotCache // or it could evict real values
		return in.withClient(ctx, func(c *client.Client) error { return in.bench(ctx, c, plan, in.settings.Flags["server"]) })
	})
	return cmd
}

func (in *invocation) benchOwnServer(ctx context.Context, plan *load.Plan) (err error) {
	options := in.serverOptions(slog.LevelWarn)
	s, err := server.Start(ctx, options)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(s.Close(), err) }()
	c, err := client.Connect(ctx, client.Options{Servers: []string{s.Addr()}, Application: "bench"})
	if err != nil {
		return err
	}
	return cmp.Or(in.bench(ctx, c, plan, "temporary, sync "+string(options.Sync)), c.Close())
}

type measurement struct {
	Server string `json:"server"`
	load.Result
}

func (in *invocation) bench(ctx context.Context, c *client.Client, plan *load.Plan, serverName string) error {
	stop := in.screen.Progress(func() screen.Text { return screen.Plain.Of("Measuring ", screen.Bar(plan.Progress())) })
	result, err := plan.Run(ctx, c)
	if stop(); err != nil {
		return err
	}
	return in.screen.Result(measurement{serverName, result}, func() {
		short := func(d time.Duration) time.Duration { return d.Round(time.Microsecond) }
		table := newFacts(in.screen)
		table.add("Server", serverName)
		table.add("Load", screen.Count(result.Messages, "message"), " of ", result.PayloadBytes, " bytes on ", screen.Count(result.Topics, "topic"))
		table.add("Throughput", screen.Bold.Of(screen.Number(result.MessagesPerSecond)), " messages a second (",
			screen.Size(result.MessagesPerSecond*int64(result.PayloadBytes)), " of payload)")
		table.add("Latency", "p50 ", screen.Bold.Of(short(result.P50)), ", p99 ", short(result.P99), ", max ", short(result.Max),
			" over ", screen.Count(result.RoundTrips, "round trip"))
		table.add("Checked", screen.Green.Of("each arrived once, in order"))
		table.Print()
	})
}
