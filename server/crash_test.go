package server_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/ordo-bus/ordo/client"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/internal/standin"
	"github.com/ordo-bus/ordo/server"
)

func TestCrashesLoseAndRepeatNothing(t *testing.T) {
	for seed, test := range []struct {
		sync  server.Sync
		crash string
	}{{server.SyncAlways, "killed"}, {server.SyncAlways, "power cut"}, {server.SyncAlways, "power cut"}, {server.SyncInterval, "killed"}} {
		t.Run(fmt.Sprint(test.sync, " ", test.crash), func(t *testing.T) {
			const count = 2000
			s := newSite(t, server.Options{Sync: test.sync})
			watcher := st.Watch(t, s.connect("reader"), client.SubscribeOptions{})
			var sent []client.Pending
			var done atomic.Bool
			var writer errgroup.Group
			topic := func(n int) string { return fmt.Sprintf("T%d/a/b/%d", n/300, n%7) }
			writer.Go(func() error {
				defer done.Store(true)
				for n := range count {
					m := st.JSON(topic(n), "%d", n)
					if n%101 == 0 {
						m = m.WithCause(1 << 40)
					}
					pending, err := s.client.Send(s.ctx, m)
					if err != nil {
						return err
					}
					if sent = append(sent, pending); n%20 == 19 {
						_, _ = pending.Wait(s.ctx) // it is checked below
					}
				}
				return nil
			})
			crashed := s.crashUntil(test.crash, rand.New(rand.NewPCG(uint64(seed), 0)), done.Load)
			st.Check(t, writer.Wait())
			var want []string
			var last uint64
			for n, pending := range sent {
				ack, err := pending.Wait(s.ctx)
				if n%101 == 0 {
					st.Refused(t, err, client.ErrInvalidMessage)
					continue
				}
				st.Check(t, err)
				want, last = append(want, fmt.Sprintf("%d %s %d", ack.First, topic(n), n)), ack.First
			}
			st.Equal(t, "the journal", lines(s.log()), want)
			if st.Equal(t, "the stream", lines(watcher.Through(t, last)), want); crashed < 3 {
				t.Errorf("there were only %d crashes", crashed)
			}
		})
	}
}

func TestAPositionLostInAPowerCutIsAnError(t *testing.T) {
	st.OnlyOnFiles(t, "a node's power cut takes nothing")
	s := newSite(t, server.Options{Sync: server.SyncInterval})
	kept := s.publish("T/a/b/c", "1")
	s.restart()
	before, err := s.client.Snapshot(s.ctx, client.SnapshotOptions{})
	st.Check(t, err)
	synced := s.folder.PowerCut(nil)
	watcher := st.Watch(t, s.connect("reader"), client.SubscribeOptions{})
	lost := s.publish("Lost/a/b/c", "2")
	watcher.Through(t, lost)

	// The numbers are given again before the subscriber can come back.
	s.stopDead()
	s.Server, err = server.Start(standin.With(s.ctx, standin.Machine{Folder: synced}), s.options)
	st.Check(t, err)
	direct, want := st.Connect(t, s.Addr(), "other"), []string{}
	for n := 10; len(want) < 5; n++ {
		st.Publish(t, direct, st.JSON("Again/a/b/c", "%d", n))
		want = append(want, fmt.Sprint(n))
	}
	s.proxy.Point(s.Addr())
	got, err := watcher.Ended(t)
	if st.Refused(t, err, client.ErrPositionLost); !strings.Contains(err.Error(), fmt.Sprintf("%d to %d", before.Position().SequenceNumber+1, lost)) {
		t.Errorf("%q does not name the lost range", err)
	}
	st.Equal(t, "the stream", st.Map(got, number), []uint64{kept, lost})

	// Work that was done on the lost message must not be stored, with a position from which nobody can resume.
	var stale client.Batch
	stale.Add(st.JSON("Again/a/b/c", "0"))
	gone := before.Position()
	gone.SequenceNumber = lost
	stale.SavePosition(client.NamedPosition{Name: "reader", Position: gone})
	_, err = direct.PublishBatch(s.ctx, &stale)
	st.Refused(t, err, client.ErrPositionLost)

	// The publisher's id for Lost now means Again, and must not be used.
	last := s.publishAfterLoss("Lost/a/b/c", "3")
	st.Equal(t, "Lost", st.Payloads(s.log("Lost")), []string{"3"})
	resumed := st.Watch(t, s.client, client.SubscribeOptions{After: before.Position()})
	st.Equal(t, "the stream after a position that survived", st.Payloads(resumed.Through(t, last)), append(want, "3"))
}

func TestAFailedSyncStopsTheServer(t *testing.T) {
	s := newSite(t, server.Options{})
	s.publish("T/a/b/c", "1")
	watcher := st.Watch(t, s.client, client.SubscribeOptions{From: 1})
	var failed atomic.Bool
	s.folder.Intercept(func(operation, _ string) error {
		if operation == "sync" && !failed.Swap(true) { // a second try would seem to work
			return errBrokenDisk
		}
		return nil
	})
	pending, err := s.client.Send(s.ctx, st.JSON("T/a/b/c", "2"))
	st.Check(t, err)
	st.Eventually(t, "the server has stopped", s.hasStopped)
	s.proxy.Point("")
	if err := s.Close(); err == nil || !strings.Contains(err.Error(), errBrokenDisk.Error()) {
		t.Fatalf("Close returned %v", err)
	}
	s.startOn(s.folder.PowerCut(nil))
	ack, err := pending.Wait(s.ctx)
	st.Check(t, err)
	journal := s.log()
	st.Equal(t, "the journal", st.Payloads(journal), []string{"1", "2"})
	st.Equal(t, "the stream", lines(watcher.Through(t, ack.Last)), lines(journal))
	if number(journal[1]) != ack.Last {
		t.Errorf("message %d was acknowledged as %d", number(journal[1]), ack.Last)
	}
}

func TestAFullDiskRefusesWritesAndServesReads(t *testing.T) {
	st.OnlyOnFiles(t, "a node with a full disk gives way to another")
	for _, mode := range []server.Sync{server.SyncAlways, server.SyncInterval} {
		t.Run(string(mode), func(t *testing.T) {
			s := newSite(t, server.Options{Sync: mode})
			s.apply(copier("copy", "topic: In", "topic: Out/a/b/c"))
			watcher := st.Watch(t, s.client, client.SubscribeOptions{Filters: []string{"In"}})
			padding := strings.Repeat("x", 20<<10)
			var stored []uint64
			try := func(c *client.Client) bool {
				ack, err := c.Publish(s.ctx, st.JSON("In/a/b/c", "%q", padding))
				if errors.Is(err, client.ErrDiskFull) {
					return false
				}
				st.Check(t, err)
				stored = append(stored, ack.Last)
				return true
			}
			try(s.client)
			s.folder.LeaveRoom(300 << 10)
			st.Eventually(t, "a publish is refused", func() bool { return !try(s.client) })

			for range 2 {
				newcomer := s.connect(fmt.Sprint("newcomer", st.Status(t, s.Addr()).Epoch))
				if try(s.client) || try(newcomer) || !st.Status(t, s.Addr()).Journal.DiskFull {
					t.Fatal("the disk does not stay full")
				}
				last := stored[len(stored)-1]
				st.Equal(t, "the journal", st.Map(st.Log(t, newcomer, "In"), number), stored)
				cached := st.Watch(t, newcomer, client.SubscribeOptions{Filters: []string{"In"}}).Through(t, last)
				st.Equal(t, "the cache", st.Map(cached, number), []uint64{last})
				s.restart()
			}

			s.folder.LeaveRoom(1 << 30)
			st.Eventually(t, "a publish is stored", func() bool { return try(s.client) })
			s.settle()
			st.Equal(t, "the stream", st.Map(watcher.Through(t, slices.Max(stored)), number), stored)
			st.Equal(t, "the outputs' causes", st.Map(s.log("Out"), cause), stored)
		})
	}
}

func TestAWorkflowWaitsOutAFullDisk(t *testing.T) {
	st.OnlyOnFiles(t, "a node with a full disk gives way to another")
	s := newSite(t, server.Options{Sync: server.SyncInterval})
	var stored []uint64
	for range 10 {
		stored = append(stored, s.publish("In/a/b/c", "%q", strings.Repeat("x", 20<<10)))
	}
	s.folder.LeaveRoom(30 << 10)
	s.apply(copier("copy", "topic: In, from: START", "topic: Out/a/b/c"))
	st.Eventually(t, "its outputs fill the disk", func() bool { return st.Status(t, s.Addr()).Journal.DiskFull })
	s.folder.LeaveRoom(1 << 30)
	s.settle()
	st.Equal(t, "the outputs' causes", st.Map(s.log("Out"), cause), stored)
}
