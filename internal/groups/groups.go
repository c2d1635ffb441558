// Package groups shares a subscription's topics among workers.
//
// Topics are hashed into a fixed number of lanes, each with its own
// acknowledged position. A lane belongs to one member at a time, and changes
// hands only when that member has acknowledged all it was sent, or has gone. So
// each topic is handled in order, and at least once.
package groups

import (
	"cmp"
	"context"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

const (
	// Lanes is how many members of a group can work at once. Any more stand by.
	Lanes = 64
	// MaxGroups is how many groups a bus may have, and MaxFilters how many filters each.
	MaxGroups, MaxFilters = 1024, 64
	saveEvery             = time.Second
	// Positions that only pass over other topics are saved this seldom, since each
	// save is itself a message, unless retention has passed the saved one.
	longestReplay = 1 << 20
)

// laneOf is part of the stored format.
func laneOf(r wire.Record) int { return int(crc32.ChecksumIEEE(r.Key()) % Lanes) }

const storedFormat = 1

// stored is the payload of ordo.group.
type stored struct {
	Format    int           `json:"format"`
	Filters   []string      `json:"filters"`
	Positions [Lanes]uint64 `json:"positions"`
}

func (s *stored) position() uint64 { return slices.Min(s.Positions[:]) }

type group struct {
	stored
	name    string
	members []*Member
	owners  [Lanes]*Member
	worked  bool   // a message was acknowledged since the last save
	saved   uint64 // the position then
}

// Groups holds one bus's groups. It is safe for any number of goroutines.
type Groups struct {
	bus    *bus.Bus
	stop   context.CancelFunc
	saving sync.WaitGroup

	storing sync.Mutex // orders commits; taken before mu
	mu      sync.Mutex // guards the groups and their members
	groups  map[string]*group
}

// Start takes up the groups that are in the journal.
func Start(b *bus.Bus) (*Groups, error) {
	gs := &Groups{bus: b, groups: map[string]*group{}}
	for r := range b.State(wire.TypeGroup) {
		s, err := wire.ReadFormat[stored](r, storedFormat)
		if err != nil {
			return nil, err
		}
		name := strings.Clone(r.Topic("").ID)
		gs.groups[name] = &group{stored: s, name: name, saved: s.position()}
	}
	var ctx context.Context
	ctx, gs.stop = context.WithCancel(context.Background())
	gs.saving.Go(func() {
		ticker := time.NewTicker(saveEvery)
		defer ticker.Stop()
		for ctx.Err() == nil {
			select {
			case <-ticker.C:
				gs.save(longestReplay)
			case <-ctx.Done():
			}
		}
	})
	return gs, nil
}

func record(dst []byte, name string, state any) []byte {
	return wire.AppendRecord(dst, wire.SystemDraft(wire.TypeGroup, wire.SystemApplicationName, name, state))
}

// save stores each group that has worked, or has passed over more than slack messages.
func (gs *Groups) save(slack uint64) {
	gs.storing.Lock()
	defer gs.storing.Unlock()
	oldest := gs.bus.Journal.Oldest()
	var records []byte
	var due []*group
	gs.mu.Lock()
	for _, g := range gs.groups {
		if moved := g.position() - g.saved; g.worked || moved > slack || moved > 0 && g.saved+1 < oldest {
			records, due = record(records, g.name, g.stored), append(due, g)
			g.worked, g.saved = false, g.position()
		}
	}
	gs.mu.Unlock()
	if len(due) == 0 {
		return
	}
	if _, err := gs.bus.Sequencer.Commit(records); err != nil {
		gs.mu.Lock()
		defer gs.mu.Unlock()
		for _, g := range due {
			g.worked = true
		}
	}
}

// Join adds a member to the request's group. A new group starts at request.From.
func (gs *Groups) Join(name string, request *wire.Subscribe) (*Member, error) {
	filters, err := check(request)
	if err != nil {
		return nil, err
	}
	gs.storing.Lock()
	defer gs.storing.Unlock()
	g := gs.groups[request.Group] // only holders of storing change the map
	if g == nil {
		if g, err = gs.create(request, filters); err != nil {
			return nil, err
		}
	} else if !slices.Equal(g.Filters, filters) {
		return nil, problem.New(problem.Conflict, "the group has other filters").In("group %s", g.name).
			Fix("give the same ones as its other members, or delete it first")
	}
	gs.mu.Lock()
	defer gs.mu.Unlock()
	m := &Member{groups: gs, group: g, name: name + " in group " + g.name, filters: request.Filters, portion: 1}
	gs.groups[g.name], g.members = g, append(g.members, m)
	g.stir()
	return m, nil
}

func check(request *wire.Subscribe) (filters []string, _ error) {
	switch {
	case wire.SystemTopic(wire.TypeGroup, "-", request.Group).Validate() != nil:
		return nil, problem.New(problem.Usage, "%.40q cannot be a group's name", request.Group).Fix("use up to %d bytes of plain text", message.MaxTopicPart)
	case request.Snapshot || !request.Follow || request.Where != "" || request.Conflate || request.Everything:
		return nil, problem.New(problem.Usage, "a group takes the whole stream, with no snapshot, test or conflation").Fix("leave those out")
	case len(request.Filters) > MaxFilters:
		return nil, problem.New(problem.LimitReached, "the group has %d filters", len(request.Filters)).Fix("give at most %d", MaxFilters)
	}
	for _, filter := range request.Filters {
		if filter.Fixed().Reserved() {
			return nil, problem.New(problem.Usage, "a group cannot read %s, which is Ordo's own", filter).Fix("subscribe without a group")
		}
		filters = append(filters, filter.String())
	}
	slices.Sort(filters)
	return slices.Compact(filters), nil
}

func (gs *Groups) create(request *wire.Subscribe, filters []string) (*group, error) {
	if len(gs.groups) >= MaxGroups {
		return nil, problem.New(problem.LimitReached, "the bus has %d groups", MaxGroups).Fix("delete those not in use")
	}
	head, _ := gs.bus.Relay.Head()
	from, oldest := request.From, gs.bus.Journal.Oldest()
	if from = cmp.Or(from, oldest); from == wire.FromNow {
		from = head.Sequence + 1
	}
	if from < oldest || from > head.Sequence+1 {
		return nil, problem.New(problem.NotFound, "message %d is not in the journal", from).Fix("start between %d and %d", oldest, head.Sequence+1)
	}
	g := &group{stored: stored{Format: storedFormat, Filters: filters}, name: request.Group, saved: from - 1}
	for lane := range Lanes {
		g.Positions[lane] = from - 1
	}
	_, err := gs.bus.Sequencer.Commit(record(nil, g.name, g.stored))
	return g, err
}

// Delete forgets a group that has no members. One that does not exist is no error.
func (gs *Groups) Delete(name string, allowed func(filters []string) error) error {
	gs.storing.Lock()
	defer gs.storing.Unlock()
	gs.mu.Lock()
	g := gs.groups[name]
	busy := g != nil && len(g.members) > 0
	gs.mu.Unlock()
	if g == nil {
		return nil
	}
	if err := allowed(g.Filters); err != nil {
		return err
	}
	if busy {
		return problem.New(problem.Conflict, "the group has members").In("group %s", name).Fix("stop them first")
	}
	if _, err := gs.bus.Sequencer.Commit(record(nil, name, nil)); err != nil {
		return err
	}
	gs.mu.Lock()
	defer gs.mu.Unlock()
	delete(gs.groups, name)
	return nil
}

// List describes every group, by name.
func (gs *Groups) List() []wire.Group {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	head, _ := gs.bus.Relay.Head()
	list := make([]wire.Group, 0, len(gs.groups))
	for _, name := range slices.Sorted(maps.Keys(gs.groups)) {
		g := gs.groups[name]
		list = append(list, wire.Group{Name: name, Filters: g.Filters, Members: len(g.members), Position: g.position(), Lag: head.Sequence - g.position()})
	}
	return list
}

// Close saves the positions. Members must have left.
func (gs *Groups) Close() {
	gs.stop()
	gs.saving.Wait()
	gs.save(0)
}

// stir has every member look again at which lanes are its own.
func (g *group) stir() {
	for _, m := range g.working() {
		if m.interrupt != nil {
			m.interrupt()
		}
	}
}

// share returns how many lanes a member should have. The earliest take what is left over.
func (g *group) share(m *Member) int {
	working := g.working()
	switch place := slices.Index(working, m); {
	case place < 0:
		return 0
	case place < Lanes%len(working):
		return Lanes/len(working) + 1
	}
	return Lanes / len(working)
}

// working leaves out the members that stand by, so that any number of those cost a change nothing.
func (g *group) working() []*Member { return g.members[:min(len(g.members), Lanes)] }
