package simulation

import (
	"slices"
	"strings"
	"time"

	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/disk/disktest"
)

type fault struct {
	name   string
	strike func(*machine, dice)
}

var faults = []fault{
	{"kill", func(m *machine, d dice) { m.set(trap{after: d.IntN(12)}) }},
	{"power cut", func(m *machine, d dice) { m.set(trap{after: d.IntN(12), power: true}) }},
	{"crash at a rename or a removal", func(m *machine, d dice) {
		m.set(trap{after: d.IntN(3), op: pick(d, "rename", "remove", "sync folder"), power: d.oneIn(2)})
	}},
	{"crash in recovery", func(m *machine, d dice) { m.set(trap{power: d.oneIn(2)}) }},
	{"failed sync", func(m *machine, d dice) {
		m.set(trap{after: d.IntN(4), op: "sync", err: pick(d, disktest.ErrDropped, disktest.ErrDropped, errDisk, disk.ErrFull)})
	}},
	{"failed call", func(m *machine, d dice) {
		m.set(trap{after: d.IntN(4), op: pick(d, "write", "rename", "remove", "sync folder"), err: errDisk})
	}},
	{"full disk", func(m *machine, d dice) {
		m.mu.Lock()
		room := pick[int64](d, d.Int64N(20<<10), d.Int64N(20<<10), plenty)
		m.leaveRoom(room)
		m.mu.Unlock()
		m.happened("changes of room", room)
	}},
	{"damage", func(m *machine, d dice) { m.set(trap{after: d.IntN(12)}) }},
	{"network", func(m *machine, d dice) {
		m.tell("the network is disturbed")
		m.count("lost connections", m.network.disturb(d))
	}},
	{"clock", func(m *machine, d dice) {
		m.mu.Lock()
		defer m.mu.Unlock()
		most := pick(d, 200*time.Millisecond, 5*time.Second, 2*time.Hour)
		m.step += d.upTo(2*most) - most
		m.furthestStep = max(m.furthestStep, m.step)
		m.happened("clock steps", m.step)
	}},
	{"restart", func(m *machine, _ dice) {
		if s := m.running(); s != nil {
			m.happened("restarts")
			_ = s.Close() // keepUp judges the error
		}
	}},
	{"relay restart", func(m *machine, _ dice) {
		select {
		case m.relayRestarts <- struct{}{}:
			m.happened("relay restarts")
		default:
		}
	}},
	{"apply", func(m *machine, d dice) {
		if s := m.running(); s != nil {
			err := s.Apply(m.life, "changed.yaml", workflowFile(d.Int()))
			m.happened("changes of workflows", err)
		}
	}},
}

// trouble strikes with the plan's faults, and then mends all that can be.
func (m *machine) trouble() {
	d := newDice(m.plan.seed, "faults")
	for range m.plan.rounds {
		time.Sleep(d.upTo(600 * time.Millisecond))
		name := pick(d, m.plan.faults...)
		faults[slices.IndexFunc(faults, func(f fault) bool { return f.name == name })].strike(m, d)
	}
	time.Sleep(d.upTo(time.Second))
	m.troubling.Store(false)
	m.mu.Lock()
	defer m.mu.Unlock()
	// Sequencer time never falls, so windows wait until the clock has caught up with it.
	m.trap, m.step = nil, m.furthestStep
	m.leaveRoom(plenty)
	m.tell("the faults are over")
}

func (m *machine) set(t trap) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.trap = &t
}

func (w *world) has(fault string) bool { return slices.Contains(w.plan.faults, fault) }

// damage harms some of the files that can be made again from the journal.
func (w *world) damage(d dice, folder *disktest.Folder) {
	names, _ := folder.List()
	for _, name := range names {
		if !strings.HasSuffix(name, ".checkpoint") || d.oneIn(2) {
			continue
		}
		data, _ := contents(folder, name)
		if len(data) == 0 {
			continue
		}
		file, _ := folder.Open(name)
		switch at := d.IntN(len(data)); d.IntN(4) {
		case 0:
			_ = folder.Remove(name)
		case 1:
			_ = file.Truncate(int64(at))
		case 2:
			_, _ = file.WriteAt(make([]byte, min(512, len(data)-at)), int64(at))
		case 3:
			_, _ = file.WriteAt([]byte{data[at] ^ 1<<d.IntN(8)}, int64(at))
		}
		w.happened("damaged checkpoints", name)
	}
}
