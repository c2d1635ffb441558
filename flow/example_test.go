package flow_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/ordo-bus/ordo/flow"
	"github.com/ordo-bus/ordo/message"
)

const largeOrders = `
workflowId: large-orders
nodes:
  - {nodeId: in, type: API_TRIGGER}
  - {nodeId: large, type: FILTER, config: {condition: payload.total >= 100}}
  - {nodeId: out, type: CONSOLE_TERMINAL}
edges:
  - {source: in, target: large}
  - {source: large, target: out}
`

func Example() {
	workflow, err := flow.Parse("large-orders.yaml", []byte(largeOrders), flow.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer workflow.Close()

	outcome, err := workflow.Run(context.Background(), flow.RunOptions{Payload: message.JSON([]byte(`{"total": 250}`))})
	fmt.Println(outcome.Results[0].NodeID, outcome.Results[0].Message.Payload(), err)
	// Output: out {"total":250} <nil>
}

func ExampleWorkflow_Run_stream() {
	workflow, err := flow.Parse("large-orders.yaml", []byte(largeOrders), flow.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer workflow.Close()

	orders := make(chan message.Message, 3)
	for _, total := range []int{250, 20, 100} {
		orders <- message.New(message.Topic{}, message.JSON(fmt.Appendf(nil, `{"total":%d}`, total)))
	}
	close(orders)
	_, err = workflow.Run(context.Background(), flow.RunOptions{Input: orders, OnResult: func(r flow.Result) error {
		fmt.Println(r.Message.Payload())
		return nil
	}})
	fmt.Println(err)
	// Output:
	// {"total":250}
	// {"total":100}
	// <nil>
}

func ExampleDefine() {
	type options struct {
		Field string `json:"field" flow:"required"`
		Keep  int    `json:"keep"`
	}
	mask := flow.Define(flow.Node[options]{
		Name:     "MASK",
		Defaults: options{Keep: 4},
		Handle: func(_ context.Context, o *options, call *flow.Call) error {
			var fields map[string]any
			if err := call.Input().Payload().Decode(&fields); err != nil {
				return err
			}
			text := fmt.Sprint(fields[o.Field])
			hidden := max(len(text)-o.Keep, 0)
			fields[o.Field] = strings.Repeat("*", hidden) + text[hidden:]
			payload, err := message.Marshal(fields)
			call.Emit("default", call.Input().WithPayload(payload))
			return err
		},
	})

	workflow, err := flow.Parse("cards.yaml", []byte(`
workflowId: cards
nodes:
  - {nodeId: in, type: API_TRIGGER}
  - {nodeId: mask, type: MASK, config: {field: card}}
  - {nodeId: out, type: CONSOLE_TERMINAL}
edges: [{source: in, target: mask}, {source: mask, target: out}]
`), flow.Options{Types: []*flow.Type{mask}})
	if err != nil {
		log.Fatal(err)
	}
	defer workflow.Close()

	outcome, err := workflow.Run(context.Background(), flow.RunOptions{Payload: message.JSON([]byte(`{"card": "0000111122223333"}`))})
	fmt.Println(outcome.Results[0].Message.Payload(), err)
	// Output: {"card":"************3333"} <nil>
}

func ExampleInvalidError() {
	_, err := flow.Parse("large-orders.yaml", []byte(strings.Replace(largeOrders, "FILTER", "FITLER", 1)), flow.Options{})
	if invalid, ok := errors.AsType[*flow.InvalidError](err); ok {
		for _, problem := range invalid.Problems {
			fmt.Println(problem)
		}
	}
	// Output: large-orders.yaml:5:27: "FITLER" is not a node type; did you mean "FILTER"?
}

func ExampleWorkflow_Run_signal() {
	workflow, err := flow.Parse("refund.yaml", []byte(`
workflowId: refund
nodes:
  - {nodeId: in, type: API_TRIGGER}
  - {nodeId: ask, type: WAIT_FOR_SIGNAL, config: {signal: manager, engine: {onError: ROUTE}}}
  - {nodeId: out, type: CONSOLE_TERMINAL}
edges: [{source: in, target: ask}, {source: ask, target: out}]
`), flow.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer workflow.Close()

	outcome, err := workflow.Run(context.Background(), flow.RunOptions{
		Payload: message.JSON([]byte(`{"cents": 90000}`)),
		OnSignal: func(s flow.Signal) (flow.Answer, error) {
			fmt.Println(s.Name, "is asked about", s.Message.Payload())
			return flow.Answer{Decision: "reject"}, nil
		},
	})
	fmt.Println(len(outcome.Results), "results, and a dead letter at", outcome.DeadLetters[0].NodeID, err)
	// Output:
	// manager is asked about {"cents":90000}
	// 0 results, and a dead letter at ask <nil>
}

func ExampleNodeError() {
	workflow, err := flow.Parse("large-orders.yaml", []byte(largeOrders), flow.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer workflow.Close()

	_, err = workflow.Run(context.Background(), flow.RunOptions{Payload: message.JSON([]byte(`{"total": "many"}`))})
	if failure, ok := errors.AsType[*flow.NodeError](err); ok {
		fmt.Println(failure.NodeID, "failed on", failure.Input.Payload())
	}
	// Output: large failed on {"total":"many"}
}

func ExampleLoad() {
	workflow, err := flow.Load("../examples/order-totals/workflow.yaml", flow.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer workflow.Close()

	order := message.JSON([]byte(`{"id": "A-1", "lines": [{"sku": "pen", "qty": 2, "price": 150}]}`))
	outcome, err := workflow.Run(context.Background(), flow.RunOptions{Payload: order})
	fmt.Println(outcome.Results[0].Message.Payload(), err)
	// Output: {"order":"A-1","lines":[{"sku":"pen","cents":300}],"total":300} <nil>
}
