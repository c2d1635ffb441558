package server_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/ordo-bus/ordo/internal/runner"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

// stockService fails the first attempt at every odd sku.
func stockService(t *testing.T) string {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if query := r.URL.Query(); query.Get("attempt") == "1" && query.Get("sku")[0]%2 == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(service.Close)
	return service.URL
}

func orderWorkflows(service string) []string {
	return []string{
		workflow("price", []string{
			"in BUS_TRIGGER topic: Order", "once DEDUPE key: payload.id", "split SPLITTER itemsPath: payload.lines",
			"stock HTTP_REQUEST url: '" + service + "/?sku=${payload.sku}&attempt=${metadata.attempt}', into: stock, engine: {retry: {backoffMs: 2}}",
			"wait DELAY delayMs: 2, concurrency: 100", "look BUS_LOOKUP topic: 'Price/a/b/${payload.sku}', into: price",
			"count KV_STORE op: incr, key: n, into: count", "join AGGREGATE by: sequence",
			"show MAPPER mapping: {prices: 'payload.items.![price]', counts: 'payload.items.![count.value]'}", "out BUS_TERMINAL topic: Priced/a/b/c",
		}, "in once", "once split", "split stock", "stock wait", "wait look", "look count", "count join", "join show", "show out"),
		workflow("window", []string{
			"in BUS_TRIGGER topic: Order", "count KV_STORE op: incr, key: n", "window AGGREGATE by: window, windowMs: 20",
			"show MAPPER mapping: {counts: 'payload.items.![value]'}", "out BUS_TERMINAL topic: Window/a/b/c",
		}, "in count", "count window", "window show", "show out"),
	}
}

func TestStatefulWorkflowsAreExactlyOnceAcrossCrashes(t *testing.T) {
	const orders, skus = 40, 4
	for seed, test := range []struct {
		sync  server.Sync
		crash string
	}{{server.SyncAlways, "killed"}, {server.SyncAlways, "power cut"}, {server.SyncAlways, "power cut"}, {server.SyncInterval, "killed"}} {
		t.Run(fmt.Sprint(test.sync, " ", test.crash), func(t *testing.T) {
			t.Parallel()
			service := stockService(t)
			s := newSite(t, server.Options{Sync: test.sync, Settings: map[string]string{"plugins.enabled": "HTTP_REQUEST"}})
			s.apply(orderWorkflows(service)...)
			var prices [skus]int
			for sku := range prices {
				s.publish(fmt.Sprint("Price/a/b/", sku), "0")
			}
			var want []string
			var lineCount int
			var done atomic.Bool
			var writer errgroup.Group
			writer.Go(func() (err error) {
				defer done.Store(true)
				random := rand.New(rand.NewPCG(uint64(seed), 2))
				for id := 0; id < orders && err == nil; id++ {
					var lines []string
					seen := []int{}
					for range random.IntN(5) {
						sku := random.IntN(skus)
						lines, seen = append(lines, fmt.Sprintf(`{"sku":%d}`, sku)), append(seen, prices[sku])
					}
					want, lineCount = append(want, fmt.Sprint(seen)), lineCount+len(lines)
					order, changed := st.JSON("Order/a/b/c", `{"id":%d,"lines":[%s]}`, id, strings.Join(lines, ",")), random.IntN(skus)
					prices[changed] = id + 1
					for _, m := range []message.Message{order, st.JSON(fmt.Sprint("Price/a/b/", changed), "%d", id+1), order} {
						if err == nil {
							_, err = s.client.Send(s.ctx, m)
						}
					}
					if err == nil && (id%2 == 1 || test.sync == server.SyncInterval) {
						err = s.client.Flush(s.ctx)
					}
				}
				return err
			})
			crashed := s.crashUntil(test.crash, rand.New(rand.NewPCG(uint64(seed), 3)), done.Load)
			if err := writer.Wait(); err != nil || crashed < 3 {
				t.Fatalf("after %d crashes: %v", crashed, err)
			}
			st.Eventually(t, "nothing is unfinished", func() bool {
				s.settle()
				return !slices.ContainsFunc(st.Status(t, s.Addr()).Workflows, func(w runner.Status) bool { return w.Unfinished > 0 || w.Lag > 0 })
			})

			var counts []int
			read := func(m message.Message) string {
				var result struct{ Prices, Counts []int }
				st.Check(t, m.Payload().Decode(&result))
				counts = append(counts, result.Counts...)
				return fmt.Sprint(result.Prices)
			}
			inputs, priced := s.log("Order"), s.log("Priced")
			slices.SortFunc(priced, func(a, b message.Message) int { return int(cause(a)) - int(cause(b)) })
			st.Equal(t, "the prices", st.Map(priced, read), want)
			for i, m := range priced {
				if cause(m) != number(inputs[2*i]) {
					t.Fatalf("order %d gave %s", i, m)
				}
			}

			windows := map[int64][]uint64{}
			for _, m := range inputs {
				start := m.Header().SequencerNanoTime / 20e6
				windows[start] = append(windows[start], number(m))
			}
			for _, m := range s.log("Window") {
				start := m.Envelope().Timestamp.UnixNano() / 20e6
				read(m)
				st.Equal(t, "a window's messages", append(m.Inputs(), cause(m)), windows[start])
				delete(windows, start)
			}
			if len(windows) > 0 {
				t.Errorf("these windows never came: %v", windows)
			}

			// Both workflows count in one key, so each number is given once.
			every := make([]int, lineCount+len(inputs))
			for i := range every {
				every[i] = i + 1
			}
			slices.Sort(counts)
			st.Equal(t, "the counts", counts, every)
		})
	}
}
