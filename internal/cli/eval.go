package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/internal/cli/running"
	"github.com/ordo-bus/ordo/internal/cli/screen"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/message"
)

type evalFlags struct {
	message, payload string
	template         bool
}

func evalCommand(in *invocation) *cobra.Command {
	var f evalFlags
	cmd := &cobra.Command{
		Use:   "eval EXPR",
		Short: "Print an expression's value for a message",
		Long: `Evaluates an expression as a node would, and prints its value as JSON. The
message is an object such as {"payload": ..., "metadata": ...}, which is also
what get and log print. Put -- before an expression that starts with a dash.`,
		Example: `  ordo eval 'payload.items.![qty * price].sum()' --message order.json
  ordo eval 'payload.delay >= 60' --payload '{"delay": 95}'
  ordo eval 'Late/ops/${payload.origin}' --template --payload '{"origin": "SFO"}'`,
		Args:              takes(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              in.action(func(ctx context.Context, args []string) error { return in.eval(ctx, &f, args[0]) }),
	}
	flags := cmd.Flags()
	flags.StringVar(&f.message, "message", "", "the `FILE` that holds the message; - is standard input")
	flags.StringVar(&f.payload, "payload", "", "only the message's payload, as `JSON` or @FILE")
	flags.BoolVar(&f.template, "template", false, "EXPR is text with ${...} placeholders")
	return cmd
}

func (in *invocation) eval(ctx context.Context, f *evalFlags, source string) error {
	evaluate, warnings, err := compileForEval(source, f.template)
	if err != nil {
		return err
	}
	m, err := in.evalMessage(ctx, f)
	if err != nil {
		return err
	}
	var scope expr.Scope
	scope.SetMessage(&m)
	value, err := evaluate(&scope)
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		in.screen.Warn(warning.Problem)
	}
	var line screen.Lines
	line.Add(value.AppendJSON(nil))
	return in.screen.PrintLines(&line)
}

func compileForEval(source string, isTemplate bool) (func(*expr.Scope) (expr.Value, error), []*expr.Error, error) {
	if !isTemplate {
		program, err := expr.Compile(source)
		if err != nil {
			return nil, nil, err
		}
		return program.Eval, program.Warnings(), nil
	}
	template, err := expr.CompileTemplate(source)
	if err != nil {
		return nil, nil, err
	}
	if template.UsesSecret() {
		return nil, nil, wrongUsage{"a secret is never printed", "leave it out of the text"}
	}
	return func(scope *expr.Scope) (expr.Value, error) {
		value, _, err := template.Eval(scope)
		return value, err
	}, template.Warnings(), nil
}

func (in *invocation) evalMessage(ctx context.Context, f *evalFlags) (m message.Message, err error) {
	switch {
	case f.message != "" && f.payload != "":
		return m, wrongUsage{"there is both a --message and a --payload", "give one of them"}
	case f.message == "":
		payload, err := in.payloadFlag(ctx, f.payload)
		return m.WithPayload(payload), err
	}
	text, err := running.ReadValue(ctx, f.message, in.Stdin)
	if err != nil {
		return m, err
	}
	if err := running.ParseMessage(text.Bytes(), &m); err != nil {
		return m, problem.From(err, problem.InvalidFile).In("%s", f.message)
	}
	return m, nil
}

// payloadFlag reads --payload, which is JSON, @FILE or nothing.
func (in *invocation) payloadFlag(ctx context.Context, text string) (message.Payload, error) {
	if file, named := strings.CutPrefix(text, "@"); named {
		return running.ReadValue(ctx, file, in.Stdin)
	}
	if text == "" {
		return message.Payload{}, nil
	}
	return running.ParseValue("--payload", text)
}
