package demo

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/message"
)

const departureEvery = 200 * time.Millisecond

// feed publishes made-up departures, the same ones every time, until ctx ends.
func feed(ctx context.Context, c *client.Client) error {
	airports := [...]string{"SFO", "JFK", "ORD", "SEA", "DEN"}
	random := rand.New(rand.NewPCG(208, 1)) // its first ten have three late, and several from SFO
	ticks := time.NewTicker(departureEvery)
	defer ticks.Stop()
	for {
		from := random.IntN(len(airports))
		to := (from + 1 + random.IntN(len(airports)-1)) % len(airports)
		delay := random.IntN(40) - 10
		if random.IntN(4) == 0 {
			delay = 60 + random.IntN(180)
		}
		topic := message.Topic{Type: "Flight", Source: "demo", Group: airports[from], ID: airports[to]}
		payload := fmt.Appendf(nil, `{"delay":%d,"origin":%q,"destination":%q,"date":%q}`,
			delay, topic.Group, topic.ID, time.Now().Format(time.DateOnly))
		if _, err := c.Publish(ctx, message.New(topic, message.JSON(payload)).WithEditable(true)); err != nil {
			return err
		}
		select {
		case <-ticks.C:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
