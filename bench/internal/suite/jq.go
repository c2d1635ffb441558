package suite

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/ordo-bus/ordo/bench/internal/host"
	"github.com/ordo-bus/ordo/bench/internal/report"
	"github.com/ordo-bus/ordo/bench/internal/system"
)

var (
	lineRate      = report.Measure{Name: "lines filtered and mapped", Unit: "lines/s", HigherIsBetter: true}
	commandCPU    = report.Measure{Name: "CPU time", Unit: "s"}
	commandMemory = report.Measure{Name: "peak memory of the command", Unit: "MiB"}
)

const longerFile = "ordo, 4 times the lines"

var jq = &Suite{
	Name:   "jq",
	Title:  "Filtering and mapping a file of JSON Lines",
	Trials: jqTrials,
	Targets: []report.Target{
		timesBestPeer(lineRate, system.None, 7),
		within(commandMemory, system.None, 100),
		{Measure: commandMemory, Subject: longerFile, Limit: 100},
	},
}

// The same work in both languages. About half of the lines pass.
const (
	jqProgram  = `select(.delay >= 60) | {id, route: (.origin + "-" + .destination), delay, severity: (if .delay >= 100 then "severe" else "late" end)}`
	jqWorkflow = `
workflowId: late
nodes:
  - {nodeId: in, type: API_TRIGGER}
  - {nodeId: late, type: FILTER, config: {condition: payload.delay >= 60}}
  - nodeId: alert
    type: MAPPER
    config:
      mapping:
        id: payload.id
        route: payload.origin + '-' + payload.destination
        delay: payload.delay
        severity: "payload.delay >= 100 ? 'severe' : 'late'"
  - {nodeId: out, type: CONSOLE_TERMINAL}
edges: [{source: in, target: late}, {source: late, target: alert}, {source: alert, target: out}]
`
)

// million is 1,000,000 in a run of full length, and less in a shorter one.
func (p Plan) million() int {
	const full, least = 1_000_000, 4000
	return int(max(least, min(full, p.Span.MaxCount, uint64(p.Span.Duration/(5*time.Microsecond)))))
}

func jqTrials(plan Plan) (trials []Trial) {
	if len(plan.only(system.Ordo).Systems) == 0 {
		return nil
	}
	ordo := func(dir, input string) ([]string, error) { return ordoRun(dir, jqWorkflow, input) }
	trials = []Trial{
		{Subject: system.Ordo.Name, Mode: system.None, Programs: []*system.Program{system.Ordo.Program}, Run: filterLines(plan.million(), ordo)},
		{Subject: longerFile, Programs: []*system.Program{system.Ordo.Program}, Run: filterLines(4*plan.million(), ordo)},
	}
	// Without jq, its target says that no peer ran.
	if version, err := exec.Command("jq", "--version").Output(); err == nil {
		peer := func(_, input string) ([]string, error) { return []string{"jq", "-c", jqProgram, input}, nil }
		trials = append(trials, Trial{Subject: strings.TrimSpace(string(version)), Mode: system.None, Run: filterLines(plan.million(), peer)})
	}
	return trials
}

func ordoRun(dir, workflow, input string) ([]string, error) {
	path := filepath.Join(dir, "workflow.yaml")
	return []string{system.Ordo.Program.Path, "run", path, "--input", input}, os.WriteFile(path, []byte(workflow), 0o600)
}

// filterLines holds every subject to the same bytes of output, and so to each other's.
func filterLines(count int, command func(dir, input string) ([]string, error)) func(context.Context, string) (report.Figures, error) {
	return func(ctx context.Context, dir string) (report.Figures, error) {
		input, want := filepath.Join(dir, "flights.jsonl"), sha256.New()
		if err := writeFile(input, func(w io.Writer) { writeFlights(w, want, count) }); err != nil {
			return nil, err
		}
		args, err := command(dir, input)
		if err != nil {
			return nil, err
		}
		cost, err := timeCommand(ctx, dir, args, want.Sum(nil))
		return report.Figures{
			{Measure: lineRate, Value: float64(count) / cost.elapsed.Seconds()},
			{Measure: commandCPU, Value: cost.cpu.Seconds()},
			{Measure: commandMemory, Value: cost.peakMiB},
		}, err
	}
}

// writeFlights writes lines of about 200 bytes, and what must become of them.
// Neither writer fails before it is flushed.
func writeFlights(input, output io.Writer, count int) {
	airports := []string{"ATL", "BOS", "DEN", "JFK", "LAX", "ORD", "SEA", "SFO"}
	random := rand.New(rand.NewPCG(1, 2))
	for id := range count {
		from, to, delay := airports[random.IntN(8)], airports[random.IntN(8)], random.IntN(120)
		_, _ = fmt.Fprintf(input, `{"id":%d,"date":"2030-03-%02dT%02d:%02d:00Z","carrier":"Example Air","tail":"N%03dEX","origin":%q,`+
			`"destination":%q,"distance":%d,"delay":%d,"cancelled":false,"crew":{"pilots":2,"cabin":%d}}`+"\n",
			id, 1+id%28, id%24, id%60, random.IntN(1000), from, to, 200+random.IntN(2500), delay, 2+id%6)
		severity := "late"
		if delay >= 100 {
			severity = "severe"
		}
		if delay >= 60 {
			_, _ = fmt.Fprintf(output, `{"id":%d,"route":"%s-%s","delay":%d,"severity":%q}`+"\n", id, from, to, delay, severity)
		}
	}
}

// writeFile syncs, so that no write-back runs beside the command that reads the file.
func writeFile(path string, fill func(io.Writer)) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(file, 1<<20)
	fill(buffered)
	return errors.Join(buffered.Flush(), file.Sync(), file.Close())
}

type commandCost struct {
	elapsed, cpu time.Duration
	peakMiB      float64
}

// timeCommand runs a command from its start to its exit, with its output in a file that must have this SHA-256.
func timeCommand(ctx context.Context, dir string, args []string, want []byte) (cost commandCost, _ error) {
	output, err := os.Create(filepath.Join(dir, "output"))
	if err != nil {
		return cost, err
	}
	defer output.Close()
	var complaints strings.Builder
	command := exec.CommandContext(ctx, args[0], args[1:]...)
	command.Stdout, command.Stderr, command.SysProcAttr = output, &complaints, host.ChildAttributes()
	began := time.Now()
	if err := command.Start(); err != nil {
		return cost, err
	}
	ended := make(chan error)
	go func() {
		err := command.Wait()
		cost.elapsed = time.Since(began)
		ended <- err
	}()
	// The peak that wait4 reports would start from this process's own.
	for running, tick := true, time.Tick(10*time.Millisecond); running; {
		if peak, err := host.PeakMemory(command.Process.Pid); err == nil {
			cost.peakMiB = max(cost.peakMiB, float64(peak)/(1<<20))
		}
		select {
		case <-tick:
		case err = <-ended:
			running = false
		}
	}
	if err != nil {
		return cost, fmt.Errorf("%w\n%s", err, complaints.String())
	}
	cost.cpu = command.ProcessState.UserTime() + command.ProcessState.SystemTime()
	got := sha256.New()
	if _, err := io.Copy(got, io.NewSectionReader(output, 0, 1<<62)); err != nil {
		return cost, err
	}
	if !bytes.Equal(got.Sum(nil), want) {
		return cost, errors.New("the output is not the expected lines in their order")
	}
	return cost, nil
}
