package server_test

import (
	"context"
	"fmt"
	"log"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

const lateFlights = `
workflowId: late-flights
nodes:
  - {nodeId: flights, type: BUS_TRIGGER, config: {topic: Flight}}
  - {nodeId: late, type: FILTER, config: {condition: payload.delay >= 60}}
  - {nodeId: publish, type: BUS_TERMINAL, config: {topic: "Late/ops/${payload.origin}/all"}}
edges:
  - {source: flights, target: late}
  - {source: late, target: publish}
`

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleStart() {
	ctx := context.Background()
	ordo, err := server.Start(ctx, server.Options{})
	check(err)
	defer ordo.Close()
	check(ordo.Apply(ctx, "late-flights.yaml", []byte(lateFlights)))

	c, err := client.Connect(ctx, client.Options{Servers: []string{ordo.Addr()}, Application: "tower"})
	check(err)
	defer c.Close()
	var last client.Ack
	for _, flight := range []string{`{"origin":"SFO","delay":5}`, `{"origin":"ORD","delay":95}`} {
		last, err = c.Publish(ctx, message.New(message.MustParseTopic("Flight/bts/us/all"), message.JSON([]byte(flight))))
		check(err)
	}

	late, err := c.Subscribe(ctx, client.SubscribeOptions{Filters: []string{"Late"}})
	check(err)
	_ = late.Run(ctx, client.Handlers{Message: func(m message.Message) error {
		fmt.Println(m.Topic(), m.Payload(), m.Header().CauseSequenceNumber == last.Last)
		late.Close()
		return nil
	}})
	// Output: Late/ops/ORD/all {"origin":"ORD","delay":95} true
}
