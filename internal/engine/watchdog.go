package engine

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/ordo-bus/ordo/internal/node"
)

// noteActivity is called on each input, output and attempt. It reads the clock
// only for a node that has a watchdog to feed.
func (s *stage) noteActivity() {
	if s.status != Running || s.node.Plan.Blocks || s.node.Policy.StallAfter > 0 {
		s.feedWatchdogs()
	}
}

func (s *stage) feedWatchdogs() {
	if s.status.Ended() {
		return
	}
	policy := &s.node.Policy
	s.lastActivity = s.run.clockReading()
	if s.status != Running {
		s.advance(Running)
		if policy.Deadline > 0 {
			s.watchDeadline(s.lastActivity.Add(policy.Deadline))
		}
	}
	if policy.StallAfter > 0 && !s.stallTimer.pending() {
		s.afterSilence(&s.stallTimer, policy.StallAfter, func() {
			s.log(slog.LevelWarn, 0, fmt.Sprintf("NodeStalled: node %q has been silent for %s", s.node.ID, policy.StallAfter))
		})
	}
}

func (s *stage) watchDeadline(at time.Time) {
	s.deadlineTimer = s.run.timers.set(at, func() {
		s.fail(TimedOut, s.inHand.first, node.Timeout.Errorf("it ran for longer than deadlineMs (%s)", s.node.Policy.Deadline))
	})
}

// watchIdle runs the idle clock. It is stopped whenever no worker is under way.
func (s *stage) watchIdle() {
	if s.idleTimer.pending() {
		return
	}
	s.afterSilence(&s.idleTimer, s.idleTimeout, func() {
		silent := s.inHand.first
		for silent.work == nil {
			silent = silent.next
		}
		if s.excused(silent) {
			s.attemptEnded(silent, node.Timeout.Errorf("it showed no sign of life for timeoutSeconds (%s)", s.idleTimeout))
			if s.pump(); s.working > 0 {
				s.noteActivity()
				s.watchIdle()
			}
			return
		}
		s.fail(TimedOut, silent, node.Timeout.Errorf("it worked for longer than timeoutSeconds (%s) with no sign of life", s.idleTimeout))
	})
}

// afterSilence calls do once the node has been silent for so long. Activity
// does not move the timer, which looks again when it fires.
func (s *stage) afterSilence(slot **timer, silence time.Duration, do func()) {
	*slot = s.run.timers.set(s.lastActivity.Add(silence), func() {
		if beat := s.lastHeartbeat.Load(); beat != nil && beat.After(s.lastActivity) {
			s.lastActivity = *beat
		}
		if s.run.now().Sub(s.lastActivity) >= silence {
			do()
		} else {
			s.afterSilence(slot, silence, do)
		}
	})
}
