// Package servertest helps tests that drive a whole server through its socket.
//
// With `go test -tags natsjournal`, the same tests drive a cluster's node.
package servertest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

// Patience is how long a test waits for what must happen.
const Patience = 90 * time.Second

// Context ends with the test, or when it has run out of patience.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Start returns a server on the journal under test, which is closed with the test.
func Start(t testing.TB, options server.Options) *server.Server {
	t.Helper()
	return StartAsGiven(t, Journaled(t, options))
}

// OnlyOnFiles leaves a test out when the servers are nodes.
func OnlyOnFiles(t testing.TB, why string) {
	t.Helper()
	if OnNATS {
		t.Skip("only for the file journal: " + why)
	}
}

// StartAsGiven is Start for a test that chooses its own journal.
func StartAsGiven(t testing.TB, options server.Options) *server.Server {
	t.Helper()
	s, err := server.Start(t.Context(), options)
	Check(t, err)
	t.Cleanup(func() { _ = s.Close() }) // a test that breaks it asks for the error itself
	return s
}

// Connect returns a client that is closed with the test.
func Connect(t testing.TB, address, application string) *client.Client {
	t.Helper()
	return ConnectWith(t, client.Options{Servers: []string{address}, Application: application})
}

// ConnectWith is Connect with any options.
func ConnectWith(t testing.TB, options client.Options) *client.Client {
	t.Helper()
	c, err := client.Connect(t.Context(), options)
	Check(t, err)
	t.Cleanup(func() { _ = c.Close() }) // it repeats refusals that the test has seen
	return c
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Refused ends the test unless err is of this kind.
func Refused(t testing.TB, err, kind error) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got the error %v, want one of kind %q", err, kind)
	}
}

// Eventually waits for a condition.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// JSON returns a message whose payload is formatted as by fmt.Sprintf.
func JSON(topic, format string, args ...any) message.Message {
	return message.New(message.MustParseTopic(topic), message.JSON(fmt.Appendf(nil, format, args...)))
}

// Publish stores a message and returns its number.
func Publish(t testing.TB, c *client.Client, m message.Message) uint64 {
	t.Helper()
	ack, err := c.Publish(Context(t), m)
	Check(t, err)
	return ack.Last
}

// Log returns the journal's messages that the filters select.
func Log(t testing.TB, c *client.Client, filters ...string) (all []message.Message) {
	t.Helper()
	for m, err := range c.Log(Context(t), client.LogOptions{Filters: filters}) {
		Check(t, err)
		all = append(all, m)
	}
	return all
}

// Line is a message's number, topic and payload, for comparing streams.
func Line(m message.Message) string {
	return fmt.Sprintf("%d %s %s", m.Header().SequenceNumber, m.Topic(), m.Payload())
}

// Map returns what one function makes of each message.
func Map[T any](messages []message.Message, of func(message.Message) T) []T {
	all := make([]T, len(messages))
	for i, m := range messages {
		all[i] = of(m)
	}
	return all
}

// Payloads returns each message's payload as text.
func Payloads(messages []message.Message) []string {
	return Map(messages, func(m message.Message) string { return m.Payload().String() })
}

// Equal ends the test at the first place where two lists differ.
func Equal[T comparable](t testing.TB, what string, got, want []T) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("%s: item %d of %d is %v, want %v of %d", what, i, len(got), got[i], want[i], len(want))
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%s: got %d items, want %d", what, len(got), len(want))
	}
}

// Web is an HTTP client that leaves no connection open.
var Web = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: Patience}

// Status asks a server how it is.
func Status(t testing.TB, address string) (status httpapi.Status) {
	t.Helper()
	answer, err := Web.Get("http://" + address + httpapi.StatusPath)
	Check(t, err)
	defer answer.Body.Close()
	Check(t, json.NewDecoder(answer.Body).Decode(&status))
	return status
}
