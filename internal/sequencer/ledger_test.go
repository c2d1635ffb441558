package sequencer

import (
	"bytes"
	"testing"
)

// A checkpoint holds Notes, so a ledger that is loaded from one must be the same ledger.
func FuzzNotes(f *testing.F) {
	notes := appendNote(nil, noteOpen, 7, 2)
	notes = run{1, 3, verdict{value: 10}}.appendNote(notes, 7, 0)
	notes = run{5, 1, verdict{conflict, 4, 0}}.appendNote(notes, 7, 2)
	f.Add(appendNote(appendNote(notes, noteLast, 2, 9), 99, 1, 2, 3))
	f.Fuzz(func(t *testing.T, notes []byte) {
		ledger, loaded, again := NewLedger(), NewLedger(), NewLedger()
		if ledger.Apply(notes) != nil {
			return
		}
		if err := loaded.Apply(ledger.Notes()); err != nil {
			t.Fatal(err)
		}
		if err := again.Apply(loaded.Notes()); err != nil || !bytes.Equal(again.Notes(), loaded.Notes()) {
			t.Fatalf("a second checkpoint differs from the first: %v", err)
		}
		for id := range ledger.publishers {
			const asked = 8
			var answered uint64
			for _, o := range loaded.outcomes(nil, id, 1, asked) {
				answered += o.Count
			}
			if answered != asked {
				t.Fatalf("%d of %d records have an outcome", answered, asked)
			}
		}
	})
}
