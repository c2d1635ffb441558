package simulation

import (
	"context"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/disk/disktest"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/standin"
	"github.com/ordo-bus/ordo/server"
)

const (
	plenty = 1 << 40
	// noticing is how long a server may take to see that there is room again.
	noticing = 200 * time.Millisecond
)

var errDisk = errors.New("the disk failed")

// machine keeps the server running, one process after another.
type machine struct {
	*world
	dice dice // of the goroutine in keepUp

	mu      sync.Mutex
	process *process
	server  *server.Server // nil unless it has started
	trap    *trap
	full    bool
	step    time.Duration // how wrong the clock is
	// attic has the segments that retention removed, so that the model can read the whole journal.
	attic map[string][]byte
	// losses are the stretches of time whose acknowledgements a power cut may take under SyncInterval.
	losses []stretch
	// shortages are those in which the disk was full, or may have seemed so.
	shortages []stretch
	// unsyncedSince is the start of the next of those, were the power cut while no server is up.
	unsyncedSince time.Time
}

type stretch struct{ from, to time.Time }

// meets reports whether any of some stretches overlaps the time from a question to its answer.
func meets(stretches []stretch, asked, answered time.Time) bool {
	return slices.ContainsFunc(stretches, func(s stretch) bool { return !asked.After(s.to) && !answered.Before(s.from) })
}

// leaveRoom needs the lock.
func (m *machine) leaveRoom(bytes int64) {
	if m.full {
		m.shortages[len(m.shortages)-1].to = time.Now().Add(noticing)
	}
	if m.full = bytes < plenty; m.full {
		m.shortages = append(m.shortages, stretch{time.Now(), time.Now().Add(patience)})
	}
	m.process.folder.LeaveRoom(bytes)
}

// process is one run of the server.
type process struct {
	folder *disktest.Folder
	ended  chan struct{}
	// These are guarded by the machine's lock.
	remains  *disktest.Folder // set when it ends
	power    bool
	troubled time.Time // when a call that it cannot do without first failed
}

// trap springs at a call to the disk. Without an error, it ends the process there.
type trap struct {
	after int
	op    string // "" for any
	err   error
	power bool
}

func (m *machine) now() time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now().Add(m.step).Round(0)
	m.latestClock.Store(max(m.latestClock.Load(), now.UnixNano()))
	return now
}

func (m *machine) tune(o *bus.Options) {
	p := &m.plan
	o.Journal.SegmentBytes, o.CheckpointBytes, o.JournalMaxAge, o.JournalMaxBytes = p.segmentBytes, p.checkpointBytes, p.maxAge, 0
	o.CacheMaxBytes, o.CacheTTL, o.Now = p.cacheBytes, p.cacheTTL, m.now
}

func (m *machine) keepUp(ctx context.Context) {
	for folder := disktest.New(); ; {
		p := &process{folder: folder, ended: make(chan struct{})}
		folder.Intercept(func(op, name string) error { return m.intercept(p, op, name) })
		m.mu.Lock()
		if m.process = p; m.full {
			folder.LeaveRoom(m.dice.Int64N(8 << 10))
		} else {
			folder.LeaveRoom(plenty)
		}
		cramped := m.full
		m.mu.Unlock()
		m.network.plug(serverAddress)
		var disk disk.Folder = folder
		if m.plan.lyingDisk {
			disk = liar{folder}
		}
		s, err := server.Start(standin.With(ctx, standin.Machine{Folder: disk, Bus: m.tune}),
			server.Options{Listen: serverAddress, Sync: m.plan.sync, Logger: m.logger("server")})
		if err == nil {
			err = m.serve(ctx, p, s)
		}
		m.mu.Lock()
		unprovoked := err != nil && p.remains == nil && p.troubled.IsZero() && (s != nil || !cramped && !m.full)
		m.end(p, false)
		m.mu.Unlock()
		if s != nil {
			m.zombies.Go(func() { _ = s.Close() }) // it reaches neither the disk nor the network
		}
		if ctx.Err() != nil {
			return
		} else if unprovoked {
			m.giveUp("the server stopped, or would not start: %v", err)
			return
		}
		time.Sleep(m.dice.upTo(pick(m.dice, time.Millisecond, 300*time.Millisecond, 300*time.Millisecond, 3*time.Second)))
		folder = m.reboot(p)
	}
}

// serve returns once the process has ended, with the server's own reason if it has one.
func (m *machine) serve(ctx context.Context, p *process, s *server.Server) error {
	m.mu.Lock()
	if p.remains == nil {
		m.server = s
	}
	m.mu.Unlock()
	select {
	case <-s.Done():
		return s.Close()
	case <-p.ended:
	case <-ctx.Done():
	}
	return nil
}

// end freezes a process's folder, after the network, so that nobody hears of what is not in it. It needs the lock.
func (m *machine) end(p *process, power bool) {
	if p.remains != nil {
		return
	}
	m.network.unplug(serverAddress, power)
	p.remains, p.power = p.folder.Killed(), power
	if m.server != nil {
		const syncInterval = time.Second
		if m.server, m.unsyncedSince = nil, time.Now().Add(-syncInterval); !p.troubled.IsZero() {
			m.unsyncedSince = p.troubled.Add(-syncInterval)
		}
	}
	close(p.ended)
}

// reboot returns the folder that the next process finds.
func (m *machine) reboot(p *process) *disktest.Folder {
	m.mu.Lock()
	defer m.mu.Unlock()
	folder := p.remains
	if p.power {
		if folder = folder.PowerCut(pick(m.dice, nil, m.dice.Rand, m.dice.Rand)); m.plan.sync == server.SyncInterval {
			m.losses = append(m.losses, stretch{m.unsyncedSince, time.Now()})
		}
	}
	if m.has("damage") {
		m.damage(m.dice, folder)
	}
	if m.troubling.Load() && m.has("crash in recovery") && m.dice.oneIn(3) {
		m.trap = &trap{after: m.dice.IntN(8), power: m.dice.oneIn(2)}
	}
	return folder
}

func (m *machine) intercept(p *process, op, name string) error {
	runtime.Gosched() // so that work piles up behind the disk
	m.mu.Lock()
	defer m.mu.Unlock()
	if t := m.trap; t != nil && p.remains == nil && strings.HasPrefix(op, t.op) {
		if t.after--; t.after < 0 {
			return m.spring(p, op, name)
		}
	}
	if p.remains != nil {
		return errDisk
	}
	if op == "remove" && journal.IsSegment(name) {
		if data, err := contents(p.folder, name); err == nil {
			m.attic[name] = data
		}
	}
	return nil
}

// spring needs the lock.
func (m *machine) spring(p *process, op, name string) error {
	t := m.trap
	if m.trap = nil; t.err != nil {
		m.happened("failed "+op+"s", name, t.err)
		m.shortages = slices.Insert(m.shortages, 0, stretch{time.Now(), time.Now().Add(noticing)})
		// A running server may stop only for the journal's sake.
		if vital := m.server == nil || op == "sync folder" || op != "remove" && strings.Contains(name, ".journal"); vital && p.troubled.IsZero() {
			p.troubled = time.Now()
		}
		return t.err
	}
	if m.server == nil {
		m.count("crashes in recovery", 1)
	}
	m.happened(map[bool]string{false: "kills", true: "power cuts"}[t.power], "before", op, name)
	m.end(p, t.power)
	return errDisk
}

// running returns the server, or nil while there is none.
func (m *machine) running() *server.Server {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.server
}

func contents(folder *disktest.Folder, name string) ([]byte, error) {
	file, err := folder.Open(name)
	if err != nil {
		return nil, err
	}
	size, _ := file.Size()
	data := make([]byte, size)
	_, err = io.ReadFull(io.NewSectionReader(file, 0, size), data)
	return data, err
}

// liar is a folder whose files, once made, are never really synced.
type liar struct{ disk.Folder }

type unsynced struct{ disk.File }

func (l liar) Open(name string) (disk.File, error) {
	file, err := l.Folder.Open(name)
	return unsynced{file}, err
}

func (unsynced) Sync() error { return nil }
