package shm_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/dial"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/internal/shm"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

// floodVariable makes this program a client that publishes to an address until it is killed.
const floodVariable = "SHM_TEST_FLOOD"

func TestMain(m *testing.M) {
	if address := os.Getenv(floodVariable); address != "" {
		ctx, cancel := context.WithTimeout(context.Background(), st.Patience)
		c, err := client.Connect(ctx, sharing(address))
		for i := 0; err == nil && i < 2000; i++ {
			_, err = c.Send(ctx, numbered("Doomed", i, 100_000))
		}
		<-ctx.Done()
		cancel()
		os.Exit(1)
	}
	goleak.VerifyTestMain(m)
}

func sharing(address string) client.Options {
	return client.Options{Servers: []string{address}, Application: "near", SharedMemory: true}
}

func connect(t *testing.T, options client.Options) *client.Client {
	t.Helper()
	c := st.ConnectWith(t, options)
	if !c.SharesMemory() {
		t.Fatal("the client has no shared memory")
	}
	return c
}

func start(t *testing.T) string { return st.Start(t, server.Options{Sync: server.SyncInterval}).Addr() }

func numbered(kind string, i, size int) message.Message {
	return message.New(message.MustParseTopic(kind+"/a/b/"+strconv.Itoa(i)), message.Bytes(bytes.Repeat([]byte{byte(i)}, size)))
}

// wantNumbered checks that messages are the first of a kind, each whole and once.
func wantNumbered(t *testing.T, got []message.Message, kind string, count, size int) {
	t.Helper()
	for i, m := range got {
		if want := numbered(kind, i, size); m.Topic() != want.Topic() || !bytes.Equal(m.Payload().Bytes(), want.Payload().Bytes()) {
			t.Fatalf("message %d came as another, on %s", i, m.Topic())
		}
	}
	if len(got) != count {
		t.Fatalf("%d messages came, of %d", len(got), count)
	}
}

// carries publishes messages one by one, and checks that a subscriber gets them.
func carries(t *testing.T, c *client.Client, kind string, count, size int) {
	t.Helper()
	watcher := st.Watch(t, c, client.SubscribeOptions{Filters: []string{kind}})
	var last uint64
	for i := range count {
		last = st.Publish(t, c, numbered(kind, i, size))
	}
	wantNumbered(t, watcher.Through(t, last), kind, count, size)
}

func awaitShared(t *testing.T, address string, count int) {
	t.Helper()
	st.Eventually(t, fmt.Sprintf("%d connections share memory", count), func() bool { return st.Status(t, address).SharedConnections == count })
}

func TestEveryStrategyCarriesSmallAndLargeMessages(t *testing.T) {
	for name, strategy := range map[string]client.IdleStrategy{"park": client.Park, "yield": client.Yield, "spin": client.Spin} {
		t.Run(name, func(t *testing.T) {
			address := st.Start(t, server.Options{Sync: server.SyncInterval, Settings: map[string]string{"bus.idle": name}}).Addr()
			options := sharing(address)
			options.Idle = strategy
			c := connect(t, options)
			carries(t, c, "Small", 100, 10)
			carries(t, c, "Large", 2, 1_500_000)
			awaitShared(t, address, 3)
			st.Check(t, c.Close())
			awaitShared(t, address, 0)
			st.Eventually(t, "the subscriptions have let go", func() bool { return shm.Mappings(t) == 0 })
		})
	}
}

func TestAnUnknownStrategyIsRefused(t *testing.T) {
	_, err := client.Connect(t.Context(), client.Options{Servers: []string{start(t)}, Idle: client.Spin + 1})
	if err == nil || !strings.Contains(err.Error(), "use client.Park") {
		t.Errorf("got %v", err)
	}
}

func TestAProxyOrTheSettingLeavesAClientOnTCP(t *testing.T) {
	for name, address := range map[string]string{
		"proxy":   st.NewProxy(t, start(t)).Addr(),
		"setting": st.Start(t, server.Options{Settings: map[string]string{"bus.shared-memory": "false"}}).Addr(),
	} {
		c := st.ConnectWith(t, sharing(address))
		if carries(t, c, "T", 2, 10); c.SharesMemory() || st.Status(t, address).SharedConnections != 0 {
			t.Errorf("memory is shared in spite of the %s", name)
		}
	}
}

func TestPastTheLimitAClientStaysOnTCP(t *testing.T) {
	address := start(t)
	open := func() *dial.Conn {
		conn, _, err := dial.First(st.Context(t), []string{address}, 0, dial.Hello{SharedMemory: true})
		st.Check(t, err)
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	const most = 256
	first := open()
	for range most - 1 {
		open()
	}
	if awaitShared(t, address, most); open().SharesMemory() {
		t.Error("one too many shares memory")
	}
	first.Close()
	if awaitShared(t, address, most-1); !open().SharesMemory() {
		t.Error("the free place was not given")
	}
}

func TestABadFrameGetsItsReason(t *testing.T) {
	conn, _, err := dial.First(st.Context(t), []string{start(t)}, 0, dial.Hello{SharedMemory: true})
	st.Check(t, err)
	defer conn.Close()
	st.Check(t, conn.Send(wire.AppendFrame(nil, wire.KindHeartbeat)))
	kind, body, err := conn.Frames().Next()
	if st.Check(t, err); !conn.SharesMemory() || kind != wire.KindError || !strings.Contains(wire.ReadError(body).Error(), "out of place") {
		t.Errorf("got a frame of kind %d: %q", kind, body)
	}
}

func TestARelayServesIt(t *testing.T) {
	relay, err := server.StartRelay(st.Context(t), server.RelayOptions{Upstream: []string{start(t)}})
	st.Check(t, err)
	t.Cleanup(func() { _ = relay.Close() })
	carries(t, connect(t, sharing(relay.Addr())), "T", 20, 50_000)
}

func TestTLSWithAndWithoutIt(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // only for its certificate, which names loopback
	lender.Close()
	s := st.Start(t, server.Options{TLS: &tls.Config{Certificates: lender.TLS.Certificates}, Settings: map[string]string{"bus.idle": "yield"}})
	options := sharing(s.Addr())
	options.Idle, options.TLS = client.Yield, &tls.Config{RootCAs: x509.NewCertPool()}
	options.TLS.RootCAs.AddCert(lender.Certificate())
	carries(t, connect(t, options), "Shared", 5, 10)
	options.SharedMemory = false
	carries(t, st.ConnectWith(t, options), "Plain", 5, 10)
}

func TestKeysApply(t *testing.T) {
	address := start(t)
	admin := st.NewKey(t, address, "", access.Key{Name: "admin", Role: access.Admin})
	options := sharing(address)
	options.Application, options.Key = "", st.NewKey(t, address, admin, access.Key{Name: "viewer", Role: access.Viewer})
	c := connect(t, options)
	_, err := c.Publish(st.Context(t), numbered("T", 0, 1))
	st.Refused(t, err, client.ErrForbidden)
	watcher := st.Watch(t, c, client.SubscribeOptions{Filters: []string{"T"}})
	st.Ask(t, "DELETE", "http://"+address+"/api/bus/keys/viewer", admin, nil)
	_, err = watcher.Ended(t)
	st.Refused(t, err, client.ErrForbidden)
}

func TestARestartLosesAndRepeatsNothing(t *testing.T) {
	// Nobody else binds this address, so its port is still free after the stop.
	options := st.Journaled(t, server.Options{DataDir: t.TempDir(), Listen: "127.0.98.58:0", Sync: server.SyncInterval})
	s := st.StartAsGiven(t, options)
	options.Listen = s.Addr()
	c, ctx := connect(t, sharing(s.Addr())), st.Context(t)
	watcher := st.Watch(t, c, client.SubscribeOptions{Filters: []string{"T"}})
	const count, size = 6000, 500
	for i := range count - 1 {
		_, err := c.Send(ctx, numbered("T", i, size))
		if st.Check(t, err); i%2000 == 1000 {
			st.Check(t, s.Close())
			s = st.StartAsGiven(t, options)
		}
	}
	last := st.Publish(t, c, numbered("T", count-1, size))
	wantNumbered(t, watcher.Through(t, last), "T", count, size)
	awaitShared(t, s.Addr(), 2)
	st.Check(t, c.Close())
}

func TestAKilledClientLeavesWholeMessagesAndNothingElse(t *testing.T) {
	address := start(t)
	doomed := exec.CommandContext(t.Context(), os.Args[0])
	doomed.Env = append(os.Environ(), floodVariable+"="+address)
	st.Check(t, doomed.Start())
	st.Eventually(t, "it is publishing", func() bool {
		status := st.Status(t, address)
		return status.SharedConnections > 0 && status.Cache.Topics > 20
	})
	st.Check(t, doomed.Process.Kill())
	_ = doomed.Wait() // it says that it was killed
	awaitShared(t, address, 0)
	st.Eventually(t, "the server has let go of the memory", func() bool { return shm.Mappings(t) == 0 })
	stored := st.Log(t, connect(t, sharing(address)), "Doomed")
	wantNumbered(t, stored, "Doomed", max(len(stored), 1), 100_000)
}

func TestAStalledSubscriberHoldsNobodyUpAndMissesNothing(t *testing.T) {
	address := start(t)
	c := connect(t, sharing(address))
	stalled, err := c.Subscribe(st.Context(t), client.SubscribeOptions{Filters: []string{"T"}, LiveOnly: true})
	st.Check(t, err)
	const count, size = 300, 7001 // lone messages, which fill its ring in the middle of one
	carries(t, c, "T", count, size)
	var got []message.Message
	done := errors.New("done")
	st.Refused(t, stalled.Run(st.Context(t), client.Handlers{Message: func(m message.Message) error {
		if got = append(got, m); len(got) == count {
			return done
		}
		return nil
	}}), done)
	wantNumbered(t, got, "T", count, size)
}

func TestScribblingHarmsOnlyTheScribbler(t *testing.T) {
	address := start(t)
	ctx, stop := context.WithCancel(st.Context(t))
	var scribbling sync.WaitGroup
	defer scribbling.Wait()
	defer stop()
	all, err := message.ParseFilter("*")
	st.Check(t, err)
	requests := [][]byte{
		(&wire.Subscribe{Filters: []message.Filter{all}, From: wire.FromNow, Follow: true}).Append(nil),
		bytes.Repeat(wire.AppendFrame(nil, wire.KindAskLast), 200),
	}
	enough := make(chan struct{})
	scribbling.Go(func() {
		defer close(enough)
		random := rand.New(rand.NewPCG(1, 2))
		for round := range 40 {
			conn, _, err := dial.First(ctx, []string{address}, 0, dial.Hello{SharedMemory: true})
			if err != nil || !conn.SharesMemory() {
				t.Errorf("round %d has no shared memory: %v", round, err)
				return
			}
			_ = conn.SetDeadline(time.Now().Add(5 * time.Millisecond))
			_, _ = conn.Write(requests[round%2])
			for range 20 {
				conn.Conn.(*shm.Conn).Scribble(random)
				_, _ = conn.Write(wire.AppendFrame(nil, wire.KindHandled, 0, 0))
				_, _ = io.CopyN(io.Discard, conn, 50)
			}
			conn.Close()
		}
	})
	c := connect(t, sharing(address))
	watcher := st.Watch(t, c, client.SubscribeOptions{Filters: []string{"T"}})
	var last uint64
	count := 0
	for over := false; !over && count < 20_000; count++ {
		select {
		case <-enough:
			over = true
		default:
		}
		last = st.Publish(t, c, numbered("T", count, 100))
	}
	<-enough
	wantNumbered(t, watcher.Through(t, last), "T", count, 100)
	awaitShared(t, address, 2)
}
