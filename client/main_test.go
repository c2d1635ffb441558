package client_test

import (
	"context"
	"errors"
	"testing"

	"go.uber.org/goleak"

	"github.com/ordo-bus/ordo/client"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// errEnough is how a handler ends its subscription.
var errEnough = errors.New("enough")

// newBus starts a server, and connects a client called app.
func newBus(t *testing.T) (_ context.Context, address string, _ *client.Client) {
	address = st.Start(t, server.Options{}).Addr()
	return st.Context(t), address, st.Connect(t, address, "app")
}

func lines(messages []message.Message) []string { return st.Map(messages, st.Line) }

func number(m message.Message) uint64 { return m.Header().SequenceNumber }

func version(t *testing.T, c *client.Client, topic string) uint64 {
	t.Helper()
	m, _, err := c.Get(st.Context(t), message.MustParseTopic(topic))
	st.Check(t, err)
	return number(m)
}
