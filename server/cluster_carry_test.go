//go:build !natsjournal

package server_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/codec/codectest"
	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/runner"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/message"
)

// Each of these begins something under a name of its own, and returns the check for after a takeover.
// The checks are made in reverse, since the cache's evicts what the others need.
var carried = []func(p *pair, name string) (check func()){
	carryCache, carryKeys, carrySchema, carryPosition, carryLeader, carryEdit, carryGroup, carryIdempotencyKey,
	carryWorkflow, carryDeadLetter, carryRuns, carrySchedule,
}

func TestEverythingCarriesOverATakeover(t *testing.T) {
	t.Parallel()
	p := newPair(t, map[string]string{"cluster.takeover-after": cutLease, "cache.max-bytes": "256KiB"})
	stream := st.Watch(t, p.app, client.SubscribeOptions{From: 1})
	// The node that loses its term is the one that the next is handed to.
	for i, takeOver := range []func(){p.loseTerm, p.handOver} {
		var checks []func()
		for _, begin := range carried {
			checks = append(checks, begin(p, []string{"Lost", "Handed"}[i]))
		}
		takeOver()
		for _, check := range slices.Backward(checks) {
			check()
		}
	}
	last := p.publish("End/a/b/c", "1")
	st.Equal(t, "the stream", lines(stream.Through(t, last)), lines(st.Log(t, p.connect("late", p.standby))))
	if failed := p.runs("status=FAILURE,ABORTED"); len(failed) > 0 || p.status(p.active).Cluster.Takeovers != 2 {
		t.Errorf("these runs failed: %+v; the cluster is %+v", failed, p.status(p.active).Cluster)
	}
}

func (p *pair) cached(c *client.Client, options client.SnapshotOptions) []message.Message {
	p.t.Helper()
	snapshot, err := c.Snapshot(p.ctx, options)
	st.Check(p.t, err)
	return slices.Collect(snapshot.All())
}

func carryCache(p *pair, name string) func() {
	options := client.SnapshotOptions{Filters: []string{"Bulk/" + name}}
	// The cache has room for one of these.
	replace := func(id string) []uint64 {
		want := []uint64{p.publish("Bulk/"+name+"/b/"+id, "%q", strings.Repeat("x", 150<<10))}
		st.Eventually(p.t, "the older is evicted", func() bool { return slices.Equal(st.Map(p.cached(p.app, options), number), want) })
		return want
	}
	replace("1")
	kept := replace("2")
	return func() {
		for _, m := range []*member{p.active, p.standby} {
			st.Equal(p.t, "the cache", st.Map(p.cached(p.connect("app", m), options), number), kept)
		}
		replace("3")
	}
}

func carryKeys(p *pair, name string) func() {
	reader, revoked := p.key("reader"+name), p.key("revoked"+name)
	p.ask("DELETE", httpapi.KeysPath+"/revoked"+name, "")
	return func() {
		for _, m := range []*member{p.active, p.standby} {
			for key, want := range map[string]int{reader: http.StatusOK, revoked: http.StatusUnauthorized, "": http.StatusUnauthorized} {
				if status, answer := st.Ask(p.t, "GET", "http://"+m.Addr()+httpapi.StatusPath, key, nil); status != want {
					p.t.Errorf("%s answers %d in place of %d: %s", m.Addr(), status, want, answer)
				}
			}
		}
		watcher := st.Watch(p.t, p.connect("reader"+name, p.standby), client.SubscribeOptions{Filters: []string{"None"}})
		p.ask("DELETE", httpapi.KeysPath+"/reader"+name, "")
		_, why := watcher.Ended(p.t)
		st.Refused(p.t, why, client.ErrForbidden)
	}
}

func carrySchema(p *pair, name string) func() {
	_, err := p.app.AddSchema(p.ctx, client.Schema{
		Encoding: client.EncodingProtobuf, Definition: codectest.Descriptors(p.t, codectest.Shop), Types: []client.SchemaType{{Name: "Order" + name, Message: "shop.Order"}},
	})
	st.Check(p.t, err)
	return func() {
		p.ask("POST", "/api/bus/publish", `{"topic":"Order`+name+`/a/b/c","payload":{"qty":5}}`)
		st.Equal(p.t, "the encoded order", st.Payloads(p.awaitLog("Order"+name, 1)), []string{"\x10\x05"})
	}
}

func carryPosition(p *pair, name string) func() {
	snapshot, err := p.app.Snapshot(p.ctx, client.SnapshotOptions{Filters: []string{"None"}})
	st.Check(p.t, err)
	var batch client.Batch
	batch.SavePosition(client.NamedPosition{Name: name, Position: snapshot.Position(), Note: []byte(name)})
	_, err = p.app.PublishBatch(p.ctx, &batch)
	st.Check(p.t, err)
	p.publish("After/"+name+"/b/c", "1")
	return func() {
		c := p.connect("app", p.standby)
		saved, err := c.LoadPosition(p.ctx, name)
		if err != nil || saved.Position != snapshot.Position() || string(saved.Note) != name {
			p.t.Fatalf("the position is %+v, %v", saved, err)
		}
		resumed := st.Watch(p.t, c, client.SubscribeOptions{Filters: []string{"After/" + name}, After: saved.Position})
		st.Equal(p.t, "what follows the position", st.Payloads(resumed.Through(p.t, p.publish("After/"+name+"/b/c", "2"))), []string{"1", "2"})
	}
}

// beside runs work until stop, which returns its error, or until the test ends.
func (p *pair) beside(work func(context.Context) error) (stop func() error) {
	ctx, cancel := context.WithCancel(p.ctx)
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = work(ctx)
	}()
	stop = func() error {
		cancel()
		<-done
		return err
	}
	p.t.Cleanup(func() { _ = stop() }) // the test has had its chance to ask
	return stop
}

func receive[T any](p *pair, what string, from <-chan T) (value T) {
	p.t.Helper()
	select {
	case value = <-from:
	case <-p.ctx.Done():
		p.t.Fatalf("gave up waiting for %s", what)
	}
	return value
}

func carryLeader(p *pair, name string) func() {
	leader, terms := p.connect("pricer"+name), make(chan client.Term, 1)
	stop := p.beside(func(ctx context.Context) error {
		return leader.Lead(ctx, client.LeadOptions{Lease: 5 * time.Minute}, func(ctx context.Context, term client.Term) error {
			terms <- term
			<-ctx.Done()
			return nil
		})
	})
	term := receive(p, "the term", terms)
	return func() {
		rival, quote := p.connect("pricer"+name, p.standby), st.JSON("Quote/a/b/c", "1")
		_, err := rival.Publish(p.ctx, quote)
		st.Refused(p.t, err, client.ErrNotLeader)
		st.Publish(p.t, term.Client, quote)
		st.Check(p.t, stop())
	}
}

func carryEdit(p *pair, name string) func() {
	topic, owner, open := "Limit/"+name+"/b/c", p.connect("risk"+name), len(st.Log(p.t, p.app, "ordo.edit"))
	st.Publish(p.t, owner, st.JSON(topic, `{"max":1}`).WithEditable(true))
	answer := make(chan string, 1)
	p.beside(func(ctx context.Context) error {
		m, err := p.app.Edit(ctx, client.Edit{Topic: message.MustParseTopic(topic), Patch: message.JSON([]byte(`{"max":2}`)), Timeout: st.Patience})
		answer <- fmt.Sprint(m.Payload(), " ", err)
		return nil
	})
	p.awaitLog("ordo.edit", open+1)
	return func() {
		stop := p.beside(func(ctx context.Context) error {
			return owner.HandleEdits(ctx, func(r *client.EditRequest) error {
				_, err := r.Accept(ctx, r.Proposed)
				return err
			})
		})
		if got := receive(p, "the edit's answer", answer); got != `{"max":2} <nil>` {
			p.t.Errorf("the edit got %s, and its owner %v", got, stop())
		}
		st.Equal(p.t, "the limits", st.Payloads(st.Log(p.t, p.app, topic)), []string{`{"max":1}`, `{"max":2}`})
	}
}

func carryGroup(p *pair, name string) func() {
	topic := "Job/" + name + "/b/c"
	options := client.SubscribeOptions{Filters: []string{topic}, Group: name}
	p.publish(topic, "0") // before the group, so not its own
	founder := p.connect("worker")
	_, err := founder.Subscribe(p.ctx, options)
	st.Check(p.t, err)
	st.Check(p.t, founder.Close())
	p.publish(topic, "1")
	return func() {
		subscription, err := p.connect("worker", p.standby, p.active).Subscribe(p.ctx, options)
		st.Check(p.t, err)
		jobs := make(chan string, 3)
		stop := p.beside(func(ctx context.Context) error {
			return subscription.Run(ctx, client.Handlers{Message: func(m message.Message) error { jobs <- m.Payload().String(); return nil }})
		})
		p.publish(topic, "2")
		st.Equal(p.t, "the jobs", []string{receive(p, "a job", jobs), receive(p, "a job", jobs)}, []string{"1", "2"})
		_ = stop() // it says that it was stopped
	}
}

func carryIdempotencyKey(p *pair, name string) func() {
	publish := func() string {
		return p.ask("POST", "/api/bus/publish", `{"topic":"Once/`+name+`/b/c","payload":1}`, "Idempotency-Key", name)
	}
	first := publish()
	return func() {
		if again := publish(); again != first || len(p.awaitLog("Once/"+name, 1)) != 1 {
			p.t.Errorf("the answers are %s and %s", first, again)
		}
	}
}

// carryWorkflow also asks the new active node about the past.
func carryWorkflow(p *pair, name string) func() {
	in, out := "Part/"+name+"/b/c", "Whole/"+name+"/b/c"
	p.apply(workflow("join"+name, []string{
		"in BUS_TRIGGER topic: " + in, "join AGGREGATE size: 3", "show MAPPER mapping: {n: 'payload.items.![n]'}", "out BUS_TERMINAL topic: " + out,
	}, "in join", "join show", "show out"))
	var parts []uint64
	add := func(count int) {
		for range count {
			parts = append(parts, p.publish(in, `{"n":%d}`, len(parts)))
		}
	}
	add(4)
	st.Eventually(p.t, "the open group is stored", func() bool {
		return slices.ContainsFunc(p.status(p.active).Workflows, func(w runner.Status) bool { return w.WorkflowID == "join"+name && w.Position >= parts[3] })
	})
	return func() {
		add(2)
		wholes := p.awaitLog(out, 2)
		st.Equal(p.t, "the groups", st.Payloads(wholes), []string{`{"n":[0,1,2]}`, `{"n":[3,4,5]}`})
		for _, m := range []*member{p.active, p.standby} {
			c := p.connect("app", m)
			var causes, effects []uint64
			for step, err := range c.Why(p.ctx, number(wholes[1]), client.LineageOptions{}) {
				st.Check(p.t, err)
				causes = append(causes, step.SequenceNumber)
			}
			for step, err := range c.Effects(p.ctx, parts[0], client.LineageOptions{}) {
				st.Check(p.t, err)
				effects = append(effects, step.SequenceNumber)
			}
			st.Equal(p.t, "the causes", slices.Sorted(slices.Values(causes)), []uint64{parts[3], parts[4], parts[5], number(wholes[1])})
			st.Equal(p.t, "the effects", effects, []uint64{parts[0], number(wholes[0])})
			st.Equal(p.t, "the past", st.Payloads(p.cached(c, client.SnapshotOptions{Filters: []string{in}, AsOf: parts[1]})), []string{`{"n":1}`})
		}
	}
}

func carryDeadLetter(p *pair, name string) func() {
	id, before := "map"+name, len(st.Log(p.t, p.app, "Out"))
	apply := func(field string) { p.apply(mapper(id, "topic: Odd/"+name, "n: 2 * payload."+field, "onError: ROUTE")) }
	letters := func() []runner.Letter {
		return decoded[runner.Letters](p.t, p.ask("GET", httpapi.DeadPath+"?workflowId="+id, "")).Letters
	}
	apply("missing")
	p.publish("Odd/"+name+"/b/c", `{"n":4}`)
	st.Eventually(p.t, "there is a dead letter", func() bool { return len(letters()) == 1 })
	return func() {
		apply("n")
		p.ask("POST", httpapi.RedrivePath+"?workflowId="+id, "")
		st.Equal(p.t, "what was redriven", st.Payloads(p.awaitLog("Out", before+1)[before:]), []string{`{"n":8}`})
		if left := letters(); len(left) > 0 {
			p.t.Errorf("these letters are left: %+v", left)
		}
	}
}

func carryRuns(p *pair, name string) func() {
	for id, wait := range map[string]string{"signal": "WAIT_FOR_SIGNAL signal: go", "timer": "DELAY delayMs: 1000"} {
		p.apply(workflow(id+name, []string{"in API_TRIGGER ", "wait " + wait, "out BUS_TERMINAL topic: Ran/" + name + "/b/" + id}, "in wait", "wait out"))
	}
	signalled, timed := p.startRun("signal"+name, "Idempotency-Key", "k"), p.startRun("timer"+name)
	return func() {
		if again := p.startRun("signal"+name, "Idempotency-Key", "k"); again != signalled {
			p.t.Errorf("a repeated start got run %s, and the first %s", again, signalled)
		}
		p.awaitSuccess(timed)
		p.ask("POST", "/api/executions/"+signalled+"/nodes/wait/signal", "")
		p.awaitSuccess(signalled)
		st.Equal(p.t, "the outputs", st.Map(p.awaitLog("Ran/"+name, 2), func(m message.Message) string { return m.Topic().ID }), []string{"timer", "signal"})
	}
}

func carrySchedule(p *pair, name string) func() {
	id, ticks := "clock"+name, "Tick/"+name+"/b/c"
	p.apply(workflow(id, []string{"in SCHEDULE_TRIGGER intervalMs: 20, autoStart: true", "out BUS_TERMINAL topic: " + ticks}, "in out"))
	p.awaitLog(ticks, 1)
	first := p.runs("workflowId=" + id)
	return func() {
		for i, payload := range st.Payloads(p.awaitLog(ticks, len(st.Log(p.t, p.app, ticks))+2)) {
			if !strings.HasPrefix(payload, fmt.Sprintf(`{"tick":%d,`, i+1)) {
				p.t.Fatalf("tick %d is %s", i+1, payload)
			}
		}
		if all := p.runs("workflowId=" + id); len(all) != 1 || all[0].ExecutionID != first[0].ExecutionID {
			p.t.Errorf("the schedule's runs were %+v, and are %+v", first, all)
		}
		p.ask("POST", "/api/workflow/default/"+id+"/stop?mode=KILL", "")
	}
}
