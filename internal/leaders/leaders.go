// Package leaders elects one leader among an application's instances.
//
// A term is a cached ordo.leader message. Its sequence number is the fencing
// number: the sequencer stores the application's messages only under the
// present one, so all that earlier leaders published lies before it. Clocks
// decide only how soon a silent leader is replaced, never who may publish.
package leaders

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/registry"
	"github.com/ordo-bus/ordo/internal/sequencer"
	"github.com/ordo-bus/ordo/internal/wire"
)

const (
	// MinLease and MaxLease bound how long a leader may be silent.
	MinLease, MaxLease = 100 * time.Millisecond, 5 * time.Minute
	// A campaign is answered after this long at most, and the candidate asks again.
	campaignWait = 5 * time.Second
	// restartGrace gives a leader time to find a server that has started again.
	restartGrace = time.Second
	topicID      = "leader"
)

const storedFormat = 1

// stored is the payload of ordo.leader.
type stored struct {
	Format int `json:"format"`
	wire.Campaign
	Address string `json:"address"`
}

type term struct {
	stored
	fence   uint64
	expires time.Time
	timer   *time.Timer
	ended   chan struct{}
}

// Leaders holds the elections of one bus. It is safe for any number of goroutines.
type Leaders struct {
	bus    *bus.Bus
	logger *slog.Logger

	mu     sync.Mutex // held across commits, which are rare
	terms  map[string]*term
	closed bool
}

// Fence returns what the sequencer checks of an application's publishes.
func Fence(application string, number uint64) sequencer.Fence {
	topic := wire.SystemTopic(wire.TypeLeader, application, topicID)
	return sequencer.Fence{Key: string(wire.AppendKey(nil, wire.TypeLeader, &topic)), Number: number}
}

// Start takes up the terms that are in the journal.
func Start(b *bus.Bus, logger *slog.Logger) (*Leaders, error) {
	l := &Leaders{bus: b, logger: logger, terms: map[string]*term{}}
	l.mu.Lock()
	defer l.mu.Unlock()
	for r := range b.State(wire.TypeLeader) {
		s, err := wire.ReadFormat[stored](r, storedFormat)
		if err != nil {
			l.closed = true
			return nil, err
		}
		l.begin(strings.Clone(r.Topic("").Source), s, r.Sequence(), restartGrace)
	}
	return l, nil
}

func (s stored) lease() time.Duration { return time.Duration(s.LeaseMs) * time.Millisecond }

func (l *Leaders) begin(application string, s stored, fence uint64, grace time.Duration) {
	t := &term{stored: s, fence: fence, expires: time.Now().Add(s.lease() + grace), ended: make(chan struct{})}
	t.timer = time.AfterFunc(s.lease()+grace, func() { l.expire(application, t) })
	l.terms[application] = t
}

func (l *Leaders) expire(application string, t *term) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || l.terms[application] != t {
		return
	}
	if left := time.Until(t.expires); left > 0 {
		t.timer.Reset(left)
	} else if err := l.end(application, t); err != nil {
		t.timer.Reset(time.Second)
	} else {
		l.logger.Warn("a leader was silent past its lease", "application", application, "address", t.Address, "fence", t.fence)
	}
}

func (l *Leaders) end(application string, t *term) error {
	if _, err := l.bus.Sequencer.Commit(wire.AppendRecord(nil, wire.SystemDraft(wire.TypeLeader, application, topicID, nil))); err != nil {
		return err
	}
	t.timer.Stop()
	delete(l.terms, application)
	close(t.ended)
	return nil
}

// Lead makes the candidate its application's leader, if that has none.
// Otherwise it waits a while for the term to end and returns a Fence of 0. The
// candidate must ask again, so no term goes to one that left while it waited.
func (l *Leaders) Lead(ctx context.Context, application, address string, campaign wire.Campaign) (wire.Term, error) {
	const longestCandidate = 64
	if campaign.LeaseMs < MinLease.Milliseconds() || campaign.LeaseMs > MaxLease.Milliseconds() {
		return wire.Term{}, problem.New(problem.Usage, "a lease of %d ms is out of range", campaign.LeaseMs).Fix("use %s to %s", MinLease, MaxLease)
	}
	if campaign.Candidate == "" || len(campaign.Candidate) > longestCandidate {
		return wire.Term{}, problem.New(problem.Usage, "the candidate has no fit name").Fix("give 1 to %d random bytes of text", longestCandidate)
	}
	fence, other, err := l.try(application, stored{storedFormat, campaign, address})
	if other != nil {
		select {
		case <-other:
		case <-time.After(campaignWait):
		case <-ctx.Done():
		}
	}
	return wire.Term{Fence: fence}, err
}

// try returns the candidate's fencing number, or else a channel that is closed when the present term ends.
func (l *Leaders) try(application string, s stored) (fence uint64, other <-chan struct{}, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if t := l.terms[application]; t != nil && t.Candidate == s.Candidate {
		t.expires = time.Now().Add(t.lease())
		return t.fence, nil, nil
	} else if t != nil {
		return 0, t.ended, nil
	}
	if len(l.terms) >= registry.MaxNames {
		return 0, nil, problem.New(problem.LimitReached, "%d applications have a leader", len(l.terms)).Fix("let instances of one program share a name")
	}
	if fence, err = l.bus.Sequencer.Commit(wire.AppendRecord(nil, wire.SystemDraft(wire.TypeLeader, application, topicID, s).If(0))); err != nil {
		return 0, nil, err
	}
	// In interval mode too, so that a power cut cannot give the number to another leader.
	if err := l.bus.Journal.Sync(); err != nil {
		return 0, nil, err
	}
	l.begin(application, s, fence, 0)
	l.logger.Info("an application has a new leader", "application", application, "address", s.Address, "fence", fence)
	return fence, nil, nil
}

// Renew starts a leader's lease again.
func (l *Leaders) Renew(application string, fence uint64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := l.terms[application]
	if t == nil || t.fence != fence {
		return problem.New(problem.NotLeader, "the term with fencing number %d has ended", fence).In("%s", application).Fix("seek to lead again")
	}
	t.expires = time.Now().Add(t.lease())
	return nil
}

// Resign ends a term, if it has not ended already.
func (l *Leaders) Resign(application string, fence uint64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if t := l.terms[application]; t != nil && t.fence == fence {
		return l.end(application, t)
	}
	return nil
}

// Of returns an application's leader; its fence is 0 if there is none.
func (l *Leaders) Of(application string) (address string, fence uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if t := l.terms[application]; t != nil {
		return t.Address, t.fence
	}
	return "", 0
}

// Close stops the clocks. Terms outlast it, in the journal.
func (l *Leaders) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	for _, t := range l.terms {
		t.timer.Stop()
	}
}
