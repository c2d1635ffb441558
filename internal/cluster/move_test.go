package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/cluster"
	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/natstest"
	"github.com/ordo-bus/ordo/internal/problem"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/internal/settings"
	"github.com/ordo-bus/ordo/server"
)

type rig struct {
	*testing.T
	url      string
	settings map[string]string
	sent     int
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	return &rig{T: t, url: natstest.Start(t, natstest.Options{}).URL(), settings: map[string]string{"nats.replicas": "1", "cluster.takeover-after": "1m"}}
}

func (r *rig) tryStart(journal, dir string) (*server.Server, error) {
	s, err := server.Start(st.Context(r), server.Options{Journal: journal, DataDir: dir, Sync: server.SyncInterval, Settings: r.settings})
	if err == nil {
		r.Cleanup(func() { _ = s.Close() })
	}
	return s, err
}

func (r *rig) start(journal, dir string) *server.Server {
	r.Helper()
	s, err := r.tryStart(journal, dir)
	st.Check(r, err)
	return s
}

func (r *rig) node(dir string) *server.Server   { return r.start(r.url, dir) }
func (r *rig) single(dir string) *server.Server { return r.start("", dir) }

// publish stores messages of a kilobyte, on twenty topics.
func (r *rig) publish(s *server.Server, count int) {
	r.Helper()
	c := st.Connect(r, s.Addr(), "app")
	for range count {
		r.sent++
		st.Publish(r, c, st.JSON(fmt.Sprint("T/a/b/", r.sent%20), `{"n":%d,"pad":%q}`, r.sent, strings.Repeat("x", 1000)))
	}
	st.Check(r, c.Close())
}

// contents returns the cache, and the log from a number on.
func (r *rig) contents(s *server.Server, from uint64) (lines []string) {
	r.Helper()
	c := st.Connect(r, s.Addr(), "reader")
	defer c.Close()
	snapshot, err := c.Snapshot(st.Context(r), client.SnapshotOptions{Filters: []string{"T"}})
	st.Check(r, err)
	lines = st.Map(slices.Collect(snapshot.All()), st.Line)
	for m, err := range c.Log(st.Context(r), client.LogOptions{Filters: []string{"T"}, From: from}) {
		st.Check(r, err)
		lines = append(lines, st.Line(m))
	}
	return lines
}

type mover func(context.Context, disk.Folder, cluster.Options, bus.Progress) (cluster.Moved, error)

func (r *rig) move(ctx context.Context, how mover, dir string, progress bus.Progress) (cluster.Moved, error) {
	r.Helper()
	values, err := settings.Parse(r.settings)
	st.Check(r, err)
	folder, err := disk.Own(dir)
	st.Check(r, err)
	defer folder.Close()
	values.Cluster.URL = r.url
	return how(ctx, folder, values.Cluster, progress)
}

func (r *rig) mustMove(how mover, dir string) cluster.Moved {
	r.Helper()
	moved, err := r.move(st.Context(r), how, dir, nil)
	st.Check(r, err)
	return moved
}

func (r *rig) refused(err error, code problem.Code, says string) {
	r.Helper()
	if !problem.Has(err, code) || !strings.Contains(err.Error(), says) {
		r.Fatalf("got %v, want an error of the code %s that says %q", err, code, says)
	}
}

func (r *rig) jetStream() jetstream.JetStream {
	conn, err := nats.Connect(r.url)
	st.Check(r, err)
	r.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	st.Check(r, err)
	return js
}

func TestATrimmedBusMovesOntoAClusterAndBackAndOntoItAgain(t *testing.T) {
	r, first := newRig(t), t.TempDir()
	r.settings["journal.max-bytes"] = "256KiB"
	s := r.single(first)
	r.publish(s, 400)
	st.Eventually(t, "retention has begun", func() bool { return st.Status(t, s.Addr()).Journal.Oldest > 1 })
	st.Check(t, s.Close())
	delete(r.settings, "journal.max-bytes")
	s = r.single(first)
	was := st.Status(t, s.Addr())
	want := r.contents(s, was.Journal.Oldest)
	st.Check(t, s.Close())
	_, err := r.tryStart(r.url, first)
	r.refused(err, problem.Conflict, "ordo cluster import")

	if got := r.mustMove(cluster.Import, first); got != (cluster.Moved{Bus: was.Bus, Base: was.Journal.Oldest - 1, Last: was.SequenceNumber}) {
		t.Fatalf("moved %+v of %+v", got, was)
	}
	_, err = r.tryStart("", first)
	r.refused(err, problem.Conflict, "ordo cluster export")
	fresh, old := r.node(t.TempDir()), r.node(first)
	st.Equal(t, "on a new node", r.contents(fresh, was.Journal.Oldest), want)
	r.publish(old, 5)
	want = r.contents(fresh, was.Journal.Oldest)
	_, err = r.move(st.Context(t), cluster.Export, t.TempDir(), nil)
	r.refused(err, problem.Conflict, "stop every node")
	st.Check(t, errors.Join(old.Close(), fresh.Close()))

	last := t.TempDir()
	r.mustMove(cluster.Export, last)
	_, err = r.tryStart(r.url, first)
	r.refused(err, problem.Conflict, "moved to a single server")
	s = r.single(last)
	st.Equal(t, "on a single server again", r.contents(s, was.Journal.Oldest), want)
	r.publish(s, 5)
	want = r.contents(s, was.Journal.Oldest)
	st.Check(t, s.Close())

	r.mustMove(cluster.Import, last)
	st.Equal(t, "on a node that was away meanwhile", r.contents(r.node(first), was.Journal.Oldest), want)
}

func TestAnImportThatIsCutShortKeepsNodesOffAndGoesOn(t *testing.T) {
	r, dir := newRig(t), t.TempDir()
	r.settings["cluster.takeover-after"] = "3s" // the second import waits for it
	s := r.single(dir)
	r.publish(s, 300)
	want := r.contents(s, 1)
	st.Check(t, s.Close())
	ctx, cancel := context.WithCancel(st.Context(t))
	_, err := r.move(ctx, cluster.Import, dir, func(done, total int64) {
		if done > total/8 {
			cancel()
		}
	})
	st.Refused(t, err, context.Canceled)
	_, err = r.move(st.Context(t), cluster.Export, t.TempDir(), nil)
	r.refused(err, problem.Conflict, "an import has not finished")

	r.settings["cluster.takeover-after"] = "1m"
	started, early := make(chan *server.Server, 1), t.TempDir()
	go func() {
		node, _ := r.tryStart(r.url, early) // without one the test fails below
		started <- node
	}()
	r.mustMove(cluster.Import, dir)
	st.Equal(t, "on a node that was waiting", r.contents(<-started, 1), want)
}

func TestAnImportTakesNoStreamWithAnotherHistory(t *testing.T) {
	r, dir, fork, other := newRig(t), t.TempDir(), t.TempDir(), t.TempDir()
	for _, folder := range []string{dir, other} {
		s := r.single(folder)
		r.publish(s, 3)
		st.Check(t, s.Close())
	}
	st.Check(t, os.CopyFS(fork, os.DirFS(dir)))
	s := r.single(fork)
	r.publish(s, 30)
	st.Check(t, s.Close())
	r.mustMove(cluster.Import, dir)
	s = r.node(dir)
	_, err := r.move(st.Context(t), cluster.Import, fork, nil)
	r.refused(err, problem.Conflict, "stop every node")
	st.Check(t, s.Close())

	_, err = r.move(st.Context(t), cluster.Import, fork, nil)
	r.refused(err, problem.Conflict, "does not go on from there")
	_, err = r.move(st.Context(t), cluster.Import, other, nil)
	r.refused(err, problem.Conflict, "it holds bus")
	_, err = r.move(st.Context(t), cluster.Import, t.TempDir(), nil)
	r.refused(err, problem.NotFound, "no journal here")
	r.publish(r.node(dir), 1)
}

func TestAStreamThatIsLostIsPutBackFromACopy(t *testing.T) {
	r, dir := newRig(t), t.TempDir()
	s := r.node(dir)
	r.publish(s, 30)
	want := r.contents(s, 1)
	st.Check(t, s.Close())
	st.Check(t, r.jetStream().DeleteStream(st.Context(t), "ordo"))
	_, err := r.tryStart(r.url, dir)
	r.refused(err, problem.NotFound, "put this node's copy back")

	st.Check(t, r.node(t.TempDir()).Close())
	_, err = r.tryStart(r.url, dir)
	r.refused(err, problem.Conflict, "the folder is a copy of bus")

	st.Check(t, r.jetStream().DeleteStream(st.Context(t), "ordo"))
	r.mustMove(cluster.Import, dir)
	st.Equal(t, "on a new node", r.contents(r.node(t.TempDir()), 1), want)
}

func TestAnImportDoesNotGoOnOverAHoleThatAStrayLeft(t *testing.T) {
	r, dir := newRig(t), t.TempDir()
	s := r.single(dir)
	r.publish(s, 100)
	st.Check(t, s.Close())
	js, direct := r.jetStream(), r.url
	proxy := natstest.NewProxy(t, direct)
	var parts atomic.Int64
	proxy.HoldIf(func(p *natstest.Publish) bool { return p.Subject == "ordo.journal.batch" && parts.Add(1) > 20 })
	r.url = proxy.URL()
	failed := make(chan error, 1)
	go func() {
		_, err := r.move(st.Context(t), cluster.Import, dir, nil)
		failed <- err
	}()
	st.Eventually(t, "a whole window is held", func() bool { return len(proxy.Held()) >= 32 })
	_, err := js.Publish(st.Context(t), "ordo.journal.batch", []byte("hello"))
	st.Check(t, err)
	held := proxy.Take()
	for _, p := range append(held[1:32:32], held[0]) {
		_, err := proxy.Release(st.Context(t), p)
		st.Check(t, err)
	}
	r.refused(<-failed, problem.Unavailable, "something else published")
	r.url = direct
	_, err = r.move(st.Context(t), cluster.Import, dir, nil)
	r.refused(err, problem.Corrupt, "delete the stream, and import again")
}
