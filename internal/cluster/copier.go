package cluster

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"time"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/natsjournal"
	"github.com/ordo-bus/ordo/internal/problem"
)

const (
	// startPatience is how long NATS may take to answer at first, as when everything starts at once.
	startPatience = time.Minute
	retryPause    = 100 * time.Millisecond
)

// copier keeps a folder fit to follow a stream.
type copier struct {
	folder  disk.Folder
	journal *natsjournal.Journal
	bus     uint64
	storage bus.Options
	logger  *slog.Logger
}

// connect finds out which bus the stream holds. If it may, and the folder is empty, it begins a new one.
func connect(ctx context.Context, folder disk.Folder, options Options, storage bus.Options, mayBegin bool) (*copier, error) {
	kind, err := bus.KindOf(folder)
	if err != nil {
		return nil, problem.From(err, problem.Storage)
	} else if kind == bus.Single {
		return nil, problem.New(problem.Conflict, "the folder holds a single server's bus").In("%s", folder.Path("")).
			Fix("give an empty folder, or move that bus to the cluster with `ordo cluster import`")
	}
	mayBegin = mayBegin && kind == bus.Empty
	c := &copier{folder: folder, storage: storage, logger: options.Logger}
	c.journal, err = open(ctx, options, mayBegin)
	if err == nil {
		if err = persist(ctx, c.logger, startPatience, unlessDenied(c.journal, func() error { return c.findBus(ctx, mayBegin) })); err != nil {
			c.journal.Close()
		}
	}
	if errors.Is(err, natsjournal.ErrNoStream) && kind == bus.Copy {
		return nil, problem.From(err, problem.NotFound).
			Fix("check --journal and cluster.name; if NATS has lost it, put this node's copy back with `ordo cluster import`")
	}
	return c, err
}

func open(ctx context.Context, options Options, create bool) (j *natsjournal.Journal, err error) {
	err = persist(ctx, options.Logger, startPatience, func() (err error) {
		j, err = natsjournal.Open(ctx, options.Options, create)
		return err
	})
	return j, err
}

// findBus lets the first claim on a stream decide its bus, so nodes that start together agree.
func (c *copier) findBus(ctx context.Context, mayBegin bool) error {
	end, err := c.journal.End(ctx)
	if c.bus = end.Bus; err != nil || c.bus != 0 {
		return err
	}
	if !mayBegin {
		return problem.New(problem.NotFound, "the stream is empty: %w", natsjournal.ErrNoStream).Fix("check --journal and cluster.name")
	}
	end.Bus = journal.NewBus()
	writer, err := c.journal.Claim(ctx, end, natsjournal.Term{})
	if errors.Is(err, natsjournal.ErrOutrun) {
		return errChanging
	} else if err != nil {
		return err
	}
	writer.Close() // a reader finds the term to be this process's, and claims again at once
	c.bus = end.Bus
	c.logger.Info("began a new bus", "bus", c.bus)
	return nil
}

// persist repeats a step while NATS is unavailable, for some time or, with 0, for ever.
func persist(ctx context.Context, logger *slog.Logger, patience time.Duration, step func() error) error {
	for began, complaint := time.Now(), ""; ; {
		err := step()
		if ctx.Err() != nil && err != nil {
			return ctx.Err()
		} else if !problem.Has(err, problem.Unavailable) || patience > 0 && time.Since(began) > patience {
			return err
		}
		if err.Error() != complaint && !errors.Is(err, errChanging) {
			complaint = err.Error()
			logger.Warn("waiting for NATS", "cause", err)
		}
		if !pause(ctx, retryPause) {
			return ctx.Err()
		}
	}
}

// unlessDenied makes a step's failure final if NATS has refused a permission.
func unlessDenied(j *natsjournal.Journal, step func() error) func() error {
	return func() error {
		if err := step(); err != nil {
			return cmp.Or(j.Denied(), err)
		}
		return nil
	}
}

// withCopy calls use with the folder's copy, and again with a new one each time that has fallen off the stream.
func (c *copier) withCopy(ctx context.Context, use func(*bus.Store) error) error {
	kind, err := bus.KindOf(c.folder)
	if err == nil && kind == bus.Empty {
		if err = c.refill(ctx, 0); errors.Is(err, errNoBase) {
			err = bus.BeginCopy(ctx, c.folder, c.bus, nil)
		}
	}
	for err == nil {
		var tip journal.Tip
		if tip, err = c.once(use); !errors.Is(err, natsjournal.ErrGap) {
			break
		}
		gap := err
		// The object store is read from any replica, which may not yet have what the purge relied on.
		for tries := 0; tries < 10; tries++ {
			if !pause(ctx, time.Duration(tries)*retryPause) {
				return ctx.Err()
			}
			if err = c.refill(ctx, tip.Batch); !errors.Is(err, errNoBase) {
				break
			}
			if end, unknown := c.journal.End(ctx); problem.Has(unknown, problem.Unavailable) || end.Move() == natsjournal.In {
				tries = min(tries, 5) // an import stores its base after its claim
			}
			err = gap
		}
	}
	if err != nil && ctx.Err() == nil {
		return problem.From(err, problem.Storage)
	}
	return err
}

func (c *copier) once(use func(*bus.Store) error) (journal.Tip, error) {
	store, err := bus.OpenCopy(c.folder, c.storage)
	if problem.Has(err, problem.Corrupt) {
		return journal.Tip{}, problem.From(err, problem.Corrupt).Fix("check the disk, and empty the folder: the node fills it again from the cluster")
	} else if err != nil {
		return journal.Tip{}, err
	}
	if own := store.Journal.Bus(); own != c.bus {
		err = problem.New(problem.Conflict, "the folder is a copy of bus %d, and the stream holds bus %d", own, c.bus).In("%s", c.folder.Path("")).
			Fix("check --journal and cluster.name, or give an empty folder")
	} else {
		err = use(store)
	}
	if closing := store.Close(); closing != nil && (err == nil || errors.Is(err, context.Canceled)) {
		err = closing
	}
	return store.Journal.Tip(), err
}

var errNoBase = errors.New("no base will do")

// refill starts the copy again from the newest sound base beyond a batch.
func (c *copier) refill(ctx context.Context, beyond uint64) error {
	return persist(ctx, c.logger, 0, unlessDenied(c.journal, func() error {
		bases, err := c.journal.Bases(ctx, false)
		if err != nil {
			return err
		}
		defer bases.Close()
		all, err := bases.List(ctx, c.bus)
		if err != nil {
			return err
		}
		var passing error
		for _, base := range all {
			if base.Batch <= beyond {
				break
			}
			err := bus.BeginCopy(ctx, c.folder, c.bus, func(to io.Writer) error { return bases.Fetch(ctx, base, to) })
			switch {
			case err == nil:
				c.logger.Info("began this node's copy from a base in the object store", "batch", base.Batch)
				return nil
			case errors.Is(err, disk.ErrFull) || ctx.Err() != nil:
				return err
			case problem.Has(err, problem.Unavailable):
				passing = err
			}
			c.logger.Warn("passing over a base", "batch", base.Batch, "cause", err)
		}
		if passing != nil {
			return passing
		}
		return errNoBase
	}))
}
