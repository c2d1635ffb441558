package system

import (
	"context"
	"errors"
	"io"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ordo-bus/ordo/bench/internal/load"
)

// With replicas, fast ingest shares its syncs too, and is the fastest in both modes.
const (
	replicatedIngestFlow     = 5000
	replicatedIngestAcksOwed = 8
	replicatedPullMessages   = 50_000
)

func replicateJetStream(ctx context.Context, c *Cluster) error {
	config := jetstream.StreamConfig{
		Name: streamName, Subjects: []string{allSubjects}, Storage: jetstream.FileStorage, Replicas: replicas, AllowBatchPublish: true,
	}
	err := c.servers.await(ctx, func(ctx context.Context, js jetstream.JetStream) error {
		_, err := js.CreateStream(ctx, config)
		return err
	})
	if err != nil {
		return err
	}
	leader, err := c.servers.leader(ctx, streamName, replicas)
	if err != nil {
		return err
	}
	c.stream = streamName
	c.Bus = replicatedStream{jetStreamBus{address: leader.address}, leader.name}
	c.Resilient = resilientStream{append(c.servers.without(leader), leader)}
	return nil
}

// replicatedStream does everything on the stream's leader, which saves a hop.
type replicatedStream struct {
	jetStreamBus
	leader string
}

func (b replicatedStream) Publisher(ctx context.Context) (load.Publisher, error) {
	js, err := b.dial(ctx)
	if err != nil {
		return nil, err
	}
	return newFastIngestPublisher(plainPublisher{natsConnection{js.Conn()}, js}, replicatedIngestFlow, replicatedIngestAcksOwed), nil
}

func (b replicatedStream) Subscribe(ctx context.Context, sink load.Sink) (io.Closer, error) {
	js, err := b.dial(ctx, reportTo(sink)...)
	if err != nil {
		return nil, err
	}
	// NATS puts a consumer on any of the stream's servers, and cannot be told which.
	var consumer jetstream.Consumer
	err = await(ctx, func(ctx context.Context) (err error) {
		if consumer, err = js.CreateConsumer(ctx, streamName, lightConsumer); err != nil {
			return err
		}
		if info := consumer.CachedInfo(); info.Cluster.Leader != b.leader {
			return errors.Join(errors.New("the consumer is not on the stream's leader"), js.DeleteConsumer(ctx, streamName, info.Name))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return consume(js, consumer, sink, jetstream.PullMaxMessages(replicatedPullMessages))
}
