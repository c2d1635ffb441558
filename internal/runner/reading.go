package runner

import (
	"context"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/relay"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// readCache takes CACHE triggers through the cache as it was at the first apply.
func (s *shift) readCache(snapshot *cache.Snapshot) (err error) {
	if s.at.Cached >= s.at.Start {
		return nil
	}
	if snapshot == nil {
		if snapshot, err = s.runner.bus.CacheAsOf(s.at.Start); err != nil {
			return err
		}
		defer snapshot.Close()
	}
	s.names.Refresh()
	for r, relayNanoTime := snapshot.Next(); r != nil; r, relayNanoTime = snapshot.Next() {
		if r.Sequence() <= s.at.Cached {
			continue
		}
		if r.Sequence() >= s.stopBefore {
			return errCaughtUp
		}
		if err := s.take(r, message.Cached, relayNanoTime); err != nil {
			return err
		}
		s.at.Cached = r.Sequence()
		if err := s.cutIfFull(); err != nil {
			return err
		}
	}
	s.at.Cached = s.at.Start
	return s.flush()
}

// frames is what one call of a subscription's Next returned.
type frames struct {
	data []byte
	err  error
}

// relayFrames reads a subscription for a goroutine that has other things to wait
// for too. It reads on only when told, since that reuses the last frames' buffer.
func relayFrames(ctx context.Context, subscription *relay.Subscription, to chan<- frames, more <-chan struct{}) {
	for {
		data, err := subscription.Next(ctx)
		select {
		case to <- frames{data, err}:
		case <-ctx.Done():
			return
		}
		select {
		case <-more:
		case <-ctx.Done():
			return
		}
	}
}

// follow reads the stream until something ends the shift.
func (s *shift) follow() error {
	request := wire.Subscribe{From: s.at.Through + 1, Follow: true, Filters: slices.Clone(s.lookups.filters)}
	for _, t := range s.triggers {
		request.Filters = append(request.Filters, t.filters...)
	}
	ticks, err := message.ParseFilter(s.name.draft(wire.TypeTick, nil).Header.Topic.String())
	if err != nil {
		return err
	}
	request.Filters = append(request.Filters, ticks)
	subscription, err := s.runner.bus.Relay.Subscribe(s.ctx, "workflow "+s.name.String(), &request)
	if err != nil {
		return err
	}
	subscription.TakeLongStrides() // each costs two hand-overs, and perhaps a commit
	s.setSubscription(subscription)
	ctx, cancel := context.WithCancel(s.ctx)
	input, more, ended := make(chan frames), make(chan struct{}, 1), make(chan struct{})
	go func() {
		defer close(ended)
		relayFrames(ctx, subscription, input, more)
	}()
	defer func() {
		cancel()
		<-ended
		// The next version may have wider filters, and must not look back for them.
		reached, _ := subscription.Reached()
		s.at.Through = max(s.at.Through, min(reached, s.stopBefore-1))
		s.setSubscription(nil)
		subscription.Close()
	}()
	for {
		got, err := s.turn(input)
		if err == nil {
			err = got.err
		}
		if err == nil && got.data != nil {
			if err = s.read(got.data); err == nil {
				more <- struct{}{}
			}
		}
		if err != nil {
			return err
		}
	}
}

func (k *worker) setSubscription(s *relay.Subscription) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.subscription = s
}

func (s *shift) read(data []byte) error {
	s.names.Refresh()
	quiet := true
	for _, body := range wire.Frames(data) {
		relayNanoTime, through, records, err := wire.ReadLive(body)
		if err != nil {
			return err
		}
		for r := range wire.Records(records) {
			if quiet = quiet && r.Type() == wire.TypeEviction; r.Sequence() >= s.stopBefore {
				break
			}
			if err := s.readRecord(r, relayNanoTime); err != nil {
				return err
			}
		}
		if s.at.Through = min(through, s.stopBefore-1); through >= s.stopBefore {
			return errCaughtUp
		}
	}
	s.notePosition(quiet)
	return nil
}

func (s *shift) readRecord(r wire.Record, relayNanoTime int64) (err error) {
	s.at.Through = r.Sequence() - 1
	s.observe(r)
	switch r.Type() {
	case wire.TypeEviction:
	case wire.TypeTick:
		s.ticking = false
		s.run.AdvanceMessageTime(time.Unix(0, r.Time()))
		err = s.fault
	default:
		err = s.take(r, message.Live, relayNanoTime)
	}
	if err != nil {
		return err
	}
	s.at.Through = r.Sequence()
	return s.cutIfFull()
}
