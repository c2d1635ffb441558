package dial_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/problem"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/server"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// endless has no limit run out, so that only a comparison of servers can end a wait.
var endless = dial.Limits{Answer: time.Hour, Silence: time.Hour, Doubt: 10 * time.Millisecond, Grace: 10 * time.Millisecond}

func cables(t *testing.T) (address string, first, second *st.Proxy) {
	t.Parallel()
	address = st.Start(t, server.Options{Sync: server.SyncInterval}).Addr()
	return address, st.NewProxy(t, address), st.NewProxy(t, "")
}

func serversAt(t *testing.T, limits dial.Limits, addresses ...string) *dial.Servers {
	s := dial.NewServers(t.Context(), addresses, dial.Hello{})
	s.Limits = limits
	return s
}

func connect(t *testing.T, s *dial.Servers) *dial.Conn {
	t.Helper()
	c, err := s.Dial(st.Context(t), dial.Hello{})
	st.Check(t, err)
	context.AfterFunc(st.Context(t), func() { c.Close() })
	return c
}

func wantLost(t *testing.T, err error, why string) {
	t.Helper()
	if !problem.Has(err, problem.Unavailable) || !strings.Contains(err.Error(), why) {
		t.Fatalf("got %v, want it to say %q", err, why)
	}
}

func TestAMuteAddressHoldsUpNoneThatComesGoodLater(t *testing.T) {
	address, mute, late := cables(t)
	mute.Mute()
	go func() {
		for late.Accepted() < 3 && t.Context().Err() == nil {
			time.Sleep(time.Millisecond)
		}
		late.Point(address)
	}()
	if c := connect(t, serversAt(t, endless, mute.Addr(), late.Addr())); c.Address != late.Addr() {
		t.Errorf("connected to %s", c.Address)
	}
}

func TestAReadAndAWriteLeaveAMuteServerAndItsIdleConnections(t *testing.T) {
	for name, wait := range map[string]func(*dial.Conn) error{
		"read":  func(c *dial.Conn) error { _, _, err := c.Frames().Next(); return err },
		"write": func(c *dial.Conn) error { return c.Send(make([]byte, 64<<20)) },
	} {
		t.Run(name, func(t *testing.T) {
			address, first, second := cables(t)
			s := serversAt(t, endless, first.Addr(), second.Addr())
			idle, busy := connect(t, s), connect(t, s)
			if idle.Outdated() {
				t.Error("a connection is outdated though nothing has happened")
			}
			first.Mute()
			second.Point(address)
			if wantLost(t, wait(busy), "another is not"); !idle.Outdated() {
				t.Error("the idle connection would be used")
			}
		})
		t.Run(name+" with one address", func(t *testing.T) {
			_, only, _ := cables(t)
			limits := endless
			limits.Silence = 50 * time.Millisecond
			c := connect(t, serversAt(t, limits, only.Addr()))
			only.Mute()
			if err := wait(c); !problem.Has(err, problem.Unavailable) || strings.Contains(err.Error(), "closed") || only.Accepted() != 1 {
				t.Errorf("got %v, after %d connections", err, only.Accepted())
			}
		})
	}
}

func TestASilentConnectionIsKeptWhileItsServerAnswersOrNoOtherDoes(t *testing.T) {
	for _, mute := range []bool{false, true} {
		t.Run(fmt.Sprint("mute ", mute), func(t *testing.T) {
			address, first, second := cables(t)
			limits := endless
			if !mute {
				limits.Grace = time.Hour
			}
			c := connect(t, serversAt(t, limits, first.Addr(), second.Addr()))
			asked := func() bool { return first.Accepted() > 1 && st.Status(t, address).Connections > 1 }
			if mute {
				first.Mute()
				asked = func() bool { return second.Accepted() > 3 }
			} else {
				second.Point(address)
			}
			answered := make(chan error)
			go func() {
				_, _, err := c.Frames().Next()
				answered <- err
			}()
			st.Eventually(t, "it has asked around", asked)
			first.Unmute()
			st.Check(t, c.Send(wire.AppendFrame(nil, wire.KindAskLast)))
			st.Check(t, <-answered)
		})
	}
}

func TestAServerThatIsQuickToTurnRequestsDownDoesNotAlwaysBeatAFarOne(t *testing.T) {
	t.Parallel()
	greeter := func(delay time.Duration) string {
		mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(delay)
			w.Header().Set(wire.HeaderBus, "1")
			w.Header().Set(wire.HeaderMaxMessage, "1")
			w.WriteHeader(http.StatusSwitchingProtocols)
		}))
		t.Cleanup(mock.Close)
		return mock.Listener.Addr().String()
	}
	near, far := greeter(0), greeter(dial.Stagger*5/4)
	s := serversAt(t, endless, near, far)
	ctx, down := st.Context(t), dial.Outage{Servers: s}
	for c := connect(t, s); c.Address != far; c = connect(t, s) {
		st.Check(t, down.Pause(ctx, c, problem.New(problem.Unavailable, "it cannot reach the active node")))
	}
}

func TestALostConnectionAloneIsNoReasonToMoveOn(t *testing.T) {
	_, first, dead := cables(t)
	s := serversAt(t, endless, dead.Addr(), first.Addr())
	ctx, down := st.Context(t), dial.Outage{Servers: s}
	c := connect(t, s)
	// While it is preferred, the live address is dialled first, and the dead one only if that is slow.
	moves := func(faults ...error) (always bool) {
		for range 10 {
			down.End()
			for _, fault := range faults {
				st.Check(t, down.Pause(ctx, c, fault))
			}
			before := dead.Accepted()
			if c = connect(t, s); dead.Accepted() == before {
				return false
			}
		}
		return true
	}
	reset := c.Lost(errors.New("reset"))
	if once, twice := moves(reset), moves(reset, reset); once || !twice {
		t.Errorf("it moves on after one loss: %t; after two: %t", once, twice)
	}
}

func TestARefusalEndsARaceOnceEarlierAddressesHaveFailed(t *testing.T) {
	forbidden := problem.New(problem.Forbidden, "no such key")
	for _, slowResult := range []error{nil, problem.New(problem.Unavailable, "gone")} {
		refused := make(chan struct{})
		_, at, err := dial.Race[int]{Count: 3, HeadStart: 200 * time.Millisecond, Try: func(_ context.Context, at int) (int, error) {
			switch at {
			case 0:
				<-refused
				return 0, slowResult
			case 1:
				close(refused)
				return 0, forbidden
			}
			return 0, problem.New(problem.Unavailable, "gone")
		}}.Run(t.Context())
		if slowResult == nil && (err != nil || at != 0) || slowResult != nil && !errors.Is(err, forbidden) {
			t.Errorf("with %v from the slow one, got %d, %v", slowResult, at, err)
		}
	}
}

func TestALostConnectionIsNotTheEndOfTheData(t *testing.T) {
	if err := new(dial.Conn).Lost(io.EOF); errors.Is(err, io.EOF) || !dial.Passing(err) || dial.Said(err) {
		t.Errorf("%q passes for the end, or is not to be tried again", err)
	}
}

func TestEveryCauseThatAServerGivesIsTold(t *testing.T) {
	said := func(at, cause string) error { return problem.New(problem.Unavailable, "%s", cause).In("%s", at) }
	dead := problem.New(problem.Unavailable, "no server answers (%w)", errors.New("refused")).In("d")
	for want, faults := range map[string][]error{
		"d: no server answers (refused)":             {nil, dead},
		"a: no quorum":                               {dead, said("a", "no quorum"), said("b", "no quorum"), dead},
		"r: it has lost its upstream (a: no quorum)": {said("r", "it has lost its upstream"), said("a", "no quorum")},
	} {
		if got := dial.MostTelling(faults).Error(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
