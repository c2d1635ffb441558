package cli

import "github.com/spf13/cobra"

func schemaCommand(in *invocation) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "schema",
		Short: "Register, list and retire the types of payloads",
		Long: `A type with a schema is stored in its own encoding, and commands and workflows
still read and write it as JSON. A JSON type needs none of this: it registers
itself with its first message.`,
	}
	cmd.AddCommand(schemaAddCommand(in), schemaListCommand(in), schemaRetireCommand(in), schemaDecodeCommand(in), schemaGenCommand(in))
	return parent(cmd)
}
