package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/cli/admin"
	"github.com/ordo-bus/ordo/internal/cli/steering"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/settings"
)

const (
	defaultApplication = "cli"
	defaultTimeout     = "30s"
)

// addSharedFlags declares the flags of every command. Those that are also
// settings are read from invocation.settings, never from the flag.
func (in *invocation) addSharedFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.String("server", client.DefaultServer, "the server's `HOST:PORT`, or several with commas between")
	flags.String("key", "", "the API `KEY`, for a server that asks for one")
	flags.String("app", defaultApplication, "the application `NAME` to publish under")
	flags.String("timeout", defaultTimeout, "the `TIME` to wait for a server that has gone, or forever")
	flags.Bool("tls", false, "connect with TLS, trusting the system's authorities")
	flags.String("tls-ca", "", "connect with TLS, trusting the authorities in this PEM `FILE`")
	flags.Bool("shared-memory", false, "use shared memory if the server is on this machine")
	flags.BoolVar(&in.json, "json", false, "print JSON Lines on a terminal too")
	flags.StringArrayVar(&in.sources.Set, "set", nil, "a setting, as `KEY=VALUE`; may be repeated")
	flags.StringVar(&in.sources.ConfigFile, "config", "", "a YAML or JSON `FILE` of settings")
}

// withClient calls use with a connection to the server.
func (in *invocation) withClient(ctx context.Context, use func(*client.Client) error) error {
	options, err := in.clientOptions()
	if err != nil {
		return err
	}
	c, err := client.Connect(ctx, options)
	if err != nil {
		return err
	}
	return cmp.Or(use(c), c.Close())
}

// online is action for a command that does nothing before it has a connection.
func (in *invocation) online(body func(context.Context, *client.Client, []string) error) runE {
	return in.action(func(ctx context.Context, args []string) error {
		return in.withClient(ctx, func(c *client.Client) error { return body(ctx, c, args) })
	})
}

// steer is action for a command that works on a server's runs.
func (in *invocation) steer(body func(context.Context, steering.Server, []string) error) runE {
	return in.action(func(ctx context.Context, args []string) error {
		options, err := in.clientOptions()
		if err != nil {
			return err
		}
		return body(ctx, steering.New(options), args)
	})
}

// call makes one HTTP request, and decodes its answer into result.
func (in *invocation) call(ctx context.Context, request admin.Request, result any) error {
	options, err := in.clientOptions()
	if err != nil {
		return err
	}
	return admin.New(options).Call(ctx, request, result)
}

func (in *invocation) clientOptions() (options client.Options, err error) {
	given := in.settings.Flags
	options.Application, options.Key = cmp.Or(given["app"], defaultApplication), given["key"]
	options.ServerEdits = true // a command is gone by the time an edit comes
	if options.Servers, err = in.addresses("server", client.DefaultServer); err != nil {
		return options, err
	}
	if options.TLS, err = in.tlsConfig(); err != nil {
		return options, err
	}
	if options.SharedMemory, err = in.switchedOn("shared-memory"); err != nil {
		return options, err
	}
	if timeout := cmp.Or(given["timeout"], defaultTimeout); timeout == "forever" {
		options.Timeout = -1
	} else if options.Timeout, err = settings.Span(timeout); err != nil {
		return options, in.badSetting("timeout", err).Fix("write it as 500ms, 30s, 5m or forever")
	}
	for _, key := range settings.Keys {
		if place := in.settings.Places[key.Name]; in.wasSet(key.Name) {
			in.screen.Warn(problem.New(problem.Usage, "it is a server's setting, and does nothing here").In("%s", place).Fix("give it to `ordo serve`"))
		}
	}
	return options, nil
}

// addresses reads a setting that lists HOST:PORT addresses.
func (in *invocation) addresses(setting, fallback string) (all []string, _ error) {
	for address := range strings.SplitSeq(cmp.Or(in.settings.Flags[setting], fallback), ",") {
		address = strings.TrimSpace(address)
		host, port, err := net.SplitHostPort(address)
		if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || host == "" {
			return nil, problem.New(problem.Usage, "%.100q is not a server's address", withoutCredentials(address)).In("%s", in.settings.Places[setting]).
				Fix("write HOST:PORT, such as %s", client.DefaultServer)
		}
		all = append(all, address)
	}
	return all, nil
}

// switchedOn reads a setting that is true or false.
func (in *invocation) switchedOn(setting string) (bool, error) {
	on, err := settings.Switch(cmp.Or(in.settings.Flags[setting], "false"))
	if err != nil {
		return false, in.badSetting(setting, err)
	}
	return on, nil
}

// badSetting puts an error down to where a setting was given.
func (in *invocation) badSetting(setting string, err error) *problem.Problem {
	return problem.From(err, problem.Usage).In("%s", in.settings.Places[setting])
}

// tlsConfig returns how to secure connections to a server, or nil not to.
func (in *invocation) tlsConfig() (*tls.Config, error) {
	given, places := in.settings.Flags, in.settings.Places
	wanted, err := in.switchedOn("tls")
	switch {
	case err != nil:
		return nil, err
	case given["tls-ca"] == "" && wanted:
		return &tls.Config{}, nil
	case given["tls-ca"] == "":
		return nil, nil
	}
	pem, err := os.ReadFile(given["tls-ca"])
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	if err == nil && !config.RootCAs.AppendCertsFromPEM(pem) {
		err = errors.New("it holds no certificate")
	}
	if err != nil {
		return nil, problem.New(problem.Usage, "the file cannot be used: %w", err).In("%s", places["tls-ca"]).Fix("name the authority's certificate, in PEM")
	}
	return config, nil
}

func (in *invocation) wasSet(key string) bool {
	return strings.HasPrefix(in.settings.Places[key], "--set")
}
