package demo

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/cli/hint"
	"github.com/ordo-bus/ordo/internal/cli/screen"
	"github.com/ordo-bus/ordo/message"
)

const (
	lateShown  = 3 // the stream is shown up to this many of the workflow's outputs
	cachedOnly = "Flight/*/SFO"
	indent     = " "
)

// tour tells the story. A person gets it in steps, with tables. A program gets
// every message as JSON, and the words go to standard error.
type tour struct {
	out     *screen.Screen
	say     func(parts ...any)
	client  *client.Client
	address string
	options *Options

	stream     *screen.Table
	json       *screen.Messages
	told       bool
	stopStatus func()

	flights, late atomic.Uint64
	latest        atomic.Pointer[message.Message]
}

func newTour(out *screen.Screen, c *client.Client, address string, options *Options) *tour {
	t := &tour{out: out, say: out.Line, client: c, address: address, options: options, json: out.Messages(), stopStatus: func() {}}
	if !out.Human() {
		t.say = out.Remark
	}
	t.say(screen.Bold.Of("Ordo"), " is listening on ", screen.Cyan.Of(address), ", with a journal in a temporary folder.")
	t.say("Its console is at ", screen.Cyan.Of(consoleURL(address)))
	t.say()
	t.say(screen.Bold.Of("One order."), " A made-up feed publishes each ", screen.Cyan.Of("Flight"), ". A workflow picks those that are")
	t.say("an hour or more behind, and publishes ", screen.Yellow.Of("Late"), " with the flight as its cause.")
	if out.Human() {
		t.say()
		t.stream = t.table()
	} else {
		t.suggest()
	}
	return t
}

func (t *tour) table() *screen.Table {
	table := t.out.Table(indent, "SEQ", "CAUSE", "TOPIC", "PAYLOAD")
	table.Fit = true
	return table
}

func addRow(table *screen.Table, m message.Message) {
	table.Row(indent, m.Header().SequenceNumber, screen.Cause(m), topicOf(m), screen.Content(m))
}

func topicOf(m message.Message) screen.Text {
	if m.Topic().Type == "Late" {
		return screen.Yellow.Of(m.Topic())
	}
	return screen.Topic(m.Topic(), screen.Cyan)
}

func (t *tour) show(ctx context.Context, m message.Message) error {
	switch {
	case m.Header().Voided:
	case m.Topic().Type == "Late":
		if t.latest.Store(&m); t.late.Add(1) == lateShown {
			if err := askForVouchers(ctx, t.address); err != nil {
				return err
			}
		}
	default:
		t.flights.Add(1)
	}
	if !t.out.Human() {
		return t.json.Print(m)
	}
	if t.told {
		return nil
	}
	addRow(t.stream, m)
	if t.stream.Print(); t.late.Load() < lateShown {
		return nil
	}
	t.say(indent, "  ", screen.Dim.Of("The numbers between are Ordo's own records, such as how far the workflow has read."))
	if err := t.showCache(ctx); err != nil {
		return err
	}
	t.suggest()
	t.say()
	t.stopStatus = t.out.Progress(t.status)
	return nil
}

func (t *tour) flush() error { return t.json.Flush() }

func (t *tour) showCache(ctx context.Context) error {
	snapshot, err := t.client.Snapshot(ctx, client.SnapshotOptions{Filters: []string{cachedOnly}})
	if err != nil {
		return err
	}
	t.say()
	t.say(screen.Bold.Of("Last values."), " Whoever joins now gets each topic's latest first. For ", cachedOnly, ":")
	t.say()
	table := t.table()
	for m := range snapshot.All() {
		addRow(table, m)
	}
	table.Print()
	return nil
}

func (t *tour) suggest() {
	t.told = true
	t.say()
	t.say(screen.Bold.Of("Your turn."), " While this runs, try these in another terminal:")
	t.say()
	for _, s := range suggestions(t.options, t.address) {
		t.say(indent, "  ", screen.Dim.Of("# ", s.why))
		for _, command := range s.commands {
			t.say(indent, "  ", screen.Green.Of(command))
		}
	}
	t.say()
	t.say("Or edit a Policy, approve the vouchers and ask why, at ", screen.Cyan.Of(consoleURL(t.address)))
}

func (t *tour) status() screen.Text {
	latest := *t.latest.Load()
	return screen.Plain.Of(screen.Green.Of("● "), t.totals(), "; the latest is ", topicOf(latest), screen.Dim.Of("   Ctrl-C stops the demo"))
}

func (t *tour) totals() string {
	return fmt.Sprintf("%s, %s late", screen.Count(t.flights.Load(), "flight"), screen.Number(t.late.Load()))
}

func (t *tour) end() {
	t.say()
	t.say("The demo is over, after ", t.totals(), "; its folder is removed.")
	if !t.out.Terminal() {
		t.say("To keep it running for longer, pass --duration.")
	}
	t.say("For a server that keeps its journal: ", screen.Green.Of(hint.Program(t.options.Program), " serve"))
}
