package cluster_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/cluster"
	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/disk/disktest"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/sequencer"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/internal/settings"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/server"
)

// outrun publishes until the stream has been purged of all that it has now.
func (r *rig) outrun(active *server.Server) {
	stream, err := r.jetStream().Stream(st.Context(r), "ordo")
	st.Check(r, err)
	last := stream.CachedInfo().State.LastSeq
	st.Eventually(r, "the stream has been purged", func() bool {
		r.publish(active, 20)
		info, err := stream.Info(st.Context(r))
		st.Check(r, err)
		return info.State.FirstSeq > last+100
	})
}

func TestANodeThatRetentionHasOvertakenStartsAgainFromASoundBase(t *testing.T) {
	r, behind := newRig(t), t.TempDir()
	r.settings["journal.max-bytes"] = "256KiB"
	active := r.node(t.TempDir())
	r.publish(active, 5)
	st.Check(t, r.node(behind).Close())
	r.outrun(active)
	from := st.Status(t, active.Addr()).SequenceNumber - 10
	want := r.contents(active, from)
	st.Check(t, active.Close())

	objects, err := r.jetStream().ObjectStore(st.Context(t), "ordo-bases")
	st.Check(t, err)
	bases, err := objects.List(st.Context(t))
	st.Check(t, err)
	_, err = objects.PutString(st.Context(t), bases[len(bases)-1].Name, "not a snapshot")
	st.Check(t, err)
	st.Equal(t, "after the newest base was passed over", r.contents(r.node(behind), from), want)
}

func TestACopyIsKeptWhenNothingCanReplaceIt(t *testing.T) {
	r, dir := newRig(t), t.TempDir()
	active := r.node(t.TempDir())
	r.publish(active, 5)
	st.Check(t, r.node(dir).Close())
	r.publish(active, 5)
	st.Check(t, active.Close())
	stream, err := r.jetStream().Stream(st.Context(t), "ordo")
	st.Check(t, err)
	st.Check(t, stream.Purge(st.Context(t), jetstream.WithPurgeKeep(1)))
	segment := filepath.Join(dir, "00000000000000000001.journal")
	before, err := os.ReadFile(segment)
	st.Check(t, err)

	_, err = r.tryStart(r.url, dir)
	r.refused(err, problem.Corrupt, "the stream lacks what lies between messages")
	if after, err := os.ReadFile(segment); err != nil || string(after) != string(before) {
		t.Fatalf("the copy has changed: %v", err)
	}
	st.Check(t, os.WriteFile(segment, before[1:], 0o600))
	_, err = r.tryStart(r.url, dir)
	r.refused(err, problem.Corrupt, "empty the folder")
}

// bare is a node with nothing above its bus.
type bare struct {
	*cluster.Node
	stores chan *bus.Store
	terms  chan *bus.Bus
	stop   func()
}

func (b bare) Adopt(s *bus.Store) func() {
	b.stores <- s
	return func() {}
}
func (bare) StandBy() error { return nil }
func (bare) Pause()         {}
func (b bare) Lead(led *bus.Bus, open func()) (func(bool), error) {
	open()
	b.terms <- led
	return func(bool) {}, nil
}

func (r *rig) bare(folder disk.Folder, name string, maxBytes int64) bare {
	values, err := settings.Parse(r.settings)
	st.Check(r, err)
	values.Cluster.URL, values.Cluster.Advertise = r.url, name
	node, err := cluster.Join(st.Context(r), folder, values.Cluster, bus.Options{
		Journal: journal.Options{SegmentBytes: 16 << 10}, CacheTTL: time.Hour, CacheMaxBytes: 1 << 20, JournalMaxBytes: maxBytes,
	})
	st.Check(r, err)
	ran := make(chan error, 1)
	ctx, cancel := context.WithCancel(context.Background())
	b := bare{node, make(chan *bus.Store, 8), make(chan *bus.Bus, 64), sync.OnceFunc(func() {
		cancel()
		st.Check(r, <-ran)
	})}
	go func() { ran <- node.Run(ctx, b) }()
	r.Cleanup(b.stop)
	<-node.Served()
	return b
}

func note(size int) []byte {
	return wire.AppendRecord(nil, wire.SystemDraft(wire.TypeTick, "a", "b", make([]byte, size)))
}

func TestANodeWithAFullDiskGivesWayAndLosesNothing(t *testing.T) {
	r, full := newRig(t), disktest.New()
	first := r.bare(full, "first", 0)
	term := <-first.terms
	second := r.bare(disktest.New(), "second", 0)
	full.LeaveRoom(0)
	_, err := term.Sequencer.Commit(note(4 << 20))
	st.Refused(t, err, sequencer.ErrInDoubt)

	next := <-second.terms
	last, err := next.Sequencer.Commit(note(1))
	if st.Check(t, err); last != 4 {
		t.Fatalf("after two epochs and the message in doubt the next is %d", last)
	}
	st.Eventually(t, "the node says why it is not ready", func() bool { return strings.Contains(first.Status().Problem, "disk is full") })
	if _, err := term.Sequencer.Commit(note(1)); err == nil {
		t.Fatal("the sequencer of a term that is over took a commit")
	}
	full.LeaveRoom(1 << 30)
	st.Eventually(t, "the node has caught up", func() bool { return first.Current() == nil && term.Journal.Tip() == next.Journal.Tip() })
}

func TestALowerLimitFreesADiskOnWhichNoNodeCanBecomeActive(t *testing.T) {
	r, folder := newRig(t), disktest.New()
	node := r.bare(folder, "only", 0)
	term := <-node.terms
	folder.LeaveRoom(4 << 20)
	for err := error(nil); err == nil; {
		_, err = term.Sequencer.Commit(note(64 << 10))
	}
	st.Eventually(t, "the node says why", func() bool { return strings.Contains(node.Status().Problem, "lower journal.max-bytes") })
	node.stop()
	_, err := (<-r.bare(folder, "only", 512<<10).terms).Sequencer.Commit(note(1))
	st.Check(t, err)
}

// hanging is a disk whose writes wait while its lock is held.
type hanging struct {
	disk.Folder
	*sync.RWMutex
}

type hangingFile struct {
	disk.File
	*sync.RWMutex
}

func (h hanging) Open(name string) (disk.File, error) {
	file, err := h.Folder.Open(name)
	return hangingFile{file, h.RWMutex}, err
}

func (h hangingFile) WriteAt(p []byte, offset int64) (int, error) {
	h.RLock()
	defer h.RUnlock()
	return h.File.WriteAt(p, offset)
}

func TestANodeWhoseDiskHangsGivesWay(t *testing.T) {
	r, stuck := newRig(t), hanging{disktest.New(), new(sync.RWMutex)}
	r.settings["cluster.takeover-after"] = "400ms"
	first := r.bare(stuck, "first", 0)
	term := <-first.terms
	stuck.Lock()
	defer stuck.Unlock()
	go func() { _, _ = term.Sequencer.Commit(note(1)) }()
	<-r.bare(disktest.New(), "second", 0).terms
	st.Eventually(t, "the first has stopped serving", func() bool { return first.Current() != nil })
}

func TestAStandbyKeepsAllThatTheActiveNodeHolds(t *testing.T) {
	const limit = 256 << 10
	r := newRig(t)
	term := <-r.bare(disktest.New(), "active", 8*limit).terms
	term.Retain()
	standby := <-r.bare(disktest.New(), "standby", limit).stores
	fill := func(bytes int64) {
		for ; bytes > 0; bytes -= 8 << 10 {
			_, err := term.Sequencer.Commit(note(6 << 10))
			st.Check(t, err)
		}
		st.Eventually(t, "the standby has it all", func() bool { return standby.Journal.Tip() == term.Journal.Tip() })
	}
	fill(4 * limit)
	if st.Check(t, standby.Trim(st.Context(t))); standby.Journal.Oldest() != 1 {
		t.Fatalf("the standby has trimmed to %d, and the active node to %d", standby.Journal.Oldest(), term.Journal.Oldest())
	}
	fill(8 * limit)
	st.Eventually(t, "the standby has trimmed", func() bool { return standby.Journal.Oldest() > 1 })
	if own, held := standby.Journal.Oldest(), term.Journal.Oldest(); own > held {
		t.Fatalf("the standby has trimmed to %d, and the active node to %d", own, held)
	}
}
