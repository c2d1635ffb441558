package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/internal/cli/input"
	"github.com/ordo-bus/ordo/internal/cli/running"
	"github.com/ordo-bus/ordo/internal/drive"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/rows"
	"github.com/ordo-bus/ordo/internal/settings"
)

type runFlags struct {
	workflow, payload, input, trigger, topic, time, deadLetters, logLevel string

	messages, inputMessages bool
	signals                 []string
	deadline                span
	rows                    *rows.Options
}

func runCommand(in *invocation) *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run FILE",
		Short: "Run a workflow, with no server",
		Long: `Runs one workflow of a YAML or JSON file, and prints each payload that reaches a
terminal. --input sends each row of JSON Lines, a JSON array or CSV through the
trigger, in order and in one run.

Nodes that reach outside are on, and have your rights. Nothing is published: a
BUS_TRIGGER takes its rows from --input, and what a BUS_TERMINAL would publish
is printed.`,
		Example: `  ordo run examples/order-totals/workflow.yaml --input examples/order-totals/orders.jsonl
  ordo run examples/late-flights.yaml --input examples/flights.csv --messages
  ordo run refund.yaml --payload '{"order": 7, "amount": 900}' --signal manager=approve
  ordo log Flight | ordo run examples/late-flights.yaml --input - --input-messages`,
		Args: takes(1, 1),
		RunE: in.action(func(ctx context.Context, args []string) error { return in.runWorkflow(ctx, &f, args[0]) }),
	}
	flags := cmd.Flags()
	flags.StringVar(&f.workflow, "workflow", "", "the `ID` of the workflow, if the file has several")
	flags.StringVar(&f.payload, "payload", "", "the start payload as `JSON`, or @FILE")
	flags.StringVarP(&f.input, "input", "i", "", "the `FILE` of rows; - is standard input")
	flags.BoolVar(&f.inputMessages, "input-messages", false, "each row is a whole message, as ordo log prints them")
	flags.StringVar(&f.trigger, "trigger", "", "the `ID` of the trigger that takes the rows, if there are several")
	flags.StringVar(&f.topic, "topic", "", "each row's `TOPIC`, which may hold ${payload.field}")
	flags.StringVar(&f.time, "time", "", "each row's timestamp, by which windows go, as an `EXPR` such as payload.date")
	flags.BoolVar(&f.messages, "messages", false, "print whole messages, each with its terminal")
	flags.StringArrayVar(&f.signals, "signal", nil, "answer each wait for a signal at once, by `NAME=DECISION`; may be repeated")
	flags.StringVar(&f.deadLetters, "dead-letters", "", "add dead letters that no edge takes to this `FILE`")
	flags.StringVar(&f.logLevel, "log-level", "warn", "the lowest `LEVEL` logged: debug, info (which echoes each output), warn or error")
	flags.Var(&f.deadline, "deadline", "the longest `TIME` that the run may take (default: 1h, but none with --input or a schedule)")
	offer(cmd, "log-level", "debug", "info", "warn", "error")
	f.rows = addRowFlags(cmd)
	return cmd
}

func (in *invocation) runWorkflow(ctx context.Context, f *runFlags, path string) (err error) {
	request, err := f.request(path)
	if err != nil {
		return err
	}
	request.Screen = in.screen
	_, request.MaxPayloadBytes = in.workflowSettings()
	values, _ := settings.Parse(in.settings.Values) // they were checked before the action was called
	request.Groups = values.ConcurrencyGroups
	if request.Session, err = in.loadWorkflows(ctx, path); err != nil {
		return err
	}
	defer request.Session.Close()
	in.screen.Warn(request.Session.Warnings...)
	if request.Workflow, err = drive.ChooseWorkflow(request.Session, f.workflow, "--workflow"); err != nil {
		return err
	}
	if request.Payload, err = in.payloadFlag(ctx, f.payload); err != nil {
		return err
	}
	if f.input != "" {
		if request.Input, err = input.Open(f.input, in.Stdin); err != nil {
			return err
		}
		defer request.Input.Close()
	}
	if f.deadLetters == "" {
		return request.Run(ctx)
	}
	// Appended to, so that a second run cannot wipe out the first one's letters.
	letters, err := os.OpenFile(f.deadLetters, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return problem.New(problem.Usage, "%w", err).In("--dead-letters").Fix("name a file that can be written")
	}
	request.DeadLetters = letters
	return errors.Join(request.Run(ctx), letters.Close())
}

func (f *runFlags) request(path string) (r running.Request, err error) {
	r = running.Request{
		Rows: *f.rows, InputMessages: f.inputMessages, Trigger: f.trigger, Messages: f.messages,
		Decisions: map[string]string{}, Deadline: time.Duration(f.deadline),
	}
	switch {
	case f.input == "" && (f.inputMessages || f.topic != "" || f.time != "" || *f.rows != rows.Options{}):
		return r, wrongUsage{"a flag says how to read rows, and none are read", "leave it out, or give --input FILE"}
	case path == "-" && (f.input == "-" || f.payload == "@-"), f.input == "-" && f.payload == "@-":
		return r, wrongUsage{"standard input is named twice", "put one of the two in a file"}
	}
	levels := map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}
	var known bool
	if r.LogLevel, known = levels[strings.ToLower(f.logLevel)]; !known {
		return r, problem.New(problem.Usage, "%.40q is not a level", f.logLevel).In("--log-level").Fix("use debug, info, warn or error")
	}
	for _, signal := range f.signals {
		name, decision, _ := strings.Cut(signal, "=")
		if name == "" || decision == "" {
			return r, problem.New(problem.Usage, "%.60q is not an answer", signal).In("--signal").Fix("write NAME=DECISION, such as manager=approve")
		}
		r.Decisions[name] = decision
	}
	if f.topic != "" {
		if r.Topic, err = expr.CompileTopic(f.topic); err != nil {
			return r, err
		}
	}
	if f.time != "" {
		r.Time, err = expr.Compile(f.time)
	}
	return r, err
}
