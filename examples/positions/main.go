// Positions adds each Trade to its book's Position exactly once. Its only memory
// is the bus, so kill it, or the server, at any moment.
//
//	go run ./examples/positions
//	ordo pub Trade/desk/eu/VOD '{"qty":100}'
//	ordo sub Position
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"os/signal"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/message"
)

func main() {
	address := flag.String("server", client.DefaultServer, "the bus's HOST:PORT")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *address)
	if stop(); !errors.Is(err, context.Canceled) {
		log.Fatal(err)
	}
}

// amount is the payload of a Trade and of a Position.
type amount struct {
	Qty int64 `json:"qty"`
}

type keeper struct {
	client    *client.Client
	positions *client.Type[amount]
	saved     client.NamedPosition
	totals    map[message.Topic]int64
	batch     client.Batch
}

func run(ctx context.Context, address string) error {
	c, err := client.Connect(ctx, client.Options{Servers: []string{address}, Application: "positions"})
	if err != nil {
		return err
	}
	defer c.Close()
	k := keeper{client: c, positions: client.Flexible[amount](c, "Position"), totals: map[message.Topic]int64{}}
	if err := k.load(ctx); err != nil {
		return err
	}
	options := client.SubscribeOptions{Filters: []string{"Trade"}, After: k.saved.Position}
	if k.saved.Version == 0 {
		options.From = 1 // a snapshot would have only each topic's last trade
	}
	trades, err := c.Subscribe(ctx, options)
	if err != nil {
		return err
	}
	return trades.Run(ctx, client.Handlers{
		Message: func(trade message.Message) error {
			const mostInBatch = 1000 // Idle does not come while trades are waiting
			if err := k.add(ctx, trade); err != nil || k.batch.Len() < mostInBatch {
				return err
			}
			return k.commit(ctx, trades.Position())
		},
		Idle: func(through client.Position) error { return k.commit(ctx, through) },
	})
}

// load reads the named position first. Should another instance commit before the totals are read, this one's first commit fails.
func (k *keeper) load(ctx context.Context) (err error) {
	if k.saved, err = k.client.LoadPosition(ctx, "trades"); err != nil {
		return err
	}
	snapshot, err := k.client.Snapshot(ctx, client.SnapshotOptions{Filters: []string{k.positions.Name()}})
	if err != nil {
		return err
	}
	for m := range snapshot.All() {
		total, err := k.positions.Decode(m)
		if err != nil {
			return err
		}
		k.totals[m.Clone().Topic()] = total.Qty
	}
	return nil
}

func (k *keeper) add(ctx context.Context, trade message.Message) error {
	var traded amount
	if err := trade.Payload().Decode(&traded); err != nil {
		log.Printf("passing over trade %d: %v", trade.Header().SequenceNumber, err)
		return nil
	}
	topic := trade.Clone().Topic() // or the map would keep alive all that arrived beside it
	topic.Type = k.positions.Name()
	k.totals[topic] += traded.Qty
	position, err := k.positions.Message(ctx, topic, amount{k.totals[topic]})
	// The next start reads the totals from the cache, so they must not be evicted.
	k.batch.Add(position.Because(trade).WithCacheMode(message.CacheForever))
	return err
}

// commit stores the new totals together with how far the trades are counted.
func (k *keeper) commit(ctx context.Context, through client.Position) error {
	if k.batch.Len() == 0 {
		return nil
	}
	k.saved.Position = through
	k.batch.SavePosition(k.saved)
	ack, err := k.client.PublishBatch(ctx, &k.batch)
	k.saved.Version = ack.Last
	k.batch.Reset()
	return err
}
