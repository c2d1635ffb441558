package sbe_test

import (
	"bytes"
	"encoding/json"
	"testing"
	"unicode/utf8"

	"github.com/ordo-bus/ordo/internal/codec/sbe"
	"github.com/ordo-bus/ordo/internal/codec/sbe/sbetest"
)

func FuzzSchema(f *testing.F) {
	v := sbetest.Everything(f)[0]
	for _, text := range append(sbetest.Variants(300), v.Schema.Text) {
		f.Add(text, v.Payload)
	}
	f.Add(schemaOf(chain(2, "a", "b"), `<field name="a" type="c2"/><group name="g"/><data name="d" type="text"/>`), []byte{0, 0, 1, 0, 1, 0, 1, 0})
	f.Fuzz(func(t *testing.T, text string, payload []byte) {
		schema, err := sbe.Parse("fuzz.xml", text)
		if err != nil {
			return
		}
		again, err := sbe.Parse("again.xml", schema.Text)
		if err != nil {
			t.Fatal(err)
		}
		for i, m := range schema.Messages {
			if err := sbe.CheckCompatible(m, again.Messages[i]); err != nil {
				t.Fatal(err)
			}
			if _, err := json.Marshal(m.Describe()); err != nil {
				t.Fatal(err)
			}
			checkPayload(t, m, payload)
			checkObject(t, m, []byte("{}"))
			checkObject(t, m, v.JSON)
		}
	})
}

func FuzzPayload(f *testing.F) {
	vectors := sbetest.Everything(f)
	for _, v := range vectors {
		f.Add(v.Payload)
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		if m, err := vectors[0].Schema.MessageOf(payload); err == nil {
			checkPayload(t, m, payload)
		}
	})
}

func FuzzJSON(f *testing.F) {
	vectors := sbetest.Everything(f)
	for _, v := range vectors {
		f.Add(v.JSON)
	}
	f.Add([]byte(`{"price":"1.5","decimal":12e3,"bits":["low"],"code":12}`))
	f.Fuzz(func(t *testing.T, object []byte) { checkObject(t, vectors[0].Schema.Message("All"), object) })
}

// checkPayload wants an error, or JSON.
func checkPayload(t *testing.T, m *sbe.Message, payload []byte) {
	object, err := m.ToJSON(nil, payload)
	if err != nil {
		return
	}
	if !json.Valid(object) || !utf8.Valid(object) {
		t.Fatalf("decoded as %q", object)
	}
	checkObject(t, m, object)
}

// checkObject wants an error, or a payload that comes back the same by way of JSON.
func checkObject(t *testing.T, m *sbe.Message, object []byte) {
	payload, err := m.FromJSON(nil, object)
	if err != nil {
		return
	}
	decoded, err := m.ToJSON(nil, payload)
	if err != nil {
		t.Fatalf("%s was encoded as %x: %v", object, payload, err)
	}
	if again, err := m.FromJSON(nil, decoded); err != nil || !bytes.Equal(again, payload) {
		t.Fatalf("%s was encoded as\n%x\nand read as %s, which gives\n%x, %v", object, payload, decoded, again, err)
	}
}
