package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/registry"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// binding is one version of a workflow on a bus, for as long as ctx lasts.
type binding struct {
	ctx      context.Context
	runner   *Runner
	workflow *workflow
	name     name
	triggers []*trigger
}

// feed is the bus nodes at work in one run: it takes records in through the triggers,
// answers lookups and drafts outputs. It stores nothing, so a shift and a replay share it.
type feed struct {
	binding
	driver driver

	run       *engine.Run
	lookups   lookups
	rereading chan struct{}
	at        progress
	fault     error // the first failure; nothing counts after it

	names          *registry.Mirror
	input          message.Message // the record in hand, whose bytes are the subscription's
	shortcuts      *shortcuts      // nil in a replay
	decoder        wire.Decoder
	lastType       wire.TypeID
	lastName       string
	record         wire.Record // the latest input
	blocks         bool        // some node works on other goroutines, which may outlast their message
	section, steps []byte      // scratch
	routes         wire.RouteMemo
	ownNodes       map[message.Route]int // see nodesPassed

	taken   bool // a trigger has taken something since the last commit
	crowded bool // it has stored too much to take input
}

// driver is where a shift and a replay differ. None of it is on the usual path of a message.
type driver interface {
	// awaitRoom does one thing that the run needs, while a trigger has no room.
	awaitRoom() error
	bury(letter engine.DeadLetter, why string)
	// register returns the type for a name that no application's type has.
	register(name string, schema uint32) (wire.TypeID, error)
}

func newFeed(b binding, at progress, d driver) feed {
	f := feed{binding: b, driver: d, rereading: b.runner.rereading, at: at, names: b.runner.bus.Names.Mirror(), lookups: newLookups(b.workflow.compiled)}
	f.decoder.Names = f.names.Names
	f.blocks = slices.ContainsFunc(b.workflow.compiled.Nodes, func(n *engine.Node) bool { return n.Plan.Blocks })
	return f
}

// runOptions has all that decides what a run makes of its inputs.
func (f *feed) runOptions() engine.Options {
	return engine.Options{
		ExecutionID: f.name.String(), HostKeepsMessageTime: true,
		// A workflow that is removed and applied again must not repeat the ids of its timers' outputs.
		Seed:            f.triggers[0].seed.Derive(f.at.Start),
		MaxPayloadBytes: cmp.Or(f.runner.options.MaxPayloadBytes, engine.NoLimit),
		OnDeadLetter:    func(letter engine.DeadLetter) { f.driver.bury(letter, whyDead(&letter)) },
		// A run outlives a failed node whose children ignore it, and would then drop all that goes that way.
		OnStatus: func(status engine.NodeStatus) {
			if failure := status.Failure; failure != nil {
				f.fail(failure, failure.Node.ID, failure.Input)
			}
		},
	}
}

// fail ends the work. input is the message at fault, or nil.
func (f *feed) fail(err error, nodeID string, input *node.Item) {
	if f.fault != nil {
		return
	}
	h := &halt{error: errors.New(err.Error()), nodeID: nodeID, lost: problem.Has(err, problem.PositionLost)}
	if input != nil {
		h.sequence, h.error = input.Cause, fmt.Errorf("message %d (%s): %w", input.Cause, input.Message.Topic(), h.error)
	}
	f.fault = h
}

func (f *feed) typeName(id wire.TypeID) string {
	if id != f.lastType || f.lastName == "" {
		f.lastType, f.lastName = id, f.names.Type(id)
	}
	return f.lastName
}
