package system

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/ordo-bus/ordo/bench/internal/child"
	"github.com/ordo-bus/ordo/bench/internal/load"
)

// JetStream is one file-backed NATS stream with a single replica. It publishes
// by fast ingest in Interval, and in Always by atomic batches, the only way in
// which its messages share a sync.
var JetStream = &System{
	Name:      "jetstream",
	Modes:     []Mode{Always, Interval},
	Program:   natsProgram,
	command:   jetStreamCommand,
	attach:    createStream,
	openCache: openJetStreamCache,
	replicate: replicateJetStream,
}

const (
	streamName = "bench"
	// Fast ingest takes no context, and needs a third of this to notice an interrupt.
	jetStreamTimeout = 10 * time.Second
	// The consumer asks for this many messages ahead.
	pullMessages = 10_000
	// Fast ingest acknowledges every ingestFlow messages, with ingestAcksOwed outstanding.
	ingestFlow     = 1000
	ingestAcksOwed = 4
)

func jetStreamCommand(dir string, mode Mode) (child.Command, error) {
	return natsCommand(dir, jetStreamConfig(dir, mode))
}

func jetStreamConfig(dir string, mode Mode) string {
	sync := ""
	if mode == Always {
		sync = "sync_interval: always"
	}
	return fmt.Sprintf(`
jetstream {
	store_dir: %q
	limits { batch { max_msgs: %d } }
	%s
}
`, dir, atomicBatchMessages, sync)
}

type jetStreamBus struct {
	address string
	mode    Mode
}

func (b jetStreamBus) dial(ctx context.Context, options ...nats.Option) (jetstream.JetStream, error) {
	conn, err := dialNATS(ctx, b.address, options...)
	if err != nil {
		return nil, err
	}
	return jetstream.New(conn, jetstream.WithDefaultTimeout(jetStreamTimeout))
}

func createStream(ctx context.Context, address string, mode Mode) (load.Bus, error) {
	bus := jetStreamBus{address, mode}
	return bus, bus.create(ctx, jetstream.StreamConfig{})
}

func (b jetStreamBus) create(ctx context.Context, config jetstream.StreamConfig) error {
	js, err := b.dial(ctx)
	if err != nil {
		return err
	}
	defer js.Conn().Close()
	config.Name, config.Subjects, config.Storage = streamName, []string{allSubjects}, jetstream.FileStorage
	if b.mode == Always {
		config.AllowAtomicPublish = true
	} else {
		config.AllowBatchPublish = true
		config.PersistMode = jetstream.AsyncPersistMode
	}
	_, err = js.CreateStream(ctx, config)
	return err
}

func (b jetStreamBus) Subscribe(ctx context.Context, sink load.Sink) (io.Closer, error) {
	js, err := b.dial(ctx, reportTo(sink)...)
	if err != nil {
		return nil, err
	}
	consumer, err := js.CreateConsumer(ctx, streamName, lightConsumer)
	if err != nil {
		return nil, err
	}
	return consume(js, consumer, sink, jetstream.PullMaxMessages(pullMessages))
}

// lightConsumer has no acknowledgements and no position on disk, like the other systems' subscribers.
var lightConsumer = jetstream.ConsumerConfig{
	AckPolicy:         jetstream.AckNonePolicy,
	MemoryStorage:     true,
	Replicas:          1,
	InactiveThreshold: time.Minute,
}

func consume(js jetstream.JetStream, consumer jetstream.Consumer, sink load.Sink, option jetstream.PullConsumeOpt) (io.Closer, error) {
	consuming, err := consumer.Consume(func(m jetstream.Msg) { sink.Deliver(m.Data()) }, option)
	if err != nil {
		return nil, err
	}
	return closerFunc(func() error {
		consuming.Stop()
		js.Conn().Close()
		return nil
	}), nil
}

func (b jetStreamBus) Publisher(ctx context.Context) (load.Publisher, error) {
	js, err := b.dial(ctx)
	if err != nil {
		return nil, err
	}
	plain := plainPublisher{natsConnection{js.Conn()}, js}
	if b.mode == Always {
		return newAtomicPublisher(plain)
	}
	return newFastIngestPublisher(plain, ingestFlow, ingestAcksOwed), nil
}

// plainPublisher is the one-at-a-time half of both JetStream publishers.
type plainPublisher struct {
	natsConnection
	js jetstream.JetStream
}

func (p plainPublisher) Publish(ctx context.Context, topic int, payload []byte) error {
	_, err := p.js.Publish(ctx, subjectOf(topic), payload)
	return err
}

type fastIngestPublisher struct {
	plainPublisher
	flow  jetstreamext.FastPublishFlowControl
	batch jetstreamext.FastPublisher // nil after a Flush
}

func newFastIngestPublisher(plain plainPublisher, ackEvery, acksOwed uint16) *fastIngestPublisher {
	flow := jetstreamext.FastPublishFlowControl{Flow: ackEvery, MaxOutstandingAcks: acksOwed, AckTimeout: jetStreamTimeout}
	return &fastIngestPublisher{plainPublisher: plain, flow: flow}
}

func (p *fastIngestPublisher) Send(_ context.Context, topic int, payload []byte) (err error) {
	if p.batch == nil {
		if p.batch, err = jetstreamext.NewFastPublisher(p.js, p.flow); err != nil {
			return err
		}
	}
	_, err = p.batch.Add(subjectOf(topic), payload)
	return err
}

func (p *fastIngestPublisher) Flush(ctx context.Context) error {
	if p.batch == nil {
		return nil
	}
	_, err := p.batch.Close(ctx)
	p.batch = nil
	return err
}
