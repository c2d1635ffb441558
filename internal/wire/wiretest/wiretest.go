// Package wiretest makes records for tests.
package wiretest

import (
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// Type is the id that the first JSON type on a bus gets.
var Type = wire.NewTypeID(wire.SchemaJSON, 1)

// Draft returns a message of Type whose topic differs from others only in its id.
func Draft(id, payload string) *wire.Draft {
	return &wire.Draft{Type: Type, Payload: []byte(payload), Header: message.Header{Topic: message.Topic{Type: "T", Source: "s", Group: "g", ID: id}}}
}

// Cached returns the draft with a cache mode.
func Cached(mode message.CacheMode, d *wire.Draft) *wire.Draft {
	d.Header.CacheMode = mode
	return d
}

// Void returns a draft that voids the topic of Draft(id).
func Void(id string) *wire.Draft {
	d := Draft(id, "")
	d.Header.Voided = true
	return d
}

// Records encodes drafts one after another.
func Records(drafts ...*wire.Draft) (records []byte) {
	for _, d := range drafts {
		records = wire.AppendRecord(records, d)
	}
	return records
}

// Stamped returns a draft's record as if it had been sequenced, at a time equal to its number.
func Stamped(sequence uint64, d *wire.Draft) wire.Record {
	r := wire.Record(Records(d))
	r.Stamp(sequence, int64(sequence), 2)
	return r
}
