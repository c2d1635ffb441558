package runner

import (
	"context"
	"time"
)

// Ousted reports whether the journal takes nothing more from this runner, as when its node has lost its
// term. What fails then is no fault of a workflow's, which goes on elsewhere from its last commit.
func (r *Runner) Ousted() bool {
	select {
	case <-r.bus.Sequencer.Failed():
		return true
	default:
		return false
	}
}

// AwaitCurrent waits while another node may be running the same workflows, so that both do not call outside.
func (r *Runner) AwaitCurrent(ctx context.Context) error {
	for r.Ousted() || r.options.Current != nil && r.options.Current() != nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(2 * time.Millisecond):
		}
	}
	return nil
}
