package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/relay"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// trigger is one BUS_TRIGGER of a compiled workflow.
type trigger struct {
	*triggerOptions
	node       *engine.Node
	seed       node.Seed
	takesVoids bool
	loops      loopWatch
}

func triggersOf(w *engine.Workflow) (triggers []*trigger) {
	for _, n := range w.Triggers() {
		if options, onBus := n.Options.(*triggerOptions); onBus {
			triggers = append(triggers, &trigger{triggerOptions: options, node: n, takesVoids: n.Wired(voidedPort)})
		}
	}
	return triggers
}

// worker is the goroutine that feeds one workflow from the bus.
type worker struct {
	*outbox
	triggers []*trigger
	run      *engine.Run
	culprit  *engine.Failure // the first node to fail
	decoder  wire.Decoder
	cancel   context.CancelFunc
	done     chan struct{}

	mu           sync.Mutex
	subscription *relay.Subscription // while it follows the stream
	failure      error
}

// startWorker returns nil for a workflow that does not read the bus. It takes over the snapshot, if any.
func (r *Runner) startWorker(w *workflow, snapshot *cache.Snapshot) *worker {
	triggers := triggersOf(w.compiled)
	if len(triggers) == 0 {
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	k := &worker{outbox: newOutbox(ctx, r, w), triggers: triggers, cancel: cancel, done: make(chan struct{})}
	k.decoder.Names = k.names.Names
	k.run = w.compiled.NewRun(engine.Options{
		ExecutionID: w.stored.String(), Host: k.outbox, HostKeepsMessageTime: true,
		MaxPayloadBytes: cmp.Or(r.options.MaxPayloadBytes, engine.NoLimit),
		OnDeadLetter: func(letter engine.DeadLetter) {
			k.bury(letter.NodeID, letter.Message, letter.Input.Provenance, letter.Message.Envelope().ExceptionDetail, letter.Attempts)
		},
		// A run outlives a failed node whose children ignore it, and would then drop all that goes that way.
		OnStatus: func(s engine.NodeStatus) { k.culprit = cmp.Or(k.culprit, s.Failure) },
	})
	loadErr := k.load()
	for _, t := range triggers {
		t.seed = node.NewSeed(strconv.FormatUint(r.bus.Journal.Bus(), 10), w.stored.SessionID, w.stored.WorkflowID, t.node.ID)
		t.loops.mark = uint32(t.seed.Low)
	}
	go func() {
		defer close(k.done)
		defer k.run.Close()
		err := loadErr
		if err == nil {
			err = k.readCache(snapshot)
		}
		if err == nil {
			err = k.follow()
		}
		k.finish(err)
	}()
	return k
}

func (k *worker) stop() {
	k.cancel()
	<-k.done
}

// finish commits what was settled before the worker stopped.
func (k *worker) finish(cause error) {
	k.takeBack()
	if err := k.commit(); k.ctx.Err() == nil {
		cause = cmp.Or(cause, err)
		k.runner.options.Logger.Error("a workflow has stopped; apply a mended file to go on", "workflow", k.name.String(), "cause", cause)
		k.mu.Lock()
		defer k.mu.Unlock()
		k.failure = cause
	}
}

func (k *worker) failed() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.failure != nil
}

func (k *worker) describe(s *Status) {
	k.mu.Lock()
	defer k.mu.Unlock()
	committed := k.committed.Load()
	head, _ := k.runner.bus.Relay.Head()
	s.State, s.Position, s.Outputs = Running, committed.Through, committed.Outputs
	if k.failure != nil {
		s.State, s.Error = Stopped, k.failure.Error()
	} else if k.subscription != nil {
		s.Position, head.Sequence = k.subscription.Reached()
		s.Outputs = k.committed.Load().Outputs
	}
	s.Lag = head.Sequence - s.Position
}

// readCache takes CACHE triggers through the cache as it was at the first apply.
func (k *worker) readCache(snapshot *cache.Snapshot) (err error) {
	if k.settled.Cached >= k.settled.Start {
		return nil
	}
	if snapshot == nil {
		if snapshot, err = k.runner.bus.CacheAsOf(k.settled.Start); err != nil {
			return err
		}
	}
	defer snapshot.Close()
	k.names.Refresh()
	for r, relayNanoTime := snapshot.Next(); r != nil; r, relayNanoTime = snapshot.Next() {
		if r.Sequence() <= k.settled.Cached {
			continue
		}
		if err := k.take(r, message.Cached, relayNanoTime); err != nil {
			return err
		}
		k.settled.Cached = r.Sequence()
		if err := k.settle(); err != nil {
			return err
		}
	}
	k.settled.Cached = k.settled.Start
	return k.commit()
}

func (k *worker) follow() error {
	request := wire.Subscribe{From: k.settled.Through + 1, Follow: true}
	for _, t := range k.triggers {
		request.Filters = append(request.Filters, t.filters...)
	}
	subscription, err := k.runner.bus.Relay.Subscribe(k.ctx, "workflow "+k.name.String(), &request)
	if err != nil {
		return err
	}
	k.setSubscription(subscription)
	defer subscription.Close()
	defer k.setSubscription(nil)
	for taken := false; ; {
		frames, err := subscription.Next(k.ctx)
		if err != nil {
			// The next version may have wider filters, and must not look back for them.
			reached, _ := subscription.Reached()
			k.settled.Through = max(k.settled.Through, reached)
			return err
		}
		k.names.Refresh()
		quiet := true
		for _, body := range wire.Frames(frames) {
			relayNanoTime, through, records, err := wire.ReadLive(body)
			for r := range wire.Records(records) {
				if r.Type() == wire.TypeEviction {
					continue
				}
				k.settled.Through, quiet, taken = r.Sequence()-1, false, true
				if err = k.take(r, message.Live, relayNanoTime); err == nil {
					k.settled.Through++
					err = k.settle()
				}
				if err != nil {
					break
				}
			}
			if err != nil {
				return err
			}
			k.settled.Through = through
		}
		// A position alone is committed seldom: each commit is itself a message, and must not call for the next.
		const longestReplay = 1 << 20
		if len(k.records) > 0 || quiet && taken || k.settled.Through-k.committed.Load().Through > longestReplay {
			if taken, err = false, k.commit(); err != nil {
				return err
			}
		}
	}
}

func (k *worker) setSubscription(s *relay.Subscription) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.subscription = s
}

// take gives a record to the triggers that want it, and returns once it has had all its effects.
func (k *worker) take(r wire.Record, delivery message.Delivery, relayNanoTime int64) error {
	if err := k.ctx.Err(); err != nil {
		return err
	}
	m, sequence := k.decoder.Decode(r, delivery, relayNanoTime), r.Sequence()
	for _, t := range k.triggers {
		if !t.wants(&m, delivery, sequence > k.settled.Start) {
			continue
		}
		hops, before := ancestryOf(r)
		// A power cut may give the number to another message, which must not get the same ids.
		seed := t.seed.Derive(sequence).Derive(uint64(r.Time()))
		origin := engine.Origin{Seed: seed, Cause: sequence, Hops: hops, Time: time.Unix(0, r.Time())}
		if why := t.loops.cutOff(hops, before); why != "" {
			k.bury(t.node.ID, m, node.Provenance{Seed: origin.Seed, Cause: sequence}, why, 0)
			continue
		}
		k.trail = append(k.trail[:0], before...).through(t.loops.mark, sequence)
		if err := k.push(t, m, origin); err != nil {
			return fmt.Errorf("message %d (%s): %w", sequence, m.Topic(), err)
		}
	}
	return nil
}

func (t *trigger) wants(m *message.Message, delivery message.Delivery, afterStart bool) bool {
	if delivery == message.Cached && t.from != fromCache || delivery == message.Live && !afterStart && t.from != fromStart {
		return false
	}
	header := m.Header()
	return (t.takesVoids || !header.Voided) &&
		slices.ContainsFunc(t.filters, func(f message.Filter) bool { return f.Matches(header.Topic) })
}

func (k *worker) push(t *trigger, m message.Message, origin engine.Origin) error {
	port := node.DefaultPort
	if m.Header().Voided {
		port = voidedPort
	}
	if payload, err := m.Payload().Checked(); err == nil { // otherwise the first node to read it says why
		m = m.WithPayload(payload)
	}
	err := k.run.Push(t.node, port, m, origin)
	for err == nil && k.culprit == nil && k.run.Unfinished() > 0 {
		err = cmp.Or(k.run.Wait(k.ctx), k.run.Err())
	}
	if k.culprit != nil {
		return errors.New(k.culprit.Error()) // it points into a buffer that will be reused
	}
	return err
}
