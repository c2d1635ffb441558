package view

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/ordo-bus/ordo/internal/wire"
)

const (
	// MaxConflatedBytes is how much one subscriber may have waiting. Past it
	// the stream is left unread, and the relay keeps its place.
	MaxConflatedBytes = 32 << 20
	entryOverhead     = 128
	frameBytes        = 60 << 10
)

type newest struct {
	record        wire.Record
	relayNanoTime int64
}

type conflater struct {
	source  Stream
	started bool // the snapshot, or the first frame, has gone by
	stop    context.CancelFunc
	reading sync.WaitGroup
	arrived chan struct{}
	taken   chan struct{}
	out     []byte

	mu      sync.Mutex
	waiting map[string]*newest
	bytes   int
	through uint64
	news    bool // through has been set since the last Next
	failure error
}

// Conflate reads a stream as fast as it comes, and has Next return only the
// newest message of each topic since the call before, in sequence order. A
// DO_NOT_CACHE message never hides a value or a void.
func Conflate(source Stream) Stream {
	return &conflater{source: source, waiting: map[string]*newest{}, arrived: make(chan struct{}, 1), taken: make(chan struct{}, 1)}
}

func (c *conflater) InSnapshot() bool { return !c.started && c.source.InSnapshot() }

func (c *conflater) Next(ctx context.Context) ([]byte, error) {
	if !c.started && c.source.InSnapshot() {
		return c.source.Next(ctx)
	}
	if !c.started {
		c.started = true
		var life context.Context
		life, c.stop = context.WithCancel(context.WithoutCancel(ctx))
		c.reading.Go(func() { c.read(life) })
	}
	for {
		if frames, err := c.take(); frames != nil || err != nil {
			return frames, err
		}
		select {
		case <-c.arrived:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

func (c *conflater) read(ctx context.Context) {
	for {
		frames, err := c.source.Next(ctx)
		full := c.add(frames, err)
		if signal(c.arrived); err != nil {
			return
		}
		for ; full && ctx.Err() == nil; full = c.add(nil, nil) {
			select {
			case <-c.taken:
			case <-ctx.Done():
			}
		}
	}
}

func (c *conflater) add(frames []byte, err error) (full bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure = err; err != nil {
		return false
	}
	var key []byte
	for _, body := range wire.Frames(frames) {
		relayNanoTime, through, records, _ := wire.ReadLive(body) // past its snapshot a stream has nothing else
		for r := range wire.Records(records) {
			key = wire.AppendBool(append(key[:0], r.Key()...), r.TouchesCache())
			n := c.waiting[string(key)]
			if n == nil {
				n = &newest{}
				c.waiting[string(key)], c.bytes = n, c.bytes+entryOverhead
			}
			c.bytes -= cap(n.record)
			n.record, n.relayNanoTime = append(n.record[:0], r...), relayNanoTime
			c.bytes += cap(n.record)
		}
		c.through, c.news = through, true
	}
	return c.bytes >= MaxConflatedBytes
}

func (c *conflater) take() ([]byte, error) {
	c.mu.Lock()
	if !c.news {
		defer c.mu.Unlock()
		return nil, c.failure
	}
	waiting, through := c.waiting, c.through
	c.waiting, c.bytes, c.news = make(map[string]*newest, min(len(waiting), 1024)), 0, false
	c.mu.Unlock()
	signal(c.taken)

	// A subscriber that resumes from part-way through misses nothing: what was
	// left out before that point has a newer message after it.
	out, start, open := Reuse(c.out), 0, false
	var frameTime int64
	var last uint64
	for _, n := range slices.SortedFunc(maps.Values(waiting), func(a, b *newest) int { return cmp.Compare(a.record.Sequence(), b.record.Sequence()) }) {
		if open && (n.relayNanoTime != frameTime || len(out)-start >= frameBytes) {
			out, open = wire.EndLive(out, start, last), false
		}
		if !open {
			out, start = wire.BeginLive(out, n.relayNanoTime)
			open, frameTime = true, n.relayNanoTime
		}
		out, last = append(out, n.record...), n.record.Sequence()
	}
	if !open {
		out, start = wire.BeginLive(out, 0)
	}
	c.out = wire.EndLive(out, start, through)
	return c.out, nil
}

func (c *conflater) Close() {
	if c.started {
		c.stop()
		c.reading.Wait()
	}
	c.source.Close()
}
