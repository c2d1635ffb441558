package cluster

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/natsjournal"
	"github.com/ordo-bus/ordo/internal/problem"
)

// lead is one term as the active node. Its loss is no error.
func (n *Node) lead(ctx context.Context, store *bus.Store, writer *natsjournal.Writer, host Host) error {
	defer writer.Close()
	logger := n.options.Logger
	n.duty.Store(&duty{store: store, writer: writer})
	b, err := store.Lead(n.options.Advertise, writer.Append)
	if err == nil {
		err = n.serveTerm(ctx, b, writer, host)
		b.StopLeading()
	}
	n.duty.Store(&duty{store: store})
	lost := context.Cause(writer.Life())
	switch resigning := writer.Resign(); {
	case lost != nil && !problem.Has(lost, problem.Internal):
		logger.Warn("no longer the active node", "cause", forOperator(lost))
		return store.Journal.Err()
	case errors.Is(err, disk.ErrFull):
		logger.Warn("no longer the active node", "cause", err)
		return nil
	case resigning != nil:
		logger.Warn("cannot hand over, so a standby waits for cluster.takeover-after", "cause", resigning)
	default:
		logger.Info("handed over")
	}
	return err
}

func (n *Node) serveTerm(ctx context.Context, b *bus.Bus, writer *natsjournal.Writer, host Host) error {
	stop, err := host.Lead(b, func() {
		n.takeovers.Add(1)
		n.duty.Store(&duty{store: b.Store, writer: writer, serving: true})
		n.options.Logger.Info("this node is active", "sequenceNumber", b.Journal.Tip().Sequence)
	})
	if err != nil {
		return err
	}
	n.hasServed()
	term, end := context.WithCancel(writer.Life())
	defer context.AfterFunc(ctx, end)()
	var tending sync.WaitGroup
	defer tending.Wait()
	defer end()
	tending.Go(func() { n.retain(term, b.Store, writer) })
	tending.Go(func() { n.watchDisk(term, b.Store, writer) })
	err = b.Wait(term)
	stop(err == nil && writer.Life().Err() == nil)
	return err
}

// A write of the copy that takes this many leases is taken to hang.
const leasesToHang = 10

var errHung = problem.New(problem.Unavailable, "this node's disk does not answer").Fix("check the disk; another node takes over meanwhile")

// watchDisk ends the term of a node that would otherwise go on beating, and answer nobody.
func (n *Node) watchDisk(ctx context.Context, store *bus.Store, writer *natsjournal.Writer) {
	for last, leases := uint64(0), 0; pause(ctx, n.options.Lease); leases++ {
		if taking := store.Taking(); taking == 0 || taking != last {
			last, leases = taking, 0
		} else if leases >= leasesToHang {
			n.options.Logger.Error("giving way to another node", "cause", errHung)
			writer.End(errHung)
		}
	}
}

// retain has the stream follow the copy's retention.
func (n *Node) retain(ctx context.Context, store *bus.Store, writer *natsjournal.Writer) {
	const every, afterFailure = 250 * time.Millisecond, 5 * time.Second
	var stored journal.Tip
	for wait := every; pause(ctx, wait); {
		err := writer.SweepBeats(ctx)
		if err == nil && store.Journal.Base() != stored {
			stored, err = storeBase(ctx, store, writer)
		}
		if wait = every; err != nil && ctx.Err() == nil {
			n.options.Logger.Error("cannot trim the stream, which grows meanwhile", "cause", err)
			wait = afterFailure
		}
	}
}

func storeBase(ctx context.Context, store *bus.Store, writer *natsjournal.Writer) (journal.Tip, error) {
	tip, file, err := store.OpenBase()
	if file == nil || err != nil {
		return journal.Tip{}, err
	}
	defer file.Close()
	size, err := file.Size()
	if err == nil {
		err = writer.StoreBase(ctx, tip, io.NewSectionReader(file, 0, size))
	}
	if err != nil {
		return journal.Tip{}, err
	}
	return tip, nil
}
