package shm

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/nettest"

	"github.com/ordo-bus/ordo/internal/idle"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func sockets(t testing.TB) (client, server net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	client, err = net.Dial("tcp", listener.Addr().String())
	check(t, err)
	server, err = listener.Accept()
	check(t, err)
	t.Cleanup(func() { _, _ = client.Close(), server.Close() })
	return client, server
}

// negotiate makes an offer, and has the client answer what reaches it.
func negotiate(t testing.TB, reaches func(*Offer) string) (client, server net.Conn) {
	t.Helper()
	client, server = sockets(t)
	offer := NewOffer(server, Request(client))
	var settling sync.WaitGroup
	var failure error
	settling.Go(func() { server, failure = offer.Settle() })
	client, err := Take(t.Context(), client, reaches(offer))
	settling.Wait()
	check(t, errors.Join(err, failure))
	t.Cleanup(func() { _, _ = client.Close(), server.Close() })
	return client, server
}

func pair(t testing.TB, strategy idle.Strategy) (client, server *Conn) {
	t.Helper()
	near, far := negotiate(t, (*Offer).Text)
	client, server = near.(*Conn), far.(*Conn)
	client.SetIdle(strategy)
	server.SetIdle(strategy)
	return client, server
}

func eachStrategy(t *testing.T, test func(*testing.T, idle.Strategy)) {
	for name, strategy := range map[string]idle.Strategy{"park": idle.Park, "spin": idle.Spin} {
		t.Run(name, func(t *testing.T) { test(t, strategy) })
	}
}

func TestItIsANetConn(t *testing.T) {
	eachStrategy(t, func(t *testing.T, strategy idle.Strategy) {
		t.Parallel()
		nettest.TestConn(t, func() (_, _ net.Conn, stop func(), _ error) {
			client, server := pair(t, strategy)
			return client, server, func() { _, _ = client.Close(), server.Close() }, nil
		})
	})
}

func TestBytesSurviveManyLapsInPiecesOfAnySize(t *testing.T) {
	sent := make([]byte, 12*ringBytes+13)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(sent)
	inPieces := func(seed uint64, all []byte, move func([]byte) (int, error)) {
		for random := rand.New(rand.NewPCG(seed, 0)); len(all) > 0; {
			n, err := move(all[:min(len(all), 1+random.IntN(1<<random.IntN(21)))])
			if all = all[n:]; err != nil {
				t.Error(err)
				return
			}
		}
	}
	eachStrategy(t, func(t *testing.T, strategy idle.Strategy) {
		client, server := pair(t, strategy)
		got := make([]byte, len(sent))
		var others sync.WaitGroup
		others.Go(func() { inPieces(1, sent, client.Write) })
		others.Go(func() { _, _ = io.CopyN(server, server, int64(len(sent))) })
		inPieces(2, got, client.Read)
		if others.Wait(); !bytes.Equal(got, sent) {
			t.Error("the echo differs")
		}
	})
}

func TestWhatWasWrittenOutlastsItsWriter(t *testing.T) {
	for name, end := range map[string]func(*Conn) error{"Close": (*Conn).Close, "CloseWrite": (*Conn).CloseWrite} {
		client, server := pair(t, idle.Park)
		_, err := io.WriteString(server, "last words")
		check(t, errors.Join(err, end(server)))
		if got, err := io.ReadAll(client); string(got) != "last words" || err != nil {
			t.Errorf("after %s the peer read %q, %v", name, got, err)
		}
		if _, err := server.Write([]byte{1}); err == nil {
			t.Errorf("a write worked after %s", name)
		}
	}
}

// A group's member learns from a failed write that its topics may be another's.
func TestWritesFailOnceThePeerHasGoneThoughThereIsRoom(t *testing.T) {
	client, server := pair(t, idle.Park)
	check(t, server.Close())
	eventually(t, "a write fails", func() bool {
		_, err := client.Write([]byte{1})
		return err != nil
	})
}

func TestWriteAtOnceTakesWhatFits(t *testing.T) {
	client, server := pair(t, idle.Park)
	data := make([]byte, ringBytes+100)
	first, full := server.WriteAtOnce(data), server.WriteAtOnce(data)
	_, err := io.ReadFull(client, data[:7])
	check(t, err)
	if later := server.WriteAtOnce(data); first != ringBytes || full != 0 || later != 7 {
		t.Errorf("it took %d, %d and %d bytes", first, full, later)
	}
}

func TestACursorOutOfRangeIsRefusedForGood(t *testing.T) {
	for _, wrong := range []uint64{9, 10 + ringBytes + 1, 1 << 63, 1<<64 - 1} {
		client, server := pair(t, idle.Park)
		data := make([]byte, ringBytes)
		client.WriteAtOnce(data[:10])
		_, err := server.Read(data)
		check(t, err)
		for _, cursor := range []uint64{wrong, 11} {
			client.out.own.cursor.Store(cursor)
			if n, err := server.Read(data); n != 0 || !errors.Is(err, errScribbled) {
				t.Errorf("after the writer's cursor %d a read gave %d, %v", wrong, n, err)
			}
		}
	}
	for _, wrong := range []uint64{ringBytes + 1, 1 << 63, 1<<64 - 1} {
		client, server := pair(t, idle.Park)
		server.WriteAtOnce(make([]byte, ringBytes))
		client.in.own.cursor.Store(wrong)
		if n, err := server.Write([]byte{1}); n != 0 || !errors.Is(err, errScribbled) {
			t.Errorf("after the reader's cursor %d a write gave %d, %v", wrong, n, err)
		}
	}
}

func TestAnEndDoesNotBelieveItsOwnCursorInTheMemory(t *testing.T) {
	client, server := pair(t, idle.Park)
	client.WriteAtOnce([]byte("abc"))
	client.out.peer.cursor.Store(2)
	got := make([]byte, 9)
	if n, err := server.Read(got); string(got[:n]) != "abc" {
		t.Errorf("it read %q, %v", got[:n], err)
	}
}

func TestAFloodOfBellsEndsTheConnection(t *testing.T) {
	client, server := pair(t, idle.Park)
	_, err := client.out.bell.Write(make([]byte, 100))
	check(t, err)
	if _, err := server.Read(make([]byte, 1)); !errors.Is(err, errFlooded) {
		t.Errorf("got %v", err)
	}
}

func TestAPeerThatAsksForBellsAndHearsNoneStopsNoWrite(t *testing.T) {
	client, server := pair(t, idle.Park)
	for i := range 5000 { // far more than a socket holds
		client.in.own.asleep.Store(1)
		if server.WriteAtOnce([]byte{1}) != 1 {
			t.Fatalf("write %d took nothing", i)
		}
	}
}

func TestASleeperWakesOnlyForItsBytes(t *testing.T) {
	client, server := pair(t, idle.Park)
	var wakings atomic.Int32
	server.in.work = func(fd uintptr) bool {
		defer wakings.Add(1)
		return server.in.read(fd)
	}
	got := make([]byte, 1)
	check(t, server.SetReadDeadline(time.Now().Add(50*time.Millisecond)))
	// The poller may still hold word of the hand-over.
	if _, err := server.Read(got); !errors.Is(err, os.ErrDeadlineExceeded) || wakings.Load() > 2 {
		t.Fatalf("an idle read looked %d times, and gave %v", wakings.Load(), err)
	}
	check(t, server.SetReadDeadline(time.Time{}))
	before := wakings.Load()
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		eventually(t, "the reader sleeps", func() bool { return wakings.Load() > before })
		client.WriteAtOnce([]byte{7})
	})
	if _, err := server.Read(got); err != nil || got[0] != 7 {
		t.Errorf("it read %v, %v", got, err)
	}
}

func TestAPeerThatIsAwakeCostsNoBellAndNoAllocation(t *testing.T) {
	client, server := pair(t, idle.Spin)
	data := make([]byte, 1000)
	allocations := testing.AllocsPerRun(2000, func() {
		_, _ = client.Write(data)
		_, _ = server.Read(data)
	})
	bells := 0
	for _, e := range []*end{&server.in, &client.out} {
		check(t, e.raw.Control(func(fd uintptr) {
			n, _ := hearBells(fd)
			bells += n
		}))
	}
	if allocations != 0 || bells != 0 || server.in.at != 2001*1000 {
		t.Errorf("%d bytes took %d bells, and %v allocations a message", server.in.at, bells, allocations)
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	for _, name := range []string{"park", "spin"} {
		b.Run(name, func(b *testing.B) {
			client, server := pair(b, map[string]idle.Strategy{"spin": idle.Spin}[name])
			go func() { _, _ = io.Copy(server, server) }()
			for data := make([]byte, 200); b.Loop(); {
				_, _ = client.Write(data)
				_, _ = io.ReadFull(client, data)
			}
		})
	}
}

func BenchmarkStream(b *testing.B) {
	client, server := pair(b, idle.Park)
	go func() { _, _ = io.CopyBuffer(struct{ io.Writer }{io.Discard}, server, make([]byte, 256<<10)) }()
	data := make([]byte, 256<<10)
	for b.SetBytes(int64(len(data))); b.Loop(); {
		_, _ = client.Write(data)
	}
}

func BenchmarkHandOver(b *testing.B) {
	for b.Loop() {
		client, server := pair(b, idle.Park)
		_, _ = client.Close(), server.Close()
	}
}
