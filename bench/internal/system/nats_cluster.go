package system

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const replicas = 3

// natsCluster is the same under every system.
type natsCluster []*member

// newNATSCluster takes an address for each server's clients, and one for its routes.
func newNATSCluster(dir string, mode Mode, addresses, routes []string, fail context.CancelCauseFunc) (servers natsCluster, _ error) {
	for i, address := range addresses {
		name := fmt.Sprint("nats-", i+1)
		store := filepath.Join(dir, name)
		if err := os.Mkdir(store, 0o700); err != nil {
			return nil, err
		}
		command, err := natsCommandAt(store, address, jetStreamConfig(store, mode)+fmt.Sprintf(`
server_name: %s
disable_sublist_cache: true
cluster {
	name: bench
	listen: %q
	routes: ["nats://%s"]
}
`, name, routes[i], strings.Join(routes, `", "nats://`)))
		if err != nil {
			return nil, err
		}
		command.Path = natsProgram.Path
		servers = append(servers, &member{name: name, address: address, command: command, fail: fail})
	}
	return servers, nil
}

// start returns once the servers have chosen a leader.
func (c natsCluster) start(ctx context.Context) error {
	for _, server := range c {
		if err := server.start(ctx); err != nil {
			return err
		}
	}
	return c.await(ctx, func(ctx context.Context, js jetstream.JetStream) error {
		_, err := js.AccountInfo(ctx)
		return err
	})
}

// dial connects to the first server that answers, and to another if that one goes.
func (c natsCluster) dial(ctx context.Context, options ...nats.Option) (jetstream.JetStream, error) {
	options = append(options, nats.DontRandomize(), nats.IgnoreDiscoveredServers(), nats.MaxReconnects(-1))
	conn, err := nats.Connect(strings.Join(addressesOf(c), ","), options...)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, conn.Close)
	return jetstream.New(conn)
}

func (c natsCluster) await(ctx context.Context, check func(context.Context, jetstream.JetStream) error) error {
	js, err := c.dial(ctx)
	if err != nil {
		return err
	}
	defer js.Conn().Close()
	return await(ctx, func(ctx context.Context) error { return check(ctx, js) })
}

// leader waits until the stream has a leader, and this many replicas that are current, the leader among them.
func (c natsCluster) leader(ctx context.Context, streamName string, current int) (leader *member, _ error) {
	err := c.await(ctx, func(ctx context.Context, js jetstream.JetStream) error {
		stream, err := js.Stream(ctx, streamName)
		if err != nil {
			return err
		}
		group := stream.CachedInfo().Cluster
		if leader = c.named(group.Leader); leader == nil {
			return errors.New("the stream has no leader")
		}
		followers := slices.DeleteFunc(group.Replicas, func(peer *jetstream.PeerInfo) bool { return !peer.Current })
		if len(followers)+1 < current {
			return fmt.Errorf("only %d of the stream's replicas are current", len(followers)+1)
		}
		return nil
	})
	return leader, err
}

func (c natsCluster) named(name string) *member {
	for _, server := range c {
		if server.name == name {
			return server
		}
	}
	return nil
}

func (c natsCluster) without(server *member) natsCluster {
	return slices.DeleteFunc(slices.Clone(c), func(m *member) bool { return m == server })
}
