package trial

import (
	"fmt"
	"time"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/cli/hint"
	"github.com/ordo-bus/ordo/internal/cli/screen"
)

const indent = " "

// story tells what happens: in words to a person, and as one JSON line for each event to a program.
type story struct {
	out   *screen.Screen
	trial *trial

	natsVersion        string
	temporary, resumed bool
	begun              bool // events before that are the start itself
	toldOfKeys         bool
}

// event is the JSON form. docs/commands.md lists the kinds and their fields.
type event struct {
	Event string    `json:"event"`
	Time  time.Time `json:"time"`
	process
	Cause     string    `json:"cause,omitempty"`
	Restart   *bool     `json:"restart,omitempty"`
	Previous  string    `json:"previous,omitempty"`
	GapMs     int64     `json:"gapMs,omitempty"`
	Server    string    `json:"server,omitempty"`
	Journal   string    `json:"journal,omitempty"`
	Folder    string    `json:"folder,omitempty"`
	Processes []process `json:"processes,omitempty"`
}

type process struct {
	Name    string `json:"name,omitempty"`
	Address string `json:"address,omitempty"`
	PID     int    `json:"pid,omitempty"`
	Role    string `json:"role,omitempty"`
}

func processOf(m *member) process {
	p := process{Name: m.name, Address: m.address}
	if m.child != nil {
		p.PID = m.child.Process.Pid
	}
	return p
}

func (s *story) tell(e event, words ...any) {
	if !s.begun {
		return
	}
	e.Time = time.Now().UTC()
	_ = s.out.Result(e, func() { // Flush reports it
		s.out.Line(screen.Dim.Of(e.Time.Local().Format(time.TimeOnly)), "  ", screen.Plain.Of(words...))
	})
}

func (s *story) starting() (done func()) {
	began := time.Now()
	return s.out.Progress(func() screen.Text {
		return screen.Plain.Of("starting ", natsServers, " NATS servers and ", ordoNodes, " Ordo nodes, which wait for NATS to elect a leader: ", time.Since(began).Round(time.Second))
	})
}

func (s *story) ready() {
	t := s.trial
	e := event{Event: "ready", Server: addressesOf(t.nodes), Journal: t.journal(), Folder: t.Folder}
	for _, m := range t.members() {
		p := processOf(m)
		if m.isNode {
			p.Role = string(m.state)
		} else if m.name == t.natsLeader {
			p.Role = "leader"
		} else if t.natsLeader != "" {
			p.Role = "follower"
		}
		e.Processes = append(e.Processes, p)
	}
	if s.begun = true; s.out.Human() {
		s.introduce(&e)
	} else {
		s.tell(e)
	}
	if t.nodes[0].state == serving {
		s.keysHideRoles()
	}
}

func (s *story) introduce(e *event) {
	say, t := s.out.Line, s.trial
	say(screen.Bold.Of("A trial cluster"), " is running: ", ordoNodes, " Ordo nodes, with their journal on ", natsServers, " servers of NATS ", s.natsVersion, ".")
	say()
	table := s.out.Table(indent, "PROCESS", "ADDRESS", "PID", "ROLE")
	for _, p := range e.Processes {
		role := screen.Plain.Of(p.Role)
		if p.Role == string(active) {
			role = screen.Green.Of(p.Role)
		}
		table.Row(indent, p.Name, screen.Cyan.Of(p.Address), p.PID, role)
	}
	table.Print()
	say()
	switch {
	case s.temporary:
		say("Their logs, configuration and data are in ", e.Folder, ", until the trial ends.")
	case s.resumed:
		say("This is the bus of the last trial in ", e.Folder, ", where the logs are too.")
	default:
		say("Their logs, configuration and data are in ", e.Folder, ".")
	}
	if t.AnyPort && t.nodes[0].address != client.DefaultServer {
		say("Something else listens on ", client.DefaultServer, ", so commands need the first line below to find the trial.")
	}
	say()
	say(screen.Bold.Of("Your turn."), " While this runs, try these in another terminal:")
	say()
	suggest := func(why string, commands ...string) {
		say(indent, "  ", screen.Dim.Of("# ", why))
		for _, command := range commands {
			say(indent, "  ", screen.Green.Of(command))
		}
	}
	ordo := hint.Program(t.Program)
	suggest("name both nodes, so that a command can move from one to the other", fmt.Sprintf(exportCommand, e.Server))
	suggest("publish, and see the cluster", ordo+` pub Quote/me/fx/EUR '{"bid":1.08}'`, ordo+" status")
	if t.active != nil {
		suggest("kill the active node; the next publish waits for the standby to take over",
			fmt.Sprintf(killCommand, t.active.child.Process.Pid), ordo+` pub Quote/me/fx/EUR '{"bid":1.09}'`)
	}
	suggest("nothing is lost; leave this running, and kill any of the others", ordo+" sub Quote --from 1")
	say()
	say("A process that dies is started again after ", t.RestartAfter, ". Ctrl-C stops the trial.")
	say()
}

func (s *story) died(c *child) {
	m := c.member
	restart := !m.restartAt.IsZero()
	e := event{Event: "died", process: processOf(m), Cause: c.ProcessState.String(), Restart: &restart}
	e.PID = c.Process.Pid
	verb, next := " died", fmt.Sprint("it starts again in ", s.trial.RestartAfter)
	if c.ProcessState.Success() {
		verb = " stopped"
	} else if c.ProcessState.Exited() {
		e.Cause += ": " + lastLine(m.log)
	}
	if !restart {
		next = fmt.Sprint("after ", MostRestarts, " restarts it stays down")
	}
	s.tell(e, screen.Red.Of(m.name, verb), " (", e.Cause, "); ", next)
}

func (s *story) restarted(m *member) {
	e := event{Event: "restarted", process: processOf(m)}
	s.tell(e, m.name, " was started again, as process ", e.PID)
}

// changed is called before the trial notes a new active node.
func (s *story) changed(m *member, was state, seen sighting) {
	t := s.trial
	e := event{Event: string(m.state), process: processOf(m), Cause: seen.problem}
	switch m.state {
	case active:
		if t.active == nil {
			s.tell(e, screen.Green.Of(m.name, " is active"))
			return
		}
		gap := seen.at.Sub(t.activeAt)
		e.Previous, e.GapMs = t.active.name, gap.Milliseconds()
		news, previous, since := " took over", t.active.name, " was last seen active"
		if t.active == m {
			news, previous = " is active again", "it"
		}
		if t.activeDied {
			since = " ended"
		}
		s.tell(e, screen.Green.Of(m.name, news), fmt.Sprintf(", %.1fs after ", gap.Seconds()), previous, since, "; it is process ", e.PID)
	case standby:
		s.tell(e, m.name, " is standing by")
	case unready:
		s.tell(e, screen.Yellow.Of(m.name, " is not ready"), ": ", seen.problem)
	case serving:
		if s.keysHideRoles(); was == starting || was == unready {
			s.tell(e, m.name, " is ready")
		}
	}
}

func (s *story) keysHideRoles() {
	if s.begun && !s.toldOfKeys {
		s.toldOfKeys = true
		s.out.Remark("The bus has keys, so the trial cannot see which node is active unless it is started with --key. `ordo status` can.")
	}
}

func (s *story) natsLeads() {
	for _, m := range s.trial.nats {
		if m.name == s.trial.natsLeader {
			s.tell(event{Event: "leader", process: processOf(m)}, m.name, " now leads the journal's stream")
		}
	}
}

func (s *story) stopping() (done func()) {
	stop := s.out.Progress(func() screen.Text { return screen.Plain.Of("stopping the nodes, then NATS") })
	return func() {
		if stop(); s.begun && s.out.Human() {
			s.out.Line()
			if s.temporary {
				s.out.Line("The trial is over, and its folder is removed. To keep a trial's bus, pass --data FOLDER.")
			} else {
				s.out.Line("The trial is over. Another with ", screen.Green.Of("--data ", hint.Quote(s.trial.Folder)), " goes on with its bus.")
			}
		} else {
			s.tell(event{Event: "stopped"})
		}
	}
}
