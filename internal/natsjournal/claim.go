package natsjournal

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrOutrun means that something else was stored first, so a claim was refused.
var ErrOutrun = errors.New("another writer was first")

// Term describes what a claim begins.
type Term struct {
	// Move keeps nodes from taking the journal up after it, unless it ends with Writer.Open.
	Move Move
	// Base returns the last message that the writer's retention has taken. It may be nil.
	Base func() uint64
}

// Claim ends any writer's term and begins this process's, if the stream still
// ends as it did. After another error than ErrOutrun the fences may yet be
// stored, as a term in which nothing is written.
func (j *Journal) Claim(ctx context.Context, at End, term Term) (*Writer, error) {
	w := newWriter(j, at, term)
	ctx, cancel := context.WithTimeout(ctx, 2*j.options.Lease)
	defer cancel()
	// Rivals reckon the same term, so an id for de-duplication would have both told that they had won.
	message, id, sent := nats.NewMsg(j.subject(fence)), rand.Text(), time.Now()
	message.Data = w.slot(fence).append(nil)
	var reply *nats.Msg
	var err error
	for n := 1; n <= window && err == nil; n++ {
		message.Header = nats.Header{"Nats-Batch-Id": {id}, "Nats-Batch-Sequence": {strconv.Itoa(n)}}
		if n == 1 {
			message.Header.Set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(at.number, 10))
		}
		if n < window {
			err = j.conn.PublishMsg(message)
			continue
		}
		message.Header.Set("Nats-Batch-Commit", "1")
		reply, err = j.conn.RequestMsgWithContext(ctx, message)
	}
	var stored uint64
	if err == nil {
		stored, err = readAck(reply)
	}
	if err != nil {
		j.failed(err) // a leader that is cut off refuses every claim, for a slot that it will never store
	}
	switch {
	case wrongLast(err):
		return nil, ErrOutrun
	case err != nil:
		return nil, j.explain(err)
	case stored != w.confirmed:
		return nil, j.fault(damaged("a claim after message %d was stored through %d, so NATS does not keep batches atomic", at.number, stored))
	}
	if err := w.begin(sent); err != nil {
		return nil, j.explain(err)
	}
	return w, nil
}

// readAck returns the number under which a message was stored.
func readAck(reply *nats.Msg) (uint64, error) {
	var ack struct {
		Sequence uint64              `json:"seq"`
		Error    *jetstream.APIError `json:"error"`
	}
	if len(reply.Data) == 0 {
		return 0, nats.ErrNoResponders
	}
	if err := json.Unmarshal(reply.Data, &ack); err != nil {
		return 0, err
	}
	if ack.Error != nil {
		return 0, ack.Error
	}
	return ack.Sequence, nil
}

func wrongLast(err error) bool {
	refusal, _ := errors.AsType[*jetstream.APIError](err)
	return refusal != nil && refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence
}
