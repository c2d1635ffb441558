package runner_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/disk/disktest"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/runner"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// site is a runner on a bus in memory.
type site struct {
	*runner.Runner
	t          testing.TB
	ctx        context.Context
	bus        *bus.Bus
	folder     *disktest.Folder
	busOptions bus.Options
	options    runner.Options
	ahead      atomic.Int64 // of the sequencer's clock
	// slow is what the node SERVICE waits for, with a payload that holds "slow".
	slow chan struct{}
}

func newSite(t testing.TB, adjust ...func(*site)) *site {
	s := &site{t: t, ctx: st.Context(t), folder: disktest.New(), slow: make(chan struct{})}
	s.busOptions = bus.Options{
		Journal: journal.Options{Lazy: true}, CacheTTL: 24 * time.Hour, CacheMaxBytes: 1 << 30,
		Now: func() time.Time { return time.Now().Add(time.Duration(s.ahead.Load())) },
	}
	service := node.Define("SERVICE", node.Processor, "", nil, func(*struct{}, *node.Setup) node.Plan {
		return node.Plan{Blocks: true, Concurrency: 4, Handle: s.serve}
	}, node.Restricted())
	s.options = runner.Options{Catalogue: runner.Catalogue().With(service), MaxMessageBytes: 8 << 20, Logger: slog.New(slog.DiscardHandler)}
	for _, change := range adjust {
		change(s)
	}
	s.start()
	t.Cleanup(s.stop)
	return s
}

func (s *site) serve(c node.Call) error {
	if strings.Contains(c.Input().Payload().String(), "slow") {
		select {
		case <-s.slow:
		case <-c.Context().Done():
			return c.Context().Err()
		}
	}
	c.Forward(node.DefaultPort)
	return nil
}

func (s *site) start() {
	var err error
	s.bus, err = bus.Open(s.folder, s.busOptions)
	st.Check(s.t, err)
	s.Runner, err = runner.Start(s.bus, s.options)
	st.Check(s.t, err)
}

func (s *site) stop() {
	s.Close()
	st.Check(s.t, s.bus.Close())
}

// restart goes on from the folder as it is, as if the process had been killed.
func (s *site) restart() {
	killed := s.folder.Killed()
	s.stop()
	s.folder = killed
	s.start()
}

// chain returns a file whose nodes, each "id TYPE options", follow each other,
// between a trigger on In and a terminal to Out unless it has its own.
func chain(id string, nodes ...string) string {
	if len(nodes) == 0 || !strings.Contains(nodes[0], "BUS_TRIGGER") {
		nodes = append([]string{"in BUS_TRIGGER topic: In"}, nodes...)
	}
	if !strings.Contains(nodes[len(nodes)-1], "BUS_TERMINAL") {
		nodes = append(nodes, "out BUS_TERMINAL topic: Out/a/b/c")
	}
	text, edges, last := "workflowId: "+id+"\nnodes:\n", "edges:\n", ""
	for _, n := range nodes {
		words := append(strings.SplitN(n, " ", 3), "")
		text += fmt.Sprintf("- {nodeId: %s, type: %s, config: {%s}}\n", words[0], words[1], words[2])
		if last != "" {
			edges += fmt.Sprintf("- {source: %s, target: %s}\n", last, words[0])
		}
		last = words[0]
	}
	return text + edges
}

func (s *site) apply(file string) runner.Change {
	s.t.Helper()
	applied, err := s.Apply("test.yaml", []byte(file), false)
	st.Check(s.t, err)
	return applied.Workflows[0]
}

// publish stores one message for each payload, and returns the last one's number. "" is a void.
func (s *site) publish(topic string, payloads ...string) uint64 {
	s.t.Helper()
	d := wire.Draft{Header: message.Header{Topic: message.MustParseTopic(topic)}}
	var err error
	d.Type, err = s.bus.Names.Type(d.Header.Topic.Type, wire.SchemaJSON, s.bus.Sequencer)
	st.Check(s.t, err)
	var records []byte
	for _, payload := range payloads {
		d.Payload, d.Header.Voided = []byte(payload), payload == ""
		records = wire.AppendRecord(records, &d)
	}
	first, err := s.bus.Sequencer.Commit(records)
	st.Check(s.t, err)
	return first + uint64(len(payloads)) - 1
}

// await waits until the first workflow's status is as wanted.
func (s *site) await(what string, holds func(runner.Status) bool) (w runner.Status) {
	s.t.Helper()
	st.Eventually(s.t, what, func() bool {
		w = s.Workflows()[0]
		if done := holds(w); done || w.State != runner.Stopped {
			return done
		}
		s.t.Fatalf("the workflow has stopped: %s", w.Error)
		return false
	})
	return w
}

// settle waits until the first workflow has read the whole journal, and holds so many messages.
func (s *site) settle(unfinished int) runner.Status {
	s.t.Helper()
	return s.await(fmt.Sprint(unfinished, " messages are unfinished"), func(w runner.Status) bool { return w.Lag == 0 && w.Unfinished == unfinished })
}

func (s *site) stopped() runner.Status {
	s.t.Helper()
	return s.await("the workflow has stopped", func(w runner.Status) bool { return w.State == runner.Stopped })
}

func (s *site) records(filter string) (all []wire.Record) {
	s.t.Helper()
	parsed, err := message.ParseFilter(filter)
	st.Check(s.t, err)
	subscription, err := s.bus.Relay.Subscribe(s.ctx, "test", &wire.Subscribe{Filters: []message.Filter{parsed}})
	st.Check(s.t, err)
	defer subscription.Close()
	for {
		frames, err := subscription.Next(s.ctx)
		if errors.Is(err, io.EOF) {
			return all
		}
		st.Check(s.t, err)
		for kind, body := range wire.Frames(slices.Clone(frames)) {
			if kind == wire.KindLive {
				_, _, records, _ := wire.ReadLive(body)
				all = slices.AppendSeq(all, wire.Records(records))
			}
		}
	}
}

func (s *site) log(filter string) (all []message.Message) {
	records, names := s.records(filter), s.bus.Names.Mirror()
	names.Refresh()
	decoder := wire.Decoder{Names: names.Names}
	for _, r := range records {
		if r.Type() != wire.TypeEviction {
			all = append(all, decoder.Decode(r, message.Live, 0))
		}
	}
	return all
}

func (s *site) wantOut(payloads ...string) {
	s.t.Helper()
	st.Equal(s.t, "the outputs", st.Payloads(s.log("Out")), payloads)
}

func (s *site) letters() []runner.Letter {
	s.t.Helper()
	page, err := s.DeadLetters(runner.Selection{}, 0)
	st.Check(s.t, err)
	return page.Letters
}

func (s *site) signals() []runner.Signal {
	s.t.Helper()
	signals, err := s.Signals(s.ctx, "default")
	st.Check(s.t, err)
	return signals
}

func numbers(count int, format string) (all []string) {
	for n := range count {
		all = append(all, fmt.Sprintf(format, n))
	}
	return all
}
