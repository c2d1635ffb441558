// Package trial runs a cluster on loopback, as child processes, and tells what happens to it.
//
// Invariants:
//   - One goroutine owns the members and prints. Others only send to it.
//   - A member keeps its address for the whole trial, through restarts too.
//   - No child is left when Run returns, or when this process is killed.
package trial

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/internal/cli/screen"
	"github.com/ordo-bus/ordo/internal/problem"
)

// MostRestarts is how many times each process is started again.
const MostRestarts = 10

const (
	natsServers = 3
	ordoNodes   = 2

	startPatience = 2 * time.Minute
	stopPatience  = 20 * time.Second
	tickEvery     = 100 * time.Millisecond
)

// Options say how a trial runs.
type Options struct {
	// NATSServer is the program to run; if empty, one is found or built.
	NATSServer string
	// Folder keeps the bus for a later trial; if empty, a temporary one is used and removed.
	Folder string
	// Port is the first node's; 0 picks one. With AnyPort, so does one that is taken.
	Port    int
	AnyPort bool
	// SyncAlways has NATS sync before it acknowledges, and not each second.
	SyncAlways   bool
	RestartAfter time.Duration
	// Duration ends the trial, counted from when it is ready; 0 leaves that to the context.
	Duration time.Duration
	// Settings are for the nodes, and Key lets the trial read their status.
	Settings map[string]string
	Key      string
	// Program is how this program was started, and Environment is as os.Environ returns it.
	Program     string
	Environment []string
}

// member is a place in the cluster, filled by one process after another.
type member struct {
	name, address, log string
	program            string
	args, environment  []string
	isNode             bool

	child     *child // nil while it is down
	restarts  int
	restartAt time.Time // zero unless it is down and will be started again

	state    state
	doubtful time.Time // since when it has been unready, if that is yet to be told
}

type trial struct {
	Options
	story       *story
	nats, nodes []*member
	exits       chan *child
	sightings   chan sighting
	over        chan struct{} // closed once nobody reads those

	active     *member   // the last that was seen to be
	activeAt   time.Time // when it last was
	activeDied bool
	natsLeader string
}

// Run runs a trial until ctx ends or its time is up.
func Run(ctx context.Context, out *screen.Screen, options Options) (err error) {
	t := &trial{Options: options, exits: make(chan *child), sightings: make(chan sighting), over: make(chan struct{})}
	t.story = &story{out: out, trial: t, temporary: options.Folder == ""}
	release, err := t.takeFolder()
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, release()) }()
	if t.NATSServer, t.story.natsVersion, err = findNATS(ctx, out, options.NATSServer, options.Environment); err != nil {
		return err
	}
	if err := t.layOut(); err != nil {
		return err
	}
	defer t.stop()
	if err := t.start(ctx); err != nil {
		return err
	}
	t.story.ready()
	return t.attend(ctx)
}

// start brings the nodes up one after the other, so that the first is the active one.
func (t *trial) start(ctx context.Context) error {
	defer t.story.starting()()
	for _, m := range t.nats {
		if err := t.launch(m); err != nil {
			return err
		}
	}
	late := time.After(startPatience)
	for i, m := range t.nodes {
		if err := t.launch(m); err != nil {
			return err
		}
		for !settled(t.nodes[:i+1]) {
			select {
			case s := <-t.sightings:
				t.see(s)
			case c := <-t.exits:
				return c.member.failure("it ended as the trial started (%s)", c.ProcessState)
			case <-late:
				return m.failure("it was not ready within %s", startPatience)
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}

// settled reports whether all the nodes serve, with one of them active.
func settled(nodes []*member) bool {
	in := func(states ...state) bool {
		return slices.ContainsFunc(nodes, func(m *member) bool { return slices.Contains(states, m.state) })
	}
	return in(active, serving) && !in(starting, unready)
}

// failure quotes the member's log, since a temporary one is about to be removed.
func (m *member) failure(format string, args ...any) error {
	return problem.New(problem.Unavailable, "%s, and its log ends: %s", fmt.Sprintf(format, args...), lastLine(m.log)).In("%s", m.name).
		Fix("mend that, or give --data FOLDER to keep the logs")
}

func (t *trial) launch(m *member) (err error) {
	if m.child, err = startChild(m, t.Folder, t.exits, t.over); err != nil {
		return problem.New(problem.Unavailable, "%s cannot be started: %w", m.name, err).In("%s", m.program).Fix("check that it is still there")
	}
	if m.state, m.doubtful = starting, (time.Time{}); m.isNode {
		go watch(m.child, t.Key, t.sightings, t.over)
	}
	return nil
}

func (t *trial) attend(ctx context.Context) error {
	var timeIsUp <-chan time.Time
	if t.Duration > 0 {
		timeIsUp = time.After(t.Duration)
	}
	for ticks := time.Tick(tickEvery); ; {
		err := t.story.out.Flush()
		if err != nil {
			return err
		}
		select {
		case s := <-t.sightings:
			t.see(s)
		case c := <-t.exits:
			err = t.bury(c)
		case now := <-ticks:
			err = t.restartDue(now)
		case <-timeIsUp:
			return nil
		case <-ctx.Done():
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// bury notes a child's end. It is an error if the bus can never serve again.
func (t *trial) bury(c *child) error {
	m := c.member
	if m == t.active && m.state == active {
		t.activeAt, t.activeDied = c.endedAt, true
	}
	if m.child, m.state = nil, down; m.restarts < MostRestarts {
		m.restartAt = c.endedAt.Add(t.RestartAfter)
	}
	t.story.died(c)
	if left(t.nodes) == 0 || left(t.nats) <= natsServers/2 {
		return m.failure("it has ended %d times, which leaves too few to go on", m.restarts+1)
	}
	return nil
}

// left counts those that run, or will again.
func left(members []*member) (n int) {
	for _, m := range members {
		if m.child != nil || !m.restartAt.IsZero() {
			n++
		}
	}
	return n
}

func (t *trial) restartDue(now time.Time) error {
	for _, m := range t.members() {
		if m.restartAt.IsZero() || now.Before(m.restartAt) {
			continue
		}
		m.restartAt = time.Time{}
		m.restarts++
		if err := t.launch(m); err != nil {
			return err
		}
		t.story.restarted(m)
	}
	return nil
}

func (t *trial) members() []*member { return slices.Concat(t.nodes, t.nats) }

// stop ends the standbys first, so that none takes over, and NATS last, so that the active node can store what it has taken.
func (t *trial) stop() {
	close(t.over)
	defer t.story.stopping()()
	var standbys, last []*member
	for _, m := range t.members() {
		if m.child != nil {
			wake(m.child.Process)
		}
		if m == t.active {
			last = append(last, m)
		} else if m.isNode {
			standbys = append(standbys, m)
		}
	}
	for _, group := range [][]*member{standbys, last, t.nats} {
		stopTogether(group)
	}
}

func stopTogether(group []*member) {
	var running []*os.Process
	for _, m := range group {
		if m.child != nil {
			askToStop(m.child.Process)
			running = append(running, m.child.Process)
		}
	}
	defer time.AfterFunc(stopPatience, func() {
		for _, p := range running {
			_ = p.Kill() // it may have ended
		}
	}).Stop()
	for _, m := range group {
		if m.child != nil {
			<-m.child.ended
		}
	}
}
