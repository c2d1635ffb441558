package cli

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ordo-bus/ordo/internal/problem"
)

func exitCode(err error) int {
	switch problem.From(err, problem.Internal).Code {
	case problem.Usage, problem.InvalidFile, problem.InvalidWorkflow, problem.InvalidExpression, problem.InvalidTopic:
		return exitMisuse
	}
	return exitFailed
}

// wrongUsage is a fault in a command line as a whole. Its place is the command, which action fills in.
type wrongUsage struct{ cause, mend string }

func (w wrongUsage) Error() string { return w.cause + "; " + w.mend }

// prefaced is an error with a line to print before it, so that the last line is still the cause.
type prefaced struct {
	error
	line string
}

func (p prefaced) Unwrap() error { return p.error }

// report prints an error and returns its exit code.
func (in *invocation) report(ctx context.Context, err error) int {
	if preface, ok := errors.AsType[prefaced](err); ok {
		in.screen.Remark(preface.line)
	}
	if interrupted(ctx, err) {
		err = errors.New("interrupted before the end")
	}
	in.screen.Error(err)
	return exitCode(err)
}

// interrupted reports whether err only says that the command was asked to stop.
func interrupted(ctx context.Context, err error) bool {
	return ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx)))
}

// untilStopped is for commands whose usual end is a signal.
func untilStopped(ctx context.Context, err error) error {
	if interrupted(ctx, err) {
		return nil
	}
	return err
}

// flagsAlike pairs the flags that mean much the same on different commands.
var flagsAlike = map[string]string{"file": "input", "input": "file", "limit": "count", "count": "limit"}

// misuse words an error in the command line itself.
func misuse(cmd *cobra.Command, err error) error {
	if explained, ok := errors.AsType[*problem.Problem](err); ok && explained.At != "" {
		return explained
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		if explained, ok := errors.AsType[*problem.Problem](err); ok {
			return explained.In("--%s", invalid.GetFlag().Name)
		}
	}
	wrong := problem.New(problem.Usage, "%w", err).In("%s", cmd.CommandPath()).Fix("see `%s --help`", cmd.CommandPath())
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return wrong
	}
	if words := cmd.Flags().Args(); cmd.HasSubCommands() && len(words) > 0 {
		return unknownCommand(cmd, words[0])
	}
	if short := unknown.GetSpecifiedShortnames(); short != "" {
		if unicode.IsDigit(rune(short[0])) {
			return wrong.Fix("put -- before an argument that starts with a dash")
		}
		return wrong
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	nearest := flagsAlike[unknown.GetSpecifiedName()]
	if !slices.Contains(names, nearest) {
		nearest = problem.Nearest(unknown.GetSpecifiedName(), names)
	}
	if nearest != "" {
		return wrong.Fix("did you mean --%s?", nearest)
	}
	return wrong
}

func unknownCommand(parent *cobra.Command, word string) error {
	unknown := problem.New(problem.Usage, "%.60q is not a command", withoutCredentials(word)).In("%s", parent.CommandPath())
	var names []string
	for _, cmd := range parent.Commands() {
		if names = append(names, cmd.Name()); strings.HasPrefix(word, cmd.Name()) || slices.Contains(cmd.SuggestFor, word) {
			return unknown.Fix("did you mean %q?", cmd.Name())
		}
	}
	if nearest := problem.Nearest(word, names); nearest != "" {
		return unknown.Fix("did you mean %q?", nearest)
	}
	return unknown.Fix("see `%s --help`", parent.CommandPath())
}

var credentials = regexp.MustCompile(`://.*@`)

// withoutCredentials is for quoting an argument that may be a misplaced URL.
func withoutCredentials(argument string) string { return credentials.ReplaceAllString(argument, "://") }

// anyNumber, as the most for takes, sets no limit.
const anyNumber = -1

// takes checks the number of arguments. Its errors show the first line of the command's example.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		var cause string
		switch {
		case len(args) < least:
			cause = strings.TrimSuffix(strings.Fields(cmd.Use)[1+len(args)], "...") + " is missing"
		case len(args) > most && most != anyNumber:
			cause = fmt.Sprintf("%.60q is one argument too many", withoutCredentials(args[most]))
		default:
			return nil
		}
		example, _, _ := strings.Cut(strings.TrimSpace(cmd.Example), "\n")
		return problem.New(problem.Usage, "%s", cause).In("%s", cmd.CommandPath()).Fix("write it as in: %s", example)
	}
}

// notTheServer is takes(1, 1) for a verb that, by itself, may be meant for the server.
func notTheServer(instead string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return problem.New(problem.Usage, "no workflow is named").In("%s", cmd.CommandPath()).Fix("name one; %s", instead)
		}
		return takes(1, 1)(cmd, args)
	}
}
