package idle

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pair returns a socket that reads by the strategy, and its plain peer.
func pair(t *testing.T, s Strategy) (near, far net.Conn) {
	cores.clearAt.Store(0)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	far, err = net.Dial("tcp", listener.Addr().String())
	check(t, err)
	near, err = listener.Accept()
	check(t, err)
	t.Cleanup(func() { near.Close(); far.Close() })
	check(t, errors.Join(near.SetDeadline(time.Now().Add(time.Minute)), far.SetDeadline(time.Now().Add(time.Minute))))
	return s.Conn(near), far
}

// looks returns how often a strategy looks at what is ready the third time.
func looks(s Strategy) (count int) {
	(&Waiter{Strategy: s}).Await(func() bool { count++; return count == 3 })
	return count
}

func TestEachStrategyPollsAsLongAsItSays(t *testing.T) {
	cores.clearAt.Store(0)
	if park, spin := looks(Park), looks(Spin); park != 1 || spin != 3 {
		t.Errorf("Park looked %d times, and Spin %d", park, spin)
	}
	if (&Waiter{Strategy: Yield}).Await(func() bool { return false }) || pollers.Load() != 0 {
		t.Errorf("Yield found what never came, or is still counted among %d", pollers.Load())
	}
}

func TestNobodyPollsInACrowdOrOnBusyCores(t *testing.T) {
	cores.clearAt.Store(0)
	pollers.Add(1 << 20)
	crowded := looks(Spin)
	pollers.Add(-1 << 20)
	cores.clearAt.Store(int64(clock() + time.Hour))
	if busy := looks(Spin); crowded != 1 || busy != 1 {
		t.Errorf("it looked %d times in a crowd, and %d on busy cores", crowded, busy)
	}
}

func TestOnlyLastingContentionStopsPolling(t *testing.T) {
	var c contention
	now := time.Hour
	lose := func(absence, every time.Duration) bool {
		for range 100 {
			now += every
			c.away(now, absence)
		}
		return c.contended(now)
	}
	if lose(100*time.Microsecond, 100*time.Microsecond) || lose(2*time.Millisecond, 100*time.Millisecond) || lose(time.Minute, time.Minute) {
		t.Error("short or rare absences count as contention")
	}
	if !lose(3*time.Millisecond, 6*time.Millisecond) {
		t.Error("losing half of the time does not")
	}
	if c.contended(now + lossRatio*longestSlice) {
		t.Error("polling is not tried again")
	}
}

func TestACheckWakesThoseWhoSleepOnSockets(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	near, far := pair(t, Park)
	read := make(chan error, 1)
	go func() {
		_, err := near.Read(make([]byte, 1))
		read <- err
	}()
	runtime.Gosched()
	_, err := far.Write([]byte{1})
	check(t, err)
	// Only a pass through the netpoller ends a sleep in time.
	for began, checked := time.Now(), false; !checked || len(read) == 0; checked = network.sleep() || checked {
		if time.Since(began) > time.Minute {
			t.Fatalf("a check succeeded: %t; the sleeper woke: %t", checked, len(read) > 0)
		}
	}
	check(t, <-read)
}

func TestManyPollersOnFewProcessorsCarryEveryByte(t *testing.T) {
	for _, processors := range []int{1, 2} {
		before := runtime.GOMAXPROCS(processors)
		var all sync.WaitGroup
		for seed := range uint64(12) {
			near, far := pair(t, Yield+Strategy(seed%2))
			all.Go(func() { _, _ = io.Copy(far, struct{ io.Reader }{far}) }) // the other end finds any fault
			all.Go(func() {
				defer near.Close()
				random := rand.New(rand.NewPCG(seed, 0))
				for round := range 30 {
					sent := bytes.Repeat([]byte{byte(round)}, 1+random.IntN(1<<random.IntN(16)))
					got := make([]byte, len(sent))
					_, wrote := near.Write(sent)
					if _, err := io.ReadFull(near, got); wrote != nil || err != nil || !bytes.Equal(got, sent) {
						t.Errorf("seed %d, round %d: the echo differs (%v, %v)", seed, round, wrote, err)
						return
					}
				}
			})
		}
		all.Wait()
		runtime.GOMAXPROCS(before)
	}
}

func TestAPolledReadEndsAsAnyOtherDoes(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(near, far net.Conn) error
		want error
	}{
		"a byte":     {func(_, far net.Conn) error { _, err := far.Write([]byte{1}); return err }, nil},
		"a deadline": {func(near, _ net.Conn) error { return near.SetReadDeadline(time.Now()) }, os.ErrDeadlineExceeded},
		"its close":  {func(near, _ net.Conn) error { return near.Close() }, net.ErrClosed},
		"the peer's": {func(_, far net.Conn) error { return far.Close() }, io.EOF},
		"a reset":    {func(_, far net.Conn) error { return errors.Join(far.(*net.TCPConn).SetLinger(0), far.Close()) }, syscall.ECONNRESET},
	} {
		// By then Yield has gone to sleep, unless the machine is slow, and Spin has not.
		const later = 20 * shortWait
		for _, s := range []Strategy{Yield, Spin} {
			near, far := pair(t, s)
			ended := make(chan error, 1)
			time.AfterFunc(later, func() { ended <- c.end(near, far) })
			if _, err := near.Read(make([]byte, 8)); !errors.Is(err, c.want) {
				t.Errorf("%s, strategy %d: got %v, want %v", name, s, err, c.want)
			}
			check(t, <-ended)
		}
	}
}

func TestAPolledReadAllocatesNothing(t *testing.T) {
	near, far := pair(t, Spin)
	go func() { _, _ = io.Copy(struct{ io.Writer }{far}, struct{ io.Reader }{far}) }() // until it is closed
	one := make([]byte, 1)
	if allocations := testing.AllocsPerRun(200, func() {
		_, err := near.Write(one)
		check(t, err)
		_, err = near.Read(one)
		check(t, err)
	}); allocations != 0 {
		t.Errorf("each took %v allocations", allocations)
	}
}
