//go:build unix

package chaostest

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/natstest"
	"github.com/ordo-bus/ordo/message"
)

// A breakage is a way for a link to fail.
type breakage string

const reset, blackHole breakage = "reset", "black-hole"

func (r *rig) sever(name string, how breakage, links ...*natstest.Link) (heal func()) {
	r.note("%s %s", how, name)
	for _, link := range links {
		if how == reset {
			link.Cut()
		} else {
			link.BlackHole()
		}
	}
	return func() {
		r.note("heal %s", name)
		for _, link := range links {
			link.Heal()
		}
	}
}

// awaitTakeover waits until the other nodes carry on without one, and returns a number that they gave.
func (r *rig) awaitTakeover(from *node) uint64 {
	r.t.Helper()
	successor := r.awaitActive(r.others(from))
	sequence := r.load.storeAt(r.others(from)...)
	r.note("%s carries on at %d", successor.name, sequence)
	return sequence
}

func (r *rig) empty(n *node) {
	r.note("empty the folder of %s", n.name)
	r.must(os.RemoveAll(n.folder))
}

func killActive(r *rig) {
	n := r.active()
	n.kill()
	r.awaitTakeover(n)
	n.start()
}

func loseActiveAndItsDisk(r *rig) {
	n := r.active()
	n.kill()
	r.awaitTakeover(n)
	r.empty(n)
	n.start()
}

// bounceActive has the node back while the standbys are still deciding to take over.
func bounceActive(r *rig) {
	n := r.active()
	n.kill()
	n.start()
}

func terminateActive(r *rig) {
	n := r.active()
	n.terminate()
	r.awaitTakeover(n)
	n.start()
}

// pauseActive wakes a node that believes itself active, with a request waiting that it must not answer from its cache.
func pauseActive(r *rig) {
	n := r.active()
	n.signal(syscall.SIGSTOP)
	missed := r.awaitTakeover(n)
	waiting, err := net.Dial("tcp", n.address)
	r.must(err)
	defer waiting.Close()
	_, err = fmt.Fprintf(waiting, "GET /api/bus/snapshot?filter=Register HTTP/1.0\r\nHost: %s\r\n\r\n", n.address)
	r.must(errors.Join(err, waiting.SetDeadline(time.Now().Add(patience))))
	n.signal(syscall.SIGCONT)

	response, err := http.ReadResponse(bufio.NewReader(waiting), nil)
	if err != nil {
		r.note("%s gave no answer: %v", n.name, err) // Stepping down closes connections.
		return
	}
	defer response.Body.Close()
	var served struct{ SequenceNumber uint64 }
	if response.StatusCode == http.StatusOK && json.NewDecoder(response.Body).Decode(&served) == nil && served.SequenceNumber < missed {
		r.t.Fatalf("%s woke and served a snapshot as of %d, though %d was acknowledged before", n.name, served.SequenceNumber, missed)
	}
}

// pauseForLong keeps a node asleep for longer than even a standby's snapshots may lag.
func pauseForLong(r *rig) {
	const allowedLag = 2 * time.Second
	n := pick(r, r.nodes)
	n.signal(syscall.SIGSTOP)
	missed := r.awaitTakeover(n)
	time.Sleep(allowedLag)
	n.signal(syscall.SIGCONT)
	if asOf := r.load.awaitSnapshot(n.name, n.address); asOf < missed {
		r.t.Fatalf("%s woke and served a snapshot as of %d, though %d was acknowledged long before", n.name, asOf, missed)
	}
}

// inFlood strikes while batches are so large that the sequencer appends one as it folds another.
func inFlood(strike func(*rig)) func(*rig) {
	const messages, messageBytes = 200, 64 << 10
	return func(r *rig) {
		bulk, done := r.load.bulk, make(chan struct{}, 1)
		before := r.load.witness.reached.Load()
		go func() {
			bulk.burstOf(messages, func() (message.Message, attempt) { return bulk.noisy(messageBytes) })
			done <- struct{}{}
		}()
		r.load.awaitReaders(before+messages/10, r.load.witness)
		strike(r)
		r.await("the flood to be answered", func() bool { return len(done) > 0 })
	}
}

// outrunStandby keeps a node away until the stream no longer has what follows its copy.
func outrunStandby(r *rig) {
	n := r.standby()
	n.kill()
	r.purgePast(r.stream().State.LastSeq, r.others(n))
	n.start()
}

// purgePast publishes until retention has taken a slot from the stream.
func (r *rig) purgePast(slot uint64, running []*node) {
	l := r.load
	r.awaitStream(fmt.Sprint("the stream to be purged past ", slot), func(info *jetstream.StreamInfo) bool {
		r.must(l.bulk.publish(l.bulk.padded(strings.Repeat("x", r.journalBytes/8))))
		// Retention must overtake neither the witness nor a workflow.
		last := l.lastAcknowledged.Load()
		l.awaitReaders(last, l.witness)
		r.await("the workflows to keep up", func() bool {
			status, _ := r.status(r.awaitActive(running))
			return len(status.Workflows) == len(workflows) && min(status.Workflows[0].Position, status.Workflows[1].Position) >= last
		})
		return info.State.FirstSeq > slot+1
	})
}

func cutOffActive(how breakage) func(*rig) {
	return func(r *rig) { r.cutOff(r.active(), how) }
}

func cutOffStandby(how breakage) func(*rig) {
	return func(r *rig) { r.cutOff(r.standby(), how) }
}

// cutOff breaks a node's links to NATS, while clients and the other nodes can still reach it.
func (r *rig) cutOff(n *node, how breakage) {
	connected := r.load.impatient(r.load.uniqueName("cut-off"), n.address)
	heal := r.sever(n.name+" to NATS", how, n.linksToNATS()...)
	r.awaitTakeover(n)
	r.awaitRefusals(n, connected.client)
	heal()
}

// awaitRefusals wants a node that is out of touch to say so, and to serve no snapshot to anybody.
func (r *rig) awaitRefusals(n *node, connected *client.Client) {
	r.t.Helper()
	unavailable := func(_ uint64, err error) bool { return errors.Is(err, client.ErrUnavailable) }
	r.await(n.name+" to be alive and unready", func() bool {
		status, ready := r.status(n)
		return status.Cluster != nil && !ready && status.Cluster.Problem != "" &&
			r.get(n.address, "/readyz").status == http.StatusServiceUnavailable && r.get(n.address, "/healthz").status == http.StatusOK
	})
	r.await(n.name+" to refuse a snapshot over HTTP", func() bool {
		return r.get(n.address, "/api/bus/snapshot").code() == string(client.ErrUnavailable)
	})
	r.await(n.name+" to refuse a new client a snapshot", func() bool { return unavailable(r.load.snapshotAt(n.name, n.address)) })
	r.await(n.name+" to refuse an old client a snapshot", func() bool { return unavailable(r.load.snapshot(n.name, connected)) })
}

// cutStandbysFromActive leaves what the standbys forward with nowhere to go for a while.
func cutStandbysFromActive(how breakage) func(*rig) {
	return func(r *rig) {
		n := r.active()
		heal := r.sever("peers to "+n.name, how, n.fromPeers)
		for _, other := range r.others(n) {
			r.load.probe.post(other.address, shortTimeout)
		}
		r.load.storeAt(n)
		heal()
	}
}

// loseMachine is a death that nobody is told of: the standbys' connections to the node just fall silent.
func loseMachine(r *rig) {
	n := r.active()
	heal := r.sever("every link of "+n.name, blackHole, append(n.linksToNATS(), n.fromPeers)...)
	n.kill()
	r.awaitTakeover(n)
	for _, other := range r.others(n) {
		r.load.storeAt(other)
	}
	heal()
	n.start()
}

func killStreamLeader(r *rig) {
	s := r.streamLeader()
	s.kill()
	r.note("publishing goes on at %d", r.load.storeAt(r.nodes...))
	s.start()
}

func pauseStreamLeader(r *rig) {
	s := r.streamLeader()
	s.signal(syscall.SIGSTOP)
	r.note("publishing goes on at %d", r.load.storeAt(r.nodes...))
	s.signal(syscall.SIGCONT)
}

// loseBothLeaders is the loss of a machine that ran both, and its replacement by a new one.
func loseBothLeaders(r *rig) {
	s, n := r.streamLeader(), r.active()
	s.kill()
	n.kill()
	r.awaitTakeover(n)
	r.empty(n)
	r.must(os.RemoveAll(s.store))
	s.start()
	n.start()
}

// isolateStreamLeader leaves it running and within the nodes' reach, but in a minority.
func isolateStreamLeader(how breakage) func(*rig) {
	return func(r *rig) {
		s := r.streamLeader()
		r.connectTo(s, shuffled(r.random, r.nodes)[r.random.IntN(2):])
		heal := r.sever("the routes of "+s.name, how, s.routes...)
		r.note("publishing goes on at %d", r.load.storeAt(r.nodes...))
		r.active()
		heal()
	}
}

// connectTo moves nodes to one NATS server, and then leaves them free to go.
func (r *rig) connectTo(s *natsServer, nodes []*node) {
	for _, n := range nodes {
		for i, proxy := range n.toNATS {
			if r.servers[i] != s {
				proxy.Cut()
			}
		}
		r.await(n.name+" to connect to "+s.name, func() bool {
			status, ready := r.status(n)
			return ready && status.Cluster.NATS.Server == s.name
		})
		r.note("%s is connected to %s", n.name, s.name)
		for _, proxy := range n.toNATS {
			proxy.Heal()
		}
	}
}

func loseQuorum(r *rig) {
	l := r.load
	var connected []*publisher
	for _, n := range r.nodes {
		connected = append(connected, l.impatient(l.uniqueName("no-quorum"), n.address))
	}
	lost := shuffled(r.random, r.servers)[1:]
	for _, s := range lost {
		s.kill()
	}
	for i, n := range r.nodes {
		// Publishers have already checked that an error is one of the two that say what became of the message.
		p := connected[i]
		if p.publish(p.plain()) == nil {
			r.t.Fatalf("%s acknowledged a message with no quorum", n.name)
		}
		if got := l.probe.post(n.address, patience); got.status != http.StatusServiceUnavailable {
			r.t.Fatalf("with no quorum %s answered a publish with %d %s", n.name, got.status, got.body)
		}
		r.awaitRefusals(n, p.client)
	}
	for _, s := range lost {
		s.start()
	}
}

// killEverything also takes one node's disk.
func killEverything(r *rig) {
	for _, p := range shuffled(r.random, r.processes) {
		p.kill()
	}
	r.empty(pick(r, r.nodes))
	r.startAll()
}
