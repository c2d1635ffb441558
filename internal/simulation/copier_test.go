package simulation

import (
	"context"
	"fmt"
	"time"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/message"
)

// copy is one of several instances of an application that copies each order
// exactly once by a named position. They race each other, and stop at any moment.
func (w *world) copy(ctx context.Context, instance int) {
	d := newDice(w.plan.seed, fmt.Sprint("copier", instance))
	c := w.connect(ctx, "copier", time.Minute, anyWayIn(d)...)
	if c == nil {
		return
	}
	defer c.Close()
	for ; ctx.Err() == nil; time.Sleep(d.upTo(time.Second)) {
		shift, stop := context.WithCancel(ctx)
		quit := w.quitWithin(d.upTo(4*time.Second), stop)
		_ = copyOrders(shift, c) // whatever went wrong, it starts again from what is stored
		quit.Stop()
		stop()
	}
}

func copyOrders(ctx context.Context, c *client.Client) error {
	saved, err := c.LoadPosition(ctx, "orders")
	if err != nil {
		return err
	}
	options := client.SubscribeOptions{Filters: []string{"Order"}, After: saved.Position}
	if saved.Version == 0 {
		options.From = 1
	}
	subscription, err := c.Subscribe(ctx, options)
	if err != nil {
		return err
	}
	return subscription.Run(ctx, client.Handlers{Message: func(m message.Message) error {
		var b client.Batch
		b.Add(message.New(message.MustParseTopic("Copy/a/b/c"), m.Payload()).WithCause(m.Header().SequenceNumber))
		saved.Position = subscription.Position()
		b.SavePosition(saved)
		ack, err := c.PublishBatch(ctx, &b)
		saved.Version = ack.Last
		return err
	}})
}

func (m *model) checkCopies() {
	var want []output
	for _, order := range m.ofKind("Order") {
		want = append(want, output{order.sequence, order.payload})
	}
	m.compare("copies", outputs(m.ofKind("Copy")), want)
}
