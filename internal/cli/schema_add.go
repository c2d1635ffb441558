package cli

import (
	"context"
	"math"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/cli/typed"
	"github.com/ordo-bus/ordo/internal/codec"
	"github.com/ordo-bus/ordo/internal/wire"
)

type schemaAddFlags struct {
	name, encoding, description string
	messages                    []string
	schemaID, templateID        *number
	dryRun                      bool
}

func schemaAddCommand(in *invocation) *cobra.Command {
	var f schemaAddFlags
	cmd := &cobra.Command{
		Use:   "add [FILE]",
		Short: "Register a schema's messages as types, or a new version of them",
		Long: `FILE is an SBE schema or a Protobuf descriptor set. Each of its messages becomes
a type of the same name. A change that would break readers or stored messages is
refused, and then nothing is added. With no FILE it registers or describes --name.`,
		Example: `  ordo schema add examples/sbe/quote/quote.xml
  ordo schema add shop.binpb --message shop.Order --schema-id 40 --template-id 1
  ordo schema add --name Flight --description 'One departure'`,
		Args: takes(0, 1),
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.messages, "message", nil, "add only the message with this `NAME`; may be repeated")
	flags.StringVar(&f.name, "name", "", "the type's `NAME` (default: the message's)")
	flags.StringVar(&f.encoding, "encoding", "", "with no FILE, the `ENCODING`: flexible (default), bytes or custom")
	flags.StringVar(&f.description, "description", "", "a `TEXT` that says what the type holds")
	f.schemaID = addNumber(flags, "schema-id", number{most: uint64(wire.MaxOwnSchema)}, "Protobuf and custom: the payloadSchemaId (default: Ordo chooses)")
	f.templateID = addNumber(flags, "template-id", number{most: math.MaxUint32}, "Protobuf and custom: the payloadTemplateId")
	flags.BoolVar(&f.dryRun, "dry-run", false, "say what would change, and change nothing")
	offer(cmd, "encoding", wire.EncodingFlexible, wire.EncodingBytes, wire.EncodingCustom)
	cmd.RunE = in.action(func(ctx context.Context, args []string) error {
		schema, err := f.schema(ctx, args)
		if err != nil {
			return err
		}
		return in.withClient(ctx, func(c *client.Client) error { return in.addSchema(ctx, c, schema) })
	})
	return cmd
}

func (f *schemaAddFlags) schema(ctx context.Context, args []string) (client.Schema, error) {
	schema := client.Schema{Encoding: client.Encoding(f.encoding), DryRun: f.dryRun}
	one := client.SchemaType{Name: f.name, Description: f.description, SchemaID: uint32(f.schemaID.value), TemplateID: uint32(f.templateID.value)}
	aboutOne := f.name != "" || f.description != "" || f.schemaID.given
	switch noFile := len(args) == 0; {
	case f.schemaID.given != f.templateID.given:
		return schema, wrongUsage{"there is only one of --schema-id and --template-id", "give both, or neither"}
	case noFile && (f.name == "" || len(f.messages) > 0 || codec.Described(f.encoding)):
		return schema, wrongUsage{"FILE is missing", "give an SBE schema or a Protobuf descriptor set, or --name for a type that has neither"}
	case noFile:
		schema.Types = []client.SchemaType{one}
		return schema, nil
	case aboutOne && len(f.messages) > 1:
		return schema, wrongUsage{"--name, --description and the ids are for one type, and there are several", "add each --message by itself"}
	}
	file, err := typed.Load(ctx, args[0])
	if err != nil {
		return schema, err
	}
	if f.encoding != "" && schema.Encoding != file.Encoding {
		return schema, wrongUsage{"--encoding is not that of FILE, which is " + string(file.Encoding), "leave it out"}
	}
	schema.Encoding, schema.Definition = file.Encoding, file.Definition
	messages := f.messages
	if aboutOne && len(messages) == 0 {
		messages = []string{""}
	}
	for _, name := range messages {
		t, err := file.Choose(name)
		if err != nil {
			return schema, err
		}
		one.Message = t.Message
		schema.Types = append(schema.Types, one)
	}
	return schema, nil
}

func (in *invocation) addSchema(ctx context.Context, c *client.Client, schema client.Schema) error {
	if schema.Encoding == "" {
		// Describing a type should not need its file.
		schema.Encoding = client.EncodingFlexible
		if held, err := c.TypeNamed(ctx, schema.Types[0].Name); err == nil && !held.Retired {
			schema.Encoding, schema.Definition, schema.Types[0].Message = held.Encoding, held.Definition, held.Message
		}
	}
	types, err := c.AddSchema(ctx, schema)
	if err != nil {
		return err
	}
	if err := in.printTypes(types); err != nil {
		return err
	}
	if schema.DryRun {
		in.screen.Remark("This was a dry run; nothing was changed.")
	}
	return nil
}
