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
	err = persist(ctx, options.Logger, startPatience, unlessDenied(j, func() (err error) {
		from, writer, err = claimToImport(ctx, j, store, options)
		return err
	}))
	if err != nil {
		return Moved{}, err
	}
	defer writer.Close()
	defer context.AfterFunc(ctx, writer.Close)()
	if _, err = storeBase(ctx, store, writer); err == nil {
		err = upload(ctx, j, store, from, writer, progress)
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
		err = options.conflict("it holds bus %d, and the folder bus %d", end.Bus, own).Fix(mend)
	default:
		end, err = options.readToRest(ctx, j.Read(own, end.Tip), end, func(*journal.Draft) error { return nil })
		if errors.Is(err, natsjournal.ErrGap) {
			err = problem.From(err, problem.Corrupt).Fix("delete the stream, and import again")
		} else if err == nil && !store.Passes(end.Tip) {
			err = options.conflict("it ends at message %d, and the folder's journal does not go on from there", end.Tip.Sequence).Fix(mend)
		}
	}
	if err != nil {
		return end.Tip, nil, err
	}
	writer, err := options.claimToMove(ctx, j, end, natsjournal.In)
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

// upload stores what follows a tip, and then reads it back as a node would.
func upload(ctx context.Context, j *natsjournal.Journal, store *bus.Store, after journal.Tip, writer *natsjournal.Writer, progress bus.Progress) error {
	done, total := int64(0), 2*store.Journal.Size()
	err := writer.AppendAll(func(add func(journal.Batch) error) error {
		return store.Replay(after, func(batch journal.Batch) error {
			done += batch.Size()
			progress.Tell(done, total)
			return add(batch)
		})
	})
	if err != nil {
		return err
	}
	reader := j.Read(store.Journal.Bus(), after)
	defer reader.Close()
	for err == nil && reader.Tip() != store.Journal.Tip() {
		var draft *journal.Draft
		before := reader.Tip()
		if draft, err = reader.Next(ctx); draft != nil {
			batch := draft.After(before)
			done += batch.Size()
			progress.Tell(done, total)
		}
		err = cmp.Or(err, j.Denied(), context.Cause(writer.Life()))
	}
	return err
}
