package server_test

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/hops"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

var whole client.LineageOptions

func stepsOf(t *testing.T, answer iter.Seq2[client.Step, error]) (all []client.Step) {
	t.Helper()
	for step, err := range answer {
		st.Check(t, err)
		all = append(all, step)
	}
	return all
}

func failureOf(answer iter.Seq2[client.Step, error]) error {
	for _, err := range answer {
		if err != nil {
			return err
		}
	}
	return nil
}

// outline gives each step as its type, its link and the type of the step that led to it.
func outline(t *testing.T, answer iter.Seq2[client.Step, error]) (lines []string) {
	t.Helper()
	names := map[uint64]string{}
	for _, step := range stepsOf(t, answer) {
		name := step.Message.Topic().Type
		if step.Hidden {
			name += "hidden"
		} else if step.Trimmed {
			name += "(trimmed)"
		}
		names[step.SequenceNumber] = name
		lines = append(lines, strings.TrimSpace(fmt.Sprintln(name, step.Link, names[step.Via])))
	}
	return lines
}

func (s *site) edit(c *client.Client, topic, patch string) uint64 {
	s.t.Helper()
	m, err := c.Edit(s.ctx, client.Edit{Topic: message.MustParseTopic(topic), Patch: message.JSON([]byte(patch))})
	st.Check(s.t, err)
	return number(m)
}

func TestLineageCrossesApplicationsEditsAndWorkflows(t *testing.T) {
	s := newSite(t, server.Options{})
	desk := st.ConnectWith(t, client.Options{Servers: []string{s.proxy.Addr()}, Application: "desk", ServerEdits: true})
	rate := st.Publish(t, desk, st.JSON("Rate/a/b/c", `{"n":1}`).WithEditable(true))
	edited := s.edit(s.client, "Rate/a/b/c", `{"n":2}`)
	s.apply(workflow("price", []string{
		"in BUS_TRIGGER topic: Trade", "rate BUS_LOOKUP topic: Rate/a/b/c, into: rate", "both AGGREGATE size: 2", "out BUS_TERMINAL topic: Total/a/b/c",
	}, "in rate", "rate both", "both out"), copier("copy", "topic: Total", "topic: Copy/a/b/c"))
	forged := hops.New[message.Route]("price", "in", "default", []string{"in", "forged"})
	first := st.Publish(t, s.client, st.JSON("Trade/a/b/1", "{}").WithRoute(forged))
	second := s.publish("Trade/a/b/2", "{}")
	s.settle()
	limit := s.publish("Limit/a/b/c", "1")
	note, err := desk.PublishBecause(s.ctx, st.JSON("Note/a/b/c", "1"), s.log("Copy")[0], s.log("Limit")[0])
	st.Check(t, err)
	s.restart()

	relay, err := server.StartRelay(s.ctx, server.RelayOptions{Upstream: []string{s.Addr()}})
	st.Check(t, err)
	defer relay.Close()
	for _, c := range []*client.Client{s.client, st.Connect(t, relay.Addr(), "far")} {
		st.Equal(t, "why", outline(t, c.Why(s.ctx, note.First, whole)), []string{
			"Note", "Limit input Note", "Copy cause Note", "Total cause Copy", "Trade cause Total", "Trade input Total",
			"Rate lookup Total", "ordo.edit cause Rate", "Rate cause ordo.edit",
		})
		st.Equal(t, "causes", outline(t, c.Why(s.ctx, note.First, client.LineageOptions{CausesOnly: true})),
			[]string{"Note", "Copy cause Note", "Total cause Copy", "Trade cause Total"})
		st.Equal(t, "effects", outline(t, c.Effects(s.ctx, rate, whole)), []string{
			"Rate", "ordo.edit cause Rate", "Rate cause ordo.edit", "ordo.edit cause ordo.edit", "Total lookup Rate", "Copy cause Total", "Note cause Copy",
		})
		st.Equal(t, "an input's effects", outline(t, c.Effects(s.ctx, limit, whole)), []string{"Limit", "Note input Limit"})
		st.Equal(t, "trace", outline(t, c.Trace(s.ctx, strings.ToUpper(s.log("Note")[0].Envelope().TraceID), whole)),
			[]string{"Total", "Copy cause Total", "Note cause Copy"})
		past, err := c.Snapshot(s.ctx, client.SnapshotOptions{Filters: []string{"Rate"}, AsOf: edited - 1})
		st.Check(t, err)
		st.Equal(t, "the past", st.Payloads(slices.Collect(past.All())), []string{`{"n":1}`})
	}

	steps := stepsOf(t, s.client.Why(s.ctx, number(s.log("Copy")[0]), whole))
	facts := func(w *client.WorkflowStep) string {
		return fmt.Sprintln(w.SessionID, w.WorkflowID, w.Version, w.Nodes, w.Attempts, w.Lookups)
	}
	st.Equal(t, "the workflows", []string{facts(steps[0].Workflow), facts(steps[1].Workflow)},
		[]string{"default copy 1 [in out] 1 []\n", fmt.Sprintf("default price 1 [in rate both out] 1 [%d]\n", edited)})
	total, trigger, other := steps[1], steps[2], steps[3]
	if took := total.Message.Header().SequencerNanoTime - trigger.Message.Header().SequencerNanoTime; !total.Timed || int64(total.Took) != took || trigger.Timed {
		t.Errorf("the total took %v, want %d ns", total.Took, took)
	}
	if trigger.SequenceNumber != second || other.SequenceNumber != first || other.Workflow != nil {
		t.Errorf("the trades are %+v and %+v", trigger, other)
	}
}

func TestAStepHasItsAttemptsAndADeadLetterIsAnEffect(t *testing.T) {
	s := newSite(t, server.Options{})
	s.apply(workflow("w", []string{
		"in BUS_TRIGGER topic: In",
		`map MAPPER mapping: {n: "6 / (metadata.attempt >= payload ? 1 : 0)"}, engine: {onError: ROUTE, retry: {maxAttempts: 3, backoffMs: 1}}`,
		"out BUS_TERMINAL topic: Out/a/b/c",
	}, "in map", "map out"))
	third, never := s.publish("In/a/b/c", "3"), s.publish("In/a/b/c", "9")
	st.Eventually(t, "the dead letter", func() bool { return len(s.log("ordo.dead")) == 1 })
	if steps := stepsOf(t, s.client.Effects(s.ctx, third, whole)); len(steps) != 2 || steps[1].Workflow.Attempts != 3 {
		t.Errorf("the effects are %+v", steps)
	}
	st.Equal(t, "effects", outline(t, s.client.Effects(s.ctx, never, whole)), []string{"In", "ordo.dead cause In"})
	st.Equal(t, "trace", outline(t, s.client.Trace(s.ctx, s.log("ordo.dead")[0].Envelope().TraceID, whole)), []string{"ordo.dead"})
}

func TestLineageShowsOnlyWhatTheKeyMaySubscribeTo(t *testing.T) {
	s := newSite(t, server.Options{})
	admin := st.NewKey(t, s.Addr(), "", access.Key{Name: "admin", Role: access.Admin})
	key := st.NewKey(t, s.Addr(), admin, access.Key{Name: "viewer", Role: access.Viewer, Subscribe: []string{"Open"}})
	owner := st.ConnectWith(t, client.Options{Servers: []string{s.Addr()}, Key: admin, ServerEdits: true})
	viewer := st.ConnectWith(t, client.Options{Servers: []string{s.Addr()}, Key: key})
	publish := func(topic string, cause uint64) uint64 {
		return st.Publish(t, owner, st.JSON(topic, "{}").WithCause(cause).WithEditable(true).WithEnvelope(message.Envelope{TraceID: "t"}))
	}
	origin := publish("Open/a/b/origin", 0)
	secret := publish("Secret/a/b/c", origin)
	publish("Open/a/b/result", secret)
	edited := s.edit(owner, "Open/a/b/result", `{"n":1}`)
	s.edit(owner, "Secret/a/b/c", `{"n":1}`)
	prying := publish("Open/a/b/prying", edited-1)

	st.Equal(t, "why", outline(t, viewer.Why(s.ctx, edited, whole)), []string{"Open", "hidden cause Open", "Open cause hidden", "hidden cause Open"})
	st.Equal(t, "why, by another's edit", outline(t, viewer.Why(s.ctx, prying, whole)), []string{"Open", "hidden cause Open"})
	st.Equal(t, "effects", outline(t, viewer.Effects(s.ctx, origin, whole)), []string{"Open"})
	st.Equal(t, "effects of an edit", outline(t, viewer.Effects(s.ctx, stepsOf(t, owner.Why(s.ctx, edited, whole))[2].SequenceNumber, whole))[:3],
		[]string{"Open", "hidden cause Open", "Open cause hidden"})
	for _, step := range stepsOf(t, viewer.Trace(s.ctx, "t", whole)) {
		if step.Message.Topic().Type != "Open" || step.Via != 0 || step.Timed {
			t.Errorf("the trace has %+v", step)
		}
	}
	st.Refused(t, failureOf(viewer.Why(s.ctx, secret, whole)), client.ErrForbidden)
	st.Refused(t, failureOf(viewer.Effects(s.ctx, secret, whole)), client.ErrForbidden)
	_, err := viewer.Snapshot(s.ctx, client.SnapshotOptions{Filters: []string{"Secret/a/b/c"}, AsOf: secret})
	st.Refused(t, err, client.ErrForbidden)

	for _, path := range []string{
		fmt.Sprint("why?sequenceNumber=", edited), fmt.Sprint("effects?sequenceNumber=", origin), "trace?traceId=t", fmt.Sprint("snapshot?asOf=", edited), "snapshot?asOf=now",
	} {
		status, answer := st.Ask(t, http.MethodGet, "http://"+s.Addr()+"/api/bus/"+path, key, nil)
		if text := string(answer); status != http.StatusOK || !strings.Contains(text, "Open/") || strings.Contains(text, "Secret") || strings.Contains(text, "ordo.") {
			t.Errorf("%s: %d %s", path, status, text)
		}
	}
}

func TestAChainThatReachesTrimmedHistorySaysSo(t *testing.T) {
	s := newSite(t, server.Options{Settings: map[string]string{"journal.max-bytes": "64KiB"}})
	gone, kept := s.publish("Gone/a/b/c", "1"), s.publish("Kept/a/b/c", "2")
	began := time.Unix(0, s.log("Gone")[0].Header().SequencerNanoTime)
	s.publish("Gone/a/b/c", "3")
	for range 20 {
		s.publish("Filler/a/b/c", `"%s"`, strings.Repeat("x", 8<<10))
	}
	st.Eventually(t, "retention", func() bool { return st.Status(t, s.Addr()).Journal.Oldest > kept+1 })
	last := st.Publish(t, s.client, st.JSON("Last/a/b/c", "4").WithCause(gone).WithInputs(kept))

	st.Equal(t, "why", outline(t, s.client.Why(s.ctx, last, whole)), []string{"Last", "Kept(trimmed) input Last", "(trimmed) cause Last"})
	st.Equal(t, "effects", outline(t, s.client.Effects(s.ctx, gone, whole)), []string{"(trimmed)", "Last cause (trimmed)"})
	st.Refused(t, failureOf(s.client.Why(s.ctx, gone, whole)), client.ErrPositionLost)
	for _, options := range []client.SnapshotOptions{{AsOf: gone}, {AsOf: gone, Filters: []string{"Gone/a/b/c"}}, {AsOfTime: began}} {
		_, err := s.client.Snapshot(s.ctx, options)
		st.Refused(t, err, client.ErrPositionLost)
	}
	_, err := s.client.Subscribe(s.ctx, client.SubscribeOptions{FromTime: began})
	st.Refused(t, err, client.ErrPositionLost)
}

func TestAHugeTreeIsPaged(t *testing.T) {
	s := newSite(t, server.Options{})
	root := s.publish("Root/a/b/c", "0")
	var batch client.Batch
	for i := range 2100 {
		batch.Add(st.JSON("Leaf/a/b/c", "%d", i).WithCause(root))
	}
	leaves, err := s.client.PublishBatch(s.ctx, &batch)
	st.Check(t, err)
	want := []uint64{root}
	for n := leaves.First; n <= leaves.Last; n++ {
		want = append(want, n)
	}

	var got []uint64
	for query, pages := (url.Values{"sequenceNumber": {fmt.Sprint(root)}}), 0; ; pages++ {
		var page struct {
			Steps  []struct{ SequenceNumber uint64 }
			Cursor string
		}
		status, answer := st.Ask(t, http.MethodGet, "http://"+s.Addr()+"/api/bus/effects?"+query.Encode(), "", nil)
		if err := json.Unmarshal(answer, &page); err != nil || status != http.StatusOK || len(page.Steps) > 500 {
			t.Fatalf("page %d: %d %.200s", pages, status, answer)
		}
		for _, step := range page.Steps {
			got = append(got, step.SequenceNumber)
		}
		if query.Set("cursor", page.Cursor); page.Cursor == "" {
			break
		}
	}
	st.Equal(t, "over HTTP", got, want)

	got = nil
	for step, err := range s.client.Effects(s.ctx, root, whole) {
		if st.Check(t, err); got == nil {
			st.Publish(t, s.client, st.JSON("Late/a/b/c", "1").WithCause(root))
			s.restart()
		}
		got = append(got, step.SequenceNumber)
	}
	st.Equal(t, "across a restart", got, want)
}

func TestTimesStandInForSequenceNumbers(t *testing.T) {
	s := newSite(t, server.Options{})
	s.publish("T/a/b/1", "1")
	s.publish("T/a/b/2", "2")
	st.Publish(t, s.client, message.Void(message.MustParseTopic("T/a/b/1")))
	s.publish("T/a/b/2", "4")
	all := s.log("T")
	at := func(i int) time.Time { return time.Unix(0, all[i].Header().SequencerNanoTime) }
	long := time.Unix(1, 0)
	payloadsAt := func(path string, query url.Values) []string {
		var listing struct{ Messages []message.Message }
		status, answer := st.Ask(t, http.MethodGet, "http://"+s.Addr()+path+"?filter=T&"+query.Encode(), "", nil)
		if err := json.Unmarshal(answer, &listing); err != nil || status != http.StatusOK {
			t.Fatalf("%v: %d %s", query, status, answer)
		}
		return st.Payloads(listing.Messages)
	}
	text := func(when time.Time) []string {
		return []string{when.In(time.FixedZone("", 3600)).Format(time.RFC3339Nano)}
	}

	for when, want := range map[time.Time][]string{long: nil, at(1).Add(-1): {"1"}, at(1): {"1", "2"}, at(2): {"2"}, time.Now(): {"4"}} {
		for _, filters := range [][]string{{"T"}, {"T/a/b/1", "T/a/b/2"}} {
			past, err := s.client.Snapshot(s.ctx, client.SnapshotOptions{Filters: filters, AsOfTime: when})
			st.Check(t, err)
			st.Equal(t, fmt.Sprint(filters, " as of ", when), st.Payloads(slices.Collect(past.All())), want)
		}
		st.Equal(t, fmt.Sprint("over HTTP as of ", when), payloadsAt("/api/bus/snapshot", url.Values{"asOf": text(when)}), want)
	}
	for _, test := range []struct {
		from, to time.Time
		want     []message.Message
	}{{at(1), at(2), all[1:3]}, {at(1).Add(1), at(3).Add(time.Hour), all[2:]}, {long, long, nil}, {at(3).Add(time.Hour), at(3).Add(time.Hour), nil}} {
		var got []message.Message
		for m, err := range s.client.Log(s.ctx, client.LogOptions{Filters: []string{"T"}, FromTime: test.from, ToTime: test.to}) {
			st.Check(t, err)
			got = append(got, m)
		}
		st.Equal(t, "the log", lines(got), lines(test.want))
		st.Equal(t, "over HTTP", payloadsAt("/api/bus/log", url.Values{"from": text(test.from), "to": text(test.to)}), st.Payloads(test.want))
	}

	subscription, err := s.client.Subscribe(s.ctx, client.SubscribeOptions{Filters: []string{"T"}, FromTime: at(2).Add(1)})
	st.Check(t, err)
	st.Refused(t, subscription.Run(s.ctx, client.Handlers{Message: func(m message.Message) error {
		st.Equal(t, "the first message", []uint64{number(m)}, []uint64{number(all[3])})
		subscription.Close()
		return nil
	}}), client.ErrClosed)

	_, err = s.client.Snapshot(s.ctx, client.SnapshotOptions{AsOf: number(all[3]) + 100})
	st.Refused(t, err, client.ErrNotFound)
	for path, want := range map[string]string{
		"snapshot?asOf=2200-01-01": "yet to come", "stream?from=2200-01-01T00:00:00+01:00": "yet to come", "log?from=soon": "neither",
		"why": "missing", "why?sequenceNumber=0": "count from 1", "trace?traceId=": "empty", "effects?sequenceNumber=1&cursor=1.2.3": "last page",
	} {
		if status, answer := st.Ask(t, http.MethodGet, "http://"+s.Addr()+"/api/bus/"+path, "", nil); status != http.StatusBadRequest || !strings.Contains(string(answer), want) {
			t.Errorf("%s: %d %s", path, status, answer)
		}
	}
}

func TestLineageGoesThroughAChildWorkflow(t *testing.T) {
	s := newSite(t, server.Options{})
	indented := func(file string) string { return strings.ReplaceAll("\ndescription: d\n"+file, "\n", "\n    ") }
	s.apply("sessionId: s\nname: s\ndescription: d\ninitiator: i\nprojectPath: /p\nworkflows:\n  parent:" + indented(workflow("parent", []string{
		"in BUS_TRIGGER topic: In", "limit BUS_LOOKUP topic: Limit/a/b/c, into: limit", "ask SUB_WORKFLOW workflowId: child", "out BUS_TERMINAL topic: Parent/a/b/c",
	}, "in limit", "limit ask", "ask out")) + "\n  child:" + indented(workflow("child", []string{
		"start API_TRIGGER ", "rate BUS_LOOKUP topic: Rate/a/b/c, into: rate", "out BUS_TERMINAL topic: Child/a/b/c",
	}, "start rate", "rate out")))
	s.publish("Rate/a/b/c", "1")
	s.publish("Limit/a/b/c", "2")
	in := s.publish("In/a/b/c", "{}")
	st.Eventually(t, "the parent's output", func() bool { return len(s.log("Parent")) == 1 })
	for _, name := range []string{"Parent", "Child"} {
		st.Equal(t, name, outline(t, s.client.Why(s.ctx, number(s.log(name)[0]), whole)),
			[]string{name, "In cause " + name, "Limit lookup " + name, "Rate lookup " + name})
	}
	st.Equal(t, "effects", outline(t, s.client.Effects(s.ctx, in, whole)), []string{"In", "Child cause In", "Parent cause In"})
	if made := stepsOf(t, s.client.Effects(s.ctx, in, whole))[1].Workflow; made.WorkflowID != "child" || made.ExecutionID == "" {
		t.Errorf("the child's step has %+v", made)
	}
}

func TestAKeyFollowsAnEditWhateverElseItCaused(t *testing.T) {
	s := newSite(t, server.Options{Settings: map[string]string{"journal.max-bytes": "64KiB"}})
	admin := st.NewKey(t, s.Addr(), "", access.Key{Name: "admin", Role: access.Admin})
	owner := st.ConnectWith(t, client.Options{Servers: []string{s.Addr()}, Key: admin})
	viewer := st.ConnectWith(t, client.Options{Servers: []string{s.Addr()}, Key: st.NewKey(t, s.Addr(), admin, access.Key{Name: "v", Role: access.Viewer, Subscribe: []string{"Open"}})})
	old := st.Publish(t, owner, st.JSON("Open/a/b/c", "{}").WithEditable(true))
	for range 20 {
		st.Publish(t, owner, st.JSON("Filler/a/b/c", `"%s"`, strings.Repeat("x", 8<<10)))
	}
	st.Eventually(t, "retention", func() bool { return stepsOf(t, owner.Why(s.ctx, old, whole))[0].Trimmed })
	ctx, stop := context.WithCancel(s.ctx)
	var serving sync.WaitGroup
	defer serving.Wait()
	defer stop()
	serving.Go(func() {
		_ = owner.HandleEdits(ctx, func(request *client.EditRequest) error {
			_, err := owner.Publish(ctx, st.JSON("Audit/a/b/c", "1").WithCause(request.SequenceNumber))
			if err == nil {
				_, err = request.Accept(ctx, request.Proposed)
			}
			return err
		})
	})
	edited := s.edit(owner, "Open/a/b/c", `{"n":1}`)
	st.Equal(t, "why", outline(t, viewer.Why(s.ctx, edited, whole)), []string{"Open", "hidden cause Open", "Open(trimmed) cause hidden"})
	st.Equal(t, "effects", outline(t, viewer.Effects(s.ctx, old, whole)), []string{"Open(trimmed)", "hidden cause Open(trimmed)", "Open cause hidden"})
}
