package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/cli/screen"
	"github.com/ordo-bus/ordo/internal/cli/typed"
	"github.com/ordo-bus/ordo/internal/codec"
)

func schemaListCommand(in *invocation) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list [NAME]",
		Short: "List the types, or show one with its fields",
		Long:  `Lists each type's name, ids, encoding, version and description. With NAME it shows that type, and its fields.`,
		Example: `  ordo schema list
  ordo schema list Quote`,
		Args:              takes(0, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	all := cmd.Flags().Bool("all", false, "list retired types too")
	cmd.RunE = in.online(func(ctx context.Context, c *client.Client, args []string) error {
		if len(args) == 1 {
			return in.showType(ctx, c, args[0])
		}
		types, err := c.Types(ctx)
		if err != nil {
			return err
		}
		types = slices.DeleteFunc(types, func(t client.TypeInfo) bool { return t.Retired && !*all })
		slices.SortStableFunc(types, func(a, b client.TypeInfo) int { return cmp.Compare(a.Name, b.Name) })
		if len(types) == 0 {
			in.screen.Hint("There are no types yet. Publish something, or see: ordo schema add --help")
		}
		return in.printTypes(types)
	})
	return cmd
}

func typeIDs(t client.TypeInfo) string { return fmt.Sprintf("%d.%d", t.SchemaID, t.TemplateID) }

func (in *invocation) printTypes(types []client.TypeInfo) error {
	table := in.screen.Table("NAME", "IDS", "ENCODING", "VERSION", "DESCRIPTION")
	table.Fit = true
	return printRows(in.screen, table, types, func(t client.TypeInfo) []any {
		name := screen.Cyan.Of(t.Name)
		if t.Retired {
			name = screen.Dim.Of(name, " (retired)")
		} else if t.Change != "" {
			name = screen.Dim.Of(name, " (", t.Change, ")")
		}
		return []any{name, typeIDs(t), string(t.Encoding), t.Version, t.Description}
	})
}

type typeWithFields struct {
	client.TypeInfo
	Fields []codec.Field `json:"fields,omitempty"`
}

func (in *invocation) showType(ctx context.Context, c *client.Client, name string) error {
	info, err := c.TypeNamed(ctx, name)
	if err != nil {
		return err
	}
	t, err := typed.Codec(info)
	if err != nil {
		return err
	}
	shown := typeWithFields{TypeInfo: info}
	if t != nil {
		shown.Fields = t.Fields()
	}
	if !in.screen.Human() {
		return in.screen.JSON(shown)
	}
	if err := in.printTypes([]client.TypeInfo{info}); err != nil || len(shown.Fields) == 0 {
		return err
	}
	in.screen.Line()
	table := in.screen.Table("FIELD", "TYPE", "DESCRIPTION")
	addFieldRows(table, shown.Fields, "")
	table.Print()
	return nil
}

func addFieldRows(table *screen.Table, fields []codec.Field, indent string) {
	for _, f := range fields {
		kind := f.Type
		if f.Optional {
			kind = "optional " + kind
		}
		table.Row(indent+f.Name, kind, strings.TrimSpace(f.Description+" "+strings.Join(f.Values, "|")))
		addFieldRows(table, f.Fields, indent+"  ")
	}
}
