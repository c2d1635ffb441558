package cluster

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	callEvery, absentAfter = 250 * time.Millisecond, 1500 * time.Millisecond
	mostMembers            = 64
	mostCallBytes          = 1 << 10
)

// roll is the other nodes.
type roll struct {
	mu      sync.Mutex
	members map[string]call
}

type call struct {
	Member
	at time.Time
}

// callRoll tells the other nodes of this one, and hears of them.
func (n *Node) callRoll(ctx context.Context) {
	conn, subject := n.copier.journal.Conn(), n.options.Name+".nodes"
	heard := make(chan *nats.Msg, mostMembers)
	if listening, err := conn.ChanSubscribe(subject, heard); err == nil {
		defer func() { _ = listening.Unsubscribe() }() // it fails only with the connection
	}
	for tick := time.Tick(callEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			text, _ := json.Marshal(n.self()) // it holds only plain values
			_ = conn.Publish(subject, text)   // the next call makes up for it
		case message := <-heard:
			n.roll.note(message.Data, n.options.Advertise)
		}
	}
}

// note takes in a node's call, unless that is this one's own.
func (r *roll) note(text []byte, own string) {
	var m Member
	if len(text) > mostCallBytes || json.Unmarshal(text, &m) != nil || m.Address == "" || m.Address == own {
		return
	}
	room := len(r.present()) < mostMembers
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.members == nil {
		r.members = map[string]call{}
	}
	if _, known := r.members[m.Address]; known || room {
		r.members[m.Address] = call{m, time.Now()}
	}
}

func (r *roll) present() (members []Member) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for address, c := range r.members {
		if time.Since(c.at) > absentAfter {
			delete(r.members, address)
		} else {
			members = append(members, c.Member)
		}
	}
	return members
}
