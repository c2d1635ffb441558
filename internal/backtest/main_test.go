package backtest_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/runner"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// site is a server with a client.
type site struct {
	*server.Server
	t      *testing.T
	ctx    context.Context
	client *client.Client
}

func newSite(t *testing.T, settings ...string) *site {
	options := server.Options{Sync: server.SyncInterval, Settings: map[string]string{}}
	for pair := range slices.Chunk(settings, 2) {
		options.Settings[pair[0]] = pair[1]
	}
	s := &site{Server: st.Start(t, options), t: t, ctx: st.Context(t)}
	s.client = st.Connect(t, s.Addr(), "app")
	return s
}

// chain returns a file whose nodes, each "id TYPE options", follow each other,
// between a trigger on In and a terminal to Out unless it has its own.
func chain(id string, nodes ...string) string {
	if len(nodes) == 0 || !strings.Contains(nodes[0], "_TRIGGER") {
		nodes = append([]string{"in BUS_TRIGGER topic: In"}, nodes...)
	}
	if !strings.Contains(nodes[len(nodes)-1], "_TERMINAL") {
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

// session puts the workflows of several such files in one.
func session(files ...string) string {
	text := "sessionId: desk\nname: Desk\nprojectPath: /desk\ndescription: A desk\ninitiator: test\nworkflows:\n"
	for _, file := range files {
		id, rest, _ := strings.Cut(strings.TrimPrefix(file, "workflowId: "), "\n")
		text += "  " + id + ":\n    workflowId: " + id + "\n    description: One\n    " + strings.ReplaceAll(strings.TrimSpace(rest), "\n", "\n    ") + "\n"
	}
	return text
}

func (s *site) apply(file string) {
	s.t.Helper()
	st.Check(s.t, s.Apply(s.ctx, "test.yaml", []byte(file)))
}

// publish returns the last payload's number.
func (s *site) publish(topic string, payloads ...string) (last uint64) {
	s.t.Helper()
	for _, payload := range payloads {
		last = st.Publish(s.t, s.client, st.JSON(topic, "%s", payload))
	}
	return last
}

// publishTogether has one commit take all the payloads, and returns the first one's number.
func (s *site) publishTogether(payloads ...string) (first uint64) {
	s.t.Helper()
	var batch client.Batch
	for _, payload := range payloads {
		batch.Add(st.JSON("In/a/b/c", "%s", payload))
	}
	ack, err := s.client.PublishBatch(s.ctx, &batch)
	st.Check(s.t, err)
	return ack.First
}

// settle waits until no workflow has anything to read, or to finish, and returns the latest message's number.
func (s *site) settle() (head uint64) { return s.settleBut() }

// settleBut lets the workflows with these ids hold messages.
func (s *site) settleBut(holders ...string) (head uint64) {
	s.t.Helper()
	st.Eventually(s.t, "the workflows are done", func() bool {
		status := st.Status(s.t, s.Addr())
		head = status.SequenceNumber
		return !slices.ContainsFunc(status.Workflows, func(w runner.Status) bool {
			if w.State == runner.Stopped {
				s.t.Fatalf("%s has stopped: %s", w.WorkflowID, w.Error)
			}
			return w.Lag > 0 || w.Unfinished > 0 && !slices.Contains(holders, w.WorkflowID)
		})
	})
	return head
}

// backtest returns each difference in a few words.
func (s *site) backtest(file string, options client.BacktestOptions) (summary client.BacktestSummary, lines []string) {
	s.t.Helper()
	options.FileName, options.OnDifference = "test.yaml", func(d client.BacktestDifference) error {
		lines = append(lines, describe(d))
		return nil
	}
	summary, err := s.client.Backtest(s.ctx, []byte(file), options)
	st.Check(s.t, err)
	return summary, lines
}

func describe(d client.BacktestDifference) string {
	line := d.Change
	for _, field := range d.Fields {
		line += fmt.Sprintf(" %s:%s>%s", field.Path, field.Was, field.Now)
	}
	for _, o := range []*client.BacktestOutcome{d.Was, d.Now} {
		if o != nil && len(d.Fields) == 0 && o.DeadLetter {
			line += " dead@" + o.NodeID
		} else if o != nil && len(d.Fields) == 0 {
			line += " " + o.Message.Topic().String() + "=" + o.Message.Payload().String()
		}
	}
	return line
}

func (s *site) wantDifferences(file string, options client.BacktestOptions, want ...string) client.BacktestSummary {
	s.t.Helper()
	summary, lines := s.backtest(file, options)
	if !slices.Equal(lines, want) || summary.Differs() != (len(want) > 0) {
		s.t.Errorf("got  %q\nwant %q\n%+v", lines, want, summary)
	}
	return summary
}

func (s *site) wantRefusal(file string, options client.BacktestOptions, says ...string) {
	s.t.Helper()
	options.FileName = "test.yaml"
	_, err := s.client.Backtest(s.ctx, []byte(file), options)
	wantText(s.t, fmt.Sprint(err), says...)
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in: %s", part, text)
		}
	}
}

func void(topic string) message.Message {
	return message.Void(message.MustParseTopic(topic))
}

// whole is the default range.
var whole client.BacktestOptions
