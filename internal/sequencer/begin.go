package sequencer

import "github.com/ordo-bus/ordo/internal/wire"

// Begin is Commit for a caller with more to do. It returns once the records have their numbers,
// and they count only if stored then gives nil. On a full disk it does not try Ordo's own state.
func (s *Sequencer) Begin(records []byte) (first uint64, stored <-chan error, err error) {
	if !s.config.Journal.HasRoom() {
		return 0, nil, verdict{reason: diskFull}.problem()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.awaitRoom(); err != nil {
		return 0, nil, err
	}
	v := s.core.decide(s.config.Now().UnixNano(), Author{Application: wire.SystemApplication}, records)
	if first, err = v.result(nil); err != nil {
		return 0, nil, err
	}
	done := make(chan error, 1)
	s.core.open.waiters = append(s.core.open.waiters, done)
	s.kick(false)
	return first, done, nil
}
