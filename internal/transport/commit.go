package transport

import (
	"context"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/edits"
	"github.com/ordo-bus/ordo/internal/leaders"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/sequencer"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// maxVoidBytes bounds the one batch that voids a set of topics: about three million of them.
const maxVoidBytes = 256 << 20

func (c Caller) fence() sequencer.Fence { return leaders.Fence(c.Application, c.Fence) }

func (c Caller) owner() edits.Owner {
	return edits.Owner{Application: c.Application, Fence: c.Fence, MayPublish: c.Grant.MayPublish}
}

// author registers a caller that may publish.
func (s *Server) author(c Caller) (sequencer.Author, error) {
	if err := c.needs(access.Operator, "publish"); err != nil {
		return sequencer.Author{}, err
	}
	id, err := s.names.Application(c.Application, s.bus.Sequencer)
	return sequencer.Author{Application: id, Fence: c.fence()}, err
}

// TypeID returns the id to publish a type under, registering it under schema if it is new.
func (s *Server) TypeID(c Caller, name string, schema uint32) (wire.TypeID, error) {
	if err := c.needs(access.Operator, "publish"); err != nil {
		return 0, err
	}
	if !(message.Topic{Type: name}).Reserved() && !c.Grant.MayPublishType(name) {
		return 0, sequencer.Fault{Reason: sequencer.NotAllowed}.Problem().In("%.300s", name)
	}
	return s.names.Type(name, schema, s.bus.Sequencer)
}

// Commit stores records as one atomic batch, screened as a client's are.
func (s *Server) Commit(c Caller, records []byte) (first uint64, _ error) {
	author, err := s.author(c)
	if err != nil {
		return 0, err
	}
	faults, err := s.screen(c, wire.Atomic(records), nil)
	if err != nil {
		return 0, err
	}
	var index uint64
	for r := range wire.Records(records) {
		if len(faults) > 0 && faults[0].Index == index {
			return 0, faults[0].Problem().In("%s", r.Topic(s.names.TypeName(r.Type())))
		}
		index++
	}
	return s.bus.Sequencer.CommitAs(author, records)
}

func (s *Server) voidMatching(_ context.Context, c Caller, request wire.VoidMatching) (stored wire.Stored, _ error) {
	filters, err := parseFilters(request.Filters)
	if err != nil {
		return stored, err
	}
	if slices.ContainsFunc(filters, func(f message.Filter) bool { return f.Fixed().Reserved() }) {
		return stored, sequencer.Fault{Reason: sequencer.ReservedType}.Problem()
	}
	author, err := s.author(c)
	if err != nil {
		return stored, err
	}
	rest := request.Rest()
	stored.First, err = s.bus.Sequencer.CommitAlone(author, func() (voids []byte, _ error) {
		var values *cache.Snapshot
		s.relay.View(func(c *cache.Cache, head uint64) { values = c.Snapshot(head) })
		defer values.Close()
		names, selects, now := s.names.Mirror(), s.relay.Selector(filters), time.Now().UnixNano()
		names.Refresh()
		for r, _ := values.Next(); r != nil; r, _ = values.Next() {
			if !selects(r) {
				continue
			}
			topic := r.Topic(names.Type(r.Type()))
			if !c.Grant.MayPublish(topic) {
				return nil, problem.New(problem.Forbidden, "the key may not void all that the filters select").Fix("narrow them to its publish filters")
			}
			voids = wire.AppendRecord(voids, &wire.Draft{Type: r.Type(), Rest: rest, Header: message.Header{Topic: topic, Voided: true, PublicationNanoTime: now}})
			if stored.Count++; len(voids) > maxVoidBytes {
				return nil, problem.New(problem.TooLarge, "more than %d topics match", stored.Count).Fix("void them with several narrower filters")
			}
		}
		return wire.Atomic(voids), nil
	})
	if err != nil || stored.Count == 0 {
		return wire.Stored{}, err
	}
	stored.Last = stored.First + stored.Count - 1
	return stored, nil
}
