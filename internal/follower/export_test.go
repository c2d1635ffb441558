package follower

import (
	"context"

	"github.com/ordo-bus/ordo/internal/relay"
)

// HistoryOf returns what a copy's slow subscribers read.
func (f *Follower) HistoryOf(ctx context.Context, c *Copy) relay.History { return history{ctx, f, c} }

// HoldAtMost lowers the bound on an unfinished batch. It comes before Run.
func (f *Follower) HoldAtMost(bytes int) { f.mostHeld = bytes }
