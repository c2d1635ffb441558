package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// connect gives each example a bus of its own.
func connect() (_ *client.Client, stop func()) {
	s, err := server.Start(context.Background(), server.Options{})
	check(err)
	c, err := client.Connect(context.Background(), client.Options{Servers: []string{s.Addr()}, Application: "pricer"})
	check(err)
	return c, func() { check(errors.Join(c.Close(), s.Close())) }
}

func quote(pair, payload string) message.Message {
	return message.New(message.Topic{Type: "Quote", Source: "ebs", Group: "fx", ID: pair}, message.JSON([]byte(payload)))
}

func ExampleClient_Subscribe() {
	ctx := context.Background()
	c, stop := connect()
	defer stop()

	_, err := c.Publish(ctx, quote("EUR/USD", `{"bid":1.0841}`))
	check(err)
	subscription, err := c.Subscribe(ctx, client.SubscribeOptions{Filters: []string{"Quote/*/fx"}})
	check(err)
	_, err = c.Publish(ctx, quote("EUR/USD", `{"bid":1.0843}`))
	check(err)
	_, err = c.Publish(ctx, message.Void(message.MustParseTopic("Quote/ebs/fx/EUR/USD")))
	check(err)

	err = subscription.Run(ctx, client.Handlers{
		Message: func(m message.Message) error {
			fmt.Println(m.Header().MessageType, m.Topic(), m.Payload())
			return nil
		},
		Void: func(m message.Message) error {
			fmt.Println("void", m.Topic())
			subscription.Close()
			return nil
		},
	})
	fmt.Println(errors.Is(err, client.ErrClosed))
	// Output:
	// CACHED Quote/ebs/fx/EUR/USD {"bid":1.0841}
	// LIVE Quote/ebs/fx/EUR/USD {"bid":1.0843}
	// void Quote/ebs/fx/EUR/USD
	// true
}

func ExampleClient_Send() {
	ctx := context.Background()
	c, stop := connect()
	defer stop()

	for tick := range 10000 {
		_, err := c.Send(ctx, quote([]string{"EUR/USD", "USD/JPY"}[tick%2], fmt.Sprintf(`{"tick":%d}`, tick)))
		check(err)
	}
	check(c.Flush(ctx))

	snapshot, err := c.Snapshot(ctx, client.SnapshotOptions{Filters: []string{"Quote"}})
	check(err)
	for m := range snapshot.All() {
		fmt.Println(m.Topic().ID, m.Payload())
	}
	// Output:
	// EUR/USD {"tick":9998}
	// USD/JPY {"tick":9999}
}

func ExampleClient_PublishIf() {
	ctx := context.Background()
	c, stop := connect()
	defer stop()

	first, err := c.PublishIf(ctx, quote("EUR/USD", `{"bid":1.0841}`), 0)
	check(err)
	_, err = c.PublishIf(ctx, quote("EUR/USD", `{"bid":1.0842}`), first.Last)
	fmt.Println(err)
	_, err = c.PublishIf(ctx, quote("EUR/USD", `{"bid":1.0843}`), first.Last)
	fmt.Println(errors.Is(err, client.ErrConflict))
	// Output:
	// <nil>
	// true
}

// Each quote is audited exactly once, however often the program is restarted.
func ExampleBatch_SavePosition() {
	ctx := context.Background()
	c, stop := connect()
	defer stop()

	auditOne := func() {
		saved, err := c.LoadPosition(ctx, "audit")
		check(err)
		options := client.SubscribeOptions{Filters: []string{"Quote"}, After: saved.Position}
		if saved.Version == 0 {
			options.From = 1
		}
		subscription, err := c.Subscribe(ctx, options)
		check(err)
		err = subscription.Run(ctx, client.Handlers{Message: func(m message.Message) error {
			defer subscription.Close() // a real program would go on
			var batch client.Batch
			batch.Add(message.New(message.MustParseTopic("Audit/pricer/fx/all"), m.Payload()).WithCause(m.Header().SequenceNumber))
			saved.Position = subscription.Position()
			batch.SavePosition(saved)
			ack, err := c.PublishBatch(ctx, &batch)
			saved.Version = ack.Last
			return err
		}})
		if !errors.Is(err, client.ErrClosed) {
			check(err)
		}
	}
	for _, payload := range []string{`{"bid":1.0841}`, `{"bid":1.0843}`} {
		_, err := c.Publish(ctx, quote("EUR/USD", payload))
		check(err)
	}
	auditOne()
	auditOne()

	for m, err := range c.Log(ctx, client.LogOptions{Filters: []string{"Audit"}}) {
		check(err)
		fmt.Println(m.Payload())
	}
	// Output:
	// {"bid":1.0841}
	// {"bid":1.0843}
}

func ExampleClient_Why() {
	ctx := context.Background()
	c, stop := connect()
	defer stop()

	_, err := c.Publish(ctx, quote("EUR/USD", `{"bid":1.0841}`))
	check(err)
	direct, _, err := c.Get(ctx, message.MustParseTopic("Quote/ebs/fx/EUR/USD"))
	check(err)
	inverse, err := c.PublishBecause(ctx, quote("USD/EUR", `{"ask":0.9224}`), direct)
	check(err)

	for step, err := range c.Why(ctx, inverse.First, client.LineageOptions{}) {
		check(err)
		fmt.Println(step.Message.Topic(), step.Message.Payload())
	}
	// Output:
	// Quote/ebs/fx/USD/EUR {"ask":0.9224}
	// Quote/ebs/fx/EUR/USD {"bid":1.0841}
}

func ExampleConnect() {
	ctx := context.Background()
	ordo, err := server.Start(ctx, server.Options{}) // in place of `ordo serve`
	check(err)
	defer ordo.Close()

	c, err := client.Connect(ctx, client.Options{Servers: []string{ordo.Addr()}, Application: "pricer"})
	check(err)
	defer c.Close()

	topic := message.MustParseTopic("Quote/ebs/fx/EUR/USD")
	_, err = c.Publish(ctx, message.New(topic, message.JSON([]byte(`{"bid":1.0841}`))))
	check(err)
	last, found, err := c.Get(ctx, topic)
	check(err)
	fmt.Println(found, last.Header().ApplicationName, last.Payload())
	// Output: true pricer {"bid":1.0841}
}

func ExampleClient_HandleEdits() {
	ctx, cancel := context.WithCancel(context.Background())
	c, stop := connect()
	defer stop()
	defer cancel()

	limit := message.MustParseTopic("Limit/risk/fx/EUR")
	_, err := c.Publish(ctx, message.New(limit, message.JSON([]byte(`{"max":1000}`))).WithEditable(true))
	check(err)
	go func() {
		_ = c.HandleEdits(ctx, func(request *client.EditRequest) error { // until ctx ends
			var proposed struct{ Max int }
			if request.Proposed.Decode(&proposed) != nil || proposed.Max > 5000 {
				return request.Reject(ctx, "the most is 5000")
			}
			_, err := request.Accept(ctx, request.Proposed)
			return err
		})
	}()

	_, err = c.Edit(ctx, client.Edit{Topic: limit, Patch: message.JSON([]byte(`{"max":9000}`))})
	fmt.Println(errors.Is(err, client.ErrRejected))
	edited, err := c.Edit(ctx, client.Edit{Topic: limit, Patch: message.JSON([]byte(`{"max":2000}`))})
	check(err)
	fmt.Println(edited.Payload())
	// Output:
	// true
	// {"max":2000}
}

func ExampleClient_Lead() {
	c, stop := connect()
	defer stop()

	err := c.Lead(context.Background(), client.LeadOptions{}, func(ctx context.Context, term client.Term) error {
		_, err := term.Client.Publish(ctx, quote("EUR/USD", `{"bid":1.0841}`))
		fmt.Println("as the leader:", err)
		_, err = c.Publish(ctx, quote("EUR/USD", `{"bid":1.0842}`))
		fmt.Println("any other client is refused:", errors.Is(err, client.ErrNotLeader))
		return nil
	})
	check(err)
	// Output:
	// as the leader: <nil>
	// any other client is refused: true
}
