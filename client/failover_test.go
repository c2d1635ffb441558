package client_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/dial"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

// connectTo returns a client that is quick to doubt, and that no time limit ever frees
// from a mute server. It starts at the first proxy, however slow the machine.
func connectTo(t *testing.T, options client.Options, first *st.Proxy, others ...*st.Proxy) *client.Client {
	t.Helper()
	options.Servers = []string{first.Addr()}
	for _, other := range others {
		options.Servers = append(options.Servers, other.Addr())
		other.Mute()
		defer other.Unmute()
	}
	c := st.ConnectWith(t, options)
	c.SetLimits(dial.Limits{Answer: time.Hour, Silence: time.Hour, Doubt: 50 * time.Millisecond, Grace: 50 * time.Millisecond})
	return c
}

func relayOf(t *testing.T, upstream string) string {
	t.Helper()
	r, err := server.StartRelay(st.Context(t), server.RelayOptions{Upstream: []string{upstream}})
	st.Check(t, err)
	t.Cleanup(func() { _ = r.Close() })
	return r.Addr()
}

// refusing answers every handshake as a node does that is out of touch.
func refusing(t *testing.T, cause string) (address string, asked *atomic.Int32) {
	asked = new(atomic.Int32)
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		http.Error(w, fmt.Sprintf(`{"problems":[{"code":"unavailable","cause":%q}]}`, cause), http.StatusServiceUnavailable)
	}))
	t.Cleanup(mock.Close)
	return mock.Listener.Addr().String(), asked
}

func certificate() (forServer, forClient *tls.Config) {
	mock := httptest.NewTLSServer(nil)
	defer mock.Close()
	return &tls.Config{Certificates: mock.TLS.Certificates}, mock.Client().Transport.(*http.Transport).TLSClientConfig
}

func TestAMuteServerIsLeftWithNothingLostOrRepeated(t *testing.T) {
	t.Parallel()
	for _, secure := range []bool{false, true} {
		t.Run(fmt.Sprint("TLS ", secure), func(t *testing.T) {
			t.Parallel()
			serving, options := server.Options{Sync: server.SyncInterval}, client.Options{Application: "app"}
			if secure {
				serving.TLS, options.TLS = certificate()
			}
			ctx, address := st.Context(t), st.Start(t, serving).Addr()
			cables := []*st.Proxy{st.NewProxy(t, address), st.NewProxy(t, address)}
			c := connectTo(t, options, cables[0], cables[1])
			watcher := st.Watch(t, c, client.SubscribeOptions{})
			var want []string
			var last uint64
			for round := range 4 {
				// The second round sends more than sockets hold, so its writes block.
				padding := strings.Repeat(" ", round%3%2*32<<10)
				for n := range 400 {
					if n == 20 {
						cables[round%2].Mute()
					}
					_, err := c.Send(ctx, message.New(message.MustParseTopic("T/a/b/c"), message.Bytes(fmt.Append(nil, len(want), padding))))
					st.Check(t, err)
					want = append(want, fmt.Sprint(len(want)))
				}
				st.Check(t, c.Flush(ctx))
				last = version(t, c, "T/a/b/c") // idle connections lead to the mute one
				watcher.Through(t, last)
				cables[round%2].Unmute() // what it held arrives late
			}
			numbers := func(m message.Message) string { return strings.TrimSpace(string(m.Payload().Bytes())) }
			st.Equal(t, "the stream", st.Map(watcher.Through(t, last), numbers), want)
			st.Equal(t, "the journal", st.Map(st.Log(t, c), numbers), want)
		})
	}
}

func TestAPublisherLeavesARelayThatCannotReachTheServer(t *testing.T) {
	t.Parallel()
	_, address, direct := newBus(t)
	uplink, good := st.NewProxy(t, address), st.NewProxy(t, address)
	toRelay := st.NewProxy(t, relayOf(t, uplink.Addr()))
	c := connectTo(t, client.Options{Timeout: -1}, toRelay, good)
	uplink.Point("")
	st.Publish(t, c, st.JSON("T/a/b/c", "1"))
	st.Equal(t, "the journal", st.Payloads(st.Log(t, direct)), []string{"1"})
}

func TestAPublisherLeavesAServerThatSpeaksAndAnswersNothing(t *testing.T) {
	t.Parallel()
	_, address, direct := newBus(t)
	first, second := st.NewProxy(t, address), st.NewProxy(t, "")
	c := connectTo(t, client.Options{}, first, second)
	c.SetLimits(dial.Limits{Answer: time.Hour, Silence: 2 * time.Hour, Doubt: time.Hour})
	st.Publish(t, c, st.JSON("T/a/b/c", "1"))
	first.Deafen()
	second.Point(address)
	st.Publish(t, c, st.JSON("T/a/b/c", "2"))
	st.Equal(t, "the journal", st.Payloads(st.Log(t, direct)), []string{"1", "2"})
}

func TestASubscriberLeavesARelayThatIsCutOff(t *testing.T) {
	t.Parallel()
	_, address, direct := newBus(t)
	uplink := st.NewProxy(t, address)
	toRelay, other := st.NewProxy(t, relayOf(t, uplink.Addr())), st.NewProxy(t, "")
	c := st.ConnectWith(t, client.Options{Servers: []string{toRelay.Addr(), other.Addr()}})
	watcher := st.Watch(t, c, client.SubscribeOptions{})
	watcher.Through(t, st.Publish(t, direct, st.JSON("T/a/b/c", "1")))
	uplink.Point("")
	other.Point(address)
	st.Equal(t, "the stream", st.Payloads(watcher.Through(t, st.Publish(t, direct, st.JSON("T/a/b/c", "2")))), []string{"1", "2"})
}

func TestAnOutageIsBlamedOnWhatAServerSays(t *testing.T) {
	t.Parallel()
	ctx, address, _ := newBus(t)
	node, _ := refusing(t, "NATS has no quorum")
	before, between, after := st.NewProxy(t, address), st.NewProxy(t, node), st.NewProxy(t, "")
	c := st.ConnectWith(t, client.Options{Servers: []string{before.Addr(), between.Addr(), after.Addr()}, Timeout: 200 * time.Millisecond})
	before.Point("")
	_, err := c.Publish(ctx, st.JSON("T/a/b/c", "1"))
	if st.Refused(t, err, client.ErrUnavailable); !strings.HasPrefix(err.Error(), between.Addr()+": NATS has no quorum, for 200ms") {
		t.Errorf("got %q", err)
	}
}

func TestConnectRidesOutATakeoverAndNotAnAbsence(t *testing.T) {
	t.Parallel()
	ctx, address, _ := newBus(t)
	node, asked := refusing(t, "it is taking over")
	dead, standby := st.NewProxy(t, ""), st.NewProxy(t, "")
	options := client.Options{Servers: []string{dead.Addr(), standby.Addr()}, Timeout: -1}
	_, err := client.Connect(ctx, options)
	st.Refused(t, err, client.ErrUnavailable)

	standby.Point(node)
	connected := make(chan error, 1)
	go func() {
		c, err := client.Connect(ctx, options)
		if err == nil {
			err = c.Close()
		}
		connected <- err
	}()
	st.Eventually(t, "it has been turned down a few times", func() bool { return asked.Load() > 3 || len(connected) > 0 })
	standby.Point(address)
	st.Check(t, <-connected)
}

// twoEpochs returns a server, and a relay that was cut off from it before it restarted.
func twoEpochs(t *testing.T) (present, behind string) {
	s := st.StartLasting(t, server.Options{})
	st.Publish(t, st.Connect(t, s.Addr(), "early"), st.JSON("T/a/b/c", "1"))
	uplink := st.NewProxy(t, s.Addr())
	behind = relayOf(t, uplink.Addr())
	uplink.Point("")
	s.Restart(t)
	return s.Addr(), behind
}

func TestARelayInAnEarlierEpochIsWaitedOutWhicheverWasMetFirst(t *testing.T) {
	t.Parallel()
	present, behind := twoEpochs(t)
	ctx, good, stale := st.Context(t), st.NewProxy(t, present), st.NewProxy(t, "")
	c := st.ConnectWith(t, client.Options{Servers: []string{good.Addr(), stale.Addr()}, Timeout: -1})
	watcher := st.Watch(t, c, client.SubscribeOptions{})
	written := st.Publish(t, c, st.JSON("T/a/b/c", "2"))
	watcher.Through(t, written)

	stale.Point(behind)
	good.Point("")
	read := make(chan string, 1)
	go func() {
		m, _, err := c.Get(ctx, message.MustParseTopic("T/a/b/c"))
		read <- fmt.Sprint(m.Payload(), err)
	}()
	st.Eventually(t, "the relay has been tried often", func() bool { return stale.Accepted() > 20 || len(read) > 0 })
	good.Point(present)
	if got := <-read; got != "2 <nil>" {
		t.Errorf("after writing 2 it read %s", got)
	}
	st.Equal(t, "the stream", st.Payloads(watcher.Through(t, st.Publish(t, c, st.JSON("T/a/b/c", "3")))), []string{"1", "2", "3"})
}

// fork returns two servers of one bus, in epochs that know nothing of each other.
func fork(t *testing.T) (one, other string) {
	st.OnlyOnFiles(t, "it copies the data folder")
	s := st.StartLasting(t, server.Options{})
	c := st.Connect(t, s.Addr(), "early")
	st.Publish(t, c, st.JSON("T/a/b/c", "1"))
	st.Check(t, c.Close())
	st.Check(t, s.Server.Close())
	copied := t.TempDir()
	st.Check(t, os.CopyFS(copied, os.DirFS(s.Options.DataDir)))
	return st.Start(t, s.Options).Addr(), st.Start(t, server.Options{DataDir: copied}).Addr()
}

func TestAPositionIsNotLostWhileAnotherAddressHasIt(t *testing.T) {
	t.Parallel()
	active, deposed := fork(t)
	ctx, direct := st.Context(t), st.Connect(t, active, "direct")
	st.Publish(t, direct, st.JSON("T/a/b/c", "2"))
	snapshot, err := direct.Snapshot(ctx, client.SnapshotOptions{})
	st.Check(t, err)
	after := client.SubscribeOptions{After: snapshot.Position()}

	second := st.NewProxy(t, "")
	c := st.ConnectWith(t, client.Options{Servers: []string{deposed, second.Addr()}})
	_, err = c.Subscribe(ctx, after)
	st.Refused(t, err, client.ErrPositionLost)
	second.Point(active)
	watcher := st.Watch(t, c, after)
	st.Equal(t, "the stream", st.Payloads(watcher.Through(t, st.Publish(t, direct, st.JSON("T/a/b/c", "3")))), []string{"3"})
}

func TestAWriteThatARestoreTookHoldsUpNoRead(t *testing.T) {
	t.Parallel()
	original, restored := fork(t)
	cable := st.NewProxy(t, original)
	c := st.Connect(t, cable.Addr(), "app")
	st.Publish(t, c, st.JSON("T/a/b/c", "2"))
	cable.Point(restored)
	st.Equal(t, "the journal", st.Payloads(st.Log(t, c)), []string{"1"})
}

func TestATermAGroupAndEditsMoveOverToANewEpoch(t *testing.T) {
	t.Parallel()
	s, ctx := st.StartLasting(t, server.Options{}), st.Context(t)
	first, second := st.NewProxy(t, s.Server.Addr()), st.NewProxy(t, "")
	c := connectTo(t, client.Options{Application: "pricer"}, first, second)
	member := st.Watch(t, c, client.SubscribeOptions{Filters: []string{"T"}, Group: "g"})
	st.Check(t, c.Lead(ctx, client.LeadOptions{Lease: 5 * time.Minute}, func(leading context.Context, term client.Term) error {
		go term.Client.HandleEdits(leading, func(r *client.EditRequest) error { //nolint:errcheck // the edit shows it
			_, err := r.Accept(leading, r.Proposed)
			return err
		})
		value := st.JSON("T/a/b/c", `{"n":1}`).WithEditable(true)
		member.Through(t, st.Publish(t, term.Client, value))

		first.Mute()
		s.Restart(t)
		second.Point(s.Server.Addr())
		edited, err := c.Edit(ctx, client.Edit{Topic: value.Topic(), Patch: message.JSON([]byte(`{"n":2}`)), Timeout: time.Minute})
		st.Check(t, err)
		st.Publish(t, term.Client, st.JSON("U/a/b/c", "1"))
		// A group may be handed again what it had yet to acknowledge.
		if got := st.Payloads(member.Through(t, number(edited))); got[len(got)-1] != `{"n":2}` {
			t.Errorf("the member got %q", got)
		}
		return nil
	}))
	st.Equal(t, "the journal", st.Payloads(st.Log(t, c, "T")), []string{`{"n":1}`, `{"n":2}`})
}
