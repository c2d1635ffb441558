package view

import (
	"context"
	"maps"
	"time"

	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/registry"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

const (
	// MaxWhereBytes bounds an expression's length.
	MaxWhereBytes = 1024
	// A view ends once its expression has taken this long over one run of
	// frames, beyond an allowance for each message and byte.
	costLimit, costPerMessage, costPerByte = 2 * time.Second, time.Millisecond, time.Microsecond
	// mostRemembered bounds the topics whose place in or out of the view is kept.
	mostRemembered = 1 << 18
)

// Compile checks a view's expression. One that is sure to fail is refused, where a workflow's only warns.
func Compile(source string) (*expr.Program, error) {
	if len(source) > MaxWhereBytes {
		return nil, problem.New(problem.LimitReached, "the expression is %d bytes long", len(source)).In("where").Fix("keep it to %d", MaxWhereBytes)
	}
	program, err := expr.Compile(source)
	if err == nil && len(program.Warnings()) > 0 {
		err = program.Warnings()[0]
	}
	if err != nil {
		p := *problem.From(err, problem.InvalidExpression)
		p.Code = problem.InvalidExpression
		return nil, p.In("where, %s", p.At)
	}
	return program, nil
}

// standing is what the subscriber has been told of a topic.
type standing struct {
	in        bool
	evictable uint64 // the value's sequence number, if an eviction could take it
}

type where struct {
	Stream
	program  *expr.Program
	registry *registry.Registry
	names    *registry.Mirror
	decoder  wire.Decoder
	scope    expr.Scope
	message  message.Message

	// While sure, a topic that is not listed is out of the view. Otherwise it
	// may be in, so the subscriber is told when it fails the test.
	topics map[string]*standing
	sure   bool
	// Topics that an eviction has taken stay listed until room is needed, since a replay may meet millions of evictions.
	evictedThrough uint64

	out      []byte
	deadline time.Time
	tested   int
	failure  error
}

// Where passes on the values for which the program is true, and word of each
// topic that leaves the view. A value that it cannot be worked out for is out.
// fromSnapshot says that the subscriber has seen nothing before this stream.
func Where(source Stream, program *expr.Program, names *registry.Registry, fromSnapshot bool) Stream {
	w := &where{Stream: source, program: program, registry: names, names: names.Mirror(), topics: map[string]*standing{}, sure: fromSnapshot}
	w.decoder.Names = w.names.Names
	return w
}

func (w *where) Next(ctx context.Context) ([]byte, error) {
	frames, err := w.Stream.Next(ctx)
	if err != nil {
		return nil, err
	}
	w.names.Refresh()
	w.deadline = time.Now().Add(costLimit + time.Duration(len(frames))*costPerByte)
	w.out = Rewrite(Reuse(w.out), frames, w.keep)
	return w.out, w.failure
}

func (w *where) keep(dst []byte, r wire.Record, relayNanoTime int64, cached bool) []byte {
	if r.Type() == wire.TypeEviction {
		w.evictedThrough = max(w.evictedThrough, r.EvictsThrough())
		return append(dst, r...)
	}
	passes := !r.Voided() && w.test(r, relayNanoTime, cached)
	if r.TouchesCache() && w.move(r, passes, cached) && !passes {
		if r.Voided() {
			return append(dst, r...)
		}
		return r.AppendLeft(dst)
	}
	if passes {
		return append(dst, r...)
	}
	return dst
}

// move records where a topic now stands, and reports whether it may have been in the view.
func (w *where) move(r wire.Record, in, cached bool) (wasIn bool) {
	s := w.topics[string(r.Key())]
	if wasIn = !w.sure && !cached; s != nil && !w.evicted(s) {
		wasIn = s.in
	}
	if !in && (w.sure || cached) {
		delete(w.topics, string(r.Key()))
		return wasIn
	}
	if s == nil {
		if len(w.topics) == mostRemembered {
			w.makeRoom()
		}
		s = &standing{}
		w.topics[string(r.Key())] = s
	}
	if *s = (standing{in: in}); r.CacheMode() == message.Cache {
		s.evictable = r.Sequence()
	}
	return wasIn
}

func (w *where) evicted(s *standing) bool { return s.evictable != 0 && s.evictable <= w.evictedThrough }

// makeRoom forgets every topic, unless forgetting the evicted ones frees enough to repay the search.
func (w *where) makeRoom() {
	if maps.DeleteFunc(w.topics, func(_ string, s *standing) bool { return w.evicted(s) }); len(w.topics) > mostRemembered-mostRemembered/8 {
		clear(w.topics)
		w.sure = false
	}
}

func (w *where) test(r wire.Record, relayNanoTime int64, cached bool) bool {
	if w.failure != nil {
		return false
	}
	delivery := message.Live
	if cached {
		delivery = message.Cached
	}
	w.message = w.decoder.Decode(r, delivery, relayNanoTime)
	if payload, err := w.registry.ToJSON(r.Type(), w.message.Payload()); err == nil {
		w.message = w.message.WithPayload(payload)
	}
	w.scope.SetMessage(&w.message)
	passes, err := w.program.Test(&w.scope)
	w.scope.SetMessage(nil)
	w.tested++
	w.deadline = w.deadline.Add(costPerMessage)
	if err != nil && expr.KindOf(err) == expr.Timeout || w.tested%8 == 0 && time.Now().After(w.deadline) {
		w.failure = problem.New(problem.LimitReached, "the expression takes too long, as on message %d", r.Sequence()).In("where").Fix("make it simpler")
	}
	return passes && err == nil
}
