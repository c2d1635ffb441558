package simulation

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/server"
)

const (
	// patience is how long all may take, by the made-up clock, before the bus counts as stuck.
	patience = 10 * time.Minute
	// settling is how long a healthy bus gets to finish its work, once publishers have their answers.
	settling     = 25 * time.Second
	mostFindings = 5
)

// world is one seed's run.
type world struct {
	plan    plan
	began   time.Time
	network *network
	life    context.Context
	end     context.CancelFunc

	troubling     atomic.Bool
	relayRestarts chan struct{}
	furthestStep  time.Duration // guarded by the machine's lock
	latestClock   atomic.Int64  // the latest time that the server has read
	settledClock  int64         // that, when the bus had come to rest
	zombies       sync.WaitGroup

	notes    sync.Mutex
	story    []string
	findings []string
	tally    map[string]int
	// checks hold what a client saw against the model, once there is one.
	checks []func(*model)
}

func newWorld(p plan) *world {
	w := &world{plan: p, began: time.Now(), relayRestarts: make(chan struct{}), tally: map[string]int{}}
	w.network = &network{latency: p.latency, dice: newDice(p.seed, "network"), listeners: map[string]*listener{}, down: map[string]bool{}}
	w.life, w.end = context.WithCancel(context.Background())
	return w
}

func (w *world) run() {
	defer time.AfterFunc(patience, func() { w.giveUp("the bus made no progress") }).Stop()
	m := &machine{world: w, dice: newDice(w.plan.seed, "machine"), attic: map[string][]byte{}}
	var servers sync.WaitGroup
	servers.Go(func() { m.keepUp(w.life) })
	servers.Go(w.keepRelayUp)
	settled := w.work(m)
	w.end()
	servers.Wait()
	w.zombies.Wait()
	w.network.pumps.Wait()
	if len(w.findings) > 0 {
		return
	}
	model, err := m.audit(settled)
	if w.network.pumps.Wait(); err != nil {
		w.fault("the journal cannot be read whole: %v", err)
		return
	}
	for _, check := range w.checks {
		check(model)
	}
	model.checkOrder()
	model.checkEvictions()
	model.checkWorkflows()
}

// work runs the applications through the faults. It returns the sequence number at which the bus came to rest.
func (w *world) work(m *machine) (settled uint64) {
	w.await(func() bool { return m.running() != nil })
	if s := m.running(); s == nil {
		return 0
	} else if err := s.Apply(w.life, "workflows.yaml", workflowFile(0)); err != nil {
		w.giveUp("%v", err)
		return 0
	}
	time.Sleep(2 * time.Second) // for a sync on the interval
	w.troubling.Store(true)

	var writers, readers sync.WaitGroup
	reading, stopReading := context.WithCancel(w.life)
	defer readers.Wait()
	defer stopReading()
	for i := range 3 {
		writers.Go(func() { w.publish(fmt.Sprint("publisher", i)) })
		readers.Go(func() { w.subscribe(reading, fmt.Sprint("subscriber", i)) })
	}
	writers.Go(w.lookBack)
	switch w.plan.guest {
	case "mirror":
		readers.Go(func() { w.mirror(reading) })
	case "leaders":
		w.later((*model).checkTerms)
		writers.Go(func() { w.lead(0) })
		writers.Go(func() { w.lead(1) })
	case "group":
		readers.Go(func() { w.share(reading) })
	case "copiers":
		w.later((*model).checkCopies)
		readers.Go(func() { w.copy(reading, 0) })
		readers.Go(func() { w.copy(reading, 1) })
	}
	m.trouble()
	writers.Wait()
	time.Sleep(settling)
	settled = w.lookAtAll()
	w.settledClock = w.latestClock.Load()
	stopReading()
	readers.Wait()

	// Whatever a bus at rest has shown survives any power cut, and needs no work done again.
	time.Sleep(2 * time.Second)
	m.mu.Lock()
	m.end(m.process, true)
	m.mu.Unlock()
	w.await(func() bool { return m.running() != nil })
	time.Sleep(2 * time.Second)
	w.lookAtAll()
	w.askForEffects(settled)
	return settled
}

func (w *world) keepRelayUp() {
	for w.life.Err() == nil {
		w.network.plug(relayAddress)
		relay, err := server.StartRelay(w.life, server.RelayOptions{Upstream: []string{serverAddress}, Listen: relayAddress, Logger: w.logger("relay")})
		if err != nil {
			time.Sleep(100 * time.Millisecond)
			continue
		}
		select {
		case <-relay.Done():
			w.giveUp("the relay stopped: %v", relay.Close())
		case <-w.relayRestarts:
		case <-w.life.Done():
		}
		w.network.unplug(relayAddress, false)
		w.zombies.Go(func() { _ = relay.Close() })
	}
}

// connect returns nil only once ctx has ended.
func (w *world) connect(ctx context.Context, application string, timeout time.Duration, servers ...string) *client.Client {
	for ctx.Err() == nil {
		if c, err := client.Connect(ctx, client.Options{Servers: servers, Application: application, Timeout: timeout}); err == nil {
			return c
		}
		time.Sleep(100 * time.Millisecond)
	}
	return nil
}

func anyWayIn(d dice) []string {
	return pick(d, []string{serverAddress}, []string{relayAddress}, []string{relayAddress, serverAddress})
}

func (w *world) await(condition func() bool) {
	for !condition() && w.life.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
}

// quitWithin stops an application's work after a time, unless the faults are over by then.
func (w *world) quitWithin(d time.Duration, stop func()) *time.Timer {
	return time.AfterFunc(d, func() {
		if w.troubling.Load() {
			stop()
		}
	})
}

// later keeps a check for the end.
func (w *world) later(check func(*model)) {
	w.notes.Lock()
	defer w.notes.Unlock()
	w.checks = append(w.checks, check)
}

func (w *world) tell(words ...any) {
	w.notes.Lock()
	defer w.notes.Unlock()
	w.story = append(w.story, fmt.Sprintf("%9.4f %s", time.Since(w.began).Seconds(), strings.TrimSpace(fmt.Sprintln(words...))))
}

func (w *world) count(what string, n int) {
	w.notes.Lock()
	defer w.notes.Unlock()
	w.tally[what] += n
}

func (w *world) happened(what string, details ...any) {
	w.count(what, 1)
	w.tell(append([]any{what + ":"}, details...)...)
}

func (w *world) fault(format string, args ...any) {
	w.notes.Lock()
	defer w.notes.Unlock()
	if len(w.findings) < mostFindings {
		w.findings = append(w.findings, fmt.Sprintf(format, args...))
	}
}

func (w *world) giveUp(format string, args ...any) {
	w.fault(format, args...)
	w.end()
}

func (w *world) logger(who string) *slog.Logger {
	return slog.New(slog.NewTextHandler(narrator{w, who}, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}}))
}

// narrator puts a server's log in the story.
type narrator struct {
	*world
	who string
}

func (n narrator) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "set aside an unfinished write") {
		n.count("torn tails set aside", 1)
	}
	n.tell(n.who, string(line))
	return len(line), nil
}
