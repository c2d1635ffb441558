//go:build unix

package chaostest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/natstest"
)

const (
	// patience is how long the test waits for what must happen. It is no measure of speed.
	patience   = 2 * time.Minute
	natsCount  = 3
	streamName = "ordo"
)

// A layout is what differs between clusters.
type layout struct {
	name  string
	nodes int
	// maxPayload is NATS's, and slotBytes about what a full slot then holds.
	maxPayload, slotBytes int
	// journalBytes, unless 0, is journal.max-bytes.
	journalBytes int
}

// A rig is one cluster, with a link that can be broken wherever two of its processes talk.
// Only the test's goroutine may use it, but for fail, note and the requests.
type rig struct {
	layout
	t      *testing.T
	random *rand.Rand
	ctx    context.Context
	// fail ends the test from any goroutine.
	fail context.CancelCauseFunc
	logs string

	processes []*process
	servers   []*natsServer
	nodes     []*node
	relay     *process
	relayAt   string
	load      *load
}

type natsServer struct {
	*process
	url, store string
	// routes are its links to the other servers, and theirs to it.
	routes []*natstest.Link
}

type node struct {
	*process
	address, folder string
	toNATS          []*natstest.Proxy
	// fromPeers is how the other nodes reach it.
	fromPeers *natstest.Link
}

func (n *node) linksToNATS() (links []*natstest.Link) {
	for _, proxy := range n.toNATS {
		links = append(links, proxy.Link)
	}
	return links
}

func newRig(t *testing.T, l layout, random *rand.Rand) *rig {
	r := &rig{layout: l, t: t, random: random}
	r.ctx, r.fail = context.WithCancelCause(t.Context())
	var err error
	r.logs, err = os.MkdirTemp("", "ordo-chaos-")
	r.must(err)
	r.placeNATS()
	r.placeNodes()
	t.Cleanup(r.close)
	r.startAll()
	return r
}

func (r *rig) freeAddress() string { return fmt.Sprint("127.0.0.1:", natstest.Port(r.t)) }

func (r *rig) placeNATS() {
	var listen, routed []string
	for i := range natsCount {
		listen, routed = append(listen, r.freeAddress()), append(routed, r.freeAddress())
		name := fmt.Sprint("nats-", i)
		r.servers = append(r.servers, &natsServer{
			process: r.newProcess(name, "nats-server", filepath.Join(r.logs, name+".conf")), url: "nats://" + listen[i], store: r.t.TempDir(),
		})
	}
	// The servers advertise an address where nothing listens, or they would find a way round the links.
	nowhere := r.freeAddress()
	for i, s := range r.servers {
		routes := []string{"nats-route://" + routed[i]}
		for j, other := range r.servers {
			if j != i {
				link := natstest.NewLink(r.t, routed[j])
				s.routes, other.routes = append(s.routes, link), append(other.routes, link)
				routes = append(routes, "nats-route://"+link.Address())
			}
		}
		config, err := json.Marshal(map[string]any{
			"server_name": s.name, "listen": listen[i], "max_payload": r.maxPayload, "logtime": true,
			"jetstream": map[string]any{"store_dir": s.store},
			"cluster":   map[string]any{"name": "chaos", "listen": routed[i], "advertise": nowhere, "routes": routes},
		})
		r.must(err)
		r.must(os.WriteFile(s.args[0], config, 0o600))
	}
}

func (r *rig) placeNodes() {
	for i := range r.layout.nodes {
		n := &node{address: r.freeAddress(), folder: filepath.Join(r.t.TempDir(), "data")}
		n.fromPeers = natstest.NewLink(r.t, n.address)
		var urls []string
		for _, s := range r.servers {
			proxy := natstest.NewProxy(r.t, s.url)
			n.toNATS, urls = append(n.toNATS, proxy), append(urls, proxy.URL())
		}
		args := []string{
			"serve", "--journal", strings.Join(urls, ","), "--data", n.folder, "--listen", n.address,
			"--set", "cluster.advertise=" + n.fromPeers.Address(),
		}
		if r.journalBytes > 0 {
			args = append(args, "--set", fmt.Sprint("journal.max-bytes=", r.journalBytes))
		}
		n.process = r.newProcess(fmt.Sprint("node-", i), "ordo", args...)
		r.nodes = append(r.nodes, n)
	}
	r.relayAt = r.freeAddress()
	r.relay = r.newProcess("relay", "ordo", "relay", "--upstream", strings.Join(r.addresses(0), ","), "--listen", r.relayAt)
}

// addresses returns those of all the nodes, beginning with that of node first.
func (r *rig) addresses(first int) (all []string) {
	for i := range r.nodes {
		all = append(all, r.nodes[(first+i)%len(r.nodes)].address)
	}
	return all
}

// startAll does not wait for NATS before it starts the nodes, just as machines that get their power back would not.
func (r *rig) startAll() {
	for _, s := range r.servers {
		s.start()
	}
	for _, n := range r.nodes {
		n.start()
	}
	r.awaitWhole()
	r.relay.start()
	r.await("the relay to be ready", func() bool { return r.get(r.relayAt, "/readyz").status == http.StatusOK })
}

func (r *rig) close() {
	if !r.t.Failed() {
		for _, p := range r.processes {
			p.kill()
		}
		if *keepLogs {
			r.t.Logf("the logs are kept in %s", r.logs)
		} else {
			r.must(os.RemoveAll(r.logs))
		}
		return
	}
	for _, n := range r.nodes {
		status, _ := r.status(n)
		text, _ := json.Marshal(status.Cluster)
		r.t.Logf("%s is at %d: %s %+v", n.name, status.SequenceNumber, text, status.Workflows)
	}
	for _, p := range r.processes {
		text, _ := os.ReadFile(p.logFile())
		lines := strings.Split(strings.TrimSpace(string(text)), "\n")
		keep := 15
		if p.program == "ordo" {
			keep = 80
		}
		r.t.Logf("the end of the log of %s:\n%s", p.name, strings.Join(lines[max(0, len(lines)-keep):], "\n"))
	}
	for _, p := range slices.Backward(r.processes) {
		p.dump()
	}
	r.t.Logf("the whole logs, with every goroutine's stack, are kept in %s", r.logs)
}

func clock() string { return time.Now().Format("15:04:05.000") }

func (r *rig) note(format string, args ...any) {
	r.t.Helper()
	r.t.Log(clock(), fmt.Sprintf(format, args...))
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(clock(), err)
	}
}

func (r *rig) await(what string, done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		r.must(context.Cause(r.ctx))
		if time.Now().After(deadline) {
			r.must(fmt.Errorf("gave up waiting for %s", what))
		}
	}
	r.must(context.Cause(r.ctx))
}

// An answer to an HTTP request has the status 0 if none came.
type answer struct {
	status int
	body   []byte
}

// code returns that of the answer's problem.
func (a answer) code() string {
	var failure struct{ Problems []struct{ Code string } }
	if json.Unmarshal(a.body, &failure) != nil || len(failure.Problems) == 0 {
		return ""
	}
	return failure.Problems[0].Code
}

var web = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

func request(wait time.Duration, method, url, idempotencyKey, body string) answer {
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	q, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return answer{body: []byte(err.Error())}
	}
	if idempotencyKey != "" {
		q.Header.Set("Idempotency-Key", idempotencyKey)
	}
	response, err := web.Do(q)
	if err != nil {
		return answer{body: []byte(err.Error())}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return answer{body: []byte(err.Error())}
	}
	return answer{response.StatusCode, text}
}

// get gives up soon, since whoever calls it asks again.
func (r *rig) get(address, path string) answer {
	return request(5*time.Second, http.MethodGet, "http://"+address+path, "", "")
}

func (r *rig) status(n *node) (status httpapi.Status, ready bool) {
	a := r.get(n.address, httpapi.StatusPath)
	known := a.status == http.StatusOK && json.Unmarshal(a.body, &status) == nil && status.Cluster != nil
	return status, known && status.Cluster.Ready
}

// awaitActive returns the one of these nodes that is active, once all of them are ready.
// On a starved machine another may take over at any time, so no fault may rely on the answer staying true.
func (r *rig) awaitActive(nodes []*node) *node {
	r.t.Helper()
	var active []*node
	r.await("the nodes to be ready, and one of them active", func() bool {
		active = nil
		for _, n := range nodes {
			status, ready := r.status(n)
			if !ready {
				return false
			}
			if status.Cluster.Role == "active" {
				active = append(active, n)
			}
		}
		return len(active) == 1
	})
	return active[0]
}

func (r *rig) active() *node { return r.awaitActive(r.nodes) }

func (r *rig) standby() *node { return pick(r, r.others(r.active())) }

func (r *rig) others(n *node) []*node {
	return slices.DeleteFunc(slices.Clone(r.nodes), func(other *node) bool { return other == n })
}

// awaitWhole waits until the cluster can take another fault: every node is ready, and every replica is current.
func (r *rig) awaitWhole() {
	r.t.Helper()
	r.active()
	r.awaitStream("three current replicas", func(info *jetstream.StreamInfo) bool {
		behind := func(peer *jetstream.PeerInfo) bool { return !peer.Current || peer.Offline }
		return len(info.Cluster.Replicas) == natsCount-1 && !slices.ContainsFunc(info.Cluster.Replicas, behind)
	})
}

// awaitStream asks NATS itself, past the links, until the stream has a leader and is as wanted.
func (r *rig) awaitStream(what string, wanted func(*jetstream.StreamInfo) bool) (info *jetstream.StreamInfo) {
	r.t.Helper()
	var urls []string
	for _, s := range r.servers {
		urls = append(urls, s.url)
	}
	r.await(what, func() bool {
		conn, err := nats.Connect(strings.Join(urls, ","), nats.NoReconnect())
		if err != nil {
			return false
		}
		defer conn.Close()
		js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(2*time.Second))
		r.must(err)
		stream, err := js.Stream(r.ctx, streamName)
		if err != nil {
			return false
		}
		info = stream.CachedInfo()
		return info.Cluster != nil && info.Cluster.Leader != "" && wanted(info)
	})
	return info
}

func (r *rig) stream() *jetstream.StreamInfo {
	return r.awaitStream("a leader of the stream", func(*jetstream.StreamInfo) bool { return true })
}

func (r *rig) streamLeader() *natsServer {
	leader := r.stream().Cluster.Leader
	return r.servers[slices.IndexFunc(r.servers, func(s *natsServer) bool { return s.name == leader })]
}

func pick[T any](r *rig, from []T) T { return from[r.random.IntN(len(from))] }

func shuffled[T any](random *rand.Rand, items []T) []T {
	items = slices.Clone(items)
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}
