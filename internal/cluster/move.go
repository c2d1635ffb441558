package cluster

import (
	"cmp"
	"context"
	"errors"

	"github.com/ordo-bus/ordo/internal/bus"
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

func (o *Options) conflict(format string, args ...any) *problem.Problem {
	return problem.New(problem.Conflict, format, args...).In("the NATS stream %s", o.Name)
}

func (o *Options) errRunning() error {
	return o.conflict("a node is active").Fix("stop every node first")
}

// readToRest hands take each batch until the stream has come to rest at an end, which it returns with its exact tip.
func (o *Options) readToRest(ctx context.Context, reader *natsjournal.Reader, seen natsjournal.End, take func(*journal.Draft) error) (natsjournal.End, error) {
	defer reader.Close()
	for {
		draft, err := reader.Next(ctx)
		if draft != nil {
			err = take(draft)
		}
		end, vacant := reader.Vacant()
		switch {
		case err != nil || ctx.Err() != nil:
			return end, cmp.Or(err, context.Cause(ctx))
		case reader.Passed(seen):
			return end, o.errRunning()
		case vacant:
			return end, nil
		case reader.Silence() > 2*startPatience:
			return end, reader.Current()
		}
	}
}

func (o *Options) claimToMove(ctx context.Context, j *natsjournal.Journal, end natsjournal.End, move natsjournal.Move) (*natsjournal.Writer, error) {
	writer, err := j.Claim(ctx, end, natsjournal.Term{Move: move})
	if errors.Is(err, natsjournal.ErrOutrun) {
		return nil, o.errRunning()
	}
	return writer, err
}
