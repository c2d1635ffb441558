package system

import (
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/ordo-bus/ordo/bench/internal/load"
	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/message"
)

// AwaitIndex returns once an Ordo server's lineage index has every message, by asking a question that needs it to.
func AwaitIndex(ctx context.Context, server Server) error {
	c, err := server.Bus.(ordoBus).connect(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	return expect(c.Effects(ctx, 1, client.LineageOptions{}), []uint64{1})
}

const (
	// Stories is how many chains of causes a History has.
	Stories = 200
	// A story's steps lie one in each fifth of the journal.
	storySteps = 5
	// Of the other messages, one in this many has a cause and a trace.
	causedEvery = 10
)

// History is a journal whose answers are known.
type History struct {
	client  *client.Client
	stories [Stories][storySteps]uint64
}

func storyTopic(story, step int) message.Topic {
	// The first topic stays as it is until the last step.
	return message.Topic{Type: "Story", Source: "s", Group: strconv.Itoa(step % (storySteps - 1)), ID: strconv.Itoa(story)}
}

// WriteHistory publishes the usual load to an Ordo server, with stories spread through it.
func WriteHistory(ctx context.Context, server Server, messages int) (*History, error) {
	bus := server.Bus.(ordoBus)
	c, err := bus.connect(ctx)
	if err != nil {
		return nil, err
	}
	h, random := &History{client: c}, rand.New(rand.NewPCG(1, 2))
	payload := message.Bytes(make([]byte, load.PayloadBytes))
	sent := 0
	for step := range storySteps {
		for _, story := range random.Perm(Stories) {
			m := message.New(storyTopic(story, step), payload)
			if step > 0 {
				m = m.WithCause(h.stories[story][step-1])
			}
			ack, err := c.Publish(ctx, m)
			h.stories[story][step] = ack.First
			for i := 1; i < messages/(Stories*storySteps) && err == nil; i++ {
				if m = message.New(*bus.topic(sent % load.Topics), payload); i%causedEvery == 0 {
					m = m.WithCause(ack.First + 1 + random.Uint64N(uint64(i-1))).WithEnvelope(message.Envelope{TraceID: fmt.Sprintf("%032x", sent)})
				}
				_, err = c.Send(ctx, m)
				sent++
			}
			if err != nil {
				_ = c.Close() // the first error says more
				return nil, err
			}
		}
	}
	return h, c.Flush(ctx)
}

// Close ends the history's client.
func (h *History) Close() error { return h.client.Close() }

// Why asks for a story from its end, and checks the answer.
func (h *History) Why(ctx context.Context, story int) error {
	steps := h.stories[story]
	slices.Reverse(steps[:])
	return expect(h.client.Why(ctx, steps[0], client.LineageOptions{}), steps[:])
}

// Effects asks for a story from its start, and checks the answer.
func (h *History) Effects(ctx context.Context, story int) error {
	return expect(h.client.Effects(ctx, h.stories[story][0], client.LineageOptions{}), h.stories[story][:])
}

// AsOf asks for a story's first topic just before it was replaced, and checks the answer.
// That is the hardest case: the value is no longer cached, and was published long before.
func (h *History) AsOf(ctx context.Context, story int) error {
	steps := &h.stories[story]
	snapshot, err := h.client.Snapshot(ctx, client.SnapshotOptions{Filters: []string{storyTopic(story, 0).String()}, AsOf: steps[storySteps-1] - 1})
	if err != nil {
		return err
	}
	if values := slices.Collect(snapshot.All()); len(values) != 1 || values[0].Header().SequenceNumber != steps[0] {
		return fmt.Errorf("the cache had %v, not message %d", values, steps[0])
	}
	return nil
}

// Scan has the server read the whole journal for one topic, which is the least that an answer would cost with no index.
func (h *History) Scan(ctx context.Context) error {
	var found []uint64
	for m, err := range h.client.Log(ctx, client.LogOptions{Filters: []string{storyTopic(0, 1).String()}}) {
		if err != nil {
			return err
		}
		found = append(found, m.Header().SequenceNumber)
	}
	if !slices.Equal(found, h.stories[0][1:2]) {
		return fmt.Errorf("the scan found the messages %v, not %d", found, h.stories[0][1])
	}
	return nil
}

func expect(steps iter.Seq2[client.Step, error], want []uint64) error {
	var got []uint64
	for step, err := range steps {
		if err != nil {
			return err
		}
		got = append(got, step.Message.Header().SequenceNumber)
	}
	if !slices.Equal(got, want) {
		return fmt.Errorf("the answer has the messages %v, not %v", got, want)
	}
	return nil
}
