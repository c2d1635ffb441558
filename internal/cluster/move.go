package cluster

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/natsjournal"
	"github.com/ordo-bus/ordo/internal/problem"
)

// A bus moves in a term that keeps nodes from taking the journal up.
// So it is never live in two places, and a move that is cut short is run again.

// Moved describes a bus that has moved. It has the messages after Base, to Last.
type Moved struct {
	Bus  uint64 `json:"bus,string"`
	Base uint64 `json:"base"`
	Last uint64 `json:"last"`
}

func moved(store *bus.Store) Moved {
	return Moved{store.Journal.Bus(), store.Journal.Base().Sequence, store.Journal.Tip().Sequence}
}

func errRunning(options Options) error {
	return problem.New(problem.Conflict, "a node is active").In("the NATS stream %s", options.Name).Fix("stop every node first")
}

// Import puts a folder's bus on a cluster, and makes the folder a node's copy.
// The stream must be new, or hold an earlier part of the same journal. Progress is in bytes.
func Import(ctx context.Context, folder disk.Folder, options Options, progress bus.Progress) (_ Moved, err error) {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	if kind, err := bus.KindOf(folder); err != nil || kind == bus.Empty {
		return Moved{}, cmp.Or(err, error(problem.New(problem.NotFound, "there is no journal here").In("%s", folder.Path("")).
			Fix("name the folder that `ordo serve` has as --data")))
	}
	store, err := bus.OpenCopy(folder, bus.Options{Logger: options.Logger})
	if err != nil {
		return Moved{}, err
	}
	defer func() { err = cmp.Or(err, store.Close()) }()
	j, err := open(ctx, options, true)
	if err != nil {
		return Moved{}, err
	}
	defer j.Close()
	var from journal.Tip
	var writer *natsjournal.Writer
	err = persist(ctx, options.Logger, startPatience, func() (err error) {
		from, writer, err = claimToImport(ctx, j, store, options)
		return err
	})
	if err != nil {
		return Moved{}, err
	}
	defer writer.Close()
	defer context.AfterFunc(ctx, writer.Close)()
	if _, err = storeBase(ctx, store, writer); err == nil {
		err = upload(store, from, writer, progress)
	}
	if err == nil {
		err = bus.MarkCopy(folder)
	}
	if err == nil {
		err = writer.Open()
	}
	if err != nil && ctx.Err() == nil {
		return Moved{}, problem.From(err, problem.Storage).Fix("mend that and run the import again, which goes on from where it was")
	} else if err != nil {
		return Moved{}, context.Cause(ctx)
	}
	return moved(store), nil
}

func claimToImport(ctx context.Context, j *natsjournal.Journal, store *bus.Store, options Options) (journal.Tip, *natsjournal.Writer, error) {
	const mend = "choose another cluster.name, or delete the stream if nobody needs it"
	end, err := j.End(ctx)
	switch own := store.Journal.Bus(); {
	case err != nil:
	case end.Bus == 0:
		end.Bus, end.Tip = own, store.Journal.Base()
		err = clearBases(ctx, j)
	case end.Bus != own:
		err = problem.New(problem.Conflict, "it holds bus %d, and the folder bus %d", end.Bus, own).In("the NATS stream %s", options.Name).Fix(mend)
	case !store.Passes(end.Tip):
		err = problem.New(problem.Conflict, "it ends at message %d, and the folder's journal does not go on from there", end.Tip.Sequence).
			In("the NATS stream %s", options.Name).Fix(mend)
	}
	if err != nil {
		return end.Tip, nil, err
	}
	if !end.Resigned() && !pause(ctx, end.Lease()) {
		return end.Tip, nil, ctx.Err()
	}
	writer, err := j.Claim(ctx, end, natsjournal.Term{Move: natsjournal.In})
	if errors.Is(err, natsjournal.ErrOutrun) {
		err = errRunning(options)
	}
	return end.Tip, writer, err
}

// clearBases removes those of a deleted stream, which may be of the same bus before it was restored.
func clearBases(ctx context.Context, j *natsjournal.Journal) error {
	bases, err := j.Bases(ctx, false)
	if err != nil {
		return err
	}
	defer bases.Close()
	return bases.Clear(ctx)
}

func upload(store *bus.Store, after journal.Tip, writer *natsjournal.Writer, progress bus.Progress) error {
	done, total := int64(0), store.Journal.Size()
	return writer.AppendAll(func(add func(journal.Batch) error) error {
		return store.Replay(after, func(batch journal.Batch) error {
			done += batch.Size()
			progress.Tell(done, total)
			return add(batch)
		})
	})
}

// Export makes an empty folder or a node's copy a single server's, with all that
// the cluster has. No node takes the stream up afterwards. Progress is in messages.
func Export(ctx context.Context, folder disk.Folder, options Options, progress bus.Progress) (result Moved, _ error) {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	c, err := connect(ctx, folder, options, bus.Options{Logger: options.Logger}, false)
	if err != nil {
		return Moved{}, err
	}
	defer c.journal.Close()
	var end natsjournal.End
	err = persist(ctx, c.logger, startPatience, func() (err error) {
		end, err = c.journal.End(ctx)
		return err
	})
	if err == nil && end.Move() == natsjournal.In {
		err = problem.New(problem.Conflict, "an import has not finished").In("the NATS stream %s", options.Name).Fix("use the folder that was being imported")
	}
	if err != nil {
		return Moved{}, err
	}
	err = c.withCopy(ctx, func(store *bus.Store) error {
		defer func() { result = moved(store) }()
		return c.download(ctx, store, end, options, progress)
	})
	if err != nil {
		return Moved{}, err
	}
	return result, bus.UnmarkCopy(folder)
}

// download fills the copy to the stream's end, and closes the stream if that is still where it was.
func (c *copier) download(ctx context.Context, store *bus.Store, end natsjournal.End, options Options, progress bus.Progress) error {
	reader := c.journal.Read(c.bus, store.Journal.Tip())
	defer reader.Close()
	first := store.Journal.Tip().Sequence
	for vacant := false; !vacant; _, vacant = reader.Vacant() {
		draft, err := reader.Next(ctx)
		if draft != nil {
			err = store.Take(draft)
			progress.Tell(int64(store.Journal.Tip().Sequence-first), int64(end.Tip.Sequence-first))
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		} else if reader.Passed(end) {
			return errRunning(options)
		} else if reader.Silence() > startPatience {
			return reader.Current()
		}
	}
	if store.Journal.Tip() != end.Tip { // a leader that was cut off has answered
		return errRunning(options)
	}
	if err := store.Journal.Sync(); err != nil {
		return err
	}
	writer, err := c.journal.Claim(ctx, end, natsjournal.Term{Move: natsjournal.Out})
	if errors.Is(err, natsjournal.ErrOutrun) {
		return errRunning(options)
	} else if err != nil {
		return err
	}
	defer writer.Close()
	return writer.Resign()
}
