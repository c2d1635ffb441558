package client_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/hops"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

func TestEveryoneAgreesOnOneOrder(t *testing.T) {
	const publishers, each = 4, 3000
	ctx, address, c := newBus(t)
	everything := client.SubscribeOptions{From: 1, Filters: []string{"*", "ordo.epoch", "ordo.type", "ordo.application"}}
	var watchers []*st.Watcher
	for range 3 {
		watchers = append(watchers, st.Watch(t, st.Connect(t, address, "reader"), everything))
	}
	var group errgroup.Group
	var sent [publishers][]client.Pending
	for p := range publishers {
		own := st.Connect(t, address, fmt.Sprint("writer", p%2)) // two processes may share a name
		group.Go(func() error {
			for n := range each {
				pending, err := own.Send(ctx, st.JSON(fmt.Sprintf("T%d/%d/g/%d", n%3, p, n%50), "%d", n))
				if sent[p] = append(sent[p], pending); err == nil && n%97 == 0 {
					err = own.Flush(ctx)
				}
				if err != nil {
					return err
				}
			}
			return own.Flush(ctx)
		})
	}
	st.Check(t, group.Wait())

	journal := st.Log(t, c, everything.Filters...)
	var next [publishers]int
	for i, m := range journal {
		if number(m) != uint64(i+1) || i > 0 && m.Header().SequencerNanoTime < journal[i-1].Header().SequencerNanoTime {
			t.Fatalf("place %d holds %s", i+1, m)
		}
		if p, err := strconv.Atoi(m.Topic().Source); err == nil {
			ack, err := sent[p][next[p]].Wait(ctx)
			if err != nil || ack.First != number(m) || m.Payload().String() != strconv.Itoa(next[p]) {
				t.Fatalf("publisher %d's message %d was answered %d, %v, and the journal has %s", p, next[p], ack.First, err, m)
			}
			next[p]++
		}
	}
	st.Equal(t, "messages by publisher", next[:], []int{each, each, each, each})
	for _, w := range append(watchers, st.Watch(t, c, everything)) {
		st.Equal(t, "a subscriber's stream", lines(w.Through(t, uint64(len(journal)))), lines(journal))
	}
}

func TestEveryFieldMakesTheRoundTrip(t *testing.T) {
	ctx, address, c := newBus(t)
	cause := st.Publish(t, st.Connect(t, address, "other"), st.JSON("First/a/b/c", "1"))
	other := st.Log(t, c)[0].Header()
	metadata, err := message.ParseMetadata([]byte(`{"z":9007199254740993,"a":["é"]}`))
	st.Check(t, err)
	header := message.Header{
		Topic: message.MustParseTopic("Quote/ebs/fx/EUR/USD €"), ApplicationSequenceNumber: 1<<63 + 5, PublicationNanoTime: -7,
		CauseSequenceNumber: cause, CacheMode: message.CacheForever, Editable: true,
		// All of these are forged.
		SequenceNumber: 1, SequencerNanoTime: 2, RelayNanoTime: 3, MessageType: message.Cached,
		ApplicationID: other.ApplicationID, ApplicationName: "other", PayloadSchemaID: 4, PayloadTemplateID: other.PayloadTemplateID,
	}
	sent := message.New(header.Topic, message.JSON([]byte(`{"z":9007199254740993,"a":1.10}`))).WithHeader(header).
		WithInputs(1, cause).WithRoute(hops.New[message.Route]("flow", "node", "port", []string{"in", "node"})).
		WithEnvelope(message.Envelope{
			ID: "id", TraceID: "trace", CorrelationID: "parent", Timestamp: time.Unix(1700000000, 123456789).UTC(), Metadata: metadata,
			SequenceID: "group", SequenceNumber: 2, SequenceSize: 3, Expiration: 9007199254740993, Priority: -4, ReplyTo: "reply",
			FormatIndicator: "format", RetryCount: 5, ControlMessage: true, OrigDest: "dest", FailureReason: "reason", ExceptionDetail: "detail",
		})
	watcher := st.Watch(t, c, client.SubscribeOptions{LiveOnly: true})
	sequence := st.Publish(t, c, sent)
	cached, _, err := c.Get(ctx, header.Topic)
	st.Check(t, err)

	for way, got := range map[string]message.Message{"live": watcher.Through(t, sequence)[0], "log": st.Log(t, c, "Quote")[0], "cache": cached} {
		h, want := got.Header(), header
		if h.SequencerNanoTime < other.SequencerNanoTime || h.RelayNanoTime < other.SequencerNanoTime ||
			h.ApplicationID <= other.ApplicationID || h.PayloadTemplateID == other.PayloadTemplateID {
			t.Errorf("%s: a forged field was kept in %s", way, got)
		}
		want.SequenceNumber, want.ApplicationName, want.PayloadSchemaID = sequence, "app", wire.SchemaJSON
		want.SequencerNanoTime, want.RelayNanoTime, want.ApplicationID, want.PayloadTemplateID = h.SequencerNanoTime, h.RelayNanoTime, h.ApplicationID, h.PayloadTemplateID
		if way != "cache" {
			want.MessageType = message.Live
		}
		if diff := cmp.Diff(sent.WithHeader(want).String(), got.String()); diff != "" {
			t.Errorf("%s:\n%s", way, diff)
		}
	}
}

func TestRawPayloadsUpTo64MiB(t *testing.T) {
	ctx, _, c := newBus(t)
	watcher := st.Watch(t, c, client.SubscribeOptions{})
	topic, data := message.MustParseTopic("Blob/a/b/c"), make([]byte, 64<<20)
	if testing.Short() {
		data = data[:12<<20]
	}
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	sizes := []int{1, 0, 300 << 10, len(data), 7}
	var last uint64
	for _, size := range sizes {
		last = st.Publish(t, c, message.New(topic, message.Bytes(data[:size])))
		cached, _, err := c.Get(ctx, topic)
		if err != nil || cached.Payload().IsJSON() || !bytes.Equal(cached.Payload().Bytes(), data[:size]) {
			t.Fatalf("the cache has %d bytes in place of %d: %v", cached.Payload().Size(), size, err)
		}
	}
	st.Equal(t, "sizes delivered intact", st.Map(watcher.Through(t, last), func(m message.Message) int {
		if !bytes.HasPrefix(data, m.Payload().Bytes()) {
			return -1
		}
		return m.Payload().Size()
	}), sizes)
}

func TestABadMessageIsRefusedAlone(t *testing.T) {
	address := st.Start(t, server.Options{Settings: map[string]string{"bus.max-message-bytes": "4KiB", "cache.max-bytes": "2KiB"}}).Addr()
	ctx, c := st.Context(t), st.Connect(t, address, "app")
	good := st.JSON("T/a/b/good", "1")
	stored := []uint64{st.Publish(t, c, good)}
	for name, test := range map[string]struct {
		message message.Message
		want    client.Code
	}{
		"no topic":          {good.WithTopic(message.Topic{}), client.ErrInvalidTopic},
		"a wildcard":        {good.WithTopic(message.Topic{Type: "T", Source: "*", Group: "b", ID: "c"}), client.ErrInvalidTopic},
		"a reserved type":   {st.JSON("ordo.commit/a/b/c", "1"), client.ErrForbidden},
		"broken JSON":       {st.JSON("T/a/b/c", "{"), client.ErrInvalidMessage},
		"bytes for JSON":    {good.WithPayload(message.Bytes([]byte{0xff})), client.ErrInvalidMessage},
		"no cache mode":     {good.WithCacheMode(3), client.ErrInvalidMessage},
		"a later cause":     {good.WithCause(1000), client.ErrInvalidMessage},
		"a later input":     {good.WithInputs(1, 1000), client.ErrInvalidMessage},
		"a large payload":   {st.JSON("T/a/b/c", "%q", strings.Repeat("x", 4096)), client.ErrTooLarge},
		"a large envelope":  {good.WithEnvelope(message.Envelope{ID: strings.Repeat("x", 4096)}), client.ErrTooLarge},
		"too much for ever": {st.JSON("T/a/b/c", "%q", strings.Repeat("x", 3000)).WithCacheMode(message.CacheForever), client.ErrCacheFull},
	} {
		if _, err := c.Publish(ctx, test.message); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %s", name, err, test.want)
		}
		stored = append(stored, st.Publish(t, c, good))
	}
	_, err := c.Publish(ctx, good.WithCause(stored[len(stored)-1]+1))
	st.Refused(t, err, client.ErrInvalidMessage) // its own number is not earlier
	st.Equal(t, "the journal", st.Map(st.Log(t, c), number), stored)
}

func TestFlushReportsARefusedSendOnce(t *testing.T) {
	ctx, _, c := newBus(t)
	var sent []client.Pending
	for _, m := range []message.Message{st.JSON("T/a/b/1", "1"), st.JSON("T/a/b/bad", "2").WithCause(99), st.JSON("T/a/b/3", "3")} {
		pending, err := c.Send(ctx, m)
		st.Check(t, err)
		sent = append(sent, pending)
	}
	if refusal, ok := errors.AsType[*client.Error](c.Flush(ctx)); !ok || refusal.Place != "T/a/b/bad" {
		t.Fatalf("Flush returned %v", refusal)
	}
	st.Check(t, c.Flush(ctx))
	_, err := sent[1].Wait(ctx)
	st.Refused(t, err, client.ErrInvalidMessage)
	st.Equal(t, "the journal", st.Payloads(st.Log(t, c)), []string{"1", "3"})
}

func TestOneRacingConditionalPublishWins(t *testing.T) {
	ctx, address, c := newBus(t)
	racers := []*client.Client{c, c, st.Connect(t, address, "app"), st.Connect(t, address, "rival"), st.Connect(t, address, "rival")}
	for round := range 40 {
		seen, m := version(t, c, "Lock/a/b/c"), st.JSON("Lock/a/b/c", "%d", round)
		if round%5 == 4 {
			m = message.Void(m.Topic())
		}
		var winners atomic.Int32
		var group errgroup.Group
		for _, racer := range racers {
			group.Go(func() error {
				_, err := racer.PublishIf(ctx, m, seen)
				if errors.Is(err, client.ErrConflict) {
					return nil
				}
				winners.Add(1)
				return err
			})
		}
		if err := group.Wait(); err != nil || winners.Load() != 1 {
			t.Fatalf("round %d had %d winners: %v", round, winners.Load(), err)
		}
	}
	_, err := c.PublishIf(ctx, st.JSON("Lock/a/b/c", "0").WithCacheMode(message.DoNotCache), 0)
	st.Refused(t, err, client.ErrInvalidMessage)
}

func TestABatchIsContiguousOrAbsent(t *testing.T) {
	const size = 7
	ctx, address, c := newBus(t)
	st.Publish(t, c, st.JSON("Taken/a/b/c", "0"))
	var group errgroup.Group
	for p := range 3 {
		own := st.Connect(t, address, "app")
		group.Go(func() error {
			var batch client.Batch
			for round := range 60 {
				batch.Reset()
				for part := range size {
					batch.Add(st.JSON(fmt.Sprintf("Part/%d/%d/%d", p, round, part), "%d", part))
				}
				doomed := round%3 == 0
				if doomed {
					batch.AddIf(st.JSON("Taken/a/b/c", "1"), 0)
				}
				ack, err := own.PublishBatch(ctx, &batch)
				refusal, _ := errors.AsType[*client.Error](err)
				if doomed && (refusal == nil || refusal.Place != "Taken/a/b/c") || !doomed && (err != nil || ack.Last-ack.First != size-1) {
					return fmt.Errorf("round %d was answered %v: %w", round, ack, err)
				}
			}
			return nil
		})
	}
	st.Check(t, group.Wait())
	parts := st.Log(t, c, "Part")
	if len(parts) != 3*40*size {
		t.Fatalf("%d parts were stored", len(parts))
	}
	for i, m := range parts {
		first := parts[i-i%size]
		want := first.Topic()
		if want.ID = strconv.Itoa(i % size); m.Topic() != want || number(m) != number(first)+uint64(i%size) {
			t.Fatalf("the batch that starts with %s goes on with %s", st.Line(first), st.Line(m))
		}
	}
	_, err := c.PublishBatch(ctx, &client.Batch{})
	st.Refused(t, err, client.ErrInvalidMessage)
}

func TestApplicationSequenceNumbersGoOnAfterARestart(t *testing.T) {
	options := server.Options{DataDir: t.TempDir()}
	s := st.Start(t, options)
	c, m := st.Connect(t, s.Addr(), "app"), st.JSON("T/a/b/c", "1")
	last := func(c *client.Client) uint64 {
		n, err := c.LastApplicationSequenceNumber(st.Context(t))
		st.Check(t, err)
		return n
	}
	got := []uint64{last(c)}
	st.Publish(t, c, m)
	st.Publish(t, c, m.WithHeader(message.Header{Topic: m.Topic(), ApplicationSequenceNumber: 40}))
	st.Publish(t, c, m)
	st.Check(t, errors.Join(c.Close(), s.Close()))

	s = st.Start(t, options)
	c = st.Connect(t, s.Addr(), "app")
	got = append(got, last(c), last(st.Connect(t, s.Addr(), "other")))
	st.Publish(t, c, m)
	st.Equal(t, "the last numbers", append(got, last(c)), []uint64{0, 41, 0, 42})
	st.Equal(t, "the stored numbers", st.Map(st.Log(t, c), func(m message.Message) uint64 { return m.Header().ApplicationSequenceNumber }), []uint64{1, 40, 41, 42})
}
