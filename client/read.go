package client

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// SnapshotOptions say what a snapshot holds.
type SnapshotOptions struct {
	_ [0]func()

	// Filters select the topics, as [message.ParseFilter] reads them. None means "*".
	Filters []string
	// Where is an expression that values must pass, as in [SubscribeOptions].
	Where string
	// AsOf gives the cache as it was just after this message, and AsOfTime as it
	// was at this time. The default is now. A subscription may start After such a snapshot's position.
	AsOf     uint64
	AsOfTime time.Time
}

// Snapshot is the cached values of some topics at one place in the order.
type Snapshot struct {
	position Position
	names    *wire.Names
	bodies   [][]byte // of KindCached frames, checked
	count    int
}

// Snapshot returns the last value of every selected topic.
func (c *Client) Snapshot(ctx context.Context, options SnapshotOptions) (*Snapshot, error) {
	filters, err := parseFilters(options.Filters)
	if err != nil {
		return nil, public(err)
	}
	request := wire.Subscribe{Filters: filters, Snapshot: true, Where: options.Where, AsOf: options.AsOf != 0 || !options.AsOfTime.IsZero()}
	if request.To, err = c.locate(ctx, "AsOf", options.AsOf, wire.Locate{Time: options.AsOfTime, Past: true}); err != nil {
		return nil, public(err)
	}
	var s *Snapshot
	err = c.persist(ctx, func(l *link, _ func()) (err error) {
		request.Seen = c.ownWrites(l)
		if s, err = readSnapshot(l, &request); err == nil {
			_, err = l.await(wire.KindEnd)
		}
		return err
	})
	if err != nil {
		return nil, public(err)
	}
	return s, nil
}

// Get returns one topic's cached value. Its sequence number is the topic's version.
func (c *Client) Get(ctx context.Context, topic message.Topic) (_ message.Message, found bool, _ error) {
	if err := topic.Validate(); err != nil {
		return message.Message{}, false, public(problem.From(err, problem.InvalidTopic))
	}
	s, err := c.Snapshot(ctx, SnapshotOptions{Filters: []string{topic.String()}})
	if err != nil {
		return message.Message{}, false, err
	}
	for m := range s.All() {
		return m.Clone(), true, nil
	}
	return message.Message{}, false, nil
}

// readSnapshot takes in a whole snapshot before any of it is handed on, so
// that a connection lost part-way costs a retry and never a gap or a repeat.
func readSnapshot(l *link, request *wire.Subscribe) (*Snapshot, error) {
	s := &Snapshot{}
	for err := l.write(request.Append(nil)); ; {
		if err != nil {
			return nil, err
		}
		var kind wire.Kind
		var body []byte
		switch kind, body, err = l.read(); kind {
		case wire.KindCached:
			s.bodies = append(s.bodies, body)
			for ; len(body) > 0 && err == nil; s.count++ {
				_, _, body, err = wire.CutCached(body)
			}
		case wire.KindSnapshotEnd:
			f := wire.ReadFields(body)
			s.position, s.names = positionAt(l.bus, l.epoch, f.Uint()), l.lendNames()
			return s, f.Err()
		}
	}
}

// Position returns the place that the snapshot is as of.
func (s *Snapshot) Position() Position { return s.position }

// Len returns how many values it holds.
func (s *Snapshot) Len() int { return s.count }

// All yields the values in sequence order, each marked CACHED.
func (s *Snapshot) All() iter.Seq[message.Message] {
	return func(yield func(message.Message) bool) {
		decoder := wire.Decoder{Names: s.names}
		var m message.Message
		for r, relayNanoTime := range s.records {
			if decoder.DecodeInto(&m, r, message.Cached, relayNanoTime); !yield(m) {
				return
			}
		}
	}
}

func (s *Snapshot) records(yield func(wire.Record, int64) bool) {
	for _, body := range s.bodies {
		for len(body) > 0 {
			relayNanoTime, r, rest, _ := wire.CutCached(body) // readSnapshot has checked it
			if body = rest; !yield(r, relayNanoTime) {
				return
			}
		}
	}
}

// LogOptions say which part of the journal to read.
type LogOptions struct {
	_ [0]func()

	// Filters select the topics. None means "*".
	Filters []string
	// From and To are the first and last sequence numbers wanted. The
	// defaults are the oldest that is retained and the latest.
	From, To uint64
	// FromTime and ToTime stand in for them, by the sequencer's clock. Both are included.
	FromTime, ToTime time.Time
}

// Log yields the selected messages of the journal in order, voids included,
// and ends at the present. An error is the last thing yielded.
func (c *Client) Log(ctx context.Context, options LogOptions) iter.Seq2[message.Message, error] {
	return func(yield func(message.Message, error) bool) {
		errBreak := errors.New("the loop has ended")
		each := func(m message.Message) error {
			if !yield(m, nil) {
				return errBreak
			}
			return nil
		}
		filters, err := parseFilters(options.Filters)
		s := stream{client: c, request: wire.Subscribe{Filters: filters}}
		if err == nil {
			s.request.From, s.request.To, err = c.locateRange(ctx, options.From, options.To, options.FromTime, options.ToTime)
		}
		if err == nil {
			err = c.persist(ctx, func(l *link, healthy func()) error {
				if err := s.start(l); err != nil {
					return err
				}
				healthy()
				return s.deliver(ctx, l, &Handlers{Message: each, Void: each})
			})
		}
		if err = public(err); err != nil && !errors.Is(err, errBreak) {
			yield(message.Message{}, err)
		}
	}
}

func parseFilters(texts []string) ([]message.Filter, error) {
	if len(texts) > wire.MaxFilters {
		return nil, problem.New(problem.LimitReached, "there are %d filters", len(texts)).Fix("give at most %d", wire.MaxFilters)
	}
	filters := make([]message.Filter, cmp.Or(len(texts), 1))
	for i, text := range texts {
		var err error
		if filters[i], err = message.ParseFilter(text); err != nil {
			return nil, problem.From(err, problem.InvalidTopic)
		}
	}
	return filters, nil
}
