// Package registry gives applications and types their ids.
//
// It is a fold over the journal's ordo.application and ordo.type messages: a
// name exists once its message is stored, and an id never changes its meaning.
package registry

import (
	"strings"
	"sync"
	"sync/atomic"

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

type typeState struct {
	Schema   uint32 `json:"schemaId"`
	Template uint32 `json:"templateId"`
}

// Registry is safe for any number of goroutines.
type Registry struct {
	registering sync.Mutex // held across a commit, so that two callers cannot pick one id

	mu           sync.RWMutex
	names        *wire.Names
	applications map[string]uint32
	lastApp      uint32
	lastTemplate map[uint32]uint32 // by schema
	log          []wire.Name       // in the order learned
	logged       atomic.Int64
}

// New returns a registry that knows only Ordo's own names.
func New() *Registry {
	return &Registry{
		names: wire.NewNames(), applications: map[string]uint32{},
		lastApp: wire.SystemApplication, lastTemplate: map[uint32]uint32{},
	}
}

// Fold takes in a stored message of an ordo. type.
func (g *Registry) Fold(r wire.Record) error {
	id := r.Type()
	if id != wire.TypeApplication && id != wire.TypeType {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	name := wire.Name{Application: id == wire.TypeApplication, Text: strings.Clone(r.Topic("").ID)}
	if name.Application {
		state, err := wire.ReadState[applicationState](r)
		if err != nil {
			return err
		}
		name.ID, g.applications[name.Text], g.lastApp = uint64(state.ID), state.ID, max(g.lastApp, state.ID)
	} else {
		state, err := wire.ReadState[typeState](r)
		if err != nil {
			return err
		}
		name.ID = uint64(wire.NewTypeID(state.Schema, state.Template))
		g.lastTemplate[state.Schema] = max(g.lastTemplate[state.Schema], state.Template)
	}
	g.names.Add(name)
	g.log = append(g.log, name)
	g.logged.Store(int64(len(g.log)))
	return nil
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

// TypeID returns the id under a type's name.
func (g *Registry) TypeID(name string) (wire.TypeID, bool) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.names.TypeID(name)
}

// ApplicationID returns the id under an application's name.
func (g *Registry) ApplicationID(name string) (uint32, bool) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	id, found := g.applications[name]
	return id, found
}

// Counts returns how many types and applications have been registered.
func (g *Registry) Counts() (types, applications int) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return len(g.log) - len(g.applications), len(g.applications)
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
	return state.ID, register(journal, wire.TypeApplication, name, state)
}

// Type returns the id for a name, registering it under schema if it is new.
func (g *Registry) Type(name string, schema uint32, journal Committer) (wire.TypeID, error) {
	asTopic := message.Topic{Type: name, Source: "-", Group: "-", ID: "-"}
	if asTopic.Reserved() {
		return 0, problem.New(problem.Forbidden, "types that start with ordo. are Ordo's own").In("%s", name).Fix("choose another name")
	}
	if id, found := g.TypeID(name); found {
		return id, nil
	}
	if err := asTopic.Validate(); err != nil {
		return 0, problem.From(err, problem.InvalidTopic)
	}
	if schema != wire.SchemaJSON && schema != wire.SchemaBytes {
		return 0, problem.New(problem.InvalidMessage, "a type cannot register itself under schema %d", schema).
			In("%s", name).Fix("use %d for JSON or %d for bytes", wire.SchemaJSON, wire.SchemaBytes)
	}
	g.registering.Lock()
	defer g.registering.Unlock()
	if id, found := g.TypeID(name); found {
		return id, nil
	}
	if types, _ := g.Counts(); types >= MaxNames {
		return 0, problem.New(problem.LimitReached, "the bus has %d types", MaxNames).In("%s", name).
			Fix("put what varies in the topic's source, group or id")
	}
	g.mu.RLock()
	state := typeState{schema, g.lastTemplate[schema] + 1}
	g.mu.RUnlock()
	return wire.NewTypeID(state.Schema, state.Template), register(journal, wire.TypeType, name, state)
}

func register(journal Committer, id wire.TypeID, name string, state any) error {
	_, err := journal.Commit(wire.AppendRecord(nil, wire.SystemDraft(id, wire.SystemApplicationName, name, state).If(0)))
	return err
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
