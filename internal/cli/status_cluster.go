package cli

import (
	"slices"
	"strings"

	"github.com/ordo-bus/ordo/internal/cli/screen"
	"github.com/ordo-bus/ordo/internal/cluster"
)

// describeNode gives the rows that a node has in place of a single server's first.
func describeNode(table facts, c *cluster.Status, age screen.Text) {
	table.add("Node", c.Node, " of the cluster ", c.Name, ", ", age)
	switch {
	case !c.Ready:
		table.add("Role", c.Role, ", ", screen.Red.Of("not ready: ", c.Problem))
	case c.Role == cluster.Active && !hasStandby(c):
		table.add("Role", screen.Green.Of(c.Role), ", ", screen.Yellow.Of("with no standby ready to take over"))
	case c.Role == cluster.Active:
		table.add("Role", screen.Green.Of(c.Role))
	case c.Active == "":
		table.add("Role", c.Role, ", ", screen.Yellow.Of("and no node is active"))
	default:
		table.add("Role", c.Role, " for ", c.Active)
	}
	table.add("NATS", describeNATS(c))
}

func hasStandby(c *cluster.Status) bool {
	return slices.ContainsFunc(c.Nodes, func(m cluster.Member) bool { return m.Role == cluster.Standby && m.Ready })
}

func describeNATS(c *cluster.Status) screen.Text {
	n := c.NATS
	n.Server, n.Leader = shortName(n.Server), shortName(n.Leader)
	if n.Server == "" {
		return screen.Red.Of("not connected")
	} else if n.Leader == "" {
		return screen.Plain.Of("connected to ", n.Server, "; ", screen.Red.Of("the stream has no leader that answers"))
	}
	style := screen.Plain
	if n.Current < n.Replicas {
		style = screen.Yellow
	}
	replicas := style.Of(n.Current, " of ", screen.Count(n.Replicas, "replica"), " current")
	return screen.Plain.Of("connected to ", n.Server, "; ", n.Leader, " leads, ", replicas, ", ", screen.Size(n.Bytes))
}

// shortName abridges the public key by which a NATS server goes if it was given no name.
func shortName(server string) string {
	const keyLength, enough = 56, 8
	if len(server) == keyLength && server[0] == 'N' && server == strings.ToUpper(server) {
		return server[:enough] + "…"
	}
	return server
}

func showNodes(out *screen.Screen, c *cluster.Status) {
	if c == nil {
		return
	}
	out.Line()
	table := out.Table("NODE", "ROLE", "STATE", "SEQ")
	for _, m := range c.Nodes {
		state := screen.Green.Of("ready")
		if !m.Ready {
			state = screen.Red.Of("not ready")
		}
		table.Row(m.Address, m.Role, state, m.SequenceNumber)
	}
	table.Print()
}
