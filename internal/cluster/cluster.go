// Package cluster makes one process a node of a bus whose journal is on NATS JetStream.
//
// A node keeps a copy of the journal in its folder, and folds it as a single
// server does. The copy gets a batch only once the stream has it, so it is always
// a prefix of the stream, and a node changes roles without rebuilding anything:
// a standby takes batches from the stream, and the active node from its sequencer.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/natsjournal"
	"github.com/ordo-bus/ordo/internal/problem"
)

// Options say where a cluster's journal is, and how its nodes find each other.
type Options struct {
	natsjournal.Options
	// Advertise is the HOST:PORT at which other nodes reach this one.
	Advertise string
	// CAFile has the authorities of the other nodes' certificates.
	CAFile string
}

// Host serves a node's bus to clients. Run calls it, on its own goroutine.
type Host interface {
	// Adopt is told of a copy of the journal. Release is called before that is closed.
	Adopt(*bus.Store) (release func())
	// StandBy serves the copy, in its present epoch, until Pause.
	StandBy() error
	// Pause must end every client's connection: the epoch that they were told may be over.
	Pause()
	// Lead serves as the active node until stop is called, in good order or because the term is lost.
	// It calls open once it can take publishes, which may be long before it returns.
	Lead(_ *bus.Bus, open func()) (stop func(orderly bool), _ error)
}

// Node is one member of a cluster. Its methods may be called from any goroutine.
type Node struct {
	options Options
	copier  *copier
	roll    roll

	duty      atomic.Pointer[duty]
	takeovers atomic.Uint64
	served    chan struct{}
	hasServed func()
}

// duty is what a node is doing. It has a reader or a writer, or between the two neither.
type duty struct {
	store   *bus.Store
	reader  *natsjournal.Reader
	writer  *natsjournal.Writer
	serving bool
	full    bool // its disk
}

// Join connects to NATS, and makes the stream if the bus is new. The caller must then call Run.
func Join(ctx context.Context, folder disk.Folder, options Options, storage bus.Options) (*Node, error) {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	c, err := connect(ctx, folder, options, storage, true)
	if err != nil {
		return nil, err
	}
	// NATS tells its sync setting only to its system account.
	options.Logger.Info("an acknowledgement means that most replicas have the message; it survives a power cut to them all only if they have sync_interval: always",
		"stream", options.Name, "replicas", options.Replicas)
	n := &Node{options: options, copier: c, served: make(chan struct{})}
	n.hasServed = sync.OnceFunc(func() { close(n.served) })
	n.duty.Store(&duty{})
	return n, nil
}

// Served is closed once the node has first been active or has stood by.
func (n *Node) Served() <-chan struct{} { return n.served }

// Run stands by and leads in turn until ctx ends, and then hands over. It waits out
// any fault of NATS or the network, and fails on what only a person can mend.
func (n *Node) Run(ctx context.Context, host Host) error {
	defer n.copier.journal.Close()
	ctx, cancel := context.WithCancel(ctx)
	var calling sync.WaitGroup
	defer calling.Wait()
	defer cancel()
	calling.Go(func() { n.callRoll(ctx) })
	err := n.copier.withCopy(ctx, func(store *bus.Store) error {
		defer host.Adopt(store)()
		defer n.duty.Store(&duty{})
		for {
			writer, err := n.standBy(ctx, store, host)
			if err == nil {
				err = n.lead(ctx, store, writer, host)
			}
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
		}
	})
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

var errChanging = problem.New(problem.Unavailable, "this node is catching up, or a takeover is under way").Fix("try again")

var errFull = problem.New(problem.Unavailable, "this node's disk is full").Fix("free some space, or restart it with a lower journal.max-bytes")

// Current fails unless the node may serve reads: it is certainly the active one, or a standby that is in touch.
func (n *Node) Current() (err error) {
	d := n.duty.Load()
	if d.writer != nil {
		err = d.writer.Current()
	} else if d.reader != nil {
		err = d.reader.Current()
	}
	switch {
	case d.full:
		return errFull
	case err == nil && d.serving:
		return nil
	}
	return cmp.Or(err, error(errChanging))
}

// Unready is Current for a caller that knows that the node has yet to serve.
func (n *Node) Unready() error { return cmp.Or(n.Current(), error(errChanging)) }

var errNoActive = problem.New(problem.Unavailable, "no node is active").Fix("try again")

// Active returns where a standby sends what it cannot serve.
func (n *Node) Active() (address string, _ error) {
	if err := n.Current(); err != nil {
		return "", err
	}
	if store := n.duty.Load().store; store != nil {
		address = store.Relay.ActiveNode()
	}
	if address == "" || address == n.options.Advertise {
		return "", errNoActive
	}
	return address, nil
}

// pause reports whether ctx outlasts a wait.
func pause(ctx context.Context, wait time.Duration) bool {
	select {
	case <-time.After(wait):
		return true
	case <-ctx.Done():
		return false
	}
}
