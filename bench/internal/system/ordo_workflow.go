package system

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/ordo-bus/ordo/bench/internal/load"
	"github.com/ordo-bus/ordo/message"
)

// Every message passes the filter, so each is read, tested, rebuilt and stored a second time.
const benchWorkflow = `
workflowId: bench
nodes:
  - {nodeId: in, type: BUS_TRIGGER, config: {topic: Bench}}
  - {nodeId: large, type: FILTER, config: {condition: payload.quantity >= 100}}
  - nodeId: value
    type: MAPPER
    config:
      mapping: {head: payload.head, tail: payload.tail, value: payload.quantity * payload.price}
  - {nodeId: out, type: BUS_TERMINAL, config: {topic: "Valued/s/g/${header.topicId}"}}
edges:
  - {source: in, target: large}
  - {source: large, target: value}
  - {source: value, target: out}
`

// ThroughWorkflow applies a workflow of FILTER and MAPPER to an Ordo server, and
// returns a bus whose subscribers get that workflow's outputs. A payload travels
// as JSON of the same size, with the eight bytes at each end as two numbers.
func ThroughWorkflow(ctx context.Context, server Server) (load.Bus, error) {
	bus := server.Bus.(ordoBus)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+bus.address+"/api/bus/apply", strings.NewReader(benchWorkflow))
	if err != nil {
		return nil, err
	}
	request.Close = true // The server does not outlive the run.
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("applying the workflow: %s: %s", response.Status, body)
	}
	return workflowBus{bus}, nil
}

type workflowBus struct{ bus ordoBus }

func (b workflowBus) Subscribe(ctx context.Context, sink load.Sink) (io.Closer, error) {
	return b.bus.subscribe(ctx, "Valued", newValuedSink(sink))
}

func (b workflowBus) Publisher(ctx context.Context) (load.Publisher, error) {
	c, err := b.bus.connect(ctx)
	return &tradePublisher{ordoPublisher{c, b.bus}, newNumberedJSON(endTrade)}, err
}

type tradePublisher struct {
	ordoPublisher
	trade numberedJSON
}

func (p *tradePublisher) asTrade(payload []byte) message.Payload {
	p.trade.set(binary.LittleEndian.Uint64(payload))
	return message.JSON(p.trade.text)
}

func (p *tradePublisher) Send(ctx context.Context, topic int, payload []byte) error {
	_, err := p.client.Send(ctx, message.New(*p.bus.topic(topic), p.asTrade(payload)))
	return err
}

func (p *tradePublisher) Publish(ctx context.Context, topic int, payload []byte) error {
	_, err := p.client.Publish(ctx, message.New(*p.bus.topic(topic), p.asTrade(payload)))
	return err
}

var padding = strings.Repeat("x", load.PayloadBytes)

func endTrade(text []byte) []byte {
	text = append(text, `,"quantity":250,"price":104,"note":"`...)
	return append(append(text, padding[len(text)+2:]...), `"}`...)
}

func endValued(text []byte) []byte { return append(text, `,"value":26000}`...) }

// valuedSink checks an output, and hands on a payload with the ends that it carries.
type valuedSink struct {
	load.Sink
	due     numberedJSON
	payload [load.PayloadBytes]byte
}

func newValuedSink(sink load.Sink) *valuedSink {
	return &valuedSink{Sink: sink, due: newNumberedJSON(endValued)}
}

func (s *valuedSink) Deliver(text []byte) {
	if !bytes.Equal(text, s.due.text) {
		s.Fail(fmt.Errorf("the workflow published %s when %s was due", text, s.due.text))
		return
	}
	binary.LittleEndian.PutUint64(s.payload[:], s.due.number)
	binary.LittleEndian.PutUint64(s.payload[load.PayloadBytes-8:], ^s.due.number)
	s.Sink.Deliver(s.payload[:])
	s.due.set(s.due.number + 1)
}
