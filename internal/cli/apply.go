package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/internal/cli/admin"
	"github.com/ordo-bus/ordo/internal/cli/screen"
	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/runner"
)

func applyCommand(in *invocation) *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "apply FILE",
		Short: "Store a file's workflows on the server",
		Long: `Stores the workflows of a YAML or JSON file, all or none; - is standard input.
One with a BUS_TRIGGER runs from then on, and a changed one goes on from where
the old one stopped, with the messages that it held. A session's file replaces
the whole session, and a bare workflow joins the session "default".`,
		Example: `  ordo apply examples/late-flights.yaml
  ordo apply examples/late-flights.yaml --dry-run`,
		Args: takes(1, 1),
		RunE: in.action(func(ctx context.Context, args []string) error { return in.apply(ctx, args[0], dryRun) }),
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "check the file and say what would change, but change nothing")
	return cmd
}

type appliedRow struct {
	runner.Change
	DryRun bool `json:"dryRun,omitempty"`
}

func (in *invocation) apply(ctx context.Context, path string, dryRun bool) error {
	name, text, err := in.readDocument(ctx, path)
	if err != nil {
		return err
	}
	var applied runner.Applied
	query := url.Values{"file": {name}, "dryRun": {strconv.FormatBool(dryRun)}}
	if err := in.call(ctx, admin.Request{Method: http.MethodPost, Path: httpapi.ApplyPath, Query: query, Body: text}, &applied); err != nil {
		return err
	}
	in.screen.Warn(applied.Warnings...)
	rows := make([]appliedRow, len(applied.Workflows))
	for i, change := range applied.Workflows {
		rows[i] = appliedRow{change, dryRun}
	}
	err = printRows(in.screen, in.screen.Table("WORKFLOW", "CHANGE", "VERSION", "READS"), rows, func(row appliedRow) []any {
		c := row.Change
		return []any{c.SessionID + "/" + c.WorkflowID, changeStyle(c.Change).Of(c.Change), c.Version, startOf(c)}
	})
	if err != nil || !in.screen.Human() {
		return err
	}
	for _, change := range applied.Workflows {
		if held := heldOf(change); held != "" {
			in.screen.Line(change.SessionID, "/", change.WorkflowID, ": ", held, ".")
		}
	}
	if dryRun {
		in.screen.Remark(screen.Dim.Of("This was a dry run; nothing has changed."))
	}
	return nil
}

func changeStyle(change string) screen.Style {
	switch change {
	case runner.Unchanged:
		return screen.Dim
	case runner.Removed:
		return screen.Red
	}
	return screen.Green
}

// heldOf words what becomes of the state that the old version held.
func heldOf(change runner.Change) string {
	var parts []string
	say := func(count int, noun, fate string) {
		if count > 0 {
			parts = append(parts, screen.Count(count, noun)+" "+fate)
		}
	}
	say(change.Held.Kept, "unfinished message", "kept in place")
	say(change.Held.Regrouped, "held message", "grouped anew, under the changed options")
	say(change.Held.Stranded, "message", "made dead letters, for want of a node")
	say(change.Held.KeysKept, "remembered key", "kept")
	say(change.Held.KeysForgotten, "remembered key", "forgotten")
	say(change.Dropped, "unfinished message", "dropped")
	return strings.Join(parts, "; ")
}

func startOf(change runner.Change) string {
	switch {
	case change.Change == runner.Removed:
		return "-"
	case change.From == 0:
		return "nothing from the bus: it has no BUS_TRIGGER"
	case change.Cache:
		return fmt.Sprintf("the cache, then from sequence number %d", change.From)
	}
	return fmt.Sprintf("from sequence number %d", change.From)
}
