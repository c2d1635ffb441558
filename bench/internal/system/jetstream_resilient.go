package system

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ordo-bus/ordo/bench/internal/load"
)

const (
	// Short waits, so that an outage is the servers' and not the client's.
	resendAfter    = 200 * time.Millisecond
	reconnectAfter = 20 * time.Millisecond
	// A consumer that was lost with its server is noticed after two of these.
	consumerHeartbeat = 500 * time.Millisecond
)

// resilientStream gives what Ordo's client does: each message once and in order, whichever server is lost.
type resilientStream struct{ servers natsCluster }

func (b resilientStream) Subscribe(ctx context.Context, sink load.Sink) (io.Closer, error) {
	js, err := b.servers.dial(ctx, nats.ReconnectWait(reconnectAfter))
	if err != nil {
		return nil, err
	}
	consumer, err := js.OrderedConsumer(ctx, streamName, jetstream.OrderedConsumerConfig{})
	if err != nil {
		return nil, err
	}
	return consume(js, consumer, sink, jetstream.PullHeartbeat(consumerHeartbeat))
}

func (b resilientStream) Publisher(ctx context.Context) (load.Publisher, error) {
	js, err := b.servers.dial(ctx, nats.ReconnectWait(reconnectAfter))
	if err != nil {
		return nil, err
	}
	js, err = jetstream.New(js.Conn(), jetstream.WithPublishAsyncTimeout(resendAfter))
	if err != nil {
		return nil, err
	}
	return &resendingPublisher{natsConnection: natsConnection{js.Conn()}, js: js}, nil
}

// resendingPublisher must be the stream's only one. A message's id keeps it from
// being stored twice, and its expected sequence from overtaking one that was lost.
type resendingPublisher struct {
	natsConnection
	js jetstream.JetStream

	stored  uint64
	pending []pendingMessage
}

type pendingMessage struct {
	subject string
	payload []byte
	ack     jetstream.PubAckFuture // nil if it could not be sent
}

func (p *resendingPublisher) Send(_ context.Context, topic int, payload []byte) error {
	p.pending = append(p.pending, pendingMessage{subject: subjectOf(topic), payload: bytes.Clone(payload)})
	p.transmit(len(p.pending) - 1)
	return nil
}

func (p *resendingPublisher) transmit(index int) {
	m, before := &p.pending[index], p.stored+uint64(index)
	m.ack, _ = p.js.PublishAsync(m.subject, m.payload, // Flush tries again.
		jetstream.WithMsgID(strconv.FormatUint(before, 10)), jetstream.WithExpectLastSequence(before), jetstream.WithRetryAttempts(0))
}

func (p *resendingPublisher) Flush(ctx context.Context) error {
	resend := false
	return await(ctx, func(context.Context) error {
		if resend {
			for index := range p.pending {
				p.transmit(index)
			}
		}
		resend = true
		return p.collectAcks(ctx)
	})
}

// collectAcks stops at the first message that is not known to be stored.
func (p *resendingPublisher) collectAcks(ctx context.Context) error {
	for ; len(p.pending) > 0; p.pending, p.stored = p.pending[1:], p.stored+1 {
		ack := p.pending[0].ack
		if ack == nil {
			return errors.New("a message could not be sent")
		}
		select {
		case <-ack.Ok():
		case err := <-ack.Err():
			return err
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

func (p *resendingPublisher) Publish(ctx context.Context, topic int, payload []byte) error {
	return errors.Join(p.Send(ctx, topic, payload), p.Flush(ctx))
}
