// Package outside holds the node types that reach past the process: to web
// servers, programs, databases and files.
//
// Invariants:
//   - Every connection goes to an address that the policy has passed, after
//     the name was resolved.
//   - A value from a message cannot change the shape of the URL, header,
//     statement, script or path that it is put into.
//   - Whatever is read from outside has a bound.
//   - Text from outside is masked before it is cut or quoted, since part of a
//     secret, or an escaped one, would no longer be recognized.
package outside

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes/outside/reach"
)

// Policy is what the operator allows. The zero value suits someone who runs a
// workflow of their own: it refuses only link-local and cloud-metadata addresses.
type Policy struct {
	reach.Limits
	// Resolve finds a name's addresses; nil means the system's resolver.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	// Dial connects to an IP address and port that have been checked; nil means a net.Dialer.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)

	// onServer runs no executable that is not listed, and syncs written files,
	// since the server goes on to record their messages as done.
	onServer bool
}

// Types returns all the types, bound by the policy.
func Types(policy Policy) []*node.Type {
	p := &policy
	return []*node.Type{httpRequest(p), processExecutor(p), sqlQuery(p), fileRead(p), fileWrite(p), notifyTerminal(p)}
}

// Enable adds the types to a server's catalogue, and withholds those that are
// not named. The names are those of plugins.enabled, which refuses unknown ones.
func Enable(catalogue *node.Catalogue, enabled []string, policy Policy) *node.Catalogue {
	policy.onServer = true
	for _, t := range Types(policy) {
		if catalogue = catalogue.With(t); !slices.Contains(enabled, t.Name) {
			catalogue = catalogue.Withhold(t.Name, "reaches outside the server, and is not enabled",
				fmt.Sprintf("add it to the server's plugins.enabled, as in ordo serve --set plugins.enabled=%s", t.Name))
		}
	}
	return catalogue
}
