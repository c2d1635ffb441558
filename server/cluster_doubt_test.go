//go:build !natsjournal

package server_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/natstest"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

func TestAStandbyPassesNothingToAnotherServerAtTheAdvertisedAddress(t *testing.T) {
	t.Parallel()
	url, other := natstest.Start(t, natstest.Options{}).URL(), st.Start(t, server.Options{})
	st.Start(t, server.Options{Journal: url, Settings: nodeSettings(map[string]string{"cluster.advertise": other.Addr()})})
	standby := st.Start(t, server.Options{Journal: url, Settings: nodeSettings(nil)})
	status, answer := st.Ask(t, http.MethodPost, "http://"+standby.Addr()+"/api/bus/publish?topic=T/a/b/c", "", []byte("1"))
	if status != http.StatusServiceUnavailable || !strings.Contains(string(answer), "cluster.advertise") {
		t.Errorf("got %d %s", status, answer)
	}
	if stored := st.Log(t, st.Connect(t, other.Addr(), "reader"), "T"); len(stored) > 0 {
		t.Errorf("the other bus has %v", stored)
	}
}

func TestWhatALostTermLeavesOpenIsNotSaidToHaveFailed(t *testing.T) {
	t.Parallel()
	p := newPair(t, map[string]string{"cluster.takeover-after": cutLease})
	value := st.JSON("Limit/a/b/c", `{"most":1}`).WithEditable(true)
	st.Publish(t, p.app, value)
	answers, active := make(chan string, 2), p.active
	post := func(path, body string) {
		_, answer := p.try(active, http.MethodPost, path, body)
		answers <- answer
	}
	go post("/api/bus/edit", `{"topic":"Limit/a/b/c","patch":{"most":2},"timeoutMs":60000}`)
	p.awaitLog("ordo.edit", 1)
	active.link.Cut()
	go post("/api/bus/publish?topic=Limit/a/b/d", "1")
	unknown := 0
	for range 2 {
		// On a starved machine the publish may come after the lease, and be turned away untried.
		if answer := <-answers; strings.Contains(answer, `"code":"outcome-unknown"`) {
			unknown++
		} else if !strings.Contains(answer, `"path":"/api/bus/publish"`) || !strings.Contains(answer, "NATS") {
			t.Errorf("got %s", answer)
		}
	}
	if p.awaitTakeover(); unknown == 0 {
		t.Error("neither outcome is said to be unknown")
	}
	st.Equal(t, "the values", st.Map(st.Log(t, p.app, "Limit"), message.Message.Topic), []message.Topic{value.Topic()})
}
