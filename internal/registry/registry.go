// Package registry gives applications and types their ids.
//
// It is a fold over the journal's ordo.application, ordo.type and ordo.schema
// messages, and the cached ones alone give the same result.
//
// Invariants:
//   - A name exists once its message is stored, and an id keeps its name for ever.
//   - A type's latest definition reads every message stored under its id.
//   - Of the types that have had one name, only the last has cached values.
package registry

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// MaxNames is how many types a bus may have, and how many applications.
const MaxNames = 65536

// Committer stores records as Ordo's own, and returns once they have been folded.
type Committer interface {
	Commit(records []byte) (first uint64, err error)
}

type applicationState struct {
	ID uint32 `json:"id"`
}

// Registry is safe for any number of goroutines.
type Registry struct {
	registering sync.Mutex // held across a commit, so that two callers cannot pick one id
	snapshot    func() *cache.Snapshot

	mu           sync.RWMutex
	names        *wire.Names
	applications map[string]uint32
	lastApp      uint32
	types        map[wire.TypeID]*entry
	listed       []wire.TypeIDs         // in order; nil until List next needs them
	definitions  map[string]*definition // by digest
	lastTemplate map[uint32]uint32      // by schema
	log          []wire.Name            // in the order learned
	logged       atomic.Int64
}

// New returns a registry that knows only Ordo's own names.
func New() *Registry {
	return &Registry{
		names: wire.NewNames(), applications: map[string]uint32{}, lastApp: wire.SystemApplication,
		types: map[wire.TypeID]*entry{}, definitions: map[string]*definition{}, lastTemplate: map[uint32]uint32{},
	}
}

// SeeCache tells the registry how to read the cache. Call it before the registry is shared.
func (g *Registry) SeeCache(snapshot func() *cache.Snapshot) { g.snapshot = snapshot }

// Fold takes in a stored message of an ordo. type.
func (g *Registry) Fold(r wire.Record) error {
	var fold func(name string, r wire.Record) error
	switch r.Type() {
	case wire.TypeApplication:
		fold = g.foldApplication
	case wire.TypeType:
		fold = g.foldType
	case wire.TypeSchema:
		fold = g.foldDefinition
	default:
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	defer func() { g.logged.Store(int64(len(g.log))) }()
	return fold(strings.Clone(r.Topic("").ID), r)
}

func (g *Registry) foldApplication(name string, r wire.Record) error {
	state, err := wire.ReadFormat[applicationState](r, storedFormat)
	if err == nil {
		g.applications[name], g.lastApp = state.ID, max(g.lastApp, state.ID)
		g.learn(wire.Name{Application: true, ID: uint64(state.ID), Text: name})
	}
	return err
}

func (g *Registry) learn(name wire.Name) {
	g.names.Add(name)
	g.log = append(g.log, name)
}

// Since returns the names learned after the first known, in order. The caller must not change them.
func (g *Registry) Since(known int) []wire.Name {
	if int64(known) == g.logged.Load() {
		return nil
	}
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.log[known:]
}

// TypeName returns a type's name, or "" if there is no such type.
func (g *Registry) TypeName(id wire.TypeID) string {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.names.Type(id)
}

// TypeID returns the type whose values are cached under a name. It may be retired; publishers ask Type.
func (g *Registry) TypeID(name string) (wire.TypeID, bool) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.names.LatestTypeID(name)
}

// TypeIDs returns every type that has had a name.
func (g *Registry) TypeIDs(name string) []wire.TypeID {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.names.AllTypeIDs(name)
}

// ApplicationID returns the id under an application's name.
func (g *Registry) ApplicationID(name string) (uint32, bool) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	id, found := g.applications[name]
	return id, found
}

// ApplicationName returns an application's name, or "" if there is no such application.
func (g *Registry) ApplicationName(id uint32) string {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.names.Application(id)
}

// Counts returns how many types and applications have been registered.
func (g *Registry) Counts() (types, applications int) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return len(g.types), len(g.applications)
}

// CheckApplication says why a name cannot be an application's, or returns nil.
func CheckApplication(name string) error {
	asTopic := message.Topic{Type: name, Source: "-", Group: "-", ID: "-"}
	if asTopic.Validate() != nil {
		return problem.New(problem.Usage, "%.300q cannot be an application's name", name).
			Fix("use 1 to %d bytes of text with no slash or control character", message.MaxTopicPart)
	}
	if asTopic.Reserved() || name == wire.SystemApplicationName {
		return problem.New(problem.Forbidden, "the application name %q is Ordo's own", name).Fix("choose another")
	}
	return nil
}

// Application returns the id for a checked name, registering it if it is new.
func (g *Registry) Application(name string, journal Committer) (uint32, error) {
	if id, found := g.ApplicationID(name); found {
		return id, nil
	}
	g.registering.Lock()
	defer g.registering.Unlock()
	if id, found := g.ApplicationID(name); found {
		return id, nil
	}
	if _, applications := g.Counts(); applications >= MaxNames {
		return 0, problem.New(problem.LimitReached, "the bus has %d applications", MaxNames).
			Fix("let instances of one program share a name")
	}
	g.mu.RLock()
	state := applicationState{g.lastApp + 1}
	g.mu.RUnlock()
	_, err := journal.Commit(wire.AppendRecord(nil, wire.SystemDraft(wire.TypeApplication, wire.SystemApplicationName, name, state).If(0)))
	return state.ID, err
}

// Mirror is one goroutine's own copy of the names, read without a lock.
type Mirror struct {
	*wire.Names
	registry *Registry
	known    int
}

// Mirror returns a copy that is as fresh as its last Refresh.
func (g *Registry) Mirror() *Mirror { return &Mirror{Names: wire.NewNames(), registry: g} }

// Refresh learns the names registered since the last call.
func (m *Mirror) Refresh() {
	for _, name := range m.registry.Since(m.known) {
		m.Add(name)
		m.known++
	}
}
