package backtest_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/backtest"
	"github.com/ordo-bus/ordo/internal/codec/codectest"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/server"
)

func TestDifferencesComeByCauseWithTheirFields(t *testing.T) {
	s := newSite(t)
	version := func(condition, total, terminal string) string {
		return chain("w", "pick FILTER condition: "+condition, "sum MAPPER dropOriginal: true, engine: {onError: ROUTE}, mapping: {total: "+total+"}", "out BUS_TERMINAL "+terminal)
	}
	const out = "topic: Out/a/b/c"
	s.apply(version("payload != 3", "6 / payload", out))
	s.publish("In/a/b/c", "0")
	one := s.publish("In/a/b/c", "1")
	last := s.publish("In/a/b/c", "2", "3")
	s.settle()

	summary := s.wantDifferences(version("payload != 2", "12 / (1 - payload)", out), whole,
		`CHANGED dead@sum Out/a/b/c={"total":12}`, `CHANGED Out/a/b/c={"total":6} dead@sum`, `REMOVED Out/a/b/c={"total":3}`, `ADDED Out/a/b/c={"total":-6}`)
	if got := []uint64{summary.Inputs, summary.Causes, summary.Changed, summary.Added, summary.Removed, summary.Mended, summary.NewDeadLetters}; !slices.Equal(got, []uint64{4, 4, 2, 1, 1, 1, 1}) {
		t.Errorf("got %+v", summary)
	}
	summary = s.wantDifferences(version("payload != 3", "12 / payload", "topic: New/a/b/c, cacheMode: DO_NOT_CACHE"), client.BacktestOptions{Limit: 1, Ignore: []string{"error"}},
		`CHANGED cacheMode:"CACHE">"DO_NOT_CACHE" payload.total:6>12 topic:"Out/a/b/c">"New/a/b/c"`)
	if summary.Changed != 2 || summary.Same != 1 || summary.Fields["payload.total"] != 2 {
		t.Errorf("got %+v", summary)
	}
	s.wantDifferences(version("payload != 3", "12 / payload", out), client.BacktestOptions{Ignore: []string{"payload.total", "error"}})
	s.wantDifferences(version("payload != 3", "6.0 * (6 / payload) / 6", out), client.BacktestOptions{From: one})
	s.wantDifferences(version("payload != 3", "6 / payload", out+", void: true"), client.BacktestOptions{Limit: 1}, "CHANGED voided:false>true")

	_, err := s.client.Backtest(s.ctx, []byte(version("true", "1", out)), client.BacktestOptions{From: last, OnDifference: func(d client.BacktestDifference) error {
		return fmt.Errorf("%d %s %d", d.Cause, d.CauseTopic, d.Now.Message.Header().CauseSequenceNumber)
	}})
	wantText(t, fmt.Sprint(err), fmt.Sprint(last, " In/a/b/c ", last))
}

func TestPartsArePairedWhateverTheGraphsShape(t *testing.T) {
	s := newSite(t)
	const split, out = "split SPLITTER itemsPath: payload", `out BUS_TERMINAL topic: "Out/a/b/${payload.k}"`
	s.apply(chain("w", split, "pick FILTER condition: payload.k != 'd'", out))
	s.publish("In/a/b/c", `[{"k":"a","n":1},{"k":"b","n":2},{"k":"c","n":3},{"k":"d","n":4}]`)
	s.settle()
	s.wantDifferences(chain("w", "first BUS_TRIGGER topic: In", "all FILTER condition: true", split, "keep FILTER condition: payload.n < 4", strings.Replace(out, "out", "end", 1)), whole)
	s.wantDifferences(chain("w", "all FILTER condition: true", split, "pick FILTER condition: payload.k != 'a'", `fix MAPPER mapping: {k: payload.k, n: "payload.n == 3 ? 30 : payload.n"}`, out), whole,
		`REMOVED Out/a/b/a={"k":"a","n":1}`, "CHANGED payload.n:3>30", `ADDED Out/a/b/d={"k":"d","n":4}`)
}

func TestTypedPayloadsAndVoids(t *testing.T) {
	s := newSite(t)
	_, err := s.client.AddSchema(s.ctx, client.Schema{Encoding: client.EncodingProtobuf, Definition: codectest.Descriptors(t, codectest.Shop)})
	st.Check(t, err)
	version := func(qty string) string {
		return chain("w", "in BUS_TRIGGER topic: Order/in", "more MAPPER dropOriginal: true, mapping: {qty: "+qty+"}", "out BUS_TERMINAL topic: Order/out/b/c") +
			"- {source: in, sourcePort: voided, target: gone}\n"
	}
	withVoids := func(file string) string {
		return strings.Replace(file, "edges:", "- {nodeId: gone, type: BUS_TERMINAL, config: {topic: Order/out/b/c, void: true}}\nedges:", 1)
	}
	s.apply(withVoids(version("payload.qty + 1")))
	status, answer := st.Ask(t, http.MethodPost, "http://"+s.Addr()+"/api/bus/publish", "", []byte(`{"topic":"Order/in/b/c","payload":{"qty":5}}`))
	if status != http.StatusOK {
		t.Fatalf("got %d %s", status, answer)
	}
	st.Publish(t, s.client, void("Order/in/b/c"))
	s.settle()
	if summary := s.wantDifferences(withVoids(version("payload.qty + 2")), whole, "CHANGED payload.qty:6>7"); summary.Same != 1 {
		t.Errorf("got %+v", summary)
	}
	if summary, _ := s.backtest(withVoids(version(`"'many'"`)), whole); !strings.Contains(summary.Failure, `node "out"`) || summary.FailedAt == 0 {
		t.Errorf("a payload that does not fit its type gave %+v", summary)
	}

	notes := func() string {
		return fmt.Sprint(s.wantDifferences(withVoids(version("payload.qty + 2")), whole, "CHANGED payload.qty:6>7").Notes)
	}
	st.Equal(t, "the notes", []string{notes()}, []string{"[]"})
	wider := strings.Replace(codectest.Shop, "# more fields", `field { name: "parts" number: 7 type_name: ".shop.Order" }`, 1)
	_, err = s.client.AddSchema(s.ctx, client.Schema{Encoding: client.EncodingProtobuf, Definition: codectest.Descriptors(t, wider)})
	st.Check(t, err)
	wantText(t, notes(), "The schema of Order has changed")
}

func TestOutsideNodesAreMockedOrRefused(t *testing.T) {
	var calls atomic.Int64
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write([]byte(`{"rate":2}`))
	}))
	defer service.Close()
	s := newSite(t, "plugins.enabled", "HTTP_REQUEST", "plugins.allowed-hosts", "127.0.0.1")
	file := chain("w", `ask HTTP_REQUEST url: "`+service.URL+`", into: answer, engine: {retry: {backoffMs: 9000}}`,
		"sum MAPPER dropOriginal: true, mapping: {total: payload.n * payload.answer.body.rate}")
	s.apply(file)
	s.publishTogether(`{"n":1}`, `{"n":2}`)
	s.settle()
	mocks := func(text string) client.BacktestOptions {
		return client.BacktestOptions{MocksName: "mocks.yaml", Mocks: []byte("mocks: " + text)}
	}
	s.wantRefusal(file, whole, "test.yaml:4:", `node "ask" (HTTP_REQUEST) reaches outside`, "--mocks")
	s.wantRefusal(chain("w", `again LOOP_STREAM targetPluginId: HTTP_REQUEST, targetConfig: {url: "`+service.URL+`"}`), whole, `node "again" (HTTP_REQUEST)`)
	s.wantRefusal(file, mocks("{aks: {}}"), "mocks.yaml:1:9", `did you mean "ask"`, `node "ask"`)
	s.wantRefusal(file, mocks("{ask: {when: payload.n == 1, payload: {body: {rate: 2}}}}"), `mocks.yaml: the mock of node "ask" has no answer for {"n":2}`)
	last := mocks("{ask: {when: payload.n == 2, times: 1, metadata: {status: 200}, payload: {body: {rate: 2}}}}")
	last.From = st.Log(t, s.client, "In")[1].Header().SequenceNumber
	s.wantDifferences(file, last)
	s.wantDifferences(file, mocks("{ask: [{fail: refused, times: 2}, {after: 20s, metadata: {status: 200}, payload: {body: {rate: 2}}}]}"))
	s.wantDifferences(file, mocks("{ask: [{when: payload.n == 1, metadata: {status: 200}, payload: {body: {rate: 2}}}, {metadata: {status: 200}, payload: {body: {rate: 5}}}]}"), "CHANGED payload.total:4>10")
	if calls.Load() != 2 {
		t.Errorf("the service had %d calls, and only the two live ones should have come", calls.Load())
	}
}

func TestSessionsAndChildren(t *testing.T) {
	s := newSite(t)
	version := func(childNode string) string {
		return session(chain("a", "call SUB_WORKFLOW workflowId: child"), chain("b", "in BUS_TRIGGER topic: Other"),
			chain("child", "in API_TRIGGER", "wait DELAY delayMs: 1", childNode, "end CONSOLE_TERMINAL"))
	}
	const double = "double MAPPER dropOriginal: true, mapping: {n: payload.n * 2}"
	s.apply(version(double))
	s.publish("In/a/b/c", `{"n":4}`)
	s.settle()
	s.wantRefusal(version(double), whole, "--workflow: a, b")
	s.wantRefusal(version(double), client.BacktestOptions{WorkflowID: "child"}, "no BUS_TRIGGER")
	a := client.BacktestOptions{WorkflowID: "desk/a"}
	if summary := s.wantDifferences(version(double), a); summary.Same != 1 {
		t.Errorf("got %+v", summary)
	}
	s.wantDifferences(version(strings.Replace(double, "* 2", "* 3", 1)), a, "CHANGED payload.results[0].n:8>12")
	s.wantRefusal(version("get KV_STORE op: get, key: k"), a, `node "get" (KV_STORE) is in a child of node "call"`)
}

func TestRanges(t *testing.T) {
	s := newSite(t)
	early := s.publish("In/a/b/c", "1")
	s.apply(chain("w"))
	s.publish("In/a/b/c", "2", "3", "4")
	head, changed := s.settle(), chain("w", "none FILTER condition: false")
	inputs := st.Log(t, s.client, "In")
	at := func(i int) time.Time { return time.Unix(0, inputs[i].Header().SequencerNanoTime) }
	s.wantDifferences(changed, client.BacktestOptions{FromTime: at(2), ToTime: at(2)}, "REMOVED Out/a/b/c=3")
	s.wantDifferences(changed, client.BacktestOptions{FromTime: at(3), To: 1 << 63}, "REMOVED Out/a/b/c=4")
	wantText(t, fmt.Sprint(s.wantDifferences(chain("w"), client.BacktestOptions{From: 1}).Notes), "first applied after message")
	s.wantDifferences(chain("w", "in BUS_TRIGGER topic: In, from: START"), client.BacktestOptions{From: early}, "ADDED Out/a/b/c=1")
	s.wantRefusal(changed, client.BacktestOptions{From: 5, To: 4}, "before its start")
	s.wantRefusal(changed, client.BacktestOptions{From: head + 100}, "does not exist yet")
	s.wantRefusal(changed, client.BacktestOptions{ToTime: at(0).Add(-time.Hour)}, "no message lies in that range")
	s.wantRefusal(changed, client.BacktestOptions{From: 1, FromTime: at(0)}, "both")
	s.wantRefusal(changed, client.BacktestOptions{Ignore: []string{"paylod.n"}}, `did you mean "payload"`)
}

func TestNodesThatDependOnOrderAreNamed(t *testing.T) {
	s := newSite(t)
	racing := chain("w", "wait DELAY delayMs: 5", "once DEDUPE key: payload") + "- {source: in, target: once}\n"
	for file, want := range map[string]string{
		chain("w", "split SPLITTER itemsPath: payload", "join AGGREGATE by: sequence"): "",
		chain("w", "wait DELAY delayMs: 5", "once DEDUPE key: payload"):                "once false",
		racing: "once true",
		chain("w", `stamp MAPPER mode: SCRIPT, mapping: "({at: +new Date})"`):                                                                                      "stamp true",
		chain("w", "stamp MAPPER mapping: {at: header.relayNanoTime}"):                                                                                             "stamp true",
		chain("w", "stamp MAPPER mapping: {n: 1}, envelope: {ttlMs: 5}"):                                                                                           "stamp true",
		chain("w", "spin LOOP_PREDICATE targetPluginId: FILTER, targetConfig: {condition: true}, maxDuration: PT1S"):                                               "spin true",
		session(chain("w", "call SUB_WORKFLOW workflowId: child"), chain("child", "in API_TRIGGER", "at MAPPER mapping: {at: timestamp}", "end CONSOLE_TERMINAL")): "call true",
		chain("w", "ask WAIT_FOR_SIGNAL signal: go", "pair AGGREGATE size: 2"):                                                                                     "pair true",
		chain("w", "pair AGGREGATE size: 2, timeoutMs: 5"):                                                                                                         "pair true",
		chain("w", `stamp MAPPER mode: SCRIPT, mapping: "({at: Date.now()})"`):                                                                                     "stamp true",
		chain("w", "get KV_STORE op: get", "wait DELAY delayMs: 5", "put KV_STORE op: put"):                                                                        "get true put true",
	} {
		summary, _ := s.backtest(file, whole)
		var got []string
		for _, n := range summary.OrderDependent {
			got = append(got, fmt.Sprint(n.NodeID, " ", n.MayDiffer))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %+v, want %s, for:\n%s", summary.OrderDependent, want, file)
		}
	}
}

func TestOnlyAnAdminMayAndARelayPassesItUp(t *testing.T) {
	s := newSite(t)
	s.publish("In/a/b/c", "1")
	admin := st.NewKey(t, s.Addr(), "", access.Key{Name: "admin", Role: access.Admin})
	relay, err := server.StartRelay(s.ctx, server.RelayOptions{Upstream: []string{s.Addr()}, UpstreamKey: admin})
	st.Check(t, err)
	defer relay.Close()
	for _, key := range []access.Key{{Name: "operator", Role: access.Operator}, {Name: "desk", Role: access.Admin, Sessions: []string{"default"}}} {
		if status, answer := st.Ask(t, http.MethodPost, "http://"+relay.Addr()+wire.BacktestPath, st.NewKey(t, s.Addr(), admin, key), []byte(chain("w"))); status != http.StatusForbidden {
			t.Errorf("the key %s got %d %s", key.Name, status, answer)
		}
	}
	s.client = st.ConnectWith(t, client.Options{Servers: []string{s.Addr()}, Key: st.NewKey(t, s.Addr(), admin, access.Key{Name: "viewer", Role: access.Viewer})})
	s.wantRefusal(chain("w"), whole, "ADMIN")
	s.client = st.ConnectWith(t, client.Options{Servers: []string{relay.Addr()}, Application: "admin", Key: admin})
	s.wantDifferences(chain("w"), whole, "ADDED Out/a/b/c=1")
	s.wantDifferences(chain("w", "in BUS_TRIGGER topic: '*'"), whole, "ADDED Out/a/b/c=1") // and no key
	status, answer := st.Ask(t, http.MethodPost, "http://"+s.Addr()+wire.BacktestPath, admin, []byte(chain("w")))
	if lines := strings.Split(string(answer), "\n"); status != http.StatusOK || len(lines) != 3 || !strings.HasPrefix(lines[0], `{"cause":`) || !strings.HasPrefix(lines[1], `{"summary":`) {
		t.Errorf("got %d %s", status, answer)
	}
}

func TestFewRunAtOnceAndEachEndsWithItsCallerOrTheServer(t *testing.T) {
	s := newSite(t)
	s.publish("In/a/b/c", "1")
	endless := []byte(chain("w", `spin LOOP_PREDICATE targetPluginId: FILTER, targetConfig: {condition: true}, exitCondition: false, maxIterations: 2000000000, maxDuration: PT24H`))
	ended := make(chan error, backtest.MaxRunning)
	start := func(ctx context.Context) {
		begun := make(chan bool, 1)
		go func() {
			_, err := s.client.Backtest(ctx, endless, client.BacktestOptions{OnProgress: func(client.BacktestProgress) {
				select {
				case begun <- true:
				default:
				}
			}})
			ended <- err
		}()
		select {
		case <-begun:
		case err := <-ended:
			t.Fatal(err)
		}
	}
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	start(ctx)
	for range backtest.MaxRunning - 1 {
		start(s.ctx)
	}
	_, err := s.client.Backtest(s.ctx, []byte(chain("w")), whole)
	st.Refused(t, err, client.ErrLimitReached)
	if cancel(); !errors.Is(<-ended, context.Canceled) {
		t.Error("the cancelled one ended otherwise")
	}
	st.Eventually(t, "its place is free", func() bool {
		_, err := s.client.Backtest(s.ctx, []byte(chain("w")), whole)
		return err == nil
	})
	st.Check(t, s.Close())
	st.Refused(t, <-ended, client.ErrUnavailable)
}

func TestStoredMessagesPassToTheFileAsAtAnApply(t *testing.T) {
	s := newSite(t)
	group := func(options string) string {
		return chain("w", "group AGGREGATE "+options, "list MAPPER mapping: {all: payload.items}")
	}
	s.apply(group("size: 3, timeoutMs: 60000"))
	s.publish("In/a/b/c", "1", "2")
	s.settleBut("w")
	from := client.BacktestOptions{From: s.publish("In/a/b/c", "3")}
	s.settle()
	s.wantDifferences(group("size: 3, timeoutMs: 60000"), from)
	s.wantDifferences(group("size: 2, timeoutMs: 60000"), from, "CHANGED payload.all[0]:1> payload.all[1]:2>")
	from.Mocks = []byte("mocks: {group: {payload: {items: [3]}}}")
	s.wantDifferences(group("size: 3, timeoutMs: 60000"), from, "CHANGED payload.all[0]:1> payload.all[1]:2>")
}

func TestAPayloadAsDeepAsTheBusTakesIsReported(t *testing.T) {
	s := newSite(t)
	s.publish("In/a/b/c", strings.Repeat("[", 512)+strings.Repeat("]", 512))
	if summary, lines := s.backtest(chain("w"), whole); summary.Added != 1 || len(lines) != 1 {
		t.Errorf("got %+v", summary)
	}
}

func TestTheChangeBeginsAtTheRangeWhereverCommitsFell(t *testing.T) {
	s := newSite(t)
	count := func(topics, by string) string {
		return chain("w", "in BUS_TRIGGER topic: "+topics, "by MAPPER dropOriginal: true, mapping: {value: "+by+"}", "count KV_STORE op: incr, key: n", "n MAPPER dropOriginal: true, mapping: {n: payload.value}")
	}
	s.apply(count("In", "100"))
	s.apply(count("In", "1"))
	s.publish("Other/a/b/c", "1", "1")
	from := client.BacktestOptions{From: s.publishTogether("1", "2", "1", "2") + 2}
	s.settle()
	s.wantDifferences(count("In", "2"), from, "CHANGED payload.n:3>4", "CHANGED payload.n:4>6")
	s.wantDifferences(count("[In, Other]", "1"), from)
	s.wantDifferences(strings.NewReplacer("target: by", "target: once}\n- {source: once, target: by", "edges:", "- {nodeId: once, type: DEDUPE, config: {key: payload}}\nedges:").
		Replace(count("In", "1")), from)
}

func TestWhatWouldBeDoneWithoutWaitingForAnApprovalDiffers(t *testing.T) {
	s := newSite(t)
	const gate = "gate WAIT_FOR_SIGNAL signal: go"
	s.apply(chain("w", gate))
	s.publish("In/a/b/c", "0")
	s.settleBut("w")
	s.wantDifferences(chain("w", gate), whole)
	s.wantDifferences(chain("w", "wait DELAY delayMs: 5", gate, "more MAPPER mapping: {n: 1}"), whole)
	s.wantDifferences(chain("w"), whole, "ADDED Out/a/b/c=0")
	s.wantDifferences(chain("w", "wait DELAY delayMs: 5"), whole, "ADDED Out/a/b/c=0")
	s.wantDifferences(chain("w", "bad MAPPER mapping: {n: 1 / payload}, engine: {onError: ROUTE}", gate), whole, "ADDED dead@bad")
	if summary, _ := s.backtest(chain("w", "wait DELAY delayMs: 5", "bad MAPPER mapping: {n: 1 / payload}", gate), whole); summary.Failure == "" {
		t.Errorf("a failure before the approval gave %+v", summary)
	}
}

func TestAChildTimesOutOnItsOwnClock(t *testing.T) {
	s := newSite(t)
	s.publish("In/a/b/c", "{}")
	version := func(delayMs string) string {
		return session(chain("w", "call SUB_WORKFLOW workflowId: child, timeoutSeconds: 600, engine: {onError: ROUTE}", "ok MAPPER dropOriginal: true, mapping: {ok: true}"),
			chain("child", "in API_TRIGGER", "wait DELAY delayMs: "+delayMs, "end CONSOLE_TERMINAL"))
	}
	s.wantDifferences(version("599000"), whole, `ADDED Out/a/b/c={"ok":true}`)
	wantText(t, fmt.Sprint(s.wantDifferences(version("601000"), whole, "ADDED dead@call").OrderDependent), "ran out of time")
}
