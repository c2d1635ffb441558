package wire

import (
	"slices"
	"testing"

	"github.com/ordo-bus/ordo/message"
)

func TestADecoderThatRemembersARouteLosesNoField(t *testing.T) {
	route := envelopeWriter(nil).route(message.NewRoute("w", "n", "default", []string{"n"}))
	id := envelopeWriter(nil).text(fieldID, "x")
	decoder := Decoder{Names: NewNames()}
	for _, fields := range [][]byte{slices.Concat(id, route), slices.Concat(route, id), id, slices.Concat(id, route)} {
		record := AppendRecord(nil, &Draft{Header: message.Header{Topic: message.MustParseTopic("T/a/b/c")}})
		sections := AppendText([]byte{byte(TagEnvelope)}, fields)
		record = append(record, sections...)
		le.PutUint32(record[atLength:], uint32(len(record)))
		le.PutUint32(record[atSectionsSize:], uint32(len(sections)))
		for range 2 {
			m := decoder.Decode(record, message.Live, 0)
			if routed := m.Route().WorkflowID() == "w"; m.Envelope().ID != "x" || routed != (len(fields) > len(id)) {
				t.Errorf("the fields %x decode to %v", fields, m)
			}
		}
	}
}
