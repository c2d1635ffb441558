package compat

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/client"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/message"
)

// recordExchanges starts each exchange from one small folder. That fixes the bus id and a workflow's outputs, and with
// the workflow gone nothing but the exchange takes sequence numbers.
func recordExchanges(t *testing.T, release string) {
	folder, data := filepath.Join(release, "exchange"), t.TempDir()
	st.Check(t, os.Mkdir(folder, 0o755))
	first := serve(t, data)
	makeKey(&caller{t: t, address: first.Addr()}, "admin", `"role":"ADMIN"`)
	st.Check(t, first.Close())

	v := open(t, data, "cache.ttl=1ms")
	makeKey(v.caller, "feed", `"role":"OPERATOR"`)
	v.publish("Stale/desk/-/1", `1`)
	v.await("/api/bus/snapshot?filter=Stale", "body.messages.#", "0")
	v.close()

	v = open(t, data)
	apply(t, v.server, "pricing.yaml")
	v.publish("Margin/shop/uk/all", `{"cents":5}`)
	v.publish("Cost/shop/uk/kettle", `{"cents":100}`)
	v.awaitValue("Price/shop/uk/kettle", `{"cents":105}`)
	ordo(t, nil, "delete", "pricing", "--force", "--server", v.address, "--key", v.key)
	v.close()
	seed := filepath.Join(folder, "data.zip")
	pack(t, data, seed)

	recordProtocol(t, serve(t, unpack(t, seed)).Addr(), filepath.Join(folder, "protocol.jsonl"))
	c := &caller{t: t, address: serve(t, unpack(t, seed)).Addr(), key: secret("admin")}
	converseOverHTTP(c)
	writeLines(t, filepath.Join(folder, "http.jsonl"), c.requests)
}

// converse is what the Go client does in a recording, and again against each release's half of one. So it must never
// drop or change a step, and may add one only for the releases that recorded it.
func converse(t *testing.T, address string) {
	connect := func(key string) *client.Client {
		return st.ConnectWith(t, client.Options{Servers: []string{address}, Key: secret(key)})
	}
	c, feed := connect("admin"), connect("feed")
	readThePast(t, c)
	publishAndFollow(t, c)
	publishTyped(t, c)
	checkTyped(t, c)
	askTheRegistry(t, c)
	editAndLead(t, c, feed)
	// A group goes last, since the server saves its place on a timer.
	joinAGroup(t, c)
	st.Check(t, feed.Close())
	st.Check(t, c.Close())
}

func readThePast(t *testing.T, c *client.Client) {
	ctx := st.Context(t)
	price := st.Log(t, c, "Price")[0]
	same(t, "a workflow's output", fmt.Sprint(price.Payload(), price.Route().History(), price.Header().ApplicationName), `{"cents":105} [costs margin add]ordo`)
	same(t, "its ids", fmt.Sprint(len(price.Envelope().ID), len(price.Envelope().TraceID)), "36 32")

	var steps []string
	for step, err := range c.Why(ctx, price.Header().SequenceNumber, client.LineageOptions{}) {
		st.Check(t, err)
		steps = append(steps, step.Message.Topic().Type+" "+string(step.Link))
	}
	st.Equal(t, "why", steps, []string{"Price ", "Cost cause", "Margin lookup"})
	same(t, "values before it", must(c.Snapshot(ctx, client.SnapshotOptions{AsOf: price.Header().CauseSequenceNumber}))(t).Len(), 2)
	same(t, "the first since a time", next(t, c, client.SubscribeOptions{Filters: []string{"Stale"}, FromTime: time.Unix(1, 0)}).Payload().String(), "1")
	_, err := c.Subscribe(ctx, client.SubscribeOptions{From: 1 << 40})
	st.Refused(t, err, client.ErrNotFound)
}

func publishAndFollow(t *testing.T, c *client.Client) {
	ctx := st.Context(t)
	rate := func(id string, bid int) message.Message { return st.JSON("Rate/ebs/fx/"+id, `{"bid":%d}`, bid) }
	whole := fullEnvelope(t, rate("EUR/USD", 1)).WithCacheMode(message.CacheForever).WithCause(2).WithInputs(1)
	first := st.Publish(t, c, whole)
	subscription := must(c.Subscribe(ctx, client.SubscribeOptions{Filters: []string{"Rate/*/fx"}, Where: "payload.bid < 10"}))(t)
	defer subscription.Close()

	_, err := c.PublishIf(ctx, rate("EUR/USD", 2), 0)
	st.Refused(t, err, client.ErrConflict)
	var batch client.Batch
	batch.AddIf(rate("EUR/USD", 20), first)
	batch.Add(rate("GBP/USD", 3))
	batch.Add(rate("JPY/USD", 4).WithCacheMode(message.DoNotCache))
	batch.SavePosition(client.NamedPosition{Name: "reader", Position: client.Position{Bus: 1, Epoch: 2, SequenceNumber: 3}, Note: []byte("note")})
	ack := must(c.PublishBatch(ctx, &batch))(t)
	same(t, "a batch's size", ack.Last-ack.First+1, 4)
	named := must(c.LoadPosition(ctx, "reader"))(t)
	same(t, "a named position", fmt.Sprintf("%d %s %d", named.Position.SequenceNumber, named.Note, named.Version), fmt.Sprint("3 note ", ack.Last))
	must(c.VoidMatching(ctx, "Rate/ebs/fx/GBP/USD"))(t)
	same(t, "the application's count", must(c.LastApplicationSequenceNumber(ctx))(t) > 3, true)

	var seen []string
	note := func(what string, end error) func(message.Message) error {
		return func(m message.Message) error {
			if seen = append(seen, fmt.Sprint(what, " ", m.Header().MessageType, " ", m.Topic().ID, " ", m.Payload())); len(seen) == 1 {
				same(t, "an envelope", string(must(json.Marshal(m.Envelope()))(t)), string(must(json.Marshal(whole.Envelope()))(t)))
				same(t, "a header", fmt.Sprint(m.Header().SequenceNumber, m.Header().CacheMode, m.Header().CauseSequenceNumber, m.Inputs()), fmt.Sprint(first, " CACHE_FOREVER 2 [1]"))
			}
			return end
		}
	}
	st.Refused(t, subscription.Run(ctx, client.Handlers{Message: note("value", nil), Leave: note("leave", nil), Void: note("void", errEnough)}), errEnough)
	st.Equal(t, "a view", seen, []string{
		`value CACHED EUR/USD {"bid":1}`, `leave LIVE EUR/USD `, `value LIVE GBP/USD {"bid":3}`, `value LIVE JPY/USD {"bid":4}`, `void LIVE GBP/USD `,
	})
}

func askTheRegistry(t *testing.T, c *client.Client) {
	ctx := st.Context(t)
	same(t, "decoded by the server", must(c.Fields(ctx, st.Log(t, c, "Source")[0]))(t).String(), `{"file_name":"shop.proto"}`)
	must(c.AddSchema(ctx, client.Schema{Encoding: client.EncodingBytes, Types: []client.SchemaType{{Name: "Photo", Description: "A picture."}}}))(t)
	same(t, "a description", must(c.TypeNamed(ctx, "Photo"))(t).Description, "A picture.")
	same(t, "retired", must(c.RetireType(ctx, "Photo"))(t).Retired, true)
	same(t, "types", len(must(c.Types(ctx))(t)) > 10, true)
}

func editAndLead(t *testing.T, c, feed *client.Client) {
	ctx := st.Context(t)
	limit := st.JSON("Limit/risk/fx/EUR", `{"max":1}`).WithEditable(true)
	st.Publish(t, feed, limit)
	requests := must(c.Subscribe(ctx, client.SubscribeOptions{Filters: []string{"ordo.edit"}, LiveOnly: true}))(t)
	edited := make(chan string, 1)
	go func() {
		m, err := c.Edit(ctx, client.Edit{Topic: limit.Topic(), Patch: message.JSON([]byte(`{"max":2}`)), Timeout: 5 * time.Minute})
		edited <- fmt.Sprint(m.Payload(), err)
	}()
	// Once the request is stored, the owner's first call gets it however slow the machine is.
	st.Refused(t, requests.Run(ctx, client.Handlers{Message: func(message.Message) error { return errEnough }}), errEnough)
	requests.Close()
	st.Refused(t, feed.HandleEdits(ctx, func(r *client.EditRequest) error {
		_, err := r.Accept(ctx, r.Proposed)
		return errors.Join(err, errEnough)
	}), errEnough)
	same(t, "an edit", <-edited, `{"max":2} <nil>`)

	st.Check(t, feed.Lead(ctx, client.LeadOptions{Lease: 5 * time.Minute}, func(ctx context.Context, term client.Term) error {
		ack, err := term.Client.Publish(ctx, st.JSON("Job/feed/-/1", `{"job":1}`))
		same(t, "a leader's message is after its fence", ack.First > term.Fence, true)
		return err
	}))
}

func joinAGroup(t *testing.T, c *client.Client) {
	job := next(t, c, client.SubscribeOptions{Filters: []string{"Job"}, Group: "workers", From: 1})
	same(t, "a member's message", job.Payload().String(), `{"job":1}`)
}
