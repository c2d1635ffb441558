package cluster

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/natsjournal"
)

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
		err = options.conflict("an import has not finished").Fix("use the folder that was being imported")
	}
	if err != nil {
		return Moved{}, err
	} else if end.Move() == natsjournal.Out {
		c.logger.Warn("this bus was exported before; if that server has run since, this folder lacks its messages and must not run beside it")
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
func (c *copier) download(ctx context.Context, store *bus.Store, seen natsjournal.End, options Options, progress bus.Progress) error {
	first := store.Journal.Tip().Sequence
	end, err := options.readToRest(ctx, c.journal.Read(c.bus, store.Journal.Tip()), seen, func(draft *journal.Draft) error {
		defer func() {
			reached := store.Journal.Tip().Sequence
			progress.Tell(int64(reached-first), int64(max(reached, seen.Tip.Sequence)-first))
		}()
		return store.Take(draft)
	})
	if err = cmp.Or(err, store.Journal.Sync()); err != nil {
		return err
	}
	writer, err := options.claimToMove(ctx, c.journal, end, natsjournal.Out)
	if err != nil {
		return err
	}
	defer writer.Close()
	return writer.Resign()
}
