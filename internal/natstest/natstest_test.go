package natstest_test

import (
	"encoding/json"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ordo-bus/ordo/internal/natstest"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func connect(t *testing.T, url string) *nats.Conn {
	t.Helper()
	conn := must(nats.Connect(url, nats.NoReconnect(), nats.Timeout(time.Minute)))(t)
	t.Cleanup(conn.Close)
	return conn
}

func createStream(t *testing.T, url string, replicas int) jetstream.Stream {
	t.Helper()
	js := must(jetstream.New(connect(t, url), jetstream.WithDefaultTimeout(time.Minute)))(t)
	return must(js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "s", Subjects: []string{"s.>"}, Replicas: replicas}))(t)
}

func TestTheOrdoBinaryHasNoNATSServer(t *testing.T) {
	packages := strings.Fields(string(must(exec.Command("go", "list", "-deps", "../../cmd/ordo").Output())(t)))
	if !slices.Contains(packages, "github.com/ordo-bus/ordo/server") {
		t.Fatalf("these are not ordo's packages: %v", packages)
	}
	for _, name := range packages {
		if strings.Contains(name, "nats-io/nats-server") || strings.HasSuffix(name, "/natstest") {
			t.Errorf("ordo links %s", name)
		}
	}
}

func TestARestartedServerHasItsPortAndItsMessages(t *testing.T) {
	t.Parallel()
	cluster := natstest.Start(t, natstest.Options{})
	createStream(t, cluster.URL(), 1)
	must(connect(t, cluster.URL()).Request("s.a", []byte("kept"), time.Minute))(t)
	cluster.Stop(0)
	if conn, err := nats.Connect(cluster.URL()); err == nil {
		conn.Close()
		t.Fatal("a stopped server took a connection")
	}
	cluster.Restart(0)
	stored := must(createStream(t, cluster.URL(), 1).GetMsg(t.Context(), 1))(t)
	if string(stored.Data) != "kept" || cluster.Leader("s") != 0 {
		t.Fatalf("stored %q, led by %d", stored.Data, cluster.Leader("s"))
	}
}

func TestAClusterElectsAnotherLeader(t *testing.T) {
	t.Parallel()
	cluster := natstest.Start(t, natstest.Options{Servers: 3})
	createStream(t, cluster.URL(), 3)
	first := cluster.Leader("s")
	cluster.Stop(first)
	if second := cluster.Leader("s"); second == first {
		t.Fatalf("stopped server %d still leads", first)
	}
}

func TestHeldPublishesAreReleasedInAnyOrderAfterTheClientHasGone(t *testing.T) {
	t.Parallel()
	cluster := natstest.Start(t, natstest.Options{})
	stream := createStream(t, cluster.URL(), 1)
	proxy := natstest.NewProxy(t, cluster.URL())
	conn := connect(t, proxy.URL())
	proxy.Hold("s.held")
	body := "\r\nPUB s.held 1\r\n" + strings.Repeat("x", 200<<10)
	for _, expected := range []string{"1", "2"} {
		slot := &nats.Msg{Subject: "s.held", Reply: nats.NewInbox(), Header: nats.Header{nats.ExpectedLastSeqHdr: {expected}}, Data: []byte(body)}
		must(0, conn.PublishMsg(slot))(t)
	}
	must(conn.Request("s.passed", []byte(body), time.Minute))(t)
	conn.Close()
	proxy.Cut()

	held := proxy.Held()
	if len(held) != 2 {
		t.Fatalf("%d are held", len(held))
	}
	if expected, ok := held[1].Expects(); expected != 2 || !ok {
		t.Fatalf("the second expects %d, %t", expected, ok)
	}
	var stored []uint64
	for _, i := range []int{1, 0, 1} {
		var ack jetstream.PubAck
		must(0, json.Unmarshal(must(proxy.Release(t.Context(), held[i]))(t).Data, &ack))(t)
		stored = append(stored, ack.Sequence)
	}
	if !slices.Equal(stored, []uint64{0, 2, 3}) || len(proxy.Held()) != 0 {
		t.Fatalf("stored as %v, and %d are still held", stored, len(proxy.Held()))
	}
	if last := must(stream.GetMsg(t.Context(), 3))(t); string(last.Data) != body {
		t.Fatal("the body changed")
	}
}

func TestABlackHoleDelaysAndACutEnds(t *testing.T) {
	t.Parallel()
	cluster := natstest.Start(t, natstest.Options{})
	proxy := natstest.NewProxy(t, cluster.URL())
	direct, proxied := connect(t, cluster.URL()), connect(t, proxy.URL())
	arrivals := must(direct.SubscribeSync("late"))(t)
	must(0, direct.Flush())(t)

	proxy.BlackHole()
	proxy.Hold("held")
	must(0, errors.Join(proxied.Publish("late", nil), proxied.Publish("held", nil)))(t)
	eventually(t, "the publish to be held", func() bool { return len(proxy.Held()) == 1 })
	if _, err := arrivals.NextMsg(50 * time.Millisecond); !errors.Is(err, nats.ErrTimeout) {
		t.Fatalf("through a black hole: %v", err)
	}
	proxy.Heal()
	must(arrivals.NextMsg(time.Minute))(t)

	proxy.Cut()
	eventually(t, "the connection to end", proxied.IsClosed)
	if conn, err := nats.Connect(proxy.URL()); err == nil {
		conn.Close()
		t.Fatal("a cut link took a connection")
	}
	proxy.Heal()
	must(0, connect(t, proxy.URL()).Flush())(t)
}
