package system

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"strconv"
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
	return b.bus.subscribe(ctx, "Valued", &valuedSink{Sink: sink})
}

func (b workflowBus) Publisher(ctx context.Context) (load.Publisher, error) {
	c, err := b.bus.connect(ctx)
	return &tradePublisher{ordoPublisher: ordoPublisher{c, b.bus}}, err
}

type tradePublisher struct {
	ordoPublisher
	text []byte
}

var padding = strings.Repeat("x", load.PayloadBytes)

func (p *tradePublisher) trade(topic int, payload []byte) message.Message {
	text := strconv.AppendInt(append(p.text[:0], `{"head":`...), int64(binary.LittleEndian.Uint64(payload)), 10)
	text = strconv.AppendInt(append(text, `,"tail":`...), int64(binary.LittleEndian.Uint64(payload[len(payload)-8:])), 10)
	text = append(text, `,"quantity":250,"price":104,"note":"`...)
	p.text = append(append(text, padding[len(text)+2:]...), `"}`...)
	return message.New(p.bus.topic(topic), message.JSON(p.text))
}

func (p *tradePublisher) Send(ctx context.Context, topic int, payload []byte) error {
	_, err := p.client.Send(ctx, p.trade(topic, payload))
	return err
}

func (p *tradePublisher) Publish(ctx context.Context, topic int, payload []byte) error {
	_, err := p.client.Publish(ctx, p.trade(topic, payload))
	return err
}

// valuedSink checks an output, and hands on a payload with the ends that it carries.
type valuedSink struct {
	load.Sink
	payload [load.PayloadBytes]byte
}

func (s *valuedSink) Deliver(text []byte) {
	numbers, starts := bytes.CutPrefix(text, []byte(`{"head":`))
	numbers, ends := bytes.CutSuffix(numbers, []byte(`,"value":26000}`))
	headText, tailText, _ := bytes.Cut(numbers, []byte(`,"tail":`))
	head, headErr := strconv.ParseInt(string(headText), 10, 64)
	tail, tailErr := strconv.ParseInt(string(tailText), 10, 64)
	if !starts || !ends || headErr != nil || tailErr != nil {
		s.Fail(fmt.Errorf("the workflow published %s", text))
		return
	}
	binary.LittleEndian.PutUint64(s.payload[:], uint64(head))
	binary.LittleEndian.PutUint64(s.payload[load.PayloadBytes-8:], uint64(tail))
	s.Sink.Deliver(s.payload[:])
}
