package lineage

import (
	"bytes"
	"slices"
	"testing"

	"github.com/ordo-bus/ordo/internal/disk/disktest"
	"github.com/ordo-bus/ordo/internal/journal/journaltest"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/internal/wire/wiretest"
	"github.com/ordo-bus/ordo/message"
)

// A volume whose checksums match may still say anything. A question may then fail or
// miss a message, but it must end, and each message that it gives must be the journal's.
func FuzzVolume(f *testing.F) {
	for block := range uint8(5) {
		f.Add(block, uint8(3), uint64(1), uint8(0), uint64(0))
	}
	f.Add(uint8(4), uint8(3), uint64(56<<32), uint8(0), uint64(0)) // a page of no bytes
	var r *rig
	var stored *disktest.Folder
	f.Fuzz(func(t *testing.T, block, first uint8, firstWord uint64, second uint8, secondFlips uint64) {
		if r == nil {
			r = newRig(t, 1)
			for range 8 {
				drafts := make([]*wire.Draft, 1+r.random.IntN(2)*60)
				for i := range drafts {
					drafts[i] = because(wiretest.Draft("i", string(bytes.Repeat([]byte("7"), 600))), "trace", r.head())
				}
				r.commit(drafts...)
			}
			r.settle()
			stored = r.folder.Killed()
		}
		folder, name := stored.Killed(), fileName(1)
		volume := journaltest.Contents(t, folder, name)
		number := int(block) % (len(volume) / blockBytes)
		words := volume[number*blockBytes:][:blockBytes]
		le.PutUint64(words[8*int(first):], firstWord)
		le.PutUint64(words[8*int(second):], le.Uint64(words[8*int(second):])^secondFlips)
		le.PutUint32(words[blockBytes-4:], checksum(words, number))
		journaltest.Put(t, folder, name, volume)

		again := &rig{T: t, folder: folder, options: r.options, stored: slices.Clone(r.stored)}
		again.open()
		defer again.close()
		var given []wire.Record
		for _, inquiry := range []wire.Inquiry{{Question: wire.Why, Sequence: r.head()}, {Question: wire.Effects, Sequence: 2}, {Question: wire.Trace, TraceID: "trace"}} {
			if page, err := again.index.Ask(t.Context(), owner, inquiry); err == nil {
				for _, step := range page.Steps {
					given = append(given, step.Record)
				}
			}
		}
		if page, err := again.index.History(t.Context(), owner, message.Topic{Type: "T", Source: "s", Group: "g", ID: "i"}, 0, MostSteps); err == nil {
			given = append(given, page.Records...)
		}
		_, _ = again.index.finder(t.Context()).lastAt(r.stored[4].Time())
		for _, record := range given {
			if record != nil && !bytes.Equal(record, again.stored[record.Sequence()]) {
				t.Fatalf("message %d is not as it was stored", record.Sequence())
			}
		}
	})
}
