package cli

import (
	"cmp"
	"context"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/cli/admin"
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
	for address := range strings.SplitSeq(cmp.Or(given["server"], client.DefaultServer), ",") {
		address = strings.TrimSpace(address)
		host, port, err := net.SplitHostPort(address)
		if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || host == "" {
			return options, problem.New(problem.Usage, "%.100q is not a server's address", address).In("%s", in.settings.Places["server"]).
				Fix("write HOST:PORT, such as %s", client.DefaultServer)
		}
		options.Servers = append(options.Servers, address)
	}
	if timeout := cmp.Or(given["timeout"], defaultTimeout); timeout == "forever" {
		options.Timeout = -1
	} else if options.Timeout, err = time.ParseDuration(timeout); err != nil || options.Timeout <= 0 {
		return options, problem.New(problem.Usage, "%.40q is not a time span above zero", timeout).In("%s", in.settings.Places["timeout"]).
			Fix("write it as 500ms, 30s, 5m or forever")
	}
	for _, key := range settings.Keys {
		if place := in.settings.Places[key.Name]; strings.HasPrefix(place, "--set") {
			in.screen.Warn(problem.New(problem.Usage, "it is a server's setting, and does nothing here").In("%s", place).Fix("give it to `ordo serve`"))
		}
	}
	return options, nil
}
