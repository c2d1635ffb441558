package sequencer

import (
	"time"

	"github.com/ordo-bus/ordo/internal/problem"
)

const (
	// MaxPublishers is how many client instances the sequencer remembers.
	MaxPublishers = 16384
	// PublisherTTL is how long one is remembered after its last connection.
	PublisherTTL = 24 * time.Hour
)

// Publisher is one client instance. Its fields are guarded by the sequencer's lock.
type Publisher struct {
	id          uint64
	application uint32
	next        uint64 // lower numbers are decided
	connections int
	idleSince   time.Time
	closed      bool
}

func (s *Sequencer) loadPublishers() {
	s.publishers = map[uint64]*Publisher{}
	for id, a := range s.config.Ledger.publishers {
		s.publishers[id] = &Publisher{id: id, application: a.application, next: a.next(), idleSince: s.config.Now()}
	}
}

// Open starts a new publisher. The caller must Detach it.
func (s *Sequencer) Open(id uint64, application uint32) (*Publisher, error) {
	p := &Publisher{id: id, application: application, next: 1, connections: 1}
	var refusal error
	err := s.settle(func() {
		if s.publishers[id] != nil {
			refusal = problem.New(problem.Conflict, "publisher %d is already open", id).Fix("resume it, or choose another id at random")
		} else if refusal = s.makeRoomForPublisher(); refusal == nil {
			s.publishers[id] = p
			s.core.open.draft.Notes = appendNote(s.core.open.draft.Notes, noteOpen, id, uint64(application))
		}
	})
	if refusal != nil {
		return nil, refusal
	}
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.publishers, id)
		return nil, err
	}
	return p, nil
}

func (s *Sequencer) makeRoomForPublisher() error {
	if len(s.publishers) < MaxPublishers {
		return nil
	}
	var idlest *Publisher
	for _, p := range s.publishers {
		if p.connections == 0 && (idlest == nil || p.idleSince.Before(idlest.idleSince)) {
			idlest = p
		}
	}
	if idlest == nil {
		return problem.New(problem.LimitReached, "%d publishers are connected", MaxPublishers).Fix("share one client within each process")
	}
	s.forget(idlest)
	return nil
}

// Resume returns an application's open publisher, or nil if it has closed or
// expired. The caller must Detach it.
func (s *Sequencer) Resume(id uint64, application uint32) *Publisher {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.publishers[id]
	if p == nil || p.application != application {
		return nil
	}
	p.connections++
	return p
}

// Detach says that a connection no longer uses the publisher. If it is final,
// the client has promised to resend nothing.
func (s *Sequencer) Detach(p *Publisher, final bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p.connections--
	p.idleSince = s.config.Now()
	if final && !p.closed && s.stopped == nil {
		s.forget(p)
		s.kick(false)
	}
}

// ExpirePublishers forgets those that have been gone for PublisherTTL.
func (s *Sequencer) ExpirePublishers() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped != nil {
		return
	}
	oldest := s.config.Now().Add(-PublisherTTL)
	for _, p := range s.publishers {
		if p.connections == 0 && p.idleSince.Before(oldest) {
			s.forget(p)
			s.kick(false)
		}
	}
}

func (s *Sequencer) forget(p *Publisher) {
	p.closed = true
	delete(s.publishers, p.id)
	s.core.open.draft.Notes = appendNote(s.core.open.draft.Notes, noteClose, p.id)
}
