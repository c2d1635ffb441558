package transport_test

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	"github.com/ordo-bus/ordo/client"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

// Lone messages are written by the goroutine that stores them, until the socket fills in the middle of one.
func TestLoneMessagesSurviveAFullSocketAndNewTypes(t *testing.T) {
	address := st.Start(t, server.Options{Sync: server.SyncInterval}).Addr()
	c, proxy := st.Connect(t, address, "test"), st.NewProxy(t, address)
	subscription, err := st.Connect(t, proxy.Addr(), "test").Subscribe(st.Context(t), client.SubscribeOptions{Filters: []string{"*"}, LiveOnly: true})
	st.Check(t, err)
	const count = 2000
	connections := proxy.Accepted()
	nth := func(i int) message.Message {
		return message.New(message.MustParseTopic(fmt.Sprintf("T%d/a/b/c", i/300)), message.Bytes(bytes.Repeat([]byte{byte(i)}, 7001)))
	}
	for i := range count {
		st.Publish(t, c, nth(i))
	}
	got, done := 0, errors.New("done")
	err = subscription.Run(st.Context(t), client.Handlers{Message: func(m message.Message) error {
		if want := nth(got); m.Topic() != want.Topic() || !bytes.Equal(m.Payload().Bytes(), want.Payload().Bytes()) {
			return fmt.Errorf("message %d came as another, on %s", got, m.Topic())
		}
		if got++; got == count {
			return done
		}
		return nil
	}})
	if !errors.Is(err, done) || proxy.Accepted() != connections {
		t.Fatalf("it ended with %v, after %d reconnections", err, proxy.Accepted()-connections)
	}
}
