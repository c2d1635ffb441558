package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/internal/cli/typed"
	"github.com/ordo-bus/ordo/internal/codec/sbe"
	"github.com/ordo-bus/ordo/internal/codec/sbe/gen"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/message"
)

func schemaDecodeCommand(in *invocation) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "decode SCHEMA MESSAGE",
		Short: "Print one encoded message as JSON, with no server",
		Long: `SCHEMA is an SBE schema or a Protobuf descriptor set. MESSAGE is a file that holds
one message, with its SBE header and no framing; - is standard input.`,
		Example: `  ordo schema decode quote.xml quote.bin
  ordo schema decode shop.binpb order.bin --message shop.Order`,
		Args: takes(2, 2),
	}
	name := cmd.Flags().String("message", "", "the message's `NAME`, where a descriptor set has several")
	cmd.RunE = in.action(func(ctx context.Context, args []string) error {
		const mostBytes = 64 << 20
		file, err := typed.Load(ctx, args[0])
		if err != nil {
			return err
		}
		data, err := typed.ReadAll(ctx, args[1], in.Stdin, mostBytes)
		if err != nil {
			return err
		}
		var payload message.Payload
		t, err := file.TypeOf(data, *name)
		if err == nil {
			payload, err = t.Decode(message.Bytes(data))
		}
		if problem.Has(err, problem.InvalidMessage) {
			p := problem.From(err, problem.InvalidMessage).In("%s", args[1])
			p.Code = problem.InvalidFile
			return p
		} else if err != nil {
			return err
		}
		return in.screen.JSON(json.RawMessage(payload.Bytes()))
	})
	return cmd
}

func schemaGenCommand(in *invocation) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "gen SCHEMA",
		Short: "Write Go encoders and decoders for an SBE schema",
		Long: `Prints one Go file with a struct for each message of an SBE schema, for use with
client.SBE. It needs no server.`,
		Example: `  ordo schema gen quote.xml --package quote --out quote.go`,
		Args:    takes(1, 1),
	}
	pkg := cmd.Flags().String("package", "", "the Go package's `NAME` (default: from the schema's)")
	out := cmd.Flags().StringP("out", "o", "", "the `FILE` to write (default: standard output)")
	cmd.RunE = in.action(func(_ context.Context, args []string) error {
		schema, err := sbe.Load(args[0])
		if err != nil {
			return err
		}
		source, err := gen.Source(schema, *pkg)
		switch {
		case err != nil:
			return err
		case *out != "" && *out != "-":
			return writeSource(*out, source)
		case in.screen.Terminal():
			for line := range strings.Lines(string(source)) {
				in.screen.Line(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    "))
			}
			return nil
		}
		_, err = in.Stdout.Write(source)
		return err
	})
	return cmd
}

// writeSource replaces a file only if that was generated too.
func writeSource(path string, source []byte) error {
	if old, err := os.ReadFile(path); err == nil && len(old) > 0 && !bytes.Contains(old, []byte("// Code generated ")) {
		return problem.New(problem.Usage, "the file exists, and was not generated").In("%s", path).Fix("remove it, or choose another --out")
	}
	err := os.MkdirAll(filepath.Dir(path), 0o777)
	if err == nil {
		err = os.WriteFile(path, source, 0o666)
	}
	if err != nil {
		return problem.New(problem.Storage, "cannot be written: %w", err).In("%s", path).Fix("choose another --out")
	}
	return nil
}
