package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/internal/cli/admin"
	"github.com/ordo-bus/ordo/internal/cli/screen"
	"github.com/ordo-bus/ordo/internal/cluster"
	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/runner"
	"github.com/ordo-bus/ordo/internal/wire"
)

func statusCommand(in *invocation) *cobra.Command {
	var origin, wait bool
	cmd := &cobra.Command{
		Use:        "status",
		SuggestFor: []string{"workflows", "info", "health"},
		Short:      "Show a server's journal, cluster, cache, subscribers and workflows",
		Long: `Shows a server's journal, cache, connected applications, subscribers and workflows,
and names those subscribers that are slow. A lag is how many sequence numbers a
reader has yet to pass.

A relay shows its own cache, clients and subscribers, and how far it is behind. A
node of a cluster adds its role, the other nodes and the state of NATS, and says
why if it is not ready.`,
		Example: `  ordo status
  ordo serve & ordo status --wait
  ordo status | jq '.workflows[] | select(.state == "STOPPED")'`,
		Args: takes(0, 0),
		RunE: in.action(func(ctx context.Context, _ []string) error {
			status, err := in.statusOf(ctx, origin, wait)
			if err != nil {
				return err
			}
			return in.screen.Result(status, func() {
				showServer(in.screen, &status)
				showNodes(in.screen, status.Cluster)
				showApplications(in.screen, status.Connected)
				showSubscribers(in.screen, status.Subscribers)
				showWorkflows(in.screen, status.Workflows)
				if c := status.Cluster; c != nil && c.Role == cluster.Standby && c.Ready {
					in.screen.Hint("The workflows are at the active node, which --origin shows.")
				}
			})
		}),
	}
	cmd.Flags().BoolVar(&origin, "origin", false, "at a relay or a standby, show the server or active node behind it")
	cmd.Flags().BoolVar(&wait, "wait", false, "wait for a server that is still starting, for up to --timeout")
	return cmd
}

// status returns the server's, or the active node's, through any relays or standby.
func (in *invocation) status(ctx context.Context) (httpapi.Status, error) {
	return in.statusOf(ctx, true, false)
}

func (in *invocation) statusOf(ctx context.Context, origin, wait bool) (status httpapi.Status, err error) {
	query := url.Values{"origin": {strconv.FormatBool(origin)}}
	err = in.call(ctx, admin.Request{Method: http.MethodGet, Path: httpapi.StatusPath, Query: query, Patient: wait}, &status)
	return status, err
}

func showServer(out *screen.Screen, s *httpapi.Status) {
	table := newFacts(out)
	age := screen.Plain.Of("ordo ", s.Version, ", up ", time.Since(s.Started).Round(time.Second))
	cached := screen.Plain.Of(screen.Count(s.Cache.Topics, "topic"), " of ", screen.Count(s.Types, "type"), ", ", screen.Size(s.Cache.Bytes))
	if r := s.Relay; r != nil {
		table.add("Relay", age, ", at sequence number ", s.SequenceNumber)
		if r.Ready {
			table.add("Upstream", r.Upstream, ", ", screen.Count(r.Lag, "message"), " behind")
		} else {
			table.add("Upstream", r.Upstream, ": ", screen.Red.Of(r.Problem))
		}
		table.add("Cache", cached)
	} else if c := s.Cluster; c != nil && s.Journal.Sync == "" {
		describeNode(table, c, age)
		table.add("Copy", "at sequence number ", s.SequenceNumber, ", ", screen.Count(c.Lag, "message"), " behind")
		table.add("Cache", cached)
	} else {
		kept := ", sync " + s.Journal.Sync
		if c != nil {
			describeNode(table, c, age)
			kept = " in this node's copy"
		} else {
			table.add("Server", age)
		}
		table.add("Journal", "sequence numbers ", s.Journal.Oldest, " to ", s.SequenceNumber, ", ", screen.Size(s.Journal.Bytes), kept)
		if s.Journal.DiskFull {
			table.add("", screen.Red.Of("the disk is full, so publishes are refused"))
		}
		if s.Index != nil {
			table.add("Index", screen.Size(s.Index.Bytes), " on the disk, ", screen.Count(s.Index.Lag, "message"), " behind")
		}
		table.add("Cache", cached, " of ", screen.Size(s.Cache.MaxBytes))
	}
	var shared string
	if s.SharedConnections > 0 {
		shared = fmt.Sprintf(" (%d over shared memory)", s.SharedConnections)
	}
	table.add("Clients", screen.Count(s.Connections, "connection"), shared, ", ", screen.Count(s.Applications, "application"), " registered")
	if s.Keys {
		table.add("Access", "by key")
	} else {
		table.add("Access", "no keys, so everyone on this machine is ADMIN")
	}
	table.Print()
}

const mostInStatus = 20

func showApplications(out *screen.Screen, applications []wire.Application) {
	if len(applications) == 0 {
		return
	}
	out.Line()
	table := out.Table("APPLICATION", "CONNECTIONS", "PUBLISHERS", "LEADER")
	for _, a := range applications[:min(len(applications), mostInStatus)] {
		table.Row(a.Name, a.Connections, a.Publishers, cmp.Or(a.Leader, "-"))
	}
	table.Print()
	if more := len(applications) - mostInStatus; more > 0 {
		out.Line(screen.Dim.Of("and ", screen.Number(more), " more; --json prints them all"))
	}
}

func showWorkflows(out *screen.Screen, workflows []runner.Status) {
	if len(workflows) == 0 {
		return
	}
	out.Line()
	table := out.Table("WORKFLOW", "VERSION", "STATE", "POSITION", "LAG", "OUTPUTS", "UNFINISHED", "DEAD")
	styles := map[string]screen.Style{runner.Running: screen.Green, runner.Waiting: screen.Yellow, runner.Stopped: screen.Red}
	for _, w := range workflows {
		table.Row(w.SessionID+"/"+w.WorkflowID, w.Version, styles[w.State].Of(w.State), w.Position, screen.Number(w.Lag), screen.Number(w.Outputs),
			screen.Number(w.Unfinished), screen.Number(w.DeadLetters))
	}
	table.Print()
	for _, w := range workflows {
		if w.Error != "" {
			out.Line()
			out.Line(screen.Red.Of(w.SessionID, "/", w.WorkflowID, ": "), w.Error)
		}
	}
}

func showSubscribers(out *screen.Screen, subscribers []httpapi.Subscriber) {
	if len(subscribers) == 0 {
		return
	}
	out.Line()
	table := out.Table("SUBSCRIBER", "LAG", "READING", "FILTERS")
	table.Fit = true
	for _, s := range subscribers[:min(len(subscribers), mostInStatus)] {
		reading := screen.Green.Of("live")
		if s.Replaying {
			reading = screen.Yellow.Of("the journal")
		}
		table.Row(s.Name, screen.Number(s.Lag), reading, strings.Join(s.Filters, " "))
	}
	table.Print()
	if more := len(subscribers) - mostInStatus; more > 0 {
		out.Line(screen.Dim.Of("and ", screen.Number(more), " more, none further behind; --json prints them all"))
	}
	for _, s := range subscribers[:min(len(subscribers), mostInStatus)] {
		if s.Slow {
			out.Line(screen.Yellow.Of("Slow: "), s.Name, " is ", screen.Count(s.Lag, "message"), " behind")
		}
	}
}
