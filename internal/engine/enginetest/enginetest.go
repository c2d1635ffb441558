// Package enginetest drives workflows in tests, on a clock that only the test moves.
package enginetest

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/message"
)

// Epoch is where a Clock starts.
var Epoch = time.Date(2030, time.January, 2, 3, 4, 5, 0, time.UTC)

// patience bounds a wait for a worker, so that a broken test fails and does not hang.
const patience = 30 * time.Second

// Clock stands still until it is moved. Any goroutine may use it.
type Clock struct{ elapsed atomic.Int64 }

// Now is the clock's time.
func (c *Clock) Now() time.Time { return Epoch.Add(time.Duration(c.elapsed.Load())) }

// Add moves the clock.
func (c *Clock) Add(d time.Duration) { c.elapsed.Add(int64(d)) }

// Result is a message that reached a terminal.
type Result struct {
	Terminal string
	node.Item
}

// Host owns one run, and keeps what comes out of it.
type Host struct {
	*engine.Run
	Workflow *engine.Workflow
	Clock    *Clock
	Results  []Result

	t       testing.TB
	options engine.Options
	pushes  uint64
}

// New loads the first workflow of a file and makes a run of it. It sets the
// options' Clock and OnResult.
func New(t testing.TB, catalogue *node.Catalogue, file string, options engine.Options) *Host {
	t.Helper()
	session, err := engine.Load("test.yaml", []byte(file), catalogue)
	if err != nil {
		t.Fatalf("the workflow was refused:\n%v", err)
	}
	h := &Host{Workflow: session.Workflows[0], Clock: &Clock{}, t: t}
	options.Clock = h.Clock.Now
	options.OnResult = func(terminal *engine.Node, item node.Item) { h.Results = append(h.Results, Result{terminal.ID, item}) }
	h.options, h.Run = options, h.Workflow.NewRun(options)
	t.Cleanup(func() {
		h.Close()
		if err := session.Close(); err != nil {
			t.Error(err)
		}
	})
	return h
}

// Message returns a message with a JSON payload.
func Message(payload string) message.Message {
	return message.New(message.Topic{}, message.JSON([]byte(payload)))
}

// Offer pushes a message into the first trigger. Those taken get causes 1, 2, 3.
func (h *Host) Offer(m message.Message) error {
	err := h.Push(h.Workflow.Triggers()[0], node.DefaultPort, m, engine.Origin{Cause: h.pushes + 1})
	if err == nil {
		h.pushes++
	}
	return err
}

// Send offers JSON payloads, and fails the test on an error.
func (h *Host) Send(payloads ...string) {
	h.t.Helper()
	for _, payload := range payloads {
		if err := h.Offer(Message(payload)); err != nil {
			h.t.Fatalf("pushing %s: %v", payload, err)
		}
	}
}

// Advance moves the clock, stepping the run at each timer on the way.
func (h *Host) Advance(by time.Duration) {
	for until := h.Clock.Now().Add(by); ; h.Step() {
		due, ok := h.NextDue()
		if !ok || due.After(until) {
			h.Clock.Add(until.Sub(h.Clock.Now()))
			h.Step()
			return
		}
		h.Clock.Add(max(0, due.Sub(h.Clock.Now())))
	}
}

// Await steps the run as its workers finish, until done is true. The clock stands still.
func (h *Host) Await(done func() bool) {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(h.t.Context(), patience)
	defer cancel()
	for h.Step(); !done(); h.Step() {
		select {
		case <-h.Wake():
		case <-ctx.Done():
			h.t.Fatalf("no worker finished; the run is %s with %d unfinished messages, error %v", h.Status(), h.Unfinished(), h.Err())
		}
	}
}

// Drain closes the input and takes the run to its end. Whenever no worker is
// busy it moves the clock to the next timer. It returns the run's error.
func (h *Host) Drain() error {
	h.t.Helper()
	h.CloseInput()
	for {
		h.Await(func() bool {
			return !slices.ContainsFunc(h.State().Records, func(r engine.Record) bool { return r.Phase == engine.Working })
		})
		if h.Status().Ended() {
			return h.Err()
		}
		due, ok := h.NextDue()
		if !ok {
			h.t.Fatalf("the run waits for ever, with %d unfinished messages", h.Unfinished())
		}
		h.Clock.Add(max(0, due.Sub(h.Clock.Now())))
	}
}

// Restart replaces the run with one restored from its state.
func (h *Host) Restart() {
	h.t.Helper()
	state := h.State()
	h.Close()
	run, err := h.Workflow.Restore(h.options, state)
	if err != nil {
		h.t.Fatal(err)
	}
	h.Run = run
}

// Payloads returns the results' payloads as text, in order.
func (h *Host) Payloads() []string {
	var payloads []string
	for _, result := range h.Results {
		payloads = append(payloads, result.Message.Payload().String())
	}
	return payloads
}

// NodeStatus returns one node's status.
func (h *Host) NodeStatus(id string) engine.NodeStatus {
	return h.Nodes()[slices.Index(h.Workflow.Nodes, h.Workflow.Node(id))]
}
