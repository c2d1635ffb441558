//go:build !natsjournal

package server_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/cluster"
	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/natstest"
	"github.com/ordo-bus/ordo/internal/runner"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/server"
)

// outsideWorld counts calls by their path, and keeps those to /early and /late waiting until it is told.
type outsideWorld struct {
	url         string
	early, late chan struct{}

	mu    sync.Mutex
	calls map[string]int
}

func newOutsideWorld(t *testing.T) *outsideWorld {
	o := &outsideWorld{early: make(chan struct{}), late: make(chan struct{}), calls: map[string]int{}}
	service := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		o.mu.Lock()
		o.calls[r.URL.Path]++
		o.mu.Unlock()
		if gate := map[string]chan struct{}{"/early": o.early, "/late": o.late}[r.URL.Path]; gate != nil {
			select {
			case <-gate:
			case <-t.Context().Done():
			}
		}
	}))
	t.Cleanup(service.Close)
	o.url = service.URL
	return o
}

func (o *outsideWorld) counts() map[string]int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return maps.Clone(o.calls)
}

func (o *outsideWorld) call(path string) string {
	return fmt.Sprintf("HTTP_REQUEST url: '%s%s', into: answer", o.url, path)
}

// midway returns workflows that wait for the outside, and then store something or call outside again.
func (o *outsideWorld) midway(prefix, trigger string) map[string]string {
	in, alarm, out := "in "+trigger, "alarm "+o.call("/alarm"), "out BUS_TERMINAL topic: Out/a/b/"+prefix
	return map[string]string{
		prefix + "plain": workflow(prefix+"plain", []string{in, "wait " + o.call("/early"), out + "plain"}, "in wait", "wait out"),
		prefix + "parent": workflow(prefix+"parent", []string{
			in, "wait " + o.call("/early"), "sub SUB_WORKFLOW workflowId: child, engine: {onError: ROUTE}", out + "parent", alarm, "end CONSOLE_TERMINAL ",
		}, "in wait", "wait sub", "sub out", "sub alarm error", "alarm end"),
		prefix + "newtype": workflow(prefix+"newtype", []string{
			in, "wait " + o.call("/early"), "out BUS_TERMINAL topic: New" + prefix + "/a/b/c",
		}, "in wait", "wait out"),
		prefix + "caller": workflow(prefix+"caller", []string{in, "wait " + o.call("/late"), "next " + o.call("/next"), out + "caller"}, "in wait", "wait next", "next out"),
	}
}

func TestALostTermFailsNothingAndItsNodeFallsSilent(t *testing.T) {
	t.Parallel()
	outside := newOutsideWorld(t)
	p := newPair(t, map[string]string{"cluster.takeover-after": cutLease, "plugins.enabled": "HTTP_REQUEST"})
	onBus, asRuns := outside.midway("bus", "BUS_TRIGGER topic: In"), outside.midway("run", "API_TRIGGER ")
	all := map[string]string{"child": workflow("child", []string{"in API_TRIGGER ", "out CONSOLE_TERMINAL "}, "in out")}
	maps.Copy(all, onBus)
	maps.Copy(all, asRuns)
	p.apply(strings.Replace(session(all), "desk", "default", 1))
	p.publish("Out/a/b/known", "1")
	p.publish("In/a/b/c", "{}")
	var started []string
	for id := range asRuns {
		started = append(started, p.startRun(id))
	}
	st.Eventually(t, "all have called", func() bool { return maps.Equal(outside.counts(), map[string]int{"/early": 6, "/late": 2}) })

	// The node still takes itself for the active one, so all that it now commits is in doubt.
	old := p.active
	old.link.Cut()
	close(outside.early)
	refusal := make(chan int, 1)
	p.beside(func(context.Context) error {
		status, _ := p.try(old, "POST", httpapi.StartPath, runRequest("child", "{}"))
		refusal <- status
		return nil
	})
	p.awaitTakeover()
	close(outside.late)
	checkCutOff(p, old)
	for _, filter := range []string{"Newbus", "Newrun"} {
		p.awaitLog(filter, 1)
	}
	p.awaitLog("Out", 7)
	p.heal()

	for _, id := range started {
		p.awaitSuccess(id)
	}
	if status := receive(p, "the refusal", refusal); status != http.StatusServiceUnavailable {
		t.Errorf("a start on the cut-off node got %d", status)
	}
	// A call that was under way is made again, and no other.
	if got, want := outside.counts(), (map[string]int{"/early": 12, "/late": 4, "/next": 2}); !maps.Equal(got, want) {
		t.Errorf("the calls are %v, want %v", got, want)
	}
	if all, sound := p.runs(""), p.runs("status=SUCCESS"); len(all) != len(started)+2 || len(sound) != len(all) || len(st.Log(t, p.app, "Out", "Newbus", "Newrun")) != 9 {
		t.Errorf("the runs are %+v", all)
	}
	for _, w := range p.status(p.active).Workflows {
		if w.State == runner.Stopped || w.DeadLetters > 0 {
			t.Errorf("a workflow is %+v", w)
		}
	}
}

func checkCutOff(p *pair, m *member) {
	for path, want := range map[string]int{httpapi.HealthPath: http.StatusOK, httpapi.ReadyPath: http.StatusServiceUnavailable, "/api/bus/snapshot": http.StatusServiceUnavailable} {
		if status, answer := p.try(m, "GET", path, ""); status != want {
			p.t.Errorf("cut off, %s answers %d %s", path, status, answer)
		}
	}
	_, err := client.Connect(p.ctx, client.Options{Servers: []string{m.Addr()}, Key: p.admin, Timeout: 100 * time.Millisecond})
	st.Refused(p.t, err, client.ErrUnavailable)
	if s := p.status(m).Cluster; s.Ready || s.Active != "" || !strings.Contains(s.Problem, "no NATS server answers") || s.NATS.Leader != "" {
		p.t.Errorf("cut off, the node is %+v", s)
	}
	p.wantMetrics(m, "ready 0", "nats_current_replicas 0")
}

func TestAStandbyServesReadsAndForwardsTheRest(t *testing.T) {
	t.Parallel()
	p := newPair(t, nil)
	c, options := p.connect("app", p.standby), client.SnapshotOptions{Filters: []string{"T"}}
	stream := st.Watch(t, c, client.SubscribeOptions{Filters: options.Filters})
	var last uint64
	for n := range 50 {
		ack, err := c.PublishIf(p.ctx, st.JSON("T/a/b/c", "%d", n), last)
		st.Check(t, err)
		last = ack.Last
		st.Equal(t, "its own write", st.Map(p.cached(c, options), number), []uint64{last})
	}
	_, err := c.PublishIf(p.ctx, st.JSON("T/a/b/c", "0"), last-1)
	st.Refused(t, err, client.ErrConflict)
	st.Equal(t, "the stream", lines(stream.Through(t, last)), lines(st.Log(t, p.app, "T")))
	st.Equal(t, "the log", lines(st.Log(t, c, "T")), lines(st.Log(t, p.app, "T")))
	if info, err := c.TypeNamed(p.ctx, "T"); err != nil || info.Encoding != client.EncodingFlexible {
		t.Errorf("the type is %+v, %v", info, err)
	}

	file := copier("copy", "topic: In", "topic: Out/a/b/c")
	if err := p.standby.Apply(p.ctx, "test.yaml", []byte(file)); err == nil {
		t.Error("the standby took a workflow of its own")
	}
	p.ask("POST", httpapi.ApplyPath, file)
	origin := decoded[httpapi.Status](t, p.ask("GET", httpapi.StatusPath+"?origin=true", ""))
	if own := p.status(p.standby); len(own.Workflows) != 0 || len(own.Subscribers) != 1 || len(origin.Workflows) != 1 || origin.Cluster.Node != p.active.Addr() {
		t.Errorf("the standby is %+v, and its origin %+v", own, origin)
	}
	for m, role := range map[*member]string{p.active: cluster.Active, p.standby: cluster.Standby} {
		var s *cluster.Status
		st.Eventually(t, "the node sees both, level", func() bool {
			s = p.status(m).Cluster
			return len(s.Nodes) == 2 && !slices.ContainsFunc(s.Nodes, func(n cluster.Member) bool { return !n.Ready || n.SequenceNumber < last })
		})
		if s.Name != "ordo" || s.Node != m.Addr() || s.Role != role || s.Active != p.active.Addr() || !s.Ready || s.NATS.Leader != "nats-0" || s.NATS.Bytes == 0 {
			t.Errorf("the %s node is %+v", role, s)
		}
		if status, answer := p.try(m, "GET", httpapi.ReadyPath, ""); status != http.StatusOK {
			t.Errorf("the %s node is not ready: %s", role, answer)
		}
	}
	p.wantMetrics(p.active, "ready 1", "cluster_active 1", "cluster_takeovers_total 1", "nats_current_replicas 1")
	p.wantMetrics(p.standby, "ready 1", "cluster_active 0", "cluster_takeovers_total 0", "nats_append_seconds_count 0")
}

// ownGoroutines leaves out those of the NATS server.
func ownGoroutines() (stacks []string) {
	all := make([]byte, 16<<20)
	return slices.DeleteFunc(strings.Split(string(all[:runtime.Stack(all, true)]), "\n\n"), func(stack string) bool { return strings.Contains(stack, "nats-server") })
}

// This counts the process's goroutines, so it does not run beside other tests.
func TestTermsLeaveNoGoroutinesBehind(t *testing.T) {
	const terms = 8
	url, ctx := natstest.Start(t, natstest.Options{}).URL(), st.Context(t)
	s := st.Start(t, server.Options{Journal: url, Settings: nodeSettings(map[string]string{"cluster.takeover-after": cutLease})})
	stranger, err := nats.Connect(url, nats.Timeout(st.Patience))
	st.Check(t, err)
	defer stranger.Close()
	for _, file := range []string{
		copier("copy", "topic: In", "topic: Out/a/b/c"), workflow("clock", []string{"in SCHEDULE_TRIGGER intervalMs: 600000, autoStart: true", "out CONSOLE_TERMINAL "}, "in out"),
	} {
		st.Check(t, s.Apply(ctx, "test.yaml", []byte(file)))
	}
	c := st.Connect(t, s.Addr(), "app")
	live := st.Watch(t, c, client.SubscribeOptions{Filters: []string{"Out"}})
	var early int
	for term := range 1 + terms {
		// This takes the slot that the node would write next, which ends its term.
		_, err := stranger.RequestWithContext(ctx, "ordo.journal.beat", []byte("stray"))
		st.Check(t, err)
		last := st.Publish(t, c, st.JSON("In/a/b/c", "1"))
		st.Eventually(t, "the workflow has copied it", func() bool { return len(live.Through(t, last)) == term+1 })
		if term == 0 {
			early = len(ownGoroutines())
		}
	}
	if takeovers := st.Status(t, s.Addr()).Cluster.Takeovers; takeovers < 2+terms {
		t.Fatalf("the node has had %d terms", takeovers)
	}
	// A leak would be at least one for each term, and connections come and go by fewer.
	defer func() {
		if t.Failed() {
			t.Logf("there were %d, and these are left:\n%s", early, strings.Join(ownGoroutines(), "\n\n"))
		}
	}()
	st.Eventually(t, "the goroutines are as few as before", func() bool { return len(ownGoroutines()) < early+terms-2 })
}
