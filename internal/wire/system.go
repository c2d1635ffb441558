package wire

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/message"
)

// The ordo. types. Their templates are stored, so the list only grows at its end.
const (
	TypeEpoch TypeID = (iota+1)<<32 | TypeID(SchemaSystem)
	TypeApplication
	TypeType
	TypePosition
	TypeEviction
	TypeSession
	TypeWorkflow
	TypeCommit
	TypeDeadLetter
	TypeKey
	TypeEdit
	TypeLeader
	TypeGroup
	TypeRun
	TypeState
	TypeTick
	TypeSchema
)

// SystemTypes names the ordo. types.
var SystemTypes = map[TypeID]string{
	TypeEpoch:       "ordo.epoch",
	TypeApplication: "ordo.application",
	TypeType:        "ordo.type",
	TypePosition:    "ordo.position",
	TypeEviction:    "ordo.eviction",
	TypeSession:     "ordo.session",
	TypeDeadLetter:  "ordo.dead",
	TypeWorkflow:    "ordo.workflow",
	TypeCommit:      "ordo.commit",
	TypeKey:         "ordo.key",
	TypeEdit:        "ordo.edit",
	TypeLeader:      "ordo.leader",
	TypeGroup:       "ordo.group",
	TypeRun:         "ordo.run",
	TypeState:       "ordo.state",
	TypeTick:        "ordo.tick",
	TypeSchema:      "ordo.schema",
}

// Ordo itself publishes as this application.
const (
	SystemApplication     uint32 = 1
	SystemApplicationName        = "ordo"
)

// Position names a place in one bus's order. The epoch tells a sequence number
// from one that was given again after a crash or a restore.
type Position struct {
	Bus      uint64 `json:"bus,string"`
	Epoch    uint64 `json:"epoch,string"`
	Sequence uint64 `json:"sequence"`
}

// NamedPosition is the payload of an ordo.position message.
type NamedPosition struct {
	Position
	Note    []byte    `json:"note,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
}

// MaxPositionBytes bounds an ordo.position record.
const MaxPositionBytes = 8 << 10

// PositionTopic is where an application keeps a named position.
func PositionTopic(application, name string) message.Topic {
	return SystemTopic(TypePosition, application, name)
}

type eviction struct {
	Through uint64 `json:"through"`
}

// Eviction returns the record that takes every CACHE value numbered through or lower out of the cache.
func Eviction(through uint64) []byte {
	d := SystemDraft(TypeEviction, SystemApplicationName, "cache", eviction{through})
	d.Header.CacheMode = message.DoNotCache
	return AppendRecord(nil, d)
}

// EvictsThrough reads a record made by Eviction.
func (r Record) EvictsThrough() uint64 {
	e, _ := ReadState[eviction](r) // only Eviction makes them, and checksums guard them
	return e.Through
}

// SystemTopic is the topic of one piece of Ordo's own state.
func SystemTopic(id TypeID, owner, name string) message.Topic {
	return message.Topic{Type: SystemTypes[id], Source: owner, Group: "-", ID: name}
}

// SystemDraft returns a message of an ordo. type that holds state as JSON, for
// ever. A nil state voids the topic.
func SystemDraft(id TypeID, owner, name string, state any) *Draft {
	d := &Draft{Type: id, Header: message.Header{
		Topic:               SystemTopic(id, owner, name),
		CacheMode:           message.CacheForever,
		PublicationNanoTime: time.Now().UnixNano(),
		Voided:              state == nil,
	}}
	if state != nil {
		payload, err := message.Marshal(state)
		if err != nil {
			panic(fmt.Sprintf("wire: %T is not fit to be stored: %v", state, err))
		}
		d.Payload = payload.Bytes()
	}
	return d
}

// If makes the draft conditional on its topic's version.
func (d *Draft) If(version uint64) *Draft {
	d.Conditional, d.Version = true, version
	return d
}

// ReadState decodes the payload of an ordo. message.
func ReadState[T any](r Record) (state T, err error) {
	if err := json.Unmarshal(r.Payload(), &state); err != nil {
		return state, fmt.Errorf("message %d of type %s cannot be read: %w", r.Sequence(), SystemTypes[r.Type()], err)
	}
	return state, nil
}

// ReadFormat is ReadState for a payload whose member "format" may be at most newest. One without it has format 1.
func ReadFormat[T any](r Record, newest int) (state T, err error) {
	// It is read alone, since a later format may give the other members other types.
	if head, _ := ReadState[struct{ Format int }](r); head.Format > newest {
		return state, problem.New(problem.Storage, "message %d of type %s has format %d, and this Ordo reads format %d",
			r.Sequence(), SystemTypes[r.Type()], head.Format, newest).Fix("run the newer Ordo that wrote it")
	}
	return ReadState[T](r)
}

// Atomic ties a run of records into one all-or-nothing batch.
func Atomic(records []byte) []byte {
	for rest := records; len(rest) > 0; {
		r := First(rest)
		if rest = rest[len(r):]; len(rest) > 0 {
			r.SetContinues()
		}
	}
	return records
}
