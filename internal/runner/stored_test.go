package runner

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/runner/runstate"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

var storedName = name{"default", "w"}

func recordWith(id wire.TypeID, payload []byte) wire.Record {
	d := storedName.draft(id, nil)
	d.Header.Voided, d.Payload, d.Header.Topic.ID = false, payload, "bus1/h"
	return wire.AppendRecord(nil, d)
}

func readPieces(r wire.Record) (map[string][]byte, error) {
	for _, stored := range runstate.Gather(slices.Values([]wire.Record{r}), func(runstate.Key) bool { return true }) {
		pieces, _, err := stored.Pieces()
		return pieces, err
	}
	return nil, nil
}

func second[T any](_ T, err error) error { return err }

func TestALaterFormatIsRefusedAsSuchWhateverItsFields(t *testing.T) {
	for _, payload := range []string{`{"format":2}`, `{"through":"a","version":"b","input":7,"data":7,"format":2}`} {
		for what, err := range map[string]error{
			"session":  second(readState[storedSession](recordWith(wire.TypeSession, []byte(payload)))),
			"workflow": second(readState[storedWorkflow](recordWith(wire.TypeWorkflow, []byte(payload)))),
			"commit":   second(readState[progress](recordWith(wire.TypeCommit, []byte(payload)))),
			"letter":   second(readLetter(recordWith(wire.TypeDeadLetter, []byte(payload)))),
			"piece":    second(readPieces(recordWith(wire.TypeState, []byte(payload)))),
		} {
			if err == nil || !strings.Contains(err.Error(), "run the newer Ordo") {
				t.Errorf("a %s of %s gave %v", what, payload, err)
			}
		}
	}
}

// Whatever is read as a commit, a definition, a piece or a letter means the same once it has been stored again.
// A letter's input is given apart, since few mutations would get through its base64.
func FuzzStoredState(f *testing.F) {
	m := message.New(message.MustParseTopic("In/a/b/c"), message.JSON([]byte(`{"n":1.50}`))).WithMetadata(message.Metadata{}.WithText("k", "v"))
	letter := engine.DeadLetter{Ticket: 3, NodeID: "n", Message: m, Input: node.Item{Message: m, Provenance: node.Provenance{Cause: 7, Split: &node.Split{Size: 2}}}}
	stored, err := readLetter(wire.AppendRecord(nil, storedName.keepLetter("run", &letter, "why")))
	if err != nil {
		f.Fatal(err)
	}
	definition := `{"workflowId":"w","nodes":[{"nodeId":"in","type":"BUS_TRIGGER","config":{"topic":"In"}},{"nodeId":"out","type":"CONSOLE_TERMINAL"}],"edges":[{"source":"in","target":"out"}]}`
	for _, seed := range []any{
		stored, json.RawMessage(`{"format":1,"data":"AAE="}`), storedWorkflow{stamped{stateFormat, storedName}, 1, json.RawMessage(definition)},
		progress{stamped: stamped{stateFormat, storedName}, Start: 4, Through: 9, Floor: 5, Partly: partlyTaken{10, []string{"in"}}, Skips: []skip{{Sequence: 6, Drop: true}}},
	} {
		f.Add(storedName.draft(wire.TypeCommit, seed).Payload, stored.Input)
	}
	r := &Runner{options: Options{Catalogue: Catalogue()}}
	f.Fuzz(func(t *testing.T, payload, input []byte) {
		if at, err := readState[progress](recordWith(wire.TypeCommit, payload)); err == nil {
			d := at.draft(wire.TypeCommit, at)
			if again, err := readState[progress](wire.AppendRecord(nil, d)); err != nil || again.run() != at.run() || !bytes.Equal(at.draft(wire.TypeCommit, again).Payload, d.Payload) {
				t.Errorf("the commit %+v came back as %+v (%v)", at, again, err)
			}
		}
		if w, err := readState[storedWorkflow](recordWith(wire.TypeWorkflow, payload)); err == nil {
			if compiled, err := r.recompile(w); err == nil && (compiled.ID != w.WorkflowID || compiled.Close() != nil) {
				t.Errorf("the workflow %q was compiled as %q", w.WorkflowID, compiled.ID)
			}
			r.Draw((&workflow{stored: w}).definition())
		}
		if pieces, err := readPieces(recordWith(wire.TypeState, payload)); err == nil && len(pieces["h"]) > len(payload) {
			t.Errorf("%d bytes hold a piece of %d", len(payload), len(pieces["h"]))
		}
		if l, err := readLetter(recordWith(wire.TypeDeadLetter, payload)); err == nil {
			l.Input = input
			checkLetterIsKeptAgain(t, &l)
		}
	})
}

func checkLetterIsKeptAgain(t *testing.T, l *storedLetter) {
	letter, err := l.forEngine()
	if err != nil {
		return
	}
	letter.Message = *l.Message
	kept, err := readLetter(wire.AppendRecord(nil, storedName.keepLetter(l.ExecutionID, &letter, l.Error)))
	if err != nil {
		t.Fatal(err)
	}
	again, err := kept.forEngine()
	if err != nil || again.Ticket != letter.Ticket || letterID(&again) != letterID(&letter) || !bytes.Equal(again.Input.Message.Payload().Bytes(), letter.Input.Message.Payload().Bytes()) {
		t.Errorf("the letter %+v came back as %+v (%v)", letter, again, err)
	}
}
