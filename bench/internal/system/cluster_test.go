package system

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// fakeNode answers each request for its status with what status gives.
func fakeNode(t *testing.T, role string, status func() (epoch, sequenceNumber int64)) *member {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		epoch, sequenceNumber := status()
		_, _ = fmt.Fprintf(w, `{"epoch":"%d","sequenceNumber":%d,"cluster":{"role":%q,"ready":true}}`, epoch, sequenceNumber, role)
	}))
	t.Cleanup(server.Close)
	return &member{name: role, address: server.Listener.Addr().String()}
}

func TestATakeoverFailsAnUndisturbedRun(t *testing.T) {
	var epoch atomic.Int64
	cluster := &Cluster{nodes: ordoNodes{fakeNode(t, "active", func() (int64, int64) { return epoch.Load(), 0 })}}
	if err := cluster.Undisturbed(t.Context(), func() error { return nil }); err != nil {
		t.Errorf("with no takeover: %v", err)
	}
	err := cluster.Undisturbed(t.Context(), func() error {
		epoch.Add(1)
		return nil
	})
	if err == nil || !strings.Contains(err.Error(), "takeover") {
		t.Errorf("got %v", err)
	}
}

func TestAStandbyIsAwaitedUntilItHasCaughtUp(t *testing.T) {
	var reached atomic.Int64
	cluster := &Cluster{nodes: ordoNodes{
		fakeNode(t, "standby", func() (int64, int64) { return 1, reached.Add(1) }),
		fakeNode(t, "active", func() (int64, int64) { return 1, 5 }),
	}}
	if err := cluster.AwaitStandby(t.Context()); err != nil || reached.Load() != 5 {
		t.Errorf("the wait ended with the standby at %d of 5 (error %v)", reached.Load(), err)
	}
}

func TestTwoActiveNodesAreNotAWholeCluster(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	var asked atomic.Int64
	status := func() (int64, int64) {
		if asked.Add(1) > 2 {
			giveUp()
		}
		return 1, 0
	}
	cluster := &Cluster{nodes: ordoNodes{fakeNode(t, "active", status), fakeNode(t, "active", status)}}
	if err := cluster.AwaitStandby(ctx); err == nil || !strings.Contains(err.Error(), "not an active one and its standby") {
		t.Errorf("got %v", err)
	}
}
