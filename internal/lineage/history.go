package lineage

import (
	"cmp"
	"context"
	"slices"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// History is one page of a topic's messages, the latest first.
type History struct {
	Records []wire.Record
	More    bool
	// TrimmedThrough is, on the last page, the last message that retention has taken.
	TrimmedThrough uint64
}

// History returns up to limit of a topic's messages with numbers below before. A before of 0 is no bound.
func (x *Index) History(ctx context.Context, grant *access.Grant, topic message.Topic, before uint64, limit int) (*History, error) {
	only, err := message.ParseFilter(topic.String())
	if err != nil {
		return nil, err
	}
	filters, err := grant.Narrow([]message.Filter{only})
	if err != nil {
		return nil, err
	}
	if err := x.questions.Acquire(ctx, 1); err != nil {
		return nil, context.Cause(ctx)
	}
	defer x.questions.Release(1)
	through := min(before-1, x.head()) // 0 wraps round
	keys, _ := x.keysOf(filters)
	page, size := &History{}, 0
	err = x.finder(ctx).backwards(keys, through, func(r wire.Record) bool {
		if page.More = len(page.Records) == limit || size > 0 && size+len(r) > answerBytes; !page.More {
			page.Records, size = append(page.Records, slices.Clone(r)), size+len(r)
		}
		return !page.More
	})
	if !page.More {
		page.TrimmedThrough = x.bus.Journal.Oldest() - 1 // read last, so that it accounts for what went meanwhile
	}
	return page, cmp.Or(context.Cause(ctx), context.Cause(grant.Context()), err)
}

// strand is the postings under one key, and the latest of them that is yet to be read.
type strand struct{ key, latest uint64 }

// backwards calls take with the messages that have one of the cache's keys, from a number down, until it returns false.
func (f *finder) backwards(keys map[string]bool, through uint64, take func(wire.Record) bool) error {
	var strands []strand
	for key := range keys {
		strands = append(strands, strand{topicKey([]byte(key)), through + 1}, strand{passingKey([]byte(key)), through + 1})
	}
	for f.ctx.Err() == nil {
		next, err := f.latestOf(strands, through)
		if err != nil {
			return err
		}
		r, err := f.record(next)
		if err != nil {
			return err
		} else if r == nil {
			break
		} else if keys[string(r.Key())] && !take(r) {
			return nil
		}
		through = next - 1
	}
	for _, r := range f.outlasting(keys, through) {
		if !take(r) {
			break
		}
	}
	return nil
}

// latestOf moves the strands back to a number, and returns the latest that any then has; or 0.
func (f *finder) latestOf(strands []strand, through uint64) (latest uint64, err error) {
	for i := range strands {
		s := &strands[i]
		if s.latest > through {
			if s.latest, err = f.previous(byTopic, s.key, f.bus.Journal.Oldest()-1, through); err != nil {
				return 0, err
			}
		}
		latest = max(latest, s.latest)
	}
	return latest, nil
}

// outlasting returns the cached values, up to a number, that have left the journal; the latest first.
func (f *finder) outlasting(keys map[string]bool, through uint64) (values []wire.Record) {
	through = min(through, f.bus.Journal.Oldest()-1)
	f.bus.Relay.View(func(c *cache.Cache, _ uint64) {
		for key := range keys {
			if value := c.Get([]byte(key)); value != nil && value.Sequence() <= through {
				values = append(values, slices.Clone(value))
			}
		}
	})
	slices.SortFunc(values, func(a, b wire.Record) int { return cmp.Compare(b.Sequence(), a.Sequence()) })
	return values
}
