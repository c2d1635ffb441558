package transport_test

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/problem"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/internal/transport"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/internal/wire/wiretest"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

func withKey(t *testing.T, address, key string) *client.Client {
	return st.ConnectWith(t, client.Options{Servers: []string{address}, Key: key})
}

// refusalOf sends frames, and returns the problem that comes before a frame of the kind that ends the request.
func refusalOf(t *testing.T, address, key string, frames []byte, ending wire.Kind) error {
	conn, _, err := dial.First(st.Context(t), []string{address}, 0, dial.Hello{Key: key})
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = conn.Write(frames)
	st.Check(t, err)
	for reader := conn.Frames(); ; {
		switch kind, body, err := reader.Next(); {
		case err != nil || kind == wire.KindError:
			return cmp.Or(err, wire.ReadError(body))
		case kind == wire.KindAnswer:
			_, err := wire.ReadAnswer(body)
			return err
		case kind == ending:
			return nil
		}
	}
}

func TestEveryFrameKindWithNoKeyAWrongKeyAndEachRole(t *testing.T) {
	t.Parallel()
	s := st.Start(t, server.Options{Sync: server.SyncInterval})
	secrets := map[access.Role]string{access.Admin: st.NewKey(t, s.Addr(), "", access.Key{Name: "admin", Role: access.Admin})}
	for _, role := range []access.Role{access.Viewer, access.Operator} {
		secrets[role] = st.NewKey(t, s.Addr(), secrets[access.Admin], access.Key{Name: strings.ToLower(role.String()), Role: role})
	}
	publisher := uint64(0)
	open := func() []byte { publisher++; return wire.Open{Publisher: publisher}.Append(nil) }
	subscribe := func(filter string, request wire.Subscribe) func() []byte {
		f, _ := message.ParseFilter(filter)
		request.Filters = []message.Filter{f}
		return func() []byte { return request.Append(nil) }
	}
	type attempt struct {
		kind   wire.Kind
		frames func() []byte
		ending wire.Kind
		least  access.Role
	}
	attempts := map[string]attempt{
		"open":     {wire.KindOpen, open, wire.KindOpened, access.Operator},
		"register": {wire.KindRegister, func() []byte { return wire.Register{Name: "T", Schema: wire.SchemaJSON}.Append(open()) }, wire.KindRegistered, access.Operator},
		"publish": {wire.KindPublish, func() []byte {
			frames, start := wire.BeginFrame(open(), wire.KindPublish)
			frames = append(append(frames, make([]byte, wire.PublishHeaderSize)...), wiretest.Records(wiretest.Draft("i", "1"))...)
			wire.PutPublishHeader(frames[start+wire.FrameHeaderSize:], 1, 0)
			return wire.EndFrame(frames, start)
		}, wire.KindAck, access.Operator},
		"close":      {wire.KindClose, func() []byte { return wire.AppendFrame(open(), wire.KindClose) }, wire.KindOpened, access.Operator},
		"ask last":   {wire.KindAskLast, func() []byte { return wire.AppendFrame(nil, wire.KindAskLast) }, wire.KindLast, access.Viewer},
		"snapshot":   {wire.KindSubscribe, subscribe("*", wire.Subscribe{Snapshot: true}), wire.KindEnd, access.Viewer},
		"keys":       {wire.KindSubscribe, subscribe("ordo.key", wire.Subscribe{}), wire.KindEnd, access.Admin},
		"positions":  {wire.KindSubscribe, subscribe("ordo.position", wire.Subscribe{Snapshot: true}), wire.KindEnd, access.Admin},
		"everything": {wire.KindSubscribe, subscribe("*", wire.Subscribe{Everything: true}), wire.KindEnd, access.Admin},
		"group": {wire.KindHandled, func() []byte {
			return wire.AppendFrame(subscribe("T", wire.Subscribe{Group: "g", Follow: true})(), wire.KindHandled, 0, 0)
		}, wire.KindLive, access.Operator},
	}
	least := map[string]access.Role{
		wire.CallApplications: access.Viewer, wire.CallGroups: access.Viewer, wire.CallTypes: access.Viewer, wire.CallType: access.Viewer,
		transport.CallHead: access.Viewer, wire.CallDecode: access.Viewer, wire.CallAddSchema: access.Admin, wire.CallRetireType: access.Admin,
	}
	for _, method := range transport.Methods(t) {
		least := cmp.Or(least[method], access.Operator)
		attempts["call "+method] = attempt{wire.KindCall, func() []byte { return wire.AppendCall(nil, method, []byte("{}")) }, wire.KindAnswer, least}
	}
	tried := map[wire.Kind]bool{}
	for name, a := range attempts {
		tried[a.kind] = true
		for _, key := range []string{"", access.NewSecret()} {
			if err := refusalOf(t, s.Addr(), key, a.frames(), a.ending); !problem.Has(err, problem.Forbidden) {
				t.Errorf("%s with the key %q: %v", name, key, err)
			}
		}
		for role, key := range secrets {
			if err := refusalOf(t, s.Addr(), key, a.frames(), a.ending); problem.Has(err, problem.Forbidden) != (role < a.least) {
				t.Errorf("%s as %s: %v", name, role, err)
			}
		}
	}
	for kind := range wire.KindError {
		if tried[kind] {
			continue
		}
		if err := refusalOf(t, s.Addr(), secrets[access.Admin], wire.AppendFrame(nil, kind), 0); !strings.Contains(err.Error(), "unknown or out of place") {
			t.Errorf("the kind %d was not walked: %v", kind, err)
		}
	}
}

func TestAKeyFixesTheApplicationAndItsTopics(t *testing.T) {
	t.Parallel()
	s, ctx := st.Start(t, server.Options{}), st.Context(t)
	keyless := st.Watch(t, st.Connect(t, s.Addr(), "early"), client.SubscribeOptions{})
	secret := st.NewKey(t, s.Addr(), "", access.Key{Name: "admin", Role: access.Admin})
	_, why := keyless.Ended(t)
	st.Refused(t, why, client.ErrForbidden)
	key := st.NewKey(t, s.Addr(), secret, access.Key{
		Name: "fx", Application: "pricer", Role: access.Operator, Publish: []string{"Quote/*/fx"}, Subscribe: []string{"Quote/*/fx"}, Edit: []string{"Limit/*/fx"},
	})
	admin := st.ConnectWith(t, client.Options{Servers: []string{s.Addr()}, Key: secret, ServerEdits: true})
	for _, topic := range []string{"Quote/a/rates/1", "Limit/a/fx/1", "Limit/a/rates/1"} {
		st.Publish(t, admin, st.JSON(topic, "{}").WithEditable(true))
	}
	_, err := client.Connect(ctx, client.Options{Servers: []string{s.Addr()}, Key: key, Application: "admin"})
	st.Refused(t, err, client.ErrForbidden)
	c := withKey(t, s.Addr(), key)
	view := st.Watch(t, c, client.SubscribeOptions{})

	var batch client.Batch
	batch.Add(st.JSON("Quote/a/fx/1", "1"))
	batch.SavePosition(client.NamedPosition{Name: "mine"})
	ack, err := c.PublishBatch(ctx, &batch)
	st.Check(t, err)
	if p, err := c.LoadPosition(ctx, "mine"); err != nil || p.Version != ack.Last {
		t.Errorf("its own position: %+v, %v", p, err)
	}
	edit := func(topic string) error {
		_, err := c.Edit(ctx, client.Edit{Topic: message.MustParseTopic(topic), Patch: message.JSON([]byte(`{"a":1}`))})
		return err
	}
	st.Check(t, edit("Limit/a/fx/1"))
	for name, try := range map[string]func() (any, error){
		"another group": func() (any, error) { return c.Publish(ctx, st.JSON("Quote/a/rates/1", "1")) },
		"a new type":    func() (any, error) { return c.Publish(ctx, st.JSON("Junk/a/fx/1", "1")) },
		"a wide void":   func() (any, error) { return c.VoidMatching(ctx, "Quote") },
		"another edit":  func() (any, error) { return nil, edit("Limit/a/rates/1") },
		"another read":  func() (any, error) { return c.Snapshot(ctx, client.SnapshotOptions{Filters: []string{"Limit"}}) },
		"a wider group": func() (any, error) {
			return c.Subscribe(ctx, client.SubscribeOptions{Filters: []string{"Quote"}, Group: "g"})
		},
		"others' places": func() (any, error) {
			return c.Snapshot(ctx, client.SnapshotOptions{Filters: []string{"ordo.position/admin"}})
		},
	} {
		if _, err := try(); !errors.Is(err, client.ErrForbidden) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if got := view.Through(t, ack.First); len(got) != 1 || got[0].Header().ApplicationName != "pricer" || len(st.Log(t, c)) != 1 {
		t.Errorf("the key saw %v", got)
	}

	st.Ask(t, http.MethodDelete, "http://"+s.Addr()+httpapi.KeysPath+"/fx", secret, nil)
	_, why = view.Ended(t)
	st.Refused(t, why, client.ErrForbidden)
	if _, err := c.Publish(ctx, st.JSON("Quote/a/fx/1", "2")); err == nil || len(st.Log(t, admin, "Quote/*/fx")) != 1 {
		t.Errorf("a revoked key published: %v", err)
	}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	lender := httptest.NewTLSServer(nil) // only for its certificate, which names loopback
	lender.Close()
	trusting := &tls.Config{RootCAs: lender.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
	serving := &tls.Config{Certificates: lender.TLS.Certificates}
	s, plain, ctx := st.Start(t, server.Options{TLS: serving}), st.Start(t, server.Options{}), st.Context(t)
	r, err := server.StartRelay(ctx, server.RelayOptions{Upstream: []string{s.Addr()}, UpstreamTLS: trusting, TLS: serving})
	st.Check(t, err)
	defer r.Close()
	c := st.ConnectWith(t, client.Options{Servers: []string{r.Addr()}, TLS: trusting})
	view := st.Watch(t, c, client.SubscribeOptions{Conflate: true})
	st.Equal(t, "values", st.Payloads(view.Through(t, st.Publish(t, c, st.JSON("T/s/g/i", "1")))), []string{"1"})
	for want, options := range map[string]client.Options{
		"use TLS":            {Servers: []string{s.Addr()}},
		"is not trusted":     {Servers: []string{s.Addr()}, TLS: &tls.Config{}},
		"does not speak TLS": {Servers: []string{plain.Addr()}, TLS: trusting},
	} {
		if _, err := client.Connect(ctx, options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLimitsOnConnectionsAndSubscriptions(t *testing.T) {
	t.Parallel()
	s, ctx := st.Start(t, server.Options{Settings: map[string]string{"bus.max-connections": "3", "bus.max-subscriptions": "1"}}), st.Context(t)
	c := st.Connect(t, s.Addr(), "a")
	first, err := c.Subscribe(ctx, client.SubscribeOptions{})
	st.Check(t, err)
	_, err = c.Subscribe(ctx, client.SubscribeOptions{})
	st.Refused(t, err, client.ErrLimitReached)
	st.Eventually(t, "the refused one has gone", func() bool { return st.Status(t, s.Addr()).Connections == 1 })
	other := st.Connect(t, s.Addr(), "b")
	st.Connect(t, s.Addr(), "c")
	_, err = client.Connect(ctx, client.Options{Servers: []string{s.Addr()}})
	st.Refused(t, err, client.ErrLimitReached)
	first.Close()
	st.Eventually(t, "its place is free", func() bool {
		_, err := other.Snapshot(ctx, client.SnapshotOptions{})
		return err == nil
	})
}

func TestClosingAnswersPublishersAndFeedsSubscribers(t *testing.T) {
	t.Parallel()
	options := server.Options{DataDir: t.TempDir()}
	s := st.Start(t, options)
	c := st.ConnectWith(t, client.Options{Servers: []string{s.Addr()}, Timeout: time.Millisecond})
	view := st.Watch(t, c, client.SubscribeOptions{})
	var acked int
	var publishing sync.WaitGroup
	first := st.Publish(t, c, st.JSON("T/s/g/first", "1"))
	publishing.Go(func() {
		for i := 0; i < 1000000; i++ {
			if _, err := c.Publish(context.Background(), st.JSON(fmt.Sprint("T/s/g/", i), "1")); err != nil {
				return
			}
			acked++
		}
	})
	view.Through(t, first+20)
	st.Check(t, s.Close())
	publishing.Wait()
	got, _ := view.Ended(t)
	if stored := st.Log(t, st.Connect(t, st.Start(t, options).Addr(), "later")); len(stored) != acked+1 || len(got) != len(stored) {
		t.Errorf("%d stored, %d acknowledged and %d delivered", len(stored), acked+1, len(got))
	}
}
