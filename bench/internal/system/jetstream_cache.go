package system

import (
	"context"
	"io"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ordo-bus/ordo/bench/internal/child"
	"github.com/ordo-bus/ordo/bench/internal/load"
)

// JetStreamLean gives up the speed that GOGC=800 buys, for memory.
var JetStreamLean = JetStream.variant("default GOGC", func(command *child.Command) { command.Env = []string{"GOGC=100"} })

// jetStreamCache is the stream of a key-value bucket: one message for each subject.
type jetStreamCache struct{ jetStreamBus }

func openJetStreamCache(ctx context.Context, address string, fresh bool) (load.Cache, error) {
	cache := jetStreamCache{jetStreamBus{address, Interval}}
	if !fresh {
		return cache, nil
	}
	return cache, cache.create(ctx, jetstream.StreamConfig{MaxMsgsPerSubject: 1, AllowDirect: true})
}

// Subscribe has the whole stream pushed, since it holds only last values. That is
// faster than pulling, and than asking for each subject's last as a bucket's watch does.
func (c jetStreamCache) Subscribe(ctx context.Context, sink load.Sink) (io.Closer, error) {
	conn, err := dialNATS(ctx, c.address, reportTo(sink)...)
	if err != nil {
		return nil, err
	}
	js, err := conn.JetStream()
	if err != nil {
		return nil, err
	}
	_, err = js.Subscribe("", func(m *nats.Msg) { sink.Deliver(m.Data) }, nats.BindStream(streamName), nats.DeliverAll(), nats.AckNone(),
		nats.ConsumerMemoryStorage(), nats.EnableFlowControl(), nats.IdleHeartbeat(5*time.Second))
	return natsConnection{conn}, err
}

func (c jetStreamCache) Get(ctx context.Context, topic int) ([]byte, error) {
	js, err := c.dial(ctx)
	if err != nil {
		return nil, err
	}
	defer js.Conn().Close()
	stream, err := js.Stream(ctx, streamName)
	if err != nil {
		return nil, err
	}
	m, err := stream.GetLastMsgForSubject(ctx, subjectOf(topic))
	if err != nil {
		return nil, err
	}
	return m.Data, nil
}
