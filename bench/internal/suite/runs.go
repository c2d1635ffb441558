package suite

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ordo-bus/ordo/bench/internal/child"
	"github.com/ordo-bus/ordo/bench/internal/load"
	"github.com/ordo-bus/ordo/bench/internal/report"
	"github.com/ordo-bus/ordo/bench/internal/system"
)

var (
	shareOfEmpty = report.Measure{Name: "of an empty handler", Unit: "%", HigherIsBetter: true}
	runRate      = report.Measure{Name: "runs", Unit: "k/s", HigherIsBetter: true}
	emptyRate    = report.Measure{Name: "empty handler", Unit: "k/s", HigherIsBetter: true}
	runsHalfway  = report.Measure{Name: "peak memory halfway", Unit: "MiB"}
	runsMemory   = report.Measure{Name: "peak memory", Unit: "MiB"}
)

const runClients, waitingRuns = 64, 10_000

var starts = &Suite{
	Name:    "starts",
	Title:   "A three-node workflow started over HTTP by 64 clients",
	Trials:  func(plan Plan) []Trial { return runTrials(plan, measureStarts) },
	Targets: []report.Target{within(shareOfEmpty, system.Always, 20)},
}

var waiting = &Suite{
	Name:    "waiting",
	Title:   "10,000 runs waiting for a signal",
	Trials:  func(plan Plan) []Trial { return runTrials(plan, measureWaiting) },
	Targets: []report.Target{within(runsMemory, system.Always, 200)},
}

func runTrials(plan Plan, measure func(context.Context, system.Server, load.Span) (report.Figures, error)) (trials []Trial) {
	for _, trial := range serverTrials(plan.only(system.Ordo), measure) {
		if trial.Mode == system.Always {
			trials = append(trials, trial)
		}
	}
	return trials
}

// applyThreeNodes stores a workflow with a trigger, the node given and a terminal.
func applyThreeNodes(ctx context.Context, address, middle string) error {
	text := `{"workflowId":"w","nodes":[{"nodeId":"in","type":"API_TRIGGER"},{"nodeId":"mid",` + middle + `},{"nodeId":"out","type":"CONSOLE_TERMINAL"}],` +
		`"edges":[{"source":"in","target":"mid"},{"source":"mid","target":"out"}]}`
	return askOrdo(ctx, http.MethodPost, "http://"+address+"/api/sessions", text, new(any))
}

func askOrdo(ctx context.Context, method, url, body string, into any) error {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s", url, response.Status)
	}
	return json.NewDecoder(response.Body).Decode(into)
}

// checkRuns fails unless the server has so many runs that succeeded, and so many that go on.
func checkRuns(ctx context.Context, address string, succeeded, running uint64) error {
	var answer struct {
		Data struct {
			Running uint64
			Ended   map[string]uint64
		}
	}
	err := askOrdo(ctx, http.MethodGet, "http://"+address+"/api/scheduler/limits", "", &answer)
	if got := answer.Data; err == nil && (got.Ended["SUCCESS"] != succeeded || got.Running != running) {
		err = fmt.Errorf("%d runs should have succeeded and %d be running, and the server has %+v", succeeded, running, got)
	}
	return err
}

// postStarts has each client send one start after another, on a connection of its own, and counts the 202s.
func postStarts(ctx context.Context, address string, span load.Span) (count uint64, took time.Duration, _ error) {
	const body = `{"sessionId":"default","workflowId":"w","payload":{"order":"A-1001","qty":3,"price":1250}}`
	request := fmt.Appendf(nil, "POST /api/workflow/start HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", address, len(body), body)
	var begun, accepted atomic.Uint64
	began := time.Now()
	client := func() error {
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return err
		}
		defer connection.Close()
		defer context.AfterFunc(ctx, func() { _ = connection.Close() })()
		for answers := bufio.NewReader(connection); time.Since(began) < span.Duration && begun.Add(1) <= span.MaxCount; accepted.Add(1) {
			if _, err := connection.Write(request); err != nil {
				return err
			}
			response, err := http.ReadResponse(answers, nil)
			if err != nil {
				return err
			}
			_, err = io.Copy(io.Discard, response.Body)
			if err = errors.Join(err, response.Body.Close()); err != nil {
				return err
			} else if response.StatusCode != http.StatusAccepted {
				return fmt.Errorf("a start was answered %s", response.Status)
			}
		}
		return nil
	}
	var clients sync.WaitGroup
	errs := make([]error, runClients)
	for i := range errs {
		clients.Go(func() { errs[i] = client() })
	}
	clients.Wait()
	return accepted.Load(), time.Since(began), errors.Join(errs...)
}

// EmptyCommand is the argument on which this program must call [ServeEmpty] and
// nothing else. The empty handler has a process to itself, as Ordo does.
const EmptyCommand = "empty-handler"

// ServeEmpty answers every request with 202 and no body.
func ServeEmpty(announce io.Writer) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Fprintln(announce, "listening on", listener.Addr())
	return http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) }))
}

func measureEmptyHandler(ctx context.Context, span load.Span) (perSecond float64, _ error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	process, err := child.Start(ctx, child.Command{Path: self, Args: []string{EmptyCommand}, Ready: regexp.MustCompile(`(?m)^listening on (\S+)`)})
	if err != nil {
		return 0, err
	}
	defer process.Stop()
	span.Duration = min(span.Duration, 10*time.Second)
	count, took, err := postStarts(ctx, process.Announced, span)
	return float64(count) / took.Seconds(), err
}

func measureStarts(ctx context.Context, server system.Server, span load.Span) (report.Figures, error) {
	empty, err := measureEmptyHandler(ctx, span)
	if err == nil {
		err = applyThreeNodes(ctx, server.Announced, `"type":"MAPPER","config":{"mapping":{"order":"payload.order","cents":"payload.qty * payload.price"}}`)
	}
	var count uint64
	var took time.Duration
	var peaks [2]uint64
	span.Duration /= 2
	for half := 0; half < len(peaks) && err == nil; half++ {
		more, longer, postErr := postStarts(ctx, server.Announced, span)
		count, took = count+more, took+longer
		peaks[half], err = server.PeakMemory()
		err = errors.Join(postErr, err)
	}
	if err != nil {
		return nil, err
	}
	rate := float64(count) / took.Seconds()
	return report.Figures{
		{Measure: shareOfEmpty, Value: 100 * rate / empty},
		{Measure: runRate, Value: rate / 1000},
		{Measure: emptyRate, Value: empty / 1000},
		{Measure: runsHalfway, Value: float64(peaks[0]) / (1 << 20)},
		{Measure: runsMemory, Value: float64(peaks[1]) / (1 << 20)},
	}, checkRuns(ctx, server.Announced, count, 0)
}

func measureWaiting(ctx context.Context, server system.Server, _ load.Span) (report.Figures, error) {
	if err := applyThreeNodes(ctx, server.Announced, `"type":"WAIT_FOR_SIGNAL","config":{"signal":"manager"}`); err != nil {
		return nil, err
	}
	if _, _, err := postStarts(ctx, server.Announced, load.Span{Duration: time.Minute, MaxCount: waitingRuns}); err != nil {
		return nil, err
	}
	peak, err := server.PeakMemory()
	return report.Figures{{Measure: runsMemory, Value: float64(peak) / (1 << 20)}}, errors.Join(err, checkRuns(ctx, server.Announced, 0, waitingRuns))
}
