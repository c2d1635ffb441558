package server_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/runner"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

// workflow returns a file. A node is "id TYPE options", and an edge "source target" or "source target port".
func workflow(id string, nodes []string, edges ...string) string {
	text := fmt.Sprintf("workflowId: %s\nnodes:\n", id)
	for _, node := range nodes {
		words := strings.SplitN(node, " ", 3)
		text += fmt.Sprintf("  - {nodeId: %s, type: %s, config: {%s}}\n", words[0], words[1], words[2])
	}
	text += "edges:\n"
	for _, edge := range edges {
		words := append(strings.Fields(edge), "default")
		text += fmt.Sprintf("  - {source: %s, target: %s, sourcePort: %s}\n", words[0], words[1], words[2])
	}
	return text
}

func copier(id, trigger, terminal string) string {
	return workflow(id, []string{"in BUS_TRIGGER " + trigger, "out BUS_TERMINAL " + terminal}, "in out")
}

func mapper(id, trigger, mapping, policy string) string {
	return workflow(id, []string{
		"in BUS_TRIGGER " + trigger, fmt.Sprintf("map MAPPER mapping: {%s}, engine: {%s}", mapping, policy), "out BUS_TERMINAL topic: Out/a/b/c",
	}, "in map", "map out")
}

func (s *site) apply(files ...string) {
	s.t.Helper()
	for _, file := range files {
		st.Check(s.t, s.Apply(s.ctx, "test.yaml", []byte(file)))
	}
}

// settle waits until every workflow has dealt with the whole journal.
func (s *site) settle() {
	s.t.Helper()
	st.Eventually(s.t, "the workflows are idle", func() bool {
		status := st.Status(s.t, s.Addr())
		return !slices.ContainsFunc(status.Workflows, func(w runner.Status) bool {
			if w.State == runner.Stopped {
				s.t.Fatalf("%s has stopped: %s", w.WorkflowID, w.Error)
			}
			return w.Position < status.SequenceNumber
		})
	})
}

// stopped waits until the only workflow has stopped.
func (s *site) stopped() (w runner.Status) {
	s.t.Helper()
	st.Eventually(s.t, "the workflow has stopped", func() bool {
		w = st.Status(s.t, s.Addr()).Workflows[0]
		return w.State == runner.Stopped
	})
	return w
}

func TestWorkflowsAreExactlyOnceAcrossCrashes(t *testing.T) {
	for seed, test := range []struct {
		sync  server.Sync
		crash string
	}{
		{server.SyncAlways, "killed"}, {server.SyncAlways, "power cut"}, {server.SyncAlways, "power cut"},
		{server.SyncInterval, "killed"}, {server.SyncInterval, "power cut"},
	} {
		t.Run(fmt.Sprint(test.sync, " ", test.crash), func(t *testing.T) {
			const count = 1000
			lossy := test.sync == server.SyncInterval && test.crash == "power cut"
			s := newSite(t, server.Options{Sync: test.sync})
			s.apply(workflow("first", []string{
				"in BUS_TRIGGER topic: In", "even FILTER condition: payload % 2 == 0", "all BUS_TERMINAL topic: All/a/b/c", "out BUS_TERMINAL topic: Even/a/b/c",
			}, "in all", "in even", "even out"), copier("second", "topic: Even", "topic: Last/a/b/c"))
			s.restart()
			var done atomic.Bool
			var writer errgroup.Group
			writer.Go(func() (err error) {
				defer done.Store(true)
				for n := 0; n < count && (err == nil || lossy); n++ {
					if _, err = s.client.Send(s.ctx, st.JSON("In/a/b/c", "%d", n)); err == nil && n%10 == 9 {
						err = s.client.Flush(s.ctx)
					}
				}
				return err
			})
			crashed := s.crashUntil(test.crash, rand.New(rand.NewPCG(uint64(seed), 1)), done.Load)
			if err := writer.Wait(); err != nil && !lossy || crashed < 3 {
				t.Fatalf("after %d crashes: %v", crashed, err)
			}
			s.publishAfterLoss("In/a/b/c", fmt.Sprint(count))
			s.settle()
			inputs, evens := s.log("In"), s.log("Even")
			if !lossy && len(inputs) != count+1 {
				t.Fatalf("%d inputs were stored", len(inputs))
			}
			st.Equal(t, "the causes of All", st.Map(s.log("All"), cause), st.Map(inputs, number))
			inputs = slices.DeleteFunc(inputs, func(m message.Message) bool { return m.Payload().Bytes()[m.Payload().Size()-1]%2 == 1 })
			st.Equal(t, "the causes of Even", st.Map(evens, cause), st.Map(inputs, number))
			st.Equal(t, "the causes of Last", st.Map(s.log("Last"), cause), st.Map(evens, number))
			for i, m := range s.log("All", "Even") {
				if m.Header().ApplicationSequenceNumber != uint64(i+1) {
					t.Fatalf("output %d is %s", i+1, m)
				}
			}
		})
	}
}

func TestWhereAWorkflowStarts(t *testing.T) {
	s := newSite(t, server.Options{})
	s.publish("In/a/b/x", "1")
	s.publish("In/a/b/y", "2")
	s.publish("In/a/b/x", "3")
	s.publish("In/a/b/z", "4")
	st.Publish(t, s.client, message.Void(message.MustParseTopic("In/a/b/z")))
	s.apply(copier("new", "topic: In", "topic: New/a/b/c"), copier("start", "topic: In, from: START", "topic: Start/a/b/c"),
		copier("cache", "topic: In, from: CACHE", "topic: Cache/a/b/c"),
		workflow("several", []string{
			"new BUS_TRIGGER topic: [In, In/a]", "cache BUS_TRIGGER topic: In/*/*/y, from: CACHE", "start BUS_TRIGGER topic: In/*/*/x, from: START",
			"out BUS_TERMINAL topic: Several/a/b/c",
		}, "new out", "cache out", "start out"))
	s.publish("In/a/b/y", "5")
	s.restart()
	s.publish("In/a/b/z", "6")
	s.settle()
	for filter, want := range map[string]string{"New": "5 6", "Start": "1 2 3 4 5 6", "Cache": "2 3 5 6", "Several": "2 1 3 5 5 6"} {
		st.Equal(t, filter, st.Payloads(s.log(filter)), strings.Fields(want))
	}
	if several := s.log("Several"); several[3].Envelope().ID == several[4].Envelope().ID {
		t.Error("two triggers gave one message the same id")
	}
}

func TestARestartPartWayThroughTheCache(t *testing.T) {
	const count = 180 // more than the commits that can be stored, or on their way, when the disk breaks
	s := newSite(t, server.Options{Sync: server.SyncInterval})
	var want []uint64
	for n := range count {
		want = append(want, s.publish(fmt.Sprint("In/a/b/", n), "%q", strings.Repeat("x", 100<<10)))
	}
	s.publish("Out/a/b/c", "0")
	s.restart()
	afterOneCommit := s.folderBytes() + 1<<20
	s.folder.Intercept(func(_, _ string) error {
		if s.folderBytes() > afterOneCommit {
			return errBrokenDisk
		}
		return nil
	})
	s.apply(copier("copy", "topic: In, from: CACHE", "topic: Out/a/b/c"))
	st.Eventually(t, "the server has stopped", s.hasStopped)
	s.stopDead()
	s.startOn(s.folder.Killed())
	s.settle()
	outputs, restart := s.log("Out")[1:], number(s.log("ordo.epoch")[2])
	st.Equal(t, "the outputs' causes", st.Map(outputs, cause), want)
	if number(outputs[0]) > restart || number(outputs[len(outputs)-1]) < restart {
		t.Errorf("the crash was not part-way: %v", lines(s.log("ordo.commit")))
	}
}

func TestTheCacheIsReadAsItWasWhenFirstApplied(t *testing.T) {
	s := newSite(t, server.Options{})
	s.publish("In/a/b/x", "1")
	s.publish("In/a/b/y", "0")
	s.publish("In/a/b/z", "2")
	s.apply(mapper("map", "topic: In, from: CACHE", "n: 6 / payload", ""))
	s.stopped()
	s.publish("In/a/b/z", "3")
	s.restart()
	s.stopped()
	s.apply(mapper("map", "topic: In, from: CACHE", "n: payload", ""))
	s.settle()
	st.Equal(t, "the outputs", st.Payloads(s.log("Out")), []string{`{"n":6}`, `{"n":0}`, `{"n":2}`, `{"n":3}`})
}

func TestVoidsLeaveByTheirOwnPort(t *testing.T) {
	s := newSite(t, server.Options{})
	s.apply(workflow("mirror", []string{
		"in BUS_TRIGGER topic: In",
		`out BUS_TERMINAL topic: "Out/a/b/${header.topicId}", cacheMode: CACHE_FOREVER, editable: true`,
		`drop BUS_TERMINAL topic: "Out/a/b/${header.topicId}", void: true`,
		"name MAPPER mapping: {gone: header.topicId}", "note BUS_TERMINAL topic: Note/a/b/c, cacheMode: DO_NOT_CACHE",
	}, "in out", "in drop voided", "in name voided", "name note"))
	s.publish("In/a/b/x", "1")
	s.publish("In/a/b/y", "2")
	st.Publish(t, s.client, message.Void(message.MustParseTopic("In/a/b/x")))
	s.settle()
	snapshot, err := s.client.Snapshot(s.ctx, client.SnapshotOptions{Filters: []string{"Out", "Note"}})
	st.Check(t, err)
	st.Equal(t, "the cache", st.Map(slices.Collect(snapshot.All()), func(m message.Message) string {
		return fmt.Sprint(m.Topic(), " ", m.Header().CacheMode, " ", m.Header().Editable)
	}), []string{"Out/a/b/y CACHE_FOREVER true"})
	st.Equal(t, "the notes", st.Payloads(s.log("Note")), []string{`{"gone":"x"}`})
}

func TestATerminalKeepsEachTypeToOneKindOfPayload(t *testing.T) {
	s := newSite(t, server.Options{})
	s.apply(workflow("mirror", []string{
		"in BUS_TRIGGER topic: Raw", "drop BUS_TERMINAL topic: Copy/a/b/c, void: true", "out BUS_TERMINAL topic: Copy/a/b/c",
		"note BUS_TERMINAL topic: Note/a/b/c",
	}, "in drop", "in out", "in note voided"))
	topic := message.MustParseTopic("Raw/a/b/c")
	st.Publish(t, s.client, message.New(topic, message.Bytes([]byte{0xff})))
	s.settle()
	st.Equal(t, "the copies", st.Payloads(s.log("Copy")), []string{"\xff", "\xff"})
	st.Publish(t, s.client, message.Void(topic))
	if w := s.stopped(); !strings.Contains(w.Error, "MAPPER") {
		t.Errorf("a value with no payload gave %q", w.Error)
	}
}

func TestOutputsCarryTheEnvelopeAndTheSameIDsAfterAReplay(t *testing.T) {
	s := newSite(t, server.Options{})
	plain := s.publish("In/a/b/c", `{"n":9007199254740993}`)
	traced := st.Publish(t, s.client, st.JSON("In/a/b/c", `{"n":2}`).
		WithEnvelope(message.Envelope{ID: "theirs", TraceID: "request", Metadata: message.Metadata{}.WithText("k", "v")}))
	unapplied := s.folder.Killed()
	run := func() []message.Message {
		s.apply(mapper("map", "topic: In, from: START", "n: payload.n, at: header.sequenceNumber", ""), copier("copy", "topic: Out, from: START", "topic: Last/a/b/c"))
		s.settle()
		return slices.Concat(s.log("Out"), s.log("Last"))
	}
	outputs := run()
	st.Equal(t, "the payloads", st.Payloads(outputs[:2]), []string{fmt.Sprintf(`{"n":9007199254740993,"at":%d}`, plain), fmt.Sprintf(`{"n":2,"at":%d}`, traced)})
	st.Equal(t, "the causes", st.Map(outputs, cause), []uint64{plain, traced, number(outputs[0]), number(outputs[1])})
	started := outputs[0].Envelope().TraceID
	st.Equal(t, "the envelopes", st.Map(outputs, func(m message.Message) string {
		return fmt.Sprintln(m.Header().ApplicationName, m.Envelope().TraceID, m.Metadata(), m.Route().WorkflowID(), m.Route().SourceNodeID(), m.Route().History())
	}), []string{
		"ordo " + started + " {} map map [in map]\n", `ordo request {"k":"v"} map map [in map]` + "\n",
		"ordo " + started + " {} copy in [in map in]\n", `ordo request {"k":"v"} copy in [in map in]` + "\n",
	})
	ids := map[string]bool{"": true, "theirs": true}
	for _, m := range outputs {
		ids[m.Envelope().ID] = true
	}
	if len(ids) != 6 || started == "" {
		t.Errorf("the ids are %v and the trace is %q", ids, started)
	}

	s.stopDead()
	s.startOn(unapplied)
	st.Equal(t, "the envelopes after a replay", st.Map(run()[:2], identity), st.Map(outputs[:2], identity))
}

func identity(m message.Message) string {
	e := m.Envelope()
	return fmt.Sprint(e.ID, e.TraceID, e.Timestamp)
}

func TestANumberGivenAgainDoesNotGetTheSameID(t *testing.T) {
	st.OnlyOnFiles(t, "a node's power cut takes nothing")
	s := newSite(t, server.Options{})
	s.apply(copier("copy", "topic: In", "topic: Out/a/b/c"))
	s.stopDead()
	before := s.folder
	var outputs []message.Message
	for n := range 2 {
		s.startOn(before.Killed())
		c := s.connect("once")
		st.Publish(t, c, st.JSON("In/a/b/c", "%d", n))
		s.settle()
		outputs = append(outputs, st.Log(t, c, "Out")...)
		st.Check(t, c.Close())
		s.stopDead()
	}
	if cause(outputs[0]) != cause(outputs[1]) || outputs[0].Envelope().ID == outputs[1].Envelope().ID {
		t.Errorf("want one cause and two ids: %v", outputs)
	}
}

func TestAnIdleWorkflowStopsCommitting(t *testing.T) {
	s := newSite(t, server.Options{})
	s.apply(workflow("drop", []string{`in BUS_TRIGGER topic: "*"`, "none FILTER condition: payload < 0", "out BUS_TERMINAL topic: Out/a/b/c"}, "in none", "none out"))
	input := s.publish("In/a/b/c", "1")
	st.Eventually(t, "the position is committed", func() bool {
		commits := s.log("ordo.commit")
		return number(commits[len(commits)-1]) > input
	})
	head := st.Status(t, s.Addr()).SequenceNumber
	// The workflow is woken by the same beat as any quiet subscription.
	subscription, err := s.client.Subscribe(s.ctx, client.SubscribeOptions{LiveOnly: true})
	st.Check(t, err)
	beats := 0
	st.Refused(t, subscription.Run(s.ctx, client.Handlers{Idle: func(p client.Position) error {
		if beats++; p.SequenceNumber != head {
			return fmt.Errorf("the journal has grown from %d to %d", head, p.SequenceNumber)
		} else if beats == 4 {
			subscription.Close()
		}
		return nil
	}}), client.ErrClosed)
}
