package backtest_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/client"
	st "github.com/ordo-bus/ordo/internal/servertest"
)

// shapes are workflows of each kind, by id. All read orders from In.
var shapes = map[string][]string{
	"plain":   {"big FILTER condition: payload.n > 20", "name MAPPER mapping: {id: id, trace: traceId, at: timestamp, from: header.sequenceNumber}"},
	"lookup":  {`price BUS_LOOKUP topic: "Price/a/b/${payload.sku}", into: price`, "all BUS_LOOKUP topic: Price/a/b, into: all"},
	"split":   {"lines SPLITTER itemsPath: payload.lines", "name MAPPER mapping: {id: id, line: payload}"},
	"rejoin":  {"lines SPLITTER itemsPath: payload.lines", "odd FILTER condition: payload % 2 == 1", "order AGGREGATE by: sequence"},
	"count":   {"seven AGGREGATE size: 7", "all BUS_LOOKUP topic: Price/a/b, into: all"},
	"regroup": {"two AGGREGATE size: 2", "at MAPPER mapping: {at: timestamp}", "bar AGGREGATE by: window, windowMs: 3"},
	"window":  {"bar AGGREGATE by: window, windowMs: 3, key: payload.sku", "bars AGGREGATE by: window, windowMs: 9"},
	"dedupe":  {"once DEDUPE key: payload.n % 16, windowMs: 10, maxEntries: 12"},
	"store":   {`seen KV_STORE op: incr, key: "${payload.sku}", into: seen`},
	"delay":   {"wait DELAY delayMs: 4, concurrency: 16", `price BUS_LOOKUP topic: "Price/a/b/${payload.sku}", into: price`},
	"letters": {"divide MAPPER mapping: {n: 60 / (payload.n % 5)}, engine: {onError: ROUTE, retry: {maxAttempts: 2, backoffMs: 1}}"},
	"cache":   {"in BUS_TRIGGER topic: In, from: CACHE", `price BUS_LOOKUP topic: "Price/a/b/${payload.sku}", into: price`, "three AGGREGATE size: 3"},
	"start":   {"in BUS_TRIGGER topic: In, from: START", "once DEDUPE key: payload.n", "three AGGREGATE size: 3"},
	"echo":    {"in BUS_TRIGGER topic: [In, Out/echo]", "small FILTER condition: payload.n < 30", "grow MAPPER mapping: {n: payload.n + 15}"},
}

func shape(id string) string {
	return chain(id, append(shapes[id][:len(shapes[id]):len(shapes[id])], "out BUS_TERMINAL topic: Out/"+id+"/b/c")...)
}

func (s *site) publishAtRandom(random *rand.Rand, count int) {
	for range count {
		sku := random.IntN(5)
		switch lines := strings.Join(strings.Fields(fmt.Sprint(random.Perm(random.IntN(5)))), ","); random.IntN(8) {
		case 0:
			st.Publish(s.t, s.client, void(fmt.Sprint("Price/a/b/", sku)))
		case 1, 2:
			st.Publish(s.t, s.client, st.JSON(fmt.Sprint("Price/a/b/", sku), "%d", random.IntN(1000)))
		default:
			st.Publish(s.t, s.client, st.JSON(fmt.Sprint("In/a/b/", random.IntN(9)), `{"sku":%d,"n":%d,"lines":%s}`, sku, random.IntN(100), lines))
		}
	}
}

func TestAnUnchangedWorkflowShowsNoDifference(t *testing.T) {
	seeds := uint64(2)
	if testing.Short() {
		seeds = 1
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s, random := newSite(t), rand.New(rand.NewPCG(seed, 7))
			s.publish("Price/a/b/0", "1")
			s.publishAtRandom(random, 30)
			for id := range shapes {
				s.apply(shape(id))
			}
			s.publishAtRandom(random, 150)
			wantNone := func(id string, options client.BacktestOptions) client.BacktestSummary {
				t.Helper()
				summary, lines := s.backtest(shape(id), options)
				if summary.Differs() {
					t.Errorf("%s from %d to %d: %+v\n%s", id, options.From, options.To, summary, strings.Join(lines[:min(3, len(lines))], "\n"))
				}
				return summary
			}
			// While the workflows are still at work.
			for id := range shapes {
				s.publishAtRandom(random, 4)
				wantNone(id, whole)
			}

			head := s.settleBut("count", "regroup", "cache", "start")
			for _, w := range st.Status(t, s.Addr()).Workflows {
				if all := wantNone(w.WorkflowID, whole); all.Same == 0 || all.Same != w.Outputs+uint64(w.DeadLetters) {
					t.Errorf("%s: %d outcomes were compared, and its status is %+v", w.WorkflowID, all.Same, w)
				}
				// The parts of a range add up to the whole.
				var same uint64
				for from := uint64(1); from <= head; {
					to := from + random.Uint64N(head/2)
					same, from = same+wantNone(w.WorkflowID, client.BacktestOptions{From: from, To: to}).Same, to+1
				}
				if same != w.Outputs+uint64(w.DeadLetters) {
					t.Errorf("%s: the parts had %d outcomes, and its status is %+v", w.WorkflowID, same, w)
				}
			}
		})
	}
}

func TestNothingIsStored(t *testing.T) {
	s := newSite(t)
	s.publishAtRandom(rand.New(rand.NewPCG(1, 1)), 50)
	s.apply(chain("idle", "in BUS_TRIGGER topic: Nothing"))
	head := s.settle()
	for id := range shapes {
		if summary, _ := s.backtest(shape(id), whole); summary.Added == 0 || summary.Same+summary.Changed+summary.Removed > 0 {
			t.Errorf("%s was never applied, and gave %+v", id, summary)
		}
	}
	if after := s.settle(); after != head {
		t.Errorf("the bus went from message %d to %d", head, after)
	}
	s.apply(shape("store"))
	s.publish("In/a/b/c", `{"sku":1}`)
	s.settle()
	st.Equal(t, "the first real count", st.Payloads(st.Log(t, s.client, "Out")), []string{`{"sku":1,"seen":{"key":"1","value":1}}`})
}
