package drive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes"
	"github.com/ordo-bus/ordo/message"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// counter gives the rows {"n":1} to {"n":last}, and then its end.
type counter struct {
	read atomic.Uint64
	last uint64
	end  error
}

func (*counter) Interrupt() {}

func (c *counter) Read(batch []Row) ([]Row, error) {
	for len(batch) < cap(batch) {
		if c.read.Load() == c.last {
			return batch, c.end
		}
		n := c.read.Add(1)
		batch = append(batch, Row{Message: message.New(message.Topic{}, message.JSON(fmt.Appendf(nil, `{"n":%d}`, n))), Port: node.DefaultPort, Cause: n})
	}
	return batch, nil
}

// tape is an Output that adds to a shared list when it is flushed.
type tape struct {
	held []string
	all  *[]string
}

func (t *tape) Add(terminal *engine.Node, result *node.Item) bool {
	t.held = append(t.held, fmt.Sprint(terminal.ID, " ", result.Message.Envelope().ID, " ", result.Message.Payload()))
	return len(t.held) >= 700
}

func (t *tape) Flush() error {
	*t.all, t.held = append(*t.all, t.held...), nil
	return nil
}

// through returns a job for one node between a trigger and a terminal, and the list of all that leaves it.
func through(t *testing.T, nodeType, config string, source Source) (Job, *[]string) {
	t.Helper()
	session, err := engine.Load("test.yaml", fmt.Appendf(nil, `{workflowId: w,
		nodes: [{nodeId: in, type: API_TRIGGER}, {nodeId: it, type: %s, config: %s}, {nodeId: out, type: CONSOLE_TERMINAL}],
		edges: [{source: in, target: it}, {source: it, target: out}]}`, nodeType, config), nodes.Catalogue())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	w, all := session.Workflows[0], new([]string)
	job := Job{Session: session, Workflow: w, Trigger: w.Triggers()[0], Source: source, NewOutput: func() Output { return &tape{all: all} }}
	job.Options.LogLevel = slog.LevelWarn
	job.Options.OnLog = func(entry engine.LogEntry) { *all = append(*all, fmt.Sprint("dropped ", entry.Cause)) }
	job.DeadLetter = func(letter engine.DeadLetter) error {
		*all = append(*all, fmt.Sprint("dead ", letter.Input.Cause))
		return nil
	}
	return job, all
}

func TestSeveralCoresGiveWhatOneDoes(t *testing.T) {
	const rows = 6*batchRows + 5
	badRow := errors.New("a bad row")
	for name, c := range map[string]struct {
		config  string
		end     error
		entries int
	}{
		"all pass":           {`{mapping: {m: payload.n * 2}}`, io.EOF, rows},
		"a bad row":          {`{mapping: {m: payload.n}}`, badRow, rows},
		"two rows fail":      {`{mapping: {m: 1 / (payload.n - 3070) / (payload.n - 3075)}}`, io.EOF, 3069},
		"dead letters":       {`{mapping: {m: 1 / (payload.n % 500)}, engine: {onError: ROUTE}}`, io.EOF, rows},
		"failures are noted": {`{mapping: {m: 1 / (payload.n % 500)}, engine: {onError: CONTINUE}}`, io.EOF, rows},
	} {
		t.Run(name, func(t *testing.T) {
			var outcomes [2][]string
			for i, cores := range []int{1, 3} {
				job, all := through(t, "MAPPER", c.config, &counter{last: rows, end: c.end})
				if job.Cores = cores; !rowsAreIndependent(job.Workflow) {
					t.Fatal("the rows would not be shared")
				}
				err := job.Run(t.Context())
				if len(*all) != c.entries || errors.Is(err, badRow) != errors.Is(c.end, badRow) {
					t.Fatalf("%d cores gave %d entries and %v, want %d", cores, len(*all), err, c.entries)
				}
				if failure, ok := errors.AsType[*engine.Failure](err); ok {
					err = fmt.Errorf("row %d: %w", failure.Input.Cause, err)
				}
				outcomes[i] = append(*all, fmt.Sprint(err))
			}
			if diff := cmp.Diff(outcomes[0], outcomes[1]); diff != "" {
				t.Errorf("(-one core +three):\n%.2000s", diff)
			}
		})
	}
}

func TestRowsAreNotSharedWhereANodeCouldTell(t *testing.T) {
	for _, c := range [][2]string{
		{"DEDUPE", `{key: payload.n}`},
		{"AGGREGATE", `{size: 3}`},
		{"DELAY", `{delayMs: 1}`},
		{"KV_STORE", `{op: incr}`},
		{"MAPPER", `{mode: SCRIPT, mapping: "1"}`},
		{"FILTER", `{condition: true, engine: {retry: {}}}`},
		{"FILTER", `{condition: true, engine: {onError: CONTINUE, failureBudget: {maxFailures: 1, windowMs: 1}}}`},
		{"FILTER", `{condition: true, engine: {trigger: ALL_DONE}}`},
	} {
		if job, _ := through(t, c[0], c[1], nil); rowsAreIndependent(job.Workflow) {
			t.Errorf("%s %s would be run in shares", c[0], c[1])
		}
	}
}

func TestABadRowLetsEarlierOnesFinishButClosesNoGroup(t *testing.T) {
	badRow := errors.New("a bad row")
	for _, c := range []struct {
		nodeType, config string
		results          int
	}{{"DELAY", `{delayMs: 1}`, 5}, {"AGGREGATE", `{size: 2}`, 2}} {
		job, all := through(t, c.nodeType, c.config, &counter{last: 5, end: badRow})
		if err := job.Run(t.Context()); !errors.Is(err, badRow) || len(*all) != c.results {
			t.Errorf("%s: got %v after %q, want %d results", c.nodeType, err, *all, c.results)
		}
	}
}

func TestASlowNodeHoldsTheReaderBack(t *testing.T) {
	const results = 50
	source := &counter{last: 1 << 40}
	job, _ := through(t, "DELAY", `{delayMs: 1}`, source)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	seen := 0
	job.NewOutput = func() Output {
		return toParent(func(*engine.Node, node.Item) {
			if seen++; seen == results {
				cancel()
			}
		})
	}
	if err := job.Run(ctx); !errors.Is(err, context.Canceled) || source.read.Load() > 3*batchRows {
		t.Errorf("got %v, with %d rows read for %d results", err, source.read.Load(), seen)
	}
}

// payloads is an Output that keeps no more than those, and quickPayloads says so.
type (
	payloads      struct{ tape }
	quickPayloads struct {
		payloads
		quickly *atomic.Int64
	}
)

func (p *payloads) Add(_ *engine.Node, result *node.Item) bool {
	p.held = append(p.held, result.Message.Payload().String())
	return len(p.held) >= 700
}

func (p *quickPayloads) AddPayload(text []byte) bool {
	p.quickly.Add(1)
	return p.Add(nil, &node.Item{Message: message.New(message.Topic{}, message.JSON(slices.Clone(text)))})
}

func TestAnOutputOfPayloadsGetsWhatAnyOtherDoes(t *testing.T) {
	for config, nodeType := range map[string]string{
		`{condition: 9 / (payload.n % 100) > 0, engine: {onError: CONTINUE}}`:        "FILTER",
		`{mapping: {m.k: 1000 / (payload.n % 500)}, engine: {onError: ROUTE}}`:       "MAPPER",
		`{mapping: {m: "payload.n % 9 == 0 ? id : payload.n"}, dropOriginal: false}`: "MAPPER",
		`{mapping: {m: 1 / (payload.n - 2000)}}`:                                     "MAPPER",
	} {
		var outcomes [2][]string
		var quickly atomic.Int64
		for i := range outcomes {
			job, all := through(t, nodeType, config, &counter{last: 3 * batchRows, end: io.EOF})
			job.Cores, job.NewOutput = 2, func() Output {
				if i == 0 {
					return &payloads{tape{all: all}}
				}
				return &quickPayloads{payloads{tape{all: all}}, &quickly}
			}
			err := job.Run(t.Context())
			outcomes[i] = append(*all, fmt.Sprint(err))
		}
		if !slices.Equal(outcomes[0], outcomes[1]) || quickly.Load() < 200 {
			t.Errorf("%s: %d took the shortcut, and %s", config, quickly.Load(), cmp.Diff(outcomes[0], outcomes[1]))
		}
	}
}

// A lane that had the group's place while it waited for its turn would keep the lane before it from finishing.
func TestRowsAreNotSharedUnderAConcurrencyGroup(t *testing.T) {
	const rows = 3*batchRows + 5
	job, all := through(t, "MAPPER", `{mapping: {m: payload.n}, engine: {concurrencyGroup: one}}`, &counter{last: rows, end: io.EOF})
	job.Cores, job.Options.Groups = 3, engine.NewGroups(map[string]int{"one": 1})
	if err := job.Run(t.Context()); err != nil || len(*all) != rows || rowsAreIndependent(job.Workflow) {
		t.Errorf("got %d results and %v", len(*all), err)
	}
}
