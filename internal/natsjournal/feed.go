package natsjournal

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// bytesAhead bounds what is fetched and not yet read. The answers to pings wait behind it.
const bytesAhead = 4 << 20

// feed is the stream's messages from some number on, through a consumer of its
// own. The library's ordered consumer would take seconds to notice that it is gone.
type feed struct {
	journal   *Journal
	name      string
	messages  jetstream.MessagesContext
	delivered uint64
}

var errMissed = errors.New("a message was lost on the way")

func (j *Journal) openFeed(ctx context.Context, from uint64) (*feed, error) {
	ctx, cancel := context.WithTimeout(ctx, j.options.answerTime())
	defer cancel()
	consumer, err := j.stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: max(1, from), AckPolicy: jetstream.AckNonePolicy,
		MemoryStorage: true, Replicas: 1, InactiveThreshold: 30 * time.Second,
	})
	if err != nil {
		return nil, j.explain(err)
	}
	f := &feed{journal: j, name: consumer.CachedInfo().Name}
	if f.messages, err = consumer.Messages(jetstream.PullMaxBytes(bytesAhead)); err != nil {
		return nil, j.explain(err)
	}
	return f, nil
}

// next returns a message, or the number 0 if none comes in time. After an error the feed is of no more use.
func (f *feed) next(wait time.Duration) (number uint64, data []byte, last bool, _ error) {
	message, err := f.messages.Next(jetstream.NextMaxWait(wait))
	if errors.Is(err, nats.ErrTimeout) {
		return 0, nil, false, nil
	} else if err != nil {
		return 0, nil, false, err
	}
	meta, err := message.Metadata()
	if err != nil {
		return 0, nil, false, err
	}
	if f.delivered++; meta.Sequence.Consumer != f.delivered {
		return 0, nil, false, errMissed
	}
	return meta.Sequence.Stream, message.Data(), meta.NumPending == 0, nil
}

func (f *feed) close() {
	f.messages.Stop()
	// A takeover may be waiting, so no answer is awaited. A consumer that this misses expires.
	j := f.journal
	_ = j.conn.PublishRequest(jetstream.DefaultAPIPrefix+"CONSUMER.DELETE."+j.options.Name+"."+f.name, j.conn.NewInbox(), nil)
}
