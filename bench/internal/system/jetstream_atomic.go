package system

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The server's default limit is 1,000 to a batch. Larger ones are faster up to about this size.
const (
	atomicBatchMessages   = 20_000
	atomicBatchesInFlight = 2
)

// atomicPublisher writes the batch headers itself, because the client library
// waits for each commit before the next batch can start.
type atomicPublisher struct {
	plainPublisher
	acks *nats.Subscription

	message  nats.Msg // reused, with its header
	batches  int      // begun so far
	open     int      // messages in the batch being written
	inFlight int      // batches committed and not yet acknowledged
}

func newAtomicPublisher(plain plainPublisher) (*atomicPublisher, error) {
	acks, err := plain.conn.SubscribeSync(plain.conn.NewInbox())
	return &atomicPublisher{plainPublisher: plain, acks: acks, message: nats.Msg{Header: nats.Header{}}}, err
}

func (p *atomicPublisher) Send(ctx context.Context, topic int, payload []byte) error {
	if p.open == 0 {
		p.batches++
		p.message.Reply = ""
		p.message.Header.Del("Nats-Batch-Commit")
		p.message.Header.Set("Nats-Batch-Id", strconv.Itoa(p.batches))
	}
	p.open++
	p.message.Subject, p.message.Data = subjectOf(topic), payload
	p.message.Header.Set("Nats-Batch-Sequence", strconv.Itoa(p.open))
	if p.open < atomicBatchMessages {
		return p.conn.PublishMsg(&p.message)
	}
	if err := p.commit("1"); err != nil {
		return err
	}
	return p.awaitAcks(ctx, atomicBatchesInFlight-1)
}

// Push makes atomicPublisher a [load.Batcher]. A second batch in flight would only queue behind the first one's syncs.
func (p *atomicPublisher) Push(ctx context.Context) error { return p.Flush(ctx) }

func (p *atomicPublisher) Flush(ctx context.Context) error {
	if p.open > 0 {
		// "eob" ends the batch with a marker that is not stored.
		p.message.Data = nil
		p.message.Header.Set("Nats-Batch-Sequence", strconv.Itoa(p.open+1))
		if err := p.commit("eob"); err != nil {
			return err
		}
	}
	return p.awaitAcks(ctx, 0)
}

func (p *atomicPublisher) commit(how string) error {
	p.message.Reply = p.acks.Subject
	p.message.Header.Set("Nats-Batch-Commit", how)
	p.open = 0
	p.inFlight++
	return p.conn.PublishMsg(&p.message)
}

func (p *atomicPublisher) awaitAcks(ctx context.Context, leaveInFlight int) error {
	for ; p.inFlight > leaveInFlight; p.inFlight-- {
		reply, err := p.acks.NextMsgWithContext(ctx)
		if err != nil {
			return err
		}
		var ack struct{ Error *jetstream.APIError }
		if err := json.Unmarshal(reply.Data, &ack); err != nil {
			return fmt.Errorf("reading the acknowledgement %q: %w", reply.Data, err)
		}
		if ack.Error != nil {
			return ack.Error
		}
	}
	return nil
}
