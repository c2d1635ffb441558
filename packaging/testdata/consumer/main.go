// Command consumer stands for a user's program. packaging/verify builds it as a module of its own.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/message"
)

func main() {
	if err := delayAFlight(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

// delayAFlight publishes a late flight to the demo, and waits for its workflow to notice.
func delayAFlight(address string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	c, err := client.Connect(ctx, client.Options{Servers: []string{address}})
	if err != nil {
		return err
	}
	defer c.Close()

	flight := message.JSON([]byte(`{"origin":"LHR","destination":"CDG","date":"today","delay":200}`))
	ack, err := c.Publish(ctx, message.New(message.MustParseTopic("Flight/consumer/LHR/CDG"), flight))
	if err != nil {
		return err
	}
	subscription, err := c.Subscribe(ctx, client.SubscribeOptions{Filters: []string{"Late/ops/LHR/CDG"}})
	if err != nil {
		return err
	}
	noticed := false
	err = subscription.Run(ctx, client.Handlers{Message: func(m message.Message) error {
		if noticed = m.Header().CauseSequenceNumber == ack.Last; noticed {
			fmt.Println(m.Topic(), m.Payload())
			subscription.Close()
		}
		return nil
	}})
	if noticed {
		return nil
	}
	return err
}
