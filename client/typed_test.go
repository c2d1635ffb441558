package client_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ordo-bus/ordo/client"
	fx "github.com/ordo-bus/ordo/examples/sbe/quote"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

type fill struct {
	Qty int `json:"qty"`
}

type fillWithVenue struct {
	Qty   int    `json:"qty"`
	Venue string `json:"venue"`
}

var decimalText = client.Codec[int]{
	SchemaID: 40, TemplateID: 2,
	Append: func(dst []byte, n int) ([]byte, error) { return fmt.Append(dst, "n=", n), nil },
	Unmarshal: func(data []byte) (n int, err error) {
		_, err = fmt.Sscanf(string(data), "n=%d", &n)
		return n, err
	},
}

func cached(t *testing.T, c *client.Client, topic message.Topic) message.Message {
	t.Helper()
	m, found, err := c.Get(st.Context(t), topic)
	if err != nil || !found {
		t.Fatalf("%s has no value: %v", topic, err)
	}
	return m
}

func ids(m message.Message) string {
	return fmt.Sprint(m.Header().PayloadSchemaID, ".", m.Header().PayloadTemplateID)
}

func put[T any](t *testing.T, of *client.Type[T], id string, value T) {
	t.Helper()
	_, err := of.Publish(st.Context(t), of.Topic("s", "g", id), value)
	st.Check(t, err)
}

func roundTrip[T comparable](t *testing.T, address string, of func(*client.Client) *client.Type[T], value T, wantIDs, wantFields string) {
	t.Helper()
	reader := st.Connect(t, address, "reader")
	put(t, of(st.Connect(t, address, "writer")), "x", value)
	m := cached(t, reader, of(reader).Topic("s", "g", "x"))
	got, err := of(reader).Decode(m)
	st.Check(t, err)
	fields, err := reader.Fields(st.Context(t), m)
	if got != value || ids(m) != wantIDs || err != nil || !strings.Contains(fields.String(), wantFields) {
		t.Errorf("got %v with the ids %s and the fields %s: %v", got, ids(m), fields, err)
	}
}

func TestEachEncodingSetsItsIDsAndIsReadWithoutItsCode(t *testing.T) {
	_, address, _ := newBus(t)
	roundTrip(t, address, func(c *client.Client) *client.Type[fill] { return client.Flexible[fill](c, "A") }, fill{5}, "65537.1", `{"qty":5}`)
	roundTrip(t, address, func(c *client.Client) *client.Type[fill] { return client.DTO[fill](c, "B") }, fill{5}, "65539.1", `{"qty":5}`)
	roundTrip(t, address, client.SBE[fx.Quote], fx.Quote{BidSize: 5}, "7.1", `"bidSize":5`)
	roundTrip(t, address, func(c *client.Client) *client.Type[int] { return client.Custom(c, "C", decimalText) }, 5, "40.2", "n=5")
	unnumbered := client.Codec[int]{Append: decimalText.Append, Unmarshal: decimalText.Unmarshal}
	roundTrip(t, address, func(c *client.Client) *client.Type[int] { return client.Custom(c, "D", unnumbered) }, 5, "65540.1", "n=5")
}

func TestClientsThatRegisterANameAtOnceGetOneID(t *testing.T) {
	ctx, address, c := newBus(t)
	const clients, names = 4, 10
	var group errgroup.Group
	for range clients {
		racer := st.Connect(t, address, "racer")
		group.Go(func() (err error) {
			for n := 0; n < names && err == nil; n++ {
				fills := client.DTO[fill](racer, fmt.Sprint("T", n))
				_, err = fills.Publish(ctx, fills.Topic("s", "g", "x"), fill{n})
			}
			return err
		})
	}
	st.Check(t, group.Wait())
	seen := map[string]bool{}
	for _, m := range st.Log(t, c) {
		seen[m.Topic().Type+" "+ids(m)] = true
	}
	if registered := st.Log(t, c, "ordo.type"); len(seen) != names || len(registered) != names {
		t.Errorf("%d registrations gave %v", len(registered), seen)
	}
}

func TestADTOGainsAFieldWhileItIsRead(t *testing.T) {
	ctx, address, c := newBus(t)
	older, newer := client.DTO[fill](st.Connect(t, address, "old"), "Fill"), client.DTO[fillWithVenue](st.Connect(t, address, "new"), "Fill")
	s, err := c.Subscribe(ctx, client.SubscribeOptions{Filters: []string{"Fill"}})
	st.Check(t, err)
	put(t, older, "x", fill{1})
	var got []string
	err = s.Run(ctx, client.Handlers{Message: newer.Handler(func(m message.Message, full fillWithVenue, err error) error {
		st.Check(t, err)
		part, err := older.Decode(m)
		st.Check(t, err)
		info, err := c.TypeOf(ctx, m)
		st.Check(t, err)
		switch got = append(got, fmt.Sprint(info.Version, part, full)); len(got) {
		case 1:
			put(t, newer, "x", fillWithVenue{2, "ebs"})
		case 2:
			put(t, client.DTO[fill](c, "Fill"), "x", fill{3})
		default:
			return errEnough
		}
		return nil
	})})
	st.Refused(t, err, errEnough)
	st.Equal(t, "what was read", got, []string{"1 {1} {1 }", "2 {2} {2 ebs}", "2 {3} {3 }"})

	_, err = client.DTO[struct {
		Qty string `json:"qty"`
	}](c, "Fill").Register(ctx)
	if st.Refused(t, err, client.ErrConflict); !strings.Contains(err.Error(), `"qty" was int64`) {
		t.Error(err)
	}
}

func TestAPayloadThatCannotBeDecodedCostsOneMessage(t *testing.T) {
	ctx, _, c := newBus(t)
	books := client.SBE[fx.Book](c)
	topic := books.Topic("s", "g", "x")
	good, err := books.Message(ctx, topic, fx.Book{Time: 7})
	st.Check(t, err)
	whole := good.Payload().Bytes()
	overrun := slices.Concat(whole[:len(whole)-3], []byte{0xfe, 0xff, 0})
	for _, data := range [][]byte{whole[:9], overrun, whole} {
		st.Publish(t, c, message.New(topic, message.Bytes(data)))
	}
	s, err := c.Subscribe(ctx, client.SubscribeOptions{Filters: []string{books.Name()}, From: 1})
	st.Check(t, err)
	failures := 0
	err = s.Run(ctx, client.Handlers{Message: books.Handler(func(m message.Message, book fx.Book, err error) error {
		if book.Time == 7 {
			return errEnough
		}
		failures++
		st.Refused(t, err, client.ErrInvalidMessage)
		_, err = c.Fields(ctx, m)
		st.Refused(t, err, client.ErrInvalidMessage)
		return nil
	})})
	if st.Refused(t, err, errEnough); failures != 2 {
		t.Errorf("%d messages failed", failures)
	}
}

func TestATypeIsNotUsedForWhatItIsNot(t *testing.T) {
	ctx, _, c := newBus(t)
	fills := client.DTO[fill](c, "Fill")
	put(t, fills, "x", fill{1})
	_, err := c.Publish(ctx, st.JSON("Fill/s/g/x", `{"qty":1}`))
	st.Refused(t, err, client.ErrInvalidMessage)
	_, err = fills.Publish(ctx, message.MustParseTopic("Other/s/g/x"), fill{})
	st.Refused(t, err, client.ErrInvalidTopic)
	_, err = client.Flexible[fill](c, "Fill").Publish(ctx, fills.Topic("s", "g", "x"), fill{})
	st.Refused(t, err, client.ErrConflict)
	_, err = client.Flexible[fill](c, "Fill").Decode(cached(t, c, fills.Topic("s", "g", "x")))
	st.Refused(t, err, client.ErrInvalidMessage)
}

func TestAPublisherOfARetiredTypeIsToldOnceAndGoesOn(t *testing.T) {
	ctx, address, admin := newBus(t)
	plain, fills := st.Connect(t, address, "plain"), client.DTO[fill](st.Connect(t, address, "typed"), "Fill")
	for name, publish := range map[string]func() (client.Ack, error){
		"Note": func() (client.Ack, error) { return plain.Publish(ctx, st.JSON("Note/s/g/x", `{"qty":1}`)) },
		"Fill": func() (client.Ack, error) { return fills.Publish(ctx, fills.Topic("s", "g", "x"), fill{1}) },
	} {
		topic := message.MustParseTopic(name + "/s/g/x")
		_, err := publish()
		st.Check(t, err)
		_, err = admin.RetireType(ctx, name)
		st.Check(t, err)
		before := cached(t, admin, topic)
		_, err = publish()
		st.Refused(t, err, client.ErrTypeRetired)
		_, err = publish()
		st.Check(t, err)
		after := cached(t, admin, topic)
		if after.Header().PayloadSchemaID != before.Header().PayloadSchemaID || ids(after) == ids(before) {
			t.Errorf("%s had the ids %s, and has %s", name, ids(before), ids(after))
		}
		st.Equal(t, "the journal", st.Map(st.Log(t, admin, name), func(m message.Message) string {
			fields, err := admin.Fields(ctx, m)
			return fmt.Sprintf("%s %s %v", ids(m), fields, err)
		}), []string{ids(before) + ` {"qty":1} <nil>`, ids(before) + "  <nil>", ids(after) + ` {"qty":1} <nil>`})
		if s, err := admin.Snapshot(ctx, client.SnapshotOptions{Filters: []string{name}}); err != nil || s.Len() != 1 {
			t.Errorf("the topic has not just one value: %v", err)
		}
	}
}

func TestAVoidLeavesAnUnknownNameFree(t *testing.T) {
	ctx, address, c := newBus(t)
	early, fills := st.Connect(t, address, "early"), client.DTO[fill](c, "Fill")
	topic := fills.Topic("s", "g", "x")
	st.Publish(t, early, message.Void(topic))
	if types, err := c.Types(ctx); err != nil || len(types) > 0 {
		t.Fatalf("a void registered %v: %v", types, err)
	}
	put(t, fills, "x", fill{1})
	if st.Publish(t, early, message.Void(topic)); version(t, c, topic.String()) != 0 {
		t.Error("a void missed the type that took the name")
	}

	for _, m := range []message.Message{st.JSON("A/s/g/x", "1"), message.Void(message.MustParseTopic("B/s/g/x")), st.JSON("B/s/g/x", "2")} {
		_, err := c.Send(ctx, m)
		st.Check(t, err)
	}
	st.Check(t, c.Flush(ctx))

	_, err := c.RetireType(ctx, "A")
	st.Check(t, err)
	if st.Publish(t, c, message.Void(message.MustParseTopic("A/s/g/x"))); version(t, c, "A/s/g/x") != 0 {
		t.Error("a retired type's value cannot be voided")
	}
}

func TestAVoidThatLosesTheRaceForANameGoesAgain(t *testing.T) {
	t.Parallel()
	ctx, address := st.Context(t), st.Start(t, server.Options{Sync: server.SyncInterval}).Addr()
	voider, rival := st.Connect(t, address, "voider"), st.Connect(t, address, "rival")
	const rounds = 100
	for n := range rounds {
		value := st.JSON(fmt.Sprintf("T%d/s/g/x", n), "1")
		rivalled := make(chan error, 1)
		go func() { _, err := rival.Publish(ctx, value); rivalled <- err }()
		var err error
		if n%2 == 0 {
			_, err = voider.Send(ctx, message.Void(value.Topic()))
		} else {
			var batch client.Batch
			batch.Add(st.JSON("Other/s/g/x", "1"))
			batch.Add(message.Void(value.Topic()))
			_, err = voider.PublishBatch(ctx, &batch)
		}
		st.Check(t, errors.Join(err, <-rivalled, voider.Flush(ctx)))
	}
	if stored := len(st.Log(t, voider)); stored != 2*rounds+rounds/2 {
		t.Errorf("%d messages are stored", stored)
	}
}

func TestATypeRegistersAgainOnABusThatHasLostIt(t *testing.T) {
	proxy := st.NewProxy(t, st.Start(t, server.Options{}).Addr())
	ctx, c := st.Context(t), st.Connect(t, proxy.Addr(), "app")
	fills := client.DTO[fill](c, "Fill")
	put(t, fills, "x", fill{1})
	other := st.Start(t, server.Options{}).Addr()
	there := st.Connect(t, other, "there")
	put(t, client.DTO[fillWithVenue](there, "Usurper"), "x", fillWithVenue{})
	proxy.Point(other)
	st.Eventually(t, "a value is stored", func() bool {
		_, err := fills.Publish(ctx, fills.Topic("s", "g", "x"), fill{2})
		return err == nil
	})
	st.Equal(t, "the other bus", st.Map(st.Log(t, there), func(m message.Message) string { return m.Topic().Type + " " + ids(m) }),
		[]string{"Usurper 65539.1", "Fill 65539.2"})
}

func TestTypesComeInPages(t *testing.T) {
	ctx, _, c := newBus(t)
	schema := client.Schema{Encoding: client.EncodingCustom}
	for n := range 1001 {
		schema.Types = append(schema.Types, client.SchemaType{Name: fmt.Sprint("T", n)})
	}
	_, err := c.AddSchema(ctx, schema)
	st.Check(t, err)
	if types, err := c.Types(ctx); err != nil || len(types) != 1001 || types[1000].Name != "T1000" {
		t.Errorf("got %d types: %v", len(types), err)
	}
}

// BenchmarkSBEAgainstRawBytes sends quotes to a subscriber in short turns, typed
// and then as bytes of the same size, so that both meet the same machine.
func BenchmarkSBEAgainstRawBytes(b *testing.B) {
	const turn = 20_000
	address := st.Start(b, server.Options{Sync: server.SyncInterval}).Addr()
	ctx, writer, reader := b.Context(), st.Connect(b, address, "writer"), st.Connect(b, address, "reader")
	symbol, _ := fx.NewSymbol("EUR/USD")
	q := fx.Quote{Time: 1, Symbol: symbol, Bid: fx.Price{Mantissa: 108410}, Ask: fx.Price{Mantissa: 108430}, BidSize: 5, AskSize: 7}
	data, err := q.AppendBinary(nil)
	st.Check(b, err)
	quotes, typedTopic, rawTopic := client.SBE[fx.Quote](writer), message.MustParseTopic("Quote/ebs/fx/EURUSD"), message.MustParseTopic("Bytes/ebs/fx/EURUSD")

	var group errgroup.Group
	listening, stop := context.WithCancel(ctx)
	received, turnEnded := 0, make(chan struct{}, 1)
	count := func() error {
		if received++; received%turn == 0 {
			turnEnded <- struct{}{}
		}
		return nil
	}
	for filter, handler := range map[string]func(message.Message) error{
		"Bytes": func(message.Message) error { return count() },
		"Quote": client.SBE[fx.Quote](reader).Handler(func(_ message.Message, got fx.Quote, err error) error {
			if err != nil || got.AskSize != q.AskSize {
				b.Errorf("got %v, %v", got, err)
			}
			return count()
		}),
	} {
		s, err := reader.Subscribe(ctx, client.SubscribeOptions{Filters: []string{filter}})
		st.Check(b, err)
		group.Go(func() error { return s.Run(listening, client.Handlers{Message: handler}) })
	}
	timed := func(send func() (client.Pending, error)) float64 {
		start := time.Now()
		for range turn {
			if _, err := send(); err != nil {
				b.Fatal(err)
			}
		}
		st.Check(b, writer.Flush(ctx))
		<-turnEnded
		return float64(time.Since(start)) / turn
	}
	var raw, typed []float64
	for b.Loop() {
		raw = append(raw, timed(func() (client.Pending, error) { return writer.Send(ctx, message.New(rawTopic, message.Bytes(data))) }))
		typed = append(typed, timed(func() (client.Pending, error) { return quotes.Send(ctx, typedTopic, q) }))
	}
	stop()
	st.Refused(b, group.Wait(), context.Canceled)
	median := func(all []float64) float64 { return slices.Sorted(slices.Values(all))[len(all)/2] }
	b.ReportMetric(median(raw), "raw-ns/msg")
	b.ReportMetric(median(typed), "typed-ns/msg")
	b.ReportMetric(median(typed)/median(raw), "typed/raw")
}
