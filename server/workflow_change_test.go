package server_test

import (
	"fmt"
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

func TestAChangedFileTakesOverUnderLoad(t *testing.T) {
	const versions = 12
	s := newSite(t, server.Options{})
	file := func(version int) string { return mapper("map", "topic: In", fmt.Sprintf(`version: "%d"`, version), "") }
	s.apply(file(1))
	var enough atomic.Bool
	var writer errgroup.Group
	writer.Go(func() (err error) {
		for n := 0; err == nil && !enough.Load(); n++ {
			if _, err = s.client.Send(s.ctx, st.JSON("In/a/b/c", "%d", n)); err == nil && n%20 == 0 {
				err = s.client.Flush(s.ctx)
			}
		}
		return err
	})
	var want []string
	for version := 1; version <= versions; version++ {
		s.apply(file(version))
		want = append(want, fmt.Sprintf(`{"version":%d}`, version))
		st.Eventually(t, "the new version publishes", func() bool {
			m, _, err := s.client.Get(s.ctx, message.MustParseTopic("Out/a/b/c"))
			return err == nil && m.Payload().String() == want[version-1]
		})
	}
	enough.Store(true)
	st.Check(t, writer.Wait())
	st.Check(t, s.client.Flush(s.ctx))
	s.settle()
	outputs := s.log("Out")
	st.Equal(t, "the outputs' causes", st.Map(outputs, cause), st.Map(s.log("In"), number))
	st.Equal(t, "the versions at work", slices.Compact(st.Payloads(outputs)), want)
}

func TestAWiderFilterDoesNotLookBack(t *testing.T) {
	s := newSite(t, server.Options{})
	s.apply(copier("copy", "topic: A", "topic: Out/a/b/c"))
	s.settle()
	s.publish("B/a/b/c", "1")
	s.settle()
	s.apply(copier("copy", "topic: [A, B]", "topic: Out/a/b/c"))
	s.publish("B/a/b/c", "2")
	s.settle()
	st.Equal(t, "the outputs", st.Payloads(s.log("Out")), []string{"2"})
}

func TestABadFileLeavesTheOldOneRunning(t *testing.T) {
	s := newSite(t, server.Options{})
	s.apply(copier("copy", "topic: In", "topic: Out/a/b/c"))
	var want []uint64
	for _, file := range []string{
		"{", copier("copy", "topic: In//x", "topic: Out/a/b/c"), copier("copy", "topic: ordo.commit", "topic: Out/a/b/c"),
		copier("copy", "topic: In", "topic: ordo.commit/a/b/c"), mapper("copy", "topic: In", "n: payload +", ""),
	} {
		if err := s.Apply(s.ctx, "bad.yaml", []byte(file)); err == nil || !strings.HasPrefix(err.Error(), "bad.yaml:") {
			t.Errorf("got %v for:\n%s", err, file)
		}
		want = append(want, s.publish("In/a/b/c", "1"))
	}
	s.settle()
	st.Equal(t, "the outputs' causes", st.Map(s.log("Out"), cause), want)
}

func session(workflows map[string]string) string {
	text := "sessionId: desk\nname: n\ndescription: d\ninitiator: i\nprojectPath: p\nworkflows:\n"
	for key, file := range workflows {
		text += "  " + key + ":\n    description: \"<é&\\u2028>\"\n    " + strings.ReplaceAll(file, "\n", "\n    ") + "\n"
	}
	return text
}

func TestASessionIsTheSameAfterARestartAndIsReplacedWhole(t *testing.T) {
	s := newSite(t, server.Options{})
	kept := copier("ignored", "topic: In", "topic: Kept/a/b/c")
	s.apply(session(map[string]string{"kept": kept, "gone": copier("gone", "topic: In", "topic: Gone/a/b/c")}))
	s.publish("In/a/b/c", "1")
	s.settle()
	s.restart()
	s.publish("In/a/b/c", "2")
	s.settle()
	s.apply(session(map[string]string{"kept": kept}))
	s.restart()
	s.publish("In/a/b/c", "3")
	s.settle()
	st.Equal(t, "the removed workflow's outputs", st.Payloads(s.log("Gone")), []string{"1", "2"})
	st.Equal(t, "the kept one's id", st.Map(s.log("Kept"), func(m message.Message) string { return m.Route().WorkflowID() }), []string{"kept", "kept", "kept"})
	if workflows := st.Status(t, s.Addr()).Workflows; len(workflows) != 1 || workflows[0].Version != 1 {
		t.Errorf("the workflows are %+v", workflows)
	}
}

func TestAFailureStopsAtItsMessageUntilMended(t *testing.T) {
	// With ALL_DONE the run itself outlives the node that failed.
	for _, join := range []string{"ALL_SUCCESS", "ALL_DONE"} {
		t.Run(join, func(t *testing.T) {
			s := newSite(t, server.Options{})
			file := func(expression string) string {
				return workflow("fan", []string{
					"in BUS_TRIGGER topic: In, from: START", "early BUS_TERMINAL topic: Early/a/b/c", "map MAPPER mapping: {n: " + expression + "}",
					"out BUS_TERMINAL topic: Out/a/b/c, engine: {trigger: " + join + "}", "late BUS_TERMINAL topic: Late/a/b/c",
				}, "in early", "in map", "map out", "in late")
			}
			inputs := []uint64{s.publish("In/a/b/c", "1"), s.publish("In/a/b/bad", "0"), s.publish("In/a/b/c", "2")}
			s.apply(file("6 / payload"))
			for _, again := range []func(){func() {}, s.restart, func() { s.apply(file("6 / payload")) }} {
				again()
				w := s.stopped()
				if w.Position != inputs[1]-1 || !strings.Contains(w.Error, fmt.Sprintf("message %d (In/a/b/bad)", inputs[1])) || !strings.Contains(w.Error, `"map"`) {
					t.Fatalf("the status is %+v", w)
				}
				st.Equal(t, "the outputs' causes", st.Map(s.log("Early", "Out", "Late"), cause), slices.Repeat(inputs[:1], 3))
			}
			s.apply(file("payload"))
			s.settle()
			for _, filter := range []string{"Early", "Out", "Late"} {
				st.Equal(t, "the causes of "+filter, st.Map(s.log(filter), cause), inputs)
			}
		})
	}
}

type deadLetter struct {
	WorkflowID, NodeID, Error, MessageText string
	Message                                message.Message
}

func (s *site) deadLetters() []deadLetter {
	return st.Map(s.log("ordo.dead"), func(m message.Message) (letter deadLetter) {
		st.Check(s.t, m.Payload().Decode(&letter))
		return letter
	})
}

func TestDeadLettersAreKept(t *testing.T) {
	s := newSite(t, server.Options{})
	s.apply(mapper("map", "topic: In", "n: 6 / payload", "onError: ROUTE"))
	deepest := strings.Repeat("[", message.MaxJSONDepth) + strings.Repeat("]", message.MaxJSONDepth)
	var inputs []uint64
	for _, payload := range []string{"0", "2", "0", deepest, "3"} {
		inputs = append(inputs, s.publish("In/a/b/c", "%s", payload))
	}
	s.settle()
	s.restart()
	s.settle()
	st.Equal(t, "the outputs", st.Payloads(s.log("Out")), []string{`{"n":3}`, `{"n":2}`})
	cached := st.Watch(t, s.client, client.SubscribeOptions{Filters: []string{"ordo.dead"}}).Through(t, inputs[4])
	st.Equal(t, "the cached letters' causes", st.Map(cached, cause), []uint64{inputs[0], inputs[2], inputs[3]})
	letters := s.deadLetters()
	if l := letters[0]; l.WorkflowID != "map" || l.NodeID != "map" || l.Error == "" || st.Line(l.Message) != fmt.Sprint(inputs[0], " In/a/b/c 0") {
		t.Errorf("the first letter is %+v", l)
	}
	if !strings.Contains(letters[2].MessageText, deepest) {
		t.Errorf("the last letter is %+v", letters[2])
	}
}

func TestALoopIsCutOffAfterTheHopLimit(t *testing.T) {
	s := newSite(t, server.Options{Sync: server.SyncInterval})
	s.apply(copier("ping", "topic: Ping", "topic: Pong/a/b/c"), copier("pong", "topic: Pong", "topic: Ping/a/b/c"))
	const starts = 40 // together they come back more often than one may
	for range starts {
		s.publish("Ping/a/b/c", "1")
	}
	s.settle()
	letters := s.deadLetters()
	if count := len(s.log()); count != starts*(1+runner.MaxHops) || len(letters) != starts || !strings.Contains(letters[0].Error, "in a row") {
		t.Errorf("there are %d messages and %d letters: %+v", count, len(letters), letters[0])
	}
}

func TestALoopThatMultipliesIsCutOffSooner(t *testing.T) {
	for name, files := range map[string][]string{
		"by a fan-out":   {workflow("fan", []string{"in BUS_TRIGGER topic: Loop", "a BUS_TERMINAL topic: Loop/a/b/a", "b BUS_TERMINAL topic: Loop/a/b/b"}, "in a", "in b")},
		"by two readers": {copier("a", "topic: Loop", "topic: Loop/a/b/a"), copier("b", "topic: Loop", "topic: Loop/a/b/b")},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, server.Options{Sync: server.SyncInterval})
			s.apply(files...)
			s.publish("Loop/a/b/c", "1")
			st.Eventually(t, "the loop has died down", func() bool {
				status := st.Status(t, s.Addr())
				if status.SequenceNumber > 50*runner.MaxReturns {
					t.Fatalf("the loop has made %d messages", status.SequenceNumber)
				}
				for _, w := range status.Workflows {
					if w.Position > status.SequenceNumber || w.Lag != status.SequenceNumber-w.Position {
						t.Fatalf("the bus is at %d, and a workflow at %d with a lag of %d", status.SequenceNumber, w.Position, w.Lag)
					}
				}
				return !slices.ContainsFunc(status.Workflows, func(w runner.Status) bool { return w.Lag > 0 })
			})
			if !slices.ContainsFunc(s.deadLetters(), func(l deadLetter) bool { return strings.Contains(l.Error, "multiplying") }) {
				t.Error("no dead letter names the cause")
			}
		})
	}
}
