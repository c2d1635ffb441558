package engine

import (
	"context"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/expr"
)

// work is one call of a blocking node. The worker has it to itself until it
// hands it back.
type work struct {
	task   *task // for the owner only
	call   call
	err    error
	cancel context.CancelFunc
}

// workers is the only part of a run that other goroutines touch.
type workers struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	wake    chan struct{}

	mu   sync.Mutex
	done []*work // at most one for each attempt under way
}

func newWorkers(secrets *expr.Secrets) *workers {
	w := &workers{wake: make(chan struct{}, 1)}
	w.ctx, w.cancel = context.WithCancel(expr.WithSecrets(context.Background(), secrets))
	return w
}

func (ws *workers) handBack(w *work) {
	ws.mu.Lock()
	ws.done = append(ws.done, w)
	ws.mu.Unlock()
	ws.wakeOwner()
}

func (ws *workers) wakeOwner() {
	select {
	case ws.wake <- struct{}{}:
	default:
	}
}

func (ws *workers) collect() []*work {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	done := ws.done
	ws.done = nil
	return done
}

func (s *stage) startWork(t *task) {
	ws := s.run.workers
	w := &work{task: t, call: call{stage: s}}
	item := t.item
	w.call.begin(t, &item)
	w.call.task = nil
	w.call.workerContext, w.cancel = context.WithCancel(ws.ctx)
	t.work = w
	s.working++
	// The step may have been long, and the idle clock must not start in the past.
	s.run.stepTime = time.Time{}
	s.noteActivity()
	s.watchIdle()
	ws.running.Go(func() {
		w.err = w.call.guard(s.node.Plan.Handle)
		ws.handBack(w)
	})
}

func (s *stage) workDone(w *work) {
	t := w.task
	if t.work != w {
		return // it was given up
	}
	s.stopWork(t)
	s.noteActivity()
	for key, value := range w.call.notes.All() {
		s.notes, _ = s.notes.WithJSON(key, []byte(value)) // Note checked it
	}
	s.callReturned(t, &w.call, w.err)
	s.pump()
}

func (s *stage) stopWork(t *task) {
	if t.work == nil {
		return
	}
	t.work.cancel()
	t.work = nil
	if s.working--; s.working == 0 {
		s.idleTimer.stop()
	}
}
