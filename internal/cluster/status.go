package cluster

import (
	"cmp"
	"slices"

	"github.com/ordo-bus/ordo/internal/natsjournal"
)

// The roles of a node.
const (
	Active  = "active"
	Standby = "standby"
)

// Status describes a node, and the cluster as it sees it.
type Status struct {
	Name string `json:"name"`
	Node string `json:"node"`
	Role string `json:"role"`
	// Active is the node that began the latest epoch that this one knows of. It is empty while this one is not ready.
	Active string `json:"active"`
	// Ready is whether the node serves, and Problem why not.
	Ready   bool   `json:"ready"`
	Problem string `json:"problem,omitempty"`
	// Lag is how many messages this node lacked when the active one last spoke.
	Lag uint64 `json:"lag"`
	// Takeovers counts the times that this process became the active node.
	Takeovers uint64 `json:"takeovers"`
	// Nodes has those that have spoken lately, this one included, by address.
	Nodes []Member           `json:"nodes"`
	NATS  natsjournal.Status `json:"nats"`
}

// Member is what a node says of itself. It is for people: nothing is decided by it.
type Member struct {
	Address        string `json:"address"`
	Role           string `json:"role"`
	Ready          bool   `json:"ready"`
	SequenceNumber uint64 `json:"sequenceNumber"`
}

func (n *Node) self() Member {
	m, d := Member{Address: n.options.Advertise, Role: Standby, Ready: n.Current() == nil}, n.duty.Load()
	if d.writer != nil && d.serving && d.writer.Life().Err() == nil {
		m.Role = Active
	}
	if d.store != nil {
		head, _ := d.store.Relay.Head()
		m.SequenceNumber = head.Sequence
	}
	return m
}

// Status returns how the node is now.
func (n *Node) Status() *Status {
	self := n.self()
	s := &Status{
		Name: n.options.Name, Node: self.Address, Role: self.Role, Ready: true, Takeovers: n.takeovers.Load(),
		Nodes: append(n.roll.present(), self), NATS: n.copier.journal.Status(),
	}
	if err := n.Current(); err != nil {
		s.Ready, s.Problem = false, err.Error()
	} else if self.Role == Active {
		s.Active = self.Address
	} else {
		s.Active, _ = n.Active() // without one it stays empty
	}
	// One that was killed is still on the roll when another takes over.
	s.Nodes = slices.DeleteFunc(s.Nodes, func(m Member) bool { return m.Role == Active && s.Active != "" && m.Address != s.Active })
	for _, m := range s.Nodes {
		if m.Role == Active && self.Role == Standby {
			s.Lag = max(s.Lag, m.SequenceNumber-min(m.SequenceNumber, self.SequenceNumber))
		}
	}
	slices.SortFunc(s.Nodes, func(a, b Member) int { return cmp.Compare(a.Address, b.Address) })
	return s
}

// Stats counts what this process has written to the stream.
func (n *Node) Stats() natsjournal.Stats { return n.copier.journal.Stats() }
