// Bridge copies some topics from one bus to another, each message once and in order.
//
//	go run ./examples/bridge -from 127.0.0.1:9858 -to 127.0.0.1:7000 Quote/london
//
// It keeps its place on the target, in the same batch as the copies, so it may be killed at any time.
// Only a first snapshot that was cut off is copied again.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"
	"strconv"
	"strings"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/message"
)

const batchMessages, batchBytes = 1000, 1 << 20

func main() {
	from := flag.String("from", "", "the source's addresses, with commas between")
	to := flag.String("to", "", "the target's addresses")
	name := flag.String("name", "bridge", "the name of this bridge's position on the target")
	if flag.Parse(); *from == "" || *to == "" || flag.NArg() == 0 {
		log.Fatal("usage: bridge -from HOST:PORT -to HOST:PORT [-name NAME] FILTER...")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *from, *to, *name, flag.Args())
	interrupted := ctx.Err() != nil
	if stop(); !interrupted {
		log.Fatal(err)
	}
}

func connect(ctx context.Context, addresses string) (*client.Client, error) {
	return client.Connect(ctx, client.Options{Servers: strings.Split(addresses, ","), Application: "bridge"})
}

func run(ctx context.Context, from, to, name string, filters []string) error {
	source, err := connect(ctx, from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := connect(ctx, to)
	if err != nil {
		return err
	}
	defer target.Close()

	saved, err := target.LoadPosition(ctx, name)
	if err != nil {
		return err
	}
	// With no saved position this begins with the source's cached values.
	subscription, err := source.Subscribe(ctx, client.SubscribeOptions{Filters: filters, After: saved.Position})
	if err != nil {
		return err
	}
	var batch client.Batch
	var bytes int
	flush := func(reached client.Position) error {
		if batch.Len() == 0 && saved.Position != (client.Position{}) { // saving is itself a message
			return nil
		}
		saved.Position = reached
		batch.SavePosition(saved)
		ack, err := target.PublishBatch(ctx, &batch)
		saved.Version, bytes = ack.Last, 0
		batch.Reset()
		return err
	}
	add := func(m message.Message) error {
		batch.Add(copyOf(m))
		if bytes += m.Payload().Size(); batch.Len() < batchMessages && bytes < batchBytes {
			return nil
		}
		return flush(subscription.Position())
	}
	return subscription.Run(ctx, client.Handlers{Message: add, Void: add, SnapshotEnd: flush, Idle: flush})
}

// copyOf leaves the cause and the inputs behind, since on the target those numbers are other messages.
func copyOf(m message.Message) message.Message {
	header := m.Header()
	copied := message.Void(m.Topic())
	if !header.Voided {
		copied = message.New(m.Topic(), m.Payload()).WithCacheMode(header.CacheMode)
	}
	return copied.WithTraceParent(m.TraceParent()).WithMetadata(m.Metadata().WithText("source", strconv.FormatUint(header.SequenceNumber, 10)))
}
