package cli

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/cli/keyring"
	"github.com/ordo-bus/ordo/internal/cli/screen"
	"github.com/ordo-bus/ordo/internal/problem"
)

func keysCommand(in *invocation) *cobra.Command {
	cmd := parent(&cobra.Command{
		Use:   "keys",
		Short: "Make, list and revoke API keys",
		Long: `A server with no keys lets everyone do everything, and listens only on loopback.
From its first key on, it asks for one. These commands need an ADMIN key, or with
--data the folder of a server that is not running.`,
		Example: `  ordo keys create admin
  ordo keys create pricer --role operator --publish Quote --subscribe Rate
  ordo keys revoke pricer`,
	})
	cmd.PersistentFlags().String("data", "", "work in this data `FOLDER`, and not through a server")
	cmd.AddCommand(keysCreateCommand(in), keysListCommand(in), keysRevokeCommand(in))
	return cmd
}

// keyring heeds only the flag --data: ORDO_DATA is as likely to name a running server's folder.
func (in *invocation) keyring(cmd *cobra.Command) (keyring.Ring, error) {
	options, err := in.clientOptions()
	return keyring.Ring{Folder: cmd.Flag("data").Value.String(), Server: options}, err
}

func keysCreateCommand(in *invocation) *cobra.Command {
	var key access.Key
	var role, expires string
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Make a key, and print it once",
		Long: `Makes a key and prints it. Only its hash is stored, so it cannot be shown again.

The key acts as the application NAME, or as the one given by --app. With no filter
it reaches every topic that its role can. With any filter, it may do only what its
filters name. The first key of a server is an ADMIN.`,
		Example: `  ordo keys create admin
  ordo keys create admin --data /var/lib/ordo
  ordo keys create desk --role viewer --subscribe Quote/*/fx --expires 90d`,
		Args: takes(1, 1),
	}
	flags := cmd.Flags()
	flags.StringVar(&role, "role", "", "its `ROLE`: viewer, operator or admin")
	flags.StringArrayVar(&key.Publish, "publish", nil, "a `FILTER` for what it may publish and void; may be repeated")
	flags.StringArrayVar(&key.Subscribe, "subscribe", nil, "a `FILTER` for what it may read; may be repeated")
	flags.StringArrayVar(&key.Edit, "edit", nil, "a `FILTER` for what it may edit; may be repeated")
	flags.StringArrayVar(&key.Sessions, "session", nil, "a workflow session's `ID`, to which it is limited; may be repeated")
	flags.StringVar(&expires, "expires", "", "`WHEN` it ends, such as 12h, 90d or 2030-01-31 (default: never)")
	rate := addNumber(flags, "rate", number{value: access.DefaultRate, least: 1, most: 1 << 30}, "let it make `N` HTTP requests a minute, beside those that carry messages")
	offer(cmd, "role", "viewer", "operator", "admin")
	cmd.RunE = in.action(func(ctx context.Context, args []string) error {
		ring, ringErr := in.keyring(cmd)
		var roleErr, expiryErr error
		if key.Name, key.RequestsPerMinute = args[0], int(rate.value); cmd.Flag("app").Changed {
			key.Application = ring.Server.Application
		}
		if flags.Changed("role") {
			if key.Role, roleErr = access.ParseRole(role); roleErr != nil {
				roleErr = problem.From(roleErr, problem.Usage).In("--role")
			}
		}
		if flags.Changed("expires") {
			key.Expires, expiryErr = keyring.ParseExpiry(expires, time.Now())
		}
		if err := cmp.Or(ringErr, access.CheckName(key.Name), roleErr, expiryErr); err != nil {
			return err
		}
		made, err := ring.Create(ctx, key)
		if err != nil {
			return err
		}
		return in.screen.Result(made, func() {
			_ = printKeys(in.screen, made.Key) // only JSON can fail
			in.screen.Line()
			in.screen.Line("  ", screen.Green.Of(made.Secret))
			in.screen.Line()
			in.screen.Line("Keep it now; it cannot be shown again. Commands take it from ORDO_KEY or --key.")
		})
	})
	return cmd
}

func keysListCommand(in *invocation) *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List the keys, without their secrets", Long: "Lists each key's role, application and filters. The server keeps only a hash of its secret.",
		Example: "  ordo keys list", Args: takes(0, 0),
	}
	cmd.RunE = in.action(func(ctx context.Context, _ []string) error {
		ring, err := in.keyring(cmd)
		if err != nil {
			return err
		}
		keys, err := ring.List(ctx)
		if err != nil {
			return err
		}
		if len(keys) == 0 {
			in.screen.Hint("There are no keys, so everyone is ADMIN. Make the first with: ordo keys create admin")
		}
		return printKeys(in.screen, keys...)
	})
	return cmd
}

func keysRevokeCommand(in *invocation) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "revoke NAME",
		Short:   "End a key and its connections",
		Long:    "Ends a key, with its connections and streams. The last ADMIN key cannot be revoked.",
		Example: "  ordo keys revoke pricer",
		Args:    takes(1, 1),
	}
	cmd.RunE = in.action(func(ctx context.Context, args []string) error {
		ring, err := in.keyring(cmd)
		if err != nil {
			return err
		}
		key, err := ring.Revoke(ctx, args[0])
		if err != nil {
			return err
		}
		return in.screen.Result(key, func() { in.screen.Line("Revoked the key ", key.Name, ".") })
	})
	return cmd
}

func printKeys(out *screen.Screen, keys ...access.Key) error {
	return printRows(out, out.Table("KEY", "ROLE", "APPLICATION", "EXPIRES", "MAY"), keys, func(key access.Key) []any {
		expires := screen.Plain.Of(key.Expires.Format(time.RFC3339))
		if key.Expires.IsZero() {
			expires = screen.Dim.Of("never")
		} else if key.Expired(time.Now()) {
			expires = screen.Red.Of("expired")
		}
		var may []string
		verbs := []string{"subscribe to ", "publish ", "edit ", "reach only the sessions "}
		for i, list := range [][]string{key.Subscribe, key.Publish, key.Edit, key.Sessions} {
			if len(list) > 0 {
				may = append(may, verbs[i]+strings.Join(list, ", "))
			}
		}
		return []any{key.Name, key.Role.String(), key.Application, expires, strings.Join(may, "; ")}
	})
}
