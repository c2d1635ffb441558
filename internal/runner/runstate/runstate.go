// Package runstate keeps engine runs in the journal, as ordo.state messages.
//
// A run is a set of pieces, each the cached value of a topic of its own. Saving
// a run adds the pieces that have changed to a [Batch], which may hold any
// number of runs and whatever else must be stored with them.
//
// Invariants:
//   - A batch is stored whole or not at all, so the cache always holds each run
//     as it was at one of its saves.
//   - After a batch has failed, the runs in it are ahead of the journal. Close
//     them, and load them again.
//   - Run state and dead letters each keep to a share of Ordo's state budget.
package runstate

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// format is the version of the payload, and of the engine's pieces inside it.
const format = 1

// partBytes is the most of a piece that one message holds.
const partBytes = 512 << 10

// Owner is a workflow, as the source and group of a topic.
type Owner struct{ Source, Group string }

// OwnerOf returns the owner for a workflow's ids.
func OwnerOf(sessionID, workflowID string) Owner {
	return Owner{TopicPart(sessionID), TopicPart(workflowID)}
}

// TopicPart returns an id as it is if a topic can hold it, and otherwise its hash.
func TopicPart(id string) string {
	if (message.Topic{Type: id, Source: id, Group: id, ID: id}).Validate() == nil && id[0] != '#' {
		return id
	}
	return "#" + hash(id)
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

// Key names a run. Run is the end of a topic: at most 200 bytes, with no slash.
type Key struct {
	Owner
	Run string
}

// Batch is the records of one commit.
type Batch struct {
	Records []byte
	Count   uint64
	// Published, unless 0, becomes the publication time of all records but Ordo's own.
	Published int64
	// Counted says that it may have records that the ledger counts.
	Counted bool

	text []byte // scratch
}

// Add appends a record.
func (b *Batch) Add(d *wire.Draft) {
	b.Records = wire.AppendRecord(b.Records, d)
	b.Count++
	b.Counted = b.Counted || isCounted(d.Type)
}

func isCounted(id wire.TypeID) bool { return id == wire.TypeState || id == wire.TypeDeadLetter }

// Reset empties the batch, and keeps its memory unless that is unusually much.
func (b *Batch) Reset() {
	const mostKept = 4 << 20
	if b.Records, b.Count, b.Counted = b.Records[:0], 0, false; cap(b.Records) > mostKept {
		b.Records = nil
	}
}

// part is the payload of ordo.state. A piece too large for one goes on under its name with +1, +2, ...
type part struct {
	Format int    `json:"format"`
	Data   []byte `json:"data"`
}

// put adds one part; nil data removes it.
func (b *Batch) put(key Key, name string, data []byte, nanoTime int64) {
	d := wire.Draft{Type: wire.TypeState, Header: message.Header{
		Topic:     message.Topic{Source: key.Source, Group: key.Group, ID: key.Run + "/" + name},
		CacheMode: message.CacheForever, Voided: data == nil, PublicationNanoTime: nanoTime,
	}}
	if data != nil {
		b.text = append(strconv.AppendInt(append(b.text[:0], `{"format":`...), format, 10), `,"data":"`...)
		b.text = append(base64.StdEncoding.AppendEncode(b.text, data), `"}`...)
		d.Payload = b.text
	}
	b.Add(&d)
}

func partName(piece string, index int) string {
	if index == 0 {
		return piece
	}
	return piece + "+" + strconv.Itoa(index)
}

// Saver saves one run. For a new run, give it a Key and call the run's TrackChanges.
type Saver struct {
	Key   Key
	parts map[string]int // of the pieces that have more than one
}

// Save adds what has changed in the run since its last save.
func (s *Saver) Save(b *Batch, run *engine.Run) {
	now := time.Now().UnixNano()
	run.SaveChanges(func(piece string, data []byte) { s.put(b, piece, data, now) })
}

// Erase removes all that was saved of the run, and ends it if it has not ended.
func (s *Saver) Erase(b *Batch, run *engine.Run) {
	now := time.Now().UnixNano()
	run.EraseSaved(func(piece string) { s.put(b, piece, nil, now) })
}

func (s *Saver) put(b *Batch, piece string, data []byte, nanoTime int64) {
	count := 0
	for ; len(data) > 0; count++ {
		size := min(len(data), partBytes)
		b.put(s.Key, partName(piece, count), data[:size], nanoTime)
		data = data[size:]
	}
	for i := count; i < max(1, s.parts[piece]); i++ {
		b.put(s.Key, partName(piece, i), nil, nanoTime)
	}
	if delete(s.parts, piece); count > 1 {
		if s.parts == nil {
			s.parts = map[string]int{}
		}
		s.parts[piece] = count
	}
}

// Stored is what the journal holds of one run.
type Stored struct {
	Key   Key
	parts map[string][]byte
	err   error // of a part that cannot be read
}

// Load returns the runs that wanted picks. It reads through all runs' pieces, so ask once for many.
func Load(b *bus.Bus, wanted func(Key) bool) map[Key]*Stored {
	return Gather(b.State(wire.TypeState), wanted)
}

// Gather is Load for ordo.state messages from anywhere. A void is a piece with no data.
func Gather(records iter.Seq[wire.Record], wanted func(Key) bool) map[Key]*Stored {
	all := map[Key]*Stored{}
	for r := range records {
		topic := r.Topic("")
		run, name, _ := strings.Cut(topic.ID, "/")
		key := Key{Owner{topic.Source, topic.Group}, run}
		if !wanted(key) {
			continue
		}
		s := all[key]
		if s == nil {
			s = &Stored{Key: Key{key.clone(), strings.Clone(run)}, parts: map[string][]byte{}}
			all[s.Key] = s
		}
		if r.Voided() {
			s.parts[strings.Clone(name)] = nil
			continue
		}
		p, err := wire.ReadState[part](r)
		if err != nil || p.Format != format { // ReadFormat reads twice, and a start has many pieces
			_, err = wire.ReadFormat[part](r, format)
		}
		if s.parts[strings.Clone(name)] = p.Data; err != nil {
			s.err = err
		}
	}
	return all
}

func (o Owner) clone() Owner { return Owner{strings.Clone(o.Source), strings.Clone(o.Group)} }

// Open returns the run for [engine.Workflow.Reload], and the saver to go on with.
func (s *Stored) Open() (*engine.Saved, Saver, error) {
	pieces, saver := s.pieces()
	if s.err != nil {
		return nil, saver, s.err
	}
	saved, err := engine.ReadSaved(pieces)
	return saved, saver, err
}

func (s *Stored) pieces() (map[string][]byte, Saver) {
	pieces, saver := make(map[string][]byte, len(s.parts)), Saver{Key: s.Key}
	for name, data := range s.parts {
		if strings.Contains(name, "+") {
			continue
		}
		count := 1
		for ; len(data) == count*partBytes && s.parts[partName(name, count)] != nil; count++ {
			data = append(data, s.parts[partName(name, count)]...)
		}
		if pieces[name] = data; count > 1 {
			if saver.parts == nil {
				saver.parts = map[string]int{}
			}
			saver.parts[name] = count
		}
	}
	return pieces, saver
}

// Put adds a piece that is the host's own and not an engine's; nil removes it.
func (s *Saver) Put(b *Batch, piece string, data []byte) {
	s.put(b, piece, data, time.Now().UnixNano())
}

// Pieces returns what Put has stored, and the saver to go on with.
func (s *Stored) Pieces() (map[string][]byte, Saver, error) {
	pieces, saver := s.pieces()
	return pieces, saver, s.err
}
