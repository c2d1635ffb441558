package servertest

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/message"
)

// Watcher runs a subscription and keeps all that it delivers.
type Watcher struct {
	mu       sync.Mutex
	messages []message.Message
	reached  uint64
	ended    error
}

// Watch subscribes until the test ends.
func Watch(t testing.TB, c *client.Client, options client.SubscribeOptions) *Watcher {
	t.Helper()
	subscription, err := c.Subscribe(Context(t), options)
	Check(t, err)
	w := &Watcher{}
	keep := func(m message.Message) error {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.messages = append(w.messages, m)
		return nil
	}
	reach := func(p client.Position) error {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.reached = p.SequenceNumber
		return nil
	}
	var running sync.WaitGroup
	running.Go(func() {
		err := subscription.Run(t.Context(), client.Handlers{Message: keep, Void: keep, Idle: reach})
		w.mu.Lock()
		defer w.mu.Unlock()
		w.ended = err
	})
	t.Cleanup(running.Wait)
	return w
}

// Through waits until the stream is complete through a number, and returns its messages so far.
func (w *Watcher) Through(t testing.TB, sequence uint64) (messages []message.Message) {
	t.Helper()
	Eventually(t, fmt.Sprintf("the subscriber has seen through %d", sequence), func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		Check(t, w.ended)
		if w.reached >= sequence {
			messages = slices.Clone(w.messages)
		}
		return w.reached >= sequence
	})
	return messages
}

// Ended waits for the subscription to end, and returns its messages and why it did.
func (w *Watcher) Ended(t testing.TB) (messages []message.Message, why error) {
	t.Helper()
	Eventually(t, "the subscription has ended", func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		messages, why = w.messages, w.ended
		return why != nil
	})
	return messages, why
}
