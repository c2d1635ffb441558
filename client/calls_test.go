package client_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/client"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

// The connection is cut after each number of bytes in turn, so also just before and inside the answer.
func TestVoidMatchingIsNotRepeatedWhenItsAnswerIsLost(t *testing.T) {
	t.Parallel()
	s, ctx := st.Start(t, server.Options{Sync: server.SyncInterval}), st.Context(t)
	cable, direct := st.NewProxy(t, s.Addr()), st.Connect(t, s.Addr(), "direct")
	c := st.Connect(t, cable.Addr(), "voider")
	var unknown []string
	for allowance, cut := int64(0), true; cut; allowance++ {
		filter := fmt.Sprint("Stock/s/", allowance)
		stored := st.Publish(t, direct, st.JSON(filter+"/a", "1"))
		connections := 0
		cable.Ration(func() (toServer, toClient int64) {
			if connections++; connections > 1 {
				return st.Endless, st.Endless
			}
			return st.Endless, allowance
		})
		before := cable.Accepted()
		ack, err := c.VoidMatching(ctx, filter)
		switch {
		case errors.Is(err, client.ErrOutcomeUnknown):
			if unknown = append(unknown, filter); cable.Accepted() > before+1 {
				t.Fatalf("cut after %d bytes: it connected again", allowance)
			}
		case err != nil || ack.First <= stored || ack.Last != ack.First: // a second attempt would find nothing
			t.Fatalf("cut after %d bytes: got %+v, %v", allowance, ack, err)
		default:
			cut = cable.Accepted() > before+1
		}
	}
	if len(unknown) == 0 || len(st.Log(t, direct, unknown...)) == len(unknown) {
		t.Errorf("no void was stored and its answer lost, among %v", unknown)
	}
}

func TestVoidMatchingRidesOutARestartThatCameBeforeIt(t *testing.T) {
	t.Parallel()
	s, ctx := st.StartLasting(t, server.Options{Sync: server.SyncInterval}), st.Context(t)
	c := st.Connect(t, s.Addr(), "voider")
	st.Publish(t, c, st.JSON("Stock/s/g/a", "1"))
	_, err := c.Applications(ctx) // leaves an idle connection
	st.Check(t, err)
	s.Restart(t)
	if ack, err := c.VoidMatching(ctx, "Stock"); err != nil || ack.First == 0 {
		t.Errorf("got %+v, %v", ack, err)
	}
}

func TestARequestPastTheLimitIsRefusedAndNeverRetried(t *testing.T) {
	ctx, address, owner := newBus(t)
	topic := message.MustParseTopic("Note/a/b/c")
	st.Publish(t, owner, st.JSON(topic.String(), "{}").WithEditable(true))
	proxy := st.NewProxy(t, address)
	c, long := st.Connect(t, proxy.Addr(), "asker"), strings.Repeat("x", wire.MaxRequestBytes)

	_, err := c.Edit(ctx, client.Edit{Topic: topic, Patch: message.JSON([]byte(`{"text":"` + long + `"}`))})
	st.Refused(t, err, client.ErrTooLarge)
	_, err = c.Snapshot(ctx, client.SnapshotOptions{Where: "payload.text == '" + long + "'"})
	st.Refused(t, err, client.ErrTooLarge)
	if proxy.Accepted() != 1 {
		t.Errorf("it made %d connections", proxy.Accepted())
	}
}
